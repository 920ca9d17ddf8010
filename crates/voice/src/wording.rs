//! Text as it should be said.

mod numbers;
mod terms;

use jarvis_model::voice::Engine;

use crate::is_among;

/// The first piece is cut to about this many bytes, since nothing is heard until all of it has been made.
const FIRST_PIECE_BYTES: usize = 36;
const PIECE_BYTES: usize = 90;
/// A cut leaves at least this much on each side.
const SHORTEST_PIECE_BYTES: usize = 10;
/// A sentence may be cut before one of these without sounding broken.
const JOINTS: &str = "and but or so because which that when while with for in on to from at if since";

/// How an engine is to be given a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wording {
    English,
    /// Without Markdown and long paths, for an engine that reads numbers itself, in whatever language.
    AsWritten,
}

impl Wording {
    pub fn for_engine(engine: &Engine) -> Self {
        if *engine == Engine::BuiltIn { Self::English } else { Self::AsWritten }
    }

    /// Returns what is to be spoken, a piece at a time.
    pub fn of(self, text: &str) -> Vec<String> {
        match self {
            Self::English => for_the_ear(text),
            Self::AsWritten => sentences(text, self),
        }
    }
}

/// Returns the sentences of a text, in words alone. Long ones come in pieces, and the first is short.
pub fn for_the_ear(text: &str) -> Vec<String> {
    let mut pieces = Vec::new();
    for sentence in sentences(text, Wording::English) {
        cut(&sentence, FIRST_PIECE_BYTES, &mut pieces);
    }
    pieces
}

/// Does the same without hurrying the start.
pub(crate) fn pieces(text: &str) -> Vec<String> {
    let mut pieces = Vec::new();
    for sentence in sentences(text, Wording::English) {
        cut(&sentence, PIECE_BYTES, &mut pieces);
    }
    pieces
}

fn sentences(text: &str, wording: Wording) -> Vec<String> {
    let (mut sentences, mut is_code) = (Vec::new(), false);
    for line in text.lines().map(str::trim) {
        if line.starts_with("```") || line.starts_with("~~~") {
            is_code = !is_code;
            sentences.extend(is_code.then(|| "Some code is left out.".into()));
        } else if !is_code {
            read_line(&without_link_targets(without_line_marks(line)), wording, &mut sentences);
        }
    }
    sentences
}

fn without_line_marks(line: &str) -> &str {
    let Some((mark, rest)) = line.split_once(' ') else { return line };
    let is_count =
        |count: &str| (1..=2).contains(&count.len()) && count.bytes().all(|byte| byte.is_ascii_digit());
    let is_mark = mark.chars().all(|sign| "#>-*+•".contains(sign))
        || mark.strip_suffix(['.', ')']).is_some_and(is_count);
    if is_mark { rest.trim_start().trim_start_matches("[x]") } else { line }
}

fn without_link_targets(mut line: &str) -> String {
    let mut kept = String::new();
    while let Some((label, rest)) = line.split_once("](")
        && let Some((_, rest)) = rest.split_once(')')
    {
        kept += label;
        line = rest;
    }
    (kept + line).replace('|', " , ").replace(['—', '·'], " , ").replace('’', "'").replace('…', "...")
}

fn read_line(line: &str, wording: Wording, sentences: &mut Vec<String>) {
    let (mut sentence, mut follows_one, mut follows_number) = (String::new(), false, false);
    for token in line.split_whitespace() {
        let start = token.trim_start_matches(|sign| "([{<\"'“‘*_`".contains(sign));
        let term = start.trim_end_matches(|sign| ")]}>\"'”*_`.,;:!?".contains(sign));
        let ending = &start[term.len()..];
        // Apart from its number, "m" is as often metres as minutes.
        let unit = terms::unit(term, follows_one).filter(|_| follows_number && term != "m");
        let words = match wording {
            Wording::English => terms::sign(token).or(unit).unwrap_or_else(|| terms::said(term)),
            Wording::AsWritten => terms::shortened(term).into(),
        };
        (follows_one, follows_number) = (term == "1", numbers::amount(term).is_some());
        if token.starts_with('(') || is_among(token, "- – --") {
            punctuate(&mut sentence, ',');
        }
        if !words.is_empty() {
            sentence += if sentence.is_empty() { "" } else { " " };
            sentence += &words;
        }
        let is_short_form = is_among(&term.to_lowercase(), "vs mr mrs dr") || terms::is_dotted(term);
        if let Some(end) = ending.chars().find(|sign| ".!?".contains(*sign)).filter(|_| !is_short_form) {
            finish(&mut sentence, end, sentences);
        } else if ending.contains([',', ';', ':', ')']) {
            punctuate(&mut sentence, ',');
        }
    }
    // A piece that was cut off at a comma keeps it, so that it is not said as if it were the end.
    let end = if line.ends_with(',') { ',' } else { '.' };
    finish(&mut sentence, end, sentences);
}

fn punctuate(sentence: &mut String, sign: char) {
    sentence.truncate(sentence.trim_end_matches(',').len());
    sentence.extend((!sentence.is_empty()).then_some(sign));
}

