//! Hearing and speaking: sound, the models and devices for it, and words for the ear. Internal: no stable interface.
//!
//! This crate never knows what a request means or who answers it, and it stores no sound.

mod device;
mod echo;
mod engine;
mod error;
mod heard;
mod microphone;
pub mod models;
mod segmenter;
mod sound;
mod speakers;
mod wording;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use engine::{Surroundings, Synthesizer, Transcriber};
pub use error::VoiceError;
pub use heard::{Heard, Stop};
use jarvis_model::text::is_among;
pub use microphone::Microphone;
pub use segmenter::{Event, utterances};
pub use sound::{MAX_WAV_BYTES, Sound};
pub use speakers::Speakers;
pub use wording::{Wording, for_the_ear};

/// Says whether a call is to end now. It is asked every few milliseconds.
pub type Halt<'a> = &'a (dyn Fn() -> bool + Sync);

type Result<T, E = VoiceError> = std::result::Result<T, E>;

/// The samples a second at which sound is listened to.
pub const HEARING_RATE: u32 = 16_000;

/// Locks state that stays usable even if a thread died while holding it.
fn locked<T>(state: &Mutex<T>) -> MutexGuard<'_, T> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}
