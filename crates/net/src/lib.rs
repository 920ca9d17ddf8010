//! The only outbound HTTP, behind the allow-list. Internal: no stable interface.
//!
//! A URL may hold a secret, so no error repeats more of one than its host.

mod connection;
mod stream;

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

pub use connection::{Refusal, RefusalReason, Unreached, reach_host};
use jarvis_model::AllowedHosts;
pub use stream::{Outgoing, Stream, StreamError};
use ureq::http::{HeaderMap, Request, Uri};
use ureq::tls::{RootCerts, TlsConfig};

const TIME_LIMIT: Duration = Duration::from_secs(20);
const MAX_REPLY_BYTES: u64 = 32 << 20;

/// A URL that the allow-list lets through.
pub struct Endpoint {
    uri: Uri,
    host: String,
    agent: ureq::Agent,
    /// Whether what is sent stays on this machine, or on a home network that the caller trusts.
    is_near: bool,
}

/// A server's answer, whatever its status.
pub struct Reply {
    pub status: u16,
    headers: HeaderMap,
    pub body: Vec<u8>,
}

#[derive(Debug, thiserror::Error)]
pub enum NetError {
    #[error("this is not an http or https URL")]
    NotAUrl,
    /// `entry` would allow it.
    #[error("{entry} is not among the allowed hosts")]
    Refused { entry: String },
    #[error("a token for {host} would travel unencrypted")]
    Unencrypted { host: String },
    #[error("cannot reach {host}: {cause}")]
    Unreachable { host: String, cause: String },
    #[error("{host} answered with status {status}")]
    Status { host: String, status: u16 },
}

impl Endpoint {
    pub fn new(url: &str, allowed: &AllowedHosts) -> Result<Self, NetError> {
        let uri: Uri = url.parse().map_err(|_| NetError::NotAUrl)?;
        let usual_port = match uri.scheme_str() {
            Some("https") => 443,
            Some("http") => 80,
            _ => return Err(NetError::NotAUrl),
        };
        let (host, port) = (uri.host().ok_or(NetError::NotAUrl)?, uri.port_u16().unwrap_or(usual_port));
        if !allowed.allows(host, port) {
            return Err(NetError::Refused { entry: AllowedHosts::entry_for(host, port) });
        }
        let is_near = is_loopback(host);
        Ok(Self { agent: agent(is_near), is_near, host: host.into(), uri })
    }

    /// Lets a private address or a `.local` name be reached past any proxy, and be sent a token unencrypted.
    #[must_use]
    pub fn trusting_home_network(self) -> Self {
        let is_near = self.is_near || is_at_home(&self.host);
        Self { agent: agent(is_near), is_near, ..self }
    }

    pub fn is_loopback(&self) -> bool {
        is_loopback(&self.host)
    }

    pub fn host(&self) -> &str {
        &self.host
    }

    /// Returns another URL, or a path, of the same scheme, host and port. Any other gives nothing.
    pub fn beside(&self, url: &str) -> Option<Self> {
        let origin = format!("{}://{}", self.uri.scheme_str()?, self.uri.authority()?);
        let uri: Uri = if url.starts_with('/') { origin + url } else { url.into() }.parse().ok()?;
        (uri.scheme() == self.uri.scheme() && uri.authority() == self.uri.authority()).then(|| Self {
            uri,
            host: self.host.clone(),
            agent: self.agent.clone(),
            is_near: self.is_near,
        })
    }

    /// Sends a body once. A redirect is a failure, so that neither body nor token reaches another host.
    pub fn post(&self, headers: &[(&str, &str)], token: Option<&str>, body: &[u8]) -> Result<(), NetError> {
        match self.exchange("POST", headers, token, Some(body))?.status {
            200..300 => Ok(()),
            status => Err(NetError::Status { host: self.host.clone(), status }),
        }
    }

    /// Sends a request once, and follows no redirect.
    pub fn exchange(
        &self,
        method: &str,
        headers: &[(&str, &str)],
        token: Option<&str>,
        body: Option<&[u8]>,
    ) -> Result<Reply, NetError> {
        if token.is_some() {
            self.require_privacy()?;
        }
        let bearer = token.map(|token| format!("Bearer {token}"));
        let headers = headers.iter().copied().chain(bearer.as_deref().map(|value| ("Authorization", value)));
        let request = headers
            .fold(Request::builder().method(method).uri(&self.uri), |request, (name, value)| {
                request.header(name, value)
            });
        let send = || {
            let (head, mut rest) = match body {
                Some(body) => self.agent.run(request.body(body)?),
                None => self.agent.run(request.body(())?),
            }?
            .into_parts();
            let body = rest.with_config().limit(MAX_REPLY_BYTES).read_to_vec()?;
            Ok(Reply { status: head.status.as_u16(), headers: head.headers, body })
        };
        send().map_err(|error| match error {
            ureq::Error::BadUri(_) => NetError::NotAUrl,
            error => NetError::Unreachable { host: self.host.clone(), cause: error.to_string() },
        })
    }

