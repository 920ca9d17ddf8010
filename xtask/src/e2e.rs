//! `cargo xtask e2e`: suites of scenarios against real parts.

mod agents;
#[cfg(target_os = "linux")]
mod assistant;
#[cfg(target_os = "linux")]
mod body;
mod brief;
mod budget;
#[cfg(target_os = "linux")]
mod chaos;
mod cost;
#[cfg(target_os = "linux")]
mod disks;
#[cfg(target_os = "linux")]
mod forge;
mod guard;
#[cfg(target_os = "linux")]
mod hud;
mod import;
#[cfg(target_os = "linux")]
mod install;
mod memory;
#[cfg(target_os = "linux")]
mod printers;
#[cfg(target_os = "linux")]
mod probes;
#[cfg(target_os = "linux")]
mod providers;
#[cfg(target_os = "linux")]
mod queue;
mod rig;
#[cfg(target_os = "linux")]
mod sandbox;
mod skills;
#[cfg(target_os = "linux")]
mod tasks;
#[cfg(target_os = "linux")]
pub(crate) mod voice;
#[cfg(target_os = "linux")]
mod waves;

use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, ensure};

/// More agents than this at once gain little and need a lot of memory.
const MAX_WORKERS: usize = 4;

#[derive(clap::Args)]
pub struct Options {
    /// The suite to run. The default is all of them.
    suite: Option<Suite>,
    /// Run only the part that CI runs.
    #[arg(long)]
    quick: bool,
    /// Run only the scenarios whose name holds this text.
    #[arg(long, value_name = "TEXT")]
    only: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Suite {
    /// Claude Code, Codex and Gemini CLI, driven by a scripted model.
    Agents,
    /// Denials, approvals, stop and roles in those agents, and a replay of real transcripts.
    Guard,
    /// What `jarvis budget` and `jarvis export` say that those agents load, against what they send.
    Budget,
    /// `jarvis import` on public repositories, and what those agents send after it.
    Import,
    /// `jarvis cost` on those agents' logs, and on public and generated ones with known totals.
    Cost,
    /// Notes, handoffs and progress in those agents, and the MCP server under the official SDK.
    Memory,
    /// Which skills those agents find, what the procedures forbid, and what the inbox keeps from them.
    Skills,
    /// `/jarvis` in those agents, their live and ended sessions, and public transcripts.
    Brief,
    /// One contract against bubblewrap, the microVM and srt, as root and as an ordinary user, and real builds.
    #[cfg(target_os = "linux")]
    Sandbox,
    /// Tasks from request to branch with those agents, the walls around them, and crashes.
    #[cfg(target_os = "linux")]
    Tasks,
    /// Issues become pull requests on a real Gitea, on an emulator of GitHub, and on a forge that fails.
    #[cfg(target_os = "linux")]
    Forge,
    /// One contract on this machine, two real sshd and a real Slurm with two nodes. The servers need root.
    #[cfg(target_os = "linux")]
    Queue,
    /// Waves on the real Claude Code and Codex together, and a kill of Jarvis half-way.
    #[cfg(target_os = "linux")]
    Waves,
    /// The HUD in Chromium: journeys, markup, accessibility, and a screenshot of every page.
    #[cfg(target_os = "linux")]
    Hud,
    /// Each process of `jarvis serve` is killed and frozen.
    #[cfg(target_os = "linux")]
    Chaos,
    /// Probes of the real agents and sandboxes, a capability broken on purpose, and a clock that is moved.
    #[cfg(target_os = "linux")]
    Probes,
    /// The assistant's journeys, on a real X server and in a real Chromium.
    #[cfg(target_os = "linux")]
    Assistant,
    /// Every command that writes, on a full disk and in a read-only home.
    #[cfg(target_os = "linux")]
    Disks,
    /// Hearing and speaking, with the real models and a PulseAudio null sink.
    #[cfg(target_os = "linux")]
    Voice,
    /// Each package from install to uninstall, the plugin, the release's linters, and the code for other systems.
    #[cfg(target_os = "linux")]
    Install,
}

/// One scenario, ready to run.
struct Case {
    name: String,
    quick: bool,
    run: Box<dyn Fn() -> Result<()> + Sync>,
}

impl Case {
    /// Returns a scenario that needs no real agent.
    #[cfg(target_os = "linux")]
    fn in_home(
        rig: &std::sync::Arc<rig::Rig>,
        name: String,
        quick: bool,
        scenario: impl Fn(&testkit::Home) -> Result<()> + Sync + 'static,
    ) -> Self {
        let rig = std::sync::Arc::clone(rig);
        Self { name, quick, run: Box::new(move || scenario(&testkit::Home::new(&rig.jarvis))) }
    }
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let all = <Suite as clap::ValueEnum>::value_variants();
    let rig = rig::Rig::new()?;
    let mut cases = Vec::new();
    for suite in options.suite.as_ref().map_or(all, std::slice::from_ref) {
        cases.extend(match suite {
            Suite::Agents => rig.cases("agents", agents::QUICK, agents::OTHERS),
            Suite::Import => rig.cases("import", import::QUICK, import::OTHERS),
            Suite::Guard => rig.cases("guard", guard::QUICK, guard::OTHERS),
            Suite::Budget => rig.cases("budget", budget::QUICK, budget::OTHERS),
            Suite::Skills => rig.cases("skills", skills::QUICK, skills::OTHERS),
            Suite::Brief => rig.cases("brief", brief::QUICK, brief::OTHERS),
            #[cfg(target_os = "linux")]
            Suite::Sandbox => sandbox::cases()?,
            #[cfg(target_os = "linux")]
            Suite::Tasks => tasks::cases(&rig)?,
            #[cfg(target_os = "linux")]
            Suite::Forge => forge::cases(&rig)?,
            #[cfg(target_os = "linux")]
            Suite::Queue => queue::cases(&rig)?,
            #[cfg(target_os = "linux")]
            Suite::Waves => waves::cases(&rig)?,
            #[cfg(target_os = "linux")]
            Suite::Hud => hud::cases(&rig)?,
            #[cfg(target_os = "linux")]
            Suite::Chaos => chaos::cases(&rig),
            #[cfg(target_os = "linux")]
            Suite::Probes => probes::cases(&rig)?,
            #[cfg(target_os = "linux")]
            Suite::Assistant => {
                [body::cases(&rig)?, providers::cases(&rig)?, printers::cases(&rig)?, assistant::cases(&rig)?]
                    .into_iter()
                    .flatten()
                    .collect()
            }
            #[cfg(target_os = "linux")]
            Suite::Voice => voice::cases().into_iter().chain(voice::journeys::cases(&rig)).collect(),
            #[cfg(target_os = "linux")]
            Suite::Install => install::cases(&rig),
            #[cfg(target_os = "linux")]
            Suite::Disks => disks::cases(&rig)?,
            Suite::Cost => rig.cases("cost", cost::QUICK, cost::OTHERS),
            Suite::Memory => rig.cases("memory", memory::QUICK, memory::OTHERS),
        });
    }
    cases.retain(|case| {
        (case.quick || !options.quick) && case.name.contains(options.only.as_deref().unwrap_or(""))
    });
    ensure!(!cases.is_empty(), "no scenario matches");

    let (next, failed) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let work = || {
        while let Some(case) = cases.get(next.fetch_add(1, Ordering::Relaxed)) {
            // A fixture fails by panicking, which must cost only its own scenario.
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(&case.run));
            match outcome.unwrap_or_else(|_| Err(anyhow::anyhow!("it panicked, with the message above"))) {
                Ok(()) => println!("ok      {}", case.name),
                Err(error) => {
                    failed.fetch_add(1, Ordering::Relaxed);
                    println!(
                        "FAILED  {}\n        {}",
                        case.name,
                        format!("{error:#}").replace('\n', "\n        ")
                    );
                }
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from).min(MAX_WORKERS) {
            scope.spawn(work);
        }
    });
    let failed = failed.into_inner();
    println!("{} passed, {failed} failed", cases.len() - failed);
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
