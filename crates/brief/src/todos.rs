//! To-dos, from river and from the commands that print them.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use jarvis_model::text::clip;
use jarvis_model::{Digest, redact};
use jarvis_store::river;
use jarvis_sys::{parallel, process};
use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::cursor::Cursors;
use crate::gather::Tally;
use crate::words::gist;
use crate::{Request, Source};

pub(crate) const RIVER: &str = "river";
const COMMAND_TIME: Duration = Duration::from_secs(10);
const MAX_OUTPUT_BYTES: u64 = 16 << 20;
const MAX_NAME_BYTES: usize = 300;
const MAX_LISTED: usize = 1_000;
const NAME_KEYS: [&str; 7] = ["name", "title", "content", "text", "summary", "task", "description"];

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Todo {
    pub name: String,
    /// `river`, a note with its line, or the program that printed it.
    pub source: String,
    pub project: Option<String>,
    /// From 0 to 1, like `energy`.
    pub commitment: Option<f64>,
    pub energy: Option<f64>,
    pub minutes: Option<f64>,
    #[schemars(with = "Option<String>")]
    #[serde(rename = "due_at")]
    pub due: Option<Timestamp>,
    /// Whether it is an appointment, which is over once its time has passed.
    #[serde(rename = "fixed")]
    pub is_fixed: bool,
    #[serde(rename = "in_progress")]
    pub is_in_progress: bool,
    pub tags: Vec<String>,
    #[serde(rename = "new")]
    pub is_new: bool,
    #[serde(skip)]
    pub(crate) created: Option<Timestamp>,
}

/// One list's name, and its to-dos or a warning.
pub(crate) type List = (String, Result<Vec<Todo>, String>);

impl Todo {
    /// Commitment counts for twice as much as energy. What has neither lies in the middle.
    pub(crate) fn weight(&self) -> f64 {
        (2.0 * self.commitment.unwrap_or(0.5) + self.energy.unwrap_or(0.5)) / 3.0
    }
}

pub(crate) fn read(request: &Request, old: &Cursors) -> Vec<List> {
    if !request.reads(Source::Todos) {
        return Vec::new();
    }
    let usual = request.machine.home.join(".river").join("river.db");
    let is_expected =
        request.river.is_some() || old.todos.contains_key(RIVER) || usual.parent().is_some_and(Path::exists);
    let file = request.river.unwrap_or(&usual);
    let river = is_expected.then(|| (RIVER.into(), from_river(file)));
    let commands = parallel::map(request.todo_commands, |line| {
        (Digest::of([line]).short().into(), from_command(request, line))
    });
    river.into_iter().chain(commands).collect()
}

fn from_river(file: &Path) -> Result<Vec<Todo>, String> {
    if !file.is_file() {
        return Err(format!("river's database {} is missing", file.display()));
    }
    let todo = |task: river::Task| Todo {
        name: task.name,
        source: RIVER.into(),
        commitment: task.commitment,
        energy: task.energy,
        minutes: task.minutes,
        due: task.anchor.as_deref().and_then(time),
        is_fixed: task.is_fixed,
        is_in_progress: task.is_alive,
        tags: task.tags,
        created: task.created.as_deref().and_then(time),
        ..Todo::default()
    };
    Ok(river::tasks(file).map_err(|error| format!("river: {error}"))?.into_iter().map(todo).collect())
}

fn from_command(request: &Request, line: &str) -> Result<Vec<Todo>, String> {
    let failed =
        |cause: String| format!("the to-do command `{}` gave nothing: {cause}", clip(&redact(line), 80));
    if request.store.is_stopped(None) {
        return Err(failed("it is not run after `jarvis stop`".into()));
    }
    let mut command = process::shell(line);
    command.current_dir(&request.machine.home);
    let output = process::read_bounded(command, COMMAND_TIME, MAX_OUTPUT_BYTES)
        .map_err(|error| failed(error.to_string()))?;
    let program = line.split_whitespace().find(|word| !word.contains('=')).unwrap_or_default();
    parse(&output, crate::words::name(program)).map_err(failed)
}

/// Reads a list, an object that holds one, or a to-do on each line.
fn parse(output: &str, source: &str) -> Result<Vec<Todo>, String> {
    let mut items = Vec::new();
    for value in serde_json::Deserializer::from_str(output).into_iter::<Value>() {
        let value = value.map_err(|error| format!("its output is not JSON: {error}"))?;
        let inner =
            ["todos", "tasks", "items", "results"].into_iter().find_map(|key| field(&value, key)?.as_array());
        items.extend(value.as_array().or(inner).cloned().unwrap_or_else(|| vec![value]));
    }
    let todos: Vec<_> =
        items.iter().filter_map(|item| Some((is_done(item), from_json(item, source)?))).collect();
    if todos.is_empty() && !items.is_empty() {
        return Err("none of its items has a `name`".into());
    }
    Ok(todos.into_iter().filter(|(is_done, _)| !is_done).map(|(_, todo)| todo).collect())
}

