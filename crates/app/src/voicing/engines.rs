//! Setting up the engines of the settings, and fetching their models after a yes.

use std::cell::Cell;
use std::path::{Path, PathBuf};

use jarvis_brief::delivery::reveal;
use jarvis_gate::Permit;
use jarvis_knowledge::Settings;
use jarvis_model::Actor;
use jarvis_model::voice::Engine;
use jarvis_voice::models::{self, ModelFile, Part};
use jarvis_voice::{Surroundings, Synthesizer, Transcriber, VoiceError, Wording};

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
        self.fetch(parts, ModelFile::is_in, dialogue, permit)
    }

    /// Does the same for all parts, and also replaces files whose checksum is wrong.
    pub fn mend(&self, dialogue: &dyn Dialogue, permit: &Permit) -> Result<(), AppError> {
        self.fetch(&[Part::Hearing, Part::Speaking], ModelFile::is_intact_in, dialogue, permit)
    }

    fn fetch(
        &self,
        parts: &[Part],
        is_there: fn(&ModelFile, &Path) -> bool,
        dialogue: &dyn Dialogue,
        permit: &Permit,
    ) -> Result<(), AppError> {
        let files = self.built_in(parts).flat_map(Part::files);
        let (app, lacking) = (self.app, Vec::from_iter(files.filter(|file| !is_there(file, &self.folder))));
        if lacking.is_empty() {
            return Ok(());
        } else if !matches!(app.actor, Actor::CommandLine) || app.is_called_by_agent() {
            return self.require(parts);
        }
        let megabytes = lacking.iter().map(|file| file.bytes).sum::<u64>().div_ceil(1_000_000);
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
                format!(
                    "{} lacks {megabytes} MB of speech models, and their hosts are not allowed",
                    app.short(&self.folder)
                ),
                hint,
            ));
        }
        let step = format!(
            "Download {} MB of speech models from huggingface.co into {}.",
            megabytes,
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
        let transcriber = Transcriber::new(self.engine(Part::Hearing), self.surroundings(Part::Hearing)?)?;
        Ok(transcriber.expecting(&self.settings.voice.wake_word))
    }

    pub fn synthesizer(&self) -> Result<Synthesizer, AppError> {
        Ok(Synthesizer::new(self.engine(Part::Speaking), self.surroundings(Part::Speaking)?)?)
    }

    pub fn wording(&self) -> Wording {
        Wording::for_engine(self.engine(Part::Speaking))
    }

    pub fn require(&self, parts: &[Part]) -> Result<(), AppError> {
        Ok(self.built_in(parts).try_for_each(|part| models::require(part, &self.folder))?)
    }

    fn built_in(&self, parts: &[Part]) -> impl Iterator<Item = Part> {
        parts.iter().copied().filter(|part| *self.engine(*part) == Engine::BuiltIn)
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
