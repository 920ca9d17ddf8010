//! What happened, in words, by project.

use std::path::Path;

use jarvis_model::TaskNotice;
use jarvis_model::text::{counted, dollars, grouped, many};

use super::Emphasis::{Aside, Heading, Plain};
use super::parts::{Depth, HAPPENINGS, Part, Row, rank};
use crate::Briefing;
use crate::repos::Repo;
use crate::sessions::{Session, State};
use crate::todos::Todo;
use crate::vault::{Change, Note, Vault};
use crate::words::{gist, name, some_of, when};

const HEADING: Option<&str> = Some("What happened");
const TODOS: &str = "to-dos";
const MAX_TEXT_BYTES: usize = 2_000;

/// One thing that happened: a row, and more about it in order of worth.
struct Item<'b> {
    project: &'b str,
    row: Row,
    /// Each run ranks from its own start, so that a long one does not crowd out the others.
    more: Vec<Vec<(Depth, Row)>>,
}

pub fn all(briefing: &Briefing, jarvis: &str) -> Vec<Part> {
    let sessions = briefing.sessions.iter().map(|session| of_session(session, briefing));
    let vaults = briefing.vaults.iter().map(of_vault);
    let is_vault =
        |repo: &&Repo| briefing.vaults.iter().any(|vault| Path::new(&vault.path) == Path::new(&repo.path));
    let repos = briefing.repos.iter().flat_map(|repo| of_repo(repo, is_vault(&repo)));
    let tasks =
        briefing.ledger.tasks.iter().filter(|task| !task.needs_user).map(|task| of_task(task, jarvis));
    let items: Vec<_> = tasks
        .chain(sessions)
        .chain(vaults)
        .chain(repos)
        .chain(of_ledger(briefing))
        .chain(of_todos(briefing))
        .collect();
    let mut projects: Vec<&str> = Vec::new();
    for item in &items {
        projects.extend((!projects.contains(&item.project)).then_some(item.project));
    }
    let label = |project: &str| {
        let is_unique = projects.iter().filter(|other| name(other) == name(project)).count() == 1;
        let parent = Path::new(project).parent().and_then(Path::file_name).filter(|_| !is_unique);
        parent
            .map_or_else(|| name(project).into(), |parent| format!("{}/{}", parent.display(), name(project)))
    };
    let mut grouped: Vec<Vec<Item>> = projects.iter().map(|_| Vec::new()).collect();
    for item in items {
        grouped[projects.iter().position(|project| *project == item.project).unwrap_or(0)].push(item);
    }
    let mut parts = Vec::new();
    for (project, items) in projects.iter().zip(grouped) {
        let label = label(project);
        for (place, Item { row, more, .. }) in items.into_iter().enumerate() {
            let part = |depth, rank, row| Part {
                heading: HEADING,
                label: Some(label.clone()),
                depth,
                rank,
                rows: vec![row],
            };
            parts.push(part(Depth::Item, rank(HAPPENINGS, place), row));
            for (first, run) in more.into_iter().enumerate() {
                parts.extend(run.into_iter().zip(first..).map(|((depth, row), rank)| part(depth, rank, row)));
            }
        }
    }
    if briefing.more_sessions > 0 {
        let since = briefing.since.strftime("%Y-%m-%dT%H:%M:%SZ");
        let command = format!(
            "{jarvis} brief --since {since} --limit {}",
            briefing.sessions.len() + briefing.more_sessions
        );
        let row = Row::new(
            Aside,
            format!("{}: {command}", counted(briefing.more_sessions, "more session")),
            "",
            "",
        );
        parts.push(Part::item(HEADING, HAPPENINGS.0 - 1, vec![row]));
    }
    parts
}

