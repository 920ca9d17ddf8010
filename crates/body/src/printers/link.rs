//! HTTP to one printer, with errors that say what to do.

use std::time::Duration;

use jarvis_model::AllowedHosts;
use jarvis_net::{Endpoint, NetError, Outgoing, StreamError};

use crate::{BodyError, Halt};

const ANSWER_TIME: Duration = Duration::from_secs(10);
/// An upload gets one more second for each of these.
const SLOWEST_BYTES_A_SECOND: usize = 100 << 10;
const MAX_REPLY_BYTES: usize = 4 << 20;

pub struct Link {
    pub printer: String,
    endpoint: Endpoint,
    /// A header's name and value.
    key: Option<(&'static str, String)>,
}

pub struct Reply {
    pub status: u16,
    pub body: Vec<u8>,
}

impl Link {
    pub fn new(
        printer: &str,
        url: &str,
        allowed: &AllowedHosts,
        key: Option<(&'static str, String)>,
    ) -> Result<Self, BodyError> {
        let explain = |error: NetError| explain(printer, error.into());
        let endpoint = Endpoint::new(url, allowed).map_err(explain)?.trusting_home_network();
        if key.is_some() {
            endpoint.require_privacy().map_err(explain)?;
        }
        Ok(Self { printer: printer.into(), endpoint, key })
    }

    /// Sends a request, with a body of some media type, to a URL on the printer. A refused key is an error.
    pub fn send(
        &self,
        method: &str,
        url: &str,
        content: Option<(&str, Vec<u8>)>,
        halt: Halt,
    ) -> Result<Reply, BodyError> {
        let (kind, body) = content.unzip();
        let upload_seconds = body.as_ref().map_or(0, Vec::len) / SLOWEST_BYTES_A_SECOND;
        let outgoing = Outgoing {
            method,
            headers: &Vec::from_iter(kind.map(|kind| ("Content-Type", kind))),
            secret: self.key.as_ref().map(|(name, value)| (*name, value.as_str())),
            body,
            time_limit: ANSWER_TIME + Duration::from_secs(upload_seconds as u64),
            max_reply_bytes: MAX_REPLY_BYTES,
        };
        let exchange = || {
            let mut stream = self.endpoint.beside(url).ok_or(NetError::NotAUrl)?.open(outgoing, halt)?;
            Ok(Reply { status: stream.status, body: stream.rest()? })
        };
        let reply = exchange().map_err(|error| explain(&self.printer, error))?;
        if matches!(reply.status, 401 | 403) {
            let cure = format!("check `key_variable` or `key_command` under [printers.{}]", self.printer);
            return Err(BodyError::failed(format!("{} does not let Jarvis in", self.printer), cure));
        }
        Ok(reply)
    }

    /// Returns the error for a reply that no printer of this kind would give.
    pub fn strange(&self, reply: &Reply) -> BodyError {
        BodyError::failed(
            format!("{} gave a reply, with status {}, that Jarvis cannot use", self.printer, reply.status),
            format!("check `kind` and `url` under [printers.{}]", self.printer),
        )
    }
}

fn explain(printer: &str, error: StreamError) -> BodyError {
    let cure = match &error {
        StreamError::Stopped => return BodyError::Stopped,
        StreamError::Net(NetError::Refused { entry }) => {
            format!("add \"{entry}\" to `allowed_hosts` in the settings")
        }
        StreamError::Net(NetError::Unencrypted { .. }) => {
            "use an https URL, a private address or a name that ends in .local".into()
        }
        StreamError::Net(NetError::Unreachable { cause, .. }) if cause.contains("certificate") => {
            "have the system trust the printer's certificate, or use its ipp:// or http:// address".into()
        }
        StreamError::BadHeader => format!("check the key that [printers.{printer}] names"),
        StreamError::Net(_)
        | StreamError::TimedOut { .. }
        | StreamError::TooLarge { .. }
        | StreamError::Broken { .. } => {
            format!("check that the printer is on, and `url` under [printers.{printer}]")
        }
    };
    BodyError::failed(error.to_string(), cure)
}

#[cfg(test)]
mod tests {
    use jarvis_model::AllowedHost;

    use super::*;

    #[test]
    fn a_key_goes_unencrypted_only_to_an_allowed_host_at_home() {
        let allowed =
            AllowedHosts(["shed.local", "shed.test"].map(|host| AllowedHost::parse(host).unwrap()).into());
        for (url, refusal) in [
            ("http://shed.local", None),
            ("https://shed.test", None),
            ("http://shed.test", Some("a token for shed.test would travel unencrypted")),
            ("http://attic.local", Some("attic.local is not among the allowed hosts")),
        ] {
            let link = Link::new("shed", url, &allowed, Some(("X-Api-Key", "k".into())));
            assert_eq!(link.err().map(|error| error.to_string()).as_deref(), refusal);
        }
    }
}
