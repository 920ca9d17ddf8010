//! Words of any script, in the form in which they are compared.

use std::borrow::Cow;

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// Returns a text in lowercase, without accents, and with each letter in its plainest form.
pub fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let is_accent = |letter: &char| matches!(letter, '\u{300}'..='\u{36f}' | '\u{591}'..='\u{5bd}' | '\u{64b}'..='\u{652}');
    let mut folded = String::with_capacity(text.len());
    for letter in text.nfkd().filter(|letter| !is_accent(letter)).nfc().flat_map(char::to_lowercase) {
        match letter {
            'ß' => folded.push_str("ss"),
            'ς' => folded.push('σ'),
            'ı' => folded.push('i'),
            other => folded.push(other),
        }
    }
    folded
}

/// Returns whether a letter is of a script in which spaces do not part the words, or not from their endings.
pub fn is_unspaced(letter: char) -> bool {
    matches!(letter,
        '\u{e00}'..='\u{fff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3005}' | '\u{3041}'..='\u{30fa}' | '\u{30fc}'
        | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{323af}')
}

pub fn is_in_word(letter: char) -> bool {
    letter.is_ascii_alphanumeric()
        || (!letter.is_ascii()
            && (letter.is_alphanumeric() || is_combining_mark(letter))
            && !is_unspaced(letter))
}

/// Returns the words of a folded text. Where there are no spaces, each two neighbouring letters stand for one.
pub fn words(folded: &str) -> Vec<&str> {
    let (mut words, mut rest) = (Vec::new(), folded);
    while let Some((start, first)) =
        rest.char_indices().find(|(_, letter)| is_in_word(*letter) || is_unspaced(*letter))
    {
        let belongs = if is_unspaced(first) { is_unspaced } else { is_in_word };
        let run;
        rest = &rest[start..];
        (run, rest) = rest.split_at(rest.find(|letter| !belongs(letter)).unwrap_or(rest.len()));
        if is_unspaced(first) && run.len() > first.len_utf8() {
            let edges: Vec<_> = run.char_indices().map(|(at, _)| at).chain([run.len()]).collect();
            words.extend(edges.windows(3).map(|edges| &run[edges[0]..edges[2]]));
        } else {
            words.push(run);
        }
    }
    words
}

/// Returns a folded word without its ending. Latin letters are taken for English, and Cyrillic ones for Russian.
pub fn stem(word: &str) -> Cow<'_, str> {
    let algorithm = match word.chars().next() {
        Some('a'..='z') => Algorithm::English,
        Some('а'..='я') => Algorithm::Russian,
        _ => return word.into(),
    };
    let stem = Stemmer::create(algorithm).stem(word);
    // The stemmer keeps "deploy" and "deployment" apart.
    match stem.strip_suffix("ment").filter(|rest| rest.len() >= 5) {
        Some(rest) => rest.to_owned().into(),
        None => stem,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_script_has_words() {
        assert_eq!(
            words(&fold("Café_Größe, ＡＰＩ v2! Развёртывание")),
            ["cafe", "grosse", "api", "v2", "развертывание"]
        );
        assert_eq!(words(&fold("周五部署api，猫")), ["周五", "五部", "部署", "api", "猫"]);
        assert_eq!(words(&fold("हिन्दी भाषा")), ["हिन्दी", "भाषा"]);
    }
}
