//! `jarvis serve`, over plain HTTP. `cargo xtask e2e hud` has a browser, and `chaos` the kills.

use serde_json::json;
use testkit::Home;
use testkit::served::{Served, await_end, eventually, signal, stage};

use crate::fixtures::{Session, each, home, rule, set, shop};

fn serve(home: &Home) -> Served {
    Served::start(home.jarvis_command("shop", "serve"), &home.path(""))
}

#[test]
fn nothing_answers_without_a_pass_and_a_cookie_only_reads() {
    let home = shop();
    let served = serve(&home);
    for path in ["/", "/ledger", "/events", "/knowledge/file?path=x", "/nowhere", "/open", "/open?code=1"] {
        assert_eq!(
            served.request("GET", path, &["Authorization: Bearer ", "Cookie: jarvis-1=1"], "").status,
            401,
            "{path}"
        );
    }
    assert_eq!(served.request("GET", served.link_path(), &["Host: rebound.example.com"], "").status, 403);
    let [opened, again] =
        [(); 2].map(|()| served.request("GET", served.link_path(), &["Accept: application/json"], ""));
    assert_eq!((opened.status, again.status), (200, 401));
    let set_cookie = opened.head.lines().find_map(|line| line.strip_prefix("set-cookie: ")).unwrap();
    let (cookie, rest) = set_cookie.split_once("; ").unwrap();
    assert_eq!(rest, "path=/; httponly; samesite=strict");
    let (secret, cookie) =
        (opened.json()["key"].as_str().unwrap().to_owned(), format!("Cookie: other=1; {cookie}"));

    let page = served.request("GET", "/", &[&cookie], "");
    assert!(
        page.status == 200
            && page.head.contains("content-security-policy: default-src 'none'; script-src 'self';")
    );
    let (key, stop) = (format!("Authorization: Bearer {secret}"), |headers: &[&str]| {
        served.request("POST", "/api/v1/commands/stop", headers, "{}").status
    });
    assert_eq!(
        [stop(&[&cookie]), stop(&[&key, "Origin: http://127.0.0.1:3000"]), stop(&[&key, "Origin: null"])],
        [401, 403, 403]
    );
    assert_eq!(home.json("", "")["stopped"], false);
    assert_eq!((stop(&[&key]), &home.json("", "")["stopped"]), (200, &json!(true)));
    assert_eq!(each(&home.json("", "log")["entries"], "source").pop(), Some("hud"));

    let code = served.link.rsplit('=').next().unwrap();
    let kept = home
        .command("grep", "")
        .args(["-rla", "-e", code, "-e", &secret, ".jarvis", "serve.log"])
        .output()
        .unwrap();
    assert_eq!((kept.status.code(), page.body.contains(&secret)), (Some(1), false));
    drop(served);
    assert_eq!(serve(&home).request("GET", "/", &[&key], "").status, 401);
}

#[test]
fn a_link_goes_to_no_pipe_and_no_agent() {
    let home = shop();
    assert!(home.jarvis("", "serve --link").exited(1).stderr.contains("does not serve"));
    let _served = serve(&home);
    for line in ["serve --link", "serve --link --json"] {
        let refused = home.jarvis("", line).exited(2);
        assert!(!(refused.stdout + &refused.stderr).contains("code="));
    }
    assert_eq!(Session::started(&home, "shop").verdict("jarvis serve --link"), "deny person-only");
    assert!(
        testkit::Ran::of(home.jarvis_command("", "serve --link").env("CLAUDECODE", "1"), "")
            .stderr
            .contains("only a person")
    );
    assert!(home.jarvis("", "serve --no-open").exited(1).stderr.contains("already serves"));
}

