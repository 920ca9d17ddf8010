//! `jarvis budget`.
