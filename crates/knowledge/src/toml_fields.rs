//! Reading a TOML file key by key, so that every fault has its line and one fault hides no other.

use std::cell::RefCell;
use std::ops::Range;
use std::path::Path;

use jarvis_model::Problem;
use jarvis_model::text::line_at;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::FORMAT;

pub(crate) type Value<'a> = Spanned<DeValue<'a>>;

/// One file being read, and the problems found in it so far.
pub(crate) struct Reader<'a> {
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

    /// Returns the values of `keys`, whatever their letter case, and warns of any other key.
    pub fn fields<'t, const N: usize>(
        &self,
        table: &'t DeTable<'a>,
        keys: [&str; N],
    ) -> [Option<&'t Value<'a>>; N] {
        let mut values = [None; N];
        for (key, value) in table {
            let spelled = key.get_ref().to_lowercase().replace('-', "_");
            match keys.iter().position(|known| *known == spelled) {
                Some(index) if values[index].is_some() => {
                    self.reject(value, format!("`{spelled}` is set twice"), "keep one of them");
                }
                Some(index) => values[index] = Some(value),
                None => self.problems.borrow_mut().push(Problem::warning(
                    "unknown-key",
                    self.file,
                    self.line(key.span()),
                    format!("`{}` means nothing here, and is ignored", key.get_ref()),
                    format!("remove it, or use one of: {}", keys.join(", ")),
                )),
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

/// Returns a TOML file's text after `edit`, with its comments, line ends and byte-order mark kept.
pub(crate) fn edited(
    file: &Path,
    text: &str,
    edit: impl FnOnce(&mut toml_edit::Table),
) -> Result<String, Problem> {
    let body = text.trim_start_matches('\u{feff}');
    let mut document: toml_edit::DocumentMut = body.parse().map_err(|error: toml_edit::TomlError| {
        let line = line_at(body, error.span().map_or(0, |span| span.start));
        let message = format!("this is not valid TOML: {}", error.message());
        Problem::error("invalid-toml", file, line, message, "correct the line")
    })?;
    edit(document.as_table_mut());
    let mut printed = document.to_string();
    if body.contains("\r\n") {
        printed = printed.replace("\r\n", "\n").replace('\n', "\r\n");
    }
    Ok(format!("{}{printed}", &text[..text.len() - body.len()]))
}

/// Returns how `key` is spelled in `table`, or `key` itself if it is not there.
pub(crate) fn spelling(table: &toml_edit::Table, key: &str) -> String {
    let mut keys = table.iter().map(|(spelled, _)| spelled);
    keys.find(|spelled| spelled.to_lowercase().replace('-', "_") == key).unwrap_or(key).into()
}

/// Sets or removes `key`, keeping its spelling and any comment beside it.
pub(crate) fn set(table: &mut toml_edit::Table, key: &str, value: Option<toml_edit::Value>) {
    let key = spelling(table, key);
    let Some(mut value) = value else { return drop(table.remove(&key)) };
    if let Some(old) = table.get(&key).and_then(toml_edit::Item::as_value) {
        *value.decor_mut() = old.decor().clone();
    }
    table[&key] = value.into();
}
