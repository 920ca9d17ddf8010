//! What one log has spent lately, for a limit that must hold while its agent runs.

use std::path::Path;

use jarvis_model::Agent;
use jiff::Timestamp;

use crate::logs::{Form, Log};
use crate::{Activity, History, Prices, prices, reading};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Spending {
    pub calls: u64,
    /// For the calls whose model has a price, if any has.
    pub usd: Option<f64>,
}

impl Spending {
    /// Adds up a log's calls from a time on. A log that cannot be read has none.
    pub fn since(start: Timestamp, agent: Agent, path: &Path, prices: &Prices) -> Self {
        let Some(metadata) = path.metadata().ok().filter(std::fs::Metadata::is_file) else {
            return Self::default();
        };
        let log = Log { agent, path: path.into(), form: Form::Lines, metadata };
        let read = reading::read(&[(&log, 0)]).into_iter().flatten().map(|progress| (&log, progress));
        let activity = Activity::replay(History::of(read, start));
        let (mut whole, mut by_model) = (Self::default(), foldhash::HashMap::default());
        for call in activity.calls.iter().filter(|call| call.time >= start.as_millisecond()) {
            let known = by_model
                .entry(call.facts.model)
                .or_insert_with(|| prices.of(activity.name(call.facts.model)));
            let usd = prices::rates(known, &call.facts, call.time).map(|rates| rates.usd(&call.facts));
            whole.calls += 1;
            whole.usd = usd.map(|usd| usd + whole.usd.unwrap_or_default()).or(whole.usd);
        }
        whole
    }
}
