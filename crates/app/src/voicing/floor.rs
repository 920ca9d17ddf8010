//! Sound in the room that is Jarvis's own or already has a listener: `jarvis say`, and the HUD's push-to-talk.

use std::time::{Duration, SystemTime};

use jarvis_sys::fs::{create_private_folder, read_text, replace_derived};
use serde::{Deserialize, Serialize};

use crate::App;

/// An utterance is whole only some time after its last sound.
const TAIL: Duration = Duration::from_secs(2);

/// While it is held, the loop that listens takes nothing but a stop from the room.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Floor {
    until: SystemTime,
    /// Whether what is spoken would itself be heard as a stop.
    pub says_stop: bool,
}

impl App<'_> {
    pub(super) fn floor(&self) -> Option<Floor> {
        let floor: Floor =
            serde_json::from_str(&read_text(&self.voice_file("floor.json"), 1 << 10).ok()?).ok()?;
        (SystemTime::now() < floor.until + TAIL).then_some(floor)
    }

    /// Holds it from now on, in place of any earlier hold. Speech goes on even if that cannot be noted.
    pub(super) fn hold_floor(&self, time: Duration, says_stop: bool) {
        let floor = Floor { until: SystemTime::now() + time, says_stop };
        if self.keeps_state() && create_private_folder(&self.base.state()).is_ok() {
            let _ = replace_derived(
                &self.voice_file("floor.json"),
                serde_json::to_vec(&floor).unwrap_or_default(),
            );
        }
    }

    /// Holds it for a sound that is played after those which it is held for.
    pub(super) fn extend_floor(&self, time: Duration, says_stop: bool) {
        let floor = self.floor();
        let left = floor.and_then(|floor| floor.until.duration_since(SystemTime::now()).ok());
        self.hold_floor(
            left.unwrap_or_default() + time,
            says_stop || floor.is_some_and(|floor| floor.says_stop),
        );
    }
}
