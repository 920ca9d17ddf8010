//! The commands that a model may propose, and the check of a proposal against a command's schema.

use jarvis_assistant::{Step, StepStatus};
use jarvis_model::text::{clip, one_line};
use jarvis_model::{ActOutcome, Happening, Manifest, ToolCall, redact};
use jarvis_providers::Tool;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use crate::acting::{Errand, Need};
use crate::commands::*;
use crate::table::summary;
use crate::{App, AppError, Command, Dialogue, MANIFESTS, Reach, Sighting, View, shell_line};

const WORK_RULE: &str = "assistant-work";
const MAX_REPORT_BYTES: usize = 600;

/// A command of the table that the assistant may run.
pub(crate) trait Offered: Command {
    /// What people say when they want it.
    const CUES: &'static str;
    /// The only inputs that a model may give, if it may not give all.
    const FIELDS: Option<&'static [&'static str]> = None;
    /// Whether its errors quote a page, a window or the like.
    const QUOTES_OTHERS: bool = false;
    /// Whether it puts its own questions to the person.
    const ASKS: bool = false;

    /// Sets the inputs that are not the model's to choose.
    fn fit(&mut self) {}

    fn need(&self) -> Need {
        let reason = "the assistant has no grant to start or change work here".into();
        if self.only_shows() { Need::Nothing } else { Need::Grant { rule: WORK_RULE, over: None, reason } }
    }

    fn sight(view: &Self::View, _app: &App) -> Sighting {
        view.sighting()
    }
}

pub(crate) struct Offer {
    pub manifest: Manifest,
    pub cues: &'static str,
    tool: fn() -> Tool,
    check: fn(&Value) -> Result<String, String>,
    parse: fn(&[String]) -> Result<Value, String>,
    run: fn(&Value, &Errand, &App, &dyn Dialogue) -> (Step, Sighting),
}

macro_rules! offers {
    ($($command:ident),*) => {
        &[$(Offer {
            manifest: $command::MANIFEST,
            cues: $command::CUES,
            tool: tool::<$command>,
            check: |input| shell_line(&read::<$command>(input)?).map_err(|error| error.to_string()),
            parse: parse::<$command>,
            run: run::<$command>,
        }),*]
    };
}

pub(super) const OFFERS: &[Offer] = offers![
    Brief,
    TaskList,
    TaskShow,
    Search,
    DiskFind,
    DiskRead,
    DiskWrite,
    DiskMove,
    DiskTrash,
    AppOpen,
    AppLaunch,
    WindowList,
    WindowFocus,
    WindowMove,
    WindowClose,
    WindowType,
    WindowScreenshot,
    BrowserOpen,
    BrowserRead,
    BrowserClick,
    BrowserFill,
    BrowserScreenshot,
    PrinterStatus,
    PrinterPrint,
    PrinterCancel,
    TaskNew,
    TaskPlan,
    TaskRevise,
    TaskRun,
    TaskCancel,
    TaskDiff,
    TaskLogs,
    Verify,
    RunInSandbox,
    QueueRun,
    QueueList,
    QueueLogs,
    QueueCancel,
    CostReport,
    Remember,
    Forget,
    MissionNew,
    MissionList,
    MissionShow,
    MissionRun,
    MissionPause,
    MissionResume,
    MissionCancel
];

/// Returns the offer with a command's or a tool's name, or why there is none.
pub(crate) fn offer(name: &str) -> Result<&'static Offer, String> {
    let name = name.trim().replace('_', " ");
    OFFERS.iter().find(|offer| offer.manifest.name == name).ok_or_else(|| {
        match MANIFESTS.iter().any(|manifest| manifest.name == name) {
            true => format!("`jarvis {name}` is not on offer to the assistant: only a person runs it"),
            false => format!("there is no command `{}`", clip(&one_line(&name), 60)),
        }
    })
}

impl Offer {
    /// Returns the offer and the input that a line of a terminal stands for, with or without `jarvis`.
    pub fn of_line(line: &str) -> Result<(&'static Self, Value), String> {
        let words = shlex::split(line).ok_or("a quote is not closed")?;
        let words = words.strip_prefix(&["jarvis".to_owned()]).unwrap_or(&words);
        let named = |count: usize| {
            Ok::<_, String>((offer(&words.iter().take(count).cloned().collect::<Vec<_>>().join(" "))?, count))
        };
        let (offer, count) =
            match words.first().is_some_and(|first| MANIFESTS.iter().any(|own| own.name == first)) {
                true => named(1)?,
                false => named(2)?,
            };
        Ok((offer, (offer.parse)(&words[count..])?))
    }

    pub fn tool(&self) -> Tool {
        (self.tool)()
    }

    /// Returns the line that does the same in a terminal, or what is wrong with the input.
    pub fn check(&self, input: &Value) -> Result<String, String> {
        (self.check)(input)
    }

