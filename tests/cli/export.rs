//! `jarvis export`.
