//! A shell script in the place of Claude Code, for tests of tasks that need no real agent.

use serde_json::{Value, json};

use crate::Home;

/// It runs `~/agent/STEP-N` for the Nth run of a step, or else `~/agent/STEP`, and keeps each prompt.
const PROGRAM: &str = r#"#!/bin/sh
case "$*" in *'"questions"'*) step=plan ;; *'"tasks"'*) step=lead ;; *) step=work ;; esac
number=1
until (set -C; : > "$HOME/agent/$step-$number.prompt") 2>/dev/null; do number=$((number + 1)); done
prompt="$HOME/agent/$step-$number.prompt"
cat > "$prompt"
if [ -e "$HOME/agent/$step-$number" ]; then . "$HOME/agent/$step-$number"; else . "$HOME/agent/$step"; fi
"#;

impl Home {
    /// Installs the stand-in, with the shell lines that it runs for a step such as `plan`, `work` or `work-2`.
    pub fn script_agent(&self, step: &str, lines: &str) {
        let program = self.tools().join("claude");
        if !program.exists() {
            jarvis_sys::fs::replace_derived(&program, PROGRAM).unwrap();
            jarvis_sys::fs::set_executable(&program, true).unwrap();
        }
        self.write(&format!("agent/{step}"), lines);
    }
}

/// Returns the shell line that ends a run with this answer.
pub fn answer(value: &Value) -> String {
    let event =
        json!({"type": "result", "subtype": "success", "session_id": "session", "structured_output": value});
    format!("printf '%s\\n' {}", shlex::try_quote(&event.to_string()).unwrap())
}

/// Returns the line for a plan with one criterion, C1.
pub fn plan(check: Option<&str>) -> String {
    let criteria = json!([{"id": "C1", "text": "It says so", "check": check}]);
    answer(&json!({"summary": "Say so.", "steps": ["Edit the file."], "criteria": criteria, "questions": []}))
}

/// Returns a report that calls C1 met.
pub fn report() -> Value {
    let criteria = json!([{"id": "C1", "status": "met", "evidence": "I looked."}]);
    json!({"summary": "It says so now.", "criteria": criteria, "blocked_on": null, "lessons": []})
}
