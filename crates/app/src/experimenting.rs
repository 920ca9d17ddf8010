//! Carrying an experiment's candidates from their branches, through the queue, into its record.

mod entry;
mod packing;

use jarvis_experiments::Experiment;
use jarvis_queue::{Ending, Stream, Ticket};
use jarvis_store::{Choice, Table};
use jarvis_sys::fs::{open_locked, read_text};
use jarvis_tasks::{Repo, Repository};

pub(crate) use entry::{Entry, enter};
pub(crate) use packing::launch;

use crate::queueing::{FINDINGS, Findings, number_of};
use crate::{App, AppError};

const MAX_FINDINGS_BYTES: u64 = 64 << 20;

impl App<'_> {
    /// Returns some experiments, with all that their runs have found by now.
    pub(crate) fn experiments(&self, choice: Choice) -> Result<Vec<Experiment>, AppError> {
        let (records, hidden) =
            (self.store.records::<Experiment>(Table::Experiments, choice)?, self.hidden_projects());
        let visible = records
            .into_iter()
            .filter(|(_, own)| own.project.as_ref().is_none_or(|project| !hidden.contains(project)));
        visible.map(|(id, experiment)| self.settled(Experiment { id, ..experiment })).collect()
    }

    pub(crate) fn experiment(&self, id: &str) -> Result<Experiment, AppError> {
        let id = number_of(id, 'E', "experiment")?;
        self.experiments(Choice::One(id))?.pop().ok_or_else(|| {
            AppError::failed(format!("there is no experiment E{id}"), "`jarvis experiment show` lists them")
        })
    }

    /// Changes an experiment's record, while no other process can.
    pub(crate) fn change_experiment<T>(
        &self,
        id: i64,
        change: impl FnOnce(&mut Experiment) -> Result<T, AppError>,
    ) -> Result<(Experiment, T), AppError> {
        let _lock = open_locked(&self.base.state().join("experiments").join(id.to_string()))?;
        let mut experiment = self.experiment(&id.to_string())?;
        let result = change(&mut experiment)?;
        self.store.save(Table::Experiments, id, &experiment, experiment.open_run().is_some(), self.now())?;
        Ok((experiment, result))
    }

    /// Stores what a ticket found, if it is an experiment's, so that this outlasts the ticket's files.
    pub(crate) fn settle_experiment_of(&self, ticket: i64) -> Result<(), AppError> {
        let open = self.store.records::<Experiment>(Table::Experiments, Choice::Open)?;
        let own = open.iter().find(|(_, experiment)| experiment.runs.iter().any(|run| run.ticket == ticket));
        own.map_or(Ok(()), |(id, _)| self.change_experiment(*id, |_| Ok(())).map(drop))
    }

    fn settled(&self, mut experiment: Experiment) -> Result<Experiment, AppError> {
        let Some(run) = experiment.open_run() else { return Ok(experiment) };
        let ticket = self.queue().ticket(experiment.runs[run].ticket)?;
        if !ticket.is_open() {
            let text = read_text(&ticket.results().join(FINDINGS), MAX_FINDINGS_BYTES).unwrap_or_default();
            let Findings { mut results, shared_with } = serde_json::from_str(&text).unwrap_or_default();
            if ticket.code != Some(0) || text.is_empty() {
                results.failure = Some(self.failure_of(&ticket));
            }
            (experiment.runs[run].machine, experiment.runs[run].shared_with) =
                (ticket.machine, shared_with.into_iter().collect());
            experiment.settle(run, results);
        }
        Ok(experiment)
    }

    fn failure_of(&self, ticket: &Ticket) -> String {
        let how = match ticket.ending {
            Some(Ending::Cancelled) => "was cancelled",
            Some(Ending::TimeLimit) => "reached the end of its slot",
            Some(Ending::NotStarted) => "did not start",
            _ => "left no results",
        };
        let folder = self.queue().folder_of(ticket.id);
        let said = std::io::read_to_string(
            folder.read(Stream::Errors, folder.length(Stream::Errors).saturating_sub(600)),
        );
        let said = said.ok().map(|said| jarvis_model::text::one_line(&said)).filter(|said| !said.is_empty());
        let causes = ticket.remarks.iter().filter(|remark| !remark.contains(FINDINGS)).chain(&said);
        causes.fold(format!("{} {how}", ticket.name()), |text, cause| format!("{text}; {cause}"))
    }
}

fn repository(experiment: &Experiment) -> Result<Repository, AppError> {
    let (checkout, common) = (experiment.checkout.clone(), experiment.common.clone());
    Ok(Repository::open(
        &Repo { checkout, common, base: experiment.terms.baseline.clone(), ..Repo::default() },
        None,
    )?)
}