    /// Runs it through the gate. The step's report is what the ledger then holds.
    pub fn run(&self, input: &Value, errand: &Errand, app: &App, person: &dyn Dialogue) -> (Step, Sighting) {
        (self.run)(input, errand, app, person)
    }
}

fn definition<C: Offered>() -> clap::Command {
    C::augment_args(clap::Command::new("jarvis").no_binary_name(true))
}

fn takes<C: Offered>(field: &str) -> bool {
    C::FIELDS.is_none_or(|fields| fields.contains(&field))
}

fn required<C: Offered>() -> Vec<String> {
    let definition = definition::<C>();
    definition
        .get_arguments()
        .filter(|own| own.is_required_set())
        .map(|own| own.get_id().to_string())
        .collect()
}

fn properties<C: Offered>() -> Map<String, Value> {
    let generator =
        SchemaSettings::default().with(|settings| settings.inline_subschemas = true).into_generator();
    let mut schema = generator.into_root_schema_for::<C>().to_value();
    let mut properties = schema["properties"].as_object_mut().map(std::mem::take).unwrap_or_default();
    properties.retain(|field, _| takes::<C>(field));
    for property in properties.values_mut().filter_map(Value::as_object_mut) {
        property.retain(|key, _| !["default", "format", "minimum"].contains(&key.as_str()));
        // Small models, and some servers, stumble over "a string or null".
        if let Some(Value::Array(kinds)) = property.get("type").cloned() {
            property.insert("type".into(), kinds.first().cloned().unwrap_or_default());
        }
    }
    properties
}

fn tool<C: Offered>() -> Tool {
    Tool {
        name: C::MANIFEST.name.replace(' ', "_"),
        description: definition::<C>().get_about().map(ToString::to_string).unwrap_or_default(),
        schema: json!({"type": "object", "properties": properties::<C>(), "required": required::<C>()}),
    }
}

fn read<C: Offered>(input: &Value) -> Result<C, String> {
    let mut given = input.as_object().ok_or("the input is not a JSON object")?.clone();
    given.retain(|_, value| !value.is_null());
    let known = properties::<C>();
    if let Some(field) = given.keys().find(|field| !known.contains_key(*field)) {
        let fields = Vec::from_iter(known.keys().map(String::as_str)).join(", ");
        return Err(format!("it takes no `{}` here, only: {fields}", clip(&one_line(field), 60)));
    }
    let is_absent = |field: &String| given.get(field).is_none_or(|value| *value == json!([]));
    if let Some(field) = required::<C>().into_iter().find(is_absent) {
        return Err(format!("`{field}` is missing"));
    }
    let mut command: C = serde_json::from_value(given.into()).map_err(|error| error.to_string())?;
    command.fit();
    Ok(command)
}

fn parse<C: Offered>(words: &[String]) -> Result<Value, String> {
    let command =
        definition::<C>().try_get_matches_from(words).and_then(|matches| C::from_arg_matches(&matches));
    let complaint = |error: clap::Error| {
        one_line(
            error.render().to_string().trim_start_matches("error: ").split("\n\n").next().unwrap_or_default(),
        )
    };
    let mut input = serde_json::to_value(command.map_err(complaint)?).unwrap_or_default();
    if let Some(fields) = input.as_object_mut() {
        fields.retain(|_, value| ![Value::Null, json!(false), json!([])].contains(value));
    }
    Ok(input)
}

fn run<C: Offered>(input: &Value, errand: &Errand, app: &App, person: &dyn Dialogue) -> (Step, Sighting) {
    let mut step = Step::invalid(C::MANIFEST.name, "");
    let mut command = match read::<C>(input) {
        Ok(command) => command,
        Err(fault) => {
            return (
                Step::invalid(C::MANIFEST.name, &clip(&redact(&fault), MAX_REPORT_BYTES)),
                Sighting::default(),
            );
        }
    };
    step.only_shows = command.only_shows();
    let reach = command.reach(app).transpose().unwrap_or_else(|| usual_reach(&command, app));
    let result = reach.and_then(|reach| {
        step.line = clip(&one_line(&redact(&reach.line)), MAX_REPORT_BYTES).into();
        let dialogue: &dyn Dialogue = if C::ASKS { person } else { &Unattended(person) };
        errand.perform(command, &reach, app, [person, dialogue], |view| C::sight(view, app))
    });
    let unrecorded =
        || (StepStatus::Unrecorded, "it ran, and the ledger has no record of its end".to_owned());
    (step.status, step.report) = match (app.recorded_act(&errand.key), &result) {
        (Some((outcome, observed)), _) => {
            step.entry = Some(errand.key.clone());
            (outcome.into(), observed)
        }
        (None, Ok(_)) => unrecorded(),
        (None, Err(error @ AppError::Waits { id, .. })) => {
            step.approval = Some(id.to_string());
            (StepStatus::Waits, error.with_hint())
        }
        (None, Err(error @ AppError::Refused { .. })) => (StepStatus::Refused, error.to_string()),
        (None, Err(AppError::Halted)) => (StepStatus::Stopped, "it was stopped before it began".into()),
        (None, Err(error)) => (StepStatus::Failed, error.with_hint()),
    };
    step.report = clip(&one_line(&redact(&step.report)), MAX_REPORT_BYTES).into();
    let of_error = Sighting {
        is_untrusted: C::QUOTES_OTHERS && step.status == StepStatus::Failed,
        ..Sighting::default()
    };
    (step, result.map_or(of_error, |(_, sighting)| sighting))
}

