//! A plain connection to an allowed host, for the proxies of the sandbox and the browser.

mod address;

use std::io;
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::time::Duration;

use jarvis_model::AllowedHosts;
use schemars::JsonSchema;
use serde::Serialize;

const CONNECT_TIME: Duration = Duration::from_secs(15);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Refusal {
    pub host: String,
    pub port: u16,
    pub reason: RefusalReason,
    /// The entry of `hosts` that would allow it.
    pub entry: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RefusalReason {
    NotListed,
    /// The name is listed, and leads to a loopback, private or link-local address that is not.
    LocalAddress,
}

/// Why no connection was made.
#[derive(Debug)]
pub enum Unreached {
    Refused(Refusal),
    Unreachable(io::Error),
}

/// Connects to an allowed host, at any of its addresses that `is_closed` does not rule out.
///
/// A name that is not listed is never looked up, since a query alone can carry data out.
/// The addresses that are checked are the ones that are used, so a second answer of the DNS changes nothing.
#[expect(clippy::disallowed_methods, reason = "this is the one door")]
pub fn reach_host(
    hosts: &AllowedHosts,
    host: &str,
    port: u16,
    is_closed: &dyn Fn(SocketAddr) -> bool,
) -> Result<TcpStream, Unreached> {
    let refuse = |reason, listed: &str| {
        Unreached::Refused(Refusal {
            host: host.into(),
            port,
            reason,
            entry: AllowedHosts::entry_for(listed, port),
        })
    };
    if !hosts.allows(host, port) {
        return Err(refuse(RefusalReason::NotListed, host));
    }
    let found = (host.trim_matches(['[', ']']), port).to_socket_addrs().map_err(Unreached::Unreachable)?;
    let is_open = |found: &SocketAddr| {
        !is_closed(*found) && (address::is_public(found.ip()) || hosts.lists_address(found.ip(), port))
    };
    let (open, closed): (Vec<_>, Vec<_>) = found.partition(is_open);
    let mut failure = match closed.iter().min() {
        Some(address) => refuse(RefusalReason::LocalAddress, &address.ip().to_string()),
        None => Unreached::Unreachable(io::ErrorKind::NotFound.into()),
    };
    for address in open {
        match TcpStream::connect_timeout(&address, CONNECT_TIME) {
            Ok(server) => return Ok(server),
            Err(error) => failure = Unreached::Unreachable(error),
        }
    }
    Err(failure)
}
