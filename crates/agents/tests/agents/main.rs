//! Tests of the crate's interface, in one binary.
#![cfg(test)]

mod connect;
mod fixture;
mod hook;
mod project;
mod round_trip;
mod subagents;
#[cfg(unix)]
mod trust;
