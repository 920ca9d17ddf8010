//! A model behind HTTP: one request, its retries, and the reading of its reply.

mod anthropic;
mod draft;
mod events;
mod openai;
mod reply;

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use jarvis_model::provider::{ProviderSettings, Wire};
use jarvis_net::{Endpoint, Outgoing, Stream};
use serde_json::Value;

use crate::error::quoted;
use crate::{Answer, MAX_REPLY_BYTES, Prompt, ProviderError, Surroundings, Usage};
use reply::Reply;

/// The pause before each retry, unless the server names one.
const PAUSES: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(2)];
/// Nobody who waits for an answer is served by a longer pause, so a server that asks for one is not tried again.
const LONGEST_PAUSE: Duration = Duration::from_secs(20);
const POLL: Duration = Duration::from_millis(5);
/// A shorter part of a URL is a word such as `completions`, and no token.
const SHORTEST_TOKEN: usize = 12;

pub struct Server {
    wire: Wire,
    endpoint: Endpoint,
    model: Option<String>,
    key: Option<String>,
    /// What no error may repeat.
    secrets: Vec<String>,
    timeout: Duration,
    /// It is corrected by what the server refuses, and kept for later prompts.
    dialect: Mutex<openai::Dialect>,
}

/// One attempt that gave no answer.
struct Failure {
    error: ProviderError,
    remedy: Remedy,
}

enum Remedy {
    None,
    /// The same request may pass later, after the pause that the server named, if it did.
    Wait(Option<Duration>),
    Reword(openai::Dialect),
}

impl Server {
    pub fn new(
        wire: Wire,
        url: &str,
        settings: &ProviderSettings,
        surroundings: Surroundings,
    ) -> Result<Self, ProviderError> {
        let endpoint = Endpoint::new(url, surroundings.allowed)?;
        let key = surroundings.key.map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
        match &key {
            Some(key) if !key.bytes().all(|byte| byte.is_ascii_graphic()) => {
                return Err(ProviderError::BadKey);
            }
            Some(_) => endpoint.require_privacy()?,
            None if wire.is_makers(url) => return Err(ProviderError::NoKey { host: endpoint.host().into() }),
            None => {}
        }
        let tokens = url.split(['/', '?', '&', '=']).skip(3).filter(|part| part.len() >= SHORTEST_TOKEN);
        Ok(Self {
            wire,
            endpoint,
            model: settings.model.clone(),
            secrets: key.iter().cloned().chain(tokens.map(String::from)).collect(),
            key,
            timeout: settings.timeout,
            dialect: Mutex::new(openai::Dialect::first_guess(wire.is_makers(url))),
        })
    }

    pub fn host(&self) -> &str {
        self.endpoint.host()
    }

    pub fn complete(
        &self,
        prompt: &Prompt,
        on_text: &mut dyn FnMut(&str),
        halt: &dyn Fn() -> bool,
    ) -> (Result<Answer, ProviderError>, Option<Usage>) {
        let deadline = Instant::now() + self.timeout;
        let kept = || self.dialect.lock().unwrap_or_else(PoisonError::into_inner);
        let (mut dialect, mut pauses, mut rewordings) =
            (*kept(), PAUSES.into_iter(), 0..openai::Dialect::CHOICES);
        let mut usage = None;
        let answer = loop {
            let mut reply = Reply::new(self.wire);
            let outcome = self.attempt(prompt, dialect, deadline, &mut reply, on_text, halt);
            if let Some(used) = reply.usage() {
                usage = Some(used.after(&usage.unwrap_or_default()));
            }
            let Failure { error, remedy } = match outcome {
                Ok(answer) => {
                    *kept() = dialect;
                    break Ok(answer);
                }
                // A second reply would say the first one's words again.
                Err(failure) if reply.has_spoken() => break Err(failure.error),
                Err(failure) => failure,
            };
            match remedy {
                Remedy::Reword(other) if rewordings.next().is_some() => dialect = other,
                Remedy::Wait(asked) => match pauses.next().map(|usual| asked.unwrap_or(usual)) {
                    Some(pause) if pause <= LONGEST_PAUSE && Instant::now() + pause < deadline => {
                        rest(pause, halt);
                    }
                    _ => break Err(error),
                },
                Remedy::Reword(_) | Remedy::None => break Err(error),
            }
        };
        if let Some(usage) = usage.as_mut().filter(|_| self.endpoint.is_loopback()) {
            usage.cost_microdollars.get_or_insert(0);
        }
        (answer, usage)
    }

