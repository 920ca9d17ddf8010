//! Which version of a handoff each session has read, so that none replaces one that it has not seen.
//!
//! An MCP server and Gemini CLI's shell do not know their session. The hook does, and so it vouches for the session
//! just before such a call, and afterwards credits it with what the call has read.

use jarvis_memory::handoff::Handoff;
use jarvis_model::Digest;

use crate::App;

const VOUCHED: &str = "(vouched)";
const UNCREDITED: &str = "(uncredited)";
/// Stands in for a caller that has read nothing itself, and whose session nobody knows.
const LATEST_START: &str = "(latest start)";

impl App<'_> {
    pub(crate) fn note_read_by_caller(&self, handoff: &Handoff) {
        for reader in [&self.caller().session, UNCREDITED] {
            self.note(handoff, reader, Some(version(handoff)));
        }
    }

    pub(crate) fn note_delivered(&self, handoff: &Handoff, session: &str) {
        [session, LATEST_START]
            .into_iter()
            .for_each(|reader| self.note(handoff, reader, Some(version(handoff))));
    }

    pub(crate) fn vouch_for(&self, handoff: &Handoff, session: &str) {
        self.note(handoff, VOUCHED, self.last_read(handoff, session));
        self.note(handoff, UNCREDITED, None);
    }

    pub(crate) fn credit(&self, handoff: &Handoff, session: &str) {
        self.note(
            handoff,
            session,
            self.last_read(handoff, UNCREDITED).or_else(|| self.last_read(handoff, session)),
        );
        self.note(handoff, VOUCHED, None);
    }

    /// The empty session is a terminal's.
    pub(crate) fn last_read(&self, handoff: &Handoff, session: &str) -> Option<String> {
        self.store.peek::<Option<String>>(&key(handoff, session)).flatten()
    }

    pub(crate) fn has_caller_read(&self, handoff: &Handoff) -> bool {
        let session = self.caller().session;
        let is_unknown = self.client.is_some() || session.is_empty();
        let vouched = self.last_read(handoff, VOUCHED).filter(|_| is_unknown);
        let by_default = || self.last_read(handoff, LATEST_START).filter(|_| session.is_empty());
        let read = vouched.or_else(|| self.last_read(handoff, &session)).or_else(by_default);
        handoff.version().is_none() || read == handoff.version()
    }

    fn note(&self, handoff: &Handoff, reader: &str, version: Option<String>) {
        if let Ok((mut scratch, _)) = self.store.scratch::<Option<String>>(&key(handoff, reader)) {
            let _ = scratch.save(&version);
        }
    }
}

fn version(handoff: &Handoff) -> String {
    handoff.version().unwrap_or_default()
}

fn key(handoff: &Handoff, reader: &str) -> Digest {
    Digest::of(["handoff", &handoff.file.to_string_lossy(), reader])
}
