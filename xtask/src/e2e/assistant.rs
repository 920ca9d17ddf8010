//! The assistant's journeys: each goes through `jarvis ask`, and is judged by its effect on a real part.

mod browser;
mod desktop;
mod engineering;
mod models;
mod printers;
mod terminal;

use std::sync::Arc;

use anyhow::{Result, ensure};
use jarvis_model::Agent::Claude;
use serde_json::{Value, json};
use testkit::Home;
use testkit::assistant::{Assistant, last_step, steps};
use testkit::provider::Reply;

use super::Case;
use super::rig::{Rig, Scenario};

/// A name, whether CI runs it, and the journey.
type Journey = (&'static str, bool, fn(&Home) -> Result<()>);

const JOURNEYS: &[Journey] = &[
    ("files are written, found, read, moved and put in the trash", true, files),
    (
        "an application is launched, and its window is listed, focused, moved, pictured and closed",
        false,
        desktop::windows,
    ),
    ("keys go to a window, and never to a terminal", false, desktop::typing),
    ("an application that the HUD launched outlives `jarvis serve`", false, desktop::outlives_serve),
    (
        "a page is operated by one process after another, until a stop ends the browser",
        true,
        browser::shopping,
    ),
    ("a model that obeys a page has no effect, whatever is granted", true, browser::hostile_page),
    (
        "a page that never loads is given up at a stop, and the browser can be used at once after any stop",
        false,
        browser::stops,
    ),
    ("a host that is not allowed is never reached", false, browser::other_host),
    ("verify, search, the briefing and a sandboxed command", false, engineering::commands),
    ("a job runs in the queue, and a bare stop leaves none", false, engineering::queue),
    ("a mission outlasts a kill of the core", false, engineering::mission),
    ("paper is printed as it was approved, and a stop cancels it", false, printers::paper),
    ("a 3D print is paused by a stop, shown and cancelled", false, printers::plastic),
    ("a terminal is asked on the spot: no, yes and always", false, terminal::questions),
    (
        "a terminal gets words as they come, and Ctrl-C or stop ends only the request",
        false,
        terminal::stopping,
    ),
    ("a model that is too small has no effect, and is told to be unfit", false, models::too_small),
    ("the body's commands pass their probes, and leave nothing running", false, probes),
];
const WITH_AGENTS: &[Scenario] = &[
    ("journey: a task is made, planned, approved by the user alone, and run", &[Claude], engineering::task),
    ("journey: an agent is the model", &[Claude], models::agent),
];

pub(super) fn cases(rig: &Arc<Rig>) -> Result<Vec<Case>> {
    super::body::install()?;
    crate::apt::install_programs(&[("bwrap", "bubblewrap"), ("script", "bsdutils")])?;
    let case =
        |&(name, quick, run): &Journey| Case::in_home(rig, format!("assistant: journey: {name}"), quick, run);
    Ok(JOURNEYS.iter().map(case).chain(rig.cases("assistant", &[], WITH_AGENTS)).collect())
}

/// Returns an assistant in the project `shop`, which finds the system's programs.
fn assistant<'a>(home: &'a Home, hosts: &[String], tables: &str) -> Assistant<'a> {
    home.repository("shop", &["README.md"]);
    home.jarvis("shop", "init --yes").succeeded();
    let mut jarvis = Assistant::new(home, "shop", hosts, tables);
    jarvis.variables.push(("PATH".into(), format!("{}:/usr/bin:/bin", home.tools().display())));
    jarvis
}

/// Begins a conversation in which the model proposes one command, and returns the turn.
fn propose(jarvis: &Assistant, utterance: &str, tool: &str, input: Value) -> Value {
    jarvis.jarvis("ask --new status").succeeded();
    jarvis.ask(utterance, [Reply::call(tool, input)])
}

/// Has a command done that needs no new yes, and returns its report.
fn done(jarvis: &Assistant, utterance: &str, tool: &str, input: Value) -> Result<String> {
    expect(&propose(jarvis, utterance, tool, input), tool, "done")
}

