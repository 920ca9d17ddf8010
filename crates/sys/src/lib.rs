//! Files, paths, processes and the git command. Internal: no stable interface.
//!
//! This crate holds the one door for each of those effects, and knows nothing of rules or agents.

pub mod cache;
pub mod fs;
pub mod git;
pub mod last_good;
pub mod lock;
pub mod parallel;
pub mod path;
pub mod process;
pub mod stamp;
