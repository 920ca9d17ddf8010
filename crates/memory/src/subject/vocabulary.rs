//! The lists of `vocabulary.txt`, by word.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use crate::words::stem;

pub static VOCABULARY: LazyLock<Vocabulary> =
    LazyLock::new(|| Vocabulary::parse(include_str!("vocabulary.txt")));
/// So much of a stem is compared, which joins the forms of a word that the stemmer does not know, in any language.
const ROOT_LETTERS: usize = 6;

#[derive(Default)]
pub struct Vocabulary {
    pub fillers: HashSet<&'static str>,
    pub verbs: HashMap<&'static str, &'static str>,
    pub apart: Vec<Vec<String>>,
    /// The root that stands for each other root.
    same: HashMap<String, String>,
    /// The root of the question that each word answers.
    values: HashMap<&'static str, String>,
}

impl Vocabulary {
    fn parse(text: &'static str) -> Self {
        let mut all = Self::default();
        for (kind, list) in text.lines().filter_map(|line| line.split_once(':')) {
            let words: Vec<_> = list.split_whitespace().collect();
            let Some((&first, rest)) = words.split_first() else { continue };
            match kind {
                "filler" => all.fillers.extend(&words),
                "verb" => all.verbs.extend(words.iter().map(|word| (*word, first))),
                "same" => all.same.extend(rest.iter().map(|word| (root(word), root(first)))),
                "values" => all.values.extend(rest.iter().map(|word| (*word, root(first)))),
                "apart" => all.apart.push(words.iter().map(|word| root(word)).collect()),
                _ => {}
            }
        }
        all
    }

    /// Returns the question that a word answers, such as the day for "Mondays".
    pub fn question(&self, word: &str) -> Option<String> {
        let listed = self.values.get(word).or_else(|| self.values.get(word.strip_suffix('s')?));
        let is_number = word.trim_start_matches('v').starts_with(|first: char| first.is_ascii_digit());
        listed.cloned().or_else(|| is_number.then(|| "number".into()))
    }
}

/// Returns the form in which a folded word is compared.
pub fn term(word: &str) -> String {
    let root = root(word);
    VOCABULARY.same.get(&root).cloned().unwrap_or(root)
}

fn root(word: &str) -> String {
    let is_a_word = word.chars().all(char::is_alphabetic);
    stem(word).chars().take(if is_a_word { ROOT_LETTERS } else { usize::MAX }).collect()
}
