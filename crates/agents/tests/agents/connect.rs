//! Connecting, disconnecting and inspecting at the user level.

use jarvis_agents::ConnectError;
use jarvis_agents::Level::User;
use jarvis_model::Agent::{self, Claude, Codex, Gemini};
use jarvis_model::Part;
use serde_json::json;

use crate::fixture::{Home, group, user_file};

const SETTINGS: &str = ".claude/settings.json";

#[test]
fn created_files_and_folders_are_removed_again() {
    for agent in Agent::ALL {
        let home = Home::new();
        home.connect(agent, &User);
        assert!(home.connections().inspect(agent, &User, &home.hook).connected);
        home.disconnect(agent, &User);
        assert_eq!(home.snapshot(), [].into());
    }
}

#[test]
fn blank_and_empty_settings_come_back() {
    for text in ["", " \r\n", "\u{feff}", "{}", "{\n}\n", r#"{"hooks":{ }}"#, r#"{"hooks":{"Stop":[]}}"#] {
        let home = Home::new();
        home.write(SETTINGS, text);
        home.connect(Claude, &User);
        home.disconnect(Claude, &User);
        assert_eq!(home.read(SETTINGS), text);
    }
}

#[test]
fn entries_follow_the_users_hooks_in_the_files_style() {
    let home = Home::new();
    let own = "{\r\n\t\"hooks\": {\r\n\t\t\"SessionStart\": [\r\n\t\t\t{\"hooks\": []}";
    home.write(user_file(Gemini), &format!("{own} // mine\r\n\t\t]\r\n\t}}\r\n}}"));
    home.connect(Gemini, &User);
    let text = home.read(user_file(Gemini));
    assert!(text.starts_with(&format!("{own}, // mine\r\n\t\t\t{{\r\n\t\t\t\t\"hooks\": [\r\n")), "{text}");
    assert!(text.contains("\"timeout\": 30000\r\n") && !text.replace("\r\n", "").contains('\n'));
}

#[test]
fn changes_made_in_between_are_kept_with_or_without_records() {
    for lost in [false, true] {
        let home = Home::new();
        home.connect(Claude, &User);
        home.change_json(SETTINGS, |settings| {
            settings["model"] = "opus".into();
            settings["hooks"]["Stop"].as_array_mut().unwrap().push(group("other hook claude"));
            settings["hooks"]["SessionEnd"][0]["hooks"]
                .as_array_mut()
                .unwrap()
                .push(group("bye")["hooks"][0].clone());
        });
        if lost {
            home.lose_records();
        }
        home.disconnect(Claude, &User);
        let kept = json!({"hooks": {"Stop": [group("other hook claude")], "SessionEnd": [group("bye")]}, "model": "opus"});
        assert_eq!(home.read(SETTINGS), format!("{kept:#}\n"));
    }
}

#[test]
fn older_entries_are_replaced_in_place_and_never_doubled() {
    let mut home = Home::new();
    let old = || group("/old/jarvis hook claude");
    home.write(
        SETTINGS,
        &json!({"hooks": {"Stop": [old(), group("mine"), old()], "Retired": [old()]}}).to_string(),
    );
    home.connect(Claude, &User);
    home.hook.parts = vec![Part::Guard];
    home.connect(Claude, &User);
    let hooks = &home.json(SETTINGS)["hooks"];
    assert!(hooks["Stop"][0]["hooks"][0]["command"].as_str().unwrap().contains(" hook claude --only guard "));
    assert_eq!((&hooks["Stop"].as_array().unwrap()[1..], hooks.get("Retired")), (&[group("mine")][..], None));
    assert_eq!(home.connections().inspect(Claude, &User, &home.hook).parts, [Part::Guard]);
}

