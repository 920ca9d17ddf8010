//! `jarvis mcp`, spoken to in its own protocol.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};
use testkit::Home;

use crate::fixtures::{add_health, each, piped, set, shop};

pub struct Client {
    server: Child,
    output: BufReader<ChildStdout>,
}

impl Client {
    pub fn connect(home: &Home, folder: &str) -> Self {
        let mut server =
            home.jarvis_command(folder, "mcp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut client = Self { output: BufReader::new(server.stdout.take().unwrap()), server };
        let about = json!({"name": "tester", "version": "1"});
        client.request(
            "initialize",
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": about}),
        );
        client.send(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        client
    }

    fn send(&mut self, message: &Value) {
        writeln!(self.server.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(&json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}));
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }

    /// Returns a tool's text, which is an error if the tool says so.
    pub fn call(&mut self, name: &str, arguments: Value) -> Result<String, String> {
        let result = &self.request("tools/call", json!({"name": name, "arguments": arguments}))["result"];
        let text = result["content"][0]["text"].as_str().unwrap().into();
        if result["isError"] == true { Err(text) } else { Ok(text) }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        drop(self.server.stdin.take());
        assert!(self.server.wait().unwrap().success() || std::thread::panicking());
    }
}

#[test]
fn the_listing_is_small_and_has_only_what_agents_may_run() {
    let home = shop();
    let mut client = Client::connect(&home, "shop");
    let listing = client.request("tools/list", json!({}));
    assert_eq!(
        each(&listing["result"]["tools"], "name"),
        ["context", "search", "rule", "remember", "handoff", "progress", "verify", "queue", "experiment"]
    );
    assert!(listing.to_string().len() < 7_500, "{}", listing.to_string().len());
    insta::assert_snapshot!(format!("{:#}", listing["result"]["tools"][4]), @r#"
    {
      "name": "handoff",
      "description": "Show the page from which a new chat carries on. With `text`: Replace it, with the sections Goal, Next, Decisions, Locations, Pitfalls and Experiments.",
      "inputSchema": {
        "type": "object",
        "properties": {
          "scope": {
            "type": "string",
            "description": "Use this scope"
          },
          "text": {
            "type": "string",
            "description": "The whole new page, in Markdown"
          },
          "over": {
            "type": "string",
            "description": "The version that it replaces"
          }
        }
      }
    }
    "#);
    assert!(client.request("tools/call", json!({"name": "approve"}))["error"].is_object());
    assert!(client.call("search", json!({"words": "a"})).unwrap_err().contains("it takes: query, all"));
    assert!(client.call("rule", json!({"id": 7})).is_err());
}

#[test]
fn each_tool_does_what_its_command_does() {
    let home = shop();
    set(&home, "memory", "\"auto\"");
    let mut client = Client::connect(&home, "shop/web");
    for (name, arguments, expected) in [
        ("context", json!({"path": "ui/button.tsx", "topics": ["release"], "project": null}), "about rel001"),
        ("rule", json!({"id": "WEB-001"}), "about web001"),
        (
            "remember",
            json!({"key": "day", "text": "- It's \"$(Friday)\"; rm -rf ~"}),
            "Remembered day in web.",
        ),
        ("search", json!({"query": "friday"}), "- It's \"$(Friday)\"; rm -rf ~"),
        ("remember", json!({"list": true}), "tester"),
        ("handoff", json!({"text": "## Goal\nShip it."}), "Wrote the handoff of web"),
        ("handoff", json!({}), "Ship it."),
        ("progress", json!({"text": "Did it."}), "Added the block"),
        ("progress", json!({}), "Did it."),
        ("verify", json!({}), "changed"),
    ] {
        let text = client.call(name, arguments).unwrap();
        assert!(text.contains(expected), "{name}: {text}");
    }
    piped(&home, "shop/web", "handoff show", "").succeeded();
    piped(&home, "shop/web", "handoff write", "Of another.").succeeded();
    assert!(
        client.call("handoff", json!({"text": "Blind."})).unwrap_err().contains("changed since you read it")
    );
}

#[test]
fn every_call_passes_the_gate() {
    let home = shop();
    add_health(&home);
    let mut client = Client::connect(&home, "shop/web");
    let note = |text: &str| json!({"key": "day", "text": text});
    let asked = client.call("remember", note("Friday.")).unwrap_err();
    let id = asked.split("approve ").nth(1).unwrap().split('`').next().unwrap();
    assert!(home.jarvis("shop/web", &format!("approve {id} --yes")).succeeded().stdout.contains("Friday."));
    client.call("remember", note("Monday.")).unwrap_err();
    client.call("remember", note("Friday.")).unwrap();
    for (name, arguments) in [
        ("search", json!({"query": "health001", "scope": "health"})),
        ("rule", json!({"id": "HEALTH-001", "project": "health"})),
        ("context", json!({"path": "~/health/diary.md"})),
        ("context", json!({"path": "../../health/none.md"})),
        ("handoff", json!({"scope": "Health"})),
    ] {
        assert!(client.call(name, arguments).unwrap_err().contains("(personal-scope)"), "{name}");
    }
    set(&home, "memory", "\"off\"");
    assert!(client.call("remember", note("Sunday.")).unwrap_err().contains("(memory-off)"));
    home.jarvis("shop", "stop").succeeded();
    assert!(client.call("progress", json!({"text": "Did it."})).unwrap_err().contains("(stopped)"));
    assert!(each(&home.json("shop", "log --all")["entries"], "source").contains(&"mcp"));
}
