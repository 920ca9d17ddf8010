//! One instruction file: its text, and where it applies.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use jarvis_model::front_matter::{self, Entry};
use jarvis_model::marked::{self, Block, Unclosed};
use jarvis_model::text::one_line;
use jarvis_model::{Problem, prose};
use serde_json::Value;

use crate::{Account, slug};

/// A line that keeps its section on at start.
pub const KEEP: &str = "<!-- jarvis:keep -->";

#[derive(Debug)]
pub struct Source {
    /// With its symlinks followed.
    pub file: PathBuf,
    pub name: String,
    pub kind: Kind,
    pub text: String,
    pub matter: Vec<Entry>,
    pub body_start: usize,
    pub route: Route,
    /// Whether it is one person's: git ignores it, it is under their home, or only such files import it.
    pub is_local: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// `CLAUDE.md`, `AGENTS.md` and their kin.
    Main,
    ClaudeRule,
    /// A rule of Cursor's or Copilot's, which applies only as its front matter says.
    OtherRule,
    /// A document that another file imports, or that an index names.
    Linked,
    Subagent,
}

/// Where text applies. The default is everywhere.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Route {
    pub paths: Vec<String>,
    pub topic: Option<String>,
    pub words: Vec<String>,
    pub description: Option<String>,
}

impl Source {
    /// `folder` is the route of the place that the file was found in.
    pub fn parse(
        file: PathBuf,
        name: String,
        kind: Kind,
        text: String,
        folder: &Route,
    ) -> Result<Self, Problem> {
        for block in Block::ALL {
            block.find(&text).map_err(|Unclosed(line)| {
                Problem::error(
                    "unclosed-block",
                    &file,
                    line,
                    "this block of Jarvis's is never closed",
                    format!("end it with `{}`", block.end()),
                )
            })?;
        }
        let unmarked = (Vec::new(), text.len() - text.trim_start_matches('\u{feff}').len());
        let (matter, body_start) = match kind {
            Kind::Subagent if has_extension(&file, &["toml"]) => unmarked,
            // No agent reads routes from these, so a faulty start is only text.
            Kind::Main | Kind::Linked => front_matter::split(&file, &text).unwrap_or(unmarked),
            Kind::ClaudeRule | Kind::OtherRule | Kind::Subagent => front_matter::split(&file, &text)?,
        };
        let mut source =
            Self { file, name, kind, text, matter, body_start, route: folder.clone(), is_local: false };
        if matches!(kind, Kind::ClaudeRule | Kind::OtherRule) {
            source.route = source.own_route(folder)?;
        }
        Ok(source)
    }

    pub fn value(&self, key: &str) -> Option<&Value> {
        self.matter.iter().find(|entry| entry.key == key).map(|entry| &entry.value)
    }

    pub fn scalar(&self, key: &str) -> Option<String> {
        let text = self.value(key)?.as_str()?;
        Some(one_line(&front_matter::unquote(text).unwrap_or_else(|| text.into())))
            .filter(|text| !text.is_empty())
    }

    /// Returns the text below the front matter, without what Jarvis wrote.
    pub fn body(&self) -> String {
        let body = if marked::is_generated(&self.text) {
            String::new()
        } else {
            marked::own_text(&self.text[self.body_start..])
        };
        body.split_inclusive('\n').filter(|line| line.trim() != KEEP).collect()
    }

    pub fn stem(&self) -> String {
        let name = self.file.file_name().unwrap_or_default().to_string_lossy();
        name.trim_start_matches('.').split('.').next().unwrap_or_default().into()
    }

    /// Returns its first heading, or else its name.
    pub fn title(&self) -> String {
        let body = self.body();
        let first = prose::blocks(&body).into_iter().find(|block| block.kind != prose::BlockKind::Silent);
        first.filter(prose::Block::is_heading).map_or_else(|| self.stem(), |heading| heading.wording(&body))
    }

    /// Returns the account of a file whose whole body is imported.
    pub fn account(&self) -> Account {
        let (lines, imported) = (self.text.lines().count(), filled_lines(&self.body()));
        let front_matter = filled_lines(&self.text[..self.body_start]);
        let blank = lines - filled_lines(&self.text);
        Account {
            file: self.file.clone(),
            paths: self.route.paths.clone(),
            topics: self.route.topic.iter().cloned().collect(),
            generated: lines.saturating_sub(imported + front_matter + blank),
            lines,
            imported,
            front_matter,
            blank,
            ..Account::default()
        }
    }

