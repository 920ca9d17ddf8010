//! The lists of `vocabulary.txt`, by word.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use crate::words::stem;

pub static VOCABULARY: LazyLock<Vocabulary> =
    LazyLock::new(|| Vocabulary::parse(include_str!("vocabulary.txt")));

#[derive(Default)]
pub struct Vocabulary {
    pub fillers: HashSet<&'static str>,
    pub verbs: HashMap<&'static str, &'static str>,
    /// The stem that stands for each other stem.
    pub same: HashMap<String, String>,
    /// The stem of the question that each word answers.
    pub values: HashMap<&'static str, String>,
    pub apart: Vec<Vec<String>>,
}

impl Vocabulary {
    fn parse(text: &'static str) -> Self {
        let mut all = Self::default();
        for (kind, list) in text.lines().filter_map(|line| line.split_once(':')) {
            let words: Vec<_> = list.split_whitespace().collect();
            let Some((&first, rest)) = words.split_first() else { continue };
            let stem = |word: &str| stem(word).into_owned();
            match kind {
                "filler" => all.fillers.extend(&words),
                "verb" => all.verbs.extend(words.iter().map(|word| (*word, first))),
                "same" => all.same.extend(rest.iter().map(|word| (stem(word), stem(first)))),
                "values" => all.values.extend(rest.iter().map(|word| (*word, stem(first)))),
                "apart" => all.apart.push(words.iter().map(|word| stem(word)).collect()),
                _ => {}
            }
        }
        all
    }
}
