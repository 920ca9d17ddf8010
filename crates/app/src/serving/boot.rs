//! The stages of a boot that need no process of their own.

use jarvis_agents::Level;
use jarvis_knowledge::{Location, Settings};
use jarvis_model::{Agent, Problem};
use jarvis_supervisor::{Stage, StageState};

use crate::assisting::Brain;
use crate::{App, AppError, policy_files};

type Check = fn(&App) -> Result<(), AppError>;

/// These run every few seconds, so none may grow with the ledger.
const ESSENTIALS: [(&str, Check); 3] =
    [("settings", settings), ("gate", gate), ("store", |app| Ok(app.store.glance()?))];

/// Fails with the cause if something is missing without which nothing may start.
pub fn require_essentials(app: &App) -> Result<(), AppError> {
    ESSENTIALS.into_iter().chain([("store", sound_store as Check)]).try_for_each(|(name, check)| {
        check(app).map_err(|error| {
            let hint = error.hint().unwrap_or_else(|| "`jarvis doctor` says more".into());
            AppError::failed(format!("cannot start without the {name}: {error}"), hint)
        })
    })
}

/// Returns how the essentials stand now, and then the providers.
pub fn stages(app: &App) -> (Vec<Stage>, Stage) {
    let stage = |(name, check): (&str, Check)| match check(app) {
        Ok(()) => Stage::new(name, StageState::Ok, ""),
        Err(error) => Stage::new(name, StageState::Failed, error.with_hint()),
    };
    (ESSENTIALS.map(stage).into(), providers(app))
}

fn settings(app: &App) -> Result<(), AppError> {
    app.settings()?;
    require_none(Settings::load(&app.base).1)
}

/// A policy with a last good version still guards, as it does in the hook.
fn gate(app: &App) -> Result<(), AppError> {
    let scopes = app.load_scopes();
    let files = policy_files::bearing_on(app, &scopes, &Location::nowhere(&scopes), &[], &[]);
    require_none(files.into_iter().filter(|found| found.policy.is_none()).flat_map(|found| found.problems))
}

fn sound_store(app: &App) -> Result<(), AppError> {
    app.store.check()?;
    app.store.prepare()?;
    Ok(app.store.drain_spool(app.now(), false).map(drop)?)
}

fn require_none(problems: impl IntoIterator<Item = Problem>) -> Result<(), AppError> {
    problems
        .into_iter()
        .find(Problem::is_error)
        .map_or(Ok(()), |problem| Err(AppError::failed(problem.to_string(), problem.cure)))
}

/// The agents' programs are the way to a model. A service manager's PATH often lacks them.
fn providers(app: &App) -> Stage {
    let (machine, chosen) = (app.machine(), Settings::load(&app.base).0.tasks);
    let (found, absent): (Vec<_>, Vec<_>) =
        Agent::ALL.into_iter().partition(|agent| machine.program(*agent).is_some());
    let is_named = |agent: &Agent| [chosen.agent, chosen.reviewer].contains(&Some(*agent));
    let is_connected =
        |agent: &Agent| app.connections(&machine).connected_parts(*agent, &Level::User).is_some();
    let missed = absent.iter().find(|agent| is_named(agent) || (found.is_empty() && is_connected(agent)));
    if let Some(error) = Settings::load(&app.base).0.provider.and_then(|_| Brain::check(app).err()) {
        return Stage::new(
            "providers",
            StageState::Failed,
            format!("the assistant has no model: {}", error.with_hint()),
        );
    }
    let (state, detail) = match missed {
        Some(agent) => (
            StageState::Failed,
            format!("`{}` is not on the PATH, so {} can run no task", agent.name(), agent.title()),
        ),
        None if found.is_empty() => (StageState::Off, "no agent is on the PATH".into()),
        None => (StageState::Ok, Vec::from_iter(found.iter().map(|agent| agent.title())).join(", ")),
    };
    Stage::new("providers", state, detail)
}
