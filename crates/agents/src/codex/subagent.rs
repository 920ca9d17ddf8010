//! A sub-agent as Codex reads it: a TOML file, which has no list of tools.

use toml_edit::{DocumentMut, value};

use crate::Subagent;
use crate::dialect::SubagentFormat;

pub const FORMAT: SubagentFormat = SubagentFormat { extension: "toml", text };

fn text(subagent: &Subagent, mark: &str) -> String {
    let start = if subagent.cold { " Start it with fork_turns: \"none\"." } else { "" };
    let mut document = DocumentMut::new();
    document["name"] = value(&subagent.name);
    document["description"] = value(format!("{}{start}", subagent.description));
    if let Some(model) = &subagent.model {
        document["model"] = value(model);
    }
    document["developer_instructions"] = value(subagent.brief.trim());
    format!("{mark}\n{document}")
}
