//! Starting applications for the user, and opening files and links in them. What is started outlives Jarvis.

mod desktop_entry;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests;
mod windows_shell;

use std::path::{Path, PathBuf};
use std::time::Duration;

use jarvis_gate::Permit;
use jarvis_sys::process::command;
use jarvis_sys::process::opened::Opened;
use schemars::JsonSchema;
use serde::Serialize;

use crate::files::{Entry, EntryKind};
use crate::variables::{Variables, has_display, program};
use crate::wait::{go_on, until};
use crate::{BodyError, Halt};

const MAX_ARGUMENT_BYTES: usize = 16 << 10;
/// A program that fails within this time has failed to start.
const START_TIME: Duration = Duration::from_secs(1);
/// An opener looks for the right application first.
const OPENER_TIME: Duration = Duration::from_secs(3);
/// The system's opener runs these, or follows them to something else, instead of showing them.
const RUNNABLE: &str = "app appimage application appref-ms bat cmd com command cpl desktop exe fileloc hta inetloc \
    jar jnlp lnk msc msi pif ps1 reg scf scr terminal tool url vbe vbs webloc workflow wsf wsh";
const RUNNABLE_ON_WINDOWS: &str = "js jse py pyw";

/// Exactly what would be started. Only [`resolve`] and [`resolve_opening`] make one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Launch {
    /// The application's name for people.
    pub name: String,
    pub program: PathBuf,
    pub arguments: Vec<String>,
    pub source: Source,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    DesktopEntry,
    /// Any program on the PATH, which may be a shell or a tool and no application at all.
    Path,
    /// macOS's `open`, or the system's opener for a file or a link.
    Opener,
    /// A name that the shell of Windows looks up by itself.
    WindowsShell,
}

