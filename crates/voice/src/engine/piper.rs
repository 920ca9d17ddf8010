//! Text to speech with a Piper voice.

use std::collections::HashMap;
use std::path::Path;

use rten::{Model, NodeId, Value, ValueOrView};
use serde::Deserialize;

use super::pronunciation::Pronouncer;
use super::worker::broken;
use crate::sound::peak;
use crate::{Halt, Result, Sound, VoiceError, wording};

/// How loud the loudest sample is made. Headroom keeps the echo undistorted, and so removable.
const PEAK: f32 = 0.7;
const AUDIBLE: f32 = 0.01;
/// In hundredths of a second: the silence that is kept before the first sound, and put after the last.
const LEAD: usize = 3;
const PAUSE: usize = 12;

/// The value that the model's first half hands to its second, which makes the samples.
const FRAMES_NODE: &str = "/Mul_7_output_0";
/// The second half needs some 40 MB for each second of sound, so it is given about a second at a time.
const WINDOW_FRAMES: usize = 90;
/// How far a frame's sound depends on its neighbours.
const CONTEXT_FRAMES: usize = 10;

pub(super) struct Piper {
    model: Model,
    settings: Settings,
    pronouncer: Pronouncer,
}

#[derive(Deserialize)]
struct Settings {
    audio: Audio,
    inference: Inference,
    phoneme_id_map: HashMap<String, Vec<i32>>,
}

#[derive(Deserialize)]
struct Audio {
    sample_rate: u32,
}

#[derive(Deserialize)]
struct Inference {
    noise_scale: f32,
    length_scale: f32,
    noise_w: f32,
}

impl Piper {
    pub fn load(onnx: &Path) -> Result<Self> {
        let settings = fs_err::read(onnx.with_added_extension("json")).map_err(broken)?;
        Ok(Self {
            settings: serde_json::from_slice(&settings).map_err(broken)?,
            model: Model::load_file(onnx).map_err(broken)?,
            pronouncer: Pronouncer::new()?,
        })
    }

    pub fn speak(&self, text: &str, halt: Halt) -> Result<Sound> {
        let mut sound = Sound { samples: Vec::new(), rate: self.settings.audio.sample_rate };
        // The model's memory grows with the length of what it is given at once.
        for piece in wording::pieces(text) {
            if halt() {
                return Err(VoiceError::Stopped);
            }
            let phonemes = self.pronouncer.sentence(&piece);
            if phonemes.contains(char::is_alphabetic) {
                sound.samples.extend(self.evened(&self.synthesize(&phonemes, halt)?));
            }
        }
        Ok(sound)
    }

    fn synthesize(&self, phonemes: &str, halt: Halt) -> Result<Vec<f32>> {
        let ids_of = |symbol: char| self.settings.phoneme_id_map.get(&symbol.to_string());
        // The model was trained with a start mark, an end mark, and a filler after all but the last symbol.
        let symbols = ['^'].into_iter().chain(phonemes.chars()).filter(|symbol| ids_of(*symbol).is_some());
        let symbols = symbols.flat_map(|symbol| [symbol, '_']).chain(['$']);
        let ids: Vec<i32> = symbols.filter_map(ids_of).flatten().copied().collect();
        let Inference { noise_scale, length_scale, noise_w } = self.settings.inference;
        let inputs = [
            ("input_lengths", Value::from_shape([1], vec![ids.len() as i32]).map_err(broken)?),
            ("input", Value::from_shape([1, ids.len()], ids).map_err(broken)?),
            ("scales", Value::from_shape([3], vec![noise_scale, length_scale, noise_w]).map_err(broken)?),
        ];
        let inputs = inputs
            .into_iter()
            .map(|(name, value)| Ok((self.model.node_id(name).map_err(broken)?, value.into())));
        let inputs = inputs.collect::<Result<_>>()?;
        let Some(node) = self.model.find_node(FRAMES_NODE) else { return self.samples(inputs) };
        let [frames] = self.model.run_n(inputs, [node], None).map_err(broken)?;
        let ([_, channels, length], frames) = frames.into_shape_vec::<f32, 3>().map_err(broken)?;
        let mut sound = Vec::new();
        let step = length.div_ceil(length.div_ceil(WINDOW_FRAMES).max(1)).max(1);
        for start in (0..length).step_by(step) {
            if halt() {
                return Err(VoiceError::Stopped);
            }
            let end = length.min(start + step);
            let wide = start.saturating_sub(CONTEXT_FRAMES)..length.min(end + CONTEXT_FRAMES);
            let window: Vec<_> =
                frames.chunks(length).flat_map(|channel| &channel[wide.clone()]).copied().collect();
            let window = Value::from_shape([1, channels, wide.len()], window).map_err(broken)?;
            let samples = self.samples(vec![(node, window.into())])?;
            let per_frame = samples.len() / wide.len();
            sound.extend(&samples[(start - wide.start) * per_frame..(end - wide.start) * per_frame]);
        }
        Ok(sound)
    }

    fn samples(&self, inputs: Vec<(NodeId, ValueOrView)>) -> Result<Vec<f32>> {
        let output = self.model.node_id("output").map_err(broken)?;
        let [sound] = self.model.run_n(inputs, [output], None).map_err(broken)?;
        Ok(sound.into_shape_vec::<f32, 4>().map_err(broken)?.1)
    }

    /// Returns speech at the usual loudness, that starts at once and ends in a short pause.
    fn evened(&self, samples: &[f32]) -> Vec<f32> {
        let (gain, hundredth) =
            (PEAK / peak(samples).max(AUDIBLE), self.settings.audio.sample_rate as usize / 100);
        let is_audible = |sample: &f32| sample.abs() * gain > AUDIBLE;
        let start = samples.iter().position(is_audible).unwrap_or(0).saturating_sub(LEAD * hundredth);
        let end = samples.iter().rposition(is_audible).map_or(0, |last| last + LEAD * hundredth);
        let speech = samples[start..end.min(samples.len())].iter().map(|sample| sample * gain);
        speech.chain(std::iter::repeat_n(0.0, PAUSE * hundredth)).collect()
    }
}
