//! Planning changes to the base. Nothing here writes: each function returns a [`crate::Change`].

mod project;
mod rule;
mod setup;

pub use project::NewProject;
pub use rule::NewRule;
pub use setup::{SETUP_SKILL, Setup};

/// Returns text as a TOML string.
fn quoted(text: &str) -> String {
    toml_edit::Value::from(text).to_string()
}

/// Returns text as a name for a file or a scope: lowercase words joined by hyphens.
fn slug(text: &str) -> String {
    let lowercase = text.to_lowercase();
    let words: Vec<_> =
        lowercase.split(|character: char| !character.is_alphanumeric() && character != '_').collect();
    let joined = words.into_iter().filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    joined[..joined.floor_char_boundary(48)].trim_matches(['-', '_']).into()
}
