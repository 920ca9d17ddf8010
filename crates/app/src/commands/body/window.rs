//! `jarvis window`. A window's title may be a page's, so no report repeats one.

use jarvis_assistant::{Item, ItemKind};
use jarvis_body::BodyError;
use jarvis_body::windows::{Closed, Desktop, Placed, Typed, Window};
use jarvis_gate::Permit;
use jarvis_model::text::{clip, counted};
use jarvis_model::{Manifest, Risk};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Observed, Picture, grant, keep_picture, line_of, of_body};
use crate::assisting::Offered;
use crate::{App, AppError, Command, Dialogue, Reach, Sighting};

/// List the windows on the desktop.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct WindowList {}

/// Bring a window to the front.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct WindowFocus {
    /// Its ID, or words of its title
    pub window: String,
}

/// Move a window, resize it, or both.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct WindowMove {
    /// Its ID, or words of its title
    pub window: String,
    /// Pixels from the left
    #[arg(long, allow_negative_numbers = true)]
    pub x: Option<i32>,
    /// Pixels from the top
    #[arg(long, allow_negative_numbers = true)]
    pub y: Option<i32>,
    /// In pixels
    #[arg(long)]
    pub width: Option<u32>,
    /// In pixels
    #[arg(long)]
    pub height: Option<u32>,
}

/// Close a window, as its own button would.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct WindowClose {
    /// Its ID, or words of its title
    pub window: String,
}

/// Type into a window, unless it is a terminal.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct WindowType {
    /// Its ID, or words of its title
    pub window: String,
    /// A line break is Enter
    #[arg(allow_hyphen_values = true)]
    pub text: String,
}

/// Save a picture of a window or of the screen, in ~/Pictures/Jarvis.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct WindowScreenshot {
    /// Its ID, or words of its title [default: the whole screen]
    pub window: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Windows {
    pub windows: Vec<Window>,
}

fn on_desktop<T>(app: &App, act: impl FnOnce(&Desktop) -> Result<T, BodyError>) -> Result<T, AppError> {
    Ok(act(&Desktop::connect(&app.world.home, &app.world.variables, &|| app.must_halt())?)?)
}