/// The latest turns are kept first, after the very first.
pub fn one_session(briefing: &Briefing) -> Vec<Part> {
    let mut parts = Vec::new();
    for session in &briefing.sessions {
        let Item { row, more, .. } = of_session(session, briefing);
        parts.push(Part::item(None, 0, vec![Row { emphasis: Heading, ..row }]));
        let facts =
            more.into_iter().flatten().map(|(_, row)| row).filter(|row| {
                !["asked", "then", "said"].iter().any(|lead| row.lead.trim().starts_with(lead))
            });
        parts.extend(facts.map(|row| Part::item(None, 1, vec![row])));
        let skipped = session.turn_count.saturating_sub(session.turns.len());
        for (place, turn) in session.turns.iter().enumerate() {
            let time = turn.time.map(|time| format!("{} ", when(time, briefing.time))).unwrap_or_default();
            let said =
                [(Plain, format!("{time}you: "), &turn.prompt), (Aside, "  agent: ".into(), &turn.reply)];
            let rows = said
                .into_iter()
                .filter(|(.., text)| !text.is_empty())
                .flat_map(|(emphasis, lead, text)| wrapped(emphasis, lead, text));
            let gap = (place == 0 && skipped > 0)
                .then(|| Row::new(Aside, "", format!("({})", counted(skipped, "more turn")), ""));
            let rank = if place == 0 { 2 } else { 2 + session.turns.len() - place };
            parts.push(Part::item(Some("Turns"), rank, rows.chain(gap).collect()));
        }
    }
    parts
}

/// Returns a text's paragraphs, a row each.
fn wrapped(emphasis: super::Emphasis, lead: String, text: &str) -> Vec<Row> {
    let leads = std::iter::once(lead).chain(std::iter::repeat("    ".into()));
    let paragraphs = text
        .split("\n\n")
        .map(|paragraph| gist(paragraph, MAX_TEXT_BYTES))
        .filter(|paragraph| !paragraph.is_empty());
    leads.zip(paragraphs).map(|(lead, paragraph)| Row::new(emphasis, lead + &paragraph, "", "")).collect()
}

fn more(depth: Depth, lead: &str, text: Option<impl AsRef<str>>) -> Option<(Depth, Row)> {
    text.map(|text| (depth, Row::new(Aside, format!("  {lead}"), gist(text.as_ref(), MAX_TEXT_BYTES), "")))
}

/// A path or a command is of no use once it is cut.
fn exactly(lead: &str, text: Option<&String>) -> Option<(Depth, Row)> {
    text.map(|text| (Depth::Detail, Row::new(Aside, format!("  {lead}{text}"), "", "")))
}

fn of_session<'b>(session: &'b Session, briefing: &Briefing) -> Item<'b> {
    let state = match session.state {
        _ if session.is_caller => "this chat",
        State::Running => "running",
        State::Waiting if session.reason.is_none() => "open",
        State::Waiting => "waiting",
        State::Interrupted => "interrupted",
        State::Limit => "at a limit",
        State::Finished => "finished",
    };
    let partial = if session.unpriced_calls > 0 { "+" } else { "" };
    let facts = [
        Some(session.agent.name().to_owned()),
        (session.file_count > 0).then(|| counted(session.file_count, "file")),
        (session.usd > 0.0).then(|| format!("{}{partial}", dollars(session.usd))),
    ];
    let facts: Vec<_> = facts.into_iter().flatten().collect();
    let branch = session.branch.as_ref().map(|branch| format!(" on {branch}")).unwrap_or_default();
    let place = format!(
        "{}, {}, in {}{branch}",
        session.id,
        when(session.last_active, briefing.time),
        session.folder.as_deref().unwrap_or("an unknown folder")
    );
    let details = [
        more(Depth::Aside, "said: ", session.last_words.as_ref().filter(|_| session.is_new)),
        exactly("session ", Some(&place)),
        more(Depth::Detail, "asked: ", session.asked.as_ref().filter(|asked| **asked != session.title)),
        more(Depth::Detail, "then: ", session.last_asked.as_ref()),
        more(Depth::Detail, "stands at: ", session.reason.as_ref()),
        more(Depth::Detail, "recap: ", session.recap.as_ref()),
        more(
            Depth::Detail,
            "changed: ",
            (session.file_count > 0).then(|| some_of(&session.files, 20, session.file_count)),
        ),
        exactly("resume: ", session.resume.as_ref()),
        exactly("transcript: ", Some(&session.transcript)),
    ];
    let row = Row::new(Plain, format!("{state}: "), &session.title, format!(" ({})", facts.join(", ")));
    Item { project: &session.project, row, more: vec![details.into_iter().flatten().collect()] }
}

