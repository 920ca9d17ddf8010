//! The changes that would have saved most, each found by replaying the logged calls with that change.

use std::path::Path;

use jarvis_model::text::{grouped, many};
use schemars::JsonSchema;
use serde::Serialize;

use super::billing::{Bill, Billing};
use super::{Report, habits, rounded};
use crate::activity::Context;

/// The lower size is tried only if the higher one saves nothing.
const HANDOFF_SIZES: [u64; 2] = [150_000, 100_000];
/// A handoff is taken to write a note of this size,
const NOTE_TOKENS: u64 = 2_000;
/// and the next session to read this much again before it can go on.
const CATCH_UP_TOKENS: u64 = 15_000;
/// Less is not worth anyone's change of habit.
const MIN_USD: f64 = 0.01;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Saving {
    pub change: Change,
    /// How often it would have applied.
    pub count: usize,
    /// The context at which to hand off, or the size of the instruction file.
    pub tokens: Option<u64>,
    #[serde(serialize_with = "rounded")]
    pub usd: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    HandOffAtSize,
    HandOffBeforePause,
    WaitInsteadOfPolling,
    ReadLater,
    ReadInSubagent,
    /// This is about the first of `instruction_files`.
    HalveInstructions,
}

impl Saving {
    /// Returns in words what to do.
    pub fn advice(&self, report: &Report, show: impl Fn(&Path) -> String) -> String {
        let (count, tokens) = (|noun| many(self.count as u64, noun), grouped(self.tokens.unwrap_or(0)));
        match self.change {
            Change::HandOffAtSize => {
                format!("Hand off to a fresh session at {tokens} tokens ({})", count("time"))
            }
            Change::HandOffBeforePause => {
                format!("Hand off before a break that outlasts the cache ({})", count("time"))
            }
            Change::WaitInsteadOfPolling => {
                format!("Wait in one command instead of polling ({})", count("loop"))
            }
            Change::ReadLater => format!("Read a large file just before editing it ({})", count("read")),
            Change::ReadInSubagent => format!("Send large reads to a sub-agent ({})", count("read")),
            Change::HalveInstructions => {
                let file = report.instruction_files.first().map(|file| show(&file.file)).unwrap_or_default();
                format!("Halve {file} ({tokens} tokens); see `jarvis import --slim`")
            }
        }
    }
}

pub(super) fn of(billing: &Billing, report: &Report) -> Vec<Saving> {
    let is_worthwhile = |saving: &Saving| saving.usd >= MIN_USD;
    let habits = [
        (Change::WaitInsteadOfPolling, &report.polling),
        (Change::ReadLater, &report.early_reads),
        (Change::ReadInSubagent, &report.delegable_reads),
    ];
    let mut savings: Vec<_> = habits
        .map(|(change, habit)| Saving { change, count: habit.count, tokens: None, usd: habit.usd })
        .into();
    savings.extend(HANDOFF_SIZES.into_iter().map(|size| at_size(billing, size)).find(is_worthwhile));
    savings.push(before_pauses(billing));
    savings.extend(report.instruction_files.first().map(|file| Saving {
        change: Change::HalveInstructions,
        count: file.times_billed as usize,
        tokens: Some(file.tokens),
        usd: file.usd / 2.0,
    }));
    savings.retain(is_worthwhile);
    savings.sort_by(|one, other| other.usd.total_cmp(&one.usd));
    savings
}

fn main_contexts<'a>(billing: &Billing<'a>) -> impl Iterator<Item = &'a Context> {
    billing.contexts().filter(|context| !billing.first(context).place.is_subagent)
}

/// Returns what a session that takes over from this context would start with.
fn restart_tokens(billing: &Billing, context: &Context) -> u64 {
    let smallest = context.steps.iter().map(|step| billing.call(step.call).facts.tokens.context()).min();
    smallest.unwrap_or(0).saturating_add(NOTE_TOKENS + CATCH_UP_TOKENS)
}

/// Returns the cost of the call that writes the note.
fn note_usd(bill: &Bill, context_tokens: u64) -> f64 {
    context_tokens as f64 * bill.read_rate + NOTE_TOKENS as f64 * bill.output_rate
}

fn at_size(billing: &Billing, size: u64) -> Saving {
    let mut saving = Saving { change: Change::HandOffAtSize, count: 0, tokens: Some(size), usd: 0.0 };
    for context in main_contexts(billing) {
        let restart = restart_tokens(billing, context);
        // A context that starts nearly full would be handed on without end.
        if restart > size / 4 * 3 {
            continue;
        }
        let mut dropped = 0;
        for step in &context.steps {
            let (call, bill) = billing.at(step);
            let tokens = call.facts.tokens.context();
            if step.previous.is_none() || tokens.saturating_sub(dropped) < restart {
                dropped = 0;
            }
            if !bill.is_chosen || !bill.is_priced {
                continue;
            }
            if tokens - dropped > size {
                saving.count += 1;
                saving.usd -=
                    note_usd(bill, tokens - dropped) + restart as f64 * (bill.fresh_rate - bill.read_rate);
                dropped = tokens - restart;
            }
            saving.usd += dropped as f64 * billing.carrying_rate(step);
        }
    }
    saving
}

/// Counts only the rewrite that is avoided. What the smaller context saves afterwards belongs to `at_size`.
fn before_pauses(billing: &Billing) -> Saving {
    let mut saving = Saving { change: Change::HandOffBeforePause, count: 0, tokens: None, usd: 0.0 };
    for context in main_contexts(billing) {
        let restart = restart_tokens(billing, context);
        for step in habits::after_pauses(billing, context) {
            let (call, bill) = billing.at(step);
            let avoided = billing.lost_tokens(step).saturating_sub(restart) as f64 * bill.fresh_rate;
            let usd = avoided - note_usd(bill, call.facts.tokens.context());
            if usd > 0.0 {
                (saving.count, saving.usd) = (saving.count + 1, saving.usd + usd);
            }
        }
    }
    saving
}
