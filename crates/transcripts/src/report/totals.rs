//! Sums of calls, whole and by group.

use std::collections::BTreeMap;

use foldhash::HashMap;
use jarvis_model::Agent;
use schemars::JsonSchema;
use serde::Serialize;

use super::billing::{Bill, Billing};
use super::{moment, rounded};
use crate::Tokens;
use crate::activity::Call;
use crate::facts::{Name, Place};
use crate::prices::Rates;

/// A finished reply never runs to this many characters a token.
const UNFINISHED_CHARACTERS_PER_TOKEN: u64 = 10;
const CHARACTERS_PER_TOKEN: u64 = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Totals {
    pub calls: u64,
    #[serde(flatten)]
    pub tokens: Tokens,
    /// Without the unpriced calls.
    #[serde(serialize_with = "rounded")]
    pub usd: f64,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Row {
    pub name: String,
    pub calls: u64,
    #[serde(flatten)]
    pub tokens: Tokens,
    /// Null if no call has a price.
    pub usd: Option<f64>,
    pub unpriced_calls: u64,
    /// Where a session made its first call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<Agent>,
}

/// Days and months are in the user's time zone, oldest first. The other lists have the costliest first.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Groups {
    pub by_day: Vec<Row>,
    pub by_month: Vec<Row>,
    pub by_project: Vec<Row>,
    pub by_session: Vec<Row>,
    pub by_model: Vec<Row>,
    /// `main` and `subagent`.
    pub by_role: Vec<Row>,
    pub by_agent: Vec<Row>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
pub struct Shares {
    #[serde(serialize_with = "rounded")]
    pub input: f64,
    #[serde(serialize_with = "rounded")]
    pub output: f64,
    #[serde(serialize_with = "rounded")]
    pub cache_read: f64,
    #[serde(serialize_with = "rounded")]
    pub cache_write_5m: f64,
    #[serde(serialize_with = "rounded")]
    pub cache_write_1h: f64,
    #[serde(serialize_with = "rounded")]
    pub web_search: f64,
}

/// Calls whose final output count was never logged. They make the output a lower bound.
#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
pub struct Unfinished {
    pub calls: u64,
    /// An estimate, which is in no total.
    pub missing_tokens: u64,
}

/// The chosen calls, added up in one pass. Each grouping is then made from far fewer sums than there are calls.
#[derive(Default)]
pub(super) struct Cells<'a> {
    /// One for each run of calls that no grouping tells apart.
    sums: Vec<(Cell, Sum<'a>)>,
    /// The first and the last call's times.
    pub span: Option<(i64, i64)>,
    pub shares: Shares,
    pub unfinished: Unfinished,
}

#[derive(PartialEq)]
struct Cell {
    day: jiff::civil::Date,
    agent: Agent,
    place: Place,
    model: Name,
    is_fast: bool,
    is_priced: bool,
}

#[derive(Clone, Copy, Default)]
struct Sum<'a> {
    totals: Totals,
    unpriced_calls: u64,
    first: Option<&'a Call>,
}

impl Totals {
    fn plus(self, other: Self) -> Self {
        Self {
            calls: self.calls + other.calls,
            tokens: self.tokens.plus(other.tokens),
            usd: self.usd + other.usd,
        }
    }

    fn of(call: &Call, bill: &Bill) -> Self {
        Self { calls: 1, tokens: call.facts.tokens, usd: bill.usd }
    }

    pub(super) fn sum<'a>(calls: impl Iterator<Item = (&'a Call, &'a Bill)>) -> Self {
        calls.map(|(call, bill)| Self::of(call, bill)).fold(Self::default(), Self::plus)
    }
}

impl Sum<'_> {
    fn add(&mut self, other: Self) {
        self.totals = self.totals.plus(other.totals);
        self.unpriced_calls += other.unpriced_calls;
        self.first = self.first.or(other.first);
    }

    fn row(&self, name: String) -> Row {
        let Totals { calls, tokens, usd } = self.totals;
        let usd = (self.unpriced_calls < calls).then_some((usd * 1e9).round() / 1e9);
        Row { name, calls, tokens, usd, unpriced_calls: self.unpriced_calls, project: None, agent: None }
    }
}

impl<'a> Cells<'a> {
    pub fn of(billing: &Billing<'a>) -> Self {
        let mut cells = Self::default();
        for (call, bill) in billing.chosen() {
            let cell = Cell {
                day: billing.query.zone.to_datetime(moment(call.time)).date(),
                agent: call.agent,
                place: call.place,
                model: call.facts.model,
                is_fast: call.facts.is_fast,
                is_priced: bill.is_priced,
            };
            let sum = Sum {
                totals: Totals::of(call, bill),
                unpriced_calls: (!bill.is_priced).into(),
                first: Some(call),
            };
            match cells.sums.last_mut() {
                Some((last, known)) if *last == cell => known.add(sum),
                _ => cells.sums.push((cell, sum)),
            }
            let (first, last) = cells.span.unwrap_or((call.time, call.time));
            cells.span = Some((first.min(call.time), last.max(call.time)));
            cells.unfinished.add(call);
            billing.rates(call).into_iter().for_each(|rates| cells.shares.add(call, rates));
        }
        cells
    }

