//! What a line of Codex's log adds to its story.

use jiff::Timestamp;

use super::{Ending, Naming, Story, kept};
use crate::facts::Key;
use crate::json::{Json, Parsed, Quoted, word};
use crate::tools::Arguments;

const PATCH_HEADERS: [&str; 4] =
    ["*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "];
/// The editor's extension puts the open files first, and what the user typed after this.
const REQUEST_HEADING: &str = "## My request for Codex:";

/// A payload's fields, together with those of the objects in it that matter.
#[derive(Default)]
struct Payload<'a> {
    kinds: Vec<&'a [u8]>,
    id: Option<Quoted<'a>>,
    parent: Option<Quoted<'a>>,
    is_subagent: bool,
    folder: Option<Quoted<'a>>,
    branch: Option<Quoted<'a>>,
    role: Option<Quoted<'a>>,
    texts: Vec<Quoted<'a>>,
    name: Option<Quoted<'a>>,
    call: Key,
    input: Option<Quoted<'a>>,
    changed: Vec<&'a [u8]>,
    has_failed: bool,
}

pub(super) fn read(bytes: &[u8], story: &mut Story) -> Parsed {
    let (mut kind, mut time, mut payload) = (None, None, Payload::default());
    Json::object(bytes, |json, key| {
        match key {
            b"type" => kind = json.text()?,
            b"timestamp" => time = json.text()?.and_then(Quoted::time),
            b"payload" => payload.read(json)?,
            _ => {}
        }
        Ok(())
    })?;
    match word(kind) {
        // Only the first header counts: a fork also copies its parent's.
        b"session_meta" if story.id.is_none() => {
            let text = |text: Option<Quoted>| text.map(|text| text.decode().into_owned());
            (story.id, story.parent, story.branch) =
                (text(payload.id), text(payload.parent), text(payload.branch));
            (story.is_subagent, story.began) = (payload.is_subagent, time);
            story.work_in(&text(payload.folder).unwrap_or_default());
        }
        b"turn_context" => payload.folder.iter().for_each(|folder| story.work_in(&folder.decode())),
        b"event_msg" if !payload.is(&["item_started"]) => payload.event(story, time),
        b"response_item" => payload.item(story, time),
        _ => {}
    }
    Ok(())
}

impl<'a> Payload<'a> {
    fn read(&mut self, json: &mut Json<'a>) -> Parsed {
        json.members(|json, key| {
            match key {
                b"type" => self.kinds.push(word(json.text()?)),
                b"id" if self.id.is_none() => self.id = json.text()?,
                b"forked_from_id" | b"parent_thread_id" => self.parent = json.text()?.or(self.parent),
                b"cwd" => self.folder = json.text()?,
                b"branch" => self.branch = json.text()?,
                b"role" => self.role = json.text()?,
                b"message" | b"text" | b"last_agent_message" => self.texts.extend(json.text()?),
                b"name" | b"thread_name" => self.name = json.text()?,
                b"call_id" => self.call = Key::of(json.text()?),
                b"arguments" | b"input" => self.input = json.text()?,
                b"status" => self.has_failed |= matches!(word(json.text()?), b"failed" | b"declined"),
                b"success" => self.has_failed |= !json.is_true()?,
                b"changes" => drop(json.members(|_, file| {
                    self.changed.push(file);
                    Ok(())
                })?),
                b"content" => drop(json.items(|json| self.read(json))?),
                b"error" | b"subagent" | b"item" | b"git" | b"source" | b"thread_spawn" => {
                    self.has_failed |= key == b"error" && json.is_object();
                    self.is_subagent |= key == b"subagent";
                    self.read(json)?;
                }
                _ => {}
            }
            Ok(())
        })
        .map(drop)
    }

    fn is(&self, kinds: &[&str]) -> bool {
        kinds.iter().any(|kind| self.kinds.contains(&kind.as_bytes()))
    }

    fn text(&self) -> String {
        self.texts.iter().map(|text| text.decode()).collect::<Vec<_>>().join("\n")
    }

    fn event(&self, story: &mut Story, time: Option<Timestamp>) {
        let is_end = self.is(&["task_complete", "turn_complete"]);
        if self.is(&["user_message", "UserMessage"]) {
            let text = self.text();
            story.prompt(text.rsplit(REQUEST_HEADING).next().unwrap_or(&text), time);
        } else if self.is(&["agent_message", "AgentMessage"]) {
            self.reply(story, time);
        } else if self.is(&["task_started", "turn_started"]) {
            story.has_end_mark = true;
        } else if self.is(&["error"]) || (is_end && self.has_failed) {
            story.fail(&self.text(), false, time);
        } else if is_end && !matches!(story.ending, Ending::Limit(_) | Ending::Failed(_)) {
            story.say(&self.text());
            story.reach(Ending::Done, time);
        } else if self.is(&["turn_aborted"]) {
            story.reach(Ending::Interrupted, time);
        } else if self.is(&["thread_name_updated"]) {
            story.name(Naming::User, self.name);
        } else if self.is(&["FileChange", "patch_apply_end"]) && self.has_failed {
            story.undo(self.call.0 | Key::of(self.id).0);
        } else if self.is(&["FileChange", "patch_apply_end"]) {
            for file in &self.changed {
                let quoted = [b"\"", *file, b"\""].concat();
                Json::leading_text(&quoted).iter().for_each(|file| story.edit(0, &file.decode(), time));
            }
        }
    }

    fn item(&self, story: &mut Story, time: Option<Timestamp>) {
        if word(self.role) == b"assistant" {
            self.reply(story, time);
        } else if self.is(&["function_call", "custom_tool_call", "local_shell_call"]) {
            let input = self.input.map(Quoted::decode).unwrap_or_default();
            if word(self.name) == b"request_user_input" {
                return story.reach(
                    Ending::Asks(kept(&Arguments::within(&input).question().unwrap_or_default())),
                    time,
                );
            }
            let lines = input.lines().filter(|_| word(self.name) == b"apply_patch");
            let files =
                lines.filter_map(|line| PATCH_HEADERS.iter().find_map(|header| line.strip_prefix(header)));
            files.for_each(|file| story.edit(self.call.0, file.trim(), time));
            story.reach(Ending::Working, time);
        } else if self.is(&["function_call_output", "custom_tool_call_output"])
            && story.ending != Ending::Interrupted
        {
            story.reach(Ending::Working, time);
        }
    }

    fn reply(&self, story: &mut Story, time: Option<Timestamp>) {
        story.say(&self.text());
        story.reach(if story.has_end_mark { Ending::Working } else { Ending::Done }, time);
    }
}
