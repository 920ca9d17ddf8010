use std::ops::ControlFlow;
use std::path::Path;

use jarvis_model::{
    Actor, Agent, Audience, Caller, Cancellation, Concurrency, Cost, Digest, Effects, Manifest, Problem,
    Risk, ToolCall,
};
use jarvis_policy::{Place, Policy, Setting};
use jarvis_store::Span;
use jiff::SignedDuration;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const TRUST: Manifest = Manifest {
    name: "project trust",
    audience: Audience::PersonOnly,
    person_only_options: &[],
    risk: Risk::Approves,
    showing_options: &[],
    while_stopped: true,
    cost: Cost::Instant,
    concurrency: Concurrency::Shared,
    cancellation: Cancellation::Immediate,
};
const ASKS: &str = "git reset --hard";

struct Bench {
    _folder: tempfile::TempDir,
    store: Store,
    rulebook: Rulebook,
    now: Timestamp,
}

/// How one tool call reaches the gate.
#[derive(Clone, Copy)]
struct Via {
    session: &'static str,
    realm: &'static str,
    tool_use: &'static str,
}

const USUAL: Via = Via { session: "one", realm: "shop", tool_use: "" };

impl Bench {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let policy =
            Policy::new(Setting { home: "/home/someone".into(), base: "/base".into(), ..Setting::default() });
        Self {
            store: Store::new(folder.path()),
            _folder: folder,
            rulebook: Rulebook::new(Chain { policy, broken: Vec::new() }, &[TRUST]),
            now: Timestamp::UNIX_EPOCH,
        }
    }

    fn gate(&self) -> Gate<'_> {
        Gate { store: &self.store, records: true, now: self.now }
    }

    fn decide(&self, actor: Actor, deed: Deed, realm: &str) -> Result<Permit, Box<Refusal>> {
        self.gate()
            .decide(&self.rulebook, &Action { actor, deed, folder: Path::new("/work"), project: None, realm })
    }

    fn permit(&self) -> Permit {
        self.decide(Actor::CommandLine, Deed::Command { manifest: TRUST, only_shows: false, line: "" }, "")
            .unwrap()
    }

    /// Returns `pass`, the ID of the request that a line waits under, or the rule that refuses it.
    fn call(&self, line: &str, via: Via) -> String {
        let call = ToolCall::Shell { command: line.into(), folder: None };
        let place = Place {
            folder: Path::new("/work"),
            home: Path::new("/home/someone"),
            variables: &Default::default(),
        };
        let effects = jarvis_policy::effects(&call, &place);
        let tool_use = Some(via.tool_use).filter(|id| !id.is_empty());
        let caller = Caller {
            agent: Agent::Codex,
            session: via.session,
            payload: None,
            tool_use,
            parent_tool_use: None,
            in_project: false,
        };
        match self.decide(
            Actor::Hook(caller),
            Deed::ToolCall { tool: "Bash", kind: None, call: &call, effects: &effects },
            via.realm,
        ) {
            Ok(_) => "pass".into(),
            Err(refusal) => match refusal.kind {
                RefusalKind::Ask(Some(id)) => id.to_string(),
                RefusalKind::Ask(None) | RefusalKind::Deny | RefusalKind::Stopped => refusal.objection.rule,
            },
        }
    }

    #[expect(clippy::disallowed_methods, reason = "a person gave this answer")]
    fn answer(&self, id: i64, reply: Reply) -> bool {
        self.gate().answer(self.permit(), id, reply).unwrap().is_some()
    }

    fn wait(&mut self, minutes: i64) {
        self.now += SignedDuration::from_mins(minutes);
    }
}

#[test]
fn in_a_task_only_a_sandbox_stands_in_for_a_yes_and_never_for_a_push_or_a_denial() {
    let mut bench = Bench::new();
    bench.rulebook.bounds = Some(Bounds::default());
    assert_eq!(bench.call(ASKS, USUAL), "A1");
    bench.rulebook.bounds = Some(Bounds { is_confined: true, ..Bounds::default() });
    for (line, wanted) in [
        (ASKS, "pass"),
        ("git stash push && git clean -f && python3 -c 1", "pass"),
        ("git -C web push --force", "A2"),
        ("jarvis project trust", "person-only"),
    ] {
        assert_eq!(bench.call(line, USUAL), wanted, "{line}");
    }
}

