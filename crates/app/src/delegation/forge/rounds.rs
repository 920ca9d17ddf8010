//! Polling. Each forge has a round of its own, so that one which hangs holds up no other.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering;

use jarvis_knowledge::Scopes;
use jarvis_store::Choice;

use super::hearing::{Event, gather};
use super::intake::take_labelled;
use super::links::Berth;
use crate::delegation::Worker;
use crate::{App, AppError};

/// All that is to be looked at on one forge.
#[derive(Default)]
pub(crate) struct Round {
    watched: Vec<Berth>,
    tasks: Vec<i64>,
    /// The projects whose forge cannot be told.
    faults: Vec<(String, AppError)>,
}

/// What a round tells its caller.
pub(crate) trait Witness {
    /// Returns whether a repository or a task, by its name, is to be looked at this time.
    fn is_due(&self, name: &str) -> bool;

    fn looked_at(&self, name: String, result: Result<(), AppError>);

    fn moved(&self, task: i64);

    fn say(&self, task: i64, line: &str);

    /// Is given the same warning in each round.
    fn warn(&self, warning: String);
}

impl Round {
    /// Returns the rounds, by host.
    pub fn all(app: &App) -> Result<BTreeMap<String, Self>, AppError> {
        let (scopes, mut rounds, mut seen) =
            (app.load_scopes(), BTreeMap::<String, Self>::new(), BTreeSet::new());
        let has_forges = scopes.all().iter().any(|scope| scope.forge().is_some());
        for (scope, berth) in if has_forges { Berth::all(&scopes) } else { Vec::new() } {
            let rules = scopes
                .lineage(scope)
                .into_iter()
                .rev()
                .filter(|own| own.id() != scopes.core().id())
                .find_map(|own| own.forge());
            match berth {
                _ if rules.is_none_or(|rules| rules.watch == Some(false)) => {}
                Ok(berth)
                    if seen
                        .insert((berth.address.repo_url().to_lowercase(), berth.label().to_lowercase())) =>
                {
                    rounds.entry(berth.address.host().into()).or_default().watched.push(berth);
                }
                Ok(_) => {}
                Err(error) => {
                    rounds.entry(String::new()).or_default().faults.push((scope.id().into(), error))
                }
            }
        }
        for task in app.tasks(Choice::Open)? {
            if let Some(thread) = task.thread.filter(|thread| thread.end.is_none()) {
                rounds
                    .entry(thread.issue_url().split('/').nth(2).unwrap_or_default().into())
                    .or_default()
                    .tasks
                    .push(task.id);
            }
        }
        Ok(rounds)
    }

    pub fn watched(&self) -> impl Iterator<Item = String> {
        self.watched.iter().map(|berth| berth.address.repo_url())
    }

    pub fn make(self, app: &App, witness: &dyn Witness) {
        let scopes = app.load_scopes();
        let look = |name: String, act: &dyn Fn() -> Result<(), AppError>| {
            if witness.is_due(&name)
                && !app.world.cancelled.load(Ordering::Relaxed)
                && !app.store.is_stopped(None)
            {
                witness.looked_at(name, act());
            }
        };
        self.faults.into_iter().for_each(|(project, error)| witness.looked_at(project, Err(error)));
        for id in self.tasks {
            look(format!("task {id}"), &|| follow(app, &scopes, id, witness));
        }
        for berth in self.watched {
            look(berth.address.repo_url(), &|| watch(app, &scopes, berth.clone(), witness));
        }
    }
}

/// Takes each labelled issue in. One that fails keeps no other out.
fn watch(app: &App, scopes: &Scopes, berth: Berth, witness: &dyn Witness) -> Result<(), AppError> {
    let (link, mut result) = (berth.link(app, scopes)?, Ok(()));
    for issue in link.forge.labelled(link.berth.label())? {
        match take_labelled(app, scopes, &link, &issue, &|warning| witness.warn(warning)) {
            Ok(Some(task)) => {
                witness.say(
                    task.id,
                    &format!("{}/issues/{}: {}", link.forge.address.repo_url(), issue.number, task.title()),
                );
                witness.moved(task.id);
            }
            Ok(None) => {}
            Err(error) => result = result.and(Err(error)),
        }
    }
    result
}

/// A task is taken only if there is news, and from a running worker only if that cannot wait.
fn follow(app: &App, scopes: &Scopes, id: i64, witness: &dyn Witness) -> Result<(), AppError> {
    let (task, say) = (app.task(id)?, |line: &str| witness.say(id, line));
    if app.store.is_stopped(Some(&task.session())) {
        return Ok(());
    }
    let news = gather(app, scopes, &task);
    let deafness = news.as_ref().err().filter(|error| !error.is_passing()).map(AppError::with_hint);
    if task
        .thread
        .as_ref()
        .is_some_and(|thread| thread.unheard != deafness && (news.is_ok() || deafness.is_some()))
        && let Some(mut worker) = Worker::try_take(app, id, &say)?
    {
        worker.thread()?.unheard = deafness;
        worker.save()?;
    }
    let news = news?;
    let worker = match news.iter().any(Event::is_urgent) {
        true => Some(Worker::seize(app, id, false, &say)?),
        false if news.is_empty() => None,
        false => Worker::try_take(app, id, &say)?,
    };
    let Some(mut worker) = worker else { return Ok(()) };
    witness.moved(id);
    worker.listen_to_forge()
}
