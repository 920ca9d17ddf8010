//! What `jarvis serve` is made of: the boot, the launcher, the core, and the record that they share with the HUD.

mod boot;
mod core;
mod desktop;
mod health;
mod launcher;
mod passes;
mod schedule;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;

pub use health::{Condition, ServeHealth};
pub use jarvis_supervisor::{Stage, StageState};
pub(crate) use launcher::Launcher;
pub use passes::{Admission, Pass, Passes};

pub use self::core::run_core;
use crate::App;

/// The arguments with which the binary becomes each child. The base and a number follow.
pub const CORE_ARGUMENT: &str = "--serve-core";
pub const HUD_ARGUMENT: &str = "--serve-hud";

impl App<'_> {
    fn serve_folder(&self) -> PathBuf {
        self.base.state().join("serve")
    }

    pub fn passes(&self) -> Passes {
        Passes::in_folder(self.serve_folder().join("passes"))
    }

    pub fn is_stopped(&self) -> bool {
        self.store.is_stopped(None)
    }

    /// Returns a number that changes when anything is stored, or a task's log grows. It costs a few looks at files.
    pub fn signs_of_change(&self, task: Option<i64>) -> u64 {
        let (root, mut signs) = (self.base.root(), DefaultHasher::new());
        for path in [root.join(".git/logs/HEAD"), root.join("inbox"), self.dossier().folder] {
            path.metadata().and_then(|found| found.modified()).ok().hash(&mut signs);
        }
        let (stops, desk) = (self.store.stops(), task.map(|id| self.desk(id)));
        (self.store.changed_at(), self.store.spool_bytes(), stops.everything, stops.sessions)
            .hash(&mut signs);
        let conversations =
            std::fs::read_dir(self.assistant_folder().join("conversations")).into_iter().flatten().flatten();
        conversations.filter_map(|file| file.metadata().ok()?.modified().ok()).max().hash(&mut signs);
        desk.map(|desk| desk.log_length()).hash(&mut signs);
        format!("{:?}{:?}", self.serve_health(), self.voice_state()).hash(&mut signs);
        signs.finish()
    }
}
