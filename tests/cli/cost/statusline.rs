//! `jarvis statusline`.

use serde_json::json;
use testkit::{Home, Ran};

use super::{SHOP_LOG, call, write};
use crate::fixtures::{Session, home, shop};

fn line(home: &Home, input: impl ToString) -> String {
    let ran = Ran::of(&mut home.jarvis_command("", "statusline"), &input.to_string()).succeeded();
    ran.stdout + &ran.stderr
}

#[test]
fn it_shows_the_context_the_cost_the_limits_and_what_waits() {
    let home = shop();
    let usage = json!({"input_tokens": 500, "cache_creation_input_tokens": 1_500, "cache_read_input_tokens": 82_000, "output_tokens": 9_000});
    let input = json!({
        "session_id": "shop",
        "cost": {"total_cost_usd": 1.234},
        "context_window": {"context_window_size": 200_000, "current_usage": usage},
        "rate_limits": {"five_hour": {"used_percentage": 23.4}, "seven_day": {"used_percentage": 61}},
    });
    let calm = "context 84k (42%) · $1.23 · 5h 23% · week 61%";
    assert_eq!(line(&home, &input), format!("{calm}\n"));
    Session::started(&home, "shop").verdict("git reset --hard");
    home.jarvis("", "stop").succeeded();
    assert_eq!(
        line(&home, &input),
        format!("STOPPED (jarvis resume) · {calm} · 1 waiting (jarvis approve)\n")
    );
}

#[test]
fn an_older_clients_context_comes_from_its_log() {
    let home = home();
    write(&home, SHOP_LOG, &[call(1, "2025-01-01T00:00:00Z", "/shop")]);
    assert_eq!(line(&home, json!({"transcript_path": home.path(SHOP_LOG)})), "context 1.0M\n");
}

#[test]
fn what_cannot_be_read_is_left_out() {
    let home = home();
    for input in ["", "not JSON", "[1]", r#"{"cost": "much", "context_window": 3, "transcript_path": "."}"#] {
        assert_eq!(line(&home, input), "nothing waits\n", "{input}");
    }
    assert!(!home.path(".jarvis").exists());
}
