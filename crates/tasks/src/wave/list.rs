//! A wave's list of tasks, as the user writes it, and what makes any list sound.

use std::collections::BTreeSet;
use std::path::Path;

use jarvis_model::text::{clip, one_line, printable};
use jarvis_model::toml_reader::{Reader, Value};
use jarvis_model::{Agent, Problem, read_agent, read_cents, redact};
use serde::{Deserialize, Serialize};

use crate::answer::{Criterion, Plan};

const MAX_JOBS: usize = 200;
const MAX_NAME_BYTES: usize = 40;
const MAX_SUMMARY_BYTES: usize = 2_000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct List {
    pub summary: String,
    /// Each comes after its predecessors.
    pub jobs: Vec<Job>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Job {
    pub name: String,
    pub job: String,
    pub role: Option<String>,
    pub agent: Option<Agent>,
    pub model: Option<String>,
    pub after: Vec<String>,
    pub paths: Vec<String>,
    pub criteria: Vec<Criterion>,
    pub cents: Option<u64>,
    pub context_tokens: Option<u64>,
}

/// A file with a list.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Written {
    pub goal: Option<String>,
    pub parallel: Option<usize>,
    pub cents: Option<u64>,
    pub list: List,
}

/// Returns the number in a name such as `task-12`, which stands for a task outside the wave.
pub fn earlier_task(name: &str) -> Option<i64> {
    name.strip_prefix("task-").filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()))?.parse().ok()
}

impl List {
    /// Puts jobs in an order in which they can run. A fault comes with the place of its job.
    pub fn of(summary: &str, mut jobs: Vec<Job>) -> Result<Self, (usize, String)> {
        if jobs.len() > MAX_JOBS {
            return Err((MAX_JOBS, format!("a wave may have {MAX_JOBS} tasks")));
        }
        let mut names = BTreeSet::new();
        for (at, job) in jobs.iter_mut().enumerate() {
            job.tidy().map_err(|fault| (at, format!("task `{}`: {fault}", shown(&job.name))))?;
            if !names.insert(job.name.clone()) {
                return Err((at, format!("two tasks are named `{}`", job.name)));
            }
        }
        for (at, job) in jobs.iter().enumerate() {
            if let Some(name) =
                job.after.iter().find(|name| !names.contains(*name) && earlier_task(name).is_none())
            {
                return Err((
                    at,
                    format!("task `{}` comes after `{}`, and there is no such task", job.name, shown(name)),
                ));
            }
        }
        let (mut left, mut ordered): (Vec<_>, _) = (jobs.into_iter().enumerate().collect(), Vec::new());
        while let Some(free) =
            left.iter().position(|(_, job)| job.after.iter().all(|name| !names.contains(name)))
        {
            let (_, job) = left.remove(free);
            names.remove(&job.name);
            ordered.push(job);
        }
        match left.first() {
            Some((at, _)) => Err((
                *at,
                format!(
                    "these tasks wait for each other, or for such tasks: {}",
                    Vec::from_iter(names).join(", ")
                ),
            )),
            None => {
                Ok(Self { summary: clip(&redact(summary.trim()), MAX_SUMMARY_BYTES).into(), jobs: ordered })
            }
        }
    }
}

impl Job {
    pub fn plan(&self) -> Plan {
        let summary = format!("Do the job `{}`.", self.name);
        Plan {
            summary,
            steps: vec![self.job.clone()],
            criteria: self.criteria.clone(),
            questions: Vec::new(),
        }
    }

