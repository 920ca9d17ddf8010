//! Requests to one API with one token: one at a time, conditional, and within its limits.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use jarvis_gate::Permit;
use jarvis_model::text::{clip, one_line};
use jarvis_model::{AllowedHosts, Digest, ForgeKind, redact};
use jarvis_net::{Endpoint, NetError, Reply};
use jarvis_sys::fs::{create_private_folder, read_text, remove_unchanged_since, replace_derived};
use jiff::{SignedDuration, Timestamp};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Address, Outcome};

/// What GitHub asks for between two writes, and after a limit for which it names no time.
const WRITE_GAP: Duration = Duration::from_secs(1);
const UNNAMED_WAIT: i64 = 60;
const LONGEST_WAIT: i64 = 3_700;
const MAX_REDIRECTS: usize = 3;
const MAX_PAGES: usize = 100;
const MAX_KEPT_BYTES: u64 = 64 << 20;
const KEEPING_TIME: Duration = Duration::from_secs(30 * 24 * 3_600);
const PAUSE_FILE: &str = "pause";
const WRITE_FILE: &str = "last-write";

pub struct Client {
    kind: ForgeKind,
    root: Endpoint,
    token: String,
    /// Holds the last answer to each request, the pause and the time of the last write, for every process that uses this token.
    cache: PathBuf,
    clock: fn() -> SystemTime,
    /// Holding this is the turn to send.
    turn: Mutex<()>,
    pub(crate) labelling: Mutex<()>,
}

#[derive(Debug, thiserror::Error)]
pub enum ForgeError {
    /// Nothing was done.
    #[error("{host} has set a rate limit until {}", until.strftime("%H:%M:%S UTC"))]
    Limited { host: String, until: Timestamp },
    /// Nothing was done, and nothing would be the next time.
    #[error("{host} answered {status}: {message}")]
    Refused { host: String, status: u16, message: String },
    /// It may have been done.
    #[error("{0}")]
    Unclear(String),
}

/// An answer, as it is kept.
#[derive(Serialize, Deserialize)]
struct Page {
    etag: Option<String>,
    next: Option<String>,
    body: Value,
}

#[derive(Default, Serialize, Deserialize)]
struct Pause {
    until: Timestamp,
    /// How many limits were met in a row.
    strikes: u32,
}

impl Client {
    pub fn new(
        address: &Address,
        allowed: &AllowedHosts,
        token: String,
        cache: PathBuf,
        clock: fn() -> SystemTime,
    ) -> Result<Self, NetError> {
        let root = Endpoint::new(&address.api, allowed)?;
        root.require_privacy()?;
        let cache = cache.join(Digest::of([&address.api, &token]).short());
        remove_unchanged_since(&cache, clock() - KEEPING_TIME);
        let _ = create_private_folder(&cache);
        Ok(Self {
            kind: address.kind,
            root,
            token,
            cache,
            clock,
            turn: Mutex::default(),
            labelling: Mutex::default(),
        })
    }

    /// Returns the settings with which git gives the token to a forge's own address, and to no other.
    pub fn git_settings(&self, address: &Address) -> Vec<(String, String)> {
        // The pages may be on plain HTTP where the API is not.
        if !address.web.starts_with("https://") && self.root.beside(&address.web).is_none() {
            return Vec::new();
        }
        let login = BASE64_STANDARD.encode(format!("x-access-token:{}", self.token));
        let header = format!("http.{}/.extraHeader", address.web);
        vec![
            (header.clone(), String::new()),
            (header, format!("Authorization: Basic {login}")),
            (format!("http.{}/.followRedirects", address.web), "false".into()),
            (format!("credential.{}.helper", address.web), String::new()),
        ]
    }

    pub(crate) fn get(&self, url: &str) -> Outcome<Value> {
        Ok(self.page(url)?.body)
    }

