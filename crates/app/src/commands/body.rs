//! The commands that act outside Jarvis. Each needs the user's grant, and reports what it then observed.

mod apps;
mod browser;
mod disk;
mod printer;
mod window;

use std::path::PathBuf;

pub use apps::{AppLaunch, AppOpen};
pub use browser::{BrowserClick, BrowserFill, BrowserOpen, BrowserRead, BrowserScreenshot};
pub use disk::{DiskFind, DiskMove, DiskRead, DiskTrash, DiskWrite};
use jarvis_body::files::{self, Existing};
use jarvis_gate::Permit;
use jarvis_model::text::many;
use jarvis_model::{Audience, Cancellation, Cost, Manifest, Risk};
use jiff::tz::TimeZone;
pub use printer::{PrinterCancel, PrinterPrint, PrinterStatus};
use schemars::JsonSchema;
use serde::Serialize;
pub use window::{WindowClose, WindowFocus, WindowList, WindowMove, WindowScreenshot, WindowType};

use crate::acting::Need;
use crate::table::shows;
use crate::{App, AppError, Sighting, View};

/// What a command of the body found.
#[derive(Debug, Serialize, JsonSchema)]
#[schemars(rename = "Observed{T}")]
pub struct Observed<T> {
    /// The effect in a sentence, as the ledger has it.
    pub observed: String,
    #[serde(flatten)]
    pub found: T,
    #[serde(skip)]
    sighting: Sighting,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Picture {
    pub file: PathBuf,
}

impl<T: Serialize + JsonSchema> View for Observed<T> {
    fn is_finding(&self) -> bool {
        self.sighting.has_failed
    }

    fn sighting(&self) -> Sighting {
        self.sighting.clone()
    }
}

impl Sighting {
    fn with<T>(self, found: T) -> Result<Observed<T>, AppError> {
        Ok(Observed { observed: self.observed.clone(), found, sighting: self })
    }
}

const fn of_body(name: &'static str, risk: Risk) -> Manifest {
    Manifest {
        audience: Audience::Assistant,
        risk,
        cost: Cost::Slow,
        cancellation: Cancellation::Graceful,
        ..shows(name)
    }
}

/// Returns a command as it is typed.
fn line_of<'w>(manifest: Manifest, words: impl IntoIterator<Item = &'w str>) -> String {
    // A quoted tilde would not be the home folder.
    let quoted = |word: &str| {
        let (home, rest) = word.strip_prefix("~/").map_or(("", word), |rest| ("~/", rest));
        format!("{home}{}", shlex::try_quote(rest).unwrap_or_default())
    };
    words
        .into_iter()
        .fold(format!("jarvis {}", manifest.name), |line, word| format!("{line} {}", quoted(word)))
}

fn grant(rule: &'static str, over: &str, to: &str) -> Need {
    Need::Grant { rule, over: Some(over.into()), reason: format!("Jarvis has no grant to {to} {over}") }
}

/// Saves a picture under a new name of Jarvis's own choosing.
fn keep_picture(app: &App, permit: &Permit, png: &[u8]) -> Result<Observed<Picture>, AppError> {
    let time = app.now().to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d-%H%M%S-%3f");
    let file = app.target_of(&app.world.home.join("Pictures").join("Jarvis").join(format!("{time}.png")));
    let bytes = files::write(permit, &file, png, Existing::Refuse, &|| app.must_halt())?.content.bytes;
    let observed = format!("the picture is in {}, with {}", app.short(&file), many(bytes, "byte"));
    Sighting::of(observed).listing([disk::item(app, &file)]).with(Picture { file })
}
