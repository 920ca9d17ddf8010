//! Voice: the engines, the loop that listens, and what other processes may know of it.

#[cfg(not(feature = "voice"))]
mod absent;
#[cfg(feature = "voice")]
mod attention;
#[cfg(feature = "voice")]
mod engines;
#[cfg(feature = "voice")]
mod floor;
#[cfg(feature = "voice")]
mod live;
#[cfg(feature = "voice")]
mod mouth;
#[cfg(feature = "voice")]
mod recorded;

use std::path::PathBuf;

#[cfg(not(feature = "voice"))]
pub use absent::run_conversation;
#[cfg(not(feature = "voice"))]
pub(crate) use absent::{hear_recording, listen, say};
#[cfg(feature = "voice")]
pub(crate) use engines::Engines;
use jarvis_supervisor::Stage;
use jarvis_sys::fs::{read_text, replace_derived};
use jarvis_sys::lock::is_claimed;
#[cfg(feature = "voice")]
pub(crate) use live::listen;
#[cfg(feature = "voice")]
pub use live::run_conversation;
#[cfg(feature = "voice")]
pub(crate) use recorded::{hear_recording, say};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::App;

/// The argument with which the binary becomes the conversation of `jarvis serve`. The base follows.
pub const CONVERSATION_ARGUMENT: &str = "--serve-conversation";

/// How the loop that listens stands.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct VoiceState {
    pub activity: Activity,
    /// Whether no microphone may be opened.
    pub muted: bool,
    /// The last thing that was said to Jarvis.
    pub heard: Option<String>,
    /// `audio`, `speech` and `listening`.
    pub stages: Vec<Stage>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "VoiceActivity")]
pub enum Activity {
    /// No microphone is open.
    #[default]
    Off,
    Listening,
    Thinking,
    Speaking,
}

impl App<'_> {
    pub(crate) fn voice_state(&self) -> VoiceState {
        let stored = || serde_json::from_str(&read_text(&self.voice_file("now.json"), 1 << 20).ok()?).ok();
        let state = is_claimed(&self.voice_file("listener")).then(stored).flatten().unwrap_or_default();
        VoiceState { muted: self.is_muted(), ..state }
    }

    pub(crate) fn is_muted(&self) -> bool {
        self.voice_file("muted").exists()
    }

    pub(crate) fn set_muted(&self, is_muted: bool) -> std::io::Result<()> {
        let flag = self.voice_file("muted");
        jarvis_sys::fs::create_private_folder(&self.base.state())?;
        if is_muted {
            replace_derived(&flag, "")
        } else {
            jarvis_sys::fs::optional(fs_err::remove_file(flag)).map(drop)
        }
    }

    fn voice_file(&self, name: &str) -> PathBuf {
        self.base.state().join("voice").join(name)
    }
}
