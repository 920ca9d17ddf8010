//! The loop that listens: in a terminal, or as the conversation of `jarvis serve`.

use std::fs::File;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::{Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use jarvis_gate::Permit;
use jarvis_model::voice::{Engine, VoiceSettings};
use jarvis_model::{Action, Deed, redact};
use jarvis_supervisor::{BEAT_TIME, Stage, StageState, beat};
use jarvis_sys::fs::replace_derived;
use jarvis_sys::lock::claim;
use jarvis_voice::models::Part;
use jarvis_voice::{Event, Microphone, Sound, Speakers, Transcriber};

use super::attention::{FollowUps, Intent, Moment};
use super::mouth::Mouth;
use super::{Activity, Engines, VoiceState};
use crate::commands::Listen;
use crate::{App, AppError, Command, Dialogue, World};

const LOOK_TIME: Duration = Duration::from_millis(100);
const RETRY_TIME: Duration = Duration::from_secs(5);
/// An engine that fails this often in a row is out of order, and not just busy.
const MOST_FAILURES: usize = 3;
/// An engine may take long over one utterance. A loop that takes a minute is stuck.
const STUCK_BEATS: u32 = 120;
/// Its name may be heard apart from the request that follows, so "Yes?" waits this long.
const SUMMONS_TIME: Duration = Duration::from_millis(700);
const ANSWERING_TIME: Duration = Duration::from_secs(4);
/// What many answers begin with. Making one takes a third of the time that an answer may.
const OPENINGS: &[&str] =
    &["Yes?", "Done.", "1 thing waits on you.", "Nothing waits on you.", "Welcome back."];
const STAGES: [&str; 3] = ["speech", "audio", "listening"];

/// One listener's place in the state, where it says how it stands.
struct Post<'a> {
    app: &'a App<'a>,
    state: VoiceState,
    tell: &'a dyn Fn(&str),
    pulse: &'a dyn Fn(),
    _sole: File,
}

struct Ear<'s, 'e> {
    app: &'e App<'e>,
    threads: &'s Scope<'s, 'e>,
    mouth: &'e Mouth<'e>,
    transcriber: &'e Transcriber,
    settings: &'e VoiceSettings,
    permit: &'e Permit,
    lines: mpsc::Sender<String>,
    /// The request under way, with what calls it off.
    request: Option<(ScopedJoinHandle<'s, ()>, Arc<AtomicBool>)>,
    engaged_until: Instant,
    follow_ups: FollowUps,
    /// What Jarvis was doing when the present speech began.
    onset: Option<Onset>,
    /// When its name was heard with nothing after it.
    summoned: Option<Instant>,
}

#[derive(Clone, Copy)]
struct Onset {
    is_engaged: bool,
    was_speaking: bool,
}

/// Runs until it is interrupted, or a device fails.
pub(crate) fn listen(app: &App, dialogue: &dyn Dialogue, permit: &Permit) -> Result<(), AppError> {
    let tell = |line: &str| dialogue.announce(line);
    let mut post = Post::take(app, &tell, &|| {})?;
    // Nobody should wait for a download, and only then learn that there is no sound.
    drop(Speakers::open(&app.world.variables)?);
    Engines::of(app)?.provide(&[Part::Hearing, Part::Speaking], dialogue, permit)?;
    post.attend(permit)
}

/// Runs until the launcher asks it to end. A stage that fails is tried again, and the rest of `serve` goes on.
pub fn run_conversation(world: &World, base: &Path, say: &(dyn Fn(&str) + Sync)) -> Result<(), AppError> {
    jarvis_supervisor::listen(world.cancelled)?;
    let world = World { folder: world.home.clone(), ..world.clone() };
    let (app, beats) = (&App::new(&world, Some(base)), AtomicU32::new(0));
    let attend = || {
        let pulse = || beats.store(0, Ordering::Relaxed);
        // What was heard is for the HUD, and not for a service's log.
        let mut post = Post::take(app, &|_| {}, &pulse)?;
        let deed = Deed::Command { manifest: Listen::MANIFEST, only_shows: false, line: "jarvis listen" };
        let action = Action { actor: app.actor, deed, folder: &world.folder, project: None, realm: "" };
        let permit = app.gate().decide_own(&action)?;
        let mut told = String::new();
        while let Err(error) = post.attend(&permit) {
            if std::mem::replace(&mut told, error.with_hint()) != told {
                say(&told);
            }
            let failed = Instant::now();
            while failed.elapsed() < RETRY_TIME && !app.is_cancelled() {
                pulse();
                std::thread::sleep(LOOK_TIME);
            }
        }
        Ok(())
    };
    std::thread::scope(|threads| {
        let attending = threads.spawn(attend);
        while !attending.is_finished() {
            if beats.fetch_add(1, Ordering::Relaxed) < STUCK_BEATS {
                beat(Vec::new());
            }
            std::thread::sleep(BEAT_TIME);
        }
        attending
            .join()
            .unwrap_or_else(|_| Err(AppError::failed("the conversation crashed", "its message is above")))
    })
}

impl<'a> Post<'a> {
    fn take(app: &'a App, tell: &'a dyn Fn(&str), pulse: &'a dyn Fn()) -> Result<Self, AppError> {
        app.base.require_usable_folder()?;
        let taken = || {
            AppError::failed(
                "Jarvis already listens for this base",
                "end the other `jarvis listen`, or `jarvis serve`",
            )
        };
        let mut post = Self {
            app,
            state: VoiceState::default(),
            tell,
            pulse,
            _sole: claim(&app.voice_file("listener"))?.ok_or_else(taken)?,
        };
        post.change(|state| {
            state.stages = STAGES.map(|name| Stage::new(name, StageState::Starting, "")).into()
        });
        Ok(post)
    }

