//! A sub-agent's definition, as a role.

use jarvis_model::{Problem, ToolKind, front_matter};

use crate::slug;
use crate::source::{Source, has_extension, quoted};

pub struct Role {
    pub name: String,
    pub front_matter: String,
    pub brief: String,
}

/// Returns the role, unless the file was written from one.
pub fn read(source: &Source) -> Result<Option<Role>, Problem> {
    if source.text.lines().take(2).any(|line| line.contains("`jarvis role sync`")) {
        return Ok(None);
    }
    let is_codex = has_extension(&source.file, &["toml"]);
    let table: toml::Table = if is_codex {
        source.text.parse().map_err(|error| invalid(source, &error))?
    } else {
        toml::Table::new()
    };
    let field = |key: &str| {
        table.get(key).and_then(toml::Value::as_str).map(String::from).or_else(|| source.scalar(key))
    };
    let is_claudes = source.file.ancestors().any(|folder| folder.ends_with(".claude/agents"));
    let mut keys = String::new();
    keys.extend(field("description").map(|text| format!("description: {}\n", quoted(&text))));
    // A model's name, like a tool's, means something only to the agent that the file was written for.
    let agent = [(is_codex, "codex"), (is_claudes, "claude")]
        .into_iter()
        .find_map(|(is_it, agent)| is_it.then_some(agent));
    keys.extend(
        agent.zip(field("model")).map(|(agent, model)| format!("model: {{{agent}: {}}}\n", quoted(&model))),
    );
    let tools =
        source.value("tools").filter(|_| is_claudes).and_then(|tools| front_matter::texts(tools).ok());
    keys.extend(
        tools
            .and_then(|tools| families(&tools))
            .map(|families| format!("tools: [{}]\n", families.join(", "))),
    );
    let others = table.iter().filter(|(key, _)| {
        !["name", "description", "model", "developer_instructions"].contains(&key.as_str())
    });
    keys.extend(others.map(|(key, value)| {
        format!("# {key} = {}\n", jarvis_model::redact(&jarvis_model::text::one_line(&value.to_string())))
    }));
    let name = field("name")
        .filter(|name| name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_".contains(letter)));
    Ok(Some(Role {
        name: name.map_or_else(|| slug(&source.stem(), 64), |name| name.to_lowercase()),
        front_matter: keys,
        brief: if is_codex { field("developer_instructions").unwrap_or_default() } else { source.body() },
    }))
}

fn invalid(source: &Source, error: &toml::de::Error) -> Problem {
    let line = error.span().map_or(1, |span| jarvis_model::text::line_at(&source.text, span.start));
    Problem::error("invalid-toml", &source.file, line, error.message(), "correct the file, and import again")
}

/// Returns the families of Claude Code's tools. With one that is not known, no limit is safer than a wrong one.
fn families(tools: &[String]) -> Option<Vec<&'static str>> {
    let mut kinds = Vec::new();
    for tool in tools {
        kinds.push(match tool.split('(').next().unwrap_or(tool) {
            "Read" | "LS" | "Skill" => ToolKind::Read,
            "Grep" | "Glob" | "LSP" => ToolKind::Search,
            "Write" | "Edit" | "MultiEdit" | "NotebookEdit" => ToolKind::Write,
            "Bash" => ToolKind::Shell,
            "WebFetch" | "WebSearch" => ToolKind::Web,
            "Agent" | "Task" => ToolKind::Agent,
            "TodoWrite" => continue,
            name if name.starts_with("mcp__") => ToolKind::Mcp,
            _ => return None,
        });
    }
    kinds.sort_unstable();
    kinds.dedup();
    (!kinds.is_empty()).then(|| kinds.into_iter().map(ToolKind::name).collect())
}
