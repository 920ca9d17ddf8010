//! Reading payloads, most of them recorded from the real agents, and writing replies.

use std::collections::BTreeSet;

use jarvis_agents::hook::{Decision, Event, Payload, Reply, answer_unreadable};
use jarvis_model::Agent::{self, Claude, Codex, Gemini};
use jarvis_model::{Rewrite, ToolCall, ToolKind};
use serde_json::{Value, json};

fn recorded(agent: Agent) -> Vec<Payload> {
    let lines = match agent {
        Claude => include_str!("payloads/claude.jsonl"),
        Codex => include_str!("payloads/codex.jsonl"),
        Gemini => include_str!("payloads/gemini.jsonl"),
    };
    lines.lines().map(|line| Payload::parse(agent, line.as_bytes()).unwrap()).collect()
}

fn parse(agent: Agent, payload: Value) -> Payload {
    Payload::parse(agent, payload.to_string().as_bytes()).unwrap()
}

fn before(agent: Agent, tool: &str, input: Value) -> Payload {
    let event = if agent == Gemini { "BeforeTool" } else { "PreToolUse" };
    parse(
        agent,
        json!({"hook_event_name": event, "tool_name": tool, "tool_input": input, "tool_use_id": "1"}),
    )
}

/// Returns a word for each event but a successful call's end, with `*` for a sub-agent's.
fn outline(agent: Agent) -> String {
    let words = recorded(agent).into_iter().filter_map(|payload| {
        let word = match &payload.event {
            Event::SessionStart { fresh } => {
                if *fresh {
                    "fresh"
                } else {
                    "resumed"
                }
            }
            Event::Compacted => "compacted",
            Event::SubagentStart => "start",
            Event::Prompt { .. } => "prompt",
            Event::BeforeTool { .. } if payload.brackets_subagent() => "bracket",
            Event::BeforeTool { call, .. } => match call {
                ToolCall::Shell { .. } => "shell",
                ToolCall::Read { .. } => "read",
                ToolCall::Search { .. } => "search",
                ToolCall::Write { .. } => "write",
                ToolCall::Patch { .. } => "patch",
                ToolCall::Delegate { .. } => "delegate",
                ToolCall::Other { .. } => "other",
            },
            Event::AfterTool { failed: true, .. } => "failed",
            Event::TurnEnd { .. } => "stop",
            Event::SessionEnd => "end",
            Event::AfterTool { .. } | Event::Other => return None,
        };
        Some(format!("{word}{}", if payload.subagent.is_some() { "*" } else { "" }))
    });
    words.collect::<Vec<_>>().join(" ")
}

#[test]
fn recorded_sessions_read_as_they_happened() {
    assert_eq!(
        Agent::ALL.map(outline),
        [
            "fresh prompt shell write read write shell failed other delegate start* shell* stop* other stop end \
             resumed prompt stop end resumed fresh end",
            "fresh prompt shell patch shell patch shell other shell delegate start* other shell* stop* stop end \
             resumed prompt fresh stop end",
            "fresh prompt shell write read write shell failed other bracket shell other stop end \
             fresh prompt stop end",
        ]
    );
}

#[test]
fn a_call_has_one_digest_that_no_other_call_has() {
    for agent in Agent::ALL {
        assert_eq!(recorded(agent), recorded(agent));
        let calls = recorded(agent)
            .into_iter()
            .filter(|payload| matches!(payload.event, Event::BeforeTool { .. } | Event::AfterTool { .. }));
        let digests: Vec<_> = calls.map(|payload| payload.call.unwrap()).collect();
        assert_eq!(digests.iter().collect::<BTreeSet<_>>().len(), digests.len());
    }
    let reusing_an_id = |command| before(Claude, "Bash", json!({"command": command})).call;
    assert_ne!(reusing_an_id("a"), reusing_an_id("b"));
    assert_eq!(before(Gemini, "x", json!({})).call, None);
}

