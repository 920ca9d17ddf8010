//! What the browser may reach.

use std::net::{IpAddr, SocketAddr};

use jarvis_model::{AllowedHost, AllowedHosts};
use schemars::JsonSchema;
use serde::Serialize;
use url::Url;

use crate::BodyError;

const MAX_URL_BYTES: usize = 8 << 10;

/// The default allows nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reach {
    pub hosts: AllowedHosts,
    /// Ports of this machine's loopback that stay closed under any name, whatever `hosts` says.
    pub closed_ports: Vec<u16>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Blocked {
    pub host: String,
    pub port: u16,
    /// The entry of the allow-list that would let it through. A closed port has none.
    pub entry: Option<String>,
}

impl Reach {
    /// Returns the URL, if it may be opened as a page. A bare host is taken for https.
    pub fn page_url(&self, text: &str) -> Result<Url, BodyError> {
        let refuse =
            |why: String| BodyError::failed(why, "give an address that starts with https:// or http://");
        if text.len() > MAX_URL_BYTES {
            return Err(refuse(format!(
                "the address is longer than the limit of {} KB",
                MAX_URL_BYTES >> 10
            )));
        }
        let text = text.trim();
        let is_bare = text.split(['/', '?', '#']).next().and_then(AllowedHost::parse).is_some();
        let url = Url::parse(&if is_bare { format!("https://{text}") } else { text.into() });
        let url = url.map_err(|error| refuse(format!("{text:?} is not an address: {error}")))?;
        let ("http" | "https", Some(host), Some(port)) =
            (url.scheme(), url.host_str(), url.port_or_known_default())
        else {
            return Err(refuse(format!("the browser does not open {}: addresses", url.scheme())));
        };
        self.check(host, port).map_err(|blocked| blocked.error())?;
        Ok(url)
    }

    /// A link of another kind would be handed to some application, outside the allow-list.
    pub(super) fn check_link(&self, link: &str) -> Result<(), BodyError> {
        match link.split(':').next() {
            Some("http" | "https" | "javascript" | "blob" | "about") => Ok(()),
            _ => self.page_url(link).map(drop),
        }
    }

    /// Judges by the name alone. Where it leads is judged when it is connected to.
    pub(super) fn check(&self, host: &str, port: u16) -> Result<(), Blocked> {
        let address = host.trim_matches(['[', ']']).parse();
        let is_own = address.map_or(host == "localhost", is_own);
        let entry = match is_own && self.closed_ports.contains(&port) {
            true => None,
            false if self.hosts.allows(host, port) => return Ok(()),
            false => Some(AllowedHosts::entry_for(host, port)),
        };
        Err(Blocked { host: host.into(), port, entry })
    }

    pub(super) fn is_closed(&self, address: SocketAddr) -> bool {
        is_own(address.ip()) && self.closed_ports.contains(&address.port())
    }

    /// Any other name that leads to this machine needs its address listed too, but `localhost` means just that.
    pub(super) fn hosts_for(&self, host: &str, port: u16) -> AllowedHosts {
        let own = ["127.0.0.1", "[::1]"].into_iter().filter(|_| host == "localhost");
        let own = own.filter_map(|address| AllowedHost::parse(&format!("{address}:{port}")));
        AllowedHosts(self.hosts.0.iter().cloned().chain(own).collect())
    }
}

fn is_own(address: IpAddr) -> bool {
    address.to_canonical().is_loopback() || address.to_canonical().is_unspecified()
}

impl Blocked {
    pub(super) fn is_of(&self, url: &str) -> bool {
        Url::parse(url).is_ok_and(|url| {
            let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
            host == self.host.trim_matches(['[', ']']) && url.port_or_known_default() == Some(self.port)
        })
    }

    pub(super) fn error(&self) -> BodyError {
        let place = AllowedHosts::entry_for(&self.host, self.port);
        match &self.entry {
            Some(entry) => BodyError::failed(
                format!("{place} is not among the hosts that the browser may reach"),
                format!("add \"{entry}\" to the allowed hosts"),
            ),
            None => BodyError::failed(
                format!("{place} is Jarvis's own, and closed to the browser"),
                "go there yourself",
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn reach() -> Reach {
        let entries = ["good.test", "127.0.0.1:7000", "localhost:7000", "localhost:3000"];
        Reach {
            hosts: AllowedHosts(entries.map(|it| AllowedHost::parse(it).unwrap()).into()),
            closed_ports: vec![7000],
        }
    }

    #[test]
    fn only_an_allowed_web_address_is_a_page() {
        let opened = |text| reach().page_url(text).map_or_else(|error| error.to_string(), String::from);
        let unlisted = "bad.test is not among the hosts that the browser may reach";
        let own = "127.0.0.1:7000 is Jarvis's own, and closed to the browser";
        for (text, expected) in [
            ("good.test/a?b", "https://good.test/a?b"),
            ("HTTP://localhost:3000", "http://localhost:3000/"),
            ("http://good.test@bad.test/", unlisted),
            (r"http://bad.test\@good.test/", unlisted),
            ("http://127.0.0.1:7000/", own),
            ("http://0x7f.1:7000/", own),
            ("file:///notes.txt", "the browser does not open file: addresses"),
            ("chrome://settings", "the browser does not open chrome: addresses"),
            ("javascript:void(0)", "the browser does not open javascript: addresses"),
            ("data:text/html,a", "the browser does not open data: addresses"),
            ("view-source:https://good.test", "the browser does not open view-source: addresses"),
        ] {
            assert_eq!(opened(text), expected, "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::fixtures::seeded())]

        #[test]
        fn no_spelling_opens_another_host(text in r"(https?://)?(good\.test|bad\.test|[@/\\:#?. ]){1,5}") {
            if let Ok(url) = reach().page_url(&text) {
                prop_assert_eq!(url.host_str().map(|host| host.trim_end_matches('.')), Some("good.test"));
            }
        }
    }
}
