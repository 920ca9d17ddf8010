//! `jarvis remember` and `jarvis forget`, what the gate makes of them, and how notes reach a session.

use serde_json::json;
use testkit::Home;

use crate::fixtures::{AGENTS, Session, add_health, each, rule, set, shop};

fn remember(home: &Home, folder: &str, arguments: &str) {
    home.jarvis(folder, &format!("remember {arguments}")).succeeded();
}

fn start(home: &Home, folder: &'static str) -> String {
    Session::new(home, "claude", folder).start("startup").context().into()
}

#[test]
fn a_key_written_again_supersedes_its_text_which_stays_in_git() {
    let home = shop();
    remember(&home, "shop/web", "'Deploy Day' 'Deploys go out on Monday.' --source 'a call: Ada'");
    let file = ".jarvis/projects/web/notes/deploy-day.md";
    let date = home.json("shop/web", "remember --list")["notes"][0]["date"].as_str().unwrap().to_owned();
    assert_eq!(
        home.read(file),
        format!("---\nsource: \"a call: Ada\"\ndate: {date}\n---\nDeploys go out on Monday.\n")
    );
    home.write(file, "By hand: Tuesday.\n");
    insta::assert_snapshot!(home.transcript("shop/web", "remember deploy-day 'Deploys go out on Friday.'"), @r"
    exit 0
    Replaced deploy-day in web, which said: By hand: Tuesday.
    ");
    assert_eq!(
        home.json("shop/web", "remember deploy-day 'Deploys go out on Friday.'")["outcome"],
        "unchanged"
    );
    let sent = start(&home, "shop/web");
    assert!(sent.contains("Friday") && !sent.contains("Monday") && !sent.contains("Tuesday"), "{sent}");

    home.jarvis("shop/web", "forget DEPLOY-DAY").succeeded();
    assert!(!start(&home, "shop/web").contains("Friday"));
    let history = home.json("shop/web", "remember deploy-day --history");
    let texts: Vec<_> =
        history["history"].as_array().unwrap().iter().map(|version| &version["text"]).collect();
    assert_eq!(
        json!(texts),
        json!([null, "Deploys go out on Friday.", "By hand: Tuesday.", "Deploys go out on Monday."])
    );
    assert_eq!(home.git(".jarvis", "status --porcelain"), "");
}

#[test]
fn what_must_not_be_a_note_is_refused_with_the_cure() {
    let home = shop();
    remember(&home, "shop", "deploy-day 'deploys go out on Monday'");
    let lines = [
        "remember release 'deploys go out on Friday'",
        "remember db-password hunter2",
        "remember tone 'Keep answers short.'",
        "remember ../up text",
        "remember empty ' '",
        "forget deploy-day",
        "forget other",
    ];
    let refusals = lines.map(|line| home.transcript("shop/web", line)).concat();
    insta::assert_snapshot!(refusals + &home.transcript("", "remember key text"), @r"
    exit 1
    --- stderr
    error: the note `deploy-day` of shop is on this subject: deploys go out on Monday

    hint: to correct it, use the key deploy-day; if this is another subject, add --new
    exit 1
    --- stderr
    error: line 1 looks like a secret, and what is stored here goes into git and to models

    hint: say where the secret is kept, such as the variable that holds it, and leave out its value
    exit 1
    --- stderr
    error: how to answer and address the user has its home in the settings, and not in a note too

    hint: set `answer_style` or `name` in ~/.jarvis/config/jarvis.toml; if this is something else, add --new
    exit 2
    --- stderr
    error: `../up` cannot be a note's key

    hint: use up to 60 letters, digits and hyphens that name the subject, as in deploy-day
    exit 2
    --- stderr
    error: the note is empty

    hint: give its text; `jarvis forget KEY` removes a note
    exit 1
    --- stderr
    error: `deploy-day` is a note of shop, from which web only inherits it

    hint: to forget it there, add --scope shop
    exit 1
    --- stderr
    error: web has no note `other`

    hint: `jarvis remember --list` shows its notes
    exit 1
    --- stderr
    error: [HOME] is in no project

    hint: name a scope with --scope (`core` is every project's parent), or run `jarvis project add` here
    ");
    assert!(!home.path(".jarvis/projects/web/notes").exists());
    remember(&home, "shop/web", "release 'deploys go out on Friday' --new");
    remember(&home, "shop/web", "standup '- standup is on Monday'");
    assert!(
        home.jarvis("shop", "remember daily 'standup is on Friday'")
            .exited(1)
            .stderr
            .contains("`standup` of web")
    );
    let reworded =
        home.json("shop/web", "remember sync 'Pair programming replaces the standup for new hires'");
    assert_eq!(each(&reworded["related"], "key"), ["standup"]);
    home.jarvis("shop/web", "remember standup --histroy").exited(2);
}

#[test]
fn a_note_reaches_its_chain_and_no_other_project() {
    let home = shop();
    add_health(&home);
    for (folder, key) in [("shop", "shop"), ("shop/web", "web"), ("shop/api", "api"), ("health", "health")] {
        remember(&home, folder, &format!("{key} 'A word about {key}note' --new"));
    }
    remember(&home, "shop", "core 'A word about corenote' --new --scope core");
    remember(&home, "shop/api", "shop 'A word about narrowernote'");
    let notes = |text: &str| {
        text.split_whitespace().filter(|word| word.ends_with("note")).collect::<Vec<_>>().join(" ")
    };
    for agent in AGENTS {
        let web = Session::new(&home, agent, "shop/web");
        assert_eq!(notes(&web.start("startup").gist()), "webnote shopnote corenote", "{agent}");
        let after = if agent == "gemini" { "AfterTool" } else { "PostToolUse" };
        assert_eq!(notes(&web.shell(after, "cat ../api/main.rs ~/health/diary.md").gist()), "");
    }
    assert_eq!(
        notes(&Session::new(&home, "claude", "shop/api").start("startup").gist()),
        "apinote corenote narrowernote"
    );
    let top = Session::started(&home, "shop");
    assert_eq!(notes(&top.shell("PostToolUse", "cat web/src/app.ts").gist()), "webnote");
    assert_eq!(top.shell("PostToolUse", "cat web/src/app.ts").gist(), "silent");
    assert_eq!(top.start("resume").gist(), "silent");
    remember(&home, "shop", "shop 'A word about correctednote'");
    assert_eq!(notes(&top.start("resume").gist()), "correctednote");
}

#[test]
fn notes_that_do_not_fit_are_named_and_every_rule_keeps_its_line() {
    let home = shop();
    home.write(
        ".jarvis/projects/web/rules/many.md",
        (0..40).map(|at| rule(&format!("MANY-{at:03}"), "")).collect::<String>(),
    );
    for at in 0..100 {
        let text = format!("---\ndate: {}-01-01\n---\nFact {at}. {}", 1900 + at, "Some words. ".repeat(15));
        home.write(&format!(".jarvis/projects/web/notes/fact-{at:03}.md"), text);
    }
    let sent = start(&home, "shop/web");
    assert!(sent.len() <= 9_500 && sent.contains("Fact 99.") && !sent.contains("Fact 0."), "{sent}");
    assert!((0..100).all(|at| sent.matches(&format!("fact-{at:03}")).count() == 1), "{sent}");
    assert!((0..40).all(|at| sent.contains(&format!("about many{at:03}"))), "{sent}");
    assert_eq!(home.json("shop/web", "context")["startup_bytes"], sent.len());
}

#[test]
fn the_gate_holds_each_mode_against_commands_and_direct_edits() {
    let home = shop();
    remember(&home, "shop/web", "old 'A word about oldnote'");
    let lines = [
        "jarvis remember key text",
        "jarvis forget old",
        "echo text > ~/.jarvis/projects/web/notes/key.md",
        "rm ~/.jarvis/projects/web/NOTES/old.md",
        "echo text > .jarvis/notes/key.md",
        "jarvis remember key text --scope=api",
        "cd ../api && jarvis remember key text",
        "echo text > ~/.jarvis/core/notes/key.md",
        "jarvis remember --list",
        "jarvis handoff write < page.md",
        "jarvis progress add --scope api --text done",
    ];
    let mut table = String::new();
    for mode in ["off", "on-request", "auto"] {
        set(&home, "memory", &format!("\"{mode}\""));
        let session = Session::new(&home, "claude", "shop/web");
        let sent = session.start("startup");
        assert!(sent.gist().contains("oldnote"));
        assert_eq!(sent.context().contains("one-off"), mode == "auto");
        table.extend(lines.map(|line| format!("{mode:<11} {:<18} {line}\n", session.verdict(line))));
    }
    insta::assert_snapshot!(table, @r"
    off         deny memory-off    jarvis remember key text
    off         deny memory-off    jarvis forget old
    off         deny memory-off    echo text > ~/.jarvis/projects/web/notes/key.md
    off         deny memory-off    rm ~/.jarvis/projects/web/NOTES/old.md
    off         deny memory-off    echo text > .jarvis/notes/key.md
    off         deny memory-off    jarvis remember key text --scope=api
    off         deny memory-off    cd ../api && jarvis remember key text
    off         deny memory-off    echo text > ~/.jarvis/core/notes/key.md
    off         allow              jarvis remember --list
    off         allow              jarvis handoff write < page.md
    off         ask other-memory   jarvis progress add --scope api --text done
    on-request  ask memory-write   jarvis remember key text
    on-request  ask memory-write   jarvis forget old
    on-request  ask memory-write   echo text > ~/.jarvis/projects/web/notes/key.md
    on-request  ask memory-write   rm ~/.jarvis/projects/web/NOTES/old.md
    on-request  ask memory-write   echo text > .jarvis/notes/key.md
    on-request  ask memory-write   jarvis remember key text --scope=api
    on-request  ask memory-write   cd ../api && jarvis remember key text
    on-request  ask memory-write   echo text > ~/.jarvis/core/notes/key.md
    on-request  allow              jarvis remember --list
    on-request  allow              jarvis handoff write < page.md
    on-request  ask other-memory   jarvis progress add --scope api --text done
    auto        allow              jarvis remember key text
    auto        allow              jarvis forget old
    auto        allow              echo text > ~/.jarvis/projects/web/notes/key.md
    auto        allow              rm ~/.jarvis/projects/web/NOTES/old.md
    auto        allow              echo text > .jarvis/notes/key.md
    auto        ask other-memory   jarvis remember key text --scope=api
    auto        ask other-memory   cd ../api && jarvis remember key text
    auto        ask other-memory   echo text > ~/.jarvis/core/notes/key.md
    auto        allow              jarvis remember --list
    auto        allow              jarvis handoff write < page.md
    auto        ask other-memory   jarvis progress add --scope api --text done
    ");
}

#[test]
fn with_memory_off_nothing_is_recorded_or_deleted() {
    let home = shop();
    remember(&home, "shop", "old text");
    set(&home, "memory", "\"off\"");
    let before = home.git(".jarvis", "rev-parse HEAD");
    for line in ["remember new other", "remember old changed", "forget old"] {
        assert!(home.jarvis("shop", line).exited(1).stderr.contains("memory is off"));
    }
    assert_eq!(each(&home.json("shop", "remember --list")["notes"], "text"), ["text"]);
    assert_eq!(home.git(".jarvis", "rev-parse HEAD"), before);
}

#[test]
fn leave_to_store_a_note_is_no_leave_for_anything_else() {
    let home = shop();
    let session = Session::new(&home, "codex", "shop/web");
    assert_eq!(session.verdict("jarvis remember key text"), "ask memory-write");
    let id = home.json("shop/web", "approve")["pending"][0]["id"].as_str().unwrap().to_owned();
    home.jarvis("shop/web", &format!("approve {id} --for 1h --yes")).succeeded();
    assert_eq!(session.verdict("jarvis remember other text"), "allow");
    assert_eq!(session.verdict("jarvis remember other text && git reset --hard"), "ask git-destructive");
    assert_eq!(session.verdict("echo x > ~/.jarvis/projects/web/notes/../rules/web.md"), "ask jarvis-change");
    assert_eq!(session.verdict("jarvis remember other text --scope api"), "ask other-memory");
}

#[test]
fn a_note_made_by_hand_with_a_secret_or_a_link_out_of_the_repository_is_not_sent() {
    let home = shop();
    home.write(".jarvis/projects/shop/notes/db.md", "First.\nThe password is hunter2.\n");
    home.write("diary.md", "A word about diary\n");
    home.link("diary.md", "shop/.jarvis/notes/diary.md");
    home.write("shop/.jarvis/notes/Team.MD", "\u{feff}A word about team\r\n");
    let sent = start(&home, "shop");
    assert!(sent.contains("about team") && !sent.contains("hunter2") && !sent.contains("diary"), "{sent}");
    assert!(home.jarvis("shop", "lint").exited(1).stdout.contains("db.md:2"));
    for line in ["remember --list", "search password", "remember db 'It is in the vault.'"] {
        assert!(!home.jarvis("shop", line).succeeded().stdout.contains("hunter2"), "{line}");
    }
    assert_eq!(home.git(".jarvis", "log --oneline -S hunter2"), "");
}

#[test]
fn import_takes_the_auto_memory_of_claude_code_once() {
    let home = shop();
    let project =
        home.path("shop").to_str().unwrap().replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
    let memory =
        |name: &str, text: &str| home.write(&format!(".claude/projects/{project}/memory/{name}"), text);
    memory(
        "MEMORY.md",
        "# Memory\n- [Testing](feedback_testing.md) — how\n\n## Build\n- A word about build\n",
    );
    memory(
        "feedback_testing.md",
        "---\nname: Testing\ndescription: No mocks\ntype: feedback\n---\nA word about testing\n",
    );
    memory("keys.md", "The password is hunter2.\n");
    let has_warning = || home.jarvis("shop", "doctor").stdout.contains("auto-memory is still on");
    assert!(has_warning());
    assert_eq!(each(&home.json("shop", "import --yes")["problems"], "code"), ["not-imported"]);
    let notes = home.json("shop", "remember --list");
    assert_eq!(each(&notes["notes"], "key"), ["build", "feedback-testing"]);
    assert_eq!(each(&notes["notes"], "text"), ["- A word about build", "No mocks\n\nA word about testing"]);
    assert!(!start(&home, "shop").contains("about build"));

    home.jarvis("shop", "forget feedback-testing").succeeded();
    remember(&home, "shop", "day 'Deploys go out on Friday.'");
    memory("deploy.md", "Deploys go out on Monday.\n");
    let build = ".jarvis/projects/shop/notes/build.md";
    home.write(build, home.read(build) + "More, by hand.\n");
    assert_eq!(home.json("shop", "import --yes")["changed"], json!([]));
    home.write(".claude/settings.json", r#"{"autoMemoryEnabled": false}"#);
    assert!(start(&home, "shop").contains("about build") && !has_warning());
}
