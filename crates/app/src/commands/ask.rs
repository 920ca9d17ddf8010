//! `jarvis ask`.

use std::time::Duration;

use jarvis_assistant::{Conversation, Turn};
use jarvis_gate::Permit;
use jarvis_model::{Actor, Audience, Cancellation, Cost, Manifest, Risk};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::table::shows;
use crate::{App, AppError, Command, Dialogue, View, World};

const MAX_UTTERANCE_BYTES: usize = 64 << 10;

/// Say what you want. With no text, this is a conversation.
///
/// "Status", "what waits", "I'm home", "today's cost", "stop" and "emergency stop" need no model and no set-up.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Ask {
    /// A question, something to do, or a goal of several steps
    #[arg(value_name = "TEXT")]
    #[serde(deserialize_with = "super::search::one_or_more")]
    pub words: Vec<String>,
    /// Speak of this project, and act in its folder [default: the working folder]
    #[arg(long, value_name = "ID")]
    pub project: Option<String>,
    /// Forget the conversation so far
    #[arg(long)]
    pub new: bool,
    /// Only show the conversation so far
    #[arg(long, conflicts_with_all = ["words", "new"])]
    pub history: bool,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Asked {
    /// Null if nothing was said.
    pub turn: Option<Turn>,
    /// Filled only for `--history`, oldest first.
    pub history: Vec<Turn>,
    /// Whether its steps and the model's words were shown as they came.
    #[serde(skip)]
    pub was_followed: bool,
}

impl View for Asked {
    fn is_finding(&self) -> bool {
        self.turn.as_ref().is_some_and(|turn| turn.fell_short)
    }
}

impl Command for Ask {
    const MANIFEST: Manifest = Manifest {
        audience: Audience::PersonOnly,
        risk: Risk::Acts,
        showing_options: &["--history"],
        // Each command that it leads to, and each call to a model, heeds the stop by itself.
        while_stopped: true,
        cost: Cost::Network,
        cancellation: Cancellation::Graceful,
        ..shows("ask")
    };
    type View = Asked;

    fn only_shows(&self) -> bool {
        self.history
    }

    fn run(self, app: &App, dialogue: &dyn Dialogue, _: Permit) -> Result<Asked, AppError> {
        let utterance = self.words.join(" ");
        if utterance.len() > MAX_UTTERANCE_BYTES {
            let message = format!("the text is longer than {} KB", MAX_UTTERANCE_BYTES >> 10);
            return Err(AppError::misuse(message, "put the details in a file, and name that"));
        }
        let world = World { folder: self.folder(app)?, ..app.world.clone() };
        let app = app.within(&world);
        if self.history {
            let mut history = app.journal().read().turns;
            // Its process has died.
            for turn in
                history.iter_mut().filter(|turn| turn.is_running && app.is_idle_within(Duration::ZERO))
            {
                (turn.is_running, turn.fell_short) = (false, true);
                turn.reply.push("This request was cut off. `jarvis log` has what was done.".into());
            }
            return Ok(Asked { history, ..Asked::default() });
        }
        if self.new && app.journal().file().exists() {
            app.journal().change(|conversation| *conversation = Conversation::default())?;
        }
        match utterance.trim_start_matches('\u{feff}').trim() {
            "" if self.new => Ok(Asked::default()),
            "" => Err(AppError::misuse("the text is empty", "say what you want")),
            said => Ok(Asked {
                turn: Some(app.answer(said, dialogue)),
                was_followed: dialogue.is_attended(),
                ..Asked::default()
            }),
        }
    }
}

impl Ask {
    fn folder(&self, app: &App) -> Result<std::path::PathBuf, AppError> {
        let Some(id) = &self.project else {
            // The HUD runs in the base, which is closed to the assistant.
            return Ok(
                if matches!(app.actor, Actor::Hud) { &app.world.home } else { &app.world.folder }.clone()
            );
        };
        let scopes = app.scopes()?;
        scopes.source_folders(scopes.require(id)?).into_iter().find(|folder| folder.is_dir()).ok_or_else(
            || {
                AppError::failed(
                    format!("`{id}` has no folder on this machine"),
                    "`jarvis project list` shows those that have",
                )
            },
        )
    }
}
