//! `jarvis file`.

use testkit::{Home, Ran};

use crate::fixtures::{Session, context_ids, each, piped, rule, shop};

const SHOP: &str = ".jarvis/projects/shop/rules/shop.md";

fn version(home: &Home, file: &str) -> String {
    home.json("", &format!("file show {file}"))["version"].as_str().unwrap().into()
}

fn write(home: &Home, file: &str, text: &str) -> Ran {
    piped(home, "", &format!("file write {file} --over {}", version(home, file)), text)
}

#[test]
fn a_write_is_committed_and_keeps_the_files_own_line_ends() {
    let home = shop();
    let (old, windows) = (home.read(SHOP), |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n")));
    home.write(SHOP, windows(&old));
    assert_eq!(home.json("", &format!("file show {SHOP}"))["text"], old);
    let new = old + &rule("SHOP-003", "");
    write(&home, SHOP, &new).succeeded();
    assert_eq!((home.read(SHOP), home.git(".jarvis", "status --porcelain")), (windows(&new), String::new()));
    assert_eq!(context_ids(&home, "shop", ""), "CORE-001 SHOP-001 SHOP-002 SHOP-003");
    assert!(write(&home, SHOP, &new).stdout.contains("is unchanged"));
    let history = home.json("", &format!("file history {SHOP}"));
    assert_eq!(
        each(&history["revisions"], "subject"),
        ["Edit projects/shop/rules/shop.md", "Keep an edit by hand", "work"]
    );
    let shown =
        home.jarvis("", &format!("file history --commit {}", history["revisions"][0]["commit"])).succeeded();
    assert!(shown.stdout.contains("+### SHOP-003"));
}

#[test]
fn nothing_is_written_over_another_change_or_with_a_new_error() {
    let home = shop();
    let (seen, theirs) = (version(&home, SHOP), home.read(SHOP) + "Their line.\n");
    home.write(SHOP, &theirs);
    assert!(
        piped(&home, "", &format!("file write {SHOP} --over {seen}"), "Mine.")
            .exited(1)
            .stderr
            .contains("has changed since you read it")
    );
    for (text, fault) in [
        (rule("SHOP-001", ""), "projects/web/rules/web.md:"),
        (theirs.clone() + &rule("API-001", ""), "API-001 is also the ID"),
        (format!("---\npaths: [\n---\n{theirs}"), "shop.md:"),
        (format!("{theirs}ghp_{}", "a1B2".repeat(9)), "looks like a secret"),
        (" \n".into(), "the text is empty"),
    ] {
        let said = write(&home, SHOP, &text).stderr;
        assert!(said.contains(fault) && home.read(SHOP) == theirs, "{said}");
    }
    // An error that was there before does not stand in the way of an edit.
    home.write(SHOP, theirs.clone() + &rule("API-001", ""));
    write(&home, SHOP, &(rule("SHOP-009", "") + &home.read(SHOP))).succeeded();
}

#[test]
fn only_what_jarvis_reads_can_be_shown_and_only_to_a_person() {
    let home = shop();
    home.jarvis("shop", "remember day Friday").succeeded();
    home.jarvis("shop", "skill new ship-it --description 'Ships it.'").succeeded();
    home.write(".jarvis/core/roles/keeper.md", "---\ndescription: Keeps\n---\nYou keep.\n");
    home.write("shop/.jarvis/rules/team.md", rule("TEAM-001", ""));
    let (skill, role) = (".jarvis/projects/shop/skills/ship-it/SKILL.md", ".jarvis/core/roles/keeper.md");
    let files = [".jarvis/projects/shop/notes/day.md", skill, role, "shop/.jarvis/rules/team.md"];
    assert_eq!(
        files.map(|file| home.json("", &format!("file show {file}"))["kind"].clone()),
        ["note", "skill", "role", "rules"]
    );
    for file in [skill, role] {
        assert!(write(&home, file, "---\nname: [\n---\n").exited(1).stderr.contains("would not pass lint"));
    }
    assert!(write(&home, files[3], &rule("TEAM-002", "")).succeeded().stdout.contains("yours to commit"));
    for file in [
        "shop/README.md",
        ".jarvis/config/jarvis.toml",
        ".jarvis/core/rules/../../../shop/README.md",
        "/etc/passwd",
    ] {
        assert!(
            home.jarvis("", &format!("file show {file}")).exited(1).stderr.contains("is not a file of rules")
        );
    }
    assert_eq!(Session::started(&home, "shop").verdict("jarvis file history"), "deny person-only");
}
