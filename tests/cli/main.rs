//! Tests of the built binary, each in a temporary home with a cleared environment.
#![cfg(unix)]
#![allow(clippy::unwrap_used, reason = "a fixture that cannot be set up fails its test")]

mod approvals;
mod ask;
mod base;
mod brief;
mod budget;
mod cases;
mod connect;
mod context;
mod cost;
mod crashes;
mod delivery;
mod disk;
mod experiments;
mod export;
mod files;
mod fixtures;
mod guard;
mod handoff;
mod import;
mod inbox;
mod init;
mod lint;
mod log;
mod manual;
mod mcp;
mod missions;
mod notes;
mod policy;
mod probe;
mod progress;
mod projects;
mod queue;
mod released;
mod repository;
mod roles;
mod rules;
mod sandbox;
mod search;
mod serve;
mod skills;
mod stop;
mod tasks;
mod verify;
#[cfg(feature = "voice")]
mod voice;
