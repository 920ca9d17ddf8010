//! A stretch of sound in memory.

mod resampler;
mod wav;

use std::time::Duration;

pub(crate) use resampler::Resampler;

use crate::Result;

/// The largest WAV that is read.
pub const MAX_WAV_BYTES: usize = 64 << 20;
/// The longest WAV that is read.
const LONGEST_RECORDING: Duration = Duration::from_secs(300);

/// One channel, with samples from -1 to 1.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sound {
    pub samples: Vec<f32>,
    /// Samples a second.
    pub rate: u32,
}

impl Sound {
    /// Reads a WAV of 4 to 384 kHz and up to 32 channels, which are mixed into one.
    ///
    /// Samples may be integers of 8 to 32 bits, floats of 32 or 64, A-law or µ-law.
    pub fn from_wav(bytes: &[u8]) -> Result<Self> {
        wav::read(bytes)
    }

    /// Returns a WAV with 16-bit samples.
    pub fn to_wav(&self) -> Vec<u8> {
        wav::write(self)
    }

    #[must_use]
    pub fn resampled(&self, rate: u32) -> Self {
        if rate == self.rate {
            return self.clone();
        } else if rate == 0 || self.rate == 0 {
            return Self { samples: Vec::new(), rate };
        }
        let mut resampler = Resampler::new(self.rate, rate);
        let mut samples = resampler.push(&self.samples);
        samples.extend(resampler.finish());
        Self { samples, rate }
    }

    pub fn duration(&self) -> Duration {
        Duration::from_secs(self.samples.len() as u64).checked_div(self.rate).unwrap_or_default()
    }

    /// Adds another sound at the end. An empty sound takes on the other's rate.
    pub fn append(&mut self, other: &Self) {
        if self.samples.is_empty() {
            self.clone_from(other);
        } else {
            self.samples.extend(other.resampled(self.rate).samples);
        }
    }
}

/// Returns the root of the mean square.
pub(crate) fn loudness(samples: &[f32]) -> f32 {
    (samples.iter().map(|sample| sample * sample).sum::<f32>() / samples.len().max(1) as f32).sqrt()
}

pub(crate) fn peak(samples: &[f32]) -> f32 {
    samples.iter().fold(0.0, |peak, sample| sample.abs().max(peak))
}

/// Returns a sample within range. What is no number becomes silence.
pub(crate) fn tamed(sample: f32) -> f32 {
    if sample.is_nan() { 0.0 } else { sample.clamp(-1.0, 1.0) }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn tone(hertz: f64, rate: u32) -> Sound {
        let sample = |at| (f64::from(at) * hertz * std::f64::consts::TAU / f64::from(rate)).sin() as f32;
        Sound { samples: (0..rate / 4).map(sample).collect(), rate }
    }

    #[test]
    fn a_tone_keeps_its_pitch_and_phase_at_any_rate() {
        for (from, to) in [(44_100, 16_000), (8_000, 16_000), (22_050, 48_000), (192_000, 16_000)] {
            let (made, meant) = (tone(1_000.0, from).resampled(to), tone(1_000.0, to));
            let errors: Vec<_> = made.samples.iter().zip(&meant.samples).map(|(a, b)| a - b).collect();
            assert!(peak(&errors[200..errors.len() - 200]) < 0.01, "{from} to {to}");
        }
    }

    #[test]
    fn a_tone_too_high_for_the_new_rate_is_removed() {
        assert!(peak(&tone(11_000.0, 48_000).resampled(16_000).samples[200..3_800]) < 0.01);
    }

    #[test]
    fn appending_keeps_the_first_rate() {
        let mut sound = Sound::default();
        assert_eq!(sound.duration(), Duration::ZERO);
        sound.append(&tone(440.0, 16_000));
        sound.append(&tone(440.0, 48_000));
        assert_eq!((sound.rate, sound.duration()), (16_000, Duration::from_millis(500)));
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(13), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn resampling_in_pieces_gives_the_same(
            samples in prop::collection::vec(-1.0f32..1.0, 0..900),
            (from, to, piece) in (4_000u32..96_000, 4_000u32..96_000, 1usize..300),
        ) {
            let mut resampler = Resampler::new(from, to);
            let mut pieces: Vec<_> = samples.chunks(piece).flat_map(|piece| resampler.push(piece)).collect();
            pieces.extend(resampler.finish());
            prop_assert_eq!(pieces.len(), (samples.len() * to as usize).div_ceil(from as usize));
            prop_assert_eq!(pieces, Sound { samples, rate: from }.resampled(to).samples);
        }
    }
}