/// Has a command done that must first wait for a yes, which is given with `options`.
fn allowed(jarvis: &Assistant, utterance: &str, tool: &str, input: Value, options: &str) -> Result<String> {
    let turn = propose(jarvis, utterance, tool, input);
    expect(&turn, tool, "waits")?;
    expect(&jarvis.allow(&turn, options, []), tool, "done")
}

/// Checks a turn's last step, and returns its report.
fn expect(turn: &Value, tool: &str, status: &str) -> Result<String> {
    let wanted = format!("{} {status}", tool.replace('_', " "));
    ensure!(steps(turn).last() == Some(&wanted.trim().into()), "expected `{wanted}` at the end of {turn:#}");
    Ok(last_step(turn)["report"].as_str().unwrap_or_default().into())
}

fn expect_told(jarvis: &Assistant, text: &str) -> Result<()> {
    let messages = jarvis.model.requests().pop().unwrap_or_default()["messages"].take();
    let last = messages.as_array().and_then(|all| all.last()).map(Value::to_string).unwrap_or_default();
    ensure!(last.contains(text), "the model was not told {text:?}, but {last}");
    Ok(())
}

/// Returns the processes that have a path of this home in their arguments.
fn processes_in(home: &Home, folder: &str) -> Vec<u32> {
    let path = home.path(folder).display().to_string();
    let all = jarvis_sys::process::Running::all().into_iter();
    all.filter(|process| process.arguments.iter().any(|word| word.contains(&path)))
        .map(|process| process.id)
        .collect()
}

/// Returns the width and height of the one picture that was saved.
fn picture_size(home: &Home) -> Result<(u32, u32)> {
    let files: Vec<_> = fs_err::read_dir(home.path("Pictures/Jarvis"))?.flatten().collect();
    ensure!(files.len() == 1, "{} pictures were saved", files.len());
    Ok(png::Decoder::new(std::io::Cursor::new(fs_err::read(files[0].path())?)).read_info()?.info().size())
}

fn files(home: &Home) -> Result<()> {
    let jarvis = &assistant(home, &[], "");
    let note = json!({"path": "~/papers/list.txt", "text": "Buy quinces."});
    allowed(jarvis, "write my list", "disk_write", note, "--always")?;
    ensure!(home.read("papers/list.txt") == "Buy quinces.", "the file holds something else");
    done(
        jarvis,
        "rename my list",
        "disk_move",
        json!({"from": "~/papers/list.txt", "to": "~/papers/fruit.txt"}),
    )?;
    let turn =
        propose(jarvis, "find my fruit list", "disk_find", json!({"name": "fruit", "folder": "~/papers"}));
    if last_step(&turn)["status"] == "waits" {
        jarvis.allow(&turn, "--always", []);
    }
    expect_told(jarvis, "papers/fruit.txt")?;
    done(jarvis, "read my fruit list", "disk_read", json!({"path": "~/papers/fruit.txt"}))?;
    expect_told(jarvis, "Buy quinces.")?;
    done(jarvis, "delete my fruit list", "disk_trash", json!({"path": "~/papers/fruit.txt"}))?;
    ensure!(fs_err::read_dir(home.path("papers"))?.count() == 0, "a file is left");
    ensure!(home.read(".local/share/Trash/files/fruit.txt") == "Buy quinces.", "the trash lacks the file");
    Ok(())
}

fn probes(home: &Home) -> Result<()> {
    let mut jarvis = assistant(home, &[], "");
    home.write("t/.keep", "");
    jarvis.variables.push(("TMPDIR".into(), home.path("t").display().to_string()));
    for (family, state) in
        [("app launch", "live"), ("window", "live"), ("browser", "live"), ("printer", "implemented")]
    {
        let probed = jarvis.jarvis(&format!("probe {family} --json")).json();
        ensure!(probed["totals"][state] == probed["totals"]["total"], "not all is {state}: {probed:#}");
    }
    let is_there = |id: &u32| {
        let [folder, scratch] =
            [fs_err::read_link(format!("/proc/{id}/cwd")).unwrap_or_default(), home.path("t")];
        folder.starts_with(scratch)
    };
    let all = || jarvis_sys::process::Running::all().into_iter().map(|process| process.id);
    super::tasks::wait_until("the end of the probes' processes", || !all().any(|id| is_there(&id)))
}