    fn own_route(&self, folder: &Route) -> Result<Route, Problem> {
        let is_always = self.scalar("alwaysapply").is_some_and(|flag| flag.eq_ignore_ascii_case("true"));
        let mut globs = Vec::new();
        for key in ["paths", "globs", "applyto"] {
            let Some(entry) = self.matter.iter().find(|entry| entry.key == key && globs.is_empty()) else {
                continue;
            };
            let found = front_matter::texts(&entry.value).map_err(|reason| {
                Problem::error(
                    "front-matter",
                    &self.file,
                    entry.line,
                    format!("`{key}` cannot be read: {reason}"),
                    "write a list, as in [\"web/**\"]",
                )
            })?;
            globs.extend(found.into_iter().filter(|_| key == "paths" || !is_always));
        }
        let description = self.scalar("description");
        if is_always && globs.is_empty()
            || globs.iter().any(|glob| ["**", "**/*", "*"].contains(&glob.as_str()))
        {
            return Ok(Route { description, ..folder.clone() });
        }
        Ok(match (globs.is_empty(), self.kind) {
            (true, Kind::ClaudeRule) => Route { description, ..folder.clone() },
            // Cursor and Copilot offer such a rule by its description, or wait to be asked for it.
            (true, _) => Route {
                description: description.or_else(|| Some(self.title())),
                ..Route::topic(&self.stem())
            },
            (false, _) => Route {
                paths: globs.iter().map(|glob| folder.narrowed(glob)).collect(),
                description,
                ..Route::default()
            },
        })
    }
}

impl Route {
    pub fn folder(relative: &str) -> Self {
        Self {
            paths: (!relative.is_empty()).then(|| format!("{relative}/**")).into_iter().collect(),
            ..Self::default()
        }
    }

    pub fn topic(title: &str) -> Self {
        let description = Some(one_line(title));
        Self {
            topic: Some(slug(title, 32)),
            words: crate::placement::trigger_words(title),
            description,
            paths: Vec::new(),
        }
    }

    pub fn is_general(&self) -> bool {
        self.paths.is_empty() && self.topic.is_none()
    }

    /// Returns whether text with this route is sent wherever text with `other` is.
    pub fn covers(&self, other: &Self) -> bool {
        let holds = |path: &String| {
            let is_above =
                |own: &String| own.strip_suffix("**").is_some_and(|folder| path.starts_with(folder));
            self.paths.iter().any(|own| own == path || is_above(own))
        };
        let has_exceptions = self.paths.iter().any(|path| path.starts_with('!'));
        let has_topic = other.topic.is_none() || other.topic == self.topic;
        self.is_general()
            || (!other.is_general() && !has_exceptions && has_topic && other.paths.iter().all(holds))
    }

    /// Takes in another place that the same text is found in.
    pub fn widen(&mut self, other: &Self) {
        if other.covers(self) {
            *self = other.clone();
        } else if !self.covers(other) {
            self.paths.extend(
                other.paths.iter().filter(|path| !self.paths.contains(path)).cloned().collect::<Vec<_>>(),
            );
            if self.topic.is_none() {
                (self.topic, self.words) = (other.topic.clone(), other.words.clone());
            }
        }
    }

    /// Returns the lines of front matter that say this.
    pub fn front_matter(&self) -> String {
        let mut text = String::new();
        for (key, items) in
            [("paths", self.paths.as_slice()), ("topics", self.topic.as_slice()), ("words", &self.words)]
        {
            let items: Vec<_> = items.iter().map(|item| quoted(item)).collect();
            if !items.is_empty() {
                let _ = writeln!(text, "{key}: [{}]", items.join(", "));
            }
        }
        self.description
            .iter()
            .fold(text, |text, description| format!("{text}description: {}\n", quoted(description)))
    }

    /// Returns a pattern of a rule in this folder, as counted from the top.
    fn narrowed(&self, glob: &str) -> String {
        let Some(folder) = self.paths.first().and_then(|path| path.strip_suffix("**")) else {
            return glob.into();
        };
        let (negation, glob) = glob.strip_prefix('!').map_or(("", glob), |glob| ("!", glob));
        format!(
            "{negation}{folder}{}{}",
            if glob.contains('/') { "" } else { "**/" },
            glob.trim_start_matches('/')
        )
    }
}

pub fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

pub fn filled_lines(text: &str) -> usize {
    text.lines().filter(|line| !line.trim_start_matches('\u{feff}').trim().is_empty()).count()
}

pub fn is_document(file: &Path) -> bool {
    has_extension(file, &["md", "mdc", "mdx", "markdown", "txt"])
}

pub fn has_extension(file: &Path, extensions: &[&str]) -> bool {
    file.extension().is_some_and(|own| extensions.iter().any(|extension| own.eq_ignore_ascii_case(extension)))
}
