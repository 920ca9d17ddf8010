//! Applications as freedesktop's menus know them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{Launch, Source};
use crate::BodyError;
use crate::variables::{Variables, data_home, program, value};

const MAX_ENTRIES: usize = 5_000;
const MAX_ENTRY_BYTES: u64 = 256 << 10;
const MAX_DEPTH: usize = 4;

struct DesktopEntry {
    /// The file's name without `.desktop`.
    id: String,
    keys: BTreeMap<String, String>,
}

/// Returns the entry with this ID, or else with this name, or else with an ID that ends in it.
pub(super) fn resolve(
    name: &str,
    arguments: &[String],
    home: &Path,
    variables: &Variables,
) -> Result<Option<Launch>, BodyError> {
    let (entries, wanted) = (installed(home, variables), name.to_lowercase());
    let wanted = wanted.as_str();
    let is_named = |entry: &DesktopEntry| {
        let mut names = entry.keys.iter().filter(|(key, _)| *key == "Name" || key.starts_with("Name["));
        // Helpers of an application, such as the one that takes its links, often share its name.
        !entry.is("NoDisplay") && names.any(|(_, name)| name.to_lowercase() == wanted)
    };
    let ways: [&dyn Fn(&DesktopEntry) -> bool; 3] = [
        &|entry| [Some(wanted), wanted.strip_suffix(".desktop")].contains(&Some(&entry.id.to_lowercase())),
        &is_named,
        &|entry| !entry.is("NoDisplay") && entry.id.to_lowercase().ends_with(&format!(".{wanted}")),
    ];
    for fits in ways {
        let fitting: Vec<_> =
            entries.iter().filter(|entry| fits(entry) && entry.is_usable(variables)).collect();
        match fitting[..] {
            [] => {}
            [entry] => return entry.launch(arguments, variables).map(Some),
            _ => {
                let ids: Vec<_> = fitting.iter().map(|entry| entry.id.as_str()).collect();
                let message = format!("several applications are called {name:?}: {}", ids.join(", "));
                return Err(BodyError::failed(message, "name one of these"));
            }
        }
    }
    Ok(None)
}

/// The first file with an ID hides those in later folders.
fn installed(home: &Path, variables: &Variables) -> Vec<DesktopEntry> {
    let shared = value(variables, "XDG_DATA_DIRS").unwrap_or("/usr/local/share:/usr/share");
    let shared = shared.split(':').map(PathBuf::from).filter(|folder| folder.is_absolute());
    let mut files = BTreeMap::new();
    for folder in std::iter::once(data_home(home, variables)).chain(shared) {
        let folder = folder.join("applications");
        for file in
            walkdir::WalkDir::new(&folder).max_depth(MAX_DEPTH).into_iter().flatten().take(MAX_ENTRIES)
        {
            let relative = file.path().strip_prefix(&folder).ok().and_then(Path::to_str);
            if let Some(id) = relative.and_then(|name| name.strip_suffix(".desktop")) {
                files.entry(id.replace('/', "-")).or_insert_with(|| file.path().to_owned());
            }
        }
    }
    let read = |(id, path): (String, PathBuf)| {
        Some(DesktopEntry { id, keys: keys_of(&jarvis_sys::fs::read_text(&path, MAX_ENTRY_BYTES).ok()?) })
    };
    files.into_iter().filter_map(read).collect()
}

fn keys_of(text: &str) -> BTreeMap<String, String> {
    let group = text.lines().map(str::trim).skip_while(|line| *line != "[Desktop Entry]").skip(1);
    let pairs = group.take_while(|line| !line.starts_with('[')).filter_map(|line| line.split_once('='));
    pairs.map(|(key, value)| (key.trim().into(), unescape(value.trim()))).collect()
}

fn unescape(value: &str) -> String {
    let part = |part: &str| part.replace(r"\s", " ").replace(r"\n", "\n").replace(r"\t", "\t");
    value.split(r"\\").map(part).collect::<Vec<_>>().join(r"\")
}

impl DesktopEntry {
    fn get(&self, key: &str) -> Option<&str> {
        value(&self.keys, key)
    }

    fn is(&self, key: &str) -> bool {
        self.get(key) == Some("true")
    }

    fn is_usable(&self, variables: &Variables) -> bool {
        self.get("Type") == Some("Application")
            && !self.is("Hidden")
            && self.get("TryExec").is_none_or(|name| program(name, variables).is_some())
    }

    fn launch(&self, arguments: &[String], variables: &Variables) -> Result<Launch, BodyError> {
        let name = self.get("Name").unwrap_or(&self.id);
        let refuse = |why: &str| BodyError::failed(format!("{name} {why}"), "start it yourself");
        if self.is("Terminal") {
            return Err(refuse("runs only in a terminal"));
        }
        let line = self.get("Exec").and_then(shlex::split).unwrap_or_default();
        let (first, rest) =
            line.split_first().ok_or_else(|| refuse("has no command in its desktop entry"))?;
        let program =
            program(first, variables).ok_or_else(|| refuse(&format!("needs {first}, which is missing")))?;
        let (mut words, mut given) = (Vec::new(), Some(arguments));
        for word in rest {
            match word.as_str() {
                "%f" | "%F" | "%u" | "%U" => words.extend_from_slice(given.take().unwrap_or_default()),
                "%c" => words.push(name.into()),
                "%i" | "%k" | "%d" | "%D" | "%n" | "%N" | "%v" | "%m" => {}
                // A longer word may be a line for a shell, in which an argument would become code.
                _ if !arguments.is_empty() && has_file_code(word) => {
                    return Err(refuse("takes its arguments inside another word, which is not safe"));
                }
                _ => words.push(without_codes(word)),
            }
        }
        words.extend_from_slice(given.unwrap_or_default());
        Ok(Launch { name: name.into(), program, arguments: words, source: Source::DesktopEntry })
    }
}

fn has_file_code(word: &str) -> bool {
    word.split("%%").any(|part| ["%f", "%F", "%u", "%U"].iter().any(|code| part.contains(code)))
}

fn without_codes(word: &str) -> String {
    let (mut plain, mut characters) = (String::new(), word.chars());
    while let Some(character) = characters.next() {
        if character != '%' || characters.next() == Some('%') {
            plain.push(character);
        }
    }
    plain
}
