//! Reading a TOML file key by key, so that every fault has its line and one fault hides no other.

use std::cell::RefCell;
use std::ops::Range;
use std::path::Path;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::text::line_at;
use crate::{FORMAT, Problem};

pub type Value<'a> = Spanned<DeValue<'a>>;

/// One file being read, and the problems found in it so far.
pub struct Reader<'a> {
    file: &'a Path,
    text: &'a str,
    problems: RefCell<Vec<Problem>>,
}

impl<'a> Reader<'a> {
    pub fn open(file: &'a Path, text: &'a str) -> Result<(Self, DeTable<'a>), Problem> {
        match DeTable::parse(text) {
            Ok(table) => Ok((Self { file, text, problems: RefCell::default() }, table.into_inner())),
            Err(error) => Err(Problem::error(
                "invalid-toml",
                file,
                line_at(text, error.span().map_or(0, |span| span.start)),
                format!("this is not valid TOML: {}", error.message()),
                "correct the line; text goes in quotes, as in key = \"text\"",
            )),
        }
    }

    pub fn finish(self) -> Vec<Problem> {
        self.problems.into_inner()
    }

    pub fn line(&self, span: Range<usize>) -> usize {
        line_at(self.text, span.start)
    }

    pub fn reject(&self, value: &Value, message: impl Into<String>, cure: impl Into<String>) {
        let problem = Problem::error("invalid-value", self.file, self.line(value.span()), message, cure);
        self.problems.borrow_mut().push(problem);
    }

    pub fn warn(&self, code: &str, span: Range<usize>, message: String, cure: impl Into<String>) {
        self.problems.borrow_mut().push(Problem::warning(code, self.file, self.line(span), message, cure));
    }

    /// Returns the values of `keys`, whatever their letter case, and warns of any other key.
    pub fn fields<'t, const N: usize>(
        &self,
        table: &'t DeTable<'a>,
        keys: [&str; N],
    ) -> [Option<&'t Value<'a>>; N] {
        self.guarded_fields(table, keys, &[])
    }

    /// Does the same, but a misspelling of one of `safeguards` is an error, since work would go on without it.
    pub fn guarded_fields<'t, const N: usize>(
        &self,
        table: &'t DeTable<'a>,
        keys: [&str; N],
        safeguards: &[&str],
    ) -> [Option<&'t Value<'a>>; N] {
        let mut values = [None; N];
        for (key, value) in table {
            let spelled = key.get_ref().to_lowercase().replace('-', "_");
            match keys.iter().position(|known| *known == spelled) {
                Some(index) if values[index].is_some() => {
                    self.reject(value, format!("`{spelled}` is set twice"), "keep one of them");
                }
                Some(index) => values[index] = Some(value),
                None => {
                    let meant = keys.iter().find(|known| is_misspelling(&spelled, known));
                    let cure = match meant {
                        Some(meant) => format!("write `{meant}`, if that is what you meant"),
                        None => format!("remove it, or use one of: {}", keys.join(", ")),
                    };
                    let is_safeguard = meant.is_some_and(|meant| safeguards.contains(meant));
                    let problem = if is_safeguard { Problem::error } else { Problem::warning };
                    let message = format!("`{}` means nothing here", key.get_ref());
                    let line = self.line(key.span());
                    self.problems.borrow_mut().push(problem("unknown-key", self.file, line, message, cure));
                }
            }
        }
        values
    }

    /// Returns a string without the space around it. An empty one counts as absent.
    pub fn text(&self, value: Option<&Value>) -> Option<String> {
        let text = self.typed(value, DeValue::as_str, "text in quotes")?.trim();
        (!text.is_empty()).then(|| text.into())
    }

    pub fn flag(&self, value: Option<&Value>) -> Option<bool> {
        let read =
            |value: &DeValue| value.as_bool().or_else(|| value.as_str()?.trim().to_lowercase().parse().ok());
        self.typed(value, read, "true or false")
    }

    pub fn number(&self, value: Option<&Value>) -> Option<i64> {
        let read = |value: &DeValue| match value.as_integer() {
            Some(number) => i64::from_str_radix(number.as_str(), number.radix()).ok(),
            None => value.as_str()?.trim().parse().ok(),
        };
        self.typed(value, |value| read(value).filter(|number| *number > 0), "a whole number above 0")
    }

    pub fn table<'t>(&self, value: Option<&'t Value<'a>>) -> Option<&'t DeTable<'a>> {
        self.typed(value, DeValue::as_table, "a table")
    }

    /// Returns a list's items. A lone value counts as a list of one.
    pub fn list<'t>(&self, value: Option<&'t Value<'a>>) -> Vec<&'t Value<'a>> {
        match value.and_then(|value| value.get_ref().as_array()) {
            Some(items) => items.iter().collect(),
            None => value.into_iter().collect(),
        }
    }

    pub fn texts(&self, value: Option<&Value<'a>>) -> Vec<String> {
        self.list(value).into_iter().filter_map(|item| self.text(Some(item))).collect()
    }

    /// Refuses a file that a newer Jarvis wrote.
    pub fn require_known_format(&self, value: Option<&Value>) -> Result<(), Problem> {
        match (value, self.number(value)) {
            (Some(value), Some(format)) if format > FORMAT => Err(Problem::error(
                "newer-format",
                self.file,
                self.line(value.span()),
                format!("this is format {format}, and this Jarvis reads only up to format {FORMAT}"),
                "install a newer Jarvis",
            )),
            _ => Ok(()),
        }
    }

    fn typed<'t, 'v, T>(
        &self,
        value: Option<&'t Value<'v>>,
        read: impl Fn(&'t DeValue<'v>) -> Option<T>,
        expected: &str,
    ) -> Option<T> {
        let value = value?;
        let typed = read(value.get_ref());
        if typed.is_none() {
            let found = value.get_ref().type_str();
            self.reject(
                value,
                format!("expected {expected}, and found this {found}"),
                format!("write {expected}"),
            );
        }
        typed
    }
}

/// Returns whether `written` is within a slip or two of the hand from `meant`.
pub fn is_misspelling(written: &str, meant: &str) -> bool {
    strsim::osa_distance(&written.to_lowercase(), meant) <= 1 + meant.len() / 7
}
