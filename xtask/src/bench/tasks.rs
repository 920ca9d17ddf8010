//! A task from `new` to its commit. No peer verifies, so the floor is the least that git needs for the same commit.

use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};
use testkit::stand_in::{answer, plan, report};
use testkit::{Home, Ran};

use super::{WARM_UP_ROUNDS, let_files_settle};

const FILES: usize = 10_000;
const ROUNDS: usize = 15;
const EDIT: &str = "for part in 1 2 3 4 5; do echo right >> part-$part/file-$part.rs; done";

pub fn run(jarvis: &Path) -> Result<()> {
    crate::apt::install_programs(&[("bwrap", "bubblewrap")])?;
    let home = Home::new(jarvis);
    for number in 0..FILES {
        home.write(
            &format!("shop/part-{}/file-{number}.rs", number % 500),
            format!("// {number}\n").repeat(200),
        );
    }
    home.repository("shop", &[]);
    home.jarvis("shop", "init --yes").succeeded();
    home.script_agent("plan", &plan(Some("grep -q right part-1/file-1.rs")));
    home.script_agent("work", &format!("{EDIT}; {}", answer(&report())));
    let_files_settle();
    let timed = |script: &str| {
        let (mut shell, started) = (home.command("sh", "shop"), Instant::now());
        shell.env("PATH", format!("{}:/usr/local/bin:/usr/bin:/bin", home.tools().display()));
        Ran::of(shell.args(["-ec", script]), "").succeeded();
        started.elapsed().as_secs_f64()
    };

    let mut rounds = Vec::new();
    for id in 1..=WARM_UP_ROUNDS + ROUNDS {
        let whole = timed(&format!(
            "jarvis task new Mend; for step in plan approve run; do jarvis task $step {id}; done"
        ));
        let log = home.jarvis("shop", &format!("task logs {id}")).stdout;
        ensure!(log.ends_with("completed\n"), "the task was not completed: {log}");
        let checkouts: f64 = log
            .lines()
            .filter_map(|line| line.strip_suffix(" s.")?.rsplit(' ').next()?.parse::<f64>().ok())
            .sum();
        timed(&format!("jarvis task clean; git worktree add -q ../by-hand-{id}"));
        let floor = timed(&format!(
            "cd ../by-hand-{id}; {EDIT}; git add -A; git -c user.name=T -c user.email=t@example.com commit -qm Mend"
        ));
        timed(&format!("git worktree remove ../by-hand-{id}"));
        rounds.extend((id > WARM_UP_ROUNDS).then_some([floor, whole - checkouts, checkouts, whole]));
    }
    let median = |column: usize| {
        let mut seconds = Vec::from_iter(rounds.iter().map(|round| round[column]));
        seconds.sort_by(f64::total_cmp);
        seconds[ROUNDS / 2]
    };
    println!("a task that changes 5 of {FILES} files, with its check in bubblewrap before and after");
    println!("  {:<40} {:>8} {:>8}", format!("median of {ROUNDS}"), "ms", "× floor");
    let names = [
        "git add and commit (floor)",
        "jarvis, without the checkouts",
        "two checkouts, and removing one",
        "the whole task",
    ];
    for (column, name) in names.into_iter().enumerate() {
        println!("  {name:<40} {:>8.0} {:>8.1}", median(column) * 1e3, median(column) / median(0));
    }
    Ok(())
}
