//! How soon a spoken reflex is answered, as heard in the room, and what listening costs.

use std::path::Path;

use anyhow::{Context, Result};
use jarvis_voice::{HEARING_RATE, Sound};
use testkit::Home;
use testkit::served::stage;

use crate::e2e::voice::journeys::{await_activity, serve, set_up};
use crate::e2e::voice::{Room, Voice, silence, spoken};

const ROUNDS: usize = 4;
const REQUESTS: [&str; 3] = ["Jarvis, what is the status?", "Jarvis, what is waiting?", "Jarvis, I'm home."];
/// Quieter samples count as silence.
const AUDIBLE: f32 = 0.02;

pub fn run(binary: &Path) -> Result<()> {
    let (home, room) = (Home::new(binary), Room::new()?);
    let jarvis = set_up(&home, Some(&room));
    let (requests, served) = (REQUESTS.map(|text| trimmed(&spoken(text, Voice::John))), serve(&jarvis));
    println!("from the end of speech to the first sound (target 1,000 ms), of {ROUNDS} each");
    for (text, request) in REQUESTS.iter().zip(&requests) {
        let mut waits = Vec::new();
        for _ in 0..ROUNDS {
            let recording = room.record()?;
            room.play(request)?;
            await_activity(&jarvis, "speaking");
            await_activity(&jarvis, "listening");
            room.play(&silence(0.5))?;
            let heard = trimmed(&recording.so_far()?).samples;
            // The sound server may smear the request's last samples.
            let margin = HEARING_RATE as usize / 20;
            let mut after = heard.iter().skip(request.samples.len() + margin);
            let gap =
                after.position(|sample| sample.abs() > AUDIBLE).context("no answer was heard")? + margin;
            waits.push(gap * 1_000 / HEARING_RATE as usize);
        }
        waits.sort_unstable();
        println!("  {text:<30} median {:>5} ms, worst {:>5} ms", waits[ROUNDS / 2], waits[ROUNDS - 1]);
    }
    let listener = stage(&served.health(), "conversation")["pid"].as_u64().context("no conversation")? as u32;
    println!("listening in silence (targets 3% of a core and 400 MB)");
    super::hud::rest(&[("the conversation", vec![listener]), ("all of `jarvis serve`", served.processes())])?;
    let status = fs_err::read_to_string(format!("/proc/{listener}/status"))?;
    println!(
        "  its peak: {}",
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no peak")?.trim()
    );
    Ok(())
}

fn trimmed(sound: &Sound) -> Sound {
    let mut sound = sound.resampled(HEARING_RATE);
    let is_audible = |sample: &f32| sample.abs() > AUDIBLE;
    sound.samples.truncate(sound.samples.iter().rposition(is_audible).map_or(0, |at| at + 1));
    sound.samples.drain(..sound.samples.iter().position(is_audible).unwrap_or(0));
    sound
}
