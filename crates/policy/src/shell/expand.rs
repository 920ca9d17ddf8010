//! From words to arguments: `~`, variables, substitutions, splitting and globs.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::state::State;
use super::syntax::{Expansion, Part, Word};
use super::{Shell, braces};
use crate::programs::{Argument, Origin};
use crate::{disk, limits};

/// The arguments that one word gives, as they are built.
#[derive(Default)]
struct Fields {
    finished: Vec<Field>,
    current: Option<Field>,
}

#[derive(Default)]
struct Field {
    argument: Argument,
    /// The same text with its quoted wildcards escaped.
    pattern: String,
    is_glob: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Quoting {
    None,
    /// As in an assignment, where `~` works but nothing is split.
    Whole,
    Double,
}

impl Shell<'_> {
    pub fn arguments(&mut self, words: &[Word], state: &mut State) -> Vec<Argument> {
        let mut fields = Fields::default();
        for word in words {
            let alternatives = braces::may_expand(word).then(|| self.alternatives(word));
            for word in alternatives.as_deref().unwrap_or(std::slice::from_ref(word)) {
                self.parts(word, Quoting::None, state, &mut fields);
                fields.split();
            }
        }
        let mut arguments = Vec::new();
        for field in fields.finished {
            let matches = self.matches(&field, state);
            // Without a match the shell passes the pattern on. Past the bound it stands for the rest.
            if matches.is_empty() || matches.len() == limits::GLOB_MATCHES {
                arguments.push(field.argument);
            }
            arguments.extend(matches.iter().map(|path| Argument::path_of(path)));
        }
        arguments
    }

    /// Expands a word without splitting it or matching it against files.
    pub fn text(&mut self, word: &[Part], state: &mut State) -> Argument {
        let mut fields = Fields::default();
        self.parts(word, Quoting::Whole, state, &mut fields);
        fields.split();
        Argument::join(fields.finished.iter().map(|field| &field.argument))
    }

    fn alternatives(&mut self, word: &[Part]) -> Vec<Word> {
        let words = if self.is_stopped { None } else { braces::expand(word) };
        self.spend(words.as_ref().map_or(0, Vec::len) * braces::size(word));
        words.unwrap_or_else(|| {
            self.stop(limits::BRACE_WORDS, "words from one brace expansion");
            Vec::new()
        })
    }

    fn matches(&mut self, field: &Field, state: &State) -> Vec<PathBuf> {
        if !field.is_glob || !field.argument.is_known() || field.pattern.len() > limits::PATH_BYTES {
            return Vec::new();
        }
        let root = Path::new(&field.pattern).has_root().then_some(Path::new("/"));
        let folder = state.folder.as_deref().or(root);
        folder.map(|folder| self.recorder.glob(folder, &field.pattern)).unwrap_or_default()
    }

    fn parts(&mut self, parts: &[Part], quoting: Quoting, state: &mut State, fields: &mut Fields) {
        for (index, part) in parts.iter().enumerate() {
            match part {
                Part::Bare(text) | Part::Quoted(text) if !self.spend(text.len()) => return,
                Part::Bare(text) => {
                    let mut rest = text.as_str();
                    let (prefix, after) = text.split_at(text.find('/').unwrap_or(text.len()));
                    if index == 0
                        && (!after.is_empty() || parts.len() == 1)
                        && let Some(folder) = self.tilde(prefix, state)
                    {
                        fields.push(&folder.text, folder.known, false);
                        rest = after;
                    }
                    fields.push(rest, None, quoting == Quoting::None);
                }
                Part::Quoted(text) => fields.push(text, None, false),
                Part::DoubleQuoted(inner) if inner.is_empty() => fields.push("", None, false),
                Part::DoubleQuoted(inner) => self.parts(inner, Quoting::Double, state, fields),
                Part::Array(words) => drop(self.arguments(words, state)),
                Part::Expansion { expansion, source } => {
                    let values = self.expansion(expansion, source, state);
                    let values = values.unwrap_or_else(|| vec![Argument::unknown(source.clone())]);
                    for (index, value) in values.iter().enumerate() {
                        if !self.spend(value.text.len()) {
                            return;
                        }
                        if index > 0 {
                            fields.split();
                        }
                        fields.push_value(value, quoting);
                    }
                    if fields.finished.len() > limits::WORDS {
                        return self.stop(limits::WORDS, "words");
                    }
                }
            }
        }
    }

    fn tilde(&mut self, prefix: &str, state: &State) -> Option<Argument> {
        let home = self.place.home;
        let name = match prefix.strip_prefix('~')? {
            "" => "HOME",
            "+" => "PWD",
            "-" => "OLDPWD",
            user if self.place.variables.get("USER").is_some_and(|own| own == user) => {
                return Some(Argument::path_of(home));
            }
            // Home folders usually stand side by side, and looking one up would be slow.
            user => return Some(Argument::path_of(&home.with_file_name(user))),
        };
        self.variable(name, state)?.into_iter().next()
    }

    /// Returns the values of an expansion, if anything is known of them.
    fn expansion(&mut self, expansion: &Expansion, source: &str, state: &mut State) -> Option<Vec<Argument>> {
        match expansion {
            Expansion::Parameter { name, subscript, operator, operand } => {
                let (subscript, operand) = (self.text(subscript, state), self.text(operand, state));
                self.parameter(name, &subscript.text, operator, operand, state)
            }
            Expansion::Output(command) => {
                let printed = self.capture(command, state);
                let text = printed.text.trim_end_matches('\n');
                let value =
                    if printed.has_gaps { Argument::unknown(source.into()) } else { Argument::known(text) };
                Some(vec![Argument { origin: printed.origin, ..value }])
            }
            Expansion::Process(command) => {
                let printed = Rc::new(self.capture(command, state));
                let name = format!("/dev/fd/{}", self.steps + 63);
                self.remember(Path::new(&name), printed);
                Some(vec![Argument::known(name)])
            }
            Expansion::Opaque(inner) => {
                self.text(inner, state);
                None
            }
        }
    }
}

impl Field {
    fn mix(&mut self, origin: Origin) {
        self.argument.origin = self.argument.origin.max(origin);
    }
}

impl Fields {
    /// Adds text of which only the first `known` bytes are certain, if that is given.
    fn push(&mut self, text: &str, known: Option<usize>, globs: bool) {
        let field = self.current.get_or_insert_default();
        field.argument.append(text, known);
        if field.argument.text.len() > limits::PATH_BYTES {
            field.is_glob = false;
        } else if globs || !disk::has_wildcard(text) {
            field.is_glob |= text.contains(['*', '?']) || (text.contains('[') && text.contains(']'));
            field.pattern.push_str(text);
        } else {
            field.pattern.push_str(&glob::Pattern::escape(text));
        }
    }

    fn push_value(&mut self, value: &Argument, quoting: Quoting) {
        if quoting != Quoting::None || !value.is_known() {
            self.push(&value.text, value.known, false);
            return self.current.iter_mut().for_each(|field| field.mix(value.origin));
        }
        for (index, piece) in value.text.split([' ', '\t', '\n']).enumerate() {
            if self.finished.len() > limits::WORDS {
                return;
            }
            if index > 0 {
                self.split();
            }
            if !piece.is_empty() {
                self.push(piece, None, true);
            }
        }
    }

    fn split(&mut self) {
        self.finished.extend(self.current.take());
    }
}
