//! Takes what the speakers play out of what the microphone hears.
//!
//! A canceller needs seconds to learn a room, and the delay differs each time the speakers start. So the opening of
//! each playback is held back, a new canceller is rehearsed on it, and only then is that opening cleaned and passed on.

use std::collections::VecDeque;

use sonora_aec3::block::Block;
use sonora_aec3::block_processor::BlockProcessor;
use sonora_aec3::config::EchoCanceller3Config;

use crate::HEARING_RATE;
use crate::sound::{loudness, peak};

/// 4 ms, the canceller's own unit.
pub(crate) const FRAME: usize = 64;
pub(crate) type Frame = [f32; FRAME];

/// The opening ends after this many frames in which the speakers were heard.
const OPENING_LOUD_FRAMES: usize = 175;
const LONGEST_OPENING_FRAMES: usize = 300;
const LOUD: f32 = 0.003;
const REHEARSALS: usize = 6;
/// What is heard is delayed by this much, since the canceller cannot find an echo that comes at once.
const HEAD_START_FRAMES: usize = 6;
/// How long an echo may still come after the last sound was played.
const TAIL_FRAMES: usize = 125;
/// Someone is talking if this much gets past the suppressor, and it is this share of what went in.
const TALK: f32 = 0.01;
const TALK_SHARE: f32 = 0.3;
/// How long talk is taken to go on, which covers its soft sounds.
const TALK_FRAMES: usize = 50;
/// The canceller's samples are on the scale of 16-bit integers.
const SCALE: f32 = 32_768.0;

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
    delayed: VecDeque<Frame>,
    /// Each is what was played and what was heard.
    opening: Vec<(Frame, Frame)>,
    rehearsed: Option<Filter>,
}

impl Canceller {
    /// Returns the cleaned sound that is ready, which may be none or much.
    pub fn clean(&mut self, played: Option<(u64, Frame)>, heard: &Frame) -> Vec<f32> {
        self.delayed.push_back(*heard);
        let is_due = self.delayed.len() > HEAD_START_FRAMES;
        let heard = &self.delayed.pop_front_if(|_| is_due).unwrap_or([0.0; FRAME]);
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
        if let Some(filter) = &mut self.rehearsed {
            return filter.cancel(&played, heard).into();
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
        let filter = self.rehearsed.insert(Filter::new());
        for (played, heard) in opening.iter().cycle().take(REHEARSALS * opening.len()) {
            filter.cancel(played, heard);
        }
        filter.talk_frames = 0;
        opening.iter().flat_map(|(played, heard)| filter.cancel(played, heard)).collect()
    }
}

/// WebRTC's canceller, which subtracts the echo that it predicts and then suppresses what is left of it.
///
/// Suppression also maims a voice that talks over the echo, so while one does, the subtraction alone is passed on.
struct Filter {
    processor: BlockProcessor,
    /// Suppression takes one frame longer, so this waits for it.
    subtracted: Frame,
    talk_frames: usize,
    /// The microphone's constant offset, which no echo explains.
    offset: f32,
}

impl Filter {
    fn new() -> Self {
        let mut config = EchoCanceller3Config::default();
        config.filter.export_linear_aec_output = true;
        let processor = BlockProcessor::new(&config, HEARING_RATE as usize, 1, 1);
        Self { processor, subtracted: [0.0; FRAME], talk_frames: 0, offset: 0.0 }
    }

    fn cancel(&mut self, played: &Frame, heard: &Frame) -> Frame {
        let is_clipped = peak(heard) > 0.998;
        let heard = heard.map(|sample| {
            self.offset += (sample - self.offset) / 256.0;
            sample - self.offset
        });
        let (mut suppressed, mut subtracted) = (block(&heard), block(&[0.0; FRAME]));
        self.processor.buffer_render(&block(played));
        self.processor.process_capture(false, is_clipped, Some(&mut subtracted), &mut suppressed);
        let suppressed = frame(&suppressed);
        let subtracted = std::mem::replace(&mut self.subtracted, frame(&subtracted));
        let is_talk = loudness(&suppressed) > TALK.max(TALK_SHARE * loudness(&subtracted));
        self.talk_frames = if is_talk { TALK_FRAMES } else { self.talk_frames.saturating_sub(1) };
        if self.talk_frames > 0 { subtracted } else { suppressed }
    }
}

fn block(frame: &Frame) -> Block {
    let mut block = Block::new(1, 1);
    block.view_mut(0, 0).copy_from_slice(&frame.map(|sample| sample * SCALE));
    block
}

fn frame(block: &Block) -> Frame {
    std::array::from_fn(|at| block.view(0, 0)[at] / SCALE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_echo_is_removed_from_its_very_start_however_soon_it_comes() {
        let mut random = fastrand::Rng::with_seed(13);
        let syllables = (0..32_000).map(|at| (random.f32() - 0.5) * (at as f32 / 900.0).sin().max(0.0));
        let played: Vec<_> = syllables.collect();
        for delay in [0, 700, 2_400] {
            let heard: Vec<_> =
                vec![0.0; delay].into_iter().chain(played.iter().map(|sample| sample / 2.0)).collect();
            let mut canceller = Canceller::default();
            let frames = played.as_chunks().0.iter().zip(heard.as_chunks().0);
            let left: Vec<_> =
                frames.flat_map(|(played, heard)| canceller.clean(Some((1, *played)), heard)).collect();
            assert_eq!(left.len(), played.len());
            assert!(loudness(&left) < loudness(&heard) / 10.0, "{delay}: {}", loudness(&left));
        }
    }

    #[test]
    fn while_nothing_plays_sound_passes_unchanged() {
        let mut canceller = Canceller::default();
        let passed: Vec<_> = (0..=HEAD_START_FRAMES).map(|_| canceller.clean(None, &[0.5; FRAME])).collect();
        assert_eq!(
            (passed[HEAD_START_FRAMES].as_slice(), canceller.rehearsed.is_none()),
            (&[0.5; FRAME][..], true)
        );
    }
}
