//! The paths and topics that bring a document in.

use std::path::Path;

use glob::{MatchOptions, Pattern};
use jarvis_model::{Problem, Run};
use serde_json::Value;

use jarvis_model::front_matter::{Entry, texts, unquote};

const MAX_BRACE_ALTERNATIVES: usize = 256;
const MAX_PATTERN_BYTES: usize = 1024;
const MATCHING: MatchOptions = MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: false,
};

#[derive(Debug, Default)]
pub(crate) struct Routes {
    pub paths: Vec<PathRoute>,
    pub paths_line: usize,
    pub topics: Vec<Trigger>,
    pub description: Option<String>,
}

/// A topic's name, and what brings it in.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Trigger {
    pub name: String,
    pub commands: Vec<String>,
    pub words: Vec<String>,
}

/// One pattern of `paths`, which matches as a line of `.gitignore` does, with braces added.
#[derive(Debug)]
pub(crate) struct PathRoute {
    pub text: String,
    pub excludes: bool,
    alternatives: Vec<Pattern>,
}

/// One alternative of a pattern. It matches the top of whatever it covers.
#[derive(Debug)]
pub struct Glob {
    pub pattern: String,
    pub excludes: bool,
    /// Whether it was written as a folder, as in `web/` or `web/**`.
    pub is_folder: bool,
}

impl Routes {
    pub(super) fn read(file: &Path, matter: &[Entry], problems: &mut Vec<Problem>) -> Self {
        let mut routes = Self::default();
        let mut shared = Trigger::default();
        let mut trigger_line = 1;
        for Entry { key, value, line } in matter {
            let outcome = match key.as_str() {
                "paths" | "path" | "globs" => {
                    routes.paths_line = *line;
                    texts(value)
                        .and_then(|texts| texts.iter().map(|text| PathRoute::new(text)).collect())
                        .map(|paths: Vec<_>| routes.paths.extend(paths))
                }
                "topics" | "topic" => topics(value).map(|topics| routes.topics.extend(topics)),
                "commands" | "words" | "keywords" => {
                    trigger_line = *line;
                    shared.set(key, value)
                }
                "description" => {
                    routes.description =
                        value.as_str().map(|text| unquote(text).unwrap_or_else(|| text.into()));
                    Ok(())
                }
                "title" | "name" | "tags" | "from" | "imported" | "local" => Ok(()),
                _ => {
                    let cure = "remove it, or use one of: paths, topics, commands, words, description";
                    problems.push(Problem::warning(
                        "unknown-key",
                        file,
                        *line,
                        format!("`{key}` routes nothing"),
                        cure,
                    ));
                    Ok(())
                }
            };
            if let Err(reason) = outcome {
                let message = format!("`{key}` cannot be read ({reason}), so nothing in this file is sent");
                let cure = format!("write a list, as in `{key}: [\"one\", \"two\"]`");
                problems.push(Problem::error("front-matter", file, *line, message, cure));
            }
        }
        if routes.topics.is_empty() && shared != Trigger::default() {
            let message = "`commands` and `words` bring in a topic, and this file names none";
            problems.push(Problem::warning(
                "unknown-key",
                file,
                trigger_line,
                message,
                "add `topics: [NAME]`",
            ));
        }
        for topic in &mut routes.topics {
            topic.commands.extend_from_slice(&shared.commands);
            topic.words.extend_from_slice(&shared.words);
        }
        routes
    }

    /// Returns whether the document applies to its whole scope.
    pub fn is_general(&self) -> bool {
        self.paths.is_empty() && self.topics.is_empty()
    }

    /// Returns the pattern that brings the document in for a path. A later exclusion takes it out again.
    pub fn path_match(&self, relative: &str) -> Option<&PathRoute> {
        let last = self.paths.iter().rfind(|route| route.matches(relative));
        let only_exclusions = self.paths.iter().all(|route| route.excludes);
        match last {
            Some(route) => (!route.excludes).then_some(route),
            None => self.paths.first().filter(|_| only_exclusions),
        }
    }
}

/// Reads names, `{name: …, commands: …}` tables, or a table from name to triggers.
fn topics(value: &Value) -> Result<Vec<Trigger>, String> {
    let named = |name: &str, details: &Value| {
        let mut topic = Trigger { name: name.trim().to_lowercase(), ..Trigger::default() };
        match details {
            Value::Object(details) => details.iter().try_for_each(|(key, value)| topic.set(key, value))?,
            words => topic.set("words", words)?,
        }
        Ok(topic)
    };
    match value {
        Value::Array(items) => Ok(items.iter().map(topics).collect::<Result<Vec<_>, _>>()?.concat()),
        Value::Object(table) => match table.get("name").and_then(Value::as_str) {
            Some(name) => Ok(vec![named(name, value)?]),
            None => table.iter().map(|(name, details)| named(name, details)).collect(),
        },
        scalar => texts(scalar)?.iter().map(|name| named(name, &Value::Null)).collect(),
    }
}

impl Trigger {
    fn set(&mut self, key: &str, value: &Value) -> Result<(), String> {
        match key.to_lowercase().as_str() {
            "commands" => self.commands.extend(texts(value)?),
            "words" | "keywords" => self.words.extend(texts(value)?),
            "name" => {}
            other => return Err(format!("a topic has `commands` and `words`, but no `{other}`")),
        }
        Ok(())
    }

