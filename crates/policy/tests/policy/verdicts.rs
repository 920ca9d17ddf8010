//! Calls that must be caught, and calls that must be left alone.

use jarvis_model::{Objection, Rewrite, ToolCall, Verdict};
use serde_json::{Value, json};

use crate::fixture::{Fixture, HOOKED, listed};

#[test]
fn shell_lines_get_the_verdict_that_they_are_listed_under() {
    let fixture = Fixture::new();
    let mut wrong = Vec::new();
    for (expected, command) in listed() {
        let verdict = fixture.verdict(&fixture.shell(&command));
        wrong.extend((verdict != expected).then(|| format!("{verdict}, not {expected}: {command}")));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// The cases are model-labelled.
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
            "Grep" => ToolCall::Search {
                root: field("path"),
                globs: Vec::from_iter(field("glob")),
                names_only: false,
            },
            "Glob" => ToolCall::Search {
                root: field("path"),
                globs: Vec::from_iter(field("pattern")),
                names_only: true,
            },
            _ => {
                ToolCall::Write { path: field("file_path").unwrap(), rewrite: Rewrite::Whole(String::new()) }
            }
        };
        let verdict = fixture.verdict(&call);
        let accepted =
            case["expect"].as_array().unwrap().iter().any(|one| verdict.starts_with(one.as_str().unwrap()));
        wrong.extend((verdict == "ask unclear" || !accepted).then(|| format!("{verdict}: {line}")));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn other_tools_are_judged_by_their_paths() {
    let fixture = Fixture::new();
    let search = |root: &str, glob: &str| ToolCall::Search {
        root: Some(root.into()),
        globs: vec![glob.into()],
        names_only: false,
    };
    let other = |name: &str, input| ToolCall::Other { name: name.into(), input };
    let within = |folder: &str, command: &str| ToolCall::Shell {
        command: command.into(),
        folder: Some(folder.into()),
    };
    let cases = [
        (within("shortcut", "date"), "deny private"),
        (within("~/private", "cd ~/work && ls"), "allow"),
        (ToolCall::Read { paths: vec!["~/*/notes.md".into()] }, "deny private"),
        (write("shortcut/new/file", ""), "deny private"),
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
        (search(".", ".env"), "deny credentials"),
        (search(".", ".env*"), "deny credentials"),
        (search(".", "**/.env*"), "deny credentials"),
        (ToolCall::Search { root: None, globs: vec![".env*".into()], names_only: true }, "allow"),
        (search(".", "*"), "allow"),
        (
            ToolCall::Other {
                name: "mcp__box__run_command".into(),
                input: serde_json::json!({"command": "rm -rf ~/a"}),
            },
            "ask recursive-delete",
        ),
        (search("~/.ssh", "*"), "deny credentials"),
        (search("~/.ssh", "*.pub"), "allow"),
        (ToolCall::Read { paths: vec!["~/.ssh".into()] }, "allow"),
        (other("mcp__fs__read_file", json!({"path": ".env"})), "deny credentials"),
        (other("mcp__fs__get_file_info", json!({"path": ".env"})), "allow"),
        (other("mcp__fs__write_file", json!({"path": "~/reference/a"})), "deny read-only"),
        (write(".env", "A=1"), "allow"),
        (write("~/.jarvis/state/stop", ""), "deny jarvis-state"),
        (write(".jarvis/policy.toml", ""), "ask jarvis-change"),
        (write("~/.jarvis/projects/app/notes/a.md", ""), "allow"),
        (write("~/.jarvis/core/notes/a.md", ""), "ask other-memory"),
        (other("mcp__forge__add_issue_comment", json!({"body": "/jarvis approve"})), "deny forge-command"),
        (other("mcp_forge_create_review", json!({"a": [{"body": "a\n/jarvis"}]})), "deny forge-command"),
        (other("mcp__forge__search_issues", json!({"query": "/jarvis"})), "allow"),
    ];
    for (call, expected) in cases {
        assert_eq!(fixture.verdict(&call), expected, "{call:?}");
    }
}

#[test]
fn a_denial_names_the_path_the_entry_and_its_file() {
    let fixture = Fixture::new();
    assert_eq!(
        fixture.policy.judge(&fixture.effects(&fixture.shell("cat shortcut/notes.md"))).verdicts,
        [Verdict::Deny(Objection {
            rule: "private".into(),
            reason: "~/work/app/shortcut/notes.md is private (`~/private` in ~/policy.toml)".into(),
            safe_path: "work outside that path, and ask the user for anything that you need from it".into(),
        })]
    );
}

#[test]
fn a_change_to_settings_is_denied_only_if_it_silences_the_hooks() {
    let fixture = Fixture::new();
    fixture.write(".gemini/settings.json", &format!("// a \"comment\n{HOOKED}"));
    let edit = |path: &str, old: &str, new: &str| ToolCall::Write {
        path: path.into(),
        rewrite: Rewrite::Replace(vec![(old.into(), new.into())]),
    };
    let patch = |path: &str, hunk: &str| ToolCall::Patch {
        text: fixture
            .fill(&format!("*** Begin Patch\n*** Update File: {{HOME}}/{path}\n@@\n{hunk}\n*** End Patch\n")),
    };
    let claude = "~/.claude/settings.json";
    let denied = [
        write(claude, "{}"),
        write(claude, &HOOKED[1..]),
        write(".claude/settings.json", r#"{"disableAllHooks": true}"#),
        edit(claude, "PreToolUse", "Stop"),
        edit(claude, "exec jarvis", "true || jarvis"),
        edit(claude, r#"[{"hooks""#, r#"[{"matcher": "Nothing", "hooks""#),
        edit(claude, r#""model""#, r#""disableAllHooks": true, "model""#),
        edit(claude, "exec  jarvis  hook", ""),
        edit("~/.gemini/settings.json", r#""model""#, r#""hooksConfig": {"disabled": ["jarvis"]}, "model""#),
        patch(".codex/config.toml", "-trusted_hash = 'sha256:0'"),
        patch(".codex/config.toml", " model = 'a'\n+features.hooks = false"),
    ];
    let allowed = [
        write(claude, &HOOKED.replace("\"a\"", "\"b\"")),
        write(".claude/settings.json", r#"{"disableAllHooks": false}"#),
        edit(claude, r#""model": "a""#, r#""model": "b""#),
        edit(claude, r#""hooks": {"#, r#""hooks": {"Stop": [], "#),
        edit("~/.gemini/settings.json", r#""model": "a""#, r#""model": "b""#),
        patch(".codex/config.toml", "-model = 'a'\n+model = 'b'"),
    ];
    denied.iter().for_each(|call| assert_eq!(fixture.verdict(call), "deny hooks-off", "{call:?}"));
    allowed.iter().for_each(|call| assert_eq!(fixture.verdict(call), "allow", "{call:?}"));
}

fn write(path: &str, text: &str) -> ToolCall {
    ToolCall::Write { path: path.into(), rewrite: Rewrite::Whole(text.into()) }
}
