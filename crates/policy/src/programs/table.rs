//! Looking a program up in `table.txt`, which explains its own format.
//!
//! The table stays text and is indexed while compiling, so a call pays only for the entries that it uses.

use percent_encoding::percent_decode_str;

use super::{Role, Trait};

const TABLE: &str = include_str!("table.txt");
const SLOTS: usize = 2048;
/// A hash table from each name to where its entry starts. No entry starts at 0, which marks a free slot.
static INDEX: [u16; SLOTS] = index(TABLE.as_bytes());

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

    /// Returns the entry of a program, whose name may carry a version or a kind.
    pub fn of_program(program: &str) -> Option<Self> {
        // As in `prettier@3`, `python3.12` and `mkfs.ext4`.
        let plain = program.split('@').next().unwrap_or(program);
        let plain = plain.trim_end_matches(|last: char| last.is_ascii_digit() || last == '.');
        let plain = if plain.starts_with("mkfs.") || plain.starts_with("newfs_") { "mkfs" } else { plain };
        Self::find(program).or_else(|| (plain != program).then(|| Self::find(plain))?)
    }

    pub fn has_subcommands(&self) -> bool {
        self.operands.roles().next() == Some((Role::Text, false))
    }

    pub fn find(name: &str) -> Option<Self> {
        let slot = slot(name.as_bytes(), 0, name.len().min(64));
        let starts = (slot..).map(|slot| INDEX[slot % SLOTS]).take_while(|start| *start != 0);
        let mut entries = starts.filter_map(|start| Self::at(&TABLE[usize::from(start)..]));
        entries.find(|(names, _)| names.split(' ').any(|listed| listed == name)).map(|(_, entry)| entry)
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

    /// Returns the meaning of an option that loses work and starts with `flag`, since git takes that for the whole.
    pub fn abbreviated(&self, flag: &str) -> Option<Meaning> {
        let is_meant = |flags: &str| {
            flag.len() > 3 && flags.split_ascii_whitespace().any(|listed| listed.starts_with(flag))
        };
        let mut meanings = self.options().filter(|(flags, _)| is_meant(flags)).map(|(_, meaning)| meaning);
        meanings.find(|meaning| meaning.traits().any(|found| found == Trait::Loses))
    }

    /// Returns the meanings of the patterns that an operand fits, or an option as `--name=value`.
    pub fn fitting(&self, text: &str, is_option: bool) -> impl Iterator<Item = Meaning> {
        let fits = move |listed: &str| {
            listed
                .strip_prefix('?')
                .is_some_and(|pattern| pattern.starts_with('-') == is_option && fits(pattern, text))
        };
        self.options()
            .filter(move |(flags, _)| flags.split_ascii_whitespace().any(fits))
            .map(|(_, meaning)| meaning)
    }

    /// Returns the options that mean the same as `flag` and start with the same letter, as `-f` and `--force` do.
    pub fn synonyms(&self, flag: &str) -> impl Iterator<Item = &'static str> {
        let initial =
            |flag: &str| flag.trim_start_matches('-').chars().next().map(|first| first.to_ascii_lowercase());
        let mut groups = self.options().map(|(flags, _)| flags.split_ascii_whitespace());
        let group = groups.find(|group| group.clone().any(|listed| listed == flag));
        // Only the first long option is the short one's own. `--force-with-lease` is not `-f`.
        let alike = group.into_iter().flatten().filter(move |listed| initial(listed) == initial(flag));
        let (long, short): (Vec<_>, Vec<_>) = alike.partition(|listed| listed.starts_with("--"));
        let is_paired = short.contains(&flag) || long.first() == Some(&flag);
        short.into_iter().chain(long.into_iter().take(1)).filter(move |_| is_paired)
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

const fn index(table: &[u8]) -> [u16; SLOTS] {
    assert!(table.len() <= u16::MAX as usize, "the table has outgrown its index");
    let mut index = [0; SLOTS];
    let (mut at, mut line, mut name, mut count) = (0, 0, 0, 0);
    let mut is_in_names = false;
    while at < table.len() {
        if at == line {
            (is_in_names, name) = (!matches!(table[at], b' ' | b'#' | b'\n'), at);
        }
        if is_in_names && matches!(table[at], b' ' | b':') {
            count += 1;
            assert!(count < SLOTS * 3 / 4, "the table has outgrown its index");
            let mut slot = slot(table, name, at);
            while index[slot] != 0 {
                slot = (slot + 1) % SLOTS;
            }
            index[slot] = line as u16;
            (is_in_names, name) = (table[at] == b' ', at + 1);
        }
        if table[at] == b'\n' {
            line = at + 1;
        }
        at += 1;
    }
    index
}

const fn slot(bytes: &[u8], mut start: usize, end: usize) -> usize {
    let mut hash: usize = 0;
    while start < end {
        hash = hash.wrapping_mul(131).wrapping_add(bytes[start] as usize);
        start += 1;
    }
    hash % SLOTS
}

/// Returns whether `text` fits a pattern of the table, in which `*` is any text and `%20` is a space.
fn fits(pattern: &str, text: &str) -> bool {
    let mut pieces = pattern.split('*').map(|piece| percent_decode_str(piece).decode_utf8_lossy());
    let Some(rest) = pieces.next().and_then(|first| text.strip_prefix(&*first)) else { return false };
    let Some(last) = pieces.next_back() else { return rest.is_empty() };
    let rest = pieces.try_fold(rest, |rest, piece| Some(rest.split_once(&*piece)?.1));
    rest.is_some_and(|rest| rest.ends_with(&*last))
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
