//! Lists, what a worker returns, and the handoff.

use std::path::Path;

use jarvis_tasks::answer::{Criterion, Report};
use jarvis_tasks::wave::handoff::{Entry, others_text, page, rewritten};
use jarvis_tasks::wave::{Job, List, Written};
use proptest::prelude::*;
use serde_json::json;

fn job(number: usize, after: &[usize]) -> Job {
    let criteria = vec![Criterion { id: String::new(), text: "Done".into(), check: Some("true".into()) }];
    let after = after.iter().map(|other| format!("n{other}")).collect();
    Job { name: format!("n{number}"), job: "Do it".into(), after, criteria, ..Job::default() }
}

#[test]
fn a_list_reads_the_same_however_it_was_saved() {
    let clean = "goal = \"Go\"\n[[task]]\nname = \"a\"\njob = \"\"\"\nOne\nTwo\"\"\"\nchecks = [\"true\"]\nmax_cost_usd = 2\n";
    let loose = "Goal = ' Go '\n\n[[Tasks]]\nName = 'A'\nJob = \"\"\"\nOne\nTwo\n\"\"\"\nChecks = 'true'\nmax-cost-usd = '$2.00'\n".replace('\n', "\r\n");
    assert_eq!(Written::read(Path::new("a"), &loose).unwrap(), Written::read(Path::new("a"), clean).unwrap());
}

#[test]
fn failures_keep_their_lines_longest() {
    let entry = |name: &str, is_completed| Entry {
        headline: name.into(),
        is_completed,
        is_latest: true,
        lines: vec![format!("{name} says so"); 20],
    };
    let text = page("Go", "Rest", &[entry("lost", false), entry("won", true)], 700);
    assert_eq!(["lost says", "won says"].map(|words| text.matches(words).count()), [20, 4]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(10), ..Default::default() })]

    #[test]
    fn a_list_is_ordered_unless_it_has_a_circle(edges in prop::collection::vec(prop::collection::vec(0..7_usize, 0..2), 7)) {
        let reaches = |from: usize| (0..7).fold(edges[from].clone(), |seen, _| seen.iter().flat_map(|at| edges[*at].iter().chain([at])).copied().collect());
        let has_circle = (0..7).any(|at| reaches(at).contains(&at));
        let list = List::of("", edges.iter().enumerate().map(|(at, after)| job(at, after)).collect());
        prop_assert_eq!(list.is_err(), has_circle);
        for jobs in list.iter().map(|list| &list.jobs) {
            prop_assert_eq!(jobs.len(), 7);
            prop_assert!(jobs.iter().enumerate().all(|(at, job)| job.after.iter().all(|name| jobs[..at].iter().any(|other| other.name == *name))));
        }
    }

    #[test]
    fn a_worker_returns_at_most_20_lines_and_none_of_its_words_breaks_the_handoff(
        lists in prop::array::uniform3(prop::collection::vec("x(<!-- jarvis:end wave -->|\n|```|# |[a-z]{0,90}){0,6}", 0..30)),
        room in 300..3_000_usize,
    ) {
        let account = json!({"tried": lists[0], "rejected": lists[1], "not_run": lists[2], "next": "Rest"});
        let claims = json!([{"id": "C1", "status": "unknown", "evidence": ""}]);
        let answer = json!({"summary": "So", "criteria": claims, "blocked_on": null, "lessons": [], "account": account});
        let plan = List::of("", vec![job(0, &[])]).unwrap().jobs[0].plan();
        let lines = Report::read(&answer.to_string(), &plan).unwrap().account.unwrap().lines();
        prop_assert!(lines.len() <= 20 && lines.iter().all(|line| !line.contains('\n')));
        for (label, list) in ["Tried", "Rejected", "Not run"].iter().zip(&lists) {
            prop_assert!(lines.iter().filter(|line| line.starts_with(label)).count() >= list.len().min(6));
        }
        let text = page("Go", "Rest", &[Entry { lines, is_latest: true, ..Entry::default() }], room);
        let once = rewritten("Mine\r\n", &text).unwrap();
        prop_assert!(text.len() <= room);
        prop_assert_eq!(others_text(&once), "Mine\r\n\r\n");
        prop_assert_eq!(rewritten(&once, &text).unwrap(), once);
    }
}
