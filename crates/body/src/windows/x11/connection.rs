//! Connecting to a display without reading the environment, in a way that a frozen server cannot outlast a stop.

use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use x11rb::reexports::x11rb_protocol::parse_display::parse_display;
use x11rb::rust_connection::{DefaultStream, PollMode, RustConnection, Stream};
use x11rb::utils::RawFdContainer;

use crate::variables::{Variables, value};
use crate::wait::go_on;
use crate::{BodyError, Halt};

const ANSWER_TIME: Duration = Duration::from_secs(10);
const LOOK_TIME: Timespec = Timespec { tv_sec: 0, tv_nsec: 15_000_000 };
const MAX_AUTHORITY_BYTES: u64 = 1 << 20;
const COOKIE: &[u8] = b"MIT-MAGIC-COOKIE-1";
const ANY_HOST: u16 = u16::MAX;

/// A stream that heeds a stop only while the server is silent, so that clearing up still works after one.
pub struct Patient<'a> {
    stream: DefaultStream,
    halt: Halt<'a>,
}

pub fn open<'a>(
    home: &Path,
    variables: &Variables,
    halt: Halt<'a>,
) -> Result<(RustConnection<Patient<'a>>, usize), BodyError> {
    let Some(name) = value(variables, "DISPLAY") else {
        return Err(match value(variables, "WAYLAND_DISPLAY") {
            Some(_) => {
                BodyError::unavailable("Jarvis cannot operate windows on Wayland yet", "use an X11 session")
            }
            None => {
                BodyError::unavailable("there is no display", "run Jarvis on a desktop, with DISPLAY set")
            }
        });
    };
    let unreachable = |cause: &dyn std::fmt::Display| {
        BodyError::unavailable(
            format!("cannot use the display {name}: {cause}"),
            "check DISPLAY and XAUTHORITY",
        )
    };
    let display = parse_display(Some(name)).map_err(|error| unreachable(&error))?;
    // The processes behind another machine's windows cannot be looked at.
    if !display.host.is_empty() && display.protocol.as_deref() != Some("unix") {
        return Err(unreachable(&"it is not this machine's own"));
    }
    let socket = display.connect_instruction().next().ok_or_else(|| unreachable(&"it has no socket"))?;
    let (stream, (_, host)) = DefaultStream::connect(&socket).map_err(|error| unreachable(&error))?;

    let file = value(variables, "XAUTHORITY").map_or_else(|| home.join(".Xauthority"), PathBuf::from);
    let mut authority = Vec::new();
    if file.is_file() {
        let _ =
            std::fs::File::open(file).and_then(|it| it.take(MAX_AUTHORITY_BYTES).read_to_end(&mut authority));
    }
    let (method, secret) = cookie(&authority, &host, display.display)
        .map(|it| (COOKIE.to_vec(), it.to_vec()))
        .unwrap_or_default();
    let (stream, screen) = (Patient { stream, halt }, display.screen.into());
    let connected = RustConnection::connect_to_stream_with_auth_info(stream, screen, method, secret);
    go_on(halt)?;
    Ok((connected.map_err(|error| unreachable(&error))?, screen))
}

pub fn is_stop(error: &io::Error) -> bool {
    error.get_ref().is_some_and(|cause| cause.is::<BodyError>())
}

/// An entry is a family, and then an address, a display, a method and a secret, each after its length.
fn cookie<'a>(mut authority: &'a [u8], host: &[u8], display: u16) -> Option<&'a [u8]> {
    let number = |bytes: &mut &[u8]| Some(u16::from_be_bytes(bytes.split_off(..2)?.try_into().ok()?));
    loop {
        let family = number(&mut authority)?;
        let mut field = || {
            let length = number(&mut authority)?;
            authority.split_off(..usize::from(length))
        };
        let (address, listed, method, secret) = (field()?, field()?, field()?, field()?);
        let is_for_display = listed.is_empty() || listed == display.to_string().as_bytes();
        if (family == ANY_HOST || address == host) && is_for_display && method == COOKIE {
            return Some(secret);
        }
    }
}

impl Stream for Patient<'_> {
    fn poll(&self, mode: PollMode) -> io::Result<()> {
        let (mut flags, began) = (PollFlags::empty(), Instant::now());
        flags.set(PollFlags::IN, mode.readable());
        flags.set(PollFlags::OUT, mode.writable());
        while began.elapsed() < ANSWER_TIME {
            match rustix::event::poll(&mut [PollFd::new(&self.stream, flags)], Some(&LOOK_TIME)) {
                Ok(0) | Err(rustix::io::Errno::INTR) => go_on(self.halt).map_err(io::Error::other)?,
                ready => return Ok(ready.map(drop)?),
            }
        }
        Err(ErrorKind::TimedOut.into())
    }

    fn read(&self, bytes: &mut [u8], files: &mut Vec<RawFdContainer>) -> io::Result<usize> {
        self.stream.read(bytes, files)
    }

    fn write(&self, bytes: &[u8], files: &mut Vec<RawFdContainer>) -> io::Result<usize> {
        self.stream.write(bytes, files)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cookie_is_that_of_this_host_and_display() {
        let entry = |family: u16, host: &str, display: &str, secret: &str| {
            let fields = [host.as_bytes(), display.as_bytes(), COOKIE, secret.as_bytes()];
            let fields = fields.map(|field| [&(field.len() as u16).to_be_bytes(), field].concat());
            [family.to_be_bytes().to_vec(), fields.concat()].concat()
        };
        let all = [entry(256, "far", "0", "a"), entry(256, "here", "0", "b"), entry(ANY_HOST, "", "1", "c")]
            .concat();
        let found = [0, 1, 2].map(|display| cookie(&all, b"here", display));
        assert_eq!(found, [Some(&b"b"[..]), Some(b"c"), None]);
        assert!((0..all.len()).all(|length| cookie(&all[..length], b"here", 1).is_none()));
    }

    #[test]
    fn a_stop_ends_the_wait_for_a_silent_server() {
        let (near, _far) = std::os::unix::net::UnixStream::pair().unwrap();
        let patient = Patient { stream: DefaultStream::from_unix_stream(near).unwrap().0, halt: &|| true };
        assert!(is_stop(&patient.poll(PollMode::Readable).unwrap_err()));
    }
}
