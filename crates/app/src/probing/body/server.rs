//! A web server on loopback for one probe, which keeps each request.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

const REQUEST_TIME: Duration = Duration::from_secs(5);
const MAX_REQUEST_BYTES: u64 = 1 << 20;

/// Dropping it closes its port.
pub(super) struct Server {
    address: SocketAddr,
    /// Each as its method, its path and its body, with spaces between.
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// `answer` is given the requests so far, and returns the body for the last.
    pub fn start(
        kind: &'static str,
        answer: impl Fn(&[String]) -> String + Send + 'static,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let server = Self { address: listener.local_addr()?, requests: Arc::default() };
        let kept = Arc::downgrade(&server.requests);
        std::thread::Builder::new().spawn(move || {
            for mut stream in listener.incoming().map_while(Result::ok) {
                let request = read_request(&stream);
                let Some(requests) = kept.upgrade() else { break };
                let Ok(request) = request else { continue };
                let mut requests = requests.lock().unwrap_or_else(PoisonError::into_inner);
                requests.push(request);
                let body = answer(&requests);
                let head =
                    format!("content-type: {kind}\r\ncontent-length: {}\r\nconnection: close", body.len());
                let _ = stream.write_all(format!("HTTP/1.1 200 OK\r\n{head}\r\n\r\n{body}").as_bytes());
            }
        })?;
        Ok(server)
    }

    pub fn host(&self) -> String {
        self.address.to_string()
    }

    /// Returns whether some request begins with `start` and holds `text`.
    pub fn has_got(&self, start: &str, text: &str) -> bool {
        let requests = self.requests.lock().unwrap_or_else(PoisonError::into_inner);
        requests.iter().any(|request| request.starts_with(start) && request.contains(text))
    }
}

impl Drop for Server {
    #[expect(clippy::disallowed_methods, reason = "this stays on loopback")]
    fn drop(&mut self) {
        // The connection wakes its thread, which then finds the requests gone.
        self.requests = Arc::default();
        let _ = TcpStream::connect(self.address);
    }
}

fn read_request(stream: &TcpStream) -> io::Result<String> {
    stream.set_read_timeout(Some(REQUEST_TIME))?;
    let mut reader = BufReader::new(stream.take(MAX_REQUEST_BYTES));
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let (start, _) = head.first().and_then(|line| line.rsplit_once(' ')).ok_or(io::ErrorKind::InvalidData)?;
    let length =
        head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length:")?.trim().parse().ok());
    let mut request = format!("{start} ");
    reader.take(length.unwrap_or(0)).read_to_string(&mut request)?;
    Ok(request)
}
