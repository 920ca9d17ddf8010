//! Running a command for an agent that has passed no hook, as one that calls a tool of `jarvis mcp`.

use clap::ArgAction;
use jarvis_gate::{Refusal, RefusalKind};
use jarvis_knowledge::Library;
use jarvis_model::{Action, Actor, Deed, ToolCall};
use serde_json::Value;

use crate::rulebook::Standpoint;
use crate::table::lock_for;
use crate::{App, AppError, Command, Dialogue};

/// Runs a command after the gate has judged it as the shell line that does the same.
pub fn execute_for_agent<C: Command>(
    command: C,
    app: &App,
    dialogue: &dyn Dialogue,
) -> Result<C::View, AppError> {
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

/// Returns the line that does the same in a terminal.
pub fn shell_line<C: Command>(command: &C) -> Result<String, AppError> {
    let input = serde_json::to_value(command).unwrap_or_default();
    let (mut options, mut operands) = (Vec::new(), Vec::new());
    let definition = C::augment_args(clap::Command::new("jarvis"));
    for argument in definition.get_arguments() {
        let value = &input[argument.get_id().as_str()];
        let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        for value in values.iter().filter(|value| !matches!(value, Value::Null | Value::Bool(false))) {
            let text = value.as_str().map_or_else(|| value.to_string(), String::from);
            let quoted = shlex::try_quote(&text)
                .map_err(|_| AppError::misuse("the input holds a null character", "send text"))?;
            match argument.get_long() {
                Some(name) if matches!(argument.get_action(), ArgAction::SetTrue) => {
                    options.push(format!("--{name}"))
                }
                Some(name) => options.push(format!("--{name}={quoted}")),
                None => operands.push((text.starts_with('-'), quoted.into_owned())),
            }
        }
    }
    let needs_mark = definition.get_arguments().any(clap::Arg::is_last_set)
        || operands.iter().any(|(looks_like_option, _)| *looks_like_option);
    options.extend(needs_mark.then(|| "--".into()));
    let words = ["jarvis".into(), C::MANIFEST.name.into()].into_iter().chain(options);
    Ok(Vec::from_iter(words.chain(operands.into_iter().map(|(_, word)| word))).join(" "))
}