    fn tidy(&mut self) -> Result<(), String> {
        [&mut self.name]
            .into_iter()
            .chain(&mut self.after)
            .for_each(|name| *name = name.trim().to_lowercase());
        let mut seen = BTreeSet::new();
        self.after.retain(|name| seen.insert(name.clone()));
        (1..).zip(&mut self.criteria).for_each(|(number, criterion)| criterion.id = format!("C{number}"));
        let is_word = self.name.chars().all(|next| next.is_alphanumeric() || "-_".contains(next));
        let is_plain = |text: &String| printable(text) == *text && !text.contains('\n');
        if !is_word || !(1..=MAX_NAME_BYTES).contains(&self.name.len()) {
            Err(format!("its `name` must be one word of at most {MAX_NAME_BYTES} letters, digits and dashes"))
        } else if earlier_task(&self.name).is_some() {
            Err("a name of this form stands for an earlier task".into())
        } else if self.job.trim().is_empty() {
            Err("it has no `job`".into())
        } else if self.criteria.iter().all(|criterion| criterion.check.is_none()) {
            Err("it has no check, so nothing could prove it done".into())
        } else if !self.paths.iter().chain(&self.model).all(is_plain) {
            Err("a path or its model holds a character that cannot be shown".into())
        } else {
            let Plan { mut steps, criteria, .. } = self.plan().checked()?;
            (self.job, self.criteria) = (steps.remove(0).trim().replace("\r\n", "\n"), criteria);
            Ok(())
        }
    }

    fn read<'a>(reader: &Reader<'a>, value: &Value<'a>) -> Option<Self> {
        let keys = [
            "name",
            "job",
            "role",
            "agent",
            "model",
            "after",
            "paths",
            "criteria",
            "checks",
            "max_cost_usd",
            "max_context_tokens",
        ];
        let [name, job, role, agent, model, after, paths, criteria, checks, cost, context] =
            reader.fields(reader.table(Some(value))?, keys);
        let criterion = |item: &Value<'a>| {
            let [text, check] = item
                .get_ref()
                .as_table()
                .map_or([Some(item), None], |table| reader.fields(table, ["text", "check"]));
            (reader.text(text), reader.text(check))
        };
        let bare = reader.texts(checks).into_iter().map(|check| (None, Some(check)));
        let criteria =
            reader.list(criteria).into_iter().map(criterion).chain(bare).map(|(text, check)| Criterion {
                id: String::new(),
                text: text.or(check.as_ref().map(|_| "Its check passes".into())).unwrap_or_default(),
                check: check.map(|check| check.replace("\r\n", "\n")),
            });
        Some(Self {
            name: reader.text(name).unwrap_or_default(),
            job: reader.text(job).unwrap_or_default(),
            role: reader.text(role).map(|role| role.to_lowercase()),
            agent: read_agent(reader, agent),
            model: reader.text(model),
            after: reader.texts(after),
            paths: reader.texts(paths),
            criteria: criteria.collect(),
            cents: cost.and_then(|value| read_cents(reader, value)),
            context_tokens: reader.number(context).map(i64::unsigned_abs),
        })
    }
}

impl Written {
    /// A key that means nothing is an error here, since it may be a limit or a dependency that would be lost.
    pub fn read(file: &Path, text: &str) -> Result<Self, Problem> {
        let (reader, table) = Reader::open(file, text)?;
        let [format, goal, parallel, cost, task, tasks] =
            reader.fields(&table, ["format", "goal", "parallel", "max_cost_usd", "task", "tasks"]);
        reader.require_known_format(format)?;
        let entries = [reader.list(task), reader.list(tasks)].concat();
        let lines: Vec<_> = entries.iter().map(|entry| reader.line(entry.span())).collect();
        let jobs: Vec<_> = entries.into_iter().filter_map(|entry| Job::read(&reader, entry)).collect();
        let (goal, parallel) = (reader.text(goal), reader.number(parallel).map(|count| count as usize));
        let cents = cost.and_then(|value| read_cents(&reader, value));
        if let Some(problem) = reader.finish().into_iter().min_by_key(|problem| problem.line) {
            return Err(problem);
        }
        let cure = "each [[task]] needs a `name`, a `job` and `checks`, and its `after` names other tasks";
        let list = if jobs.is_empty() { Err((0, "there is no [[task]]".into())) } else { List::of("", jobs) };
        let list = list.map_err(|(at, fault)| {
            Problem::error("wave", file, lines.get(at).copied().unwrap_or(1), fault, cure)
        })?;
        Ok(Self { goal, parallel, cents, list })
    }
}

fn shown(name: &str) -> String {
    clip(&one_line(&redact(name)), MAX_NAME_BYTES).into()
}
