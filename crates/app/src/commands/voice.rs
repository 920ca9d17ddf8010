//! `jarvis listen` and `jarvis say`.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use jarvis_assistant::Turn;
use jarvis_gate::Permit;
use jarvis_model::{Audience, Cancellation, Cost, Manifest, Risk};
use jarvis_supervisor::StageState;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::table::shows;
use crate::voicing::{self, VoiceState};
use crate::{App, AppError, Command, Dialogue, View};

const MAX_TEXT_BYTES: usize = 8 << 10;
const MUTING_TIME: Duration = Duration::from_secs(5);

/// Listen for "Jarvis", and answer aloud. The built-in engines send and store no sound.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[command(group = clap::ArgGroup::new("way").args(["file", "download", "mute", "unmute", "status"]))]
pub struct Listen {
    /// Listen to this recording in place of the microphone
    #[arg(long, value_name = "X.wav")]
    pub file: Option<PathBuf>,
    /// Write the answer to the recording here, in place of speaking it
    #[arg(long, value_name = "X.wav", requires = "file")]
    pub out: Option<PathBuf>,
    /// Only check the models, and fetch those that are lacking or damaged
    #[arg(long)]
    pub download: bool,
    /// Close the microphone, until --unmute
    #[arg(long)]
    pub mute: bool,
    /// Let the microphone be opened again
    #[arg(long)]
    pub unmute: bool,
    /// Only show whether Jarvis listens, and what it last heard
    #[arg(long)]
    pub status: bool,
    /// A WAV that was recorded while the HUD's button was held, and the project of that page.
    #[arg(skip)]
    #[serde(skip)]
    pub pressed: Vec<u8>,
    #[arg(skip)]
    #[serde(skip)]
    pub project: Option<String>,
    /// Whether that button has just been pressed.
    #[arg(skip)]
    #[serde(skip)]
    pub is_pressing: bool,
}

/// Speak a text.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Say {
    /// What to say
    #[arg(required = true, value_name = "TEXT")]
    #[serde(deserialize_with = "super::search::one_or_more")]
    pub words: Vec<String>,
    /// Write it here, in place of speaking it
    #[arg(long, value_name = "X.wav")]
    pub out: Option<PathBuf>,
    /// Whether the HUD's page is to play it.
    #[arg(skip)]
    #[serde(skip)]
    pub returns_sound: bool,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Listened {
    #[serde(flatten)]
    pub state: VoiceState,
    /// Each stretch of speech in a recording.
    pub utterances: Vec<Utterance>,
    /// The answers to them, as they are worded for the ear.
    pub spoken: Vec<String>,
    /// After `--download`, the folder that has the models.
    pub models: Option<PathBuf>,
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub is_of_recording: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Utterance {
    pub heard: String,
    /// Whether it was meant for Jarvis.
    #[serde(rename = "addressed")]
    pub is_addressed: bool,
    pub turn: Option<Turn>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Said {
    /// As they are worded for the ear.
    pub sentences: Vec<String>,
    pub file: Option<PathBuf>,
    #[serde(skip)]
    pub wav: Vec<u8>,
}

impl View for Said {}

impl View for Listened {
    fn is_finding(&self) -> bool {
        let mut turns = self.utterances.iter().flat_map(|utterance| &utterance.turn);
        self.is_of_recording
            && (turns.any(|turn| turn.fell_short) || !self.utterances.iter().any(|own| own.is_addressed))
    }
}

/// Whoever has stopped everything still wants to ask how things stand.
const fn of_voice(name: &'static str) -> Manifest {
    Manifest {
        risk: Risk::Acts,
        while_stopped: true,
        cost: Cost::Network,
        cancellation: Cancellation::Graceful,
        ..shows(name)
    }
}

impl Command for Listen {
    const MANIFEST: Manifest =
        Manifest { audience: Audience::PersonOnly, showing_options: &["--status"], ..of_voice("listen") };
    type View = Listened;

    fn only_shows(&self) -> bool {
        self.status
    }

    fn run(self, app: &App, dialogue: &dyn Dialogue, permit: Permit) -> Result<Listened, AppError> {
        let (mut view, is_pressed) = (Listened::default(), self.is_pressing || !self.pressed.is_empty());
        if self.mute || self.unmute {
            app.base.require_usable_folder()?;
            app.set_muted(self.mute)?;
            view.warnings.extend(self.mute.then(|| await_silence(app)).flatten());
        } else if is_pressed && app.is_muted() {
            return Err(AppError::failed("the microphone is muted", "unmute it first"));
        } else if self.download || self.file.is_some() || is_pressed {
            view = Listened {
                is_of_recording: !self.download,
                ..voicing::hear_recording(&self, app, dialogue, &permit)?
            };
        } else if !self.status {
            voicing::listen(app, dialogue, &permit)?;
        }
        Ok(Listened { state: app.voice_state(), ..view })
    }
}

/// Returns a warning unless the microphone is seen to be closed.
fn await_silence(app: &App) -> Option<String> {
    let began = Instant::now();
    while app
        .voice_state()
        .stages
        .iter()
        .any(|stage| stage.name == "listening" && stage.state == StageState::Ok)
    {
        if began.elapsed() >= MUTING_TIME {
            return Some("the listener has not closed the microphone yet".into());
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    None
}

impl Command for Say {
    const MANIFEST: Manifest = Manifest { person_only_options: &["--out"], ..of_voice("say") };
    type View = Said;

    fn run(self, app: &App, dialogue: &dyn Dialogue, permit: Permit) -> Result<Said, AppError> {
        if self.words.iter().map(String::len).sum::<usize>() > MAX_TEXT_BYTES {
            return Err(AppError::misuse(
                format!("the text is longer than {} KB", MAX_TEXT_BYTES >> 10),
                "say it in parts",
            ));
        }
        voicing::say(&self, app, dialogue, &permit)
    }
}
