//! The command line and the JSON of each command, held to what has been released.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

/// Adds a command and those below it, each as a schema whose properties are the ways to write its arguments.
fn describe(command: &clap::Command, name: &str, schemas: &mut BTreeMap<String, Value>) {
    let (mut properties, mut required) = (Map::new(), Vec::new());
    for argument in command.get_arguments().filter(|argument| !argument.is_hide_set()) {
        let longs = argument.get_long().into_iter().chain(argument.get_all_aliases().unwrap_or_default());
        let others = argument
            .get_short()
            .map(|short| format!("-{short}"))
            .or(argument.get_index().map(|at| format!("#{at}")));
        let spellings = Vec::from_iter(longs.map(|long| format!("--{long}")).chain(others));
        let kinds: &[&str] = match argument.get_action() {
            clap::ArgAction::Append => &["string", "array"],
            action if action.takes_values() => &["string"],
            _ => &["boolean"],
        };
        let choices =
            Vec::from_iter(argument.get_possible_values().iter().map(|value| value.get_name().to_owned()));
        required.extend(spellings.first().filter(|_| argument.is_required_set()).cloned());
        let is_common = (argument.is_global_set() || argument.get_id() == "help") && name != "jarvis";
        let schema =
            if choices.is_empty() { json!({"type": kinds}) } else { json!({"type": kinds, "enum": choices}) };
        properties
            .extend(spellings.into_iter().filter(|_| !is_common).map(|spelling| (spelling, schema.clone())));
    }
    schemas.insert(name.into(), json!({"properties": properties, "required": required}));
    for inner in command.get_subcommands().filter(|inner| inner.get_name() != "help" && !inner.is_hide_set())
    {
        describe(inner, &format!("{name} {}", inner.get_name()), schemas);
    }
}

#[test]
fn the_command_line_only_grows() {
    let (mut root, mut schemas) = (crate::cli::definition(), BTreeMap::new());
    root.build();
    describe(&root, "jarvis", &mut schemas);
    testkit::interface::hold("command-line", schemas);
}

#[test]
fn the_json_of_commands_only_grows() {
    let schemas = jarvis_app::declarations().into_iter().flat_map(|declared| {
        [("input", declared.input), ("output", declared.output)]
            .map(|(side, schema)| (format!("{} {side}", declared.manifest.name), schema.to_value()))
    });
    let schemas = BTreeMap::from_iter(schemas);
    let has_prefix = |(_, schema): &(&String, &Value)| {
        ["\"is_", "\"has_", "\"cure\""].iter().any(|start| schema.to_string().contains(start))
    };
    assert_eq!(schemas.iter().find(has_prefix), None, "in JSON a flag has no prefix, and a cure is a `hint`");
    testkit::interface::hold("commands", schemas);
}
