//! What blocks progress, and what to do next.

use std::cmp::Reverse;
use std::path::Path;

use jarvis_model::Agent;
use jarvis_model::text::counted;
use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::gather::Tally;
use crate::ledger::{Ledger, Waiting};
use crate::repos::Repo;
use crate::sessions::{Session, State};
use crate::todos::Todo;
use crate::words::{gist, name, quoted, when};
use crate::{Briefing, Request, Source};

const MAX_TODOS: usize = 3;
const MAX_MOVES: usize = 30;
/// An agent that is denied the same thing this often is stuck on it.
const PERSISTENT_DENIALS: usize = 3;
/// A request this short is seen whole in any briefing, and so may be approved from there.
const WHOLE_REQUEST_BYTES: usize = 40;
const SOON: SignedDuration = SignedDuration::from_hours(12);

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Blocker {
    pub text: String,
    pub project: Option<String>,
    #[schemars(with = "String")]
    pub since: Timestamp,
    /// Whether an earlier briefing told of it too.
    #[serde(rename = "repeated")]
    pub is_repeated: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Move {
    pub text: String,
    pub project: Option<String>,
    /// Null for a to-do, which no command does.
    pub command: Option<String>,
}

/// What a move frees, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Stake {
    Uncommitted,
    Todo,
    Unpushed,
    Handoff,
    Denied,
    /// One that was told before, from a session that has ended.
    OldQuestion,
    Interrupted,
    Due,
    FailedCheck,
    Question,
    Limit,
    Conflict,
    /// A process that does nothing until it is answered.
    IdleAgent,
    Approval,
    Everything,
}

struct Advice {
    stake: Stake,
    step: Move,
    obstacle: Option<Obstacle>,
}

struct Obstacle {
    /// The same in each briefing for as long as it stands.
    key: String,
    source: Source,
    text: String,
    since: Option<Timestamp>,
}

impl Advice {
    fn new(stake: Stake, project: Option<&String>, text: String, command: Option<String>) -> Self {
        Self { stake, step: Move { text, project: project.cloned(), command }, obstacle: None }
    }

    fn clearing(self, source: Source, key: String, text: String, since: Option<Timestamp>) -> Self {
        Self { obstacle: Some(Obstacle { key, source, text, since }), ..self }
    }
}

/// `stuck` and `quiet` are the sessions and repositories that have no news.
pub(crate) fn add(stuck: &[Session], quiet: &[Repo], tally: &mut Tally) {
    let (request, briefing) = (tally.request, &*tally.briefing);
    let mut all = of_ledger(&briefing.ledger, request);
    let asks_approval = |session: &&Session| {
        briefing.ledger.approvals.iter().any(|waiting| waiting.session.as_ref() == Some(&session.id))
    };
    let sessions = briefing.sessions.iter().chain(stuck).filter(|session| {
        !session.is_caller && !session.folder.iter().any(|folder| request.is_of_task(folder))
    });
    all.extend(
        sessions
            .filter(|session| session.state == State::Limit || !asks_approval(session))
            .filter_map(|session| of_session(session, request)),
    );
    all.extend(briefing.repos.iter().chain(quiet).flat_map(|repo| of_repo(repo, briefing, request)));
    all.extend(of_todos(&briefing.todos, request.now));
    // Within a kind, what has waited longest comes first.
    all.sort_by_key(|advice| {
        (Reverse(advice.stake), advice.obstacle.as_ref().and_then(|obstacle| obstacle.since))
    });

    let earlier = tally.cursors.blocked.clone();
    tally.cursors.blocked.retain(|_, (source, _)| !request.reads(*source));
    for Advice { step, obstacle, .. } in all {
        if let Some(Obstacle { key, source, text, since }) = obstacle {
            let known = earlier.get(&key).map(|(_, since)| *since);
            let since = known.or(since).unwrap_or(request.now);
            tally.briefing.blockers.push(Blocker {
                text,
                project: step.project.clone(),
                since,
                is_repeated: known.is_some(),
            });
            tally.cursors.blocked.insert(key, (source, since));
        }
        tally.briefing.next.push(step);
    }
    tally.briefing.next.truncate(MAX_MOVES);
}

