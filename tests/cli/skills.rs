//! Skills: their originals, their places, their checks, and the procedures of the engineering module.

use serde_json::json;
use testkit::{Home, Ran};

use crate::fixtures::{Answer, Session, add_health, each, shop};

const SYNC: &str = "skill sync claude codex gemini --yes";

pub fn skill(name: &str, more: &str) -> String {
    format!("---\nname: {name}\ndescription: About {name}\n{more}---\nDo {name}.\n")
}

fn add(home: &Home, holder: &str, name: &str, more: &str) {
    home.write(&format!("{holder}/skills/{name}/SKILL.md"), skill(name, more));
}

fn stocked() -> Home {
    let home = shop();
    std::fs::remove_dir_all(home.path(".jarvis/core/skills")).unwrap();
    add(&home, ".jarvis/core", "general", "");
    add(&home, ".jarvis/projects/shop", "sell", "");
    add(&home, ".jarvis/projects/web", "paint", "");
    home
}

/// Returns the entries of the agents' folders of skills in a folder, such as `.claude/sell`.
fn placed(home: &Home, folder: &str) -> String {
    let mut names = Vec::new();
    for agent in [".agents", ".claude", ".codex", ".gemini"] {
        let entries = std::fs::read_dir(home.path(folder).join(agent).join("skills")).into_iter().flatten();
        names.extend(entries.map(|entry| format!("{agent}/{}", entry.unwrap().file_name().display())));
    }
    names.sort();
    names.join(" ")
}

