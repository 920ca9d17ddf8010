//! `jarvis progress`, and the request for a block.

use serde_json::json;

use crate::fixtures::{Session, each, piped, set, shop};

#[test]
fn the_newest_ten_stay_and_the_rest_are_reached_only_by_search() {
    let home = shop();
    let block = |at: usize| format!("## Step{at}\r\n```\n  kept  \n```\n");
    for at in 0..12 {
        piped(&home, "shop", "progress add", &block(at)).succeeded();
    }
    let [recent, archive] = ["PROGRESS.md", "PROGRESS-archive.md"]
        .map(|name| home.read(&format!(".jarvis/projects/shop/{name}")));
    for at in 0..12 {
        assert_eq!(
            [&recent, &archive].map(|text| text.matches(&block(at)).count()),
            if at < 2 { [0, 1] } else { [1, 0] }
        );
    }
    let shown = home.json("shop", "progress show");
    assert_eq!(
        (each(&shown["blocks"], "text").len(), &shown["blocks"][0]["text"]),
        (10, &json!(block(11).trim_end()))
    );
    let sent = Session::new(&home, "claude", "shop").start("startup");
    assert!(
        sent.context().contains("PROGRESS.md")
            && !sent.context().contains("Step")
            && !sent.context().contains("archive")
    );
    assert!(
        home.json("shop", "search step0")["hits"][0]["path"]
            .as_str()
            .unwrap()
            .ends_with("PROGRESS-archive.md")
    );
    assert_eq!(home.git(".jarvis", "status --porcelain"), "");
}

#[test]
fn a_block_or_a_file_that_is_not_fit_changes_nothing() {
    let home = shop();
    for text in [" \n", &"x".repeat(70_000), "DB_PASSWORD=correcthorse"] {
        piped(&home, "shop", "progress add", text).exited(1);
    }
    let file = ".jarvis/projects/shop/PROGRESS.md";
    assert!(!home.path(file).exists());
    home.write(file, b"## Caf\xe9\n");
    assert!(piped(&home, "shop", "progress add", "More.").exited(1).stderr.contains("PROGRESS.md:1"));
    assert_eq!(std::fs::read(home.path(file)).unwrap(), b"## Caf\xe9\n");
}

#[test]
fn a_session_that_changed_files_is_asked_once() {
    let home = shop();
    let is_asked = |session: &Session| session.event("Stop", json!({})).reason().contains("progress add");
    let edited = |folder| {
        let session = Session::started(&home, folder);
        assert!(!is_asked(&session));
        session.file_tool("PostToolUse", "Write", "new.txt");
        session
    };
    assert!(!is_asked(&edited("shop")));
    set(&home, "ask_for_progress", "true");
    let web = edited("shop/web");
    assert!(is_asked(&web));
    web.file_tool("PostToolUse", "Write", "other.txt");
    assert!(!is_asked(&web));

    let api = edited("shop/api");
    api.shell("PostToolUse", "echo Done. | jarvis progress add");
    assert!(!is_asked(&api));
    set(&home, "memory", "\"off\"");
    assert!(!is_asked(&edited("shop/web/src")));
}
