//! The windows on the user's desktop. Only X11 has a back end so far.
//!
//! The rules are here, above every back end: no key goes to a terminal, and the HUD is never operated or pictured.

mod choice;
mod terminal;
#[cfg(all(unix, not(target_os = "macos")))]
mod x11;

use std::time::Duration;

use jarvis_gate::Permit;
use schemars::JsonSchema;
use serde::Serialize;

use crate::variables::Variables;
use crate::wait::{go_on, until};
use crate::{BodyError, Halt, Screenshot};

pub const MAX_TYPED_CHARACTERS: usize = 4_000;
/// How long a window manager or an application gets to do as it was asked.
const RESPONSE_TIME: Duration = Duration::from_secs(3);
/// A window manager reloads its shortcuts for each key that typing has borrowed, which can keep it busy.
const FOCUS_TIME: Duration = Duration::from_secs(20);
/// Each page of the HUD has this in its title, which is all that its browser's window shows of it.
const HUD_MARK: &str = "Jarvis";
const KEYS_BETWEEN_LOOKS: usize = 64;

/// A connection to the desktop, for one request.
pub struct Desktop<'a> {
    system: Box<dyn System + 'a>,
    halt: Halt<'a>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Window {
    pub id: u64,
    pub title: String,
    pub class: String,
    pub pid: Option<u32>,
    pub geometry: Geometry,
    #[serde(rename = "focused")]
    pub is_focused: bool,
    /// False when it is minimised, or on another workspace.
    #[serde(rename = "visible")]
    pub is_visible: bool,
}

/// The corner of a window's frame, and the size of what is inside the frame, in pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Geometry {
    pub x: i32,
    pub y: i32,
    pub width: u32,
    pub height: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Placed {
    pub window: Window,
    /// False where the window manager or the application chose a place or a size nearby.
    #[serde(rename = "exact")]
    pub is_exact: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Closed {
    /// As it was last seen.
    pub window: Window,
}

/// Keys that were sent while a window had the focus. What the application made of them cannot be seen.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Typed {
    pub window: Window,
    pub characters: usize,
}

/// What a window system has to provide. A request returns at once, and the caller looks for its effect.
trait System {
    fn list(&self) -> Result<Vec<Window>, BodyError>;
    /// Returns `None` for a window that is gone.
    fn window(&self, id: u64) -> Result<Option<Window>, BodyError>;
    fn request_focus(&self, id: u64) -> Result<(), BodyError>;
    fn request_geometry(&self, id: u64, geometry: Geometry) -> Result<(), BodyError>;
    fn request_close(&self, id: u64) -> Result<(), BodyError>;
    /// Presses and releases a key for each character, once `may_send` has agreed to its index.
    fn type_text(
        &self,
        text: &[char],
        may_send: &mut dyn FnMut(usize) -> Result<(), BodyError>,
    ) -> Result<(), BodyError>;
    /// Pictures a window or the whole screen, with black where one of the `hidden` windows could show.
    fn picture(&self, id: Option<u64>, hidden: &[u64]) -> Result<Screenshot, BodyError>;
}

impl Window {
    pub fn is_hud(&self) -> bool {
        self.title.contains(HUD_MARK)
    }
}

impl<'a> Desktop<'a> {
    /// `halt` ends any act on this connection.
    pub fn connect(home: &std::path::Path, variables: &Variables, halt: Halt<'a>) -> Result<Self, BodyError> {
        go_on(halt)?;
        Ok(Self { system: system(home, variables, halt)?, halt })
    }

    pub fn list(&self) -> Result<Vec<Window>, BodyError> {
        self.system.list()
    }

    /// Returns the one window that has this ID, or all of these words in its title and class.
    pub fn choose(&self, wanted: &str) -> Result<Window, BodyError> {
        choice::choose(self.list()?, wanted)
    }

    /// Fails for a window that is never operated, or never sent this text, so that nobody is asked to allow that.
    pub fn vet(&self, id: u64, text: Option<&str>) -> Result<(), BodyError> {
        let window = self.operable(id)?;
        text.map_or(Ok(()), |text| keys_of(text).and_then(|_| terminal::refuse(&window)))
    }

    pub fn focus(&self, _permit: &Permit, id: u64) -> Result<Window, BodyError> {
        let before = self.operable(id)?;
        if before.is_focused {
            return Ok(before);
        }
        self.system.request_focus(id)?;
        let focused = || Ok(Some(self.operable(id)?).filter(|window| window.is_focused));
        until(FOCUS_TIME, self.halt, focused)?.ok_or_else(|| {
            let message = format!("{:?} did not get the focus", before.title);
            BodyError::failed(message, "answer any dialog that it shows, or click on it")
        })
    }

    /// Moves a window, resizes it, or both.
    pub fn place(
        &self,
        _permit: &Permit,
        id: u64,
        corner: Option<(i32, i32)>,
        size: Option<(u32, u32)>,
    ) -> Result<Placed, BodyError> {
        let before = self.operable(id)?.geometry;
        let (x, y) = corner.unwrap_or((before.x, before.y));
        let (width, height) = size.unwrap_or((before.width, before.height));
        let limit = i16::MAX.unsigned_abs().into();
        if [x.unsigned_abs(), y.unsigned_abs(), width, height].iter().any(|it| *it > limit)
            || width.min(height) == 0
        {
            let cure = format!("give a corner within {limit} pixels, and a size from 1 to {limit}");
            return Err(BodyError::failed("no window can have that place or size", cure));
        }
        let wanted = Geometry { x, y, width, height };
        self.system.request_geometry(id, wanted)?;
        let is_exact =
            until(RESPONSE_TIME, self.halt, || Ok((self.operable(id)?.geometry == wanted).then_some(())))?;
        let window = self.operable(id)?;
        if is_exact.is_none() && window.geometry == before {
            let message = format!("{:?} stayed as it was", window.title);
            return Err(BodyError::failed(message, "it may be tiled, or have a fixed size"));
        }
        Ok(Placed { is_exact: window.geometry == wanted, window })
    }