fn of_ledger(ledger: &Ledger, request: &Request) -> Vec<Advice> {
    let (jarvis, mut all) = (request.jarvis, Vec::new());
    if ledger.stopped {
        let lift =
            Advice::new(Stake::Everything, None, "Lift the stop".into(), Some(format!("{jarvis} resume")));
        all.push(lift.clearing(
            Source::Ledger,
            "stop".into(),
            "Every agent is held by `jarvis stop`".into(),
            None,
        ));
    }
    for id in &ledger.stopped_sessions {
        let command = format!("{jarvis} resume --session {}", quoted(id));
        let lift = Advice::new(Stake::IdleAgent, None, "Lift the stop of one session".into(), Some(command));
        all.push(lift.clearing(
            Source::Ledger,
            format!("stop {id}"),
            format!("Session {id} is held by `jarvis stop`"),
            None,
        ));
    }
    for task in ledger.tasks.iter().filter(|task| task.needs_user) {
        // What an agent asks for is read in full before it is approved.
        let command = match task.next.as_deref() {
            Some(next) if next.starts_with("approve") => "approve",
            next => next.unwrap_or("task list"),
        };
        let (stake, verb) =
            if task.approval.is_some() { (Stake::Approval, "Answer") } else { (Stake::Question, "Unblock") };
        let text = format!("{verb} task {}, \"{}\"", task.id, gist(&task.title, 40));
        let step = Advice::new(stake, task.project.as_ref(), text, Some(format!("{jarvis} {command}")));
        let (key, text) = (
            format!("task {} {}", task.id, task.time),
            format!("Task {}: {}", task.id, gist(&task.standing, 200)),
        );
        all.push(step.clearing(Source::Ledger, key, text, Some(task.time)));
    }
    let is_of_task = |waiting: &&Waiting| {
        ledger.tasks.iter().any(|task| task.needs_user && task.approval.as_ref() == Some(&waiting.id))
    };
    for waiting @ Waiting { id, project, summary, asked_at, .. } in
        ledger.approvals.iter().filter(|waiting| !is_of_task(waiting))
    {
        let is_whole = summary.len() <= WHOLE_REQUEST_BYTES
            && !summary.contains('\n')
            && !summary.contains("(private)")
            && project != "(private)";
        let command = if is_whole { format!("{jarvis} approve {id}") } else { format!("{jarvis} approve") };
        let answer = Advice::new(
            Stake::Approval,
            Some(project),
            format!("Answer {id}, so that {} can go on", waiting.asker()),
            Some(command),
        );
        all.push(answer.clearing(
            Source::Ledger,
            format!("{id} {asked_at}"),
            waiting.line(),
            Some(*asked_at),
        ));
    }
    for check in &ledger.failed_checks {
        let command = format!("cd {} && {jarvis} verify", request.quoted(&check.folder));
        let text = format!("Make the check of {} pass", check.rules.join(", "));
        let key = format!("check {} {}", check.project, check.command);
        let mend = Advice::new(Stake::FailedCheck, Some(&check.project), text, Some(command));
        all.push(mend.clearing(
            Source::Ledger,
            key,
            format!("A check fails: {}", check.command),
            Some(check.time),
        ));
    }
    for denial in ledger.denials.iter().filter(|denial| denial.count >= PERSISTENT_DENIALS) {
        let text = format!("See why {} denied {} calls", denial.rule, denial.count);
        let command = format!("{jarvis} log --rule {}", quoted(&denial.rule));
        all.push(Advice::new(Stake::Denied, Some(&denial.project), text, Some(command)));
    }
    for handoff in &ledger.handoffs {
        let command = match handoff.branch {
            Some(_) => format!("cat {}", request.quoted(&handoff.file)),
            None => format!("{jarvis} handoff show --scope {}", quoted(&handoff.project)),
        };
        let text =
            handoff.next.as_ref().map_or("Pick up the handoff".into(), |next| format!("Pick up: {next}"));
        all.push(Advice::new(Stake::Handoff, Some(&handoff.project), text, Some(command)));
    }
    all
}

impl Waiting {
    fn asker(&self) -> &str {
        Agent::from_name(&self.source).map_or("the work", |agent| agent.title())
    }

    /// Returns what waits, for a briefing or a notice.
    pub fn line(&self) -> String {
        format!("{} needs your yes: {}", self.id, gist(&self.summary, 200))
    }

    pub fn notice(&self) -> String {
        format!("{}: {}", name(&self.project), self.line())
    }
}

