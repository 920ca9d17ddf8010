//! Asking Codex for the hashes by which it trusts hooks.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::Stdio;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use jarvis_model::Agent;
use jarvis_sys::{fs, process};
use serde_json::{Value, json};

use super::{CONFIG, DIALECT};
use crate::Machine;

const TIME_LIMIT: Duration = Duration::from_secs(30);
/// Without these settings Codex would go online as it starts.
const OFFLINE: &str = "analytics.enabled = false\nfeatures.plugins = false\n";

/// Codex's view of one hooks file.
pub struct Listing {
    /// Each hook's hash by its position, such as `pre_tool_use:0:0`.
    pub hashes: BTreeMap<String, String>,
    pub complaints: Vec<String>,
}

/// Returns what Codex makes of the text of a hooks file.
///
/// A hash covers a hook's definition and not its place, so Codex is shown a copy in a scratch folder. That
/// gives the answer before anything is written, and leaves none of Codex's databases in the user's folder.
pub fn list_hooks(machine: &Machine, hooks: &str) -> io::Result<Listing> {
    let program =
        machine.program(Agent::Codex).ok_or_else(|| io::Error::other("`codex` is not on the PATH"))?;
    let scratch = tempfile::tempdir()?;
    let folder = jarvis_sys::path::real(scratch.path()).join("codex");
    fs::create_private_folder(&folder)?;
    fs::replace_derived(&folder.join(DIALECT.user_file), hooks)?;
    fs::replace_derived(&folder.join(CONFIG), OFFLINE)?;

    let mut command = process::command(program);
    command
        .arg("app-server")
        .current_dir(&folder)
        .env_clear()
        .envs(&machine.variables)
        .env("CODEX_HOME", &folder);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut server = process::Tree::spawn(command)?;
    let (mut input, output) =
        server.take_stdin().zip(server.take_stdout()).ok_or(io::ErrorKind::BrokenPipe)?;
    let (sender, lines) = mpsc::channel();
    std::thread::spawn(move || {
        BufReader::new(output).lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
    });

    let deadline = Instant::now() + TIME_LIMIT;
    let mut call = |method: &str, params: Value| request(&mut input, &lines, deadline, method, params);
    call("initialize", json!({"clientInfo": {"name": "jarvis", "version": env!("CARGO_PKG_VERSION")}}))?;
    let answer = call("hooks/list", json!({"cwds": [folder.to_string_lossy()]}))?;
    Ok(read_listing(&answer["data"][0], &folder))
}

fn request(
    input: &mut impl Write,
    lines: &mpsc::Receiver<String>,
    deadline: Instant,
    method: &str,
    params: Value,
) -> io::Result<Value> {
    let unanswered = || io::Error::other(format!("`codex app-server` did not answer `{method}`"));
    let line = format!("{}\n", json!({"id": method, "method": method, "params": params}));
    input.write_all(line.as_bytes()).map_err(|_| unanswered())?;
    loop {
        let left = deadline.checked_duration_since(Instant::now()).ok_or_else(unanswered)?;
        let line = lines.recv_timeout(left).map_err(|_| unanswered())?;
        let message: Value = serde_json::from_str(&line).unwrap_or_default();
        if message["id"] == method {
            let refused = || {
                io::Error::other(format!(
                    "`codex app-server` refused `{method}`: {}",
                    message["error"]["message"]
                ))
            };
            return message.get("result").cloned().ok_or_else(refused);
        }
    }
}

fn read_listing(entry: &Value, scratch: &Path) -> Listing {
    let items = |name: &str| entry[name].as_array().into_iter().flatten();
    let hashes = items("hooks").filter(|hook| hook["source"] == "user").filter_map(|hook| {
        let (_, position) = hook["key"].as_str()?.rsplit_once(&format!("{}:", DIALECT.user_file))?;
        Some((position.to_owned(), hook["currentHash"].as_str()?.to_owned()))
    });
    let scratch = format!("{}{}", scratch.display(), std::path::MAIN_SEPARATOR);
    let complaints =
        items("warnings").chain(items("errors").map(|error| &error["message"])).filter_map(Value::as_str);
    Listing {
        hashes: hashes.collect(),
        complaints: complaints.map(|text| text.replace(&scratch, "")).collect(),
    }
}