    /// Returns whether a prompt, in lowercase, holds one of the words. With none listed, the name is the word.
    pub fn is_in_prompt(&self, prompt: &str) -> bool {
        let words = if self.words.is_empty() { std::slice::from_ref(&self.name) } else { &self.words };
        words.iter().any(|word| holds_word(prompt, &word.to_lowercase()))
    }

    /// Returns whether a run is one of the commands: its program, then its words in order.
    pub fn is_run(&self, run: &Run) -> bool {
        self.commands.iter().any(|command| {
            let mut words = command.split_whitespace();
            let program = words.next().and_then(|program| program.rsplit('/').next());
            let mut arguments = run.arguments.iter();
            let is_like = |word: &str, argument: &str| {
                word == argument || Pattern::new(word).is_ok_and(|pattern| pattern.matches(argument))
            };
            program == Some(&run.program)
                && words.all(|word| word == "*" || arguments.any(|argument| is_like(word, argument)))
        })
    }
}

fn holds_word(text: &str, word: &str) -> bool {
    // Chinese, Japanese and Thai put no space between words, so their letters mark no border.
    let is_spaced = |character: char| {
        character.is_alphanumeric() && !matches!(character, '\u{e00}'..='\u{eff}' | '\u{3000}'..='\u{d7ff}')
    };
    text.match_indices(word).any(|(at, _)| {
        let joined_before = word.starts_with(is_spaced) && text[..at].ends_with(is_spaced);
        let joined_after = word.ends_with(is_spaced) && text[at + word.len()..].starts_with(is_spaced);
        !joined_before && !joined_after
    })
}

impl PathRoute {
    pub fn new(text: &str) -> Result<Self, String> {
        if text.len() > MAX_PATTERN_BYTES {
            return Err(format!("a pattern is longer than {MAX_PATTERN_BYTES} bytes"));
        }
        let body = text.strip_prefix('!').unwrap_or(text).replace('\\', "/");
        let mut alternatives = Vec::new();
        for alternative in expand_braces(&body)? {
            let glob = normalise(&alternative);
            alternatives.push(Pattern::new(&glob).map_err(|error| format!("`{text}`: {}", error.msg))?);
            // Web frameworks name folders `[id]`.
            if glob.contains('[') {
                alternatives.extend(Pattern::new(&glob.replace('[', "[[]")));
            }
        }
        Ok(Self { text: text.into(), excludes: text.starts_with('!'), alternatives })
    }

    /// Returns whether the pattern matches a path, or a folder above it.
    pub fn matches(&self, relative: &str) -> bool {
        let ends = relative.match_indices('/').map(|(at, _)| at).chain([relative.len()]);
        ends.map(|end| &relative[..end])
            .any(|path| self.alternatives.iter().any(|pattern| pattern.matches_with(path, MATCHING)))
    }

    pub fn globs(&self) -> impl Iterator<Item = Glob> {
        let (excludes, is_folder) = (self.excludes, self.text.ends_with('/') || self.text.ends_with("/**"));
        self.alternatives.iter().map(move |glob| Glob { pattern: glob.as_str().into(), excludes, is_folder })
    }

    /// Returns, for each alternative, the part of the path that has no wildcard, and whether that is all of it.
    pub fn fixed_starts(&self) -> impl Iterator<Item = (&str, bool)> {
        self.alternatives.iter().map(Pattern::as_str).map(|glob| match glob.find(['*', '?', '[']) {
            Some(wild) => (&glob[..glob[..wild].rfind('/').unwrap_or(0)], false),
            None => (glob, true),
        })
    }
}

/// Returns a pattern as the `glob` crate takes it, matching the top of whatever it covers.
fn normalise(pattern: &str) -> String {
    let mut parts: Vec<String> = Vec::new();
    if !pattern.contains('/') && pattern != "." {
        parts.push("**".into());
    }
    for part in pattern.split('/').filter(|part| !matches!(*part, "" | ".")) {
        let mut characters: Vec<char> = part.chars().collect();
        if part != "**" {
            characters.dedup_by(|left, right| *left == '*' && *right == '*');
        }
        parts.push(characters.into_iter().collect());
    }
    while parts.pop_if(|last| last == "**").is_some() {}
    if parts.is_empty() { "*".into() } else { parts.join("/") }
}

fn expand_braces(pattern: &str) -> Result<Vec<String>, String> {
    let (mut pending, mut done) = (vec![pattern.to_owned()], Vec::new());
    while let Some(text) = pending.pop() {
        let innermost = text.find('}').and_then(|close| Some((text[..close].rfind('{')?, close)));
        match innermost {
            Some((open, close)) => pending.extend(
                text[open + 1..close]
                    .split(',')
                    .map(|choice| [&text[..open], choice.trim(), &text[close + 1..]].concat()),
            ),
            None => done.push(text),
        }
        if pending.len() + done.len() > MAX_BRACE_ALTERNATIVES {
            return Err(format!("`{pattern}` has more than {MAX_BRACE_ALTERNATIVES} alternatives"));
        }
    }
    Ok(done)
}
