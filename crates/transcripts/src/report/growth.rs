//! How large contexts start, and how they grow.

use std::collections::BTreeMap;

use jarvis_model::Agent;
use schemars::JsonSchema;
use serde::Serialize;

use super::billing::Billing;
use super::rounded;
use crate::activity::Context;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ContextStart {
    Fresh,
    Resumed,
    Subagent,
    WarmUp,
}

/// One main chain, or one sub-agent.
#[derive(Debug, Serialize, JsonSchema)]
pub struct ContextSummary {
    pub agent: Agent,
    pub session: String,
    pub subagent: Option<String>,
    pub start: ContextStart,
    pub calls: usize,
    /// In tokens, at its first own call.
    pub first_call_context: u64,
    pub peak_context: u64,
    pub compactions: usize,
    #[serde(serialize_with = "rounded")]
    pub usd: f64,
}

/// The tokens that contexts of one kind had at their first call.
#[derive(Debug, Serialize, JsonSchema)]
pub struct FirstCalls {
    pub start: ContextStart,
    pub count: usize,
    pub median: u64,
    pub max: u64,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Growth {
    pub session: String,
    /// The context's tokens at each call.
    pub tokens: Vec<u64>,
    pub compactions: usize,
}

/// Returns the contexts, the costliest first, and how the costliest main one grew.
pub(super) fn summaries(billing: &Billing) -> (Vec<ContextSummary>, Option<Growth>) {
    let mut all: Vec<_> = billing.contexts().map(|context| (summary(billing, context), context)).collect();
    all.sort_by(|(one, _), (other, _)| other.usd.total_cmp(&one.usd).then(other.calls.cmp(&one.calls)));
    let drawn = all.iter().find(|(summary, _)| summary.start <= ContextStart::Resumed).or(all.first());
    let growth = drawn.map(|(summary, context)| {
        let chosen = context.steps.iter().map(|step| billing.at(step)).filter(|(_, bill)| bill.is_chosen);
        let tokens = chosen.map(|(call, _)| call.facts.tokens.context()).collect();
        Growth { session: summary.session.clone(), tokens, compactions: summary.compactions }
    });
    (all.into_iter().map(|(summary, _)| summary).collect(), growth)
}

fn summary(billing: &Billing, context: &Context) -> ContextSummary {
    let chosen = || context.steps.iter().map(|step| billing.at(step)).filter(|(_, bill)| bill.is_chosen);
    let first = billing.first(context);
    // Some versions log only a warm-up's reply.
    let is_bare = first.agent == Agent::Claude && !context.has_prompt && context.steps.len() == 1;
    let start = match first.place.is_subagent {
        _ if context.is_warm_up => ContextStart::WarmUp,
        true if is_bare => ContextStart::WarmUp,
        true => ContextStart::Subagent,
        false if context.is_resumed => ContextStart::Resumed,
        false => ContextStart::Fresh,
    };
    let subagent = billing.activity.name(first.place.subagent);
    ContextSummary {
        agent: first.agent,
        session: billing.session(first),
        subagent: (first.place.is_subagent && !subagent.is_empty()).then(|| subagent.into()),
        start,
        calls: chosen().count(),
        first_call_context: first.facts.tokens.context(),
        peak_context: chosen().map(|(call, _)| call.facts.tokens.context()).max().unwrap_or(0),
        compactions: context.compactions,
        usd: chosen().map(|(_, bill)| bill.usd).sum(),
    }
}

pub(super) fn first_calls(contexts: &[ContextSummary]) -> Vec<FirstCalls> {
    let mut sizes: BTreeMap<_, Vec<_>> = BTreeMap::new();
    contexts
        .iter()
        .for_each(|context| sizes.entry(context.start).or_default().push(context.first_call_context));
    let summarise = |(start, mut sizes): (_, Vec<u64>)| {
        sizes.sort_unstable();
        FirstCalls { start, count: sizes.len(), median: sizes[sizes.len() / 2], max: sizes[sizes.len() - 1] }
    };
    sizes.into_iter().map(summarise).collect()
}
