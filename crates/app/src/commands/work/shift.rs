//! The loop of `jarvis work`: a thread for each task that moves or sends, and one for each forge's round.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, Sender};
use std::thread::Scope;
use std::time::{Duration, Instant};

use jarvis_store::Choice;
use jarvis_tasks::{Stage, Task};

use super::Worked;
use crate::commands::{QueueWatch, WaveView};
use crate::delegation::{Round, Witness, Worker};
use crate::waves::Foreman;
use crate::{App, AppError, Dialogue};

const QUEUE: &str = "the queue";
const LOOK_TIME: Duration = Duration::from_millis(500);
/// While nothing is stored, only the clock, a lifted stop or another worker's end can let a task move.
const QUIET_LOOK_TIME: Duration = Duration::from_secs(3);
/// How long what has failed is left alone. That doubles with each failure in a row.
const FIRST_REST: Duration = Duration::from_secs(5);
const LONGEST_REST: Duration = Duration::from_secs(15 * 60);

pub(super) struct Shift<'a> {
    app: &'a App<'a>,
    dialogue: &'a dyn Dialogue,
    jobs: usize,
    /// Without one, each forge is looked at once.
    poll_time: Option<Duration>,
    /// The tasks in hand, and whether each counts as a job. One that only sends does not.
    busy: BTreeMap<i64, bool>,
    /// The hosts whose rounds are under way, the waves in hand, and the queue during the coordinator's round.
    polling: BTreeSet<String>,
    faults: BTreeMap<String, Fault>,
    warned: BTreeSet<String>,
    moved: BTreeSet<i64>,
    waves: BTreeSet<i64>,
    watched: BTreeSet<String>,
}

struct Fault {
    message: String,
    in_a_row: u32,
    since: Instant,
}

enum News {
    Line(String, String),
    Warning(String),
    Moved(i64),
    Result(String, Result<(), AppError>),
    TaskEnded(i64),
    RoundEnded(String),
}

struct Messenger {
    tell: Sender<News>,
    resting: BTreeSet<String>,
}

impl<'a> Shift<'a> {
    pub fn new(
        app: &'a App<'a>,
        dialogue: &'a dyn Dialogue,
        jobs: usize,
        poll_time: Option<Duration>,
    ) -> Self {
        let (busy, polling, faults, warned, moved, waves, watched) = Default::default();
        Self { app, dialogue, jobs, poll_time, busy, polling, faults, warned, moved, waves, watched }
    }

    pub fn work(mut self) -> Result<Worked, AppError> {
        let (app, (tell, news)) = (self.app, mpsc::channel());
        std::thread::scope(|threads| {
            let (mut next_look, mut next_poll) = (Instant::now(), Some(Instant::now()));
            let (mut next_watch, mut seen) = (Instant::now(), None);
            loop {
                let is_ending = app.world.cancelled.load(Ordering::Relaxed);
                if !is_ending && next_poll.is_some_and(|time| Instant::now() >= time) {
                    let started = self.start_rounds(threads, &tell);
                    self.note("the forges".into(), started);
                    next_poll = self.poll_time.and_then(|time| Instant::now().checked_add(time));
                }
                if !is_ending && Instant::now() >= next_watch {
                    self.start_coordinator(threads, &tell);
                    next_watch = Instant::now() + QueueWatch::USUAL_TIME;
                }
                let stored = Some((app.store.changed_at(), app.store.is_stopped(None)));
                if !is_ending && (Instant::now() >= next_look || stored != seen) {
                    let started = self.start_tasks(threads, &tell);
                    self.note("the tasks".into(), started);
                    (next_look, seen) = (Instant::now() + QUIET_LOOK_TIME, stored);
                }
                self.dialogue.pulse(self.faults.values().map(|fault| fault.message.clone()).collect());
                if self.busy.is_empty() && self.polling.is_empty() && (self.poll_time.is_none() || is_ending)
                {
                    break;
                }
                if news.recv_timeout(LOOK_TIME).is_ok_and(|news| self.hear(news)) {
                    next_look = Instant::now();
                }
            }
        });
        let tasks =
            self.moved.iter().map(|&id| Ok(app.notice(&app.task(id)?))).collect::<Result<_, AppError>>()?;
        let errors = self.faults.into_values().map(|fault| fault.message).collect();
        let waves = WaveView::all(app, Choice::Among(&Vec::from_iter(self.waves)))?;
        Ok(Worked { tasks, waves, watched: self.watched.into_iter().collect(), errors })
    }

