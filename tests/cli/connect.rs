//! `jarvis connect`, `disconnect` and `doctor`. The agents crate tests the edits themselves.

use serde_json::json;
use testkit::Ran;

use crate::fixtures::{each, home, shop};

const SETTINGS: &str = ".claude/settings.json";
const OWN_SETTINGS: &str = "{\r\n\t\"env\": {\"API_KEY\": \"hunter2\"},\r\n\t\"hooks\": {\"PreToolUse\": [ {\"hooks\": \
                            [{\"type\": \"command\", \"command\": \"mine\"}]} ]}\r\n}";

#[test]
fn connecting_shows_the_change_needs_a_yes_and_undoes_exactly() {
    let home = shop();
    home.write("dotfiles/claude.json", OWN_SETTINGS);
    home.link("dotfiles/claude.json", SETTINGS);
    let shown = home.jarvis("", "connect").exited(2).stdout;
    assert!(shown.contains("hook claude") && !shown.contains("hunter2"), "{shown}");
    assert_eq!(home.read(SETTINGS), OWN_SETTINGS);

    assert_eq!(home.json("", "connect --yes")["changed_agents"], json!(["claude"]));
    assert_eq!(home.json("", "connect")["unchanged_agents"], json!(["claude"]));
    assert_eq!(home.json("", "")["connected"], json!(["claude"]));
    home.jarvis("", "disconnect --yes").succeeded();
    assert_eq!(home.read(SETTINGS), OWN_SETTINGS);
    assert!(home.path(SETTINGS).is_symlink());
}

#[test]
fn invalid_settings_leave_every_agent_untouched() {
    let home = shop();
    home.write(SETTINGS, "{}");
    home.write(".gemini/settings.json", "{\n\"a\": oops}");
    assert!(home.jarvis("", "connect --yes").exited(1).stderr.contains(".gemini/settings.json:2"));
    assert_eq!([home.read(SETTINGS), home.read(".gemini/settings.json")], ["{}", "{\n\"a\": oops}"]);
}

#[test]
fn a_project_connection_is_out_of_gits_sight_and_carries_its_base() {
    let home = home();
    home.repository("app", &["a"]);
    home.jarvis("app", "init '../my base' --yes").succeeded();
    home.jarvis("app", "--home '../my base' connect claude --project --only rules --yes").succeeded();
    assert_eq!(home.git("app", "status --porcelain"), "");

    let settings: serde_json::Value =
        serde_json::from_str(&home.read("app/.claude/settings.local.json")).unwrap();
    let line = settings["hooks"]["SessionStart"][0]["hooks"][0]["command"].as_str().unwrap();
    let payload = json!({"hook_event_name": "SessionStart", "source": "startup", "session_id": "s", "cwd": home.path("app")});
    let sent = Ran::of(home.command("sh", "app").args(["-c", line]), &payload.to_string()).succeeded().stdout;
    assert!(
        sent.contains("the project app")
            && sent.contains(&format!("jarvis --home '{}' rule show", home.path("my base").display())),
        "{sent}"
    );
}

