//! Deriving the tools from the command table.

use jarvis_app::fronts::TOOLS;
use jarvis_app::{AppError, Declaration, declarations};
use jarvis_model::text::one_line;
use jarvis_model::{Audience, Risk};
use serde_json::{Map, Value, json};

/// In a tool with more than two commands, this argument picks one by its last word.
const ACTION: &str = "action";

pub struct Tool {
    pub name: &'static str,
    commands: Vec<Declaration>,
}

impl Tool {
    pub fn all() -> Vec<Self> {
        let mut table = declarations();
        table.retain(|command| command.manifest.audience == Audience::Agents);
        let tool = |(name, commands): (&'static str, &[&str])| Self {
            name,
            commands: table.extract_if(.., |command| commands.contains(&command.manifest.name)).collect(),
        };
        TOOLS.into_iter().map(tool).collect()
    }

    pub fn description(&self) -> String {
        let summary = |(at, command): (usize, &Declaration)| {
            let text = first_paragraph(&command.input.as_value()["description"]);
            match at {
                _ if self.has_actions() => format!("{}: {text}", action_of(command)),
                0 => text,
                _ => format!("With `text`: {text}"),
            }
        };
        self.commands.iter().enumerate().map(summary).collect::<Vec<_>>().join(" ")
    }

    fn has_actions(&self) -> bool {
        self.commands.len() > 2
    }

    pub fn only_shows(&self) -> bool {
        self.commands.iter().all(|command| command.manifest.risk == Risk::Shows)
    }

    /// Returns the schema of its input, with no word that a model would pay for and not need.
    pub fn schema(&self) -> Map<String, Value> {
        let properties = self.commands.iter().flat_map(arguments).map(|(name, schema)| {
            let kinds =
                schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
            let description = first_paragraph(&schema["description"]);
            let mut short = json!({
                "type": kinds.iter().find(|kind| *kind != "null"),
                "description": description.split(" [default:").next(),
            });
            if let Some(items) = schema.get("items") {
                short["items"] = items.clone();
            }
            (name.clone(), short)
        });
        if self.has_actions() {
            let action =
                json!({"type": "string", "enum": Vec::from_iter(self.commands.iter().map(action_of))});
            let properties: Map<_, _> = [(ACTION.into(), action)].into_iter().chain(properties).collect();
            let schema =
                [("type", "object".into()), ("properties", properties.into()), ("required", json!([ACTION]))];
            return schema.into_iter().map(|(key, value)| (key.into(), value)).collect();
        }
        let mut schema =
            Map::from_iter([("type".into(), "object".into()), ("properties".into(), properties.collect())]);
        schema.extend(
            self.commands
                .first()
                .and_then(|first| first.input.get("required"))
                .map(|names| ("required".into(), names.clone())),
        );
        schema
    }

    /// Returns the name of the command that some arguments are for.
    pub fn command_for(&self, given: &mut Map<String, Value>) -> Result<&'static str, AppError> {
        let mut commands: Vec<_> = self.commands.iter().collect();
        if self.has_actions() {
            let action = given.remove(ACTION).unwrap_or_default();
            commands.retain(|command| action == action_of(command));
            // Some models send every argument, with nothing in those that they do not mean.
            given.retain(|_, value| *value != false && *value != "" && *value != json!([]));
        }
        if commands.is_empty() {
            let actions: Vec<_> = self.commands.iter().map(action_of).collect();
            return Err(AppError::misuse(
                format!("`{}` needs an `{ACTION}`", self.name),
                format!("use one of: {}", actions.join(", ")),
            ));
        }
        let takes_all =
            |command: &&Declaration| given.keys().all(|key| arguments(command).any(|(name, _)| name == key));
        commands.iter().copied().find(takes_all).map(|command| command.manifest.name).ok_or_else(|| {
            let known: Vec<_> = commands
                .last()
                .copied()
                .into_iter()
                .flat_map(arguments)
                .map(|(name, _)| name.as_str())
                .collect();
            AppError::misuse(
                format!("`{}` has no such argument", self.name),
                format!("it takes: {}", known.join(", ")),
            )
        })
    }
}

fn arguments(command: &Declaration) -> impl Iterator<Item = (&String, &Value)> {
    let is_for_agents =
        |name: &str| !command.manifest.person_only_options.contains(&format!("--{name}").as_str());
    command
        .input
        .get("properties")
        .and_then(Value::as_object)
        .into_iter()
        .flatten()
        .filter(move |(name, _)| is_for_agents(name))
}

fn action_of(command: &Declaration) -> &'static str {
    command.manifest.name.rsplit(' ').next().unwrap_or_default()
}

fn first_paragraph(description: &Value) -> String {
    one_line(description.as_str().unwrap_or_default().split("\n\n").next().unwrap_or_default())
}
