//! Following a shell line, without running any of it.
//!
//! `outline`, `words` and `parse` turn text into the tree of `syntax`. The other modules walk that tree as
//! methods of [`Shell`], keeping every [`State`] that the real shell might be in.

mod braces;
mod builtins;
mod escapes;
mod expand;
mod flow;
mod hazards;
mod outline;
mod parameters;
mod parse;
mod paths;
mod printing;
mod run;
mod state;
mod syntax;
mod words;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use jarvis_model::{AccessKind, HazardKind, Rewrite};
use jarvis_sys::path::fold;

use self::state::{Outcome, State, Stream};
use crate::call::Place;
use crate::programs::Origin;
use crate::recorder::{Reach, Recorder};
use crate::{disk, limits};

/// The walk takes a few steps down for each level of nesting in the text.
const STEPS_PER_LEVEL: usize = 3;

/// Set in a shell that has sourced a file. No true variable can have this name.
const HAS_SOURCED: &str = "has sourced";

struct Shell<'a> {
    place: &'a Place<'a>,
    recorder: &'a mut Recorder,
    input: Rc<Stream>,
    /// The file that `input` was redirected from.
    input_file: Option<PathBuf>,
    /// The input of the line as a whole, to tell it from a pipe.
    terminal: Rc<Stream>,
    output: Stream,
    /// What the line itself has put into files so far.
    written: BTreeMap<PathBuf, Rc<Stream>>,
    made_folders: Vec<PathBuf>,
    /// The files that `source` has loaded, and whether a program has since run that could use them.
    sourced: (Vec<PathBuf>, bool),
    /// The start of the command being followed, and of the last one that printed a secret.
    running: String,
    revealer: String,
    traps: Vec<(String, State)>,
    frames: Vec<builtins::Frame>,
    depth: usize,
    steps: usize,
    bytes_left: usize,
    is_stopped: bool,
}

/// Records the effects of running `command` in `folder`.
pub fn follow(command: &str, folder: PathBuf, place: &Place, recorder: &mut Recorder) {
    if command.len() > limits::CALL_BYTES {
        return recorder.unclear(limits::exceeded(limits::CALL_BYTES >> 20, "MB"));
    }
    let terminal = Rc::new(Stream::unknown());
    let mut shell = Shell {
        place,
        recorder,
        input: Rc::clone(&terminal),
        input_file: None,
        terminal,
        output: Stream::default(),
        written: BTreeMap::new(),
        made_folders: Vec::new(),
        sourced: Default::default(),
        running: String::new(),
        revealer: String::new(),
        traps: Vec::new(),
        frames: Vec::new(),
        depth: 0,
        steps: 0,
        bytes_left: limits::EXPANDED_BYTES + 8 * command.len(),
        is_stopped: false,
    };
    shell.script(command, State { folder: Some(folder), ..State::default() });
    while let Some((code, state)) = shell.traps.pop().filter(|_| !shell.is_stopped) {
        shell.script(&code, state);
    }
    // A secret that goes into a variable or a program is in use. One that reaches the output is read.
    if shell.output.origin == Origin::Secret {
        shell.recorder.hazard(HazardKind::PrintsSecret, &shell.revealer, None);
    }
    if !shell.sourced.1 {
        shell.show_variables();
    }
}

/// Returns ever shorter starts of a script, in whole lines: first a line less each time, and then a quarter less.
fn starts(text: &str) -> impl Iterator<Item = &str> {
    let head = &text[..text.floor_char_boundary(limits::SALVAGED_BYTES)];
    let ends: Vec<_> = head.match_indices('\n').map(|(at, _)| at).collect();
    let most = ends.len();
    let counts = std::iter::successors(Some(most), move |&count| {
        Some(if most - count < 16 { count.checked_sub(1)? } else { count * 3 / 4 })
    });
    counts.take_while(|&count| count > 0).map(move |count| &head[..ends[count - 1]])
}

