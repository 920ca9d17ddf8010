//! A user's home with one repository: newly set up, or after some of everything has been done in it.

use serde_json::json;

use crate::stand_in::{answer, plan, report};
use crate::{Home, Ran};

const SKILL: &str =
    "---\nname: pdf-tools\ndescription: Joins PDFs. Use when asked to merge documents.\n---\nJoin them.\n";
const WAVE: &str = "goal = 'Tidy up'\n[[task]]\nname = 'readme'\njob = 'Fix the README.'\nchecks = ['grep right README.md']\n";
const TRANSCRIPT: &str = r#"{"type":"user","sessionId":"258c01","cwd":"FOLDER","timestamp":"TIME","message":{"content":"Fix the cart"}}
{"type":"assistant","sessionId":"258c01","cwd":"FOLDER","timestamp":"TIME","message":{"id":"1","model":"claude-sonnet-4-6","content":[],"usage":{"input_tokens":123456}}}
"#;
const DAY: &str = "project add --group --id frontend --parent shop
project add packages/web --id web --parent frontend
project add ../diary --id diary --personal
rule add NET-001 --title 'One client' --invariant 'requests go through the client.' --check 'cat README.md'
rule override NET-001 --project web --paths 'legacy/**' --invariant 'old pages may call fetch.'
import
remember deploy-day 'Deploys go out on Friday.'
handoff write < ../page.md
progress add --text 'Found the rounding fault.'
skill new cut-release --description 'Cuts a release. Use when asked to ship.'
inbox add ../pdf-tools
connect claude
skill sync claude
task new 'Make it right'
task plan 1
task approve 1
task run 1
task new 'Make it better'
task plan 2
task new 'Make it best'
task plan 3
task approve 3
wave new --file ../wave.toml --no-next
queue run -- cat README.md
experiment new Sorting --scenario 'sh run.sh' --correctness 'cat README.md' --metric cost --rounds 10
experiment run E1 half
mission new 'File it' --step 'disk write a.txt a'
ask status
cost
brief";

impl Home {
    /// Makes the repository `shop` and a base, with a script in the place of Claude Code and no sandbox.
    pub fn set_up_shop(&self) {
        let files = [
            ("shop/CLAUDE.md", "# Shop\n\nPrices are in whole cents.\n"),
            ("shop/run.sh", "cat cost.txt\n"),
            ("shop/cost.txt", "cost: 100\n"),
            ("diary/today.md", "Rain.\n"),
            ("page.md", "## Goal\nRound the cart's total.\n"),
            ("pdf-tools/SKILL.md", SKILL),
            ("wave.toml", WAVE),
        ];
        files.into_iter().for_each(|(file, text)| self.write(file, text));
        self.repository("shop", &["README.md", "packages/web/src/App.tsx"]);
        self.git("shop", "checkout --quiet -b half");
        self.write("shop/cost.txt", "cost: 50\n");
        self.commit_all("shop");
        self.git("shop", "checkout --quiet main");
        self.script_agent("plan", &plan(Some("grep right README.md")));
        self.script_agent("work", &format!("echo right > README.md\n{}", answer(&report())));
        let criteria = json!([{"text": "It says so", "check": "grep right README.md"}]);
        let task = json!({"name": "readme", "job": "Fix it.", "role": null, "after": [], "paths": [], "criteria": criteria});
        self.script_agent("lead", &answer(&json!({"summary": "One step.", "tasks": [task]})));
        let transcript = TRANSCRIPT.replace("FOLDER", &self.path("shop").to_string_lossy());
        self.write(
            ".claude/projects/shop/258c01.jsonl",
            transcript.replace("TIME", &jiff::Timestamp::now().to_string()),
        );
        self.typed("jarvis init").succeeded();
        self.write(".jarvis/config/jarvis.toml", "format = 1\nsandbox = 'none'\n");
        self.commit_all(".jarvis");
    }

    /// Does the same, and then leaves something in each kind of file and table.
    ///
    /// Task 1 is done, 2 is planned and 3 approved. A5 is a mission's plan, A6 waits, and A7 has become the grant G1.
    pub fn live_in_shop(&self) {
        self.set_up_shop();
        DAY.lines().for_each(|line| drop(self.typed(&format!("jarvis {line}")).succeeded()));
        for line in ["git clean -fdx", "rm -r ../diary", "cat ~/.ssh/id_rsa", "ls"] {
            self.propose_in_shop(line);
        }
        self.typed("jarvis approve A7 --always").succeeded();
    }

    /// Has the hook judge a shell line, which is never run.
    pub fn propose_in_shop(&self, line: &str) {
        let payload = json!({"hook_event_name": "PreToolUse", "session_id": "258c01", "cwd": self.path("shop"),
            "tool_name": "Bash", "tool_input": {"command": line}, "tool_use_id": line});
        Ran::of(&mut self.jarvis_command("shop", "hook claude"), &payload.to_string()).succeeded();
    }

    /// Runs a shell line in `shop`, for a person who agrees to whatever Jarvis asks.
    pub fn typed(&self, line: &str) -> Ran {
        let script = format!("jarvis() {{ command jarvis --yes \"$@\"; }}\n{line}");
        Ran::of(self.command("sh", "shop").args(["-c", &script]), "")
    }
}