    /// Returns all of a list, which is the answer or stands in one `field` of it.
    pub(crate) fn list(&self, url: &str, field: Option<&str>) -> Outcome<Vec<Value>> {
        let (parameter, size) =
            if self.kind == ForgeKind::GitHub { ("per_page", 100) } else { ("limit", 50) };
        let numbered = |page: usize| {
            format!("{url}{}{parameter}={size}&page={page}", if url.contains('?') { '&' } else { '?' })
        };
        let (mut all, mut url) = (Vec::new(), numbered(1));
        for number in 2..MAX_PAGES + 2 {
            let Page { next, mut body, .. } = self.page(&url)?;
            let items = match field.and_then(|field| body.get_mut(field).map(Value::take)).unwrap_or(body) {
                Value::Array(items) => items,
                Value::Null => Vec::new(),
                _ => return Err(self.unclear("answered with no list")),
            };
            // Gitea sends some lists whole, whatever page is asked for.
            if items.is_empty() || items.first() == all.first() {
                return Ok(all);
            }
            let is_full = items.len() >= size;
            all.extend(items);
            url = match next {
                // Gitea's links bear the address of its own settings, which need not be the one that works here.
                Some(next) if self.kind == ForgeKind::GitHub => next,
                // A full page that has not changed is not sent again, and so does not tell that another now follows.
                None if !is_full => return Ok(all),
                Some(_) | None => numbered(number),
            };
        }
        Err(self.refused(413, format!("a list has more than {MAX_PAGES} pages")))
    }

    pub(crate) fn write(&self, _: &Permit, method: &str, url: &str, body: Option<Value>) -> Outcome<Value> {
        let reply = self.send(method, url, None, body.map(|body| body.to_string().into_bytes()))?;
        if reply.body.is_empty() { Ok(Value::Null) } else { self.parse(&reply) }
    }

    pub(crate) fn unclear(&self, what: &str) -> ForgeError {
        ForgeError::Unclear(format!("{} {what}", self.root.host()))
    }

    pub(crate) fn refused(&self, status: u16, message: String) -> ForgeError {
        let message = clip(&one_line(&redact(&message.replace(&self.token, "***"))), 300).into();
        ForgeError::Refused { host: self.root.host().into(), status, message }
    }

    fn page(&self, url: &str) -> Outcome<Page> {
        let name = Digest::of([url]).to_string();
        let known = self.recall::<Page>(&name);
        let reply = self.send("GET", url, known.as_ref().and_then(|known| known.etag.as_deref()), None)?;
        if let Some(known) = known.filter(|_| reply.status == 304) {
            return Ok(known);
        }
        let links =
            reply.header("link").unwrap_or_default().split('<').filter_map(|link| link.split_once('>'));
        let next =
            links.into_iter().find(|(_, about)| about.contains("rel=\"next\"")).map(|(url, _)| url.into());
        let page = Page { etag: reply.header("etag").map(String::from), next, body: self.parse(&reply)? };
        if page.etag.is_some() {
            self.keep(&name, &page);
        }
        Ok(page)
    }

    fn send(&self, method: &str, url: &str, etag: Option<&str>, body: Option<Vec<u8>>) -> Outcome<Reply> {
        let _turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        let pause = self.recall::<Pause>(PAUSE_FILE).unwrap_or_default();
        if pause.until > self.now() {
            return Err(ForgeError::Limited { host: self.root.host().into(), until: pause.until });
        }
        let is_write = method != "GET";
        let is_paced = is_write && self.kind == ForgeKind::GitHub;
        if let Some(then) = is_paced.then(|| self.recall(WRITE_FILE)).flatten() {
            std::thread::sleep(WRITE_GAP.saturating_sub(self.now().duration_since(then).unsigned_abs()));
        }
        let mut headers = match self.kind {
            ForgeKind::GitHub => {
                vec![("Accept", "application/vnd.github+json"), ("X-GitHub-Api-Version", "2022-11-28")]
            }
            ForgeKind::Gitea => vec![("Accept", "application/json")],
        };
        headers.extend(etag.map(|etag| ("If-None-Match", etag)));
        headers.extend(body.as_ref().map(|_| ("Content-Type", "application/json")));

        let mut url = url.to_owned();
        for _ in 0..=MAX_REDIRECTS {
            let endpoint = self
                .root
                .beside(&url)
                .ok_or_else(|| self.refused(301, "it points to another host".into()))?;
            let reply = endpoint.exchange(method, &headers, Some(&self.token), body.as_deref());
            if is_paced {
                self.keep(WRITE_FILE, &self.now());
            }
            let reply = reply.map_err(|error| ForgeError::Unclear(error.to_string()))?;
            match (reply.status, reply.header("location")) {
                (301 | 307 | 308, Some(moved)) => url = moved.into(),
                (302, Some(moved)) if !is_write => url = moved.into(),
                _ => return self.judge(reply, &pause),
            }
        }
        Err(self.refused(301, "it redirects in a circle".into()))
    }

