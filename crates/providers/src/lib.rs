//! The one way to a model. Internal: no stable interface.
//!
//! This crate knows nothing of Jarvis's commands and runs none: a call that it returns is only a proposal.

mod agent;
mod error;
mod prompt;
mod server;

use std::collections::BTreeMap;
use std::path::Path;

pub use error::ProviderError;
use jarvis_gate::Permit;
use jarvis_model::AllowedHosts;
use jarvis_model::provider::{ProviderKind, ProviderSettings};
pub use prompt::{Answer, Call, CallResult, Message, Prompt, Tool, Usage};

/// The most that is read of one reply. Streaming spends some hundred bytes on each token.
const MAX_REPLY_BYTES: usize = 16 << 20;
/// The most calls that one answer may hold.
const MAX_CALLS: usize = 64;

/// A provider that the settings name and the allow-list lets through.
pub struct Gateway {
    route: Route,
    model: Option<String>,
}

/// What the binary found around it.
pub struct Surroundings<'a> {
    pub home: &'a Path,
    /// The whole environment of an agent.
    pub variables: &'a BTreeMap<String, String>,
    pub allowed: &'a AllowedHosts,
    pub key: Option<String>,
}

enum Route {
    Server(Box<server::Server>),
    Agent(agent::Installed),
}

impl Gateway {
    /// Checks all that can be checked without the network.
    pub fn new(settings: &ProviderSettings, surroundings: Surroundings) -> Result<Self, ProviderError> {
        let route = match &settings.kind {
            ProviderKind::Server { wire, url } => {
                Route::Server(Box::new(server::Server::new(*wire, url, settings, surroundings)?))
            }
            ProviderKind::Agent(agent) => {
                Route::Agent(agent::Installed::new(*agent, settings, &surroundings)?)
            }
        };
        Ok(Self { route, model: settings.model.clone() })
    }

    /// Returns who answers, as in `llama3.2 at 127.0.0.1`. It holds no secret.
    pub fn describe(&self) -> String {
        let model = self.model.as_deref().unwrap_or("the default model");
        match &self.route {
            Route::Server(server) => format!("{model} at {}", server.host()),
            Route::Agent(installed) => format!("{model} through {}", installed.title()),
        }
    }

    /// Asks the model once, and passes its text on as it comes.
    ///
    /// What was used is returned after a failure or a halt too, as far as the provider had told it.
    pub fn complete(
        &self,
        _permit: &Permit,
        prompt: &Prompt,
        on_text: &mut dyn FnMut(&str),
        halt: &(dyn Fn() -> bool + Sync),
    ) -> (Result<Answer, ProviderError>, Option<Usage>) {
        let (answer, mut usage) = match &self.route {
            Route::Server(server) => server.complete(prompt, on_text, halt),
            Route::Agent(installed) => installed.complete(prompt, on_text, halt),
        };
        if let Some(usage) = usage.as_mut().filter(|usage| usage.model.is_empty()) {
            usage.model = self.model.clone().unwrap_or_else(|| self.describe());
        }
        (answer.map(|answer| answer.with_unique_ids(prompt)), usage)
    }
}
