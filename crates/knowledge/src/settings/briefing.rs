//! The settings that say what a briefing reads, and where it can go.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jarvis_model::toml_reader::{Reader, Value};
use jarvis_model::{Destination, Secret, Slot, Webhook, WebhookForm};
use jarvis_sys::path::expand;

use super::read_ceiling;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BriefSettings {
    pub vaults: Vec<PathBuf>,
    /// River's database, if it is not in its usual place.
    pub river: Option<PathBuf>,
    pub todo_commands: Vec<String>,
    /// The most that a model is handed.
    pub cap_bytes: usize,
    /// The destinations that are told of what waits.
    pub announce: Vec<String>,
    /// By their names, in lower case.
    pub destinations: BTreeMap<String, Destination>,
    /// When `jarvis serve` sends a briefing to each of them.
    pub schedule: BTreeMap<String, Vec<Slot>>,
}

impl Default for BriefSettings {
    fn default() -> Self {
        Self {
            vaults: Vec::new(),
            river: None,
            todo_commands: Vec::new(),
            cap_bytes: 16 << 10,
            announce: Vec::new(),
            destinations: BTreeMap::new(),
            schedule: BTreeMap::new(),
        }
    }
}

impl BriefSettings {
    pub(super) fn read<'a>(reader: &Reader<'a>, values: [Option<&Value<'a>>; 6], home: &Path) -> Self {
        let [vaults, river, commands, cap, announce, destinations] = values;
        let path = |text: String| expand(&text, home, home);
        let (mut named, mut schedule) = (BTreeMap::new(), BTreeMap::new());
        for (name, value) in reader.table(destinations).into_iter().flatten() {
            let (name, mut slots) = (name.get_ref().to_lowercase(), Vec::new());
            named.extend(destination(reader, value, home, &mut slots).map(|found| (name.clone(), found)));
            schedule.extend((!slots.is_empty()).then_some((name, slots)));
        }
        Self {
            vaults: reader.texts(vaults).into_iter().map(path).collect(),
            river: reader.text(river).map(path),
            todo_commands: reader.texts(commands),
            cap_bytes: read_ceiling(reader, cap).unwrap_or(Self::default().cap_bytes),
            announce: reader.texts(announce),
            destinations: named,
            schedule,
        }
    }
}

fn destination<'a>(
    reader: &Reader<'a>,
    value: &Value<'a>,
    home: &Path,
    slots: &mut Vec<Slot>,
) -> Option<Destination> {
    let keys =
        ["kind", "path", "url", "url_variable", "url_command", "token_variable", "token_command", "at"];
    let [kind, path, url, url_variable, url_command, token_variable, token_command, at] =
        reader.fields(reader.table(Some(value))?, keys);
    for written in reader.list(at) {
        match written.get_ref().as_str().and_then(Slot::parse) {
            Some(slot) => slots.push(slot),
            None => reader.reject(
                written,
                "this is no time of day",
                "write it as in \"07:30\" or \"mon-fri 07:30\"",
            ),
        }
    }
    let lacks = |what: &str, cure: &str| {
        reader.reject(kind.unwrap_or(value), format!("this destination has no {what}"), cure);
        None
    };
    let secret = |variable, command| {
        reader.text(variable).map(Secret::Variable).or_else(|| reader.text(command).map(Secret::Command))
    };
    let name = reader.text(kind).unwrap_or_default().to_lowercase();
    match (name.as_str(), WebhookForm::from_name(&name)) {
        ("desktop", _) => Some(Destination::Desktop),
        ("file", _) => match reader.text(path) {
            Some(path) => Some(Destination::File(expand(&path, home, home))),
            None => lacks("path", "add path = \"~/briefings.md\""),
        },
        (_, Some(form)) => {
            if let Some(url) = url.filter(|_| form == WebhookForm::Slack) {
                let message = "Slack's URL is a secret, and this file is kept in git".into();
                reader.warn(
                    "secret",
                    url.span(),
                    message,
                    "name its source, with url_variable or url_command",
                );
            }
            match secret(url_variable, url_command).or_else(|| reader.text(url).map(Secret::Given)) {
                Some(url) => Some(Destination::Webhook(Webhook {
                    form,
                    url,
                    token: secret(token_variable, token_command),
                })),
                None => lacks("URL", "add url, url_variable or url_command"),
            }
        }
        (_, None) => lacks("known kind", "write kind = \"slack\", \"ntfy\", \"file\" or \"desktop\""),
    }
}
