//! From what a caller asks for to a ticket, and the parcel with its code.

use std::path::{Path, PathBuf};
use std::time::Duration;

use jarvis_knowledge::{Library, Location, Settings};
use jarvis_model::text::{clip, one_line};
use jarvis_model::{Backend, Problem, QueueRules, ToolCall, redact};
use jarvis_queue::{CODE, Launch, MACHINE_VARIABLE, Owner, Parcel, Request, Screen, Ticket};
use jarvis_sys::git::{Checkout, Git};
use jarvis_sys::path::{real, with_slashes};

use super::{Errand, Orders, jump};
use crate::confinement::{self, Confinement, UNCONFINED};
use crate::{App, AppError};

pub(crate) const TASK_COMMITS: &str = "--grep=^Jarvis-Task: ";
const MAIN_BRANCHES: [&str; 5] =
    ["refs/heads/main", "refs/heads/master", "refs/heads/trunk", "refs/heads/develop", "refs/remotes/*/HEAD"];
const MAX_TITLE_BYTES: usize = 300;
const MAX_COMMAND_BYTES: usize = 64 << 10;
const MAX_FETCHES: usize = 100;

/// What is asked of the queue, besides the job itself.
#[derive(Clone, Default)]
pub(crate) struct Booking {
    pub on: Option<String>,
    pub time: Option<Duration>,
    pub at_night: bool,
    pub jumps: bool,
    pub is_sandboxed: bool,
    pub fetch: Vec<String>,
    pub owner: Option<Owner>,
}

/// The queue, as seen from one place.
pub(crate) struct Counter<'a> {
    app: &'a App<'a>,
    pub settings: Settings,
    pub confinement: Confinement<'a>,
    folder: PathBuf,
    project: Option<String>,
    problems: Vec<Problem>,
}

