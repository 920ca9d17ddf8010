//! Speaking a sentence at a time, while the next is made.

use std::collections::{HashMap, VecDeque};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jarvis_gate::Permit;
use jarvis_voice::{Speakers, Synthesizer, VoiceError};

const LOOK_TIME: Duration = Duration::from_millis(100);

pub(super) struct Mouth<'a> {
    synthesizer: &'a Synthesizer,
    pub speakers: &'a Speakers,
    script: Mutex<Script>,
    has_news: Condvar,
}

#[derive(Default)]
struct Script {
    /// The first is being made.
    waiting: VecDeque<String>,
    /// Grows with each hush, so that what belongs to an earlier answer is dropped.
    answer: u64,
    said: String,
    fault: Option<VoiceError>,
}

impl<'a> Mouth<'a> {
    pub fn new(synthesizer: &'a Synthesizer, speakers: &'a Speakers) -> Self {
        Self { synthesizer, speakers, script: Mutex::default(), has_news: Condvar::new() }
    }

    /// Falls silent, and returns the number under which the next answer is to be said.
    pub fn hush(&self) -> u64 {
        let mut script = self.script();
        *script = Script { answer: script.answer + 1, ..Script::default() };
        self.speakers.hush();
        script.answer
    }

    pub fn say(&self, answer: u64, text: &str) {
        let mut script = self.script();
        if script.answer == answer {
            script.waiting.extend(self.synthesizer.wording().of(text));
            self.has_news.notify_one();
        }
    }

    pub fn is_speaking(&self) -> bool {
        !self.script().waiting.is_empty() || self.speakers.is_playing()
    }

    /// Returns the words of the present answer that have been played.
    pub fn said(&self) -> String {
        self.script().said.clone()
    }

    pub fn take_fault(&self) -> Option<VoiceError> {
        self.script().fault.take()
    }

    /// Makes and plays sentences until `over`. `openings` are made while there is nothing to say, and kept.
    pub fn work(&self, permit: &Permit, openings: &[&str], is_over: &(dyn Fn() -> bool + Sync)) {
        let (mut unmade, mut kept) = (
            Vec::from_iter(openings.iter().flat_map(|text| self.synthesizer.wording().of(text))),
            HashMap::new(),
        );
        while !is_over() {
            if let Some(opening) = unmade.pop_if(|_| !self.is_speaking()) {
                kept.extend(
                    self.synthesizer.speak(permit, &opening, is_over).ok().map(|sound| (opening, sound)),
                );
                continue;
            }
            let waited = self
                .has_news
                .wait_timeout_while(self.script(), LOOK_TIME, |script| script.waiting.is_empty());
            let (script, _) = waited.unwrap_or_else(PoisonError::into_inner);
            let (Some(sentence), answer) = (script.waiting.front().cloned(), script.answer) else { continue };
            drop(script);
            let make =
                || self.synthesizer.speak(permit, &sentence, &|| is_over() || self.script().answer != answer);
            let sound = kept.get(&sentence).cloned().map_or_else(make, Ok);
            let mut script = self.script();
            if script.answer == answer {
                script.waiting.pop_front();
                script.said += &format!(" {sentence}");
                match sound {
                    Ok(sound) => self.speakers.play(sound),
                    Err(fault) => (script.waiting, script.fault) = (VecDeque::new(), Some(fault)),
                }
            }
        }
    }

    fn script(&self) -> MutexGuard<'_, Script> {
        self.script.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
