//! Speech to text with Moonshine: an encoder over raw samples, and a decoder that gives one token at a time.

use std::collections::HashMap;
use std::path::Path;

use rten::{Dimension, Model, NodeId, Value, ValueOrView};
use serde::Deserialize;

use super::worker::broken;
use crate::models::{DECODER, ENCODER, VOCABULARY};
use crate::segmenter::LONGEST_SAMPLES;
use crate::sound::{peak, tamed};
use crate::{HEARING_RATE, Halt, Heard, Result, VoiceError};

const START: usize = 1;
const END: usize = 2;
/// Nobody speaks faster, so more tokens than this mean that the decoder is going round in circles.
const TOKENS_A_SECOND: usize = 7;
/// The encoder's filters need at least this much.
const SHORTEST_SAMPLES: usize = 1_600;
/// A greeting and a wake word take no more tokens than this.
const NAME_TOKENS: usize = 8;

pub(super) struct Moonshine {
    encoder: Model,
    decoder: Model,
    memories: Vec<Memory>,
    /// The text of each token.
    pieces: Vec<Box<str>>,
}

/// What one layer of the decoder hands from each step to the next.
struct Memory {
    past: NodeId,
    present: NodeId,
    empty_shape: Vec<usize>,
    /// What it remembers of the sound is only worked out in the first step.
    is_of_sound: bool,
}

#[derive(Deserialize)]
struct Tokenizer {
    model: Vocabulary,
}

#[derive(Deserialize)]
struct Vocabulary {
    vocab: HashMap<Box<str>, u16>,
}

impl Moonshine {
    pub fn load(folder: &Path) -> Result<Self> {
        let tokenizer = fs_err::read(folder.join(VOCABULARY.name)).map_err(broken)?;
        let vocabulary = serde_json::from_slice::<Tokenizer>(&tokenizer).map_err(broken)?.model.vocab;
        let mut pieces =
            vec![Box::default(); vocabulary.values().max().map_or(0, |last| usize::from(*last) + 1)];
        vocabulary.into_iter().for_each(|(piece, token)| pieces[usize::from(token)] = piece);

        let decoder = Model::load_file(folder.join(DECODER.name)).map_err(broken)?;
        let encoder = Model::load_file(folder.join(ENCODER.name)).map_err(broken)?;
        let memory = |past: &NodeId| {
            let node = decoder.node_info(*past)?;
            let name = node.name()?.strip_prefix("past_key_values")?;
            let size = |(axis, dimension)| match dimension {
                Dimension::Fixed(size) => size,
                Dimension::Symbolic(_) => usize::from(axis == 0),
            };
            Some(Memory {
                past: *past,
                present: decoder.find_node(&format!("present{name}"))?,
                empty_shape: node.shape()?.into_iter().enumerate().map(size).collect(),
                is_of_sound: name.contains("encoder"),
            })
        };
        let memories = decoder.input_ids().iter().filter_map(memory).collect();
        Ok(Self { encoder, decoder, memories, pieces })
    }

    pub fn transcribe(&self, samples: &[f32], wake_word: &str, halt: Halt) -> Result<String> {
        let mut text = String::new();
        for stretch in samples.chunks(LONGEST_SAMPLES).filter(|stretch| stretch.len() >= SHORTEST_SAMPLES) {
            if halt() {
                return Err(VoiceError::Stopped);
            } else if peak(stretch) > 0.0 {
                text += &self.text(&self.tokens(stretch, wake_word, halt)?);
                text.push(' ');
            }
        }
        Ok(text)
    }

    fn text(&self, tokens: &[usize]) -> String {
        text_of(tokens.iter().filter_map(|token| self.pieces.get(*token)))
    }

