//! The voice library's parts, with the real models and a real sound server.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jarvis_voice::{Event, Heard, Microphone, Sound, Speakers, Stop, for_the_ear, utterances};

use super::room::wait_until;
use super::{Room, Scenario, Voice, noise, silence, spoken, transcript};

const BRIEFING: &str = "Welcome home. 3 tasks finished while you were away, and 1 waits for your approval. \
    Today's work cost $4.20. The login page now checks its password, and all of its tests pass.";

pub(super) const SCENARIOS: &[Scenario] = &[
    ("speech transcribes back", speech_transcribes_back),
    ("what the speakers play is heard in the room", what_the_speakers_play_is_heard),
    ("silence and noise give no utterance", silence_and_noise_give_no_utterance),
    ("its own voice gives no utterance", own_voice_gives_no_utterance),
    ("an emergency stop is heard over its own voice", emergency_stop_is_heard_over_own_voice),
    ("a hush silences, and a dropped microphone is closed", hush_and_mute_are_real),
    ("a sound server that goes away is reported", a_lost_server_is_reported),
];

fn briefing() -> Vec<Sound> {
    for_the_ear(BRIEFING).iter().map(|piece| spoken(piece, Voice::Linda)).collect()
}

fn require_words(heard: &str, wanted: &[&str]) -> Result<()> {
    let lacking: Vec<_> = wanted.iter().filter(|words| !heard.to_lowercase().contains(**words)).collect();
    ensure!(lacking.is_empty(), "{lacking:?} is not in: {heard}");
    Ok(())
}

/// Returns the transcripts of all that was said, once the room has been quiet for a while.
fn all_heard(room: &Room, microphone: &mut Microphone) -> Result<Vec<String>> {
    room.play(&silence(1.5))?;
    let mut heard = Vec::new();
    while let Some(event) = microphone.next(Duration::from_millis(500))? {
        if let Event::Utterance(sound) = event {
            heard.push(transcript(&sound));
        }
    }
    Ok(heard)
}

fn speech_transcribes_back() -> Result<()> {
    let mut all = Sound::default();
    briefing().iter().for_each(|piece| all.append(piece));
    require_words(&transcript(&all), &["welcome home", "tasks finished", "your approval", "password"])
}

fn what_the_speakers_play_is_heard() -> Result<()> {
    let (room, speech) = (Room::new()?, spoken("Jarvis, what is the weather like today?", Voice::John));
    let (speakers, mut microphone) =
        (Speakers::open(&room.variables())?, Microphone::open(&room.variables(), None)?);
    speakers.play(speech);
    wait_until("the sound is over", || !speakers.is_playing())?;
    require_words(&all_heard(&room, &mut microphone)?.join(" "), &["the weather like today"])
}

fn silence_and_noise_give_no_utterance() -> Result<()> {
    let mut sound = silence(2.0);
    for (seed, level) in (0..).zip([0.003, 0.03, 0.2, 0.01, 0.1]) {
        sound.append(&noise(2.5, level, seed));
    }
    ensure!(utterances(&sound).is_empty(), "a recording of noise holds an utterance");
    let room = Room::new()?;
    let mut microphone = Microphone::open(&room.variables(), None)?;
    room.play(&sound)?;
    let heard = all_heard(&room, &mut microphone)?;
    ensure!(heard.is_empty(), "it heard {heard:?}");
    Ok(())
}

fn own_voice_gives_no_utterance() -> Result<()> {
    let room = Room::new()?;
    let speakers = Speakers::open(&room.variables())?;
    let mut microphone = Microphone::open(&room.variables(), Some(&speakers))?;
    let short =
        ["Stopped.", "Say emergency stop to end all work."].map(|text| vec![spoken(text, Voice::Linda)]);
    for answer in [briefing()].into_iter().chain(short) {
        answer.into_iter().for_each(|piece| speakers.play(piece));
        wait_until("the answer is over", || !speakers.is_playing())?;
        let heard = all_heard(&room, &mut microphone)?;
        ensure!(
            heard.is_empty() && speakers.fault().is_none(),
            "it heard {heard:?}, with {:?}",
            speakers.fault()
        );
    }
    Ok(())
}

fn emergency_stop_is_heard_over_own_voice() -> Result<()> {
    let (room, answer, stop) = (Room::new()?, briefing(), spoken("Emergency stop!", Voice::John));
    let speakers = Speakers::open(&room.variables())?;
    let mut microphone = Microphone::open(&room.variables(), Some(&speakers))?;
    for seconds in [1.0, 2.5, 5.0] {
        answer.iter().for_each(|piece| speakers.play(piece.clone()));
        let mut late = silence(seconds);
        late.append(&stop);
        late.append(&silence(0.6));
        room.play(&late)?;
        ensure!(speakers.is_playing(), "the answer was over too soon");
        speakers.hush();
        let heard = all_heard(&room, &mut microphone)?;
        let stops: Vec<_> = heard.iter().map(|text| Heard::of(text, "jarvis").stop).collect();
        ensure!(stops == [Some(Stop::Emergency)], "after {seconds} s it heard {heard:?}");
    }
    Ok(())
}

fn hush_and_mute_are_real() -> Result<()> {
    let room = Room::new()?;
    let microphone = Microphone::open(&room.variables(), None)?;
    ensure!(room.microphones()? == 1, "the microphone has no stream");
    drop(microphone);
    ensure!(room.microphones()? == 0, "the microphone's stream is still open");

    let (speakers, recording) = (Speakers::open(&room.variables())?, room.record()?);
    // This lasts far longer than the waits below.
    speakers.play(noise(120.0, 0.1, 1));
    let ends_silent = || {
        let sound = recording.so_far().ok()?;
        Some(sound.samples.last_chunk::<3_200>()?.iter().all(|sample| sample.abs() < 0.001))
    };
    wait_until("the noise is heard", || ends_silent() == Some(false))?;
    speakers.hush();
    wait_until("the room is silent", || ends_silent() == Some(true))
}

fn a_lost_server_is_reported() -> Result<()> {
    let room = Room::new()?;
    let (speakers, mut microphone) =
        (Speakers::open(&room.variables())?, Microphone::open(&room.variables(), None)?);
    drop(room);
    let fault = microphone.next(Duration::from_secs(30)).err().context("the microphone noticed nothing")?;
    ensure!(fault.cure().is_some_and(|cure| cure.contains("PulseAudio")), "{fault:?}");
    speakers.play(silence(60.0));
    wait_until("the speakers give up", || speakers.fault().is_some() && !speakers.is_playing())
}