#[test]
fn invalid_settings_are_refused_with_their_line() {
    let cases = [
        ("{\n\"a\": 1,\n}", 2),
        ("{\n\"a\": 1,\n\"a\": 2}", 3),
        ("{\n// a comment\n}", 2),
        ("[]", 1),
        ("{\n\"hooks\": []}", 2),
        ("{\"hooks\": {\n\n\"Stop\": {}}}", 3),
        ("{}\n{}", 2),
    ];
    for (text, line) in cases {
        let home = Home::new();
        home.write(SETTINGS, text);
        let error = home.plan(Claude, &User).unwrap_err().to_string();
        assert!(error.starts_with(&format!("{}:{line}: ", home.path(SETTINGS).display())), "{text}: {error}");
        assert_eq!(home.faults(Claude, &User), ["invalid-settings"]);
    }
}

#[test]
fn a_plan_is_refused_once_the_settings_changed() {
    let home = Home::new();
    let plan = home.plan(Claude, &User).unwrap();
    home.write(SETTINGS, "{}");
    assert!(matches!(home.connections().apply(plan), Err(ConnectError::Changed { .. })));
    assert_eq!(home.read(SETTINGS), "{}");
}

#[cfg(unix)]
#[test]
fn a_symlink_stays_one_even_if_it_dangles() {
    for content in [Some("{\"a\": 1}"), None] {
        let home = Home::new();
        home.write("dotfiles/other", "");
        content.inspect(|text| home.write("dotfiles/claude.json", text));
        std::fs::create_dir(home.path(".claude")).unwrap();
        std::os::unix::fs::symlink("../dotfiles/claude.json", home.path(SETTINGS)).unwrap();
        let before = home.snapshot();
        home.connect(Claude, &User);
        assert!(home.read("dotfiles/claude.json").contains("hook claude"));
        home.disconnect(Claude, &User);
        assert!(home.path(SETTINGS).is_symlink());
        assert_eq!(home.snapshot(), before);
    }
}

#[test]
fn folders_are_found_through_the_agents_variables() {
    let mut home = Home::new();
    assert_eq!(home.machine.installed(), []);
    let cases = [
        (Claude, "CLAUDE_CONFIG_DIR", "a", "a/settings.json"),
        (Codex, "CODEX_HOME", "b", "b/hooks.json"),
        (Gemini, "GEMINI_CLI_HOME", "c", "c/.gemini/settings.json"),
    ];
    for (agent, variable, folder, file) in cases {
        home.machine.variables.insert(variable.into(), home.path(folder).display().to_string());
        home.connect(agent, &User);
        assert!(home.path(file).exists());
    }
    assert_eq!(home.machine.installed(), Agent::ALL);
}

#[test]
fn faults_are_named_and_connecting_again_cures_them() {
    let mut home = Home::new();
    let good = home.hook.clone();
    (home.hook.binary, home.hook.base) = (home.path("gone/jarvis"), Some(home.path("elsewhere")));
    home.connect(Claude, &User);
    home.change_json(SETTINGS, |settings| {
        settings["hooks"]["Stop"] = json!([]);
        settings["hooks"]["PreToolUse"][0]["matcher"] = "Bash".into();
    });
    home.hook = good;
    assert_eq!(
        home.faults(Claude, &User),
        ["missing-binary", "other-base", "missing-events", "edited-hooks"]
    );
    home.connect(Claude, &User);
    assert_eq!(home.faults(Claude, &User), [""; 0]);
    home.hook.binary = home.path("newer/jarvis");
    assert_eq!(home.faults(Claude, &User), ["other-binary"]);
}

#[test]
fn a_switch_that_silences_hooks_is_a_fault() {
    let cases = [
        (Claude, "disableAllHooks", json!(true)),
        (Gemini, "hooksConfig", json!({"enabled": false})),
        (Gemini, "hooksConfig", json!({"disabled": ["jarvis"]})),
    ];
    for (agent, key, value) in cases {
        let home = Home::new();
        home.connect(agent, &User);
        home.change_json(user_file(agent), |settings| settings[key] = value);
        assert_eq!(home.faults(agent, &User), ["disabled-hooks"]);
    }
}

#[test]
fn disconnecting_needs_no_place_for_records() {
    let home = Home::new();
    home.connect(Claude, &User);
    home.lose_records();
    jarvis_sys::fs::replace(&home.connections().records, "not a folder").unwrap();
    home.disconnect(Claude, &User);
    assert!(!home.path(SETTINGS).exists());
}
