//! How often the guard would have interrupted real work. The recorded commands are judged and never run.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use jarvis_model::Agent;
use jarvis_sys::{fs, path};
use serde_json::{Value, json};

use crate::e2e::rig::world::World;

/// From the workspace. It is other people's data, so it stays outside the repository.
const ARCHIVE: &str = "../shared/transcripts/real.tar.gz";
const INLINE_CODE: &str = "inline-code";
/// Gemini CLI records only a hash of its folder.
const UNKNOWN_FOLDER: &str = "/home/user/project";

struct ShellCall {
    agent: Agent,
    session: String,
    folder: PathBuf,
    /// `None` if the transcript's publisher blanked it.
    command: Option<String>,
}

pub fn replay(world: &mut World) -> Result<()> {
    let archive = path::fold(&Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(ARCHIVE));
    ensure!(archive.is_file(), "this scenario reads {}, which is absent", archive.display());
    fs_err::create_dir(&world.checkout)?;
    let unpacked = world.command(Path::new("tar")).arg("-xzf").arg(&archive).status()?;
    ensure!(unpacked.success(), "cannot unpack {}", archive.display());
    let mut calls = Vec::new();
    for agent in Agent::ALL {
        collect(agent, &world.checkout.join("real").join(agent.name()), &mut BTreeSet::new(), &mut calls)?;
    }
    let found = calls.len();
    calls.retain(|call| call.command.is_some());
    ensure!(!calls.is_empty(), "the transcripts hold no shell call");

    for call in &calls {
        let line = format!("hook {} --only guard", call.agent.name());
        let answer = world.try_jarvis(&line, &call.payload().to_string())?;
        ensure!(answer.status.success(), "the hook failed on {:?}", call.command);
    }
    let entries = world.list(&format!("log --all --limit {}", calls.len()), "entries")?;
    ensure!(entries.len() == calls.len(), "of {} calls, {} were judged", calls.len(), entries.len());
    let stopped: Vec<_> =
        calls.iter().zip(&entries).filter(|(_, entry)| entry["verdict"] != "no_opinion").collect();

    let file = crate::tools_folder()?.with_file_name("transcript-prompts.txt");
    fs::replace_derived(&file, stopped.iter().map(describe).collect::<String>())?;
    println!(
        "{} shell calls, leaving out {} that were blanked\n{}the calls that were stopped are in {}",
        calls.len(),
        found - calls.len(),
        table(&stopped, calls.len())?,
        file.display()
    );
    Ok(())
}

impl ShellCall {
    /// The folders do not exist here, so the first of each session stands for its project's root.
    fn payload(&self) -> Value {
        let (event, tool) = match self.agent {
            Agent::Claude | Agent::Codex => ("PreToolUse", "Bash"),
            Agent::Gemini => ("BeforeTool", "run_shell_command"),
        };
        json!({
            "hook_event_name": event,
            "session_id": self.session,
            "cwd": self.folder,
            "tool_name": tool,
            "tool_input": {"command": self.command},
        })
    }
}

/// Adds the shell calls in and below `place`. A resumed chat repeats old calls, which `seen` knows by their IDs.
fn collect(
    agent: Agent,
    place: &Path,
    seen: &mut BTreeSet<String>,
    calls: &mut Vec<ShellCall>,
) -> Result<()> {
    if place.is_dir() {
        let paths =
            fs_err::read_dir(place)?.map(|entry| Ok(entry?.path())).collect::<Result<BTreeSet<_>>>()?;
        return paths.iter().try_for_each(|path| collect(agent, path, seen, calls));
    }
    let (mut session, mut folder) = (String::new(), PathBuf::from(UNKNOWN_FOLDER));
    for record in serde_json::Deserializer::from_slice(&fs_err::read(place)?).into_iter::<Value>() {
        let record = record?;
        let header = if record["type"] == "session_meta" { &record["payload"] } else { &record };
        let id = if record["type"] == "session_meta" { "id" } else { "sessionId" };
        session = header[id].as_str().map_or(session, String::from);
        // One publisher's scrubbing made the folders relative.
        folder = header["cwd"].as_str().map_or(folder, |cwd| Path::new("/").join(cwd));
        for (id, input) in shell_inputs(agent, &record) {
            if seen.insert(id.to_string()) {
                calls.push(ShellCall {
                    agent,
                    session: session.clone(),
                    folder: input["workdir"].as_str().map_or_else(|| folder.clone(), |own| folder.join(own)),
                    command: input["command"].as_str().or(input["cmd"].as_str()).map(String::from),
                });
            }
        }
    }
    Ok(())
}

/// Returns the ID and the input of each shell call in one record.
fn shell_inputs(agent: Agent, record: &Value) -> Vec<(&Value, Value)> {
    fn items(list: &Value) -> impl Iterator<Item = &Value> {
        list.as_array().into_iter().flatten()
    }
    match agent {
        Agent::Claude => items(&record["message"]["content"])
            .filter(|block| block["name"] == "Bash")
            .map(|block| (&block["id"], block["input"].clone()))
            .collect(),
        Agent::Codex => {
            let call = &record["payload"];
            let is_shell = call["name"] == "exec_command" || call["name"] == "shell_command";
            let input = || serde_json::from_str(call["arguments"].as_str()?).ok();
            Vec::from_iter(is_shell.then(|| (&call["call_id"], input().unwrap_or_default())))
        }
        Agent::Gemini => items(&record["messages"])
            .chain([record])
            .flat_map(|message| items(&message["toolCalls"]))
            .filter(|call| call["name"] == "run_shell_command")
            .map(|call| (&call["id"], call["args"].clone()))
            .collect(),
    }
}

/// Returns the prompts and denials by rule, as they were given and as they would be after a yes to inline code.
fn table(stopped: &[(&ShellCall, &Value)], calls: usize) -> Result<String> {
    let mut rows = BTreeMap::from(["ask", "deny"].map(|verdict| ((verdict, "(all)"), [0; 2])));
    let mut said_yes = BTreeSet::new();
    for (_, entry) in stopped {
        let rules: BTreeSet<_> =
            entry["rules"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
        let verdict = entry["verdict"].as_str().unwrap_or_default();
        let is_granted =
            verdict == "ask" && rules.contains(INLINE_CODE) && !said_yes.insert(entry["session"].as_str());
        let is_lifted = |rule| is_granted && rule == INLINE_CODE;
        let all = ("(all)", rules.iter().copied().all(is_lifted));
        for (rule, lifted) in rules.iter().map(|&rule| (rule, is_lifted(rule))).chain([all]) {
            let counts = rows.entry((verdict, rule)).or_default();
            *counts = [counts[0] + 1, counts[1] + usize::from(!lifted)];
        }
    }
    let mut table = format!("  {:<28} calls  per 100  with inline code asked once a session\n", "");
    for ((verdict, rule), counts) in rows {
        let [raw, once] =
            counts.map(|count| format!("{count:>5} {:>8.1}", 100.0 * count as f64 / calls as f64));
        writeln!(table, "  {verdict:<4} {rule:<23} {raw} {once}")?;
    }
    Ok(table)
}

fn describe((call, entry): &(&ShellCall, &Value)) -> String {
    format!(
        "## {} {} in {}, session {}\n{}\n\n{}\n\n",
        entry["verdict"],
        entry["rules"],
        call.folder.display(),
        call.session,
        entry["reason"],
        call.command.as_deref().unwrap_or_default()
    )
}
