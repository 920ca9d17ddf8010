//! The assistant's flow: an utterance, its lane, a model's proposals, and the report of what the ledger has of them.

mod brain;
mod engineering;
mod hush;
mod material;
mod offers;
mod reflexes;
mod request;

pub(crate) use brain::Brain;
use jarvis_assistant::reference::{self, Resolution};
use jarvis_assistant::{Conversation, Journal, Pending, Reading, Reflex, Turn};
use jarvis_model::text::clip;
use jarvis_model::{Actor, redact};
pub(crate) use material::first_prompt;
pub(crate) use offers::{Offer, Offered, offer};
use request::Request;

use crate::{App, AppError, Dialogue};

const MAX_KEPT_BYTES: usize = 4_000;

impl App<'_> {
    pub(crate) fn journal(&self) -> Journal {
        // What is said aloud is answered on the HUD's page, where its requests can be approved.
        let front = if matches!(self.actor, Actor::Voice) { Actor::Hud } else { self.actor }.source();
        Journal::new(&self.assistant_folder().join("conversations"), front, &self.world.folder)
    }

    pub(crate) fn assistant_folder(&self) -> std::path::PathBuf {
        self.base.state().join("assistant")
    }

    /// Answers one utterance. Whatever goes wrong is part of the turn.
    pub(crate) fn answer(&self, utterance: &str, dialogue: &dyn Dialogue) -> Turn {
        let (mut reading, journal) = (Reading::of(utterance), self.journal());
        if reading.amid_work(utterance) != reading && !self.is_idle_within(std::time::Duration::ZERO) {
            reading = reading.amid_work(utterance);
        }
        let mut turn = Turn {
            id: format!("{:016x}", fastrand::u64(..)),
            time: self.now(),
            utterance: clip(&redact(utterance), MAX_KEPT_BYTES).into(),
            lane: reading.lane,
            ..Turn::default()
        };
        let outcome = match reading.reflex {
            Some(reflex) if reflex != Reflex::GoOn => reflexes::answer(self, reflex, dialogue, &mut turn),
            _ => self.pursue(utterance, reading, &journal, dialogue, &mut turn),
        };
        if let Err(error) = outcome {
            turn.fell_short = true;
            // A cure is made of commands and settings, which are of no use to the ear.
            turn.gist
                .extend((!matches!(error, AppError::Halted)).then(|| format!("I cannot go on: {error}.")));
            turn.reply.push(match error {
                AppError::Halted => "Stopped. Nothing more is done for this request.".into(),
                error => format!("I cannot go on: {}.", error.with_hint()),
            });
        }
        turn.is_running = false;
        // A reflex works in a folder that is not Jarvis's too, and leaves nothing there.
        if self.keeps_state() {
            let _ = journal.change(|conversation| {
                conversation.pending.take_if(|_| reading.interrupts());
                conversation.put(&turn);
            });
        }
        turn
    }

    fn pursue(
        &self,
        said: &str,
        reading: Reading,
        journal: &Journal,
        dialogue: &dyn Dialogue,
        turn: &mut Turn,
    ) -> Result<(), AppError> {
        self.base.require_usable_folder()?;
        let (assistant, _under_way) = self.as_assistant().heeding_hush()?;
        let conversation = journal.change(|conversation| Conversation {
            pending: conversation.pending.take(),
            turns: conversation.turns.clone(),
        })?;
        let earlier = conversation.recent(self.now());
        let chosen = match &conversation.pending {
            Some(Pending::Choice { utterance, among }) if !earlier.is_empty() => {
                reference::choice(said, among).map(|item| (utterance.as_str(), item))
            }
            _ => None,
        };
        let mut request = Request::new(&assistant, dialogue, journal, earlier, turn);
        match (&conversation.pending, chosen) {
            (Some(Pending::Approval { utterance, command, input, read_untrusted }), _)
                if reading.reflex.is_some() =>
            {
                request.take_up(utterance, command, input, *read_untrusted)
            }
            _ if reading.reflex.is_some() => {
                request.say("No request of this conversation waits to go on.");
                Ok(())
            }
            (_, Some((utterance, item))) => request.pursue_about(utterance, "that", &item),
            _ => match reference::resolve(said, earlier) {
                Resolution::None => request.pursue(said),
                Resolution::One { phrase, item } => request.pursue_about(said, &phrase, &item),
                Resolution::Unclear { phrase, among } => request.ask_which(said, &phrase, among),
            },
        }
    }
}
