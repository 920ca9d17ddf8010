//! What each call is priced at.

use jarvis_transcripts::Prices;
use serde_json::{Value, json};

use crate::fixtures::*;

const TIERED: &str = "
[[models.plain]]
input = 1
output = 10
fast = 3
long = { above = 1000, input = 2, output = 30 }

[[models.plain]]
from = 2026-06-02
input = 4
output = 10
long = { above = 5000, input = 8, output = 30 }
";

fn cost(prices: &str, lines: &[Value]) -> i64 {
    micros(Logs::new().write_bytes("prices.toml", prices).write(LOG, lines).report().totals.usd)
}

fn of_model(id: usize, model: &str) -> Value {
    reply(id).with(json!({"message": {"model": model}}))
}

#[test]
fn one_calls_whole_prompt_chooses_the_tier_for_all_its_tokens() {
    let call = |id, read: u64| reply(id).with(usage(json!({"cache_read_input_tokens": read})));
    assert_eq!(cost(TIERED, &[call(1, 900), call(2, 900)]), 2 * (100 + 90 + 100));
    assert_eq!(cost(TIERED, &[call(1, 1_000)]), 200 + 200 + 300);
    assert_eq!(cost(TIERED, &[call(1, 1_000).with(at(24 * 60))]), 400 + 400 + 100);
}

#[test]
fn each_of_the_five_rates_is_its_own() {
    let prices =
        "models.plain = { input = 1, output = 2, cache_read = 3, cache_write_5m = 5, cache_write_1h = 7 }";
    let split = usage(json!({"input_tokens": 1, "cache_creation": {"ephemeral_1h_input_tokens": 10_000}}));
    assert_eq!(cost(prices, &[reply(1).with(cached(100, 11_000)).with(split)]), 75_321);
}

#[test]
fn fast_mode_us_inference_and_searches_cost_extra() {
    let extras = [
        json!({"speed": "standard", "inference_geo": "global"}),
        json!({"speed": "fast"}),
        json!({"inference_geo": "us"}),
        json!({"server_tool_use": {"web_search_requests": 2}}),
    ];
    assert_eq!(extras.map(|extra| cost(TIERED, &[reply(1).with(usage(extra))])), [200, 600, 220, 20_200]);
    let unknown = report_on(&[reply(1).with(usage(json!({"speed": "fast"})))]);
    assert_eq!(calls(&unknown.unpriced), [("plain (fast)", 1)]);
}

#[test]
fn a_name_matches_exactly_once_its_provider_and_date_are_dropped() {
    let same =
        ["plain-20260131", "plain-2026-01-31", "vendor/plain", "us.anthropic.plain-20260131-v1:0", "plain@1"];
    let others = ["plain-2", "plain-mini", "plain-v2", "plainer", "un-plain"];
    let lines: Vec<_> = same.iter().chain(&others).enumerate().map(|(id, name)| of_model(id, name)).collect();
    let report = report_on(&lines);
    assert_eq!(calls(&report.unpriced), others.map(|name| (name, 1)));
    assert_eq!((micros(report.totals.usd), report.totals.tokens.input, report.partial), (1_000, 1_000, true));
    assert!(report.unpriced.iter().all(|row| row.usd.is_none()));
}

#[test]
fn a_retired_model_keeps_its_price_and_an_override_wins_from_its_date() {
    let retired = [of_model(1, "claude-3-opus-20240229"), of_model(2, "claude-3-opus").with(at(24 * 60))];
    assert_eq!(cost("", &retired), 2 * (1_500 + 750));
    assert_eq!(
        cost("models.claude-3-opus = { from = 2026-06-02, input = 1, output = 1 }", &retired),
        2_250 + 110
    );
}

#[test]
fn a_slip_in_the_prices_is_an_error_on_its_line() {
    let slips = [
        ("[models.a]\ninput = 1\n", 1, "has no `output`"),
        ("[models.a]\ninput = 1\noutput = -2\n", 3, "not a number"),
        ("[models.a]\ninput = \"1,5\"\noutput = 2\n", 2, "not a number"),
        ("[models.a]\ninput = 1\noutput = 2\nfrom = \"01/02/2026\"\n", 4, "not a date"),
        ("\n[models.gpt-5.1]\ninput = 1\noutput = 2\n", 2, "a dot"),
        ("[models.a]\ninput = 1\noutput = 2\nlong = { input = 2, output = 3 }\n", 4, "where it starts"),
    ];
    for (text, line, words) in slips {
        let logs = Logs::new();
        let problems = Prices::load(&logs.write_bytes("prices.toml", text).path("prices.toml")).1;
        let [problem] = &problems[..] else { panic!("{text}: {problems:?}") };
        let shown = problem.to_string();
        assert!(shown.contains(&format!("prices.toml:{line}:")) && shown.contains(words), "{shown}");
        assert!(problem.is_error(), "{shown}");
    }
}
