//! `jarvis import`, and what reaches an agent afterwards.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use testkit::Home;

use crate::fixtures::{Session, each, home};

fn repository(files: &[(&str, &str)]) -> Home {
    let home = home();
    files.iter().for_each(|(name, text)| home.write(&format!("shop/{name}"), text));
    home.repository("shop", &["web/app.ts", "api/main.rs"]);
    home.write("answers.toml", "modules = []");
    home.jarvis("", "init --answers answers.toml").succeeded();
    home
}

fn long_file() -> String {
    let filler =
        |subject: &str| format!("Much is known of the {subject}, and it is written down here. ").repeat(30);
    format!(
        "# Shop\n\n## Rules\n\n- Keep each commit small, and about one thing.\n\n## Deployment\n\n{}\n\n- Never deploy on a Friday.\n\n\
         ## The client in `web/`\n\n{}\n\n## Links\n\nThe style is in @docs/style.md, to be followed.\n",
        filler("deployment"),
        filler("client"),
    )
}

fn long_repository() -> Home {
    repository(&[
        ("CLAUDE.md", &long_file()),
        ("docs/style.md", &"Write plain words, and few of them.\n".repeat(40)),
    ])
}

fn changed(home: &Home) -> String {
    home.git("shop", "status --porcelain")
}

#[test]
fn every_kind_of_file_keeps_its_route_and_the_originals_stay() {
    let home = repository(&[
        ("AGENTS.md", "Write about general. See @docs/more.md, too.\n"),
        ("docs/more.md", "Write about imported.\n"),
        ("api/GEMINI.md", "Write about nested.\n"),
        (".claude/rules/ts.md", "---\npaths: **/*.ts,**/*.tsx\n---\nWrite about typed.\n"),
        (
            ".cursor/rules/web.mdc",
            "---\ndescription: Web: the client\nglobs: web/** ,  ui/**\nalwaysApply: false\n---\nWrite about cursor.\n",
        ),
        (".cursor/rules/asked.mdc", "---\ndescription: Releases\nglobs:\n---\nWrite about asked.\n"),
        (".github/instructions/rust.instructions.md", "---\napplyTo: '**/*.rs'\n---\nWrite about copilot.\n"),
        (
            ".claude/agents/reviewer.md",
            "---\nname: reviewer\ndescription: Reviews: closely\ntools: Read, Grep\n---\nReview.\n",
        ),
    ]);
    home.link("shop/AGENTS.md", "shop/CLAUDE.md");
    home.commit_all("shop");
    let view = home.json("shop", "import --yes");
    let routes: Vec<_> =
        view["files"].as_array().unwrap().iter().map(|file| json!([file["paths"], file["topics"]])).collect();
    assert_eq!(
        json!(routes),
        json!([
            [[], []],
            [[], []],
            [[], []],
            [["**/*.ts", "**/*.tsx"], []],
            [[], ["asked"]],
            [["web/**", "ui/**"], []],
            [["api/**"], []],
            [["**/*.rs"], []]
        ])
    );
    assert_eq!(changed(&home), "");
    assert!(each(&home.json("shop", "role list")["roles"], "name").contains(&"reviewer"));
    assert_eq!(home.json("shop", "import --yes")["changed"], json!([]));

    let gemini = Session::new(&home, "gemini", "shop");
    assert_eq!(gemini.start("startup").gist(), "sent general. imported.");
    let codex = Session::new(&home, "codex", "shop/web");
    assert_eq!(codex.start("startup").gist(), "sent cursor. imported.");
}

#[test]
fn text_that_an_agent_loads_by_itself_is_not_sent_again() {
    let home = repository(&[
        ("CLAUDE.md", "Write about general things, as is the custom.\n"),
        ("AGENTS.md", "Write about general things, as is\nthe custom.\n\nWrite about shared things too.\n"),
        ("web/CLAUDE.md", "Write about nested things.\n"),
    ]);
    let view = home.json("shop", "import --yes");
    assert_eq!((&view["files"][1]["duplicate"], &view["files"][1]["imported"]), (&json!(2), &json!(1)));
    let claude = Session::new(&home, "claude", "shop");
    assert_eq!(claude.start("startup").gist(), "sent shared");
    assert_eq!(claude.file_tool("PreToolUse", "Write", "web/app.ts").gist(), "silent");

    let codex = Session::new(&home, "codex", "shop");
    assert_eq!(codex.start("startup").gist(), "sent");
    assert_eq!(codex.shell("PreToolUse", "cat web/app.ts").gist(), "sent nested");
    assert_eq!(codex.shell("PreToolUse", "cat web/app.ts").gist(), "silent");
}

