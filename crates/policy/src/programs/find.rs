//! Reading the command line of `find`, which is an expression and fits no table.

use super::{Argument, Reading, Role, Trait, substituted};

/// How many of the starting points the commands of `-exec` are followed for.
const FOLLOWED_ROOTS: usize = 16;

pub fn read(arguments: &[Argument]) -> Reading {
    let mut reading = Reading { uses: Vec::new(), traits: vec![Trait::Recursive] };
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
    let (mut is_shallow, mut acts) = (false, false);
    while let Some(primary) = rest.split_off_first() {
        let value = &rest[..rest.len().min(1)];
        match primary.text.as_str() {
            "-maxdepth" => is_shallow = value.iter().any(|depth| matches!(depth.text.as_str(), "0" | "1")),
            "-newer" | "-anewer" | "-cnewer" | "-samefile" | "-files0-from" => {
                reading.push(Role::Read, value, false)
            }
            "-fprint" | "-fprint0" | "-fprintf" | "-fls" => reading.push(Role::Write, value, false),
            "-delete" => roots.iter().for_each(|root| reading.push(Role::Delete, &[found_below(root)], true)),
            "-exec" | "-execdir" | "-ok" | "-okdir" => {
                let length = rest.iter().take_while(|word| !matches!(word.text.as_str(), ";" | "+")).count();
                for root in roots.iter().take(FOLLOWED_ROOTS) {
                    reading.push(
                        Role::Command,
                        &substituted(&rest[..length], "{}", &found_below(root)),
                        true,
                    );
                }
                (rest, acts) = (&rest[length..], true);
            }
            _ => {}
        }
    }
    // A command may go further into what a shallow search hands it.
    reading.traits.extend((is_shallow && !acts).then_some(Trait::Shallow));
    reading
}

/// Returns a stand-in for whatever is found below `root`.
fn found_below(root: &Argument) -> Argument {
    let mut found = root.clone();
    found.append("/{}", Some(1));
    found
}