/// Replaces some words with the ID of the one window that they name.
fn pin(
    app: &App,
    manifest: Manifest,
    wanted: &mut String,
    [rule, verb]: [&'static str; 2],
    more: &str,
) -> Result<Option<Reach>, AppError> {
    let window = on_desktop(app, |desktop| {
        let window = desktop.choose(wanted)?;
        desktop.vet(window.id, (rule == TYPE[0]).then_some(more)).map(|()| window)
    })?;
    *wanted = window.id.to_string();
    Ok(Some(Reach {
        line: line_of(manifest, [wanted.as_str()]),
        detail: format!("{}: {}\n{more}", class(&window), jarvis_model::text::one_line(&window.title))
            .trim_end()
            .into(),
        need: grant(rule, &class(&window), verb),
        ..Reach::default()
    }))
}

const ARRANGE: [&str; 2] = ["arrange-windows", "focus, move or close the windows of"];
const TYPE: [&str; 2] = ["type-in-windows", "type into the windows of"];

fn id(pinned: &str) -> u64 {
    pinned.parse().unwrap_or_default()
}

fn class(window: &Window) -> String {
    if window.class.is_empty() { format!("window {}", window.id) } else { clip(&window.class, 40).into() }
}

fn about(window: &Window, effect: &str) -> Sighting {
    let name = format!("the window {} ({})", window.id, class(window));
    Sighting::of(format!("{name} {effect}")).listing([Item::new(ItemKind::Window, window.id, name)])
}

impl Command for WindowList {
    const MANIFEST: Manifest = of_body("window list", Risk::Shows);
    type View = Observed<Windows>;

    fn reach(&mut self, _: &App) -> Result<Option<Reach>, AppError> {
        Ok(Some(Reach { line: line_of(Self::MANIFEST, []), ..Reach::default() }))
    }

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<Self::View, AppError> {
        let windows = on_desktop(app, |desktop| desktop.list())?;
        let item = |window: &Window| {
            let focus = if window.is_focused { ", focused" } else { "" };
            Item::new(
                ItemKind::Window,
                window.id,
                format!("{} ({} {}{focus})", window.title, window.class, window.id),
            )
        };
        Sighting::of(counted(windows.len(), "window"))
            .listing(windows.iter().map(item))
            .untrusted()
            .with(Windows { windows })
    }
}

impl Command for WindowFocus {
    const MANIFEST: Manifest = of_body("window focus", Risk::Acts);
    type View = Observed<Window>;

    fn reach(&mut self, app: &App) -> Result<Option<Reach>, AppError> {
        pin(app, Self::MANIFEST, &mut self.window, ARRANGE, "")
    }

    fn run(self, app: &App, _: &dyn Dialogue, permit: Permit) -> Result<Self::View, AppError> {
        let window = on_desktop(app, |desktop| desktop.focus(&permit, id(&self.window)))?;
        about(&window, "has the focus").with(window)
    }
}

impl Command for WindowMove {
    const MANIFEST: Manifest = of_body("window move", Risk::Acts);
    type View = Observed<Placed>;

    fn reach(&mut self, app: &App) -> Result<Option<Reach>, AppError> {
        let given = [
            ("x", self.x.map(i64::from)),
            ("y", self.y.map(i64::from)),
            ("width", self.width.map(i64::from)),
            ("height", self.height.map(i64::from)),
        ];
        let options: Vec<_> =
            given.into_iter().filter_map(|(name, value)| Some(format!("{name} {}", value?))).collect();
        if options.is_empty() {
            return Err(AppError::misuse("no place or size is given", "give any of x, y, width and height"));
        }
        pin(app, Self::MANIFEST, &mut self.window, ARRANGE, &options.join(", "))
    }

    fn run(self, app: &App, _: &dyn Dialogue, permit: Permit) -> Result<Self::View, AppError> {
        let placed = on_desktop(app, |desktop| {
            let old = desktop.choose(&self.window)?.geometry;
            let corner = (self.x.unwrap_or(old.x), self.y.unwrap_or(old.y));
            desktop.place(
                &permit,
                id(&self.window),
                Some(corner),
                Some((self.width.unwrap_or(old.width), self.height.unwrap_or(old.height))),
            )
        })?;
        let at = placed.window.geometry;
        about(&placed.window, &format!("is at {},{} with {} by {} pixels", at.x, at.y, at.width, at.height))
            .with(placed)
    }
}

impl Command for WindowClose {
    const MANIFEST: Manifest = of_body("window close", Risk::Acts);
    type View = Observed<Closed>;

    fn reach(&mut self, app: &App) -> Result<Option<Reach>, AppError> {
        pin(app, Self::MANIFEST, &mut self.window, ARRANGE, "")
    }

    fn run(self, app: &App, _: &dyn Dialogue, permit: Permit) -> Result<Self::View, AppError> {
        let closed = on_desktop(app, |desktop| desktop.close(&permit, id(&self.window)))?;
        about(&closed.window, "is gone").listing([]).with(closed)
    }
}

impl Command for WindowType {
    const MANIFEST: Manifest = of_body("window type", Risk::Acts);
    type View = Observed<Typed>;

    fn reach(&mut self, app: &App) -> Result<Option<Reach>, AppError> {
        pin(app, Self::MANIFEST, &mut self.window, TYPE, &self.text)
    }

    fn run(self, app: &App, _: &dyn Dialogue, permit: Permit) -> Result<Self::View, AppError> {
        let typed = on_desktop(app, |desktop| desktop.type_text(&permit, id(&self.window), &self.text))?;
        about(&typed.window, &format!("was sent {} while it had the focus", counted(typed.characters, "key")))
            .with(typed)
    }
}

impl Command for WindowScreenshot {
    const MANIFEST: Manifest = of_body("window screenshot", Risk::Acts);
    type View = Observed<Picture>;

    fn reach(&mut self, app: &App) -> Result<Option<Reach>, AppError> {
        let Some(window) = &mut self.window else {
            on_desktop(app, |_| Ok(()))?;
            let need = grant("screenshots", "the screen", "take pictures of");
            return Ok(Some(Reach { line: line_of(Self::MANIFEST, []), need, ..Reach::default() }));
        };
        pin(app, Self::MANIFEST, window, ["screenshots", "take pictures of"], "")
    }

    fn run(self, app: &App, _: &dyn Dialogue, permit: Permit) -> Result<Self::View, AppError> {
        keep_picture(
            app,
            &permit,
            &on_desktop(app, |desktop| desktop.screenshot(self.window.as_deref().map(id)))?.png,
        )
    }
}

macro_rules! offered {
    ($($command:ident $cues:literal),*) => {
        $(impl Offered for $command {
            const CUES: &'static str = $cues;
            const QUOTES_OTHERS: bool = true;
        })*
    };
}

offered![
    WindowList "desktop application screen",
    WindowFocus "switch front raise bring",
    WindowMove "resize left right bigger smaller corner",
    WindowClose "quit exit",
    WindowType "enter keys",
    WindowScreenshot "screen picture capture"
];