#[test]
fn an_agent_is_denied_a_persons_command_however_it_is_flagged() {
    let bench = Bench::new();
    for line in [
        "jarvis project trust",
        "jarvis --yes project --json trust web",
        "jarvis --home /elsewhere project trust",
    ] {
        assert_eq!(bench.call(line, USUAL), "person-only", "{line}");
    }
    for line in
        ["jarvis project list", "jarvis project trust --help", "echo jarvis project trust", "jarvis project"]
    {
        assert_eq!(bench.call(line, USUAL), "pass", "{line}");
    }
}

#[test]
fn a_broken_policy_lets_only_its_own_repair_through() {
    let mut bench = Bench::new();
    bench.rulebook.chain.broken.push(Problem::error(
        "invalid-toml",
        Path::new("/work/policy.toml"),
        1,
        "bad",
        "mend it",
    ));
    for line in ["cat policy.toml", "echo > policy.toml", "jarvis lint"] {
        assert_eq!(bench.call(line, USUAL), "pass", "{line}");
    }
    for line in ["make", "cat policy.toml other", "cat policy.toml; make deploy"] {
        assert_eq!(bench.call(line, USUAL), BROKEN_POLICY, "{line}");
    }
}

#[test]
fn a_repositorys_check_needs_a_grant_for_its_exact_digest() {
    let bench = Bench::new();
    let runs = |command| {
        let deed =
            Deed::Check { command, effects: &Effects::default(), needs_grant: Some(&Digest::of([command])) };
        bench.decide(Actor::CommandLine, deed, "web").is_ok()
    };
    assert!(!runs("make"));
    bench.gate().trust(bench.permit(), &[("web", Digest::of(["make"]))]).unwrap();
    assert_eq!([runs("make"), runs("make all")], [true, false]);
    bench.gate().revoke(bench.permit(), |_| true).unwrap();
    assert!(!runs("make"));
}

#[test]
fn an_approval_passes_its_own_call_once_and_expires() {
    let mut bench = Bench::new();
    assert_eq!([ASKS, ASKS].map(|line| bench.call(line, USUAL)), ["A1", "A1"]);
    assert!(bench.answer(1, Reply::Yes(Extent::Once)));
    assert_eq!(["git clean -fd", ASKS, ASKS].map(|line| bench.call(line, USUAL)), ["A2", "pass", "A3"]);
    assert!(!bench.answer(1, Reply::Yes(Extent::Once)), "what is used cannot be approved again");
    assert!(bench.answer(3, Reply::Yes(Extent::Once)));
    bench.wait(61);
    assert_eq!(bench.call(ASKS, USUAL), "A4");
    bench.wait(25 * 60);
    assert!(!bench.answer(4, Reply::Yes(Extent::Once)));
}

#[test]
fn both_hooks_of_one_call_pass_and_no_other_call() {
    let bench = Bench::new();
    bench.call(ASKS, USUAL);
    bench.answer(1, Reply::Yes(Extent::Once));
    assert_eq!(
        ["x", "y", "x", "x"].map(|tool_use| bench.call(ASKS, Via { tool_use, ..USUAL })),
        ["pass", "A2", "pass", "A2"]
    );
}

#[test]
fn a_grant_reaches_as_far_as_it_says() {
    let passes = |extent, minutes| {
        let mut bench = Bench::new();
        bench.call(ASKS, USUAL);
        bench.answer(1, Reply::Yes(extent));
        bench.wait(minutes);
        [USUAL, Via { session: "two", ..USUAL }, Via { realm: "blog", ..USUAL }]
            .map(|via| bench.call("git clean -fd", via) == "pass")
    };
    let two_hours = Extent::For(SignedDuration::from_hours(2));
    assert_eq!(passes(Extent::Once, 0), [false; 3]);
    assert_eq!(passes(Extent::Session, 0), [true, false, false]);
    assert_eq!((passes(two_hours, 119), passes(two_hours, 121)), ([true, true, false], [false; 3]));
    assert_eq!(passes(Extent::Always, 1_000_000), [true, true, false]);
}

