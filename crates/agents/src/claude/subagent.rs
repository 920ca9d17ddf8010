//! A sub-agent as Claude Code reads it: Markdown under YAML front matter.

use jarvis_model::ToolKind;

use crate::Subagent;
use crate::dialect::SubagentFormat;

pub const FORMAT: SubagentFormat = SubagentFormat { extension: "md", text };

fn text(subagent: &Subagent, mark: &str) -> String {
    let mut fields = vec![("name", quoted(&subagent.name)), ("description", quoted(&subagent.description))];
    fields.extend(subagent.model.as_deref().map(|model| ("model", quoted(model))));
    fields.extend(subagent.tools.as_deref().map(tools_field));
    fields.extend(subagent.cold.then(|| ("omitClaudeMd", "true".into())));
    let fields: String = fields.iter().map(|(key, value)| format!("{key}: {value}\n")).collect();
    format!("---\n{mark}\n{fields}---\n\n{}\n", subagent.brief.trim())
}

fn tools_field(granted: &[ToolKind]) -> (&'static str, String) {
    // MCP tools have no names to list, so a role that has them lists what it lacks.
    let lists_granted = !granted.contains(&ToolKind::Mcp);
    let listed = ToolKind::ALL.into_iter().filter(|kind| granted.contains(kind) == lists_granted);
    let names: Vec<_> = listed.flat_map(tools_of).copied().collect();
    (if lists_granted { "tools" } else { "disallowedTools" }, format!("[{}]", names.join(", ")))
}

fn tools_of(kind: ToolKind) -> &'static [&'static str] {
    match kind {
        ToolKind::Read => &["Read"],
        ToolKind::Search => &["Glob", "Grep"],
        ToolKind::Write => &["Write", "Edit", "NotebookEdit"],
        ToolKind::Shell => &["Bash", "PowerShell"],
        ToolKind::Web => &["WebFetch", "WebSearch"],
        ToolKind::Agent => &["Agent"],
        ToolKind::Mcp => &[],
    }
}

/// Returns text as a YAML string on one line.
fn quoted(text: &str) -> String {
    let escaped = |character: char| match character {
        '"' | '\\' => format!("\\{character}"),
        _ if character.is_control()
            || matches!(character, '\u{2028}' | '\u{2029}' | '\u{fffe}' | '\u{ffff}') =>
        {
            format!("\\u{:04x}", u32::from(character))
        }
        _ => character.into(),
    };
    // Three dashes could be taken for the end of the front matter, even inside a line.
    format!("\"{}\"", text.chars().map(escaped).collect::<String>().replace("---", "--\\u002d"))
}
