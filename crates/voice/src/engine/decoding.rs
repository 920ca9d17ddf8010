//! Chooses the words for a sound: the likeliest, unless something that is expected is nearly as likely.

use std::collections::HashSet;
use std::rc::Rc;

use super::expectation::Expectation;
use super::moonshine::{END, Moonshine, NEGLIGIBLE, Step};
use crate::heard::letters;
use crate::segmenter::LONGEST_SAMPLES;
use crate::sound::peak;
use crate::{HEARING_RATE, Halt, Heard, Result, VoiceError};

/// Nobody speaks faster, so more tokens than this mean that the decoder is going round in circles.
const TOKENS_A_SECOND: usize = 7;
/// The encoder's filters need at least this much.
const SHORTEST_SAMPLES: usize = 1_600;
/// A greeting and a wake word take no more tokens than this.
const NAME_TOKENS: usize = 8;
/// What is taken off the cost of the wake word's end, and of a usual first word.
const WORD_FAVOUR: f32 = 3.0;
/// How much more than the likeliest words those may cost that begin with the wake word.
const NAME_FAVOUR: f32 = 3.0;
/// The same for an expected utterance.
const UTTERANCE_FAVOUR: f32 = 5.0;
/// Bounds the time that the search for one adds.
const MOST_STEPS: usize = 24;
/// No expected utterance has more tokens than this, however it is misheard.
const LONGEST_EXPECTED: usize = 16;

pub(super) struct Decoding<'a> {
    pub model: &'a Moonshine,
    pub expectation: &'a Expectation,
    pub halt: Halt<'a>,
}

/// The beginning of an expected utterance.
struct Guess {
    cost: f32,
    letters: String,
    before: Rc<Step>,
    token: usize,
}

