//! `jarvis log`.

mod recurring;
mod stats;

use std::collections::HashSet;
use std::ops::ControlFlow;

use jarvis_gate::Permit;
use jarvis_model::{Agent, Entry, Happening, Manifest, Verdict};
use jarvis_store::Span;
pub use recurring::{Recurrences, Recurring};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use stats::Stats;

use super::connect::agent_parser;
use crate::table::shows;
use crate::{App, AppError, Command, Dialogue, View};

const DEFAULT_LIMIT: usize = 100;

/// Show the ledger: what was blocked, asked, approved and changed, and which checks ran.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Log {
    /// Include the tool calls on which no rule fired, and the commands that failed
    #[arg(long)]
    pub all: bool,
    /// Show only this project's entries. A personal one's show only so, or from inside it
    #[arg(long, value_name = "ID")]
    pub project: Option<String>,
    /// Show only the decisions with this verdict
    #[arg(long, ignore_case = true, conflicts_with_all = ["stats", "recurring"])]
    pub verdict: Option<VerdictName>,
    /// Show only what concerns this rule
    #[arg(long, value_name = "ID")]
    pub rule: Option<String>,
    /// Show only this agent's calls
    #[arg(long, value_parser = agent_parser(), ignore_case = true, conflicts_with = "stats")]
    pub agent: Option<Agent>,
    /// Show only the session whose ID starts so
    #[arg(long, value_name = "ID")]
    pub session: Option<String>,
    /// Show only what happened since a time, such as 2h, 7d or 2026-01-31
    #[arg(long, value_name = "TIME")]
    pub since: Option<String>,
    /// Show only what happened before a time
    #[arg(long, value_name = "TIME")]
    pub until: Option<String>,
    /// How many of the newest entries, or of the most frequent groups, to show [default: 100]
    #[arg(long, short = 'n', value_name = "COUNT")]
    pub limit: Option<usize>,
    /// Count how often each rule fired, and was then approved
    #[arg(long)]
    pub stats: bool,
    /// Group the denials and failures that repeat, as candidates for a rule
    #[arg(long, conflicts_with = "stats")]
    pub recurring: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum VerdictName {
    Deny,
    Ask,
    #[value(alias = "no-opinion")]
    NoOpinion,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Logged {
    Entries(Entries),
    Stats(Stats),
    Recurring(Recurrences),
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Entries {
    /// Oldest first.
    pub entries: Vec<Entry>,
    /// Whether the limit left older ones out.
    pub more: bool,
}

impl View for Logged {}

impl Command for Log {
    const MANIFEST: Manifest = shows("log");
    type View = Logged;

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<Logged, AppError> {
        // The guard keeps a ledger even with no base.
        if !app.base.state().exists() {
            app.settings()?;
        }
        let limit = self.limit.unwrap_or(DEFAULT_LIMIT);
        if self.stats {
            let mut tally = stats::Tally::default();
            self.visit(app, false, |entry| tally.count(entry, self.rule.as_deref()))?;
            return Ok(Logged::Stats(tally.finish()));
        }
        if self.recurring {
            let mut groups = recurring::Groups::default();
            self.visit(app, true, |entry| groups.add(entry))?;
            return Ok(Logged::Recurring(groups.finish(limit)));
        }
        let mut entries = Vec::new();
        self.visit(app, self.all || self.verdict == Some(VerdictName::NoOpinion), |entry| {
            entries.push(entry);
            if entries.len() > limit { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        // A project that is gone may still have entries, and a slip of the pen has none.
        if let Some(id) = self.project.as_deref().filter(|_| entries.is_empty() && app.has_base()) {
            app.load_scopes().require(id)?;
        }
        let more = entries.len() > limit;
        Ok(Logged::Entries(Entries { entries: entries.into_iter().take(limit).rev().collect(), more }))
    }
}

impl Log {
    /// Shows `visit` the entries that pass the filters, newest first.
    fn visit(
        &self,
        app: &App,
        routine: bool,
        mut visit: impl FnMut(Entry) -> ControlFlow<()>,
    ) -> Result<(), AppError> {
        let moment = |text: &Option<String>| {
            text.as_deref().map(|text| crate::time::moment(text, app.now())).transpose()
        };
        let span =
            Span { routine, since: moment(&self.since)?, until: moment(&self.until)?, hint: &self.hint() };
        let scopes = app.load_scopes();
        let viewer = self
            .project
            .as_ref()
            .and_then(|id| scopes.get(id))
            .unwrap_or(scopes.locate(&app.world.folder).scope);
        let hidden: HashSet<_> = scopes.hidden_from(viewer).into_iter().map(|scope| scope.id()).collect();
        Ok(app.store.visit_entries(span, app.now(), |entry| {
            let is_hidden = entry.project.as_deref().is_some_and(|id| hidden.contains(id));
            if !is_hidden && self.admits(&entry) { visit(entry) } else { ControlFlow::Continue(()) }
        })?)
    }

    /// Returns a piece of JSON that every admitted entry holds.
    fn hint(&self) -> String {
        let named = [("", &self.session), ("", &self.rule), ("project\":\"", &self.project)];
        let is_plain = |text: &&String| {
            text.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_. ".contains(letter))
        };
        let found = named
            .into_iter()
            .find_map(|(key, text)| Some(format!("{key}{}", text.as_ref().filter(is_plain)?)));
        let verdict = self.verdict.and_then(|verdict| serde_json::to_string(&verdict).ok());
        found.or(verdict).or(self.agent.map(|agent| agent.name().into())).unwrap_or_default()
    }

    fn admits(&self, entry: &Entry) -> bool {
        let (verdict, rules) = match &entry.happening {
            Happening::Decision { verdict: Verdict::Deny(_), rules, .. } => {
                (Some(VerdictName::Deny), rules.as_slice())
            }
            Happening::Decision { verdict: Verdict::Ask(_), rules, .. } => {
                (Some(VerdictName::Ask), rules.as_slice())
            }
            Happening::Decision { verdict: Verdict::NoOpinion, rules, .. } => {
                (Some(VerdictName::NoOpinion), rules.as_slice())
            }
            Happening::Task { .. }
            | Happening::Act { .. }
            | Happening::Grant { .. }
            | Happening::ModelCall { .. } => (None, [].as_slice()),
            Happening::Answer { rules, .. } | Happening::Check { rules, .. } => (None, rules.as_slice()),
            Happening::Failure { .. } => (None, &[][..]),
        };
        self.verdict.is_none_or(|wanted| Some(wanted) == verdict)
            && self
                .rule
                .as_ref()
                .is_none_or(|wanted| rules.iter().any(|rule| rule.eq_ignore_ascii_case(wanted)))
            && self.agent.is_none_or(|agent| entry.source == agent.name())
            && self.project.as_ref().is_none_or(|wanted| entry.project == Some(wanted.to_lowercase()))
            && self
                .session
                .as_ref()
                .is_none_or(|start| entry.session.as_ref().is_some_and(|id| id.starts_with(start)))
    }
}