fn of_task<'b>(task: &'b TaskNotice, jarvis: &str) -> Item<'b> {
    let cost = task.usd.map(|usd| format!(", {}", dollars(usd))).unwrap_or_default();
    let row = Row::new(
        Plain,
        format!("task {}: ", task.id),
        &task.title,
        format!(" ({}{cost})", gist(&task.standing, 40)),
    );
    let next = task.next.as_ref().map(|next| format!("{jarvis} {next}"));
    Item {
        project: task.project.as_deref().unwrap_or_default(),
        row,
        more: vec![Vec::from_iter(exactly("next: ", next.as_ref()))],
    }
}

fn of_vault(vault: &Vault) -> Item<'_> {
    let balance = |added: usize, removed: usize| match (added as u64, removed as u64) {
        (added, 0) => format!("+{}", many(added, "word")),
        (0, removed) => format!("-{}", many(removed, "word")),
        (added, removed) => format!("+{} -{} words", grouped(added), grouped(removed)),
    };
    let title = |note: &Note| {
        let fate = match note.change {
            Change::Deleted => " (deleted)",
            Change::Moved => " (moved)",
            Change::New | Change::Edited => "",
        };
        format!("{}{fate}", Path::new(&note.path).file_stem().unwrap_or_default().display())
    };
    let mut details = Vec::new();
    for note in &vault.notes {
        let change = match (note.change, &note.moved_from) {
            (Change::New, _) => "new, ".into(),
            (Change::Deleted, _) => "deleted, ".into(),
            (Change::Moved, Some(origin)) => format!("was {origin}, "),
            (Change::Moved | Change::Edited, _) => String::new(),
        };
        let path = Path::new(&vault.path).join(&note.path);
        let heading =
            format!("{} ({change}{})", path.display(), balance(note.words_added, note.words_removed));
        let lines = note.diff.lines().map(|line| (Depth::Detail, Row::new(Aside, "    ", line, "")));
        details.push(exactly("", Some(&heading)).into_iter().chain(lines).collect::<Vec<_>>());
    }
    let lead = format!(
        "{}, {}: ",
        counted(vault.note_count, "note"),
        balance(vault.words_added, vault.words_removed)
    );
    let row = Row::new(Plain, lead, some_of(vault.notes.iter().map(title), 6, vault.note_count), "");
    let ticked: Vec<_> = vault.notes.iter().flat_map(|note| &note.ticked).collect();
    let ticked =
        more(Depth::Aside, "ticked: ", (!ticked.is_empty()).then(|| some_of(&ticked, 10, ticked.len())));
    details.insert(0, Vec::from_iter(ticked));
    Item { project: &vault.project, row, more: details }
}

