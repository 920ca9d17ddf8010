//! Fixtures for Jarvis's tests. Not shipped.
#![allow(clippy::unwrap_used, reason = "a fixture that cannot be set up fails its test")]

pub mod assistant;
pub mod forge;
mod home;
pub mod large_base;
pub mod model;
mod permit;
pub mod provider;
pub mod served;
pub mod stand_in;

pub use home::{Home, Ran};
pub use permit::permit;
