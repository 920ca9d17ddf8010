//! `jarvis probe`. `cargo xtask e2e probes` has the real agents and sandboxes.

use serde_json::{Value, json};
use testkit::Home;
use testkit::forge::Forge;

use crate::fixtures::{Session, each, home, shop};

fn state(home: &Home, name: &str) -> Value {
    home.json("", &format!("probe --list {name}"))["capabilities"][0]["state"].take()
}

/// Puts a git on the PATH that does nothing for one subcommand, and says that all went well.
fn break_git(home: &Home, subcommand: &str) {
    let (link, real) = (home.tools().join("git"), jarvis_sys::path::real(&home.tools().join("git")));
    std::fs::remove_file(&link).unwrap();
    jarvis_sys::fs::replace(
        &link,
        format!(
            "#!/bin/sh\ncase \" $* \" in *' {subcommand} '*) exit 0 ;; esac\nexec {} \"$@\"\n",
            real.display()
        ),
    )
    .unwrap();
    jarvis_sys::fs::set_executable(&link, true).unwrap();
}

#[test]
fn every_command_passes_its_probe_and_nothing_of_the_users_changes() {
    let home = shop();
    let listed = home.json("", "probe --list");
    assert_eq!(listed["totals"]["not_probed"], listed["totals"]["total"]);
    assert!(
        jarvis_app::MANIFESTS
            .iter()
            .all(|command| each(&listed["capabilities"], "name").contains(&command.name))
    );
    let files = || {
        jarvis_sys::process::shell(
            "find . -type f ! -path './.jarvis/state/evidence/*' ! -path './.jarvis/state/cache/*' ! -name spool.jsonl -exec cksum {} + | sort",
        )
        .current_dir(home.path(""))
        .output()
        .unwrap()
        .stdout
    };
    let before = files();

    let view = home.jarvis("shop", "probe --json").json();
    let all = view["capabilities"].as_array().unwrap();
    let named = |state: &str| {
        Vec::from_iter(
            all.iter().filter(|own| own["state"] == state).map(|own| own["name"].as_str().unwrap()),
        )
    };
    assert_eq!(
        Vec::from_iter(
            all.iter().filter(|own| own["state"] == "failed").map(|own| (&own["name"], &own["reason"]))
        ),
        []
    );
    assert!(
        named("implemented")
            .iter()
            .all(|name| ["task", "wave", "work", "app", "printer"].contains(&name.split(' ').next().unwrap()))
    );
    assert!(named("unavailable").iter().all(|name| {
        // What needs a display or a browser is tried by `cargo xtask e2e assistant`.
        ["sandbox", "window", "browser", "app"].iter().any(|part| name.starts_with(part))
            || ["say", "listen"].contains(name)
            || name.contains(':')
    }));
    let stood_in = if cfg!(target_os = "macos") { 18 } else { 19 };
    assert_eq!(
        (named("implemented").len(), named("not_probed"), files() == before),
        (stood_in, vec![], true)
    );
    for tally in view["matrix"].as_object().unwrap().values().chain([&view["totals"]]) {
        let counts = Vec::from_iter(tally.as_object().unwrap().values().map(|count| count.as_u64().unwrap()));
        assert_eq!(counts[..5].iter().sum::<u64>(), counts[5]);
    }
    let gate = home.json("", "probe --gate")["certification"].take();
    assert_eq!(
        (&gate["ok"], gate["sampled"].as_array().unwrap().len()),
        (&json!(true), named("live").len().div_ceil(4))
    );
}

