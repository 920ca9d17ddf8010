//! Where this machine keeps each checkout: `config/local.toml`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use jarvis_model::Problem;

use crate::Base;
use crate::base::{read_for_edit, read_optional};
use crate::toml_edits::{edited, spelling};
use jarvis_model::toml_reader::Reader;

const HEADER: &str = "# This machine's paths. Git ignores this file.\n";

#[derive(Debug, Default)]
pub(crate) struct Checkouts(HashMap<String, Vec<PathBuf>>);

impl Checkouts {
    pub fn load(base: &Base) -> (Self, Vec<Problem>) {
        let file = base.local_file();
        read_optional(&file)
            .and_then(|text| Self::parse(&file, &text.unwrap_or_default(), base.home()))
            .unwrap_or_else(|problem| (Self::default(), vec![problem]))
    }

    fn parse(file: &Path, text: &str, home: &Path) -> Result<(Self, Vec<Problem>), Problem> {
        let (reader, table) = Reader::open(file, text)?;
        let [checkouts] = reader.fields(&table, ["checkouts"]);
        let folders = |value| {
            reader.texts(Some(value)).iter().map(|path| jarvis_sys::path::expand(path, home, home)).collect()
        };
        let entries = reader.table(checkouts).into_iter().flatten();
        let checkouts =
            Self(entries.map(|(repo, value)| (repo.get_ref().to_string(), folders(value))).collect());
        Ok((checkouts, reader.finish()))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Path)> {
        self.0
            .iter()
            .flat_map(|(repo, folders)| folders.iter().map(move |folder| (repo.as_str(), folder.as_path())))
    }

    pub fn folders(&self, repo: &str) -> &[PathBuf] {
        self.0.get(repo).map_or(&[], Vec::as_slice)
    }

    /// Returns the checkout that stands for `repo` when no path points to another.
    pub fn main(&self, repo: &str) -> Option<&Path> {
        self.folders(repo).first().map(PathBuf::as_path)
    }

    /// Returns the file's text with `added` among the checkouts of `repo`, and those that are gone dropped.
    pub fn text_with(&self, base: &Base, repo: &str, added: &[PathBuf]) -> Result<String, Problem> {
        let file = base.local_file();
        let mut folders: Vec<_> = self.folders(repo).iter().filter(|folder| folder.exists()).collect();
        for folder in added {
            if !folders.contains(&folder) {
                folders.push(folder);
            }
        }
        let list: toml_edit::Array =
            folders.iter().map(|folder| folder.to_string_lossy().into_owned()).collect();
        let existing = read_for_edit(&file)?;
        let header = if existing.is_some() { "" } else { HEADER };
        let text = edited(&file, &existing.unwrap_or_default(), |table| {
            let key = spelling(table, "checkouts");
            if !table.get(&key).is_some_and(toml_edit::Item::is_table_like) {
                table[&key] = toml_edit::table();
            }
            table[&key][repo] = toml_edit::value(list);
        })?;
        Ok(format!("{header}{text}"))
    }
}
