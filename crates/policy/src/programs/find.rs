//! Reading the command line of `find`, which is an expression and fits no table.

use super::{Argument, Entry, Reading, Role, Trait, substituted};

/// How many starting points, and how many names, the commands of `-exec` are followed for.
const FOLLOWED: usize = 16;
/// The tests that pick some files and leave others, apart from those of the name.
const FILTERS: &str = "-path -ipath -wholename -regex -iregex -empty -size -newer -newermt -mtime -mmin -atime -ctime \
    -user -perm -lname -xtype -inum -samefile";

pub fn read(arguments: &[Argument]) -> Reading {
    let mut reading =
        Reading { entry: Entry::UNKNOWN, uses: Vec::new(), traits: vec![Trait::Recursive, Trait::Blind] };
    let is_leading = |argument: &&Argument| {
        matches!(argument.text.as_str(), "-H" | "-L" | "-P" | "-E" | "-x" | "-s" | "--")
    };
    let is_root = |argument: &&Argument| !argument.text.starts_with(['-', '(', '!']);
    let after_options = &arguments[arguments.iter().take_while(is_leading).count()..];
    let (roots, mut rest) = after_options.split_at(after_options.iter().take_while(is_root).count());
    let here = [Argument::known(".")];
    let roots = if roots.is_empty() { &here } else { roots };
    roots.chunks(1).for_each(|root| reading.push(Role::Read, root, true));
    if arguments.iter().any(|argument| matches!(argument.text.as_str(), "-L" | "-follow")) {
        reading.traits.push(Trait::Follows);
    }
    let found = found(roots, rest);
    let (mut is_shallow, mut acts) = (false, false);
    while let Some(primary) = rest.split_off_first() {
        let value = &rest[..rest.len().min(1)];
        match primary.text.as_str() {
            "-maxdepth" => is_shallow = value.iter().any(|depth| matches!(depth.text.as_str(), "0" | "1")),
            "-newer" | "-anewer" | "-cnewer" | "-samefile" | "-files0-from" => {
                reading.push(Role::Read, value, false)
            }
            "-fprint" | "-fprint0" | "-fprintf" | "-fls" => reading.push(Role::Write, value, false),
            "-delete" => found.chunks(1).for_each(|found| reading.push(Role::Delete, found, true)),
            "-exec" | "-execdir" | "-ok" | "-okdir" => {
                let length = rest.iter().take_while(|word| !matches!(word.text.as_str(), ";" | "+")).count();
                for found in found.iter().take(FOLLOWED) {
                    reading.push(Role::Command, &substituted(&rest[..length], "{}", found), true);
                }
                (rest, acts) = (&rest[length..], true);
            }
            _ => {}
        }
    }
    found.chunks(1).for_each(|found| reading.push(Role::Placeholder, found, false));
    // A command may go further into what a shallow search hands it.
    reading.traits.extend((is_shallow && !acts).then_some(Trait::Shallow));
    reading
}

/// Returns stand-ins for what is found: `root/{}` for all, `root/{}/NAME` by name, and `root/{}/{}` for some.
fn found(roots: &[Argument], expression: &[Argument]) -> Vec<Argument> {
    let word = |index: usize| expression.get(index).map_or("", |word| word.text.as_str());
    let picks = |&index: &usize| {
        let is_negated = index > 0 && matches!(word(index - 1), "!" | "-not");
        let after = index + 2 + usize::from(word(index + 2) == ")");
        !is_negated && (word(after), word(after + 1)) != ("-prune", "-o")
    };
    let tests = || (0..expression.len()).filter(picks);
    let names = tests().filter(|&index| matches!(word(index), "-name" | "-iname") && word(index + 1) != "*");
    let mut tails: Vec<_> = names.take(FOLLOWED).map(|index| format!("/{{}}/{}", word(index + 1))).collect();
    if tails.is_empty() {
        let is_filtered = tests().any(|index| FILTERS.split(' ').any(|filter| filter == word(index)));
        tails.push(if is_filtered { "/{}/{}" } else { "/{}" }.into());
    }
    let below = |root: &Argument, tail: &str| {
        let mut found = root.clone();
        found.append(tail, Some(1));
        found
    };
    tails.iter().flat_map(|tail| roots.iter().map(move |root| below(root, tail))).collect()
}