fn field<'v>(item: &'v Value, key: &str) -> Option<&'v Value> {
    item.as_object()?.iter().find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, value)| value)
}

fn is_done(item: &Value) -> bool {
    let is_closed =
        |state: &str| ["done", "completed", "closed", "deleted"].contains(&&*state.to_lowercase());
    ["done", "completed", "checked"].iter().any(|key| field(item, key) == Some(&Value::Bool(true)))
        || ["status", "state"]
            .iter()
            .any(|key| field(item, key).and_then(Value::as_str).is_some_and(is_closed))
}

fn from_json(item: &Value, source: &str) -> Option<Todo> {
    let text = |key| field(item, key)?.as_str().filter(|text| !text.trim().is_empty());
    let number = |key| field(item, key)?.as_f64();
    let tags = field(item, "tags").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
    Some(Todo {
        name: item.as_str().or_else(|| NAME_KEYS.into_iter().find_map(text))?.into(),
        source: source.into(),
        commitment: number("commitment"),
        energy: number("energy"),
        minutes: number("minutes"),
        due: text("due").and_then(time),
        tags: text("project").into_iter().chain(tags).map(String::from).collect(),
        ..Todo::default()
    })
}

fn time(text: &str) -> Option<Timestamp> {
    text.parse().ok().or_else(|| TimeZone::system().to_timestamp(text.parse::<civil::DateTime>().ok()?).ok())
}

pub(crate) fn add(lists: Vec<List>, checkboxes: Vec<Todo>, tally: &mut Tally) {
    if !tally.request.reads(Source::Todos) {
        return;
    }
    let mut all = Vec::new();
    for (list, outcome) in lists {
        let todos = match outcome {
            Ok(todos) => todos,
            Err(warning) => {
                tally.warnings.push(warning);
                continue;
            }
        };
        let digest = |todo: &Todo| Digest::of([&todo.name]).short().to_owned();
        let known = tally.cursors.todos.insert(list, todos.iter().map(digest).collect::<BTreeSet<_>>());
        for todo in todos {
            let is_recent = todo.created.is_none_or(|time| time >= tally.request.start());
            let projects: Vec<_> =
                todo.tags.iter().filter_map(|tag| tally.places.project_named(tag)).collect();
            let is_withheld = projects.iter().any(|id| tally.places.is_project_withheld(id));
            let is_asked = todo
                .tags
                .iter()
                .chain(&projects)
                .map(|tag| Some(tag.as_str()))
                .chain([None])
                .any(|tag| tally.places.is_asked(tag, None));
            if !is_withheld && !todo.name.trim().is_empty() && is_asked {
                all.push(Todo {
                    is_new: known.as_ref().map_or(is_recent, |known| !known.contains(&digest(&todo))),
                    name: tally.veiled(&gist(&redact(&todo.name), MAX_NAME_BYTES)),
                    project: projects.into_iter().next(),
                    tags: todo.tags.iter().map(|tag| redact(tag)).collect(),
                    ..todo
                });
            }
        }
    }
    all.extend(checkboxes);
    all.sort_by(|one, other| other.weight().total_cmp(&one.weight()));
    if all.len() > MAX_LISTED {
        tally.warnings.push(format!("only the first {MAX_LISTED} of {} to-dos are listed", all.len()));
        all.truncate(MAX_LISTED);
    }
    tally.briefing.todos = all;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn to_dos_are_read_in_the_shapes_that_programs_print() {
        let names = |output: &str| {
            parse(output, "").map(|todos| Vec::from_iter(todos.into_iter().map(|todo| todo.name)))
        };
        for output in [
            r#"["a", {"Name": "b"}, {"name": "c", "done": true}]"#,
            r#"{"todos": [{"title": "a"}, {"description": "b", "status": "pending"}, {"title": "c", "state": "CLOSED"}]}"#,
            "{\"content\": \"a\"}\r\n\r\n{\"text\": \"b\"}\r\n",
        ] {
            assert_eq!(names(output).unwrap(), ["a", "b"], "{output}");
        }
        assert_eq!(names(" \n").unwrap().len(), 0);
        assert_eq!(names(r#"[{"id": 1}]"#).unwrap_err(), "none of its items has a `name`");
        assert_eq!(
            names("[\n1,").unwrap_err(),
            "its output is not JSON: EOF while parsing a value at line 2 column 2"
        );
    }
}
