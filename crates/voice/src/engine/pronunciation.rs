//! English words as the phonemes on which the Piper voices were trained.
//!
//! Those are British, while the CMU Pronouncing Dictionary is American, so each entry is carried over by rule.

use piper_plus_g2p::Phonemizer;
use piper_plus_g2p::english::EnglishPhonemizer;

use super::spelling;
use super::worker::broken;
use crate::Result;

const VOWELS: &str = "aeiouæɑɒɔəɚɛɜɪʊʌ";
const STRESSES: [char; 2] = ['ˈ', 'ˌ'];
/// Shorter halves would find a compound in nearly any word.
const SHORTEST_HALF: usize = 3;
/// Words that the dictionary lacks, or of which it gives a sense that is rare here.
const OWN_WORDS: [(&str, &str); 12] = [
    ("A", "ˈeɪ"),
    ("I", "ˈaɪ"),
    ("codex", "kˈoʊdɛks"),
    ("config", "kˈɑnfɪɡ"),
    ("gemini", "dʒˈɛmɪnaɪ"),
    ("gitea", "ɡɪtˈiː"),
    ("jarvis", "dʒˈɑːɹvɪs"),
    ("json", "dʒˈeɪsən"),
    ("readme", "ɹˈiːdmiː"),
    ("repo", "ɹˈiːpoʊ"),
    ("resume", "ɹɪzˈuːm"),
    ("status", "stˈeɪtəs"),
];

pub(super) struct Pronouncer(EnglishPhonemizer);

impl Pronouncer {
    pub fn new() -> Result<Self> {
        EnglishPhonemizer::new_bundled().map(Self).map_err(broken)
    }

    /// Takes a sentence that is already in words, and keeps its punctuation.
    pub fn sentence(&self, sentence: &str) -> String {
        let tokens: Vec<_> = sentence.split_whitespace().collect();
        let say = |(at, token): (usize, &&str)| {
            let word = token.trim_end_matches(['.', ',', '!', '?']);
            let next = tokens.get(at + 1).filter(|_| word == *token);
            let is_article = at == 0 && word == "A" && next.is_some_and(|next| !names_letter_or_number(next));
            british(&self.word(if is_article { "a" } else { word })) + &token[word.len()..]
        };
        tokens.iter().enumerate().map(say).collect::<Vec<_>>().join(" ")
    }

    fn word(&self, written: &str) -> String {
        let word: String = written.to_lowercase().chars().filter_map(spelling::plain).collect();
        if let Some((_, phonemes)) = OWN_WORDS.iter().find(|(own, _)| *own == written || *own == word) {
            return (*phonemes).into();
        }
        let compound = |at| Some(self.entry(&word[..at])? + &self.entry(&word[at..])?.replace('ˈ', "ˌ"));
        let middles = SHORTEST_HALF..=word.len().saturating_sub(SHORTEST_HALF);
        self.entry(&word).or_else(|| middles.rev().find_map(compound)).unwrap_or_else(|| {
            match word.contains(['a', 'e', 'i', 'o', 'u', 'y']) {
                true => spelling::guess(&word),
                false => self.look_up(&word),
            }
        })
    }

    fn entry(&self, word: &str) -> Option<String> {
        // The dictionary spells out a word that it lacks, and so stresses every letter.
        let letters = word.matches(char::is_alphabetic).count();
        Some(self.look_up(word)).filter(|phonemes| letters < 4 || phonemes.matches('ˈ').count() < letters)
    }

    fn look_up(&self, word: &str) -> String {
        self.0.phonemize_with_prosody(word).map(|(phonemes, _)| phonemes.concat()).unwrap_or_default()
    }
}

fn names_letter_or_number(token: &str) -> bool {
    let word = token.trim_end_matches(['.', ',', '!', '?']);
    let numbers = "one two three four five six seven eight nine ten eleven twelve twenty thirty forty fifty sixty \
                   seventy eighty ninety";
    word.len() == 1 || word.ends_with("teen") || crate::is_among(word, numbers)
}

fn british(american: &str) -> String {
    let symbols: Vec<_> = american.chars().collect();
    let mut said = String::new();
    for (at, symbol) in symbols.iter().enumerate() {
        let next = symbols.get(at + 1).copied();
        let sound_after = symbols[at + 1..].iter().find(|symbol| !STRESSES.contains(symbol));
        let leads_vowel = sound_after.is_some_and(|sound| VOWELS.contains(*sound));
        match symbol {
            'æ' => said.push('a'),
            'o' => said.push('ə'),
            'ɑ' if next != Some('ː') => said.push('ɒ'),
            'ɚ' => said += if leads_vowel { "əɹ" } else { "ə" },
            'ː' if leads_vowel && said.ends_with('ɜ') => said += "ːɹ",
            // The unstressed ending of "emergency" is short.
            'ː' if next.is_none()
                && at > 3
                && said.ends_with('i')
                && !STRESSES.contains(&symbols[at - 2]) => {}
            'ɹ' if !leads_vowel => said.extend(said.ends_with(['ɛ', 'ɪ', 'ʊ']).then_some('ə')),
            symbol => said.push(*symbol),
        }
    }
    said.replace("ɛə", "eə").replace("ɔːŋ", "ɒŋ").replace("ɔːf", "ɒf")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_compound_unknown_and_spelled_words_are_all_said() {
        let pronouncer = Pronouncer::new().unwrap();
        for (sentence, phonemes) in [
            ("Jarvis, go far!", "dʒˈɑːvɪs, ɡˈəʊ fˈɑː!"),
            ("Emergency stop.", "ɪmˈɜːdʒənsi stˈɒp."),
            ("A task", "ə tˈask"),
            ("A twelve", "ˈeɪ twˈɛlv"),
            ("worktree", "wˈɜːktɹˌiː"),
            ("blorpish", "blˈɔːpɪʃ"),
            ("npm", "ˈɛnpˈiːˈɛm"),
            ("你好.", "."),
        ] {
            assert_eq!(pronouncer.sentence(sentence), phonemes);
        }
    }
}
