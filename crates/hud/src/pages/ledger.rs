//! The ledger, newest first.

use askama::Template;
use jarvis_app::commands::*;
use jarvis_model::Agent;
use serde::Serialize;

use crate::frame::{Page, Query, Visit};
use crate::reading::Reading;
use crate::ui;

const FILTERS: [&str; 5] = ["project", "verdict", "rule", "agent", "session"];

#[derive(Template, Serialize)]
#[template(path = "ledger.html")]
pub struct Ledger {
    query: Query,
    log: Reading<Logged>,
}

impl Page for Ledger {
    const PATH: &'static str = "/ledger";

    fn read(visit: &Visit) -> Self {
        let query = visit.query.clone();
        let log = Log {
            all: query.get("all").is_some(),
            project: query.get("project"),
            verdict: serde_json::from_value(query.text("verdict").into()).ok(),
            rule: query.get("rule"),
            agent: Agent::from_name(query.text("agent")),
            session: query.get("session"),
            since: query.get("since"),
            until: query.get("until"),
            ..Log::default()
        };
        // A filter that little passes goes through the whole ledger.
        let is_filtered = FILTERS.iter().any(|name| query.get(name).is_some());
        Self { log: if is_filtered { visit.read_slowly(log, 2) } else { visit.read(log) }, query }
    }

    fn title(&self) -> String {
        "Ledger".into()
    }
}

impl Ledger {
    fn entries(&self) -> Option<&Entries> {
        match self.log.get()? {
            Logged::Entries(entries) => Some(entries),
            Logged::Stats(_) | Logged::Recurring(_) => None,
        }
    }

    /// The ledger keeps microseconds, and the oldest one shown may have more entries.
    fn older(&self) -> Option<String> {
        let entries = self.entries().filter(|all| all.more)?;
        let (oldest, newest) =
            (entries.entries.first()?.time.as_microsecond(), entries.entries.last()?.time.as_microsecond());
        Some(
            self.query
                .with("until", jiff::Timestamp::from_microsecond(oldest + i64::from(oldest < newest)).ok()?),
        )
    }
}
