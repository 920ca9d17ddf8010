//! The probes of applications, windows, the browser and printers. None touches the user's own display or devices.

mod apps;
mod browser;
mod printer;
mod server;
mod window;

use jarvis_body::BodyError;
pub(super) use printer::connection as printer;
use serde_json::Value;

use super::CURE_MARK;
use super::lab::{Lab, Proof, Shortfall};
use super::script::Step::{self, *};
use super::script::ask;
use crate::AppError;

const PNG_START: &[u8] = b"\x89PNG\r\n\x1a\n";

pub(super) const SCRIPTS: &[(&str, &[Step])] = &[
    ("app launch", &[Code(apps::launch)]),
    ("app open", &[Code(apps::open)]),
    ("window list", &[Code(window::list)]),
    ("window focus", &[Code(window::focus)]),
    ("window move", &[Code(window::place)]),
    ("window close", &[Code(window::close)]),
    ("window type", &[Code(window::type_text)]),
    ("window screenshot", &[Code(window::screenshot)]),
    ("browser open", &[Code(browser::open)]),
    ("browser read", &[Code(browser::read)]),
    ("browser click", &[Code(browser::click)]),
    ("browser fill", &[Code(browser::fill)]),
    ("browser screenshot", &[Code(browser::screenshot)]),
    ("printer status", &[Code(printer::status)]),
    ("printer print", &[Code(printer::print)]),
    ("printer cancel", &[Code(printer::cancel)]),
];

/// Shows that a command has its effect only after the user's yes.
fn once_allowed(lab: &Lab, line: &str, effect: &str, is_so: impl Fn() -> bool) -> Proof {
    let (refusal, name) = (ask(lab, line, "", 1)?, format!("`jarvis {}`", lab.fill(line)));
    let pending = ask(lab, "approve", "", 0)?;
    let Some(id) = pending["pending"][0]["id"].as_str() else {
        return Err(Shortfall::Failed(format!("{name} asked for nothing: {}", refusal["error"]["message"])));
    };
    lab.observe(!is_so(), &format!("{name} had no effect before it was allowed"))?;
    ask(lab, &format!("approve {id}"), "", 0)?;
    ask(lab, line, "", 0)?;
    let effect = lab.fill(effect);
    lab.wait_until(&effect, || is_so().then_some(()))?;
    lab.observe(true, &effect)
}

fn answers(lab: &Lab, line: &str, pointer: &str) -> Proof {
    let found = ask(lab, line, "", 0)?.pointer(pointer).map(Value::to_string).unwrap_or_default();
    lab.observe(found.contains(&lab.mark), &format!("its answer had `{}` at {pointer}", lab.mark))
}

/// Returns the width and height of the PNG that was saved.
fn picture_size(lab: &Lab) -> Option<[u32; 2]> {
    let file = std::fs::read_dir(lab.path("Pictures/Jarvis")).ok()?.flatten().next()?;
    let bytes = std::fs::read(file.path()).ok()?;
    let number = |at: usize| Some(u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?));
    bytes.starts_with(PNG_START).then_some([number(16)?, number(20)?])
}

/// Makes a base whose settings allow one host, and end with `tables`.
fn allow_host(lab: &Lab, host: &str, tables: &str) -> Proof {
    super::script::play(lab, &[super::scripts::BASE])?;
    Ok(lab
        .write(".jarvis/config/jarvis.toml", &format!("format = 1\nallowed_hosts = ['{host}']\n{tables}"))?)
}

fn unavailable(cause: &str, cure: &str) -> Shortfall {
    Shortfall::Unavailable(format!("{cause}{CURE_MARK}{cure}"))
}

impl From<BodyError> for Shortfall {
    fn from(error: BodyError) -> Self {
        match error {
            BodyError::Unavailable { message, cure } => unavailable(&message, &cure),
            BodyError::Stopped => Self::Skipped("it was interrupted".into()),
            BodyError::Failed { .. } => AppError::from(error).into(),
        }
    }
}
