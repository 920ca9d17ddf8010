//! The denials and failures that keep coming back.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;

use jarvis_gate::STOPPED;
use jarvis_model::{CheckStatus, Entry, Happening, Verdict};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

const MAX_EXAMPLES: usize = 3;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Recurrences {
    /// The most frequent first.
    pub recurring: Vec<Recurring>,
}

/// One thing that went wrong at least twice in one project.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Recurring {
    /// `denial`, `rejection`, `failure` or `failed_check`.
    pub kind: &'static str,
    /// The rule, or the failed command's program and subcommand.
    pub subject: String,
    pub project: Option<String>,
    pub count: u64,
    pub sessions: usize,
    #[schemars(with = "String")]
    #[serde(rename = "last_at")]
    pub last: Timestamp,
    /// The newest calls that differ.
    pub examples: Vec<String>,
}

type Key = (&'static str, String, Option<String>);

#[derive(Default)]
pub(super) struct Groups(BTreeMap<Key, (Recurring, BTreeSet<String>)>);

impl Groups {
    pub fn add(&mut self, entry: Entry) -> ControlFlow<()> {
        let (kind, subject) = match entry.happening {
            Happening::Decision { verdict: Verdict::Deny(objection), .. } if objection.rule != STOPPED => {
                ("denial", objection.rule)
            }
            Happening::Answer { rules, approved: false, .. } => ("rejection", rules.join(", ")),
            Happening::Failure { subject } => ("failure", subject),
            // A task's own checks belong to no rule, and are meant to fail before its change.
            Happening::Check { rules, status: CheckStatus::NotMet } if !rules.is_empty() => {
                ("failed_check", rules.join(", "))
            }
            Happening::Decision { .. }
            | Happening::Answer { .. }
            | Happening::Check { .. }
            | Happening::Task { .. }
            | Happening::Act { .. }
            | Happening::Grant { .. }
            | Happening::ModelCall { .. } => {
                return ControlFlow::Continue(());
            }
        };
        let (group, sessions) =
            self.0.entry((kind, subject.clone(), entry.project.clone())).or_insert_with(|| {
                let (project, last) = (entry.project, entry.time);
                (
                    Recurring { kind, subject, project, count: 0, sessions: 0, last, examples: Vec::new() },
                    BTreeSet::new(),
                )
            });
        group.count += 1;
        sessions.extend(entry.session);
        if group.examples.len() < MAX_EXAMPLES && !group.examples.contains(&entry.summary) {
            group.examples.push(entry.summary);
        }
        ControlFlow::Continue(())
    }

    pub fn finish(self, limit: usize) -> Recurrences {
        let groups =
            self.0.into_values().map(|(group, sessions)| Recurring { sessions: sessions.len(), ..group });
        let mut recurring: Vec<_> = groups.filter(|group| group.count > 1).collect();
        recurring.sort_by_key(|group| std::cmp::Reverse(group.count));
        recurring.truncate(limit);
        Recurrences { recurring }
    }
}
