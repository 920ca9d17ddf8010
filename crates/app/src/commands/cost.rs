//! `jarvis cost`.

mod surroundings;

use std::path::PathBuf;

use jarvis_gate::Permit;
use jarvis_model::{Agent, Manifest, Problem};
use jarvis_sys::path::real;
use jarvis_transcripts::logs::Root;
pub use jarvis_transcripts::report as cost_report;
use jarvis_transcripts::report::{Query, Report};
use jarvis_transcripts::{Activity, History, Prices};
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::connect::agent_parser;
use crate::outlook::Outlook;
use crate::table::shows;
use crate::{App, AppError, Command, Dialogue, View};

/// Reading more than this takes long enough to be worth a word.
const ANNOUNCED_BYTES: u64 = 2 << 30;

/// Show what your agents' calls cost, why, and what would have saved most.
///
/// This reads the agents' logs, offline, and needs no set-up.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CostReport {
    /// Show a table of totals
    #[arg(long, value_name = "GROUP", ignore_case = true)]
    pub by: Option<Grouping>,
    /// Show the whole profile: the costliest results, files, commands and habits
    #[arg(long, conflicts_with_all = ["by", "csv"])]
    pub profile: bool,
    /// Count only the session whose ID starts so, and draw how its context grew
    #[arg(long, value_name = "ID")]
    pub session: Option<String>,
    /// Count only this agent's calls
    #[arg(long, value_parser = agent_parser(), ignore_case = true)]
    pub agent: Option<Agent>,
    /// Count only the calls since a time, such as 5h, 7d or 2026-01-31
    #[arg(long, value_name = "TIME")]
    pub since: Option<String>,
    /// Print the table of totals as CSV, by day unless --by says otherwise
    #[arg(long, conflicts_with = "json")]
    pub csv: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Grouping {
    Day,
    Month,
    Project,
    Session,
    Model,
    /// Main agents against sub-agents
    Role,
    Agent,
}

/// `contexts` is filled only for `--profile` and `--session`.
#[derive(Debug, Serialize, JsonSchema)]
pub struct CostView {
    #[serde(flatten)]
    pub report: Report,
    /// Where logs were looked for.
    pub folders: Vec<PathBuf>,
    pub prices_file: PathBuf,
    /// The warnings about that file.
    pub problems: Vec<Problem>,
    #[serde(skip)]
    pub asked: CostReport,
}

impl View for CostView {}

impl Command for CostReport {
    const MANIFEST: Manifest = shows("cost");
    type View = CostView;

    fn run(self, app: &App, dialogue: &dyn Dialogue, _: Permit) -> Result<CostView, AppError> {
        let now = app.now();
        let since = self.since.as_deref().map(|text| crate::time::moment(text, now)).transpose()?;
        if app.has_base() {
            app.settings()?;
        }
        let prices_file = prices_file(app);
        let (prices, problems) = Prices::load(&prices_file);
        if let Some(problem) = problems.iter().find(|problem| problem.is_error()) {
            return Err(AppError::failed(problem.to_string(), &problem.cure));
        }
        let roots = log_roots(app, self.agent);
        let folder = app.keeps_state().then(|| app.base.state().join("usage"));
        let activity = Activity::replay(History::update(folder.as_deref(), &roots, now, |bytes| {
            if bytes >= ANNOUNCED_BYTES {
                dialogue.progress(&format!("Reading {} GB of logs", bytes >> 30));
            }
        }));
        let session = self.session.as_deref().map(|start| one_session(&activity, start)).transpose()?;
        let scopes = app.load_scopes();
        let surroundings = &Outlook::new(app, &scopes, &scopes.locate(&app.world.folder));
        let mut report =
            activity.report(&prices, &Query { since, session, now, zone: TimeZone::system(), surroundings });
        if !self.profile && session.is_none() {
            report.contexts.clear();
        }
        let folders = roots.into_iter().map(|root| root.folder).collect();
        Ok(CostView { report, folders, prices_file, problems, asked: self })
    }
}

pub(crate) fn prices_file(app: &App) -> PathBuf {
    app.base.settings_file().with_file_name("prices.toml")
}

/// Returns the folders that hold the logs of one agent, or of all.
pub(super) fn log_roots(app: &App, only: Option<Agent>) -> Vec<Root> {
    let machine = app.machine();
    let mut folders = Agent::ALL.map(|agent| (agent, machine.folder(agent))).to_vec();
    let other = app.world.home.join(".config").join("claude");
    let is_chosen = app.world.variables.get("CLAUDE_CONFIG_DIR").is_some_and(|folder| !folder.is_empty());
    if !is_chosen && real(&other) != real(&machine.folder(Agent::Claude)) {
        folders.insert(1, (Agent::Claude, other));
    }
    folders.retain(|(agent, _)| only.is_none_or(|only| only == *agent));
    let root = |(agent, folder): (Agent, PathBuf)| {
        let folder = jarvis_sys::path::fold(&folder);
        Root { agent, name: app.short(&folder), folder }
    };
    folders.into_iter().map(root).collect()
}

fn one_session<'a>(activity: &'a Activity, start: &str) -> Result<&'a str, AppError> {
    match activity.sessions_starting(start.trim()).as_slice() {
        [id] => Ok(id),
        others => Err(no_one_session(start, others)),
    }
}

/// Returns the error for the start of an ID that fits no session, or several.
pub(super) fn no_one_session(start: &str, fitting: &[impl std::fmt::Display]) -> AppError {
    match fitting {
        [one, other, ..] => AppError::misuse(
            format!("{} sessions' IDs start with `{start}`", fitting.len()),
            format!("give more of it, as in {one} or {other}"),
        ),
        _ => AppError::failed(
            format!("no session's ID starts with `{start}`"),
            "`jarvis cost --by session` lists them",
        ),
    }
}
