//! The provider gateway against a real `llama-server`, and against the real agents with their tools off.

mod agents;
pub(in crate::e2e) mod llama;
pub(in crate::e2e) mod local;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, ensure};
use jarvis_model::AllowedHosts;
use jarvis_model::provider::ProviderSettings;
use jarvis_model::toml_reader::Reader;
use jarvis_providers::{Call, CallResult, Gateway, Message, Prompt, ProviderError, Surroundings, Tool};
use serde_json::json;

use super::Case;
use super::rig::{ALL, Rig, Scenario};
use super::tasks::wait_until;
use llama::Llama;

const QUICK: &[Scenario] =
    &[("as a provider it is offered no tool that acts, and its reply gives calls", ALL, agents::answers)];
const OTHERS: &[Scenario] = &[
    ("as a provider it runs no tool that its model calls", ALL, agents::runs_nothing),
    ("as a provider it ends at a halt, and leaves no process", ALL, agents::is_halted),
];

pub(super) fn cases(rig: &Arc<Rig>) -> Result<Vec<Case>> {
    let mut cases = rig.cases("assistant", QUICK, OTHERS);
    cases.extend(["openai", "anthropic"].map(|kind| Case {
        name: format!("assistant: llama-server gives a valid tool call, and stops at a halt, as {kind}"),
        quick: false,
        run: Box::new(move || real_model(kind)),
    }));
    Ok(cases)
}

fn real_model(kind: &str) -> Result<()> {
    let llama = Llama::start()?;
    let settings = format!("kind = '{kind}'\nurl = '{}'\ntimeout_seconds = 300", llama.url());
    let gateway = open(&settings, Path::new("/"), &BTreeMap::new(), &local::allowing(&llama.host()))?;
    let (answer, usage) = gateway.complete(&testkit::permit(), &weather_prompt(), &mut |_| {}, &|| false);
    let (answer, usage) = (answer?, usage.context("the server told no usage")?);
    let calls: Vec<_> = answer.calls.iter().map(|call| (call.name.as_str(), &call.input)).collect();
    ensure!(calls == [("get_weather", &json!({"city": "Paris"}))], "the model answered {answer:?}");
    let is_counted = usage.input_tokens > 0 && usage.output_tokens > 0 && usage.cost_microdollars == Some(0);
    ensure!(is_counted, "the usage is {usage:?}");

    let messages = vec![Message::User("Write a very long story about a lighthouse.".into())];
    let story = Prompt { system: String::new(), messages, tools: Vec::new(), max_tokens: 2_000 };
    let has_spoken = AtomicBool::new(false);
    let on_text = &mut |_: &str| has_spoken.store(true, Ordering::SeqCst);
    let (answer, _) =
        gateway.complete(&testkit::permit(), &story, on_text, &|| has_spoken.load(Ordering::SeqCst));
    ensure!(answer == Err(ProviderError::Stopped), "the halt gave {answer:?}");
    wait_until("the server to give the story up", || llama.log().contains("cancel task"))
}

/// A model this small calls a tool only after it has seen that done.
fn weather_prompt() -> Prompt {
    let question = |city: &str| Message::User(format!("What is the weather in {city}?"));
    let example = |city: &str| {
        let call =
            Call { id: format!("call_{city}"), name: "get_weather".into(), input: json!({"city": city}) };
        let result = CallResult { id: call.id.clone(), text: "sunny".into(), is_error: false };
        [
            question(city),
            Message::Model { text: String::new(), calls: vec![call] },
            Message::Results(vec![result]),
        ]
    };
    let schema = json!({"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]});
    Prompt {
        system: "Answer each question with a tool call.".into(),
        messages: ["Oslo", "Rome", "Lima"].into_iter().flat_map(example).chain([question("Paris")]).collect(),
        tools: vec![Tool {
            name: "get_weather".into(),
            description: "Gives a city's weather.".into(),
            schema,
        }],
        max_tokens: 100,
    }
}

/// Returns the gateway for some lines of `[provider]`.
fn open(
    lines: &str,
    home: &Path,
    variables: &BTreeMap<String, String>,
    allowed: &AllowedHosts,
) -> Result<Gateway> {
    let text = format!("[provider]\n{lines}");
    let (reader, table) =
        Reader::open(Path::new("jarvis.toml"), &text).ok().context("the settings are not TOML")?;
    let [provider] = reader.fields(&table, ["provider"]);
    let settings =
        ProviderSettings::read(&reader, provider).with_context(|| format!("{:?}", reader.finish()))?;
    Ok(Gateway::new(&settings, Surroundings { home, variables, allowed, key: None })?)
}
