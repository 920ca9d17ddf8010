//! `jarvis mcp`: commands as tools, whose results read as they do in a terminal.

use std::path::Path;
use std::process::ExitCode;

use jarvis_app::commands::*;
use jarvis_app::{App, AppError, Command, View, execute_for_agent, with_commands};
use jarvis_mcp::{Outcome, Unattended};
use serde_json::Value;

use crate::page::Page;
use crate::render::Render;

type Run = fn(Value, &App, &Path) -> Result<Outcome, AppError>;

macro_rules! runs {
    ($($command:ident),*) => { &[$(($command::MANIFEST.name, run::<$command>)),*] };
}

const RUNS: &[(&str, Run)] = with_commands!(runs);

pub fn serve(base: Option<&Path>, task: Option<i64>) -> Result<ExitCode, AppError> {
    let world = crate::world(crate::working_folder()?)?;
    if let Some(task) = task {
        return jarvis_mcp::serve_task(world, base.map(Into::into), task).map(|()| ExitCode::SUCCESS);
    }
    let home = world.home.clone();
    jarvis_mcp::serve(world, base.map(Into::into), move |name, input, app| {
        let found = RUNS.iter().find(|(known, _)| *known == name);
        found.map_or(Err(AppError::Declined), |(_, run)| run(input, app, &home))
    })?;
    Ok(ExitCode::SUCCESS)
}

fn run<C: Command<View: Render>>(input: Value, app: &App, home: &Path) -> Result<Outcome, AppError> {
    let unfit = |error: serde_json::Error| AppError::misuse(error.to_string(), "see the tool's schema");
    let view = execute_for_agent::<C>(serde_json::from_value(input).map_err(unfit)?, app, &Unattended)?;
    let mut page = Page::new(home);
    view.render(&mut page);
    let text = anstream::adapter::strip_str(&[page.text(), page.asides()].concat()).to_string();
    Ok(Outcome { text, is_finding: view.is_finding() })
}