#[test]
fn no_grant_lifts_a_denial_or_a_stop() {
    let bench = Bench::new();
    bench.call(ASKS, USUAL);
    bench.answer(1, Reply::Yes(Extent::Always));
    assert_eq!(bench.call("jarvis project trust; git reset --hard", USUAL), "person-only");
    bench.store.stop(Some("one")).unwrap();
    assert_eq!([USUAL, Via { session: "two", ..USUAL }].map(|via| bench.call(ASKS, via)), [STOPPED, "pass"]);
}

#[test]
fn what_is_not_understood_is_approved_one_call_at_a_time_and_keeps_its_denials() {
    let bench = Bench::new();
    let line = "echo 'one";
    bench.call(line, USUAL);
    bench.answer(1, Reply::Yes(Extent::Always));
    assert_eq!([line, line].map(|line| bench.call(line, USUAL)), ["pass", "A2"]);
    for rest in [line.into(), "true\n".repeat(3_000)] {
        assert_eq!(bench.call(&format!("ls\njarvis project trust\n{rest}"), USUAL), "person-only");
    }
}

#[test]
fn the_ledger_gets_the_verdict_without_the_secret() {
    let bench = Bench::new();
    bench.call("TOKEN=hunter2\njarvis project trust", USUAL);
    let mut summaries = Vec::new();
    let collect = |entry: Entry| {
        summaries.push(entry.summary);
        ControlFlow::Continue(())
    };
    bench.store.visit_entries(Span::default(), bench.now, collect).unwrap();
    assert_eq!(summaries, ["TOKEN=[redacted] jarvis project trust"]);
}

#[test]
fn state_that_cannot_be_written_weakens_no_verdict() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let bench = Bench { store: Store::new(file.path()), ..Bench::new() };
    assert_eq!(
        ["jarvis project trust", ASKS, "ls"].map(|line| bench.call(line, USUAL)),
        ["person-only", "git-destructive", "pass"]
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_order_of_events_passes_more_calls_than_were_approved(steps in prop::collection::vec((0..5_u8, 1..4_i64), 0..16)) {
        let mut bench = Bench::new();
        let mut unused = std::collections::BTreeSet::new();
        for (step, id) in steps {
            match step {
                0 if bench.answer(id, Reply::Yes(Extent::Once)) => drop(unused.insert(id)),
                1 if bench.answer(id, Reply::No) => drop(unused.remove(&id)),
                2 => bench.wait(id * 25),
                3 | 4 if bench.call(ASKS, Via { session: if step == 3 { "one" } else { "two" }, ..USUAL }) == "pass" => {
                    let is_spent = |id: &i64| {
                        let approval = bench.store.read_registry(bench.now, |registry| registry.approval(*id)).unwrap();
                        approval.is_some_and(|approval| approval.state == jarvis_model::ApprovalState::Used)
                    };
                    let spent = unused.iter().copied().find(is_spent);
                    prop_assert!(spent.is_some_and(|id| unused.remove(&id)));
                }
                _ => {}
            }
        }
    }
}

#[test]
fn a_yes_to_what_was_proposed_lasts_for_days() {
    for rule in crate::PROPOSED {
        let mut bench = Bench::new();
        let deed = Deed::Command { manifest: TRUST, only_shows: false, line: "a plan" };
        let action =
            Action { actor: Actor::CommandLine, deed, folder: "/".as_ref(), project: None, realm: "" };
        let ask =
            jarvis_model::Objection { rule: rule.into(), reason: String::new(), safe_path: String::new() };
        let id = bench.gate().propose(&action, &ask).unwrap().id;
        assert!(bench.answer(id.number(), Reply::Yes(Extent::Once)));
        bench.wait(6 * 24 * 60);
        assert!(bench.gate().spend(&action, &ask).unwrap(), "{rule}");
    }
}
