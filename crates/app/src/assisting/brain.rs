//! Calling the user's model: through the gate, and with its cost in the ledger.

use std::cell::Cell;

use jarvis_brief::delivery::{DeliveryError, reveal};
use jarvis_knowledge::Settings;
use jarvis_model::provider::ProviderSettings;
use jarvis_model::{Action, Deed, Happening, Manifest, Problem, Secret};
use jarvis_providers::{Answer, Gateway, Prompt, Surroundings, Usage};
use jarvis_transcripts::{Prices, Tokens};

use crate::commands::{Ask, prices_file};
use crate::{App, AppError, Command};

pub(crate) struct Brain {
    gateway: Gateway,
    pub settings: ProviderSettings,
    /// What its calls have cost, as far as that is known.
    pub usd: Cell<Option<f64>>,
}

impl Brain {
    /// Makes no call yet.
    pub fn of(app: &App) -> Result<Self, AppError> {
        Self::with_key(app, |key| reveal(key, &app.world.variables))
    }

    /// Fails if the settings could give no model. A key's command is not run, since it may ask the user something.
    pub fn check(app: &App) -> Result<(), AppError> {
        let key = |key: &Secret| {
            if matches!(key, Secret::Command(_)) {
                Ok("unread".into())
            } else {
                reveal(key, &app.world.variables)
            }
        };
        Self::with_key(app, key).map(drop)
    }

    fn with_key(
        app: &App,
        reveal: impl Fn(&Secret) -> Result<String, DeliveryError>,
    ) -> Result<Self, AppError> {
        let (settings, problems) = app.settings_or_usual()?;
        // A key that is misspelt, or stands below the wrong table, is often the real cause.
        let stray = problems.iter().find(|problem| problem.code == "unknown-key").map(ToString::to_string);
        Self::set_up(app, settings, problems, reveal).map_err(|error| match stray {
            Some(stray) => AppError::failed(
                error.to_string(),
                format!("{}; note that {stray}", error.hint().unwrap_or_default()),
            ),
            None => error,
        })
    }

    fn set_up(
        app: &App,
        Settings { provider, allowed_hosts, .. }: Settings,
        problems: Vec<Problem>,
        reveal: impl Fn(&Secret) -> Result<String, DeliveryError>,
    ) -> Result<Self, AppError> {
        let Some(settings) = provider else {
            let first = if app.has_base() { "" } else { "run `jarvis init`, then " };
            let hint = format!(
                "{first}put [provider] with kind = \"claude\", \"codex\", \"gemini\", \"anthropic\" or \"openai\" in {}",
                app.short(&app.base.settings_file())
            );
            return Err(match problems.into_iter().find(|problem| problem.is_error()) {
                Some(problem) => AppError::failed(problem.to_string(), problem.cure),
                None => AppError::failed("this needs a model, and none is set up", hint),
            });
        };
        let key = settings.key.as_ref().map(reveal).transpose();
        let key = key.map_err(|error| {
            AppError::failed(format!("the provider has no key: {error}"), "check [provider] in the settings")
        })?;
        let surroundings = Surroundings {
            home: &app.world.home,
            variables: &app.world.variables,
            allowed: &allowed_hosts,
            key,
        };
        Ok(Self { gateway: Gateway::new(&settings, surroundings)?, settings, usd: Cell::new(None) })
    }

    pub fn name(&self) -> String {
        self.gateway.describe()
    }

    /// `purpose` is the command that the ledger names for the call.
    pub fn consult(
        &self,
        app: &App,
        purpose: &str,
        prompt: &Prompt,
        on_text: &mut dyn FnMut(&str),
    ) -> Result<Answer, AppError> {
        let scopes = app.load_scopes();
        let here = scopes.locate(&app.world.folder);
        let manifest = Manifest { while_stopped: false, ..Ask::MANIFEST };
        let action = Action {
            actor: app.actor,
            deed: Deed::Command { manifest, only_shows: false, line: purpose },
            folder: &here.path,
            project: here.project(),
            realm: here.project().unwrap_or_default(),
        };
        // The call is recorded once, with what it took.
        let permit = app.gate().unrecorded().decide_own(&action)?;
        let (answer, usage) = self.gateway.complete(&permit, prompt, on_text, &|| app.must_halt());
        if let Some(usage) = usage {
            let cost_microdollars = usage.cost_microdollars.or_else(|| list_price(app, &usage));
            let usd = cost_microdollars.map(|cost| cost as f64 / 1e6 + self.usd.get().unwrap_or(0.0));
            self.usd.set(usd.or(self.usd.get()));
            let input_tokens = usage
                .input_tokens
                .saturating_add(usage.cache_read_tokens)
                .saturating_add(usage.cache_write_tokens);
            let Usage { model, output_tokens, .. } = usage;
            app.gate().conclude_model_call(
                permit,
                Happening::ModelCall { model, input_tokens, output_tokens, cost_microdollars },
            );
        }
        Ok(answer?)
    }
}

fn list_price(app: &App, usage: &Usage) -> Option<u64> {
    let tokens = Tokens {
        input: usage.input_tokens,
        output: usage.output_tokens,
        cache_read: usage.cache_read_tokens,
        cache_write_5m: usage.cache_write_tokens,
        cache_write_1h: 0,
    };
    let usd = Prices::load(&prices_file(app)).0.usd_of(&usage.model, tokens, app.now())?;
    Some((usd * 1e6).round() as u64)
}
