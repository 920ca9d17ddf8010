//! Codex's trust, against a stand-in for `codex app-server`. The real one runs in `cargo xtask e2e agents`.

use jarvis_agents::ConnectError;
use jarvis_agents::Level::User;
use jarvis_model::Agent::Codex;
use jarvis_sys::process;
use serde_json::json;

use crate::fixture::{Home, group};

const HOOKS: &str = ".codex/hooks.json";
const CONFIG: &str = ".codex/config.toml";
const OWN_CONFIG: &str = "model = 'x' # mine\r\n\r\n[tui]\r\ntheme = 'dark'";
const EVENTS: &str = "session_start user_prompt_submit pre_tool_use permission_request post_tool_use \
                      subagent_start subagent_stop pre_compact post_compact stop session_end";

/// Installs a `codex` that lists two hooks for each event, with hashes made from `version`.
fn install_codex(home: &mut Home, version: u8) {
    let hooks = EVENTS.split_whitespace().flat_map(|event| {
        [0, 1].map(|group| json!({"source": "user", "key": format!("/x/hooks.json:{event}:{group}:0"), "currentHash": format!("{event}-{version}")}))
    });
    let listing = json!({"id": "hooks/list", "result": {"data": [{"hooks": hooks.collect::<Vec<_>>()}]}});
    let ready = json!({"id": "initialize", "result": {}});
    install(
        home,
        &format!("#!/bin/sh\nread line\necho '{ready}'\nread line\necho noise\necho '{listing}'\n"),
    );
}

fn install(home: &mut Home, script: &str) {
    // A child writes the script: while another test's fork held it open for writing, it could not be run.
    let mut write = process::shell("mkdir -p bin && cat > bin/codex && chmod +x bin/codex");
    process::output_with_input(write.current_dir(&home.machine.home), script.as_bytes()).unwrap();
    home.machine.variables.insert("PATH".into(), home.path("bin").display().to_string());
}

fn home_with_codex() -> Home {
    let mut home = Home::new();
    install_codex(&mut home, 1);
    home.write(CONFIG, OWN_CONFIG);
    home
}

fn trust(home: &Home, position: &str) -> String {
    format!("\r\n[hooks.state.\"{}:{position}\"]\r\ntrusted_hash = \"users\"\r\n", home.path(HOOKS).display())
}

#[test]
fn only_our_hooks_are_trusted_and_all_is_undone() {
    for lost in [false, true] {
        let home = home_with_codex();
        let project = home.repository("shop");
        home.write(HOOKS, &json!({"hooks": {"Stop": [group("mine")]}}).to_string());
        let before = home.snapshot();
        for level in [&User, &project] {
            assert_eq!(home.connect(Codex, level), [""; 0]);
            assert_eq!(home.faults(Codex, level), [""; 0]);
        }
        let trusts =
            |position| home.read(CONFIG).contains(&format!("{}:{position}", home.path(HOOKS).display()));
        assert_eq!(["stop:0:0", "stop:1:0"].map(trusts), [false, true]);
        if lost {
            home.lose_records();
        }
        for level in [&User, &project] {
            home.disconnect(Codex, level);
        }
        assert_eq!(home.snapshot(), before);
    }
}

#[test]
fn a_hook_added_after_ours_keeps_its_trust() {
    let home = home_with_codex();
    home.connect(Codex, &User);
    home.change_json(HOOKS, |file| file["hooks"]["Stop"].as_array_mut().unwrap().push(group("mine")));
    home.write(CONFIG, &(home.read(CONFIG) + &trust(&home, "stop:1:0")));
    home.disconnect(Codex, &User);
    assert_eq!(home.read(CONFIG), OWN_CONFIG.to_owned() + &trust(&home, "stop:0:0"));
}

#[test]
fn trust_goes_even_when_the_hooks_were_deleted_by_hand() {
    let home = home_with_codex();
    home.connect(Codex, &User);
    std::fs::remove_file(home.path(HOOKS)).unwrap();
    home.disconnect(Codex, &User);
    assert_eq!(home.read(CONFIG), OWN_CONFIG);
}

#[test]
fn lapsed_and_disabled_hooks_are_faults_that_connecting_cures() {
    let mut home = home_with_codex();
    home.connect(Codex, &User);
    install_codex(&mut home, 2);
    home.write(CONFIG, &(home.read(CONFIG) + "enabled = false\r\n"));
    assert_eq!(home.faults(Codex, &User), ["disabled-hooks", "untrusted-hooks"]);
    home.connect(Codex, &User);
    assert_eq!(home.faults(Codex, &User), [""; 0]);
    home.write(CONFIG, &(home.read(CONFIG) + "[features]\nhooks = false\n"));
    assert_eq!(home.faults(Codex, &User), ["disabled-hooks"]);
}

#[test]
fn without_a_working_codex_the_hooks_are_written_with_a_note() {
    let mut home = home_with_codex();
    install(&mut home, "#!/bin/sh\nexit 1\n");
    assert!(home.connect(Codex, &User)[0].contains("run `jarvis connect codex`"));
    assert_eq!(home.faults(Codex, &User), ["trust-unknown", "untrusted-hooks"]);
    assert!(!home.read(CONFIG).contains("trusted_hash"));
}

#[test]
fn an_invalid_config_is_refused() {
    let home = home_with_codex();
    for text in ["a = 1\nb =\n", "a = 1\nhooks = 2\n"] {
        home.write(CONFIG, text);
        assert!(matches!(home.plan(Codex, &User), Err(ConnectError::Invalid { line: 2, .. })), "{text}");
    }
}
