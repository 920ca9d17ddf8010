//! `jarvis cost`: its wiring and wording. The counting rules are tested in the `transcripts` crate.

mod statusline;

use std::time::{Duration, SystemTime};

use insta::assert_snapshot;
use serde_json::{Value, json};
use testkit::{Home, Ran};

use crate::fixtures::{add_health, each, home, shop};

const PRICES: &str = ".jarvis/config/prices.toml";
const SHOP_LOG: &str = ".claude/projects/-shop/alpha-1.jsonl";

/// Returns a call that costs $0.20.
fn call(id: u32, time: &str, folder: &str) -> Value {
    let usage = json!({"input_tokens": 0, "output_tokens": 20_000, "cache_read_input_tokens": 1_000_000});
    let message = json!({"id": id.to_string(), "model": "claude-haiku-4-5", "usage": usage});
    json!({"type": "assistant", "timestamp": time, "cwd": folder, "message": message})
}

fn write(home: &Home, log: &str, lines: &[Value]) {
    home.write(log, lines.iter().map(|line| format!("{line}\n")).collect::<String>());
}

fn write_rollout(home: &Home, folder: &str, time: &str, limits: &Value) {
    let usage = json!({"input_tokens": 80_000, "output_tokens": 10_000});
    let info = json!({"total_token_usage": usage, "last_token_usage": usage});
    let events = [
        ("session_meta", json!({"id": "beta", "cwd": "/blog"})),
        ("turn_context", json!({"model": "gpt-5"})),
        ("event_msg", json!({"type": "token_count", "info": info, "rate_limits": limits})),
    ];
    let lines = events.map(|(kind, payload)| json!({"timestamp": time, "type": kind, "payload": payload}));
    write(home, &format!("{folder}/sessions/rollout-beta.jsonl"), &lines);
}

/// Returns a home with no base, in which each of the three agents has worked.
fn worked() -> Home {
    let home = home();
    write(
        &home,
        SHOP_LOG,
        &[call(1, "2025-01-31T23:30:00Z", "/shop"), call(2, "2025-02-01T10:00:00Z", "/shop")],
    );
    let worktree = call(3, "2025-02-01T10:01:00Z", "/shop/.claude/worktrees/a");
    write(&home, ".claude/projects/-shop/alpha-1/subagents/agent-a.jsonl", &[worktree]);
    write_rollout(&home, ".codex", "2025-02-02T10:00:00Z", &Value::Null);
    let tokens = json!({"input": 100_000, "output": 28_000});
    let message = json!({"id": "m", "timestamp": "2025-02-02T11:00:00Z", "model": "gemini-2.5-flash", "tokens": tokens});
    write(&home, ".gemini/tmp/notes/chats/session-a.jsonl", &[json!({"sessionId": "alpha-2"}), message]);
    home
}

/// Returns a home with one session that has each costly habit.
fn wasteful() -> Home {
    let home = home();
    home.write("shop/CLAUDE.md", "Keep to the style.\n".repeat(1_000));
    let mut steps = vec![("Read", "big.rs", 30_000), ("Read", "manual.txt", 40_000)];
    steps.extend([("Bash", "gh run view", 50); 12]);
    steps.push(("Edit", "big.rs", 20));
    let numbered: Vec<_> = (0..45).map(|number| format!("cargo test case_{number}")).collect();
    steps.extend(numbered.iter().map(|command| ("Bash", command.as_str(), 3_000)));
    let (mut lines, mut read, mut written) = (Vec::new(), 0, 20_000);
    for (id, (tool, subject, tokens)) in (0..).zip(steps) {
        let time = format!("2025-02-01T{}:{id:02}:00Z", if id < 20 { 10 } else { 13 });
        if id == 20 {
            (read, written) = (0, read + written);
        }
        let mut line = call(id, &time, home.path("shop").to_str().unwrap());
        let input = json!({if tool == "Bash" { "command" } else { "file_path" }: subject});
        line["message"]["content"] =
            json!([{"type": "tool_use", "id": id.to_string(), "name": tool, "input": input}]);
        line["message"]["usage"] = json!({"output_tokens": 200, "cache_read_input_tokens": read, "cache_creation_input_tokens": written});
        let result =
            json!({"type": "tool_result", "tool_use_id": id.to_string(), "content": "four".repeat(tokens)});
        lines.extend([line, json!({"type": "user", "message": {"content": [result]}})]);
        (read, written) = (read + written, tokens);
    }
    write(&home, SHOP_LOG, &lines);
    home
}

