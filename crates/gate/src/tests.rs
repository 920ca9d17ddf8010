use std::path::Path;

use jarvis_model::{Access, AccessKind, Agent, Audience, Cancellation, Concurrency, Cost, Risk, Run};
use jarvis_store::Filter;

use super::*;

const TRUST: Manifest = Manifest {
    name: "project trust",
    audience: Audience::PersonOnly,
    person_only_options: &[],
    risk: Risk::Approves,
    cost: Cost::Instant,
    concurrency: Concurrency::Shared,
    cancellation: Cancellation::Immediate,
};

/// Returns the rule that refuses a deed, if any does.
fn refusing_rule(store: &Store, broken_policy: Option<&Problem>, deed: Deed) -> Option<String> {
    let policy = Policy::new(Path::new("/home/someone"));
    let gate = Gate {
        policy: &policy,
        broken_policy,
        commands: &[TRUST],
        store,
        records: true,
        now: Timestamp::UNIX_EPOCH,
    };
    let actor = Actor::Hook { agent: Agent::Claude, session: "one".into(), call: None };
    let action =
        Action { actor, deed, folder: "/work".into(), project: None, summary: "TOKEN=hunter2\nmake".into() };
    gate.decide(action).err().map(|refusal| refusal.objection.rule)
}

fn call(line: &str, paths: &[&str]) -> Deed {
    let mut words = line.split_whitespace().map(String::from);
    let runs =
        Vec::from_iter(words.next().map(|program| Run { program, arguments: words.collect(), folder: None }));
    let access = |path: &&str| Access {
        kind: AccessKind::Write,
        path: path.into(),
        real: path.into(),
        recursive: false,
    };
    Deed::ToolCall {
        tool: "Bash".into(),
        effects: Effects { runs, accesses: paths.iter().map(access).collect(), ..Effects::default() },
    }
}

#[test]
fn an_agent_is_denied_a_persons_command_however_it_is_flagged() {
    let folder = tempfile::tempdir().unwrap();
    let rule = |line| refusing_rule(&Store::new(folder.path()), None, call(line, &[]));
    for line in
        ["jarvis project trust", "jarvis --yes project --json trust web", "jarvis --home /base project trust"]
    {
        assert_eq!(rule(line).as_deref(), Some("person-only"), "{line}");
    }
    for line in
        ["jarvis project list", "jarvis project trust --help", "echo jarvis project trust", "jarvis project"]
    {
        assert_eq!(rule(line), None, "{line}");
    }
}

#[test]
fn a_broken_policy_lets_only_its_own_repair_through() {
    let folder = tempfile::tempdir().unwrap();
    let problem = Problem::error("invalid-toml", Path::new("/base/policy.toml"), 1, "bad", "mend it");
    let rule = |deed| refusing_rule(&Store::new(folder.path()), Some(&problem), deed);
    assert_eq!(rule(call("", &["/base/policy.toml"])), None);
    assert_eq!(rule(call("", &["/base/policy.toml", "/work/a"])).as_deref(), Some("broken-policy"));
    assert_eq!(rule(call("make", &[])).as_deref(), Some("broken-policy"));
}

#[test]
fn a_repositorys_check_needs_a_grant_for_its_exact_digest() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::new(folder.path());
    let rule = |text| {
        refusing_rule(
            &store,
            None,
            Deed::Check { effects: Effects::default(), needs_grant: Some(Digest::of([text])) },
        )
    };
    assert_eq!(rule("make").as_deref(), Some(UNTRUSTED_COMMAND));
    store.grant(UNTRUSTED_COMMAND, "web", &[Digest::of(["make"])], Timestamp::UNIX_EPOCH).unwrap();
    assert_eq!((rule("make"), rule("make all").as_deref()), (None, Some(UNTRUSTED_COMMAND)));
    store.revoke(UNTRUSTED_COMMAND, "web", Timestamp::UNIX_EPOCH).unwrap();
    assert_eq!(rule("make").as_deref(), Some(UNTRUSTED_COMMAND));
}

#[test]
fn the_ledger_gets_the_verdict_without_the_secret() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::new(folder.path());
    refusing_rule(&store, None, call("jarvis project trust", &[]));
    let entries =
        store.entries(&Filter { routine: false, project: None, hidden: Vec::new(), limit: 9 }).unwrap();
    assert_eq!(
        entries.iter().map(|entry| entry.summary.as_str()).collect::<Vec<_>>(),
        ["TOKEN=[redacted] make"]
    );
}

#[test]
fn a_ledger_that_cannot_be_written_weakens_no_verdict() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let rule = refusing_rule(&Store::new(file.path()), None, call("jarvis project trust", &[]));
    assert_eq!(rule.as_deref(), Some("person-only"));
}
