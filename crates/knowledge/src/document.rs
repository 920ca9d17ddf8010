//! A rule file: its routes, its rules, and the plain guidance around them.

mod markdown;
mod routes;
mod rule;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};

use jarvis_model::Problem;
use jarvis_model::copy::Stamp;
use markdown::{Line, LineKind};
pub use routes::Glob;
pub(crate) use routes::{PathRoute, Routes, Trigger};
pub use rule::{Field, Rule};
use schemars::JsonSchema;
use serde::Serialize;

use jarvis_model::front_matter;

/// One parsed rule file.
#[derive(Debug)]
pub struct Document {
    pub file: PathBuf,
    /// The scope that holds it, or `module:NAME`.
    pub scope: String,
    /// Its path below its rules folder.
    pub name: String,
    pub origin: Origin,
    /// The instruction file that `jarvis import` took it from.
    pub copied_from: Option<String>,
    /// Set where the original still holds the text too.
    pub stamp: Option<Stamp>,
    /// Whether that file is one person's, and no part of the repository.
    pub is_local: bool,
    pub(crate) routes: Routes,
    pub rules: Vec<Rule>,
    /// All text outside any rule.
    pub guidance: String,
    pub guidance_line: usize,
    pub problems: Vec<Problem>,
    /// Changes with its text.
    pub(crate) fingerprint: u64,
}

/// How much of a document is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Depth {
    Routes,
    Rules,
}

/// Who wrote a document.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Owner,
    Module,
    /// Anyone who can commit to the project's repository.
    Repository,
}

impl Document {
    /// Returns a text that changes exactly when its routes do.
    pub fn routing(&self) -> String {
        let paths: Vec<_> = self.routes.paths.iter().map(|route| (route.excludes, &route.text)).collect();
        let topics = self.routes.topics.iter().map(|topic| (&topic.name, &topic.commands, &topic.words));
        format!("{paths:?}{:?}", Vec::from_iter(topics))
    }

    /// Returns the name that an include, or `jarvis rule show`, knows this document by.
    pub fn address(&self) -> String {
        format!("{}:{}", self.scope, self.name)
    }

    pub fn paths(&self) -> Vec<String> {
        self.routes.paths.iter().map(|route| route.text.clone()).collect()
    }

    /// Returns its `paths` as plain globs, without braces and each from the top of its source.
    pub fn globs(&self) -> Vec<Glob> {
        self.routes.paths.iter().flat_map(PathRoute::globs).collect()
    }

    pub fn description(&self) -> Option<&str> {
        self.routes.description.as_deref()
    }

    pub fn topics(&self) -> Vec<String> {
        self.routes.topics.iter().map(|topic| topic.name.clone()).collect()
    }

    /// Returns whether `name` is this document's, with or without `.md` and in any letter case.
    pub fn is_named(&self, name: &str) -> bool {
        let (own, name) = (self.name.to_lowercase(), name.to_lowercase());
        own == name || own.rsplit_once('.').is_some_and(|(stem, _)| stem == name)
    }

    /// Parses a rule file. One whose routes cannot be read holds nothing, rather than applying everywhere.
    pub(crate) fn parse(file: &Path, text: &str) -> Self {
        Self::parse_to(Depth::Rules, file, text)
    }

    pub(crate) fn parse_to(depth: Depth, file: &Path, text: &str) -> Self {
        let fingerprint = BuildHasherDefault::<DefaultHasher>::default().hash_one(text);
        let mut document = Self { fingerprint, ..Self::empty(file) };
        // An old Mac's line end is one byte too, so offsets into the file still hold.
        let text: Cow<str> = if text.contains('\n') { text.into() } else { text.replace('\r', "\n").into() };
        match front_matter::split(file, &text) {
            Ok((matter, body_start)) => {
                let from =
                    matter.iter().find(|entry| entry.key == "from").and_then(|entry| entry.value.as_str());
                document.copied_from = from.and_then(front_matter::unquote);
                document.is_local = matter.iter().any(|entry| entry.key == "local");
                document.routes = Routes::read(file, &matter, &mut document.problems);
                if depth == Depth::Rules && !document.problems.iter().any(Problem::is_error) {
                    document.stamp = Stamp::read(&text, &matter);
                    let lines = markdown::lines(file, &text, body_start, &mut document.problems);
                    document.read_body(&lines);
                }
            }
            Err(problem) => document.problems.push(problem),
        }
        document
    }

    pub(crate) fn empty(file: &Path) -> Self {
        Self {
            file: file.into(),
            scope: String::new(),
            name: String::new(),
            origin: Origin::Owner,
            copied_from: None,
            stamp: None,
            is_local: false,
            routes: Routes::default(),
            rules: Vec::new(),
            guidance: String::new(),
            guidance_line: 1,
            problems: Vec::new(),
            fingerprint: 0,
        }
    }

    fn read_body(&mut self, lines: &[Line]) {
        let mut outside: Vec<&Line> = Vec::new();
        let mut rest = lines;
        while let Some(line) = rest.first() {
            if let Some(length) = rule::extent(rest) {
                self.rules.push(Rule::read(&self.file, &rest[..length], &mut self.problems));
                rest = &rest[length..];
                continue;
            }
            self.problems.extend(rule::lacks_only_an_id(&self.file, rest));
            outside.push(line);
            rest = &rest[1..];
        }
        let kept = without_bare_headings(&outside);
        self.guidance_line = kept.first().map_or(1, |line| line.number);
        self.guidance = markdown::join(kept);
    }
}

/// Drops the headings and dividers that only arranged rules, and would say nothing by themselves.
fn without_bare_headings<'a>(lines: &[&'a Line<'a>]) -> Vec<&'a Line<'a>> {
    let mut kept = Vec::new();
    // Headings of this level or deeper have no text below them. Nothing follows the end of the file.
    let mut bare_from = 1;
    for &line in lines.iter().rev() {
        match line.kind {
            LineKind::Heading(level) if level >= bare_from => continue,
            LineKind::Heading(level) => bare_from = level,
            LineKind::Divider if bare_from != usize::MAX => continue,
            LineKind::Divider | LineKind::Blank => {}
            LineKind::Text | LineKind::Code => bare_from = usize::MAX,
        }
        kept.push(line);
    }
    kept.into_iter()
        .rev()
        .skip_while(|line| matches!(line.kind, LineKind::Blank | LineKind::Divider))
        .collect()
}
