//! `jarvis stop` and `jarvis resume`.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use jarvis_gate::Permit;
use jarvis_model::{Audience, Manifest, Risk};
use jarvis_store::{Span, StoreError};
use jarvis_sys::path::real;
use jiff::SignedDuration;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::table::shows;
use crate::{App, AppError, Command, Dialogue, View};

/// A shorter start of an ID could be all of another session's.
const MIN_PREFIX_BYTES: usize = 8;
/// How far back a session is sought by the start of its ID.
const RECENT: SignedDuration = SignedDuration::from_hours(48);

/// Make every connected agent's next tool call fail, and end what Jarvis has started.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Stop {
    /// Stop only this session. The start of its ID is enough, as `jarvis log --all` shows it
    #[arg(long, value_name = "ID", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub session: Option<String>,
}

/// Lift every stop.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Resume {
    /// Lift only this session's own stop
    #[arg(long, value_name = "ID", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub session: Option<String>,
}

/// What is stopped after the command.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Stopped {
    /// Whether everything is.
    pub stopped: bool,
    pub sessions: Vec<String>,
    #[serde(rename = "remarks")]
    pub notes: Vec<String>,
}

impl View for Stopped {}

impl Command for Stop {
    const MANIFEST: Manifest = Manifest { risk: Risk::Stops, while_stopped: true, ..shows("stop") };
    type View = Stopped;

    fn run(self, app: &App, _: &dyn Dialogue, permit: Permit) -> Result<Stopped, AppError> {
        app.base.require_usable_folder()?;
        // The guard works without a base, and so does this. But nobody heeds a stop in a mistyped folder.
        if !app.base.root().exists() && app.base.root() != real(&app.world.default_base()) {
            let message = format!("nothing was stopped: there is no base in {}", app.short(app.base.root()));
            return Err(AppError::failed(message, "correct --home or JARVIS_HOME"));
        }
        let Some(given) = self.session else {
            app.store.stop(None)?;
            return Ok(Stopped { notes: app.halt_printing(&permit), ..Stopped::now(app, None) });
        };
        // A ledger that cannot be read must not keep a whole ID from being stopped.
        let recent = recent_sessions(app);
        let session = complete(&given, recent.as_ref().cloned().unwrap_or_default())?;
        app.store.stop(Some(session.as_ref().unwrap_or(&given)))?;
        if let Err(error) = recent {
            let message = format!(
                "a session is stopped only if {given} is its whole ID, since none could be looked up: {error}"
            );
            return Err(AppError::failed(message, "`jarvis stop` alone stops every session"));
        }
        let note =
            format!("No session {given} has made a call lately. `jarvis log --all` shows those that have.");
        Ok(Stopped::now(app, session.is_none().then_some(note)))
    }
}

impl Command for Resume {
    const MANIFEST: Manifest = Manifest {
        audience: Audience::PersonOnly,
        risk: Risk::Approves,
        while_stopped: true,
        ..shows("resume")
    };
    type View = Stopped;

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<Stopped, AppError> {
        let Some(given) = self.session else {
            app.store.resume(None)?;
            return Ok(Stopped::now(app, None));
        };
        let session = complete(&given, app.store.stops().sessions.into_iter().collect())?;
        app.store.resume(Some(session.as_ref().unwrap_or(&given)))?;
        Ok(Stopped::now(
            app,
            session.is_none().then(|| format!("The session {given} had no stop of its own.")),
        ))
    }
}

impl Stopped {
    fn now(app: &App, note: Option<String>) -> Self {
        let stops = app.store.stops();
        Self { stopped: stops.everything, sessions: stops.sessions, notes: note.into_iter().collect() }
    }
}

fn recent_sessions(app: &App) -> Result<BTreeSet<String>, StoreError> {
    let mut sessions = BTreeSet::new();
    let span = Span { routine: true, since: app.now().checked_sub(RECENT).ok(), ..Span::default() };
    app.store.visit_entries(span, app.now(), |entry| {
        sessions.extend(entry.session);
        ControlFlow::Continue(())
    })?;
    Ok(sessions)
}

/// Returns the one of `known` that `given` is, or is the start of.
fn complete(given: &str, mut known: BTreeSet<String>) -> Result<Option<String>, AppError> {
    if known.contains(given) {
        return Ok(Some(given.into()));
    }
    known.retain(|session| session.starts_with(given));
    if known.len() > 1 || (!known.is_empty() && given.len() < MIN_PREFIX_BYTES) {
        let hint = format!("name one of: {}", Vec::from_iter(known).join(", "));
        return Err(AppError::failed(format!("{given} is too short to name one session"), hint));
    }
    Ok(known.pop_first())
}
