//! Streaming the lines of a log, or of a part of one, in little memory.

use std::io::{self, Read};
use std::ops::ControlFlow;
use std::sync::{Mutex, PoisonError};

/// A longer line is passed over unread.
pub const MAX_LINE_BYTES: usize = 64 << 20;
/// Small enough to stay in the processor's cache between the read and the parse.
const BUFFER_BYTES: usize = 128 << 10;
const LONG_LINE_BYTES: usize = 4 << 20;

/// Held with a long line, so that memory does not grow with the number of threads.
static LONG_LINE: Mutex<()> = Mutex::new(());

pub struct Line<'a> {
    /// Without its line end. `None` if it is over the limit.
    pub bytes: Option<&'a [u8]>,
    /// Where the next line starts, counted from where the reader began. `None` if this one may still be being written.
    pub next: Option<u64>,
}

/// Shows `visit` each line of `reader`.
pub fn each(mut reader: impl Read, mut visit: impl FnMut(Line) -> ControlFlow<()>) -> io::Result<()> {
    let mut turn = None;
    let mut buffer = vec![0; BUFFER_BYTES];
    let (mut filled, mut passed, mut is_too_long) = (0, 0, false);
    loop {
        let room = buffer.len().min(filled + BUFFER_BYTES);
        let fresh = match reader.read(&mut buffer[filled..room]) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            result => result?,
        };
        if fresh == 0 {
            if filled > 0 || is_too_long {
                let _ = visit(Line { bytes: (!is_too_long).then(|| &buffer[..filled]), next: None });
            }
            return Ok(());
        }
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', &buffer[filled..filled + fresh]).map(|end| filled + end) {
            let bytes = (!is_too_long).then(|| &buffer[start..end]);
            (start, is_too_long) = (end + 1, false);
            if visit(Line { bytes, next: Some(passed + start as u64) }).is_break() {
                return Ok(());
            }
        }
        filled += fresh;
        if start == 0 && (is_too_long || filled > MAX_LINE_BYTES) {
            (start, is_too_long) = (filled, true);
        }
        if start > 0 {
            buffer.copy_within(start..filled, 0);
            (filled, passed) = (filled - start, passed + start as u64);
            if turn.is_some() {
                buffer.truncate(filled + BUFFER_BYTES);
                buffer.shrink_to_fit();
                turn = None;
            }
        }
        if filled == buffer.len() {
            if filled >= LONG_LINE_BYTES && turn.is_none() {
                turn = Some(LONG_LINE.lock().unwrap_or_else(PoisonError::into_inner));
            }
            buffer.resize(filled + BUFFER_BYTES, 0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_lines_are_whole_and_one_over_the_limit_costs_only_itself() {
        let long = |length: usize| io::repeat(b'x').take(length as u64).chain(&b"\n"[..]);
        let (fits, over) = (19_000_000, MAX_LINE_BYTES + 1);
        let mut seen = Vec::new();
        each(long(2).chain(long(fits)).chain(long(over)).chain(&b"\ntorn"[..]), |line| {
            seen.push((line.bytes.map(<[u8]>::len), line.next.map(|next| next as usize)));
            ControlFlow::Continue(())
        })
        .unwrap();
        let end = fits + over + 5;
        let ended = [(Some(2), 3), (Some(fits), fits + 4), (None, end), (Some(0), end + 1)];
        assert_eq!(seen[..4], ended.map(|(length, next)| (length, Some(next))));
        assert_eq!(seen[4..], [(Some(4), None)]);
    }
}
