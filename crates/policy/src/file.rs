//! The format of `policy.toml`.

use std::path::Path;

use jarvis_model::toml_reader::{Reader, Value, is_misspelling};
use jarvis_model::{Effects, Problem, SandboxRules, ToolCall};
use serde::{Deserialize, Serialize};
use toml::de::DeTable;

use crate::built_in::{self, BUILT_INS};
use crate::call::{Place, effects};
use crate::command_pattern::CommandPattern;

pub(crate) const KEYS: [&str; 7] =
    ["private", "read_only", "write_once", "commands", "relax", "mode", "sandbox"];
pub(crate) const RULE_KEYS: [&str; 8] =
    ["id", "program", "args", "verdict", "reason", "safe_path", "match", "no_match"];

/// What one `policy.toml` says.
///
/// This is cached in a format without field names, so no field may be skipped or flattened.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PolicyFile {
    pub(crate) private: Vec<String>,
    pub(crate) read_only: Vec<String>,
    pub(crate) write_once: Vec<String>,
    pub(crate) commands: Vec<CommandRule>,
    pub(crate) relax: Vec<String>,
    pub(crate) mode: Option<Mode>,
    pub sandbox: SandboxRules,
    /// The keys that weaken the guard, each with its line.
    loosening: Vec<(String, usize)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Mode {
    Enforce,
    Log,
    Off,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct CommandRule {
    pub id: String,
    pattern: CommandPattern,
    pub denies: bool,
    pub reason: String,
    pub safe_path: String,
    examples: Vec<Example>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Example {
    command: String,
    must_match: bool,
    line: usize,
}

impl PolicyFile {
    /// Returns a policy that says nothing but `write_once`.
    pub fn writing_once(paths: Vec<String>) -> Self {
        Self { write_once: paths, ..Self::default() }
    }

    /// Returns the policy in `text`, unless it has errors, and every problem found.
    pub fn parse(text: &str, file: &Path) -> (Option<PolicyFile>, Vec<Problem>) {
        let (reader, table) = match Reader::open(file, text) {
            Ok(opened) => opened,
            Err(problem) => return (None, vec![problem]),
        };
        let [private, read_only, write_once, commands, relax, mode, sandbox] = reader.fields(&table, KEYS);
        refuse_lost_keys(&reader, &table);
        let modes = [("enforce", Mode::Enforce), ("log", Mode::Log), ("off", Mode::Off)];
        let mut policy = Self {
            private: paths(&reader, private),
            read_only: paths(&reader, read_only),
            write_once: paths(&reader, write_once),
            commands: rules(&reader, commands),
            relax: reader.list(relax).into_iter().filter_map(|id| relaxed(&reader, id)).collect(),
            mode: mode.and_then(|mode| choice(&reader, mode, &modes)),
            sandbox: reader
                .table(sandbox)
                .and_then(|table| sandbox_rules(&reader, table))
                .unwrap_or_default(),
            loosening: Vec::new(),
        };
        let loosening = [
            ("relax", relax.filter(|_| !policy.relax.is_empty())),
            ("sandbox", sandbox.filter(|_| policy.sandbox.opens_anything())),
            ("mode", mode.filter(|_| policy.mode != Some(Mode::Enforce))),
        ];
        policy.loosening.extend(
            loosening.iter().filter_map(|&(key, value)| Some((key.into(), reader.line(value?.span())))),
        );
        let mut problems = reader.finish();
        problems.sort_by_key(|problem| problem.line);
        ((!problems.iter().any(Problem::is_error)).then_some(policy), problems)
    }

    /// Returns the IDs of the command rules.
    pub fn rule_ids(&self) -> Vec<&str> {
        self.commands.iter().map(|rule| rule.id.as_str()).collect()
    }

    /// Returns the problems that take more than reading: examples that fail, and a repository that loosens.
    pub fn check(&self, origin: &Path, from_repository: bool, place: &Place) -> Vec<Problem> {
        let loosening = self.loosening.iter().filter(|_| from_repository).map(|(key, line)| {
            let message = format!("`{key}` is ignored, because a repository's policy can only tighten");
            Problem::warning(
                "policy-loosens",
                origin,
                *line,
                message,
                "remove it, or set it in a policy.toml in your base",
            )
        });
        let mut problems: Vec<_> = loosening.collect();
        for rule in &self.commands {
            for Example { command, must_match, line } in &rule.examples {
                let effects = effects(&ToolCall::Shell { command: command.clone(), folder: None }, place);
                let id = &rule.id;
                let (message, cure) = match (&effects.unclear, rule.matches(&effects), must_match) {
                    (Some(why), ..) => {
                        (format!("the example `{command}` cannot be followed: {why}"), "correct the example")
                    }
                    (None, false, true) => (
                        format!("{id} does not match `{command}`"),
                        "widen `program` or `args`, or correct the example",
                    ),
                    (None, true, false) => (
                        format!("{id} matches `{command}`, and must not"),
                        "narrow `program` or `args`, or correct the example",
                    ),
                    (None, true, true) | (None, false, false) => continue,
                };
                problems.push(Problem::error("policy-example", origin, *line, message, cure));
            }
        }
        problems.sort_by_key(|problem| problem.line);
        problems
    }
}

/// A slip in the name or the place of a key would switch its protection off, so it is an error and no mere warning.
fn refuse_lost_keys(reader: &Reader, table: &DeTable) {
    let meant = |key: &str| KEYS[..4].iter().find(|known| is_misspelling(&key.replace('-', "_"), known));
    for (key, value) in
        table.iter().filter(|(key, _)| !KEYS.contains(&&*key.get_ref().to_lowercase().replace('-', "_")))
    {
        let mut inner = value.get_ref().as_table().into_iter().flatten().map(|(key, _)| key);
        if let Some(known) = meant(key.get_ref()).or_else(|| inner.find_map(|key| meant(key.get_ref()))) {
            let message = format!("`{known}` is misspelt or misplaced, and would protect nothing");
            reader.reject(value, message, format!("write `{known}`, outside any table"));
        }
    }
}

fn sandbox_rules<'a>(reader: &Reader<'a>, table: &DeTable<'a>) -> Option<SandboxRules> {
    refuse_strays(reader, table, "`[sandbox]`", "move it above `[sandbox]`")?;
    Some(SandboxRules::read(reader, table))
}

/// TOML gives a key to the table above it, so a path listed after one would silently protect nothing.
fn refuse_strays(reader: &Reader, table: &DeTable, place: &str, cure: &str) -> Option<()> {
    let mut keys = table.iter().map(|(key, value)| (key.get_ref().to_lowercase().replace('-', "_"), value));
    let Some((key, value)) = keys.find(|(key, _)| KEYS.contains(&key.as_str())) else { return Some(()) };
    reader.reject(value, format!("`{key}` is inside {place}"), cure);
    None
}

impl CommandRule {
    pub fn matches(&self, effects: &Effects) -> bool {
        effects.runs.iter().any(|run| self.pattern.occurs_in(run))
    }
}

/// Returns an entry with `$HOME` spelled as `~`.
pub(crate) fn with_tilde(entry: &str) -> String {
    let rest = entry.strip_prefix("$HOME").or_else(|| entry.strip_prefix("${HOME}"));
    match rest.filter(|rest| rest.is_empty() || rest.starts_with(std::path::is_separator)) {
        Some(rest) => format!("~{rest}"),
        None => entry.into(),
    }
}

fn paths<'a>(reader: &Reader<'a>, list: Option<&Value<'a>>) -> Vec<String> {
    let path = |item: &Value| {
        let Some(path) = item.get_ref().as_str().map(str::trim).filter(|path| !path.is_empty()) else {
            reader.reject(item, "this is not a path", "list paths in quotes, as in [\"~/private\"]");
            return None;
        };
        if with_tilde(path).contains('$') {
            let message = format!("`{path}` is taken as written, since only a leading `$HOME` is expanded");
            reader.warn("policy-variable", item.span(), message, "write the path out");
        }
        Some(path.into())
    };
    reader.list(list).into_iter().filter_map(path).collect()
}

