//! Sending the baseline and the waiting candidates to a machine.

use std::path::Path;
use std::time::Duration;

use jarvis_experiments::trial::{Trial, Variant};
use jarvis_experiments::{Experiment, Run};
use jarvis_knowledge::Library;
use jarvis_queue::{CODE, Launch, Parcel, Request, Screen};
use jarvis_sys::fs::create_private_folder;
use jarvis_sys::git::Git;
use jarvis_sys::path::with_slashes;

use crate::queueing::{Booking, Counter, Errand, FINDINGS, Orders, is_agents_work};
use crate::{App, AppError};

/// Further candidates wait for the next slot.
const MAX_CANDIDATES: usize = 25;
const ENOUGH_BYTES: u64 = 512 << 20;
const LONGEST_MARGIN: Duration = Duration::from_secs(60);

pub(super) fn kept_as(experiment: &Experiment, candidate: usize) -> String {
    format!("jarvis/experiment-{}-{}/{candidate}", experiment.id, experiment.created_at.as_second())
}

/// Takes a slot for the candidates that wait, and notes the run.
pub(crate) fn launch(app: &App, experiment: &mut Experiment, booking: &Booking) -> Result<(), AppError> {
    let (scopes, terms) = (app.load_scopes(), experiment.terms.clone());
    let counter =
        Counter::at(app, &Library::new(&scopes), &scopes.locate(&experiment.checkout.join(&terms.folder)))?;
    let (repository, mut parcel) = (super::repository(experiment)?, Parcel::new(&app.queue())?);
    let waiting = experiment.candidates.iter().enumerate().filter(|(_, own)| own.finding.is_none());
    let mut waiting: Vec<_> = waiting.take(MAX_CANDIDATES).collect();
    // All variants of a run get the same surroundings, or they could not be compared.
    let is_sandboxed = booking.is_sandboxed
        || waiting.iter().any(|(_, own)| own.is_agents)
        || is_agents_work(&Git::looking_at(&experiment.common)?, &terms.baseline)?;
    let booking =
        Booking { on: Some(terms.on.clone()), fetch: vec![FINDINGS.into()], is_sandboxed, ..booking.clone() };
    let ticket =
        counter.ticket(&format!("experiment {}: {}", experiment.name(), experiment.title), &booking)?;
    create_private_folder(&ticket.root)?;
    let top = ticket.root.join(format!("{}-{}", experiment.name(), experiment.created_at.as_second()));
    let mut pack = || {
        let worktree = repository.check_out(&top)?;
        let mut add = |variant: Variant, added: &[String]| {
            let is_private = |path: &Path| {
                let inner = path.strip_prefix(&top).unwrap_or(path);
                counter.confinement.withholds(&experiment.checkout.join(inner))
                    || added.contains(&with_slashes(inner))
            };
            let screen = Screen { home: &app.world.home, is_private: &is_private };
            parcel.add_folder(&top, &Path::new(CODE).join(variant.folder()), &screen).map(|()| parcel.bytes())
        };
        add(Variant::Baseline, &[]).and_then(|_| add(Variant::Twin, &[]))?;
        for (count, (at, candidate)) in (1..).zip(&waiting) {
            worktree.reset_to(&candidate.commit)?;
            let changed = repository.changes(&candidate.commit)?.into_iter().map(|change| change.path);
            if add(
                Variant::Candidate(*at),
                &Vec::from_iter(changed.filter(|path| terms.fixing.is_fixed(path))),
            )? > ENOUGH_BYTES
            {
                return Ok(count);
            }
        }
        Ok::<_, AppError>(waiting.len())
    };
    let packed = pack();
    repository.remove(&top)?;
    waiting.truncate(packed?);
    let trial = Trial {
        candidates: waiting.iter().map(|(at, own)| (*at, own.name.clone())).collect(),
        seed: app.now().as_nanosecond() as u64,
        time: ticket.time() - (ticket.time() / 10).min(LONGEST_MARGIN),
        terms,
    };
    let (sent, is_sandboxed) = (trial.candidates.clone(), ticket.is_sandboxed);
    Orders::new(app, is_sandboxed.then_some(&counter.confinement), Errand::Trial(trial.into()))
        .pack(&mut parcel)?;
    let launch = Launch::Orders { folder: String::new() };
    let ticket = counter.submit(Request { ticket, launch, parcel, at_night: booking.at_night })?.id;
    sent.iter().for_each(|(at, _)| experiment.candidates[*at].run = Some(experiment.runs.len()));
    experiment.runs.push(Run { ticket, is_sandboxed, ..Run::default() });
    Ok(())
}
