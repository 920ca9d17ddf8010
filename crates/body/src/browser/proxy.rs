//! The browser's only way out: a SOCKS5 proxy on loopback.
//!
//! Every kind of request needs a connection, and is handed over by name, so nothing unlisted is even looked up.

use std::collections::HashMap;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Ipv6Addr, Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use jarvis_net::{Unreached, reach_host};

use super::chromium::NOWHERE;
use super::{Blocked, Reach};
use crate::BodyError;

const MAX_CONNECTIONS: usize = 256;
const MAX_BLOCKED: usize = 50;
const GREETING_TIME: Duration = Duration::from_secs(10);
const GRANTED: u8 = 0;
const NOT_ALLOWED: u8 = 2;
const UNREACHABLE: u8 = 4;

pub(super) struct Proxy {
    port: u16,
    state: Shared,
}

#[derive(Clone, Default)]
struct Shared(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    reach: Reach,
    blocked: Vec<Blocked>,
    /// The browser's end of each connection, by a running number.
    clients: HashMap<usize, Arc<TcpStream>>,
    last_traffic: Option<Instant>,
    is_over: bool,
}

impl Proxy {
    pub fn start() -> Result<Self, BodyError> {
        let start = || {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
            let (port, state) = (listener.local_addr()?.port(), Shared::default());
            let shared = state.clone();
            std::thread::Builder::new().spawn(move || shared.listen(&listener))?;
            Ok(Self { port, state })
        };
        start().map_err(|error: io::Error| {
            BodyError::failed(
                format!("cannot start the browser's proxy: {error}"),
                "check that loopback is up",
            )
        })
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Puts a list in force. Connections that were made under another one end.
    pub fn allow(&self, reach: &Reach) {
        let mut state = self.state.lock();
        if state.reach != *reach {
            state.reach = reach.clone();
            state.blocked.clear();
            state.clients.values().for_each(|client| drop(client.shutdown(Shutdown::Both)));
        }
    }

    pub fn take_blocked(&self) -> Vec<Blocked> {
        std::mem::take(&mut self.state.lock().blocked)
    }

    /// Returns for how long no byte has passed.
    pub fn silence(&self) -> Duration {
        self.state.lock().last_traffic.map_or(Duration::MAX, |time| time.elapsed())
    }
}

impl Drop for Proxy {
    #[expect(clippy::disallowed_methods, reason = "this stays on loopback")]
    fn drop(&mut self) {
        self.allow(&Reach::default());
        self.state.lock().is_over = true;
        // This wakes the listener.
        let _ = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port));
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn listen(&self, listener: &TcpListener) {
        for (number, client) in listener.incoming().enumerate().take_while(|_| !self.lock().is_over) {
            let Some(client) = client.ok().filter(|_| self.lock().clients.len() < MAX_CONNECTIONS) else {
                std::thread::sleep(crate::wait::POLL);
                continue;
            };
            let (client, shared) = (Arc::new(client), self.clone());
            self.lock().clients.insert(number, Arc::clone(&client));
            let serving = std::thread::Builder::new().spawn(move || {
                let _ = shared.serve(&client);
                shared.lock().clients.remove(&number);
            });
            if serving.is_err() {
                self.lock().clients.remove(&number);
            }
        }
    }

    fn serve(&self, mut client: &TcpStream) -> io::Result<()> {
        client.set_read_timeout(Some(GREETING_TIME))?;
        let (host, port) = destination(client)?;
        client.set_read_timeout(None)?;
        let connected = self.connect(&host, port);
        client.write_all(&[5, *connected.as_ref().err().unwrap_or(&GRANTED), 0, 1, 0, 0, 0, 0, 0, 0])?;
        let Ok(server) = connected else { return Ok(()) };
        std::thread::scope(|threads| {
            std::thread::Builder::new().spawn_scoped(threads, || self.pour(client, &server))?;
            self.pour(&server, client);
            Ok(())
        })
    }

    fn connect(&self, host: &str, port: u16) -> Result<TcpStream, u8> {
        if host.ends_with(NOWHERE) {
            return Err(NOT_ALLOWED);
        }
        let reach = self.lock().reach.clone();
        let blocked = |entry| Blocked { host: host.into(), port, entry };
        let refused = match reach.check(host, port) {
            Err(refused) => refused,
            Ok(()) => match reach_host(&reach.hosts_for(host, port), host, port, &|it| reach.is_closed(it)) {
                Ok(server) => return Ok(server),
                Err(Unreached::Unreachable(_)) => return Err(UNREACHABLE),
                Err(Unreached::Refused(refusal)) => blocked(Some(refusal.entry)),
            },
        };
        let mut state = self.lock();
        if state.blocked.len() < MAX_BLOCKED && !state.blocked.contains(&refused) {
            state.blocked.push(refused);
        }
        Err(NOT_ALLOWED)
    }

