//! `jarvis export`.

use serde_json::json;
use testkit::Home;

use crate::fixtures::{AGENTS, Session, add_health, home, rule, shop};

fn routed(paths: &str, text: &str) -> String {
    format!("---\npaths: [\"{paths}\"]\n---\n{text}")
}

/// Returns a home with no base, and a repository that has rules of its own.
fn team() -> Home {
    let home = home();
    home.write("shop/.jarvis/rules/all.md", rule("ALL-001", "") + &rule("ALL-002", ""));
    home.write("shop/.jarvis/rules/web.md", routed("web/**", &rule("WEB-001", "")));
    home.write("shop/.jarvis/rules/sql.md", routed("**/*.sql", &rule("SQL-001", "")));
    home.write(
        "shop/.jarvis/rules/release.md",
        "---\ntopics: [release]\n---\n".to_owned() + &rule("REL-001", ""),
    );
    home.repository("shop", &["web/app.ts", "api/schema.sql"]);
    home
}

fn changed(home: &Home) -> String {
    home.git("shop", "status --porcelain --untracked-files=all")
}

/// Returns the invariants in the files that an agent has loaded once it has started in a folder and touched a file.
fn loaded(home: &Home, agent: &str, folder: &str, file: &str) -> String {
    let budget = home.json(folder, &format!("budget {file}"));
    let files =
        ["files", "added_files"].into_iter().flat_map(|key| budget["agents"][agent][key].as_array().unwrap());
    let text: String =
        files.map(|file| home.read(&format!("shop/{}", file["path"].as_str().unwrap()))).collect();
    let mut found: Vec<_> =
        text.split("about ").skip(1).filter_map(|rest| rest.split_whitespace().next()).collect();
    found.sort_unstable();
    found.join(" ")
}

