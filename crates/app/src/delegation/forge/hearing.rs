//! Reading what is new on a task's issue and pull requests. This changes nothing, and needs no hold on the task.

use std::collections::HashMap;

use jarvis_forge::{Comment, Order, PullState, markdown};
use jarvis_knowledge::Scopes;
use jarvis_model::redact;
use jarvis_model::text::clip;
use jarvis_tasks::thread::{Remark, Thread};
use jarvis_tasks::{Stage, Task};

use super::intake::{MAX_COMMENT_BYTES, request_of};
use super::links::Link;
use crate::{App, AppError};

pub(super) enum Event {
    PullChanged {
        outlet: usize,
        state: PullState,
        base: String,
    },
    Ended(&'static str),
    Deleted,
    /// It `is_vouched` for if only allowed people can have edited it.
    Edited {
        request: String,
        is_vouched: bool,
    },
    /// A comment or a failure, which is dealt with once.
    Heard {
        key: String,
        what: Word,
    },
    TipsMoved {
        outlet: usize,
        tips: String,
    },
}

pub(super) enum Word {
    /// `pull_of` is where it was given, and where a reply goes.
    Order {
        order: Order,
        by: String,
        pull_of: Option<usize>,
    },
    /// An allowed person's word, in a comment that may not be as they wrote it.
    Unsound {
        pull_of: Option<usize>,
    },
    Remark(Remark),
    /// With the reason, if the user would want to know.
    Ignored(Option<String>),
}

impl Event {
    /// Returns whether an attempt that is running should end for it.
    pub fn is_urgent(&self) -> bool {
        matches!(
            self,
            Self::Ended(_)
                | Self::Deleted
                | Self::Edited { .. }
                | Self::Heard { what: Word::Order { order: Order::Cancel | Order::Revise(_), .. }, .. }
        )
    }
}

/// Returns the news, in the order in which it is to be heeded.
pub(super) fn gather(app: &App, scopes: &Scopes, task: &Task) -> Result<Vec<Event>, AppError> {
    let Some(thread) = task.thread.as_deref().filter(|thread| thread.end.is_none()) else {
        return Ok(Vec::new());
    };
    let links =
        task.outlets().iter().map(|outlet| Link::of(app, scopes, outlet)).collect::<Result<Vec<_>, _>>()?;
    let (mut events, mut later) = (Vec::new(), Vec::new());
    // The issue is read after its comments, so that no approval is seen without an edit that came before it.
    let forge = &links[0].forge;
    let (comments, issue) = (forge.comments(thread.number), forge.issue(thread.number));
    // A token that has lost its rights gets a 404 for the whole repository.
    if issue.as_ref().is_err_and(|error| error.has_status(&[404, 410])) {
        return Ok(forge.default_branch().map(|_| vec![Event::Deleted])?);
    }
    let (comments, issue) = (comments?, issue?);
    hear(&links[0], thread, None, comments, &mut later)?;

    let mut states = Vec::new();
    for (at, (outlet, link)) in task.outlets().iter().zip(&links).enumerate() {
        let (Some(known), forge) = (&outlet.pull, &link.forge) else { continue };
        let pull = forge.pull(known.number)?;
        states.push(pull.state);
        if pull.state != known.state || pull.base != outlet.base {
            events.push(Event::PullChanged { outlet: at, state: pull.state, base: pull.base.clone() });
        }
        if pull.state != PullState::Open {
            continue;
        }
        hear(
            link,
            thread,
            Some(at),
            [forge.comments(pull.number)?, forge.reviews(pull.number)?].concat(),
            &mut later,
        )?;
        if task.stage != Stage::Done || thread.outbox.is_publishing() {
            continue;
        }
        // Whoever pushed a commit of their own sees to its failures.
        if outlet.pushed.as_ref() == Some(&pull.head_commit) {
            for failure in forge.failures(&pull.head_commit)? {
                let (key, source) = (
                    format!("{at} ci {} {}", pull.head_commit, failure.name),
                    format!("CI's job {} failed", clip(&failure.name, 200)),
                );
                let remark = Remark {
                    outlet: at,
                    source,
                    text: redact(&clip(&failure.text, MAX_COMMENT_BYTES)),
                    is_from_ci: true,
                };
                later.extend(
                    (!thread.heard.contains(&key))
                        .then_some(Event::Heard { key, what: Word::Remark(remark) }),
                );
            }
        }
        let tips = format!("{} {}", forge.branch_tip(&pull.base)?.unwrap_or_default(), pull.head_commit);
        later.extend((tips != outlet.tried).then_some(Event::TipsMoved { outlet: at, tips }));
    }

    let may_get_more = thread.outbox.is_publishing() && states.len() < links.len();
    let have_ended = !(states.is_empty() || states.contains(&PullState::Open) || may_get_more);
    if have_ended || !issue.is_open {
        events.push(Event::Ended(match states.contains(&PullState::Merged) {
            true if have_ended => "The pull request was merged.",
            false if have_ended => "The pull request was closed.",
            _ => "The issue was closed.",
        }));
        return Ok(events);
    }
    let (request, unticked) =
        (request_of(&issue), |text: &str| text.replace("[x]", "[ ]").replace("[X]", "[ ]"));
    if unticked(&request) != unticked(&task.request) {
        events.push(Event::Edited {
            request,
            is_vouched: links[0].trusts_writers() && links[0].bars(&issue.author)?.is_none(),
        });
    }
    // Trying for a conflict needs git, whose failure must not keep anything else from being heard.
    later.sort_by_key(|event| matches!(event, Event::TipsMoved { .. }));
    Ok(events.into_iter().chain(later).collect())
}

fn hear(
    link: &Link,
    thread: &Thread,
    pull_of: Option<usize>,
    comments: Vec<Comment>,
    events: &mut Vec<Event>,
) -> Result<(), AppError> {
    let mut barred = HashMap::new();
    for comment in comments {
        let key = format!("{} {}", pull_of.unwrap_or(0), comment.key);
        let (order, by) = (Order::in_comment(&comment.body), comment.author.login.clone());
        let is_feedback = pull_of.is_some() && !comment.approves && !comment.body.trim().is_empty();
        if thread.heard.contains(&key) || markdown::is_marked(&comment.body) {
            continue;
        } else if order.is_none() && !is_feedback {
            events.push(Event::Heard { key, what: Word::Ignored(None) });
            continue;
        }
        let bar = match barred.get(&comment.author) {
            Some(known) => Option::clone(known),
            None => link.bars(&comment.author)?,
        };
        barred.insert(comment.author, bar.clone());
        let what = match (bar, order) {
            (Some(why), _) => Word::Ignored(Some(why)),
            (None, Some(order)) if comment.is_plain && !comment.is_edited => {
                Word::Order { order, by, pull_of }
            }
            (None, Some(_))
                if comment.is_plain || !is_feedback || comment.body.trim_start().starts_with('/') =>
            {
                Word::Unsound { pull_of }
            }
            (None, None) if comment.is_plain && comment.is_edited && !link.trusts_writers() => {
                Word::Unsound { pull_of }
            }
            (None, _) => Word::Remark(Remark {
                outlet: pull_of.unwrap_or(0),
                source: comment.place.iter().fold(by, |by, place| format!("{by}, on {place}")),
                text: clip(&comment.body, MAX_COMMENT_BYTES).into(),
                is_from_ci: false,
            }),
        };
        events.push(Event::Heard { key, what });
    }
    Ok(())
}
