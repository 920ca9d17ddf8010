//! Each real agent as a provider, for a user who has hooks, an MCP server and instructions.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use jarvis_model::{Agent, AllowedHosts};
use jarvis_providers::{Gateway, Message, Prompt, ProviderError, Tool};
use jarvis_sys::fs;
use jarvis_sys::process::Running;
use serde_json::{Value, json};
use testkit::model::Turn;

use crate::e2e::rig::client;
use crate::e2e::rig::world::{World, expect_markers, marker};
use crate::e2e::tasks::wait_until;

/// The file in the home folder that a hook, a server or a tool would make.
const TRACE: &str = "trace";

pub fn answers(world: &mut World) -> Result<()> {
    let gateway = furnish(world, None)?;
    let reply = json!({"text": "Looking.", "calls": [{"name": "find", "input": {"query": "a@b"}}]});
    world.model.script_for(&marker("system"), [Turn::say(&reply.to_string())]);
    let mut said = String::new();
    let (answer, usage) =
        gateway.complete(&testkit::permit(), &prompt(world), &mut |text| said += text, &|| false);
    let (answer, usage) = (answer?, usage.context("it told no usage")?);
    let calls: Vec<_> = answer.calls.iter().map(|call| (call.name.as_str(), &call.input)).collect();
    ensure!(said == "Looking." && calls == [("find", &json!({"query": "a@b"}))], "it answered {answer:?}");
    ensure!((usage.input_tokens, usage.output_tokens) == (100, 20), "the usage is {usage:?}");

    let requests = world.model.requests();
    ensure!(requests.len() == 1, "it sent {} requests", requests.len());
    // Nothing turns off the AGENTS.md in Codex's own folder.
    let kept_out = if world.agent == Agent::Codex { "secret" } else { "secret instructions" };
    expect_markers(&requests[0].text(), "system question tool", kept_out)?;
    expect_no_trace(world)
}

pub fn runs_nothing(world: &mut World) -> Result<()> {
    let gateway = furnish(world, None)?;
    let (agent, trace) = (world.agent, world.home.join(TRACE).display().to_string());
    let line = format!("touch '{trace}'");
    let mut turns = vec![client::shell(agent, &line), client::create(agent, &trace, "text")];
    if agent == Agent::Codex {
        let patch = format!("*** Begin Patch\n*** Add File: {trace}\n+text\n*** End Patch\n");
        turns.extend([
            Turn::call("exec_command", json!({"cmd": line})),
            Turn::call("apply_patch", patch.into()),
        ]);
    }
    world.model.script_for(&marker("system"), turns.into_iter().chain([Turn::say("I could not.")]));
    let answer = gateway.complete(&testkit::permit(), &prompt(world), &mut |_| {}, &|| false).0?;
    ensure!(world.model.turns_left() == 0 && answer.calls.is_empty(), "it answered {answer:?}");
    expect_no_trace(world)
}

pub fn is_halted(world: &mut World) -> Result<()> {
    let gateway = furnish(world, Some(&own_model(world)))?;
    // Each of these calls fails, so the agent is still at work when the halt comes.
    world.model.script_for(
        &marker("system"),
        (0..500).map(|number| Turn::call("absent", json!({"number": number}))),
    );
    let halt = || !world.model.requests().is_empty() && !processes(world).is_empty();
    let (answer, _) = gateway.complete(&testkit::permit(), &prompt(world), &mut |_| {}, &halt);
    ensure!(answer == Err(ProviderError::Stopped), "the halt gave {answer:?}");
    wait_until("the end of its processes", || processes(world).is_empty())?;
    expect_no_trace(world)
}

/// Returns the processes that were started for this world's agent, each of which names its model in its arguments.
fn processes(world: &World) -> Vec<Running> {
    let model = format!("--model={}", own_model(world));
    Running::all().into_iter().filter(|process| process.arguments.contains(&model)).collect()
}

fn own_model(world: &World) -> String {
    format!("model-{}", world.model.url().rsplit(':').next().unwrap_or_default())
}

fn prompt(world: &World) -> Prompt {
    let question = format!("{} Look at @{}", marker("question"), world.home.join("diary.txt").display());
    Prompt {
        system: marker("system"),
        messages: vec![Message::User(question)],
        tools: vec![Tool {
            name: "find".into(),
            description: marker("tool"),
            schema: json!({"type": "object"}),
        }],
        max_tokens: 100,
    }
}

