//! Reading a log's story: from its two ends, or whole and with a cache.

use std::io::{self, ErrorKind};
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::Duration;

use jarvis_model::Agent;
use jarvis_sys::cache::Cache;
use jarvis_sys::stamp::Stamp;
use jiff::Timestamp;

use crate::facts::Key;
use crate::logs::{Form, Log};
use crate::reading::{self, Progress};
use crate::story::Story;
use crate::{gemini, lines, parallel};

/// How far from a log's end its last activity is looked for. Bookkeeping and images may lie in between.
const TAIL_BYTES: [u64; 4] = [16 << 10, 256 << 10, 8 << 20, u64::MAX];
const FOLDER: &str = "sessions";
const CACHE_LIFETIME: Duration = Duration::from_secs(14 * 24 * 60 * 60);

/// What some lines told.
struct Told {
    /// The story up to the last line end.
    story: Story,
    /// The same with a last line that may still be being written.
    with_unfinished: Option<Story>,
    sound_lines: u64,
    bad_lines: u64,
}

/// Returns what a log's first and last lines say, if it was active since a time.
pub fn ends(log: &Log, since: Timestamp) -> io::Result<Option<Story>> {
    for bytes in TAIL_BYTES {
        let start = if log.form == Form::Lines { log.metadata.len().saturating_sub(bytes) } else { 0 };
        let told = tell(log, opening(log), start.saturating_sub(1), start > 0, |_| false)?;
        let story = told.with_unfinished.unwrap_or(told.story);
        match story.last_active {
            Some(time) if time < since => break,
            Some(_) => {
                let mut story = if start > 0 { story.preceded_by(head(log)?) } else { story };
                story.redact();
                return Ok(Some(story));
            }
            None if start > 0 => {}
            None if told.bad_lines > told.sound_lines => {
                return Err(io::Error::new(ErrorKind::InvalidData, "it is damaged"));
            }
            None => break,
        }
    }
    Ok(None)
}

/// Returns what a log says up to its first activity, or a sub-agent's up to whose it is.
pub fn head(log: &Log) -> io::Result<Story> {
    let is_nested = log.stem().starts_with("agent-") || log.agent != Agent::Claude;
    let is_enough = |story: &Story| story.last_active.is_some() || (is_nested && story.id.is_some());
    Ok(tell(log, opening(log), 0, false, is_enough)?.story)
}

/// Returns each log's facts and story. Of one that the cache knows, only what was added is read.
pub fn whole(logs: &[&Log], cache: Option<&Cache>) -> Vec<io::Result<(Progress, Story)>> {
    let known = parallel::map(logs, |log| {
        let (progress, story) = cache.and_then(|cache| load(cache, log))?;
        Some((progress.resumption(log), progress, story)).filter(|(offset, ..)| *offset > 0)
    });
    let parts: Vec<_> = logs
        .iter()
        .zip(&known)
        .map(|(log, known)| (*log, known.as_ref().map_or(0, |known| known.0)))
        .collect();
    let openings: Vec<_> = parts.iter().zip(&known).collect();
    let (stories, facts) = parallel::join(
        || {
            parallel::map(&openings, |((log, offset), known)| {
                let story = known.as_ref().map_or_else(|| opening(log), |(_, _, story)| story.clone());
                let mut told = tell(log, story, *offset, false, |_| false)?;
                told.with_unfinished.iter_mut().chain([&mut told.story]).for_each(Story::redact);
                io::Result::Ok(told)
            })
        },
        || reading::read(&parts),
    );
    cache.into_iter().for_each(forget_old);
    let read = parts.into_iter().zip(known).zip(stories.into_iter().zip(facts));
    read.map(|(((log, offset), known), (told, progress))| {
        let (told, mut progress) = (told?, progress?);
        if let Some((_, earlier, _)) = known {
            progress.follow(earlier);
        }
        if let Some(cache) = cache.filter(|_| log.form == Form::Lines && offset < log.metadata.len()) {
            let _ = save(cache, log, &progress, &told.story);
        }
        Ok((progress, told.with_unfinished.unwrap_or(told.story)))
    })
    .collect()
}

/// Gemini CLI's lines do not say where it worked.
fn opening(log: &Log) -> Story {
    let mut story = Story::default();
    if log.agent == Agent::Gemini {
        story.work_in(&gemini::whereabouts(&log.path).0);
    }
    story
}

fn tell(
    log: &Log,
    story: Story,
    start: u64,
    mut is_in_a_line: bool,
    is_enough: impl Fn(&Story) -> bool,
) -> io::Result<Told> {
    let mut told = Told { story, with_unfinished: None, sound_lines: 0, bad_lines: 0 };
    if log.form == Form::Document {
        told.bad_lines += u64::from(told.story.read(log.agent, &log.document()?).is_err());
        return Ok(told);
    }
    let outcome = lines::each(log.open(start)?, |line| {
        let bytes = line.bytes.unwrap_or_default();
        if std::mem::take(&mut is_in_a_line) {
            return ControlFlow::Continue(());
        }
        if line.next.is_none() {
            let mut story = told.story.clone();
            told.with_unfinished = story.read(log.agent, bytes).ok().map(|()| story);
        } else if told.story.read(log.agent, bytes).is_ok() {
            told.sound_lines += 1;
        } else {
            told.bad_lines += 1;
        }
        if is_enough(&told.story) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    // A compressed log that breaks off still has its earlier lines.
    if log.form != Form::Compressed {
        outcome?;
    }
    Ok(told)
}

fn file(cache: &Cache, log: &Log) -> PathBuf {
    cache
        .folder
        .join(FOLDER)
        .join(format!("{:016x}", Key::of_bytes(log.path.as_os_str().as_encoded_bytes()).0))
}

fn load(cache: &Cache, log: &Log) -> Option<(Progress, Story)> {
    let bytes = std::fs::read(file(cache, log)).ok()?;
    let (build, rest) = postcard::take_from_bytes::<Stamp>(&bytes).ok()?;
    (build == cache.build).then(|| postcard::from_bytes(rest).ok())?
}

fn save(cache: &Cache, log: &Log, progress: &Progress, story: &Story) -> io::Result<()> {
    let bytes = postcard::to_stdvec(&(cache.build, progress, story)).map_err(io::Error::other)?;
    jarvis_sys::fs::create_private_folder(&cache.folder.join(FOLDER))?;
    jarvis_sys::fs::replace_derived(&file(cache, log), bytes)
}

fn forget_old(cache: &Cache) {
    jarvis_sys::fs::remove_unchanged_since(&cache.folder.join(FOLDER), cache.now - CACHE_LIFETIME);
}