impl Decoding<'_> {
    pub fn transcribe(&self, samples: &[f32]) -> Result<String> {
        let mut text = String::new();
        for stretch in samples.chunks(LONGEST_SAMPLES) {
            if (self.halt)() {
                return Err(VoiceError::Stopped);
            } else if stretch.len() >= SHORTEST_SAMPLES && peak(stretch) > 0.0 {
                text += &self.words(stretch)?;
                text.push(' ');
            }
        }
        Ok(text)
    }

    fn words(&self, samples: &[f32]) -> Result<String> {
        let first = Rc::new(self.model.begin(samples)?);
        let most = 4 + samples.len() * TOKENS_A_SECOND / HEARING_RATE as usize;
        let (mut tokens, mut cost) = self.likeliest(&first, &[], most, f32::INFINITY)?.unwrap_or_default();
        for opening in &self.expectation.addresses {
            let heard = Heard::of(&self.model.text(&tokens), &self.expectation.wake_word);
            if !tokens.is_empty() && !heard.is_addressed && heard.stop.is_none() {
                let addressed =
                    self.likeliest(&first, &self.model.tokens(opening), most, cost + NAME_FAVOUR)?;
                (tokens, cost) = addressed.unwrap_or((tokens, cost));
            }
        }
        let text = self.model.text(&tokens);
        if tokens.len() == most {
            return Ok(first_round(&text));
        }
        let is_settled = tokens.is_empty()
            || tokens.len() > LONGEST_EXPECTED
            || self.expectation.utterance(&letters(&text)).is_some()
            || Heard::of(&text, &self.expectation.wake_word).stop.is_some();
        // The model charges little for ending early, so a guess must account for most of what was said.
        let shortest = letters(&text).len() * 3 / 4;
        let expected =
            if is_settled { None } else { self.expected(first, cost + UTTERANCE_FAVOUR, shortest)? };
        Ok(expected.map_or(text, String::from))
    }

    fn after(&self, step: &Step, token: usize) -> Result<Rc<Step>> {
        if (self.halt)() { Err(VoiceError::Stopped) } else { self.model.after(step, token).map(Rc::new) }
    }

    /// Returns an opening with the tokens after it that are best one at a time, and their cost, if that is within a limit.
    fn likeliest(
        &self,
        first: &Rc<Step>,
        opening: &[usize],
        most: usize,
        limit: f32,
    ) -> Result<Option<(Vec<usize>, f32)>> {
        let (mut step, mut tokens, mut total) = (Rc::clone(first), Vec::new(), 0.0);
        while let Some(token) = opening.get(tokens.len()).copied().or_else(|| self.next(&tokens, &step)) {
            total += step.cost(token);
            if total > limit {
                return Ok(None);
            } else if token == END || tokens.len() == most {
                break;
            }
            tokens.push(token);
            step = self.after(&step, token)?;
        }
        Ok(Some((tokens, total)))
    }

    fn next(&self, tokens: &[usize], step: &Step) -> Option<usize> {
        let text = self.model.text(tokens);
        let follows_name = tokens.len() <= NAME_TOKENS && {
            let heard = Heard::of(&text, &self.expectation.wake_word);
            heard.is_addressed && heard.request.is_empty()
        };
        let lowest = step.choices(NEGLIGIBLE).map(|(_, cost)| cost).min_by(f32::total_cmp)?;
        let favoured = |(token, cost): &(usize, f32)| {
            let piece = self.model.text(&[*token]);
            let is_expected = match piece.strip_prefix(' ') {
                Some(word) => (follows_name || tokens.is_empty()) && Expectation::opens_request(word),
                None => {
                    !piece.is_empty()
                        && self.expectation.continues_name(text.rsplit(' ').next().unwrap_or(""), &piece)
                }
            };
            if is_expected { cost - WORD_FAVOUR } else { *cost }
        };
        let (token, _) =
            step.choices(lowest + WORD_FAVOUR).min_by(|a, b| favoured(a).total_cmp(&favoured(b)))?;
        // With no comma the model takes the name for a subject, and bends an order into a report: "Jarvis planned a".
        let lacks_comma =
            follows_name && text.ends_with(char::is_alphabetic) && self.model.text(&[token]).starts_with(' ');
        if lacks_comma { self.model.tokens(",").pop() } else { Some(token) }
    }

    /// Returns the cheapest expected utterance with at least so many letters, if one costs less than a limit.
    fn expected(&self, first: Rc<Step>, limit: f32, shortest: usize) -> Result<Option<&str>> {
        let (mut open, mut tried) = (self.continuations(&first, "", 0.0, limit), HashSet::new());
        while tried.len() < MOST_STEPS {
            open.sort_by(|a, b| b.cost.total_cmp(&a.cost));
            let Some(guess) = open.pop() else { break };
            if guess.token == END && guess.letters.len() >= shortest {
                return Ok(self.expectation.utterance(&guess.letters));
            } else if guess.token != END && tried.insert((guess.letters.clone(), guess.token)) {
                let step = self.after(&guess.before, guess.token)?;
                open.extend(self.continuations(&step, &guess.letters, guess.cost, limit));
            }
        }
        Ok(None)
    }

    fn continuations(&self, step: &Rc<Step>, so_far: &str, spent: f32, limit: f32) -> Vec<Guess> {
        let guess = |(token, cost)| {
            let letters = so_far.to_owned() + &letters(&self.model.text(&[token]));
            let fits = match token {
                END => self.expectation.utterance(&letters).is_some(),
                _ => self.expectation.has_one_beginning(&letters),
            };
            fits.then(|| Guess { cost: spent + cost, letters, before: Rc::clone(step), token })
        };
        step.choices(NEGLIGIBLE.min(limit - spent)).filter_map(guess).collect()
    }
}

/// Returns the words of a decoder that went round in circles, up to where they begin again.
fn first_round(text: &str) -> String {
    let words: Vec<_> = text.split_whitespace().collect();
    let plain: Vec<_> = words.iter().copied().map(letters).collect();
    // The last word may be cut short.
    let repeats =
        |length: &usize| plain.iter().zip(&plain[*length..]).all(|(word, again)| word.starts_with(again));
    words[..(1..=words.len() / 2).find(repeats).unwrap_or(words.len())].join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_that_go_round_in_circles_are_kept_once() {
        assert_eq!(first_round(" Emergency stop emergency stop emergency stop emer"), "Emergency stop");
        assert_eq!(first_round("Jarvis, help Jarvis, help Jar"), "Jarvis, help");
        assert_eq!(first_round("to be or not to be"), "to be or not to be");
        assert_eq!(first_round(""), "");
    }
}
