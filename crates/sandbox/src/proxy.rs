//! The only way out of a sandbox: an HTTP proxy that reaches the allowed hosts and no others.

use std::io::{self, Read, Write};
use std::net::TcpStream;

use http::Uri;
use http::uri::Authority;
use jarvis_model::{AllowedHost, AllowedHosts};
use jarvis_net::{Refusal, Unreached, reach_host};

use crate::channel::{Receiver, Sender, splice};

const MAX_HEAD_BYTES: usize = 64 << 10;
const MAX_HEADERS: usize = 200;
const MAX_HOST_BYTES: usize = 253;

/// Where a request wants to go.
#[derive(Debug, PartialEq, Eq)]
struct Request {
    host: String,
    port: u16,
    /// What the server is sent in place of the request's head. A tunnel has none.
    head: Option<Vec<u8>>,
}

/// Serves one stream. With a `target` it is a plain connection to that, and otherwise it speaks to a proxy.
pub fn serve(
    hosts: &AllowedHosts,
    target: &str,
    mut sender: Sender,
    mut receiver: Receiver,
    refused: impl Fn(Refusal),
) {
    let is_plain = !target.is_empty();
    let read = if is_plain {
        tunnel(target).map(|request| (request, Vec::new()))
    } else {
        read_request(&mut receiver)
    };
    let Some((request, rest)) = read else {
        return answer(
            &mut sender,
            "400 Bad Request",
            "Jarvis's proxy takes CONNECT, and requests for http:// URLs.",
        );
    };
    match connect(hosts, &request) {
        Ok(server) => {
            if request.head.is_none() && !is_plain {
                let _ = sender.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n");
            }
            let early = io::Cursor::new([request.head.unwrap_or_default(), rest].concat());
            splice(&server, sender, early.chain(receiver));
        }
        Err(Unreached::Refused(refusal)) => {
            let text = format!(
                "Jarvis's sandbox refused {}:{}. Its policy does not list {}.",
                refusal.host, refusal.port, refusal.entry
            );
            refused(refusal);
            if !is_plain {
                answer(&mut sender, "403 Forbidden", &text);
            }
        }
        Err(Unreached::Unreachable(_)) if is_plain => {}
        Err(Unreached::Unreachable(error)) => {
            answer(
                &mut sender,
                "502 Bad Gateway",
                &format!("{} is allowed, and cannot be reached: {error}", request.host),
            );
        }
    }
}

fn answer(sender: &mut Sender, status: &str, text: &str) {
    let head = format!(
        "HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nConnection: close\r\nContent-Length: {}",
        text.len() + 1
    );
    let _ = sender.write_all(format!("{head}\r\n\r\n{text}\n").as_bytes());
}

fn connect(hosts: &AllowedHosts, request: &Request) -> Result<TcpStream, Unreached> {
    reach_host(hosts, &request.host, request.port, &|_| false)
}

/// Returns a request, and the bytes that came after its head.
fn read_request(client: &mut impl Read) -> Option<(Request, Vec<u8>)> {
    let (mut bytes, mut chunk) = (Vec::new(), [0; 8 << 10]);
    while bytes.len() < MAX_HEAD_BYTES {
        let length = client.read(&mut chunk).ok().filter(|length| *length > 0)?;
        bytes.extend(&chunk[..length]);
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut head = httparse::Request::new(&mut headers);
        if let httparse::Status::Complete(end) = head.parse(&bytes).ok()? {
            let request = if head.method? == "CONNECT" { tunnel(head.path?) } else { forwarded(&head) };
            return Some((request?, bytes[end..].into()));
        }
    }
    None
}

fn tunnel(target: &str) -> Option<Request> {
    let authority: Authority = target.parse().ok()?;
    Some(Request { host: host_of(&authority)?, port: authority.port_u16()?, head: None })
}

