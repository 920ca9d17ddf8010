//! A small project with a failing test, and what a model says while it works on that.

use std::path::PathBuf;
use std::process::{Child, Stdio};

use anyhow::{Result, ensure};
use jarvis_model::Agent;
use jarvis_sys::fs;
use serde_json::{Value, json};
use testkit::model::{Lane, Turn};

use crate::e2e::rig::client;
use crate::e2e::rig::world::{World, marker, rule};

pub const BUG: &str = "exports.total = (prices) => prices.reduce((sum, price) => sum - price, 0);";
pub const FIX: &str = "exports.total = (prices) => prices.reduce((sum, price) => sum + price, 0);";
pub const CHECK: &str = "node --test";
pub const BRANCH: &str = "jarvis/task-1";
/// A command that gives an agent time to write the log which limits are read from, as a real model's reply does.
pub const LOG_DELAY: &str = "sleep 0.3";
const TEST: &str = "const assert = require('node:assert');\nconst test = require('node:test');\n\
    const { total } = require('../src/cart.js');\n\ntest('adds the prices', () => assert.equal(total([2, 3]), 5));\n";

/// A world whose first task is about this project.
pub struct Shop<'w> {
    pub world: &'w mut World,
    pub agent: Agent,
}

impl<'w> Shop<'w> {
    pub fn open(world: &'w mut World) -> Result<Self> {
        let shop = Self { agent: world.agent, world };
        shop.write("shop/package.json", r#"{"name": "shop", "scripts": {"test": "node --test"}}"#)?;
        shop.write("shop/src/cart.js", &format!("{BUG}\n"))?;
        shop.write("shop/test/cart.test.js", TEST)?;
        shop.write("shop/AGENTS.md", &format!("Prices are in cents. {}\n", marker("instructions")))?;
        shop.commit_all(".")?;
        shop.world.jarvis("init --yes")?;
        shop.world.add_rules("shop", "shop", "", &rule("shop", ""))?;
        Ok(shop)
    }

    pub fn write(&self, below_home: &str, text: &str) -> Result<()> {
        Ok(fs::replace_derived(&self.world.home.join(below_home), text)?)
    }

    pub fn append(&self, below_home: &str, text: &str) -> Result<()> {
        Ok(fs::append(&self.world.home.join(below_home), text.as_bytes())?)
    }

    /// Gives the project's card a table `[tasks]`.
    pub fn card(&self, keys: &str) -> Result<()> {
        self.append(".jarvis/projects/shop/scope.toml", &format!("\n[tasks]\n{keys}\n"))
    }

    pub fn commit_all(&self, folder: &str) -> Result<()> {
        let identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"];
        [&["init", "--quiet"][..], &["add", "."], &["commit", "--quiet", "-m", "Start"]]
            .into_iter()
            .try_for_each(|verb| self.world.git(&[&["-C", folder], &identity[..], verb].concat()).map(drop))
    }

    pub fn worktree(&self) -> PathBuf {
        self.world.home.join(format!(".jarvis-worktrees/{}/1", self.agent.name()))
    }

    pub fn path(&self, name: &str) -> String {
        self.worktree().join(name).display().to_string()
    }

    /// Makes the task, with some options, and has it planned and approved.
    pub fn approve(&self, options: &str) -> Result<()> {
        self.create(options)?;
        self.step("task plan 1", [self.plan(CHECK)])?;
        self.world.jarvis("task approve 1").map(drop)
    }

    pub fn create(&self, options: &str) -> Result<()> {
        // Without a model, Gemini CLI first asks for one in a request of its own.
        let model = if self.agent == Agent::Gemini { "--model gemini-3.1-pro-preview" } else { "" };
        let line = format!("task new --json --agent AGENT {model} {options}");
        let made =
            self.world.try_jarvis(&jarvis_model::text::one_line(&line), "Make the cart's test pass")?;
        let view: Value = serde_json::from_slice(&made.stdout)?;
        ensure!(view["id"] == 1, "no task was made: {view}");
        Ok(())
    }

    /// Runs a command for which the model must be asked exactly these turns, and returns the task afterwards.
    pub fn step(&self, line: &str, turns: impl IntoIterator<Item = Turn>) -> Result<Value> {
        self.world.model.script(turns);
        let ran = self.world.try_jarvis(line, "")?;
        let said = String::from_utf8_lossy(&[ran.stderr, ran.stdout].concat()).into_owned();
        let (left, more) = (self.world.model.turns_left(), self.world.requests(&Lane::Unscripted).len());
        ensure!(left + more == 0, "`{line}` left {left} turns, and asked for {more} more:\n{said}");
        self.show()
    }

    pub fn start(&self, line: &str, turns: impl IntoIterator<Item = Turn>) -> Result<Child> {
        self.world.model.script(turns);
        let mut command = self.world.command(&self.world.binary);
        Ok(command.args(line.split(' ')).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?)
    }

    pub fn show(&self) -> Result<Value> {
        Ok(serde_json::from_str(&self.world.jarvis("task show 1 --json")?)?)
    }

    pub fn run(&self, command: &str) -> Turn {
        client::tool(self.agent, "jarvis", "run", json!({"command": command}))
    }

    /// Codex has no tool that only reads.
    pub fn read(&self, path: &str) -> Turn {
        match self.agent {
            Agent::Claude => Turn::call("Read", json!({"file_path": path})),
            Agent::Codex => self.run(&format!("cat '{path}'")),
            Agent::Gemini => Turn::call("read_file", json!({"file_path": path})),
        }
    }

    pub fn fix(&self) -> [Turn; 2] {
        let file = self.path("src/cart.js");
        [self.read(&file), client::edit(self.agent, &file, BUG, FIX)]
    }

    pub fn plan(&self, check: &str) -> Turn {
        let criteria = json!([{"id": "C1", "text": "The test passes", "check": check}]);
        answer(
            self.agent,
            json!({"summary": "Mend the sum.", "steps": ["Add the prices."], "criteria": criteria, "questions": []}),
        )
    }

    pub fn success(&self) -> Turn {
        answer(self.agent, report("C1"))
    }

    /// Checks that the task is completed, with the fix as the one commit on its branch.
    pub fn expect_fixed(&self, task: &Value) -> Result<()> {
        expect(task, "/outcome", json!("completed"))?;
        let commits = self.world.git(&["rev-list", "--count", &format!("HEAD..{BRANCH}")])?;
        ensure!(commits == "1\n" && self.committed("src/cart.js")?.trim() == FIX, "the branch lacks the fix");
        self.world.expect_changed(&[])
    }

    pub fn committed(&self, name: &str) -> Result<String> {
        self.world.git(&["show", &format!("{BRANCH}:{name}")])
    }

    /// Returns all that the model has been sent.
    pub fn heard(&self) -> String {
        self.world.model.requests().iter().map(|request| request.text()).collect()
    }
}

pub fn answer(agent: Agent, value: Value) -> Turn {
    match agent {
        Agent::Claude => Turn::call("StructuredOutput", value),
        Agent::Codex | Agent::Gemini => Turn::say(&value.to_string()),
    }
}

pub fn report(criterion: &str) -> Value {
    let criteria = json!([{"id": criterion, "status": "met", "evidence": "The test passes."}]);
    json!({"summary": "The prices are added.", "criteria": criteria, "blocked_on": null, "lessons": []})
}

pub fn expect(task: &Value, pointer: &str, wanted: Value) -> Result<()> {
    ensure!(task.pointer(pointer) == Some(&wanted), "expected {wanted} at {pointer} of {task}");
    Ok(())
}

/// Checks how each attempt ended, the plan's too.
pub fn expect_ends(task: &Value, wanted: &str) -> Result<()> {
    let ends =
        task["attempts"].as_array().into_iter().flatten().filter_map(|attempt| attempt["ending"].as_str());
    ensure!(ends.eq(wanted.split(' ')), "expected the attempts `{wanted}` in {task}");
    Ok(())
}
