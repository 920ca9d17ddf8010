//! A scripted provider on loopback that streams in the Anthropic and OpenAI formats, and keeps every request.

mod wire;

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;

use serde_json::{Value, json};

/// What every reply reports that it used.
pub const INPUT_TOKENS: u64 = 100;
pub const OUTPUT_TOKENS: u64 = 20;
/// The text that a hanging reply sends before it falls silent.
pub const HANGING_TEXT: &str = "Let me think";
/// Only a test that has already failed waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

/// A running provider. Dropping it stops it.
pub struct Provider {
    address: SocketAddr,
    shared: Arc<Shared>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Reply {
    Text(String),
    /// Each call is a tool's name and its input. A string as input is sent as it is, so it need not be JSON.
    Calls {
        text: String,
        calls: Vec<(String, Value)>,
    },
    /// Sends [`HANGING_TEXT`], and then nothing until the client hangs up.
    Hang,
    /// The same, with this text.
    HangAfter(String),
    /// An error, which asks for any retry to come at once.
    Status(u16),
    /// A whole HTTP reply, for what no well-behaved server sends.
    Raw(String),
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    script: VecDeque<Reply>,
    requests: Vec<Request>,
    hanging: Vec<TcpStream>,
    /// Those that nobody has waited for yet.
    hangups: usize,
    is_over: bool,
}

struct Request {
    headers: BTreeMap<String, String>,
    body: Value,
}

impl Provider {
    /// Starts a provider that gives these replies in order, and "Nothing more." after them.
    pub fn start(script: Vec<Reply>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let provider = Self { address: listener.local_addr().unwrap(), shared: Arc::default() };
        provider.shared.lock().script = script.into();
        let shared = Arc::clone(&provider.shared);
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten().take_while(|_| !shared.lock().is_over) {
                let shared = Arc::clone(&shared);
                // A client that leaves early is no fault of the server's.
                std::thread::spawn(move || drop(shared.answer(socket)));
            }
        });
        provider
    }

    pub fn push(&self, reply: Reply) {
        self.shared.lock().script.push_back(reply);
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Returns its entry for an allow-list.
    pub fn host(&self) -> String {
        self.address.to_string()
    }

    /// Returns the body of each request so far.
    pub fn requests(&self) -> Vec<Value> {
        self.shared.lock().requests.iter().map(|request| request.body.clone()).collect()
    }

    /// Returns a header, named in lower case, of the last request.
    pub fn last_header(&self, name: &str) -> Option<String> {
        self.shared.lock().requests.last()?.headers.get(name).cloned()
    }

    pub fn wait_for_requests(&self, count: usize) {
        drop(self.wait("the requests", |state| state.requests.len() >= count));
    }

    /// Waits until a client has closed one more hanging stream.
    pub fn wait_for_hangup(&self) {
        self.wait("a hang-up", |state| state.hangups > 0).hangups -= 1;
    }

    fn wait(&self, what: &str, has_come: impl Fn(&State) -> bool) -> MutexGuard<'_, State> {
        let waiting =
            self.shared.changed.wait_timeout_while(self.shared.lock(), PATIENCE, |state| !has_come(state));
        let (state, outcome) = waiting.unwrap();
        if outcome.timed_out() {
            drop(state);
            panic!("the provider waited in vain for {what}");
        }
        state
    }
}

impl Drop for Provider {
    fn drop(&mut self) {
        let mut state = self.shared.lock();
        state.is_over = true;
        state.hanging.drain(..).for_each(|socket| drop(socket.shutdown(Shutdown::Both)));
        drop(state);
        // This wakes the listener, which then sees that it is over.
        let _ = TcpStream::connect(self.address);
    }
}

impl Reply {
    pub fn text(text: &str) -> Self {
        Self::Text(text.into())
    }

    pub fn call(name: &str, input: Value) -> Self {
        Self::Calls { text: String::new(), calls: vec![(name.into(), input)] }
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn answer(&self, mut socket: TcpStream) -> io::Result<()> {
        socket.set_nodelay(true)?;
        let (path, request) = read_request(&socket)?;
        let model = request.body["model"].as_str().unwrap_or("scripted").to_owned();
        let mut state = self.lock();
        state.requests.push(request);
        let number = state.requests.len();
        let reply = state.script.pop_front().unwrap_or_else(|| Reply::text("Nothing more."));
        if matches!(reply, Reply::Hang | Reply::HangAfter(_)) {
            state.hanging.push(socket.try_clone()?);
        }
        drop(state);
        self.changed.notify_all();

        let format = if path.ends_with("/messages") { wire::anthropic } else { wire::openai };
        let events = |text, calls, ends| format(&wire::Turn { model: &model, number, text, calls, ends });
        match &reply {
            Reply::Text(text) => stream(&mut socket, &events(text, &[], true)),
            Reply::Calls { text, calls } => stream(&mut socket, &events(text, calls, true)),
            Reply::Hang | Reply::HangAfter(_) => {
                let text = if let Reply::HangAfter(text) = &reply { text } else { HANGING_TEXT };
                // An error here is a hang-up too.
                let _ = stream(&mut socket, &events(text, &[], false));
                let _ = socket.read_to_end(&mut Vec::new());
                self.lock().hangups += 1;
                self.changed.notify_all();
                Ok(())
            }
            Reply::Status(status) => {
                let body = json!({"error": {"message": "a scripted failure"}});
                write!(
                    socket,
                    "HTTP/1.1 {status} Scripted\r\nRetry-After: 0\r\nConnection: close\r\n\r\n{body}"
                )
            }
            Reply::Raw(text) => socket.write_all(text.as_bytes()),
        }
    }
}

fn read_request(socket: &TcpStream) -> io::Result<(String, Request)> {
    let mut reader = BufReader::new(socket);
    let lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let head: Vec<_> = lines.collect();
    let path =
        head.first().and_then(|line| line.split([' ', '?']).nth(1)).ok_or(io::ErrorKind::InvalidData)?;
    let fields = head.iter().skip(1).filter_map(|line| line.split_once(':'));
    let headers: BTreeMap<_, _> =
        fields.map(|(name, value)| (name.to_lowercase(), value.trim().to_owned())).collect();
    let mut body = vec![0; headers.get("content-length").and_then(|count| count.parse().ok()).unwrap_or(0)];
    reader.read_exact(&mut body)?;
    Ok((path.into(), Request { headers, body: serde_json::from_slice(&body)? }))
}

fn stream(socket: &mut TcpStream, events: &[String]) -> io::Result<()> {
    socket.write_all(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n")?;
    events.iter().try_for_each(|event| socket.write_all(event.as_bytes()))
}