#[test]
fn each_agent_gets_each_rule_once_and_only_where_it_applies() {
    let home = team();
    let shown = home.jarvis("shop", "export --yes").succeeded().stdout;
    insta::assert_snapshot!(&shown[shown.find("Plan:").unwrap()..], @r#"
    Plan:
      - Create .claude/rules/jarvis-sql.md.
      - Create .cursor/rules/jarvis-sql.mdc.
      - Create .github/instructions/jarvis-sql.instructions.md.
      - Create AGENTS.md.
      - Create GEMINI.md.
      - Create web/AGENTS.md.
      - Create web/GEMINI.md.

    Exported 4 rule files, and changed 7 files.

    AGENT        READS
    Codex        AGENTS.md, web/AGENTS.md
    Gemini CLI   AGENTS.md, GEMINI.md, web/AGENTS.md, web/GEMINI.md
    Claude Code  .claude/rules/jarvis-sql.md, AGENTS.md, web/AGENTS.md
    Cursor       .cursor/rules/jarvis-sql.mdc, AGENTS.md, web/AGENTS.md
    Copilot      .github/instructions/jarvis-sql.instructions.md, AGENTS.md, web/AGENTS.md

    note: Commit them. In CI, `jarvis export --check` says when they are behind.
    "#);
    for agent in AGENTS {
        assert_eq!(loaded(&home, agent, "shop", "README.md"), "all001 all002", "{agent}");
        assert_eq!(loaded(&home, agent, "shop/web", "app.ts"), "all001 all002 web001", "{agent}");
    }
    assert_eq!(loaded(&home, "claude", "shop", "api/schema.sql"), "all001 all002 sql001");
    let top = home.read("shop/AGENTS.md");
    assert!(top.contains("- For work in `**/*.sql`: `.jarvis/rules/sql.md`"), "{top}");
    assert!(top.contains("- For work on release: `.jarvis/rules/release.md`"), "{top}");
    assert!(
        home.read("shop/.cursor/rules/jarvis-sql.mdc")
            .starts_with("---\nglobs: **/*.sql\nalwaysApply: false\n---\n")
    );
    assert!(
        home.read("shop/.github/instructions/jarvis-sql.instructions.md")
            .starts_with("---\napplyTo: \"**/*.sql\"\n---\n")
    );
    assert!(!home.path(".jarvis").exists());
    assert_eq!(home.json("shop", "export --yes")["changed"], json!([]));
}

#[test]
fn the_users_own_text_stays_to_the_byte() {
    let home = team();
    home.write("shop/AGENTS.md", "\u{feff}# Mine\r\n\r\nNo final line end");
    home.write("shop/CLAUDE.md", "Claude's own.\n");
    home.write("shop/.github/copilot-instructions.md", "Copilot's own.\n");
    home.commit_all("shop");
    home.jarvis("shop", "export --yes").succeeded();
    let text = home.read("shop/AGENTS.md");
    assert!(
        text.starts_with("\u{feff}# Mine\r\n\r\nNo final line end\r\n\r\n<!-- jarvis:begin export -->\r\n")
    );
    assert_eq!(loaded(&home, "claude", "shop", "web/app.ts"), "all001 all002 web001");
    home.jarvis("shop", "export --remove --yes").succeeded();
    assert_eq!(changed(&home), "");
    assert!(!home.path("shop/.cursor").exists());
}

#[test]
fn a_check_needs_no_base_and_notices_every_kind_of_drift() {
    let home = team();
    home.jarvis("shop", "export --check").exited(1);
    assert_eq!(changed(&home), "");
    home.jarvis("shop", "export --yes").succeeded();
    home.commit_all("shop");
    home.git("", "-c core.autocrlf=true clone --quiet shop clone");
    home.jarvis("clone/web", "export --check").succeeded();
    for (file, text) in [
        (".jarvis/rules/all.md", rule("ALL-003", "")),
        (".jarvis/rules/sql.md", String::new()),
        ("web/AGENTS.md", home.read("shop/web/AGENTS.md").replace("about", "not about")),
    ] {
        home.write(&format!("shop/{file}"), text);
        home.jarvis("shop", "export --check").exited(1);
        home.git("shop", "checkout --quiet .");
    }
}

#[test]
fn an_override_replaces_its_target_or_is_named_beside_it() {
    let home = team();
    home.write("shop/.jarvis/rules/later.md", rule("NEW-001", "- Overrides: ALL-001"));
    home.write("shop/.jarvis/rules/web.md", routed("web/**", &rule("WEB-001", "- Overrides: ALL-002")));
    home.jarvis("shop", "export --yes").succeeded();
    assert_eq!(loaded(&home, "codex", "shop", "README.md"), "all002 new001");
    assert!(home.read("shop/AGENTS.md").contains("For work in `web/**`, follow WEB-001 and not this rule."));
}

#[test]
fn no_chain_of_codex_is_cut() {
    let home = team();
    let many =
        |prefix: &str| (0..150).map(|number| rule(&format!("{prefix}-{number:03}"), "")).collect::<String>();
    home.write("shop/.jarvis/rules/all.md", many("ALL"));
    home.write("shop/.jarvis/rules/web.md", routed("web/**", &many("WEB")));
    home.write("shop/web/deep/AGENTS.md", "The user's own last words.\n".repeat(300));
    let view = home.json("shop", "export --yes --agent codex");
    assert_eq!(view["problems"][0]["code"], "codex-cap");
    assert_eq!(home.json("shop/web/deep", "budget")["agents"]["codex"]["cut"], false);
    assert!(home.read("shop/AGENTS.md").contains("`.jarvis/rules/web.md`"));
    home.jarvis("shop", "export --check").succeeded();
}

#[test]
fn scopes_of_the_base_are_taken_only_when_named() {
    let home = shop();
    home.write(".jarvis/projects/shop/notes/plan.md", "A note about noted.\n");
    insta::assert_snapshot!(home.transcript("shop", "export --yes"), @r"
    exit 0
    There is nothing to export: the repository has no rules of its own in .jarvis/rules.
    note: Your base has more rules for this repository. `--scope core,shop,api,web` exports them too.
    ");
    home.jarvis("shop", "export --yes --scope shop,web").succeeded();
    assert_eq!(loaded(&home, "codex", "shop/web", "src/app.ts"), "shop001 shop002 web001 web002");
    assert_eq!(loaded(&home, "claude", "shop", "web/ui/button.tsx"), "shop001 shop002 ui001 web001 web002");
    assert!(home.read("shop/.jarvis/exported/release.md").contains("REL-001"));
    assert_eq!(home.json("shop", "export --check")["scopes"], json!(["shop", "web"]));
    home.commit_all("shop");
    assert_eq!(home.git("shop", "grep -l -e core001 -e noted -e api001 -e shop001"), "AGENTS.md");

    let view = home.json("shop", "--home ../none export --check");
    assert_eq!((&view["ok"], &view["by_digest"]), (&json!(true), &json!(true)));
    home.jarvis("shop", "--home ../none export --yes").exited(1);
    home.write("shop/.jarvis/rules/new.md", rule("NEW-001", ""));
    home.jarvis("shop", "--home ../none export --check").exited(1);

    home.jarvis("shop", "export --yes --remove --scope web").succeeded();
    assert_eq!(loaded(&home, "codex", "shop/web", "src/app.ts"), "new001 shop001 shop002");
}

#[test]
fn what_is_personal_or_secret_is_never_exported() {
    let home = shop();
    add_health(&home);
    home.write("shop/CLAUDE.local.md", "A word about private things.\n");
    home.write("shop/.gitignore", "CLAUDE.local.md\n");
    home.jarvis("shop", "import --yes").succeeded();
    home.jarvis("shop", "export --yes --scope shop").succeeded();
    assert_eq!(loaded(&home, "codex", "shop", "README.md"), "shop001 shop002");
    home.write(".jarvis/projects/api/rules/db.md", "Connect as app.\nThe password is hunter2.\n");
    let refusals =
        ["health", "api", "nowhere"].map(|id| home.transcript("shop", &format!("export --yes --scope {id}")));
    insta::assert_snapshot!(refusals.concat(), @r"
    exit 1
    --- stderr
    error: `health` is personal, and is never exported

    hint: move the rules that your team may read to the repository's `.jarvis/rules`
    exit 1
    --- stderr
    error: [HOME]/.jarvis/projects/api/rules/db.md:2: this looks like a secret, which an export would put into the repository

    hint: name the variable that holds it instead
    exit 1
    --- stderr
    error: this machine has no scope `nowhere` that applies to this repository

    hint: name one that `jarvis context` shows here. If an earlier export named it, export where its base is, or take it out with `jarvis export --remove --scope nowhere`
    ");
}

#[test]
fn later_runs_keep_the_agents_of_earlier_ones() {
    let home = team();
    home.jarvis("shop", "export --yes --agent claude").succeeded();
    home.jarvis("shop", "export --check").succeeded();
    assert!(!home.path("shop/AGENTS.md").exists());
    home.jarvis("shop", "export --yes --agent Gemini").succeeded();
    for agent in ["claude", "gemini"] {
        assert_eq!(loaded(&home, agent, "shop", "web/app.ts"), "all001 all002 web001", "{agent}");
    }
    home.jarvis("shop", "export --yes --remove --agent claude,gemini").succeeded();
    assert_eq!(changed(&home), "");
}

#[test]
fn exported_text_loads_no_other_file_and_is_not_sent_again_by_the_hook() {
    let home = team();
    home.write("shop/secret.md", "Something about secret.\n");
    home.write(
        "shop/.jarvis/rules/words.md",
        "Write about words as @secret.md does, in all that you write here.\n",
    );
    home.write("answers.toml", "modules = []");
    home.jarvis("shop", "init --answers ../answers.toml").succeeded();
    home.jarvis("shop", "export --yes").succeeded();
    for agent in AGENTS {
        assert_eq!(loaded(&home, agent, "shop", "README.md"), "all001 all002 words", "{agent}");
        assert_eq!(Session::new(&home, agent, "shop").start("startup").gist(), "sent", "{agent}");
    }
    assert_eq!(home.json("shop", "import --plan")["changed"], json!([]));
}

#[test]
fn a_file_that_cannot_be_written_safely_stops_the_whole_export() {
    let refusal = |file: &str, text: &str| {
        let home = team();
        home.write(&format!("shop/{file}"), text);
        home.commit_all("shop");
        let transcript = home.transcript("shop", "export --yes");
        assert_eq!(changed(&home), "");
        transcript
    };
    insta::assert_snapshot!([
        refusal("AGENTS.md", "Mine.\n<!-- jarvis:begin export -->\nMine too.\n"),
        refusal(".cursor/rules/jarvis-sql.mdc", "Mine.\n"),
        refusal(".jarvis/rules/all.md", "---\npaths: [\n---\n"),
    ].concat(), @r#"
    exit 1
    --- stderr
    error: [HOME]/shop/AGENTS.md:2: the exported block that starts here is never closed

    hint: put the line `<!-- jarvis:end export -->` after the exported text
    exit 1
    --- stderr
    error: [HOME]/shop/.cursor/rules/jarvis-sql.mdc:1: the export needs this name, and the file is not one that it wrote

    hint: rename or delete the file
    exit 1
    --- stderr
    error: [HOME]/shop/.jarvis/rules/all.md:2: the value of `paths` is unfinished, so nothing in this file is used

    hint: write it as in `paths: ["web/**", "*.css"]`
    "#);
}

#[test]
fn files_that_git_ignores_do_not_steer_the_export() {
    let home = team();
    home.write("shop/.gitignore", "AGENTS.override.md\nCLAUDE.md\n");
    home.write("shop/AGENTS.override.md", "Mine.\n");
    home.write("shop/CLAUDE.md", "Mine.\n");
    assert_eq!(home.json("shop", "export --yes")["problems"], json!([]));
    home.commit_all("shop");
    home.git("", "clone --quiet shop clone");
    home.jarvis("clone", "export --check").succeeded();

    let home = team();
    home.write("shop/.gitignore", ".claude/\n");
    assert_eq!(home.json("shop", "export --yes")["problems"][0]["code"], "ignored-export");
}

#[test]
fn one_folder_that_is_over_the_cap_by_itself_leaves_the_others_their_rules() {
    let home = team();
    home.write("shop/api/AGENTS.md", "The user's own long words.\n".repeat(1_300));
    home.jarvis("shop", "export --yes").succeeded();
    assert!(home.read("shop/AGENTS.md").contains("- For any work: `.jarvis/exported/_index.md`"));
}

#[test]
fn marks_that_are_shown_as_an_example_are_the_users_text() {
    let home = team();
    let example = "```\n<!-- jarvis:begin export -->\nExample.\n<!-- jarvis:end export -->\n```\n";
    home.write("shop/AGENTS.md", example);
    home.jarvis("shop", "export --yes").succeeded();
    assert!(home.read("shop/AGENTS.md").starts_with(example));
    home.jarvis("shop", "export --check").succeeded();
}