fn rules<'a>(reader: &Reader<'a>, list: Option<&Value<'a>>) -> Vec<CommandRule> {
    let mut rules: Vec<CommandRule> = Vec::new();
    for item in reader.list(list) {
        let Some(rule) = rule(reader, item) else { continue };
        if built_in::find(&rule.id).is_some()
            || rules.iter().any(|earlier| earlier.id.eq_ignore_ascii_case(&rule.id))
        {
            reader.reject(
                item,
                format!("the ID `{}` is already taken", rule.id),
                "give this rule another `id`",
            );
        }
        rules.push(rule);
    }
    rules
}

fn rule<'a>(reader: &Reader<'a>, item: &Value<'a>) -> Option<CommandRule> {
    let Some(table) = item.get_ref().as_table() else {
        reader.reject(
            item,
            "this is not a command rule",
            "start each rule with a line `[[commands]]`, then its keys",
        );
        return None;
    };
    refuse_strays(reader, table, "a command rule", "move it above the first `[[commands]]`")?;
    let [id, program, args, verdict, reason, safe_path, matching, others] = reader.fields(table, RULE_KEYS);
    let required = |value: Option<&Value>, key: &str, sample: &str| {
        let is_blank = |value: &Value| value.get_ref().as_str().is_some_and(|text| text.trim().is_empty());
        let is_empty =
            |value: &Value| value.get_ref().as_array().is_some_and(|items| items.iter().all(is_blank));
        if value.is_none_or(|value| is_blank(value) || is_empty(value)) {
            reader.reject(
                value.unwrap_or(item),
                format!("this rule has no `{key}`"),
                format!("add a line such as {key} = \"{sample}\""),
            );
        }
    };
    required(id, "id", "no-publish");
    required(program, "program", "npm");
    if verdict.is_none() {
        required(verdict, "verdict", "deny");
    }
    let name = reader.text(id);
    if let (Some(id), true) = (id, name.as_ref().is_some_and(|name| name.contains(char::is_whitespace))) {
        reader.reject(id, "an ID cannot hold a space", "join the words with `-`");
    }
    let programs = reader.texts(program);
    if let (Some(program), true) =
        (program, programs.len() > 1 && programs.iter().any(|name| name.contains(' ')))
    {
        reader.reject(program, "a list of programs cannot hold arguments", "put the arguments in `args`");
    }
    let arguments: Vec<_> = reader.list(args).into_iter().filter_map(|word| argument(reader, word)).collect();
    let denies = verdict.and_then(|verdict| choice(reader, verdict, &[("deny", true), ("ask", false)]));
    let (reason, safe_path) = (reader.text(reason), reader.text(safe_path));
    let examples = [(matching, true), (others, false)].into_iter().flat_map(|(list, must_match)| {
        reader.list(list).into_iter().filter_map(move |item| {
            Some(Example { command: reader.text(Some(item))?, must_match, line: reader.line(item.span()) })
        })
    });
    let examples = examples.collect();
    let mut pattern = CommandPattern::of_line(&programs.join("|"))?;
    arguments.iter().for_each(|word| pattern.push(word));
    let spelled = [programs.join("|")].into_iter().chain(arguments).collect::<Vec<_>>().join(" ");
    Some(CommandRule {
        id: name?,
        pattern,
        denies: denies?,
        reason: reason.unwrap_or_else(|| format!("the policy has a rule against `{spelled}`")),
        safe_path: safe_path.unwrap_or_else(|| "ask the user how to go on".into()),
        examples,
    })
}

