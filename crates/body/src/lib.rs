//! What Jarvis can do outside itself: files, applications, windows, the browser and printers.
//! Internal: no stable interface.
//!
//! This crate knows nothing of models, grants or settings files. Each act takes a `Permit`, and returns what it observed afterwards.

pub mod apps;
pub mod browser;
mod error;
pub mod files;
#[cfg(test)]
mod fixtures;
pub mod printers;
mod screenshot;
mod variables;
mod wait;
pub mod windows;

pub use error::{BodyError, Halt};
pub use screenshot::Screenshot;
pub use variables::Variables;
