//! What all pages share: how one is read, the frame around it, and its form as JSON.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use askama::Template;
use axum::extract::{RawQuery, State};
use axum::http::header::{ACCEPT, CONTENT_TYPE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{Html, IntoResponse, Response};
use jarvis_app::commands::{Approvals, Approve, Serve, Served};
use jarvis_app::{App, Command};
use serde::Serialize;

use crate::reading::Reading;
use crate::{Hud, ui};

/// The version of the JSON of pages and commands.
pub const VERSION: u32 = 1;
/// How long a page waits for what is read in the background.
const PATIENCE: Duration = Duration::from_millis(70);
const SECTIONS: [(&str, &str); 7] = [
    ("/", "Now"),
    ("/ask", "Ask"),
    ("/knowledge", "Knowledge"),
    ("/cost", "Cost"),
    ("/work", "Work"),
    ("/ledger", "Ledger"),
    ("/capabilities", "Capabilities"),
];

/// A page is its state, which its template draws and JSON carries.
pub trait Page: Template + Serialize {
    const PATH: &'static str;
    /// The parameter without which its address names nothing.
    const NEEDS: Option<&'static str> = None;
    /// How often an open page asks again, for what changes without a sign.
    const REFRESH_SECONDS: u32 = 15;

    fn read(visit: &Visit) -> Self;

    fn title(&self) -> String;

    /// Returns whether what the address names exists.
    fn is_found(&self) -> bool {
        true
    }
}

pub struct Visit<'a> {
    pub query: Query,
    hud: &'a Arc<Hud>,
    app: App<'a>,
    deadline: Instant,
}

/// The parameters of an address. An empty one counts as absent.
#[derive(Clone, Serialize)]
pub struct Query(BTreeMap<String, String>);

#[derive(Template, Serialize)]
#[template(path = "frame.html")]
struct Frame<'a, P: Page> {
    version: u32,
    page: &'static str,
    revision: String,
    stopped: bool,
    serve: Reading<Served>,
    waiting: usize,
    state: &'a P,
    #[serde(skip)]
    task: Option<i64>,
}

#[derive(Template)]
#[template(path = "refusal.html")]
struct Refusal<'a> {
    message: &'a str,
    hint: &'a str,
}

impl Visit<'_> {
    pub fn read<C: Command>(&self, command: C) -> Reading<C::View> {
        Reading::of(command, &self.app)
    }

    /// Reads what may take long, at most once in so many seconds. This comes last, since it waits out the page's time.
    pub fn read_slowly<C>(&self, command: C, seconds: u64) -> Reading<C::View>
    where
        C: Command<View: Send + Sync + 'static> + Send + 'static,
    {
        self.hud.slow_reading(command, Duration::from_secs(seconds), self.deadline)
    }
}

impl Query {
    pub fn parse(query: Option<&str>) -> Self {
        let pairs = form_urlencoded::parse(query.unwrap_or_default().as_bytes())
            .map(|(name, value)| (name.into(), value.trim().into()));
        Self(pairs.filter(|(_, value): &(String, String)| !value.is_empty()).collect())
    }

    pub fn get(&self, name: &str) -> Option<String> {
        self.0.get(name).cloned()
    }

    pub fn text(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    pub fn number<N: FromStr>(&self, name: &str) -> Option<N> {
        self.text(name).parse().ok()
    }

    /// Returns the same parameters with one changed, as the end of an address.
    pub fn with(&self, name: &str, value: impl ToString) -> String {
        let others = self.0.iter().filter(|(own, _)| *own != name);
        form_urlencoded::Serializer::for_suffix(String::from("?"), 1)
            .extend_pairs(others)
            .append_pair(name, &value.to_string())
            .finish()
    }
}

impl<P: Page> Frame<'_, P> {
    fn is_in(&self, section: &str) -> bool {
        self.page == section || (section != "/" && self.page.starts_with(section))
    }

    fn refresh_seconds(&self) -> u32 {
        P::REFRESH_SECONDS
    }
}

pub async fn show<P: Page>(
    State(hud): State<Arc<Hud>>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
) -> Response {
    if P::NEEDS.is_some_and(|name| Query::parse(query.as_deref()).get(name).is_none()) {
        return not_found(headers).await;
    }
    let (_turn, own, is_json) = (hud.turns.acquire().await, Arc::clone(&hud), wants_json(&headers));
    let drawing = tokio::task::spawn_blocking(move || {
        let visit = Visit {
            query: Query::parse(query.as_deref()),
            hud: &own,
            app: own.app(),
            deadline: Instant::now() + PATIENCE,
        };
        let task = visit.query.number("id").filter(|_| P::PATH == crate::pages::TASK_PATH);
        // A change made while the page is read must still count as news.
        let (revision, stopped) = (own.revision(task), visit.app.is_stopped());
        let serve = visit.read(Serve { status: true, ..Serve::default() });
        let waiting =
            visit.read(Approve::default()).get().map_or(0, |approvals: &Approvals| approvals.pending.len());
        let state = P::read(&visit);
        let status = if state.is_found() { StatusCode::OK } else { StatusCode::NOT_FOUND };
        let frame =
            Frame { version: VERSION, page: P::PATH, revision, stopped, serve, waiting, state: &state, task };
        if is_json { json(status, &frame) } else { html(status, &frame) }
    });
    let crashed = |_| {
        refusal(
            &headers,
            StatusCode::INTERNAL_SERVER_ERROR,
            "This page crashed",
            "the launcher's output has the cause",
        )
    };
    drawing.await.unwrap_or_else(crashed)
}

pub async fn not_found(headers: HeaderMap) -> Response {
    refusal(&headers, StatusCode::NOT_FOUND, "There is no such page", "start from the front page")
}

pub fn refusal(headers: &HeaderMap, status: StatusCode, message: &str, hint: &str) -> Response {
    match wants_json(headers) {
        true => json(status, &serde_json::json!({"error": {"message": message, "hint": hint}})),
        false => html(status, &Refusal { message, hint }),
    }
}

pub fn wants_json(headers: &HeaderMap) -> bool {
    headers.get(ACCEPT).is_some_and(|accept| accept.as_bytes().starts_with(b"application/json"))
}

pub fn html(status: StatusCode, template: &impl Template) -> Response {
    template.render().map_or_else(
        |_| StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        |text| (status, Html(text)).into_response(),
    )
}

pub fn json(status: StatusCode, value: &impl Serialize) -> Response {
    let answer = |bytes| (status, [(CONTENT_TYPE, "application/json")], bytes).into_response();
    serde_json::to_vec(value).map_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response(), answer)
}
