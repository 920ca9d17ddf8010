//! The hooks in a settings file. All three agents use `{"hooks": {EVENT: [{"hooks": [HANDLER]}]}}`.

use jarvis_model::Agent;
use serde_json::{Value, json};

use super::Site;
use crate::edit::json::Step::{self, Index, Key};
use crate::edit::json::{Empties, Json, pointer};
use crate::{ConnectError, HookCommand};

const HOOKS: Step = Key("hooks");

/// A settings file whose hooks have a valid shape.
#[derive(Clone)]
pub struct Settings {
    agent: Agent,
    json: Json,
    entries: Vec<Entry>,
}

/// One handler of one event.
#[derive(Clone)]
pub struct Entry {
    pub event: String,
    pub group: usize,
    pub index: usize,
    pub handler: Value,
    /// What the handler runs, if it is Jarvis's.
    pub hook: Option<HookCommand>,
    /// Whether the group has a matcher that lets only some calls through.
    pub narrowed: bool,
    alone: bool,
}

impl Settings {
    pub fn parse(site: &Site, text: Option<&str>) -> Result<Self, ConnectError> {
        Self::of(site.agent, Json::parse(&site.file, text, site.dialect().syntax)?)
    }

    pub fn json(&self) -> &Json {
        &self.json
    }

    pub fn text(&self) -> &str {
        self.json.text()
    }

    pub fn ours(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.hook.is_some())
    }

    pub fn others(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.hook.is_none())
    }

    /// Returns the settings with exactly one current entry for each event, in an older one's place if any.
    pub fn connected(
        &self,
        site: &Site,
        hook: &HookCommand,
        empties: &mut Empties,
    ) -> Result<Self, ConnectError> {
        let events = site.dialect().events;
        let first_usable =
            |event: &str| self.ours().find(|entry| entry.event == event && (entry.alone || !entry.narrowed));
        let stays = |entry: &Entry| {
            events.contains(&entry.event.as_str())
                && first_usable(&entry.event).is_some_and(|first| std::ptr::eq(first, entry))
        };
        let pruned = self.without(|entry| !stays(entry), empties)?;
        let mut json = pruned.json.clone();
        for &event in events {
            let handler = site.handler(hook, event)?;
            let group = json!({"hooks": [handler]});
            match pruned.ours().find(|entry| entry.event == event) {
                Some(entry) if entry.narrowed => json.replace(&entry.path()[..3], &group)?,
                Some(entry) if entry.handler != handler => json.replace(&entry.path(), &handler)?,
                Some(_) => {}
                None if json.value()["hooks"].get(event).is_some() => {
                    json.append(&[HOOKS, Key(event)], None, &group, empties)?
                }
                None if json.value().get("hooks").is_some() => {
                    json.append(&[HOOKS], Some(event), &json!([group]), empties)?
                }
                None => json.append(&[], Some("hooks"), &json!({event: [group]}), empties)?,
            }
        }
        Self::of(self.agent, json)
    }

    pub fn disconnected(&self, empties: &Empties) -> Result<Self, ConnectError> {
        self.without(|_| true, empties)
    }

    /// Removes some of Jarvis's entries, and the containers that were there only for them.
    fn without(&self, goes: impl Fn(&Entry) -> bool, empties: &Empties) -> Result<Self, ConnectError> {
        let mut json = self.json.clone();
        // Going backwards keeps the positions of the remaining entries true.
        for entry in self.ours().rev().filter(|entry| goes(entry)) {
            let path = entry.path();
            json.remove(&path, empties)?;
            if json.value()["hooks"][&entry.event][entry.group]["hooks"] == json!([]) {
                json.remove(&path[..3], empties)?;
            }
            for container in [&path[..2], &path[..1]] {
                if json.is_hollow(container) && !empties.contains_key(&pointer(container)) {
                    json.remove(container, empties)?;
                }
            }
        }
        Self::of(self.agent, json)
    }

    fn of(agent: Agent, json: Json) -> Result<Self, ConnectError> {
        let mut entries = Vec::new();
        let events = json
            .value()
            .get("hooks")
            .map(|hooks| hooks.as_object().ok_or_else(|| json.refuse(&[HOOKS], "`hooks` must be an object")));
        for (event, groups) in events.transpose()?.into_iter().flatten() {
            let Some(groups) = groups.as_array() else {
                // Agents keep a few switches beside the events, and those start with a small letter.
                if event.starts_with(char::is_uppercase) {
                    return Err(
                        json.refuse(&[HOOKS, Key(event)], &format!("`hooks.{event}` must be an array"))
                    );
                }
                continue;
            };
            for (group, members) in groups.iter().enumerate() {
                let handlers = members["hooks"].as_array().map_or(&[][..], Vec::as_slice);
                entries.extend(handlers.iter().enumerate().map(|(index, handler)| Entry {
                    event: event.clone(),
                    group,
                    index,
                    handler: handler.clone(),
                    hook: handler["command"].as_str().and_then(|line| HookCommand::recognise(agent, line)),
                    narrowed:
                        members["matcher"].as_str().is_some_and(|matcher| !["", "*"].contains(&matcher)),
                    alone: handlers.len() == 1,
                }));
            }
        }
        Ok(Self { agent, json, entries })
    }
}

impl Entry {
    fn path(&self) -> [Step<'_>; 5] {
        [HOOKS, Key(&self.event), Index(self.group), HOOKS, Index(self.index)]
    }
}

impl Site<'_> {
    /// Returns the handler that Jarvis writes for an event.
    pub(super) fn handler(&self, hook: &HookCommand, event: &str) -> Result<Value, ConnectError> {
        Ok((self.dialect().handler)(event, hook.line(self.agent, event, self.root.is_some())?))
    }
}