fn of_session(session: &Session, request: &Request) -> Option<Advice> {
    let (title, reason) = (gist(&session.title, 40), session.reason.as_deref().unwrap_or_default());
    // Resuming a session that is still open would run it twice.
    let (command, place) = match session.is_live {
        true => (
            Some(format!("{} brief --session {}", request.jarvis, quoted(session.short_id()))),
            " in its open window",
        ),
        false => (session.resume.clone(), ""),
    };
    let advise = |stake, verb: &str| {
        Advice::new(stake, Some(&session.project), format!("{verb} \"{title}\"{place}"), command.clone())
    };
    let (advice, text) = match session.state {
        State::Waiting if session.is_blocked() => {
            let stake = match (session.is_live, session.is_new) {
                (true, _) => Stake::IdleAgent,
                (false, true) => Stake::Question,
                (false, false) => Stake::OldQuestion,
            };
            (advise(stake, "Answer"), format!("{} waits: {reason}", session.agent.title()))
        }
        State::Limit => (
            advise(Stake::Limit, "Once the limit allows, resume"),
            format!("{} hit a limit: {reason}", session.agent.title()),
        ),
        State::Interrupted if session.reason.is_some() => {
            (advise(Stake::Limit, "Resume"), format!("{} failed: {reason}", session.agent.title()))
        }
        State::Interrupted if session.is_new => return Some(advise(Stake::Interrupted, "Resume")),
        State::Running | State::Waiting | State::Interrupted | State::Finished => return None,
    };
    Some(advice.clearing(
        Source::Sessions,
        format!("{} {}", session.id, session.last_active),
        text,
        Some(session.last_active),
    ))
}

fn of_repo(repo: &Repo, briefing: &Briefing, request: &Request) -> Vec<Advice> {
    let (project, mut all) = (Some(&repo.project), Vec::new());
    // An agent that is at work there will see to it, and a vault is meant to be written in.
    let is_tended = |top: &str| {
        let running =
            briefing.sessions.iter().filter(|session| session.state == State::Running && !session.is_caller);
        request.is_of_task(top)
            || running
                .filter_map(|session| session.folder.as_ref())
                .any(|folder| Path::new(folder).starts_with(top))
    };
    let is_vault = request.vaults.iter().any(|vault| jarvis_sys::path::real(vault) == Path::new(&repo.path));
    for tree in repo.worktrees.iter().filter(|tree| !is_tended(&tree.path)) {
        let status = Some(format!("git -C {} status", request.quoted(&tree.path)));
        if tree.conflicts > 0 || tree.operation.is_some() {
            let operation = tree.operation.as_deref().unwrap_or("merge");
            let text = format!("A {operation} is half done, with {}", counted(tree.conflicts, "conflict"));
            let finish = Advice::new(Stake::Conflict, project, format!("Finish the {operation}"), status);
            all.push(finish.clearing(Source::Repos, format!("{operation} {}", tree.path), text, None));
        } else if tree.uncommitted_count > 0 && !is_vault {
            let text = format!("Review and commit {}", counted(tree.uncommitted_count, "file"));
            all.push(Advice::new(Stake::Uncommitted, project, text, status));
        }
    }
    // A branch that nobody has checked out may be meant to stay at home.
    for work in repo.unpushed.iter().filter(|_| !is_vault) {
        let Some(tree) = repo.worktrees.iter().find(|tree| tree.branch.as_ref() == Some(&work.branch)) else {
            continue;
        };
        let (git, count) =
            (format!("git -C {}", request.quoted(&tree.path)), counted(work.commits, "commit"));
        let (text, command) = match work.is_behind {
            true => {
                (format!("Catch up on {}, then push {count}", work.branch), format!("{git} pull --rebase"))
            }
            false => (
                format!("Push {count} on {}", work.branch),
                format!("{git} push {} HEAD", quoted(&work.remote)),
            ),
        };
        let is_safe = !is_tended(&tree.path) && !work.remote.starts_with('-');
        all.extend(is_safe.then(|| Advice::new(Stake::Unpushed, project, text, Some(command))));
    }
    all
}

fn of_todos(todos: &[Todo], now: Timestamp) -> Vec<Advice> {
    let is_over = |todo: &&Todo| todo.is_fixed && todo.due.is_some_and(|due| due < now);
    let is_due =
        |todo: &Todo| todo.is_in_progress || todo.due.is_some_and(|due| due.duration_since(now) <= SOON);
    let mut open: Vec<_> = todos.iter().filter(|todo| !is_over(todo)).collect();
    open.sort_by_key(|todo| !is_due(todo));
    let advise = |todo: &Todo| {
        let text = match todo.due.filter(|_| is_due(todo)) {
            Some(due) if due < now => format!("{}, due since {}", todo.name, when(due, now)),
            Some(due) => format!("{}, at {}", todo.name, when(due, now)),
            None => todo.name.clone(),
        };
        Advice::new(if is_due(todo) { Stake::Due } else { Stake::Todo }, todo.project.as_ref(), text, None)
    };
    open.into_iter().take(MAX_TODOS).map(advise).collect()
}
