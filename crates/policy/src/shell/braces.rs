//! Brace expansion.

use super::syntax::{Part, Word};
use crate::limits;

#[derive(Clone, Copy, PartialEq)]
enum Atom<'a> {
    Character(char),
    Part(&'a Part),
}

pub fn may_expand(word: &[Part]) -> bool {
    let has = |needle| word.iter().any(|part| matches!(part, Part::Bare(text) if text.contains(needle)));
    has("{") && (has(",") || has(".."))
}

/// Returns the words that `word` stands for, or nothing if they are too many or too long.
pub fn expand(word: &[Part]) -> Option<Vec<Word>> {
    if size(word) > limits::PATH_BYTES {
        return None;
    }
    let mut atoms = Vec::new();
    for part in word {
        match part {
            Part::Bare(text) => atoms.extend(text.chars().map(Atom::Character)),
            other => atoms.push(Atom::Part(other)),
        }
    }
    let (mut waiting, mut words, mut work) = (vec![atoms], Vec::new(), 0);
    while let Some(atoms) = waiting.pop() {
        work += atoms.len();
        match first_group(&atoms) {
            Some((open, close, choices)) => {
                let filled =
                    choices.iter().rev().map(|choice| [&atoms[..open], choice, &atoms[close + 1..]].concat());
                waiting.extend(filled.take(limits::BRACE_WORDS + 1));
            }
            None => words.push(assemble(&atoms)),
        }
        if words.len() + waiting.len() > limits::BRACE_WORDS || work > limits::BRACE_WORDS * 256 {
            return None;
        }
    }
    Some(words)
}

pub fn size(word: &[Part]) -> usize {
    let sizes = word.iter().map(|part| match part {
        Part::Bare(text) | Part::Quoted(text) | Part::Expansion { source: text, .. } => text.len(),
        Part::DoubleQuoted(parts) => size(parts),
        Part::Array(words) => words.iter().map(|word| size(word)).sum(),
    });
    sizes.sum::<usize>() + word.len()
}

/// Returns where the first pair of braces to close with choices in it opens and closes, and the choices.
fn first_group<'a>(atoms: &[Atom<'a>]) -> Option<(usize, usize, Vec<Vec<Atom<'a>>>)> {
    let mut open: Vec<Vec<usize>> = Vec::new();
    for (index, atom) in atoms.iter().enumerate() {
        match atom {
            Atom::Character('{') => open.push(vec![index]),
            Atom::Character(',') => open.last_mut().into_iter().for_each(|marks| marks.push(index)),
            Atom::Character('}') => {
                let Some(mut marks) = open.pop() else { continue };
                marks.push(index);
                let choices: Vec<_> = marks.windows(2).map(|pair| &atoms[pair[0] + 1..pair[1]]).collect();
                let choices = match choices[..] {
                    [only] => range(only),
                    _ => Some(choices.into_iter().map(Vec::from).collect()),
                };
                if let Some(choices) = choices {
                    return Some((marks[0], index, choices));
                }
            }
            _ => {}
        }
    }
    None
}

fn range<'a>(atoms: &[Atom]) -> Option<Vec<Vec<Atom<'a>>>> {
    let [Part::Bare(text)] = &assemble(&atoms[..atoms.len().min(64)])[..] else { return None };
    let mut bounds = text.split("..");
    let (first, last) = (bounds.next()?, bounds.next()?);
    let step = bounds.next().map_or(Some(1), |step| step.parse::<i32>().ok())?.unsigned_abs().max(1);
    let between = |from: i64, to: i64| {
        let offsets = (0..=(to - from).abs()).step_by(step as usize).take(limits::RANGE_ITEMS);
        offsets.map(move |offset| from + offset * (to - from).signum())
    };
    let items: Vec<String> =
        match (first.parse::<i32>(), last.parse::<i32>(), first.as_bytes(), last.as_bytes()) {
            (Ok(from), Ok(to), ..) => {
                let width = if first.len() > 1 && first.starts_with('0') { first.len() } else { 0 };
                between(from.into(), to.into()).map(|number| format!("{number:0width$}")).collect()
            }
            (.., &[from], &[to]) if from.is_ascii_alphabetic() && to.is_ascii_alphabetic() => {
                between(from.into(), to.into()).map(|code| char::from(code as u8).into()).collect()
            }
            _ => return None,
        };
    Some(items.iter().map(|item| item.chars().map(Atom::Character).collect()).collect())
}

fn assemble(atoms: &[Atom]) -> Word {
    let mut word = Word::new();
    for atom in atoms {
        match (atom, word.last_mut()) {
            (Atom::Character(character), Some(Part::Bare(text))) => text.push(*character),
            (Atom::Character(character), _) => word.push(Part::Bare(character.to_string())),
            (Atom::Part(part), _) => word.push((*part).clone()),
        }
    }
    word
}
