//! What a line of Gemini CLI's log, or all of an older one, adds to its story.

use super::{Ending, Naming, Story, kept};
use crate::facts::Key;
use crate::json::{Json, Parsed, Quoted, word};
use crate::tools::Arguments;

const NOT_TYPED: [&str; 3] = ["<session_context>", "<hook_context>", "<state_snapshot>"];

#[derive(Default)]
struct Message<'a> {
    kind: Option<Quoted<'a>>,
    time: Option<Quoted<'a>>,
    texts: Vec<Quoted<'a>>,
    has_result: bool,
    tools: Vec<Tool<'a>>,
}

#[derive(Default)]
struct Tool<'a> {
    call: Key,
    name: Option<Quoted<'a>>,
    status: &'a [u8],
    arguments: Arguments<'a>,
}

pub(super) fn read(bytes: &[u8], story: &mut Story) -> Parsed {
    let mut message = Message::default();
    Json::object(bytes, |json, key| message.take(json, key, story))?;
    message.tell(story);
    Ok(())
}

impl<'a> Message<'a> {
    fn take(&mut self, json: &mut Json<'a>, key: &[u8], story: &mut Story) -> Parsed {
        match key {
            b"sessionId" if story.id.is_none() => story.id = json.text()?.map(|id| id.decode().into()),
            b"startTime" => story.began = story.began.or(json.text()?.and_then(Quoted::time)),
            b"kind" => story.is_subagent |= word(json.text()?) == b"subagent",
            b"summary" => story.name(Naming::Model, json.text()?),
            b"type" => self.kind = json.text()?,
            b"timestamp" => self.time = json.text()?,
            b"content" if json.is_text() => self.texts.extend(json.text()?),
            b"content" => drop(json.items(|json| self.read_part(json))?),
            b"toolCalls" => drop(json.items(|json| Tool::read(json).map(|tool| self.tools.push(tool)))?),
            b"$set" => drop(json.members(|json, key| Self::default().take(json, key, story))?),
            b"messages" => drop(json.items(|json| {
                let mut message = Self::default();
                json.members(|json, key| message.take(json, key, story))?;
                message.tell(story);
                Ok(())
            })?),
            _ => {}
        }
        Ok(())
    }

    fn read_part(&mut self, json: &mut Json<'a>) -> Parsed {
        json.members(|json, key| {
            self.has_result |= key == b"functionResponse";
            if key == b"text" {
                self.texts.extend(json.text()?);
            }
            Ok(())
        })
        .map(drop)
    }

    fn tell(&self, story: &mut Story) {
        let time = self.time.and_then(Quoted::time);
        // A resumed session writes its earlier messages again.
        if time < story.last_active {
            return;
        }
        let texts = self.texts.iter().map(|text| text.decode());
        let typed = texts.filter(|text| !NOT_TYPED.iter().any(|start| text.trim_start().starts_with(start)));
        let text = typed.collect::<Vec<_>>().join("\n");
        match word(self.kind) {
            b"user" if self.has_result && story.ending != Ending::Interrupted => {
                story.reach(Ending::Working, time)
            }
            b"user" if !self.has_result && !text.trim().is_empty() => story.prompt(&text, time),
            b"gemini" => {
                story.say(&text);
                for tool in &self.tools {
                    match tool.arguments.edited_by(tool.name) {
                        Some(_) if matches!(tool.status, b"error" | b"cancelled") => story.undo(tool.call.0),
                        Some(file) => story.edit(tool.call.0, &file.decode(), time),
                        None => {}
                    }
                }
                let in_words = if text.is_empty() { Ending::Working } else { Ending::Done };
                story.reach(self.tools.last().map_or(in_words, Tool::ending), time);
            }
            b"error" => story.fail(&text, false, time),
            b"info" if text.contains("cancelled") && story.last_active.is_some() => {
                story.reach(Ending::Interrupted, time);
            }
            _ => {}
        }
    }
}

impl<'a> Tool<'a> {
    fn read(json: &mut Json<'a>) -> Parsed<Self> {
        let mut tool = Self::default();
        json.members(|json, key| {
            match key {
                b"id" => tool.call = Key::of(json.text()?),
                b"name" => tool.name = json.text()?,
                b"status" => tool.status = word(json.text()?),
                b"args" => tool.arguments = Arguments::read(json)?,
                _ => {}
            }
            Ok(())
        })?;
        Ok(tool)
    }

    fn ending(&self) -> Ending {
        match (self.status, self.arguments.question()) {
            (b"cancelled", _) => Ending::Interrupted,
            (b"scheduled" | b"awaiting_approval", Some(question)) => Ending::Asks(kept(&question)),
            (b"awaiting_approval", None) => Ending::Asks("May it use a tool?".into()),
            _ => Ending::Working,
        }
    }
}
