//! What programs do with their arguments.

mod argument;
mod find;
pub mod mentions;
mod options;
mod table;
mod vocabulary;

use jarvis_model::AccessKind;

pub use self::argument::{Argument, Origin};
pub use self::table::Entry;
pub use self::vocabulary::{Role, Trait};
use crate::limits;
use crate::recorder::Reach;

/// The arguments of one run, each with its role.
pub struct Reading {
    /// The entry of the subcommand, if the table has one, or else of the program.
    pub entry: Entry,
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
    options::read(Entry::of_program(program).unwrap_or(Entry::UNKNOWN), arguments)
}

/// Returns the commands that `xargs` makes of `words` and what is known of its input.
pub fn fed<'a>(
    words: &'a [Argument],
    (input, origin): (&'a str, Origin),
    placeholder: Option<&'a str>,
) -> Box<dyn Iterator<Item = Vec<Argument>> + 'a> {
    let unknown = move |source: &str| Argument { origin, ..Argument::unknown(source.into()) };
    let Some(placeholder) = placeholder else {
        let items =
            input.split([' ', '\t', '\n', '\0']).filter(|item| !item.is_empty()).take(limits::ACCESSES + 1);
        let mut items: Vec<_> = items.map(|item| Argument::known(item.trim_matches(['"', '\'']))).collect();
        // Without this, the last word would be taken for a destination, or a search for one of the folder.
        items.extend(items.is_empty().then(|| unknown("{}")));
        return Box::new(std::iter::once([words, &items].concat()));
    };
    let items = input.split(['\n', '\0']).filter(|item| !item.is_empty()).map(Argument::known);
    let items = items.chain(input.trim().is_empty().then(|| unknown(placeholder)));
    Box::new(items.map(move |item| substituted(words, placeholder, &item)))
}

fn substituted(words: &[Argument], placeholder: &str, item: &Argument) -> Vec<Argument> {
    let filled = words.iter().map(|word| {
        if placeholder.is_empty() || item.text.len() > limits::PATH_BYTES {
            return word.clone();
        }
        let mut filled = Argument { origin: word.origin, ..Argument::default() };
        for (index, piece) in word.text.splitn(64, placeholder).enumerate() {
            if index > 0 {
                filled.append(&item.text, item.known);
                filled.origin = filled.origin.max(item.origin);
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

    pub fn is_dry(&self) -> bool {
        (self.has(Trait::Dry) || self.has(Trait::Stages)) && !self.has(Trait::Wet)
    }

    /// Returns whether the program has a trait and acts on it, which a dry run or a call for help does not.
    pub fn does(&self, wanted: Trait) -> bool {
        self.has(wanted) && !self.is_dry() && !self.has(Trait::Quits)
    }

    /// Returns whether the contents of a file read in `role` stay hidden from the caller.
    pub fn is_blind(&self, role: Role, is_operand: bool) -> bool {
        let is_subject = is_operand || role == Role::Maybe;
        role == Role::Look || (is_subject && self.has(Trait::Blind) && !self.shows())
    }

    pub fn shows(&self) -> bool {
        self.has(Trait::Shows) || (self.has(Trait::Diffs) && !self.has(Trait::Terse))
    }

    /// Returns the first word of each use in `role`.
    pub fn all(&self, role: Role) -> impl Iterator<Item = &Argument> {
        self.uses.iter().filter(move |used| used.role == role).filter_map(|used| used.words.first())
    }

    pub fn operands(&self) -> impl Iterator<Item = &Argument> {
        self.uses.iter().filter(|used| used.is_operand).filter_map(|used| used.words.first())
    }

    /// Returns whether the program only runs a command or some shell code that it is given.
    pub fn wraps(&self) -> bool {
        self.uses.iter().any(|used| matches!(used.role, Role::Command | Role::Shell))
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
            Role::Read | Role::Look | Role::Maybe | Role::Tree | Role::Archive | Role::Repository => {
                AccessKind::Read
            }
            Role::Write | Role::Output | Role::Product => AccessKind::Write,
            Role::Delete => AccessKind::Delete,
            Role::Text | Role::Depth | Role::Placeholder | Role::Into | Role::Folder | Role::Upload => {
                return None;
            }
            Role::Pattern | Role::Include | Role::Exclude | Role::Query | Role::Settings => return None,
            Role::Command | Role::Shell | Role::Script | Role::Code | Role::Diff | Role::Envelope => {
                return None;
            }
        };
        Some(if is_operand && self.is_dry() { AccessKind::Read } else { kind })
    }

    /// Returns whether the program takes the working folder, for want of a path.
    pub fn works_here(&self) -> bool {
        let is_path = |used: &Use| used.is_operand && self.kind(used.role, true).is_some();
        self.has(Trait::Here)
            && !self.has(Trait::Inert)
            && !self.has(Trait::Quits)
            && !self.uses.iter().any(is_path)
    }

    fn push(&mut self, role: Role, words: &[Argument], is_operand: bool) {
        self.uses.push(Use { role, words: words.to_vec(), is_operand });
    }
}