    pub fn totals(&self) -> Totals {
        self.sums.iter().map(|(_, sum)| sum.totals).fold(Totals::default(), Totals::plus)
    }

    pub fn groups(&self, billing: &Billing) -> Groups {
        let (activity, query) = (billing.activity, billing.query);
        let (days, folders) = (self.by(|cell| cell.day), self.by(|cell| cell.place.folder));
        let project = |folder: Name| query.surroundings.project(activity.name(folder));
        let projects: HashMap<_, _> = folders.keys().map(|folder| (*folder, project(*folder))).collect();
        let session = |(&(agent, id), sum): (&(Agent, Name), &Sum)| Row {
            project: sum.first.and_then(|call| projects.get(&call.place.folder)).cloned(),
            agent: Some(agent),
            ..sum.row(activity.name(id).into())
        };
        let sessions = self.by(|cell| (cell.agent, cell.place.session));
        let role = |cell: &Cell| if cell.place.is_subagent { "subagent" } else { "main" };
        Groups {
            by_day: rows(&days, |day| day.to_string()),
            by_month: rows(&days, |day| day.strftime("%Y-%m").to_string()),
            by_project: costliest_first(rows(&folders, |folder| projects[&folder].clone())),
            by_session: costliest_first(sessions.iter().map(session).collect()),
            by_model: costliest_first(rows(&self.by(|cell| cell.model), |name| model(billing, name))),
            by_role: rows(&self.by(role), String::from),
            by_agent: costliest_first(rows(&self.by(|cell| cell.agent.name()), String::from)),
        }
    }

    pub fn unpriced(&self, billing: &Billing) -> Vec<Row> {
        let mut sums = self.by(|cell| (cell.is_priced, cell.model, cell.is_fast));
        sums.retain(|(is_priced, ..), _| !is_priced);
        rows(&sums, |(_, name, is_fast)| model(billing, name) + if is_fast { " (fast)" } else { "" })
    }

    fn by<K: Ord>(&self, key: impl Fn(&Cell) -> K) -> BTreeMap<K, Sum<'a>> {
        let mut sums: BTreeMap<K, Sum> = BTreeMap::new();
        self.sums.iter().for_each(|(cell, sum)| sums.entry(key(cell)).or_default().add(*sum));
        sums
    }
}

fn model(billing: &Billing, name: Name) -> String {
    Some(billing.activity.name(name)).filter(|name| !name.is_empty()).unwrap_or("(unknown)").into()
}

/// Returns a row for each name, in the names' order.
fn rows<K: Copy>(sums: &BTreeMap<K, Sum>, name: impl Fn(K) -> String) -> Vec<Row> {
    let mut named: BTreeMap<String, Sum> = BTreeMap::new();
    sums.iter().for_each(|(key, sum)| named.entry(name(*key)).or_default().add(*sum));
    named.into_iter().map(|(name, sum)| sum.row(name)).collect()
}

fn costliest_first(mut rows: Vec<Row>) -> Vec<Row> {
    let usd = |row: &Row| row.usd.unwrap_or(0.0);
    rows.sort_by(|one, other| usd(other).total_cmp(&usd(one)).then_with(|| one.name.cmp(&other.name)));
    rows
}

impl Shares {
    fn add(&mut self, call: &Call, rates: Rates) {
        let tokens = call.facts.tokens;
        self.input += tokens.input as f64 * rates.input;
        self.output += tokens.output as f64 * rates.output;
        self.cache_read += tokens.cache_read as f64 * rates.cache_read;
        self.cache_write_5m += tokens.cache_write_5m as f64 * rates.cache_write_5m;
        self.cache_write_1h += tokens.cache_write_1h as f64 * rates.cache_write_1h;
        self.web_search += crate::prices::searches_usd(&call.facts);
    }
}

impl Unfinished {
    fn add(&mut self, Call { facts, .. }: &Call) {
        let (characters, output) = (u64::from(facts.written_characters), facts.tokens.output);
        if !facts.has_stop_reason && characters > output.saturating_mul(UNFINISHED_CHARACTERS_PER_TOKEN) {
            self.calls += 1;
            self.missing_tokens += characters / CHARACTERS_PER_TOKEN - output;
        }
    }
}
