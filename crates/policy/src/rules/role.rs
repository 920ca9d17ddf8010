//! Holding a narrow agent to the paths and commands of its role.

use std::path::{Path, PathBuf};

use jarvis_model::{Access, AccessKind, Effects, Hazard, HazardKind, HeldRole, Run};
use jarvis_sys::path::real;

use super::{Finding, Site};
use crate::command_pattern::CommandPattern;
use crate::path_set::{PathSet, is_under};
use crate::programs::{self, Argument, Trait};
use crate::{built_in, disk};

/// Where programs keep what they need to run.
const SYSTEM: &str = "/usr /bin /sbin /lib /lib64 /etc /opt /nix /sys /System /Library";
/// Programs that do nothing by themselves. Their redirections are judged as paths.
const HARMLESS: &str = "echo printf pwd true false test [ sleep";

#[derive(Debug)]
pub struct Role {
    held: HeldRole,
    readable: Option<PathSet>,
    writable: Option<PathSet>,
    allowed: Option<Vec<CommandPattern>>,
    denied: Vec<CommandPattern>,
}

impl Role {
    pub fn new(held: HeldRole, home: &Path) -> Self {
        let limits = &held.confinement;
        let paths = |lists: &[&Option<Vec<String>>]| {
            let mut set = PathSet::granting();
            let entries = lists.iter().copied().flatten().flatten();
            entries.for_each(|entry| set.add(entry, Path::new(""), &held.anchors, home));
            set
        };
        let commands =
            |lines: &Vec<String>| lines.iter().filter_map(|line| CommandPattern::of_line(line)).collect();
        Self {
            // What a role may write, it has to be able to read back.
            readable: (limits.read.is_some() || limits.reads_named)
                .then(|| paths(&[&limits.read, &limits.write])),
            writable: limits.write.is_some().then(|| paths(&[&limits.write])),
            allowed: limits.allow_commands.as_ref().map(commands),
            denied: commands(&limits.deny_commands),
            held,
        }
    }

    pub fn finding(&self, effects: &Effects, site: &Site) -> Option<Finding> {
        let is_limited = self.readable.is_some()
            || self.writable.is_some()
            || self.allowed.is_some()
            || !self.denied.is_empty();
        let unclear = effects.unclear.as_ref().filter(|_| is_limited);
        let overstep = (effects.accesses.iter().find_map(|access| self.path(access, site)))
            .or_else(|| self.command(&effects.runs))
            .or_else(|| effects.hazards.iter().find_map(|hazard| self.hazard(hazard, site)))
            .or_else(|| unclear.map(|why| format!("may not make a call that cannot be followed: {why}")))?;
        Some(Finding { rule: &built_in::ROLE, reason: format!("the role {} {overstep}", self.held.name) })
    }

    fn path(&self, access: &Access, site: &Site) -> Option<String> {
        let (path, limits) = (&access.real, &self.held.confinement);
        let (verb, list) = if access.kind.changes() {
            let writable = self.writable.as_ref()?;
            let makes_way =
                || access.kind == AccessKind::Write && writable.starts_below(path) && !disk::exists(path);
            if writable.holding(path).is_some() || self.is_scratch(path, site) || makes_way() {
                return None;
            }
            ("change", limits.write.clone().unwrap_or_default())
        } else {
            // Going to a folder, listing it or running a program shows no file's contents.
            let is_glance = !access.recursive && (access.is_blind || path.is_dir());
            if self.may_read(path, site) || is_glance {
                return None;
            }
            let named = self.named().map(|path| site.show(path));
            ("read", limits.read.iter().flatten().cloned().chain(named).collect())
        };
        let allowed = if list.is_empty() { String::new() } else { format!(", only {}", list.join(", ")) };
        Some(format!("may not {verb} {}{allowed}", site.show(&access.path)))
    }

