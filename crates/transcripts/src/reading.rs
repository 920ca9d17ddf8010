//! Reading what is new in logs, in pieces that run in parallel.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::{ControlFlow, Range};
use std::path::Path;

use jarvis_model::Agent;
use serde::{Deserialize, Serialize};

use crate::facts::{Event, Facts, Gatherer, Key};
use crate::json::Malformed;
use crate::logs::{Form, Log};
use crate::{claude, codex, gemini, lines, parallel};

const PIECE_BYTES: u64 = 8 << 20;
/// How much of each end of the part already read must be unchanged for a log to count as only appended to.
const FINGERPRINT_BYTES: u64 = 8 << 10;
/// How far from a log's end its latest call is looked for: first a little, then more than a pasted image.
const TAIL_BYTES: [u64; 2] = [256 << 10, 8 << 20];

/// How far a log has been read, and what it said. This is part of the history's stored form.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Progress {
    pub stamp: Stamp,
    /// Where the last whole line ends.
    offset: u64,
    fingerprint: Key,
    pub facts: Facts,
    /// What a last line with no line end says. It is read again when the log changes.
    pub unfinished: Facts,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub size: u64,
    /// In Unix nanoseconds.
    pub changed: i64,
    inode: u64,
}

#[derive(Default)]
struct Piece {
    facts: Facts,
    unfinished: Facts,
    /// Where its last whole line ends.
    end: u64,
}

impl Stamp {
    #[cfg(unix)]
    pub fn of(metadata: &Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;
        let changed = metadata.ctime().saturating_mul(1_000_000_000).saturating_add(metadata.ctime_nsec());
        Self { size: metadata.len(), changed, inode: metadata.ino() }
    }

    #[cfg(not(unix))]
    pub fn of(metadata: &Metadata) -> Self {
        let since = metadata.modified().ok().and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
        Self { size: metadata.len(), changed: since.unwrap_or_default().as_nanos() as i64, inode: 0 }
    }
}

impl Progress {
    /// Returns where to go on reading: after the last whole line if the log has only grown, or else at its start.
    pub fn resumption(&self, log: &Log) -> u64 {
        let stamp = Stamp::of(&log.metadata);
        let has_grown =
            stamp == self.stamp || stamp.inode == self.stamp.inode && stamp.size > self.stamp.size;
        if log.form == Form::Lines && has_grown && self.is_start_of(log) { self.offset } else { 0 }
    }

    /// Returns whether a log begins with the lines that were read, of which there must be some.
    pub fn is_start_of(&self, log: &Log) -> bool {
        self.offset > 0 && fingerprint(&log.path, self.offset).is_ok_and(|found| found == self.fingerprint)
    }

    /// Puts the facts of the lines before this read's start in front of its own.
    pub fn follow(&mut self, earlier: Self) {
        let later = std::mem::replace(&mut self.facts, earlier.facts);
        self.facts.append(later);
    }
}

/// Reads each log from its offset to its end.
pub(crate) fn read(logs: &[(&Log, u64)]) -> Vec<io::Result<Progress>> {
    read_in_pieces(logs, PIECE_BYTES)
}

fn read_in_pieces(logs: &[(&Log, u64)], piece_bytes: u64) -> Vec<io::Result<Progress>> {
    let mut ranges = Vec::new();
    for (at, &(log, offset)) in logs.iter().enumerate() {
        if log.form == Form::Lines {
            let starts = (offset..log.metadata.len()).step_by(piece_bytes as usize);
            ranges.extend(starts.map(|start| (at, start..start + piece_bytes)));
        } else {
            ranges.push((at, 0..u64::MAX));
        }
    }
    let pieces = parallel::map(&ranges, |(at, range)| read_piece(logs[*at].0, range.clone()));
    let begun = |&(log, offset): &(&Log, u64)| {
        Ok(Progress { stamp: Stamp::of(&log.metadata), offset, ..Progress::default() })
    };
    let mut all: Vec<_> = logs.iter().map(begun).collect();
    for ((at, _), piece) in ranges.iter().zip(pieces) {
        match (&mut all[*at], piece) {
            (Ok(progress), Ok(piece)) => {
                progress.facts.append(piece.facts);
                progress.unfinished.append(piece.unfinished);
                progress.offset = progress.offset.max(piece.end);
            }
            (progress, Err(error)) => *progress = Err(error),
            (Err(_), Ok(_)) => {}
        }
    }
    let mut ends: Vec<_> =
        logs.iter().zip(&mut all).filter_map(|(log, read)| Some((log.0, read.as_mut().ok()?))).collect();
    let fingerprints = parallel::map(&ends, |(log, progress)| fingerprint(&log.path, progress.offset));
    for ((_, progress), fingerprint) in ends.iter_mut().zip(fingerprints) {
        progress.fingerprint = fingerprint.unwrap_or_default();
    }
    all
}

