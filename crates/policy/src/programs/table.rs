//! Looking a program up in `table.txt`, which explains its own format.
//!
//! The table is searched as text, so a call pays only for the entries that it uses.

const TABLE: &str = include_str!("table.txt");

/// What one argument is to its program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Text,
    Maybe,
    Read,
    Tree,
    Write,
    Delete,
    Into,
    Archive,
    Folder,
    Upload,
    Depth,
    Placeholder,
    Command,
    Shell,
    Script,
    Code,
    Diff,
    Envelope,
}

/// Something true of a whole run, always or because of an option.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trait {
    Recursive,
    Shallow,
    Follows,
    Here,
    Filter,
    WritesHere,
    Edits,
    Moves,
    Dry,
    Inert,
    NoFirst,
    NoLast,
    Bundled,
    Creates,
    Remote,
    Links,
    MakesFolders,
    Tees,
    IsShell,
    IsInterpreter,
    Inline,
    Joins,
    Feeds,
    Replaces,
    Patches,
    Attached,
}

/// One program's or subcommand's lines in the table.
#[derive(Clone, Copy)]
pub struct Entry {
    /// The first of its names, which its subcommands are filed under.
    pub name: &'static str,
    pub operands: Meaning,
    /// The table from the end of its first line on.
    below: &'static str,
}

/// A row of roles and traits.
#[derive(Clone, Copy)]
pub struct Meaning(pub &'static str);

impl Entry {
    pub const UNKNOWN: Self = Self { name: "", operands: Meaning("maybe..."), below: "" };

    pub fn find(name: &str) -> Option<Self> {
        if name.is_empty() || name.len() > 64 || name.contains([' ', '\n']) {
            return None;
        }
        [format!("\n{name}:"), format!("\n{name} "), format!(" {name} "), format!(" {name}:")]
            .iter()
            .find_map(|needle| {
                // Asking first is several times quicker than searching, and most needles are absent.
                let hits = TABLE.contains(needle).then(|| TABLE.match_indices(needle))?;
                let mut entries =
                    hits.filter_map(|(at, _)| Self::at(&TABLE[TABLE[..=at].rfind('\n')? + 1..]));
                entries
                    .find(|(names, _)| names.split(' ').any(|listed| listed == name))
                    .map(|(_, entry)| entry)
            })
    }

    /// Returns the names and the entry that `text` starts with, if it starts with one.
    fn at(text: &'static str) -> Option<(&'static str, Self)> {
        let (line, below) = text.split_once('\n').filter(|_| !text.starts_with([' ', '#']))?;
        let (names, operands) = line.split_once(':')?;
        Some((names, Self { name: names.split(' ').next()?, operands: Meaning(operands), below }))
    }

    pub fn option(&self, flag: &str) -> Option<Meaning> {
        self.options()
            .find(|(flags, _)| flags.split_ascii_whitespace().any(|listed| listed == flag))
            .map(|(_, meaning)| meaning)
    }

    fn options(&self) -> impl Iterator<Item = (&'static str, Meaning)> {
        let groups =
            self.below.lines().take_while(|line| line.starts_with(' ')).flat_map(|line| line.split(';'));
        groups.filter_map(|group| group.split_once(':')).map(|(flags, meaning)| (flags, Meaning(meaning)))
    }
}

impl Meaning {
    /// Returns each role, and whether it repeats.
    pub fn roles(self) -> impl Iterator<Item = (Role, bool)> {
        self.0
            .split(' ')
            .filter_map(|word| Some((Role::named(word.trim_end_matches('.'))?, word.ends_with('.'))))
    }

    pub fn traits(self) -> impl Iterator<Item = Trait> {
        self.0.split(' ').filter_map(|word| Trait::named(word.strip_prefix('+')?))
    }
}

impl Role {
    fn named(word: &str) -> Option<Self> {
        Some(match word {
            "text" => Self::Text,
            "maybe" => Self::Maybe,
            "read" => Self::Read,
            "tree" => Self::Tree,
            "write" => Self::Write,
            "delete" => Self::Delete,
            "into" => Self::Into,
            "archive" => Self::Archive,
            "folder" => Self::Folder,
            "upload" => Self::Upload,
            "depth" => Self::Depth,
            "placeholder" => Self::Placeholder,
            "command" => Self::Command,
            "shell" => Self::Shell,
            "script" => Self::Script,
            "code" => Self::Code,
            "diff" => Self::Diff,
            "envelope" => Self::Envelope,
            _ => return None,
        })
    }
}

impl Trait {
    fn named(word: &str) -> Option<Self> {
        Some(match word {
            "recursive" => Self::Recursive,
            "shallow" => Self::Shallow,
            "follows" => Self::Follows,
            "here" => Self::Here,
            "filter" => Self::Filter,
            "writes-here" => Self::WritesHere,
            "edits" => Self::Edits,
            "moves" => Self::Moves,
            "dry" => Self::Dry,
            "inert" => Self::Inert,
            "no-first" => Self::NoFirst,
            "no-last" => Self::NoLast,
            "bundled" => Self::Bundled,
            "creates" => Self::Creates,
            "remote" => Self::Remote,
            "links" => Self::Links,
            "makes-folders" => Self::MakesFolders,
            "tees" => Self::Tees,
            "shell" => Self::IsShell,
            "interpreter" => Self::IsInterpreter,
            "inline" => Self::Inline,
            "joins" => Self::Joins,
            "feeds" => Self::Feeds,
            "replaces" => Self::Replaces,
            "patches" => Self::Patches,
            "attached" => Self::Attached,
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_of_the_table_is_understood() {
        let mut start = 0;
        for line in TABLE.split_inclusive('\n') {
            if line.starts_with(' ') {
                assert!(line.split(';').all(|group| group.matches(':').count() == 1), "{line}");
            } else if line != "\n" && !line.starts_with('#') {
                let (names, entry) = Entry::at(&TABLE[start..]).expect(line);
                for name in names.split(' ') {
                    let found = Entry::find(name).expect(name);
                    assert_eq!(found.below.len(), entry.below.len(), "{name} is listed twice");
                    let parent = name.rsplit_once('/').map(|(parent, _)| parent);
                    assert_eq!(parent.and_then(Entry::find).map(|entry| entry.name), parent, "{name}");
                }
                for meaning in entry.options().map(|(_, meaning)| meaning).chain([entry.operands]) {
                    let understood = meaning.roles().count() + meaning.traits().count();
                    assert_eq!(understood, meaning.0.split_whitespace().count(), "{names}:{}", meaning.0);
                }
            }
            start += line.len();
        }
    }
}
