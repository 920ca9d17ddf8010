//! Which of the things that are heard are meant for Jarvis, and how one is answered.

use std::cell::RefCell;

use jarvis_assistant::{Narrator, Turn};
use jarvis_model::Actor;
use jarvis_voice::{Heard, Stop};

use crate::commands::{Ask, Listen};
use crate::{App, AppError, Dialogue, execute};

/// What Jarvis was doing when something was said.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Moment {
    Idle,
    /// It was speaking or had just spoken, so that no wake word is needed.
    Engaged,
    /// `jarvis say` was speaking, perhaps for an agent, or the HUD's page was.
    Announcing {
        says_stop: bool,
    },
}

/// Counts requests without the wake word. Each answer invites another, so talk in the room would never cease to count.
#[derive(Default)]
pub(super) struct FollowUps(usize);

impl FollowUps {
    const MOST: usize = 2;

    pub fn intent(
        &mut self,
        transcript: &str,
        wake_word: &str,
        moment: Moment,
        said: &str,
    ) -> Option<Intent> {
        let intent = Intent::of(transcript, wake_word, moment, said)?;
        if Heard::of(transcript, wake_word).is_addressed {
            self.0 = 0;
        } else if matches!(intent, Intent::Request(_)) {
            self.0 += 1;
        }
        (self.0 <= Self::MOST || matches!(intent, Intent::Stop(_))).then_some(intent)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Intent {
    /// Its name alone.
    Summons,
    /// The words of a stop, as the assistant knows them.
    Stop(&'static str),
    Mute,
    Request(String),
}

impl Intent {
    /// `said` is what Jarvis has been saying. A stop is never taken for its echo.
    pub fn of(transcript: &str, wake_word: &str, moment: Moment, said: &str) -> Option<Self> {
        let heard = Heard::of(transcript, wake_word);
        let is_meant = heard.is_addressed || moment != Moment::Idle;
        let is_among = |phrases: &[&str]| {
            phrases.contains(&heard.request.trim_end_matches(['.', '!']).to_lowercase().as_str())
        };
        match heard.stop {
            _ if moment == (Moment::Announcing { says_stop: true }) => None,
            Some(Stop::Emergency) => Some(Self::Stop("emergency stop")),
            Some(Stop::Request) => is_meant.then_some(Self::Stop("stop")),
            None if !is_meant
                || matches!(moment, Moment::Announcing { .. })
                || jarvis_assistant::is_echo(transcript, said) =>
            {
                None
            }
            None if is_among(&["mute", "mute yourself", "mute the microphone", "stop listening"]) => {
                Some(Self::Mute)
            }
            None if heard.request.contains(char::is_alphanumeric) => Some(Self::Request(heard.request)),
            None => Some(Self::Summons),
        }
    }

    pub fn words(&self) -> Option<&str> {
        match self {
            Self::Summons | Self::Mute => None,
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
        // Whoever says "stop" wants silence.
        let speak = if *self == Self::Stop("stop") { &|_: &str| {} } else { speak };
        let aloud = Aloud { narrator: RefCell::default(), speak };
        let Some(words) = self.words() else {
            let mutes = *self == Self::Mute;
            mutes.then(|| execute(Listen { mute: true, ..Listen::default() }, app, &aloud)).transpose()?;
            speak(if mutes { "The microphone is muted." } else { "Yes?" });
            return Ok(None);
        };
        // The Ask page shows the conversations of home and of each project, and no other folder's.
        let scopes = app.load_scopes();
        let here = scopes.locate(&app.world.folder).project().map(String::from);
        let project = project.map(String::from).or(here.filter(|_| !matches!(app.actor, Actor::Hud)));
        let world = crate::World { folder: app.world.home.clone(), ..app.world.clone() };
        let mut voice = app.within(&world);
        (voice.actor, voice.is_aloud) = (Actor::Voice, true);
        let ask = Ask { words: vec![words.into()], project, ..Ask::default() };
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
            ("Emergency stop!", Announcing { says_stop: false }, Some("emergency stop")),
            ("Stop!", Announcing { says_stop: false }, Some("stop")),
            ("Emergency stop!", Announcing { says_stop: true }, None),
            ("Jarvis, delete my notes.", Announcing { says_stop: false }, None),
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

    #[test]
    fn only_two_requests_in_a_row_need_no_wake_word() {
        let mut follow_ups = FollowUps::default();
        let talk = [
            "Jarvis, status.",
            "Why?",
            "And then?",
            "Pass the salt.",
            "Stop.",
            "Thanks.",
            "Jarvis.",
            "Mute.",
        ];
        let heeded = talk.map(|line| follow_ups.intent(line, "jarvis", Engaged, ""));
        assert_eq!(
            heeded.each_ref().map(Option::is_some),
            [true, true, true, false, true, false, true, true]
        );
        assert_eq!(heeded[7], Some(Intent::Mute));
    }
}