impl<'a> Counter<'a> {
    pub fn at<'l>(app: &'a App, library: &Library<'l>, here: &Location<'l>) -> Result<Self, AppError> {
        let (settings, problems) = app.settings_or_usual()?;
        let confinement = Confinement::at(app, library, here, confinement::backend(None, &settings)?)?;
        Ok(Self {
            app,
            settings,
            confinement,
            folder: here.path.clone(),
            project: here.project().map(String::from),
            problems,
        })
    }

    /// Returns the machines that a name or a tag means.
    pub fn machines(&self, wanted: &str) -> Result<Vec<jarvis_model::QueueMachine>, AppError> {
        let (rules, fault) = (&self.settings.queue, self.problems.iter().find(|problem| problem.is_error()));
        let message = format!("there is no machine or tag `{wanted}`");
        match (rules.matching(wanted), fault) {
            (machines, _) if !machines.is_empty() => Ok(machines),
            (_, Some(problem)) => {
                Err(AppError::failed(format!("{message}, perhaps because of {problem}"), &problem.cure))
            }
            (_, None) => {
                let names: Vec<_> = rules.machines.iter().map(|machine| machine.name.as_str()).collect();
                let file = self.app.short(&self.app.base.settings_file());
                Err(AppError::failed(
                    message,
                    format!("there are: {}; [machines.NAME] in {file} adds one", names.join(", ")),
                ))
            }
        }
    }

    /// Returns a ticket that is not yet in line, if it could be taken now.
    pub fn ticket(&self, title: &str, booking: &Booking) -> Result<Ticket, AppError> {
        let (rules, wanted) = (&self.settings.queue, booking.on.as_deref().unwrap_or(QueueRules::LOCAL));
        let mut choices = self.machines(wanted)?;
        let held = self.app.world.variables.get(MACHINE_VARIABLE).filter(|held| *held == QueueRules::LOCAL);
        choices.retain(|choice| Some(&choice.name) != held);
        if choices.is_empty() {
            return Err(AppError::failed(
                "a job would wait for the slot that it holds",
                "run the command directly in the job",
            ));
        }
        let (most, key) =
            if booking.at_night { (rules.night, "night_hours") } else { (rules.slot, "slot_minutes") };
        if booking.time.is_some_and(|time| time > most) {
            let way = if booking.at_night { "" } else { "reserve a night with --night, or " };
            let message =
                format!("that is longer than the {} minutes that a job may have", most.as_secs() / 60);
            return Err(AppError::misuse(
                message,
                format!("{way}split the job; `{key}` under [queue] sets the limit"),
            ));
        }
        if let Some(unfit) = booking.fetch.iter().find(|pattern| !jarvis_queue::is_fetchable(pattern)) {
            let hint =
                "name a path below the working folder, in which `*` and `?` may stand for parts of a name";
            return Err(AppError::misuse(format!("`{unfit}` cannot be fetched"), hint));
        }
        if booking.fetch.len() > MAX_FETCHES {
            return Err(AppError::misuse(
                format!("more than {MAX_FETCHES} results are named"),
                "name their folder",
            ));
        }
        let ticket = Ticket {
            title: clip(&one_line(&redact(title)), MAX_TITLE_BYTES).into(),
            owner: booking.owner.clone(),
            project: self.project.clone(),
            origin: self.folder.clone(),
            wanted: wanted.trim().to_lowercase(),
            choices,
            seconds: booking.time.unwrap_or(most).as_secs().max(1),
            asks_to_jump: booking.jumps && rules.jumps_need_approval,
            has_jumped: booking.jumps && !rules.jumps_need_approval,
            is_sandboxed: booking.is_sandboxed && self.confinement.backend != Backend::None,
            fetch: booking.fetch.clone(),
            root: self.app.worktrees_root(&self.settings).join("queue"),
            ..Ticket::default()
        };
        self.app.queue().check(&ticket, rules)?;
        Ok(ticket)
    }

    /// Puts a command in line, with the code of this place. Returns its ticket, and what its caller should know.
    pub fn submit_command(
        &self,
        words: &[String],
        booking: &Booking,
    ) -> Result<(Ticket, Vec<String>), AppError> {
        let title = shlex::try_join(words.iter().map(String::as_str))
            .ok()
            .filter(|line| line.len() <= MAX_COMMAND_BYTES);
        let title = title.ok_or_else(|| {
            AppError::misuse("the command is too long, or is not text", "put it in a script")
        })?;
        self.require_contained(&title)?;
        let is_agents = self.holds_agents_code()?;
        let booking = Booking { is_sandboxed: booking.is_sandboxed || is_agents, ..booking.clone() };
        let (ticket, mut parcel) = (self.ticket(&title, &booking)?, Parcel::new(&self.app.queue())?);
        let mut notes: Vec<_> =
            self.problems.iter().map(|problem| format!("{problem}; {}", problem.cure)).collect();
        let (top, home) =
            (jarvis_sandbox::worktree_of(&self.folder, &self.app.world.home), &self.app.world.home);
        let is_system =
            top.ancestors().count() <= 2 && Checkout::at(&top).is_none() && self.project.is_none();
        let mut folder = String::new();
        if real(home).starts_with(&top) || is_system {
            notes.push(format!(
                "{} is no project's folder, so the job starts in an empty one",
                self.app.short(&top)
            ));
        } else if self.confinement.withholds(&self.folder) {
            let message = format!("{} is private, or Jarvis's own", self.app.short(&self.folder));
            return Err(AppError::failed(message, "change to a project's folder"));
        } else {
            let is_private = |path: &Path| self.confinement.withholds(path) || path.starts_with(&ticket.root);
            parcel.add_folder(&top, CODE.as_ref(), &Screen { home, is_private: &is_private })?;
            folder = with_slashes(self.folder.strip_prefix(&top).unwrap_or("".as_ref()));
            let names: Vec<_> = parcel
                .withheld
                .iter()
                .filter_map(|path| path.strip_prefix(&top).ok())
                .map(with_slashes)
                .collect();
            notes.extend(
                (!names.is_empty())
                    .then(|| format!("credentials stay here: {}", clip(&names.join(", "), 200))),
            );
        }
        let launch = if ticket.is_sandboxed {
            notes.extend(
                is_agents.then(|| "a task's agent wrote this code, so it runs in the sandbox".into()),
            );
            Orders::new(
                self.app,
                Some(&self.confinement),
                Errand::Command { words: words.into(), folder: folder.clone() },
            )
            .pack(&mut parcel)?;
            Launch::Orders { folder }
        } else {
            notes.extend(booking.is_sandboxed.then(|| UNCONFINED.into()));
            Launch::Command { words: words.into(), folder }
        };
        let ticket = self.submit(Request { ticket, launch, parcel, at_night: booking.at_night })?;
        if ticket.asks_to_jump {
            let id = jump::propose(self.app, &ticket)?.id;
            // It may have had its turn already.
            match self.app.queue().ticket(ticket.id)?.stage {
                jarvis_queue::Stage::Waiting => notes.push(format!(
                    "it goes first once the user runs `{} approve {id}`",
                    self.app.invocation()
                )),
                _ => jump::withdraw(self.app, &ticket)?,
            }
        }
        Ok((ticket, notes))
    }

    /// Fails if a relative path leaves the checkout. From the copy it leads elsewhere than where the guard looked.
    pub fn require_contained(&self, line: &str) -> Result<(), AppError> {
        let top = jarvis_sandbox::worktree_of(&self.folder, &self.app.world.home);
        let copy = self.app.worktrees_root(&self.settings).join("queue/Q0/work").join(CODE);
        let places = |folder: &Path| {
            let effects = self.app.effects(&ToolCall::Shell { command: line.into(), folder: None }, folder);
            let folders = effects.runs.into_iter().filter_map(|run| run.folder);
            Vec::from_iter(effects.accesses.into_iter().map(|access| access.path).chain(folders))
        };
        let (here, there) =
            (places(&self.folder), places(&copy.join(self.folder.strip_prefix(&top).unwrap_or("".as_ref()))));
        if there.iter().any(|path| !path.starts_with(&copy) && !here.contains(path)) {
            let message = "a relative path leads out of the checkout, and the job runs in a copy of that";
            return Err(AppError::failed(message, "give the path in full, as the machine has it"));
        }
        Ok(())
    }

    pub fn submit(&self, request: Request) -> Result<Ticket, AppError> {
        Ok(self.app.queue().submit(request, &self.settings.queue)?)
    }

    /// Returns whether this is a task's worktree, or a checkout of a task's work.
    fn holds_agents_code(&self) -> Result<bool, AppError> {
        if self.folder.starts_with(self.app.worktrees_root(&self.settings)) {
            return Ok(true);
        }
        let Some(checkout) = Checkout::holding(&self.folder) else { return Ok(false) };
        is_agents_work(&Git::looking_at(&checkout.root)?, "HEAD")
    }
}

/// Returns whether a commit rests on one of a task that no main branch has taken in.
pub(crate) fn is_agents_work(git: &Git, commit: &str) -> Result<bool, AppError> {
    let mains = git.text(&[&["for-each-ref", "--format=%(refname)"], &MAIN_BRANCHES[..]].concat())?;
    // Where the main branch has an unusual name, any that is no task's stands in for it.
    let others = if mains.is_empty() {
        vec!["--exclude=jarvis[/-]task-*", "--branches"]
    } else {
        mains.lines().collect()
    };
    let arguments = [&["rev-list", "-1", TASK_COMMITS, commit, "--not"], &others[..], &["--"]].concat();
    Ok(git.query(&arguments)?.is_some_and(|found| !found.is_empty()))
}
