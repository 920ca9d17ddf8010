//! The JSON Schema of `policy.toml`, for editors. It has the usual spellings, and the reader takes more.

use jarvis_model::{PRESETS, SandboxRules};
use schemars::{Schema, json_schema};
use serde_json::{Value, json};

use crate::built_in::BUILT_INS;
use crate::file::PolicyFile;

impl PolicyFile {
    pub fn schema() -> Schema {
        let text = json!({"type": "string", "minLength": 1});
        let line = |description: &str| json!({"description": description, "type": "string", "minLength": 1});
        let list = |description: &str, item: &Value| json!({"description": description, "anyOf": [{"type": "array", "items": item}, item]});
        let relaxable: Vec<_> = BUILT_INS.iter().filter(|rule| !rule.is_fixed).map(|rule| rule.id).collect();
        let rule = json!({
            "type": "object",
            "required": ["id", "program", "verdict"],
            "additionalProperties": false,
            "properties": {
                "id": {"description": "The rule's name in verdicts, the log and grants.", "type": "string", "pattern": "^\\S+$"},
                "program": list("The program's name, or several. Wildcards work.", &text),
                "args": list("Words that the run must have. Each may hold wildcards, and alternatives parted by `|`.", &json!({"type": ["string", "integer"]})),
                "verdict": {"description": "Whether to block the call or ask a person.", "enum": ["deny", "ask"]},
                "reason": line("Why. The agent is told this."),
                "safe_path": line("What the agent should do instead."),
                "match": list("Commands that the rule must match. `jarvis lint` checks them, and never runs them.", &text),
                "no_match": list("Commands that the rule must not match.", &text),
            },
        });
        let number = |description: &str| json!({"description": description, "type": "integer", "minimum": 1});
        let mirrors: Value = SandboxRules::MIRRORED.iter().map(|name| (*name, text.clone())).collect();
        let sandbox = json!({
            "description": "What `jarvis sandbox` lets in, and its limits.",
            "type": "object",
            "additionalProperties": false,
            "properties": {
                "presets": list("The package registries that may be reached.", &json!({"enum": PRESETS.map(|(name, _)| name)})),
                "hosts": list("Further hosts: a name, *.name or an address, each perhaps with :PORT.", &text),
                "mirrors": {"description": "URLs that stand in for registries.", "type": "object", "additionalProperties": false, "properties": mirrors},
                "ca": list("Files of further certificates to trust.", &text),
                "variables": list("Variables that keep their values.", &text),
                "set": {"description": "Variables to set.", "type": "object", "additionalProperties": {"type": "string"}},
                "files": list("Files and folders that may be read although they would be masked, or lie outside.", &text),
                "timeout_seconds": number("How long a command may run."),
                "output_mb": number("How much it may print."),
                "memory_mb": number("How much memory all its processes may hold."),
            },
        });
        json_schema!({
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            "title": "Jarvis policy.toml",
            "type": "object",
            "additionalProperties": false,
            "properties": {
                "private": list("Paths that agents may not use in any way.", &text),
                "read_only": list("Paths that agents may read and not change.", &text),
                "write_once": list("Paths under which files may be added, and never changed or deleted.", &text),
                "commands": {"description": "Rules by program and arguments.", "type": "array", "items": rule},
                "relax": list("The built-in rules to switch off in this scope and below.", &json!({"enum": relaxable})),
                "mode": {"description": "Whether verdicts stop calls, are only logged, or are not made.", "enum": ["enforce", "log", "off"]},
                "sandbox": sandbox,
            },
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::file::{KEYS, RULE_KEYS};

    #[test]
    fn the_schema_has_the_keys_that_are_read() {
        let schema = PolicyFile::schema().to_value();
        let keys =
            |table: &Value| table["properties"].as_object().unwrap().keys().cloned().collect::<Vec<_>>();
        assert_eq!(keys(&schema), KEYS);
        assert_eq!(keys(&schema["properties"]["commands"]["items"]), RULE_KEYS);
        assert_eq!(keys(&schema["properties"]["sandbox"]), SandboxRules::KEYS);
    }
}
