//! What the commands for notes, handoffs and progress share.

use jarvis_knowledge::{Change, Location, Scopes};
use jarvis_model::{Manifest, Risk, WITHHELD, secret_line};

use crate::table::changes_base;
use crate::{App, AppError, Dialogue};

pub(super) const fn records(name: &'static str) -> Manifest {
    Manifest { risk: Risk::Records, ..changes_base(name) }
}

/// Returns the working folder, seen as work on the scope named or else on its own project.
pub(super) fn place<'a>(
    app: &App,
    scopes: &'a Scopes,
    scope: Option<&str>,
) -> Result<Location<'a>, AppError> {
    let here = scopes.locate(&app.world.folder);
    if scope.is_none() && here.project().is_none() {
        let hint =
            "name a scope with --scope (`core` is every project's parent), or run `jarvis project add` here";
        return Err(AppError::failed(format!("{} is in no project", here.path.display()), hint));
    }
    let scope = app.chosen(&here, scopes, scope)?;
    Ok(here.seen_from(scope))
}

/// Fills in a text that was not given from standard input, of which one byte more than `limit` is read.
pub(super) fn read_piped(
    text: &mut Option<String>,
    dialogue: &dyn Dialogue,
    limit: usize,
) -> Result<(), AppError> {
    if text.is_none() {
        let bytes = dialogue.piped_input(limit as u64 + 1);
        if bytes.len() > limit {
            return Err(AppError::failed(
                format!("the input is longer than {} KB", limit >> 10),
                "shorten it",
            ));
        }
        let not_text = |_| AppError::failed("the input is not UTF-8 text", "convert it, and send it again");
        *text = Some(String::from_utf8(bytes).map_err(not_text)?.trim_start_matches('\u{feff}').into());
    }
    Ok(())
}

/// Starts a change that keeps the old text in git, unless someone wrote a secret into that by hand.
pub(crate) fn replacing(old: &str, message: String) -> Change {
    if old.contains(WITHHELD) || secret_line(old).is_some() {
        Change::new(message)
    } else {
        Change::superseding(message)
    }
}

pub(super) fn require_no_secret(text: &str) -> Result<(), AppError> {
    let Some(line) = secret_line(text) else { return Ok(()) };
    Err(AppError::failed(
        format!("line {line} looks like a secret, and what is stored here goes into git and to models"),
        "say where the secret is kept, such as the variable that holds it, and leave out its value",
    ))
}
