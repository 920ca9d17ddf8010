//! A scope's card, `scope.toml`.

use std::fmt;
use std::path::{Path, PathBuf};

use jarvis_model::{ForgeRules, Problem, TaskRules};
use jarvis_sys::git::Checkout;
use jarvis_sys::last_good::LastGood;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CARD_FILE, CORE, Checkouts};
use crate::base::{read_listed, read_optional};
use crate::settings::{CEILING_KEY, read_ceiling};
use jarvis_model::toml_reader::{Reader, Value, is_misspelling};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Card {
    pub id: String,
    pub id_line: usize,
    pub title: Option<String>,
    pub kind: Kind,
    pub parent_id: Option<String>,
    pub parent_line: usize,
    pub personal: bool,
    pub archived: bool,
    pub sources: Vec<Source>,
    pub includes: Vec<Include>,
    /// Where new rules go, if not beside the card: `repo`, or a folder.
    pub rules_address: Option<(String, usize)>,
    pub startup_ceiling: Option<usize>,
    /// Boxed, since the hook loads every card and few have one.
    pub tasks: Option<Box<TaskRules>>,
    pub forge: Option<Box<ForgeRules>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Core,
    Group,
    Project,
}

/// A folder whose files belong to a scope.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Source {
    /// A folder that has the same address on every machine, such as `~/novel`.
    Folder(String),
    /// A folder inside a checkout, which each machine keeps where it likes.
    InRepo {
        /// The checkout's name in `config/local.toml`.
        repo: String,
        /// With `/` between its parts, and empty for the checkout's top.
        path: String,
        remote: Option<String>,
        first_commit: Option<String>,
    },
}

/// One document of another scope.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Include {
    pub scope: String,
    pub document: String,
    pub line: usize,
}

impl Card {
    pub fn blank(id: &str, kind: Kind) -> Self {
        Self {
            id: id.into(),
            id_line: 1,
            title: None,
            kind,
            parent_id: None,
            parent_line: 1,
            personal: false,
            archived: false,
            sources: Vec::new(),
            includes: Vec::new(),
            rules_address: None,
            startup_ceiling: None,
            tasks: None,
            forge: None,
        }
    }

    /// Reads a card. One that cannot be read stands as it last could, or else as a blank that keeps its children.
    pub fn read(file: &Path, last_good: &LastGood) -> (Self, Vec<Problem>) {
        let folder_name = file.parent().and_then(Path::file_name).unwrap_or_default();
        let id = folder_name.to_string_lossy().to_lowercase();
        let text = read_listed(file);
        let parsed = text
            .clone()
            .and_then(|text| Self::parse(file, &text, &id).inspect(|_| last_good.keep(file, &text)));
        parsed.unwrap_or_else(|problem| {
            let earlier = last_good.recall(file).and_then(|text| Self::parse(file, &text, &id).ok());
            let card = earlier.map_or_else(|| Self::blank(&id, Kind::Project), |(card, _)| card);
            // The slip may be in the very line that marks it personal.
            let may_be_personal = text.map_or(true, |text| text.to_lowercase().contains("personal"));
            (Self { personal: card.personal || may_be_personal, ..card }, vec![problem])
        })
    }

    /// Drops what core cannot have.
    pub fn into_core(self) -> Self {
        let Self { title, includes, rules_address, startup_ceiling, tasks, forge, .. } = self;
        Self {
            title,
            includes,
            rules_address,
            startup_ceiling,
            tasks,
            forge,
            ..Self::blank(CORE, Kind::Core)
        }
    }

    fn parse(file: &Path, text: &str, folder_name: &str) -> Result<(Self, Vec<Problem>), Problem> {
        let (reader, table) = Reader::open(file, text)?;
        let keys = [
            "format",
            "id",
            "title",
            "kind",
            "parent_id",
            "personal",
            "archived",
            "sources",
            "includes",
            "sections",
            CEILING_KEY,
            "tasks",
            "forge",
        ];
        let [
            format,
            id,
            title,
            kind,
            parent,
            personal,
            archived,
            sources,
            includes,
            sections,
            ceiling,
            tasks,
            forge,
        ] = reader.fields(&table, keys);
        reader.require_known_format(format)?;
        let line = |value: Option<&Value>| value.map_or(1, |value| reader.line(value.span()));
        let rules = reader.table(sections).and_then(|sections| reader.fields(sections, ["rules"])[0]);
        let card = Self {
            id: read_id(&reader, id).unwrap_or_else(|| folder_name.into()),
            id_line: line(id),
            title: reader.text(title),
            kind: read_kind(&reader, kind, folder_name),
            parent_id: reader.text(parent).map(|id| id.to_lowercase()).filter(|id| id != CORE),
            parent_line: line(parent),
            // A mark that cannot be read still says that the user meant to keep this scope apart.
            personal: reader
                .flag(personal)
                .unwrap_or_else(|| table.keys().any(|key| is_misspelling(key.get_ref(), "personal"))),
            archived: reader.flag(archived).unwrap_or(false),
            sources: reader
                .list(sources)
                .into_iter()
                .filter_map(|item| Source::read(&reader, item))
                .collect(),
            includes: reader
                .list(includes)
                .into_iter()
                .filter_map(|item| Include::read(&reader, item))
                .collect(),
            rules_address: reader.text(rules).map(|address| (address, line(rules))),
            startup_ceiling: read_ceiling(&reader, ceiling),
            tasks: reader.table(tasks).map(|table| TaskRules::read(&reader, table, false).into()),
            forge: reader.table(forge).map(|table| ForgeRules::read(&reader, table).into()),
        };
        Ok((card, reader.finish()))
    }

