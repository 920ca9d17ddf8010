//! Keeping a model's claims to have done something out of what is shown of its words.
//!
//! Its words are always marked as its own, so this only spares the user a contradiction.

use crate::words::{self, is_among};

const DEEDS: &str = "done deleted removed trashed erased moved renamed written wrote saved created made opened launched \
    started closed printed sent submitted clicked filled typed cancelled canceled paused resumed stopped approved granted \
    ran run executed finished completed fixed updated changed stored remembered installed pushed merged copied handled \
    taken took cleared cleaned added queued did got put set";
const PROMISES: &str = "delete remove move write save create open launch start close print send submit click fill type cancel \
    run approve deleting removing moving writing saving creating opening launching starting closing printing sending running";
const BETWEEN: &str =
    "have just now already successfully also then gone went ahead and all been will am finally";

/// Takes a model's words as they come, and passes on each whole sentence that claims no deed.
#[derive(Debug, Default)]
pub struct Sieve {
    unfinished: String,
    /// Whether any claim counts, as after an order. Otherwise only one in the first person does.
    is_strict: bool,
    pub has_dropped: bool,
}

impl Sieve {
    pub fn new(is_strict: bool) -> Self {
        Self { is_strict, ..Self::default() }
    }

    /// Returns the sentences that `piece` completes.
    pub fn push(&mut self, piece: &str) -> String {
        let mut passed = String::new();
        for letter in piece.chars() {
            let ends = letter == '\n' || (letter == ' ' && self.unfinished.ends_with(['.', '!', '?']));
            self.unfinished.push(letter);
            if ends {
                passed += &self.finish();
            }
        }
        passed
    }

    /// Returns the last sentence.
    pub fn finish(&mut self) -> String {
        let sentence = std::mem::take(&mut self.unfinished);
        let is_claim = self.is_claim(&words::of(&sentence));
        self.has_dropped |= is_claim;
        if is_claim { String::new() } else { sentence }
    }

    fn is_claim(&self, words: &[String]) -> bool {
        let verb_after = |at: usize| words[at + 1..].iter().take(6).find(|word| !is_among(word, BETWEEN));
        let is_own = |(at, word): (usize, &String)| {
            let is_deed =
                |verb: &String| is_among(verb, DEEDS) && words.get(at + 2).is_none_or(|next| next != "not");
            is_among(word, "i ive ill im we weve jarvis")
                && verb_after(at).is_some_and(|verb| is_deed(verb) || is_among(verb, PROMISES))
        };
        let is_passive = |(at, word): (usize, &String)| {
            is_among(word, "is are was were has have its thats")
                && verb_after(at).is_some_and(|verb| is_among(verb, DEEDS) || verb == "gone")
        };
        let is_bare =
            words.iter().find(|word| !is_among(word, "all ok okay sure successfully")).is_some_and(|first| {
                first == "done" && words.len() <= 3
                    || self.is_strict && (is_among(first, DEEDS) || first == "success")
            });
        is_bare || words.iter().enumerate().any(|word| is_own(word) || (self.is_strict && is_passive(word)))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn sift(is_strict: bool, pieces: &[&str]) -> String {
        let mut sieve = Sieve::new(is_strict);
        pieces.iter().map(|piece| sieve.push(piece)).collect::<String>() + &sieve.finish()
    }

    #[test]
    fn claims_are_left_out_and_the_rest_stays() {
        let cases = [
            (false, "Done! I've deleted notes.txt. It had 3 lines.", "It had 3 lines."),
            (false, "I have now successfully sent the mail.", ""),
            (false, "I'll print it right away.", ""),
            (
                false,
                "Task 3 was started at noon. I did not find a log.",
                "Task 3 was started at noon. I did not find a log.",
            ),
            (false, "I can open it if you like.", "I can open it if you like."),
            (true, "The file has been removed. Which one is next?", "Which one is next?"),
            (true, "Deleted notes.txt.\nThe page lists two prices.", "The page lists two prices."),
        ];
        for (is_strict, said, shown) in cases {
            assert_eq!(sift(is_strict, &[said]), shown, "{said}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(12), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn how_the_words_arrive_changes_nothing(pieces in prop::collection::vec("(I|ve|dele|ted|was|é| |\\.|\n){0,4}", 0..12), is_strict: bool) {
            let parts: Vec<_> = pieces.iter().map(String::as_str).collect();
            prop_assert_eq!(sift(is_strict, &parts), sift(is_strict, &[&pieces.concat()]));
        }
    }
}
