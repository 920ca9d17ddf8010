//! Connecting and disconnecting gives back the same bytes, however the file is laid out.

use jarvis_agents::Level::User;
use jarvis_model::Agent;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Map, Value, json};

use crate::fixture::{Home, group, user_file};

const GAPS: [&str; 10] =
    ["", "", " ", "\n", "\n  ", "\r\n\t", " \n\n    ", " /* ], é */ ", " // a, b }  \n", "//\r\n"];
/// The gaps before this one hold no comment.
const FIRST_COMMENT: usize = 7;

fn settings() -> impl Strategy<Value = Value> {
    let events =
        subsequence(vec!["SessionStart", "PreToolUse", "BeforeTool", "SessionEnd", "Unknown"], 0..=5);
    let hooks = (events, prop::collection::vec(0..3usize, 5)).prop_map(|(events, counts)| {
        let groups = |count| Value::from(vec![group("echo \"}],\" // é"); count]);
        Value::Object(events.into_iter().map(String::from).zip(counts.into_iter().map(groups)).collect())
    });
    (any::<bool>(), prop::option::of(hooks), any::<bool>()).prop_map(|(first, hooks, last)| {
        let members =
            [("env", first.then(|| json!({"hooks": 1.5}))), ("hooks", hooks), ("z", last.then(|| json!([])))];
        Value::Object(
            members
                .into_iter()
                .filter_map(|(key, value)| Some((key.to_owned(), value?)))
                .collect::<Map<_, _>>(),
        )
    })
}

/// Writes a value with a gap around every token.
fn lay_out(value: &Value, gap: &mut impl FnMut() -> &'static str) -> String {
    let (open, items, close): (_, Vec<_>, _) = match value {
        Value::Object(members) => {
            let member = |(key, value)| format!("\"{key}\"{}:{}", gap(), lay_out(value, gap));
            let members: Vec<_> = members.iter().map(member).collect();
            ("{", members.into_iter().map(|member| format!("{}{member}", gap())).collect(), "}")
        }
        Value::Array(items) => ("[", items.iter().map(|item| lay_out(item, gap)).collect(), "]"),
        scalar => return format!("{}{scalar}{}", gap(), gap()),
    };
    format!("{}{open}{}{}{close}{}", gap(), items.join(","), gap(), gap())
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_layout_comes_back_byte_for_byte(
        agent in select(Agent::ALL.to_vec()),
        value in settings(),
        gaps in prop::collection::vec(0..GAPS.len(), 1..40),
        mark in select(vec!["", "\u{feff}"]),
    ) {
        let allowed = if agent == Agent::Gemini { GAPS.len() } else { FIRST_COMMENT };
        let mut gaps = gaps.iter().cycle().map(|gap| GAPS[gap % allowed]);
        let text = format!("{mark}{}", lay_out(&value, &mut || gaps.next().unwrap()));
        let mut home = Home::new();
        home.write(user_file(agent), &text);
        home.connect(agent, &User);
        prop_assert!(!home.faults(agent, &User).iter().any(|code| ["missing-events", "edited-hooks"].contains(code)));
        home.hook.base = Some(home.path("another base"));
        home.connect(agent, &User);
        home.disconnect(agent, &User);
        prop_assert_eq!(home.read(user_file(agent)), text);
    }
}