#[test]
fn pages_are_versioned_state_and_a_click_is_a_command() {
    let home = shop();
    home.write(".jarvis/core/rules/markup.md", rule("MARK-001", "- Reason: <img src=x> \u{202e}"));
    home.write("shop/README.md", "edited");
    let (served, session) = (serve(&home).entered(), Session::new(&home, "codex", "shop"));
    session.start("startup");
    assert!(session.verdict("git reset --hard").starts_with("ask"));
    let now = served.state("/");
    assert_eq!(
        (&now["version"], &now["waiting"], &now["state"]["approvals"]["source"]),
        (&json!(1), &json!(1), &json!("jarvis approve"))
    );
    assert_eq!(now["state"]["approvals"]["value"], home.json("", "approve"));
    assert_eq!(served.act("approve", &json!({"id": "A1"})).status, 200);
    assert_eq!(session.verdict("git reset --hard"), "allow");
    assert_ne!(served.state("/")["revision"], now["revision"]);

    let acts = [
        ("approve", json!({"id": "A1"})),
        ("reject", json!([])),
        ("stop", json!({"sesion": "a"})),
        ("task-approve", json!({"id": 1})),
        ("sandbox", json!({"command": ["true"]})),
        ("disconnect", json!({})),
    ];
    assert_eq!(acts.map(|(name, input)| served.act(name, &input).status), [409, 400, 400, 400, 404, 404]);
    served.act("stop", &json!({}));
    assert!(
        served
            .act("remember", &json!({"key": "k", "text": "t", "scope": "shop"}))
            .body
            .contains("jarvis stop")
    );

    let web = served.page("/knowledge?scope=web").body;
    assert!(
        web.contains("overridden by WEB-002")
            && web.contains("&#60;img src=x&#62; \\u{202e}")
            && !web.contains("API-001")
    );
    for path in [
        "/work/task?id=9",
        "/work/wave?id=%3Cb%3E",
        "/work/ticket",
        "/work/experiment?id=E1",
        "/knowledge?scope=x",
        "/knowledge/file?path=/etc/passwd",
        "/x",
    ] {
        let page = served.page(path);
        assert!(page.status == 404 && !page.body.contains("<b>") && !page.body.contains("root:"), "{path}");
    }
}

