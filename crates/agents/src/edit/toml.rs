//! Editing TOML by splicing lines, so that all else keeps its bytes.
//!
//! `toml_edit` alone would change line ends and the order of dotted keys. It writes the file only where an
//! inline table leaves no lines to splice.

use std::ops::Range;
use std::path::{Path, PathBuf};

use jarvis_model::text::line_at;
use toml_edit::{Document, Item, Key, Table, TableLike, Value};

use super::{line_end, line_start};
use crate::ConnectError;

/// A valid TOML document.
pub struct Toml {
    path: PathBuf,
    document: Document<String>,
}

impl Toml {
    pub fn parse(path: &Path, text: String) -> Result<Self, ConnectError> {
        let document = Document::parse(text.clone()).map_err(|error| ConnectError::Invalid {
            path: path.into(),
            line: line_at(&text, error.span().map_or(0, |span| span.start)),
            problem: format!("invalid TOML: {}", error.message().trim()),
        })?;
        Ok(Self { path: path.into(), document })
    }

    pub fn text(&self) -> &str {
        self.document.raw()
    }

    pub fn get(&self, at: &[&str]) -> Option<&Item> {
        at.iter().try_fold(self.document.as_item(), |item, key| item.as_table_like()?.get(key))
    }

    pub fn keys(&self, at: &[&str]) -> Vec<String> {
        let table = self.get(at).and_then(Item::as_table_like);
        table.into_iter().flat_map(TableLike::iter).map(|(key, _)| key.into()).collect()
    }

    /// Returns the whole line that holds a value, with its comment.
    pub fn line_of(&self, at: &[&str]) -> Option<&str> {
        Some(&self.text()[self.lines(self.get(at)?.span()?)])
    }

    /// Adds a value to a table, which is put at the end of the file if it is new.
    pub fn add(
        &mut self,
        table: &[&str],
        key: &str,
        value: impl Into<Value>,
        comment: Option<&str>,
    ) -> Result<(), ConnectError> {
        let (mut text, newline) = (self.text().to_owned(), line_end(self.text()));
        let comment = comment.map(|comment| format!(" {comment}")).unwrap_or_default();
        let value = value.into();
        let line = format!("{key} = {value}{comment}{newline}");
        match self.get(table).and_then(|item| self.header(item)) {
            Some(header) => text.insert_str(header.end, &line),
            None => {
                let name: Vec<_> = table.iter().map(|key| Key::new(*key).to_string()).collect();
                text += &format!("{newline}[{}]{newline}{line}", name.join("."));
            }
        }
        self.set_text(text)
            .or_else(|_| self.rewrite(table, |table| drop(table.insert(key, toml_edit::value(value)))))
    }

    /// Removes a value or a table of values, with the line end that [`Self::add`] put before a table.
    pub fn remove(&mut self, at: &[&str]) -> Result<(), ConnectError> {
        let (Some(item), Some((name, parent))) = (self.get(at), at.split_last()) else { return Ok(()) };
        if self.get(parent).is_some_and(Item::is_inline_table) {
            return self.rewrite(parent, |table| drop(table.remove(name)));
        }
        let spans: Vec<_> = match item.as_table() {
            Some(table) => table.get_values().iter().filter_map(|(_, value)| value.span()).collect(),
            None => Vec::from_iter(item.span()),
        };
        let mut cuts: Vec<_> = spans.into_iter().map(|span| self.lines(span)).collect();
        cuts.sort_by_key(|cut| std::cmp::Reverse(cut.start));
        let mut text = self.text().to_owned();
        cuts.into_iter().for_each(|cut| text.replace_range(cut, ""));
        if let Some(header) = self.header(item) {
            let (before, after) = (&text[..header.start], &text[header.end..]);
            let shorter = before.strip_suffix("\r\n").or(before.strip_suffix('\n')).unwrap_or(before);
            let joins_lines = !(shorter.is_empty()
                || shorter.ends_with('\n')
                || after.is_empty()
                || after.starts_with(['\r', '\n']));
            text = format!("{}{after}", if joins_lines { before } else { shorter });
        }
        self.set_text(text)
    }

