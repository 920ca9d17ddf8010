//! Windows on X11, through a window manager that follows EWMH.

mod connection;
mod keyboard;
mod picture;

use std::path::Path;

use connection::Patient;
use x11rb::connection::Connection;
use x11rb::errors::{ConnectionError, ReplyError};
use x11rb::protocol::res::{ClientIdMask, ClientIdSpec, ConnectionExt as _};
use x11rb::protocol::xproto::{AtomEnum, ClientMessageEvent, ConnectionExt as _, EventMask, MapState};
use x11rb::rust_connection::RustConnection;

use super::{Geometry, System, Window};
use crate::variables::Variables;
use crate::wait::go_on;
use crate::{BodyError, Halt, Screenshot};

const MAX_WINDOWS: usize = 500;
/// In units of four bytes.
const MAX_PROPERTY_LENGTH: u32 = 1024;
const MAX_NESTING: usize = 32;
/// Marks a request as the user's own, which a window manager does not second-guess.
const FROM_USER: u32 = 2;

x11rb::atom_manager! {
    Atoms: AtomsCookie {
        _NET_ACTIVE_WINDOW,
        _NET_CLIENT_LIST,
        _NET_CLIENT_LIST_STACKING,
        _NET_CLOSE_WINDOW,
        _NET_CURRENT_DESKTOP,
        _NET_FRAME_EXTENTS,
        _NET_MOVERESIZE_WINDOW,
        _NET_SUPPORTING_WM_CHECK,
        _NET_WM_DESKTOP,
        _NET_WM_NAME,
        _NET_WM_STATE,
        _NET_WM_STATE_MAXIMIZED_HORZ,
        _NET_WM_STATE_MAXIMIZED_VERT,
    }
}

pub(super) struct X11<'a> {
    connection: RustConnection<Patient<'a>>,
    root: u32,
    atoms: Atoms,
    halt: Halt<'a>,
}

impl From<ConnectionError> for BodyError {
    fn from(error: ConnectionError) -> Self {
        match error {
            ConnectionError::IoError(error) if connection::is_stop(&error) => Self::Stopped,
            error => {
                Self::failed(format!("the display failed: {error}"), "check that the desktop still runs")
            }
        }
    }
}

impl From<ReplyError> for BodyError {
    fn from(error: ReplyError) -> Self {
        match error {
            ReplyError::ConnectionError(error) => error.into(),
            ReplyError::X11Error(error) => Self::failed(
                format!("the display refused a request: {:?}", error.error_kind),
                "list the windows again",
            ),
        }
    }
}

impl<'a> X11<'a> {
    pub fn connect(home: &Path, variables: &Variables, halt: Halt<'a>) -> Result<Self, BodyError> {
        let (connection, screen) = connection::open(home, variables, halt)?;
        let (root, atoms) = (connection.setup().roots[screen].root, Atoms::new(&connection)?.reply()?);
        let display = Self { connection, root, atoms, halt };
        if display.numbers(root, display.atoms._NET_SUPPORTING_WM_CHECK)?.is_empty() {
            return Err(BodyError::unavailable(
                "the display has no window manager",
                "start one that follows EWMH",
            ));
        }
        Ok(display)
    }

    fn numbers(&self, window: u32, name: u32) -> Result<Vec<u32>, ReplyError> {
        let asked =
            self.connection.get_property(false, window, name, AtomEnum::ANY, 0, MAX_PROPERTY_LENGTH)?;
        Ok(asked.reply()?.value32().into_iter().flatten().collect())
    }

    fn text(&self, window: u32, name: u32) -> Result<String, ReplyError> {
        let asked =
            self.connection.get_property(false, window, name, AtomEnum::ANY, 0, MAX_PROPERTY_LENGTH)?;
        let reply = asked.reply()?;
        Ok(match std::str::from_utf8(&reply.value) {
            Err(_) if reply.type_ == u32::from(AtomEnum::STRING) => {
                reply.value.iter().copied().map(char::from).collect()
            }
            _ => String::from_utf8_lossy(&reply.value).into(),
        })
    }

    /// Returns where the inside of a window is on the screen.
    fn inside(&self, window: u32) -> Result<Geometry, ReplyError> {
        let size = self.connection.get_geometry(window)?.reply()?;
        let corner = self.connection.translate_coordinates(window, self.root, 0, 0)?.reply()?;
        let (x, y) = (corner.dst_x.into(), corner.dst_y.into());
        Ok(Geometry { x, y, width: size.width.into(), height: size.height.into() })
    }

    /// Asks where keys really go, which the window manager's own note may lag behind.
    fn has_focus(&self, window: u32) -> Result<bool, ReplyError> {
        let mut focus = self.connection.get_input_focus()?.reply()?.focus;
        for _ in 0..MAX_NESTING {
            // Zero is no window, and one is whichever is under the pointer.
            if focus == window || focus <= 1 {
                break;
            }
            focus = unless_gone(self.connection.query_tree(focus)?.reply())?.map_or(0, |tree| tree.parent);
        }
        Ok(focus == window)
    }

