//! Routing, as `jarvis context` shows it.

use insta::assert_snapshot;

use crate::fixtures::{add_health, context_ids, rule, shop};

#[test]
fn a_path_gets_its_chain_with_the_override_in_place_of_its_target() {
    let home = shop();
    for (arguments, ids) in [
        ("", "CORE-001 SHOP-001 SHOP-002"),
        ("api/main.rs", "CORE-001 SHOP-001 SHOP-002 API-001"),
        ("web/src/new.ts", "CORE-001 SHOP-001 WEB-001 WEB-002"),
        ("web/ui", "CORE-001 SHOP-001 UI-001 WEB-001 WEB-002"),
        ("--topic Release", "CORE-001 REL-001 SHOP-001 SHOP-002"),
        ("ui/a.tsx --project web", "CORE-001 SHOP-001 UI-001 WEB-001 WEB-002"),
        ("web/ui/a.tsx --project web", "CORE-001 SHOP-001 UI-001 WEB-001 WEB-002"),
        ("..", "CORE-001"),
    ] {
        assert_eq!(context_ids(&home, "shop", arguments), ids, "{arguments}");
    }
}

#[test]
fn each_rule_comes_with_its_source_its_reason_and_its_tokens() {
    let home = shop();
    home.write(".jarvis/core/rules/core.md", "Be \u{1b}[2Jbrief.\n");
    home.write(".jarvis/projects/shop/rules/shop.md", "### SHOP-002: Old\n");
    home.write(
        ".jarvis/projects/web/rules/web.md",
        "---\npaths: '*.ts'\n---\n### WEB-002 - New\n* **Overrides:** SHOP-002\n",
    );
    assert_snapshot!(home.transcript("shop", "context web/a.ts"), @r"
    exit 0
    ~/shop/web/a.ts is in the project web (core > shop > web)

    Be \u{1b}[2Jbrief.
    [guidance from ~/.jarvis/core/rules/core.md:1; whole scope; 4 tokens]

    ### WEB-002: New
    - Overrides: SHOP-002
    [from web, ~/.jarvis/projects/web/rules/web.md:4; path *.ts; overrides SHOP-002; 10 tokens]

    1 rule, about 14 tokens in full. A session that starts here is sent 457 bytes.
    Topics, for --topic: release.
    ");
}

#[test]
fn depth_alone_replaces_nothing_and_an_override_holds_only_where_it_is_routed() {
    let home = shop();
    let ui = "---\npaths: ui/**\n---\n".to_owned() + &rule("UI-001", "- Overrides: WEB-002");
    home.write(".jarvis/projects/web/rules/ui.md", ui + &rule("SHOP-001", ""));
    home.write(".jarvis/core/rules/core.md", rule("CORE-001", "- Overrides: WEB-001"));
    assert_eq!(context_ids(&home, "shop/web", "ui/a"), "CORE-001 SHOP-001 UI-001 SHOP-001 WEB-001");
    assert_eq!(context_ids(&home, "shop/web", "src/a"), "CORE-001 SHOP-001 WEB-001 WEB-002");
}

#[test]
fn an_include_brings_one_document_and_never_a_personal_one() {
    let home = shop();
    add_health(&home);
    home.write(".jarvis/projects/api/rules/errors.md", rule("ERR-001", ""));
    let card = ".jarvis/projects/web/scope.toml";
    home.write(
        card,
        home.read(card) + "includes = [\"api/rules/errors.md\", \"shop:shop\", \"health:health.md\"]\n",
    );
    assert_eq!(context_ids(&home, "shop/web", ""), "CORE-001 SHOP-001 ERR-001 WEB-001 WEB-002");
    assert_eq!(context_ids(&home, "health", ""), "CORE-001 HEALTH-001");
}

#[test]
fn rules_may_live_in_the_repository_or_at_another_address() {
    let home = shop();
    home.write("shop/api/.jarvis/rules/team.md", rule("TEAM-001", ""));
    home.write("vault/api/far.md", rule("FAR-001", ""));
    let card = ".jarvis/projects/api/scope.toml";
    home.write(card, home.read(card) + "[sections]\nrules = \"~/vault/api\"\n");
    assert_eq!(context_ids(&home, "shop/api", ""), "CORE-001 SHOP-001 SHOP-002 API-001 TEAM-001 FAR-001");

    home.git("shop", "worktree add --quiet ../branch");
    home.write("branch/api/.jarvis/rules/team.md", rule("TEAM-002", ""));
    assert_eq!(context_ids(&home, "branch/api", ""), "CORE-001 SHOP-001 SHOP-002 API-001 TEAM-002 FAR-001");

    home.write("branch/api/.jarvis/scope.toml", "format = 2\n");
    assert_eq!(context_ids(&home, "branch/api", ""), "CORE-001 SHOP-001 SHOP-002 API-001 FAR-001");
}

#[test]
fn a_repository_cannot_link_to_the_users_files() {
    let home = shop();
    home.write("diary/secret.md", rule("SECRET-001", ""));
    home.write("shop/docs/shared.md", rule("DOC-001", ""));
    home.link("diary/secret.md", "shop/.jarvis/rules/file.md");
    home.link("diary", "shop/.jarvis/rules/folder");
    home.link("shop/docs/shared.md", "shop/.jarvis/rules/own.md");
    assert_eq!(context_ids(&home, "shop", ""), "CORE-001 SHOP-001 SHOP-002 DOC-001");
}
