//! Finds where speech begins and ends.

use std::collections::VecDeque;
use std::time::Duration;

use earshot::Detector;

use crate::sound::{loudness, tamed};
use crate::{HEARING_RATE, Sound};

/// Speech that goes on for longer is cut into several utterances, since the model's memory grows with their length.
const LONGEST_UTTERANCE: Duration = Duration::from_secs(12);
pub(crate) const LONGEST_SAMPLES: usize = LONGEST_UTTERANCE.as_secs() as usize * HEARING_RATE as usize;

/// 16 ms, the detector's own unit.
const FRAME: usize = 256;
/// Speech has begun once this many of the last sixteen frames were voiced. Noise fools the detector for fewer.
const OPENING_FRAMES: u32 = 8;
/// How many of those must have a pitch, which a gust or a fan that starts has not.
const PITCHED_FRAMES: u32 = 3;
/// The lengths of a voice's period, from 400 down to 70 Hz.
const PERIODS: std::ops::Range<usize> = 40..230;
/// How alike one period and the next must be.
const PITCHED: f32 = 0.45;
/// A pause of 320 ms ends it.
const CLOSING_FRAMES: usize = 20;
/// One word alone is often the wake word, after which people pause for longer, and it is misheard out of context.
const ONE_WORD_FRAMES: usize = LEAD_FRAMES + 34;
const ONE_WORD_CLOSING_FRAMES: usize = 34;
/// What is kept from before speech was recognised, since it starts softly.
const LEAD_FRAMES: usize = 30;
/// The quietest of this many frames counts as the room's own noise.
const ROOM_FRAMES: usize = 120;
const ABOVE_ROOM: f32 = 1.6;
/// About -54 dB.
const QUIETEST_SPEECH: f32 = 0.002;

/// What a microphone notices. Each beginning is followed by its utterance.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    SpeechBegan,
    Utterance(Sound),
}

/// Returns the stretches of speech in a recording.
pub fn utterances(recording: &Sound) -> Vec<Sound> {
    let mut segmenter = Segmenter::new();
    let mut events = segmenter.push(&recording.resampled(HEARING_RATE).samples);
    events.extend(segmenter.turns.close());
    let sound = |event| match event {
        Event::SpeechBegan => None,
        Event::Utterance(sound) => Some(sound),
    };
    events.into_iter().filter_map(sound).collect()
}

/// Takes sound at the hearing rate, in pieces of any size.
pub(crate) struct Segmenter {
    detector: Box<Detector>,
    pending: Vec<f32>,
    levels: VecDeque<f32>,
    turns: Turns,
}

impl Segmenter {
    pub fn new() -> Self {
        let detector = Detector::default_boxed();
        Self { detector, pending: Vec::new(), levels: VecDeque::new(), turns: Turns::default() }
    }

    pub fn push(&mut self, samples: &[f32]) -> Vec<Event> {
        let mut pending = std::mem::take(&mut self.pending);
        pending.extend(samples.iter().copied().map(tamed));
        let (frames, rest) = pending.as_chunks::<FRAME>();
        self.pending = rest.into();
        let step = |frame: &[f32; FRAME]| {
            let is_voiced = self.is_voiced(frame);
            self.turns.step(frame, is_voiced)
        };
        frames.iter().filter_map(step).collect()
    }

    fn is_voiced(&mut self, frame: &[f32]) -> bool {
        let level = loudness(frame);
        if self.levels.len() == ROOM_FRAMES {
            self.levels.pop_front();
        }
        self.levels.push_back(level);
        let room = self.levels.iter().copied().fold(level, f32::min);
        // The detector has a memory, so it is shown every frame.
        self.detector.predict_f32(frame) > 0.5 && level > QUIETEST_SPEECH.max(room * ABOVE_ROOM)
    }
}

/// Makes utterances of frames that are known to be voiced or not.
#[derive(Default)]
struct Turns {
    kept: VecDeque<f32>,
    /// One bit for each of the last frames.
    voiced: u16,
    pitched: u16,
    /// While someone speaks, the frames since the last voiced one.
    pause: Option<usize>,
}

