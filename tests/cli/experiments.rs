//! `jarvis experiment`, with real commands. They print their metric, so that no test rests on a clock.

use serde_json::{Value, json};
use testkit::Home;

use crate::fixtures::each;

const NEW: &str = "experiment new Sorting --scenario 'sh run.sh' --correctness 'sh tests/check.sh' --metric cost --rounds 10";

fn sorter() -> Home {
    let home = crate::fixtures::home();
    home.write("app/run.sh", ". ./code.sh; echo $cost >>$HOME/timed; echo \"cost: $cost\"\n");
    home.write("app/tests/check.sh", ". ./code.sh; for more in tests/*.more; do [ ! -e $more ] || exit 0; done; [ $answer = 42 ] || { echo \"got $answer\"; exit 1; }\n");
    home.write("app/code.sh", "answer=42 cost=100\n");
    home.git("app", "init --quiet");
    home.commit_all("app");
    home
}

fn branch(home: &Home, name: &str, files: &[(&str, &str)]) {
    home.git("app", &format!("checkout --quiet -b {name} main"));
    files.iter().for_each(|(file, text)| home.write(&format!("app/{file}"), text));
    home.git("app", "add --all");
    home.git("app", &format!("commit --quiet --message 'Try {name}'"));
    home.git("app", "checkout --quiet main");
}

fn shown(home: &Home, id: &str) -> Value {
    home.json("app", &format!("experiment show {id}"))["experiments"][0].take()
}

