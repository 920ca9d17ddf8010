//! The format of a role's file: its limits as front matter, and its brief below.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jarvis_model::text::one_line;
use jarvis_model::toml_reader::is_misspelling;
use jarvis_model::{Agent, Confinement, Problem, Record, ToolKind};
use serde_json::Value;

use super::Role;
use crate::Origin;
use jarvis_model::front_matter::{self, Entry, scalar, texts};

/// The keys whose loss would widen a role.
const LIMITS: [&str; 8] =
    ["tools", "read", "read_named", "write", "records", "allow_commands", "deny_commands", "cold"];

impl Role {
    pub(super) fn blank(name: String, file: PathBuf, scope: String, origin: Origin) -> Self {
        Self {
            name,
            file,
            scope,
            origin,
            description: String::new(),
            brief: String::new(),
            agent: None,
            models: BTreeMap::new(),
            cold: false,
            confinement: Confinement::default(),
            problems: Vec::new(),
        }
    }

    pub(super) fn read(&mut self, text: &str) -> Result<(), Problem> {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let (entries, body_start) = front_matter::split(&self.file, &text)?;
        self.brief = text[body_start..].trim().into();
        if entries.is_empty() {
            self.refuse_stray_limits(&text)?;
        }
        for (at, entry) in entries.iter().enumerate() {
            let outcome = match entries[..at].iter().any(|earlier| key_of(earlier) == key_of(entry)) {
                true => Err(("it is given twice".into(), "join the two".into())),
                false => self.set(entry),
            };
            if let Err((reason, cure)) = outcome {
                let message =
                    format!("`{}` cannot be read ({reason}), so this role cannot be used", entry.key);
                self.problems.push(Problem::error("role", &self.file, entry.line, message, cure));
            }
        }
        // A lone model is that of the role's own agent, whatever its name suggests.
        let is_lone =
            entries.iter().any(|entry| key_of(entry).starts_with("model") && !entry.value.is_object());
        if let Some(agent) = self.agent.filter(|_| is_lone) {
            self.models =
                std::mem::take(&mut self.models).into_values().map(|model| (agent, model)).collect();
        }
        if self.confinement.reads_named {
            self.confinement.read.get_or_insert_default();
        }
        Ok(())
    }

    /// Limits outside front matter would pass for part of the brief, and hold nobody.
    fn refuse_stray_limits(&self, text: &str) -> Result<(), Problem> {
        let is_limit = |line: &str| line.split_once(':').is_some_and(|(key, _)| LIMITS.contains(&key.trim()));
        text.lines().position(is_limit).map_or(Ok(()), |at| {
            let message = "this limit is outside the front matter, so this role cannot be used";
            Err(Problem::error(
                "role",
                &self.file,
                at + 1,
                message,
                "start the file with the keys, between two lines `---`",
            ))
        })
    }

