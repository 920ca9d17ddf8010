//! Following a script's control flow through every state that the shell may be in.

use std::rc::Rc;

use jarvis_model::{AccessKind, HazardKind};

use jarvis_model::text::clip;

use super::Shell;
use super::state::{Outcome, State, Stream, unite};
use super::syntax::{After, Command, Direction, Expansion, Part, Redirect, Word};
use crate::limits;
use crate::programs::{Argument, Origin};
use crate::recorder::Reach;

impl Shell<'_> {
    pub fn command(&mut self, command: &Command, states: &[State]) -> Outcome {
        if states.len() > limits::STATES {
            self.stop(limits::STATES, "possible working folders");
        }
        if !self.enter() {
            return Outcome::default();
        }
        let outcome = self.construct(command, states);
        self.leave();
        outcome
    }

    /// Follows `command` apart from the shell around it, and returns what it prints.
    pub fn capture(&mut self, command: &Command, state: &State) -> Stream {
        self.capturing(|shell| drop(shell.command(command, std::slice::from_ref(state))))
    }

    pub fn capturing(&mut self, action: impl FnOnce(&mut Self)) -> Stream {
        let outer = std::mem::take(&mut self.output);
        action(self);
        std::mem::replace(&mut self.output, outer)
    }

    fn construct(&mut self, command: &Command, states: &[State]) -> Outcome {
        match command {
            Command::Simple { assignments, words } => {
                self.each(states, |shell, state| shell.simple(assignments, words, state))
            }
            Command::Redirected { body, redirects } => {
                self.each(states, |shell, state| shell.redirected(body, redirects, state))
            }
            Command::Sequence(commands) => self.sequence(commands, states),
            Command::Chain { first, rest } => self.chain(first, rest, states),
            Command::Pipeline(commands) => self.each(states, |shell, state| shell.pipeline(commands, state)),
            Command::Subshell(body) => {
                self.command(body, states);
                Outcome::either(states.to_vec())
            }
            Command::Not(body) => {
                let Outcome { succeeded, failed } = self.command(body, states);
                Outcome { succeeded: failed, failed: succeeded }
            }
            Command::If { condition, then, otherwise } => {
                let tested = self.command(condition, states);
                let mut outcome = self.branch(then, &tested.succeeded, states);
                outcome.add(self.branch(otherwise, &tested.failed, states));
                outcome
            }
            Command::While { condition, body } => self.repeat(condition, body, states),
            Command::For { name, words, body } => {
                self.each(states, |shell, state| shell.iterate(name, words.as_deref(), body, state))
            }
            Command::Case { words, arms } => self.each(states, |shell, state| shell.case(words, arms, state)),
            Command::Function { name, body } => self.each(states, |_, mut state| {
                Rc::make_mut(&mut state.functions).insert(name.clone(), Rc::clone(body));
                Outcome::success(vec![state])
            }),
        }
    }

    fn each(&mut self, states: &[State], mut step: impl FnMut(&mut Self, State) -> Outcome) -> Outcome {
        let mut outcome = Outcome::default();
        for state in states {
            outcome.add(step(self, state.clone()));
        }
        outcome
    }

    /// Follows a branch. One that no state reaches still counts for its effects, since we may be wrong.
    fn branch(&mut self, command: &Command, states: &[State], fallback: &[State]) -> Outcome {
        if !states.is_empty() {
            return self.command(command, states);
        }
        self.capturing(|shell| drop(shell.command(command, fallback)));
        Outcome::default()
    }

    fn sequence(&mut self, commands: &[Command], states: &[State]) -> Outcome {
        let mut latest = states.to_vec();
        let mut outcome = Outcome::success(latest.clone());
        for command in commands {
            let reached = outcome.states();
            outcome = self.branch(command, &reached, &latest);
            if !reached.is_empty() {
                latest = reached;
            }
        }
        outcome
    }

    fn chain(&mut self, first: &Command, rest: &[(After, Command)], states: &[State]) -> Outcome {
        let mut outcome = self.command(first, states);
        for (after, command) in rest {
            let reached = std::mem::take(match after {
                After::Success => &mut outcome.succeeded,
                After::Failure => &mut outcome.failed,
            });
            outcome.add(self.branch(command, &reached, states));
        }
        outcome
    }

    fn pipeline(&mut self, commands: &[Command], state: State) -> Outcome {
        let outer = Rc::clone(&self.input);
        for command in commands {
            self.input = Rc::new(self.capture(command, &state));
        }
        let printed = std::mem::replace(&mut self.input, outer);
        self.print(&printed);
        Outcome::either(vec![state])
    }

    fn repeat(&mut self, condition: &Command, body: &Command, states: &[State]) -> Outcome {
        let mut reached = states.to_vec();
        // A second round shows what the first one changed, such as a `cd ..` in the body.
        for _ in 0..2 {
            let tested = self.command(condition, &reached).states();
            let before = reached.clone();
            unite(&mut reached, self.branch(body, &tested, states).states());
            if reached == before {
                break;
            }
        }
        Outcome::either(reached)
    }

    fn iterate(&mut self, name: &str, words: Option<&[Word]>, body: &Command, mut state: State) -> Outcome {
        let mut items = match words {
            Some(words) => self.arguments(words, &mut state),
            None => state.variables.get("@").map(|items| items.to_vec()).unwrap_or_default(),
        };
        if items.is_empty() {
            items.push(Argument::unknown(format!("${name}")));
        }
        let mut reached = vec![state.clone()];
        for (at, item) in items.into_iter().enumerate() {
            // One more number seldom changes what a loop does, while one more name may.
            let is_counting = at > 0 && item.text.bytes().all(|byte| byte.is_ascii_digit());
            if self.is_stopped || (is_counting && self.steps > limits::UNROLLED_STEPS) {
                continue;
            }
            reached.iter_mut().for_each(|state| state.set(name, vec![item.clone()]));
            let after = self.command(body, &reached).states();
            if !after.is_empty() {
                reached = after;
            }
        }
        Outcome::either(reached)
    }

    fn case(&mut self, words: &[Word], arms: &[Command], mut state: State) -> Outcome {
        words.iter().for_each(|word| drop(self.text(word, &mut state)));
        let states = [state];
        let mut outcome = Outcome::success(states.to_vec());
        arms.iter().for_each(|arm| outcome.add(self.command(arm, &states)));
        outcome
    }

    fn redirected(&mut self, body: &Command, redirects: &[Redirect], mut state: State) -> Outcome {
        let outer = (Rc::clone(&self.input), self.input_file.clone());
        let (mut files, mut readers) = (Vec::new(), Vec::new());
        for Redirect { direction, is_standard, target } in redirects {
            let kind = match direction {
                Direction::Text => {
                    let text = self.text(target, &mut state);
                    let is_data = text.origin == Origin::Network && !text.is_downloaded_code();
                    let origin = if is_data { Origin::Call } else { text.origin };
                    self.input = Rc::new(Stream { origin, ..Stream::known(text.text) });
                    continue;
                }
                Direction::Write
                    if let [Part::Expansion { expansion, .. }] = &target[..]
                        && let Expansion::Process(reader) = &**expansion =>
                {
                    readers.push(reader);
                    continue;
                }
                Direction::Read => AccessKind::Read,
                Direction::Write | Direction::Append | Direction::Duplicate => AccessKind::Write,
            };
            for target in self.arguments(std::slice::from_ref(target), &mut state) {
                let is_descriptor = target.text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
                let path = target.path(state.folder.as_deref());
                if path.is_none() && !is_descriptor {
                    let hazard =
                        if kind.changes() { HazardKind::WritesUnknown } else { HazardKind::ReadsUnknown };
                    self.recorder.hazard(
                        hazard,
                        &format!("the redirection to {}", clip(&target.text, 60)),
                        None,
                    );
                }
                let Some(path) = path.filter(|_| *direction != Direction::Duplicate || !is_descriptor) else {
                    continue;
                };
                self.recorder.access(kind, &path, Reach::Itself);
                if *is_standard && kind.changes() {
                    files.push((path, *direction == Direction::Append));
                } else if *is_standard {
                    self.input = self.contents(&path);
                    self.input_file = Some(path);
                }
            }
        }
        let mut outcome = Outcome::default();
        if files.is_empty() && readers.is_empty() {
            outcome = self.command(body, &[state]);
        } else {
            let states = [state];
            let printed = Rc::new(self.capturing(|shell| outcome = shell.command(body, &states)));
            files.iter().for_each(|(file, appends)| self.fill(file, Rc::clone(&printed), *appends));
            for reader in readers {
                self.input = Rc::clone(&printed);
                self.command(reader, &states);
            }
        }
        (self.input, self.input_file) = outer;
        outcome
    }
}