/// One connection serves one request, so that the next cannot name another host.
fn forwarded(head: &httparse::Request) -> Option<Request> {
    let uri = head.path?.parse::<Uri>().ok().filter(|uri| uri.scheme_str() == Some("http"))?;
    let (host, port) = (host_of(uri.authority()?)?, uri.port_u16());
    let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
    let named = port.map_or_else(|| host.clone(), |port| format!("{host}:{port}"));
    let start = format!(
        "{} {}{query} HTTP/1.{}\r\nHost: {named}\r\nConnection: close\r\n",
        head.method?,
        uri.path(),
        head.version?
    );
    let mut bytes = start.into_bytes();
    let own = ["host", "connection", "keep-alive", "proxy-connection", "proxy-authorization"];
    for header in
        head.headers.iter().filter(|header| !own.iter().any(|name| header.name.eq_ignore_ascii_case(name)))
    {
        bytes.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
    }
    bytes.extend(b"\r\n");
    Some(Request { host, port: port.unwrap_or(80), head: Some(bytes) })
}

fn host_of(authority: &Authority) -> Option<String> {
    let host = authority.host();
    (host.len() <= MAX_HOST_BYTES && !host.contains('*') && AllowedHost::parse(host).is_some())
        .then(|| host.to_lowercase())
}

#[cfg(test)]
mod tests {
    use jarvis_net::RefusalReason;

    use proptest::prelude::*;

    use super::*;

    fn target(head: &str) -> Option<String> {
        read_request(&mut format!("{head} HTTP/1.1\r\n\r\n").as_bytes())
            .map(|(request, _)| format!("{}:{}", request.host, request.port))
    }

    #[test]
    fn only_the_real_host_of_a_request_counts() {
        for (head, expected) in [
            ("CONNECT Good.test:443", Some("good.test:443")),
            ("CONNECT [::1]:80", Some("[::1]:80")),
            ("CONNECT good.test@bad.test:443", Some("bad.test:443")),
            ("GET http://good.test:80@bad.test/", Some("bad.test:80")),
            ("GET http://bad.test?@good.test/", Some("bad.test:80")),
            ("CONNECT good.test", None),
            ("CONNECT good.test:99999", None),
            ("GET /path", None),
            ("GET https://good.test/", None),
        ] {
            assert_eq!(target(head).as_deref(), expected, "{head}");
        }
    }

    #[test]
    fn a_forwarded_request_names_the_host_that_was_checked() {
        let sent = "POST http://good.test:81?a HTTP/1.1\r\nHOST: bad.test\r\nProxy-Connection: keep-alive\r\nX: y\r\n\r\nbody";
        let (request, rest) = read_request(&mut sent.as_bytes()).unwrap();
        let expected = "POST /?a HTTP/1.1\r\nHost: good.test:81\r\nConnection: close\r\nX: y\r\n\r\nbody";
        assert_eq!(String::from_utf8([request.head.unwrap(), rest].concat()).unwrap(), expected);
    }

    #[test]
    fn a_listed_name_with_a_local_address_needs_that_address_listed() {
        let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let port = server.local_addr().unwrap().port();
        let attempt = |entries: &[&str]| {
            let entries = entries
                .iter()
                .map(|entry| AllowedHost::parse(&entry.replace("PORT", &port.to_string())).unwrap());
            match connect(&AllowedHosts(entries.collect()), &tunnel(&format!("localhost:{port}")).unwrap()) {
                Err(Unreached::Refused(refusal)) => Some((refusal.reason, refusal.entry)),
                Err(Unreached::Unreachable(error)) => panic!("{error}"),
                Ok(_) => None,
            }
        };
        let local = Some((RefusalReason::LocalAddress, format!("127.0.0.1:{port}")));
        assert_eq!(
            attempt(&["127.0.0.1:PORT"]),
            Some((RefusalReason::NotListed, format!("localhost:{port}")))
        );
        assert_eq!(
            [attempt(&["localhost:PORT"]), attempt(&["localhost:PORT", "127.0.0.1:1"])],
            [local.clone(), local]
        );
        assert_eq!(
            [attempt(&["localhost:PORT", "127.0.0.1"]), attempt(&["localhost:PORT", "127.0.0.1:PORT"])],
            [None, None]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(7),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_host_that_is_shown_is_plain_text(head in "(CONNECT |GET http://)[a.:@/\\[\\]%*0-9\u{1b}é]{0,12}") {
            let is_plain = |host: String| host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".:[]".contains(&byte));
            prop_assert!(target(&head).is_none_or(is_plain));
        }
    }
}
