//! What programs do with their arguments.

mod argument;
mod find;
pub mod mentions;
mod options;
mod table;

use jarvis_model::AccessKind;

pub use self::argument::Argument;
use self::table::Entry;
pub use self::table::{Role, Trait};
use crate::limits;
use crate::recorder::Reach;

/// The arguments of one run, each with its role.
#[derive(Default)]
pub struct Reading {
    pub uses: Vec<Use>,
    traits: Vec<Trait>,
}

pub struct Use {
    pub role: Role,
    /// One argument, or for a command, script or code all that belong to it.
    pub words: Vec<Argument>,
    /// Whether it stands alone, and is not an option's value.
    pub is_operand: bool,
}

/// Returns a program's name without its folder or `.exe`.
pub fn name(word: &str) -> &str {
    let name = word.rsplit(['/', '\\']).next().unwrap_or(word);
    name.strip_suffix(".exe").unwrap_or(name)
}

pub fn read(program: &str, arguments: &[Argument]) -> Reading {
    if matches!(program, "find" | "gfind" | "bfs") {
        return find::read(arguments);
    }
    // Versions come as in `python3.12` and `prettier@3`.
    let unversioned = program.split('@').next().unwrap_or(program);
    let unversioned = unversioned.trim_end_matches(|last: char| last.is_ascii_digit() || last == '.');
    let entry =
        Entry::find(program).or_else(|| (unversioned != program).then(|| Entry::find(unversioned))?);
    options::read(entry.unwrap_or(Entry::UNKNOWN), arguments)
}

/// Returns the commands that `xargs` makes of `words` and what is known of its input.
pub fn fed<'a>(
    words: &'a [Argument],
    input: &'a str,
    placeholder: Option<&'a str>,
) -> Box<dyn Iterator<Item = Vec<Argument>> + 'a> {
    let Some(placeholder) = placeholder else {
        let items =
            input.split([' ', '\t', '\n', '\0']).filter(|item| !item.is_empty()).take(limits::ACCESSES + 1);
        let mut items: Vec<_> = items.map(|item| Argument::known(item.trim_matches(['"', '\'']))).collect();
        // Without this, the last word would be taken for a destination, or a search for one of the folder.
        items.extend(items.is_empty().then(|| Argument::unknown("{}".into())));
        return Box::new(std::iter::once([words, &items].concat()));
    };
    let items = input.split(['\n', '\0']).filter(|item| !item.is_empty()).map(Argument::known);
    let items = items.chain(input.trim().is_empty().then(|| Argument::unknown(placeholder.into())));
    Box::new(items.map(move |item| substituted(words, placeholder, &item)))
}

fn substituted(words: &[Argument], placeholder: &str, item: &Argument) -> Vec<Argument> {
    let filled = words.iter().map(|word| {
        if placeholder.is_empty() || item.text.len() > limits::PATH_BYTES {
            return word.clone();
        }
        let mut filled = Argument::default();
        for (index, piece) in word.text.splitn(64, placeholder).enumerate() {
            if index > 0 {
                filled.append(&item.text, item.known);
            }
            filled.append(piece, word.known.filter(|_| index == 0).map(|known| known.min(piece.len())));
        }
        filled
    });
    filled.collect()
}

impl Reading {
    pub fn has(&self, wanted: Trait) -> bool {
        self.traits.contains(&wanted)
    }

    /// Returns how far below its operands the program goes.
    pub fn reach(&self) -> Reach {
        if self.has(Trait::Recursive) { self.tree() } else { Reach::Itself }
    }

    /// Returns how far the program goes where it walks a tree.
    pub fn tree(&self) -> Reach {
        match (self.has(Trait::Shallow), self.has(Trait::Follows)) {
            (true, _) => Reach::Itself,
            (false, true) => Reach::TreeAndLinks,
            (false, false) => Reach::Tree,
        }
    }

    /// Returns what is done to a path in `role`, for the roles that are no more than a path.
    pub fn kind(&self, role: Role, is_operand: bool) -> Option<AccessKind> {
        let kind = match role {
            Role::Read | Role::Maybe if is_operand && self.has(Trait::Edits) => AccessKind::Write,
            Role::Archive if self.has(Trait::Creates) => AccessKind::Write,
            Role::Read | Role::Maybe | Role::Tree | Role::Archive => AccessKind::Read,
            Role::Write => AccessKind::Write,
            Role::Delete => AccessKind::Delete,
            Role::Text | Role::Depth | Role::Placeholder | Role::Into | Role::Folder | Role::Upload => {
                return None;
            }
            Role::Command | Role::Shell | Role::Script | Role::Code | Role::Diff | Role::Envelope => {
                return None;
            }
        };
        Some(if is_operand && self.has(Trait::Dry) { AccessKind::Read } else { kind })
    }

    /// Returns whether the program takes the working folder, for want of a path.
    pub fn works_here(&self) -> bool {
        let is_path = |used: &Use| used.is_operand && self.kind(used.role, true).is_some();
        self.has(Trait::Here) && !self.has(Trait::Inert) && !self.uses.iter().any(is_path)
    }

    fn push(&mut self, role: Role, words: &[Argument], is_operand: bool) {
        self.uses.push(Use { role, words: words.to_vec(), is_operand });
    }
}
