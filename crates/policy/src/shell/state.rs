//! What is known of a shell at one point in a script.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;

use super::syntax::Command;
use crate::programs::{Argument, Origin};

/// Above this many states, those in one folder become one.
const MERGE_ABOVE: usize = 12;

/// One way that the shell may be. A script that branches leads to several.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct State {
    pub folder: Option<PathBuf>,
    /// The stack of `pushd`.
    pub pushed: Vec<Option<PathBuf>>,
    /// Each value is an array, mostly of one. The positional parameters are under `@`.
    pub variables: Rc<BTreeMap<String, Rc<Vec<Argument>>>>,
    pub functions: Rc<BTreeMap<String, Rc<Command>>>,
}

/// The states after a command. Both lists are empty after `exit`.
#[derive(Default)]
pub struct Outcome {
    pub succeeded: Vec<State>,
    pub failed: Vec<State>,
}

/// What is known of the text in a pipe.
#[derive(Clone, Debug, Default)]
pub struct Stream {
    pub text: String,
    /// Whether it also holds text that we do not know.
    pub has_gaps: bool,
    pub origin: Origin,
}

impl State {
    pub fn set(&mut self, name: &str, value: Vec<Argument>) {
        Rc::make_mut(&mut self.variables).insert(name.into(), Rc::new(value));
    }

    pub fn forget(&mut self, name: &str) {
        self.set(name, vec![Argument::unknown(format!("${name}"))]);
    }

    /// Gives `name` the value that it has in `earlier`.
    pub fn restore(&mut self, name: &str, earlier: &State) {
        let variables = Rc::make_mut(&mut self.variables);
        match earlier.variables.get(name) {
            Some(value) => variables.insert(name.into(), Rc::clone(value)),
            None => variables.remove(name),
        };
    }

    /// Forgets the variables on which `other` differs.
    fn merge(&mut self, other: &State) {
        let own = Rc::clone(&self.variables);
        for name in own.keys().chain(other.variables.keys()) {
            if own.get(name) != other.variables.get(name) {
                self.forget(name);
            }
        }
    }
}

impl Outcome {
    pub fn success(states: Vec<State>) -> Self {
        Self { succeeded: states, failed: Vec::new() }
    }

    pub fn either(states: Vec<State>) -> Self {
        Self { succeeded: states.clone(), failed: states }
    }

    pub fn add(&mut self, other: Self) {
        unite(&mut self.succeeded, other.succeeded);
        unite(&mut self.failed, other.failed);
    }

    pub fn states(mut self) -> Vec<State> {
        unite(&mut self.succeeded, self.failed);
        self.succeeded
    }

    pub fn each_mut(&mut self) -> impl Iterator<Item = &mut State> {
        self.succeeded.iter_mut().chain(&mut self.failed)
    }
}

impl Stream {
    pub fn known(text: String) -> Self {
        Self { text, ..Self::default() }
    }

    pub fn unknown() -> Self {
        Self::unknown_from(Origin::Call)
    }

    pub fn unknown_from(origin: Origin) -> Self {
        Self { text: String::new(), has_gaps: true, origin }
    }
}

/// Adds the states that are new.
pub fn unite(states: &mut Vec<State>, more: Vec<State>) {
    for state in more {
        if !states.contains(&state) {
            states.push(state);
        }
    }
    if states.len() > MERGE_ABOVE {
        for state in std::mem::take(states) {
            match states.iter_mut().find(|kept| kept.folder == state.folder) {
                Some(kept) => kept.merge(&state),
                None => states.push(state),
            }
        }
    }
}
