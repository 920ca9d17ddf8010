//! The base: its scopes, rules and routing, and every change to it. Internal: no stable interface.
//!
//! This crate knows nothing of agents, policy or the ledger. Reading never fails on a bad file:
//! it returns what loaded, and a problem for each thing that did not.

mod base;
mod catalogue;
mod chain;
mod change;
mod document;
mod edit;
mod error;
mod library;
mod lint;
mod modules;
mod outside;
mod role;
mod scope;
mod selection;
mod settings;
mod sync;
mod toml_edits;

pub use base::{Base, Presence};
pub use chain::{Chain, Link, Topic};
pub use change::{Change, Saved};
pub use document::{Document, Field, Glob, Origin, Rule};
pub use edit::{NewProject, NewRule, SETUP_SKILL, Setup};
pub use error::KnowledgeError;
pub use library::Library;
pub use lint::{dead_routes, lint};
pub use modules::{Module, ModuleFile, ModuleFileOutcome, ModuleState};
pub use outside::overrides_among;
pub use role::Role;
pub use scope::{CORE, Kind, Location, Scope, Scopes, Source};
pub use selection::{Item, Selection, Why};
pub use settings::{Answers, BriefSettings, Settings};
pub use sync::{Synced, Versions};

/// The largest rule file, card or settings file.
pub const MAX_FILE_BYTES: u64 = 1 << 20;