    /// Fails if a token for it could be overheard.
    pub fn require_privacy(&self) -> Result<(), NetError> {
        match self.uri.scheme_str() == Some("https") || self.is_near {
            true => Ok(()),
            false => Err(NetError::Unencrypted { host: self.host.clone() }),
        }
    }
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

#[expect(deprecated, reason = "the other provider needs more than a C compiler to build")]
fn agent(is_near: bool) -> ureq::Agent {
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .root_certs(RootCerts::PlatformVerifier);
    let config = ureq::Agent::config_builder()
        .tls_config(tls.build())
        .max_redirects(0)
        .http_status_as_error(false)
        .timeout_global(Some(TIME_LIMIT))
        .user_agent(concat!("jarvis/", env!("CARGO_PKG_VERSION")));
    if is_near { config.proxy(None) } else { config }.build().into()
}

fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    address.map_or(host.eq_ignore_ascii_case("localhost"), |address| address.is_loopback())
}

fn is_at_home(host: &str) -> bool {
    match host.trim_matches(['[', ']']).parse::<IpAddr>().map(|address| address.to_canonical()) {
        Ok(IpAddr::V4(address)) => address.is_private(),
        Ok(IpAddr::V6(address)) => address.is_unique_local(),
        Err(_) => host.trim_end_matches('.').to_ascii_lowercase().ends_with(".local"),
    }
}

#[cfg(test)]
mod tests {
    use jarvis_model::AllowedHost;

    use super::*;

    fn allowing(entry: &str) -> AllowedHosts {
        AllowedHosts(vec![AllowedHost::parse(entry).unwrap()])
    }

    #[test]
    fn only_the_real_host_of_a_url_counts_and_its_path_is_never_repeated() {
        let refusal = |url| Endpoint::new(url, &allowing("good.test")).err().map(|error| error.to_string());
        assert_eq!(refusal("https://GOOD.test/secret"), None);
        for url in ["https://good.test@bad.test/secret", "http://bad.test/secret#@good.test"] {
            assert_eq!(refusal(url).unwrap(), "bad.test is not among the allowed hosts");
        }
        assert_eq!(
            refusal("https://good.test:8443/").unwrap(),
            "good.test:8443 is not among the allowed hosts"
        );
        assert_eq!(refusal("ftp://good.test/secret").unwrap(), "this is not an http or https URL");
    }

    #[test]
    fn a_token_is_not_sent_in_the_clear() {
        let endpoint = Endpoint::new("http://good.test/", &allowing("good.test")).unwrap();
        assert!(matches!(endpoint.post(&[], Some("t"), b""), Err(NetError::Unencrypted { .. })));
    }

    #[test]
    fn a_home_network_is_private_only_to_those_who_trust_it() {
        for (host, is_at_home) in [
            ("192.168.1.9", true),
            ("[fd00::9]", true),
            ("Octopi.LOCAL", true),
            ("172.32.0.9", false),
            ("octopi.local.example.test", false),
            ("10.0.0.9.example.test", false),
        ] {
            let endpoint = Endpoint::new(&format!("http://{host}/"), &allowing(host)).unwrap();
            assert!(endpoint.require_privacy().is_err(), "{host}");
            assert_eq!(endpoint.trusting_home_network().require_privacy().is_ok(), is_at_home, "{host}");
        }
    }

    #[test]
    fn a_redirect_is_not_followed() {
        let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
        let address = server.server_addr().to_string();
        let endpoint = Endpoint::new(&format!("http://{address}/a"), &allowing(&address)).unwrap();
        std::thread::scope(|threads| {
            threads.spawn(|| {
                let elsewhere = tiny_http::Header::from_bytes("Location", "/b").unwrap();
                server
                    .recv()
                    .unwrap()
                    .respond(tiny_http::Response::empty(302).with_header(elsewhere))
                    .unwrap();
            });
            assert!(matches!(endpoint.post(&[], None, b"x"), Err(NetError::Status { status: 302, .. })));
        });
    }
}