    /// Returns a comma if a word is about to follow the bare wake word.
    ///
    /// Without one the model takes the name for a subject, and bends an order into a report: "Jarvis planned a".
    fn comma_after_name(&self, tokens: &[usize], next: usize, wake_word: &str) -> Option<usize> {
        self.pieces.get(next).filter(|piece| tokens.len() <= NAME_TOKENS && piece.starts_with('▁'))?;
        let text = self.text(tokens);
        let heard = Heard::of(&text, wake_word);
        let is_bare_name =
            text.ends_with(char::is_alphabetic) && heard.is_addressed && heard.request.is_empty();
        is_bare_name.then(|| self.pieces.iter().position(|piece| **piece == *","))?
    }

    fn tokens(&self, samples: &[f32], wake_word: &str, halt: Halt) -> Result<Vec<usize>> {
        let input: Vec<_> = samples.iter().copied().map(tamed).collect();
        let input = Value::from_shape([1, samples.len()], input).map_err(broken)?;
        let sound = self.encoder.run_one(input.into(), None).map_err(broken)?;
        let node = |name| self.decoder.node_id(name).map_err(broken);
        let empty = |memory: &Memory| {
            Value::from_shape(memory.empty_shape.as_slice(), Vec::<f32>::new()).map_err(broken)
        };
        let mut remembered: Vec<_> = self.memories.iter().map(empty).collect::<Result<_>>()?;
        let mut tokens = Vec::new();
        while tokens.len() < 4 + samples.len() * TOKENS_A_SECOND / HEARING_RATE as usize {
            if halt() {
                return Err(VoiceError::Stopped);
            }
            let (is_first, last) = (tokens.is_empty(), tokens.last().copied().unwrap_or(START));
            let mut inputs: Vec<(NodeId, ValueOrView)> = vec![
                (node("input_ids")?, Value::from_shape([1, 1], vec![last as i32]).map_err(broken)?.into()),
                (
                    node("use_cache_branch")?,
                    Value::from_shape([1], vec![i32::from(!is_first)]).map_err(broken)?.into(),
                ),
                (node("encoder_hidden_states")?, (&sound).into()),
            ];
            inputs.extend(
                self.memories.iter().zip(&remembered).map(|(memory, value)| (memory.past, value.into())),
            );
            let renewed =
                self.memories.iter().enumerate().filter(|(_, memory)| is_first || !memory.is_of_sound);
            let (places, mut wanted): (Vec<_>, Vec<_>) =
                renewed.map(|(at, memory)| (at, memory.present)).unzip();
            wanted.push(node("logits")?);

            let mut outputs = self.decoder.run(inputs, &wanted, None).map_err(broken)?;
            let scores = outputs.pop().ok_or_else(|| broken("it gave no scores"))?;
            let (_, scores) = scores.into_shape_vec::<f32, 3>().map_err(broken)?;
            places.into_iter().zip(outputs).for_each(|(at, value)| remembered[at] = value);
            match scores.iter().enumerate().max_by(|a, b| a.1.total_cmp(b.1)) {
                Some((END, _)) | None => break,
                Some((token, _)) => {
                    tokens.push(self.comma_after_name(&tokens, token, wake_word).unwrap_or(token))
                }
            }
        }
        Ok(tokens)
    }
}

/// Joins pieces, of which some stand for a single byte and some are marks that mean nothing to a reader.
fn text_of(pieces: impl Iterator<Item = impl AsRef<str>>) -> String {
    let mut bytes = Vec::new();
    for piece in pieces {
        match piece.as_ref().strip_prefix('<').and_then(|rest| rest.strip_suffix('>')) {
            Some(mark) => {
                bytes.extend(mark.strip_prefix("0x").and_then(|hex| u8::from_str_radix(hex, 16).ok()))
            }
            None => bytes.extend(piece.as_ref().bytes()),
        }
    }
    String::from_utf8_lossy(&bytes).replace('▁', " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_become_text() {
        assert_eq!(text_of(["<s>", "▁A", "▁caf", "<0xC3>", "<0xA9>", "."].into_iter()), " A café.");
    }
}
