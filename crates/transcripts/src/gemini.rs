//! Gemini CLI's log: one object with `messages`, or a header, messages and patches on a line each.

use std::path::Path;

use crate::Tokens;
use crate::facts::{Call, Event, Gatherer, Key, Place, milliseconds};
use crate::json::{Json, Parsed, Quoted, word};
use crate::tools::{Arguments, result_tokens};

/// The header's fields and a message's, since a line may be either.
#[derive(Default)]
struct Entry<'a> {
    session: Option<Quoted<'a>>,
    session_kind: Option<Quoted<'a>>,
    id: Option<Quoted<'a>>,
    kind: Option<Quoted<'a>>,
    time: Option<Quoted<'a>>,
    model: Option<Quoted<'a>>,
    tokens: Option<Tokens>,
    tools: Vec<Tool<'a>>,
}

#[derive(Default)]
struct Tool<'a> {
    name: Option<Quoted<'a>>,
    arguments: Arguments<'a>,
    result_tokens: Option<u32>,
}

/// Reads a line or a whole document. The messages before a fault are kept.
pub(crate) fn read(bytes: &[u8], gatherer: &mut Gatherer) -> Parsed {
    let (mut entry, start) = (Entry::default(), gatherer.facts.events.len());
    let outcome = Json::object(bytes, |json, key| entry.take(json, key, gatherer));
    if entry.session.is_some() && entry.kind.is_none() {
        let (session, is_subagent) = (gatherer.name(entry.session), word(entry.session_kind) == b"subagent");
        gatherer.facts.events.insert(start, Event::Place(Place { session, is_subagent, ..Place::default() }));
    }
    outcome.map(|()| entry.gather(gatherer))
}

/// Returns the folder that a log's session ran in, or else the name that Gemini CLI gave it, and the session
/// that the log is a sub-agent of.
pub(crate) fn whereabouts(log: &Path) -> (String, Option<String>) {
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let project =
        log.ancestors().find(|folder| folder.ends_with("chats")).and_then(Path::parent).unwrap_or(log);
    let folder = jarvis_sys::fs::read_text(&project.join(".project_root"), 4_096);
    let parent = log.parent().filter(|_| is_nested(log));
    (folder.map_or_else(|_| name(project), |folder| folder.trim().into()), parent.map(name))
}

/// Returns whether a log lies in the folder of the session that it works for.
pub(crate) fn is_nested(log: &Path) -> bool {
    log.parent().is_some_and(|folder| !folder.ends_with("chats"))
}

impl<'a> Entry<'a> {
    fn take(&mut self, json: &mut Json<'a>, key: &[u8], gatherer: &mut Gatherer) -> Parsed {
        match key {
            b"sessionId" => self.session = json.text()?,
            b"kind" => self.session_kind = json.text()?,
            b"id" => self.id = json.text()?,
            b"type" => self.kind = json.text()?,
            b"timestamp" => self.time = json.text()?,
            b"model" => self.model = json.text()?,
            b"tokens" => self.tokens = usage(json)?,
            b"toolCalls" => drop(json.items(|json| Tool::read(json).map(|tool| self.tools.push(tool)))?),
            b"$set" => drop(json.members(|json, key| Self::default().take(json, key, gatherer))?),
            b"messages" => drop(json.items(|json| {
                let mut message = Self::default();
                json.members(|json, key| message.take(json, key, gatherer))?;
                message.gather(gatherer);
                Ok(())
            })?),
            _ => {}
        }
        Ok(())
    }

    fn gather(self, gatherer: &mut Gatherer) {
        let key = Key::of(self.id.or(self.time));
        if word(self.kind) == b"user" {
            gatherer.push(Event::Prompt { line: key, parent: Key::default(), is_warm_up: false });
        }
        if let Some(tokens) = self.tokens {
            let (time, model) = (milliseconds(self.time), gatherer.name(self.model));
            gatherer.push(Event::Call(Call { key, time, model, tokens, ..Call::default() }.into()));
        }
        for (number, tool) in (0..).zip(self.tools) {
            let request = tool.arguments.to_use(key.with(number), tool.name, gatherer);
            if let Some(tokens) = tool.result_tokens {
                gatherer
                    .facts
                    .events
                    .extend([Event::Use(request), Event::Result { key: request.key, tokens }]);
            }
        }
    }
}

impl<'a> Tool<'a> {
    fn read(json: &mut Json<'a>) -> Parsed<Self> {
        let mut tool = Self::default();
        json.members(|json, key| {
            match key {
                b"name" => tool.name = json.text()?,
                b"args" => tool.arguments = Arguments::read(json)?,
                b"result" => tool.result_tokens = Some(result_tokens(json)?).filter(|tokens| *tokens > 0),
                _ => {}
            }
            Ok(())
        })?;
        Ok(tool)
    }
}

/// Gemini's input includes what the cache read, and its thoughts come on top of its output.
fn usage(json: &mut Json) -> Parsed<Option<Tokens>> {
    let (mut input, mut cache_read, mut output, mut thoughts) = (0, 0, 0, 0);
    let is_object = json.members(|json, key| {
        let field = match key {
            b"input" => &mut input,
            b"cached" => &mut cache_read,
            b"output" => &mut output,
            b"thoughts" => &mut thoughts,
            _ => return Ok(()),
        };
        json.count().map(|count| *field = count.unwrap_or(0))
    })?;
    let (input, output) = (input.saturating_sub(cache_read), output.saturating_add(thoughts));
    Ok(is_object.then_some(Tokens { input, output, cache_read, ..Tokens::default() }))
}
