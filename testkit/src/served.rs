//! A running `jarvis serve`, and a client that sends it exactly the bytes that it is told to.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use jarvis_sys::process::Running;
use serde_json::Value;

/// Dropping it kills the launcher.
pub struct Served {
    pub launcher: Child,
    pub port: u16,
    /// What the browser was given.
    pub link: String,
    pub key: String,
    home: PathBuf,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    /// In lower case.
    pub head: String,
    pub body: String,
}

impl Served {
    /// Starts `jarvis` on a free port, with a script as its browser. All that it prints goes to `~/serve.log`.
    pub fn start(mut jarvis: Command, home: &Path) -> Self {
        let (browser, link) = (home.join("browser"), home.join("link"));
        let _ = fs_err::remove_file(&link);
        jarvis_sys::fs::replace_derived(
            &browser,
            "for link; do :; done; echo \"$*\" > \"$HOME/arguments\"; echo \"$link\" > \"$HOME/link\"\n",
        )
        .unwrap();
        let log = std::fs::File::create(home.join("serve.log")).unwrap();
        jarvis
            .args(["--port", "0"])
            .env("BROWSER", format!("sh '{}'", browser.display()))
            .stdin(Stdio::null());
        let launcher = jarvis.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        let mut served =
            Self { launcher, port: 0, link: String::new(), key: String::new(), home: home.into() };
        served.link = eventually("the link", || {
            fs_err::read_to_string(&link).ok()?.strip_suffix('\n').map(String::from)
        });
        served.port = served.link.split([':', '/']).nth(4).unwrap().parse().unwrap();
        served.await_health(|health| health["health"] != "STARTING");
        served
    }

    /// Uses up the link for a key.
    pub fn entered(mut self) -> Self {
        self.key = self.request("GET", self.link_path(), &["Accept: application/json"], "").json()["key"]
            .as_str()
            .unwrap()
            .into();
        self
    }

    pub fn link_path(&self) -> &str {
        &self.link[self.link.find("/open").unwrap()..]
    }

    /// Returns what the launcher has last published.
    pub fn health(&self) -> Value {
        let text =
            fs_err::read_to_string(self.home.join(".jarvis/state/serve/health.json")).unwrap_or_default();
        serde_json::from_str(&text).unwrap_or_default()
    }

    pub fn await_health(&self, is_so: impl Fn(&Value) -> bool) -> Value {
        eventually("the health", || Some(self.health()).filter(&is_so))
    }

    /// Returns the launcher and all below it.
    pub fn processes(&self) -> Vec<u32> {
        [self.launcher.id()].into_iter().chain(Running::descendants(self.launcher.id())).collect()
    }

    pub fn page(&self, path: &str) -> Reply {
        self.request("GET", path, &[&format!("Authorization: Bearer {}", self.key)], "")
    }

    pub fn state(&self, path: &str) -> Value {
        self.send("GET", path, "").json()
    }

    pub fn act(&self, command: &str, input: &Value) -> Reply {
        self.send("POST", &format!("/api/v1/commands/{command}"), &input.to_string())
    }

    /// Sends a request as a program does that has the key.
    pub fn send(&self, method: &str, path: &str, body: &str) -> Reply {
        self.request(
            method,
            path,
            &[&format!("Authorization: Bearer {}", self.key), "Accept: application/json"],
            body,
        )
    }

    pub fn request(&self, method: &str, path: &str, headers: &[&str], body: &str) -> Reply {
        let host = format!("Host: 127.0.0.1:{}", self.port);
        let own = Some(host.as_str()).filter(|_| !headers.iter().any(|header| header.starts_with("Host:")));
        let headers: String =
            headers.iter().copied().chain(own).map(|header| format!("{header}\r\n")).collect();
        let request = format!(
            "{method} {path} HTTP/1.1\r\n{headers}Connection: close\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );
        let (mut stream, mut reply) =
            (TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).unwrap(), String::new());
        stream.write_all(request.as_bytes()).unwrap();
        stream.read_to_string(&mut reply).unwrap();
        let (head, body) = reply.split_once("\r\n\r\n").unwrap();
        Reply { status: head[9..12].parse().unwrap(), head: head.to_lowercase(), body: body.into() }
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let all = self.processes();
        let _ = self.launcher.kill().and_then(|()| self.launcher.wait());
        if !std::thread::panicking() {
            await_end(&all);
        }
    }
}

impl Reply {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|_| panic!("{self:?}"))
    }
}

/// Returns one stage of a health.
pub fn stage<'h>(health: &'h Value, name: &str) -> &'h Value {
    health["stages"]
        .as_array()
        .into_iter()
        .flatten()
        .find(|stage| stage["name"] == name)
        .unwrap_or(&Value::Null)
}

pub fn signal(name: &str, id: impl std::fmt::Display) {
    assert!(jarvis_sys::process::shell(&format!("kill -s {name} {id}")).status().unwrap().success());
}

#[track_caller]
pub fn await_end(processes: &[u32]) {
    eventually("the end of all processes", || {
        processes.iter().all(|id| Running::with_id(*id).is_none()).then_some(())
    });
}

#[track_caller]
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(began.elapsed().as_secs() < 120, "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
