//! Issues and pull requests on GitHub and Gitea. Internal: no stable interface.
//!
//! This crate knows nothing of tasks. It sends each write once: whether to send it again is the caller's choice.
//! It has no call that merges or closes anything.

mod address;
mod client;
mod issues;
mod labels;
pub mod markdown;
mod order;
mod pulls;

use std::sync::Arc;

pub use address::{Address, AddressError, IssueLink};
pub use client::{Client, ForgeError};
pub use issues::{Comment, Issue, Labelling, Person};
pub use order::Order;
pub use pulls::{Failure, NewPull, Pull, PullState};

/// One repository on one forge.
#[derive(Clone)]
pub struct Forge {
    pub address: Address,
    pub client: Arc<Client>,
}

type Outcome<T> = Result<T, ForgeError>;

impl Forge {
    fn url(&self, rest: impl std::fmt::Display) -> String {
        format!("{}/repos/{}{rest}", self.address.api, self.address.repo)
    }
}

fn text(value: &serde_json::Value) -> String {
    value.as_str().unwrap_or_default().into()
}

/// Returns a name as one part of a URL.
fn encoded(name: &str) -> String {
    const ESCAPED: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    percent_encoding::utf8_percent_encode(name, ESCAPED).to_string()
}
