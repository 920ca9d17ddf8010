//! The system's sound devices.
//!
//! On each system, `Input::read` gives samples at the hearing rate, or none after a short wait, and `Output::play`
//! drains a feed until that is over.

#[cfg(any(target_os = "macos", windows))]
mod native;
#[cfg(not(any(target_os = "macos", windows)))]
mod pulse;

#[cfg(any(target_os = "macos", windows))]
pub(crate) use native::{Input, Output};
#[cfg(not(any(target_os = "macos", windows)))]
pub(crate) use pulse::{Input, Output};
