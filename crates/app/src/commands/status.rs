//! Bare `jarvis`.

use std::path::PathBuf;

use jarvis_agents::Level;
use jarvis_gate::Permit;
use jarvis_knowledge::Library;
use jarvis_model::text::tokens;
use jarvis_model::{Agent, Manifest};
use jarvis_sys::git::Checkout;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::budget::{BudgetView, Place};
use crate::table::shows;
use crate::{App, AppError, Command, Dialogue, View};

/// Show what waits on you, and what loads here. This is also what `jarvis` alone does.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct Status {}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct StatusView {
    /// Null until `jarvis init` has made one.
    pub base: Option<PathBuf>,
    pub project: Option<String>,
    pub chain: Vec<String>,
    /// How many rules an agent that starts here is sent.
    pub rules_at_start: usize,
    /// How many more the chain holds, for certain paths and topics.
    pub rules_on_demand: usize,
    pub startup_bytes: usize,
    pub startup_tokens: usize,
    /// What `jarvis budget` gives here.
    pub budget: BudgetView,
    pub connected: Vec<Agent>,
    /// How many errors this chain's files have.
    #[serde(rename = "error_count")]
    pub errors: usize,
    /// How many calls wait for a person's yes.
    pub waiting: usize,
    /// The tasks that are under way, or have something for a person.
    pub tasks: Vec<jarvis_model::TaskNotice>,
    /// The waves that have not ended, or need a person.
    pub waves: Vec<super::WaveView>,
    /// The missions that have not ended.
    pub missions: Vec<super::MissionView>,
    /// The open tickets of the queue.
    pub tickets: Vec<super::TicketView>,
    /// How `jarvis serve` stands.
    pub serve: crate::serving::ServeHealth,
    /// Whether `jarvis stop` holds everything.
    pub stopped: bool,
    pub stopped_sessions: Vec<String>,
}

impl View for StatusView {}

impl Command for Status {
    const MANIFEST: Manifest = shows("status");
    type View = StatusView;

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<StatusView, AppError> {
        let machine = app.machine();
        let checkout = Checkout::holding(&app.world.folder).map(|checkout| Level::Project(checkout.root));
        let is_connected = |agent: &Agent| {
            let mut levels = [&Level::User].into_iter().chain(&checkout);
            levels.any(|level| app.connections(&machine).connected_parts(*agent, level).is_some())
        };
        let connected = Agent::ALL.into_iter().filter(is_connected).collect();
        let stops = app.store.stops();
        let waiting = match app.store.read_registry(app.now(), |registry| registry.pending()) {
            Err(error @ jarvis_store::StoreError::Damaged { .. }) => return Err(error.into()),
            pending => pending.unwrap_or_default().len(),
        };
        let without_base = StatusView {
            budget: BudgetView::measure(app, Place::folder(&app.world.folder), None)?,
            connected,
            waiting,
            tasks: app.task_notices(jarvis_store::Choice::Open).unwrap_or_default(),
            tickets: app
                .tickets(jarvis_store::Choice::Open)
                .and_then(|open| super::TicketView::all(app, open))
                .unwrap_or_default(),
            waves: super::WaveView::current(app).unwrap_or_default(),
            missions: super::MissionView::all(app, jarvis_store::Choice::Open).unwrap_or_default(),
            serve: app.serve_health(),
            stopped: stops.everything,
            stopped_sessions: stops.sessions,
            ..StatusView::default()
        };
        if !app.has_base() {
            return Ok(without_base);
        }
        let (settings, scopes) = (app.settings()?, app.load_scopes());
        let (library, here) = (Library::new(&scopes), scopes.locate(&app.world.folder));
        let chain = library.chain(&here);
        let selection = chain.select(&here, &[]);
        let rules_at_start = selection.items.iter().filter(|item| item.rule().is_some()).count();
        let startup_bytes = crate::hook::startup_text(app, &library, &here, &settings, None).len();
        Ok(StatusView {
            base: Some(app.base.root().into()),
            project: here.project().map(String::from),
            chain: chain.ids(),
            rules_at_start,
            rules_on_demand: chain.rules().count() - rules_at_start - selection.overridden.len(),
            startup_bytes,
            startup_tokens: tokens(startup_bytes),
            errors: chain
                .problems
                .iter()
                .chain(scopes.problems())
                .filter(|problem| problem.is_error())
                .count(),
            ..without_base
        })
    }
}
