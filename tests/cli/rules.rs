//! `jarvis rule`.

use serde_json::json;

use crate::fixtures::{Session, add_health, context_ids, each, rule, shop};

#[test]
fn a_rule_reads_back_as_it_was_given() {
    let home = shop();
    let line = "rule add db-001 --title 'Name: it' --invariant 'one\n- Check: two' --check 'echo `date`\ntrue' \
                --paths '*.{sql,ddl}' --paths '!old/**' --topic migrate --word schema";
    let added = home.json("shop/api", line);
    assert_eq!(
        ["id", "scope", "title", "invariant", "check", "paths", "topics"].map(|field| added[field].clone()),
        [
            json!("DB-001"),
            json!("api"),
            json!("Name: it"),
            json!("one - Check: two"),
            json!("echo `date`\ntrue"),
            json!(["*.{sql,ddl}", "!old/**"]),
            json!(["migrate"])
        ]
    );
    assert_eq!(home.json("shop/api", line)["saved"]["files"], json!([]));
    assert!(context_ids(&home, "shop/api", "a.sql").ends_with("API-001 DB-001"));
}

#[test]
fn an_override_replaces_its_target_where_it_says() {
    let home = shop();
    assert_eq!(
        home.json("shop/api", "rule override SHOP-001 --paths 'v2/**' --invariant x")["id"],
        "API-SHOP-001"
    );
    assert_eq!(context_ids(&home, "shop/api", "v2/a"), "CORE-001 SHOP-002 API-SHOP-001 API-001");
    assert_eq!(context_ids(&home, "shop/api", "v1/a"), "CORE-001 SHOP-001 SHOP-002 API-001");
    assert_eq!(home.json("", "rule show shop-001")["overridden_by"], json!(["API-SHOP-001"]));
}

#[test]
fn a_rule_that_would_break_the_base_is_refused() {
    let home = shop();
    for (line, cause) in [
        ("rule add API-001 --invariant x", "already a rule API-001"),
        ("rule add ../x --invariant x", "cannot be a rule's ID"),
        ("rule add NEW-001 --invariant x --paths '[a'", "`paths` cannot be read"),
        ("rule override API-001 --invariant x", "not in the chain of `web`"),
        ("rule override WEB-001 --invariant x", "would replace it everywhere"),
        ("rule remove SHOP-002", "overridden by WEB-002"),
        ("rule show NOPE-001", "there is no rule"),
    ] {
        assert!(home.jarvis("shop/web", line).exited(1).stderr.contains(cause), "{line}");
    }
    assert_eq!(home.git(".jarvis", "status --porcelain"), "");
}

#[test]
fn removing_a_rule_keeps_every_other_byte() {
    let home = shop();
    let windows = |text: &str| text.replace('\n', "\r\n");
    let (before, after) = (windows("\u{feff}---\npaths: a\n---\nIntro.\n\n"), windows("## Later\ntext\n"));
    home.write(".jarvis/core/rules/core.md", format!("{before}{}{after}", windows(&rule("CORE-001", ""))));
    home.jarvis("", "rule remove core-001").succeeded();
    assert_eq!(home.read(".jarvis/core/rules/core.md"), before + &after);
    home.jarvis("", "rule remove API-001").succeeded();
    assert!(!home.path(".jarvis/projects/api/rules").exists());
}

#[test]
fn new_rules_go_where_the_card_keeps_them() {
    let home = shop();
    let card = ".jarvis/projects/shop/scope.toml";
    home.write(card, home.read(card) + "sections.rules = \"repo\"\n");
    assert_eq!(home.json("shop", "rule add TEAM-001 --invariant x")["origin"], "repository");
    assert_eq!(
        home.git("shop", "status --porcelain -uall"),
        "?? .jarvis/rules/team-001.md\n?? .jarvis/scope.toml"
    );
}

#[test]
fn personal_rules_are_listed_and_shown_only_in_their_scope_or_by_name() {
    let home = shop();
    add_health(&home);
    let listed = |folder, line| each(&home.json(folder, line)["rules"], "id").join(" ");
    assert_eq!(listed("shop/api", "rule list"), "CORE-001 REL-001 SHOP-001 SHOP-002 API-001");
    assert!(!listed("shop", "rule list --all").contains("HEALTH"));
    assert_eq!(listed("shop", "rule list --project health"), "CORE-001 HEALTH-001");
    home.jarvis("shop", "rule show HEALTH-001").exited(1);
    home.jarvis("health", "rule show HEALTH-001").succeeded();
}

#[test]
fn a_slip_in_its_card_does_not_publish_a_personal_scope() {
    let home = shop();
    home.write(".jarvis/projects/health/rules/health.md", rule("HEALTH-001", ""));
    for card in ["personal = True", "personnal = true", "personal = 1"] {
        home.write(".jarvis/projects/health/scope.toml", card);
        home.jarvis("shop", "rule show HEALTH-001").exited(1);
    }
}

#[test]
fn the_log_keeps_personal_work_apart() {
    let home = shop();
    add_health(&home);
    home.jarvis("shop", "rule add PILL-001 --project health --invariant secret").succeeded();
    Session::started(&home, "health").shell("PreToolUse", "cat secret");
    assert!(!home.jarvis("shop", "log --all").succeeded().stdout.contains("secret"));
    assert!(home.jarvis("shop", "log --all --project health").succeeded().stdout.contains("cat secret"));
}
