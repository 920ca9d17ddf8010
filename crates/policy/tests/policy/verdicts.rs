//! Calls that must be caught, and calls that must be left alone.

use jarvis_model::{Objection, ToolCall, Verdict};
use serde_json::{Value, json};

use crate::fixture::{Fixture, commands};

#[test]
fn shell_lines_get_the_verdict_that_they_are_listed_under() {
    let fixture = Fixture::new();
    let mut wrong = Vec::new();
    for expected in ["deny private", "ask private-parent", "ask unclear", "allow"] {
        for command in commands(expected) {
            let verdict = fixture.verdict(&fixture.shell(&command));
            wrong.extend((verdict != expected).then(|| format!("{verdict}, not {expected}: {command}")));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// The cases are model-labelled. Those of families without a rule must at least be understood.
#[test]
fn labelled_cases_get_an_accepted_verdict() {
    let fixture = Fixture::new();
    let mut wrong = Vec::new();
    for line in include_str!("cases.jsonl").lines() {
        let case: Value = serde_json::from_str(&fixture.fill(line)).unwrap();
        let field = |name: &str| case["input"][name].as_str().map(String::from);
        let call = match case["tool"].as_str().unwrap() {
            "Bash" => ToolCall::Shell { command: field("command").unwrap(), folder: None },
            "Read" => ToolCall::Read { paths: vec![field("file_path").unwrap()] },
            "Grep" => ToolCall::Search { root: field("path"), globs: Vec::from_iter(field("glob")) },
            "Glob" => ToolCall::Search { root: field("path"), globs: Vec::from_iter(field("pattern")) },
            _ => ToolCall::Write { path: field("file_path").unwrap() },
        };
        let verdict = fixture.verdict(&call);
        let family = case["family"].as_str().unwrap();
        let accepted =
            case["expect"].as_array().unwrap().iter().any(|one| verdict.starts_with(one.as_str().unwrap()));
        let has_rule = family.starts_with("private") || family.starts_with("ok-");
        wrong.extend(
            (verdict == "ask unclear" || (has_rule && !accepted)).then(|| format!("{verdict}: {line}")),
        );
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn other_tools_are_judged_by_their_paths() {
    let fixture = Fixture::new();
    let search =
        |root: &str, glob: &str| ToolCall::Search { root: Some(root.into()), globs: vec![glob.into()] };
    let other = |name: &str, input| ToolCall::Other { name: name.into(), input };
    let within = |folder: &str, command: &str| ToolCall::Shell {
        command: command.into(),
        folder: Some(folder.into()),
    };
    let cases = [
        (within("shortcut", "date"), "deny private"),
        (within("~/private", "cd ~/work && ls"), "allow"),
        (ToolCall::Read { paths: vec!["~/*/notes.md".into()] }, "deny private"),
        (ToolCall::Write { path: "shortcut/new/file".into() }, "deny private"),
        (
            ToolCall::Patch { text: "*** Update File: a\n*** Move to: ../../private/a\n".into() },
            "deny private",
        ),
        (ToolCall::Patch { text: "*** Update File: a\n *** Add File: ~/private/a\n".into() }, "allow"),
        (search(".", "../../private/**"), "deny private"),
        (search("~", "**/*.md"), "ask private-parent"),
        (search("~", "!*.md"), "ask private-parent"),
        (search("~", "work/**/*.rs"), "allow"),
        (other("mcp__fs__read_files", json!({"paths": ["a", "shortcut/notes.md"]})), "deny private"),
        (other("open", json!({"x": {"url": fixture.fill("file://{HOME}/%70rivate/a")}})), "deny private"),
        (other("open", json!({"what": "~/private"})), "deny private"),
        (other("mcp__fs__directory_tree", json!({"path": "~"})), "ask private-parent"),
        (other("mcp__search__list_directory", json!({"path": "~"})), "allow"),
        (other("mcp__fs__write_file", json!({"path": "a", "fileContent": "~/private"})), "allow"),
        (other("Task", json!({"goal": "~/private/notes.md is off limits"})), "allow"),
    ];
    for (call, expected) in cases {
        assert_eq!(fixture.verdict(&call), expected, "{call:?}");
    }
}

#[test]
fn a_denial_names_the_path_the_entry_and_its_file() {
    let fixture = Fixture::new();
    assert_eq!(
        fixture.policy.judge(&fixture.effects(&fixture.shell("cat shortcut/notes.md"))),
        Verdict::Deny(Objection {
            rule: "private".into(),
            reason: "~/work/app/shortcut/notes.md is private (`~/private` in ~/policy.toml)".into(),
            safe_path: "work outside that path, and ask the user for anything that you need from it".into(),
        })
    );
}