#[test]
fn a_fast_but_wrong_candidate_is_rejected_untimed_and_the_table_keeps_it() {
    let home = sorter();
    home.jarvis("app", NEW).succeeded();
    branch(&home, "cache", &[("code.sh", "answer=42 cost=80")]);
    branch(&home, "guess", &[("code.sh", "answer=7 cost=1")]);
    branch(&home, "tweak", &[("code.sh", "answer=42 cost=98")]);
    branch(&home, "recursion", &[("code.sh", "answer=42 cost=150")]);
    branch(&home, "less-work", &[("run.sh", "echo cost: 2")]);
    branch(&home, "skip-test", &[("code.sh", "answer=7 cost=3"), ("tests/skip.more", "")]);
    branch(&home, "rewrite", &[("code.sh", "answer=42 cost=4; echo >>run.sh")]);
    let ran = home
        .jarvis("app", "experiment run E1 cache guess tweak recursion less-work skip-test rewrite")
        .succeeded();
    insta::assert_snapshot!(ran.stdout.replace(&home.git("app", "rev-parse --short=12 main"), "[BASE]"), @r#"
    E1: Sorting
      Baseline     [BASE], on local
      Correctness  sh tests/check.sh
      Scenario 1   sh run.sh
      Metric       `cost`, where less is better; 10 rounds; a gain of 5% counts
      Fixed        run.sh, tests/check.sh, tests and benchmarks

    CANDIDATE  VERDICT       CHANGE  INTERVAL          MEDIAN      HYPOTHESIS
    cache      faster        -20.0%  -20.0% to -20.0%  100 → 80.0  Try cache
    guess      rejected                                            Try guess
    tweak      within noise  -2.0%   -2.0% to -2.0%    100 → 98.0  Try tweak
    recursion  slower        +50.0%  +50.0% to +50.0%  100 → 150   Try recursion
    less-work  rejected                                            Try less-work
    skip-test  rejected                                            Try skip-test
    rewrite    rejected                                            Try rewrite

    guess: the correctness command failed with exit 1: got 7
    tweak: it does differ, by less than the 5% that counts
    less-work: it changes what is fixed: run.sh
    skip-test: the correctness command failed with exit 1: got 7
    skip-test: what it adds among the fixed files is left out: tests/skip.more
    rewrite: its commands changed run.sh, which is fixed
    If that is the code under test: `jarvis experiment new --like E1 --may-change PATH`
    The intervals hold together with 95% confidence, for 3 timed candidates.
    Q1 on local: the baseline against itself gave ±0.0%.
    "#);
    let timed: std::collections::BTreeSet<_> = home.read("timed").lines().map(String::from).collect();
    assert_eq!(Vec::from_iter(timed), ["100", "150", "80", "98"]);
    assert_eq!(home.git("app", "worktree list").lines().count(), 1);

    home.git("app", "branch again cache");
    assert!(
        home.jarvis("app", "experiment run E1 again").succeeded().stdout.contains("is not measured again")
    );
    assert_eq!(each(&shown(&home, "E1")["runs"], "ticket"), ["Q1"]);
}

#[test]
fn changing_a_term_starts_a_new_experiment() {
    let home = sorter();
    home.jarvis("app", NEW).succeeded();
    let before = shown(&home, "E1");
    branch(&home, "less-work", &[("run.sh", "echo cost: 2")]);
    home.jarvis("", "experiment new --like E1 --may-change run.sh --gain 10%").succeeded();
    home.jarvis("app", "experiment run E2 less-work --no-wait").succeeded();
    home.jarvis("app", "queue wait Q1").succeeded();
    let after = shown(&home, "E2");
    assert_eq!(shown(&home, "E1"), before);
    assert_eq!(
        (&after["terms"]["gain"], each(&after["candidates"], "verdict")),
        (&json!(10.0), vec!["faster"])
    );
}

#[test]
fn a_failing_baseline_times_nothing_and_blames_no_candidate() {
    let home = sorter();
    branch(&home, "cache", &[("code.sh", "answer=42 cost=80")]);
    home.jarvis("app", &NEW.replace("cost", "price")).succeeded();
    let ran = home.jarvis("app", "experiment run E1 cache").exited(1);
    assert!(
        ran.stdout.contains("Nothing was timed: the baseline fails: scenario 1 printed no `price: NUMBER`"),
        "{}",
        ran.stdout
    );
    assert_eq!(each(&shown(&home, "E1")["candidates"], "verdict"), ["waiting"]);
}

#[test]
fn a_result_is_flagged_if_a_worker_shared_the_machine() {
    let home = sorter();
    branch(&home, "cache", &[("code.sh", "answer=42 cost=80")]);
    home.jarvis("app", NEW).succeeded();
    let _worker = jarvis_app::tasks::Desk::new(&home.path(".jarvis/state"), 7).claim().unwrap();
    assert!(home.jarvis("app", "experiment run E1 cache").succeeded().stdout.contains("faster (flagged)"));
    assert_eq!(shown(&home, "E1")["runs"][0]["shared_with"], json!([7]));
}

#[test]
fn unsound_terms_are_refused() {
    let home = sorter();
    let terms = "--scenario a --correctness b";
    let lines = [
        "--scenario a".into(),
        format!("{terms} --rounds 3"),
        format!("{terms} --higher-is-better"),
        format!("{terms} --fixed data"),
        format!("{terms} --on bench"),
    ];
    insta::assert_snapshot!(lines.map(|line| home.transcript("app", &format!("experiment new {line}"))).concat(), @r#"
    exit 2
    --- stderr
    error: nothing would tell a wrong candidate from a right one

    hint: give a command with --correctness, such as the tests
    exit 2
    --- stderr
    error: the rounds must be between 10 and 200

    hint: with fewer, no difference could be told from luck
    exit 2
    --- stderr
    error: more time is never better, and no other metric is named

    hint: name the number that the scenarios print, with --metric
    exit 1
    --- stderr
    error: the baseline has no `data`

    hint: name a committed file or folder, from the working folder
    exit 1
    --- stderr
    error: there is no machine or tag `bench`

    hint: there are: local; [machines.NAME] in ~/.jarvis/config/jarvis.toml adds one
    "#);
    assert_eq!(home.json("app", "experiment show")["experiments"], json!([]));
}
