//! An exchange whose reply is read as it comes, and which can be ended at any moment.
//!
//! The blocking calls run on a thread of their own. The caller only ever waits for that thread, so neither a slow
//! name server nor a silent peer keeps it from seeing its halt.

use std::io::Read;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::{Duration, Instant};

use ureq::http::{HeaderMap, Request};

use crate::{Endpoint, NetError, agent};

const POLL: Duration = Duration::from_millis(5);
const CONNECT_TIME: Duration = Duration::from_secs(10);
const CHUNK_BYTES: usize = 16 << 10;
const CHUNKS_AHEAD: usize = 16;

/// A request, and the limits on its reply.
pub struct Outgoing<'a> {
    pub method: &'a str,
    pub headers: &'a [(&'a str, &'a str)],
    /// A header that holds a key, and so is not sent where it could be overheard.
    pub secret: Option<(&'a str, &'a str)>,
    pub body: Option<Vec<u8>>,
    /// For the whole exchange, up to the reply's last byte.
    pub time_limit: Duration,
    pub max_reply_bytes: usize,
}

/// A reply under way, whatever its status. Dropping it closes the connection.
pub struct Stream<'a> {
    pub status: u16,
    headers: HeaderMap,
    host: String,
    pieces: Receiver<Piece>,
    /// It makes this one connection, so shutting it down touches no other.
    agent: ureq::Agent,
    halt: &'a dyn Fn() -> bool,
    deadline: Instant,
    bytes_left: usize,
}

#[derive(Debug, thiserror::Error)]
pub enum StreamError {
    #[error("it was stopped")]
    Stopped,
    #[error("{host} took too long")]
    TimedOut { host: String },
    #[error("the reply of {host} is too large")]
    TooLarge { host: String },
    #[error("the reply of {host} broke off: {cause}")]
    Broken { host: String, cause: String },
    #[error("the key holds characters that cannot be sent")]
    BadHeader,
    #[error(transparent)]
    Net(#[from] NetError),
}

enum Piece {
    Head(u16, HeaderMap),
    Bytes(Vec<u8>),
    End,
    Failure(StreamError),
}

impl Endpoint {
    /// Sends a request once, follows no redirect, and returns as soon as the reply's head has come.
    pub fn open<'a>(
        &self,
        outgoing: Outgoing,
        halt: &'a dyn Fn() -> bool,
    ) -> Result<Stream<'a>, StreamError> {
        if halt() {
            return Err(StreamError::Stopped);
        }
        if outgoing.secret.is_some() {
            self.require_privacy()?;
        }
        let start = Request::builder().method(outgoing.method).uri(&self.uri);
        let headers = outgoing.headers.iter().copied().chain(outgoing.secret);
        let request = headers.fold(start, |request, (name, value)| request.header(name, value));
        let request = request.body(outgoing.body).map_err(|_| StreamError::BadHeader)?;

        let (sender, pieces) = mpsc::sync_channel(CHUNKS_AHEAD);
        let mut stream = Stream {
            status: 0,
            headers: HeaderMap::new(),
            host: self.host.clone(),
            pieces,
            agent: agent(self.is_near),
            halt,
            deadline: Instant::now() + outgoing.time_limit,
            bytes_left: outgoing.max_reply_bytes,
        };
        let (agent, host) = (stream.agent.clone(), self.host.clone());
        std::thread::spawn(move || {
            let last = relay(&agent, request, host, &sender).map_or_else(Piece::Failure, |()| Piece::End);
            // Nobody listens once the stream has been dropped.
            let _ = sender.send(last);
        });
        if let Piece::Head(status, headers) = stream.receive()? {
            (stream.status, stream.headers) = (status, headers);
        }
        Ok(stream)
    }
}

