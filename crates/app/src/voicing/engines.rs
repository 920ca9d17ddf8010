//! Setting up the engines of the settings, and fetching their models after a yes.

use std::cell::Cell;
use std::path::PathBuf;

use jarvis_brief::delivery::reveal;
use jarvis_gate::Permit;
use jarvis_knowledge::Settings;
use jarvis_model::Actor;
use jarvis_model::voice::Engine;
use jarvis_voice::models::{self, Part};
use jarvis_voice::{Surroundings, Synthesizer, Transcriber, VoiceError};

use crate::error::UNAVAILABLE;
use crate::{App, AppError, Dialogue, Proposal};

pub(crate) struct Engines<'a> {
    app: &'a App<'a>,
    pub settings: Settings,
    pub folder: PathBuf,
}

impl<'a> Engines<'a> {
    pub fn of(app: &'a App) -> Result<Self, AppError> {
        let (settings, problems) = app.settings_or_usual()?;
        // A fault in [voice] must not quietly send speech to another engine.
        if let Some(problem) = problems.into_iter().find(|problem| problem.is_error()) {
            return Err(AppError::failed(problem.to_string(), problem.cure));
        }
        let named = settings.voice.models.as_deref();
        let folder = named.map(|folder| jarvis_sys::path::expand(folder, app.base.root(), &app.world.home));
        Ok(Self { app, folder: folder.unwrap_or_else(|| app.base.state().join("models")), settings })
    }

    /// Downloads what some parts lack, if a person at the command line agrees.
    pub fn provide(&self, parts: &[Part], dialogue: &dyn Dialogue, permit: &Permit) -> Result<(), AppError> {
        let (app, lacking) = (self.app, self.lacking(parts));
        if lacking.is_empty() {
            return Ok(());
        } else if !matches!(app.actor, Actor::CommandLine) || app.is_called_by_agent() {
            return self.require(parts);
        }
        let bytes: u64 = lacking.iter().map(|file| file.bytes).sum();
        if models::HOSTS
            .iter()
            .any(|host| !self.settings.allowed_hosts.allows(&host.replace('*', "any"), 443))
        {
            let first = if app.has_base() { "" } else { "run `jarvis init`, then " };
            let hint = format!(
                "{first}add {:?} to allowed_hosts in {}, or name a folder that has them as `models` in [voice]",
                models::HOSTS,
                app.short(&app.base.settings_file())
            );
            return Err(AppError::failed(
                format!("voice needs {} MB of models, from hosts that are not allowed", bytes >> 20),
                hint,
            ));
        }
        let step = format!(
            "Download {} MB of speech models from huggingface.co into {}.",
            bytes >> 20,
            app.short(&self.folder)
        );
        dialogue.confirm(&Proposal { steps: vec![step], diffs: Vec::new() })?;
        for file in lacking {
            let told = Cell::new(None);
            let progress = |done: u64| {
                let fifths = done * 5 / file.bytes.max(1);
                if told.replace(Some(fifths)) != Some(fifths) && (file.bytes > 1 << 22 || fifths == 5) {
                    dialogue.progress(&format!("{}: {}%", file.name, fifths * 20));
                }
            };
            models::download(permit, file, &self.folder, &self.settings.allowed_hosts, &progress, &|| {
                app.must_halt()
            })?;
        }
        Ok(())
    }

    pub fn transcriber(&self) -> Result<Transcriber, AppError> {
        self.require(&[Part::Hearing])?;
        let transcriber = Transcriber::new(self.engine(Part::Hearing), self.surroundings(Part::Hearing)?)?;
        Ok(transcriber.expecting(&self.settings.voice.wake_word))
    }

    pub fn synthesizer(&self) -> Result<Synthesizer, AppError> {
        self.require(&[Part::Speaking])?;
        Ok(Synthesizer::new(self.engine(Part::Speaking), self.surroundings(Part::Speaking)?)?)
    }

    pub fn require(&self, parts: &[Part]) -> Result<(), AppError> {
        match self.lacking(parts).first() {
            None => Ok(()),
            Some(file) => Err(AppError::failed(
                format!(
                    "{UNAVAILABLE}the speech model {} is not in {}",
                    file.name,
                    self.app.short(&self.folder)
                ),
                "run `jarvis listen --download` in a terminal",
            )),
        }
    }

    fn lacking(&self, parts: &[Part]) -> Vec<&'static models::ModelFile> {
        let built_in = parts.iter().filter(|part| *self.engine(**part) == Engine::BuiltIn);
        built_in.flat_map(|part| models::lacking(*part, &self.folder)).collect()
    }

    fn engine(&self, part: Part) -> &Engine {
        match part {
            Part::Hearing => &self.settings.voice.hearing,
            Part::Speaking => &self.settings.voice.speaking,
        }
    }

    fn surroundings(&self, part: Part) -> Result<Surroundings<'_>, AppError> {
        let variables = &self.app.world.variables;
        let key = if let Engine::Endpoint { key: Some(key), .. } = self.engine(part) {
            Some(reveal(key, variables))
        } else {
            None
        };
        let lacking = |error| {
            AppError::failed(
                format!("the speech endpoint has no key: {error}"),
                "check [voice] in the settings",
            )
        };
        Ok(Surroundings {
            models: &self.folder,
            variables,
            allowed: &self.settings.allowed_hosts,
            key: key.transpose().map_err(lacking)?,
        })
    }
}

impl From<VoiceError> for AppError {
    fn from(error: VoiceError) -> Self {
        match error {
            VoiceError::Stopped => Self::Halted,
            VoiceError::Unavailable { message, cure } => {
                Self::failed(format!("{UNAVAILABLE}{message}"), cure)
            }
            VoiceError::Failed { message, cure } => Self::failed(message, cure),
        }
    }
}
