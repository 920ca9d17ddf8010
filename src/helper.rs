//! The processes that Jarvis starts from its own binary. None is a command for people.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use jarvis_app::queueing::{self, NO_START, ORDERS_ARGUMENT, steward};
use jarvis_app::serving::{CORE_ARGUMENT, HUD_ARGUMENT, run_core};
use jarvis_app::voicing::{CONVERSATION_ARGUMENT, run_conversation};
use jarvis_app::{AppError, Dialogue, tether, warden};

use crate::terminal::Terminal;

/// Does a helper's work, if the arguments ask for one.
pub fn run(arguments: &[OsString]) -> Option<ExitCode> {
    let terminal = Terminal { json: false, yes: false };
    let number = |id: &OsString| id.to_str()?.parse::<i64>().ok();
    let outcome: Result<(), AppError> = match arguments.get(1..)? {
        [argument, folder] if argument == warden::ARGUMENT => {
            warden::keep(folder.as_ref()).map_err(Into::into)
        }
        [argument, base, id] if argument == steward::LAUNCH_ARGUMENT => {
            let id = number(id)?;
            std::env::current_exe()
                .and_then(|binary| steward::launch(&binary, base.as_ref(), id))
                .map_err(Into::into)
        }
        [argument, base, id] if argument == steward::ARGUMENT => {
            let id = number(id)?;
            crate::world(base.into()).and_then(|world| queueing::keep_ticket(&world, Path::new(base), id))
        }
        [argument] if argument == ORDERS_ARGUMENT => {
            let world = crate::working_folder().and_then(crate::world);
            let code = world.and_then(|world| queueing::carry_out(&world, &Terminal::standard_streams));
            return Some(ExitCode::from(code.unwrap_or_else(|error| {
                terminal.fail(&error);
                NO_START as u8
            })));
        }
        [argument, program, rest @ ..] if argument == tether::ARGUMENT => {
            let code = tether::keep(program, rest).map(|code| u8::try_from(code).unwrap_or(1));
            return Some(code.map_or_else(|error| terminal.fail(&error.into()), ExitCode::from));
        }
        [argument, base, jobs] if argument == CORE_ARGUMENT => {
            let (jobs, say) = (number(jobs)?.try_into().ok()?, |line: &str| terminal.progress(line));
            crate::world(base.into()).and_then(|world| run_core(&world, base.as_ref(), jobs, &say))
        }
        [argument, base] if argument == jarvis_app::BROWSER_ARGUMENT => {
            crate::world(base.into()).and_then(|world| jarvis_app::keep_browser(&world, base.as_ref()))
        }
        [argument, base] if argument == CONVERSATION_ARGUMENT => {
            let say = |line: &str| terminal.progress(line);
            crate::world(base.into()).and_then(|world| run_conversation(&world, base.as_ref(), &say))
        }
        [argument, base, port] if argument == HUD_ARGUMENT => {
            let port = number(port)?.try_into().ok()?;
            crate::world(base.into()).and_then(|world| jarvis_hud::serve(world, base.into(), port))
        }
        _ => return None,
    };
    Some(outcome.map_or_else(|error| terminal.fail(&error), |()| ExitCode::SUCCESS))
}
