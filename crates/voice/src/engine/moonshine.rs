//! The Moonshine model: an encoder over raw samples, and a decoder that gives one token at a time.

use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use rten::{Dimension, Model, NodeId, Value, ValueOrView};
use serde::Deserialize;

use super::worker::broken;
use crate::Result;
use crate::models::{DECODER, ENCODER, VOCABULARY};
use crate::sound::tamed;

const START: usize = 1;
pub(super) const END: usize = 2;
/// A token that costs this much is never chosen.
pub(super) const NEGLIGIBLE: f32 = 16.0;

pub(super) struct Moonshine {
    encoder: Model,
    decoder: Model,
    memories: Vec<Memory>,
    /// The text of each token.
    pieces: Vec<Box<str>>,
}

/// The decoder after some tokens. Several continuations can start from one.
pub(super) struct Step {
    sound: Rc<Value>,
    remembered: Vec<Rc<Value>>,
    /// For each token, the negative logarithm of the chance that it comes next.
    costs: Vec<f32>,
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

    /// Returns the decoder's state before the first token of a sound.
    pub fn begin(&self, samples: &[f32]) -> Result<Step> {
        let input: Vec<_> = samples.iter().copied().map(tamed).collect();
        let input = Value::from_shape([1, samples.len()], input).map_err(broken)?;
        let sound = Rc::new(self.encoder.run_one(input.into(), None).map_err(broken)?);
        let empty = |memory: &Memory| {
            Value::from_shape(memory.empty_shape.as_slice(), Vec::<f32>::new()).map(Rc::new).map_err(broken)
        };
        let remembered = self.memories.iter().map(empty).collect::<Result<_>>()?;
        self.after(&Step { sound, remembered, costs: Vec::new() }, START)
    }

    pub fn after(&self, step: &Step, token: usize) -> Result<Step> {
        let (node, is_first) = (|name| self.decoder.node_id(name).map_err(broken), step.costs.is_empty());
        let mut inputs: Vec<(NodeId, ValueOrView)> = vec![
            (node("input_ids")?, Value::from_shape([1, 1], vec![token as i32]).map_err(broken)?.into()),
            (
                node("use_cache_branch")?,
                Value::from_shape([1], vec![i32::from(!is_first)]).map_err(broken)?.into(),
            ),
            (node("encoder_hidden_states")?, (&*step.sound).into()),
        ];
        inputs.extend(
            self.memories
                .iter()
                .zip(&step.remembered)
                .map(|(memory, value)| (memory.past, (&**value).into())),
        );
        let renewed = self.memories.iter().enumerate().filter(|(_, memory)| is_first || !memory.is_of_sound);
        let (places, mut wanted): (Vec<_>, Vec<_>) = renewed.map(|(at, memory)| (at, memory.present)).unzip();
        wanted.push(node("logits")?);

        let mut outputs = self.decoder.run(inputs, &wanted, None).map_err(broken)?;
        let scores = outputs.pop().ok_or_else(|| broken("it gave no scores"))?;
        let (_, mut costs) = scores.into_shape_vec::<f32, 3>().map_err(broken)?;
        let best = costs.iter().copied().fold(f32::MIN, f32::max);
        costs.iter_mut().for_each(|score| *score = best - *score);
        let total =
            costs.iter().filter(|cost| **cost < NEGLIGIBLE).map(|cost| (-cost).exp()).sum::<f32>().ln();
        costs.iter_mut().for_each(|cost| *cost += total);
        let mut remembered = step.remembered.clone();
        places.into_iter().zip(outputs).for_each(|(at, value)| remembered[at] = Rc::new(value));
        Ok(Step { sound: Rc::clone(&step.sound), remembered, costs })
    }

    pub fn text(&self, tokens: &[usize]) -> String {
        text_of(tokens.iter().filter_map(|token| self.pieces.get(*token)))
    }

    /// Returns a text in the longest pieces that there are.
    pub fn tokens(&self, text: &str) -> Vec<usize> {
        let (text, mut tokens) = (text.replace(' ', "▁"), Vec::new());
        let (mut rest, pieces) =
            (text.as_str(), self.pieces.iter().enumerate().filter(|(_, piece)| !piece.is_empty()));
        while let Some((token, piece)) = pieces
            .clone()
            .filter(|(_, piece)| rest.starts_with(&***piece))
            .max_by_key(|(_, piece)| piece.len())
        {
            tokens.push(token);
            rest = &rest[piece.len()..];
        }
        tokens
    }
}

impl Step {
    pub fn cost(&self, token: usize) -> f32 {
        self.costs.get(token).copied().unwrap_or(NEGLIGIBLE)
    }

    /// Returns each token that may come next at less than a cost, and its cost.
    pub fn choices(&self, limit: f32) -> impl Iterator<Item = (usize, f32)> {
        self.costs.iter().copied().enumerate().filter(move |(_, cost)| *cost < limit)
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