#[test]
fn without_settings_gate_or_store_it_exits_with_the_cause() {
    assert!(
        home()
            .jarvis("", "serve --no-open")
            .exited(1)
            .stderr
            .contains("without the settings: there is no base")
    );
    for (file, text, cause) in [
        (
            ".jarvis/config/jarvis.toml",
            "format = 1\nname = [",
            "without the settings: [HOME]/.jarvis/config/jarvis.toml:2",
        ),
        (".jarvis/core/policy.toml", "private = [", "without the gate: [HOME]/.jarvis/core/policy.toml:1"),
        (
            ".jarvis/state/jarvis.sqlite",
            "This is no database, though it is long enough to be taken for one.",
            "without the store: the database [HOME]/.jarvis/state/jarvis.sqlite is damaged",
        ),
    ] {
        let home = shop();
        home.write(file, text);
        let said = home.transcript("", "serve --no-open --port 0");
        assert!(said.starts_with("exit 1") && said.contains(cause), "{said}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn all_of_the_database_is_read_at_the_start_and_not_for_each_health_check() {
    let home = shop();
    drop(serve(&home));
    let database = rusqlite::Connection::open(home.path(".jarvis/state/jarvis.sqlite")).unwrap();
    database
        .execute_batch(
            "INSERT INTO ledger_counts VALUES ('2020-01-01', 'cli', 'shop', hex(zeroblob(4000000)), 1)",
        )
        .unwrap();
    let served = serve(&home);
    let counts = format!("/proc/{}/io", served.health()["pid"]);
    let bytes_read = || -> u64 {
        std::fs::read_to_string(&counts).unwrap().split_whitespace().nth(1).unwrap().parse().unwrap()
    };
    let at_start = bytes_read();
    home.write(".jarvis/config/jarvis.toml", "format = 1\nname = [");
    served.await_health(|health| stage(health, "settings")["state"] == "failed");
    let since = bytes_read() - at_start;
    assert!(at_start > 8_000_000 && since < 1_000_000, "{at_start} bytes, and then {since}");
}

#[test]
fn any_other_stage_only_degrades_it() {
    let (home, taken) = (shop(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    set(&home, "tasks", "{ agent = 'codex' }");
    let line = format!("serve --port {}", taken.local_addr().unwrap().port());
    let mut launcher = home
        .jarvis_command("", &line)
        .stdout(std::process::Stdio::null())
        .stderr(std::process::Stdio::null())
        .spawn()
        .unwrap();
    let is_known = |health: &serde_json::Value| {
        stage(health, "core")["state"] == "ok" && stage(health, "hud")["state"] == "restarting"
    };
    let health = eventually("the HUD's failure", || {
        Some(home.jarvis("", "serve --status --json").json()).filter(is_known)
    });
    let (headline, link) = (home.jarvis("", "").stdout, home.jarvis("", "serve --link").stderr);
    signal("TERM", launcher.id());
    assert!(launcher.wait().unwrap().success());
    let reasons = health["reasons"].to_string();
    assert!(
        reasons.contains("hud: cannot listen on port")
            && reasons.contains("providers: `codex` is not on the PATH"),
        "{reasons}"
    );
    assert!(
        headline.contains("DEGRADED: hud") && link.contains("the HUD is not running"),
        "{headline}{link}"
    );
    assert_eq!(home.jarvis("", "serve --status --json").exited(1).json()["health"], "NOT_RUNNING");
}

#[test]
fn a_killed_child_comes_back_and_a_killed_launcher_leaves_nothing() {
    let home = shop();
    let mut served = Served::start(home.jarvis_command("", "serve --kiosk"), &home.path("")).entered();
    assert!(home.read("arguments").contains("--kiosk http://127.0.0.1:"));
    signal("KILL", &stage(&served.health(), "hud")["pid"]);
    let health =
        served.await_health(|health| health["health"] == "OK" && stage(health, "hud")["restarts"] == 1);
    assert_eq!(stage(&health, "hud")["detail"], "started again, because it was killed by signal 9");
    assert_eq!(served.page("/work").status, 200);

    set(&home, "name", "[");
    served.await_health(|health| {
        health["health"] == "DEGRADED" && stage(health, "settings")["state"] == "failed"
    });

    let all = served.processes();
    signal("STOP", &stage(&health, "core")["pid"]);
    served.launcher.kill().unwrap();
    await_end(&all);
}

#[test]
fn the_core_sends_a_briefing_that_is_due_once_and_announces_what_waits() {
    let (home, time) = (shop(), jiff::Timestamp::now().strftime("%H:%M").to_string());
    let file = |name: &str, at: &str| format!("{name} = {{ kind = 'file', path = '~/{name}.md'{at} }}");
    set(
        &home,
        "destinations",
        &format!("{{ {}, {} }}", file("daily", &format!(", at = '{time}'")), file("notices", "")),
    );
    set(&home, "announce", "['notices']");
    let first = serve(&home);
    eventually("the briefing", || {
        home.read("serve.log").contains("The briefing went to daily.").then_some(())
    });
    drop(first);
    let (sent, _second) = (home.read("daily.md"), serve(&home));
    home.write("shop/README.md", "edited");
    Session::new(&home, "codex", "shop").verdict("git reset --hard");
    eventually("the notice", || {
        std::fs::read_to_string(home.path("notices.md")).ok().filter(|text| text.contains("A1"))
    });
    assert_eq!(home.read("daily.md"), sent);

    set(&home, "destinations", &format!("{{ {} }}", file("daily", ", at = 'noon'")));
    assert!(home.jarvis("", "lint").exited(1).stdout.contains("this is no time of day"));
}

#[test]
fn marking_the_briefing_as_read_passes_over_nothing_unseen() {
    let home = shop();
    let served = serve(&home).entered();
    let shown =
        eventually("the briefing", || served.state("/")["state"]["briefing"]["value"].as_object().cloned());
    home.git("shop", "commit --quiet --allow-empty --message unseen");
    assert_eq!(served.act("brief", &json!({"time": "2020-01-01T00:00:00Z"})).status, 409);
    assert_eq!(served.act("brief", &json!({"time": shown["time"]})).status, 200);
    assert_eq!(each(&home.json("", "brief")["repos"][0]["commits"], "subject"), ["unseen"]);
}

#[test]
fn a_plan_that_no_longer_applies_is_not_offered_and_the_core_makes_the_next() {
    let home = shop();
    set(&home, "sandbox", "'none'");
    home.script_agent("plan", &testkit::stand_in::plan(None));
    home.json("shop", "task new 'Make it right'");
    home.json("shop", "task plan 1");
    home.json("shop", "rule add SHOP-009 --invariant new");
    let served = serve(&home).entered();
    let now = served.page("/").body;
    assert!(now.contains(">Plan again<") && !now.contains(">Approve"));
    assert_eq!(served.act("task-plan", &json!({"id": 1})).json()["result"]["state"], "planning");
    eventually("the fresh plan", || served.page("/").body.contains(">Approve<").then_some(()));
}
