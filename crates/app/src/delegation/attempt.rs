//! One run of an agent: starting it, watching it, and settling how it ended, also after a crash.

use std::time::{Duration, Instant};

use jarvis_agents::headless::{Assignment, Close, Hearing};
use jarvis_model::text::{clip, dollars, one_line};
use jarvis_model::{Agent, redact};
use jarvis_sys::process::warden::{self, Warden};
use jarvis_tasks::prompt::{self, Surroundings, spoken};
use jarvis_tasks::{Cue, Desk, End, Ending, Hold, HoldKind, Post, Purpose, Stage, answer};

use super::sentry::Sentry;
use super::{Charter, Worker, knowledge, sites};
use crate::AppError;

const POLL: Duration = Duration::from_millis(15);
/// The hook looks at the limits before each tool call. This is for an agent that makes none.
const METER_TIME: Duration = Duration::from_secs(2);
/// How long an agent that has answered has to exit.
const PARTING_TIME: Duration = Duration::from_secs(5);
const MAX_SPOOL_BYTES: u64 = 512 << 10;
const NO_HOOK: &str = "the agent ran without Jarvis's hook, so nothing kept it to its worktree; a managed setting may switch hooks off";

/// An agent's output, as far as it has been read.
struct Listener {
    agent: Agent,
    hearing: Hearing,
    offset: u64,
}

