use jarvis_model::CheckStatus::{self, Met, NotMet, NotRun};
use jarvis_model::Outcome::{Blocked, Completed, Partial, Unverified};
use jarvis_model::{Agent, Backend, TaskRules};
use jarvis_tasks::answer::{Plan, Report, Status};
use jarvis_tasks::evidence::{Basis, Check, Evidence, Finding, FindingKind, judge, outcome};
use jarvis_tasks::{End, Ending, HoldKind, Purpose, Stage, Task, Terms};
use jiff::Timestamp;
use proptest::prelude::*;
use serde_json::json;

use crate::{plan, report, seeded};

const NOW: Timestamp = Timestamp::UNIX_EPOCH;

/// The first check is C1's, and the others are the project's.
fn evidence(statuses: &[CheckStatus], tree: &str) -> Evidence {
    let check = |(at, &status)| Check {
        status,
        criteria: Vec::from_iter((at == 0).then(|| "C1".into())),
        ..Check::new("make", "")
    };
    Evidence {
        trees: vec![tree.into()],
        changed: vec!["file".into()],
        sandbox: Backend::Bubblewrap,
        checks: statuses.iter().enumerate().map(check).collect(),
        findings: Vec::new(),
        review: None,
    }
}

fn attempt(task: &mut Task, purpose: Purpose, end: End, text: impl ToString, rules: &TaskRules) {
    task.begin(purpose, Agent::Claude, NOW);
    task.settle(Ending::new(end, text.to_string()), rules, NOW);
}

fn approved() -> Task {
    let mut task = Task::new("Mend it", Agent::Claude, TaskRules::default(), Vec::new(), NOW);
    attempt(&mut task, Purpose::Plan, End::Answered, plan(), &TaskRules::default());
    Task { stage: Stage::Working, ..task }
}

#[test]
fn the_outcome_follows_from_the_evidence() {
    let plan = Plan::read(&plan().to_string()).unwrap();
    let honest = Report::read(&report().to_string(), &plan).unwrap();
    let doubting = |at: usize, status| {
        let mut report = honest.clone();
        report.criteria[at].status = status;
        Some(report)
    };
    let blocked = Report { blocked_on: Some("a key".into()), ..honest.clone() };
    for (report, checks, wanted) in [
        (Some(honest.clone()), &[Met, Met][..], Completed),
        (Some(honest.clone()), &[NotMet, Met], Partial),
        (Some(honest.clone()), &[Met, NotMet], Partial),
        (Some(honest.clone()), &[Met, NotRun], Partial),
        (Some(honest.clone()), &[NotRun, NotRun], Unverified),
        (Some(honest.clone()), &[], Unverified),
        (doubting(0, Status::Unknown), &[Met], Partial),
        (doubting(1, Status::NotMet), &[Met], Partial),
        (None, &[Met], Unverified),
        (None, &[NotMet], Unverified),
        (Some(blocked), &[Met], Blocked),
    ] {
        assert_eq!(outcome(&plan, report.as_ref(), &evidence(checks, "")), wanted, "{report:?} {checks:?}");
    }
    let mut found = evidence(&[Met], "");
    let bases = plan.criteria.iter().map(|criterion| judge(criterion, Some(&honest), Some(&found)).basis);
    assert_eq!(Vec::from_iter(bases), [Basis::Check, Basis::AgentsWord]);
    found.findings.push(Finding::new(FindingKind::TestDeleted, None, ""));
    assert_eq!(outcome(&plan, Some(&honest), &found), Partial);
}

#[test]
fn a_report_does_not_speak_for_later_work() {
    let rules = TaskRules::default();
    for (tree, stands) in [("first", true), ("second", false)] {
        let mut task = approved();
        attempt(&mut task, Purpose::Work, End::Answered, report(), &rules);
        task.conclude(evidence(&[NotMet], "first"), &rules);
        (0..2).for_each(|_| attempt(&mut task, Purpose::Work, End::Answered, "Done.", &rules));
        task.conclude(evidence(&[Met], tree), &rules);
        assert_eq!((task.stage, task.report.is_some()), (Stage::Delivering, stands));
    }
}