    /// Starts each stage in turn, and listens.
    fn attend(&mut self, permit: &Permit) -> Result<(), AppError> {
        let app = self.app;
        if app.is_cancelled() {
            return Ok(());
        }
        let checked = Engines::of(app)
            .and_then(|engines| engines.require(&[Part::Hearing, Part::Speaking]).map(|()| engines));
        let (engines, speakers) = (self.stage("speech", checked), Speakers::open(&app.world.variables));
        let (speakers, engines) = (self.stage("audio", speakers.map_err(Into::into))?, engines?);
        let loaded = engines.transcriber().and_then(|transcriber| Ok((transcriber, engines.synthesizer()?)));
        let (transcriber, synthesizer) = self.stage("speech", loaded)?;
        let (mouth, is_over) = (&Mouth::new(&synthesizer, &speakers), &AtomicBool::new(false));
        let outcome = std::thread::scope(|threads| {
            // Another engine may charge for what is never said.
            let openings = if engines.settings.voice.speaking == Engine::BuiltIn { OPENINGS } else { &[] };
            threads.spawn(|| mouth.work(permit, openings, &|| is_over.load(Ordering::Relaxed)));
            let ((lines, said), now) = (mpsc::channel(), Instant::now());
            let (transcriber, settings) = (&transcriber, &engines.settings.voice);
            let mut ear = Ear {
                app,
                threads,
                mouth,
                transcriber,
                settings,
                permit,
                lines,
                request: None,
                engaged_until: now,
                follow_ups: FollowUps::default(),
                onset: None,
                summoned: None,
            };
            let outcome = self.keep_listening(&mut ear, &said);
            ear.interrupt();
            is_over.store(true, Ordering::Relaxed);
            outcome
        });
        self.change(|state| state.activity = Activity::Off);
        outcome
    }

    fn keep_listening(&mut self, ear: &mut Ear, said: &mpsc::Receiver<String>) -> Result<(), AppError> {
        let (app, mut microphone, mut was_stopped) = (self.app, None, self.app.is_stopped());
        let mut failures = 0;
        while !app.is_cancelled() {
            (self.pulse)();
            said.try_iter().for_each(|line| (self.tell)(&line));
            self.stage("speech", ear.mouth.take_fault().map_or(Ok(()), |fault| Err(fault.into())))?;
            self.stage("audio", ear.mouth.speakers.fault().map_or(Ok(()), |fault| Err(fault.into())))?;
            if !std::mem::replace(&mut was_stopped, app.is_stopped()) && was_stopped {
                ear.mouth.hush();
            }
            if app.is_muted() {
                microphone = None;
                self.mark("listening", StageState::Off, "it is muted".into());
            } else if microphone.is_none() {
                let opened = Microphone::open(&app.world.variables, Some(ear.mouth.speakers));
                microphone = Some(self.stage("listening", opened.map_err(Into::into))?);
                (self.tell)(&format!("Listening for \"{}\".", ear.settings.wake_word));
            }
            let activity = ear.look(microphone.is_some());
            self.change(|state| state.activity = activity);
            let Some(microphone) = &mut microphone else {
                std::thread::sleep(LOOK_TIME);
                continue;
            };
            match self.stage("listening", microphone.next(LOOK_TIME).map_err(Into::into))? {
                Some(Event::SpeechBegan) => ear.onset = Some(ear.present()),
                Some(Event::Utterance(sound)) => {
                    let understood = ear.understand(&sound);
                    failures = if understood.is_err() { failures + 1 } else { 0 };
                    if let Err(error) = &understood
                        && failures < MOST_FAILURES
                    {
                        (self.tell)(&format!("That was not heard: {}", error.with_hint()));
                        continue;
                    }
                    let Some((heard, intent)) = self.stage("speech", understood)? else {
                        continue;
                    };
                    (self.tell)(&format!("> {heard}"));
                    ear.heed(intent);
                    was_stopped = app.is_stopped();
                    self.change(|state| state.heard = Some(heard));
                }
                None => {}
            }
        }
        Ok(())
    }

