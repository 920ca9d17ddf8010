//! Logs that are built here, line by line, and what must be counted from them.
#![allow(clippy::unwrap_used, reason = "a fixture that cannot be set up fails its test")]

mod any_format;
mod claude;
mod codex;
mod fixtures;
mod gemini;
mod habits;
mod history;
mod prices;
mod profile;
mod properties;
