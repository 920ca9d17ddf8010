//! Briefings and notices that go to a webhook or the desktop.

use std::time::Duration;

use serde_json::{Value, json};
use testkit::{Home, Ran};

use super::logs::{Log, say};
use crate::fixtures::{Session, add_health, set, shop};

struct Hook {
    server: tiny_http::Server,
    address: String,
}

impl Hook {
    fn start() -> Self {
        let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
        Self { address: server.server_addr().to_string(), server }
    }

    /// Runs `jarvis`, answers with `status`, and returns the run with each request's headers and body.
    fn serve(&self, home: &Home, line: &str, status: u16) -> (Ran, Vec<(String, String)>) {
        let mut command = home.jarvis_command("", line);
        command.env("HOOK", format!("http://{}/secret-path", self.address));
        std::thread::scope(|threads| {
            let jarvis = threads.spawn(|| Ran::of(&mut command, ""));
            let mut requests = Vec::new();
            while !jarvis.is_finished() {
                if let Some(mut request) = self.server.recv_timeout(Duration::from_millis(10)).unwrap() {
                    let headers =
                        request.headers().iter().map(|header| format!("{header}\n").to_lowercase()).collect();
                    requests.push((headers, std::io::read_to_string(request.as_reader()).unwrap()));
                    request.respond(tiny_http::Response::empty(status)).unwrap();
                }
            }
            (jarvis.join().unwrap(), requests)
        })
    }
}

fn with_destinations() -> Home {
    let home = shop();
    add_health(&home);
    let (team, phone) = (
        "kind = 'Slack', url_variable = 'HOOK'",
        "kind = 'ntfy', url_command = 'echo $HOOK', token_command = 'echo tk_1'",
    );
    set(&home, "destinations", &format!("{{ team = {{ {team} }}, phone = {{ {phone} }} }}"));
    home
}

#[test]
fn a_webhook_needs_an_allowed_host_and_is_told_only_what_arrived_and_is_not_personal() {
    let (home, hook) = (with_destinations(), Hook::start());
    Log::claude(&home, "cart", "shop").prompt(9, "Tell <!channel> ``` now").reply(8, say("Done."));
    Log::claude(&home, "own", "health").prompt(9, "A symptom").reply(8, say("Done."));
    let (refused, requests) = hook.serve(&home, "brief --to team", 200);
    assert!(
        refused.stderr.contains(&format!("add \"{}\" to allowed_hosts", hook.address)) && requests.is_empty()
    );

    set(&home, "allowed_hosts", &json!([hook.address]).to_string());
    let failed = hook.serve(&home, "brief --to team", 500).0.exited(1);
    assert!(failed.stderr.contains("answered with status 500") && !failed.stderr.contains("secret-path"));
    let text = || {
        serde_json::from_str::<Value>(&hook.serve(&home, "brief --to team", 200).1[0].1).unwrap()["text"]
            .to_string()
    };
    let (first, second) = (text(), text());
    assert!(first.contains("Tell &lt;!channel&gt; ` ` ` now") && !first.contains("symptom"), "{first}");
    assert!(second.contains("Nothing new since"), "{second}");

    let (headers, body) = hook.serve(&home, "brief --to phone", 200).1.remove(0);
    assert!(
        headers.contains("authorization: bearer tk_1\n") && headers.contains("title: jarvis briefing"),
        "{headers}"
    );
    assert!(body.contains("Tell <!channel>") && !body.contains("symptom"), "{body}");
    home.jarvis("", "brief --to phnoe").exited(2);
}

#[test]
fn a_waiting_approval_is_announced_once_to_each_destination_and_never_by_the_hook() {
    let (home, hook) = (with_destinations(), Hook::start());
    set(&home, "allowed_hosts", &json!([hook.address]).to_string());
    set(&home, "announce", r#"["phone", "./notices.md"]"#);
    for folder in ["shop", "health"] {
        assert!(Session::new(&home, "codex", folder).verdict("git reset --hard").starts_with("ask"));
    }
    assert!(!home.path("notices.md").exists());
    hook.serve(&home, "brief --announce", 500).0.exited(1);
    let notices =
        || Vec::from_iter(hook.serve(&home, "brief --announce", 200).1.into_iter().map(|(_, body)| body));
    assert_eq!(
        notices(),
        [
            "shop: A1 needs your yes: git reset --hard\n(private): A2 needs your yes: a call\nAnswer with `jarvis approve`."
        ]
    );
    assert_eq!(notices().len(), 0);
    assert_eq!(home.read("notices.md").matches("health: A2 needs your yes").count(), 1);
}

#[cfg(target_os = "linux")]
#[test]
fn the_desktop_gets_its_text_as_an_argument() {
    let home = shop();
    Session::new(&home, "codex", "shop").verdict("git reset --hard # <b>$(touch ran)");
    assert!(home.jarvis("", "brief --announce --to desktop").exited(1).stderr.contains("notify-send"));
    home.write("../bin/notify-send", "#!/bin/sh\nprintf '%s\\n' \"$@\" > \"$HOME/notice\"\n");
    jarvis_sys::fs::set_executable(&home.path("../bin/notify-send"), true).unwrap();
    home.jarvis("", "brief --announce --to desktop").succeeded();
    assert!(home.read("notice").contains(
        "--\nJarvis needs your yes\nshop: A1 needs your yes: git reset --hard # &lt;b&gt;$(touch ran)"
    ));
}
