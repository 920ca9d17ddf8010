//! Roles as the agents' own sub-agents.

use jarvis_agents::{ConnectError, Level, Plan, Subagent};
use jarvis_model::Agent::{self, Claude, Codex, Gemini};
use jarvis_model::ToolKind;

use crate::fixture::Home;

fn role(name: &str) -> Subagent {
    Subagent {
        cold: false,
        name: name.into(),
        description: "Reviews".into(),
        brief: "Review.\n".into(),
        model: None,
        tools: None,
    }
}

fn plan(home: &Home, agent: Agent, level: &Level, roles: &[Subagent]) -> Plan {
    home.connections().plan_subagents(agent, level, roles).unwrap()
}

/// Defines the roles, checks that nothing is then left to do, and returns the notes.
fn sync(home: &Home, agent: Agent, level: &Level, roles: &[Subagent]) -> Vec<String> {
    let notes = home.connections().apply(plan(home, agent, level, roles)).unwrap();
    assert_eq!(plan(home, agent, level, roles).edits, []);
    notes
}

#[test]
fn marked_files_follow_the_list_and_leave_no_trace() {
    for (agent, file) in [(Claude, ".claude/agents/a.md"), (Codex, ".codex/agents/a.toml")] {
        let home = Home::new();
        let before = home.snapshot();
        sync(&home, agent, &Level::User, &[role("a"), role("b")]);
        sync(&home, agent, &Level::User, &[Subagent { brief: "Changed.".into(), ..role("a") }]);
        let files: Vec<_> =
            home.snapshot().into_iter().filter_map(|(path, text)| text.map(|_| path)).collect();
        assert_eq!(files, [home.path(file)]);
        assert!(home.read(file).contains("Changed."));
        sync(&home, agent, &Level::User, &[]);
        assert_eq!(home.snapshot(), before);
    }
    assert_eq!(plan(&Home::new(), Gemini, &Level::User, &[role("a")]).edits, []);
}

#[test]
fn no_text_breaks_out_of_its_field() {
    let home = Home::new();
    let text = "a: \"b\" \\ '''\n---\ntools: \"\"\"\u{7f}";
    let awkward = [Subagent {
        description: text.into(),
        brief: text.into(),
        model: Some("small".into()),
        tools: Some(vec![ToolKind::Search, ToolKind::Read]),
        ..role("a")
    }];
    sync(&home, Claude, &Level::User, &awkward);
    let front = r#"name: "a"
description: "a: \"b\" \\ '''\u000a--\u002d\u000atools: \"\"\"\u007f"
model: "small"
tools: [Read, Glob, Grep]"#;
    assert_eq!(
        home.read(".claude/agents/a.md").splitn(3, '\n').last(),
        Some(&*format!("{front}\n---\n\n{text}\n"))
    );

    sync(&home, Codex, &Level::User, &awkward);
    let document: toml_edit::DocumentMut = home.read(".codex/agents/a.toml").parse().unwrap();
    let fields: Vec<_> = document.iter().map(|(key, value)| (key, value.as_str().unwrap())).collect();
    assert_eq!(
        fields,
        [("name", "a"), ("description", text), ("model", "small"), ("developer_instructions", text)]
    );
}

#[test]
fn a_role_with_mcp_tools_lists_what_it_lacks() {
    let home = Home::new();
    let tools = ToolKind::ALL.into_iter().filter(|kind| *kind != ToolKind::Web).collect();
    sync(&home, Claude, &Level::User, &[Subagent { tools: Some(tools), ..role("a") }]);
    assert!(home.read(".claude/agents/a.md").contains("\ndisallowedTools: [WebFetch, WebSearch]\n"));
}

#[test]
fn the_users_files_are_kept_and_no_name_leaves_the_folder() {
    let home = Home::new();
    home.write(".claude/agents/a.md", "mine");
    let before = home.snapshot();
    assert_eq!(sync(&home, Claude, &Level::User, &[role("a"), role("../b"), role("")]).len(), 3);
    sync(&home, Claude, &Level::User, &[]);
    assert_eq!(home.snapshot(), before);
}

#[test]
fn a_file_that_appears_after_the_plan_is_not_overwritten() {
    let home = Home::new();
    let planned = plan(&home, Claude, &Level::User, &[role("a")]);
    home.write(".claude/agents/a.md", "mine");
    assert!(matches!(home.connections().apply(planned), Err(ConnectError::Changed { .. })));
    assert_eq!(home.read(".claude/agents/a.md"), "mine");
}

#[test]
fn a_projects_roles_stay_out_of_gits_sight_and_undo_exactly() {
    for exclude in [Some("*.log"), None] {
        let home = Home::new();
        let main = home.repository("shop");
        home.git("shop", &["worktree", "add", "-q", "../linked"]);
        let _ = std::fs::remove_dir_all(home.path("shop/.git/info"));
        exclude.inspect(|text| home.write("shop/.git/info/exclude", text));
        let before = home.snapshot();
        let levels = [main, Level::Project(home.path("linked"))];
        for roles in [&[role("a"), role("b")][..], &[role("b")], &[]] {
            let together =
                levels.iter().flat_map(|level| Agent::ALL.map(|agent| plan(&home, agent, level, roles)));
            for planned in together.collect::<Vec<_>>() {
                home.connections().apply(planned).unwrap();
            }
            for (checkout, level) in ["shop", "linked"].into_iter().zip(&levels) {
                assert_eq!(
                    home.path(&format!("{checkout}/.codex/agents/b.toml")).exists(),
                    !roles.is_empty()
                );
                assert_eq!(home.git(checkout, &["--no-optional-locks", "status", "--porcelain"]), "");
                assert_eq!(plan(&home, Claude, level, roles).edits, []);
            }
        }
        assert_eq!(home.snapshot(), before);
    }
}

#[test]
fn a_project_that_codex_does_not_trust_gets_a_note() {
    let home = Home::new();
    let level = home.repository("shop");
    assert!(sync(&home, Codex, &level, &[role("a")])[0].contains("jarvis connect codex --project"));
    let trust = format!("[projects.'{}']\ntrust_level = 'trusted'\n", home.path("shop").display());
    home.write(".codex/config.toml", &trust);
    assert_eq!(sync(&home, Codex, &level, &[role("a")]), [""; 0]);
}

#[test]
fn a_marked_file_that_git_tracks_is_left_alone() {
    let home = Home::new();
    let level = home.repository("shop");
    sync(&home, Claude, &level, &[role("a")]);
    home.git("shop", &["add", "--force", ".claude"]);
    let text = home.read("shop/.claude/agents/a.md");
    assert_eq!(sync(&home, Claude, &level, &[Subagent { brief: "Changed.".into(), ..role("a") }]).len(), 1);
    sync(&home, Claude, &level, &[]);
    assert_eq!(home.read("shop/.claude/agents/a.md"), text);
}