/// A number, as in `chmod 777`, is easily left without quotes.
fn argument(reader: &Reader, word: &Value) -> Option<String> {
    match word.get_ref().as_integer().filter(|number| number.radix() == 10) {
        Some(number) => Some(number.as_str().into()),
        None => reader.text(Some(word)),
    }
}

fn relaxed(reader: &Reader, item: &Value) -> Option<String> {
    let written = reader.text(Some(item))?;
    let (message, cure) = match built_in::find(&written.replace('_', "-")) {
        Some(rule) if !rule.is_fixed => return Some(rule.id.into()),
        Some(rule) => (format!("`{}` cannot be relaxed", rule.id), "remove it from the list".into()),
        None => {
            let ids: Vec<_> = BUILT_INS.iter().filter(|rule| !rule.is_fixed).map(|rule| rule.id).collect();
            let cure = match ids.iter().find(|id| is_misspelling(&written, id)) {
                Some(meant) => format!("write `{meant}`, if that is what you meant"),
                None => format!("remove it, or use one of: {}", ids.join(", ")),
            };
            (format!("`{written}` is not a built-in rule"), cure)
        }
    };
    reader.warn("policy-relax", item.span(), message, cure);
    None
}

fn choice<T: Copy>(reader: &Reader, value: &Value, choices: &[(&str, T)]) -> Option<T> {
    let written = value.get_ref().as_str().unwrap_or_default().trim();
    let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(written));
    if chosen.is_none() {
        let names: Vec<_> = choices.iter().map(|(name, _)| format!("\"{name}\"")).collect();
        let what = if written.is_empty() { "this".into() } else { format!("`{written}`") };
        reader.reject(
            value,
            format!("{what} is not one of the choices"),
            format!("write {}", names.join(" or ")),
        );
    }
    chosen.map(|(_, chosen)| *chosen)
}
