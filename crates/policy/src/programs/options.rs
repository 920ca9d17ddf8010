//! Reading a command line by a program's entry in the table.

use super::table::{Entry, Meaning};
use super::{Argument, Reading, Role, Trait};

struct Reader<'a> {
    rest: &'a [Argument],
    reading: Reading,
    /// Where the operands are among the uses. Their roles wait until every option has been seen.
    operands: Vec<usize>,
}

pub fn read(entry: Entry, arguments: &[Argument]) -> Reading {
    let reading = Reading { entry, uses: Vec::new(), traits: entry.operands.traits().collect() };
    let mut reader = Reader { rest: arguments, reading, operands: Vec::new() };
    if reader.reading.has(Trait::Bundled)
        && let Some((first, rest)) = arguments.split_first().filter(|(first, _)| !first.text.starts_with('-'))
    {
        reader.rest = rest;
        for letter in first.text.chars().take(64) {
            let flag = format!("-{letter}");
            entry.option(&flag).into_iter().for_each(|meaning| reader.apply(&flag, meaning, None));
        }
    }
    let mut takes_options = true;
    while let Some((argument, rest)) = reader.rest.split_first() {
        let from_here = std::mem::replace(&mut reader.rest, rest);
        if takes_options && argument.text == "--" && reader.reading.entry.option("--").is_none() {
            takes_options = false;
        } else if !(takes_options && reader.option(argument)) {
            reader.operand(from_here);
        }
    }
    reader.finish()
}

impl Reader<'_> {
    /// Handles `argument` if it is an option.
    fn option(&mut self, argument: &Argument) -> bool {
        let text = argument.text.as_str();
        let (name, value) = match text.find('=') {
            Some(equals) => (&text[..equals], Some(argument.after(equals + 1))),
            None => (text, None),
        };
        if !text.starts_with(['-', '+']) || text == "-" {
            let meaning = value.as_ref().and_then(|_| self.reading.entry.option(&text[..=name.len()]));
            return meaning.map(|meaning| self.apply(name, meaning, value)).is_some();
        }
        let entry = self.reading.entry;
        let common = || match name.starts_with("--") {
            true => Entry::find("*")?.option(name).or_else(|| entry.abbreviated(name)),
            false => Entry::find("-").filter(|_| entry.name.is_empty())?.option(name),
        };
        let meaning = entry.option(name).or_else(common);
        if let Some(meaning) = meaning.filter(|_| name.len() > 2 || value.is_none()) {
            self.apply(name, meaning, value);
        } else if text.starts_with('+') {
            return false;
        } else if text.starts_with("--") || !self.letters(argument) {
            // The value of an option that we do not know may be a path, as in `--config=x` and `-I/x`.
            let glued = text.get(2..).is_some_and(|rest| rest.starts_with(['/', '~', '.']));
            if let Some(value) = value.or_else(|| glued.then(|| argument.after(2))) {
                self.reading.push(Role::Maybe, &[value], false);
            }
        }
        true
    }

    /// Handles a row of one-letter options, and returns whether one of them took a value.
    fn letters(&mut self, argument: &Argument) -> bool {
        let letters = argument.text.char_indices().skip(1).take(32);
        for (index, letter) in letters.take_while(|(_, letter)| letter.is_ascii_alphanumeric()) {
            let flag = format!("-{letter}");
            let Some(meaning) = self.reading.entry.option(&flag) else { continue };
            let value = Some(argument.after(index + 1)).filter(|value| !value.text.is_empty());
            self.apply(&flag, meaning, value);
            if meaning.roles().next().is_some() || meaning.traits().any(|found| found == Trait::Attached) {
                return true;
            }
        }
        false
    }

    fn take_traits(&mut self, meaning: Meaning) {
        for found in meaning.traits() {
            if !self.reading.has(found) {
                self.reading.traits.push(found);
            }
        }
    }

    fn match_patterns(&mut self, text: &str, is_option: bool) {
        let entry = self.reading.entry;
        entry.fitting(text, is_option).for_each(|meaning| self.take_traits(meaning));
    }

    fn apply(&mut self, flag: &str, meaning: Meaning, mut attached: Option<Argument>) {
        self.take_traits(meaning);
        if meaning.traits().any(|found| found == Trait::Attached) {
            // The `sed` of macOS wants the suffix of `-i` as an argument of its own, which is mostly empty.
            self.rest = self.rest.strip_prefix(&[Argument::default()]).unwrap_or(self.rest);
            if attached.is_none() {
                return;
            }
        }
        for (role, _) in meaning.roles() {
            let Some(value) = attached.take().or_else(|| self.rest.split_off_first().cloned()) else {
                return;
            };
            self.match_patterns(&format!("{flag}={}", value.text), true);
            if role == Role::Depth && matches!(value.text.as_str(), "0" | "1") {
                self.reading.traits.push(Trait::Shallow);
            }
            let rest = if role == Role::Command { std::mem::take(&mut self.rest) } else { &[] };
            self.reading.push(role, &[&[value], rest].concat(), false);
        }
    }

    /// Handles the operand that `words` starts with.
    fn operand(&mut self, words: &[Argument]) {
        let text = &words[0].text;
        if self.operands.is_empty()
            && self.reading.entry.has_subcommands()
            && let Some(entry) = Entry::find(&format!("{}/{text}", self.reading.entry.name))
        {
            self.reading.entry = entry;
            return self.reading.traits.extend(entry.operands.traits());
        }
        self.match_patterns(text, false);
        let role = self.roles().get(self.operands.len()).map(|(role, _)| *role);
        let role = match role.filter(|_| !self.reading.has(Trait::Inert)) {
            Some(Role::Script) if self.reading.has(Trait::Inline) => Role::Shell,
            Some(role @ (Role::Command | Role::Script)) => role,
            _ => {
                self.operands.push(self.reading.uses.len());
                return self.reading.push(Role::Text, &words[..1], true);
            }
        };
        self.rest = &[];
        self.reading.push(role, words, true);
    }

    fn roles(&self) -> Vec<(Role, bool)> {
        let skipped = usize::from(self.reading.has(Trait::NoFirst));
        let mut roles: Vec<_> = self.reading.entry.operands.roles().skip(skipped).collect();
        if self.reading.has(Trait::NoLast) {
            roles.pop();
        }
        roles
    }

    fn finish(mut self) -> Reading {
        let roles = if self.reading.has(Trait::Inert) { Vec::new() } else { self.roles() };
        let repeated = roles.iter().position(|(_, repeats)| *repeats);
        let count = self.operands.len();
        for (position, index) in self.operands.into_iter().enumerate() {
            // The roles after the one that repeats are counted from the end, and leave it at least one operand.
            let slot = match repeated {
                Some(repeated) if position > repeated => {
                    (roles.len() + position).saturating_sub(count).max(repeated)
                }
                _ => position,
            };
            self.reading.uses[index].role = roles.get(slot).map_or(Role::Text, |(role, _)| *role);
        }
        // A destination is worked out from its sources, so it comes after them.
        self.reading.uses.sort_by_key(|used| used.role == Role::Into);
        if self.reading.has(Trait::Downloads) {
            // The folder for a download holds wherever it is given.
            self.reading.uses.sort_by_key(|used| used.role != Role::Folder);
        }
        self.reading
    }
}
