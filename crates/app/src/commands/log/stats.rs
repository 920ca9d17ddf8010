//! How often each rule fired, and what people then said.

use std::collections::{BTreeMap, HashSet};
use std::ops::ControlFlow;

use jarvis_model::{Entry, Happening, Leave, Verdict};
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Stats {
    /// The most frequent first.
    pub rules: Vec<RuleStats>,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct RuleStats {
    pub rule: String,
    /// The sum of the next four. The repeat of a call that was approved is not counted again.
    pub fired: u64,
    pub denied: u64,
    pub asked: u64,
    /// How often a grant let the call through.
    pub granted: u64,
    /// How often it only logged.
    pub logged: u64,
    /// How many requests a person said yes to, and no.
    pub approved: u64,
    pub rejected: u64,
}

#[derive(Default)]
pub(super) struct Tally {
    rules: BTreeMap<String, RuleStats>,
    answered: HashSet<String>,
}

impl Tally {
    /// Entries come newest first, so of two answers to one request the last counts.
    pub fn count(&mut self, entry: Entry, only: Option<&str>) -> ControlFlow<()> {
        let (rules, column): (_, fn(&mut RuleStats) -> &mut u64) = match entry.happening {
            Happening::Decision { rules, verdict, leave, .. } => match (verdict, leave) {
                (Verdict::Deny(objection), _) => (vec![objection.rule], |stats| &mut stats.denied),
                (Verdict::Ask(_), _) => (rules, |stats| &mut stats.asked),
                (Verdict::NoOpinion, Some(Leave::Grant)) => (rules, |stats| &mut stats.granted),
                (Verdict::NoOpinion, Some(Leave::LogOnly)) => (rules, |stats| &mut stats.logged),
                (Verdict::NoOpinion, Some(Leave::Approval | Leave::Contained) | None) => {
                    return ControlFlow::Continue(());
                }
            },
            Happening::Answer { approval, .. } if !self.answered.insert(approval.clone()) => {
                return ControlFlow::Continue(());
            }
            Happening::Answer { rules, approved: true, .. } => (rules, |stats| &mut stats.approved),
            Happening::Answer { rules, approved: false, .. } => (rules, |stats| &mut stats.rejected),
            Happening::Failure { .. }
            | Happening::Check { .. }
            | Happening::Task { .. }
            | Happening::Act { .. }
            | Happening::Grant { .. }
            | Happening::ModelCall { .. } => {
                return ControlFlow::Continue(());
            }
        };
        for rule in rules.into_iter().filter(|rule| only.is_none_or(|only| rule.eq_ignore_ascii_case(only))) {
            *column(self.rules.entry(rule).or_default()) += 1;
        }
        ControlFlow::Continue(())
    }

    pub fn finish(self) -> Stats {
        let total = |(rule, stats): (String, RuleStats)| RuleStats {
            rule,
            fired: stats.denied + stats.asked + stats.granted + stats.logged,
            ..stats
        };
        let mut rules: Vec<_> = self.rules.into_iter().map(total).collect();
        rules.sort_by_key(|stats| std::cmp::Reverse(stats.fired));
        Stats { rules }
    }
}