#[test]
fn a_command_that_only_claims_success_fails_and_voids_the_certification() {
    let home = home();
    assert!(home.jarvis("", "probe --gate").exited(1).stdout.contains("nothing was live"));
    let live = home.json("", "probe rule-add")["capabilities"][0].take();
    let evidence: Value = serde_json::from_str(&home.read(live["evidence"].as_str().unwrap())).unwrap();
    assert_eq!((&live["state"], &live["observed_at"]), (&json!("live"), &evidence["observed_at"]));
    home.jarvis("", "probe --gate rule").succeeded();
    assert_eq!(home.json("", "probe --list")["certification"]["ok"], false);
    home.jarvis("", "probe --gate").succeeded();

    break_git(&home, "update-ref");
    assert!(home.jarvis("", "probe --gate").exited(1).stdout.contains("void: rule add did not pass again"));
    assert_eq!(state(&home, "rule add"), "failed");
    assert!(home.jarvis("", "doctor").stdout.contains("rule add failed its last probe"));
    home.jarvis("", "probe cost").succeeded();
    assert!(home.jarvis("", "probe --gate cost").exited(1).stdout.contains("void: rule add failed"));
    insta::assert_snapshot!(home.transcript("", "probe --matrix rule"), @r"
    exit 0
    ## Certification matrix

    | Kind | live | implemented | failed | unavailable | not_probed | total |
    | --- | --- | --- | --- | --- | --- | --- |
    | command | 0 | 0 | 1 | 0 | 4 | 5 |
    | all | 0 | 0 | 1 | 0 | 4 | 5 |

    ## Wiring map

    | Capability | Offered by | For | Risk | Granted | Probed through | State |
    | --- | --- | --- | --- | --- | --- | --- |
    | rule add | cli, hud | agents | changes_base | yes | git, jarvis | failed |
    | rule list | cli, hud | agents | shows | yes |  | not_probed |
    | rule show | cli, mcp | agents | shows | yes |  | not_probed |
    | rule override | cli, hud | agents | changes_base | yes |  | not_probed |
    | rule remove | cli | agents | changes_base | yes |  | not_probed |

    The certification is void: rule add did not pass again.
    ");
}

#[test]
fn hooks_without_their_agent_are_only_implemented_and_fail_when_switched_off() {
    let home = shop();
    home.write(".claude/settings.json", "{}");
    assert_eq!(home.json("", "probe hooks:claude")["capabilities"][0]["state"], "unavailable");
    home.jarvis("", "connect claude --yes").succeeded();
    let probed = home.json("", "probe hooks claude")["capabilities"][0].take();
    assert_eq!((&probed["state"], &probed["granted"]), (&json!("implemented"), &json!(true)));
    jarvis_sys::fs::replace(&home.tools().join("claude"), "#!/bin/sh\necho 'Please log in'; exit 3").unwrap();
    jarvis_sys::fs::set_executable(&home.tools().join("claude"), true).unwrap();
    assert!(
        home.jarvis("", "probe hooks:claude")
            .stdout
            .contains("exited with 3 before any request, and said: Please log in")
    );
    home.jarvis("", "disconnect claude --yes").succeeded();
    assert_eq!(state(&home, "hooks:claude"), "unavailable");
    home.jarvis("", "connect claude --yes").succeeded();
    home.write(
        ".claude/settings.json",
        home.read(".claude/settings.json").replacen('{', "{\"disableAllHooks\": true,", 1),
    );
    assert!(home.jarvis("", "probe hooks:claude").exited(1).stdout.contains("switches Jarvis's hooks off"));
}

#[test]
fn a_forge_is_only_read() {
    let (home, forge, card) = (shop(), Forge::start(), ".jarvis/projects/shop/scope.toml");
    home.write(card, home.read(card) + &forge.host(&home, "shop", "gitea"));
    assert_eq!(home.json("", "probe forge")["capabilities"][0]["state"], "live");
    assert!(forge.state().requests.iter().all(|request| request.method == "GET"));
    drop(forge);
    home.jarvis("", "probe forge:shop").exited(1);
    assert_eq!(state(&home, "forge:shop"), "failed");
}

#[test]
fn a_printer_of_the_settings_is_only_asked_how_it_stands() {
    let home = shop();
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let host = server.server_addr();
    home.write(
        ".jarvis/config/jarvis.toml",
        format!("format = 1\nallowed_hosts = ['{host}']\n[printers.shed]\nkind = 'octoprint'\nurl = 'http://{host}'\n"),
    );
    for (words, wanted) in [("Operational", "live"), ("Offline", "unavailable")] {
        std::thread::scope(|threads| {
            threads.spawn(|| home.jarvis("", "probe printer:shed"));
            let request = server.recv().unwrap();
            assert_eq!((request.method().as_str(), request.url()), ("GET", "/api/job"));
            request.respond(tiny_http::Response::from_string(json!({"state": words}).to_string())).unwrap();
        });
        assert_eq!(state(&home, "printer:shed"), wanted);
    }
}

#[test]
fn only_a_person_spends_and_a_stop_holds() {
    let home = shop();
    let session = Session::started(&home, "shop");
    assert_eq!(
        ["jarvis probe --spend", "jarvis probe lint"].map(|line| session.verdict(line)),
        ["deny person-only", "allow"]
    );
    assert!(home.jarvis("", "probe work --spend").exited(2).stdout.contains("uses yours"));
    assert!(home.jarvis("", "probe nothing").exited(1).stderr.contains("there is no capability `nothing`"));
    home.jarvis("", "stop").succeeded();
    home.jarvis("", "probe lint").exited(1);
    assert_eq!(home.json("", "probe --list verify")["capabilities"][0]["granted"], false);
}
