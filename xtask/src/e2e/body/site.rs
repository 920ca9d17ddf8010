//! A web site on loopback that records what it is asked for.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, anyhow};
use tiny_http::{Header, Response, Server};

use super::eventually;

/// The page at `/`. Its form posts to `/order`, and each button asks for `/pressed?` and its place.
const SHOP: &str = include_str!("shop.html");
const FRAME: &str = r#"<p>Inside the frame</p><label>Frame note <input name="note"></label>
    <button onclick="fetch('/pressed?frame')">Frame button</button>"#;

pub(in crate::e2e) struct Site {
    server: Arc<Server>,
    port: u16,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    pages: HashMap<String, String>,
    requests: Vec<String>,
    unanswered: Vec<tiny_http::Request>,
}

impl Site {
    /// Besides its pages, it has `/redirect?URL`, `/download`, and `/never`, which is never answered.
    pub fn start() -> Result<Self> {
        let server = Arc::new(Server::http("127.0.0.1:0").map_err(|error| anyhow!(error))?);
        let port = server.server_addr().to_ip().context("the site has no port")?.port();
        let site = Self { server: Arc::clone(&server), port, state: Arc::default() };
        site.page("/", SHOP);
        site.page("/frame", FRAME);
        site.page("/order", "<title>Ordered</title><h1>Thank you for your order</h1>");
        let state = Arc::clone(&site.state);
        std::thread::spawn(move || server.incoming_requests().for_each(|request| answer(&state, request)));
        Ok(site)
    }

    /// Adds a page or, for a path that ends in `.js`, a script.
    pub fn page(&self, path: &str, text: &str) {
        lock(&self.state).pages.insert(path.into(), text.into());
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Returns its entry for an allow-list.
    pub fn host(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.host())
    }

    /// Returns each request so far, as in `GET /` or `POST /order name=Ada`.
    pub fn requests(&self) -> Vec<String> {
        lock(&self.state).requests.clone()
    }

    pub fn wait_for(&self, request: &str) -> Result<()> {
        eventually(request, || self.requests().iter().any(|it| it == request).then_some(()))
            .with_context(|| format!("the site got {:?}", self.requests()))
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

fn answer(state: &Mutex<State>, mut request: tiny_http::Request) {
    let (url, mut body) = (request.url().to_owned(), String::new());
    if request.body_length().is_some() {
        let _ = request.as_reader().read_to_string(&mut body);
    }
    let (path, query) = url.split_once('?').unwrap_or((&url, ""));
    let mut state = lock(state);
    state.requests.push(format!("{} {url} {body}", request.method()).trim_end().into());
    let (status, name, value) = match path {
        "/never" => return state.unanswered.push(request),
        "/redirect" => (302, "Location", query),
        "/download" => (200, "Content-Disposition", "attachment; filename=parcel.bin"),
        _ if path.ends_with(".js") => (200, "Content-Type", "text/javascript"),
        _ => (
            if state.pages.contains_key(path) { 200 } else { 404 },
            "Content-Type",
            "text/html; charset=utf-8",
        ),
    };
    let text = state.pages.get(path).map_or("Nothing here", String::as_str).to_owned();
    drop(state);
    let mut response = Response::from_data(text).with_status_code(status);
    Header::from_bytes(name, value).into_iter().for_each(|header| response.add_header(header));
    let _ = request.respond(response);
}
