//! `jarvis say`, and `jarvis listen` on a recording.

use std::cell::RefCell;
use std::io::Read;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use jarvis_gate::Permit;
use jarvis_model::redact;
use jarvis_sys::fs::replace;
use jarvis_voice::models::Part;
use jarvis_voice::{Heard, MAX_WAV_BYTES, Sound, Speakers, Synthesizer, utterances};

use super::Engines;
use super::attention::{FollowUps, Moment};
use super::mouth::Mouth;
use crate::commands::{Listen, Listened, Said, Say, Utterance};
use crate::{App, AppError, Dialogue};

const POLL: Duration = Duration::from_millis(20);
/// How long the floor is held at a time, so that it is soon free if this process is killed.
const HOLD_TIME: Duration = Duration::from_millis(500);
/// The page lets go of its button after this long.
const LONGEST_PRESS: Duration = Duration::from_secs(30);

pub(crate) fn say(
    asked: &Say,
    app: &App,
    dialogue: &dyn Dialogue,
    permit: &Permit,
) -> Result<Said, AppError> {
    let (engines, text) = (Engines::of(app)?, redact(&asked.words.join(" ")));
    let sentences = engines.wording().of(&text);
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
        None => {
            let sound = render(app, &synthesizer, &[text], asked.out.as_deref(), permit)?;
            if asked.returns_sound {
                app.extend_floor(sound.duration(), says_stop(&sentences));
                wav = sound.to_wav();
            }
        }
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
    if asked.download {
        engines.mend(dialogue, permit)?;
        return Ok(Listened { models: Some(engines.folder), ..Listened::default() });
    } else if asked.file.is_none() {
        app.hold_floor(if asked.is_pressing { LONGEST_PRESS } else { Duration::ZERO }, false);
    }
    let sound = match &asked.file {
        Some(file) => read(&app.world.resolve(file))?,
        None if asked.is_pressing => return Ok(Listened::default()),
        None => Sound::from_wav(&asked.pressed)?,
    };
    engines.provide(&[Part::Hearing, Part::Speaking], dialogue, permit)?;
    let (mut view, lines) = (Listened::default(), RefCell::new(Vec::new()));
    // A pressed button says that all of it is one request, and for Jarvis.
    let (is_pressed, mut pieces) = (asked.file.is_none(), utterances(&sound));
    if is_pressed && !pieces.is_empty() {
        pieces = vec![sound];
    }
    let (transcriber, mut moment) =
        (engines.transcriber()?, if is_pressed { Moment::Engaged } else { Moment::Idle });
    let (wake_word, mut follow_ups) = (&engines.settings.voice.wake_word, FollowUps::default());
    for piece in pieces {
        let heard = transcriber.transcribe(permit, &piece, &|| app.is_cancelled())?;
        let intent = follow_ups.intent(&heard, wake_word, moment, "");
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
    view.spoken = lines.iter().flat_map(|line| engines.wording().of(line)).collect();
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
    fs_err::File::open(file)?.take(MAX_WAV_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    let named = |error: AppError| {
        AppError::failed(format!("{}: {error}", file.display()), error.hint().unwrap_or_default())
    };
    Sound::from_wav(&bytes).map_err(|error| named(error.into()))
}

/// Returns the sound, after writing it to any file.
fn render(
    app: &App,
    synthesizer: &Synthesizer,
    lines: &[String],
    out: Option<&Path>,
    permit: &Permit,
) -> Result<Sound, AppError> {
    let mut whole: Option<Sound> = None;
    for sentence in lines.iter().flat_map(|line| synthesizer.wording().of(line)) {
        let sound = synthesizer.speak(permit, &sentence, &|| app.is_cancelled())?;
        match &mut whole {
            Some(whole) => whole.append(&sound),
            None => whole = Some(sound),
        }
    }
    let mute =
        || AppError::failed("the voice knows none of these words", "name another engine in [voice.speaking]");
    let whole = whole.filter(|whole| !whole.samples.is_empty()).ok_or_else(mute)?;
    out.map(|out| replace(&app.world.resolve(out), whole.to_wav())).transpose()?;
    Ok(whole)
}

fn says_stop(sentences: &[String]) -> bool {
    sentences.iter().any(|sentence| Heard::of(sentence, "").stop.is_some())
}

fn play(
    app: &App,
    synthesizer: &Synthesizer,
    speakers: &Speakers,
    lines: &[String],
    permit: &Permit,
) -> Result<(), AppError> {
    let heeding = app.keeps_state().then(|| app.within(app.world).heeding_hush().ok()).flatten();
    let app = heeding.as_ref().map_or(app, |(app, _under_way)| app);
    let sentences = Vec::from_iter(lines.iter().flat_map(|line| synthesizer.wording().of(line)));
    let (says_stop, mut held) = (says_stop(&sentences), None::<Instant>);
    let (mouth, is_over, was_stopped) =
        (Mouth::new(synthesizer, speakers), AtomicBool::new(false), app.is_stopped());
    let must_end = || app.is_cancelled() || (app.is_stopped() && !was_stopped);
    let answer = mouth.hush();
    lines.iter().for_each(|line| mouth.say(answer, line));
    std::thread::scope(|threads| {
        threads.spawn(|| mouth.work(permit, &[], &|| is_over.load(Ordering::Relaxed)));
        while mouth.is_speaking() && speakers.fault().is_none() && !must_end() {
            if held.is_none_or(|since| since.elapsed() >= HOLD_TIME) {
                app.hold_floor(HOLD_TIME, says_stop);
                held = Some(Instant::now());
            }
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
