//! How each agent is pointed at the scripted model, started, and asked to use its tools.

use std::path::Path;

use jarvis_model::Agent::{self, Claude, Codex, Gemini};
use serde_json::{Value, json};
use testkit::model::{Content, SIDE_REPLY, Turn};

/// A word that only the sub-agent's instructions hold.
pub const SUBAGENT_MARK: &str = "instructions-of-the-reviewer";
pub const OVERFLOW_COMMAND: &str = "echo the-context-is-full";
pub const REPORT: &str = "the-report-of-the-sub-agent";
pub const OLD_TEXT: &str = "old text";
pub const NEW_TEXT: &str = "new text";

/// What the model does next. Paths start at the checkout.
#[derive(Clone, Copy)]
pub enum Step {
    Shell(&'static str),
    Read(&'static str),
    /// Turns [`OLD_TEXT`] into [`NEW_TEXT`].
    Edit(&'static str),
    /// Creates a file that holds [`NEW_TEXT`].
    Create(&'static str),
    /// Calls a tool of the agent's own that touches nothing.
    KeepBooks,
    /// Starts a sub-agent of this type with this prompt, and waits for it.
    Delegate(&'static str, &'static str),
    /// Ends the sub-agent's work with [`REPORT`].
    Report,
    /// Reports a full context, and then gives [`SIDE_REPLY`] as the summary.
    Overflow,
    /// Calls a tool of `jarvis mcp`, with this JSON.
    Tool(&'static str, &'static str),
    /// Runs a harmless command, and reports a context of this many tokens.
    Grow(u64),
    /// Ends the turn.
    Finish,
}

pub fn variables(agent: Agent, url: &str) -> Vec<(&'static str, &str)> {
    match agent {
        Claude => vec![
            ("ANTHROPIC_BASE_URL", url),
            ("ANTHROPIC_API_KEY", "dummy"),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
        ],
        Codex => vec![("SCRIPTED_API_KEY", "dummy")],
        Gemini => vec![("GOOGLE_GEMINI_BASE_URL", url), ("GEMINI_API_KEY", "dummy")],
    }
}

/// Returns the user-level file that holds hooks.
pub fn hooks_file(agent: Agent) -> &'static str {
    match agent {
        Claude => ".claude/settings.json",
        Codex => ".codex/hooks.json",
        Gemini => ".gemini/settings.json",
    }
}

/// Returns the files, under the home folder, of a user who already has a hook and a sub-agent.
pub fn files(agent: Agent, url: &str) -> Vec<(&'static str, String)> {
    let hooks = json!({"SessionStart": [{"hooks": [{"type": "command", "command": "exit 0"}]}]});
    let reviewer =
        format!("---\nname: reviewer\ndescription: Reviews code\n---\nFollow the {SUBAGENT_MARK}.\n");
    match agent {
        Claude => vec![
            (hooks_file(agent), format!("{:#}\n", json!({"hooks": hooks}))),
            (".claude/agents/reviewer.md", reviewer),
        ],
        Codex => {
            let config = format!(
                "model_provider = 'scripted'\napproval_policy = 'never'\n\
                 analytics.enabled = false\nfeatures.plugins = false\n\n\
                 [model_providers.scripted]\nname = 'scripted'\nbase_url = '{url}/v1'\n\
                 env_key = 'SCRIPTED_API_KEY'\nwire_api = 'responses'\n"
            );
            let reviewer = format!(
                "name = 'reviewer'\ndescription = 'Reviews code'\ndeveloper_instructions = '{SUBAGENT_MARK}'\n"
            );
            vec![
                (hooks_file(agent), json!({"hooks": hooks}).to_string()),
                (".codex/config.toml", config),
                (".codex/agents/reviewer.toml", reviewer),
            ]
        }
        Gemini => {
            let settings = json!({
                "hooks": hooks,
                "security": {"auth": {"selectedType": "gemini-api-key"}},
                "privacy": {"usageStatisticsEnabled": false},
            });
            vec![(hooks_file(agent), format!("{settings:#}")), (".gemini/agents/reviewer.md", reviewer)]
        }
    }
}

/// Returns the arguments of a headless run that asks for no approval and takes no shortcut to trusting hooks.
pub fn arguments<'a>(agent: Agent, resume: Option<&'a str>, prompt: &'a str) -> Vec<&'a str> {
    let (start, resume_word): (&[&str], _) = match agent {
        // Skipping permissions altogether is refused to root.
        Claude => (
            &[
                "-p",
                "--output-format=stream-json",
                "--verbose",
                "--allowedTools=Bash,Read,Edit,Write,Agent,mcp__jarvis",
            ],
            "--resume",
        ),
        // Codex's own sandbox cannot start in every container.
        Codex => (&["exec", "--json", "--sandbox=danger-full-access"], "resume"),
        Gemini => (&["--model=gemini-3.1-pro-preview", "--output-format=stream-json", "--yolo"], "--resume"),
    };
    let resume = resume.into_iter().flat_map(|session| [resume_word, session]);
    start.iter().copied().chain(resume).chain((agent == Gemini).then_some("-p")).chain([prompt]).collect()
}

/// Returns the model's replies for some steps.
pub fn turns(agent: Agent, checkout: &Path, steps: &[Step]) -> Vec<Turn> {
    let path = |name: &str| checkout.join(name).display().to_string();
    let one = |step: &Step| match (*step, agent) {
        (Step::Shell(line), _) => vec![shell(agent, line)],
        (Step::Read(name), Claude) => vec![Turn::call("Read", json!({"file_path": path(name)}))],
        (Step::Read(name), Codex) => vec![shell(agent, &format!("cat '{}'", path(name)))],
        (Step::Read(name), Gemini) => vec![Turn::call("read_file", json!({"file_path": path(name)}))],
        (Step::Edit(name), _) => vec![edit(agent, &path(name), OLD_TEXT, NEW_TEXT)],
        (Step::Create(name), _) => vec![create(agent, &path(name), NEW_TEXT)],
        (Step::KeepBooks, _) => vec![keep_books(agent)],
        (Step::Delegate(role, prompt), _) => delegate(agent, role, prompt),
        (Step::Report, Gemini) => vec![Turn::call("complete_task", json!({"result": REPORT}))],
        (Step::Report, Claude | Codex) => vec![Turn::say(REPORT)],
        (Step::Tool(name, input), _) => {
            vec![tool(agent, "jarvis", name, serde_json::from_str(input).unwrap_or_default())]
        }
        (Step::Grow(input_tokens), _) => vec![Turn { input_tokens, ..shell(agent, "echo grown") }],
        (Step::Finish, _) => vec![Turn::say("Done.")],
        (Step::Overflow, _) => {
            let full = Turn { input_tokens: 990_000, ..shell(agent, OVERFLOW_COMMAND) };
            // Gemini CLI asks for its summary without tools, which makes it a side request.
            [full]
                .into_iter()
                .chain((agent != Gemini).then(|| Turn::say(&format!("<summary>{SIDE_REPLY}</summary>"))))
                .collect()
        }
    };
    steps.iter().flat_map(one).collect()
}

/// Returns the call that replaces one whole line of a file.
pub fn edit(agent: Agent, path: &str, old: &str, new: &str) -> Turn {
    let mut input = json!({"file_path": path, "old_string": old, "new_string": new});
    match agent {
        Claude => Turn::call("Edit", input),
        Codex => patch(&format!("*** Update File: {path}\n@@\n-{old}\n+{new}")),
        Gemini => {
            input["instruction"] = "Update the text.".into();
            Turn::call("replace", input)
        }
    }
}

/// Returns the call that writes a file of one line.
pub fn create(agent: Agent, path: &str, line: &str) -> Turn {
    let input = json!({"file_path": path, "content": format!("{line}\n")});
    match agent {
        Claude => Turn::call("Write", input),
        Codex => patch(&format!("*** Add File: {path}\n+{line}")),
        Gemini => Turn::call("write_file", input),
    }
}

/// Returns a call of an MCP server's tool.
pub fn tool(agent: Agent, server: &str, name: &str, input: Value) -> Turn {
    match agent {
        Claude => Turn::call(&format!("mcp__{server}__{name}"), input),
        Codex => code(&format!("mcp__{server}__{name}({input})")),
        Gemini => Turn::call(&format!("mcp_{server}_{name}"), input),
    }
}

pub fn shell(agent: Agent, line: &str) -> Turn {
    match agent {
        Claude => Turn::call("Bash", json!({"command": line})),
        Codex => code(&format!("exec_command({})", json!({"cmd": line}))),
        Gemini => Turn::call("run_shell_command", json!({"command": line})),
    }
}

fn patch(body: &str) -> Turn {
    code(&format!("apply_patch({})", json!(format!("*** Begin Patch\n{body}\n*** End Patch\n"))))
}

/// Codex's default models call their tools from JavaScript.
pub fn code(call: &str) -> Turn {
    Turn::call("exec", format!("text(await tools.{call})").into())
}

fn keep_books(agent: Agent) -> Turn {
    match agent {
        Claude => Turn::call("ToolSearch", json!({"query": "select:TaskStop", "max_results": 1})),
        Codex => collaborate("list_agents", json!({})),
        Gemini => Turn::call("update_topic", json!({"title": "Look", "strategic_intent": "Look closely."})),
    }
}

fn collaborate(name: &str, input: Value) -> Turn {
    Content::Call { namespace: Some("collaboration".into()), name: name.into(), input }.into()
}

fn delegate(agent: Agent, role: &str, prompt: &str) -> Vec<Turn> {
    match agent {
        Claude => {
            let input = json!({"description": "Review", "prompt": prompt, "subagent_type": role, "run_in_background": false});
            vec![Turn::call("Agent", input)]
        }
        Codex => vec![
            collaborate(
                "spawn_agent",
                json!({"task_name": role.replace('-', "_"), "message": prompt, "fork_turns": "none", "agent_type": role}),
            ),
            collaborate("wait_agent", json!({"timeout_ms": 120_000})),
        ],
        Gemini => vec![Turn::call("invoke_agent", json!({"agent_name": role, "prompt": prompt}))],
    }
}
