//! The core of `jarvis serve`: the worker with the queue's coordinator, the scheduled briefings, and missions.

use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, PoisonError};

use jarvis_store::Choice;
use jarvis_supervisor::{BEAT_TIME, beat, listen};
use jarvis_tasks::mission::Mission;

use super::schedule::Schedule;
use crate::commands::Work;
use crate::missions::Leader;
use crate::{App, AppError, Dialogue, World, execute};

/// A round of the worker may wait for a busy database or for git. One that takes a minute is stuck.
const STUCK_BEATS: u32 = 120;

/// What one of the core's threads tells the heartbeat.
struct Post<'a> {
    say: &'a (dyn Fn(&str) + Sync),
    beats_since_pulse: AtomicU32,
    faults: Mutex<Vec<String>>,
}

/// Runs until the launcher asks it to end.
pub fn run_core(world: &World, base: &Path, jobs: u8, say: &(dyn Fn(&str) + Sync)) -> Result<(), AppError> {
    listen(world.cancelled)?;
    let app = &App::new(world, Some(base));
    let posts =
        [(); 3].map(|()| Post { say, beats_since_pulse: AtomicU32::new(0), faults: Mutex::default() });
    let [working, sending, leading] = &posts;
    std::thread::scope(|threads| {
        let worker = threads.spawn(|| work(app, jobs, working));
        let sender = threads.spawn(|| Schedule::new(app).keep(sending));
        let leader = threads.spawn(|| lead_missions(app, leading));
        while !worker.is_finished() && !sender.is_finished() && !leader.is_finished() {
            if working.beats_since_pulse.fetch_add(1, Ordering::Relaxed) < STUCK_BEATS {
                beat(
                    posts
                        .iter()
                        .flat_map(|post| post.faults.lock().unwrap_or_else(PoisonError::into_inner).clone())
                        .collect(),
                );
            }
            std::thread::sleep(BEAT_TIME);
        }
        world.cancelled.store(true, Ordering::Relaxed);
        worker.join().unwrap_or_else(|_| {
            Err(AppError::failed("the worker crashed", "its message is in the launcher's output"))
        })
    })
}

fn work(app: &App, jobs: u8, post: &Post) -> Result<(), AppError> {
    while !app.world.is_cancelled() {
        if !app.is_stopped() {
            match execute(Work { jobs: Some(jobs), ..Work::default() }, app, post) {
                Err(_) if app.is_stopped() => {}
                outcome => return outcome.map(drop),
            }
        }
        post.pulse(Vec::new());
        std::thread::sleep(BEAT_TIME);
    }
    Ok(())
}

/// Takes up each mission that has been approved, or was cut off.
fn lead_missions(app: &App, post: &Post) {
    let lead = |mission: &Mission| {
        Leader::try_take(app, mission)?.map_or(Ok(()), |mut leader| leader.lead(post, true))
    };
    let (mut seen, mut open) = (None, Vec::new());
    std::thread::scope(|threads| {
        while !app.world.is_cancelled() {
            let stored = app.store.changed_at();
            // A change within the clock's tick of the last look shows no new time.
            if stored != seen
                || stored.is_some_and(|time| time.elapsed().is_ok_and(|age| age < BEAT_TIME * 4))
            {
                (seen, open) = (stored, app.missions(Choice::Open).unwrap_or_default());
            }
            for mission in open.extract_if(.., |mission| !app.is_stopped() && app.is_ready(mission)) {
                threads.spawn(move || {
                    if let Err(error) = lead(&mission) {
                        post.progress(&format!("{}: {}", mission.name(), error.with_hint()));
                    }
                });
            }
            std::thread::sleep(BEAT_TIME);
        }
    });
}

impl Dialogue for Post<'_> {
    fn progress(&self, message: &str) {
        (self.say)(message);
    }

    fn pulse(&self, faults: Vec<String>) {
        self.beats_since_pulse.store(0, Ordering::Relaxed);
        *self.faults.lock().unwrap_or_else(PoisonError::into_inner) = faults;
    }
}
