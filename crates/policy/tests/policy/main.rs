//! Tests through the crate's public interface. Every command in them is a string and is never run.
#![cfg(unix)]
#![allow(clippy::unwrap_used)]

mod effects;
mod files;
mod fixture;
mod layers;
mod limits;
mod properties;
mod roles;
mod verdicts;
