//! `jarvis mcp` under the official TypeScript SDK.

use anyhow::{Result, ensure};
use jarvis_sys::fs;
use serde_json::{Value, json};

use crate::e2e::rig::world::{PACKAGE, World};

const SDK: (&str, &str) = ("@modelcontextprotocol/sdk", "1.32.3");

pub fn every_tool(world: &mut World) -> Result<()> {
    let folder = crate::tools_folder()?.join("mcp-sdk");
    crate::npm::install(&folder, &[SDK], |_| Ok(()))?;
    fs::replace_derived(&folder.join("client.js"), include_str!("client.js"))?;
    world.set_up()?;
    world.change_setting("memory = \"on-request\"", "memory = \"auto\"")?;
    world.add_rules(
        "web",
        "checked",
        "",
        &crate::e2e::rig::world::rule("checked", "- Check: `git --version`\n"),
    )?;
    fs::replace_derived(&world.checkout.join(PACKAGE).join("new.txt"), "changed")?;
    let calls = [
        ("context", json!({"path": "src/app.txt"}), "marker-routed-marker"),
        ("remember", json!({"key": "day", "text": "Deploys go out on Friday."}), "Remembered day"),
        ("search", json!({"query": "deploy friday"}), "Deploys go out on Friday."),
        ("rule", json!({"id": "WEB-001"}), "marker-web-marker"),
        ("handoff", json!({"text": "## Goal\nShip it."}), "Wrote the handoff"),
        ("handoff", json!({}), "Ship it."),
        ("progress", json!({"text": "Did it."}), "Added the block"),
        ("progress", json!({}), "Did it."),
        ("verify", json!({}), "CHECKED-001"),
        ("queue", json!({"action": "run", "command": ["git", "--version"]}), "git version"),
        ("experiment", json!({"action": "show"}), "experiment"),
    ];
    let wanted: Vec<_> =
        calls.iter().map(|(name, arguments, _)| json!({"name": name, "arguments": arguments})).collect();
    let mut node = world.command(&which::which("node")?);
    node.current_dir(world.checkout.join(PACKAGE)).arg(folder.join("client.js")).arg(&world.binary);
    let output = node.arg(json!(wanted).to_string()).output()?;
    ensure!(output.status.success(), "the SDK failed: {}", String::from_utf8_lossy(&output.stderr));

    let report: Value = serde_json::from_slice(&output.stdout)?;
    let mut listed = report["tools"].as_array().into_iter().flatten();
    ensure!(
        listed.all(|tool| calls.iter().any(|(name, ..)| tool["name"] == *name)),
        "a tool was not called: {report}"
    );
    let bytes = report["tools"].to_string().len();
    println!("        the listing has {bytes} bytes");
    let of_knowledge = report["tools"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|tool| tool["name"] != "queue" && tool["name"] != "experiment");
    let own_bytes: usize = of_knowledge.map(|tool| tool.to_string().len()).sum();
    ensure!(own_bytes < 4_000 && bytes < 7_500, "the listing is too long");
    for (at, (name, _, expected)) in calls.iter().enumerate() {
        let result = &report["results"][at];
        let text = result["content"][0]["text"].as_str().unwrap_or_default();
        ensure!(result["isError"] != true && text.contains(expected), "`{name}` gave {result}");
    }
    Ok(())
}
