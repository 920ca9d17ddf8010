//! Opening the HUD in a browser.

use std::ffi::OsString;
use std::process::Child;

use jarvis_supervisor::{Stage, StageState};
use jarvis_sys::process::tether::Tether;
use jarvis_sys::process::{command, shell_code};

use crate::App;

const KIOSK_BROWSERS: [&str; 7] = [
    "chromium",
    "chromium-browser",
    "google-chrome",
    "chrome",
    "msedge",
    "firefox",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
];

pub enum Desktop {
    Unwanted,
    /// It waits for the HUD.
    Wanted {
        is_kiosk: bool,
    },
    /// The user's own browser, which outlives Jarvis.
    Opened(String, Child),
    Kiosk(String, Tether),
    Failed(String),
}

impl Desktop {
    pub fn open(&mut self, app: &App, url: &str) {
        if let Self::Wanted { is_kiosk } = *self {
            *self = Self::start(app, url, is_kiosk)
                .unwrap_or_else(|cause| Self::Failed(format!("{cause}; --no-open does without")));
        }
    }

    pub fn stage(&mut self) -> Stage {
        let outcome = |program: &str, code| match code {
            None | Some(0) => (StageState::Ok, format!("opened with {program}")),
            Some(code) => (
                StageState::Failed,
                format!("{program} exited with {code}; `jarvis serve --link` prints a link"),
            ),
        };
        let (state, detail) = match self {
            Self::Unwanted => (StageState::Off, "no browser was asked for".into()),
            Self::Wanted { .. } => (StageState::Starting, "it waits for the HUD".into()),
            Self::Opened(program, child) => outcome(program, child.try_wait().ok().flatten().map(shell_code)),
            Self::Kiosk(program, tether) => outcome(program, tether.code()),
            Self::Failed(cause) => (StageState::Failed, cause.clone()),
        };
        Stage::new("desktop", state, detail)
    }

    fn start(app: &App, url: &str, is_kiosk: bool) -> Result<Self, String> {
        let mut words = browser(app, is_kiosk)?;
        let name = words.remove(0);
        let program = app.world.program(&name).ok_or_else(|| format!("`{name}` is not on the PATH"))?;
        let link = app.passes().link(url).map_err(|error| error.to_string())?;
        let started = if is_kiosk {
            // A browser that is already open would take the link, and ignore the kiosk.
            let profile = app.serve_folder().join("kiosk");
            jarvis_sys::fs::create_private_folder(&profile).map_err(|error| error.to_string())?;
            let options: [OsString; 2] = match name.contains("firefox") {
                true => ["--profile".into(), profile.into()],
                false => [format!("--user-data-dir={}", profile.display()).into(), "--no-first-run".into()],
            };
            Tether::spawn(
                Tether::command(&app.world.binary, program)
                    .args(words)
                    .args(options)
                    .arg("--kiosk")
                    .arg(link),
            )
            .map(|tether| Self::Kiosk(name.clone(), tether))
        } else {
            jarvis_sys::process::start_apart(command(program).args(words).arg(link))
                .map(|child| Self::Opened(name.clone(), child))
        };
        started.map_err(|error| format!("{name} did not start: {error}"))
    }
}

/// Returns a program, and any arguments that go before the link.
fn browser(app: &App, is_kiosk: bool) -> Result<Vec<String>, String> {
    let variable = |name: &str| app.world.variables.get(name).filter(|value| !value.is_empty());
    let is_program = |text: &&String| app.world.program(text).is_some();
    let chosen = variable("BROWSER").and_then(|line| {
        Some(line).filter(is_program).map(|name| vec![name.clone()]).or_else(|| shlex::split(line))
    });
    if let Some(words) = chosen.filter(|words| !words.is_empty()) {
        return Ok(words);
    }
    let has_display = cfg!(any(windows, target_os = "macos"))
        || variable("DISPLAY").or(variable("WAYLAND_DISPLAY")).is_some();
    let words = match (has_display, is_kiosk) {
        (false, _) => return Err("there is no display to open a browser on".into()),
        (true, true) => {
            let found = KIOSK_BROWSERS.into_iter().find(|name| app.world.program(name).is_some());
            vec![found.ok_or("a kiosk needs Chromium, Chrome, Edge or Firefox, on the PATH or in BROWSER")?]
        }
        (true, false) if cfg!(windows) => vec!["rundll32", "url.dll,FileProtocolHandler"],
        (true, false) => vec![if cfg!(target_os = "macos") { "open" } else { "xdg-open" }],
    };
    Ok(words.into_iter().map(String::from).collect())
}
