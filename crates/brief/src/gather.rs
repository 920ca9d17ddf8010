//! Reading all sources side by side, and putting a briefing together.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use jarvis_agents::Machine;
use jarvis_model::text::{clip, one_line};
use jarvis_model::{TaskNotice, redact};
use jarvis_store::Store;
use jarvis_sys::cache::Cache;
use jarvis_sys::parallel;
use jarvis_sys::path::abbreviate;
use jarvis_transcripts::Prices;
use jarvis_transcripts::logs::Root;
use jiff::Timestamp;

use crate::cursor::{Cursors, first_look};
use crate::veil::veiled;
use crate::{Archive, Briefing, Source, advice, ledger, repos, sessions, todos, vault};

const MAX_WARNING_BYTES: usize = 400;

/// What to gather, and from where.
pub struct Request<'r> {
    pub now: Timestamp,
    /// Where to start, in place of the cursors.
    pub since: Option<Timestamp>,
    pub sources: &'r [Source],
    pub session_limit: Option<usize>,
    pub machine: &'r Machine,
    pub roots: &'r [Root],
    pub prices: &'r Prices,
    pub cache: Option<Cache>,
    pub store: &'r Store,
    /// Returns the open tasks, and those that changed since a time.
    pub tasks: &'r (dyn Fn(Timestamp) -> Result<Vec<TaskNotice>, String> + Sync),
    /// Where tasks' agents work. Only Jarvis should carry on what is there.
    pub task_folders: &'r [PathBuf],
    pub archive: &'r Archive,
    /// Those that the reader asks about, and may see.
    pub projects: &'r [Project],
    pub vaults: &'r [PathBuf],
    pub river: Option<&'r Path>,
    pub todo_commands: &'r [String],
    /// What the reader types to run Jarvis.
    pub jarvis: &'r str,
}

pub struct Project {
    pub id: String,
    /// Its folder in the base.
    pub scope: PathBuf,
    pub sources: Vec<PathBuf>,
}

/// What the base knows of folders, and what the reader may be told of them.
pub trait Places {
    /// Returns the ID of a folder's project, or else the path of its repository or itself.
    fn project(&self, folder: &Path) -> String;

    /// Returns the ID of the project that has this name.
    fn project_named(&self, name: &str) -> Option<String>;

    /// Returns whether the reader is a model or a service, from which anything is withheld at all.
    fn is_outward(&self) -> bool;

    fn is_withheld(&self, path: &Path) -> bool;

    fn is_project_withheld(&self, id: &str) -> bool;

    /// Returns whether the reader asks about what belongs to a project, a folder, or neither.
    fn is_asked(&self, project: Option<&str>, folder: Option<&Path>) -> bool;
}

/// A briefing that has not yet arrived.
pub struct Gathered {
    pub briefing: Briefing,
    pub(crate) cursors: Cursors,
    /// The texts that the vaults' cursors name.
    pub(crate) notes: BTreeMap<String, String>,
    /// The number of the previous briefing.
    pub(crate) follows: i64,
}

impl Request<'_> {
    pub fn gather(&self, places: &dyn Places) -> Gathered {
        let follows = self.archive.latest_number();
        let (previous, mut warnings) =
            if self.since.is_some() { (None, Vec::new()) } else { self.archive.latest() };
        let old = previous.map(|record| record.cursors).unwrap_or_default();
        let (mut cursors, mut notes) = (old.clone(), BTreeMap::new());
        let mut briefing = Briefing { time: self.now, since: self.now, ..Briefing::default() };
        let is_outward = places.is_outward();
        let reads_notes = self.reads(Source::Vaults) || self.reads(Source::Todos);
        let vaults: Vec<_> =
            self.vaults.iter().filter(|vault| reads_notes && !places.is_withheld(vault)).collect();

        let ((vaults_read, (lists, entries)), (told, repos)) = parallel::join(
            || {
                parallel::join(
                    || parallel::map(&vaults, |folder| vault::read(self, folder, &old)),
                    || parallel::join(|| todos::read(self, &old), || ledger::read(self, &old)),
                )
            },
            || {
                let mut chosen = sessions::choose(self, places, &old);
                let sites = repos::find(self, places, &chosen.folders, &old, &mut cursors, &mut warnings);
                let repos = parallel::join(
                    || parallel::map(&sites, |site| repos::read(self, site, &old, is_outward)),
                    || chosen.complete(self),
                );
                (chosen, repos.0)
            },
        );

        let mut tally =
            Tally { request: self, places, briefing: &mut briefing, cursors: &mut cursors, warnings };
        let stuck = told.add_to(&mut tally);
        let standing = repos::add(repos, &mut tally);
        let checkboxes = vault::add(vaults_read, &mut notes, &mut tally);
        todos::add(lists, checkboxes, &mut tally);
        ledger::add(entries, &mut tally);
        advice::add(&stuck, &standing, &mut tally);
        briefing.warnings = tally.finish();
        Gathered { briefing, cursors, notes, follows }
    }

    pub(crate) fn reads(&self, source: Source) -> bool {
        self.sources.contains(&source)
    }

    pub(crate) fn is_of_task(&self, folder: &str) -> bool {
        self.task_folders.iter().any(|top| Path::new(folder).starts_with(top))
    }

    /// Returns where a source that has no cursor starts.
    pub(crate) fn start(&self) -> Timestamp {
        self.since.unwrap_or_else(|| first_look(self.now))
    }

    pub(crate) fn short(&self, path: impl AsRef<Path>) -> String {
        abbreviate(path.as_ref(), &self.machine.home)
    }

    /// Returns a path as one word of a shell line.
    pub(crate) fn quoted(&self, path: impl AsRef<Path>) -> String {
        let short = if cfg!(windows) { path.as_ref().display().to_string() } else { self.short(path) };
        match short.strip_prefix("~/") {
            Some(rest) => format!("~/{}", crate::words::quoted(rest)),
            None if short == "~" => short,
            None => crate::words::quoted(&short),
        }
    }
}

/// A briefing that the sources are adding to.
pub(crate) struct Tally<'t> {
    pub request: &'t Request<'t>,
    pub places: &'t dyn Places,
    pub briefing: &'t mut Briefing,
    pub cursors: &'t mut Cursors,
    pub warnings: Vec<String>,
}

impl Tally<'_> {
    pub fn reaches_back_to(&mut self, since: Timestamp) {
        self.briefing.since = self.briefing.since.min(since);
    }

    /// Returns a text without the paths in it that are withheld from the reader.
    pub fn veiled(&self, text: &str) -> String {
        self.veiled_in(text, None)
    }

    /// Does the same for a text whose relative paths start at `folder`.
    pub fn veiled_in(&self, text: &str, folder: Option<&Path>) -> String {
        veiled(text, self.places, &self.request.machine.home, folder)
    }

    pub fn finish(self) -> Vec<String> {
        let mut seen = BTreeSet::new();
        let lines =
            self.warnings.iter().map(|text| clip(&one_line(&redact(text)), MAX_WARNING_BYTES).into_owned());
        lines.map(|line| self.veiled(&line)).filter(|line| seen.insert(line.clone())).collect()
    }
}
