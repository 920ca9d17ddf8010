//! Counting a query's words in a text, without cutting that text into words.

use memchr::memmem::Finder;

use crate::words::{fold, is_in_word, is_unspaced, stem, words};

pub const MAX_TERMS: usize = 64;

pub struct Query {
    terms: Vec<Term>,
}

struct Term {
    word: String,
    stem: String,
    /// Finds the start that all forms of the word share.
    start: Finder<'static>,
}

impl Query {
    pub fn new(text: &str) -> Self {
        let (folded, mut terms) = (fold(text), Vec::<Term>::new());
        for word in words(&folded) {
            let stem = stem(word).into_owned();
            if terms.len() <= MAX_TERMS && terms.iter().all(|term| term.stem != stem) {
                let shared: String = word
                    .chars()
                    .zip(stem.chars())
                    .take_while(|(one, other)| one == other)
                    .map(|(letter, _)| letter)
                    .collect();
                // A stem's last `i` or `e` is not in every form: "retry", "retries"; "make", "making".
                let start =
                    shared.strip_suffix(['i', 'e']).filter(|start| start.len() >= 2).unwrap_or(&shared);
                let start = Finder::new(if start.is_empty() { word } else { start }).into_owned();
                terms.push(Term { word: word.into(), stem, start });
            }
        }
        Self { terms }
    }

    /// Returns how many different words it has.
    pub fn terms(&self) -> usize {
        self.terms.len()
    }

    /// Returns how often each of them stands in a folded text, in any of its forms.
    pub(super) fn counts(&self, folded: &str) -> Vec<u32> {
        let count = |term: &Term| {
            term.start.find_iter(folded.as_bytes()).filter(|at| term.stands_at(folded, *at)).count()
        };
        self.terms.iter().map(|term| count(term) as u32).collect()
    }
}

impl Term {
    fn stands_at(&self, text: &str, at: usize) -> bool {
        let rest = &text[at..];
        let word = &rest[..rest.find(|letter| !is_in_word(letter)).unwrap_or(rest.len())];
        self.word.starts_with(is_unspaced)
            || (!text[..at].ends_with(is_in_word) && (word == self.word || stem(word) == self.stem))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_is_found_in_its_other_forms_and_not_inside_another() {
        for (query, text, counts) in [
            ("deploying retries", "Deploy, deploys and a deployment; redeploy. Retry!", vec![3, 1]),
            ("cat", "The cat, cats and a category of concat.", vec![2]),
            ("MÜNCHEN", "münchen, Munchen, Mu\u{308}nchen", vec![3]),
            ("пятница", "Релиз по пятницам", vec![1]),
            ("部署", "我们在周五部署服务", vec![1]),
            ("猫", "黒猫です", vec![1]),
            ("배포", "금요일에 배포합니다", vec![1]),
            ("api", "使用API调用", vec![1]),
            ("\"a\" OR (b*", "a or b", vec![1, 1, 1]),
        ] {
            assert_eq!(Query::new(query).counts(&fold(text)), counts, "{query}");
        }
    }
}
