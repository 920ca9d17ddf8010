//! Takes what the speakers play out of what the microphone hears.
//!
//! A canceller needs seconds to learn a room, and the delay differs each time the speakers start. So the opening of
//! each playback is held back, a new canceller is rehearsed on it, and only then is that opening cleaned and passed on.

use std::collections::VecDeque;

use sonora::config::EchoCanceller;
use sonora::{AudioProcessing, Config, StreamConfig};

use crate::HEARING_RATE;
use crate::sound::loudness;

/// 10 ms, the canceller's own unit.
pub(crate) const FRAME: usize = 160;
pub(crate) type Frame = [f32; FRAME];

/// The opening ends after this many frames in which the speakers were heard.
const OPENING_LOUD_FRAMES: usize = 70;
const LONGEST_OPENING_FRAMES: usize = 120;
const LOUD: f32 = 0.003;
const REHEARSALS: usize = 6;
/// How long an echo may still come after the last sound was played.
const TAIL_FRAMES: usize = 50;

/// What the speakers were given and the microphone has yet to hear, at the hearing rate.
#[derive(Default)]
pub(crate) struct Played {
    pub samples: VecDeque<f32>,
    /// Counts the times that the speakers started.
    pub playback: u64,
}

impl Played {
    pub fn next_frame(&mut self) -> Option<(u64, Frame)> {
        let is_ready = self.samples.len() >= FRAME;
        is_ready
            .then(|| (self.playback, std::array::from_fn(|_| self.samples.pop_front().unwrap_or_default())))
    }
}

/// Does no work while nothing plays.
#[derive(Default)]
pub(crate) struct Canceller {
    playback: u64,
    tail_frames: usize,
    /// Each is what was played and what was heard.
    opening: Vec<(Frame, Frame)>,
    rehearsed: Option<AudioProcessing>,
}

impl Canceller {
    /// Returns the cleaned sound that is ready, which may be none or much.
    pub fn clean(&mut self, played: Option<(u64, Frame)>, heard: &Frame) -> Vec<f32> {
        let mut ready = Vec::new();
        match played {
            Some((playback, _)) => {
                if playback != self.playback {
                    ready = self.release_opening();
                    (self.playback, self.rehearsed) = (playback, None);
                }
                self.tail_frames = TAIL_FRAMES;
            }
            None if self.tail_frames == 0 => return heard.into(),
            None => self.tail_frames -= 1,
        }
        let played = played.map_or([0.0; FRAME], |(_, frame)| frame);
        if let Some(processor) = &mut self.rehearsed {
            return cancel(processor, &played, heard).into();
        }
        self.opening.push((played, *heard));
        let loud_frames = self.opening.iter().filter(|(played, _)| loudness(played) > LOUD).count();
        if loud_frames >= OPENING_LOUD_FRAMES
            || self.opening.len() >= LONGEST_OPENING_FRAMES
            || self.tail_frames == 0
        {
            ready.extend(self.release_opening());
        }
        ready
    }

    fn release_opening(&mut self) -> Vec<f32> {
        let opening = std::mem::take(&mut self.opening);
        if opening.is_empty() {
            return Vec::new();
        }
        let stream = StreamConfig::new(HEARING_RATE, 1);
        let config = Config { echo_canceller: Some(EchoCanceller::default()), ..Config::default() };
        let builder = AudioProcessing::builder().config(config).capture_config(stream).render_config(stream);
        let processor = self.rehearsed.insert(builder.build());
        for (played, heard) in opening.iter().cycle().take(REHEARSALS * opening.len()) {
            cancel(processor, played, heard);
        }
        opening.iter().flat_map(|(played, heard)| cancel(processor, played, heard)).collect()
    }
}

fn cancel(processor: &mut AudioProcessing, played: &Frame, heard: &Frame) -> Frame {
    let mut cleaned = [0.0; FRAME];
    let outcome = processor
        .process_render_f32(&[played], &mut [&mut [0.0; FRAME]])
        .and_then(|()| processor.process_capture_f32(&[heard], &mut [&mut cleaned]));
    // Silence is safer than hearing oneself.
    outcome.map_or([0.0; FRAME], |()| cleaned)
}
