//! The two promises: what a release stored opens whole, and its tools and routes stay.
//!
//! The command line and each command's JSON are held in `src/interface.rs`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};
use testkit::Home;
use testkit::served::Served;

use crate::fixtures::{home, shop};
use crate::mcp::Client;

/// Between them, these show all that a home holds, in ways that do not depend on today's date.
const READINGS: &str = "project list|project show web|rule list --project web|context packages/web/legacy/a.js|lint|\
    remember --list|handoff show|progress show|skill show cut-release|role list|inbox list|module list|file history|\
    search Friday|task show 1|task show 2|task logs 1|wave show W1|queue list --all|queue logs Q1|\
    experiment show E1|mission show M1|log -n 1000|cost --by day";
/// These fields tell of the present, or of how it is worded.
const PASSING: &str =
    "next standing needs_user warnings remarks hint message approval score tokens bytes startup_bytes recent";
const TABLES: [&str; 8] =
    ["ledger", "approvals", "grants", "tasks", "tickets", "experiments", "waves", "missions"];
const PAGES: &str = "/ /ask /knowledge /knowledge/file?path=core/scope.toml /knowledge/context /knowledge/search \
    /knowledge/inbox /knowledge/history /cost /cost/session?id=258c /work /work/task?id=1 /work/wave?id=W1 \
    /work/experiment?id=E1 /work/ticket?id=Q1 /ledger /capabilities";

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released")
}

fn unpacked(archive: &Path) -> Home {
    let (home, packed) = (home(), flate2::read::GzDecoder::new(std::fs::File::open(archive).unwrap()));
    tar::Archive::new(packed).unpack(home.path("")).unwrap();
    // A user's home stays where it is. This one has moved, and its projects and tasks must follow.
    let database = rusqlite::Connection::open(home.path(".jarvis/state/jarvis.sqlite")).unwrap();
    let place = "SELECT record ->> '$.repos[0].checkout' FROM tasks";
    let old: String = database.query_row(place, [], |row| row.get(0)).unwrap();
    let (new, local) = (home.path("shop").display().to_string(), ".jarvis/config/local.toml");
    database.execute("UPDATE tasks SET record = json_set(record, '$.repos[0].checkout', ?)", [&new]).unwrap();
    home.write(local, home.read(local).replace(&old, &new));
    home
}

fn readings(home: &Home) -> Value {
    let read = |line: &str| {
        let text = home
            .jarvis("shop", &format!("{line} --json"))
            .stdout
            .replace(home.path("").to_str().unwrap(), "~");
        (line.to_owned(), serde_json::from_str(&text).unwrap())
    };
    Map::from_iter(READINGS.split('|').map(read)).into()
}

/// Panics unless all of `old` is in `new`, whose objects may have more fields.
fn expect_within(old: &Value, new: &Value, place: &str) {
    match (old, new) {
        (Value::Object(old), Value::Object(_)) => {
            let lasting =
                old.iter().filter(|(key, _)| !PASSING.split_whitespace().any(|passing| passing == *key));
            lasting.for_each(|(key, value)| expect_within(value, &new[key], &format!("{place}/{key}")));
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            old.iter().zip(new).for_each(|(old, new)| expect_within(old, new, place));
        }
        _ => assert_eq!(old, new, "at {place}"),
    }
}

/// Returns how many rows each table has, but for those that are dropped when they are old.
fn rows(home: &Home) -> [u32; 8] {
    let database = rusqlite::Connection::open(home.path(".jarvis/state/jarvis.sqlite")).unwrap();
    TABLES.map(|table| {
        let lasting = if table == "ledger" { "WHERE folds = 0" } else { "" };
        database.query_row(&format!("SELECT count(*) FROM {table} {lasting}"), [], |row| row.get(0)).unwrap()
    })
}

#[test]
fn what_each_release_stored_opens_whole_and_work_goes_on() {
    let archives = Vec::from_iter(
        jarvis_sys::fs::children(&folder())
            .into_iter()
            .filter(|file| file.extension().is_some_and(|it| it == "tgz")),
    );
    assert!(!archives.is_empty());
    for archive in archives {
        let home = unpacked(&archive);
        let before = rows(&home);
        assert!(!before.contains(&0), "{before:?}");
        expect_within(&serde_json::from_str(&home.read("readings.json")).unwrap(), &readings(&home), "");
        assert_eq!(home.json("shop", "approve")["grants"][0]["id"], "G1");
        assert_eq!(home.json("shop", "task show 2")["next"], "task approve 2", "an upgrade voids no plan");
        // Requests are dropped some time after they end, and the ledger takes in its spool.
        let after = rows(&home);
        assert!(after[0] >= before[0] && after[2..] == before[2..], "{before:?} became {after:?}");

        home.script_agent("plan", &testkit::stand_in::plan(None));
        assert_eq!(home.json("shop", "task new More")["id"], 4);
        home.jarvis("shop", "remember later 'The archive opens.'").succeeded();
        assert_eq!(home.git(".jarvis", "status --porcelain"), "");
    }
}