    /// Asks a window to close, as its own button would.
    pub fn close(&self, _permit: &Permit, id: u64) -> Result<Closed, BodyError> {
        let window = self.operable(id)?;
        self.system.request_close(id)?;
        let is_gone = || Ok(self.list()?.iter().all(|other| other.id != id).then_some(()));
        match until(RESPONSE_TIME, self.halt, is_gone)? {
            Some(()) => Ok(Closed { window }),
            None => Err(BodyError::failed(
                format!("{:?} was asked to close, and is still open", window.title),
                "look whether it asks about unsaved work",
            )),
        }
    }

    /// Focuses a window and types into it. A line break is Enter, and a tab is Tab.
    pub fn type_text(&self, permit: &Permit, id: u64, text: &str) -> Result<Typed, BodyError> {
        let keys = keys_of(text)?;
        terminal::refuse(&self.operable(id)?)?;
        let mut window = self.focus(permit, id)?;
        self.system.type_text(&keys, &mut |sent| {
            let mut look = || {
                window = self.operable(id)?;
                if !window.is_focused {
                    let message = format!("{:?} lost the focus", window.title);
                    return Err(BodyError::failed(message, "leave the desktop alone while Jarvis types"));
                }
                // An editor may open a terminal at any time, and Enter is what would run a line in it.
                let is_due = sent % KEYS_BETWEEN_LOOKS == 0 || keys[sent] == '\n';
                if is_due { terminal::refuse(&window) } else { Ok(()) }
            };
            look().map_err(|error| match error {
                BodyError::Failed { message, cure } => {
                    BodyError::failed(format!("after {sent} of {} characters, {message}", keys.len()), cure)
                }
                BodyError::Stopped | BodyError::Unavailable { .. } => error,
            })
        })?;
        Ok(Typed { window: self.system.window(id)?.unwrap_or(window), characters: keys.len() })
    }

    /// Pictures a window, or with `None` the whole screen. The HUD is blacked out.
    pub fn screenshot(&self, id: Option<u64>) -> Result<Screenshot, BodyError> {
        if let Some(window) = id.map(|id| self.operable(id)).transpose()?.filter(|window| !window.is_visible)
        {
            return Err(BodyError::failed(
                format!("{:?} is not on the screen", window.title),
                "focus it first",
            ));
        }
        let hidden = self.list()?.into_iter().filter(|window| window.is_hud() && window.is_visible);
        self.system.picture(id, &hidden.map(|window| window.id).collect::<Vec<_>>())
    }

    /// Looks afresh, since a browser's window becomes the HUD with a change of tab.
    fn operable(&self, id: u64) -> Result<Window, BodyError> {
        go_on(self.halt)?;
        match self.system.window(id)? {
            None => Err(BodyError::failed(format!("there is no window {id}"), "list the windows again")),
            Some(window) if window.is_hud() => Err(BodyError::failed(
                format!("{:?} may be Jarvis's own HUD, which it never operates", window.title),
                "do that yourself",
            )),
            Some(window) => Ok(window),
        }
    }
}

fn keys_of(text: &str) -> Result<Vec<char>, BodyError> {
    let keys: Vec<_> = text.replace("\r\n", "\n").chars().take(MAX_TYPED_CHARACTERS + 1).collect();
    if keys.len() > MAX_TYPED_CHARACTERS {
        let message = format!("the text is longer than the limit of {MAX_TYPED_CHARACTERS} characters");
        return Err(BodyError::failed(message, "write it to a file instead"));
    }
    match keys.iter().find(|key| key.is_control() && !matches!(key, '\n' | '\t')) {
        Some(key) => {
            Err(BodyError::failed(format!("{key:?} cannot be typed"), "leave control characters out"))
        }
        None => Ok(keys),
    }
}

#[cfg(all(unix, not(target_os = "macos")))]
fn system<'a>(
    home: &std::path::Path,
    variables: &Variables,
    halt: Halt<'a>,
) -> Result<Box<dyn System + 'a>, BodyError> {
    Ok(Box::new(x11::X11::connect(home, variables, halt)?))
}

#[cfg(not(all(unix, not(target_os = "macos"))))]
fn system<'a>(_: &std::path::Path, _: &Variables, _: Halt<'a>) -> Result<Box<dyn System + 'a>, BodyError> {
    let cure = "applications can still be launched, and files and links opened";
    Err(BodyError::unavailable("Jarvis cannot operate windows on this system yet", cure))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_text_of_a_bounded_length_is_typed() {
        assert_eq!(keys_of("é\r\n\t").unwrap(), ['é', '\n', '\t']);
        assert_eq!(keys_of("a\u{1b}").unwrap_err().to_string(), r"'\u{1b}' cannot be typed");
        assert!(keys_of(&"a".repeat(MAX_TYPED_CHARACTERS + 1)).is_err());
    }

    #[test]
    fn without_x11_windows_are_unavailable() {
        for variables in [Variables::new(), [("WAYLAND_DISPLAY".into(), "wayland-0".into())].into()] {
            let connected = Desktop::connect("/nowhere".as_ref(), &variables, &|| false);
            assert!(matches!(connected, Err(BodyError::Unavailable { .. })));
        }
    }
}
