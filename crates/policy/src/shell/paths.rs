//! From the roles of a program's arguments to the paths that it uses.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use jarvis_model::{AccessKind, HazardKind, Rewrite};
use jarvis_sys::path::{expand, fold};

use super::Shell;
use super::run::Running;
use super::state::{State, Stream};
use crate::programs::{self, Argument, Reading, Role, Trait, Use, mentions};
use crate::recorder::Reach;
use crate::{disk, secrets};

impl Shell<'_> {
    /// Records a read of whatever path an argument with no known role seems to name.
    pub fn mention(&mut self, argument: &Argument, folder: Option<&Path>) {
        for path in mentions::paths(argument, folder, self.place.home) {
            self.recorder.access(AccessKind::Read, &path, Reach::Itself);
        }
    }

    /// Records a path in a variable that is set for one program, as a key or a configuration is.
    pub fn hand_over(&mut self, value: &Argument, folder: Option<&Path>) {
        for path in mentions::paths(value, folder, self.place.home) {
            self.recorder.look(&path, Reach::Itself);
        }
    }

    /// Records the paths among the arguments of a script, of which only the common options are known.
    pub fn mention_all(&mut self, arguments: &[Argument], state: &State) {
        let reading = &programs::read("", arguments);
        let mut running =
            Running { arguments, reading, state: state.clone(), sources: Vec::new(), read: Vec::new() };
        reading.uses.iter().for_each(|used| self.use_path(used, &mut running, state));
    }

    pub fn use_path(&mut self, used: &Use, running: &mut Running, outer: &State) {
        let (&Use { role, is_operand, .. }, Some(argument)) = (used, used.words.first()) else { return };
        let reading = running.reading;
        let folder = if role == Role::Archive { &outer.folder } else { &running.state.folder }.as_deref();
        let uploaded = (role == Role::Upload).then(|| mentions::upload(argument)).flatten();
        let kind = reading.kind(role, is_operand).or(uploaded.as_ref().map(|_| AccessKind::Read));
        let is_remote = is_operand && reading.has(Trait::Remote) && mentions::is_remote(&argument.text);
        if is_remote || (kind.is_none() && !matches!(role, Role::Folder | Role::Into)) {
            return;
        }
        let argument = uploaded.as_ref().unwrap_or(argument);
        let reach = match role {
            Role::Tree => reading.tree(),
            _ if is_operand => reading.reach(),
            _ => Reach::Itself,
        };
        let mut paths = match role {
            Role::Maybe | Role::Product => mentions::paths(argument, folder, self.place.home),
            _ => Vec::from_iter(self.locate(argument, folder, is_operand)),
        };
        if reading.has(Trait::Overwrites) && !reading.has(Trait::Loses) {
            // A branch may be named like a path.
            paths.retain(|path| disk::exists(path));
        }
        let is_unknown = argument.known == Some(0) || (folder.is_none() && role != Role::Maybe);
        match (role, kind, paths.first()) {
            (Role::Folder, _, path) => {
                path.iter().for_each(|path| self.recorder.look(path, Reach::Itself));
                running.state.folder = paths.pop();
            }
            (Role::Into, _, Some(path)) => self.copy_into(path, running),
            (_, kind, None) if is_unknown => {
                self.unknown_path(kind.unwrap_or(AccessKind::Write), used, reading)
            }
            (_, Some(kind), _) => {
                for path in paths {
                    self.touch(kind, &path, reach, used, running);
                    running.sources.extend(is_operand.then_some(path));
                }
            }
            (_, None, _) => {}
        }
    }

    /// Records the paths that a program uses without naming them.
    pub fn implied_paths(&mut self, running: &mut Running) {
        let reading = running.reading;
        let saves = reading.does(Trait::Saves) && reading.all(Role::Output).next().is_none();
        let works_here = reading.works_here() && !(reading.has(Trait::Filter) && self.is_piped());
        let here = Use { role: Role::Read, words: Vec::new(), is_operand: true };
        let kind = reading.kind(Role::Read, true).unwrap_or(AccessKind::Read);
        let Some(folder) = running.state.folder.clone() else {
            if saves || reading.does(Trait::WritesHere) {
                self.hazard(HazardKind::WritesUnknown, None);
            } else if works_here {
                self.unknown_path(kind, &here, reading);
            }
            return;
        };
        if reading.does(Trait::WritesHere) {
            self.recorder.access(AccessKind::Write, &folder, Reach::Itself);
        }
        if works_here {
            self.touch(kind, &folder, reading.reach(), &here, running);
        }
        let output = Use { role: Role::Output, words: Vec::new(), is_operand: false };
        for address in reading.operands().filter(|_| saves) {
            let file = folder.join(mentions::saved_name(&address.text));
            self.touch(AccessKind::Write, &file, Reach::Itself, &output, running);
        }
    }

    fn unknown_path(&mut self, kind: AccessKind, used: &Use, reading: &Reading) {
        let hazard = match kind {
            AccessKind::Delete if reading.reach() != Reach::Itself => HazardKind::DeletesUnknown,
            AccessKind::Write | AccessKind::Delete => HazardKind::WritesUnknown,
            AccessKind::Read if reading.has(Trait::Moves) => HazardKind::WritesUnknown,
            AccessKind::Read if used.role == Role::Maybe || reading.is_blind(used.role, used.is_operand) => {
                return;
            }
            AccessKind::Read => HazardKind::ReadsUnknown,
        };
        self.hazard(hazard, None);
    }

    fn locate(&self, argument: &Argument, folder: Option<&Path>, is_operand: bool) -> Option<PathBuf> {
        // A `~` glued to an option reaches the program as it is, and many programs expand it.
        if !is_operand && argument.text.starts_with("~/") {
            return Some(expand(&argument.text, self.place.home, self.place.home));
        }
        argument.path(folder)
    }

    fn touch(&mut self, kind: AccessKind, path: &Path, reach: Reach, used: &Use, running: &mut Running) {
        let reading = running.reading;
        if reading.does(Trait::Moves) && used.is_operand {
            self.recorder.move_away(path, reach);
        }
        if !kind.changes()
            && reading.has(Trait::OnLinks)
            && !reading.has(Trait::Follows)
            && used.is_operand
            && path.is_symlink()
        {
            // The link is only an entry of its folder.
            return self.recorder.look(path.parent().unwrap_or(path), Reach::Itself);
        }
        let makes_folder = kind == AccessKind::Write && reading.has(Trait::MakesFolders);
        let is_blind = !kind.changes()
            && (used.role == Role::Repository || reading.is_blind(used.role, used.is_operand));
        if is_blind || (makes_folder && self.recorder.is_folder(path)) {
            return self.recorder.look(path, reach);
        }
        self.recorder.access(kind, path, reach);
        if makes_folder {
            self.made_folders.push(fold(path));
        } else if kind == AccessKind::Write && reading.has(Trait::Tees) {
            self.fill(path, Rc::clone(&self.input), reading.has(Trait::Appends));
        } else if used.role == Role::Output {
            let origin = self.origin_of_output(running);
            self.remember(path, Rc::new(Stream::unknown_from(origin)));
        } else if !kind.changes() {
            running.read.push(path.into());
            let searches = reach != Reach::Itself && reading.has(Trait::Greps) && path.is_dir();
            // Listing a folder costs about as much as a kilobyte of text.
            if searches && self.spend(1024 + 16 * reading.uses.len()) {
                for file in secrets::found_by_search(path, reading) {
                    self.recorder.access(AccessKind::Read, &file, Reach::Itself);
                }
            }
        }
    }

    /// Records the destination of a copy: each source's name inside it if it is a folder, or else itself.
    fn copy_into(&mut self, destination: &Path, Running { sources, reading, .. }: &Running) {
        let ends_with =
            |path: &Path, end: &str| path.as_os_str().as_encoded_bytes().ends_with(end.as_bytes());
        let is_folder = sources.len() > 1 || ends_with(destination, "/") || destination.is_dir();
        let kind = reading.kind(Role::Write, true).unwrap_or(AccessKind::Write);
        if sources.is_empty() {
            self.recorder.access(kind, destination, Reach::Itself);
        }
        if sources.is_empty() && reading.does(Trait::Prunes) {
            self.recorder.access(AccessKind::Delete, &destination.join(disk::FOUND), Reach::Tree);
        }
        for (index, source) in sources.iter().enumerate() {
            let is_contents =
                ends_with(source, "/.") || (reading.has(Trait::Remote) && ends_with(source, "/"));
            let name = source.file_name().filter(|_| is_folder && !is_contents);
            let target = name.map_or_else(|| destination.into(), |name| destination.join(name));
            let is_tree = reading.reach() != Reach::Itself && !source.is_file();
            self.recorder.access(kind, &target, if is_tree { Reach::Tree } else { Reach::Itself });
            if is_tree && reading.does(Trait::Prunes) {
                self.recorder.access(AccessKind::Delete, &target.join(disk::FOUND), Reach::Tree);
            }
            if reading.has(Trait::Links) {
                let written = reading.all(Role::Read).nth(index).filter(|_| reading.has(Trait::Symbolic));
                let leads_to = written.and_then(|written| written.path(target.parent()));
                self.recorder.link(&target, leads_to.unwrap_or_else(|| source.clone()));
            } else if let Some(contents) = self.written.get(&fold(source)).cloned() {
                self.fill(&target, contents, false);
            } else {
                self.recorder
                    .rewrite(&target, || source.is_file().then(|| Rewrite::Whole(disk::text(source))));
            }
        }
    }
}
