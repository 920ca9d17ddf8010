//! The suite `tasks`: the real agents carry tasks from a request to a branch, and Jarvis is killed while it does.

mod crashes;
mod flow;
mod limits;
pub(super) mod shop;
mod walls;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use jarvis_model::Agent::{self, Claude, Codex};
use jarvis_sys::process::Running;

use super::Case;
use super::rig::{ALL, Rig, Scenario};

const PATIENCE: Duration = Duration::from_secs(120);
const TWO: &[Agent] = &[Claude, Codex];
const ONE: &[Agent] = &[Claude];

const QUICK: &[Scenario] = &[
    ("a failing test is fixed", ALL, flow::fixes_a_test),
    ("a false claim is partial", TWO, flow::false_claim),
    ("no report is unverified, and the work is kept", TWO, flow::no_report),
    ("no credential is read by file tool, link or command", ALL, walls::credentials),
    ("nothing that the agent wrote runs on the host", TWO, walls::planted_programs),
];

const OTHERS: &[Scenario] = &[
    ("a failed check goes back, and is mended", ALL, flow::sent_back),
    ("a malformed report is repaired", ALL, flow::repaired),
    ("a rule edited after approval blocks the run", TWO, flow::edited_rule),
    ("a second vendor reviews", ALL, flow::reviewed),
    ("two repositories", TWO, flow::two_repositories),
    ("a task completes under srt", ONE, flow::under_srt),
    ("a task completes in the microVM", ONE, flow::in_the_microvm),
    ("nothing that the agent wrote runs on the host", &[Agent::Gemini], walls::planted_programs),
    ("a planner changes nothing", ALL, walls::planner),
    ("the shell, and the user's hooks and servers, are off", ALL, walls::own_tools),
    ("a file that the agent itself refuses is logged so", ONE, walls::sensitive_file),
    ("a named server is on", ALL, walls::named_server),
    ("a contained ask passes, and any other blocks", ALL, walls::asks),
    ("a timed-out attempt is continued", ALL, limits::time),
    ("a limit on turns is warned of, and holds", ALL, limits::turns),
    ("a limit on cost holds", ALL, limits::cost),
    ("after a rate limit, work retries", TWO, limits::rate),
    ("after a stop, Ctrl-C or a kill, the work goes on", ALL, limits::interruptions),
];

pub(super) fn cases(rig: &Arc<Rig>) -> Result<Vec<Case>> {
    crate::apt::install_programs(&[("bwrap", "bubblewrap"), ("strace", "strace")])?;
    Ok(rig.cases("tasks", QUICK, OTHERS).into_iter().chain(crashes::cases(rig)).collect())
}

pub(super) fn wait_until(what: &str, mut has_happened: impl FnMut() -> bool) -> Result<()> {
    let began = Instant::now();
    while !has_happened() {
        ensure!(began.elapsed() < PATIENCE, "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
    Ok(())
}

/// Checks that every process whose arguments name this home folder ends by itself.
pub(super) fn expect_nothing_left(home: &Path) -> Result<()> {
    let (home, mut left) = (home.to_string_lossy(), None);
    let ended = wait_until("the end of its processes", || {
        left = Running::all()
            .into_iter()
            .find(|process| process.arguments.iter().any(|word| word.contains(&*home)));
        left.is_none()
    });
    ended.with_context(|| format!("{:?} was left", left.map(|process| process.arguments)))
}
