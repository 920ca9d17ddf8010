//! The `jarvis` binary: arguments, the environment and printing. All the work is in `jarvis-app`.

mod cli;
mod conversation;
mod helper;
mod hook;
#[cfg(test)]
mod interface;
mod manual;
mod mcp;
mod page;
mod render;
mod terminal;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::AtomicBool;

use jarvis_app::{AppError, World};

static CANCELLED: AtomicBool = AtomicBool::new(false);

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().collect();
    #[cfg(unix)]
    if arguments.get(1).is_some_and(|argument| argument == jarvis_app::sandbox::KEEPER_ARGUMENT) {
        return jarvis_app::sandbox::keeper::keep().map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
    }
    if let Some(code) = helper::run(&arguments) {
        return code;
    }
    // The hook runs before every tool call, so it does not wait for the command line's parser.
    match hook::Invocation::parse(&arguments) {
        Some(invocation) => invocation.run(),
        None => cli::run(&arguments),
    }
}

/// Reads the process's surroundings, with `folder` as the working folder.
#[expect(clippy::disallowed_methods, reason = "the binary reads the environment")]
fn world(folder: PathBuf) -> Result<World, AppError> {
    let home = std::env::home_dir().ok_or_else(|| AppError::failed("there is no home folder", "set HOME"))?;
    let texts = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    // Windows ignores the letter case of a variable's name, and spells the usual one `Path`.
    let variables =
        texts.map(|(name, value)| (if cfg!(windows) { name.to_uppercase() } else { name }, value)).collect();
    Ok(World {
        home,
        folder,
        variables,
        binary: std::env::current_exe()?,
        clock: std::time::SystemTime::now,
        cancelled: &CANCELLED,
    })
}

#[expect(clippy::disallowed_methods, reason = "the binary reads the environment")]
fn working_folder() -> Result<PathBuf, AppError> {
    std::env::current_dir().map_err(|error| {
        AppError::failed(format!("cannot read the working folder: {error}"), "change to a folder that exists")
    })
}