    /// A browser never closes only half of a connection, so the end of either direction ends both.
    fn pour(&self, mut from: &TcpStream, mut to: &TcpStream) {
        let (mut bytes, _) = (vec![0; 32 << 10], to.set_nodelay(true));
        loop {
            match from.read(&mut bytes) {
                Ok(count @ 1..) if to.write_all(&bytes[..count]).is_ok() => {
                    self.lock().last_traffic = Some(Instant::now());
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Ok(_) | Err(_) => break,
            }
        }
        let _ = to.shutdown(Shutdown::Both);
    }
}

/// Answers the greeting, and returns what the client asks to be connected to. Only TCP is on offer.
fn destination(mut client: &TcpStream) -> io::Result<(String, u16)> {
    fn fixed<const N: usize>(mut client: &TcpStream) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        client.read_exact(&mut bytes).map(|()| bytes)
    }
    let counted = |mut client: &TcpStream| {
        let mut bytes = vec![0; fixed::<1>(client)?[0].into()];
        client.read_exact(&mut bytes).map(|()| bytes)
    };
    if fixed(client)? != [5] || !counted(client)?.contains(&0) {
        return Err(io::ErrorKind::InvalidData.into());
    }
    client.write_all(&[5, 0])?;
    let host = match fixed(client)? {
        [5, 1, 0, 1] => Ipv4Addr::from(fixed::<4>(client)?).to_string(),
        [5, 1, 0, 3] => counted(client)?.to_ascii_lowercase().escape_ascii().to_string(),
        [5, 1, 0, 4] => Ipv6Addr::from(fixed::<16>(client)?).to_string(),
        _ => return Err(io::ErrorKind::Unsupported.into()),
    };
    Ok((host, u16::from_be_bytes(fixed(client)?)))
}

#[cfg(test)]
mod tests {
    use jarvis_model::{AllowedHost, AllowedHosts};

    use super::*;

    #[expect(clippy::disallowed_methods, reason = "this stays on loopback")]
    fn ask(proxy: &Proxy, host: &str, port: u16) -> (u8, TcpStream) {
        let mut client = TcpStream::connect((Ipv4Addr::LOCALHOST, proxy.port())).unwrap();
        let request = [&[5, 1, 0, 5, 1, 0, 3, host.len() as u8], host.as_bytes(), &port.to_be_bytes()];
        client.write_all(&request.concat()).unwrap();
        let mut answers = [0; 12];
        client.read_exact(&mut answers).unwrap();
        (answers[3], client)
    }

    #[test]
    fn a_connection_lasts_only_while_its_host_is_allowed() {
        let server = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let (proxy, port) = (Proxy::start().unwrap(), server.local_addr().unwrap().port());
        let entry = format!("localhost:{port}");
        assert_eq!(ask(&proxy, "localhost", port).0, NOT_ALLOWED);
        assert_eq!(
            proxy.take_blocked(),
            [Blocked { host: "localhost".into(), port, entry: Some(entry.clone()) }]
        );

        let hosts = AllowedHosts(vec![AllowedHost::parse(&entry).unwrap()]);
        proxy.allow(&Reach { hosts: hosts.clone(), closed_ports: Vec::new() });
        assert_eq!(ask(&proxy, "127.0.0.1", port).0, NOT_ALLOWED);
        let (answer, mut client) = ask(&proxy, "localhost", port);
        client.write_all(b"a").unwrap();
        let (mut accepted, mut byte) = (server.accept().unwrap().0, [0]);
        accepted.read_exact(&mut byte).unwrap();
        assert_eq!((answer, &byte), (GRANTED, b"a"));

        proxy.allow(&Reach { hosts, closed_ports: vec![port] });
        assert_eq!(accepted.read(&mut byte).unwrap(), 0);
        assert_eq!(ask(&proxy, "localhost", port).0, NOT_ALLOWED);
        assert_eq!(proxy.take_blocked(), [Blocked { host: "localhost".into(), port, entry: None }]);
        server.set_nonblocking(true).unwrap();
        assert!(server.accept().is_err());
    }
}