/// A command that is not of the body is judged as the line that an agent would type.
fn usual_reach<C: Offered>(command: &C, app: &App) -> Result<Reach, AppError> {
    let whole = shell_line(command)?;
    // The hook denies a coding agent what is for the assistant alone.
    let call = ToolCall::Shell { command: whole.clone(), folder: None };
    let is_judged = C::MANIFEST.audience == jarvis_model::Audience::Agents;
    let effects = if is_judged { app.effects(&call, &app.world.folder) } else { Default::default() };
    let input = serde_json::to_value(command).unwrap_or_default();
    let has_text = ["text", "feedback", "steps"].iter().any(|field| !input[field].is_null());
    let (line, detail) = if has_text { (summary(command), whole) } else { (whole, String::new()) };
    Ok(Reach { line, detail, effects, need: command.need(), place: None })
}

impl App<'_> {
    /// Returns what the ledger has of an errand.
    pub(crate) fn recorded_act(&self, key: &str) -> Option<(ActOutcome, String)> {
        match self.store.entry(key, self.now()).ok()??.happening {
            Happening::Act { outcome, observed, .. } => Some((outcome, observed)),
            _ => None,
        }
    }
}

/// The dialogue of a command that a model proposed. Neither a click nor `--yes` agrees to anything for it.
struct Unattended<'a>(&'a dyn Dialogue);

impl Dialogue for Unattended<'_> {
    fn progress(&self, message: &str) {
        self.0.progress(message);
    }

    fn has_worker(&self) -> bool {
        self.0.has_worker()
    }
}

#[cfg(test)]
mod tests {
    use jarvis_model::Audience;

    use super::*;

    #[test]
    fn nothing_that_only_a_person_may_do_is_on_offer() {
        for offer in OFFERS {
            let (manifest, schema) = (offer.manifest, offer.tool().schema);
            assert_ne!(manifest.audience, Audience::PersonOnly, "{}", manifest.name);
            for option in manifest.person_only_options {
                assert!(
                    schema["properties"][option.trim_start_matches('-')].is_null(),
                    "{} {option}",
                    manifest.name
                );
            }
        }
        let of_the_body = MANIFESTS.iter().filter(|manifest| manifest.audience == Audience::Assistant);
        assert_eq!(Vec::from_iter(of_the_body.filter_map(|manifest| offer(manifest.name).err())), [""; 0]);
    }

    #[test]
    fn a_proposal_must_fit_its_schema() {
        let check =
            |name, input| offer(name).and_then(|offer| offer.check(&input)).unwrap_or_else(|fault| fault);
        assert_eq!(check("task_show", json!({"id": 3})), "jarvis task show 3");
        assert_eq!(check("brief", json!({"since": null})), "jarvis brief --peek");
        assert_eq!(check("task_diff", json!({})), "`id` is missing");
        assert_eq!(check("sandbox", json!({"command": []})), "`command` is missing");
        assert_eq!(check("task_show", json!({"id": "x"})), "invalid type: string \"x\", expected i64");
        assert_eq!(check("task_show", json!("{\"id\":")), "the input is not a JSON object");
        assert_eq!(check("brief", json!({"to": "x.md"})), "it takes no `to` here, only: project, since");
        assert_eq!(
            check("sandbox", json!({"backend": "none"})),
            "it takes no `backend` here, only: timeout, command"
        );
        assert_eq!(
            check("approve", json!({})),
            "`jarvis approve` is not on offer to the assistant: only a person runs it"
        );
        assert_eq!(check("disk_wipe", json!({})), "there is no command `disk wipe`");
    }

    #[test]
    fn a_typed_line_gives_the_same_input() {
        let read = |line| Offer::of_line(line).map(|(offer, input)| (offer.manifest.name, input));
        assert_eq!(read("jarvis disk move a 'b c'"), Ok(("disk move", json!({"from": "a", "to": "b c"}))));
        assert_eq!(read("sandbox -- make"), Ok(("sandbox", json!({"command": ["make"]}))));
        assert_eq!(read(""), Err("there is no command ``".into()));
    }
}
