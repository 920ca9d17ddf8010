//! An experiment's fixed terms, the trial that measures its candidates, and their verdicts.
//! Internal: no stable interface.
//!
//! This crate does no I/O. A trial is handed a [`trial::Bench`] that runs its commands, and knows no queue or sandbox.

mod fixing;
mod metric;
mod record;
pub mod statistics;
pub mod trial;
pub mod verdict;

pub use fixing::{Fixing, Standing};
pub use metric::Metric;
pub use record::{Candidate, Experiment, Finding, Run, Scenario, Terms};
