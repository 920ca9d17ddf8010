//! Carrying a wave from its goal to its handoff.
//!
//! A [`Foreman`] holds one wave, and has ordinary workers move its tasks. It stores each step after its effect, and
//! each effect has an origin by which it is made only once, so a crash at any point is only a pause.

mod approval;
mod crew;
mod foreman;
mod handoff;
mod leading;
mod staffing;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub(crate) use approval::proposal;
pub(crate) use foreman::Foreman;
use jarvis_store::{Choice, Table};
use jarvis_tasks::Task;
use jarvis_tasks::wave::Wave;
pub(crate) use staffing::{Staffing, require_agent, staff};

use crate::queueing::number_of;
use crate::{App, AppError};

/// Hears what happens in a wave, from any thread.
pub(crate) type Say<'s> = &'s (dyn Fn(&str) + Sync);

impl App<'_> {
    pub(crate) fn waves(&self, choice: Choice) -> Result<Vec<Wave>, AppError> {
        let records = self.store.records::<Wave>(Table::Waves, choice)?;
        let hidden = if records.is_empty() { Vec::new() } else { self.hidden_projects() };
        let visible = records
            .into_iter()
            .filter(|(_, wave)| wave.repo.project.as_ref().is_none_or(|own| !hidden.contains(own)));
        Ok(visible.map(|(id, wave)| Wave { id, ..wave }).collect())
    }

    pub(crate) fn wave(&self, id: &str) -> Result<Wave, AppError> {
        let id = number_of(id, 'W', "wave")?;
        let found = self.waves(Choice::One(id))?.pop();
        found.ok_or_else(|| {
            AppError::failed(format!("there is no wave W{id}"), "`jarvis wave list` shows them")
        })
    }

    /// Returns the tasks that a wave has or rests on.
    pub(crate) fn tasks_of(&self, wave: &Wave) -> Result<BTreeMap<i64, Task>, AppError> {
        let ids = Vec::from_iter(wave.task_ids());
        let records = self.store.records::<Task>(Table::Tasks, Choice::Among(&ids))?;
        Ok(records.into_iter().map(|(id, task)| (id, Task { id, ..task })).collect())
    }

    pub(crate) fn is_wave_in_hand(&self, id: i64) -> bool {
        jarvis_sys::lock::is_claimed(&self.wave_file(id, "owner"))
    }

    fn wave_file(&self, id: i64, name: &str) -> PathBuf {
        self.base.state().join("waves").join(id.to_string()).join(name)
    }

    /// Stores a record unless one has its origin already, and returns the ID of whichever stands.
    fn record_once(
        &self,
        table: Table,
        origin: &str,
        record: &impl serde::Serialize,
    ) -> Result<i64, AppError> {
        self.store.add_once(table, origin, record, self.now())?;
        let found = self.store.records::<serde::de::IgnoredAny>(table, Choice::OfOrigin(origin))?.pop();
        Ok(found.ok_or_else(|| std::io::Error::other("a record that was just stored is gone"))?.0)
    }
}
