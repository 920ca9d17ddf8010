//! Our own tree of a shell script, which holds only what bears on its effects.

use std::rc::Rc;

#[derive(Debug, PartialEq, Eq)]
pub enum Command {
    Simple {
        assignments: Vec<Assignment>,
        words: Vec<Word>,
    },
    Redirected {
        body: Box<Command>,
        redirects: Vec<Redirect>,
    },
    Sequence(Vec<Command>),
    /// Commands joined by `&&` and `||`.
    Chain {
        first: Box<Command>,
        rest: Vec<(After, Command)>,
    },
    Pipeline(Vec<Command>),
    /// Also a command in the background.
    Subshell(Box<Command>),
    Not(Box<Command>),
    If {
        condition: Box<Command>,
        then: Box<Command>,
        otherwise: Box<Command>,
    },
    /// Also `until`.
    While {
        condition: Box<Command>,
        body: Box<Command>,
    },
    /// Also `select`. Without words it goes through the positional parameters.
    For {
        name: String,
        words: Option<Vec<Word>>,
        body: Box<Command>,
    },
    Case {
        words: Vec<Word>,
        arms: Vec<Command>,
    },
    Function {
        name: String,
        body: Rc<Command>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum After {
    Success,
    Failure,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Assignment {
    pub name: String,
    pub appends: bool,
    pub value: Word,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Redirect {
    pub direction: Direction,
    /// Whether it replaces standard input or output, and not some other descriptor.
    pub is_standard: bool,
    pub target: Word,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Read,
    Write,
    Append,
    /// `>&` and `<&`.
    Duplicate,
    /// A heredoc or here-string.
    Text,
}

pub type Word = Vec<Part>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    /// Text in which `~`, braces and wildcards have their meaning.
    Bare(String),
    Quoted(String),
    DoubleQuoted(Word),
    Array(Vec<Word>),
    /// `source` is the expansion as written, or `${…}` if that is long.
    Expansion {
        expansion: Rc<Expansion>,
        source: String,
    },
}

#[derive(Debug, PartialEq, Eq)]
pub enum Expansion {
    Parameter {
        name: String,
        subscript: Word,
        operator: &'static str,
        operand: Word,
    },
    Output(Command),
    /// `<(...)` and `>(...)`.
    Process(Command),
    /// Arithmetic and the like, whose value we never know but which may hold substitutions.
    Opaque(Word),
}

impl Assignment {
    /// Returns the assignment that `word` spells, if it spells one.
    pub fn of(word: &[Part]) -> Option<Self> {
        let [Part::Bare(text), rest @ ..] = word else { return None };
        let (name, after) = text.split_at(name_length(text));
        if name.is_empty() {
            return None;
        }
        let is_element = after.starts_with('[');
        let (appends, value, rest) = if is_element {
            // Setting one element counts as adding it.
            word.iter().enumerate().find_map(|(index, part)| match part {
                Part::Bare(text) => Some((true, text.split_once("]=")?.1, &word[index + 1..])),
                _ => None,
            })?
        } else if let Some(value) = after.strip_prefix("+=") {
            (true, value, rest)
        } else {
            (false, after.strip_prefix('=')?, rest)
        };
        let first = (!value.is_empty()).then(|| Part::Bare(value.into()));
        let value: Word = first.into_iter().chain(rest.iter().cloned()).collect();
        let value = if is_element { vec![Part::Array(vec![value])] } else { value };
        Some(Self { name: name.into(), appends, value })
    }
}

/// Returns the length of the variable name that `text` starts with.
pub fn name_length(text: &str) -> usize {
    if text.starts_with(|first: char| first.is_ascii_digit()) {
        return 0;
    }
    text.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count()
}

/// Returns the text of a word that has no quotes or expansions.
pub fn bare(word: &[Part]) -> Option<&str> {
    match word {
        [Part::Bare(text)] => Some(text),
        _ => None,
    }
}