    /// The server knows who connected. What a window claims may be a number of another machine or container.
    fn owner(&self, window: u32) -> Result<Option<u32>, ReplyError> {
        let wanted = ClientIdSpec { client: window, mask: ClientIdMask::LOCAL_CLIENT_PID };
        let reply = match self.connection.res_query_client_ids(&[wanted]) {
            Err(ConnectionError::UnsupportedExtension) => None,
            asked => unless_gone(asked?.reply())?,
        };
        Ok(reply.and_then(|reply| reply.ids.first()?.value.first().copied()))
    }

    fn describe(&self, id: u32) -> Result<Window, ReplyError> {
        let plain = |text: &str| text.replace(char::is_control, " ").trim().to_owned();
        let mut title = self.text(id, self.atoms._NET_WM_NAME)?;
        if title.is_empty() {
            title = self.text(id, AtomEnum::WM_NAME.into())?;
        }
        let names = self.text(id, AtomEnum::WM_CLASS.into())?;
        let inside = self.inside(id)?;
        let (left, top) = match self.numbers(id, self.atoms._NET_FRAME_EXTENTS)?[..] {
            [left, _, top, _] => (left.cast_signed(), top.cast_signed()),
            _ => (0, 0),
        };
        Ok(Window {
            id: id.into(),
            title: plain(&title),
            class: plain(names.split_terminator('\0').next_back().unwrap_or_default()),
            pid: self.owner(id)?,
            geometry: Geometry {
                x: inside.x.saturating_sub(left),
                y: inside.y.saturating_sub(top),
                ..inside
            },
            is_focused: self.has_focus(id)?,
            is_visible: self.connection.get_window_attributes(id)?.reply()?.map_state == MapState::VIEWABLE,
        })
    }

    fn tell_manager(&self, window: u32, message: u32, data: [u32; 5]) -> Result<(), BodyError> {
        let mask = EventMask::SUBSTRUCTURE_REDIRECT | EventMask::SUBSTRUCTURE_NOTIFY;
        let event = ClientMessageEvent::new(32, window, message, data);
        Ok(self.connection.send_event(false, self.root, mask, event)?.check()?)
    }
}

impl System for X11<'_> {
    fn list(&self) -> Result<Vec<Window>, BodyError> {
        let mut windows = Vec::new();
        for id in self.numbers(self.root, self.atoms._NET_CLIENT_LIST)?.into_iter().take(MAX_WINDOWS) {
            go_on(self.halt)?;
            windows.extend(unless_gone(self.describe(id))?);
        }
        Ok(windows)
    }

    /// Only a managed window counts, since a frame or a part of the HUD's window does not bear its title.
    fn window(&self, id: u64) -> Result<Option<Window>, BodyError> {
        if !self.numbers(self.root, self.atoms._NET_CLIENT_LIST)?.contains(&narrow(id)) {
            return Ok(None);
        }
        Ok(unless_gone(self.describe(narrow(id)))?)
    }

    fn request_focus(&self, id: u64) -> Result<(), BodyError> {
        // The largest number stands for every workspace.
        if let [workspace] = self.numbers(narrow(id), self.atoms._NET_WM_DESKTOP)?[..]
            && workspace != u32::MAX
        {
            self.tell_manager(self.root, self.atoms._NET_CURRENT_DESKTOP, [workspace, 0, 0, 0, 0])?;
        }
        self.tell_manager(narrow(id), self.atoms._NET_ACTIVE_WINDOW, [FROM_USER, 0, 0, 0, 0])
    }

    fn request_geometry(&self, id: u64, Geometry { x, y, width, height }: Geometry) -> Result<(), BodyError> {
        let (id, atoms) = (narrow(id), &self.atoms);
        let unmaximize =
            [0, atoms._NET_WM_STATE_MAXIMIZED_HORZ, atoms._NET_WM_STATE_MAXIMIZED_VERT, FROM_USER, 0];
        self.tell_manager(id, atoms._NET_WM_STATE, unmaximize)?;
        // The corner is the frame's north-west one, and all four numbers are given.
        let flags = 1 | 0xf << 8 | FROM_USER << 12;
        let data = [flags, x.cast_unsigned(), y.cast_unsigned(), width, height];
        self.tell_manager(id, atoms._NET_MOVERESIZE_WINDOW, data)
    }

    fn request_close(&self, id: u64) -> Result<(), BodyError> {
        self.tell_manager(narrow(id), self.atoms._NET_CLOSE_WINDOW, [0, FROM_USER, 0, 0, 0])
    }

    fn type_text(
        &self,
        text: &[char],
        may_send: &mut dyn FnMut(usize) -> Result<(), BodyError>,
    ) -> Result<(), BodyError> {
        keyboard::type_text(self, text, may_send)
    }

    fn picture(&self, id: Option<u64>, hidden: &[u64]) -> Result<Screenshot, BodyError> {
        picture::take(self, id.map(narrow), &hidden.iter().copied().map(narrow).collect::<Vec<_>>())
    }
}

/// No window has the number zero.
fn narrow(id: u64) -> u32 {
    id.try_into().unwrap_or_default()
}

/// A window may close between any two requests.
fn unless_gone<T>(reply: Result<T, ReplyError>) -> Result<Option<T>, ReplyError> {
    match reply {
        Err(ReplyError::X11Error(_)) => Ok(None),
        reply => reply.map(Some),
    }
}
