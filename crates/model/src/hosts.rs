//! The hosts that may be reached.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use crate::toml_reader::{Reader, Value};

/// An allow-list. An empty one allows nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AllowedHosts(pub Vec<AllowedHost>);

/// `example.com`, `*.example.com` or an address, on one port or on those of the web.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AllowedHost {
    name: String,
    port: Option<u16>,
}

impl AllowedHosts {
    pub fn read<'a>(reader: &Reader<'a>, value: Option<&Value<'a>>) -> Self {
        let host = |item: &Value| {
            let host = AllowedHost::parse(&reader.text(Some(item))?);
            if host.is_none() {
                let cure =
                    "write it as in \"example.com\", \"*.example.com\" or \"10.0.0.5:8080\", with no path";
                reader.reject(item, "this is not a host", cure);
            }
            host
        };
        Self(reader.list(value).into_iter().filter_map(host).collect())
    }

    pub fn allows(&self, host: &str, port: u16) -> bool {
        canonical(host).is_some_and(|host| self.0.iter().any(|allowed| allowed.covers(&host, port)))
    }

    /// Returns whether an address itself is listed, for this port or without one.
    pub fn lists_address(&self, address: IpAddr, port: u16) -> bool {
        let name = address.to_canonical().to_string();
        self.0
            .iter()
            .any(|allowed| allowed.name == name && allowed.port.is_none_or(|allowed| allowed == port))
    }

    /// Returns the entries for a port of this machine's own loopback.
    pub fn local_ports(&self) -> Vec<(&str, u16)> {
        let local =
            self.0.iter().filter(|allowed| matches!(&*allowed.name, "127.0.0.1" | "::1" | "localhost"));
        local.filter_map(|allowed| Some((allowed.name.as_str(), allowed.port?))).collect()
    }

    /// Returns the entry that would allow a host and nothing else.
    pub fn entry_for(host: &str, port: u16) -> String {
        let host = host.trim_matches(['[', ']']);
        match port {
            80 | 443 => host.into(),
            _ if host.contains(':') => format!("[{host}]:{port}"),
            _ => format!("{host}:{port}"),
        }
    }
}

impl AllowedHost {
    pub fn parse(text: &str) -> Option<Self> {
        let (name, port) = match text.rsplit_once(':') {
            Some((name, port)) if !name.contains(':') || name.ends_with(']') => {
                (name, Some(port.parse().ok()?))
            }
            _ => (text, None),
        };
        let name = match name.strip_prefix("*.") {
            Some(parent) => {
                format!("*.{}", canonical(parent).filter(|name| name.parse::<IpAddr>().is_err())?)
            }
            None => canonical(name)?,
        };
        Some(Self { name, port })
    }

    fn covers(&self, host: &str, port: u16) -> bool {
        let is_named = match self.name.strip_prefix('*') {
            Some(ending) => host.ends_with(ending) && host.parse::<IpAddr>().is_err(),
            None => host == self.name,
        };
        is_named && self.port.map_or(matches!(port, 80 | 443), |allowed| allowed == port)
    }
}

/// Returns the one spelling of a name or an address.
fn canonical(host: &str) -> Option<String> {
    let bare = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(host);
    if let Ok(address) = bare.parse::<IpAddr>() {
        return Some(address.to_canonical().to_string());
    }
    let name = host.strip_suffix('.').unwrap_or(host).to_ascii_lowercase();
    let is_label = |label: &str| {
        !label.is_empty() && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    name.split('.').all(is_label).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_allows_its_host_in_any_spelling_and_no_other() {
        let entries = ["Example.com", "*.cdn.example.org", "10.0.0.5:8080", "::1", "[fd00::1]:81"];
        let hosts = AllowedHosts(entries.map(|entry| AllowedHost::parse(entry).unwrap()).into());
        for (host, port) in [
            ("EXAMPLE.com.", 443),
            ("a.b.cdn.example.org", 80),
            ("10.0.0.5", 8080),
            ("[::ffff:10.0.0.5]", 8080),
            ("[0:0::1]", 443),
            ("fd00::1", 81),
        ] {
            assert!(hosts.allows(host, port), "{host}:{port}");
        }
        for (host, port) in [
            ("example.com", 22),
            ("a.example.com", 443),
            ("example.com.evil.test", 443),
            ("cdn.example.org", 443),
            ("evilcdn.example.org", 443),
            ("evil.test/.cdn.example.org", 443),
            ("10.0.0.5", 80),
            ("", 80),
        ] {
            assert!(!hosts.allows(host, port), "{host}:{port}");
        }
        for entry in ["", "*", "https://example.com", "example.com/a", "a:b", "a b", "*.10.0.0.5", "a:99999"]
        {
            assert_eq!(AllowedHost::parse(entry), None, "{entry}");
        }
    }
}
