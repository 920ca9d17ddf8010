//! Vaults in a briefing.

use serde_json::{Value, json};
use testkit::Home;

use super::{brief, warnings};
use crate::fixtures::{each, set, shop};

fn vault(folder: &str) -> Home {
    let home = shop();
    home.write("writing/notes/Plot.md", "Mara leaves.\n\n- [ ] Name the ship\n");
    home.repository("writing", &["notes/Old.md", "outside.md"]);
    set(&home, "vaults", &json!([folder]).to_string());
    brief(&home, "");
    home
}

fn changes(briefing: &Value) -> Vec<String> {
    let notes =
        briefing["vaults"].as_array().unwrap().iter().flat_map(|vault| vault["notes"].as_array().unwrap());
    let mut told: Vec<_> = notes
        .map(|note| ["path", "change", "diff"].map(|field| note[field].as_str().unwrap()).join(" "))
        .collect();
    told.sort();
    told
}

#[test]
fn the_diff_is_of_all_commits_and_edits_together_and_only_of_notes() {
    let home = vault("~/writing/notes");
    for text in ["A false start.\n", "Mara stays.\n\n- [x] Name the ship\n"] {
        home.write("writing/notes/Plot.md", text);
        home.commit_all("writing");
    }
    home.write("writing/notes/Ideas/Küste.MD", "\u{feff}- [ ] Find a title\r\n");
    std::fs::remove_file(home.path("writing/notes/Old.md")).unwrap();
    for other in ["notes/.obsidian/help.md", "notes/cover.txt", "outside.md"] {
        home.write(&format!("writing/{other}"), "changed");
    }
    home.link("answers.toml", "writing/notes/link.md");
    let briefing = brief(&home, "");
    assert_eq!(
        changes(&briefing),
        [
            "Ideas/Küste.MD new +- [ ] Find a title",
            "Old.md deleted -writing",
            "Plot.md edited -Mara leaves.\n+Mara stays.\n-- [ ] Name the ship\n+- [x] Name the ship",
        ]
    );
    assert_eq!(each(&briefing["todos"], "name"), ["Find a title"]);
}

#[test]
fn an_uncommitted_edit_is_news_once_whether_it_is_then_committed_grown_or_undone() {
    let home = vault("~/writing");
    let write = |text: &str| {
        home.write("writing/outside.md", text);
        changes(&brief(&home, ""))
    };
    assert_eq!(write("writing\none\n"), ["outside.md edited +one"]);
    assert_eq!(write("writing\r\none\r\n").len(), 0);
    assert_eq!(write("writing\none\ntwo\n"), ["outside.md edited +two"]);
    assert_eq!(write("writing\n"), ["outside.md edited -one\n-two"]);
    assert_eq!(write("writing\nthree\n"), ["outside.md edited +three"]);
    home.commit_all("writing");
    assert_eq!(changes(&brief(&home, "")).len(), 0);
}

#[test]
fn a_vault_that_was_away_is_told_of_when_it_is_back() {
    let home = vault("~/writing");
    home.write("writing/New.md", "Words");
    std::fs::rename(home.path("writing"), home.path("away")).unwrap();
    assert_eq!(warnings(&brief(&home, "")), ["cannot read the vault ~/writing: it is gone"]);
    std::fs::rename(home.path("away"), home.path("writing")).unwrap();
    assert_eq!(changes(&brief(&home, "")), ["New.md new +Words"]);
}

#[test]
fn a_briefing_that_is_filed_in_a_vault_is_no_news_to_the_next() {
    let home = vault("~/writing");
    home.write("writing/Briefings.md", "Mine.\n");
    brief(&home, "");
    brief(&home, "--to writing/Briefings.md");
    assert_eq!(changes(&brief(&home, "")).len(), 0);
    assert_eq!(changes(&brief(&home, "--to writing/Briefings.md")).len(), 0);
    let filed = home.read("writing/Briefings.md");
    assert!(filed.starts_with("Mine.\n") && filed.matches("## Jarvis briefing").count() == 2, "{filed}");
}

#[test]
fn checkboxes_have_the_cursor_of_to_dos() {
    let home = vault("~/writing");
    home.write("writing/New.md", "- [ ] Send the draft");
    let told = |source| {
        let briefing = brief(&home, &format!("--only {source}"));
        (changes(&briefing).len(), each(&briefing["todos"], "name").len())
    };
    assert_eq!([told("vaults"), told("vaults,todos"), told("todos")], [(1, 0), (0, 1), (0, 0)]);
}
