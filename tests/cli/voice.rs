//! `jarvis listen` and `jarvis say`, with no model and no device. `cargo xtask e2e voice` has the real ones.

use serde_json::json;
use testkit::Home;
use testkit::served::{Served, stage};

use crate::fixtures::{Session, home, shop};

fn set_voice(home: &Home, tables: &str) {
    home.write(".jarvis/config/jarvis.toml", format!("format = 1\n{tables}\n"));
}

/// Returns a tenth of a second of silence.
fn wav() -> Vec<u8> {
    let numbers = |numbers: &[u32]| Vec::from_iter(numbers.iter().flat_map(|number| number.to_le_bytes()));
    let format = numbers(&[16, 1 | (1 << 16), 16_000, 32_000, 2 | (16 << 16)]);
    [b"RIFF", &*numbers(&[3_236]), b"WAVEfmt ", &format, b"data", &numbers(&[3_200]), &[0; 3_200]].concat()
}

#[test]
fn a_missing_device_or_model_is_named_with_its_cure() {
    let home = home();
    home.write("text.wav", "This is no sound.");
    let lines = [
        "listen",
        "say hello --out a.wav --yes",
        "listen --file text.wav",
        "listen --status",
        "listen --mute",
    ];
    insta::assert_snapshot!(lines.map(|line| home.transcript("", line)).concat(), @r#"
    exit 1
    --- stderr
    error: unavailable: no sound server runs here

    hint: start PulseAudio, or PipeWire with pipewire-pulse, or name its socket in PULSE_SERVER
    exit 1
    --- stderr
    error: ~/.jarvis/state/models lacks 64 MB of speech models, and their hosts are not allowed

    hint: run `jarvis init`, then add ["huggingface.co", "*.huggingface.co", "*.hf.co"] to allowed_hosts in ~/.jarvis/config/jarvis.toml, or name a folder that has them as `models` in [voice]
    exit 1
    --- stderr
    error: [HOME]/text.wav: this is not a WAV recording

    hint: convert it to a plain WAV, as with `ffmpeg -i IN -ar 16000 -ac 1 OUT.wav`
    exit 0
    Jarvis is not listening. `jarvis listen` starts it.
    exit 0
    The microphone is muted, until `jarvis listen --unmute`.
    "#);
    assert!(!home.path("a.wav").exists());
}

#[test]
fn a_command_can_be_the_engine_and_is_given_words_for_the_ear() {
    let home = shop();
    home.write("sound.wav", wav());
    set_voice(
        &home,
        "[voice.speaking]\ncommand = 'cat >> ~/words; cat ~/sound.wav'\n[voice.hearing]\ncommand = 'echo Jarvis stop'",
    );
    let token = format!("ghp_{}", "a1B2".repeat(9));
    home.jarvis(
        "",
        &format!("say 'It cost $4.20. See `src/cart/total.rs`; $(touch ran) {token}' --out said.wav"),
    )
    .succeeded();
    let words = home.read("words");
    assert!(
        words.contains("$4.20.\nSee total.rs") && !words.contains(['/', '`']) && !words.contains("a1B2"),
        "{words}"
    );
    assert!(std::fs::read(home.path("said.wav")).unwrap().starts_with(b"RIFF") && !home.path("ran").exists());
    assert_eq!(
        home.jarvis("", "listen --file sound.wav").exited(1).stdout,
        "The recording holds no speech.\n"
    );
}

#[test]
fn serve_names_the_stages_that_fail_and_goes_on() {
    let home = shop();
    set_voice(&home, "[voice]\nlisten = true");
    let served = Served::start(home.jarvis_command("", "serve"), &home.path("")).entered();
    let health = served
        .await_health(|health| health["health"] == "DEGRADED" && stage(health, "audio")["state"] == "failed");
    let states =
        ["hud", "conversation", "speech", "listening"].map(|name| stage(&health, name)["state"].clone());
    assert_eq!(states, ["ok", "ok", "failed", "off"]);
    assert!(health["reasons"].to_string().contains("jarvis listen --download"));
    assert_eq!(served.act("listen", &json!({"file": "/etc/hosts"})).status, 400);
    assert_eq!(served.act("listen", &json!({"mute": true})).json()["result"]["muted"], true);
}

#[test]
fn an_agent_may_speak_and_may_not_listen() {
    let home = shop();
    let session = Session::started(&home, "shop");
    let is_denied = |line| session.shell("PreToolUse", line).0.to_string().contains("person-only");
    assert_eq!(
        ["jarvis say done", "jarvis say done --out a.wav", "jarvis listen --unmute"].map(is_denied),
        [false, true, true]
    );
}
