//! Running one program: the commands and code in its arguments and its input.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use jarvis_model::text::{clip, one_line};
use jarvis_model::{AccessKind, HazardKind, Run};
use jarvis_sys::path::fold;

use super::Shell;
use super::state::{State, Stream};
use crate::programs::{self, Argument, Origin, Reading, Role, Trait, Use, mentions};
use crate::recorder::{Reach, is_stream};
use crate::{disk, limits, patch};

/// One run, and what has been found out about it so far.
pub struct Running<'a> {
    pub arguments: &'a [Argument],
    pub reading: &'a Reading,
    /// The shell's state, with the folder that the program's own options lead to.
    pub state: State,
    /// The paths among its operands.
    pub sources: Vec<PathBuf>,
    /// The files whose contents it reads.
    pub read: Vec<PathBuf>,
}

impl Shell<'_> {
    pub fn program(&mut self, words: &[Argument], state: &State) {
        let Some((first, arguments)) = words.split_first() else { return };
        if !self.spend(size_of_val(words)) || !self.enter() {
            return;
        }
        let program = programs::name(&first.text);
        let outer = self.begin(words);
        let reading = programs::read(program, arguments);
        let moved =
            |folder: Option<PathBuf>, to: &Argument| to.path(folder.as_deref()).map(|path| fold(&path));
        self.recorder.run(Run {
            program: program.into(),
            arguments: arguments.iter().map(|argument| argument.text.clone()).collect(),
            folder: reading.all(Role::Folder).fold(state.folder.clone(), moved),
        });
        self.distrust(first);
        if first.known == Some(0) {
            self.hazard(HazardKind::RunsUnknown, None);
            if first.text.to_ascii_lowercase().contains("sudo") {
                self.program(arguments, state);
            }
        } else if mentions::is_web_address(&first.text) && !outer.is_empty() {
            // Some runners take the address of a script in place of a command.
            self.hazard(HazardKind::RunsDownload, None);
        }
        if let Some(path) = first.path(state.folder.as_deref()).filter(|_| first.text.contains('/')) {
            self.script_file(&path, arguments, state.clone(), false);
        }
        let mut running = Running {
            arguments,
            reading: &reading,
            state: state.clone(),
            sources: Vec::new(),
            read: Vec::new(),
        };
        reading.uses.iter().for_each(|used| self.perform(used, &mut running, state));
        self.implied_paths(&mut running);
        self.take_input(&running);
        self.hazards(program, &running);
        if !reading.wraps() {
            let mut printed =
                self.printed(program, arguments, &reading, state).unwrap_or_else(Stream::unknown);
            printed.origin = printed.origin.max(self.origin_of_output(&running));
            self.print(&printed);
        }
        self.running = outer;
        self.leave();
    }

    /// Makes `words` the command that hazards are put down to, and returns the one before.
    pub fn begin(&mut self, words: &[Argument]) -> String {
        let start: Vec<_> = words.iter().take(6).map(|word| clip(&word.text, 60)).collect();
        std::mem::replace(&mut self.running, clip(&one_line(&start.join(" ")), 80).into())
    }

    /// Notes a hazard if `code` is a download.
    pub fn distrust(&mut self, code: &Argument) {
        if code.is_downloaded_code() {
            self.hazard(HazardKind::RunsDownload, None);
        }
    }

    /// Whatever is made from a download, such as by unpacking or filtering it, is still one.
    pub fn origin_of_output(&mut self, running: &Running) -> Origin {
        let is_download =
            |file: &PathBuf| self.written.get(&fold(file)).is_some_and(|text| text.origin == Origin::Network);
        if running.reading.does(Trait::Reveals) {
            self.revealer.clone_from(&self.running);
            Origin::Secret
        } else if running.reading.has(Trait::Downloads)
            || self.input.origin == Origin::Network
            || (!self.written.is_empty() && running.read.iter().any(is_download))
        {
            Origin::Network
        } else {
            Origin::Call
        }
    }

    fn perform(&mut self, used: &Use, running: &mut Running, outer: &State) {
        let Some((argument, rest)) = used.words.split_first() else { return };
        let (reading, state) = (running.reading, &running.state);
        let folder = state.folder.as_deref();
        match used.role {
            Role::Command => self.wrapped(&used.words, running),
            Role::Shell => {
                self.distrust(argument);
                self.child(&argument.text, rest, state.clone());
            }
            Role::Code => {
                let evaluates = ["exec(", "eval(", "eval "].iter().any(|call| argument.text.contains(call));
                if evaluates && self.input.origin == Origin::Network {
                    self.hazard(HazardKind::RunsDownload, None);
                }
                self.distrust(argument);
                self.hazard(HazardKind::InlineCode, None);
                self.code(&argument.text, folder, true);
                self.mention_all(rest, state);
            }
            Role::Query => self.code(&argument.text, folder, true),
            Role::Script if mentions::is_web_address(&argument.text) => {
                self.hazard(HazardKind::RunsDownload, None)
            }
            Role::Script => {
                self.mention_all(rest, state);
                match argument.path(folder) {
                    Some(path) if reading.has(Trait::Quits) => self.recorder.look(&path, Reach::Itself),
                    Some(path) => self.script_file(&path, rest, state.clone(), !reading.has(Trait::IsShell)),
                    None => {}
                }
            }
            Role::Envelope => self.patch(&argument.text, running),
            Role::Diff => {
                if let Some(path) = argument.path(folder) {
                    self.recorder.access(AccessKind::Read, &path, Reach::Itself);
                    let diff = self.file_text(&path);
                    self.patch(&diff, running);
                }
            }
            _ => self.use_path(used, running, outer),
        }
    }

    /// Follows a program that takes its code or its patch from its input.
    fn take_input(&mut self, running: &Running) {
        let Running { reading, state, .. } = running;
        let is_given = |used: &Use| match used.role {
            // After `--`, what looks like an option is for the script that comes in.
            Role::Script | Role::Diff | Role::Command => {
                used.words.first().is_some_and(|word| !word.text.starts_with('-'))
            }
            role => matches!(role, Role::Shell | Role::Code | Role::Envelope),
        };
        let is_remote_shell = reading.does(Trait::Enters) && ends_in_a_shell(running.arguments)
            || reading.does(Trait::LogsIn) && reading.operands().count() == 1;
        let runs_code = reading.has(Trait::IsShell) || reading.has(Trait::IsInterpreter) || is_remote_shell;
        // After an operand, `--version` may be meant for the script that comes in.
        let quits = reading.has(Trait::Quits) && (reading.operands().next().is_none() || !self.is_piped());
        if reading.uses.iter().any(is_given) || quits {
            return;
        }
        let input = Rc::clone(&self.input);
        if runs_code && input.origin == Origin::Network {
            self.hazard(HazardKind::RunsDownload, None);
        } else if runs_code && !self.is_piped() && self.input_file.is_none() {
            self.hazard(HazardKind::Interactive, None);
        } else if self.is_piped() && (input.origin != Origin::Disk || !input.text.is_empty()) {
            // Shell code that we can read is followed. What some other program makes up cannot be.
            let is_hidden = reading.has(Trait::IsShell) && input.has_gaps && input.text.is_empty();
            if is_hidden || reading.has(Trait::IsInterpreter) {
                self.hazard(HazardKind::InlineCode, None);
            }
        }
        if reading.has(Trait::IsShell) {
            // The shell uses its input up, so the commands in it see none.
            self.input = Rc::clone(&self.terminal);
            self.child(&input.text, &[], state.clone());
            self.input = input;
        } else if reading.has(Trait::IsInterpreter) {
            self.code(&input.text, state.folder.as_deref(), true);
        } else if reading.has(Trait::Patches) {
            let diff = self.input_file.clone().map(|file| self.file_text(&file));
            self.patch(diff.as_deref().filter(|_| input.text.is_empty()).unwrap_or(&input.text), running);
        }
    }

    /// Follows the command inside a wrapper.
    fn wrapped(&mut self, mut words: &[Argument], running: &Running) {
        let (reading, mut state) = (running.reading, running.state.clone());
        if reading.has(Trait::Joins) {
            let code = Argument::join(words);
            self.distrust(&code);
            return self.child(&code.text, &[], state);
        }
        words = words.strip_prefix(&[Argument::known("-")]).unwrap_or(words);
        while let [first, rest @ ..] = words
            && let Some((name, value)) = first.assignment()
        {
            if value.text.contains('/') && !name.ends_with("PATH") {
                self.hand_over(&value, state.folder.as_deref());
            }
            state.set(name, vec![value]);
            words = rest;
        }
        if !reading.has(Trait::Feeds) && !reading.has(Trait::Finds) {
            return self.program(words, &state);
        }
        let input = std::mem::replace(&mut self.input, Rc::clone(&self.terminal));
        let found = reading.has(Trait::Finds).then(|| {
            let roots: Vec<_> = reading.all(Role::Read).map(|root| root.text.as_str()).collect();
            let roots = if roots.is_empty() { vec!["."] } else { roots };
            roots.iter().map(|root| format!("{root}/{0}/{0}\n", disk::FOUND)).collect::<String>()
        });
        let replaces = reading.has(Trait::Replaces)
            || found.is_some() && words.iter().any(|word| word.text.contains("{}"));
        let placeholder = reading.all(Role::Placeholder).next().map(|word| word.text.as_str());
        let items = (found.as_deref().unwrap_or(&input.text), input.origin);
        for line in programs::fed(words, items, placeholder.or(replaces.then_some("{}"))) {
            if !self.spend(line.iter().map(|word| word.text.len()).sum()) {
                break;
            }
            self.program(&line, &state);
        }
        self.input = input;
    }

    /// Follows code in a new shell. `parameters` starts with its `$0`.
    fn child(&mut self, code: &str, parameters: &[Argument], mut state: State) {
        state.set("0", parameters.iter().take(1).cloned().collect());
        state.set("@", parameters.iter().skip(1).cloned().collect());
        self.script(code, state);
    }

    /// Runs a file, and follows it if this very call has written it. Those on disk are not read.
    fn script_file(&mut self, path: &Path, arguments: &[Argument], state: State, is_foreign: bool) {
        self.recorder.look(path, Reach::Itself);
        let code = self.contents(path);
        if code.origin == Origin::Network {
            self.hazard(HazardKind::RunsDownload, None);
        } else if is_foreign && is_stream(path) {
            self.hazard(HazardKind::InlineCode, None);
        }
        let first_line = code.text.lines().next().unwrap_or_default();
        if is_foreign || (first_line.starts_with("#!") && !first_line.contains("sh")) {
            self.code(&code.text, state.folder.as_deref(), is_stream(path));
        } else if !code.text.is_empty() {
            self.child(&code.text, &[&[Argument::path_of(path)], arguments].concat(), state);
        }
    }

    /// Code in another language is not parsed, but a string in it that is a path counts as read.
    ///
    /// A script may load a file such as `.env` for its own use, so a bare name counts only in inline code.
    fn code(&mut self, code: &str, folder: Option<&Path>, is_inline: bool) {
        if self.spend(code.len()) {
            let strings = mentions::quoted_paths(code)
                .filter(|text| is_inline || text.contains('/'))
                .take(limits::GLOB_MATCHES);
            strings.for_each(|text| self.mention(&Argument::known(text), folder));
        }
    }

    fn patch(&mut self, text: &str, Running { reading, state, .. }: &Running) {
        let enveloped = patch::envelope_targets(text);
        if !enveloped.is_empty() {
            self.recorder.by_file_tool();
        }
        let targets = [enveloped, patch::diff_targets(text)].concat();
        if targets.is_empty() && !reading.is_dry() {
            self.hazard(HazardKind::WritesUnknown, None);
            state
                .folder
                .iter()
                .for_each(|folder| self.recorder.access(AccessKind::Write, folder, Reach::Itself));
        }
        for (kind, name) in targets {
            let Some(path) = Argument::known(name).path(state.folder.as_deref()) else { continue };
            if reading.is_dry() {
                self.recorder.look(&path, Reach::Itself);
            } else {
                self.recorder.access(kind, &path, Reach::Itself);
                self.recorder.rewrite(&path, || patch::envelope_rewrite(text, name));
            }
        }
    }
}

/// Returns whether the command that a program runs elsewhere is a shell with nothing to do.
fn ends_in_a_shell(arguments: &[Argument]) -> bool {
    let last = arguments.iter().rfind(|argument| !argument.text.starts_with('-'));
    let entry = last.and_then(|last| programs::Entry::find(programs::name(&last.text)));
    entry.is_some_and(|entry| entry.operands.traits().any(|found| found == Trait::IsShell))
}
