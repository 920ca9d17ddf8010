//! Talking to the whole of Jarvis, in a room without a sound card.

use std::process::Stdio;
use std::sync::Arc;

use anyhow::{Result, ensure};
use jarvis_voice::{Sound, utterances};
use serde_json::{Value, json};
use testkit::assistant::{Assistant, steps};
use testkit::provider::Reply;
use testkit::served::{Served, await_end, eventually, stage};
use testkit::{Home, stand_in};

use super::{Room, Voice, in_noise, models, noise, silence, spoken, transcript};
use crate::e2e::Case;
use crate::e2e::rig::Rig;

type Journey = (&'static str, fn(&Home) -> Result<()>);

const SETTINGS: &str = ".jarvis/config/jarvis.toml";
const JOURNEYS: [Journey; 7] = [
    ("coming home gets a spoken briefing, and nothing else in the room gets an answer", coming_home),
    ("an emergency stop over the briefing stops a running task", emergency_stop),
    ("a follow-up needs no wake word, a stop ends a model call, and nothing is approved", follow_up),
    ("mute closes the microphone, and a lost sound server degrades `serve`", mute_and_loss),
    ("a recording is answered into a file, and the probes pass", recording),
    ("the models are fetched after a yes, and a begun one is resumed", download),
    ("the HUD's microphone works in Chromium", push_to_talk),
];

pub(in crate::e2e) fn cases(rig: &Arc<Rig>) -> Vec<Case> {
    let case = |(name, run): Journey| Case::in_home(rig, format!("voice: journey: {name}"), false, run);
    JOURNEYS.map(case).into()
}

/// Returns an assistant that has the models, and with a room also listens under `serve`.
pub(crate) fn set_up<'a>(home: &'a Home, room: Option<&Room>) -> Assistant<'a> {
    home.repository("shop", &["README.md"]);
    home.jarvis("shop", "init --yes").succeeded();
    home.write(SETTINGS, "format = 1\nsandbox = 'none'\n");
    let table = format!("[voice]\nlisten = {}\nmodels = {:?}", room.is_some(), models());
    let mut jarvis = Assistant::new(home, "", &[], &table);
    jarvis.variables.extend(room.map(Room::variables).unwrap_or_default());
    jarvis
}

pub(crate) fn serve(jarvis: &Assistant) -> Served {
    let served = Served::start(jarvis.command("serve"), &jarvis.home.path("")).entered();
    await_activity(jarvis, "listening");
    served
}

pub(crate) fn await_activity(jarvis: &Assistant, activity: &str) {
    let now = || {
        serde_json::from_slice::<Value>(&fs_err::read(jarvis.home.path(".jarvis/state/voice/now.json")).ok()?)
            .ok()
    };
    eventually(activity, || now().filter(|state| state["activity"] == activity));
}

fn say(room: &Room, text: &str) -> Result<()> {
    room.play(&spoken(text, Voice::John))
}

fn turns(served: &Served) -> Vec<Value> {
    served.state("/ask")["state"]["conversation"]["value"]["history"].as_array().cloned().unwrap_or_default()
}

fn await_turn(served: &Served, number: usize) -> Value {
    eventually("the turn", || turns(served).get(number - 1).filter(|turn| turn["running"] == false).cloned())
}

fn words_in(sound: &Sound) -> String {
    Vec::from_iter(utterances(sound).iter().map(transcript)).join(" ").to_lowercase()
}

fn add_requests(jarvis: &Assistant) {
    for name in ["garden", "letters", "music"] {
        jarvis.jarvis(&format!("disk write {name}/notes.txt x")).exited(1);
    }
}

