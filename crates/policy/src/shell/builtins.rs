//! Simple commands, and those of them that change the shell itself.

use jarvis_model::HazardKind;
use jarvis_sys::path::{fold, real};

use super::state::{Outcome, State};
use super::syntax::{Assignment, Part, Word, bare};
use super::{HAS_SOURCED, Shell};
use crate::limits;
use crate::programs::{Argument, Origin};
use crate::recorder::Reach;

/// How deep a function is followed into itself.
const REENTRIES: usize = 2;
/// How many lines of a known input `read` is followed with.
const READ_LINES: usize = 8;

/// A call of a shell function that is being followed.
#[derive(Default)]
pub struct Frame {
    function: String,
    locals: Vec<String>,
    returns: bool,
}

impl Shell<'_> {
    pub fn simple(&mut self, assignments: &[Assignment], words: &[Word], mut state: State) -> Outcome {
        if let [program, rest @ ..] = words
            && let Some(keyword @ ("export" | "local" | "declare" | "typeset" | "readonly")) = bare(program)
        {
            if rest.iter().all(|word| bare(word).is_some_and(|word| word.starts_with('-'))) {
                self.show_variables();
            }
            for word in rest {
                let name = self.declare(word, &mut state);
                if let Some(frame) = self.frames.last_mut().filter(|_| keyword == "local") {
                    frame.locals.push(name);
                }
            }
            return Outcome::success(vec![state]);
        }
        let arguments = self.arguments(words, &mut state);
        let before = state.clone();
        assignments.iter().for_each(|assignment| self.assign(assignment, &mut state));
        if arguments.is_empty() {
            // A trap runs last, so it sees what is first set after it.
            for (_, trapped) in self.traps.iter_mut().rev().take(limits::STATES) {
                let new =
                    assignments.iter().filter(|assignment| !before.variables.contains_key(&assignment.name));
                new.for_each(|assignment| trapped.restore(&assignment.name, &state));
            }
            return Outcome::either(vec![state]);
        }
        for Assignment { name, .. } in assignments {
            let value = state.variables.get(name).and_then(|value| value.first());
            if let Some(value) = value.filter(|value| value.text.contains('/') && !name.ends_with("PATH")) {
                self.hand_over(value, state.folder.as_deref());
            }
        }
        let mut outcome = self.call(&arguments, state);
        for state in outcome.each_mut() {
            assignments.iter().for_each(|assignment| state.restore(&assignment.name, &before));
        }
        outcome
    }

    /// Returns the name that `word` declares.
    fn declare(&mut self, word: &[Part], state: &mut State) -> String {
        if let Some(assignment) = Assignment::of(word) {
            self.assign(&assignment, state);
            return assignment.name;
        }
        let argument = self.text(word, state);
        let Some((name, value)) = argument.assignment() else { return argument.text };
        state.set(name, vec![value]);
        name.into()
    }

    fn assign(&mut self, Assignment { name, appends, value }: &Assignment, state: &mut State) {
        let mut values = appends.then(|| self.variable(name, state)).flatten().unwrap_or_default();
        if let [Part::Array(words)] = &value[..] {
            values.extend(self.arguments(words, state));
        } else {
            let value = self.text(value, state);
            match &mut values[..] {
                [only] => {
                    only.append(&value.text, value.known);
                    only.origin = only.origin.max(value.origin);
                }
                _ => values.push(value),
            }
        }
        state.set(name, values);
    }

    fn call(&mut self, arguments: &[Argument], mut state: State) -> Outcome {
        let name = &arguments[0].text;
        let Some(body) = state.functions.get(name).cloned() else { return self.builtin(arguments, state) };
        if self.frames.iter().filter(|frame| frame.function == *name).count() >= REENTRIES {
            return Outcome::either(vec![state]);
        }
        let before = state.clone();
        state.set("@", arguments[1..].to_vec());
        self.frames.push(Frame { function: name.clone(), locals: vec!["@".into()], returns: false });
        let mut outcome = self.command(&body, &[state]);
        let frame = self.frames.pop().unwrap_or_default();
        outcome
            .each_mut()
            .for_each(|state| frame.locals.iter().for_each(|name| state.restore(name, &before)));
        // A `return` may have left the function before an `exit` that we took to be certain.
        match outcome.states() {
            states if states.is_empty() && frame.returns => Outcome::either(vec![before]),
            states => Outcome::either(states),
        }
    }

    fn builtin(&mut self, mut arguments: &[Argument], mut state: State) -> Outcome {
        while let [prefix, rest @ ..] = arguments
            && matches!(prefix.text.as_str(), "builtin" | "command")
            && rest.first().is_some_and(|next| !next.text.starts_with('-'))
        {
            arguments = rest;
        }
        let rest = &arguments[1..];
        let mut operands =
            rest.iter().filter(|argument| argument.text == "-" || !argument.text.starts_with('-'));
        match arguments[0].text.as_str() {
            "cd" => return self.change_folder(operands.next(), rest, state),
            "pushd" => {
                let (left, depth) = (state.folder.clone(), state.pushed.len());
                let swapped = state.pushed.last().cloned().flatten().map(|top| Argument::path_of(&top));
                let mut outcome = self.change_folder(operands.next().or(swapped.as_ref()), rest, state);
                for state in &mut outcome.succeeded {
                    state.pushed.truncate(depth.saturating_sub(usize::from(rest.is_empty())));
                    state.pushed.push(left.clone());
                }
                return outcome;
            }
            "popd" => state.folder = state.pushed.pop().unwrap_or(state.folder),
            "exit" => return Outcome::default(),
            "return" => self.frames.last_mut().into_iter().for_each(|frame| frame.returns = true),
            ":" | "true" => return Outcome::success(vec![state]),
            "eval" => {
                let code = Argument::join(rest);
                self.begin(arguments);
                self.distrust(&code);
                return self.script(&code.text, state);
            }
            "source" | "." => {
                self.begin(arguments);
                return self.source(operands.next(), state);
            }
            "trap" => self.traps.extend(operands.next().map(|code| (code.text.clone(), state.clone()))),
            "read" | "mapfile" | "readarray" => return self.read(&operands.collect::<Vec<_>>(), state),
            "unset" => operands.for_each(|name| state.set(&name.text, Vec::new())),
            "set" if rest.is_empty() => self.show_variables(),
            "set" => {
                let is_plain = rest.first().is_some_and(|first| !first.text.starts_with(['-', '+']));
                let start = rest.iter().position(|argument| argument.text == "--").map(|end| end + 1);
                if let Some(start) = start.or(is_plain.then_some(0)) {
                    state.set("@", rest[start..].to_vec());
                }
            }
            "shift" => {
                let count = operands.next().and_then(|count| count.text.parse().ok()).unwrap_or(1);
                if let Some(values) = self.variable("@", &state) {
                    state.set("@", values.into_iter().skip(count).collect());
                }
            }
            name => {
                self.program(arguments, &state);
                if matches!(name, "echo" | "pwd" | "mkdir") {
                    return Outcome::success(vec![state]);
                }
            }
        }
        Outcome::either(vec![state])
    }

    fn change_folder(&mut self, operand: Option<&Argument>, options: &[Argument], state: State) -> Outcome {
        let mut named = |name| self.variable(name, &state).and_then(|values| values.into_iter().next());
        let target = match operand {
            None => named("HOME"),
            Some(operand) if operand.text == "-" => named("OLDPWD"),
            Some(operand) if operand.text.is_empty() => named("PWD"),
            Some(operand) => Some(operand.clone()),
        };
        let is_physical = options.iter().any(|option| option.text == "-P");
        let folder = target.and_then(|target| target.path(state.folder.as_deref())).map(|path| {
            // The shell folds `..` by name, and follows symlinks first only if that leads nowhere.
            let folded = fold(&path);
            if is_physical || (folded != path && !folded.exists() && path.exists()) {
                real(&path)
            } else {
                folded
            }
        });
        let mut moved = State { folder, ..state.clone() };
        match &state.folder {
            Some(left) => moved.set("OLDPWD", vec![Argument::path_of(left)]),
            None => moved.forget("OLDPWD"),
        }
        let Some(folder) = &moved.folder else {
            return Outcome { succeeded: vec![moved], failed: vec![state] };
        };
        self.recorder.look(folder, Reach::Itself);
        let is_made = self.made_folders.iter().any(|made| made.starts_with(folder));
        let failed = if is_made || self.recorder.is_folder(folder) { Vec::new() } else { vec![state] };
        Outcome { succeeded: vec![moved], failed }
    }

    fn source(&mut self, file: Option<&Argument>, mut state: State) -> Outcome {
        let Some(path) = file.and_then(|file| file.path(state.folder.as_deref())) else {
            self.hazard(HazardKind::RunsUnknown, None);
            return Outcome::either(vec![state]);
        };
        self.recorder.look(&path, Reach::Itself);
        let code = self.contents(&path);
        if code.origin == Origin::Network {
            self.hazard(HazardKind::RunsDownload, None);
        }
        self.sourced.0.push(path);
        self.sourced.1 = false;
        state.set(HAS_SOURCED, Vec::new());
        self.script(&code.text, state)
    }

    /// Leads to one state for each known line of input, since `read` mostly stands in a loop.
    fn read(&mut self, names: &[&Argument], mut state: State) -> Outcome {
        let input = self.input.clone();
        for Argument { text: name, .. } in names {
            state.set(name, vec![Argument { origin: input.origin, ..Argument::unknown(format!("${name}")) }]);
        }
        let mut lines = input.text.split(['\n', '\0']).filter(|line| !line.is_empty());
        let mut succeeded = Vec::new();
        if let Some(name) = names.last().filter(|_| self.spend(input.text.len())) {
            for line in lines.by_ref().take(READ_LINES) {
                let mut next = state.clone();
                next.set(&name.text, vec![Argument::known(line)]);
                succeeded.push(next);
            }
            lines
                .take(limits::GLOB_MATCHES)
                .for_each(|line| self.mention(&Argument::known(line), state.folder.as_deref()));
        }
        if succeeded.is_empty() {
            succeeded.push(state.clone());
        }
        Outcome { succeeded, failed: vec![state] }
    }
}