#[test]
#[ignore = "it is run once for each release"]
fn store_a_home_of_this_release() {
    let archive = folder().join(format!("{}.tgz", env!("CARGO_PKG_VERSION")));
    assert!(!archive.exists(), "a release's home is never changed");
    let pack = |home: &Home, names: &[&str]| {
        let mut packed =
            tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best()));
        packed.mode(tar::HeaderMode::Deterministic);
        for name in names {
            match home.path(name).is_dir() {
                true => packed.append_dir_all(name, home.path(name)).unwrap(),
                false => packed.append_path_with_name(home.path(name), name).unwrap(),
            }
        }
        jarvis_sys::fs::replace(&archive, packed.into_inner().unwrap().finish().unwrap()).unwrap();
    };
    let lived = home();
    lived.live_in_shop();
    lived.jarvis("shop", "log").succeeded();
    [".jarvis/state/cache", ".jarvis/.git/hooks", "shop/.git/hooks"]
        .into_iter()
        .for_each(|name| jarvis_sys::fs::remove_tree(&lived.path(name)).unwrap());
    pack(&lived, &[".jarvis", "shop", "diary"]);
    drop(lived);
    // The readings are taken as the test takes them: in another place, with the agents' logs gone.
    let (read, clean) = (readings(&unpacked(&archive)), unpacked(&archive));
    assert!(read.as_object().unwrap().values().all(|reading| reading["error"].is_null()), "{read:#}");
    clean.write("readings.json", format!("{read:#}"));
    pack(&clean, &[".jarvis", "shop", "diary", "readings.json"]);
}

#[test]
fn a_newer_base_or_database_is_refused_and_left_alone() {
    let home = unpacked(&folder().join("0.1.0.tgz"));
    let database = home.path(".jarvis/state/jarvis.sqlite");
    rusqlite::Connection::open(&database).unwrap().pragma_update(None, "user_version", 99).unwrap();
    home.script_agent("plan", "");
    let bytes = std::fs::read(&database).unwrap();
    for line in ["log", "task show 1", "approve", "doctor", "task new More"] {
        assert!(
            home.jarvis("shop", &format!("{line} --json"))
                .exited(1)
                .stdout
                .contains("written by a newer Jarvis"),
            "{line}"
        );
    }
    assert!(std::fs::read(&database).unwrap() == bytes);

    home.write(".jarvis/config/jarvis.toml", "format = 99\n");
    let head = home.git(".jarvis", "rev-parse HEAD");
    for line in [
        "context",
        "remember a 'A note.'",
        "rule remove NET-001",
        "init --yes",
        "module update",
        "import --yes",
        "sync --offline",
    ] {
        assert!(home.jarvis("shop", line).exited(1).stderr.contains("format 99"), "{line}");
    }
    assert_eq!(home.git(".jarvis", "rev-parse HEAD"), head);
}

#[test]
fn a_damaged_database_is_reported_and_set_aside() {
    let home = shop();
    home.write(".jarvis/state/jarvis.sqlite", "This is no database. ".repeat(100));
    let error = home.jarvis("shop", "log --json").exited(1).json()["error"].take();
    let aside = error["message"]
        .as_str()
        .unwrap()
        .strip_prefix("the database was damaged, and has been set aside as ~/")
        .unwrap();
    assert_eq!(home.read(aside), "This is no database. ".repeat(100));
    assert!(home.jarvis("shop", "log").succeeded().stdout.contains("project add"));
    assert!(home.jarvis("shop", "doctor").stdout.contains(aside));
}

#[test]
fn the_mcp_tools_only_grow() {
    let home = shop();
    let mut listing = Client::connect(&home, "shop").request("tools/list", json!({}));
    let tools = listing["result"]["tools"].as_array_mut().unwrap().iter_mut();
    testkit::interface::hold(
        "mcp",
        tools.map(|tool| (tool["name"].as_str().unwrap().into(), tool["inputSchema"].take())).collect(),
    );
}

/// Returns an object's keys as a schema, so many levels deep. Below a reading lies a command's own JSON.
fn outline(value: &Value, depth: usize) -> Value {
    let fields = value.as_object().into_iter().flatten().filter(|_| depth > 0);
    let inner = Map::from_iter(
        fields.map(|(key, inner)| (key.clone(), outline(inner, if key == "value" { 0 } else { depth - 1 }))),
    );
    if inner.is_empty() { json!({}) } else { json!({"properties": inner}) }
}

#[test]
fn the_routes_only_grow() {
    let home = unpacked(&folder().join("0.1.0.tgz"));
    home.jarvis("shop", "stop").succeeded();
    let served = Served::start(home.jarvis_command("", "serve"), &home.path("")).entered();
    let page = |path: &str| {
        let state = served.send("GET", path, "").json();
        assert!(state["page"].is_string(), "{path}: {state}");
        (format!("GET {path} output"), outline(&state, if path == "/" { 3 } else { 2 }))
    };
    let mut routes = BTreeMap::from_iter(PAGES.split_whitespace().map(page));
    let commands =
        jarvis_app::MANIFESTS.iter().map(|manifest| format!("commands/{}", manifest.name.replace(' ', "-")));
    for path in commands.chain(["press", "hear", "say"].map(|name| format!("voice/{name}"))) {
        // No command takes this, so that nothing runs.
        if served.send("POST", &format!("/api/v1/{path}"), "[").status != 404 {
            routes.insert(format!("POST /api/v1/{path}"), json!({}));
        }
    }
    routes.insert(
        "POST /api/v1/commands/stop output".into(),
        outline(&served.act("stop", &json!({})).json(), 1),
    );
    routes.insert("an error's output".into(), outline(&served.act("nothing", &json!({})).json(), 2));
    testkit::interface::hold("routes", routes);
}