fn diagnosis(home: &Home) -> String {
    let view = home.jarvis("shop", "doctor --json").json();
    let of_skills =
        view["findings"].as_array().unwrap().iter().filter(|finding| finding["subject"] == "skills");
    of_skills.map(|finding| finding["code"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_narrower_skill_hides_a_wider_one_and_a_neighbours_is_not_listed() {
    let home = stocked();
    add(&home, "shop/.jarvis", "general", "");
    home.jarvis("shop/api", "skill new cut-release --description 'Use when: releasing # now'").succeeded();
    let listed = home.json("shop/api", "skill list");
    assert_eq!(each(&listed["skills"], "name"), ["cut-release", "general", "sell"]);
    assert_eq!(each(&listed["skills"], "origin"), ["owner", "repository", "owner"]);
    assert_eq!(home.json("shop/api", "skill show cut")["description"], "Use when: releasing # now");
    assert!(!home.jarvis("shop", "lint").stdout.contains("SKILL.md"));
    home.jarvis("shop/api", "skill show paint").exited(1);
    home.jarvis("shop/api", "skill new cut-release").exited(1);
    home.jarvis("shop/api", "skill new ../escape").exited(2);
}

#[test]
fn a_sync_gives_each_agent_each_skill_once_and_disconnect_undoes_it() {
    let home = stocked();
    let excluded = home.read("shop/.git/info/exclude");
    assert_eq!(home.json("shop", "skill sync claude --plan")["plan"]["steps"].as_array().unwrap().len(), 3);
    home.jarvis("shop", "skill sync claude").exited(2);
    assert_eq!(placed(&home, ""), "");

    home.jarvis("", SYNC).succeeded();
    assert_eq!(placed(&home, ""), ".agents/general .claude/general");
    assert_eq!(placed(&home, "shop"), ".agents/sell .claude/sell");
    // Gemini CLI looks only in the folder that it starts in.
    assert_eq!(placed(&home, "shop/web"), ".agents/paint .claude/paint .gemini/sell");
    assert_eq!(home.read("shop/.claude/skills/sell/SKILL.md"), skill("sell", ""));
    assert_eq!(home.git("shop", "status --porcelain"), "");
    for line in [SYNC, "skill sync gemini"] {
        assert_eq!(home.transcript("shop/web", line), "exit 0\nNothing to change.\n");
    }
    assert_eq!(diagnosis(&home), "skills");

    home.jarvis("", "disconnect codex --yes").succeeded();
    assert_eq!(placed(&home, "shop"), ".agents/sell .claude/sell");
    home.jarvis("shop", "disconnect --project --yes").succeeded();
    assert_eq!([placed(&home, "shop"), placed(&home, "")], ["", ".agents/general .claude/general"]);
    home.jarvis("", "disconnect --yes").succeeded();
    for folder in [".agents", ".claude", "shop/.claude", "shop/web/.gemini"] {
        assert!(!home.path(folder).exists(), "{folder}");
    }
    assert_eq!(home.read("shop/.git/info/exclude"), excluded);
    assert_eq!(home.read(".jarvis/core/skills/general/SKILL.md"), skill("general", ""));
}

#[test]
fn a_skill_that_a_project_hides_leaves_the_home_folder() {
    let home = stocked();
    home.repository("blog", &["README.md"]);
    home.jarvis("blog", "project add").succeeded();
    home.jarvis("", "skill sync claude --yes").succeeded();
    add(&home, ".jarvis/projects/blog", "general", "license: MIT\n");
    assert_eq!(diagnosis(&home), "unsynced-skill");
    home.jarvis("", "skill sync --yes").succeeded();
    assert_eq!(placed(&home, ""), "");
    assert_eq!(home.read("blog/.claude/skills/general/SKILL.md"), skill("general", "license: MIT\n"));
    assert_eq!(home.read("shop/.claude/skills/general/SKILL.md"), skill("general", ""));
}

#[test]
fn a_sync_keeps_to_what_is_its_own_and_to_what_may_be_seen() {
    let home = stocked();
    add_health(&home);
    add(&home, ".jarvis/projects/health", "diet", "");
    add(&home, ".claude", "general", "license: mine\n");
    home.link(".claude", "shop/.claude");
    home.link(".claude/skills/general", "shop/.jarvis/skills/general-link");
    home.write("shop/.env", skill("keys", ""));
    home.link("shop/.env", "shop/.jarvis/skills/keys/SKILL.md");
    let synced = home.jarvis("shop", SYNC).succeeded().stdout;
    assert!(synced.contains("~/.claude/skills/general is not Jarvis's"), "{synced}");
    assert_eq!(synced.matches("other than Markdown in its own repository").count(), 2, "{synced}");
    assert_eq!([placed(&home, ""), placed(&home, "health")], [".agents/general .claude/general", ""]);
    home.jarvis("health", SYNC).succeeded();
    home.jarvis("shop", SYNC).succeeded();
    assert_eq!(placed(&home, "health"), ".agents/diet .claude/diet");
    home.jarvis("shop", "skill sync --remove --yes").succeeded();
    assert_eq!(home.read(".claude/skills/general/SKILL.md"), skill("general", "license: mine\n"));
}

#[test]
fn a_worktree_keeps_its_links_when_a_sync_is_run_elsewhere() {
    let home = stocked();
    home.git("shop", "worktree add --quiet ../side");
    home.jarvis("side", SYNC).succeeded();
    assert_eq!(home.transcript("shop", SYNC), "exit 0\nNothing to change.\n");
    assert_eq!(
        [placed(&home, "side"), home.git("side", "status --porcelain")],
        [".agents/sell .claude/sell", ""]
    );
}

#[test]
fn the_doctor_finds_dead_links_and_drifted_copies_and_no_edit_is_lost() {
    let home = stocked();
    home.jarvis("", "skill sync claude --yes").succeeded();
    std::fs::remove_dir_all(home.path(".jarvis/projects/web/skills")).unwrap();
    assert_eq!(diagnosis(&home), "dead-link");
    home.jarvis("", "skill sync --copy --yes").succeeded();
    assert!(!home.path("shop/.claude/skills/sell").is_symlink() && !home.path("shop/web/.claude").exists());

    add(&home, ".jarvis/core", "general", "license: new\n");
    home.write("shop/.claude/skills/sell/notes.md", "mine");
    assert_eq!(diagnosis(&home), "drifted-copy drifted-copy");
    home.jarvis("", "skill sync --yes").succeeded();
    assert_eq!(home.read(".claude/skills/general/SKILL.md"), skill("general", "license: new\n"));
    assert_eq!(diagnosis(&home), "drifted-copy");
    home.jarvis("", "disconnect --yes").succeeded();
    assert_eq!([placed(&home, ""), home.read("shop/.claude/skills/sell/notes.md")], ["", "mine"]);
}

const STEPS: &str = "steps:\n  - name: plan\n  - name: render\n    check: sh \"$JARVIS_SKILL_DIR/check.sh\"\n    write_once: out/v*\n";

fn statuses(home: &Home, folder: &str, name: &str, code: i32) -> String {
    let view = home.jarvis(folder, &format!("verify --skill {name} --json")).exited(code).json();
    each(&view["rules"], "status").join(" ")
}

#[test]
fn a_skills_checks_run_through_the_gate_and_its_outputs_are_written_once() {
    let home = stocked();
    add(&home, ".jarvis/projects/shop", "film", STEPS);
    home.write(".jarvis/projects/shop/skills/film/check.sh", "test -f out/v1.mp4\n");
    let session = Session::started(&home, "shop");
    assert_eq!(statuses(&home, "shop/web", "film", 1), "not_run not_met");
    assert_eq!(session.verdict("touch out/v1.mp4"), "allow");
    home.write("shop/out/v1.mp4", "");
    assert_eq!(statuses(&home, "shop/web", "film", 0), "not_run met");
    let lines = ["echo > out/v1.mp4", "rm -r out", "cp out/v1.mp4 out/v2.mp4"];
    assert_eq!(lines.map(|line| session.verdict(line)), ["deny write-once", "deny write-once", "allow"]);

    // A repository's skill hides the owner's, and lifts nothing.
    add(&home, ".jarvis/core", "keep", "write_once: README.md\n");
    add(&home, "shop/.jarvis", "keep", "");
    assert_eq!(session.verdict("rm README.md"), "deny write-once");
    assert!(home.jarvis("shop", "verify --skill keep").exited(1).stderr.contains("has no checks"));

    add(&home, ".jarvis/core", "leak", "steps:\n- check: cat \"$JARVIS_SKILL_DIR/.env\"\n");
    assert!(
        home.jarvis("shop", "verify --skill leak").exited(1).stdout.contains("leak/.env holds credentials")
    );
}

#[test]
fn a_repositorys_check_runs_only_while_its_files_are_trusted() {
    let home = stocked();
    add(&home, "shop/.jarvis", "film", STEPS);
    home.write("shop/.jarvis/skills/film/check.sh", "true\n");
    assert_eq!(statuses(&home, "shop", "film", 1), "not_run not_run");
    home.jarvis("shop", "project trust --yes").succeeded();
    assert_eq!(statuses(&home, "shop", "film", 0), "not_run met");
    home.write("shop/.jarvis/skills/film/check.sh", "touch ran\n");
    assert_eq!(statuses(&home, "shop", "film", 1), "not_run not_run");
    assert!(!home.path("shop/ran").exists());
}

#[test]
fn an_import_takes_whole_skills_which_no_agent_then_sees_twice() {
    let home = stocked();
    add(&home, "shop/.codex", "film", STEPS);
    home.write("shop/.codex/skills/film/check.sh", "true\n");
    home.write("shop/.codex/skills/film/logo.png", [0xff, 0, 1]);
    jarvis_sys::fs::set_executable(&home.path("shop/.codex/skills/film/check.sh"), true).unwrap();
    home.commit_all("shop");
    home.jarvis("", SYNC).succeeded();
    assert_eq!(home.json("shop", "import --yes")["skills"], json!([home.path("shop/.codex/skills/film")]));
    let stored = home.git(".jarvis", "ls-files --format=%(objectmode):%(path) projects/shop/skills/film");
    assert_eq!(
        stored.replace("projects/shop/skills/film/", ""),
        "100644:.origin.json\n100644:SKILL.md\n100755:check.sh\n100644:logo.png"
    );
    assert_eq!(home.json("shop", "import --yes")["changed"], json!([]));
    assert_eq!(statuses(&home, "shop", "film", 1), "not_run not_run");
    home.jarvis("", SYNC).succeeded();
    assert_eq!(placed(&home, "shop"), ".agents/sell .claude/film .claude/sell .codex/film .gemini/film");

    home.write("shop/.codex/skills/film/logo.png", [0xff, 2]);
    assert_eq!(diagnosis(&home), "skill-twin");
    home.jarvis("shop", "import --yes").succeeded();
    assert_eq!(diagnosis(&home), "skills");
    let copy = home.path(".jarvis/projects/shop/skills/film");
    home.jarvis("shop", "import --undo --yes").succeeded();
    assert_eq!(std::fs::read(copy.join("logo.png")).unwrap(), [0xff, 0, 1]);
    home.jarvis("shop", "import --undo --yes").succeeded();
    assert!(!copy.exists());
}

#[test]
fn lint_names_the_line_of_a_fault_and_only_warns_of_what_agents_accept() {
    let home = stocked();
    let loose = skill("loose", "argument-hint: [a] <b>\n").replace('\n', "\r\n");
    home.write(".jarvis/core/skills/loose/skill.md", format!("\u{feff}{loose}"));
    assert_eq!(
        each(&home.json("shop", "lint")["problems"], "code")
            .iter()
            .filter(|code| ["skill-file", "loose-front-matter", "unknown-key"].contains(code))
            .count(),
        3
    );
    assert_eq!(home.json("shop", "skill show loose")["text"], "Do loose.");
    home.write(".jarvis/core/skills/wrong/SKILL.md", skill("other", ""));
    assert!(home.jarvis("shop", "lint").exited(1).stdout.contains("wrong/SKILL.md:2"));
}

#[test]
fn the_procedures_are_sound_and_add_nothing_at_start() {
    let home = shop();
    home.jarvis("", "module add engineering").succeeded();
    assert!(!home.jarvis("shop", "lint").stdout.contains("modules/"));
    for role in ["examine", "modify", "check", "accept", "hand-off"] {
        let name = home.json("shop", &format!("skill show {role}"))["name"].as_str().unwrap().to_owned();
        assert!(home.json("shop", &format!("role show {role}"))["brief"].as_str().unwrap().contains(&name));
    }
    let with = Session::new(&home, "claude", "shop").start("startup").context().to_owned();
    for part in ["skills", "roles"] {
        std::fs::remove_dir_all(home.path(&format!(".jarvis/modules/engineering/{part}"))).unwrap();
    }
    assert_eq!(Session::new(&home, "codex", "shop").start("startup").context(), with);
}

#[test]
fn the_gate_holds_each_procedure_to_its_limits() {
    const ROLES: [&str; 5] = ["examine", "modify", "check", "accept", "hand-off"];
    let home = shop();
    home.jarvis("", "module add engineering").succeeded();
    crate::fixtures::set(&home, "memory", "\"auto\"");
    home.write(".jarvis/core/roles/wide.md", "---\nwrite: []\n---\n");
    let session = Session::started(&home, "shop");
    let passes = |role: &str, tool: &str, input: &serde_json::Value| {
        let payload = session.payload("PreToolUse", json!({"tool_name": tool, "tool_input": input}));
        let mut hook = home.jarvis_command("", "hook claude --only guard");
        Answer::of(&Ran::of(hook.env("JARVIS_ROLE", role), &payload)).verdict() != "deny role"
    };
    let passing = |tool: &str, input| {
        ROLES.into_iter().filter(|role| passes(role, tool, &input)).collect::<Vec<_>>().join(" ")
    };
    let all = ROLES.join(" ");
    let cases = [
        ("git status --short && git log -S x | head; jarvis skill show examine", &*all),
        ("cd web && rg -n x . | sort; find . -name '*.ts' | xargs wc -l", &all),
        ("jarvis handoff show; jarvis remember --list; jarvis search x", &all),
        ("echo x > README.md", "modify"),
        ("sed -i s/a/b/ README.md", "modify"),
        ("git add -A", "modify"),
        ("git branch new", "modify"),
        ("cargo test; jarvis verify", "modify check accept"),
        ("gh pr view 1", "modify check accept"),
        ("jarvis handoff write <<'E'\n## Goal\nx\nE", "hand-off"),
        ("echo did | jarvis progress add", "hand-off"),
        ("jarvis rule remove SHOP-001", "modify"),
        ("jarvis sync", "modify"),
        ("jarvis remember a b", ""),
        ("env jarvis --json forget a", ""),
        ("jarvis $VERB a", ""),
        ("jarvis mcp < calls.json", ""),
        ("git commit -am x", ""),
        ("sh -c 'git -C web commit -m x'", ""),
        ("git merge side", ""),
        ("git tag v1", ""),
        ("git push", ""),
        ("gh pr merge 1", ""),
        ("gh release create v1", ""),
        ("cargo publish", ""),
        ("npm run release", ""),
    ];
    let found = cases.map(|(line, _)| (line, passing("Bash", json!({"command": line}))));
    assert_eq!(found, cases.map(|(line, roles)| (line, roles.to_owned())));
    let tools = ["handoff", "progress", "remember"].map(|tool| format!("mcp__jarvis__{tool}"));
    assert_eq!(
        tools.each_ref().map(|tool| passing(tool, json!({"text": "x"}))),
        ["hand-off", "hand-off", ""]
    );
    assert_eq!(tools.each_ref().map(|tool| passes("wide", tool, &json!({"text": "x"}))), [false; 3]);
    assert!(passes("wide", &tools[0], &json!({})));
}

fn own_skill(home: &testkit::Home, keys: &str) {
    home.write(
        ".jarvis/projects/shop/skills/film/SKILL.md",
        format!("---\nname: film\ndescription: Films.\n{keys}---\nRender.\n"),
    );
}

#[test]
fn the_last_copy_of_a_skill_stays() {
    let home = shop();
    own_skill(&home, "");
    home.jarvis("shop", "skill sync claude --copy --yes").succeeded();
    std::fs::remove_dir_all(home.path(".jarvis/projects/shop/skills/film")).unwrap();
    assert!(home.jarvis("shop", "skill sync --yes").succeeded().stdout.contains("last copy"));
    assert!(home.path("shop/.claude/skills/film/SKILL.md").exists());
}

#[test]
fn outputs_are_kept_however_they_are_written_and_whatever_else_is_wrong() {
    let home = shop();
    home.write("shop/renders/v1.mp4", "");
    for keys in [
        "steps:\n  - name: a\n    run: make\n    write_once: [\"renders/**\"]\n",
        "steps:\n  - write_once:\n      - renders/**\n    check:\n",
        "metadata:\n  write_once: renders/**\n",
        "write_once: [\"/renders/**\"]\n",
    ] {
        own_skill(&home, keys);
        assert_eq!(
            Session::new(&home, "claude", "shop").verdict("cp README.md renders/v1.mp4"),
            "deny write-once",
            "{keys}"
        );
    }
}

#[test]
fn the_links_in_a_repository_that_was_moved_are_still_taken_out() {
    let home = shop();
    own_skill(&home, "");
    home.jarvis("shop", "skill sync claude --yes").succeeded();
    std::fs::rename(home.path("shop"), home.path("moved")).unwrap();
    for line in ["project add --id shop", "skill sync --yes", "skill sync --remove --yes"] {
        home.jarvis("moved", line).succeeded();
    }
    assert!(!home.path("moved/.claude/skills/film").exists());
}
