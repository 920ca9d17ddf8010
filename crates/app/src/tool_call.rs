//! Running a command for an agent that has passed no hook, as one that calls a tool of `jarvis mcp`.

use jarvis_gate::{Refusal, RefusalKind};
use jarvis_knowledge::Library;
use jarvis_model::{Action, Actor, Deed, ToolCall};

use crate::rulebook::Standpoint;
use crate::table::lock_for;
use crate::{App, AppError, Command, Dialogue, shell_line};

/// Runs a command after the gate has judged it as the shell line that does the same.
#[expect(clippy::disallowed_methods, reason = "this has the gate's permit")]
pub fn execute_for_agent<C: Command>(
    mut command: C,
    app: &App,
    dialogue: &dyn Dialogue,
) -> Result<C::View, AppError> {
    if command.reach(app)?.is_some() {
        return Err(AppError::misuse("this command acts outside Jarvis, and is no tool", "ask the user"));
    }
    let _lock = lock_for(&command, app)?;
    let scopes = app.load_scopes();
    let (library, here) = (Library::new(&scopes), scopes.locate(&app.world.folder));
    let call = ToolCall::Shell { command: shell_line(&command)?, folder: None };
    let effects = app.effects(&call, &here.path);
    let gathered = Standpoint::at(&library, &here, &effects).gather(app, &library);
    let action = Action {
        actor: Actor::Mcp,
        deed: Deed::ToolCall { tool: C::MANIFEST.name, kind: None, call: &call, effects: &effects },
        folder: &here.path,
        project: here.project(),
        realm: &gathered.realm,
    };
    let permit = app.gate().decide(&gathered.rulebook, &action).map_err(|refusal| match *refusal {
        Refusal { objection, kind: RefusalKind::Ask(Some(id)) } => AppError::failed(
            format!("this needs the user's yes ({}): {}", objection.rule, objection.reason),
            format!(
                "ask the user to run `{} approve {id}`; the same call then passes once",
                app.invocation()
            ),
        ),
        Refusal { objection, .. } => AppError::failed(
            format!("Jarvis blocked this ({}): {}", objection.rule, objection.reason),
            objection.safe_path,
        ),
    })?;
    command.run(app, dialogue, permit)
}
