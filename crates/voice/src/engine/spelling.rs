//! Guesses at the sound of a word that no dictionary has, in American phonemes.

/// Letters and their usual sound. Longer groups come first, so that they win.
const SOUNDS: &str = "tion:ʃən sion:ʒən ture:tʃɚ igh:aɪ tch:tʃ dge:dʒ ch:tʃ sh:ʃ th:θ ph:f wh:w ck:k ng:ŋ qu:kw gh:ɡ \
    ee:iː ea:iː ie:iː oo:uː ew:uː ue:uː ou:aʊ ow:oʊ oa:oʊ ai:eɪ ay:eɪ ei:eɪ oi:ɔɪ oy:ɔɪ au:ɔː aw:ɔː \
    ar:ɑːɹ or:ɔːɹ er:ɚ ir:ɜː ur:ɜː a:æ e:ɛ i:ɪ o:ɑ u:ʌ y:ɪ c:k g:ɡ j:dʒ q:k r:ɹ x:ks";
/// What a vowel becomes before one consonant and a silent E.
const LONG_VOWELS: &str = "a:eɪ e:iː i:aɪ o:oʊ u:uː y:aɪ";
const FINAL_VOWELS: &str = "a:ə e:iː i:iː o:oʊ u:uː y:iː";
const ACCENTS: [(&str, char); 8] = [
    ("àáâãäå", 'a'),
    ("èéêë", 'e'),
    ("ìíîï", 'i'),
    ("òóôõöø", 'o'),
    ("ùúûü", 'u'),
    ("ç", 'c'),
    ("ñ", 'n'),
    ("ß", 's'),
];

/// Returns a small letter without its accent, or nothing if English has no use for it.
pub(super) fn plain(letter: char) -> Option<char> {
    let unaccented = ACCENTS.iter().find(|(accented, _)| accented.contains(letter)).map(|(_, plain)| *plain);
    unaccented.or(Some(letter).filter(|letter| letter.is_ascii_lowercase() || *letter == '\''))
}

/// Takes plain letters, and stresses the first vowel.
pub(super) fn guess(word: &str) -> String {
    let word = word.replace('\'', "");
    let (mut said, mut rest) = (String::new(), word.as_str());
    while !rest.is_empty() {
        let has_vowel = said.contains('ˈ');
        let starts_syllable = |next: &u8| b"aeiou".contains(next);
        let (letters, sound) = match rest.as_bytes() {
            [b'e'] if has_vowel => ("e", ""),
            [b'c', b'e' | b'i' | b'y', ..] => ("c", "s"),
            [b'g', b'e'] => ("ge", "dʒ"),
            [b'y', next, ..] if starts_syllable(next) => ("y", "j"),
            [first, second, ..] if first == second && !starts_syllable(first) => (&rest[..1], ""),
            bytes => {
                let special = match bytes {
                    [_] => FINAL_VOWELS,
                    [_, middle, b'e'] if !starts_syllable(middle) => LONG_VOWELS,
                    _ => "",
                };
                let rules = special.split_whitespace().chain(SOUNDS.split_whitespace());
                let rule =
                    rules.filter_map(|rule| rule.split_once(':')).find(|rule| rest.starts_with(rule.0));
                rule.unwrap_or((&rest[..1], &rest[..1]))
            }
        };
        let is_vowel = letters.starts_with(['a', 'e', 'i', 'o', 'u', 'y']) && sound != "j";
        said.extend((is_vowel && !has_vowel).then_some('ˈ'));
        said += if sound == "ɚ" && !has_vowel { "ɜː" } else { sound };
        rest = &rest[letters.len()..];
    }
    said
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_made_up_word_sounds_as_it_is_spelled() {
        assert_eq!(
            ["zibe", "yoncy", "phlummer", "serda"].map(guess),
            ["zˈaɪb", "jˈɑnsiː", "flˈʌmɚ", "sˈɜːdə"]
        );
    }
}
