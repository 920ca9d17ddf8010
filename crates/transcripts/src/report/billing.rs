//! The price of each call, and of carrying one token through it.

use std::cell::RefCell;
use std::ops::Range;

use foldhash::HashMap;

use super::Query;
use crate::activity::{Call, Context, Step, ToolResult};
use crate::facts::{Name, Purpose};
use crate::prices::{self, Price, Rates};
use crate::{Activity, Prices};

const WITHHELD: &str = "(private)";

pub(super) struct Billing<'a> {
    pub activity: &'a Activity,
    pub query: &'a Query<'a>,
    /// One for each call.
    pub bills: Vec<Bill>,
    /// The contexts that have a chosen call.
    pub carriages: Vec<(&'a Context, Carriage)>,
    prices: HashMap<Name, Vec<&'a Price>>,
    withheld: RefCell<HashMap<Name, bool>>,
}

/// An unpriced call's amounts are 0.
#[derive(Clone, Copy, Default)]
pub(super) struct Bill {
    /// Whether the query asks about this call.
    pub is_chosen: bool,
    pub is_priced: bool,
    pub usd: f64,
    /// The price of a token that the cache did not hold, as this call split those into input and writes.
    pub fresh_rate: f64,
    pub read_rate: f64,
    pub output_rate: f64,
}

/// Running sums over a context's chosen calls, from which any stay's cost is one subtraction.
pub(super) struct Carriage {
    sums: Vec<(u32, f64)>,
    /// For each step, what a new token costs beyond an old one.
    surcharges: Vec<f64>,
}

impl<'a> Billing<'a> {
    pub fn new(activity: &'a Activity, prices: &'a Prices, query: &'a Query<'a>) -> Self {
        let mut by_model = HashMap::default();
        for model in activity.calls.iter().map(|call| call.facts.model) {
            by_model.entry(model).or_insert_with(|| prices.of(activity.name(model)));
        }
        let mut billing = Self {
            activity,
            query,
            bills: Vec::new(),
            carriages: Vec::new(),
            prices: by_model,
            withheld: RefCell::default(),
        };
        billing.bills = activity.calls.iter().map(|call| billing.bill(call)).collect();
        let is_chosen = |context: &&Context| context.steps.iter().any(|step| billing.at(step).1.is_chosen);
        let contexts = activity.contexts.iter().filter(is_chosen);
        billing.carriages = contexts.map(|context| (context, billing.carriage(context))).collect();
        billing
    }

    fn bill(&self, call: &Call) -> Bill {
        let is_chosen = self.query.since.is_none_or(|since| call.time >= since.as_millisecond())
            && self.query.session.is_none_or(|id| id == self.activity.name(call.place.session));
        let Some(rates) = self.rates(call) else { return Bill { is_chosen, ..Bill::default() } };
        let tokens = call.facts.tokens;
        let fresh_usd = rates.fresh_usd(tokens);
        Bill {
            is_chosen,
            is_priced: true,
            usd: rates.usd(&call.facts),
            fresh_rate: if tokens.fresh() == 0 { rates.input } else { fresh_usd / tokens.fresh() as f64 },
            read_rate: rates.cache_read,
            output_rate: rates.output,
        }
    }

    pub fn rates(&self, call: &Call) -> Option<Rates> {
        prices::rates(self.prices.get(&call.facts.model)?, &call.facts, call.time)
    }

    pub fn chosen(&self) -> impl Iterator<Item = (&'a Call, &Bill)> {
        self.activity.calls.iter().zip(&self.bills).filter(|(_, bill)| bill.is_chosen)
    }

    /// Returns the contexts that have a chosen call.
    pub fn contexts(&self) -> impl Iterator<Item = &'a Context> {
        self.carriages.iter().map(|(context, _)| *context)
    }

    pub fn at(&self, step: &Step) -> (&'a Call, &Bill) {
        (self.call(step.call), &self.bills[step.call as usize])
    }

    pub fn call(&self, call: u32) -> &'a Call {
        &self.activity.calls[call as usize]
    }

    /// Returns a context's first own call.
    pub fn first(&self, context: &Context) -> &'a Call {
        self.call(context.steps[0].call)
    }

    pub fn session(&self, call: &Call) -> String {
        self.activity.name(call.place.session).into()
    }

    /// Returns how many of the previous call's tokens a call found no longer cached.
    pub fn lost_tokens(&self, step: &Step) -> u64 {
        let tokens = self.call(step.call).facts.tokens;
        let before = step.previous.map_or(0, |previous| self.call(previous).facts.tokens.context());
        before.min(tokens.context()).saturating_sub(tokens.cache_read)
    }

    /// Returns what a call paid for a token that the previous call had too.
    pub fn carrying_rate(&self, step: &Step) -> f64 {
        let ((call, bill), lost) = (self.at(step), self.lost_tokens(step) as f64);
        match call.facts.tokens.cache_read as f64 {
            0.0 => bill.fresh_rate,
            read => (read * bill.read_rate + lost * bill.fresh_rate) / (read + lost),
        }
    }

    fn carriage(&self, context: &Context) -> Carriage {
        let (length, mut sum) = (context.steps.len(), (0, 0.0));
        let mut carriage =
            Carriage { sums: Vec::with_capacity(length + 1), surcharges: Vec::with_capacity(length) };
        carriage.sums.push(sum);
        for step in &context.steps {
            let (bill, rate) = (self.at(step).1, self.carrying_rate(step));
            if bill.is_chosen {
                sum = (sum.0 + 1, sum.1 + rate);
            }
            carriage.sums.push(sum);
            carriage.surcharges.push(if bill.is_chosen { bill.fresh_rate - rate } else { 0.0 });
        }
        carriage
    }

    pub fn is_withheld(&self, path: Name) -> bool {
        let ask = || self.query.surroundings.is_withheld(self.activity.name(path));
        *self.withheld.borrow_mut().entry(path).or_insert_with(ask)
    }

    /// Returns whether a result's file or command must not be named.
    pub fn withholds(&self, result: &ToolResult) -> bool {
        result.call.is_some_and(|call| self.is_withheld(self.call(call).place.folder))
    }

    /// Returns a result's tool, and its file or command.
    pub fn describe(&self, result: &ToolResult) -> String {
        let is_file = matches!(result.purpose, Purpose::Read | Purpose::Edit);
        let is_withheld = self.withholds(result) || is_file && self.is_withheld(result.subject);
        let subject = if is_withheld { WITHHELD } else { self.activity.name(result.subject) };
        format!("{} {subject}", self.tool(result.tool)).trim_end().into()
    }

    pub fn tool(&self, name: Name) -> &'a str {
        Some(self.activity.name(name)).filter(|tool| !tool.is_empty()).unwrap_or("(unknown tool)")
    }
}

impl Carriage {
    pub fn calls(&self, steps: &Range<u32>) -> u32 {
        self.sums[steps.end as usize].0 - self.sums[steps.start as usize].0
    }

    /// Returns the cost of keeping one token that was there before.
    pub fn keeping(&self, steps: &Range<u32>) -> f64 {
        self.sums[steps.end as usize].1 - self.sums[steps.start as usize].1
    }

    /// Returns the cost of one token that is new at the first step.
    pub fn adding(&self, steps: &Range<u32>) -> f64 {
        if steps.is_empty() { 0.0 } else { self.keeping(steps) + self.surcharges[steps.start as usize] }
    }
}