#[test]
fn doctor_names_the_cure_for_each_fault() {
    let home = shop();
    home.write("shop/.claude/settings.local.json", r#"{"autoMemoryEnabled": false}"#);
    home.jarvis("", "sync --offline").succeeded();
    home.jarvis("", "connect claude --yes").succeeded();
    assert_eq!(each(&home.json("shop", "doctor")["findings"], "code"), ["base", "connected", "no-sandbox"]);

    let connected = home.read(SETTINGS);
    let faults = || {
        let findings = home.jarvis("shop", "doctor --json").exited(1).json()["findings"].take();
        let faults: Vec<_> = findings
            .as_array()
            .unwrap()
            .iter()
            .filter(|finding| finding["health"] == "error")
            .cloned()
            .collect();
        assert!(faults.iter().all(|fault| fault["hint"].is_string()));
        each(&faults.into(), "code").join(" ")
    };
    home.write(SETTINGS, connected.replace("/bin/jarvis", "/moved/jarvis"));
    assert_eq!(faults(), "missing-binary");
    home.write(SETTINGS, connected.replacen("\"timeout\"", "\"async\": true, \"timeout\"", 1));
    assert_eq!(faults(), "edited-hooks");
    home.write(SETTINGS, connected);
    home.write("shop/.claude/settings.json", "{\"disableAllHooks\": true}");
    assert_eq!(faults(), "disabled-hooks");
}

#[test]
fn the_mcp_server_is_registered_and_taken_out_to_the_byte() {
    let files = [
        (".claude.json", "{\n  \"projects\": {},\n  \"mcpServers\": {\"other\": {\"command\": \"x\"}}\n}"),
        (".codex/config.toml", "model = 'x'\r\n\r\n[mcp_servers.other]\r\ncommand = 'x'"),
        (".gemini/settings.json", "{\n  // mine\n  \"mcpServers\": {}\n}\n"),
    ];
    for level in ["", "--project"] {
        let home = shop();
        files.iter().for_each(|(name, text)| home.write(name, text));
        let run = |line: &str| home.json("shop", &format!("{line} claude codex gemini --yes {level}"));
        let holders = match level {
            "" => files.map(|(name, _)| name),
            _ => [".claude.json", "shop/.codex/config.toml", "shop/.gemini/settings.json"],
        };
        let has_server = || {
            holders.map(|name| {
                std::fs::read_to_string(home.path(name)).is_ok_and(|text| text.contains("\"mcp\""))
            })
        };
        run("connect");
        assert_eq!((has_server(), home.git("shop", "status --porcelain")), ([true; 3], String::new()));
        assert_eq!(run("connect")["changed_agents"], serde_json::json!([]));
        run("connect --only guard");
        assert_eq!(has_server(), [false; 3]);
        run("connect");
        run("disconnect");
        assert_eq!(files.map(|(name, _)| home.read(name)), files.map(|(_, text)| text));
        assert!(!home.path("shop/.codex").exists());
    }
}

#[test]
fn another_server_called_jarvis_stays_and_tables_below_ours_go_with_it() {
    let home = shop();
    let theirs = r#"{"mcpServers": {"jarvis": {"command": "butler", "args": ["mcp"]}}}"#;
    home.write(".claude.json", theirs);
    assert!(home.jarvis("", "connect claude codex --yes").succeeded().stdout.contains("another MCP server"));
    home.write(
        ".codex/config.toml",
        home.read(".codex/config.toml") + "\n[mcp_servers.jarvis.tools.verify]\napproval_mode = 'approve'\n",
    );
    home.jarvis("", "disconnect --yes").succeeded();
    assert_eq!(
        (home.read(".claude.json").as_str(), home.path(".codex/config.toml").exists()),
        (theirs, false)
    );
}

#[test]
fn disconnecting_all_leaves_each_repository_as_it_was() {
    let home = crate::fixtures::home();
    home.set_up_shop();
    home.typed(
        "jarvis skill new a-b --description 'Does a.' && jarvis skill sync && jarvis role sync --project",
    )
    .succeeded();
    home.typed("jarvis connect && jarvis connect --project").succeeded();
    let left = home.json("", "disconnect --all --yes");
    assert!(left["remarks"].to_string().contains("~/.jarvis holds your rules"));
    assert_eq!(home.git("shop", "clean -ndx"), "");
    assert!(
        !home.read("shop/.git/info/exclude").contains("jarvis")
            && !home.path(".claude/settings.json").exists()
    );
    assert_eq!(home.json("", "disconnect --all")["applied"], false);
}

#[test]
fn disconnecting_all_goes_past_a_broken_repository_and_names_a_moved_one() {
    let home = crate::fixtures::home();
    for name in ["broken", "moved", "sound"] {
        home.repository(name, &["README.md"]);
        home.jarvis(name, "connect claude --project --yes").succeeded();
    }
    home.jarvis("", "connect claude --yes").succeeded();
    home.write("broken/.claude/settings.local.json", "{ broken");
    std::fs::rename(home.path("moved"), home.path("elsewhere")).unwrap();
    let left = home.jarvis("", "disconnect --all --yes --json").exited(1).json();
    assert!(left["errors"][0].as_str().unwrap().starts_with("~/broken is still connected"), "{left}");
    assert!(left["remarks"].to_string().contains("~/moved was connected, and is gone"), "{left}");
    assert!(!home.path("sound/.claude").exists() && !home.path(".claude/settings.json").exists());
}
