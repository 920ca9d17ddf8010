//! Tests of the built binary, each in a temporary home with a cleared environment.
#![cfg(unix)]
#![allow(clippy::unwrap_used, reason = "a fixture that cannot be set up fails its test")]

mod approvals;
mod base;
mod budget;
mod cases;
mod connect;
mod context;
mod cost;
mod delivery;
mod export;
mod fixtures;
mod guard;
mod import;
mod init;
mod lint;
mod log;
mod policy;
mod projects;
mod repository;
mod roles;
mod rules;
mod stop;
mod verify;
