//! Fixtures for Jarvis's tests. Not shipped.