    /// Gives the last key of `at`, which must need quotes, another name.
    pub fn rename(&mut self, at: &[&str], new: &str) -> Result<(), ConnectError> {
        let Some((name, parent)) = at.split_last() else { return Ok(()) };
        let key = self.get(parent).and_then(Item::as_table_like).and_then(|table| table.key(name));
        let Some(span) = key.and_then(Key::span) else { return Ok(()) };
        // Dotted keys repeat the name on each of their lines.
        self.set_text(self.text().replace(&self.text()[span], &Key::new(new).to_string()))
    }

    /// Returns the line of a table's own `[header]`, if it has one.
    fn header(&self, item: &Item) -> Option<Range<usize>> {
        let start = item.as_table().filter(|table| !table.is_dotted() && !table.is_implicit())?.span()?.start;
        Some(self.lines(start..start))
    }

    fn lines(&self, span: Range<usize>) -> Range<usize> {
        let text = self.text();
        let start = line_start(text, span.start).max(super::split_mark(text).0.len());
        start..text[span.end..].find('\n').map_or(text.len(), |newline| span.end + newline + 1)
    }

    fn rewrite(&mut self, at: &[&str], change: impl FnOnce(&mut dyn TableLike)) -> Result<(), ConnectError> {
        let mut document = self.document.clone().into_mut();
        let table = at.iter().try_fold(document.as_item_mut(), |item, key| {
            let empty = if item.is_inline_table() {
                toml_edit::value(toml_edit::InlineTable::new())
            } else {
                Table::new().into()
            };
            Some(item.as_table_like_mut()?.entry(key).or_insert(empty))
        });
        let Some(table) = table.and_then(Item::as_table_like_mut) else {
            let deepest = (1..=at.len()).rev().find_map(|depth| self.get(&at[..depth])?.span());
            let line = line_at(self.text(), deepest.map_or(0, |span| span.start));
            return Err(ConnectError::Invalid {
                path: self.path.clone(),
                line,
                problem: "this must be a table".into(),
            });
        };
        change(table);
        self.set_text(document.to_string())
    }

    fn set_text(&mut self, text: String) -> Result<(), ConnectError> {
        *self = Self::parse(&self.path, text)?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: [&str; 3] = ["hooks", "state", "/a b/hooks.json:stop:0:0"];
    const SECOND: [&str; 3] = ["hooks", "state", r"C:\it's\hooks.json:stop:1:0"];

    fn toml(text: &str) -> Toml {
        Toml::parse(Path::new("config.toml"), text.into()).unwrap()
    }

    #[test]
    fn adding_then_removing_gives_the_same_bytes() {
        for text in [
            "",
            "a = 1",
            "a = 1\n",
            "\u{feff}a.x = 1\r\nb = 2\r\na.y = 3\r\n\r\n",
            "[hooks.state]\n# last",
            "[t]\nk = '''\n[x]\n'''\n",
        ] {
            let mut config = toml(text);
            for table in [FIRST, SECOND] {
                config.add(&table, "trusted_hash", "h", Some("# ours")).unwrap();
            }
            assert_eq!(config.keys(&FIRST[..2]), [FIRST[2], SECOND[2]]);
            for table in [FIRST, SECOND] {
                config.remove(&table).unwrap();
            }
            assert_eq!(config.text(), text);
        }
    }

    #[test]
    fn what_was_written_after_a_table_survives_its_removal() {
        let mut config = toml("a = 1");
        config.add(&FIRST, "trusted_hash", "h", None).unwrap();
        let mut config = toml(&format!("{}# mine\n[later]\nb = 2\n", config.text()));
        config.remove(&FIRST).unwrap();
        assert_eq!(config.text(), "a = 1\n# mine\n[later]\nb = 2\n");
    }

    #[test]
    fn inline_and_dotted_tables_can_be_edited() {
        for text in [
            "hooks = { state = { 'k:1' = { x = 1, y = 2 } } }\n",
            "[hooks.state]\n'k:1'.x = 1\n'k:1'.y = 2\n",
        ] {
            let mut config = toml(text);
            config.add(&FIRST, "trusted_hash", "h", None).unwrap();
            config.rename(&["hooks", "state", "k:1"], "k:0").unwrap();
            config.remove(&FIRST).unwrap();
            assert_eq!(config.keys(&["hooks", "state"]), ["k:0"]);
            assert_eq!(config.keys(&["hooks", "state", "k:0"]), ["x", "y"]);
        }
    }
}
