//! Which version of a handoff each session has read, so that none replaces one that it has not seen.

use jarvis_memory::handoff::Handoff;
use jarvis_model::Digest;

use crate::App;

/// Stands for whichever session was last given the handoff at its start.
const LATEST_START: &str = "(latest start)";

impl App<'_> {
    /// Notes that a session has the handoff as it now is. The empty session is a person's terminal.
    pub(crate) fn note_read(&self, handoff: &Handoff, session: &str) {
        if let Ok((mut scratch, _)) = self.store.scratch::<String>(&key(handoff, session)) {
            let _ = scratch.save(&handoff.version().unwrap_or_default());
        }
    }

    pub(crate) fn note_delivered(&self, handoff: &Handoff, session: &str) {
        [session, LATEST_START].into_iter().for_each(|session| self.note_read(handoff, session));
    }

    pub(crate) fn last_read(&self, handoff: &Handoff, session: &str) -> Option<String> {
        self.store.peek(&key(handoff, session))
    }

    /// An agent that does not tell its shell the session's ID is taken for the session that started last.
    pub(crate) fn has_read(&self, handoff: &Handoff, session: &str) -> bool {
        let (own, version) = (self.last_read(handoff, session), handoff.version());
        let is_unknown = session.is_empty() || own.is_none();
        version.is_none()
            || own == version
            || (is_unknown && self.last_read(handoff, LATEST_START) == version)
    }

    /// Takes a client that has just connected to have the handoff that its session was given.
    pub fn note_client_start(&self) {
        let scopes = self.load_scopes();
        if let Some(handoff) =
            Handoff::at(&scopes.locate(&self.world.folder)).ok().filter(|_| self.has_base())
        {
            self.note_read(&handoff, &self.caller().session);
        }
    }
}

fn key(handoff: &Handoff, session: &str) -> Digest {
    Digest::of(["handoff", &handoff.file.to_string_lossy(), session])
}
