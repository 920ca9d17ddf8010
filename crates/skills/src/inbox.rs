//! The inbox: skills and chat archives from outside, kept as data.

mod archive;
mod names;
mod visible;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use jarvis_knowledge::{Base, KnowledgeError, Origin};
use jarvis_model::front_matter;
use jarvis_sys::fs::children;
use jarvis_sys::fs::{read_text, replace};
use serde::{Deserialize, Serialize};
pub use visible::Visible;

use crate::bundle::write_tree;
use crate::{Bundle, LeftOut, Provenance, Skill, is_valid_name, name_of, refused};

const LABEL_FILE: &str = ".item.json";
const MAX_LABEL_BYTES: u64 = 64 << 20;

pub struct Inbox {
    folder: PathBuf,
}

/// One thing in the inbox, with its files under their true names.
pub struct Item {
    pub name: String,
    pub label: Label,
    pub files: Bundle,
}

/// What is known of an item beside its files. One that was put there by hand has an empty label.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Label {
    pub source: String,
    pub added: String,
    /// Of its files when it was added.
    pub digest: Option<String>,
    /// The files that came as programs. None is stored as one.
    executable: BTreeSet<String>,
    pub left_out: Vec<LeftOut>,
}

impl Item {
    /// Reads a folder, an archive or any other file.
    pub fn fetch(source: &Path, name: Option<&str>, date: String) -> Result<Self, KnowledgeError> {
        let named = |error: KnowledgeError| {
            let hint =
                error.hint().unwrap_or("name a folder, a file, or a whole zip, tar or tar.gz archive".into());
            refused(format!("cannot take {}: {error}", source.display()), hint)
        };
        let files = archive::read(source).map_err(named)?;
        if files.files().is_empty() {
            return Err(named(refused(
                "it holds no file",
                "links are not followed, so name what they lead to",
            )));
        }
        let label = Label {
            source: name_of(source),
            added: date,
            digest: Some(files.digest().to_string()),
            executable: files
                .files()
                .iter()
                .filter(|(_, file)| file.executable)
                .map(|(path, _)| path.clone())
                .collect(),
            left_out: files.left_out.clone(),
        };
        let mut item = Self { name: String::new(), label, files };
        let source = item.label.source.trim_start_matches('.');
        let stem =
            || names::slug(source.rsplit_once('.').map_or(source, |(stem, _)| stem).trim_end_matches(".tar"));
        item.name = name.map(String::from).or_else(|| item.skill_name()).unwrap_or_else(stem);
        if !is_valid_name(&item.name) {
            let hint = "give --name up to 64 lowercase letters, digits and single hyphens";
            return Err(refused(format!("{:?} cannot name an item", item.name), hint));
        }
        Ok(item)
    }

    /// Returns the skill that it is, as it would be in the folder of skills `shelf`.
    pub fn skill(&self, shelf: &Path) -> Option<Skill> {
        let name = self.skill_name().unwrap_or_else(|| self.name.clone());
        let mut skill = Skill::at(&shelf.join(name), "inbox", Origin::Repository);
        skill.file = Path::new(&self.name).join(self.files.main_file()?);
        skill.parse(&self.main_text()?);
        Some(skill)
    }

    /// Returns whether its files differ from those that were added.
    pub fn is_altered(&self) -> bool {
        self.label.digest.as_ref().is_some_and(|digest| digest != self.files.digest().as_str())
    }

    /// Plans writing it to a skill's folder, marked as a stranger's whatever it says of itself.
    pub fn install(&self, folder: &Path, change: &mut jarvis_knowledge::Change) {
        for (path, file) in self.files.files().iter().filter(|(path, _)| !Provenance::is_at(path)) {
            let path = if Some(path.as_str()) == self.files.main_file() { crate::MAIN_FILE } else { path };
            change.write_bytes(crate::bundle::below(folder, path), file.bytes.clone(), file.executable);
        }
        let provenance =
            Provenance { from: "the inbox".into(), digest: self.files.digest().to_string(), own: false };
        change.write(folder.join(Provenance::FILE), provenance.text());
    }

    fn main_text(&self) -> Option<String> {
        let bytes = &self.files.files()[self.files.main_file()?].bytes;
        Some(visible::decoded(bytes).unwrap_or_default())
    }

    fn skill_name(&self) -> Option<String> {
        let (entries, _) = front_matter::split("".as_ref(), &self.main_text()?).ok()?;
        let name = entries.iter().find(|entry| entry.key == "name")?.value.as_str()?;
        front_matter::unquote(name).filter(|name| is_valid_name(name))
    }
}

impl Inbox {
    pub fn of(base: &Base) -> Self {
        Self { folder: base.root().join("inbox") }
    }

    pub fn names(&self) -> Vec<String> {
        children(&self.folder).iter().filter(|path| !path.is_symlink()).map(|path| name_of(path)).collect()
    }

    /// Stores an item, and returns whether it is new. The same item a second time changes nothing.
    pub fn add(&self, item: &Item) -> Result<bool, KnowledgeError> {
        let folder = self.folder.join(&item.name);
        if folder.symlink_metadata().is_ok() {
            if self.item(&item.name)?.files.digest() == item.files.digest() {
                return Ok(false);
            }
            let hint = format!("give this one another --name, or run `jarvis inbox remove {}`", item.name);
            return Err(refused(format!("the inbox already holds another `{}`", item.name), hint));
        }
        // A chat may hold secrets, and what is in git's history cannot be removed.
        replace(&self.folder.join(".gitignore"), "*\n")?;
        let label = serde_json::to_vec_pretty(&item.label).map_err(std::io::Error::from)?;
        let files = item.files.files().iter().map(|(path, file)| (names::stored(path), &*file.bytes, false));
        write_tree(&folder, files.chain([(LABEL_FILE.into(), &*label, false)]))?;
        Ok(true)
    }

    pub fn item(&self, name: &str) -> Result<Item, KnowledgeError> {
        let place = self.place(name)?;
        let label = read_text(&place.join(LABEL_FILE), MAX_LABEL_BYTES).ok();
        let mut label: Label = label.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
        let meant = |stored: String, _| {
            let path = names::original(&stored);
            let executable = label.executable.contains(&path);
            (stored != LABEL_FILE).then_some((path, executable))
        };
        let mut files = Bundle::of_folder_as(&place, |_| false, meant)?;
        if place.is_file() {
            files.add(&name_of(&place), fs_err::File::open(&place)?, false)?;
        }
        label.left_out.append(&mut files.left_out);
        Ok(Item { name: name_of(&place), label, files })
    }

    pub fn remove(&self, name: &str) -> Result<(), KnowledgeError> {
        let place = self.place(name)?;
        Ok(if place.is_file() { fs_err::remove_file(place) } else { fs_err::remove_dir_all(place) }?)
    }

    /// Only a name that is listed is taken, so none can lead elsewhere.
    pub fn place(&self, name: &str) -> Result<PathBuf, KnowledgeError> {
        let names = self.names();
        let found = names
            .iter()
            .find(|known| *known == name)
            .or(names.iter().find(|known| known.eq_ignore_ascii_case(name)));
        let unknown =
            || refused(format!("the inbox holds no `{name}`"), "`jarvis inbox list` shows what it holds");
        found.map(|name| self.folder.join(name)).ok_or_else(unknown)
    }
}
