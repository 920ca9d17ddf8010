//! What waves leave for whoever comes next: failures beside successes.

use jarvis_model::marked::{Block, Unclosed};
use jarvis_model::text::clip;

use super::account::line;
use crate::Task;

/// How many of their lines the tasks that fell short keep, and those that were completed, as the room runs out.
const SHARES: [(usize, usize); 6] =
    [(usize::MAX, usize::MAX), (usize::MAX, 4), (8, 2), (4, 1), (2, 0), (0, 0)];
/// How many of those steps the earlier waves are ahead of the last.
const HEAD_START: usize = 2;

/// One task of a wave.
#[derive(Clone, Debug, Default)]
pub struct Entry {
    /// Its name, job, branch and outcome.
    pub headline: String,
    pub is_completed: bool,
    /// Whether it is of the last wave.
    pub is_latest: bool,
    pub lines: Vec<String>,
}

/// Returns what a task has for the handoff: what Jarvis found wrong, and then its worker's own lines.
pub fn lines_of(task: &Task) -> Vec<String> {
    let evidence = task.evidence.iter();
    let failed = evidence
        .clone()
        .flat_map(|own| own.failed_checks())
        .map(|check| format!("Jarvis: `{}` failed", check.command));
    let faults = evidence.flat_map(|own| own.faults()).map(|finding| format!("Jarvis: {}", finding.text()));
    failed.chain(faults).take(3).map(|text| line(&text)).chain(returned(task)).collect()
}

/// Returns the lines that a worker returned, of which there are at most 20.
pub fn returned(task: &Task) -> Vec<String> {
    let lines = |report: &crate::answer::Report| {
        let own = report.account.as_ref().map(super::Account::lines).filter(|lines| !lines.is_empty());
        own.unwrap_or_else(|| vec![line(&report.summary)])
    };
    task.report.as_ref().map(lines).unwrap_or_default()
}

/// Returns the page in at most `room` bytes. Successes lose their lines before failures, and earlier waves before the last.
pub fn page(goal: &str, next: &str, entries: &[Entry], room: usize) -> String {
    let at_level = |level: usize| {
        let entry = |entry: &Entry| {
            let level =
                if entry.is_latest { level.saturating_sub(HEAD_START) } else { level.min(SHARES.len() - 1) };
            let lines =
                entry.lines.iter().take(if entry.is_completed { SHARES[level].1 } else { SHARES[level].0 });
            lines.fold(format!("- {}\n", line(&entry.headline)), |text, own| format!("{text}  - {own}\n"))
        };
        let listed: String = entries.iter().map(entry).collect();
        let lead = "Jarvis replaces this block after each wave, so write outside it. Below each task stand its worker's words.";
        format!("## Waves\n{lead}\n\nGoal: {}\nNext: {next}\n\n{listed}", line(goal))
    };
    let last = SHARES.len() - 1 + HEAD_START;
    let fitting = (0..=last).map(at_level).find(|text| text.len() <= room);
    fitting.unwrap_or_else(|| clip(&at_level(last), room.saturating_sub(1)).into_owned() + "\n")
}

/// Returns a handoff with a new page in place of the last wave's. All that is not Jarvis's stays.
pub fn rewritten(handoff: &str, page: &str) -> Result<String, Unclosed> {
    let line_end = if handoff.contains("\r\n") { "\r\n" } else { "\n" };
    let block = format!("{}\n{page}{}\n", Block::Wave.begin(), Block::Wave.end()).replace('\n', line_end);
    Ok(match Block::Wave.find(handoff)? {
        Some(old) => [&handoff[..old.start], &block, &handoff[old.end..]].concat(),
        None if handoff.trim().is_empty() => block,
        None => [handoff, if handoff.ends_with('\n') { "" } else { line_end }, line_end, &block].concat(),
    })
}

/// Returns what others wrote in a handoff.
pub fn others_text(handoff: &str) -> String {
    let own = Block::Wave.find(handoff).ok().flatten().unwrap_or_default();
    [&handoff[..own.start], &handoff[own.end..]].concat()
}
