//! Finding the same agreement written twice.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::rc::Rc;

use jarvis_model::Problem;

use crate::{Document, Field, Rule};

/// Words that can come and go without changing what was agreed.
const FILLERS: [&str; 24] = [
    "a", "all", "always", "an", "any", "are", "be", "each", "every", "for", "has", "have", "in", "is", "it",
    "its", "must", "of", "on", "our", "shall", "should", "the", "we",
];
const NEGATIONS: [&str; 7] = ["cannot", "never", "no", "not", "nothing", "t", "without"];
/// Fewer words than this are too little to call two statements one.
const MIN_WORDS: usize = 3;
/// From this length on, a statement with one word more is still the same one.
const MIN_WORDS_FOR_NEAR: usize = 6;
/// A longer text is compared only as a whole, which keeps the work linear.
const MAX_WORDS_FOR_NEAR: usize = 40;

struct Statement<'a> {
    document: &'a Document,
    rule: Option<&'a Rule>,
    /// A hash of each word that carries meaning.
    words: Vec<u64>,
}

impl Statement<'_> {
    fn line(&self) -> usize {
        self.rule.map_or(self.document.guidance_line, |rule| rule.line)
    }

    fn name(&self) -> &str {
        self.rule.map_or("guidance", |rule| &rule.id)
    }

    /// An override may repeat its target, and a repeated ID is reported as an error already.
    fn may_repeat(&self, other: &Self) -> bool {
        let excuses =
            |one: &Rule, another: &Rule| one.id == another.id || one.targets().any(|id| id == another.id);
        self.rule.zip(other.rule).is_some_and(|(ours, theirs)| excuses(ours, theirs) || excuses(theirs, ours))
    }
}

pub(super) fn written_twice(documents: &[Rc<Document>]) -> Vec<Problem> {
    let statements: Vec<_> = documents.iter().flat_map(|document| statements(document)).collect();
    let mut first: HashMap<u64, usize> = HashMap::new();
    for (index, statement) in statements.iter().enumerate() {
        first.entry(key(&statement.words)).or_insert(index);
    }
    let repeat = |(index, statement): (usize, &Statement)| {
        let keys = std::iter::once(key(&statement.words)).chain(one_word_fewer(&statement.words));
        let mut others = keys.filter_map(|key| first.get(&key)).filter(|other| **other != index);
        let other = &statements[*others.find(|other| !statement.may_repeat(&statements[**other]))?];
        Some(Problem::warning(
            "same-agreement",
            &statement.document.file,
            statement.line(),
            format!(
                "{} says the same as {} at {}:{}",
                statement.name(),
                other.name(),
                other.document.file.display(),
                other.line()
            ),
            "keep it once, in a scope that both inherit, or include that document",
        ))
    };
    statements.iter().enumerate().filter_map(repeat).collect()
}

fn statements(document: &Document) -> impl Iterator<Item = Statement<'_>> {
    let rules =
        document.rules.iter().map(|rule| (Some(rule), rule.field(Field::Invariant).unwrap_or(&rule.title)));
    let prose = document.guidance.split("\n\n").filter(|paragraph| !paragraph.starts_with(['#', '`', '|']));
    rules
        .chain(prose.map(|paragraph| (None, paragraph)))
        .map(move |(rule, text)| Statement { document, rule, words: content_words(text) })
        .filter(|statement| {
            statement.words.len() >= if statement.rule.is_some() { MIN_WORDS } else { MIN_WORDS_FOR_NEAR }
        })
}

/// Returns the words that carry meaning, in order, since "tabs, not spaces" is not "spaces, not tabs".
fn content_words(text: &str) -> Vec<u64> {
    let lowercase = text.to_lowercase();
    let words = lowercase.split(|character: char| !character.is_alphanumeric());
    let singular = |word: &str| hash(word.strip_suffix('s').filter(|stem| stem.len() > 2).unwrap_or(word));
    words.filter(|word| !word.is_empty() && !FILLERS.contains(word)).map(singular).collect()
}

fn hash(word: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(word)
}

fn key<'a>(words: impl IntoIterator<Item = &'a u64>) -> u64 {
    words.into_iter().fold(0, |key: u64, word| key.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(23) ^ word)
}

fn one_word_fewer(words: &[u64]) -> impl Iterator<Item = u64> {
    let count =
        if (MIN_WORDS_FOR_NEAR..=MAX_WORDS_FOR_NEAR).contains(&words.len()) { words.len() } else { 0 };
    let negations = NEGATIONS.map(hash);
    let droppable = (0..count).filter(move |at| !negations.contains(&words[*at]));
    droppable.map(|at| key(words[..at].iter().chain(&words[at + 1..])))
}
