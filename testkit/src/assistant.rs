//! A home whose assistant has a scripted model.

use std::process::{Child, Command, Stdio};

use serde_json::Value;

use crate::provider::{Provider, Reply};
use crate::{Home, Ran};

const SETTINGS: &str = ".jarvis/config/jarvis.toml";

pub struct Assistant<'a> {
    pub home: &'a Home,
    pub model: Provider,
    /// Where its commands run.
    pub folder: &'static str,
    pub variables: Vec<(String, String)>,
}

impl<'a> Assistant<'a> {
    /// The home must have a base. `hosts` are allowed besides the model's, and `tables` end the settings.
    pub fn new(home: &'a Home, folder: &'static str, hosts: &[String], tables: &str) -> Self {
        let model = Provider::start(Vec::new());
        let hosts = [hosts, &[model.host()]].concat();
        let provider =
            format!("[provider]\nkind = \"openai\"\nmodel = \"scripted\"\nurl = \"{}\"\n", model.url());
        home.write(
            SETTINGS,
            format!("{}\nallowed_hosts = {hosts:?}\n{provider}{tables}\n", home.read(SETTINGS)),
        );
        Self { home, model, folder, variables: Vec::new() }
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = self.home.jarvis_command(self.folder, line);
        command.envs(self.variables.iter().cloned());
        command
    }

    pub fn jarvis(&self, line: &str) -> Ran {
        Ran::of(&mut self.command(line), "")
    }

    /// Returns the turn for an utterance, which the model answers with `replies`.
    pub fn ask(&self, utterance: &str, replies: impl IntoIterator<Item = Reply>) -> Value {
        finish(self.start(utterance, replies))
    }

    pub fn start(&self, utterance: &str, replies: impl IntoIterator<Item = Reply>) -> Child {
        replies.into_iter().for_each(|reply| self.model.push(reply));
        self.command("ask --json").arg(utterance).stdout(Stdio::piped()).spawn().unwrap()
    }

    /// Approves what a turn waits for, with options such as `--always`, and returns the turn that goes on from there.
    pub fn allow(&self, turn: &Value, options: &str, replies: impl IntoIterator<Item = Reply>) -> Value {
        let id = last_step(turn)["approval"].as_str().unwrap_or_else(|| panic!("nothing waits: {turn:#}"));
        self.jarvis(&format!("approve {id} {options}")).succeeded();
        self.ask("go on", replies)
    }

    /// Runs a command of the body after granting what it asks for.
    pub fn granted(&self, line: &str) -> Ran {
        self.jarvis(line).exited(1);
        let pending = self.jarvis("approve --json").json()["pending"].take();
        let id =
            pending.as_array().unwrap().last().unwrap_or_else(|| panic!("`{line}` asked for nothing"))["id"]
                .clone();
        self.jarvis(&format!("approve {} --always", id.as_str().unwrap())).succeeded();
        self.jarvis(line)
    }

    /// Returns all that the model was last sent.
    pub fn last_prompt(&self) -> String {
        self.model.requests().last().unwrap().to_string()
    }
}

pub fn finish(asking: Child) -> Value {
    let output = asking.wait_with_output().unwrap();
    let mut answer: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(output.status.success(), answer["turn"]["fell_short"] == false, "{answer:#}");
    answer["turn"].take()
}

pub fn last_step(turn: &Value) -> &Value {
    turn["steps"].as_array().and_then(|steps| steps.last()).unwrap_or(&Value::Null)
}

/// Returns each step's command with its status, as in `disk write done`.
pub fn steps(turn: &Value) -> Vec<String> {
    let step =
        |step: &Value| format!("{} {}", step["command"].as_str().unwrap(), step["status"].as_str().unwrap());
    turn["steps"]
        .as_array()
        .unwrap_or_else(|| panic!("no turn: {turn:#}"))
        .iter()
        .map(|own| step(own).trim().into())
        .collect()
}