    fn start_rounds<'t>(&mut self, threads: &'t Scope<'t, '_>, tell: &Sender<News>) -> Result<(), AppError>
    where
        'a: 't,
    {
        for (host, round) in Round::all(self.app)? {
            for url in
                round.watched().filter(|url| self.watched.insert(url.clone()) && self.poll_time.is_some())
            {
                self.dialogue.progress(&format!("Watching {url}"));
            }
            if self.polling.insert(host.clone()) {
                let (app, messenger) = (self.app, Messenger { tell: tell.clone(), resting: self.resting() });
                threads.spawn(move || {
                    round.make(app, &messenger);
                    messenger.send(News::RoundEnded(host));
                });
            }
        }
        Ok(())
    }

    fn start_coordinator<'t>(&mut self, threads: &'t Scope<'t, '_>, tell: &Sender<News>)
    where
        'a: 't,
    {
        if self.polling.insert(QUEUE.into()) {
            let (app, messenger) = (self.app, Messenger { tell: tell.clone(), resting: BTreeSet::new() });
            threads.spawn(move || {
                let found = app
                    .coordinate()
                    .map(|all| all.into_iter().for_each(|report| messenger.warn(report.text)));
                messenger.looked_at(QUEUE.into(), found);
                messenger.send(News::RoundEnded(QUEUE.into()));
            });
        }
    }

    fn start_tasks<'t>(&mut self, threads: &'t Scope<'t, '_>, tell: &Sender<News>) -> Result<(), AppError>
    where
        'a: 't,
    {
        let (app, resting) = (self.app, self.resting());
        let waves = app.waves(Choice::Open)?;
        for wave in &waves {
            let (id, name) = (wave.id, format!("working on {}", wave.name()));
            if !resting.contains(&name)
                && !self.polling.contains(&name)
                && !app.is_wave_in_hand(id)
                && Foreman::can_move(app, wave)
            {
                self.polling.insert(name.clone());
                self.waves.insert(id);
                let messenger = Messenger { tell: tell.clone(), resting: BTreeSet::new() };
                threads.spawn(move || {
                    messenger.looked_at(name.clone(), advance_wave(app, id, &messenger));
                    messenger.send(News::RoundEnded(name));
                });
            }
        }
        // A wave's approval says how many of its tasks run at a time.
        let is_in_open_wave = |task: &Task| {
            task.berth.as_ref().is_some_and(|berth| waves.iter().any(|wave| wave.id == berth.wave))
        };
        for task in app.tasks(Choice::Open)?.into_iter().filter(|task| !is_in_open_wave(task)) {
            let (id, has_room) = (task.id, self.busy.values().filter(|is_job| **is_job).count() < self.jobs);
            let [working, sending] =
                ["working on", "sending for"].map(|errand| format!("{errand} task {id}"));
            let moves = has_room && !resting.contains(&working) && Worker::can_move(app, &task);
            let sends = !resting.contains(&sending) && Worker::has_post(app, &task);
            if (moves || sends) && !self.busy.contains_key(&id) && !app.desk(id).is_claimed() {
                self.busy.insert(id, moves);
                let messenger = Messenger { tell: tell.clone(), resting: BTreeSet::new() };
                threads.spawn(move || {
                    messenger.looked_at(
                        if moves { working } else { sending },
                        advance(app, id, moves, &messenger),
                    );
                    messenger.send(News::TaskEnded(id));
                });
            }
        }
        Ok(())
    }

    /// Returns whether another task may now be able to move.
    fn hear(&mut self, news: News) -> bool {
        match news {
            News::Line(id, line) => self.dialogue.progress(&format!("[{id}] {line}")),
            News::Warning(warning) if self.warned.insert(warning.clone()) => {
                self.dialogue.progress(&format!("warning: {warning}"))
            }
            News::Warning(_) => {}
            News::Moved(id) => self.moved.extend([id]),
            News::Result(name, result) => self.note(name, result),
            News::TaskEnded(id) => return self.busy.remove(&id).is_some(),
            News::RoundEnded(host) => return self.polling.remove(&host),
        }
        false
    }

    fn note(&mut self, name: String, result: Result<(), AppError>) {
        let earlier = self.faults.remove(&name);
        let Err(error) = result else { return };
        let message = format!("{name}: {}", error.with_hint());
        if self.poll_time.is_some() && earlier.as_ref().is_none_or(|earlier| earlier.message != message) {
            self.dialogue.progress(&format!("warning: {message}"));
        }
        self.faults.insert(
            name,
            Fault {
                message,
                in_a_row: earlier.map_or(0, |earlier| earlier.in_a_row + 1),
                since: Instant::now(),
            },
        );
    }

    fn resting(&self) -> BTreeSet<String> {
        let rests = |fault: &Fault| {
            self.poll_time.is_none()
                || fault.since.elapsed() < (FIRST_REST * (1 << fault.in_a_row.min(10))).min(LONGEST_REST)
        };
        self.faults.iter().filter(|(_, fault)| rests(fault)).map(|(name, _)| name.clone()).collect()
    }
}

impl Messenger {
    fn send(&self, news: News) {
        let _ = self.tell.send(news);
    }
}

impl Witness for Messenger {
    fn is_due(&self, name: &str) -> bool {
        !self.resting.contains(name)
    }

    fn looked_at(&self, name: String, result: Result<(), AppError>) {
        self.send(News::Result(name, result));
    }

    fn moved(&self, task: i64) {
        self.send(News::Moved(task));
    }

    fn say(&self, task: i64, line: &str) {
        self.send(News::Line(task.to_string(), line.into()));
    }

    fn warn(&self, warning: String) {
        self.send(News::Warning(warning));
    }
}

fn advance(app: &App, id: i64, moves: bool, messenger: &Messenger) -> Result<(), AppError> {
    let say = |line: &str| messenger.say(id, line);
    let Some(mut worker) = Worker::try_take(app, id, &say)? else { return Ok(()) };
    // Another worker may have moved it since it was seen, and its issue may have been edited.
    if moves && Worker::can_move(app, &worker.task) {
        messenger.moved(id);
        worker.listen_to_forge()?;
        if Worker::can_move(app, &worker.task) {
            worker.task.hold = None;
            worker.advance(Stage::Done)?;
        }
    } else if Worker::has_post(app, &worker.task) {
        messenger.moved(id);
    }
    worker.post_patiently()
}

fn advance_wave(app: &App, id: i64, messenger: &Messenger) -> Result<(), AppError> {
    let say = |line: &str| messenger.send(News::Line(format!("W{id}"), line.into()));
    let Some(mut foreman) = Foreman::try_take(app, id, &say)? else { return Ok(()) };
    let advanced = foreman.advance();
    foreman.warnings.drain(..).for_each(|warning| messenger.warn(warning));
    advanced
}
