//! The only outbound HTTP, behind the allow-list. Internal: no stable interface.
//!
//! A URL may hold a secret, so no error repeats more of one than its host.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use jarvis_model::AllowedHosts;
use ureq::http::Uri;
use ureq::tls::{RootCerts, TlsConfig};

const TIME_LIMIT: Duration = Duration::from_secs(20);

/// A URL that the allow-list lets through.
pub struct Endpoint {
    uri: Uri,
    host: String,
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
        Ok(Self { host: host.into(), uri })
    }

    pub fn host(&self) -> &str {
        &self.host
    }

    /// Sends a body once. A redirect is a failure, so that neither body nor token reaches another host.
    pub fn post(&self, headers: &[(&str, &str)], token: Option<&str>, body: &[u8]) -> Result<(), NetError> {
        let host = self.host.clone();
        if token.is_some() && self.uri.scheme_str() != Some("https") && !self.is_loopback() {
            return Err(NetError::Unencrypted { host });
        }
        let mut request = self.agent().post(&self.uri);
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        if let Some(token) = token {
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        match request.send(body) {
            Ok(response) if response.status().is_success() => Ok(()),
            Ok(response) => Err(NetError::Status { host, status: response.status().as_u16() }),
            Err(ureq::Error::BadUri(_)) => Err(NetError::NotAUrl),
            Err(error) => Err(NetError::Unreachable { host, cause: error.to_string() }),
        }
    }

    #[expect(deprecated, reason = "the other provider needs more than a C compiler to build")]
    fn agent(&self) -> ureq::Agent {
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
            .root_certs(RootCerts::PlatformVerifier);
        let config = ureq::Agent::config_builder()
            .tls_config(tls.build())
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_global(Some(TIME_LIMIT))
            .user_agent(concat!("jarvis/", env!("CARGO_PKG_VERSION")));
        if self.is_loopback() { config.proxy(None) } else { config }.build().into()
    }

    fn is_loopback(&self) -> bool {
        let address = self.host.trim_matches(['[', ']']).parse::<IpAddr>();
        address.map_or(self.host.eq_ignore_ascii_case("localhost"), |address| address.is_loopback())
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