impl Worker<'_> {
    pub(super) fn attempt(&mut self, charter: &Charter, purpose: Purpose) -> Result<(), AppError> {
        let (app, limits) = (self.app, charter.rules.limits);
        let usd_before = self.task.counted().iter().filter_map(|attempt| attempt.usd).sum();
        if usd_before >= limits.usd() {
            self.task.hold = Some(Hold::new(
                HoldKind::Limit,
                format!("it reached its cost limit of {}", dollars(limits.usd())),
            ));
            return Ok(());
        }
        let agent = charter.rules.reviewer.filter(|_| purpose == Purpose::Review).unwrap_or(self.task.agent);
        let role = charter.role.as_ref().filter(|_| purpose != Purpose::Review);
        let post = Post {
            task: self.task.id,
            agent,
            purpose,
            folder: self.task.folder.clone().unwrap_or_default(),
            places: sites::places(&self.task, false),
            backend: charter.backend,
            rules: charter.rules.clone(),
            started_at: app.now(),
            usd_before,
            role: role.map(|role| (role.name.clone(), role.confinement.clone())),
        };
        self.desk.put_up(&post)?;
        let mut known = knowledge::at_start(app, charter, agent);
        known.retain(|piece| self.desk.is_news(piece));
        let resumes = self.task.resumable(purpose);
        let prompt = match resumes {
            Some(_) => prompt::follow_up(&self.task, purpose, limits),
            None => prompt::opening(&self.task, purpose, &self.surroundings(charter, purpose, &known)?),
        };
        let scratch = self.desk.attempt_folder();
        let assignment = Assignment {
            agent,
            model: charter.rules.model.as_deref().filter(|_| agent == self.task.agent),
            task: self.task.id,
            folder: &post.folder,
            checkout: post.places.first().map_or(&app.world.home, |place| &place.checkout),
            scratch: &scratch,
            binary: &app.world.binary,
            base: app.base.root(),
            resumes: resumes.as_deref(),
            schema: &answer::schema(purpose, self.task.berth.is_some()),
            may_write: purpose == Purpose::Work,
            web: charter.rules.web == Some(true) && purpose != Purpose::Review,
            // Nobody can tell which of a server's tools change something.
            servers: if purpose == Purpose::Work { &charter.rules.mcp_servers } else { &[] },
            time: limits.time(),
        };
        let (mut job, input) = app.machine().headless(&assignment, &prompt)?;
        job.variables.extend(
            super::forge::token_variables(charter.library.scopes).into_iter().map(|name| (name, None)),
        );

        self.task.begin(purpose, agent, post.started_at);
        self.save()?;
        self.log(&format!("{} {}", agent.title(), self.errand(purpose)));
        let mut listener = Listener { agent, hearing: Hearing::default(), offset: 0 };
        let cut = match Warden::start(&app.world.binary, &scratch, &job, &input, &self.claim.children) {
            Ok(warden) => self.watch(warden, &Sentry { app, desk: self.desk.clone(), post }, &mut listener),
            Err(error) => Some(Ending::new(End::Failed, format!("the agent could not be started: {error}"))),
        };
        self.settle(listener, cut.unwrap_or_else(|| self.failure(agent)), true)
    }

    /// Settles an attempt that a crash left open. One whose agent had answered is not made again.
    pub(super) fn recover(&mut self) -> Result<(), AppError> {
        let Some(agent) = self.task.open_attempt().map(|attempt| attempt.agent) else {
            return Ok(self.desk.clear()?);
        };
        let lost = Ending::new(End::Lost, "Jarvis or the machine went down while it ran");
        self.settle(Listener { agent, hearing: Hearing::default(), offset: 0 }, lost, false)
    }

    /// Returns what cut the agent short, unless it ended by itself.
    fn watch(&self, mut warden: Warden, sentry: &Sentry, listener: &mut Listener) -> Option<Ending> {
        let (started, time) = (Instant::now(), sentry.post.rules.limits.time());
        let (mut metered, mut answered) = (started, None);
        while !warden.has_ended() {
            self.listen(listener, true);
            answered = answered.or(listener.hearing.end.as_ref().map(|_| Instant::now()));
            let is_due = metered.elapsed() >= METER_TIME;
            metered = if is_due { Instant::now() } else { metered };
            let is_unguarded = listener.hearing.has_begun && self.desk.transcript().is_none();
            let cut = self
                .desk
                .called_off()
                .or_else(|| self.interruption())
                .or_else(|| is_due.then(|| sentry.overrun(0)).flatten());
            if cut.is_some() || is_unguarded || answered.is_some_and(|then| then.elapsed() >= PARTING_TIME) {
                return cut;
            } else if started.elapsed() >= time {
                return Some(Ending::new(
                    End::Limit,
                    format!("it reached its time limit of {}", spoken(time.as_secs())),
                ));
            }
            std::thread::sleep(POLL);
        }
        None
    }

    fn listen(&self, listener: &mut Listener, is_live: bool) {
        let lines = Desk::whole_lines(&self.desk.attempt_folder().join(warden::OUTPUT), &mut listener.offset);
        for line in lines.split(|&byte| byte == b'\n') {
            let said = listener.hearing.hear(listener.agent, line);
            if let Some(said) = said.filter(|said| is_live && !said.trim_start().starts_with(['{', '`'])) {
                self.log(&format!("{}: {said}", listener.agent.name()));
            }
        }
        // No hook tells of a call that the agent itself refuses after it has passed.
        for (call, error) in listener.hearing.failures.drain(..) {
            if self.desk.mark_file_tool(&call, false).is_ok() {
                self.log(&format!("  refused: {}", clip(&one_line(&error), 200)));
            }
        }
        self.relay();
    }

    /// `otherwise` is how it ended if neither the agent nor its hook says.
    fn settle(&mut self, mut listener: Listener, otherwise: Ending, is_live: bool) -> Result<(), AppError> {
        warden::end_orphan(&self.desk.attempt_folder());
        self.listen(&mut listener, is_live);
        let Hearing { session, answer, end, has_begun, .. } = listener.hearing;
        let told = |end, text: String| Ending::new(end, clip(&one_line(&redact(&text)), 600));
        let ending = self.desk.called_off().unwrap_or(match end {
            _ if has_begun && self.desk.transcript().is_none() => Ending::new(End::Failed, NO_HOOK),
            Some(Close::Finished) => Ending::new(End::Answered, answer),
            Some(Close::RateLimit(text)) => told(End::RateLimit, format!("its vendor set a limit: {text}")),
            Some(Close::Failed(text)) => {
                told(End::Failed, format!("{} failed: {text}", listener.agent.title()))
            }
            None => otherwise,
        });
        let sentry =
            self.desk.post().ok().map(|post| Sentry { app: self.app, desk: self.desk.clone(), post });
        let spending = sentry.as_ref().map(Sentry::spending).unwrap_or_default();
        if let Some(attempt) = self.task.open_attempt() {
            (attempt.session, attempt.turns, attempt.usd) = (session, spending.calls, spending.usd);
        }
        if spending.calls > 0 && spending.usd.is_none() {
            self.log(
                "warning: this model has no price in config/prices.toml, so the limit on cost does not hold",
            );
        }
        let was_working = self.task.stage == Stage::Working;
        self.task.settle(ending, &sentry.map(|sentry| sentry.post.rules).unwrap_or_default(), self.app.now());
        match was_working.then(|| self.keep_work()) {
            Some(Ok(snapshots)) => {
                self.task
                    .bind_report(&Vec::from_iter(snapshots.iter().map(|snapshot| snapshot.tree.clone())));
                self.snapshots = Some(snapshots).filter(|_| is_live && self.task.stage == Stage::Verifying);
            }
            Some(Err(error)) => self.log(&format!("warning: the work is only in the worktree: {error}")),
            None => {}
        }
        self.save()?;
        self.desk.clear()?;
        if let Some(attempt) = self
            .task
            .attempts
            .last()
            .filter(|attempt| matches!(attempt.end, Some(End::Malformed | End::Lost)))
        {
            self.log(&format!("No valid answer: {}", attempt.detail));
        }
        if self.app.store.spool_bytes() > MAX_SPOOL_BYTES {
            let _ = self.app.store.drain_spool(self.app.now(), false);
        }
        Ok(())
    }

    /// Returns the ending of an agent that exited without saying why.
    fn failure(&self, agent: Agent) -> Ending {
        let folder = self.desk.attempt_folder();
        let errors = Desk::whole_lines(&folder.join(warden::ERRORS), &mut 0);
        let errors =
            one_line(&redact(&String::from_utf8_lossy(&errors[errors.len().saturating_sub(4_000)..])));
        let said = &errors[errors.ceil_char_boundary(errors.len().saturating_sub(500))..];
        let how = warden::code(&folder)
            .map_or("did not run to its end".into(), |code| format!("exited with {code} and no answer"));
        Ending::new(End::Failed, format!("{} {how}: {said}", agent.title()).trim_end_matches([':', ' ']))
    }

    fn errand(&self, purpose: Purpose) -> &'static str {
        match (&self.task.cue, purpose) {
            (Cue::Repair(_), _) => "gets one chance to mend its answer.",
            (Cue::Feedback, _) => "gets the feedback.",
            (Cue::SendBack, _) => "gets the work back.",
            (Cue::Continue(_), Purpose::Work) => "carries on.",
            (_, Purpose::Plan) => "is planning.",
            (_, Purpose::Work) => "is working.",
            (_, Purpose::Review) => "is reviewing.",
            (_, Purpose::Lead) => "is proposing a wave.",
        }
    }

    fn surroundings(
        &self,
        charter: &Charter,
        purpose: Purpose,
        known: &[String],
    ) -> Result<Surroundings, AppError> {
        let mut around = Surroundings {
            knowledge: knowledge::joined(known),
            paths: charter.paths(),
            limits: charter.rules.limits,
            ..Surroundings::default()
        };
        if let Some((role, field)) =
            charter.role.as_ref().zip(charter.fields.first()).filter(|_| purpose != Purpose::Review)
        {
            around.role = super::role::text(&charter.library, &field.here, role);
        }
        let checks = charter.checks(&vec![Vec::new(); self.task.repos.len()]);
        around.checks.extend(checks.into_iter().map(|check| {
            if check.folder.is_empty() {
                check.command
            } else {
                format!("in {}/: {}", check.folder, check.command)
            }
        }));
        for (repo, branch) in
            self.task.repos.iter().filter_map(|repo| Some((repo, self.task.branch.as_ref()?)))
        {
            let repository = self.repository(repo)?;
            let Some(tree) = repository.kept(branch)?.or(repo.tip.clone()) else { continue };
            around.changed.extend(repository.changes(&tree)?.iter().map(|change| repo.qualify(&change.path)));
            around.diff.extend(
                (purpose == Purpose::Review)
                    .then(|| repository.diff(&tree, &repo.name, false))
                    .transpose()?,
            );
        }
        Ok(around)
    }
}
