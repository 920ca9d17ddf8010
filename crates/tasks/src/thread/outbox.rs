//! What is still to be sent, in order, and when to try next.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

/// A request that was cut off may still arrive, so nobody looks for it sooner than this.
const FIRST_WAIT: SignedDuration = SignedDuration::from_secs(3);
const LONGEST_WAIT: SignedDuration = SignedDuration::from_mins(15);
/// So many take about an hour.
const MAX_TRIES: u32 = 12;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Outbox {
    pub letters: Vec<Letter>,
    /// Why nothing is sent until the user says so.
    pub stuck: Option<String>,
    due: Timestamp,
    tries: u32,
    made: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Letter {
    pub id: u64,
    pub outlet: usize,
    pub content: Content,
    /// Whether it may have arrived already.
    pub is_in_doubt: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    Comment {
        is_on_pull: bool,
        is_result: bool,
        body: String,
    },
    Status(String),
    Label(Option<String>),
    Push {
        branch: String,
        commit: String,
    },
    /// Opens one, or brings it up to date.
    Pull {
        branch: String,
        title: String,
        body: String,
        is_draft: bool,
    },
    /// Becomes a push and a pull request, if the notes live on a forge.
    Lessons,
    /// Removes the worktrees.
    Cleaning,
}

/// What kept a letter from arriving.
#[derive(Clone, Copy, Debug)]
pub enum Setback {
    Passing,
    Until(Timestamp),
    Lasting,
}

impl Content {
    pub fn tells_of_result(&self) -> bool {
        matches!(self, Self::Push { .. } | Self::Pull { .. } | Self::Comment { is_result: true, .. })
    }
}

impl Outbox {
    /// Queues something. A status or a label takes the place of one that has not been sent.
    pub fn add(&mut self, outlet: usize, content: Content) {
        let is_outdated = |letter: &&mut Letter| {
            matches!(
                (&letter.content, &content),
                (Content::Status(_), Content::Status(_)) | (Content::Label(_), Content::Label(_))
            )
        };
        match self.letters.iter_mut().find(is_outdated) {
            Some(letter) => letter.content = content,
            None => {
                self.made += 1;
                self.letters.push(Letter { id: self.made, outlet, content, is_in_doubt: false });
            }
        }
    }

    pub fn next(&self, by: Timestamp) -> Option<&Letter> {
        self.letters.first().filter(|_| self.stuck.is_none() && self.due <= by)
    }

    /// Returns whether some of a result is still on its way.
    pub fn is_publishing(&self) -> bool {
        self.letters.iter().any(|letter| letter.content.tells_of_result())
    }

    /// Notes that the first letter is about to be sent, and would be there twice if it were sent again.
    pub fn doubt(&mut self, now: Timestamp) {
        self.letters.iter_mut().take(1).for_each(|letter| letter.is_in_doubt = true);
        self.due = now.saturating_add(FIRST_WAIT).unwrap_or(now);
    }

    pub fn settle(&mut self, id: u64) {
        self.letters.retain(|letter| letter.id != id);
        (self.due, self.tries) = (Timestamp::UNIX_EPOCH, 0);
    }

    pub fn fail(&mut self, setback: Setback, cause: String, now: Timestamp) {
        self.due = match setback {
            Setback::Until(time) => time,
            Setback::Passing | Setback::Lasting => after(self.tries, now),
        };
        self.tries += 1;
        self.stuck = (matches!(setback, Setback::Lasting) || self.tries >= MAX_TRIES).then_some(cause);
    }

    /// Has it tried again, at the user's word. What is in doubt stays so.
    pub fn resume(&mut self) {
        if self.stuck.take().is_some() {
            (self.due, self.tries) = (Timestamp::UNIX_EPOCH, 0);
        }
    }

    pub fn give_up(&mut self) {
        self.letters.clear();
        self.resume();
    }

    /// Returns when to try again after some failures in a row, unless they are too many.
    pub fn retry_time(failures: u32, now: Timestamp) -> Option<Timestamp> {
        (failures < MAX_TRIES).then(|| after(failures, now))
    }
}

fn after(failures: u32, now: Timestamp) -> Timestamp {
    now.saturating_add(FIRST_WAIT.saturating_mul(1 << failures.min(10)).min(LONGEST_WAIT)).unwrap_or(now)
}
