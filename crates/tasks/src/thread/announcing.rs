//! Working out, from a task's state alone, what its forge has not yet been told.

use jarvis_forge::PullState;
use jarvis_model::{Digest, Outcome};
use serde::{Deserialize, Serialize};

use super::{Content, Thread, pages};
use crate::{HoldKind, Stage, Task};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Told {
    plans: u32,
    hold: Option<String>,
    result: bool,
    status: String,
    label: Option<String>,
}

impl Told {
    pub fn is_nothing(&self) -> bool {
        self.status.is_empty()
    }
}

impl Task {
    /// Queues whatever is news. It is called before each write of the task, and a second call adds nothing.
    pub fn announce(&mut self) {
        if self.stage == Stage::Cancelled {
            self.leave_forge("It was cancelled.");
        }
        let Some(mut thread) = self.thread.take_if(|thread| !thread.is_deleted) else { return };
        if thread.end.is_none() {
            self.announce_events(&mut thread);
        }
        let status = pages::status(self, &thread);
        let (digest, label) = (
            Digest::of([&status]).to_string(),
            self.phase(&thread).map(|phase| format!("{}:{phase}", thread.label)),
        );
        if std::mem::replace(&mut thread.told.status, digest.clone()) != digest {
            thread.outbox.add(0, Content::Status(status));
        }
        if std::mem::replace(&mut thread.told.label, label.clone()) != label {
            thread.outbox.add(0, Content::Label(label));
        }
        self.thread = Some(thread);
    }

    fn announce_events(&self, thread: &mut Thread) {
        let talk =
            thread.outlets.iter().take(self.repos.len()).position(|outlet| outlet.open_pull().is_some());
        if self.stage == Stage::Planned
            && std::mem::replace(&mut thread.told.plans, self.plans_made) != self.plans_made
        {
            thread.say(talk, pages::plan(self, thread));
        }
        // An edit of the status notifies nobody. Whoever stopped it or took it over knows of that.
        let is_untold = |kind| !matches!(kind, HoldKind::Questions | HoldKind::Stopped | HoldKind::ByHand);
        let hold = self.hold.as_ref().filter(|hold| hold.kind.needs_user() && is_untold(hold.kind));
        let key = hold.map(|hold| Digest::of([&hold.reason, &self.attempts.len().to_string()]).to_string());
        if let Some(hold) = hold.filter(|_| thread.told.hold != key) {
            thread.say(talk, pages::hold(self, hold));
        }
        thread.told.hold = key;
        let is_done = self.stage == Stage::Done;
        if !std::mem::replace(&mut thread.told.result, is_done) && is_done {
            self.announce_result(thread, talk);
        }
        if is_done && !thread.outbox.is_publishing() {
            thread.answering.clear();
        }
    }

    fn announce_result(&self, thread: &mut Thread, talk: Option<usize>) {
        let (branch, mut pulls) = (self.branch.clone().unwrap_or_default(), Vec::new());
        for (at, repo) in self.repos.iter().enumerate() {
            let outlet = &thread.outlets[at];
            let has_ended = outlet.pull.is_some() && outlet.open_pull().is_none();
            let Some(commit) = repo.tip.clone().filter(|tip| *tip != repo.base && !has_ended) else {
                continue;
            };
            let (title, body) = (pages::title(self), pages::pull(self, thread));
            pulls.push((
                at,
                Content::Pull {
                    branch: branch.clone(),
                    title,
                    body,
                    is_draft: self.outcome() != Some(Outcome::Completed),
                },
            ));
            if outlet.pushed.as_ref() != Some(&commit) {
                thread.outbox.add(at, Content::Push { branch: branch.clone(), commit });
            }
        }
        // The earlier ones learn of the later ones in a second round.
        let second_round = pulls.iter().take(pulls.len().saturating_sub(1));
        pulls.iter().chain(second_round).for_each(|(at, pull)| thread.outbox.add(*at, pull.clone()));
        if talk.is_some() || pulls.is_empty() {
            let asked_in = thread.answering.first().map(|remark| remark.outlet);
            let (pull_of, body) = (asked_in.or(talk), pages::reply(self, thread));
            thread.outbox.add(
                pull_of.unwrap_or(0),
                Content::Comment { is_on_pull: pull_of.is_some(), is_result: true, body },
            );
        }
        if self.proposed_lessons() > 0 {
            thread.outbox.add(0, Content::Lessons);
        }
    }

    /// Returns the word of its label.
    fn phase(&self, thread: &Thread) -> Option<&'static str> {
        let mut pulls = thread.outlets.iter().take(self.repos.len()).flat_map(|outlet| &outlet.pull);
        Some(match self.stage {
            _ if thread.end.is_some() => {
                return pulls.any(|pull| pull.state == PullState::Merged).then_some("done");
            }
            _ if self.outcome() == Some(Outcome::Blocked) => "blocked",
            Stage::Planning => "planning",
            Stage::Planned => "needs-approval",
            Stage::Done if pulls.next().is_some() => "in-review",
            Stage::Done if !thread.outbox.is_publishing() => "blocked",
            _ => "working",
        })
    }
}
