//! Waiting in a way that a stop cuts short.

use std::time::{Duration, Instant};

use crate::{BodyError, Halt};

pub const POLL: Duration = Duration::from_millis(10);

pub fn go_on(halt: Halt) -> Result<(), BodyError> {
    if halt() { Err(BodyError::Stopped) } else { Ok(()) }
}

/// Returns the first thing that `look` sees, or `None` when `patience` has run out.
pub fn until<T>(
    patience: Duration,
    halt: Halt,
    mut look: impl FnMut() -> Result<Option<T>, BodyError>,
) -> Result<Option<T>, BodyError> {
    let began = Instant::now();
    loop {
        go_on(halt)?;
        let seen = look()?;
        if seen.is_some() || began.elapsed() >= patience {
            return Ok(seen);
        }
        std::thread::sleep(POLL);
    }
}

pub fn pause(time: Duration, halt: Halt) -> Result<(), BodyError> {
    until(time, halt, || Ok(None::<()>)).map(drop)
}
