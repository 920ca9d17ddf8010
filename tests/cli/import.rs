//! `jarvis import`.