fn calls_by(report: &Value, group: &str) -> String {
    let rows = report[format!("by_{group}")].as_array().unwrap().iter();
    rows.map(|row| format!("{} {}", row["name"].as_str().unwrap(), row["calls"]))
        .collect::<Vec<_>>()
        .join(", ")
}

#[test]
fn with_no_logs_it_says_where_it_looked_and_writes_nothing() {
    let home = home();
    assert_snapshot!(home.transcript("", "cost"), @r"
    exit 0
    No calls are logged under ~/.claude, ~/.config/claude, ~/.codex, ~/.gemini.
    ");
    assert_eq!(home.json("", "cost")["totals"]["calls"], 0);
    assert!(!home.path(".jarvis").exists());
}

#[test]
fn the_json_has_the_fixed_totals_and_every_grouping() {
    let report = worked().json("", "cost");
    let totals = json!({
        "calls": 5, "input": 180_000, "output": 98_000, "cache_read": 3_000_000,
        "cache_write_5m": 0, "cache_write_1h": 0, "usd": 0.9,
    });
    assert_eq!(report["totals"], totals);
    let groups = ["day", "month", "project", "session", "model", "role", "agent"];
    assert_snapshot!(groups.map(|group| calls_by(&report, group)).join("\n"), @r"
    2025-01-31 1, 2025-02-01 2, 2025-02-02 2
    2025-01 1, 2025-02 4
    /shop 3, /blog 1, notes 1
    alpha-1 3, beta 1, alpha-2 1
    claude-haiku-4-5 3, gpt-5 1, gemini-2.5-flash 1
    main 4, subagent 1
    claude 3, codex 1, gemini 1
    ");
    let results = &wasteful().json("", "cost")["tool_results"];
    let billed = ["count", "times_billed_mean", "times_billed_max"].map(|field| results[field].clone());
    assert_eq!(billed, [json!(60), json!(29.5), json!(59)]);
}

#[test]
fn each_grouping_is_a_table_and_a_csv() {
    let home = worked();
    assert_snapshot!(home.transcript("", "cost --by session"), @r"
    exit 0
    $0.90 for 5 calls in 3 sessions, from 2025-01-31 to 2025-02-02
    An estimate at API prices, not a subscription's bill.

    SESSION  CALLS  INPUT  OUTPUT  CACHE READ  CACHE WRITE   COST  PROJECT
    alpha-1      3      0     60k        3.0M            0  $0.60  /shop
    beta         1    80k     10k           0            0  $0.20  /blog
    alpha-2      1   100k     28k           0            0  $0.10  notes
    ");
    assert_snapshot!(home.transcript("", "cost --csv"), @r"
    exit 0
    day,calls,input,output,cache_read,cache_write_5m,cache_write_1h,usd,unpriced_calls
    2025-01-31,1,0,20000,1000000,0,0,0.200000,0
    2025-02-01,2,0,40000,2000000,0,0,0.400000,0
    2025-02-02,2,180000,38000,0,0,0,0.300000,0
    ");
    for group in ["day", "month", "project", "session", "model", "role", "agent"] {
        let report = home.json("", "cost");
        let csv = home.jarvis("", &format!("cost --csv --by {group}")).succeeded().stdout;
        let names: Vec<_> = csv.lines().map(|line| line.split(',').next().unwrap()).collect();
        assert_eq!((names[0], &names[1..]), (group, &each(&report[format!("by_{group}")], "name")[..]));
    }
}

#[test]
fn an_agent_a_time_and_a_session_narrow_the_calls() {
    let home = worked();
    let sessions = |options: &str| calls_by(&home.json("", &format!("cost {options}")), "session");
    assert_eq!(sessions("--agent Codex"), "beta 1");
    assert_eq!(sessions("--since 2025-02-01 --agent claude"), "alpha-1 2");
    assert_eq!(sessions("--since '2025-02-02 10:30'"), "alpha-2 1");
    assert_eq!([sessions("--session b"), sessions("--since 5h")], ["beta 1", ""]);
    let misuses = ["--session alpha", "--session gamma", "--since yesterday-ish"];
    assert_snapshot!(misuses.map(|options| home.transcript("", &format!("cost {options}"))).concat(), @r#"
    exit 2
    --- stderr
    error: 2 sessions' IDs start with `alpha`

    hint: give more of it, as in alpha-1 or alpha-2
    exit 1
    --- stderr
    error: no session's ID starts with `gamma`

    hint: `jarvis cost --by session` lists them
    exit 2
    --- stderr
    error: `yesterday-ish` is not a time

    hint: write it as in 2h, 7d, 2026-01-31 or "2026-01-31 14:00"
    "#);
    home.jarvis("", "cost --csv --json").exited(2);
}

#[test]
fn days_and_dates_are_in_the_users_zone() {
    let home = worked();
    let mut command = home.jarvis_command("", "cost --json --agent claude --since 2025-02-01");
    assert_eq!(calls_by(&Ran::of(command.env("TZ", "EET-2"), "").json(), "day"), "2025-02-01 3");
}

#[test]
fn logs_are_found_where_the_agents_put_them() {
    let home = worked();
    write(&home, ".config/claude/projects/-a/second.jsonl", &[call(8, "2025-01-01T00:00:00Z", "/a")]);
    assert_eq!(calls_by(&home.json("", "cost --agent claude"), "session"), "alpha-1 3, second 1");
    write(&home, "moved/projects/-a/moved.jsonl", &[call(9, "2025-01-01T00:00:00Z", "/a")]);
    let mut command = home.jarvis_command("", "cost --json");
    command.env("CLAUDE_CONFIG_DIR", home.path("moved")).env("CODEX_HOME", home.path("empty"));
    assert_eq!(calls_by(&Ran::of(&mut command, "").json(), "session"), "moved 1, alpha-2 1");
}

#[test]
fn the_first_screen_ends_with_what_would_have_saved_most() {
    assert_snapshot!(wasteful().transcript("", "cost"), @r"
    exit 0
    $1.26 for 60 calls in 1 session, on 2025-02-01
    An estimate at API prices, not a subscription's bill.

    Re-reading the context   8.0M tokens       $0.80   63%  █████████████
    Writing the cache        325k tokens       $0.41   32%  ██████
    Output                    12k tokens       $0.06    5%  █

    Models    claude-haiku-4-5 $1.26
    Context   60 tool results, each billed 29.5 times on average and 59 at most

    Costliest results
     COST  TOKENS  BILLED  WHAT
    $0.32     40k     58x  Read ~/shop/manual.txt
    $0.25     30k     59x  Read ~/shop/big.rs
    $0.02    3.0k     44x  Bash cargo test case_0

    note: --profile shows every cause, --session ID one session, and --by day a table.

    What would have saved most (estimates, which overlap)
         $0.22  17%  Hand off to a fresh session at 150,000 tokens (1 time)
         $0.20  16%  Send large reads to a sub-agent (1 read)
         $0.11   9%  Wait in one command instead of polling (1 loop)
    ");
}

#[test]
fn the_profile_names_every_cause() {
    assert_snapshot!(wasteful().transcript("", "cost --profile"), @r"
    exit 0
    $1.26 for 60 calls in 1 session, on 2025-02-01
    An estimate at API prices, not a subscription's bill.

    Re-reading the context   8.0M tokens       $0.80   63%  █████████████
    Writing the cache        325k tokens       $0.41   32%  ██████
    Output                    12k tokens       $0.06    5%  █

    Models    claude-haiku-4-5 $1.26
    Context   60 tool results, each billed 29.5 times on average and 59 at most

    Context of session alpha-1, with 0 compactions
     223k ┤                                                  ▁▂▂▃▄▅▆▇██
          │                                         ▁▂▃▄▄▅▆▇███████████
          │                                ▁▂▃▄▅▆▆▇████████████████████
          │                      ▁▁▂▃▄▅▆▇▇█████████████████████████████
     111k ┤  ▂▂▂▂▂▂▂▂▂▃▃▃▃▃▃▄▅▆▇███████████████████████████████████████
          │  ██████████████████████████████████████████████████████████
          │ ▇██████████████████████████████████████████████████████████
          │▆███████████████████████████████████████████████████████████
        0 └────────────────────────────────────────────────────────────
           call 1                                                 to 60

    Context at the first call
    START          COUNT  MEDIAN  LARGEST
    fresh session      1  20,000   20,000

    Costliest results
     COST  TOKENS  BILLED  WHAT
    $0.32     40k     58x  Read ~/shop/manual.txt
    $0.25     30k     59x  Read ~/shop/big.rs
    $0.02    3.0k     44x  Bash cargo test case_0
    $0.02    3.0k     43x  Bash cargo test case_1
    $0.02    3.0k     42x  Bash cargo test case_2

    Costliest files
     COST  TOKENS  BILLED  WHAT
    $0.32     40k     58x  ~/shop/manual.txt
    $0.25     30k     52x  ~/shop/big.rs (2 results)

    Costliest commands
      COST  TOKENS  BILLED  WHAT
     $0.46    135k     22x  cargo test (45 results)
    <$0.01     600     52x  gh run (12 results)

    Costliest tools
      COST  TOKENS  BILLED  WHAT
     $0.57     70k     59x  Read (2 results)
     $0.47    136k     29x  Bash (57 results)
    <$0.01      20     45x  Edit

    Instruction files, at today's size
     COST  TOKENS  BILLED  WHAT
    $0.04    4.5k     60x  ~/shop/CLAUDE.md

    Caches rewritten after a pause: 1, costing $0.12 extra
    EXTRA  TOKENS  CALLS  SESSION  WHAT
    $0.12    103k      1  alpha-1  a pause of 3 hours

    Polling loops: 1, costing $0.11 extra
    EXTRA  TOKENS  CALLS  SESSION  WHAT
    $0.11    993k     11  alpha-1  Bash gh run view

    Large reads that could have come later: 1, costing $0.04 extra
    EXTRA  TOKENS  CALLS  SESSION  WHAT
    $0.04     30k     13  alpha-1  Read ~/shop/big.rs

    Large reads that could have gone to a sub-agent: 1, costing $0.20 extra
    EXTRA  TOKENS  CALLS  SESSION  WHAT
    $0.20     40k     58  alpha-1  Read ~/shop/manual.txt

    What would have saved most (estimates, which overlap)
         $0.22  17%  Hand off to a fresh session at 150,000 tokens (1 time)
         $0.20  16%  Send large reads to a sub-agent (1 read)
         $0.11   9%  Wait in one command instead of polling (1 loop)
         $0.06   5%  Hand off before a break that outlasts the cache (1 time)
         $0.04   3%  Read a large file just before editing it (1 read)
         $0.02   1%  Halve ~/shop/CLAUDE.md (4,524 tokens); see `jarvis import --slim`
    ");
}

#[test]
fn a_subscriber_sees_five_hours_the_week_and_the_logged_limits() {
    let home = home();
    let ago = |hours: u64| {
        jiff::Timestamp::try_from(SystemTime::now() - Duration::from_secs(hours * 3_600)).unwrap().to_string()
    };
    write(
        &home,
        SHOP_LOG,
        &[call(1, &ago(200), "/shop"), call(2, &ago(6), "/shop"), call(3, &ago(1), "/shop")],
    );
    let window = |percent, minutes, resets: u64| json!({"used_percent": percent, "window_minutes": minutes, "resets_at": resets});
    let limits = json!({"primary": window(91, 300, 1), "secondary": window(42, 10_080, 7_258_118_400)});
    let seen = ago(7);
    write_rollout(&home, ".codex", &seen, &limits);
    let shown = home.jarvis("", "cost").succeeded().stdout.replace(&seen[..16].replace('T', " "), "[SEEN]");
    let recent = shown.split("\n\n").find(|part| part.contains("last 5 hours")).unwrap();
    assert_snapshot!(recent, @r"
    Claude Code: $0.20 (1 call) in the last 5 hours, $0.40 (2 calls) in the last 7 days
    Codex: 0 calls in the last 5 hours, $0.20 (1 call) in the last 7 days
      42% of the weekly limit at [SEEN], resets 2200-01-01 00:00
    ");
}

#[test]
fn an_unknown_model_is_named_until_it_is_given_a_price() {
    let home = home();
    let mut novel = call(2, "2025-01-01T00:00:00Z", "/shop");
    novel["message"]["model"] = "claude-haiku-9".into();
    write(&home, SHOP_LOG, &[call(1, "2025-01-01T00:00:00Z", "/shop"), novel]);
    assert_snapshot!(home.transcript("", "cost --by model") + &home.transcript("", "cost --by model --csv"), @r"
    exit 0
    At least $0.20 for 2 calls in 1 session, on 2025-01-01
    An estimate at API prices, not a subscription's bill.

    MODEL             CALLS  INPUT  OUTPUT  CACHE READ  CACHE WRITE      COST
    claude-haiku-4-5      1      0     20k        1.0M            0     $0.20
    claude-haiku-9        1      0     20k        1.0M            0  unpriced
    note: The total is partial. Unpriced: claude-haiku-9 (1 call). Add prices to ~/.jarvis/config/prices.toml.
    exit 0
    model,calls,input,output,cache_read,cache_write_5m,cache_write_1h,usd,unpriced_calls
    claude-haiku-4-5,1,0,20000,1000000,0,0,0.200000,0
    claude-haiku-9,1,0,20000,1000000,0,0,,1
    --- stderr
    warning: The total is partial. Unpriced: claude-haiku-9 (1 call). Add prices to ~/.jarvis/config/prices.toml.
    ");
    home.write(PRICES, "[models]\nclaude-haiku-9 = { input = 10, output = 50 }\nclaude-haiku-4-5 = { input = 0, output = 0 }");
    let report = home.json("", "cost");
    assert_eq!((&report["totals"]["usd"], &report["partial"]), (&json!(2.0), &json!(false)));
}

#[test]
fn a_slip_in_the_prices_is_named_with_its_line_and_cure() {
    let home = worked();
    let shown = |prices: &str| {
        home.write(PRICES, prices);
        home.transcript("", "cost --csv --agent codex")
    };
    let slips = [
        "[models.gpt-5]\ninput = 1\noutput = \"1,5\"\n",
        "[models.gpt-5]\ninput = 1\noutput = 2\ncache_reed = 3",
    ];
    assert_snapshot!(slips.map(shown).concat(), @r"
    exit 1
    --- stderr
    error: [HOME]/.jarvis/config/prices.toml:3: this is not a number from 0 to 1,000,000

    hint: write it with a point, as in 2.5
    exit 0
    day,calls,input,output,cache_read,cache_write_5m,cache_write_1h,usd,unpriced_calls
    2025-02-02,1,80000,10000,0,0,0,0.100000,0
    --- stderr
    warning: [HOME]/.jarvis/config/prices.toml:4: `cache_reed` means nothing here; write `cache_read`, if that is what you meant
    ");
}

#[test]
fn bad_lines_are_counted_and_deleted_logs_still_count() {
    let home = worked();
    home.write(SHOP_LOG, home.read(SHOP_LOG) + "not JSON\n{\"type\":");
    let before = home.json("", "cost");
    assert_eq!(before["bad_lines"], 2);
    assert!(
        home.jarvis("", "cost").stdout.contains("Skipped 2 bad or unfinished lines, as in alpha-1.jsonl.")
    );
    [".claude", ".codex", ".gemini"]
        .iter()
        .for_each(|name| std::fs::remove_dir_all(home.path(name)).unwrap());
    assert_eq!(home.json("", "cost")["by_session"], before["by_session"]);
    assert!(home.jarvis("", "cost").stdout.contains("Counted from history: 4 deleted logs."));
}

#[test]
fn a_logs_text_stays_text_in_a_spreadsheet_and_a_terminal() {
    let home = home();
    let folders = ["=1+1", "@SUM(A1)", "\t+1", "a;-1", "a,\"b\"\nc", "\u{1b}[2Jx"];
    let lines: Vec<_> =
        (0..).zip(folders).map(|(id, folder)| call(id, "2025-01-01T00:00:00Z", folder)).collect();
    write(&home, SHOP_LOG, &lines);
    let csv = home.jarvis("", "cost --csv --by project").succeeded().stdout;
    let names: Vec<_> = csv.lines().skip(1).map(|line| line.split(",1,0,").next().unwrap()).collect();
    assert_eq!(names, [r"\u{1b}[2Jx", "' +1", "'=1+1", "'@SUM(A1)", r#""a,""b"" c""#, "a;'-1"]);
    write(
        &home,
        SHOP_LOG,
        &[call(1, "2025-01-01T00:00:00Z", "/a"), call(2, "2025-01-01T00:00:00Z", "\u{1b}[2J\nb")],
    );
    for options in ["", "--by project"] {
        let shown = home.jarvis("", &format!("cost {options}")).succeeded().stdout;
        assert!(shown.contains(r"\u{1b}[2J b"), "{shown}");
    }
}

#[test]
fn a_registered_project_goes_by_its_id_and_a_personal_one_has_no_name_elsewhere() {
    let home = shop();
    add_health(&home);
    let made_in = |(id, folder)| call(id, "2025-01-01T00:00:00Z", home.path(folder).to_str().unwrap());
    write(&home, SHOP_LOG, &[(1, "shop/web"), (2, "shop/web/src"), (3, "health")].map(made_in));
    assert_eq!(calls_by(&home.json("shop", "cost"), "project"), "web 2, (private) 1");
    assert_eq!(calls_by(&home.json("health", "cost"), "project"), "web 2, health 1");
}
