//! The assistant's reasoning: lanes, references, the prompt, and the record of a conversation.
//! Internal: no stable interface.
//!
//! This crate runs no command and calls no model. Nothing here is what keeps a user safe: the gate does that.

mod claims;
mod conversation;
mod lane;
pub mod prompt;
pub mod reference;
mod speech;
mod words;

pub use claims::Sieve;
pub use conversation::{Conversation, Item, ItemKind, Journal, Pending, Step, StepStatus, Turn};
pub use jarvis_model::Reflex;
pub use lane::{Lane, Reading};
pub use speech::{Narrator, is_echo};
