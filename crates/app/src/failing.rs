//! The checks that failed when they last ran.

use std::collections::HashSet;
use std::ops::ControlFlow;

use jarvis_model::{CheckStatus, Entry, Happening};
use jarvis_store::{Span, StoreError};

use crate::App;

impl App<'_> {
    /// Returns the entry of each that the briefing counts as a blocker, with the rules that rest on it.
    pub(crate) fn failing_checks(&self) -> Result<Vec<(Entry, Vec<String>)>, StoreError> {
        let since = self.now().checked_sub(jarvis_brief::BLOCKED_FOR).ok();
        let (mut seen, mut failing) = (HashSet::new(), Vec::new());
        self.store.visit_entries(
            Span { since, hint: "\"kind\":\"check\"", ..Span::default() },
            self.now(),
            |entry| {
                if let Happening::Check { rules, status } = entry.happening.clone()
                    && entry.session.is_none()
                    && seen.insert((entry.project.clone(), entry.summary.clone()))
                    && status == CheckStatus::NotMet
                {
                    failing.push((entry, rules));
                }
                ControlFlow::Continue(())
            },
        )?;
        Ok(failing)
    }
}
