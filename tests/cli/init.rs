//! `jarvis init`, modules, and the manners that every command shares.

use insta::assert_snapshot;
use serde_json::json;
use testkit::Ran;

use crate::fixtures::{Session, context_ids, each, home};

#[test]
fn init_makes_one_commit_with_no_git_identity_and_a_second_run_changes_nothing() {
    let home = home();
    home.repository("My Shop", &["src/a"]);
    let first = home.json("My Shop/src", "init --yes");
    assert_eq!(
        (&first["project"], &first["applied"], &first["findings"]),
        (&json!("my-shop"), &json!(true), &json!([]))
    );
    assert_eq!(home.json("My Shop", "init")["applied"], false);
    assert_eq!(home.git(".jarvis", "log --format=%s"), "Create the base");
    assert_eq!(home.git(".jarvis", "status --porcelain") + &home.git("My Shop", "status --porcelain"), "");
    home.jarvis("My Shop", "lint --strict").succeeded();
    let mode = std::os::unix::fs::MetadataExt::mode(&home.path(".jarvis/state").metadata().unwrap());
    assert_eq!(mode & 0o777, 0o700);
}

#[test]
fn a_plan_or_a_missing_terminal_writes_nothing() {
    let home = home();
    assert!(home.jarvis("", "init --plan").succeeded().stdout.contains("Create a base in ~/.jarvis"));
    assert_snapshot!(home.transcript("", "init"), @r"
    exit 2
    --- stderr
    error: this needs an answer, and there is no terminal to ask on

    hint: pass --yes to agree and take defaults
    ");
    assert_eq!(home.path("").read_dir().unwrap().count(), 0);
}

#[test]
fn answers_reach_the_agent_and_a_mistyped_one_is_refused() {
    let home = home();
    home.write("a.toml", "\u{feff}Name = \"Ada \\\"L\\\"\"\r\nanswer-style = \"terse\"\r\nmodule = []\r\n");
    assert_snapshot!(home.transcript("", "init --answers a.toml"), @r"
    exit 1
    --- stderr
    error: [HOME]/a.toml:3: `module` means nothing here

    hint: write `modules`, if that is what you meant
    ");
    home.write("a.toml", home.read("a.toml").replace("module", "modules"));
    home.jarvis("", "init --answers a.toml").succeeded();
    let start = Session::new(&home, "claude", "").start("startup");
    assert!(
        start.context().ends_with("The user's name is Ada \"L\".\nAnswer style: terse"),
        "{}",
        start.context()
    );
}

#[test]
fn a_folder_of_other_files_is_refused_and_one_of_only_state_is_not() {
    let home = home();
    home.write("notes/todo.md", "mine");
    assert!(home.jarvis("", "init notes --yes").exited(1).stderr.contains("is not empty"));
    assert_eq!(home.path("notes").read_dir().unwrap().count(), 1);
    home.write("my base/state/spool.jsonl", "");
    let said = home.jarvis("", "init 'my base' --yes").succeeded().stdout;
    assert!(said.contains(&format!("export JARVIS_HOME='{}'", home.path("my base").display())), "{said}");
    Ran::of(home.jarvis_command("", "lint").env("JARVIS_HOME", home.path("my base")), "").succeeded();
    assert!(!home.path(".jarvis").exists());
}

#[test]
fn agents_settings_are_touched_only_with_connect() {
    let home = home();
    home.write(".claude/settings.json", "{}");
    home.jarvis("", "init --yes").succeeded();
    assert_eq!(home.read(".claude/settings.json"), "{}");
    assert_eq!(home.json("", "init --yes --connect")["connected"], json!(["claude"]));
    assert!(home.read(".claude/settings.json").contains("hook claude"));
    home.jarvis("", "connect --only guard --yes").succeeded();
    assert_eq!(home.json("", "init --connect")["applied"], false);
}

#[test]
fn the_setup_skill_is_there_before_and_after_init() {
    let home = home();
    let skill = home.jarvis("", "init --skill").succeeded().stdout;
    assert!(skill.starts_with("---\nname: jarvis-setup\n"));
    home.jarvis("", "init --yes").succeeded();
    assert_eq!(home.read(".jarvis/core/skills/jarvis-setup/SKILL.md"), skill);
}

#[test]
fn a_module_comes_and_goes_and_an_update_keeps_edits() {
    let home = home();
    home.jarvis("", "init --yes").succeeded();
    assert_eq!(
        context_ids(&home, "", ""),
        "ENG-LEGACY-001 ENG-CHECKS-001 ENG-FINDINGS-001 ENG-POLL-001 ENG-PAUSE-001 ENG-READ-001"
    );
    let file = ".jarvis/modules/engineering/rules/honest-work.md";
    let edited = home.read(file) + "- Owner: me\n";
    home.write(file, &edited);
    home.jarvis("", "module update").succeeded();
    assert!(home.jarvis("", "module remove engineering --yes").exited(1).stderr.contains("would be lost"));
    assert_eq!(home.read(file), edited);

    home.commit_all(".jarvis");
    home.jarvis("", "module remove engineering --yes").succeeded();
    assert_eq!(each(&home.json("", "module list")["modules"], "state"), ["available"; 2]);
    assert_eq!(context_ids(&home, "", ""), "");
    home.jarvis("", "module add engineering").succeeded();
    assert_eq!(
        home.git(".jarvis", "log -2 --format=%s"),
        "Add the engineering module\nRemove the engineering module"
    );
}

#[test]
fn errors_are_one_json_object_with_their_exit_code() {
    let home = home();
    let missing = home.jarvis("", "context --json").exited(1).json();
    assert_eq!(missing["error"]["hint"], "run `jarvis init`, or set JARVIS_HOME if yours is elsewhere");
    let misuse = home.jarvis("", "context --json --nope").exited(2).json();
    assert_eq!(misuse["error"]["message"], "unexpected argument '--nope' found");
}

#[test]
fn a_base_in_a_newer_format_is_refused() {
    let home = home();
    home.write(".jarvis/config/jarvis.toml", "\nformat = 2\n");
    for line in ["context", "init --yes", "project add"] {
        assert!(home.jarvis("", line).exited(1).stderr.contains("jarvis.toml:2: this is format 2"), "{line}");
    }
}
