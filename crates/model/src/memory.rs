//! How freely notes are kept.

use schemars::JsonSchema;
use serde::Serialize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum MemoryMode {
    /// No note is written or removed. Those that there are still reach agents.
    Off,
    /// An agent's note needs the user's yes.
    #[default]
    OnRequest,
    /// Agents keep decisions by themselves.
    Auto,
}

impl MemoryMode {
    pub fn from_name(name: &str) -> Option<Self> {
        match name.to_lowercase().replace(['_', ' '], "-").as_str() {
            "off" => Some(Self::Off),
            "on-request" => Some(Self::OnRequest),
            "auto" => Some(Self::Auto),
            _ => None,
        }
    }
}
