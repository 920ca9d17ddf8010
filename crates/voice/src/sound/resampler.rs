//! Changes the rate of a stream, with a windowed sinc filter.

use std::f64::consts::PI;

/// How many of the sinc's zero crossings are kept on each side.
const CROSSINGS: f64 = 16.0;
/// How finely the time between two samples is divided.
const PHASES: u64 = 256;
/// The part of the lower rate's band that is kept, which leaves the filter room to fall.
const BAND: f64 = 0.94;

pub(crate) struct Resampler {
    from: u64,
    to: u64,
    /// One row of `taps` weights for each phase.
    weights: Vec<f32>,
    taps: usize,
    pending: Vec<f32>,
    /// Where in `pending` the next output's filter starts, in samples times `to`.
    position: u64,
}

impl Resampler {
    /// Both rates are above zero.
    pub fn new(from: u32, to: u32) -> Self {
        let cutoff = BAND * (f64::from(to) / f64::from(from)).min(1.0);
        let reach = (CROSSINGS / cutoff).ceil();
        let taps = 2 * reach as usize;
        let weight = |phase: u64, tap: usize| {
            let distance = tap as f64 - (reach - 1.0) - phase as f64 / PHASES as f64;
            let angle = PI * distance * cutoff;
            let sinc = if angle == 0.0 { 1.0 } else { angle.sin() / angle };
            (cutoff * sinc * (0.5 + 0.5 * (PI * distance / reach).cos())) as f32
        };
        let weights = (0..PHASES).flat_map(|phase| (0..taps).map(move |tap| weight(phase, tap))).collect();
        Self {
            from: from.into(),
            to: to.into(),
            weights,
            taps,
            pending: vec![0.0; taps / 2 - 1],
            position: 0,
        }
    }

    pub fn push(&mut self, samples: &[f32]) -> Vec<f32> {
        self.pending.extend(samples);
        let mut output = Vec::new();
        while let Some(window) =
            self.pending.get((self.position / self.to) as usize..).and_then(|rest| rest.get(..self.taps))
        {
            let phase = (self.position % self.to * PHASES / self.to) as usize;
            output.push(window.iter().zip(&self.weights[phase * self.taps..]).map(|(a, b)| a * b).sum());
            self.position += self.from;
        }
        let used = ((self.position / self.to) as usize).min(self.pending.len());
        self.pending.drain(..used);
        self.position -= used as u64 * self.to;
        output
    }

    /// Returns what the filter still held back.
    pub fn finish(mut self) -> Vec<f32> {
        self.push(&vec![0.0; self.taps / 2])
    }
}
