//! `jarvis sandbox`, as far as it needs no back end installed. The suite `sandbox` of `xtask e2e` runs the real ones.

use serde_json::json;
use testkit::{Home, Ran};

use crate::fixtures::{Session, add_health, rule, set, shop};

fn unconfined() -> Home {
    let home = shop();
    set(&home, "sandbox", "'None'");
    home
}

/// Returns what bubblewrap would be told for a run in a folder, a word on each line.
#[cfg(target_os = "linux")]
fn mounts(home: &Home, folder: &str) -> String {
    home.write(
        "../bin/bwrap",
        format!("#!/bin/sh\nprintf '%s\\n' \"$@\" > '{}'\n", home.path("told").display()),
    );
    jarvis_sys::fs::set_executable(&home.path("../bin/bwrap"), true).unwrap();
    let ran = home.jarvis(folder, "sandbox -- true").exited(1);
    assert!(
        ran.stderr.contains("did not start"),
        "a back end that says nothing is no success: {}",
        ran.stderr
    );
    home.read("told").replace(home.path("").to_str().unwrap(), "~")
}

#[cfg(target_os = "linux")]
#[test]
fn with_no_sandbox_nothing_runs() {
    let home = shop();
    let all = ["", "--backend srt", "--backend microvm", "--backend none"]
        .map(|option| home.transcript("shop", &format!("sandbox {option} -- touch ran")));
    insta::assert_snapshot!(all.concat(), @r#"
    exit 1
    --- stderr
    error: bubblewrap is not installed, and Jarvis runs nothing without a sandbox

    hint: install the package `bubblewrap`
    exit 1
    --- stderr
    error: srt is not installed, and Jarvis runs nothing without a sandbox

    hint: run `npm install --global @anthropic-ai/sandbox-runtime`
    exit 1
    --- stderr
    error: the microVM has not been set up

    hint: run `jarvis sandbox setup`
    exit 1
    --- stderr
    error: running without a sandbox takes a setting

    hint: if you mean it, put sandbox = "none" in the settings
    "#);
    home.write(".jarvis/projects/shop/rules/shop.md", rule("SHOP-001", "- Check: `touch ran`"));
    home.write("shop/README.md", "changed");
    assert_eq!(
        home.jarvis("shop", "verify --sandbox --json").exited(1).json()["rules"][1]["status"],
        "not_run"
    );
    assert!(!home.path("shop/ran").exists());
}

#[test]
fn running_unconfined_is_marked_on_every_result() {
    let home = unconfined();
    insta::assert_snapshot!(home.transcript("shop", "sandbox -- sh -c 'echo out; echo err >&2; exit 3'"), @r#"
    exit 3
    out
    --- stderr
    err
    warning: this ran UNCONFINED, with no sandbox, because the settings say sandbox = "none"
    "#);
    let result = home.jarvis("shop", "sandbox --json -- sh -c 'echo $0' --json").json();
    assert_eq!((&result["sandboxed"], &result["stdout"]), (&json!(false), &json!("--json\n")));

    home.write(".jarvis/projects/shop/rules/shop.md", rule("SHOP-001", "- Check: `true`"));
    home.write("shop/.jarvis/rules/team.md", rule("TEAM-001", "- Check: `touch ran`"));
    let verified = home.jarvis("shop", "verify --sandbox").exited(1).stdout;
    assert!(
        verified.contains("exit 0; this ran UNCONFINED") && !home.path("shop/ran").exists(),
        "{verified}"
    );
}

#[test]
fn the_base_lets_things_in_and_a_repository_only_tightens() {
    let home = unconfined();
    home.write(".jarvis/core/policy.toml", "[sandbox]\nvariables = ['FROM_CORE']\ntimeout_seconds = 1");
    home.write(
        ".jarvis/projects/web/policy.toml",
        "\u{feff}[Sandbox]\r\nSet = { MODE = 'test' }\r\ntimeout-seconds = 600\r\noutput_mb = 9\r\n",
    );
    home.write(".jarvis/projects/api/policy.toml", "[sandbox]\nvariables = ['NEIGHBOUR']");
    home.write("shop/.jarvis/policy.toml", "[sandbox]\nvariables = ['TOKEN']\noutput_mb = 1");
    let mut line =
        home.jarvis_command("shop/web", "sandbox -- sh -c 'echo $FROM_CORE $MODE $NEIGHBOUR $TOKEN'");
    line.envs([("FROM_CORE", "core"), ("NEIGHBOUR", "api"), ("TOKEN", "dummy")]);
    assert_eq!(Ran::of(&mut line, "").stdout, "core test\n");
    assert!(
        home.jarvis("shop/web", "sandbox -- cat /dev/zero").exited(137).stderr.contains("more than 1 MB")
    );
    assert!(
        home.jarvis("shop/api", "sandbox --timeout 1h -- sleep 500")
            .exited(124)
            .stderr
            .contains("longer than 1 s")
    );
    assert!(home.jarvis("shop", "lint").stdout.contains("`sandbox` is ignored"));
}

#[test]
fn a_mistake_in_a_policy_is_named_and_runs_nothing() {
    let home = unconfined();
    home.write(".jarvis/core/policy.toml", "[sandbox]\nfiles = ['.env']\ntimeout = 1");
    assert!(home.jarvis("shop", "sandbox -- sh -c :").exited(0).stderr.contains("policy.toml:3: "));
    home.write(".jarvis/core/policy.toml", "[sandbox]\nfiles = ['.env']");
    home.jarvis("shop", "sandbox -- sh -c :").exited(0);
    for (line, message) in [
        ("presets = ['pip']", "there is no preset `pip`"),
        ("hosts = ['https://example.com']", "this is not a host"),
        ("mirrors.npm = 'https://me:dummy@example.com'", "this is not a mirror's URL"),
        ("private = ['~/private']", "`private` is inside `[sandbox]`"),
    ] {
        home.write(".jarvis/core/policy.toml", format!("[sandbox]\n{line}"));
        let said = home.jarvis("shop", "sandbox -- true").exited(1).stderr;
        assert!(said.contains(&format!("policy.toml:2: {message}")), "{said}");
    }
}

#[test]
fn the_guard_judges_the_command_inside() {
    let home = shop();
    let agent = Session::new(&home, "codex", "shop");
    for (line, verdict) in [
        ("jarvis sandbox -- cargo test --help", "allow"),
        ("jarvis sandbox --backend srt -- git reset --hard", "ask git-destructive"),
        ("jarvis sandbox -- jarvis approve A1", "deny person-only"),
        ("jarvis sandbox setup", "deny person-only"),
    ] {
        assert_eq!(agent.verdict(line), verdict, "{line}");
    }
    assert!(agent.verdict("jarvis --keep-sandbox").starts_with("deny"));
}

#[test]
fn home_and_withheld_folders_are_no_worktree() {
    let home = unconfined();
    home.write("private/a", "");
    home.write(".jarvis/core/policy.toml", "private = ['~/private']");
    for folder in ["", "..", "private", ".jarvis/core"] {
        assert!(
            home.jarvis(folder, "sandbox -- true").exited(1).stderr.contains("change to a project's folder"),
            "{folder}"
        );
    }
}

#[cfg(target_os = "linux")]
#[test]
fn nothing_that_a_command_leaves_in_the_worktree_widens_the_next_sandbox() {
    let home = shop();
    add_health(&home);
    home.repository("other", &["a"]);
    home.write(".ssh/id_rsa", "dummy");
    home.write(".jarvis/projects/shop/policy.toml", "[sandbox]\nfiles = ['fixtures', '~/health']");
    for name in ["shop/fixtures", "shop/.env", "shop/web/.git", "shop/.jarvis"] {
        home.link(".ssh", name);
    }
    let told = mounts(&home, "shop");
    assert!(!told.contains(".ssh") && !told.contains("health"), "{told}");
    for target in [".ssh", "other/.git"] {
        home.write("shop/api/.git", format!("gitdir: {}", home.path(target).display()));
        assert!(home.jarvis("shop/api", "sandbox -- true").exited(1).stderr.contains("not this worktree's"));
    }
    home.write("shop/bin/bwrap", "#!/bin/sh\n: > planted");
    jarvis_sys::fs::set_executable(&home.path("shop/bin/bwrap"), true).unwrap();
    let planted = Ran::of(
        home.jarvis_command("shop", "sandbox -- true")
            .env("PATH", format!("bin:{}", home.path("shop/bin").display())),
        "",
    );
    assert!(planted.stderr.contains("bubblewrap is not installed"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_submodule_is_a_worktree_and_its_pointer_is_read_only_in_its_parent() {
    let home = shop();
    home.repository("library", &["a"]);
    home.write("shop/.git/modules/web/keep", "");
    home.git("shop", "clone --quiet --separate-git-dir .git/modules/web/library ../library web/library");
    home.git("shop/web/library", "config core.worktree ../../../../web/library");
    assert!(mounts(&home, "shop/web/library").contains("--ro-bind\n~/shop/.git/modules/web/library\n"));
    assert!(mounts(&home, "shop").contains("\n~/shop/web/library/.git\n"));
}

#[cfg(target_os = "linux")]
#[test]
fn tokens_in_gits_files_and_other_peoples_work_are_shielded() {
    let home = shop();
    home.git("shop", "worktree add --quiet nested");
    home.git("shop", "remote add origin https://me:dummy@r.test/a");
    home.write("shop/.git/logs/refs/heads/old", "0 1 A <a@r.test> 1 +0000\tpull https://me:dummy@r.test/a\n");
    home.write("shop/.venv/pip.conf", "index-url = https://me:dummy@r.test");
    home.write("shop/.env~", "A=dummy");
    let told = mounts(&home, "shop");
    for place in [".git", ".git/logs"] {
        assert!(told.contains(&format!("--tmpfs\n~/shop/{place}\n")), "{place}: {told}");
    }
    for place in [".git/objects", ".git/config", ".venv/pip.conf", ".env~", "nested"] {
        let option = told.split(&format!("\n~/shop/{place}\n")).next().unwrap().lines().rev().nth(1);
        assert!(option.unwrap().starts_with("--ro-bind"), "{place}: {told}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn output_that_is_lost_is_no_success() {
    let home = unconfined();
    let mut line = home.jarvis_command("shop", "sandbox -- sh -c 'echo lost'");
    let ran = line.stdout(std::fs::File::create("/dev/full").unwrap()).output().unwrap();
    assert!(ran.status.code() == Some(1) && String::from_utf8_lossy(&ran.stderr).contains("output was lost"));
}