/// What the system's opener is given.
#[derive(Clone, Copy, Debug)]
pub enum Openable<'a> {
    File(&'a Path),
    Url(&'a str),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Launched {
    pub launch: Launch,
    pub pid: u32,
    pub state: LaunchState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LaunchState {
    Running,
    /// It ended with success, as a program does that hands its work to another.
    Finished,
}

/// Returns what starting the application `name` would run. Nothing is started.
pub fn resolve(
    name: &str,
    arguments: &[String],
    home: &Path,
    variables: &Variables,
) -> Result<Launch, BodyError> {
    let name = name.trim();
    check_words(arguments.iter().map(String::as_str).chain([name]))?;
    if name.is_empty() || name.starts_with('-') || name.contains(['/', '\\', ':']) {
        let message = format!("{name:?} is not the name of an application");
        return Err(BodyError::failed(message, "give its name alone, without a path"));
    }
    let launch = |program, arguments, source| Launch { name: name.into(), program, arguments, source };
    if cfg!(target_os = "macos") {
        let before = ["-a", name].into_iter().chain(arguments.first().map(|_| "--args"));
        let words = before.map(String::from).chain(arguments.iter().cloned()).collect();
        return Ok(launch("/usr/bin/open".into(), words, Source::Opener));
    }
    if !cfg!(windows)
        && let Some(launch) = desktop_entry::resolve(name, arguments, home, variables)?
    {
        return Ok(launch);
    }
    match program(name, variables) {
        Some(program) => Ok(launch(program, arguments.into(), Source::Path)),
        None if cfg!(windows) => Ok(launch(name.into(), arguments.into(), Source::WindowsShell)),
        None => Err(BodyError::failed(
            format!("no application is called {name:?}"),
            "give the name that the system's menu shows, or install it",
        )),
    }
}

/// Returns what opening a file, a folder, or an http, https or mailto link would run. Nothing is started.
pub fn resolve_opening(what: Openable, variables: &Variables) -> Result<Launch, BodyError> {
    let target = match what {
        Openable::File(path) => document(path)?,
        Openable::Url(text) => link(text)?,
    };
    check_words([target.as_str()])?;
    let name = "the system's opener".into();
    if cfg!(windows) {
        return Ok(Launch {
            name,
            program: target.into(),
            arguments: Vec::new(),
            source: Source::WindowsShell,
        });
    }
    if !has_display(variables) {
        return Err(BodyError::unavailable("there is no display to open it on", "run Jarvis on a desktop"));
    }
    let opener = if cfg!(target_os = "macos") { "/usr/bin/open" } else { "xdg-open" };
    let program = program(opener, variables)
        .ok_or_else(|| BodyError::unavailable(format!("{opener} is not installed"), "install xdg-utils"))?;
    Ok(Launch { name, program, arguments: vec![target], source: Source::Opener })
}

/// Starts a program in `home` with exactly `variables`, and watches its first moments. A stop in those ends it.
pub fn launch(
    _permit: &Permit,
    launch: &Launch,
    home: &Path,
    variables: &Variables,
    halt: Halt,
) -> Result<Launched, BodyError> {
    go_on(halt)?;
    let mut line = command(&launch.program);
    line.args(&launch.arguments).env_clear().envs(variables);
    let patience = match launch.source {
        Source::DesktopEntry | Source::Path => START_TIME,
        Source::Opener => OPENER_TIME,
        Source::WindowsShell => {
            line = windows_shell::start(launch, variables);
            OPENER_TIME
        }
    };
    line.current_dir(home);
    let failed = |what: String| {
        let cure = format!("run {} in a terminal to see why", launch.program.display());
        BodyError::failed(format!("{} {what}", launch.name), cure)
    };
    let mut opened = Opened::start(line).map_err(|error| failed(format!("did not start: {error}")))?;
    let state = match until(patience, halt, || Ok(opened.code())) {
        Ok(None) => LaunchState::Running,
        Ok(Some(0)) => LaunchState::Finished,
        Ok(Some(code)) => return Err(failed(format!("ended at once with exit code {code}"))),
        Err(stopped) => {
            opened.end();
            return Err(stopped);
        }
    };
    Ok(Launched { launch: launch.clone(), pid: opened.id(), state })
}

fn check_words<'a>(words: impl IntoIterator<Item = &'a str>) -> Result<(), BodyError> {
    let mut bytes = 0;
    for word in words {
        bytes += word.len() + 1;
        if bytes > MAX_ARGUMENT_BYTES || word.contains('\0') {
            let message = format!("the arguments hold a NUL, or more than {} KB", MAX_ARGUMENT_BYTES >> 10);
            return Err(BodyError::failed(message, "put the text in a file, and pass that"));
        }
    }
    Ok(())
}

fn document(path: &Path) -> Result<String, BodyError> {
    let ending = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_in = |endings: &str| endings.split_whitespace().any(|known| known == ending);
    let is_shown = match Entry::at(path)?.kind {
        EntryKind::File => !is_marked_program(path),
        EntryKind::Folder => true,
        EntryKind::Link | EntryKind::Special => false,
    } && !(is_in(RUNNABLE) || cfg!(windows) && is_in(RUNNABLE_ON_WINDOWS));
    // A full path cannot be taken for an option or a link.
    path.to_str().filter(|_| is_shown && path.is_absolute()).map(String::from).ok_or_else(|| {
        let message = format!("{} is not a document: opening it could run it", path.display());
        BodyError::failed(message, "launch an editor with it as the argument")
    })
}

/// Some drives mark every file as executable, so the content counts too.
fn is_marked_program(path: &Path) -> bool {
    let mut start = [0; 4];
    let read = std::fs::File::open(path).and_then(|mut file| std::io::Read::read(&mut file, &mut start));
    let is_code = matches!(start, [b'#', b'!', ..] | [0x7f, b'E', b'L', b'F'] | [b'M', b'Z', ..]);
    which::which(path).is_ok() && (is_code || read.is_err() || path.extension().is_none_or(|it| it == "sh"))
}

fn link(text: &str) -> Result<String, BodyError> {
    let refuse =
        |why: &str| BodyError::failed(why, "give a whole link that starts with https://, http:// or mailto:");
    let url = url::Url::parse(text.trim()).map_err(|error| refuse(&format!("that is no link: {error}")))?;
    match url.scheme() {
        "http" | "https" => Ok(url.into()),
        // Some mail programs attach any file that a link names.
        "mailto" if url.query_pairs().any(|(name, _)| name.to_lowercase().contains("attach")) => {
            Err(refuse("a mailto link may not attach a file"))
        }
        "mailto" => Ok(url.as_str().replace(' ', "%20").replace('"', "%22")),
        other => Err(refuse(&format!("{other}: links are not opened"))),
    }
}