    fn may_read(&self, path: &Path, site: &Site) -> bool {
        let Some(readable) = &self.readable else { return true };
        let is_system = || {
            let mut own = self.held.anchors.iter().chain(&site.project_roots).chain([&site.home, &site.base]);
            SYSTEM.split(' ').any(|system| site.is_in(path, Path::new(system)))
                && !own.any(|own| site.overlaps(path, own))
        };
        readable.holding(path).is_some()
            || self.named().any(|named| site.is_in(path, named))
            || self.is_scratch(path, site)
            || is_system()
    }

    fn named(&self) -> impl Iterator<Item = &PathBuf> {
        self.held.named.iter().filter(|_| self.held.confinement.reads_named)
    }

    fn is_scratch(&self, path: &Path, site: &Site) -> bool {
        let is_own = |anchor: &PathBuf| site.overlaps(path, anchor) && !is_under(&site.home, anchor);
        site.is_temporary(path) && !self.held.anchors.iter().any(is_own)
    }

    fn command(&self, runs: &[Run]) -> Option<String> {
        let show = |run: &Run| {
            let words: Vec<_> =
                [&run.program].into_iter().chain(run.arguments.iter().take(3)).map(String::as_str).collect();
            format!("may not run `{}`", jarvis_model::text::clip(&words.join(" "), 80))
        };
        if let Some(run) = runs.iter().find(|run| self.denied.iter().any(|denied| denied.occurs_in(run))) {
            return Some(show(run));
        }
        let allowed = self.allowed.as_ref()?;
        // Leave for `uv run pytest` covers the `pytest` that it starts.
        let mut inner: Vec<CommandPattern> = Vec::new();
        let run = runs.iter().find(|run| {
            if let Some(pattern) = allowed.iter().find(|pattern| pattern.starts(run)) {
                inner = pattern.tails();
                return false;
            }
            !inner.iter().any(|tail| tail.starts(run)) && !is_harmless(run)
        })?;
        let list = self.held.confinement.allow_commands.as_deref().unwrap_or_default().join(", ");
        Some(if list.is_empty() { show(run) } else { format!("{}, only {list}", show(run)) })
    }

    fn hazard(&self, hazard: &Hazard, site: &Site) -> Option<String> {
        let (reads, writes) = (self.readable.is_some(), self.writable.is_some());
        let folder = || hazard.folder.as_deref().map(real);
        let why = match hazard.kind {
            HazardKind::InlineCode | HazardKind::RunsDownload if reads || writes => {
                "Jarvis cannot see what that code does"
            }
            HazardKind::Interactive if (reads || writes) && !site.sees_later_input => {
                "Jarvis cannot see its input"
            }
            HazardKind::RunsUnknown if reads || writes || !self.denied.is_empty() => {
                "the command is not known beforehand"
            }
            HazardKind::ReadsUnknown if reads => "what it reads is not known beforehand",
            HazardKind::WritesUnknown | HazardKind::DeletesUnknown if writes => {
                "what it changes is not known beforehand"
            }
            HazardKind::Disk if writes => "it changes a disk",
            HazardKind::ReadsRepository
                if reads && !folder().is_some_and(|folder| self.may_read(&folder, site)) =>
            {
                "it can show any file in the repository"
            }
            HazardKind::ChangesRepository
                if writes && !folder().is_some_and(|folder| self.is_scratch(&folder, site)) =>
            {
                "it changes the repository"
            }
            _ => return None,
        };
        Some(format!("may not use `{}`: {why}", hazard.source))
    }
}

/// Returns whether a run needs no leave. The command inside a plain wrapper is a run of its own.
fn is_harmless(run: &Run) -> bool {
    let arguments: Vec<_> = run.arguments.iter().map(Argument::known).collect();
    let reading = programs::read(&run.program, &arguments);
    HARMLESS.split(' ').any(|harmless| harmless == run.program)
        || (reading.has(Trait::Plain) && reading.wraps())
}
