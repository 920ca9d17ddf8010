//! Skills, the places where agents find them, and the inbox. Internal: no stable interface.
//!
//! This crate runs no check and asks for no approval. It reads, plans, and carries out a plan that it is handed.

mod bundle;
pub mod import;
pub mod inbox;
mod provenance;
mod shelf;
mod skill;
pub mod sync;

pub use bundle::{Bundle, File, LeftOut};
use jarvis_knowledge::KnowledgeError;
pub use provenance::Provenance;
pub use shelf::Shelves;
pub use skill::{Skill, Step, is_valid_name};

/// The folder of a scope, a module or an agent that holds skills.
pub const FOLDER: &str = "skills";
pub const MAIN_FILE: &str = "SKILL.md";

fn refused(message: impl Into<String>, hint: impl Into<String>) -> KnowledgeError {
    KnowledgeError::Refused { message: message.into(), hint: hint.into() }
}

fn name_of(path: &std::path::Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}
