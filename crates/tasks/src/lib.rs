//! A task: its record and how that moves, its worktrees, and the evidence that it is judged by. Also waves and missions.
//! Internal: no stable interface.
//!
//! This crate knows no scope, policy, agent's format or sandbox. It is told what happened, and says what comes next.

pub mod answer;
mod desk;
pub mod evidence;
mod flow;
pub mod inspection;
pub mod mission;
mod post;
pub mod prompt;
mod repository;
mod standing;
mod task;
mod terms;
pub mod thread;
pub mod wave;

pub use desk::{Claim, Desk};
pub use flow::Ending;
pub use post::{Place, Post};
pub use repository::{Remote, Repository, RepositoryError, Snapshot, Worktree};
pub use task::{
    Attempt, Cue, End, Hold, HoldKind, Lesson, LessonState, Litter, Purpose, Repo, Site, Stage, Task,
};
pub use terms::Terms;
