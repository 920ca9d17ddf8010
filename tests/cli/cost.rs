//! `jarvis cost`.