impl Stream<'_> {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Returns the next bytes, or nothing at the reply's end.
    pub fn chunk(&mut self) -> Result<Option<Vec<u8>>, StreamError> {
        let Piece::Bytes(bytes) = self.receive()? else { return Ok(None) };
        let left = self.bytes_left.checked_sub(bytes.len());
        self.bytes_left = left.ok_or_else(|| StreamError::TooLarge { host: self.host.clone() })?;
        Ok(Some(bytes))
    }

    pub fn rest(&mut self) -> Result<Vec<u8>, StreamError> {
        let mut all = Vec::new();
        while let Some(bytes) = self.chunk()? {
            all.extend(bytes);
        }
        Ok(all)
    }

    fn receive(&self) -> Result<Piece, StreamError> {
        loop {
            if (self.halt)() {
                return Err(StreamError::Stopped);
            } else if Instant::now() >= self.deadline {
                return Err(StreamError::TimedOut { host: self.host.clone() });
            }
            match self.pieces.recv_timeout(POLL) {
                Ok(Piece::Failure(error)) => return Err(error),
                Ok(piece) => return Ok(piece),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Ok(Piece::End),
            }
        }
    }
}

impl Drop for Stream<'_> {
    fn drop(&mut self) {
        // This also refuses a connection that is still being made, so its request is never sent.
        self.agent.clone().shutdown();
    }
}

fn relay(
    agent: &ureq::Agent,
    request: Request<Option<Vec<u8>>>,
    host: String,
    pieces: &SyncSender<Piece>,
) -> Result<(), StreamError> {
    let (head, body) = request.into_parts();
    let reply = match body {
        Some(body) => run(agent, Request::from_parts(head, body)),
        None => run(agent, Request::from_parts(head, ())),
    };
    let (head, body) = reply
        .map_err(|error| match error {
            ureq::Error::BadUri(_) => NetError::NotAUrl,
            error => NetError::Unreachable { host: host.clone(), cause: error.to_string() },
        })?
        .into_parts();
    let (mut body, mut buffer) = (body.into_reader(), vec![0; CHUNK_BYTES]);
    let mut piece = Piece::Head(head.status.as_u16(), head.headers);
    while pieces.send(piece).is_ok() {
        piece = match body.read(&mut buffer) {
            Ok(0) => break,
            Ok(count) => Piece::Bytes(buffer[..count].into()),
            Err(cause) => return Err(StreamError::Broken { host, cause: cause.to_string() }),
        };
    }
    Ok(())
}

fn run(
    agent: &ureq::Agent,
    request: Request<impl ureq::AsSendBody>,
) -> Result<ureq::http::Response<ureq::Body>, ureq::Error> {
    // The stream keeps the overall time itself.
    agent.run(
        agent.configure_request(request).timeout_global(None).timeout_connect(Some(CONNECT_TIME)).build(),
    )
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;
    use std::sync::atomic::{AtomicBool, Ordering};

    use jarvis_model::{AllowedHost, AllowedHosts};

    use super::*;

    const OPEN_ENDED: &str = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nhello\r\n";

    /// Fetches from a server that sends `reply`, and that only ends when the client closes the connection.
    fn fetch(reply: &str, halts: bool, max_reply_bytes: usize) -> Result<Vec<u8>, StreamError> {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let allowed = AllowedHosts(vec![AllowedHost::parse(&address).unwrap()]);
        let endpoint = Endpoint::new(&format!("http://{address}/"), &allowed).unwrap();
        let has_replied = AtomicBool::new(false);
        std::thread::scope(|threads| {
            threads.spawn(|| {
                let (mut socket, _) = listener.accept().unwrap();
                BufReader::new(&socket).lines().find(|line| line.as_ref().unwrap().is_empty());
                socket.write_all(reply.as_bytes()).unwrap();
                has_replied.store(true, Ordering::SeqCst);
                let _ = socket.read_to_end(&mut Vec::new());
            });
            let time_limit = Duration::from_secs(600);
            let outgoing = Outgoing {
                method: "GET",
                headers: &[],
                secret: None,
                body: None,
                time_limit,
                max_reply_bytes,
            };
            endpoint.open(outgoing, &|| halts && has_replied.load(Ordering::SeqCst))?.rest()
        })
    }

    #[test]
    fn a_halt_closes_the_connection_before_and_after_the_first_byte() {
        for reply in ["", OPEN_ENDED] {
            assert!(matches!(fetch(reply, true, 99), Err(StreamError::Stopped)));
        }
    }

    #[test]
    fn a_reply_is_read_up_to_its_limit() {
        assert_eq!(fetch(&format!("{OPEN_ENDED}0\r\n\r\n"), false, 5).unwrap(), b"hello");
        assert!(matches!(fetch(OPEN_ENDED, false, 4), Err(StreamError::TooLarge { .. })));
    }
}
