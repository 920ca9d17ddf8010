//! Ways of working that cost more than they had to.

use std::ops::Range;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::billing::Billing;
use super::{ContextStart, FirstCalls, keep_costliest, moment, rounded};
use crate::activity::{Context, Step, ToolResult};
use crate::facts::Purpose;

const MINUTE: i64 = 60_000;
/// Providers cache in blocks, so a smaller loss is only rounding.
const MIN_LOST_TOKENS: u64 = 2_048;
const MIN_POLLS: usize = 3;
const LARGE_RESULT_TOKENS: u32 = 5_000;
/// A read is early if this many calls pass before its file is edited.
const EARLY_CALLS: u32 = 10;
/// What a sub-agent is taken to start with, where the logs have none.
const SUBAGENT_TOKENS: u64 = 15_000;
/// How much of what a sub-agent reads is taken to come back in its answer.
const ANSWER_SHARE: f64 = 0.1;

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Habit {
    pub count: usize,
    /// What it cost beyond the better way.
    #[serde(serialize_with = "rounded")]
    pub usd: f64,
    pub costliest: Vec<Occasion>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Occasion {
    pub session: String,
    #[schemars(with = "String")]
    pub time: Timestamp,
    pub what: String,
    /// How many were rewritten, re-read or carried.
    pub tokens: u64,
    pub calls: u32,
    #[serde(serialize_with = "rounded")]
    pub usd: f64,
}

/// An occasion before it is put into words, which only the costliest are.
struct Finding<'a> {
    step: &'a Step,
    result: Option<&'a ToolResult>,
    tokens: u64,
    calls: u32,
    usd: f64,
}

impl Habit {
    fn of(billing: &Billing, mut findings: Vec<Finding>, word: impl Fn(&Finding) -> String) -> Self {
        let (count, usd) = (findings.len(), findings.iter().map(|finding| finding.usd).sum());
        keep_costliest(&mut findings, |finding| (finding.usd, finding.tokens));
        let occasion = |finding: &Finding| {
            let (call, &Finding { tokens, calls, usd, .. }) = (billing.call(finding.step.call), finding);
            let what = finding.result.map_or_else(|| word(finding), |result| billing.describe(result));
            Occasion { session: billing.session(call), time: moment(call.time), what, tokens, calls, usd }
        };
        Self { count, usd, costliest: findings.iter().map(occasion).collect() }
    }
}

pub(super) fn pauses(billing: &Billing) -> Habit {
    let finding = |step| {
        let (bill, tokens) = (billing.at(step).1, billing.lost_tokens(step));
        Finding {
            step,
            result: None,
            tokens,
            calls: 1,
            usd: tokens as f64 * (bill.fresh_rate - bill.read_rate),
        }
    };
    let findings =
        billing.contexts().flat_map(|context| after_pauses(billing, context)).map(finding).collect();
    Habit::of(billing, findings, |finding| match pause(billing, finding.step) / MINUTE {
        minutes @ ..120 => format!("a pause of {minutes} minutes"),
        minutes => format!("a pause of {} hours", minutes / 60),
    })
}

/// Returns the chosen steps that found their cache expired.
pub(super) fn after_pauses<'a>(billing: &Billing, context: &'a Context) -> impl Iterator<Item = &'a Step> {
    let mut lifetime = 5 * MINUTE;
    context.steps.iter().filter(move |step| {
        let Some(previous) = step.previous.map(|call| &billing.call(call).facts) else { return false };
        if previous.tokens.cache_writes() > 0 {
            lifetime = if previous.tokens.cache_write_1h > 0 { 60 * MINUTE } else { 5 * MINUTE };
        }
        let (call, bill) = billing.at(step);
        // Another model has a cache of its own, pause or not.
        bill.is_chosen
            && previous.model == call.facts.model
            && pause(billing, step) > lifetime
            && billing.lost_tokens(step) >= MIN_LOST_TOKENS
    })
}

fn pause(billing: &Billing, step: &Step) -> i64 {
    step.previous.map_or(0, |previous| billing.call(step.call).time - billing.call(previous).time)
}

