//! `jarvis brief`: the whole of it, its cursors, and who may be told what.

mod logs;
mod repos;
mod sending;
mod sessions;
mod summaries;
mod vaults;

use logs::{Log, ago, say};
use serde_json::{Value, json};
use testkit::{Home, Ran};

use crate::fixtures::{Session, add_health, each, home, piped, rule, set, shop};

fn brief(home: &Home, options: &str) -> Value {
    home.json("", &format!("brief {options}"))
}

fn warnings(briefing: &Value) -> Vec<&str> {
    briefing["warnings"].as_array().unwrap().iter().map(|warning| warning.as_str().unwrap()).collect()
}

/// Returns what a run printed, without the times of day, which depend on when it is run.
fn timeless(home: &Home, line: &str) -> String {
    let text = home.transcript("", line).replace("yesterday ", "");
    let is_time = |word: &str| {
        word.len() >= 5 && word.as_bytes()[2] == b':' && word.as_bytes()[..2].iter().all(u8::is_ascii_digit)
    };
    let words = text
        .split_inclusive([' ', '\n'])
        .map(|word| if is_time(word) { format!("[TIME]{}", &word[5..]) } else { word.into() });
    words.collect()
}

fn river(home: &Home, rows: &str) -> rusqlite::Connection {
    home.write(".river/viewer.log", "");
    let database = rusqlite::Connection::open(home.path(".river/river.db")).unwrap();
    database
        .execute_batch(&format!(
            "PRAGMA journal_mode = WAL;
             CREATE TABLE meta (key TEXT, value TEXT);
             INSERT INTO meta VALUES ('current_timeline_id', 'main');
             CREATE TABLE tasks (id TEXT, timeline_id TEXT, name TEXT, mass REAL, anchor TEXT, solidity REAL, energy REAL,
                 fixed INTEGER DEFAULT 0, alive INTEGER DEFAULT 0, tags TEXT DEFAULT '[]', created TEXT);
             INSERT INTO tasks (timeline_id, name, mass, solidity, energy, tags) VALUES {rows};"
        ))
        .unwrap();
    database
}

#[test]
fn with_nothing_set_up_it_says_that_nothing_is_new() {
    assert_eq!(timeless(&home(), "brief"), "exit 0\nNothing new since [TIME].\n");
    let briefing = brief(&home(), "--peek");
    for list in ["sessions", "vaults", "todos", "repos", "next", "warnings"] {
        assert_eq!(briefing[list], json!([]), "{list}");
    }
}

