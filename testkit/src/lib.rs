//! Fixtures for Jarvis's tests. Not shipped.
#![allow(clippy::unwrap_used, reason = "a fixture that cannot be set up fails its test")]
#![expect(clippy::disallowed_methods, reason = "fixtures stand outside the product's doors")]

pub mod assistant;
pub mod forge;
mod home;
pub mod interface;
pub mod large_base;
pub mod model;
mod permit;
pub mod provider;
mod sample;
pub mod served;
pub mod stand_in;

pub use home::{Home, Ran};
pub use permit::permit;

/// Returns whether tests are to write the generated pages and snapshots, and not only compare them.
pub fn is_updating() -> bool {
    std::env::var_os("UPDATE_DOCS").is_some()
}
