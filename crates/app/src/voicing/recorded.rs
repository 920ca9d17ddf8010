//! `jarvis say`, and `jarvis listen` on a recording.

use std::cell::RefCell;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use jarvis_gate::Permit;
use jarvis_model::redact;
use jarvis_sys::fs::{create_private_folder, replace};
use jarvis_voice::models::Part;
use jarvis_voice::{Sound, Speakers, Synthesizer, for_the_ear, utterances};

use super::Engines;
use super::attention::{Intent, Moment};
use super::mouth::Mouth;
use crate::commands::{Listen, Listened, Said, Say, Utterance};
use crate::{App, AppError, Dialogue};

const POLL: Duration = Duration::from_millis(20);
const MAX_RECORDING_BYTES: u64 = 256 << 20;

pub(crate) fn say(
    asked: &Say,
    app: &App,
    dialogue: &dyn Dialogue,
    permit: &Permit,
) -> Result<Said, AppError> {
    let (engines, text) = (Engines::of(app)?, redact(&asked.words.join(" ")));
    let sentences = for_the_ear(&text);
    if sentences.is_empty() {
        return Err(AppError::misuse("the text has nothing to say", "give some words"));
    }
    let speakers = (asked.out.is_none() && !asked.returns_sound)
        .then(|| Speakers::open(&app.world.variables))
        .transpose()?;
    engines.provide(&[Part::Speaking], dialogue, permit)?;
    let (synthesizer, mut wav) = (engines.synthesizer()?, Vec::new());
    match speakers {
        Some(speakers) => play(app, &synthesizer, &speakers, &[text], permit)?,
        None => wav = render(app, &synthesizer, &[text], asked.out.as_deref(), permit)?,
    }
    Ok(Said { sentences, file: asked.out.as_deref().map(|out| app.world.resolve(out)), wav })
}

pub(crate) fn hear_recording(
    asked: &Listen,
    app: &App,
    dialogue: &dyn Dialogue,
    permit: &Permit,
) -> Result<Listened, AppError> {
    let engines = Engines::of(app)?;
    let sound = match &asked.file {
        Some(file) => read(&app.world.resolve(file))?,
        None if asked.download => Sound::default(),
        None => Sound::from_wav(&asked.pressed)?,
    };
    engines.provide(&[Part::Hearing, Part::Speaking], dialogue, permit)?;
    let (mut view, lines) = (Listened::default(), RefCell::new(Vec::new()));
    if asked.download {
        return Ok(view);
    }
    // A pressed button says that all of it is one request, and for Jarvis.
    let (is_pressed, mut pieces) = (asked.file.is_none(), utterances(&sound));
    if is_pressed && !pieces.is_empty() {
        pieces = vec![sound];
    }
    let (transcriber, mut moment) =
        (engines.transcriber()?, if is_pressed { Moment::Engaged } else { Moment::Idle });
    for piece in pieces {
        let heard = transcriber.transcribe(permit, &piece, &|| app.is_cancelled())?;
        let intent = Intent::of(&heard, &engines.settings.voice.wake_word, moment, "");
        let speak = |line: &str| lines.borrow_mut().push(line.to_owned());
        let turn =
            intent.as_ref().map(|intent| intent.answer(app, asked.project.as_deref(), &speak)).transpose()?;
        moment = if intent.is_some() { Moment::Engaged } else { Moment::Idle };
        view.utterances.push(Utterance {
            heard: redact(&heard),
            is_addressed: intent.is_some(),
            turn: turn.flatten(),
        });
    }
    drop(transcriber);
    let lines = lines.into_inner();
    view.spoken = lines.iter().flat_map(|line| for_the_ear(line)).collect();
    if !is_pressed && !view.spoken.is_empty() {
        let synthesizer = engines.synthesizer()?;
        match asked.out.as_deref().ok_or_else(|| Speakers::open(&app.world.variables)) {
            Ok(out) => drop(render(app, &synthesizer, &lines, Some(out), permit)?),
            Err(Ok(speakers)) => play(app, &synthesizer, &speakers, &lines, permit)?,
            Err(Err(error)) => view
                .warnings
                .push(format!("the answer was not spoken: {}", AppError::from(error).with_hint())),
        }
    }
    Ok(view)
}

fn read(file: &Path) -> Result<Sound, AppError> {
    let mut bytes = Vec::new();
    std::io::Read::read_to_end(
        &mut std::io::Read::take(fs_err::File::open(file)?, MAX_RECORDING_BYTES + 1),
        &mut bytes,
    )?;
    if bytes.len() as u64 > MAX_RECORDING_BYTES {
        return Err(AppError::failed(
            format!("{} is larger than {} MB", file.display(), MAX_RECORDING_BYTES >> 20),
            "cut it",
        ));
    }
    let named = |error: AppError| {
        AppError::failed(format!("{}: {error}", file.display()), error.hint().unwrap_or_default())
    };
    Sound::from_wav(&bytes).map_err(|error| named(error.into()))
}

/// Returns the WAV, after writing it to any file.
fn render(
    app: &App,
    synthesizer: &Synthesizer,
    lines: &[String],
    out: Option<&Path>,
    permit: &Permit,
) -> Result<Vec<u8>, AppError> {
    let mut whole: Option<Sound> = None;
    for sentence in lines.iter().flat_map(|line| for_the_ear(line)) {
        let sound = synthesizer.speak(permit, &sentence, &|| app.is_cancelled())?;
        match &mut whole {
            Some(whole) => whole.append(&sound),
            None => whole = Some(sound),
        }
    }
    let wav = whole.unwrap_or_default().to_wav();
    out.map(|out| replace(&app.world.resolve(out), &wav)).transpose()?;
    Ok(wav)
}

/// While it holds its lock, a loop that listens takes nothing but an emergency stop from the room.
fn play(
    app: &App,
    synthesizer: &Synthesizer,
    speakers: &Speakers,
    lines: &[String],
    permit: &Permit,
) -> Result<(), AppError> {
    let lock = app.voice_file("announcer");
    let _announcing =
        lock.parent().map(create_private_folder).and_then(|_| jarvis_sys::fs::open_locked(&lock).ok());
    let (mouth, is_over, was_stopped) =
        (Mouth::new(synthesizer, speakers), AtomicBool::new(false), app.is_stopped());
    let must_end = || app.is_cancelled() || (app.is_stopped() && !was_stopped);
    let answer = mouth.hush();
    lines.iter().for_each(|line| mouth.say(answer, line));
    std::thread::scope(|threads| {
        threads.spawn(|| mouth.work(permit, &[], &|| is_over.load(Ordering::Relaxed)));
        while mouth.is_speaking() && speakers.fault().is_none() && !must_end() {
            std::thread::sleep(POLL);
        }
        is_over.store(true, Ordering::Relaxed);
    });
    match mouth.take_fault().or(speakers.fault()) {
        _ if must_end() => {
            mouth.hush();
            Err(AppError::Halted)
        }
        fault => fault.map_or(Ok(()), |fault| Err(fault.into())),
    }
}