#[test]
fn tools_lose_their_dialect() {
    let search = |root: Option<&str>, names_only| ToolCall::Search {
        root: root.map(String::from),
        globs: vec!["*.rs".into()],
        names_only,
    };
    let write = |rewrite| ToolCall::Write { path: "a".into(), rewrite };
    let replace = || write(Rewrite::Replace(vec![("x".into(), "y".into())]));
    let delegate = || ToolCall::Delegate { role: Some("a".into()), prompt: "b".into() };
    let cases = [
        (Claude, "Write", json!({"file_path": "a", "content": "x"}), write(Rewrite::Whole("x".into()))),
        (
            Claude,
            "MultiEdit",
            json!({"file_path": "a", "edits": [{"old_string": "x", "new_string": "y"}]}),
            replace(),
        ),
        (Gemini, "replace", json!({"file_path": "a", "old_string": "x", "new_string": "y"}), replace()),
        (Claude, "Agent", json!({"subagent_type": "a", "prompt": "b"}), delegate()),
        (Codex, "collaborationspawn_agent", json!({"agent_type": "a", "message": "b"}), delegate()),
        (Gemini, "invoke_agent", json!({"agent_name": "a", "prompt": "b"}), delegate()),
        (Claude, "Grep", json!({"pattern": "x", "path": "a", "glob": "*.rs"}), search(Some("a"), false)),
        (Claude, "Glob", json!({"pattern": "*.rs"}), search(None, true)),
        (
            Claude,
            "NotebookEdit",
            json!({"notebook_path": "a"}),
            write(Rewrite::Other(r#"{"notebook_path":"a"}"#.into())),
        ),
        (Claude, "Monitor", json!({"command": "ls"}), ToolCall::Shell { command: "ls".into(), folder: None }),
        (Claude, "New", json!([1]), ToolCall::Other { name: "New".into(), input: json!([1]) }),
        (Codex, "view_image", json!({"path": "a"}), ToolCall::Read { paths: vec!["a".into()] }),
        (
            Gemini,
            "grep_search",
            json!({"dir_path": "a", "include_pattern": "*.rs"}),
            search(Some("a"), false),
        ),
        (Gemini, "read_many_files", json!({"include": ["*.rs"]}), search(None, false)),
        (
            Gemini,
            "run_shell_command",
            json!({"command": "ls", "dir_path": "a"}),
            ToolCall::Shell { command: "ls".into(), folder: Some("a".into()) },
        ),
    ];
    for (agent, tool, input, call) in cases {
        assert_eq!(before(agent, tool, input).event, Event::BeforeTool { tool: tool.into(), call });
    }
}

#[test]
fn a_codex_sub_agent_gets_its_parents_chat_unless_the_call_says_otherwise() {
    let forks = |input| before(Codex, "collaborationspawn_agent", input).forks_history;
    let inputs = [json!({}), json!({"fork_turns": "all"}), json!({"fork_turns": "none"})];
    assert_eq!(inputs.map(forks), [true, true, false]);
    assert!(!before(Claude, "Agent", json!({})).forks_history);
}

#[test]
fn a_tool_has_a_family_unless_it_only_keeps_the_books() {
    let cases = [
        (Claude, "Bash", Some(ToolKind::Shell)),
        (Claude, "Grep", Some(ToolKind::Search)),
        (Claude, "WebFetch", Some(ToolKind::Web)),
        (Claude, "Agent", Some(ToolKind::Agent)),
        (Claude, "mcp__notes__TodoWrite", Some(ToolKind::Mcp)),
        (Claude, "Future", Some(ToolKind::Mcp)),
        (Claude, "StructuredOutput", None),
        (Codex, "apply_patch", Some(ToolKind::Write)),
        (Codex, "collaborationfollowup_task", Some(ToolKind::Agent)),
        (Codex, "mcp__clock__sleep", Some(ToolKind::Mcp)),
        (Codex, "collaborationwait_agent", None),
        (Codex, "collaborationsend_message", None),
        (Codex, "goals__get_goal", None),
        (Gemini, "read_file", Some(ToolKind::Read)),
        (Gemini, "google_web_search", Some(ToolKind::Web)),
        (Gemini, "mcp_demo_echo", Some(ToolKind::Mcp)),
        (Gemini, "complete_task", None),
    ];
    for (agent, tool, kind) in cases {
        assert_eq!(
            before(agent, tool, json!({"command": "a", "file_path": "a"})).tool_kind(),
            kind,
            "{tool}"
        );
    }
    assert_eq!(parse(Claude, json!({"hook_event_name": "Stop"})).tool_kind(), None);
}

#[test]
fn a_prompt_holds_only_what_the_user_wrote() {
    let cases = [
        (Claude, "UserPromptSubmit", "<task-notification>ship", ""),
        (Gemini, "BeforeAgent", "<hook_context>Topics: ship</hook_context>\n\nFix it", "Fix it"),
    ];
    for (agent, event, prompt, typed) in cases {
        assert_eq!(
            parse(agent, json!({"hook_event_name": event, "prompt": prompt})).event,
            Event::Prompt { text: typed.into() }
        );
    }
}

#[test]
fn a_compaction_with_no_start_after_it_is_reported() {
    assert_eq!(
        parse(Codex, json!({"hook_event_name": "PostCompact", "agent_id": "a"})).event,
        Event::Compacted
    );
    assert_eq!(
        parse(Gemini, json!({"hook_event_name": "PreCompress", "trigger": "manual"})).event,
        Event::Compacted
    );

    let folder = tempfile::tempdir().unwrap();
    let transcript = folder.path().join("chat.jsonl");
    let content = json!([{"text": "Got it. Thanks for the additional context!"}]);
    let compressed = json!({"type": "gemini", "timestamp": "2030-01-01T00:00:00Z", "content": content});
    let cases = [
        (json!({"type": "user"}), "2030-01-01T00:00:01Z", Event::Compacted),
        (json!({"type": "user"}), "2030-01-01T00:01:00Z", Event::Other),
        (json!({"type": "gemini", "tokens": {}}), "2030-01-01T00:00:01Z", Event::Other),
    ];
    for (later, now, event) in cases {
        jarvis_sys::fs::replace_derived(&transcript, format!("{compressed}\n{later}\n")).unwrap();
        let payload = json!({"hook_event_name": "BeforeModel", "timestamp": now, "transcript_path": transcript, "llm_request": content});
        assert_eq!(parse(Gemini, payload).event, event);
    }
}

#[test]
fn what_jarvis_does_not_need_cannot_fail_a_payload() {
    let deep = "[".repeat(100_000) + &"]".repeat(100_000);
    let input = format!(r#"{{"file_path":"a","content":"\ud800","x":{deep}}}"#);
    let text =
        format!(r#"{{"hook_event_name":"PreToolUse","cwd":7,"tool_name":"Write","tool_input":{input}}}"#);
    let sorted = format!(r#"{{"content":"\ud800","file_path":"a","x":{deep}}}"#);
    let call = ToolCall::Write { path: "a".into(), rewrite: Rewrite::Other(sorted) };
    assert_eq!(
        Payload::parse(Claude, text.as_bytes()).unwrap().event,
        Event::BeforeTool { tool: "Write".into(), call }
    );
    assert_eq!(parse(Codex, json!({"hook_event_name": "Future"})).event, Event::Other);
}

#[test]
fn an_unreadable_payload_blocks_unless_it_is_clearly_no_tool_call() {
    let cases = [
        ("", true),
        ("[]", true),
        (r#"{"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":1}}"#, true),
        (r#"{"tool_input":{"hook_event_name":"Stop"},"hook_event_name" : "PreToolUse","#, true),
        (r#"{"hook_event_name": "Stop", "cut"#, false),
    ];
    for (text, blocks) in cases {
        assert!(Payload::parse(Codex, text.as_bytes()).is_err(), "{text}");
        let expected = if blocks { permission("deny", "why") } else { json!({"systemMessage": "why"}) };
        assert_eq!(answer_unreadable(Codex, text.as_bytes(), "why"), format!("{expected}\n"));
    }
    assert_eq!(answer_unreadable(Gemini, b"\xff", "why"), "{\"decision\":\"block\",\"reason\":\"why\"}\n");
}

fn permission(decision: &str, reason: &str) -> Value {
    json!({"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": decision, "permissionDecisionReason": reason}})
}

#[test]
fn replies_take_the_form_that_each_agent_honours() {
    let render = |reply: Reply| {
        Agent::ALL.map(|agent| {
            serde_json::from_str(&before(agent, "x", json!({})).render(&reply)).unwrap_or(Value::Null)
        })
    };
    let decided = |decision| Reply { decision: Some(decision), ..Reply::default() };
    let block = json!({"decision": "block", "reason": "no"});
    assert_eq!(
        render(decided(Decision::Block("no".into()))),
        [permission("deny", "no"), permission("deny", "no"), block.clone()]
    );
    let ending = |mut answer: Value| {
        (answer["continue"], answer["stopReason"]) = (false.into(), "no".into());
        answer
    };
    assert_eq!(
        render(decided(Decision::Halt("no".into()))),
        [ending(permission("deny", "no")), permission("deny", "no"), ending(block.clone())]
    );
    assert_eq!(
        render(decided(Decision::Ask("no".into()))),
        [permission("ask", "no"), permission("deny", "no"), block]
    );
    let context = json!({"hookSpecificOutput": {"hookEventName": "PreToolUse", "additionalContext": "rule"}});
    assert_eq!(
        render(Reply { context: Some("rule".into()), ..Reply::default() }),
        [context.clone(), context, Value::Null]
    );
}

#[test]
fn only_tool_calls_and_turn_ends_can_be_blocked_and_no_opinion_is_silence() {
    let block = Reply { decision: Some(Decision::Block("no".into())), ..Reply::default() };
    for payload in Agent::ALL.into_iter().flat_map(recorded) {
        assert_eq!(payload.render(&Reply::default()), "");
        let blockable = matches!(payload.event, Event::BeforeTool { .. } | Event::TurnEnd { .. });
        assert_eq!(!payload.render(&block).is_empty(), blockable);
    }
}

#[test]
fn a_halt_never_sends_a_finished_turn_back_to_work() {
    let halt = Reply { decision: Some(Decision::Halt("no".into())), ..Reply::default() };
    for payload in Agent::ALL.into_iter().flat_map(recorded) {
        assert_eq!(!payload.render(&halt).is_empty(), matches!(payload.event, Event::BeforeTool { .. }));
    }
}