impl Shell<'_> {
    fn script(&mut self, text: &str, state: State) -> Outcome {
        if !self.spend(text.len()) {
            return Outcome::default();
        }
        match parse::parse(text, self.depth / STEPS_PER_LEVEL) {
            Ok(command) => self.command(&command, &[state]),
            Err(reason) => {
                self.recorder.unclear(reason);
                // A shell runs the lines before a mistake, so what they do still counts.
                let depth = self.depth / STEPS_PER_LEVEL;
                let start = starts(text)
                    .find_map(|start| self.spend(start.len()).then(|| parse::parse(start, depth).ok())?);
                match start {
                    Some(command) => self.command(&command, &[state]),
                    None => Outcome::either(vec![state]),
                }
            }
        }
    }

    /// Takes one step down, unless that is past a limit. [`Self::leave`] takes it back.
    fn enter(&mut self) -> bool {
        self.steps += 1;
        if self.steps > limits::STEPS {
            self.stop(limits::STEPS, "commands");
        } else if self.depth >= limits::NESTING * STEPS_PER_LEVEL {
            self.stop(limits::NESTING, "levels of nesting");
        }
        self.depth += usize::from(!self.is_stopped);
        !self.is_stopped
    }

    fn leave(&mut self) {
        self.depth -= 1;
    }

    /// Counts text about to be handled, and returns whether to go on.
    fn spend(&mut self, bytes: usize) -> bool {
        // Even an empty piece takes time.
        match self.bytes_left.checked_sub(bytes + 16) {
            Some(left) => self.bytes_left = left,
            None => self.stop(limits::EXPANDED_BYTES >> 20, "MB of expanded text"),
        }
        !self.is_stopped
    }

    fn stop(&mut self, limit: usize, what: &str) {
        self.is_stopped = true;
        self.recorder.unclear(limits::exceeded(limit, what));
    }

    fn print(&mut self, stream: &Stream) {
        if self.spend(stream.text.len()) {
            self.output.text.push_str(&stream.text);
            self.output.has_gaps |= stream.has_gaps;
            if self.output.origin != Origin::Secret {
                self.output.origin = self.output.origin.max(stream.origin);
            }
        }
    }

    fn hazard(&mut self, kind: HazardKind, folder: Option<&Path>) {
        self.recorder.hazard(kind, &self.running, folder);
    }

    /// Notes that the shell's variables are printed, and with them whatever it has sourced.
    fn show_variables(&mut self) {
        for file in std::mem::take(&mut self.sourced.0) {
            self.recorder.access(AccessKind::Read, &file, Reach::Itself);
        }
    }

    fn is_piped(&self) -> bool {
        !Rc::ptr_eq(&self.input, &self.terminal)
    }

    /// Notes what a write that was just recorded puts into a file, or at its end.
    fn fill(&mut self, file: &Path, contents: Rc<Stream>, appends: bool) {
        let earlier = self.written.get(&fold(file)).filter(|_| appends).cloned();
        let text = || (!contents.has_gaps).then(|| contents.text.clone());
        self.recorder.rewrite(file, || match appends {
            true => text().map(|text| Rewrite::Replace(vec![(String::new(), text)])),
            false => text().map(Rewrite::Whole),
        });
        let Some(earlier) = earlier.filter(|earlier| self.spend(earlier.text.len())) else {
            return self.remember(file, contents);
        };
        let (text, origin) = (earlier.text.clone() + &contents.text, earlier.origin.max(contents.origin));
        self.remember(
            file,
            Rc::new(Stream { text, has_gaps: earlier.has_gaps || contents.has_gaps, origin }),
        );
    }

    /// Returns the text that the call has put into a file, or else what is in it on disk.
    fn file_text(&mut self, path: &Path) -> String {
        let known = self.contents(path).text.clone();
        let text = if known.is_empty() && !self.is_stopped { disk::text(path) } else { known };
        if self.spend(text.len()) { text } else { String::new() }
    }

    fn remember(&mut self, file: &Path, contents: Rc<Stream>) {
        self.written.insert(fold(file), contents);
    }

    /// Returns what is known to be in a file, without reading it.
    fn contents(&mut self, file: &Path) -> Rc<Stream> {
        if file == Path::new("/dev/stdin") {
            return std::mem::replace(&mut self.input, Rc::clone(&self.terminal));
        }
        if file == Path::new("/dev/null") {
            return Rc::clone(&self.terminal);
        }
        self.written.get(&fold(file)).map_or_else(|| Rc::new(Stream::unknown_from(Origin::Disk)), Rc::clone)
    }
}