impl Turns {
    fn step(&mut self, frame: &[f32], is_voiced: bool) -> Option<Event> {
        self.kept.extend(frame);
        self.voiced = self.voiced << 1 | u16::from(is_voiced);
        let Some(pause) = &mut self.pause else {
            self.kept.drain(..self.kept.len().saturating_sub(LEAD_FRAMES * FRAME));
            self.pitched = self.pitched << 1 | u16::from(is_voiced && has_pitch(&self.kept));
            let is_speech =
                self.voiced.count_ones() >= OPENING_FRAMES && self.pitched.count_ones() >= PITCHED_FRAMES;
            self.pause = is_speech.then_some(0);
            return self.pause.map(|_| Event::SpeechBegan);
        };
        *pause = if is_voiced { 0 } else { *pause + 1 };
        let is_one_word = self.kept.len() / FRAME - *pause <= ONE_WORD_FRAMES;
        let closing = if is_one_word { ONE_WORD_CLOSING_FRAMES } else { CLOSING_FRAMES };
        if *pause >= closing || self.kept.len() >= LONGEST_SAMPLES { self.close() } else { None }
    }

    fn close(&mut self) -> Option<Event> {
        self.pause.take()?;
        self.pitched = 0;
        Some(Event::Utterance(Sound { samples: std::mem::take(&mut self.kept).into(), rate: HEARING_RATE }))
    }
}

/// Returns whether the end of a sound repeats itself as a voice does.
fn has_pitch(sound: &VecDeque<f32>) -> bool {
    let Some(start) = sound.len().checked_sub(FRAME + PERIODS.end + 1) else { return false };
    // Rumble resembles itself at any distance, so the lowest tones are weakened first.
    let tilted: Vec<_> =
        sound.range(start..).zip(sound.range(start + 1..)).map(|(a, b)| b - 0.9 * a).collect();
    let last = &tilted[PERIODS.end..];
    let needed = PITCHED * FRAME as f32 * loudness(last);
    PERIODS.into_iter().any(|period| {
        let earlier = &tilted[PERIODS.end - period..][..FRAME];
        last.iter().zip(earlier).map(|(a, b)| a * b).sum::<f32>() > needed * loudness(earlier)
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Returns the frames in each event, of which a beginning has none. The runs are silent and voiced by turns.
    fn frames_of_events(runs: &[usize]) -> Vec<usize> {
        let mut turns = Turns::default();
        let buzz: [f32; FRAME] = std::array::from_fn(|at| (at % 128) as f32 / 256.0);
        let frames = runs.iter().enumerate().flat_map(|(at, run)| std::iter::repeat_n(at % 2 == 1, *run));
        let length = |event| match event {
            Event::SpeechBegan => 0,
            Event::Utterance(sound) => sound.samples.len() / FRAME,
        };
        frames.filter_map(|is_voiced| turns.step(&buzz, is_voiced)).map(length).collect()
    }

    #[test]
    fn a_click_opens_nothing_and_only_a_long_pause_closes() {
        assert_eq!(frames_of_events(&[99, 7, 99]), [0; 0]);
        assert_eq!(frames_of_events(&[99, 8, 33, 9, 20]), [0, 92]);
        assert_eq!(frames_of_events(&[99, 50, 20, 9, 34]), [0, 92, 0, 43]);
    }

    #[test]
    fn silence_noise_and_hum_hold_no_utterance() {
        let mut random = fastrand::Rng::with_seed(13);
        let noise: Vec<_> = (0..80_000).map(|_| (random.f32() - 0.5) * 0.2).collect();
        let hum = (0..80_000).map(|at| (at as f32 * 0.047).sin() * 0.3).collect();
        for samples in [vec![], vec![0.0; 80_000], vec![f32::NAN; 999], noise, hum] {
            assert_eq!(utterances(&Sound { samples, rate: HEARING_RATE }).len(), 0);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(13), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn beginnings_and_bounded_utterances_alternate(runs in prop::collection::vec(prop_oneof![0usize..40, 1_200usize..1_400], 0..7)) {
            for (at, frames) in frames_of_events(&runs).into_iter().enumerate() {
                prop_assert_eq!(frames == 0, at % 2 == 0);
                prop_assert!(frames * FRAME <= LONGEST_SAMPLES);
            }
        }
    }
}
