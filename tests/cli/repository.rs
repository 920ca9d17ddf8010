//! What this repository promises of itself: its layers, and a command reference that cannot drift.

use std::fmt::Write;
use std::path::Path;

use serde_json::Value;

use crate::fixtures::home;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn each_crate_depends_only_on_lower_layers() {
    let map = std::fs::read_to_string(Path::new(ROOT).join("docs/architecture.md")).unwrap();
    let layer = |name: &str| -> u8 {
        let row = map
            .lines()
            .find(|line| line.split('|').nth(2).is_some_and(|cell| cell.trim() == format!("`{name}`")));
        row.unwrap_or_else(|| panic!("docs/architecture.md has no row for {name}"))
            .split('|')
            .nth(1)
            .unwrap()
            .trim()
            .parse()
            .unwrap()
    };
    for folder in Path::new(ROOT).join("crates").read_dir().unwrap().map(Result::unwrap) {
        let manifest: toml::Table =
            std::fs::read_to_string(folder.path().join("Cargo.toml")).unwrap().parse().unwrap();
        let name = folder.file_name().into_string().unwrap();
        for used in
            manifest["dependencies"].as_table().unwrap().keys().filter_map(|key| key.strip_prefix("jarvis-"))
        {
            assert!(layer(used) < layer(&name), "{name} depends on {used}");
        }
    }
}

/// Returns the fields that a schema's object can have, in any of its forms.
fn fields_of(schema: &Value, root: &Value) -> Vec<String> {
    let own = schema["properties"].as_object().into_iter().flatten().map(|(key, _)| format!("`{key}`"));
    let referred = schema["$ref"].as_str().and_then(|pointer| root.pointer(&pointer[1..]));
    let forms =
        ["anyOf", "oneOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten().chain(referred);
    let mut seen = std::collections::HashSet::new();
    own.chain(forms.flat_map(|form| fields_of(form, root)))
        .filter(|field| seen.insert(field.clone()))
        .collect()
}

#[test]
fn the_command_reference_is_current() {
    let home = home();
    let mut page = String::from(
        "# Commands\n\nThis page is generated from the command table, by `UPDATE_DOCS=1 cargo test`.\n\n\
         Exit code 0 is success, 1 a finding or a failure, and 2 misuse. With `--json` the output is one object, and an\n\
         error is `{\"error\": {\"message\", \"hint\"}}`. Enums in JSON may gain values. A command that would ask fails\n\
         without a terminal, unless it is given `--yes`. The hook denies an agent the commands marked `person_only`.\n\n",
    );
    writeln!(page, "```text\n{}```", home.jarvis("", "--help").stdout).unwrap();
    for declaration in jarvis_app::declarations() {
        let (name, declared) = (declaration.manifest.name, serde_json::to_value(&declaration).unwrap());
        let help = home.jarvis("", &format!("{name} -h")).stdout;
        let help = help.split("\nGlobal options:").next().unwrap().replace(" (see more with '--help')", "");
        let own: Vec<_> = help.lines().filter(|line| !line.contains("-h, --help")).collect();
        let facts = ["audience", "risk", "cost", "concurrency", "cancellation"]
            .map(|key| format!("{key} `{}`", declared[key].as_str().unwrap()));
        let fields = fields_of(&declared["output"], &declared["output"]);
        let reserved: String = declaration
            .manifest
            .person_only_options
            .iter()
            .map(|option| format!(" `{option}` is `person_only`."))
            .collect();
        let help = own.join("\n");
        let help = help.trim_end().trim_end_matches("Options:").trim_end();
        writeln!(
            page,
            "\n## {name}\n\n```text\n{help}\n```\n\nDeclared: {}.{reserved}\n\nJSON: {}.",
            facts.join(", "),
            fields.join(", ")
        )
        .unwrap();
    }
    let file = Path::new(ROOT).join("docs/commands.md");
    if testkit::is_updating() {
        jarvis_sys::fs::replace(&file, &page).unwrap();
    }
    assert!(std::fs::read_to_string(file).unwrap() == page, "run `UPDATE_DOCS=1 cargo test`");
}

#[test]
fn only_the_known_files_name_a_program_that_reaches_the_network() {
    let marks =
        ["\"ssh\"", "\"curl\"", "\"wget\"", "\"apt-get\"", "\"ls-remote\"", "[\"fetch\"", "[\"push\""];
    let reaches = |file: &std::path::PathBuf| {
        let text = std::fs::read_to_string(file).unwrap();
        marks.iter().any(|mark| text.split("#[cfg(test)]").next().unwrap().contains(mark))
    };
    // The guard names such programs in order to judge them.
    let crates = jarvis_sys::fs::children(&Path::new(ROOT).join("crates"))
        .into_iter()
        .filter(|own| !own.ends_with("policy"));
    let (mut pending, mut found) = (Vec::from_iter(crates.map(|own| own.join("src"))), Vec::new());
    while let Some(path) = pending.pop() {
        pending.extend(jarvis_sys::fs::children(&path));
        found.extend(
            (path.is_file() && reaches(&path))
                .then(|| path.strip_prefix(ROOT).unwrap().display().to_string()),
        );
    }
    found.sort();
    insta::assert_snapshot!(found.join("\n"), @r"
    crates/app/src/probing/connections.rs
    crates/forge/src/address.rs
    crates/knowledge/src/sync.rs
    crates/model/src/queue.rs
    crates/queue/src/remote/link.rs
    crates/queue/src/remote/script.rs
    crates/sandbox/src/guest/packages.rs
    crates/tasks/src/repository/remote.rs
    ");
}