/// Reads the lines that start within `range`.
fn read_piece(log: &Log, range: Range<u64>) -> io::Result<Piece> {
    // Starting a byte early makes the first line, which is dropped, either empty or the previous piece's.
    let start = range.start.saturating_sub(1);
    let (source, mut is_foreign) = (log.open(start)?, range.start > 0);
    let (mut whole, mut unfinished, mut end) = (Gatherer::new(), Gatherer::new(), 0);
    if log.form == Form::Document {
        gather(log.agent, Some(&log.document()?), &mut whole);
        return Ok(Piece { facts: whole.finish(), ..Piece::default() });
    }
    let outcome = lines::each(source, |line| {
        if !std::mem::take(&mut is_foreign) {
            gather(log.agent, line.bytes, if line.next.is_some() { &mut whole } else { &mut unfinished });
        }
        end = line.next.map_or(end, |next| start + next);
        if end >= range.end { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    match outcome {
        // A compressed log that breaks off still has its earlier lines.
        Err(_) if log.form == Form::Compressed && end > 0 => whole.facts.bad_lines += 1,
        outcome => outcome?,
    }
    let end = if log.form == Form::Lines { end } else { 0 };
    Ok(Piece { facts: whole.finish(), unfinished: unfinished.finish(), end })
}

fn gather(agent: Agent, line: Option<&[u8]>, gatherer: &mut Gatherer) {
    let outcome = match (line, agent) {
        (None, _) => Err(Malformed),
        (Some(line), _) if line.trim_ascii_start().is_empty() => Ok(()),
        (Some(line), Agent::Claude) => claude::read_line(line, gatherer),
        (Some(line), Agent::Codex) => codex::read_line(line, gatherer),
        (Some(line), Agent::Gemini) => gemini::read(line, gatherer),
    };
    gatherer.facts.bad_lines += u64::from(outcome.is_err());
}

fn fingerprint(path: &Path, end: u64) -> io::Result<Key> {
    let length = end.min(FINGERPRINT_BYTES);
    let (mut file, mut bytes) = (File::open(path)?, vec![0; 2 * length as usize]);
    let (head, tail) = bytes.split_at_mut(length as usize);
    file.read_exact(head)?;
    file.seek(SeekFrom::Start(end - length))?;
    file.read_exact(tail)?;
    Ok(Key::of_bytes(&bytes))
}

/// Returns the context of the main agent's latest call in a log, unless it was compacted since.
pub fn latest_context(agent: Agent, path: &Path) -> Option<u64> {
    let metadata = path.metadata().ok().filter(Metadata::is_file)?;
    let log = Log { agent, path: path.into(), form: Form::Lines, metadata };
    let in_tail = |bytes| {
        let piece = read_piece(&log, log.metadata.len().saturating_sub(bytes)..u64::MAX).ok()?;
        let (mut is_main, mut latest) = (true, None);
        for event in piece.facts.events.iter().chain(&piece.unfinished.events) {
            match event {
                Event::Place(place) => is_main = !place.is_subagent,
                Event::Call(call) if is_main && !call.is_advisor => {
                    latest = Some(Some(call.tokens.context()))
                }
                Event::Compaction if is_main => latest = Some(None),
                _ => {}
            }
        }
        latest
    };
    TAIL_BYTES.into_iter().find_map(in_tail)?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_is_read_once_wherever_the_pieces_end() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.jsonl");
        let call = |id| {
            format!(r#"{{"type":"assistant","message":{{"id":"{id}","usage":{{"input_tokens":{id}}}}}}}"#)
        };
        let whole = format!("{}\n\nbad\n{}\r\n{}\n", call(1), call(2), call(3));
        jarvis_sys::fs::replace_derived(&path, whole.clone() + &call(4)).unwrap();
        let log = Log { agent: Agent::Claude, form: Form::Lines, metadata: path.metadata().unwrap(), path };
        let inputs = |facts: &Facts| -> Vec<_> {
            let input =
                |event: &Event| if let Event::Call(call) = event { Some(call.tokens.input) } else { None };
            facts.events.iter().filter_map(input).collect()
        };
        for piece_bytes in 1..=log.metadata.len() {
            let read = read_in_pieces(&[(&log, 0)], piece_bytes).remove(0).unwrap();
            assert_eq!(
                (inputs(&read.facts), inputs(&read.unfinished), read.facts.bad_lines, read.offset),
                (vec![1, 2, 3], vec![4], 1, whole.len() as u64),
                "in pieces of {piece_bytes}"
            );
        }
    }
}
