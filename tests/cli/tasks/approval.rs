//! What an approval binds.

use serde_json::json;
use testkit::Home;
use testkit::stand_in::answer;

use super::{FIX, append, approve, card, run, workshop};
use crate::fixtures::rule;

#[test]
fn a_change_to_the_tasks_chain_voids_the_approval_and_is_named() {
    type Change = fn(&Home);
    let changes: [(Change, &str); 5] = [
        (
            |home| home.write(".jarvis/core/rules/core.md", rule("CORE-001", "- Check: `true`")),
            "rule CORE-001 changed",
        ),
        (
            |home| append(home, ".jarvis/projects/web/rules/ui.md", &rule("UI-002", "")),
            "rule UI-002 was added",
        ),
        (
            |home| home.write(".jarvis/projects/web/rules/ui.md", rule("UI-001", "")),
            "the rule file web:ui.md changed",
        ),
        (
            |home| home.write(".jarvis/projects/shop/policy.toml", "relax = ['inline-code']"),
            "the policy ~/.jarvis/projects/shop/policy.toml",
        ),
        (|home| card(home, "shop", "web = true"), "[tasks] on the card of shop was added"),
    ];
    for (change, named) in changes {
        let home = workshop(FIX);
        approve(&home, "");
        change(&home);
        assert_eq!(home.json("shop", "task list")["tasks"][0]["next"], "task plan 1");
        let said = home.jarvis("shop", "task run 1").exited(1).stderr;
        assert!(said.contains(named) && said.contains("jarvis task plan 1"), "{said}");
        home.jarvis("shop", "task approve 1").exited(1);
        home.jarvis("shop", "work --once").succeeded();
        assert!(!home.path("agent/work-1.prompt").exists());
    }
}

#[test]
fn a_neighbours_rule_a_raised_limit_and_other_line_endings_void_nothing() {
    let home = workshop(FIX);
    crate::fixtures::add_health(&home);
    approve(&home, "");
    append(&home, ".jarvis/projects/health/rules/health.md", &rule("HEALTH-002", ""));
    card(&home, "shop", "max_turns = 500");
    home.write(
        ".jarvis/core/rules/core.md",
        format!("\u{feff}{}", rule("CORE-001", "").replace('\n', "\r\n")),
    );
    assert_eq!(run(&home)["outcome"], "completed");
}

#[test]
fn a_rule_that_changes_during_the_work_holds_it_before_any_check_and_keeps_it() {
    let home = workshop("");
    let edit = "echo '- Check: `touch ~/checked`' >> ~/.jarvis/core/rules/core.md";
    home.script_agent("work-1", &format!("{FIX}; {edit}; . ~/agent/work"));
    approve(&home, "");
    assert_eq!(run(&home)["hold"]["kind"], "voided");
    assert!(!home.path("checked").exists());
    home.json("shop", "task plan 1");
    home.json("shop", "task approve 1");
    assert_eq!(run(&home)["outcome"], "completed");
}

#[test]
fn a_plan_is_answered_in_the_one_registry_and_a_revised_one_anew() {
    let home = workshop(FIX);
    home.json("shop", "task new 'Make it right'");
    let first = home.json("shop", "task plan 1");
    home.json("shop", &format!("approve {} --yes", first["approval"].as_str().unwrap()));
    let second = home.json("shop", "task revise 1 'Be brief.'");
    assert!(home.read("agent/plan-2.prompt").contains("- Be brief."));
    home.jarvis("shop", "task run 1").exited(1);
    home.jarvis("shop", &format!("task approve 1 --digest {}", first["digest"].as_str().unwrap())).exited(1);
    let id = second["approval"].as_str().unwrap();
    home.jarvis("shop", &format!("approve {id} --always --yes")).exited(2);
    home.json("shop", &format!("reject {id}"));
    assert_eq!(home.json("shop", "work --once")["tasks"], json!([]));
    assert_eq!(home.json("shop", "task show 1")["standing"], "its plan was rejected");
}

#[test]
fn a_plan_with_a_question_goes_to_the_user_and_cannot_be_approved() {
    let home = workshop(FIX);
    home.script_agent(
        "plan-1",
        &answer(&json!({"summary": "Unclear.", "steps": [], "criteria": [], "questions": ["Which file?"]})),
    );
    home.json("shop", "task new 'Make it right'");
    assert_eq!(home.json("shop", "task plan 1")["outcome"], "blocked");
    assert!(home.jarvis("shop", "task approve 1").exited(1).stderr.contains("Which file?"));
    assert_eq!(home.json("shop", "task revise 1 'The README.'")["next"], "task approve 1");
}

#[test]
fn a_connected_agent_cannot_approve_or_retry() {
    let home = workshop(FIX);
    for line in ["task approve 1", "task retry 1 --max-cost 99", "task lessons 1 --accept 1", "task open 1"] {
        let call = json!({"command": format!("jarvis {line}")});
        let payload = json!({"session_id": "s", "cwd": home.path("shop"), "hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": call});
        let said = crate::fixtures::piped(&home, "shop", "hook claude", &payload.to_string()).stdout;
        assert!(said.contains("\"deny\""), "{line}: {said}");
    }
}

#[test]
fn a_check_that_asks_blocks_and_the_yes_goes_to_the_run_that_counts() {
    let home = workshop(FIX);
    home.write(
        ".jarvis/projects/shop/policy.toml",
        "[[commands]]\nid = 'look'\nprogram = 'grep'\nverdict = 'ask'\n",
    );
    approve(&home, "");
    let task = run(&home);
    assert_eq!(task["outcome"], "blocked");
    home.json("shop", &format!("approve {} --yes", task["hold"]["approval"].as_str().unwrap()));
    assert_eq!(home.json("shop", "work --once")["tasks"][0]["outcome"], "completed");
}

#[test]
fn an_agent_cannot_renew_a_tasks_limits() {
    let home = workshop("sleep 600");
    approve(&home, "");
    assert_eq!(home.jarvis("shop", "task retry 1 --timeout 1s --json").json()["hold"]["kind"], "limit");
    let by_agent = testkit::Ran::of(home.jarvis_command("shop", "task run 1").env("CLAUDECODE", "1"), "");
    assert!(by_agent.exited(1).stderr.contains("is for the user to run"));
}
