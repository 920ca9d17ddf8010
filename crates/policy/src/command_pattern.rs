//! Matching a run against a program and some arguments, as a person would write them.

use jarvis_model::Run;
use serde::{Deserialize, Serialize};

use crate::disk;
use crate::programs::{self, Argument, Entry, Role};

/// Each word may hold wildcards, and alternatives parted by `|`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommandPattern {
    program: String,
    words: Vec<String>,
}

impl CommandPattern {
    pub fn of_line(line: &str) -> Option<Self> {
        let mut words = line.split_whitespace();
        let programs: Vec<_> = words.next()?.split('|').map(programs::name).collect();
        Some(Self { program: programs.join("|"), words: words.map(String::from).collect() })
    }

    /// Adds one word, or several parted by spaces. A pattern such as `*DROP TABLE*` stays one word.
    pub fn push(&mut self, text: &str) {
        if text.starts_with('*') && text.ends_with('*') {
            self.words.push(text.into());
        } else {
            self.words.extend(text.split_whitespace().map(String::from));
        }
    }

    /// Returns the patterns that start at each of the later words.
    pub fn tails(&self) -> Vec<Self> {
        (0..self.words.len()).filter_map(|start| Self::of_line(&self.words[start..].join(" "))).collect()
    }

    /// Returns whether a run has these words first. This gives leave, so it is the strict reading.
    pub fn starts(&self, run: &Run) -> bool {
        let starts = |arguments: &[String]| {
            arguments.len() >= self.words.len()
                && self.words.iter().zip(arguments).all(|(word, given)| fits(word, given))
        };
        let after_options =
            || subcommand_places(&run.program, &run.arguments).and_then(|places| places.first().copied());
        self.names(&run.program)
            && (starts(&run.arguments) || after_options().is_some_and(|at| starts(&run.arguments[at..])))
    }

    /// Returns whether a run has these words, wherever the program would take them.
    pub fn occurs_in(&self, run: &Run) -> bool {
        if self.names(&run.program) && self.has_words(&run.program, &run.arguments) {
            return true;
        }
        // `bash deploy.sh` runs `deploy.sh`.
        if !run.arguments.iter().take(16).any(|argument| self.names(programs::name(argument))) {
            return false;
        }
        let reading = read(&run.program, &run.arguments);
        reading.uses.iter().filter(|used| used.role == Role::Script).any(|script| {
            let words: Vec<_> = script.words.iter().map(|word| word.text.clone()).collect();
            words.split_first().is_some_and(|(file, rest)| {
                self.names(programs::name(file)) && self.has_words(programs::name(file), rest)
            })
        })
    }

    fn names(&self, program: &str) -> bool {
        // A version in the name, as in `python3.12` or `vercel@latest`, makes no other program.
        let unversioned = program.split('@').next().unwrap_or(program);
        let minor = unversioned.trim_end_matches(|last: char| last.is_ascii_digit() || last == '.');
        let major =
            unversioned.split_once('.').filter(|_| minor != unversioned).map_or(minor, |(major, _)| major);
        [program, unversioned, major, minor].iter().any(|name| fits(&self.program, name))
    }

    fn has_words(&self, program: &str, arguments: &[String]) -> bool {
        if self.words.is_empty() {
            return true;
        }
        let entry = read(program, arguments).entry;
        let options = &arguments[..arguments.iter().position(|word| word == "--").unwrap_or(arguments.len())];
        let mut next = 0;
        self.words.iter().enumerate().all(|(index, word)| {
            if is_option(word) {
                return word.split('|').any(|option| has_option(options, option, &entry));
            }
            if index > 0 && is_option(&self.words[index - 1]) {
                // This may be the option's value, which moves with it and may be glued to it.
                let value =
                    |given: &String| given.split_once('=').is_some_and(|(_, value)| fits(word, value));
                return arguments.iter().any(|given| fits(word, given) || (is_option(given) && value(given)));
            }
            let is_subcommand =
                index == 0 && word.chars().all(|letter| letter.is_alphanumeric() || "-_:|".contains(letter));
            let places = is_subcommand.then(|| subcommand_places(program, arguments)).flatten();
            let mut places = places.unwrap_or_else(|| (next..arguments.len()).collect()).into_iter();
            places.find(|&at| fits(word, &arguments[at])).map(|at| next = at + 1).is_some()
        })
    }
}

fn read(program: &str, arguments: &[String]) -> programs::Reading {
    programs::read(program, &arguments.iter().map(Argument::known).collect::<Vec<_>>())
}

/// Returns where the subcommand may be, if the program is known to have one.
///
/// There are several places after an option that we do not know, since the next word may be its value.
fn subcommand_places(program: &str, arguments: &[String]) -> Option<Vec<usize>> {
    let entry = Entry::of_program(program).filter(Entry::has_subcommands)?;
    let (mut places, mut values_left, mut may_be_value) = (Vec::new(), 0, false);
    for (index, word) in arguments.iter().enumerate() {
        if values_left > 0 {
            values_left -= 1;
        } else if is_option(word) || word.starts_with('+') {
            let meaning = entry.option(word);
            values_left = meaning.map_or(0, |meaning| meaning.roles().count());
            may_be_value = meaning.is_none() && is_option(word) && !word.contains('=');
        } else {
            places.push(index);
            if !std::mem::take(&mut may_be_value) {
                break;
            }
        }
    }
    Some(places)
}

fn has_option(arguments: &[String], option: &str, entry: &Entry) -> bool {
    let is_given = |option: &str| {
        let letter = option.strip_prefix('-').filter(|letter| letter.len() == 1);
        arguments.iter().filter(|given| is_option(given)).any(|given| {
            fits(option, given)
                || given.split_once('=').is_some_and(|(name, _)| fits(option, name))
                || letter.is_some_and(|letter| letters(given).is_some_and(|letters| letters.contains(letter)))
        })
    };
    let has = |option: &str| is_given(option) || entry.synonyms(option).any(is_given);
    let is_apart = |(name, value): (&str, &str)| {
        arguments.windows(2).any(|pair| pair[0] == name && fits(value, &pair[1]))
    };
    has(option)
        || option.split_once('=').is_some_and(is_apart)
        || letters(option).is_some_and(|letters| letters.chars().all(|letter| has(&format!("-{letter}"))))
}

/// Returns the letters in a row of short options such as `-rf`.
fn letters(word: &str) -> Option<&str> {
    word.strip_prefix('-')
        .filter(|rest| (1..=5).contains(&rest.len()) && rest.bytes().all(|byte| byte.is_ascii_alphabetic()))
}

fn is_option(word: &str) -> bool {
    word.len() > 1 && word.starts_with('-')
}

fn fits(pattern: &str, word: &str) -> bool {
    pattern
        .split('|')
        .any(|choice| choice == word || (disk::has_wildcard(choice) && disk::wildcard(choice).matches(word)))
}