fn of_repo(repo: &Repo, is_vault: bool) -> Vec<Item<'_>> {
    let mut items = Vec::new();
    if repo.commit_count > 0 || (repo.file_count + repo.auto_commits > 0 && !is_vault) {
        let automatic = (repo.auto_commits > 0).then(|| format!("{} automatic", repo.auto_commits));
        let count = match (repo.commit_count, automatic) {
            (0, Some(_)) => counted(repo.auto_commits, "automatic commit"),
            (0, None) => "rewritten".into(),
            (count, Some(automatic)) => format!("{} and {automatic}", counted(count, "commit")),
            (count, None) => counted(count, "commit"),
        };
        let subjects: Vec<_> = repo.commits.iter().map(|commit| commit.subject.as_str()).collect();
        let (colon, size) = (
            if subjects.is_empty() { "" } else { ": " },
            format!(" (+{} -{})", grouped(repo.insertions), grouped(repo.deletions)),
        );
        let files = format!("{}: {}", repo.path, some_of(&repo.files, 15, repo.file_count));
        let commits = repo.commits.iter().map(|commit| {
            let id = &commit.id[..commit.id.floor_char_boundary(9)];
            more(Depth::Detail, "", Some(format!("{id} {} ({})", commit.subject, commit.author)))
        });
        let details = [more(Depth::Detail, "in ", Some(files).filter(|_| repo.file_count > 0))]
            .into_iter()
            .chain(commits)
            .flatten()
            .collect();
        let row = Row::new(Plain, count + colon, subjects[..subjects.len().min(4)].join("; "), size);
        items.push(Item { project: &repo.project, row, more: vec![details] });
    }
    let dirty: Vec<_> =
        repo.worktrees.iter().filter(|tree| tree.uncommitted_count > 0 && !is_vault).collect();
    let uncommitted: usize = dirty.iter().map(|tree| tree.uncommitted_count).sum();
    let unpushed = repo.unpushed.iter().map(|work| format!("{} on {}", work.commits, work.branch));
    let left = [
        (uncommitted > 0).then(|| format!("{} uncommitted", counted(uncommitted, "file"))),
        (!repo.unpushed.is_empty())
            .then(|| format!("unpushed: {}", some_of(unpushed, 3, repo.unpushed.len()))),
    ];
    let left: Vec<_> = left.into_iter().flatten().collect();
    if !left.is_empty() {
        let files = dirty.iter().filter_map(|tree| {
            more(
                Depth::Detail,
                "in ",
                Some(format!("{}: {}", tree.path, some_of(&tree.uncommitted, 15, tree.uncommitted_count))),
            )
        });
        items.push(Item {
            project: &repo.project,
            row: Row::new(Plain, "", left.join("; "), ""),
            more: vec![files.collect()],
        });
    }
    items
}

fn of_ledger(briefing: &Briefing) -> impl Iterator<Item = Item<'_>> {
    let handoffs = briefing.ledger.handoffs.iter().map(|handoff| Item {
        project: &handoff.project,
        row: Row::new(
            Plain,
            "handoff: ",
            handoff.goal.as_deref().or(handoff.next.as_deref()).unwrap_or("written"),
            "",
        ),
        more: vec![
            more(Depth::Detail, "next: ", handoff.next.as_ref())
                .into_iter()
                .chain(exactly("in ", Some(&handoff.file)))
                .collect(),
        ],
    });
    handoffs.chain(briefing.ledger.denials.iter().map(|denial| {
        let times = if denial.count > 1 { format!(", {} times", denial.count) } else { String::new() };
        Item {
            project: &denial.project,
            row: Row::new(Plain, "denied: ", &denial.latest, format!(" ({}{times})", denial.rule)),
            more: Vec::new(),
        }
    }))
}

fn of_todos(briefing: &Briefing) -> Vec<Item<'_>> {
    let row = |todo: &Todo| {
        let share =
            |name: &str, value: Option<f64>| value.map(|value| format!("{name} {:.0}%", value * 100.0));
        let facts = [
            share("commitment", todo.commitment),
            share("energy", todo.energy),
            todo.minutes.map(|minutes| format!("{minutes:.0} min")),
            todo.due.map(|due| when(due, briefing.time)),
        ];
        let facts: Vec<_> = facts.into_iter().flatten().collect();
        let tail = if facts.is_empty() { name(&todo.source).into() } else { facts.join(", ") };
        Row::new(Plain, "[ ] ", &todo.name, format!(" ({tail})"))
    };
    let (new, known): (Vec<_>, Vec<_>) = briefing.todos.iter().partition(|todo| todo.is_new);
    let new = new.into_iter().map(|todo| Item {
        project: todo.project.as_deref().unwrap_or(TODOS),
        row: row(todo),
        more: Vec::new(),
    });
    let mut items: Vec<_> = new.collect();
    if !known.is_empty() {
        let rows = known.iter().map(|todo| (Depth::Detail, Row { emphasis: Aside, ..row(todo) }));
        items.push(Item {
            project: TODOS,
            row: Row::new(Aside, "", format!("{} still open", counted(known.len(), "older to-do")), ""),
            more: vec![rows.collect()],
        });
    }
    items
}