pub(super) fn polling(billing: &Billing) -> Habit {
    let mut findings = Vec::new();
    for context in billing.contexts() {
        for run in polls(&context.steps) {
            let steps = &context.steps[run];
            // The first look was needed.
            let repeats =
                || steps[1..].iter().map(|step| billing.at(step)).filter(|(_, bill)| bill.is_chosen);
            let look = steps.iter().find(|step| step.signature.is_some()).unwrap_or(&steps[0]);
            let mut results =
                context.stays.iter().map(|stay| &billing.activity.results[stay.result as usize]);
            findings.extend(repeats().next().map(|_| Finding {
                step: look,
                result: results.find(|result| result.call == Some(look.call)),
                tokens: repeats().map(|(call, _)| call.facts.tokens.context()).fold(0, u64::saturating_add),
                calls: repeats().count() as u32,
                usd: repeats().map(|(_, bill)| bill.usd).sum(),
            }));
        }
    }
    Habit::of(billing, findings, |_| "the same request".into())
}

/// Returns the runs of calls that only sleep or ask the same thing again, with no prompt or edit between them.
fn polls(steps: &[Step]) -> Vec<Range<usize>> {
    let (mut runs, mut start) = (Vec::new(), 0);
    while start < steps.len() {
        let mut asked = None;
        let goes_on = |(at, step): &(usize, &Step)| {
            let is_same =
                step.signature.map_or(step.sleeps, |signature| *asked.get_or_insert(signature) == signature);
            is_same && !step.edits && (*at == 0 || !step.follows_prompt)
        };
        let length = steps[start..].iter().enumerate().take_while(goes_on).count();
        let run = &steps[start..start + length];
        let looks = run.iter().filter(|step| step.signature.is_some()).count();
        if looks.max(length - looks) >= MIN_POLLS {
            runs.push(start..start + length);
        }
        start += length.max(1);
    }
    runs
}

/// Returns the large reads that came long before their file's edit, and those that no edit followed.
pub(super) fn large_reads(billing: &Billing, first_calls: &[FirstCalls]) -> (Habit, Habit) {
    let subagents = first_calls.iter().find(|first| first.start == ContextStart::Subagent);
    let subagent_tokens = subagents.map_or(SUBAGENT_TOKENS, |first| first.median) as f64;
    let (mut early, mut delegable) = (Vec::new(), Vec::new());
    for (context, carriage) in &billing.carriages {
        for stay in context.stays.iter().filter(|stay| carriage.calls(&stay.steps) > 0) {
            let result = &billing.activity.results[stay.result as usize];
            if result.tokens < LARGE_RESULT_TOKENS || !is_a_read(billing, result) {
                continue;
            }
            let (step, tokens) = (&context.steps[stay.steps.start as usize], f64::from(result.tokens));
            let finding = |steps: &Range<u32>, usd| Finding {
                step,
                result: Some(result),
                tokens: result.tokens.into(),
                calls: carriage.calls(steps),
                usd,
            };
            let later =
                &context.edits[context.edits.partition_point(|(_, steps)| *steps <= stay.steps.start)..];
            let mut during = later.iter().take_while(|(_, steps)| *steps <= stay.steps.end);
            if let Some((_, edit)) =
                during.find(|(file, _)| *file == result.subject && result.purpose == Purpose::Read)
            {
                let idle = stay.steps.start..edit - 1;
                if carriage.calls(&idle) >= EARLY_CALLS {
                    early.push(finding(&idle, tokens * carriage.keeping(&idle)));
                }
            } else if !billing.first(context).place.is_subagent {
                let (bill, kept) = (billing.at(step).1, tokens * carriage.adding(&stay.steps));
                // A sub-agent starts, reads, and answers, and the answer stays in the context instead.
                let subagent = (subagent_tokens + tokens) * bill.fresh_rate
                    + subagent_tokens * bill.read_rate
                    + ANSWER_SHARE * (tokens * bill.output_rate + kept);
                delegable.extend((kept > subagent).then(|| finding(&stay.steps, kept - subagent)));
            }
        }
    }
    (Habit::of(billing, early, |_| String::new()), Habit::of(billing, delegable, |_| String::new()))
}

/// An edit's echo and a sub-agent's answer are nothing that the agent chose to read.
fn is_a_read(billing: &Billing, result: &ToolResult) -> bool {
    result.purpose != Purpose::Edit
        && !matches!(billing.tool(result.tool), "Task" | "Agent" | "TaskOutput" | "wait_agent")
}