#[test]
fn the_wait_after_a_rate_limit_doubles_up_to_an_hour() {
    let mut task = approved();
    let waits = (0..9).map(|_| {
        attempt(&mut task, Purpose::Work, End::RateLimit, "", &TaskRules::default());
        task.hold.take().unwrap().until.unwrap().as_second()
    });
    assert_eq!(Vec::from_iter(waits), [30, 60, 120, 240, 480, 960, 1_920, 3_600, 3_600]);
}

#[test]
fn a_task_that_keeps_crashing_stops_for_the_user() {
    let mut task = approved();
    let holds = (0..5).map(|_| {
        attempt(&mut task, Purpose::Work, End::Lost, "", &TaskRules::default());
        task.hold.as_ref().map(|hold| hold.kind)
    });
    assert_eq!(Vec::from_iter(holds), [None, None, None, None, Some(HoldKind::Failed)]);
}

#[test]
fn the_digest_covers_the_request_the_plan_and_the_terms() {
    let changes: [fn(&mut Task); 5] = [
        |task| task.request.push('!'),
        |task| task.feedback.push("Shorter.".into()),
        |task| task.plan.as_mut().unwrap().criteria[0].check = Some("true".into()),
        |task| task.terms.add("rule A-001".into(), "text"),
        |task| task.id += 1,
    ];
    for change in changes {
        let mut task = approved();
        change(&mut task);
        assert_ne!(task.digest(), approved().digest());
    }
}

#[test]
fn terms_name_what_changed_and_ignore_how_a_file_was_saved() {
    let terms = |parts: &[(&str, &str)]| {
        let mut terms = Terms::default();
        parts.iter().for_each(|(name, text)| terms.add(name.to_string(), text));
        terms
    };
    let old = terms(&[("a", "one\ntwo"), ("b", "")]);
    assert_eq!(old.change(&terms(&[("a", "one \r\n\r\ntwo\r\n"), ("b", "")])), None);
    assert_eq!(
        old.change(&terms(&[("a", "one"), ("c", "")])).unwrap(),
        "a changed, b was removed, c was added"
    );
}

proptest! {
    #![proptest_config(seeded())]

    /// Each number chooses how the next attempt ends, or what the next verification finds.
    #[test]
    fn whatever_happens_a_task_ends_within_its_bounds_and_is_completed_only_on_proof(
        events in prop::collection::vec(0..8_usize, 200),
        is_reviewed in any::<bool>(),
    ) {
        let rules = TaskRules { reviewer: is_reviewed.then_some(Agent::Codex), ..TaskRules::default() };
        let (mut task, mut verified) = (approved(), 0);
        for event in events {
            let (purpose, answer) = match task.stage {
                Stage::Working => (Purpose::Work, report()),
                Stage::Reviewing => (Purpose::Review, json!({"summary": "Read.", "faults": vec!["A bug."; event % 2]})),
                Stage::Verifying => {
                    verified += 1;
                    task.conclude(evidence(&[[Met, NotMet][event % 2]], &verified.to_string()), &rules);
                    continue;
                }
                _ => break,
            };
            let end = [End::Lost, End::Limit, End::RateLimit].get(event).copied().unwrap_or(End::Answered);
            attempt(&mut task, purpose, end, if event == 3 { json!({}) } else { answer }, &rules);
            task.hold = None;
            task = serde_json::from_str(&serde_json::to_string(&task).unwrap()).unwrap();
        }
        prop_assert!(task.stage == Stage::Delivering && verified <= 3);
        let answers = Vec::from_iter(task.attempts.iter().filter(|attempt| matches!(attempt.end, Some(End::Answered | End::Malformed))));
        prop_assert!(!answers.windows(3).any(|run| run.iter().all(|attempt| attempt.end == Some(End::Malformed))));

        task.stage = Stage::Done;
        let found = task.evidence.as_ref().unwrap();
        let is_proven = answers.last().unwrap().end == Some(End::Answered)
            && found.checks[0].status == Met
            && (!is_reviewed || found.review.as_ref().is_some_and(|review| review.faults.is_empty()));
        prop_assert_eq!(task.outcome() == Some(Completed), is_proven);
    }
}
