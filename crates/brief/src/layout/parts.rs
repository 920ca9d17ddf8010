//! The parts of a briefing, and the words of its top: the headline, the blockers and the next moves.

use jarvis_model::text::{counted, dollars, many};

use super::{Emphasis, happenings};
use crate::Briefing;
use crate::words::{name, when};

/// A move and its command share a row up to this length.
const SHORT_MOVE_BYTES: usize = 72;

/// The rank of the first of its kind, and what each further one adds.
pub type Ladder = (usize, usize);
const BLOCKERS: Ladder = (1, 3);
const MOVES: Ladder = (2, 6);
const WARNINGS: Ladder = (3, 10);
/// For each project apart, so that all are heard of before any is heard out.
pub const HAPPENINGS: Ladder = (15, 10);

pub fn rank((first, step): Ladder, place: usize) -> usize {
    first + step * place
}

/// Rows that are kept or left out together.
pub struct Part {
    pub heading: Option<&'static str>,
    /// The project, which stands in a column of its own.
    pub label: Option<String>,
    pub depth: Depth,
    /// Among the parts of one depth, a lower number is kept first.
    pub rank: usize,
    pub rows: Vec<Row>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    Item,
    /// Shown if there is room.
    Aside,
    /// Shown only in full.
    Detail,
}

/// Of a row that is too long, only the body is cut.
pub struct Row {
    pub emphasis: Emphasis,
    pub lead: String,
    pub body: String,
    pub tail: String,
}

impl Row {
    pub fn new(
        emphasis: Emphasis,
        lead: impl Into<String>,
        body: impl Into<String>,
        tail: impl Into<String>,
    ) -> Self {
        Self { emphasis, lead: lead.into(), body: body.into(), tail: tail.into() }
    }
}

impl Part {
    pub fn item(heading: Option<&'static str>, rank: usize, rows: Vec<Row>) -> Self {
        Self { heading, label: None, depth: Depth::Item, rank, rows }
    }
}

pub fn all(briefing: &Briefing, jarvis: &str) -> Vec<Part> {
    let within = |project: &Option<String>| {
        project.as_deref().map(|project| format!("{}: ", name(project))).unwrap_or_default()
    };
    let blocked = if briefing.blockers.len() > 2 {
        format!(" {} blocked.", briefing.blockers.len())
    } else {
        String::new()
    };
    let mut parts =
        vec![Part::item(None, 0, vec![Row::new(Emphasis::Heading, "", headline(briefing), blocked)])];
    for (place, blocker) in briefing.blockers.iter().enumerate() {
        let still = if blocker.is_repeated { "still blocked " } else { "" };
        let since = if blocker.since == briefing.time {
            String::new()
        } else {
            format!(" ({still}since {})", when(blocker.since, briefing.time))
        };
        let row = Row::new(Emphasis::Alert, "", within(&blocker.project) + &blocker.text, since);
        parts.push(Part::item(Some("Blocked"), rank(BLOCKERS, place), vec![row]));
    }
    for (place, step) in briefing.next.iter().enumerate() {
        let (number, text) = (format!("{}. ", place + 1), within(&step.project) + &step.text);
        let rows = match &step.command {
            Some(command) if text.len() + command.len() > SHORT_MOVE_BYTES => vec![
                Row::new(Emphasis::Plain, number, text, ""),
                Row::new(Emphasis::Aside, format!("   $ {command}"), "", ""),
            ],
            Some(command) => vec![Row::new(Emphasis::Plain, number, text, format!("  $ {command}"))],
            None => vec![Row::new(Emphasis::Plain, number, text, "")],
        };
        parts.push(Part::item(Some("Next"), rank(MOVES, place), rows));
    }
    parts.extend(happenings::all(briefing, jarvis));
    parts
}

pub fn warnings(briefing: &Briefing) -> impl Iterator<Item = Part> {
    let rows = briefing.warnings.iter().map(|warning| Row::new(Emphasis::Aside, "", warning, ""));
    rows.enumerate().map(|(place, row)| Part::item(Some("Warnings"), rank(WARNINGS, place), vec![row]))
}

fn headline(briefing: &Briefing) -> String {
    let moved = briefing.sessions.iter().filter(|session| session.is_new);
    let (sessions, usd) = (
        moved.clone().count() + briefing.more_sessions,
        moved.clone().fold(0.0, |sum, session| sum + session.new_usd),
    );
    let is_partial = briefing.more_sessions > 0 || moved.clone().any(|session| session.unpriced_calls > 0);
    let cost = if usd > 0.0 {
        format!(" ({}{})", dollars(usd), if is_partial { " or more" } else { "" })
    } else {
        String::new()
    };
    let commits = briefing.repos.iter().map(|repo| repo.commit_count).sum();
    let words: usize = briefing.vaults.iter().map(|vault| vault.words_added).sum();
    let new_todos = briefing.todos.iter().filter(|todo| todo.is_new).count();
    let ended = briefing.ledger.tasks.iter().filter(|task| task.is_over && !task.needs_user).count();
    let counts = [
        (ended, counted(ended, "task") + " ended"),
        (sessions, counted(sessions, "session") + &cost),
        (commits, counted(commits, "commit")),
        (words, many(words as u64, "word") + " written"),
        (new_todos, counted(new_todos, "new to-do")),
    ];
    let told: Vec<_> = counts.into_iter().filter(|(count, _)| *count > 0).map(|(_, text)| text).collect();
    let ledger = &briefing.ledger;
    let is_quiet = briefing.repos.is_empty()
        && briefing.vaults.is_empty()
        && ledger.tasks.iter().all(|task| task.needs_user)
        && ledger.denials.len() + ledger.handoffs.len() == 0
        && briefing.blockers.iter().all(|blocker| blocker.is_repeated);
    let since = when(briefing.since, briefing.time);
    match (told.is_empty(), is_quiet) {
        (true, true) if briefing.since == briefing.time => "Nothing new.".into(),
        (true, true) => format!("Nothing new since {since}."),
        (true, false) => format!("Since {since}:"),
        (false, _) if briefing.since == briefing.time => format!("{}.", told.join(", ")),
        (false, _) => format!("Since {since}: {}.", told.join(", ")),
    }
}