    fn judge(&self, reply: Reply, pause: &Pause) -> Outcome<Reply> {
        let now = self.now();
        let number = |name: &str| reply.header(name)?.trim().parse::<i64>().ok();
        let date =
            |name: &str| Some(jiff::fmt::rfc2822::parse(reply.header(name)?).ok()?.timestamp().as_second());
        // The server's times count by its own clock.
        let from_now =
            |second: i64| second.saturating_sub(date("date").unwrap_or(now.as_second())).saturating_add(1);
        let is_spent = number("x-ratelimit-remaining") == Some(0);
        let reset = number("x-ratelimit-reset").filter(|_| is_spent).map(from_now);
        let named = number("retry-after").or(date("retry-after").map(from_now)).or(reset);
        let rest = |seconds: i64, strikes| {
            let until =
                now.saturating_add(SignedDuration::from_secs(seconds.clamp(1, LONGEST_WAIT))).unwrap_or(now);
            self.keep(PAUSE_FILE, &Pause { until, strikes });
            ForgeError::Limited { host: self.root.host().into(), until }
        };
        if matches!(reply.status, 200..300 | 304) {
            match reset {
                Some(seconds) => drop(rest(seconds, 0)),
                None if pause.strikes > 0 => self.keep(PAUSE_FILE, &Pause::default()),
                None => {}
            }
            return Ok(reply);
        }
        let message = explanation(&reply);
        let names_limit = ["rate limit", "abuse"].iter().any(|sign| message.to_lowercase().contains(sign));
        Err(match reply.status {
            403 | 429 if reply.status == 429 || named.is_some() || names_limit => {
                rest(named.unwrap_or(UNNAMED_WAIT << pause.strikes.min(6)), pause.strikes + 1)
            }
            status @ (302 | 303 | 408 | 500..) => {
                named.into_iter().for_each(|seconds| drop(rest(seconds, pause.strikes)));
                self.unclear(&format!("answered {status}"))
            }
            status => self.refused(status, message),
        })
    }

    fn parse(&self, reply: &Reply) -> Outcome<Value> {
        serde_json::from_slice(&reply.body)
            .map_err(|_| self.unclear("answered with something other than JSON"))
    }

    fn recall<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_str(&read_text(&self.cache.join(name), MAX_KEPT_BYTES).ok()?).ok()
    }

    /// A cache that cannot be written only costs requests.
    fn keep(&self, name: &str, value: &impl Serialize) {
        let _ = serde_json::to_vec(value).map(|json| replace_derived(&self.cache.join(name), json));
    }

    fn now(&self) -> Timestamp {
        (self.clock)().try_into().unwrap_or_default()
    }
}

impl ForgeError {
    pub fn has_status(&self, statuses: &[u16]) -> bool {
        matches!(self, Self::Refused { status, .. } if statuses.contains(status))
    }
}

/// Returns nothing in place of a refusal with one of some statuses.
pub(crate) fn unless<T>(statuses: &[u16], result: Outcome<T>) -> Outcome<Option<T>> {
    match result {
        Err(error) if error.has_status(statuses) => Ok(None),
        other => other.map(Some),
    }
}

fn explanation(reply: &Reply) -> String {
    let body: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
    let details = body["errors"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|error| error.get("message").or(error.get("code")).unwrap_or(error));
    let parts = Vec::from_iter([&body["message"]].into_iter().chain(details).filter_map(Value::as_str));
    if parts.is_empty() { "no reason was given".into() } else { parts.join("; ") }
}