    fn attempt(
        &self,
        prompt: &Prompt,
        dialect: openai::Dialect,
        deadline: Instant,
        reply: &mut Reply,
        on_text: &mut dyn FnMut(&str),
        halt: &dyn Fn() -> bool,
    ) -> Result<Answer, Failure> {
        let mut stream = self.send(prompt, dialect, deadline, halt)?;
        if !(200..300).contains(&stream.status) {
            return Err(self.refusal(&mut stream, dialect));
        }
        while !reply.is_over() {
            match stream.chunk().map_err(ProviderError::from) {
                Ok(Some(bytes)) => reply.feed(&bytes, on_text),
                // Whether the answer is whole is for its own last events to say.
                Ok(None) | Err(ProviderError::Broken) => break,
                Err(error) => return Err(error.into()),
            }
        }
        reply.finish(on_text).map_err(|fault| match fault {
            draft::Fault::Reported { message, may_pass } => Failure {
                error: ProviderError::Failed { message: quoted(&message, &self.secrets) },
                remedy: if may_pass { Remedy::Wait(None) } else { Remedy::None },
            },
            draft::Fault::Broken => ProviderError::Broken.into(),
            draft::Fault::Malformed => ProviderError::Malformed.into(),
            draft::Fault::TooManyCalls => ProviderError::TooLarge.into(),
        })
    }

    fn send<'a>(
        &self,
        prompt: &Prompt,
        dialect: openai::Dialect,
        deadline: Instant,
        halt: &'a dyn Fn() -> bool,
    ) -> Result<Stream<'a>, ProviderError> {
        let mut headers = vec![("Content-Type", "application/json")];
        let (mut body, key_header, scheme) = match self.wire {
            Wire::Anthropic => {
                headers.push(anthropic::VERSION);
                (anthropic::request(prompt), "X-Api-Key", "")
            }
            Wire::OpenAi => (openai::request(prompt, dialect), "Authorization", "Bearer "),
        };
        if let Some(model) = &self.model {
            body["model"] = model.as_str().into();
        }
        let key = self.key.as_ref().map(|key| format!("{scheme}{key}"));
        let outgoing = Outgoing {
            method: "POST",
            headers: &headers,
            secret: key.as_deref().map(|key| (key_header, key)),
            body: Some(body.to_string().into()),
            time_limit: deadline.saturating_duration_since(Instant::now()),
            max_reply_bytes: MAX_REPLY_BYTES,
        };
        Ok(self.endpoint.open(outgoing, halt)?)
    }

    fn refusal(&self, stream: &mut Stream, dialect: openai::Dialect) -> Failure {
        let body = match stream.rest().map_err(ProviderError::from) {
            Err(ProviderError::Stopped) => return ProviderError::Stopped.into(),
            body => String::from_utf8_lossy(&body.unwrap_or_default()).into_owned(),
        };
        let remedy = match stream.status {
            408 | 429 | 500 | 502.. => Remedy::Wait(asked_pause(stream)),
            400 | 422 if self.wire == Wire::OpenAi => {
                dialect.corrected(&body).map_or(Remedy::None, Remedy::Reword)
            }
            _ => Remedy::None,
        };
        let message = match stream.status {
            300..400 => "redirects are not followed".into(),
            _ => serde_json::from_str::<Value>(&body).map_or(body, |error| draft::error_message(&error)),
        };
        let (host, message) = (self.host().into(), quoted(&message, &self.secrets));
        Failure { error: ProviderError::Status { host, status: stream.status, message }, remedy }
    }
}

impl From<ProviderError> for Failure {
    fn from(error: ProviderError) -> Self {
        let may_pass = matches!(error, ProviderError::Unreachable { .. } | ProviderError::Broken);
        Self { error, remedy: if may_pass { Remedy::Wait(None) } else { Remedy::None } }
    }
}

fn asked_pause(stream: &Stream) -> Option<Duration> {
    Duration::try_from_secs_f64(stream.header("retry-after")?.trim().parse().ok()?).ok()
}

/// Waits, but not past a halt, which the next attempt then meets before it sends anything.
fn rest(pause: Duration, halt: &dyn Fn() -> bool) {
    let end = Instant::now() + pause;
    while Instant::now() < end && !halt() {
        std::thread::sleep(POLL);
    }
}
