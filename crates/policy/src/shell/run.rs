//! Running one program: from the roles of its arguments to effects.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use jarvis_model::{AccessKind, Run};
use jarvis_sys::path::{expand, fold};

use super::Shell;
use super::state::{State, Stream};
use crate::programs::{self, Argument, Reading, Role, Trait, Use, mentions};
use crate::recorder::Reach;
use crate::{limits, patch};

impl Shell<'_> {
    pub fn program(&mut self, words: &[Argument], state: &State) {
        let Some((first, arguments)) = words.split_first() else { return };
        if !self.spend(size_of_val(words)) || !self.enter() {
            return;
        }
        let program = programs::name(&first.text);
        self.recorder.run(Run {
            program: program.into(),
            arguments: arguments.iter().map(|argument| argument.text.clone()).collect(),
            folder: state.folder.clone(),
        });
        if let Some(path) = first.path(state.folder.as_deref()).filter(|_| first.text.contains('/')) {
            self.recorder.access(AccessKind::Read, &path, Reach::Itself);
            self.script_file(&path, arguments, state.clone());
        }
        let reading = programs::read(program, arguments);
        self.perform(&reading, state);
        if !reading.uses.iter().any(|used| matches!(used.role, Role::Command | Role::Shell)) {
            let printed = self.printed(program, arguments, state).unwrap_or_else(Stream::unknown);
            self.print(&printed);
        }
        self.leave();
    }

    /// Records a read of whatever path an argument with no known role seems to name.
    pub fn mention(&mut self, argument: &Argument, folder: Option<&Path>) {
        for path in mentions::paths(argument, folder, self.place.home) {
            self.recorder.access(AccessKind::Read, &path, Reach::Itself);
        }
    }

    fn perform(&mut self, reading: &Reading, outer: &State) {
        let mut state = outer.clone();
        let mut sources = Vec::new();
        for Use { role, words, is_operand } in &reading.uses {
            let Some(argument) = words.first() else { continue };
            let reach = if *is_operand { reading.reach() } else { Reach::Itself };
            let folder =
                if *role == Role::Archive { outer.folder.as_deref() } else { state.folder.as_deref() };
            let path = self.locate(argument, folder, *is_operand, reading);
            if let Some(kind) = reading.kind(*role, *is_operand) {
                let reach = if *role == Role::Tree { reading.tree() } else { reach };
                let paths = if *role == Role::Maybe {
                    mentions::paths(argument, folder, self.place.home)
                } else {
                    Vec::from_iter(path)
                };
                for path in paths {
                    self.touch(kind, &path, reach, reading);
                    sources.extend(is_operand.then_some(path));
                }
                continue;
            }
            match (role, path) {
                (Role::Folder, path) => {
                    path.iter().for_each(|path| self.recorder.access(AccessKind::Read, path, Reach::Itself));
                    state.folder = path;
                }
                (Role::Into, Some(path)) => self.copy_into(&path, &sources, reading),
                (Role::Script, Some(path)) => {
                    self.recorder.access(AccessKind::Read, &path, Reach::Itself);
                    words[1..].iter().for_each(|word| self.mention(word, folder));
                    if reading.has(Trait::IsShell) {
                        self.script_file(&path, &words[1..], state.clone());
                    }
                }
                (Role::Diff, Some(path)) => {
                    self.recorder.access(AccessKind::Read, &path, Reach::Itself);
                    let diff = self.diff_text(&path);
                    self.patch(patch::diff_targets(&diff), &state, reading);
                }
                (Role::Envelope, _) => self.patch(patch::envelope_targets(&argument.text), &state, reading),
                (Role::Command, _) => self.wrapped(words, state.clone(), reading),
                (Role::Shell, _) => {
                    self.child(&argument.text, words.get(1..).unwrap_or_default(), state.clone())
                }
                (Role::Code, _) => {
                    self.code(&argument.text, folder);
                    words[1..].iter().for_each(|word| self.mention(word, folder));
                }
                (Role::Upload, _) => {
                    if let Some(file) =
                        mentions::upload(argument).and_then(|file| self.locate(&file, folder, false, reading))
                    {
                        self.recorder.access(AccessKind::Read, &file, Reach::Itself);
                    }
                }
                _ => {}
            }
        }
        self.implied(reading, &state);
    }

    /// Follows what a program does with its working folder and its input.
    fn implied(&mut self, reading: &Reading, state: &State) {
        if let Some(folder) = &state.folder {
            if reading.has(Trait::WritesHere) && !reading.has(Trait::Dry) {
                self.recorder.access(AccessKind::Write, folder, Reach::Itself);
            }
            let is_piped = reading.has(Trait::Filter) && !Rc::ptr_eq(&self.input, &self.terminal);
            if reading.works_here() && !is_piped {
                let kind = reading.kind(Role::Read, true).unwrap_or(AccessKind::Read);
                self.recorder.access(kind, folder, reading.reach());
            }
        }
        let is_given = |used: &Use| match used.role {
            Role::Script | Role::Diff => used.words.first().is_some_and(|word| word.text != "-"),
            role => matches!(role, Role::Shell | Role::Code | Role::Command | Role::Envelope),
        };
        if reading.uses.iter().any(is_given) {
            return;
        }
        let input = Rc::clone(&self.input);
        if reading.has(Trait::IsShell) {
            // The shell uses its input up, so the commands in it see none.
            self.input = Rc::clone(&self.terminal);
            self.child(&input.text, &[], state.clone());
            self.input = input;
        } else if reading.has(Trait::IsInterpreter) {
            self.code(&input.text, state.folder.as_deref());
        } else if reading.has(Trait::Patches) {
            let diff = self.input_file.clone().map(|file| self.diff_text(&file));
            let text = diff.as_deref().filter(|_| input.text.is_empty()).unwrap_or(&input.text);
            self.patch([patch::envelope_targets(text), patch::diff_targets(text)].concat(), state, reading);
        }
    }

    fn locate(
        &self,
        argument: &Argument,
        folder: Option<&Path>,
        is_operand: bool,
        reading: &Reading,
    ) -> Option<PathBuf> {
        if is_operand && reading.has(Trait::Remote) && mentions::is_remote(&argument.text) {
            return None;
        }
        // A `~` glued to an option reaches the program as it is, and many programs expand it.
        if !is_operand && argument.text.starts_with("~/") {
            return Some(expand(&argument.text, self.place.home, self.place.home));
        }
        argument.path(folder)
    }

    fn touch(&mut self, kind: AccessKind, path: &Path, reach: Reach, reading: &Reading) {
        if reading.has(Trait::Moves) {
            self.recorder.access(AccessKind::Delete, path, reach);
        }
        self.recorder.access(kind, path, reach);
        if kind == AccessKind::Write && reading.has(Trait::MakesFolders) {
            self.made_folders.push(fold(path));
        } else if kind == AccessKind::Write && reading.has(Trait::Tees) {
            self.remember(path, Rc::clone(&self.input));
        }
    }

    /// Records the destination of a copy: each source's name inside it if it is a folder, or else itself.
    fn copy_into(&mut self, destination: &Path, sources: &[PathBuf], reading: &Reading) {
        let ends_with =
            |path: &Path, end: &str| path.as_os_str().as_encoded_bytes().ends_with(end.as_bytes());
        let is_folder = sources.len() > 1 || ends_with(destination, "/") || destination.is_dir();
        let kind = reading.kind(Role::Write, true).unwrap_or(AccessKind::Write);
        if sources.is_empty() {
            self.recorder.access(kind, destination, Reach::Itself);
        }
        for source in sources {
            let is_contents =
                ends_with(source, "/.") || (reading.has(Trait::Remote) && ends_with(source, "/"));
            let name = source.file_name().filter(|_| is_folder && !is_contents);
            let target = name.map_or_else(|| destination.into(), |name| destination.join(name));
            let reach = if reading.reach() == Reach::Itself || source.is_file() {
                Reach::Itself
            } else {
                Reach::Tree
            };
            self.recorder.access(kind, &target, reach);
            if reading.has(Trait::Links) {
                self.recorder.link(&target, source.clone());
            }
        }
    }

    /// Follows the command inside a wrapper.
    fn wrapped(&mut self, mut words: &[Argument], mut state: State, reading: &Reading) {
        if reading.has(Trait::Joins) {
            return self.child(&Argument::join(words).text, &[], state);
        }
        while let [first, rest @ ..] = words
            && let Some((name, value)) = first.assignment()
        {
            if value.text.contains('/') && !name.ends_with("PATH") {
                self.mention(&value, state.folder.as_deref());
            }
            state.set(name, vec![value]);
            words = rest;
        }
        if !reading.has(Trait::Feeds) {
            return self.program(words, &state);
        }
        let input = std::mem::replace(&mut self.input, Rc::new(Stream::unknown()));
        let placeholder = reading.uses.iter().find(|used| used.role == Role::Placeholder);
        let placeholder = placeholder.and_then(|used| used.words.first()).map(|word| word.text.as_str());
        for line in
            programs::fed(words, &input.text, placeholder.or(reading.has(Trait::Replaces).then_some("{}")))
        {
            if self.spend(line.iter().map(|word| word.text.len()).sum()) {
                self.program(&line, &state);
            } else {
                break;
            }
        }
        self.input = input;
    }

    /// Follows code in a new shell. `parameters` starts with its `$0`.
    fn child(&mut self, code: &str, parameters: &[Argument], mut state: State) {
        state.set("0", parameters.iter().take(1).cloned().collect());
        state.set("@", parameters.iter().skip(1).cloned().collect());
        self.script(code, state);
    }

    /// Follows a script that this very call has written. Those on disk are not read.
    fn script_file(&mut self, path: &Path, arguments: &[Argument], state: State) {
        let code = self.contents(path);
        let first_line = code.text.lines().next().unwrap_or_default();
        if first_line.starts_with("#!") && !first_line.contains("sh") {
            self.code(&code.text, state.folder.as_deref());
        } else if !code.text.is_empty() {
            self.child(&code.text, &[&[Argument::path_of(path)], arguments].concat(), state);
        }
    }

    /// Code in another language is not parsed, but a string in it that is a path counts as read.
    fn code(&mut self, code: &str, folder: Option<&Path>) {
        if self.spend(code.len()) {
            let strings = mentions::quoted_paths(code).take(limits::GLOB_MATCHES);
            strings.for_each(|text| self.mention(&Argument::known(text), folder));
        }
    }

    fn patch(&mut self, targets: Vec<(AccessKind, &str)>, state: &State, reading: &Reading) {
        for (kind, name) in targets {
            if let Some(path) = Argument::known(name).path(state.folder.as_deref()) {
                let kind = if reading.has(Trait::Dry) { AccessKind::Read } else { kind };
                self.recorder.access(kind, &path, Reach::Itself);
            }
        }
    }

    fn diff_text(&mut self, path: &Path) -> String {
        let mut bytes = self.contents(path).text.clone().into_bytes();
        // Opening a pipe or a device could block.
        if bytes.is_empty()
            && path.is_file()
            && let Ok(file) = std::fs::File::open(path)
        {
            // What could be read before an error still names files.
            let _ = file.take(limits::PATCH_FILE_BYTES).read_to_end(&mut bytes);
        }
        if self.spend(bytes.len()) { String::from_utf8_lossy(&bytes).into_owned() } else { String::new() }
    }
}
