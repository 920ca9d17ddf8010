//! Which of the things that are heard are meant for Jarvis, and how one is answered.

use std::cell::RefCell;

use jarvis_assistant::{Narrator, Turn};
use jarvis_model::Actor;
use jarvis_voice::{Heard, Stop};

use crate::commands::Ask;
use crate::{App, AppError, Dialogue, Proposal, execute};

/// What Jarvis was doing when something was said.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Moment {
    Idle,
    /// It was at work, speaking, or had just spoken, so that no wake word is needed.
    Engaged,
    /// `jarvis say` was speaking, perhaps for an agent.
    Announcing,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Intent {
    /// Its name alone.
    Summons,
    /// The words of a stop, as the assistant knows them.
    Stop(&'static str),
    Request(String),
}

impl Intent {
    /// `said` is what Jarvis has been saying. A stop is never taken for its echo.
    pub fn of(transcript: &str, wake_word: &str, moment: Moment, said: &str) -> Option<Self> {
        let heard = Heard::of(transcript, wake_word);
        let is_meant = heard.is_addressed || moment == Moment::Engaged;
        match heard.stop {
            Some(Stop::Emergency) => Some(Self::Stop("emergency stop")),
            Some(Stop::Request) => is_meant.then_some(Self::Stop("stop")),
            None if !is_meant
                || moment == Moment::Announcing
                || jarvis_assistant::is_echo(transcript, said) =>
            {
                None
            }
            None if heard.request.contains(char::is_alphanumeric) => Some(Self::Request(heard.request)),
            None => Some(Self::Summons),
        }
    }

    pub fn words(&self) -> Option<&str> {
        match self {
            Self::Summons => None,
            Self::Stop(words) => Some(words),
            Self::Request(words) => Some(words),
        }
    }

    /// Carries it out, and passes on each thing to say as soon as it is known.
    pub fn answer(
        &self,
        app: &App,
        project: Option<&str>,
        speak: &dyn Fn(&str),
    ) -> Result<Option<Turn>, AppError> {
        let Some(words) = self.words() else {
            speak("Yes?");
            return Ok(None);
        };
        // The HUD runs in the base, which is closed to the assistant.
        let folder = if matches!(app.actor, Actor::Hud) { &app.world.home } else { &app.world.folder };
        let world = crate::World { folder: folder.clone(), ..app.world.clone() };
        let mut voice = app.within(&world);
        (voice.actor, voice.is_aloud) = (Actor::Voice, true);
        // Whoever says "stop" wants silence.
        let speak = if *self == Self::Stop("stop") { &|_: &str| {} } else { speak };
        let aloud = Aloud { narrator: RefCell::default(), speak };
        let ask = Ask { words: vec![words.into()], project: project.map(String::from), ..Ask::default() };
        let turn = execute(ask, &voice, &aloud)
            .inspect_err(|error| speak(&format!("I cannot go on: {error}.")))?
            .turn;
        turn.iter().for_each(|turn| aloud.follow(turn));
        Ok(turn)
    }
}

/// A listener, who is never asked anything: a misheard word must not approve.
struct Aloud<'a> {
    narrator: RefCell<Narrator>,
    speak: &'a dyn Fn(&str),
}

impl Dialogue for Aloud<'_> {
    fn ask(&self, _: &str, _: &str) -> Result<String, AppError> {
        Err(AppError::Declined)
    }

    fn show(&self, _: &Proposal) {}

    fn confirm(&self, _: &Proposal) -> Result<(), AppError> {
        Err(AppError::Declined)
    }

    fn progress(&self, _: &str) {}

    fn follow(&self, turn: &Turn) {
        self.narrator.borrow_mut().news(turn).iter().for_each(|line| (self.speak)(line));
    }
}

#[cfg(test)]
mod tests {
    use super::Moment::*;
    use super::*;

    #[test]
    fn only_what_is_meant_for_jarvis_is_heeded() {
        let said = "Everything is stopped until you run jarvis resume. Say stop to end it.";
        let cases = [
            ("Status.", Idle, None),
            ("Jarvis, status.", Idle, Some("status")),
            ("Status.", Engaged, Some("status")),
            ("Jarvis.", Idle, Some("")),
            ("Stop.", Idle, None),
            ("Stop.", Engaged, Some("stop")),
            ("Emergency stop!", Idle, Some("emergency stop")),
            ("Emergency stop!", Announcing, Some("emergency stop")),
            ("Jarvis, delete my notes.", Announcing, None),
            ("until you run Jarvis resume", Engaged, None),
            ("", Engaged, None),
        ];
        for (transcript, moment, words) in cases {
            let intent = Intent::of(transcript, "jarvis", moment, if moment == Engaged { said } else { "" });
            let heeded =
                intent.map(|intent| intent.words().unwrap_or_default().trim_matches('.').to_lowercase());
            assert_eq!(heeded.as_deref(), words, "{transcript} {moment:?}");
        }
    }
}
