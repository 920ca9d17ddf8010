//! `jarvis budget`, and the hook's warning. What each agent loads is held against the real ones by `xtask e2e budget`.

use serde_json::json;
use testkit::Home;

use crate::fixtures::{Session, each, home, shop};

fn lines(bytes: usize) -> String {
    "Fifteen letters\n".repeat(bytes / 16)
}

fn tangle() -> Home {
    let home = home();
    home.write("shop/CLAUDE.md", "See @docs/style.md, and @docs/gone.md.\n");
    home.write("shop/docs/style.md", lines(1600));
    home.write("shop/AGENTS.md", lines(40_000));
    home.write("shop/.claude/rules/always.md", "---\nglobs: web/**\n---\nAlways.\n");
    home.write("shop/.claude/rules/web.md", "---\npaths: web/**,**/*.css\n---\nFor the web.\n");
    home.write("shop/web/CLAUDE.md", lines(320));
    home.repository("shop", &["web/app.ts"]);
    home
}

#[test]
fn it_lists_what_loads_and_what_is_lost_with_no_base() {
    let home = tangle();
    insta::assert_snapshot!(home.transcript("shop", "budget web/app.ts"), @r"
    exit 0
    Started in ~/shop, with a ceiling of 61,440 bytes.

    Claude Code: 1,669 bytes (about 398 tokens) at start
         BYTES  TOKENS  FILE
            39      10  CLAUDE.md
         1,600     381  docs/style.md            imported by CLAUDE.md
            30       8  .claude/rules/always.md  rule without `paths`
      web/app.ts adds 364 bytes (about 87 tokens)
         BYTES  TOKENS  FILE
           320      77  web/CLAUDE.md
            44      11  .claude/rules/web.md  rule for web/**
      lost: CLAUDE.md:1: `@docs/gone.md` is dropped: there is no such file
      lost: AGENTS.md (40,000 bytes): Claude Code ignores it because there is a CLAUDE.md; import it there with `@`

    Codex: 32,768 bytes (about 7,802 tokens) at start
         BYTES  TOKENS  FILE
        32,768   7,802  AGENTS.md
      web/app.ts adds nothing, since Codex loads files only at start
      lost: AGENTS.md:2049 (7,232 bytes): Codex stops reading here, at its cap of 32768 bytes

    Gemini CLI: nothing at start
      web/app.ts adds nothing
      lost: AGENTS.md (40,000 bytes): Gemini CLI reads it only if the setting `context.fileName` names it

    Codex cuts its instructions short.
    `jarvis import --slim` moves text to where it loads only when it is needed.
    ");
    assert!(!home.path(".jarvis").exists());
    assert_eq!(home.git("shop", "status --porcelain"), "");
}

#[test]
fn a_linked_file_counts_once_and_the_users_own_count_too() {
    let home = home();
    home.write("shop/AGENTS.md", lines(800));
    home.link("shop/AGENTS.md", "shop/CLAUDE.md");
    home.link("shop/AGENTS.md", "shop/.claude/CLAUDE.md");
    home.write(".codex/AGENTS.md", lines(160));
    home.repository("shop", &[]);
    let agents = &home.json("", "budget shop")["agents"];
    assert_eq!(["claude", "codex", "gemini"].map(|agent| &agents[agent]["startup_bytes"]), [800, 960, 0]);
    assert_eq!(each(&agents["codex"]["files"], "reason"), ["user", "folder"]);
}

#[test]
fn a_check_fails_on_a_cut_and_over_the_narrowest_ceiling() {
    tangle().jarvis("shop", "budget --check").exited(1);
    let home = shop();
    home.write("shop/CLAUDE.md", lines(60 << 10));
    home.jarvis("shop", "budget --check").succeeded();
    home.write("shop/CLAUDE.md", lines(61 << 10));
    home.jarvis("shop", "budget --check").exited(1);
    home.jarvis("shop", "budget").succeeded();
    for (file, kilobytes) in [
        (".jarvis/config/jarvis.toml", 70),
        ("shop/.jarvis/scope.toml", 50),
        (".jarvis/projects/shop/scope.toml", 80),
    ] {
        let old =
            std::fs::read_to_string(home.path(file)).unwrap_or_default().replace("startup_ceiling", "#");
        home.write(file, format!("startup_ceiling_kb = {kilobytes}\n{old}"));
        assert_eq!(home.json("shop/web", "budget")["ceiling_bytes"], kilobytes << 10, "{file}");
    }
    home.jarvis("shop", "budget --check --ceiling 10").exited(1);
    home.write(".jarvis/config/jarvis.toml", "startup_ceiling_kb = \"many\"");
    assert!(home.jarvis("shop", "budget").stderr.contains("jarvis.toml:1"));
}

#[test]
fn what_jarvis_sends_is_shown_apart() {
    let home = shop();
    let claude = home.json("shop", "budget web/src/app.ts")["agents"]["claude"].take();
    let sent = Session::new(&home, "claude", "shop").start("startup").context().len();
    assert_eq!((&claude["startup_bytes"], &claude["jarvis"]["bytes"]), (&json!(0), &json!(sent)));
    assert_eq!(claude["jarvis_added"]["count"], 2);
}

#[test]
fn the_hook_warns_once_for_each_change() {
    let home = shop();
    let warning = || {
        let answer = Session::new(&home, "claude", "shop").start("startup");
        answer.0["systemMessage"].as_str().unwrap_or("none").replace(home.path("").to_str().unwrap(), "")
    };
    let mut heard = vec![warning()];
    home.write("shop/CLAUDE.md", lines(64_000));
    heard.extend([warning(), warning()]);
    home.write("shop/CLAUDE.md", "");
    home.write("shop/.claude/rules/a.md", lines(400));
    heard.extend([warning(), warning()]);
    insta::assert_snapshot!(heard.join("\n"), @r"
    none
    Jarvis warning: Claude Code loads 64000 bytes of instructions at start, over the ceiling of 60 KB. `jarvis budget` lists the files, and `jarvis import --slim` routes them.
    none
    Jarvis warning: Claude Code loads 1 file of ~/shop/.claude/rules in every session (about 96 tokens), not by `paths`. `jarvis budget` lists the files, and `jarvis import --slim` routes them.
    none
    ");
}

#[test]
fn bare_jarvis_shows_the_headline() {
    insta::assert_snapshot!(tangle().transcript("shop", ""), @r"
    exit 0
    Tokens of instruction files at start: Claude Code 398, Codex 7,802. See `jarvis budget`.
    Codex cuts its instructions short.
    Jarvis is not set up. Run `jarvis init --connect` in a repository, or see `jarvis --help`.
    ");
}