fn coming_home(home: &Home) -> Result<()> {
    let room = Room::new()?;
    let jarvis = set_up(home, Some(&room));
    add_requests(&jarvis);
    let served = serve(&jarvis);
    for sound in [
        silence(1.0),
        noise(2.0, 0.1, 1),
        spoken("I am home, and the kettle is on.", Voice::John),
        silence(1.0),
    ] {
        room.play(&sound)?;
    }
    jarvis.jarvis("say 'Jarvis, what is the status?'").succeeded();
    room.play(&silence(2.5))?;
    let recording = room.record()?;
    say(&room, "Jarvis, I'm home.")?;
    await_activity(&jarvis, "speaking");
    await_activity(&jarvis, "listening");
    room.play(&silence(2.0))?;
    let (words, turns) = (words_in(&recording.so_far()?), turns(&served));
    ensure!(
        ["welcome back", "blocked", "needs"].iter().all(|part| words.contains(part)),
        "the room heard: {words}"
    );
    ensure!(turns.len() == 1 && turns[0]["lane"] == "reflex", "{turns:#?}");
    let kept = jarvis_sys::process::shell("grep -rl -a -e RIFF -e kettle .jarvis serve.log")
        .current_dir(home.path(""))
        .output()?;
    ensure!(kept.stdout.is_empty(), "sound or talk was kept in {}", String::from_utf8_lossy(&kept.stdout));
    Ok(())
}

fn emergency_stop(home: &Home) -> Result<()> {
    let room = Room::new()?;
    let jarvis = set_up(home, Some(&room));
    add_requests(&jarvis);
    home.script_agent("plan", &stand_in::plan(Some("true")));
    home.script_agent("work", &format!("echo $$ > '{}'; exec sleep 900", home.path("pid").display()));
    for line in ["task new 'Take long'", "task plan 1", "task approve 1"] {
        home.jarvis("shop", line).succeeded();
    }
    let (_served, stop) = (serve(&jarvis), spoken("Emergency stop.", Voice::John));
    let agent =
        eventually("the agent", || fs_err::read_to_string(home.path("pid")).ok()?.trim().parse().ok());
    say(&room, "Jarvis, I'm home.")?;
    await_activity(&jarvis, "speaking");
    room.play(&silence(2.5))?;
    ensure!(
        jarvis.jarvis("listen --status --json").json()["activity"] == "speaking",
        "the briefing was too short to talk over"
    );
    room.play(&stop)?;
    await_end(&[agent]);
    ensure!(home.json("", "status")["stopped"] == true);
    ensure!(home.json("", "log")["entries"].to_string().contains("\"source\":\"voice\""));
    await_activity(&jarvis, "listening");
    say(&room, "Jarvis, resume everything.")?;
    await_activity(&jarvis, "speaking");
    ensure!(home.json("", "status")["stopped"] == true, "a voice lifted the stop");
    Ok(())
}

fn follow_up(home: &Home) -> Result<()> {
    let room = Room::new()?;
    let jarvis = set_up(home, Some(&room));
    let write = Reply::call("disk_write", json!({"path": "notes/list.txt", "text": "milk"}));
    [write, Reply::Hang].into_iter().for_each(|reply| jarvis.model.push(reply));
    let lines = [
        "Jarvis, write my shopping list.",
        "Approve the request.",
        "Jarvis, why is the sky blue?",
        "Stop that.",
    ];
    let ([order, approval, question, stop], served) =
        (lines.map(|line| spoken(line, Voice::John)), serve(&jarvis));
    let exchange = |sound: &Sound, number| {
        room.play(sound)?;
        await_activity(&jarvis, "speaking");
        await_activity(&jarvis, "listening");
        anyhow::Ok(await_turn(&served, number))
    };
    ensure!(steps(&exchange(&order, 1)?) == ["disk write waits"]);
    let refusal = exchange(&approval, 2)?;
    ensure!(refusal["reply"].to_string().contains("Nothing is approved"), "{refusal:#}");
    ensure!(home.json("", "approve")["pending"][0]["id"] == "A1" && !home.path("notes").exists());
    room.play(&question)?;
    jarvis.model.wait_for_requests(2);
    room.play(&stop)?;
    jarvis.model.wait_for_hangup();
    ensure!(home.json("", "status")["stopped"] == false);
    Ok(())
}