    /// Returns whether `id` can name a scope, and so a folder, on every system.
    pub fn is_valid_id(id: &str) -> bool {
        let allowed = |character: char| character.is_alphanumeric() || "-_.".contains(character);
        id.len() <= 64
            && id.starts_with(char::is_alphanumeric)
            && !id.ends_with('.')
            && id.chars().all(allowed)
    }
}

fn read_id(reader: &Reader, value: Option<&Value>) -> Option<String> {
    let id = reader.text(value)?.to_lowercase();
    if !Card::is_valid_id(&id) {
        reader.reject(
            value?,
            format!("`{id}` cannot be an ID"),
            "use up to 64 letters, digits, `-`, `_` and `.`",
        );
        return None;
    }
    Some(id)
}

fn read_kind(reader: &Reader, value: Option<&Value>, folder_name: &str) -> Kind {
    match (value, reader.text(value).map(|kind| kind.to_lowercase()).as_deref()) {
        (_, Some("group")) => Kind::Group,
        (None, _) | (_, None | Some("project" | "package")) => Kind::Project,
        (_, Some(CORE)) if folder_name == CORE => Kind::Project,
        (Some(value), Some(other)) => {
            reader.reject(
                value,
                format!("`{other}` is not a kind of scope"),
                "write \"project\" or \"group\"",
            );
            Kind::Project
        }
    }
}

impl Source {
    fn read<'a>(reader: &Reader<'a>, value: &Value<'a>) -> Option<Self> {
        let Some(table) = value.get_ref().as_table() else {
            let folder = reader.text(Some(value))?;
            if folder.starts_with('~') || Path::new(&folder).has_root() {
                return Some(Self::Folder(folder));
            }
            let cure = "start it with `~/` or `/`, or run `jarvis project add PATH --id ID`";
            reader.reject(value, format!("the source `{folder}` does not say where it starts"), cure);
            return None;
        };
        let [repo, path, remote, first_commit] =
            reader.fields(table, ["repo", "path", "remote", "first_commit"]);
        let remote =
            reader.text(remote).map(|url| Checkout::remote_identity(&url).unwrap_or(url.to_lowercase()));
        let Some(repo) = reader.text(repo).or_else(|| remote.clone()) else {
            reader.reject(value, "this source names no `repo`", "run `jarvis project add PATH --id ID`");
            return None;
        };
        let path = reader.text(path).unwrap_or_default();
        let parts: Vec<_> = path.split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")).collect();
        Some(Self::InRepo { repo, path: parts.join("/"), remote, first_commit: reader.text(first_commit) })
    }

    /// Returns where this source is on this machine, if that is known.
    pub(crate) fn folder(&self, checkouts: &Checkouts, home: &Path) -> Option<PathBuf> {
        match self {
            Self::Folder(folder) => Some(jarvis_sys::path::expand(folder, home, home)),
            Self::InRepo { repo, path, .. } => {
                let mut folder = checkouts.main(repo)?.to_path_buf();
                folder.extend(path.split_terminator('/'));
                Some(folder)
            }
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Folder(folder) => formatter.write_str(folder),
            Self::InRepo { repo, path, remote, .. } => {
                let repo = remote.as_ref().unwrap_or(repo);
                if path.is_empty() {
                    formatter.write_str(repo)
                } else {
                    write!(formatter, "{path} in {repo}")
                }
            }
        }
    }
}

impl Include {
    fn read(reader: &Reader, value: &Value) -> Option<Self> {
        let text = reader.text(Some(value))?.replace('\\', "/");
        let Some((scope, document)) = text.split_once([':', '/']) else {
            reader.reject(
                value,
                format!("`{text}` names no document"),
                "write \"SCOPE:FILE\", as in \"design:tokens.md\"",
            );
            return None;
        };
        let document = document.trim();
        Some(Self {
            scope: scope.trim().to_lowercase(),
            document: document.strip_prefix("rules/").unwrap_or(document).into(),
            line: reader.line(value.span()),
        })
    }
}

impl fmt::Display for Include {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.scope, self.document)
    }
}

/// The card in a repository's own scope. It suggests a name, and has no say in the owner's tree.
#[derive(Debug, Default)]
pub(crate) struct TeamCard {
    pub id: Option<String>,
    pub title: Option<String>,
    pub startup_ceiling: Option<usize>,
    pub problems: Vec<Problem>,
}

impl TeamCard {
    /// Reads the card in `team_folder`. An error means that nothing in the folder can be relied on.
    pub fn read(team_folder: &Path) -> Result<Self, Problem> {
        let file = team_folder.join(CARD_FILE);
        let Some(text) = read_optional(&file)? else { return Ok(Self::default()) };
        let (reader, table) = Reader::open(&file, &text)?;
        let [format, id, title, _, ceiling] =
            reader.fields(&table, ["format", "id", "title", "kind", CEILING_KEY]);
        reader.require_known_format(format)?;
        Ok(Self {
            id: read_id(&reader, id),
            title: reader.text(title),
            startup_ceiling: read_ceiling(&reader, ceiling),
            problems: reader.finish(),
        })
    }
}
