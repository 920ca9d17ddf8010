//! The printers of the settings, and the jobs that Jarvis has sent to them, which a stop must reach.

use std::io::{Read, Seek, Write};

use jarvis_body::printers::{Device, Job};
use jarvis_brief::delivery::reveal;
use jarvis_gate::Permit;
use jarvis_knowledge::Settings;
use jarvis_model::printer::Printer;
use jarvis_model::text::variant_name;
use jarvis_sys::fs::open_locked;
use serde::{Deserialize, Serialize};

use crate::{App, AppError};

/// Far more than a printer's queue holds of one person's.
const MAX_KEPT_JOBS: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct SentJob {
    pub printer: String,
    pub id: String,
}

impl App<'_> {
    pub(crate) fn printers(&self) -> Result<Vec<Printer>, AppError> {
        let (settings, problems) = self.settings_or_usual()?;
        match problems.into_iter().find(|problem| problem.is_error()) {
            _ if !settings.printers.is_empty() => Ok(settings.printers),
            Some(problem) => Err(AppError::failed(problem.to_string(), problem.cure)),
            None => Err(AppError::failed(
                format!("{}no printer is set up", crate::error::UNAVAILABLE),
                format!(
                    "put [printers.NAME] with a kind and a url in {}",
                    self.short(&self.base.settings_file())
                ),
            )),
        }
    }

    pub(crate) fn device(&self, printer: &Printer) -> Result<Device, AppError> {
        let key = printer.key.as_ref().map(|key| reveal(key, &self.world.variables)).transpose();
        let lacking = |error| {
            AppError::failed(
                format!("{} has no key: {error}", printer.name),
                "check its table in the settings",
            )
        };
        Ok(Device::new(printer, &Settings::load(&self.base).0.allowed_hosts, key.map_err(lacking)?)?)
    }

    /// Returns the jobs that were sent and not seen to end, oldest first.
    pub(crate) fn sent_jobs(&self) -> Vec<SentJob> {
        let is_kept = self.assistant_folder().join("printing.json").exists();
        is_kept.then(|| self.change_sent_jobs(|_| {}).ok()).flatten().unwrap_or_default()
    }

    /// Keeps a job for as long as it has not ended.
    pub(crate) fn follow_job(&self, job: &Job) -> std::io::Result<()> {
        let sent = SentJob { printer: job.printer.clone(), id: job.id.clone() };
        let change = |jobs: &mut Vec<SentJob>| {
            jobs.retain(|other| *other != sent);
            jobs.extend((!job.state.has_ended()).then_some(sent));
            jobs.drain(..jobs.len().saturating_sub(MAX_KEPT_JOBS));
        };
        self.change_sent_jobs(change).map(drop)
    }

    /// Cancels each paper job and pauses each 3D one, and returns what the printers then said.
    pub(crate) fn halt_printing(&self, permit: &Permit) -> Vec<String> {
        let jobs = self.sent_jobs();
        let mut names: Vec<_> = jobs.iter().map(|job| job.printer.as_str()).collect();
        names.sort_unstable();
        names.dedup();
        let halt_at = |name: &str| {
            let printer = self.printers()?.into_iter().find(|printer| printer.name == name);
            let device = self.device(
                &printer.ok_or_else(|| AppError::failed("it is no longer in the settings", "put it back"))?,
            )?;
            let mut notes = Vec::new();
            // The newest goes first, or it would start when the one before it is cancelled.
            for sent in jobs.iter().rev().filter(|job| job.printer == name) {
                let job = device.halt_job(permit, &sent.id)?;
                self.follow_job(&job)?;
                let is_news = !["completed", "unknown"].contains(&variant_name(&job.state).as_str());
                notes.extend(
                    is_news.then(|| format!("The job {} on {name} is {}.", job.id, variant_name(&job.state))),
                );
            }
            Ok::<_, AppError>(notes)
        };
        // A printer that does not answer must not hold up another.
        std::thread::scope(|threads| {
            let halting: Vec<_> = names.iter().map(|name| (name, threads.spawn(|| halt_at(name)))).collect();
            let notes = halting.into_iter().flat_map(|(name, thread)| match thread.join() {
                Ok(Ok(notes)) => notes,
                Ok(Err(error)) => vec![format!("{name} may still be printing: {}.", error.with_hint())],
                Err(_) => vec![format!("{name} may still be printing.")],
            });
            notes.collect()
        })
    }

    fn change_sent_jobs(&self, change: impl FnOnce(&mut Vec<SentJob>)) -> std::io::Result<Vec<SentJob>> {
        let (mut file, mut old) = (open_locked(&self.assistant_folder().join("printing.json"))?, Vec::new());
        file.read_to_end(&mut old)?;
        let mut jobs: Vec<SentJob> = serde_json::from_slice(&old).unwrap_or_default();
        change(&mut jobs);
        let new = serde_json::to_vec(&jobs)?;
        if new != old {
            file.rewind()?;
            file.write_all(&new)?;
            file.set_len(new.len() as u64)?;
        }
        Ok(jobs)
    }
}
