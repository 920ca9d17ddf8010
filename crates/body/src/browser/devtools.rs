//! The DevTools protocol: JSON messages that each end in a NUL.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::tabs::Tabs;
use crate::wait::{POLL, go_on};
use crate::{BodyError, Halt};

const ANSWER_TIME: Duration = Duration::from_secs(30);
const MAX_MESSAGE_BYTES: u64 = 128 << 20;

/// Threads of its own read and write, so that a browser that hangs holds up no caller.
#[derive(Clone)]
pub(super) struct Devtools {
    outgoing: Sender<String>,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub(super) struct State {
    pub tabs: Tabs,
    last_id: u64,
    /// Who waits for each answer, and from which session.
    waiting: HashMap<u64, (Option<String>, Sender<Value>)>,
    is_over: bool,
}

/// The browser itself, a tab, or a frame that has a process of its own, for the length of one act.
#[derive(Clone)]
pub(super) struct Session<'a> {
    pub devtools: &'a Devtools,
    pub id: Option<String>,
    /// The ID of its outermost frame.
    pub target: String,
    pub halt: Halt<'a>,
}

impl Devtools {
    pub fn over(
        mut input: impl Write + Send + 'static,
        output: impl Read + Send + 'static,
    ) -> io::Result<Self> {
        let (outgoing, messages) = mpsc::channel::<String>();
        let devtools = Self { outgoing, state: Arc::default() };
        std::thread::Builder::new()
            .spawn(move || messages.iter().try_for_each(|message| input.write_all(message.as_bytes())))?;
        let listener = devtools.clone();
        std::thread::Builder::new().spawn(move || listener.listen(BufReader::new(output)))?;
        Ok(devtools)
    }

    pub fn browser<'a>(&'a self, halt: Halt<'a>) -> Session<'a> {
        Session { devtools: self, id: None, target: String::new(), halt }
    }

    /// Sends a command whose answer nobody waits for.
    pub fn tell(&self, session: Option<&str>, method: &str, parameters: Value) {
        drop(self.send(session, method, parameters));
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn send(&self, session: Option<&str>, method: &str, parameters: Value) -> Receiver<Value> {
        let (mut state, (answer, answered)) = (self.state(), mpsc::channel());
        if !state.is_over {
            state.last_id += 1;
            let id = state.last_id;
            state.waiting.insert(id, (session.map(String::from), answer));
            let mut message = json!({ "id": id, "method": method, "params": parameters });
            if let Some(session) = session {
                message["sessionId"] = session.into();
            }
            let _ = self.outgoing.send(format!("{message}\0"));
        }
        answered
    }

    fn listen(&self, mut output: impl BufRead) {
        let mut bytes = Vec::new();
        while (&mut output).take(MAX_MESSAGE_BYTES).read_until(0, &mut bytes).is_ok()
            && bytes.pop() == Some(0)
        {
            let message = parse(&std::mem::take(&mut bytes));
            match message["id"].as_u64() {
                Some(id) => drop(self.state().waiting.remove(&id).map(|(_, answer)| answer.send(message))),
                None => self.note(&message),
            }
        }
        *self.state() = State { is_over: true, ..State::default() };
    }
}

impl State {
    /// Fails the calls to a session that will never answer.
    pub fn abandon(&mut self, gone: &str) {
        self.waiting.retain(|_, (session, _)| session.as_deref() != Some(gone));
    }
}

/// A page's text may hold half a surrogate pair, which is no Unicode and would cost the whole message.
fn parse(bytes: &[u8]) -> Value {
    serde_json::from_slice(bytes).unwrap_or_else(|_| {
        let mend = |part: &str| {
            let mut pieces = part.split(r"\ud");
            let start = pieces.next().unwrap_or_default().to_owned();
            pieces.fold(start, |mended, piece| match piece.get(3..) {
                Some(rest) if piece.as_bytes()[0] >= b'8' => format!("{mended}\u{fffd}{rest}"),
                _ => format!(r"{mended}\ud{piece}"),
            })
        };
        let parts: Vec<_> = String::from_utf8_lossy(bytes).split(r"\\").map(mend).collect();
        serde_json::from_str(&parts.join(r"\\")).unwrap_or_default()
    })
}

impl Session<'_> {
    pub fn call(&self, method: &str, parameters: Value) -> Result<Value, BodyError> {
        go_on(self.halt)?;
        // Any other command would wait for a process that is no more.
        if self.has_crashed() && method != "Page.navigate" {
            return Err(BodyError::failed("the page has crashed", "open it again"));
        }
        self.answer(&self.begin(method, parameters))
    }

    /// Sends a command, so that several can be under way at once.
    pub fn begin(&self, method: &str, parameters: Value) -> Receiver<Value> {
        self.devtools.send(self.id.as_deref(), method, parameters)
    }

    pub fn answer(&self, answered: &Receiver<Value>) -> Result<Value, BodyError> {
        let began = Instant::now();
        while began.elapsed() < ANSWER_TIME {
            match answered.recv_timeout(POLL) {
                Ok(mut message) => {
                    return match message["error"]["message"].as_str() {
                        Some(cause) => Err(changed(cause)),
                        None => Ok(message["result"].take()),
                    };
                }
                Err(RecvTimeoutError::Timeout) => go_on(self.halt)?,
                Err(RecvTimeoutError::Disconnected) if self.devtools.state().is_over => return Err(ended()),
                Err(RecvTimeoutError::Disconnected) => return Err(changed("the page closed or crashed")),
            }
        }
        // Either a server or a script keeps it busy, and would keep the next call waiting too.
        self.devtools.stop_loading();
        self.devtools.tell(self.id.as_deref(), "Runtime.terminateExecution", json!({}));
        let message = format!("the page did not answer within {} s", ANSWER_TIME.as_secs());
        Err(BodyError::failed(message, "open it again, or open another"))
    }
}

pub(super) fn ended() -> BodyError {
    BodyError::failed("the browser has ended", "open a page again")
}

pub(super) fn changed(cause: &str) -> BodyError {
    BodyError::failed(format!("the browser could not do that: {cause}"), "read the page again")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_a_surrogate_pair_costs_only_itself() {
        assert_eq!(parse(br#"["a\ud83d b", "\\ud83d \ud55c"]"#), json!(["a\u{fffd} b", r"\ud83d 한"]));
    }

    #[test]
    fn a_call_ends_with_its_answer_a_stop_or_the_browser() {
        let ((commands, input), (output, mut answers)) = (io::pipe().unwrap(), io::pipe().unwrap());
        let devtools = Devtools::over(input, output).unwrap();
        let (browser, stopped) = (devtools.browser(&|| false), devtools.browser(&|| true));
        let [first, second] = ["A.a", "B.b"].map(|method| browser.begin(method, json!({})));
        let sent = BufReader::new(commands).split(0).next().unwrap().unwrap();
        assert_eq!(parse(&sent), json!({ "id": 1, "method": "A.a", "params": {} }));
        answers.write_all(b"{\"id\":2,\"result\":7}\0").unwrap();
        assert_eq!(browser.answer(&second).unwrap(), 7);
        assert!(matches!(stopped.answer(&first), Err(BodyError::Stopped)));
        drop(answers);
        assert_eq!(browser.answer(&first).unwrap_err().to_string(), "the browser has ended");
    }
}
