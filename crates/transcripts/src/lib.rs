//! Agents' logs → calls, their cost, and what caused it. Internal: no stable interface.
//!
//! The work runs in four steps, and only the last knows of prices:
//!
//! 1. [`logs`] finds the files, [`lines`] streams them, and [`json`] picks values out of a line.
//! 2. Each agent's module turns a line into facts without looking at any other line. So a file can be read in
//!    pieces, in parallel or over many runs, and [`History`] can keep the facts after the file is gone.
//! 3. [`Activity`] replays all the facts, and settles which lines are one call and which context each belongs to.
//! 4. [`report::Report`] prices the calls, and adds them up.
//!
//! A briefing reads only a few logs, through [`sessions`], and adds to their facts the [`story`] of what was said.
//!
//! This crate is handed the agents' folders. It knows nothing of the base, and never changes a log.

mod activity;
mod claude;
mod codex;
mod facts;
mod gemini;
mod history;
pub mod json;
pub mod lines;
pub mod logs;
mod prices;
mod reading;
pub mod report;
pub mod sessions;
mod spending;
pub mod story;
mod tokens;
mod tools;

pub use activity::Activity;
pub use history::History;
use jarvis_sys::parallel;
pub use prices::Prices;
pub use reading::latest_context;
pub use spending::Spending;
pub use tokens::Tokens;
