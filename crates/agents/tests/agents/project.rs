//! Connections for one repository.

use jarvis_agents::{ConnectError, Level};
use jarvis_model::Agent::{self, Claude, Gemini};

use crate::fixture::Home;

#[test]
fn plans_made_together_all_apply_out_of_gits_sight_and_undo_exactly() {
    for exclude in [Some("*.log"), Some(""), None] {
        let home = Home::new();
        let main = home.repository("shop");
        home.git("shop", &["worktree", "add", "-q", "../linked"]);
        let _ = std::fs::remove_dir_all(home.path("shop/.git/info"));
        exclude.inspect(|text| home.write("shop/.git/info/exclude", text));
        let before = home.snapshot();
        let levels = [main, Level::Project(home.path("linked"))];
        let all = || levels.iter().flat_map(|level| Agent::ALL.map(|agent| (agent, level)));

        for level in &levels {
            for plan in Agent::ALL.map(|agent| home.plan(agent, level).unwrap()) {
                home.connections().apply(plan).unwrap();
            }
        }
        assert!(all().all(|(agent, level)| home.connections().inspect(agent, level, &home.hook).connected));
        assert_eq!(
            home.connections().connected_projects().len(),
            4,
            "only Gemini CLI has a file in each worktree"
        );
        for (agent, level) in all() {
            for checkout in ["shop", "linked"] {
                assert_eq!(home.git(checkout, &["--no-optional-locks", "status", "--porcelain"]), "");
            }
            home.disconnect(agent, level);
        }
        assert_eq!(home.connections().connected_projects(), []);
        assert_eq!(home.snapshot(), before);
    }
}

#[test]
fn the_repository_is_restored_without_records() {
    let home = Home::new();
    let level = home.repository("shop");
    let before = home.snapshot();
    home.connect(Claude, &level);
    home.lose_records();
    home.disconnect(Claude, &level);
    assert_eq!(home.snapshot(), before);
}

#[test]
fn a_tracked_file_is_refused_unless_the_agent_has_an_untracked_one() {
    let home = Home::new();
    let level = home.repository("shop");
    home.write("shop/.gemini/settings.json", "{}");
    home.write("shop/.claude/settings.json", "{}");
    home.git("shop", &["add", "."]);
    assert!(matches!(home.plan(Gemini, &level), Err(ConnectError::Tracked { .. })));
    assert_eq!(home.connect(Claude, &level), [""; 0]);
}

#[test]
fn a_file_that_git_still_shows_gets_a_note() {
    let home = Home::new();
    let level = home.repository("shop");
    home.write("shop/.gitignore", "!.claude/*\n");
    assert!(home.connect(Claude, &level)[0].contains("do not commit it"));
}

#[test]
fn a_home_folder_that_is_a_repository_is_no_project() {
    let home = Home::new();
    let level = home.repository(".");
    assert!(matches!(home.plan(Gemini, &level), Err(ConnectError::SharedWithUser { .. })));
}

#[test]
fn a_project_can_silence_the_users_hooks_and_the_local_file_has_the_last_word() {
    let home = Home::new();
    let level = home.repository("shop");
    home.write("shop/.claude/settings.json", r#"{"disableAllHooks": true}"#);
    assert_eq!(home.faults(Claude, &level), [""; 0]);
    home.connect(Claude, &Level::User);
    assert_eq!(home.faults(Claude, &level), ["disabled-hooks"]);
    home.write("shop/.claude/settings.local.json", r#"{"disableAllHooks": false}"#);
    assert_eq!(home.faults(Claude, &level), [""; 0]);
}

#[test]
fn the_users_own_word_on_a_folder_is_left_alone() {
    const FOLDERS: &str = ".gemini/trustedFolders.json";
    let home = Home::new();
    let level = home.repository("shop");
    let rule = |level: &str| serde_json::json!({home.path("shop").to_str().unwrap(): level}).to_string();
    home.write(FOLDERS, &rule("DO_NOT_TRUST"));
    assert!(matches!(home.plan(Gemini, &level), Err(ConnectError::Distrusted { .. })));

    home.write(FOLDERS, &rule("TRUST_FOLDER"));
    home.connect(Gemini, &level);
    home.disconnect(Gemini, &level);
    assert_eq!(home.read(FOLDERS), rule("TRUST_FOLDER"));

    home.connect(Gemini, &level);
    home.write(FOLDERS, "{}");
    assert_eq!(home.faults(Gemini, &level), ["untrusted-project"]);
}