fn finish(sentence: &mut String, end: char, sentences: &mut Vec<String>) {
    punctuate(sentence, end);
    sentences.extend(Some(std::mem::take(sentence)).filter(|sentence| !sentence.is_empty()));
}

/// Adds a sentence in pieces, cut at a comma if there is one, or else where a clause begins.
fn cut(mut sentence: &str, first_limit: usize, pieces: &mut Vec<String>) {
    loop {
        let limit = if pieces.is_empty() { first_limit } else { PIECE_BYTES };
        let spaces = || sentence.match_indices(' ').map(|(at, _)| at);
        // A very long word pushes the cut beyond the limit.
        let limit = spaces().find(|at| *at >= SHORTEST_PIECE_BYTES).map_or(limit, |first| first.max(limit));
        let spaces = spaces().take_while(|at| *at <= limit);
        let places =
            spaces.filter(|at| *at >= SHORTEST_PIECE_BYTES && sentence.len() - at > SHORTEST_PIECE_BYTES);
        let fitness = |at: &usize| {
            let next = sentence[at + 1..].split(' ').next().unwrap_or_default();
            let last = sentence[..*at].rsplit(' ').next().unwrap_or_default();
            let is_in_number = numbers::is_word(last) && numbers::is_word(next);
            (sentence[..*at].ends_with(','), is_among(next, JOINTS), !is_in_number)
        };
        let Some(at) = places.max_by_key(fitness).filter(|_| sentence.len() > limit) else {
            return pieces.push(sentence.into());
        };
        pieces.push(format!("{},", sentence[..at].trim_end_matches(',')));
        sentence = &sentence[at + 1..];
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn terms_are_put_into_words() {
        for (written, said) in [
            ("$1.50, $0.07 or $2", "one dollar and fifty cents, seven cents or two dollars."),
            ("$0.00 of $1,200", "zero dollars of one thousand two hundred dollars."),
            (
                "1,204 files, -3.25 and 15%",
                "one thousand two hundred four files, minus three point two five and fifteen percent.",
            ),
            ("at 14:05 or 9:00", "at fourteen oh five or nine o'clock."),
            ("on 2026-12-21", "on December twenty first."),
            ("A12 and M3, PR #7", "A twelve and M three, P R number seven."),
            (
                "1 s, 250ms, 2h30m, 4 GB",
                "one second, two hundred fifty milliseconds, two hours thirty minutes, four gigabytes.",
            ),
            ("the 2nd, 3/5 done", "the second, three of five done."),
            ("see `~/src/app/main.rs`", "see main dot R S."),
            ("C:\\Users\\notes.txt", "notes dot T X T."),
            ("https://www.example.com/a?b=1", "example dot com."),
            ("max_retries, parseHTTPReply", "max retries, parse H T T P Reply."),
            ("commit 24f7a5d9c0", "commit two four F seven."),
            ("v1.2.3 FAILED", "V one point two point three failed."),
            ("it's up-to-date, e.g. R&D", "it's up to date, for example R and D."),
            ("x != y, a < b, b >= 2", "x is not y, a is less than b, b is at least two."),
            ("-$4.50 of $1.2M", "minus four dollars and fifty cents of one point two million dollars."),
            ("5 m high", "five m high."),
            ("C# and C++", "C sharp and C plus plus."),
            ("call 555-1234, 3-5 times", "call five five five one two three four, three to five times."),
            ("2026-12-29T17:36:28Z", "December twenty ninth at seventeen thirty six."),
            ("the U.S. now", "the U S now."),
            ("Ça va, 你好", "Ça va, 你好."),
        ] {
            assert_eq!(sentences(written, Wording::English), [said]);
        }
    }

    #[test]
    fn markdown_is_left_unsaid() {
        let text = "# Done\n\n- **Two** [tasks](http://a.test/x) ran (both).\n1. Why?\n---\n```sh\nls\n```\n| a | b |";
        assert_eq!(
            for_the_ear(text),
            ["Done.", "Two tasks ran, both.", "Why?", "Some code is left out.", "a, b."]
        );
    }

    #[test]
    fn another_engine_is_given_the_words_as_they_are() {
        let long = "你好".repeat(60);
        let said =
            Wording::AsWritten.of(&format!("Der **Build** ist um 14:30 fertig. Siehe `src/a/b.rs`!\n{long}"));
        assert_eq!(said, ["Der Build ist um 14:30 fertig.", "Siehe b.rs!", &format!("{long}.")]);
    }

    #[test]
    fn only_the_first_piece_is_kept_short() {
        let sentence = "Three tasks finished overnight and one waits for you.";
        let pieces = ["Three tasks finished overnight,", "and one waits for you.", sentence];
        assert_eq!(for_the_ear(&format!("{sentence} {sentence}")), pieces);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(13), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_text_becomes_short_pieces_of_words(text in "(\\PC|[ -~]{1,9}|[0-9]{1,30}|[ \n$:./_-]|[a-z]{200}){0,40}") {
            for piece in for_the_ear(&text) {
                prop_assert!(piece.len() < 4 * PIECE_BYTES, "{}", piece);
                prop_assert!(!piece.contains(|sign: char| sign.is_ascii_digit() || "`*_#/$[]|\n".contains(sign)), "{}", piece);
            }
        }
    }
}