    /// Notes how a stage went. Those that have not been reached when one fails are off.
    fn stage<T>(&mut self, name: &str, outcome: Result<T, AppError>) -> Result<T, AppError> {
        match &outcome {
            Ok(_) => self.mark(name, StageState::Ok, String::new()),
            Err(error) => {
                self.mark("listening", StageState::Off, String::new());
                self.mark(name, StageState::Failed, error.with_hint());
            }
        }
        outcome
    }

    fn mark(&mut self, name: &str, state: StageState, detail: String) {
        let fresh = Stage::new(name, state, detail);
        self.change(|now| {
            now.stages.iter_mut().filter(|stage| stage.name == name).for_each(|stage| *stage = fresh.clone())
        });
    }

    fn change(&mut self, change: impl FnOnce(&mut VoiceState)) {
        let before = self.state.clone();
        change(&mut self.state);
        if self.state != before {
            // A full disk must not keep a stop from being heard.
            let _ = replace_derived(
                &self.app.voice_file("now.json"),
                serde_json::to_vec(&self.state).unwrap_or_default(),
            );
        }
    }
}

impl Drop for Post<'_> {
    /// The last words that were heard are kept no longer than the listener.
    fn drop(&mut self) {
        let _ = fs_err::remove_file(self.app.voice_file("now.json"));
    }
}

impl Ear<'_, '_> {
    /// Returns what Jarvis is doing, and keeps the times during which that still counts.
    fn look(&mut self, is_open: bool) -> Activity {
        self.request.take_if(|(thread, _)| thread.is_finished());
        if self.summoned.take_if(|heard| self.onset.is_none() && heard.elapsed() >= SUMMONS_TIME).is_some() {
            self.mouth.say(self.mouth.hush(), "Yes?");
        }
        if self.mouth.is_speaking() {
            // Whoever is asked "Yes?" may answer, whatever the setting.
            let least = if self.mouth.said().trim() == "Yes?" { ANSWERING_TIME } else { Duration::ZERO };
            self.engaged_until = Instant::now() + self.settings.follow_up.max(least);
            return Activity::Speaking;
        }
        match (&self.request, is_open) {
            (Some(_), _) => Activity::Thinking,
            (None, true) => Activity::Listening,
            (None, false) => Activity::Off,
        }
    }

    fn present(&self) -> Onset {
        let was_speaking = self.mouth.is_speaking();
        Onset {
            is_engaged: was_speaking || self.summoned.is_some() || Instant::now() < self.engaged_until,
            was_speaking,
        }
    }

    /// Returns what was said and what it asks for, if it is meant for Jarvis. Nothing is kept of anything else.
    fn understand(&mut self, sound: &Sound) -> Result<Option<(String, Intent)>, AppError> {
        let onset = self.onset.take().unwrap_or_else(|| self.present());
        self.summoned = None;
        let moment = match self.app.floor() {
            Some(floor) => Moment::Announcing { says_stop: floor.says_stop },
            None if onset.is_engaged => Moment::Engaged,
            None => Moment::Idle,
        };
        let is_deaf = || self.app.is_cancelled() || self.app.is_muted();
        let heard = match self.transcriber.transcribe(self.permit, sound, &is_deaf) {
            _ if is_deaf() => return Ok(None),
            heard => heard?,
        };
        let said = if onset.was_speaking { self.mouth.said() } else { String::new() };
        let intent = self.follow_ups.intent(&heard, &self.settings.wake_word, moment, &said);
        // Talk in the room must not replace a request that takes long, but a bare "stop" ends it.
        let stop = || {
            Intent::of(&heard, &self.settings.wake_word, Moment::Engaged, &said).filter(|intent| {
                matches!(intent, Intent::Stop(_)) && self.request.is_some() && moment == Moment::Idle
            })
        };
        Ok(intent.or_else(stop).map(|intent| (redact(&heard), intent)))
    }

    /// A stop is carried out here and now. Anything else takes the place of the request under way.
    fn heed(&mut self, intent: Intent) {
        self.summoned = (intent == Intent::Summons).then(Instant::now);
        if self.summoned.is_some() {
            self.mouth.hush();
            return;
        }
        let (answer, is_off) = (self.interrupt(), Arc::new(AtomicBool::new(false)));
        let (app, mouth, lines, flag) = (self.app, self.mouth, self.lines.clone(), Arc::clone(&is_off));
        let is_stop = matches!(intent, Intent::Stop(_));
        let work = move || {
            let speak = |line: &str| {
                mouth.say(answer, line);
                let _ = lines.send(line.into());
            };
            // Its failure has been spoken.
            let _ = intent.answer(
                &app.within(app.world).until(move || flag.load(Ordering::Relaxed)),
                None,
                &speak,
            );
        };
        if is_stop {
            work();
        } else {
            self.request = Some((self.threads.spawn(work), is_off));
        }
    }

    fn interrupt(&mut self) -> u64 {
        self.request.take().into_iter().for_each(|(_, is_off)| is_off.store(true, Ordering::Relaxed));
        self.engaged_until = Instant::now();
        self.mouth.hush()
    }
}
