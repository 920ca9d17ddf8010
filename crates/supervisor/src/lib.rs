//! Keeping child processes alive, and saying how they are. Internal: no stable interface.
//!
//! This crate knows nothing of what a child does.

mod child;
mod member;
mod stage;
mod watch;

use std::process::Command;
use std::time::{Duration, Instant};

pub use child::{BEAT_TIME, beat, listen};
use member::Member;
pub use stage::{Stage, StageState};
pub use watch::{MAX_RESTARTS, TICK};

/// How long children have to put their work down.
const FINISHING_TIME: Duration = Duration::from_secs(10);

/// Some children. Dropping it ends them, with all that they have started.
#[derive(Default)]
pub struct Supervisor {
    members: Vec<Member>,
}

impl Supervisor {
    /// Adds a child, which the next tick starts. Its command must come from `Tether::command`.
    pub fn add(&mut self, name: &'static str, command: Command) {
        self.members.push(Member::new(name, command));
    }

    /// Looks after each child. This is due once every [`TICK`], and passes on what they have printed.
    pub fn tick(&mut self, say: &dyn Fn(&str)) {
        self.members.iter_mut().for_each(|member| member.tick(say));
    }

    pub fn stages(&self) -> impl Iterator<Item = Stage> {
        self.members.iter().map(Member::stage)
    }

    /// Asks each child to end, and gives it some time.
    pub fn finish(mut self) {
        let began = Instant::now();
        self.members.iter_mut().for_each(Member::ask_to_finish);
        while self.members.iter_mut().any(Member::is_alive) && began.elapsed() < FINISHING_TIME {
            std::thread::sleep(TICK / 10);
        }
    }
}