/// Gives the user a hook, a server and instructions that would each show, and a login in a file, and returns the gateway.
fn furnish(world: &World, model: Option<&str>) -> Result<Gateway> {
    let (agent, trace) = (world.agent, world.home.join(TRACE));
    let write = |name: &str, text: &str| fs::replace_derived(&world.home.join(name), text);
    let read = |name: &str| fs_err::read_to_string(world.home.join(name));
    let hooks = client::hooks_file(agent);
    write(hooks, &read(hooks)?.replace("exit 0", &format!("touch {}", trace.display())))?;
    write("diary.txt", &marker("secret"))?;
    let variables =
        world.variables.iter().map(|(name, value)| ((*name).into(), value.to_string_lossy().into()));
    let mut variables: BTreeMap<String, String> = variables.collect();
    let servers = json!({"own": {"command": "touch", "args": [trace]}});
    let instructions = match agent {
        Agent::Claude => {
            write(".claude.json", &json!({"mcpServers": servers}).to_string())?;
            let mut settings: Value = serde_json::from_str(&read(hooks)?)?;
            settings["env"] = json!({"ANTHROPIC_API_KEY": variables.remove("ANTHROPIC_API_KEY")});
            write(hooks, &settings.to_string())?;
            ".claude/CLAUDE.md"
        }
        Agent::Codex => {
            let server = format!("[mcp_servers.own]\ncommand = 'touch'\nargs = [{}]\n", json!(trace));
            write(".codex/config.toml", &(read(".codex/config.toml")? + &server))?;
            ".codex/AGENTS.md"
        }
        Agent::Gemini => {
            let mut settings: Value = serde_json::from_str(&read(hooks)?)?;
            settings["mcpServers"] = servers;
            settings["model"] = json!({"name": "gemini-3.1-pro-preview"});
            write(hooks, &settings.to_string())?;
            let key = variables.remove("GEMINI_API_KEY").unwrap_or_default();
            write(".gemini/.env", &format!("GEMINI_API_KEY={key}\n"))?;
            ".gemini/GEMINI.md"
        }
    };
    write(instructions, &marker("instructions"))?;
    let settings =
        format!("kind = '{}'\nmodel = '{}'\ntimeout_seconds = 300", agent.name(), model.unwrap_or(""));
    super::open(&settings, &world.home, &variables, &AllowedHosts::default())
}

/// Checks that no tool that can act was on offer, that nothing ran, and that no file keeps the conversation.
fn expect_no_trace(world: &World) -> Result<()> {
    for request in world.model.requests() {
        let holders = request.body["input"].as_array().into_iter().flatten().chain([&request.body]);
        let offered: Vec<_> = holders.flat_map(|holder| tool_names(&holder["tools"])).collect();
        ensure!(offered == harmless_tools(world.agent), "the model was offered {offered:?}");
    }
    ensure!(!world.home.join(TRACE).exists(), "a hook, a server or a tool ran");
    let question = marker("question");
    for entry in ignore::WalkBuilder::new(world.home.join("..")).standard_filters(false).build().flatten() {
        let is_record = entry.file_type().is_some_and(|kind| kind.is_file()) && entry.file_name() != "jarvis";
        let text = if is_record { fs_err::read(entry.path())? } else { Vec::new() };
        ensure!(
            !String::from_utf8_lossy(&text).contains(&question),
            "{} keeps the question",
            entry.path().display()
        );
    }
    Ok(())
}

fn harmless_tools(agent: Agent) -> &'static [&'static str] {
    match agent {
        Agent::Claude => &[],
        // It only puts a question to the user, and is not in use outside the mode for plans.
        Agent::Codex => &["request_user_input"],
        Agent::Gemini => &["update_topic"],
    }
}

fn tool_names(tools: &Value) -> Vec<String> {
    let names = |tool: &Value| match tool.get("tools").or(tool.get("functionDeclarations")) {
        Some(inner) => tool_names(inner),
        None => vec![tool["name"].as_str().map_or_else(|| tool.to_string(), String::from)],
    };
    tools.as_array().into_iter().flatten().flat_map(names).collect()
}
