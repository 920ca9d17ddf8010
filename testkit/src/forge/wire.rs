//! One request for each connection, so that a fault can simply close that.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::{Mutex, PoisonError};

use jarvis_model::Digest;
use serde_json::{Value, json};

use super::{Fault, Request, State, routes};

type Headers = Vec<(&'static str, String)>;

pub fn serve(mut stream: TcpStream, state: &Mutex<State>) -> io::Result<()> {
    let (mut reader, mut head) = (BufReader::new(&stream), String::new());
    while reader.read_line(&mut head)? > 2 {}
    let mut headers = [httparse::EMPTY_HEADER; 32];
    let mut parsed = httparse::Request::new(&mut headers);
    if !parsed.parse(head.as_bytes()).is_ok_and(|status| status.is_complete()) {
        return Ok(());
    }
    let header = |name: &str| {
        let found = parsed.headers.iter().find(|header| header.name.eq_ignore_ascii_case(name));
        found.map_or(String::new(), |header| String::from_utf8_lossy(header.value).into())
    };
    let mut body = vec![0; header("content-length").parse().unwrap_or(0)];
    reader.read_exact(&mut body)?;
    let mut request = Request {
        method: parsed.method.unwrap_or_default().into(),
        path: parsed.path.unwrap_or_default().into(),
        login: header("authorization").strip_prefix("Bearer token-of-").unwrap_or_default().into(),
        body: serde_json::from_slice(&body).unwrap_or_default(),
        time: std::time::Instant::now(),
        status: 0,
    };

    let mut state = state.lock().unwrap_or_else(PoisonError::into_inner);
    let fault = state.fault.as_mut().and_then(|choose| choose(&request));
    let is_carried_out = !matches!(fault, Some(Fault::Answer(.., false) | Fault::Drop(_, false)));
    let answer =
        is_carried_out.then(|| paged(&request, &header("host"), routes::answer(&mut state, &request)));
    let answer = match fault {
        None => answer.map(|answer| conditional(&request, &header("if-none-match"), answer)),
        Some(Fault::Answer(status, headers, message, _)) => {
            Some((status, headers, json!({"message": message}).to_string()))
        }
        Some(Fault::Drop(act, _)) => {
            act();
            None
        }
    };
    request.status = answer.as_ref().map_or(0, |(status, ..)| *status);
    state.requests.push(request);
    let Some((status, headers, body)) = answer else { return Ok(()) };
    let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    stream.write_all(
        format!(
            "HTTP/1.1 {status} Done\r\n{headers}Connection: close\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        )
        .as_bytes(),
    )
}

/// Gitea sends an issue's comments whole.
fn paged(request: &Request, host: &str, (status, body): (u16, Value)) -> (u16, Headers, String) {
    let is_gitea = request.path.starts_with("/api/v1");
    let Some(items) = body.as_array().filter(|_| !(is_gitea && request.path.contains("/comments"))) else {
        return (status, Vec::new(), body.to_string());
    };
    let number = |name| routes::parameter(request, name).and_then(|text| text.parse::<usize>().ok());
    let (size, page) =
        (number(if is_gitea { "limit" } else { "per_page" }).unwrap_or(30), number("page").unwrap_or(1));
    let next = format!(
        "<http://{host}{}>; rel=\"next\"",
        request.path.replace(&format!("&page={page}"), &format!("&page={}", page + 1))
    );
    let link = (items.len() > size * page).then_some(("Link", next));
    (status, Vec::from_iter(link), json!(items.chunks(size).nth(page - 1).unwrap_or_default()).to_string())
}

fn conditional(
    request: &Request,
    known: &str,
    (status, mut headers, body): (u16, Headers, String),
) -> (u16, Headers, String) {
    let etag = format!("W/\"{}\"", Digest::of([&body]).short());
    if status != 200 || request.method != "GET" || request.path.starts_with("/api/v1") {
        return (status, headers, body);
    } else if known == etag {
        return (304, Vec::new(), String::new());
    }
    headers.push(("ETag", etag));
    (status, headers, body)
}
