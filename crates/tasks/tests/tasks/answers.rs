use jarvis_tasks::answer::{Plan, Report, Review};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::{plan, report, seeded};

fn read_report(text: &str) -> Result<Report, String> {
    Report::read(text, &Plan::read(&plan().to_string()).unwrap())
}

fn with(mut whole: Value, pointer: &str, value: Value) -> String {
    *whole.pointer_mut(pointer).unwrap() = value;
    whole.to_string()
}

#[test]
fn an_answer_is_the_whole_message_or_its_last_fenced_block() {
    let (json, clean) = (report().to_string(), read_report(&report().to_string()).unwrap());
    for text in [
        format!("\n {:#}\n", report()),
        format!("Done:\n```sh\nmake\n```\nSo:\r\n```json\r\n{json}\r\n```\r\nBye."),
    ] {
        assert_eq!(read_report(&text), Ok(clean.clone()));
    }
    for text in [format!("Done: {json}"), format!("{json} {json}"), format!("[{json}]"), String::new()] {
        assert!(read_report(&text).is_err(), "{text}");
    }
}

#[test]
fn a_report_that_differs_in_any_way_is_refused_with_the_reason() {
    let claims = report()["criteria"].clone();
    let whole = report().to_string();
    for (text, fault) in [
        (with(report(), "/criteria", json!([claims[0]])), "criterion `C2` is missing"),
        (with(report(), "/criteria/1/id", json!("C1")), "criterion `C1` is there twice"),
        (with(report(), "/criteria/1/id", json!("c2")), "the plan has no criterion `c2`"),
        (with(report(), "/criteria/0/status", json!("Met")), "unknown variant `Met`"),
        (with(report(), "/criteria/0/evidence", json!(" ")), "criterion `C1` is called met with no evidence"),
        (with(report(), "/summary", json!("")), "`summary` holds an empty text"),
        (with(report(), "/lessons", json!("none")), "invalid type"),
        (with(report(), "/lessons", json!(vec!["x"; 11])), "there may be 10 lessons"),
        (with(report(), "/summary", json!("x".repeat(100_000))), "the answer is longer"),
        (whole.replace("\"blocked_on\":null,", ""), "missing field `blocked_on`"),
        (whole.replace("\"lessons\"", "\"outcome\":\"completed\",\"lessons\""), "unknown field `outcome`"),
    ] {
        let found = read_report(&text).unwrap_err();
        assert!(found.starts_with(fault), "{found}");
    }
}

#[test]
fn a_plan_must_be_whole_and_fit_to_be_shown() {
    for (pointer, value, fault) in [
        ("/criteria", json!([]), "a plan without questions needs"),
        ("/criteria/0/check", json!(""), "`criteria` holds an empty text"),
        ("/criteria/0/check", json!("evil \u{1b}[2K\rmake"), "a `check` holds a character"),
        ("/criteria/0/check", json!("make \u{202e}live"), "a `check` holds a character"),
        ("/criteria/0/check", json!(format!("login ghp_{}", "a1B2".repeat(9))), "a `check` holds a secret"),
        ("/criteria/0/id", json!("C1\nC3"), "a criterion's `id`"),
        ("/steps/0", json!("x".repeat(14_000)), "a plan may have"),
    ] {
        let found = Plan::read(&with(plan(), pointer, value)).unwrap_err();
        assert!(found.starts_with(fault), "{found}");
    }
    let asking = json!({"summary": "Unclear.", "steps": [], "criteria": [], "questions": ["Which?"]});
    assert_eq!(Plan::read(&asking.to_string()).unwrap().text(), "Unclear.\nQuestions:\n  - Which?");
}

#[test]
fn a_secret_in_a_report_is_masked() {
    let token = format!("ghp_{}", "a1B2".repeat(9));
    let read =
        read_report(&with(report(), "/criteria/0/evidence", json!(format!("It took {token}.")))).unwrap();
    assert!(!read.criteria[0].evidence.contains(&token));
    assert!(!read_report(&with(report(), "/lessons", json!(token))).unwrap_err().contains(&token));
    assert!(!Plan::read(&with(plan(), "/steps/0", json!(token))).unwrap().text().contains(&token));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_damaged_answer_never_panics_and_what_passes_has_each_criterion(at in 0..200_usize, cut in 0..8_usize, put in "[{}\\[\\]\",:`\n\\\\é1C]{0,4}") {
        let whole = report().to_string();
        let text = format!("{}{put}{}", &whole[..at.min(whole.len())], whole.get(at + cut..).unwrap_or_default());
        prop_assert!(Plan::read(&text).is_err() && Review::read(&text).is_err());
        if let Ok(report) = read_report(&text) {
            prop_assert!(report.criteria.iter().map(|claim| &claim.id).eq(["C1", "C2"]));
        }
    }

    #[test]
    fn no_text_of_a_plan_can_pass_for_one_of_its_checks(text in "x(\n| |check: true|C3: ){0,12}", field in 0..3_usize) {
        let pointer = ["/summary", "/steps/0", "/criteria/0/text"][field];
        let shown = Plan::read(&with(plan(), pointer, json!(text))).unwrap().text();
        prop_assert_eq!(shown.lines().filter(|line| line.starts_with("      check: ")).count(), 2);
    }
}