    /// Takes one key, or returns why it cannot and the cure.
    fn set(&mut self, entry: &Entry) -> Result<(), (String, String)> {
        let (key, value) = (key_of(entry), &entry.value);
        let list = || {
            texts(value)
                .map_err(|reason| (reason, format!("write a list, as in `{key}: [\"one\", \"two\"]`")))
        };
        let flag = || match scalar(value).to_lowercase().as_str() {
            "true" | "yes" | "on" => Ok(true),
            "false" | "no" | "off" => Ok(false),
            _ => Err(("it is neither true nor false".to_owned(), format!("write `{key}: true`"))),
        };
        match key.as_str() {
            "description" => self.description = one_line(&scalar(value)),
            "model" | "models" => self.models = models(value)?,
            "agent" => {
                let unknown = || ("it is no agent".to_owned(), "write claude, codex or gemini".to_owned());
                self.agent = Some(Agent::from_name(scalar(value).trim()).ok_or_else(unknown)?);
            }
            "cold" => self.cold = flag()?,
            "tools" => self.confinement.tools = tools(&list()?)?,
            "read" => self.confinement.read = Some(list()?),
            "read_named" => self.confinement.reads_named = flag()?,
            "write" => self.confinement.write = Some(list()?),
            "records" => {
                self.confinement.records =
                    Some(list()?.iter().map(|name| record(name)).collect::<Result<_, _>>()?)
            }
            "allow_commands" => self.confinement.allow_commands = Some(list()?),
            "deny_commands" => self.confinement.deny_commands = list()?,
            "name" if !scalar(value).eq_ignore_ascii_case(&self.name) => {
                let message = format!("a role is named after its file, so this one is {}", self.name);
                self.problems.push(Problem::warning(
                    "role-name",
                    &self.file,
                    entry.line,
                    message,
                    "rename the file, or remove `name`",
                ));
            }
            "name" | "title" | "color" | "from" | "imported" => {}
            _ => {
                let resembles = |limit: &&str| {
                    is_misspelling(&key, limit)
                        || key.contains(limit.split('_').next().unwrap_or(limit))
                        || key.contains("command")
                };
                let cure = format!("use one of: description, agent, model, {}", LIMITS.join(", "));
                if LIMITS.iter().any(resembles) {
                    return Err(("it looks like a limit, and is none".into(), cure));
                }
                self.problems.push(Problem::warning(
                    "unknown-key",
                    &self.file,
                    entry.line,
                    format!("`{key}` means nothing in a role"),
                    cure,
                ));
            }
        }
        Ok(())
    }
}

fn key_of(entry: &Entry) -> String {
    entry.key.replace('-', "_")
}

/// Reads a model for each agent, or a single one, whose name says which agent it is for.
fn models(value: &Value) -> Result<BTreeMap<Agent, String>, (String, String)> {
    let Value::Object(table) = value else {
        let model = scalar(value);
        let name = model.to_lowercase();
        let is_claudes = ["claude", "opus", "sonnet", "haiku"].iter().any(|word| name.contains(word));
        let agent = if is_claudes { Agent::Claude } else { Agent::Codex };
        return Ok((!matches!(name.as_str(), "" | "inherit"))
            .then_some((agent, model))
            .into_iter()
            .collect());
    };
    let unknown = |name: &str| {
        (format!("`{name}` is no agent"), "write it as in `model: {claude: NAME, codex: NAME}`".to_owned())
    };
    table
        .iter()
        .map(|(name, model)| Ok((Agent::from_name(name).ok_or_else(|| unknown(name))?, scalar(model))))
        .collect()
}

fn record(name: &str) -> Result<Record, (String, String)> {
    Record::ALL.into_iter().find(|record| record.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
        (
            format!("`{name}` is no part of memory"),
            format!("choose from: {}", Record::ALL.map(Record::name).join(", ")),
        )
    })
}

/// Reads families of tools. Claude Code's names for its tools stand for their families.
fn tools(names: &[String]) -> Result<Option<Vec<ToolKind>>, (String, String)> {
    if matches!(names, [only] if only == "*" || only.eq_ignore_ascii_case("all")) {
        return Ok(None);
    }
    let kind = |name: &String| match name.to_lowercase().as_str() {
        "read" | "ls" => Ok(ToolKind::Read),
        "search" | "grep" | "glob" => Ok(ToolKind::Search),
        "write" | "edit" | "multiedit" | "notebookedit" | "apply_patch" => Ok(ToolKind::Write),
        "shell" | "bash" => Ok(ToolKind::Shell),
        "web" | "webfetch" | "websearch" => Ok(ToolKind::Web),
        "agent" | "task" => Ok(ToolKind::Agent),
        "mcp" => Ok(ToolKind::Mcp),
        _ => Err((
            format!("`{name}` is no family of tools"),
            format!("choose from: {}", ToolKind::ALL.map(ToolKind::name).join(", ")),
        )),
    };
    let mut kinds = names.iter().map(kind).collect::<Result<Vec<_>, _>>()?;
    kinds.sort_unstable();
    kinds.dedup();
    Ok(Some(kinds))
}
