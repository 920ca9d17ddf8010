//! `jarvis lint`.

use insta::assert_snapshot;
use testkit::Home;

use crate::fixtures::{rule, shop};

/// Returns each problem as `severity code file:line`.
fn problems(home: &Home) -> Vec<String> {
    let linted = home.jarvis("", "lint --json").json();
    let describe = |problem: &serde_json::Value| {
        let file = problem["file"].as_str().unwrap().rsplit_once(".jarvis/").unwrap().1;
        format!("{} {} {file}:{}", problem["severity"], problem["code"], problem["line"]).replace('"', "")
    };
    linted["problems"].as_array().unwrap().iter().map(describe).collect()
}

#[test]
fn every_error_has_its_file_and_line() {
    let home = shop();
    assert_eq!(problems(&home), [""; 0]);
    home.write(".jarvis/projects/a/scope.toml", "\nparent_id = \"b\"");
    home.write(".jarvis/projects/b/scope.toml", "parent_id = \"a\"");
    home.write(
        ".jarvis/projects/c/scope.toml",
        "parent_id = \"gone\"\nincludes = [\n\"web:nope.md\",\n\"gone:a.md\"]",
    );
    home.write(".jarvis/projects/d/scope.toml", "id = \"web\"");
    home.write(".jarvis/projects/e/scope.toml", "\n\nid = web");
    home.write(
        ".jarvis/projects/api/rules/z.md",
        rule("API-001", "") + &rule("API-002", "- Overrides: WEB-001"),
    );
    home.write(
        ".jarvis/core/rules/loop.md",
        rule("A-001", "- Overrides: B-001") + &rule("B-001", "- Overrides: A-001"),
    );
    home.write(".jarvis/core/rules/latin.md", b"caf\xe9");
    home.write(".jarvis/core/policy.toml", "private = [");
    assert_snapshot!(problems(&home).join("\n"), @r"
    error invalid-toml core/policy.toml:1
    error unreadable core/rules/latin.md:1
    error override-cycle core/rules/loop.md:14
    error parent-cycle projects/a/scope.toml:2
    error duplicate-id projects/api/rules/z.md:1
    error override-outside-chain projects/api/rules/z.md:14
    error parent-cycle projects/b/scope.toml:1
    error missing-parent projects/c/scope.toml:1
    error missing-include projects/c/scope.toml:3
    error missing-include projects/c/scope.toml:4
    error duplicate-id projects/d/scope.toml:1
    error invalid-toml projects/e/scope.toml:3
    ");
    home.jarvis("", "lint").exited(1);
}

#[test]
fn warnings_fail_only_when_strict() {
    let home = shop();
    let saying = |id, invariant| {
        rule(id, "").replace("about", invariant).replace(&id.to_lowercase().replace('-', ""), "")
    };
    home.write(
        ".jarvis/projects/api/rules/api.md",
        saying("API-001", "Dates are stored in UTC, never local time."),
    );
    let same = saying("WEB-008", "all dates must be stored in **UTC** - never local time");
    home.write(
        ".jarvis/projects/web/rules/a.md",
        same + &saying("WEB-009", "Dates are stored in local time, never UTC."),
    );
    home.write(
        ".jarvis/projects/web/rules/ui.md",
        "---\n\npaths: [ui/**, '*.tsx', web/**]\n---\n### UI-001: T\n- Scope: s\n",
    );
    assert_snapshot!(problems(&home).join("\n"), @r"
    warning same-agreement projects/web/rules/a.md:1
    warning dead-route projects/web/rules/ui.md:3
    warning missing-field projects/web/rules/ui.md:5
    ");
    home.jarvis("", "lint").succeeded();
    home.jarvis("", "lint --strict").exited(1);
}

#[test]
fn an_override_goes_stale_when_its_target_changes() {
    let home = shop();
    home.jarvis("shop/api", "rule override SHOP-002 --invariant x --safe-path x --prohibited x --evidence x")
        .succeeded();
    let file = ".jarvis/projects/shop/rules/shop.md";
    home.write(file, home.read(file).replace("shop001", "reworded").replace("- Scope:", "* **Scope**:"));
    assert_eq!(problems(&home), [""; 0], "neither layout nor another rule counts");

    home.write(file, home.read(file).replace("shop002", "changed"));
    let stale = [
        "warning stale-override projects/api/rules/api-shop-002.md:7",
        "warning stale-override projects/web/rules/web.md:14",
    ];
    assert_eq!(problems(&home), stale);
    home.commit_all(".jarvis");
    assert_eq!(problems(&home), stale);

    let cure =
        home.json("", "lint")["problems"][1]["hint"].as_str().unwrap().split('`').nth(1).unwrap().to_owned();
    let web = ".jarvis/projects/web/rules/web.md";
    home.write(web, home.read(web).replace("- Overrides: SHOP-002", &cure));
    assert_eq!(problems(&home), stale[..1]);
}
