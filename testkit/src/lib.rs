//! Fixtures for Jarvis's tests. Not shipped.

pub mod model;