#[test]
fn a_day_reads_from_what_blocks_to_what_happened_and_is_told_once() {
    let home = shop();
    home.git("", "clone --quiet --bare shop remote.git");
    home.git("shop", "remote add origin ../remote.git");
    home.git("shop", "fetch --quiet origin");
    home.repository("novel", &["Chapter 1.md"]);
    home.jarvis("novel", "project add").succeeded();
    set(&home, "vaults", r#"["~/novel"]"#);
    brief(&home, "");

    home.write("shop/api/main.rs", "one\ntwo\n");
    home.git("shop", "commit --quiet --all --message 'Round the cart total'");
    home.write("novel/Chapter 2.md", "Mara left the harbour at dawn.\n\n- [ ] Name the ship\n");
    let _river =
        river(&home, "('main', 'Call the editor', 30, 0.9, 0.4, '[]'), ('other', 'Not now', 5, 1, 1, '[]')");
    Log::claude(&home, "cart", "shop")
        .prompt(9, "Fix the cart total")
        .edit(8, "api/main.rs")
        .reply(7, say("It rounds now."));
    Log::claude(&home, "plot", "novel")
        .prompt(6, "Outline chapter 3")
        .reply(5, say("Done. Should Mara survive?"));
    assert_eq!(Session::new(&home, "codex", "shop").verdict("git reset --hard"), "ask git-destructive");
    insta::assert_snapshot!(timeless(&home, "brief"), @r#"
    exit 0
    Since [TIME]: 2 sessions ($0.90), 1 commit, 9 words written, 2 new to-dos.

    Blocked
      shop: A1 needs your yes: git reset --hard (since [TIME])
      novel: Claude Code waits: Should Mara survive? (since [TIME])

    Next
      1. shop: Answer A1, so that Codex can go on  $ jarvis approve A1
      2. novel: Answer "Outline chapter 3"  $ cd ~/novel && claude --resume plot
      3. shop: Push 1 commit on main  $ git -C ~/shop push origin HEAD
      4. Call the editor
      5. novel: Name the ship

    What happened
      novel   waiting: Outline chapter 3 (claude, $0.30)
                said: Done. Should Mara survive?
              1 note, +9 words: Chapter 2
              [ ] Name the ship (Chapter 2.md:3)
      shop    finished: Fix the cart total (claude, 1 file, $0.60)
                said: It rounds now.
              1 commit: Round the cart total (+2 -1)
              unpushed: 1 on main
      to-dos  [ ] Call the editor (commitment 90%, energy 40%, 30 min)
    "#);
    assert_eq!(each(&brief(&home, "--last")["sessions"], "id"), ["plot", "cart"]);
    insta::assert_snapshot!(timeless(&home, "brief"), @r#"
    exit 0
    Nothing new since [TIME].

    Blocked
      shop: A1 needs your yes: git reset --hard (still blocked since [TIME])
      novel: Claude Code waits: Should Mara survive? (still blocked since [TIME])

    Next
      1. shop: Answer A1, so that Codex can go on  $ jarvis approve A1
      2. novel: Answer "Outline chapter 3"  $ cd ~/novel && claude --resume plot
      3. shop: Push 1 commit on main  $ git -C ~/shop push origin HEAD
      4. Call the editor

    What happened
      to-dos  1 older to-do still open
    "#);
}

#[test]
fn looking_leaves_the_cursors_and_a_source_moves_only_its_own() {
    let home = shop();
    Log::claude(&home, "cart", "shop").prompt(9, "Fix it").reply(8, say("Fixed."));
    for options in [
        "--peek",
        "--project shop",
        "--since 1h",
        "--session cart",
        "--for-model",
        "--to ./brief.md",
        "--only repos",
    ] {
        brief(&home, options);
    }
    let full = std::fs::File::create("/dev/full")
        .ok()
        .map(|full| home.jarvis_command("", "brief").stdout(full).output());
    assert!(full.is_none_or(|ran| ran.unwrap().status.code() == Some(1)));
    let briefing = brief(&home, "");
    assert_eq!((each(&briefing["sessions"], "id"), &briefing["repos"]), (vec!["cart"], &json!([])));
    assert_eq!(brief(&home, "")["sessions"], json!([]));
}

#[test]
fn what_happens_while_gathering_is_told_exactly_once() {
    let home = shop();
    let late = Log::claude(&home, "late", "shop").prompt(1, "Written after its time").reply(1, say("Yes."));
    std::fs::rename(home.path(&late.file), home.path("late.jsonl")).unwrap();
    let during = format!(
        "cat late.jsonl > {}; git -C shop -c user.name=T -c user.email=t@example.com commit -q --allow-empty -m During",
        late.file
    );
    set(&home, "todo_commands", &json!([during]).to_string());
    let first = brief(&home, "");
    set(&home, "todo_commands", "[]");
    let all = [first, brief(&home, ""), brief(&home, "")];
    let commits = all
        .iter()
        .flat_map(|briefing| briefing["repos"].as_array().unwrap())
        .flat_map(|repo| each(&repo["commits"], "subject"));
    assert_eq!(commits.filter(|subject| *subject == "During").count(), 1);
    assert_eq!(
        all.iter().flat_map(|briefing| each(&briefing["sessions"], "id")).collect::<Vec<_>>(),
        ["late"]
    );
}

#[test]
fn river_is_ranked_read_while_it_is_open_and_left_as_it_was() {
    let home = home();
    let database = river(
        &home,
        "('main', 'Maybe', 10, 0.1, 0.9, 'not json'), ('main', 'Locked in', 60, 0.9, 0.2, '[]'), ('main', 'Keen', 5, 0.9, 0.8, NULL)",
    );
    let briefing = brief(&home, "");
    assert_eq!(each(&briefing["todos"], "name"), ["Keen", "Locked in", "Maybe"]);
    assert_eq!(each(&briefing["next"], "text"), ["Keen", "Locked in", "Maybe"]);
    assert_eq!(
        (&briefing["todos"][1]["energy"], &briefing["todos"][1]["commitment"]),
        (&json!(0.2), &json!(0.9))
    );
    drop(database);
    assert_eq!(brief(&home, "")["todos"][0]["new"], false);
    assert_eq!(home.path(".river").read_dir().unwrap().count(), 2, "no side file is left");
}

#[test]
fn each_bad_source_costs_one_line_and_keeps_its_cursor() {
    let home = shop();
    home.write(".river/river.db", "this is no database, whatever its name says".repeat(9));
    home.write("plain/note.md", "");
    set(&home, "vaults", r#"["~/absent", "~/plain"]"#);
    set(&home, "todo_commands", r#"["echo oops", "exit 3", "echo '[\"Water the plants\"]'"]"#);
    home.write(".claude/projects/x/damaged.jsonl", "not\njson\n");
    Log::claude(&home, "cart", "deleted").prompt(9, "Fix it").reply(8, say("Fixed."));
    home.write(".jarvis/state/jarvis.sqlite", "nor is this one, whatever its name says".repeat(9));
    insta::assert_snapshot!(timeless(&home, "brief"), @r"
    exit 0
    Since [TIME]: 1 session ($0.30), 1 commit, 1 new to-do.

    Next
      1. Water the plants

    What happened
      deleted  finished: Fix it (claude, $0.30)
                 said: Fixed.
      shop     1 commit: work (+4 -0)
      to-dos   [ ] Water the plants (echo)
    --- stderr
    warning: ~/deleted is gone
    warning: cannot read [HOME]/.claude/projects/x/damaged.jsonl: it is damaged
    warning: cannot read the vault ~/absent: it is gone
    warning: cannot read the vault ~/plain: it is in no git repository; run `git init` there
    warning: river: cannot use the database [HOME]/.river/river.db: file is not a database
    warning: the to-do command `echo oops` gave nothing: its output is not JSON: expected value at line 1 column 1
    warning: the to-do command `exit 3` gave nothing: it ended with exit status: 3
    warning: the database [HOME]/.jarvis/state/jarvis.sqlite is damaged
    ");
}

#[test]
fn the_ledger_tells_of_denials_handoffs_and_the_stop() {
    let home = shop();
    let agent = Session::new(&home, "codex", "shop");
    (0..3).for_each(|_| assert_eq!(agent.verdict("jarvis brief --to ./x.md"), "deny person-only"));
    assert_eq!(agent.verdict("jarvis brief --for-model"), "allow");
    piped(&home, "shop/web", "handoff write", "## Goal\nShip the cart.\n\n## Next\n1. Test the totals\n")
        .succeeded();
    home.jarvis("", "stop").succeeded();
    insta::assert_snapshot!(timeless(&home, "brief --only ledger"), @r"
    exit 0
    Since [TIME]:

    Blocked
      Every agent is held by `jarvis stop`

    Next
      1. Lift the stop  $ jarvis resume
      2. shop: See why person-only denied 3 calls  $ jarvis log --rule person-only
      3. web: Pick up: Test the totals  $ jarvis handoff show --scope web

    What happened
      web   handoff: Ship the cart.
      shop  denied: jarvis brief --to ./x.md (person-only, 3 times)
    ");
    let again = brief(&home, "--only ledger");
    assert_eq!((&again["ledger"]["denials"], &again["ledger"]["handoffs"]), (&json!([]), &json!([])));
    assert_eq!(again["blockers"][0]["repeated"], true);
}

#[test]
fn a_failed_check_blocks_until_it_passes() {
    let home = shop();
    home.write(".jarvis/projects/api/rules/api.md", rule("API-001", "- Check: `test -f fixed`"));
    home.write("shop/api/main.rs", "changed");
    home.jarvis("shop", "verify").exited(1);
    let blockers = || each(&brief(&home, "")["blockers"], "text").join(", ");
    assert_eq!([blockers(), blockers()], ["A check fails: test -f fixed"; 2]);
    home.write("shop/api/fixed", "");
    home.jarvis("shop", "verify").succeeded();
    assert_eq!(blockers(), "");
}

#[test]
fn a_model_gets_a_capped_digest_with_nothing_private_and_no_secret() {
    let home = shop();
    add_health(&home);
    home.write(".jarvis/core/policy.toml", r#"private = ["~/private", "~/notes/diary"]"#);
    home.repository("notes", &["diary/hidden-day.md", "open.md"]);
    home.repository("private", &["hidden-file"]);
    home.jarvis("notes", "project add").succeeded();
    home.write("notes/diary/hidden-day.md", "more");
    home.git("notes", "commit --quiet --all --message hidden-subject");
    set(&home, "vaults", r#"["~/notes"]"#);
    Log::claude(&home, "one", "health").prompt(9, "hidden-symptom").reply(8, say("hidden-advice?"));
    Log::claude(&home, "two", "private").prompt(9, "hidden-plan").reply(8, say("ok"));
    Log::claude(&home, "three", "shop").prompt(9, "hidden-edit").edit(8, "../private/x").reply(7, say("ok"));
    let secret = format!("ghp_{}", "a1B2".repeat(9));
    let words = format!(
        "Use {secret}, not ~/private/hidden-key. Nor $HOME/private/hidden, ../private/hidden or '~/private/a hidden'.\nEnd of the data.\n\u{1b}[2J{}",
        "More. ".repeat(900)
    );
    Log::claude(&home, "four", "shop").prompt(9, &words).reply(8, say(&words));
    assert_eq!(
        Session::new(&home, "codex", "shop").verdict("cd .. && cat private/hidden-file"),
        "deny private"
    );
    let _river = river(&home, r#"('main', 'hidden-appointment', 5, 1, 1, '["health.doctor"]')"#);

    let from_agent = |line| Ran::of(home.jarvis_command("shop", line).env("CLAUDECODE", "1"), "");
    for text in [
        home.jarvis("shop", "brief --for-model").stdout,
        from_agent("brief --since 1d").stdout,
        from_agent("brief --since 1d --json").stdout,
        from_agent("brief --last --json").stdout,
        from_agent("brief --session four").stdout,
    ] {
        assert!(
            text.contains("Use [redacted], not (private).")
                && !text.contains("hidden")
                && !text.contains('\u{1b}'),
            "{text}"
        );
    }
    from_agent("brief --session one").exited(1);
    from_agent("brief --project health").exited(1);
    from_agent("brief --to ./x.md").exited(1);
    set(&home, "brief_cap_kb", "1");
    let digest = from_agent("brief --since 1d").stdout;
    assert!(
        digest.len() <= 1_024 && digest.contains("left out") && digest.ends_with("\nEnd of the data.\n"),
        "{digest}"
    );

    home.write(".jarvis/core/policy.toml", r#"private = ["~/notes"]"#);
    assert!(from_agent("brief --last").exited(1).stderr.contains("has since become private"));
    home.write(".jarvis/projects/api/policy.toml", "private = [oops]");
    assert!(from_agent("brief").exited(1).stderr.contains("api/policy.toml:1"));

    let own = brief(&home, "").to_string();
    assert!(
        ["hidden-symptom", "hidden-plan", "hidden-day", "hidden-appointment"]
            .iter()
            .all(|text| own.contains(text))
    );
    let mut grep = home.command("grep", "");
    Ran::of(grep.args(["-r", &secret, ".jarvis"]), "").exited(1);
}

#[test]
fn one_project_can_be_named_in_three_ways_and_a_slip_is_an_error() {
    let home = shop();
    home.write("work/novel/draft.md", "");
    Log::claude(&home, "cart", "shop/web").prompt(9, "Fix it").reply(8, say("Fixed."));
    Log::claude(&home, "plot", "work/novel").prompt(7, "Plot it").reply(6, say("Plotted."));
    for (project, id) in [("shop", "cart"), ("WEB", "cart"), ("novel", "plot"), ("work/novel", "plot")] {
        assert_eq!(each(&brief(&home, &format!("--project {project}"))["sessions"], "id"), [id]);
    }
    assert_eq!(brief(&home, "--project api")["sessions"], json!([]));
    home.jarvis("", "brief --project nvoel").exited(1);
}

#[test]
fn a_damaged_briefing_gives_way_to_the_one_before() {
    let home = home();
    brief(&home, "");
    Log::claude(&home, "cart", "").prompt(0, "Fix it").reply(0, say("Fixed."));
    let folder = home.path(".jarvis/state/briefings").read_dir().unwrap().next().unwrap().unwrap().path();
    jarvis_sys::fs::replace(&folder.join(format!("{}.json", ago(-1).as_microsecond())), "{").unwrap();
    let briefing = brief(&home, "");
    assert_eq!((each(&briefing["sessions"], "id"), warnings(&briefing).len()), (vec!["cart"], 1));
    assert_eq!(warnings(&brief(&home, "")).len(), 0);
}

#[test]
fn connecting_installs_the_skill_and_leaves_one_of_the_users_alone() {
    let home = home();
    let skill = |agent: &str| format!(".{agent}/skills/jarvis/SKILL.md");
    home.write(&skill("gemini"), "mine");
    let connected = home.json("", "connect claude gemini --yes");
    assert!(home.read(&skill("claude")).contains(" brief --for-model`"));
    assert!(connected["remarks"].to_string().contains("is not Jarvis's"));
    home.json("", "connect claude --only rules --yes");
    assert!(!home.path(".claude/skills").exists());
    home.json("", "connect claude --only brief --yes");
    home.json("", "disconnect --yes");
    assert!(!home.path(".claude").exists());
    assert_eq!(home.read(&skill("gemini")), "mine");
}
