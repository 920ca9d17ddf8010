//! Registering projects, and finding them again from a path.

use insta::assert_snapshot;
use serde_json::{Value, json};
use testkit::Home;

use crate::fixtures::{context_ids, home, rule, shop};

fn project_of(home: &Home, path: &str) -> Value {
    home.json("", &format!("context '{path}'"))["project"].clone()
}

#[test]
fn a_path_finds_the_longest_source() {
    let home = shop();
    home.link("shop/web", "shortcut");
    home.git("shop", "worktree add --quiet ../elsewhere");
    home.git("shop", "worktree add --quiet api/inner");
    for (path, project) in [
        ("shop", json!("shop")),
        ("shop/web/not/yet.ts", json!("web")),
        ("shop/website/a", json!("shop")),
        ("shop/web/../api", json!("api")),
        ("shortcut/new.ts", json!("web")),
        ("elsewhere/web/a", json!("web")),
        ("shop/api/inner/web/a", json!("web")),
        ("shop/api/inner/README.md", json!("shop")),
        ("shopping", Value::Null),
    ] {
        assert_eq!(project_of(&home, path), project, "{path}");
    }
}

#[test]
fn a_source_written_by_hand_holds_in_worktrees_too() {
    let home = shop();
    home.write(
        ".jarvis/projects/ui/scope.toml",
        "\u{feff}Parent_ID = \"Web\"\r\nsources = \"~/shop/web/ui\"\r\n",
    );
    home.git("shop", "worktree add --quiet ../elsewhere");
    for path in ["shop/web/ui/a", "elsewhere/web/ui/a"] {
        assert_eq!(home.json("", &format!("context {path}"))["chain"], json!(["core", "shop", "web", "ui"]));
    }
}

#[test]
fn a_second_machine_knows_a_checkout_by_its_first_commit() {
    let (first, second) = (shop(), home());
    second.git("", &format!("clone --quiet {} .jarvis", first.path(".jarvis").display()));
    second.git("", &format!("clone --quiet --no-local {} code/other-name", first.path("shop").display()));
    second.repository("code/unrelated", &["web/a"]);
    assert_eq!(project_of(&second, "code/other-name/web/a"), "web");
    assert_eq!(project_of(&second, "code/unrelated/web/a"), Value::Null);

    assert_eq!(second.json("code/other-name", "init --yes")["project"], "shop");
    assert_eq!(second.json("", "project show api")["folders"], json!([second.path("code/other-name/api")]));
}

#[test]
fn a_second_machine_knows_a_checkout_by_its_remote_and_no_token_is_stored() {
    let (first, second) = (home(), home());
    first.repository("app", &["a"]);
    first.git("app", "remote add origin https://ada:hunter2@example.com/acme/app.git");
    first.jarvis("app", "init --yes").succeeded();
    assert!(!first.git(".jarvis", "log --patch").contains("hunter2"));
    second.git("", &format!("clone --quiet {} .jarvis", first.path(".jarvis").display()));
    second.repository("there", &["b"]);
    second.git("there", "remote add origin git@example.com:acme/app");
    assert_eq!(project_of(&second, "there/b"), "app");
}

#[test]
fn a_folder_outside_git_is_placed_on_a_second_machine_by_its_id() {
    let (first, second) = (shop(), home());
    first.write("novel/one.md", "");
    first.jarvis("novel", "project add").succeeded();
    second.git("", &format!("clone --quiet {} .jarvis", first.path(".jarvis").display()));
    second.write("book/one.md", "");
    second.jarvis("book", "project add --id novel").succeeded();
    assert_eq!(project_of(&second, "book/one.md"), "novel");
}

#[test]
fn only_the_parent_makes_the_chain() {
    let home = shop();
    home.jarvis("", "project add --group --id Front").succeeded();
    home.write(
        ".jarvis/projects/front/rules/a.md",
        "---\npaths: src/**\n---\n".to_owned() + &rule("FRONT-001", ""),
    );
    let moved = home.json("", "project move web --parent front");
    assert_eq!(moved["chain"], json!(["core", "front", "web"]));
    assert!(
        moved["remarks"][0].as_str().unwrap().contains("WEB-002 overrides SHOP-002, which is no other rule")
    );
    assert_eq!(context_ids(&home, "shop/web", "src/a"), "CORE-001 FRONT-001 WEB-001 WEB-002");
    assert_snapshot!(home.transcript("", "project list"), @r"
    exit 0
    ID     KIND     SOURCE
    front  group
      web  project  ~/shop/web
    shop   project  ~/shop
      api  project  ~/shop/api
    ");
}

#[test]
fn an_archived_project_gives_way_to_the_one_around_it() {
    let home = shop();
    home.jarvis("", "project archive web").succeeded();
    assert_eq!(project_of(&home, "shop/web/a"), "shop");
    home.jarvis("", "project archive web --undo").succeeded();
    assert_eq!(project_of(&home, "shop/web/a"), "web");
}

#[test]
fn a_request_that_would_break_the_tree_changes_nothing() {
    let home = shop();
    let head = home.git(".jarvis", "rev-parse HEAD");
    for (line, cause) in [
        ("project move shop --parent web", "its own ancestor"),
        ("project move web --parent nope", "no project or group `nope`"),
        ("project archive shop", "is the parent of api, web"),
        ("project add web --id other", "already the source of `web`"),
        ("project add web/ui --id api", "already exists"),
        ("project add web/ui --id ../up", "cannot be a project's ID"),
        ("project add web/ui --id core", "cannot be a project's ID"),
        ("project add missing", "is not a folder"),
    ] {
        assert!(home.jarvis("shop", line).exited(1).stderr.contains(cause), "{line}");
    }
    assert_eq!(home.git(".jarvis", "rev-parse HEAD") + &home.git(".jarvis", "status --porcelain"), head);
}
