//! Use within the windows that subscriptions are limited by.

use jarvis_model::Agent;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::billing::Billing;
use super::{Totals, moment};
use crate::activity::Call;
use crate::facts::Limit;

const MINUTE: i64 = 60_000;
const FIVE_HOURS: i64 = 5 * 60 * MINUTE;
const WEEK: i64 = 7 * 24 * 60 * MINUTE;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Recent {
    pub agent: Agent,
    pub last_5_hours: Totals,
    pub last_7_days: Totals,
    /// The newest readings in the logs.
    pub limits: Vec<LimitReading>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct LimitReading {
    pub window_minutes: Option<u64>,
    pub used_percent: f64,
    #[schemars(with = "String")]
    pub seen_at: Timestamp,
    #[schemars(with = "Option<String>")]
    pub resets_at: Option<Timestamp>,
    /// Whether its window is over, so that the reading no longer holds.
    #[serde(rename = "reset")]
    pub has_reset: bool,
}

pub(super) fn of(billing: &Billing) -> Vec<Recent> {
    let now = billing.query.now.as_millisecond();
    let is_within = |call: &Call, length: i64| (now - length..=now).contains(&call.time);
    let calls = billing.activity.calls.iter().zip(&billing.bills);
    let week: Vec<_> = calls.filter(|(call, _)| is_within(call, WEEK)).collect();
    let recent = |agent| {
        let within = |length| {
            Totals::sum(
                week.iter().copied().filter(|(call, _)| call.agent == agent && is_within(call, length)),
            )
        };
        let limits = billing.activity.limits.iter().filter(|(owner, _)| *owner == agent);
        let mut limits: Vec<_> = limits.map(|(_, limit)| reading(limit, now)).collect();
        limits.sort_by_key(|limit| limit.window_minutes);
        Recent { agent, last_5_hours: within(FIVE_HOURS), last_7_days: within(WEEK), limits }
    };
    let all = Agent::ALL.into_iter().map(recent);
    all.filter(|recent| recent.last_7_days.calls > 0 || !recent.limits.is_empty()).collect()
}

fn reading(limit: &Limit, now: i64) -> LimitReading {
    let length = limit.minutes.and_then(|minutes| i64::try_from(minutes).ok()?.checked_mul(MINUTE));
    LimitReading {
        window_minutes: limit.minutes,
        used_percent: limit.percent,
        seen_at: moment(limit.seen),
        resets_at: limit.resets.map(moment),
        has_reset: limit.resets.unwrap_or(limit.seen.saturating_add(length.unwrap_or(WEEK))) <= now,
    }
}
