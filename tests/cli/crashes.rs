//! Writers that run at once, and writers that are killed.

use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::{Duration, Instant};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use testkit::Home;

use crate::fixtures::{each, shop};

const WRITERS: usize = 16;

/// Starts a write, kills it with all its children after a time if one is given, and returns whether it succeeded.
fn write(home: &Home, line: &str, life: Option<Duration>) -> bool {
    let mut command = home.jarvis_command("shop", line);
    let mut child = command.process_group(0).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    if let Some(life) = life {
        std::thread::sleep(life);
        // The child has not been waited for, so its ID is still its own.
        let group = format!("kill -KILL -{}", child.id());
        home.command("sh", "").args(["-c", &group]).stderr(Stdio::null()).status().unwrap();
    }
    child.wait().unwrap().success()
}

fn line(name: &str, is_note: bool) -> String {
    if is_note {
        format!("remember {name} 'Of <{name}>.' --new")
    } else {
        format!("progress add --text 'Of <{name}>.'")
    }
}

/// Makes one more write, which cleans up, and checks that each text is there once, or for an unfinished one at most once.
fn expect_whole(home: &Home, outcomes: &[(String, bool)]) {
    assert!(write(home, &line("last", false), None));
    let read = |name: &str| {
        std::fs::read_to_string(home.path(&format!(".jarvis/projects/shop/{name}"))).unwrap_or_default()
    };
    let notes = home.json("shop", "remember --list");
    let all = read("PROGRESS.md") + &read("PROGRESS-archive.md") + &each(&notes["notes"], "text").concat();
    for (name, succeeded) in outcomes {
        let count = all.matches(&format!("Of <{name}>.")).count();
        assert!(count == 1 || (count == 0 && !succeeded), "{name} is there {count} times");
    }
    assert_eq!(home.git(".jarvis", "status --porcelain"), "");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2, max_shrink_iters: 0, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_kill_at_any_point_loses_and_doubles_nothing(writes in prop::collection::vec((prop::bool::weighted(0.3), 0.0..1.2), 12)) {
        let (home, started) = (shop(), Instant::now());
        let mut outcomes: Vec<_> = (0..10).map(|at| (format!("old{at}"), write(&home, &line(&format!("old{at}"), false), None))).collect();
        let usual = started.elapsed() / 10;
        for (at, (is_note, share)) in writes.into_iter().enumerate() {
            let name = format!("new{at}");
            outcomes.push((name.clone(), write(&home, &line(&name, is_note), Some(usual.mul_f64(share)))));
        }
        expect_whole(&home, &outcomes);
    }

    #[test]
    fn writers_at_once_lose_nothing_though_some_are_killed(
        plans in prop::collection::vec(prop::collection::vec((any::<bool>(), prop::option::weighted(0.25, 0..1_500_u64)), 2), WRITERS),
    ) {
        let home = shop();
        let work = |writer: usize, plan: &Vec<(bool, Option<u64>)>| {
            let one = |(at, (is_note, life)): (usize, &(bool, Option<u64>))| {
                let name = format!("w{writer}-{at}");
                let succeeded = write(&home, &line(&name, *is_note), life.map(Duration::from_millis));
                assert!(succeeded || life.is_some(), "{name} failed");
                (name, succeeded)
            };
            plan.iter().enumerate().map(one).collect::<Vec<_>>()
        };
        let outcomes: Vec<_> = std::thread::scope(|scope| {
            let writers: Vec<_> = plans.iter().enumerate().map(|(writer, plan)| scope.spawn(move || work(writer, plan))).collect();
            writers.into_iter().flat_map(|writer| writer.join().unwrap()).collect()
        });
        expect_whole(&home, &outcomes);
    }
}

#[test]
fn the_locks_that_a_killed_git_leaves_are_cleared_and_a_users_own_is_not() {
    let home = shop();
    home.write(".jarvis/.git/index.lock", "");
    assert!(!write(&home, &line("first", true), None));
    home.write(".jarvis/projects/shop/notes/cut.md", "Of <cut>.\n");
    home.write(".jarvis/state/unfinished-change", "projects/shop/notes/cut.md");
    expect_whole(&home, &[("cut".into(), true)]);
}