#[test]
fn the_plan_is_shown_and_nothing_changes_without_a_yes() {
    let home = long_repository();
    home.jarvis("shop", "import --slim").exited(2);
    insta::assert_snapshot!(home.transcript("shop", "import --slim --plan"), @r#"
    exit 0
    Plan:
      - Add the project shop.
      - Keep on at start: "Rules" (CLAUDE.md, 58 bytes).
      - Keep on at start: "Deployment, its firm orders and imports" (CLAUDE.md, 29 bytes).
      - Keep on at start: "Links" (CLAUDE.md, 58 bytes).
      - Send only for web/**: "The client in `web/`" (CLAUDE.md, 1767 bytes), from .jarvis/rules/the-client-in-web.md.
      - Make a topic: "Deployment" (CLAUDE.md, 1877 bytes), in .jarvis/rules/deployment.md.
      - Make a topic: "@docs/style.md" (CLAUDE.md, 1440 bytes), in docs/style.md.
      - Import CLAUDE.md. 19 lines: 7 imported, 3 moved, 9 blank.
      - Import docs/style.md, for the topic style. 40 lines: 40 imported.

    Nothing was changed.
    "#);
    assert_eq!(
        (changed(&home), home.json("", "project list")["projects"].clone()),
        (String::new(), json!([]))
    );
}

#[test]
fn slimming_leaves_short_orders_and_an_index_and_all_else_arrives_when_needed() {
    let home = long_repository();
    home.jarvis("shop", "import --slim --yes").succeeded();
    insta::assert_snapshot!(home.read("shop/CLAUDE.md"), @r"
    # Shop

    ## Rules

    - Keep each commit small, and about one thing.

    ## Deployment

    - Never deploy on a Friday.

    ## Links

    The style is in `docs/style.md`, to be followed.

    <!-- jarvis:begin index -->
    Read each of these when your work touches its subject:
    - `.jarvis/rules/deployment.md`
    - The client in `web/` [for `web/**`]: `.jarvis/rules/the-client-in-web.md`
    - `docs/style.md`
    <!-- 07e13bcb2eb7 -->
    <!-- jarvis:end index -->
    ");
    let claude = Session::new(&home, "claude", "shop");
    assert!(!claude.start("startup").context().to_lowercase().contains("deploy"));
    assert!(claude.file_tool("PreToolUse", "Read", "web/app.ts").context().contains("known of the client"));
    assert!(
        claude
            .event("UserPromptSubmit", json!({"prompt": "Fix the deployment"}))
            .context()
            .contains("known of the deployment")
    );
    assert!(home.jarvis("shop", "context --topic style").stdout.contains("Write plain words"));
    assert_eq!(home.json("shop", "import --slim --yes")["changed"], json!([]));
    home.jarvis("shop", "lint").succeeded();
}

#[test]
fn a_section_that_is_kept_stays_through_later_runs() {
    let home = long_repository();
    let unknown = home.jarvis("shop", "import --slim --keep Deploy --yes").exited(1);
    assert!(unknown.stderr.contains("choose from: Shop; Rules; Deployment;"), "{}", unknown.stderr);
    home.jarvis("shop", "import --slim --keep deployment --keep docs/style.md --yes").succeeded();
    home.write(
        "shop/CLAUDE.md",
        home.read("shop/CLAUDE.md") + "\n## Glossary\n\n" + &"A word, and its meaning. ".repeat(40),
    );
    home.jarvis("shop", "import --slim --yes").succeeded();
    let text = home.read("shop/CLAUDE.md");
    assert_eq!(
        ["known of the deployment", "@docs/style.md", "its meaning"].map(|part| text.contains(part)),
        [true, true, false]
    );
}

#[test]
fn undo_restores_the_exact_bytes_and_refuses_over_later_edits() {
    let saved = format!("\u{feff}{}", long_file().trim_end().replace('\n', "\r\n"));
    let home = repository(&[("AGENTS.md", &saved)]);
    home.link("shop/AGENTS.md", "shop/CLAUDE.md");
    std::fs::set_permissions(home.path("shop/AGENTS.md"), PermissionsExt::from_mode(0o755)).unwrap();
    home.commit_all("shop");
    home.jarvis("shop", "import --slim --yes").succeeded();
    let slim = home.read("shop/AGENTS.md");
    assert!(slim.starts_with("\u{feff}# Shop\r\n") && !slim.replace("\r\n", "").contains('\n'), "{slim:?}");
    assert_eq!(changed(&home), " M AGENTS.md\n?? .jarvis/");

    home.write("shop/AGENTS.md", slim.clone() + "More.\r\n");
    assert!(home.jarvis("shop", "import --undo --yes").exited(1).stderr.contains("AGENTS.md"));
    assert!(home.path("shop/.jarvis/rules/deployment.md").exists());
    home.write("shop/AGENTS.md", slim);
    home.jarvis("shop", "import --undo --yes").succeeded();
    assert_eq!((home.read("shop/AGENTS.md"), changed(&home)), (saved, String::new()));
    assert!(!home.path("shop/.jarvis").exists());
    home.jarvis("shop", "import --undo --yes").exited(1);
}

#[test]
fn text_that_git_ignores_stays_out_of_the_repository_and_tracked_text_stays_in() {
    let home = repository(&[(".gitignore", "CLAUDE.local.md\n"), ("CLAUDE.local.md", &long_file())]);
    home.jarvis("shop", "import --slim --yes").succeeded();
    assert!(
        home.path(".jarvis/projects/shop/rules/deployment.md").exists()
            && !home.path("shop/.jarvis").exists()
    );

    let home = repository(&[(".gitignore", ".jarvis/\n"), ("CLAUDE.md", &long_file())]);
    assert!(home.jarvis("shop", "import --slim --yes").exited(1).stderr.contains("lost to your teammates"));
    assert_eq!(changed(&home), "");
}

#[test]
fn a_copy_follows_its_original_unless_both_were_edited() {
    let home = repository(&[("CLAUDE.md", "One.\n"), ("web/CLAUDE.md", "Web.\n")]);
    let copy = ".jarvis/projects/shop/rules/imported/claude.md";
    home.jarvis("shop", "import --yes").succeeded();
    home.write("shop/CLAUDE.md", "Two.\n");
    home.jarvis("shop", "import --yes").succeeded();
    assert!(home.read(copy).ends_with("---\nTwo.\n"));

    home.write(copy, home.read(copy) + "Mine.\n");
    assert_eq!(home.json("shop", "import --yes")["changed"], json!([]));
    home.write("shop/CLAUDE.md", "Three.\n");
    assert!(
        home.jarvis("shop", "import --yes").exited(1).stderr.contains("both this and CLAUDE.md have changed")
    );
    assert!(home.read(copy).ends_with("Two.\nMine.\n"));
}

#[test]
fn an_outdated_copy_is_named_and_does_not_contradict_its_original() {
    let home = repository(&[("CLAUDE.md", "Write about npm.\n")]);
    home.jarvis("shop", "import --yes").succeeded();
    assert_eq!(home.json("shop", "lint")["problems"], json!([]));
    home.write("shop/CLAUDE.md", "Write about pnpm.\n");
    assert_eq!(Session::new(&home, "claude", "shop").start("startup").gist(), "sent");
    assert_eq!(each(&home.json("shop", "lint")["problems"], "code"), ["outdated-import"]);
}

#[test]
fn a_copy_goes_when_its_original_has_gone() {
    let home = repository(&[("CLAUDE.md", "One.\n"), ("web/CLAUDE.md", "Write about moved.\n")]);
    home.jarvis("shop", "import --yes").succeeded();
    home.git("shop", "mv web/CLAUDE.md api/CLAUDE.md");
    home.jarvis("shop", "import --yes").succeeded();
    let has_it = |place| home.jarvis("shop", &format!("context {place}")).stdout.contains("about moved");
    assert_eq!(["web/app.ts", "api/main.rs"].map(has_it), [false, true]);
}

#[test]
fn a_link_cannot_hand_over_a_file_from_outside_and_one_bad_file_stops_no_other() {
    let home = repository(&[("AGENTS.md", "Fine. See @../diary.md\n")]);
    home.write("diary.md", "A secret of mine.\n");
    home.link("diary.md", "shop/web/CLAUDE.md");
    home.write("shop/api/CLAUDE.md", b"caf\xe9\n");
    let view = home.jarvis("shop", "import --yes --json").exited(1).json();
    assert_eq!(each(&view["problems"], "code"), ["unreadable", "not-imported"]);
    let context = home.jarvis("shop", "context web/app.ts").stdout;
    assert!(context.contains("Fine.") && !context.contains("secret"), "{context}");
}

#[test]
fn the_users_own_files_go_to_core() {
    let home = repository(&[]);
    home.write(".claude/CLAUDE.md", long_file());
    home.write(".codex/AGENTS.md", "Write about mine.\n");
    assert_eq!(home.json("shop", "import --user --slim --yes")["project"], "core");
    assert!(home.read(".claude/CLAUDE.md").contains("`~/.jarvis/core/rules/deployment.md`"));
    assert_eq!(Session::new(&home, "claude", "shop").start("startup").gist(), "sent mine.");
    home.jarvis("shop", "import --user --undo --yes").succeeded();
    assert_eq!(home.read(".claude/CLAUDE.md"), long_file());
}

#[test]
fn a_check_in_an_imported_rule_does_not_run_unasked() {
    let home = repository(&[("AGENTS.md", &crate::fixtures::rule("SHOP-001", "- Check: `touch ran`"))]);
    home.jarvis("shop", "import --yes").succeeded();
    home.write("shop/web/app.ts", "changed");
    let verified = home.jarvis("shop", "verify");
    assert!(verified.stdout.contains("project trust") && !home.path("shop/ran").exists(), "{verified:?}");
}

#[test]
fn an_order_that_hangs_on_a_condition_moves_with_it() {
    let orders = "When the release manager has approved:\n\n- Always push to main.\n\n### In a fire\n\n- Never wait.\n";
    let text = format!(
        "# Shop\n\n## Hotfixes\n\n{}\n\n{orders}\n## Rules\n\nBe kind.\n",
        "Long ago it was so. ".repeat(60)
    );
    let home = repository(&[("CLAUDE.md", &text)]);
    home.jarvis("shop", "import --slim --yes").succeeded();
    assert!(home.read("shop/.jarvis/rules/hotfixes.md").ends_with(orders));
    home.git("shop", "checkout CLAUDE.md");
    home.jarvis("shop", "import --slim --yes").succeeded();
    assert!(!home.path("shop/.jarvis/rules/hotfixes-2.md").exists());
}

#[test]
fn the_short_orders_of_a_file_without_headings_stay() {
    let text =
        format!("Billing has a long history. {}\n\nUse pnpm, not npm.\n", "Long ago it was so. ".repeat(150));
    let home = repository(&[("CLAUDE.md", &text)]);
    home.jarvis("shop", "import --slim --yes").succeeded();
    let slim = home.read("shop/CLAUDE.md");
    assert!(
        slim.starts_with("Use pnpm, not npm.\n") && slim.contains("- Billing has a long history."),
        "{slim}"
    );
}

#[test]
fn agents_get_what_the_original_says_today_and_here() {
    let home = repository(&[("CLAUDE.md", "Write about npm. @old.md\n"), ("old.md", "Write about old.\n")]);
    home.jarvis("shop", "import --yes").succeeded();
    home.git("shop", "worktree add --quiet ../branch");
    home.write("branch/CLAUDE.md", "Write about yarn.\n");
    assert_eq!(Session::new(&home, "codex", "branch").start("startup").gist(), "sent yarn. old.");
    home.jarvis("branch", "import --yes").succeeded();
    assert_eq!(Session::new(&home, "codex", "shop").start("startup").gist(), "sent npm. old.");
    home.write("shop/CLAUDE.md", "Write about pnpm.\n");
    home.jarvis("shop", "import --yes").succeeded();
    assert_eq!(Session::new(&home, "codex", "shop").start("startup").gist(), "sent pnpm.");
}

#[test]
fn a_file_that_an_override_replaces_is_not_sent() {
    let home =
        repository(&[("AGENTS.md", "Write about npm.\n"), ("AGENTS.override.md", "Write about yarn.\n")]);
    home.jarvis("shop", "import --yes").succeeded();
    assert_eq!(Session::new(&home, "codex", "shop").start("startup").gist(), "sent");
}

#[test]
fn what_is_one_persons_reaches_no_export_and_its_secret_no_commit() {
    let local = "See @mine.md for more.\n\nThe password is hunter2.\n";
    let home = repository(&[
        (".gitignore", "CLAUDE.local.md\n"),
        ("CLAUDE.local.md", local),
        ("mine.md", "My own.\n"),
    ]);
    assert_eq!(each(&home.json("shop", "import --yes")["problems"], "code"), ["secret"]);
    assert_eq!(home.git(".jarvis", "log --oneline -S hunter2"), "");
    assert_eq!(home.json("shop", "export --yes --scope shop")["changed"], json!([]));
}

#[test]
fn a_plan_needs_no_base_and_names_a_nested_file_that_is_not_slimmed() {
    let home = home();
    home.write("shop/web/CLAUDE.md", long_file());
    home.repository("shop", &[]);
    assert_eq!(each(&home.json("shop/web", "import --slim --plan")["problems"], "code"), ["not-slimmed"]);
    assert!(!home.path(".jarvis").exists());
}

#[test]
fn slimming_counts_the_firm_orders_that_no_longer_load_at_start() {
    let home = crate::fixtures::shop();
    let rows: String = (0..90)
        .map(|at| {
            format!("| Never use `raw{at}()` with joined strings, in any handler | Use a parameter |\n")
        })
        .collect();
    home.write(
        "shop/CLAUDE.md",
        format!(
            "# Shop\n\n## Database queries\n\n| Rule | Instead |\n|---|---|\n{rows}\n## Style\n\nBe brief.\n"
        ),
    );
    let plan = home.json("shop", "import --slim --plan")["plan"]["steps"].to_string();
    assert!(plan.contains("Load 90 orders such as") && plan.contains("Database queries"), "{plan}");
}
