//! Who gets an answer: only this origin, and only with a pass.

use std::sync::Arc;

use askama::Template;
use axum::extract::{RawQuery, Request, State};
use axum::http::header::{AUTHORIZATION, COOKIE, HOST, ORIGIN, SET_COOKIE};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use jarvis_app::serving::{Admission, Pass};
use serde_json::json;

use crate::Hud;
use crate::frame::{Query, html, json, refusal, wants_json};

const NEW_LINK: &str = "run `jarvis serve --link` in a terminal, and open what it prints";
const HEADERS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    // With `no-referrer`, a browser would call this page's own origin null.
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
];

#[derive(Template)]
#[template(path = "opened.html")]
struct Opened {
    key: String,
}

/// Turns away other hosts' names and other origins, and gives every answer the content policy.
pub async fn screen(State(hud): State<Arc<Hud>>, request: Request, next: Next) -> Response {
    let mut response = match is_own(request.headers(), hud.port) {
        true => next.run(request).await,
        false => {
            let hint = format!("use http://127.0.0.1:{}", hud.port);
            refusal(
                request.headers(),
                StatusCode::FORBIDDEN,
                "This request comes from another host or page",
                &hint,
            )
        }
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

pub async fn require_pass(State(hud): State<Arc<Hud>>, request: Request, next: Next) -> Response {
    let (passes, headers, name) = (hud.app().passes(), request.headers(), cookie_name(hud.port));
    let key = texts(headers, AUTHORIZATION.as_str()).find_map(|value| value.strip_prefix("Bearer "));
    let mut cookies = texts(headers, COOKIE.as_str())
        .flat_map(|all| all.split(';'))
        .filter_map(|one| one.trim().strip_prefix(&name)?.strip_prefix('='));
    let is_admitted = key.is_some_and(|key| passes.admits(Pass::Key, key))
        || (request.method().is_safe() && cookies.any(|cookie| passes.admits(Pass::Cookie, cookie)));
    drop(cookies);
    if is_admitted {
        return next.run(request).await;
    }
    refusal(request.headers(), StatusCode::UNAUTHORIZED, "This browser has not been let in", NEW_LINK)
}

/// Exchanges a link's code for a cookie and a key.
pub async fn open(
    State(hud): State<Arc<Hud>>,
    method: Method,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
) -> Response {
    let code = Query::parse(query.as_deref()).get("code").filter(|_| method == Method::GET);
    match code
        .map(|code| hud.app().passes().redeem(&code, (hud.world.clock)()))
        .transpose()
        .map(Option::flatten)
    {
        Ok(Some(Admission { cookie, key })) => {
            let cookie = format!("{}={cookie}; Path=/; HttpOnly; SameSite=Strict", cookie_name(hud.port));
            let body = if wants_json(&headers) {
                json(StatusCode::OK, &json!({"key": key}))
            } else {
                html(StatusCode::OK, &Opened { key })
            };
            ([(SET_COOKIE, cookie)], body).into_response()
        }
        Ok(None) => {
            refusal(&headers, StatusCode::UNAUTHORIZED, "This link has been used, or is too old", NEW_LINK)
        }
        Err(error) => refusal(&headers, StatusCode::INTERNAL_SERVER_ERROR, &error.to_string(), NEW_LINK),
    }
}

fn is_own(headers: &HeaderMap, port: u16) -> bool {
    let [host] = Vec::from_iter(texts(headers, HOST.as_str()))[..] else { return false };
    let name = host.strip_suffix(&format!(":{port}")).or(Some(host).filter(|_| port == 80));
    let is_foreign = texts(headers, "sec-fetch-site").any(|site| !matches!(site, "same-origin" | "none"));
    name.is_some_and(|name| name == "127.0.0.1" || name.eq_ignore_ascii_case("localhost"))
        && texts(headers, ORIGIN.as_str()).all(|origin| origin.strip_prefix("http://") == Some(host))
        && (!is_foreign || texts(headers, "sec-fetch-dest").eq(["document"]))
}

/// A value that is no text counts as an empty one, and so matches nothing.
fn texts<'h>(headers: &'h HeaderMap, name: &str) -> impl Iterator<Item = &'h str> + use<'h> {
    headers.get_all(name).into_iter().map(|value| value.to_str().unwrap_or_default())
}

/// Two bases on two ports would otherwise replace each other's cookie.
fn cookie_name(port: u16) -> String {
    format!("jarvis-{port}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_host_and_origin_are_its_own() {
        let own = |pairs: &[(&'static str, &str)]| {
            is_own(
                &pairs
                    .iter()
                    .map(|(name, value)| {
                        (name.parse().unwrap(), HeaderValue::from_bytes(value.as_bytes()).unwrap())
                    })
                    .collect(),
                4747,
            )
        };
        let host = ("host", "127.0.0.1:4747");
        assert!(own(&[host]) && own(&[("host", "localhost:4747"), ("origin", "http://localhost:4747")]));
        assert!(own(&[host, ("sec-fetch-site", "cross-site"), ("sec-fetch-dest", "document")]));
        for name in [
            "127.0.0.1",
            "127.0.0.1:47470",
            "127.0.0.1.example.com:4747",
            "localhost.:4747",
            "a@localhost:4747",
            "é",
        ] {
            assert!(!own(&[("host", name)]), "{name}");
        }
        for origin in
            ["null", "http://127.0.0.1:3000", "https://127.0.0.1:4747", "http://localhost:4747", "é"]
        {
            assert!(!own(&[host, ("origin", origin)]), "{origin}");
        }
        assert!(
            !own(&[])
                && !own(&[host, host])
                && !own(&[host, ("sec-fetch-site", "same-site"), ("sec-fetch-dest", "image")])
        );
    }
}