fn mute_and_loss(home: &Home) -> Result<()> {
    let room = Room::new()?;
    let jarvis = set_up(home, Some(&room));
    let served = serve(&jarvis);
    ensure!(room.microphones()? == 1 && jarvis.jarvis("listen").exited(1).stderr.contains("already listens"));
    jarvis.jarvis("listen --mute").succeeded();
    eventually("no open microphone", || (room.microphones().ok()? == 0).then_some(()));
    say(&room, "Jarvis, what is the status?")?;
    jarvis.jarvis("listen --unmute").succeeded();
    await_activity(&jarvis, "listening");
    room.play(&silence(1.5))?;
    ensure!(turns(&served).is_empty() && served.health()["health"] == "OK");
    let entries = || home.json("", "log")["entries"].to_string().matches("jarvis listen").count();
    let before = entries();
    say(&room, "Jarvis, stop listening.")?;
    eventually("a spoken mute", || (room.microphones().ok()? == 0).then_some(()));
    ensure!(entries() > before, "the ledger lacks the spoken mute");
    jarvis.jarvis("listen --unmute").succeeded();
    await_activity(&jarvis, "listening");
    drop(room);
    let health = served
        .await_health(|health| health["health"] == "DEGRADED" && stage(health, "audio")["state"] == "failed");
    ensure!(
        stage(&health, "hud")["state"] == "ok" && stage(&health, "conversation")["state"] == "ok",
        "{health:#}"
    );
    Ok(())
}

fn recording(home: &Home) -> Result<()> {
    let room = Room::new()?;
    let jarvis = set_up(home, Some(&room));
    home.write(
        "asked.wav",
        in_noise(&spoken("Jarvis, what is the status?", Voice::John), 20.0, 3).resampled(44_100).to_wav(),
    );
    jarvis.jarvis("listen --file asked.wav --out answer.wav").succeeded();
    let words = transcript(&Sound::from_wav(&fs_err::read(home.path("answer.wav"))?)?).to_lowercase();
    ensure!(words.contains("nothing") && words.contains("on you"), "the answer was: {words}");
    for name in ["say", "listen", "voice"] {
        let probed = jarvis.jarvis(&format!("probe {name} --json")).json();
        ensure!(probed["totals"]["live"] == probed["totals"]["total"], "{:#}", probed["capabilities"]);
    }
    Ok(())
}

fn download(home: &Home) -> Result<()> {
    home.jarvis("", "init --yes").succeeded();
    let run = |line: &str| {
        let mut command = home.jarvis_command("", line);
        command.envs(
            std::env::vars().filter(|(name, _)| name.starts_with("SSL_CERT_") || name.ends_with("_PROXY")),
        );
        testkit::Ran::of(command.stdin(Stdio::null()), "")
    };
    ensure!(run("say hello --out a.wav --yes").exited(1).stderr.contains("allowed_hosts"));
    home.write(SETTINGS, format!("format = 1\nallowed_hosts = {:?}\n", jarvis_voice::models::HOSTS));
    run("say hello --out a.wav").exited(2);
    ensure!(!home.path(".jarvis/state/models").exists(), "something was fetched without a yes");
    let voice = jarvis_voice::models::Part::Speaking.files()[0];
    let begun = &fs_err::read(models().join(voice.name))?[..voice.bytes as usize * 9 / 10];
    home.write(&format!(".jarvis/state/models/{}.part", voice.name), begun);
    let told = run("say hello --out a.wav --yes").succeeded().stderr;
    ensure!(
        told.contains("onnx: 80%") && !told.contains("onnx: 60%") && home.path("a.wav").exists(),
        "{told}"
    );
    Ok(())
}

fn push_to_talk(home: &Home) -> Result<()> {
    crate::e2e::hud::install()?;
    let jarvis = set_up(home, None);
    let mut sound = silence(0.7);
    sound.append(&spoken("What is the status?", Voice::John));
    home.write("spoken.wav", sound.resampled(48_000).to_wav());
    let served = Served::start(jarvis.command("serve"), &home.path(""));
    crate::e2e::hud::browse(home.command(which::which("node")?, ""), &served, "talk")
}
