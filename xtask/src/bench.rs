//! `cargo xtask bench`: whole processes, timed in turns so that a busy moment slows them all alike.

#[cfg(target_os = "linux")]
mod assistant;
mod brief;
mod cost;
mod hook;
#[cfg(target_os = "linux")]
mod hud;
mod rules;
mod sandbox;
mod search;
mod tasks;
#[cfg(target_os = "linux")]
mod voice;

use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

const WARM_UP_ROUNDS: usize = 3;

#[derive(clap::Args)]
pub struct Options {
    /// The benchmark to run. The default is all of them.
    name: Option<Benchmark>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Benchmark {
    /// The whole hook process, with 200 projects.
    Hook,
    /// `context`, `lint` and the start-up text, with 200 and with 2,000 projects.
    Rules,
    /// `cost` on a gigabyte of transcripts, in many files and in one.
    Cost,
    /// `search` over 10,000 notes.
    Search,
    /// `brief` on a gigabyte of transcripts and ten repositories.
    Brief,
    /// `true` in the sandbox, beside bare bubblewrap and srt.
    Sandbox,
    /// A whole task on a repository of 10,000 files, with an agent and a check that take no time.
    Tasks,
    /// Each page of the HUD with 2,000 rules and a million ledger entries, and `serve` at rest.
    #[cfg(target_os = "linux")]
    Hud,
    /// The assistant's reflexes, and how soon a stop ends each kind of work.
    #[cfg(target_os = "linux")]
    Assistant,
    /// From the end of speech to the first sound of an answer, and listening in silence.
    #[cfg(target_os = "linux")]
    Voice,
}

/// One thing to time. It is given the round's number, and returns a command that is ready to start.
struct Contender<'a> {
    name: &'static str,
    command: Box<dyn Fn(usize) -> Result<Command> + 'a>,
    /// It runs in one round of so many. A heavy one would otherwise leave the processor's caches cold for the next.
    stride: usize,
}

impl<'a> Contender<'a> {
    fn new(name: &'static str, command: impl Fn(usize) -> Result<Command> + 'a) -> Self {
        Self { name, command: Box::new(command), stride: 1 }
    }
}

pub fn run(options: &Options) -> Result<ExitCode> {
    let jarvis = crate::build_jarvis("release")?;
    let all = <Benchmark as clap::ValueEnum>::value_variants();
    for benchmark in options.name.as_ref().map_or(all, std::slice::from_ref) {
        match benchmark {
            Benchmark::Hook => hook::run(&jarvis)?,
            Benchmark::Rules => rules::run(&jarvis)?,
            Benchmark::Cost => cost::run(&jarvis)?,
            Benchmark::Brief => brief::run(&jarvis)?,
            Benchmark::Sandbox => sandbox::run(&jarvis)?,
            Benchmark::Tasks => tasks::run(&jarvis)?,
            #[cfg(target_os = "linux")]
            Benchmark::Hud => hud::run(&jarvis)?,
            #[cfg(target_os = "linux")]
            Benchmark::Assistant => assistant::run(&jarvis)?,
            #[cfg(target_os = "linux")]
            Benchmark::Voice => voice::run(&jarvis)?,
            Benchmark::Search => search::run(&jarvis)?,
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Prints each contender's median time, and its ratios to the first (the floor) and the second (the peer).
fn compare(contenders: &[Contender], rounds: usize) -> Result<()> {
    let mut times = vec![Vec::new(); contenders.len()];
    for round in 0..WARM_UP_ROUNDS + rounds {
        for (contender, times) in
            contenders.iter().zip(&mut times).filter(|(contender, _)| round % contender.stride == 0)
        {
            let mut command = (contender.command)(round)?;
            let started = Instant::now();
            let status = command.stdout(Stdio::null()).stderr(Stdio::null()).status()?;
            times.extend((round >= WARM_UP_ROUNDS).then(|| started.elapsed()));
            ensure!(status.success(), "{} failed: {status}", contender.name);
        }
    }
    let median = |times: &mut Vec<Duration>| {
        times.sort_unstable();
        times[times.len() / 2].as_secs_f64()
    };
    let medians: Vec<_> = times.iter_mut().map(median).collect();
    println!("  {:<34} {:>10} {:>8} {:>8}", format!("median of {rounds}"), "ms", "× floor", "× peer");
    for (contender, seconds) in contenders.iter().zip(&medians) {
        let (floor, peer) = (seconds / medians[0], seconds / medians[1]);
        println!("  {:<34} {:>10.2} {floor:>8.1} {peer:>8.3}", contender.name, seconds * 1e3);
    }
    Ok(())
}

/// Waits until the files just written are old enough for Jarvis's caches to take them.
fn let_files_settle() {
    std::thread::sleep(Duration::from_millis(2_100));
}
