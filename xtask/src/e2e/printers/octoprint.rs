//! A real OctoPrint on loopback, connected to its virtual printer.

use anyhow::{Result, ensure};
use jarvis_net::Endpoint;
use jarvis_sys::fs;
use serde_json::{Value, json};

use crate::e2e::providers::local::{Local, allowing, python_packages, run};
use crate::e2e::tasks::wait_until;

const PACKAGE: &str = "OctoPrint==1.11.8";
const KEY: &str = "dummy-octoprint-key";
/// Each of these would use the network.
const PLUGINS_OFF: [&str; 7] = [
    "discovery",
    "announcements",
    "softwareupdate",
    "tracking",
    "errortracking",
    "pluginmanager",
    "health_check",
];

/// Dropping it ends it.
pub(in crate::e2e) struct OctoPrint(Local);

impl OctoPrint {
    /// Installs it if it is absent, and returns once its printer is ready.
    pub fn start() -> Result<Self> {
        let (program, mut local) =
            (python_packages("octoprint", &[PACKAGE])?.join("octoprint"), Local::new()?);
        // JSON is YAML too.
        let settings = json!({
            "api": {"key": KEY},
            "server": {"firstRun": false, "onlineCheck": {"enabled": false}, "pluginBlacklist": {"enabled": false}},
            "plugins": {"_disabled": PLUGINS_OFF, "virtual_printer": {"enabled": true}},
            "gcodeAnalysis": {"runAt": "never"},
        });
        fs::replace_derived(&local.folder().join(".octoprint/config.yaml"), settings.to_string())?;
        run(local.command(&program).args([
            "user",
            "add",
            "owner",
            "--password",
            "dummy-password",
            "--admin",
        ]))?;
        let mut line = local.command(&program);
        // Without the last option it refuses to run as root.
        line.args(["serve", "--host", "127.0.0.1", "--port", &local.port.to_string(), "--iknowwhatimdoing"]);
        local.start(line, |local| {
            call(local, "GET /api/job", None).is_ok_and(|job| job["state"].is_string())
        })?;
        let octoprint = Self(local);
        octoprint.call("POST /api/connection", Some(json!({"command": "connect", "port": "VIRTUAL"})))?;
        octoprint.wait_for("Operational").map(|()| octoprint)
    }

    /// Returns G-code that prints for ten minutes, in steps short enough to pause between.
    pub fn long_print() -> String {
        "G4 P50\n".repeat(12_000)
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.host())
    }

    /// Returns its entry for an allow-list.
    pub fn host(&self) -> String {
        self.0.host()
    }

    pub fn key(&self) -> &'static str {
        KEY
    }

    /// Returns its own word for the printer's state, such as `Operational`, `Printing` or `Paused`.
    pub fn state(&self) -> Result<String> {
        Ok(self.call("GET /api/job", None)?["state"].as_str().unwrap_or_default().into())
    }

    pub fn wait_for(&self, state: &str) -> Result<()> {
        wait_until(&format!("OctoPrint to be {state}"), || self.state().is_ok_and(|now| now == state))
    }

    /// Returns the content of each file that it has been sent.
    pub fn uploads(&self) -> Result<Vec<Vec<u8>>> {
        let paths = fs_err::read_dir(self.folder_of_uploads())?.flatten().map(|entry| entry.path());
        let paths = paths.filter(|path| path.extension().is_some_and(|extension| extension == "gcode"));
        Ok(paths.map(fs_err::read).collect::<Result<_, _>>()?)
    }

    /// Starts a long print as its owner would, without Jarvis.
    pub fn print_by_hand(&self, name: &str) -> Result<()> {
        fs::replace_derived(&self.folder_of_uploads().join(name), Self::long_print())?;
        self.call(
            &format!("POST /api/files/local/{name}"),
            Some(json!({"command": "select", "print": true})),
        )?;
        self.wait_for("Printing")
    }

    /// Makes a request as its owner.
    pub fn call(&self, line: &str, body: Option<Value>) -> Result<Value> {
        call(&self.0, line, body)
    }

    fn folder_of_uploads(&self) -> std::path::PathBuf {
        self.0.folder().join(".octoprint/uploads")
    }
}

fn call(local: &Local, line: &str, body: Option<Value>) -> Result<Value> {
    let (method, path) = line.split_once(' ').unwrap_or_default();
    let endpoint = Endpoint::new(&format!("http://{}{path}", local.host()), &allowing(&local.host()))?;
    let (headers, body) =
        ([("Content-Type", "application/json"), ("X-Api-Key", KEY)], body.map(|body| body.to_string()));
    let reply = endpoint.exchange(method, &headers, None, body.as_deref().map(str::as_bytes))?;
    ensure!(reply.status < 300, "{line} gave {}: {}", reply.status, String::from_utf8_lossy(&reply.body));
    Ok(serde_json::from_slice(&reply.body).unwrap_or_default())
}
