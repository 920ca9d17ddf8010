//! A scripted model on loopback that speaks the Anthropic, Responses and Gemini APIs and keeps every request.

mod wire;

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

use serde_json::{Value, json};
use tiny_http::{Header, Response, Server};

use wire::Api;

/// The answer to a request that offers no tools, such as one for a title or Gemini CLI's summary.
pub const SIDE_REPLY: &str = "A reply outside the script.";

/// A running model server. Dropping it stops it.
pub struct Model {
    server: Arc<Server>,
    script: Arc<Mutex<Script>>,
    thread: Option<JoinHandle<()>>,
}

/// One reply of the model.
#[derive(Clone, Debug)]
pub struct Turn {
    pub content: Content,
    /// The context size that the reply reports. A large one makes an agent compact.
    pub input_tokens: u64,
}

#[derive(Clone, Debug)]
pub enum Content {
    Text(String),
    /// A tool call. In the Responses API, a string as `input` makes it a freeform call.
    Call {
        namespace: Option<String>,
        name: String,
        input: Value,
    },
    /// The status 429, as for a subscription that is used up.
    UsageLimit,
}

/// One request for a reply.
#[derive(Clone, Debug)]
pub struct Request {
    pub lane: Lane,
    pub body: Value,
}

/// The part of the script that answered a request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Lane {
    Main,
    /// The turns kept for requests that hold this text.
    Marked(String),
    Side,
    /// None: the main turns had run out.
    Unscripted,
}

#[derive(Default)]
struct Script {
    main: VecDeque<Turn>,
    marked: Vec<(String, VecDeque<Turn>)>,
    requests: Vec<Request>,
}

impl Model {
    pub fn start() -> io::Result<Self> {
        let server = Arc::new(Server::http("127.0.0.1:0").map_err(io::Error::other)?);
        let script = Arc::<Mutex<Script>>::default();
        let thread = std::thread::spawn({
            let (server, script) = (Arc::clone(&server), Arc::clone(&script));
            // An agent that exits drops its connection, which is no fault of the server's.
            move || server.incoming_requests().for_each(|request| drop(answer(request, &script)))
        });
        Ok(Self { server, script, thread: Some(thread) })
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.server.server_addr())
    }

    /// Adds turns for the main thread.
    pub fn script(&self, turns: impl IntoIterator<Item = Turn>) {
        lock(&self.script).main.extend(turns);
    }

    /// Adds turns for the requests that hold `marker`, such as a word from a sub-agent's instructions.
    pub fn script_for(&self, marker: &str, turns: impl IntoIterator<Item = Turn>) {
        lock(&self.script).marked.push((marker.into(), turns.into_iter().collect()));
    }

    pub fn requests(&self) -> Vec<Request> {
        lock(&self.script).requests.clone()
    }

    /// Returns how many turns nobody has asked for.
    pub fn turns_left(&self) -> usize {
        let script = lock(&self.script);
        script.main.len() + script.marked.iter().map(|(_, turns)| turns.len()).sum::<usize>()
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.server.unblock();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

impl Turn {
    pub fn say(text: &str) -> Self {
        Content::Text(text.into()).into()
    }

    pub fn call(name: &str, input: Value) -> Self {
        Content::Call { namespace: None, name: name.into(), input }.into()
    }
}

impl From<Content> for Turn {
    fn from(content: Content) -> Self {
        Self { content, input_tokens: 100 }
    }
}

impl Request {
    /// Returns every string in the request, a line each, as the model would read it.
    pub fn text(&self) -> String {
        fn strings(value: &Value) -> Vec<&str> {
            match value {
                Value::String(text) => vec![text],
                Value::Array(items) => items.iter().flat_map(strings).collect(),
                Value::Object(members) => members.values().flat_map(strings).collect(),
                Value::Null | Value::Bool(_) | Value::Number(_) => Vec::new(),
            }
        }
        strings(&self.body).join("\n")
    }
}

impl Script {
    /// Records a request, and returns its turn and its number.
    fn take(&mut self, raw: &str, body: Value) -> (Turn, usize) {
        let mut lanes = self.marked.iter_mut().filter(|(marker, _)| raw.contains(marker));
        let (lane, turn) = lanes
            .find_map(|(marker, turns)| Some((Lane::Marked(marker.clone()), turns.pop_front()?)))
            .or_else(|| (!wire::offers_tools(&body)).then(|| (Lane::Side, Turn::say(SIDE_REPLY))))
            .or_else(|| Some((Lane::Main, self.main.pop_front()?)))
            .unwrap_or_else(|| (Lane::Unscripted, Turn::say("The script has ended.")));
        self.requests.push(Request { lane, body });
        (turn, self.requests.len())
    }
}

fn lock(script: &Mutex<Script>) -> MutexGuard<'_, Script> {
    script.lock().unwrap_or_else(PoisonError::into_inner)
}

fn answer(mut request: tiny_http::Request, script: &Mutex<Script>) -> io::Result<()> {
    let raw = io::read_to_string(request.as_reader())?;
    let body: Value = serde_json::from_str(&raw).unwrap_or_default();
    let path = request.url().split('?').next().unwrap_or_default();
    let (status, (kind, text)) = if let Some(api) = Api::of(path, &body) {
        let model = body["model"].clone();
        let (turn, number) = lock(script).take(&raw, body);
        api.reply(&turn, number, &model)
    } else if path.ends_with("/count_tokens") || path.ends_with(":countTokens") {
        (200, wire::plain(&json!({"input_tokens": 100, "totalTokens": 100})))
    } else {
        (404, wire::plain(&json!({"error": {"message": "not part of the scripted model"}})))
    };
    let header = Header::from_bytes("content-type", kind).map_err(|()| io::ErrorKind::InvalidData)?;
    request.respond(Response::from_string(text).with_status_code(status).with_header(header))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marked_and_side_requests_leave_the_main_turns_alone() {
        let marked = vec![("helper".into(), [Turn::say("marked")].into())];
        let mut script = Script { main: [Turn::say("main")].into(), marked, requests: Vec::new() };
        for (raw, tools) in
            [("helper", json!([1])), ("", json!([])), ("helper", json!([1])), ("", json!([1]))]
        {
            script.take(raw, json!({"tools": tools}));
        }
        let lanes: Vec<_> = script.requests.into_iter().map(|request| request.lane).collect();
        assert_eq!(lanes, [Lane::Marked("helper".into()), Lane::Side, Lane::Main, Lane::Unscripted]);
    }
}
