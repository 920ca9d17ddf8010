//! Pricing the calls that were asked about, adding them up, and finding what caused the cost.

mod billing;
mod growth;
mod habits;
mod recent;
mod results;
mod savings;
mod totals;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use jarvis_model::Agent;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Activity, Prices};
use billing::Billing;
pub use growth::{ContextStart, ContextSummary, FirstCalls, Growth};
pub use habits::{Habit, Occasion};
pub use recent::{LimitReading, Recent};
pub use results::{Blame, Instructions, ToolResults};
pub use savings::{Change, Saving};
use totals::Cells;
pub use totals::{Groups, Row, Shares, Totals, Unfinished};

/// How many of the costliest things each list holds.
const LISTED: usize = 10;

/// What to report on.
pub struct Query<'a> {
    pub since: Option<Timestamp>,
    /// A whole ID, from [`Activity::sessions_starting`].
    pub session: Option<&'a str>,
    pub now: Timestamp,
    pub zone: TimeZone,
    pub surroundings: &'a dyn Surroundings,
}

/// What only the caller knows of the folders that logs name.
pub trait Surroundings {
    fn project(&self, folder: &str) -> String;

    /// Returns whether a file's name, or what was done in a folder, must stay out of the report.
    fn is_withheld(&self, path: &str) -> bool;

    /// Returns the instruction files that an agent loads when it starts in a folder, with their tokens.
    fn instructions(&self, agent: Agent, folder: &Path) -> Vec<(PathBuf, u64)>;
}

/// Amounts are estimates in US dollars at API list prices, and are no subscription's bill.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Report {
    pub totals: Totals,
    /// Whether unpriced calls are missing from the amounts.
    pub partial: bool,
    /// The models that have no price.
    pub unpriced: Vec<Row>,
    #[schemars(with = "Option<String>")]
    #[serde(rename = "first_call_at")]
    pub first_call: Option<Timestamp>,
    #[schemars(with = "Option<String>")]
    #[serde(rename = "last_call_at")]
    pub last_call: Option<Timestamp>,
    pub usd_by_kind: Shares,
    pub unfinished_output: Unfinished,
    #[serde(flatten)]
    pub groups: Groups,
    pub tool_results: ToolResults,
    pub instruction_files: Vec<Instructions>,
    pub first_call_context: Vec<FirstCalls>,
    /// The session's largest main context, or the costliest one of all.
    pub growth: Option<Growth>,
    /// The costliest first.
    pub contexts: Vec<ContextSummary>,
    /// Caches that were written again after a pause.
    pub pauses: Habit,
    pub polling: Habit,
    /// Large files that were read long before they were edited.
    pub early_reads: Habit,
    /// Large results that a sub-agent could have read instead.
    pub delegable_reads: Habit,
    /// The largest first. They overlap, so they do not add up.
    pub savings: Vec<Saving>,
    /// Of all sessions, whatever the time asked about.
    pub recent: Vec<Recent>,
    pub logs: usize,
    /// How many of the logs are known only from the history.
    pub deleted_logs: usize,
    /// How many lines were skipped, counting any last one that is still being written.
    pub bad_lines: u64,
    /// The first few logs that have one.
    pub logs_with_bad_lines: Vec<PathBuf>,
    pub warnings: Vec<String>,
}

impl Activity {
    /// Returns the IDs that start so. One that is equal stands alone.
    pub fn sessions_starting(&self, start: &str) -> Vec<&str> {
        let sessions = self.calls.iter().map(|call| self.name(call.place.session));
        let found: BTreeSet<_> = sessions.filter(|id| id.starts_with(start)).collect();
        found.get(start).map_or_else(|| found.iter().copied().collect(), |id| vec![*id])
    }

    pub fn report(&self, prices: &Prices, query: &Query) -> Report {
        let billing = Billing::new(self, prices, query);
        let (cells, (contexts, growth)) = (Cells::of(&billing), growth::summaries(&billing));
        let first_call_context = growth::first_calls(&contexts);
        let (early_reads, delegable_reads) = habits::large_reads(&billing, &first_call_context);
        let unpriced = cells.unpriced(&billing);
        let mut report = Report {
            totals: cells.totals(),
            partial: !unpriced.is_empty(),
            unpriced,
            first_call: cells.span.map(|(first, _)| moment(first)),
            last_call: cells.span.map(|(_, last)| moment(last)),
            usd_by_kind: cells.shares,
            unfinished_output: cells.unfinished,
            groups: cells.groups(&billing),
            tool_results: ToolResults::of(&billing),
            instruction_files: results::instructions(&billing),
            first_call_context,
            growth,
            contexts,
            pauses: habits::pauses(&billing),
            polling: habits::polling(&billing),
            early_reads,
            delegable_reads,
            savings: Vec::new(),
            recent: recent::of(&billing),
            logs: self.logs,
            deleted_logs: self.deleted_logs,
            bad_lines: self.bad_lines.iter().map(|(_, count)| count).sum(),
            logs_with_bad_lines: self
                .bad_lines
                .iter()
                .take(LISTED)
                .map(|(path, _)| jarvis_model::redact(&path.to_string_lossy()).into())
                .collect(),
            warnings: self.warnings.iter().map(|warning| jarvis_model::redact(warning)).collect(),
        };
        report.savings = savings::of(&billing, &report);
        report
    }
}

fn moment(milliseconds: i64) -> Timestamp {
    Timestamp::from_millisecond(milliseconds).unwrap_or_default()
}

/// Keeps the costliest few, in order. Among unpriced ones, the largest come first.
fn keep_costliest<T>(items: &mut Vec<T>, weight: impl Fn(&T) -> (f64, u64)) {
    let mut kept: Vec<((f64, u64), T)> = Vec::with_capacity(LISTED + 1);
    for item in items.drain(..) {
        let weight = weight(&item);
        if kept.get(LISTED - 1).is_none_or(|(least, _)| weight > *least) {
            kept.insert(kept.partition_point(|(other, _)| *other >= weight), (weight, item));
            kept.truncate(LISTED);
        }
    }
    items.extend(kept.into_iter().map(|(_, item)| item));
}

/// Writes an amount without the noise of adding floating-point numbers.
fn rounded<S: serde::Serializer>(usd: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64((usd * 1e9).round() / 1e9 + 0.0)
}
