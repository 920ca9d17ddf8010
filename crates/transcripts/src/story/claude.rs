//! What a line of Claude Code's log adds to its story.

use jiff::Timestamp;

use super::{Ending, Naming, Story, kept};
use crate::claude::{LIMIT_REACHED, SYNTHETIC};
use crate::facts::Key;
use crate::json::{Json, Parsed, Quoted, word};
use crate::tools::Arguments;

/// Text that opens so stands in the user's place, and was not typed as a prompt.
const NOT_TYPED: [&str; 7] = [
    "<local-command-",
    "<bash-",
    "<ide_",
    "<system-reminder>",
    "<task-notification>",
    "<teammate-message",
    "<user-prompt-submit-hook>",
];
const INTERRUPTED: &str = "[Request interrupted by user";
const MAX_SUMMARIES: usize = 50;

#[derive(Default)]
struct Line<'a> {
    kind: Option<Quoted<'a>>,
    subtype: Option<Quoted<'a>>,
    uuid: Option<Quoted<'a>>,
    leaf: Option<Quoted<'a>>,
    time: Option<Quoted<'a>>,
    session: Option<Quoted<'a>>,
    folder: Option<Quoted<'a>>,
    branch: Option<Quoted<'a>>,
    /// A title, a summary or a recap.
    text: Option<Quoted<'a>>,
    error: Option<Quoted<'a>>,
    is_sidechain: bool,
    is_aside: bool,
    is_error: bool,
    model: Option<Quoted<'a>>,
    stop_reason: Option<Quoted<'a>>,
    blocks: Vec<Block<'a>>,
}

#[derive(Default)]
struct Block<'a> {
    kind: &'a [u8],
    call: Key,
    tool: Option<Quoted<'a>>,
    text: Option<Quoted<'a>>,
    arguments: Arguments<'a>,
    is_error: bool,
}

pub(super) fn read(bytes: &[u8], story: &mut Story) -> Parsed {
    let mut line = Line::default();
    Json::object(bytes, |json, key| line.take(json, key))?;
    if story.id.is_none() {
        story.id = line.session.map(|id| id.decode().into());
    }
    match (word(line.kind), word(line.subtype)) {
        (b"custom-title", _) => story.name(Naming::User, line.text),
        (b"ai-title", _) => story.name(Naming::Model, line.text),
        (b"summary", _) if line.leaf.is_none() || story.began.is_some() => {
            story.name(Naming::Summary, line.text)
        }
        (b"summary", _) if story.summaries.len() < MAX_SUMMARIES => {
            story.summaries.extend(line.text.map(|text| (Key::of(line.leaf).0, kept(&text.decode()))));
        }
        (b"system", b"away_summary") => {
            story.recap =
                line.text.map(|text| kept(text.decode().trim_end_matches("(disable recaps in /config)")));
        }
        (b"system", b"turn_duration") if !line.is_sidechain && story.ending == Ending::Working => {
            story.ending = Ending::Done;
        }
        (b"user" | b"assistant", _) => line.converse(story),
        _ => {}
    }
    Ok(())
}

impl<'a> Line<'a> {
    fn take(&mut self, json: &mut Json<'a>, key: &[u8]) -> Parsed {
        match key {
            b"type" => self.kind = json.text()?,
            b"subtype" => self.subtype = json.text()?,
            b"uuid" => self.uuid = json.text()?,
            b"leafUuid" => self.leaf = json.text()?,
            b"timestamp" => self.time = json.text()?,
            b"sessionId" => self.session = json.text()?,
            b"cwd" => self.folder = json.text()?,
            b"gitBranch" => self.branch = json.text()?,
            b"customTitle" | b"aiTitle" | b"summary" | b"content" => self.text = json.text()?,
            b"error" => self.error = json.text()?,
            b"isSidechain" => self.is_sidechain = json.is_true()?,
            b"isMeta" | b"isCompactSummary" => self.is_aside |= json.is_true()?,
            b"isApiErrorMessage" => self.is_error = json.is_true()?,
            b"message" => drop(json.members(|json, key| {
                match key {
                    b"model" => self.model = json.text()?,
                    b"stop_reason" => self.stop_reason = json.text()?,
                    b"content" if json.is_text() => {
                        self.blocks.push(Block { kind: b"text", text: json.text()?, ..Block::default() });
                    }
                    b"content" => {
                        json.items(|json| Block::read(json).map(|block| self.blocks.push(block)))?;
                    }
                    _ => {}
                }
                Ok(())
            })?),
            _ => {}
        }
        Ok(())
    }

    fn converse(&self, story: &mut Story) {
        let time = self.time.and_then(Quoted::time);
        story.began = story.began.or(time);
        self.folder.iter().for_each(|folder| story.work_in(&folder.decode()));
        for block in &self.blocks {
            match block.arguments.edited_by(block.tool) {
                Some(file) => story.edit(block.call.0, &file.decode(), time),
                None if block.is_error => story.undo(block.call.0),
                None => {}
            }
        }
        if self.is_sidechain || self.is_aside {
            return;
        }
        if let Some((_, summary)) = story.summaries.iter().find(|(leaf, _)| *leaf == Key::of(self.uuid).0) {
            story.title.get_or_insert((Naming::Summary, summary.clone()));
        }
        story.branch =
            self.branch.map(|branch| branch.decode().into()).filter(|branch: &String| !branch.is_empty());
        if word(self.kind) == b"user" { self.hear(story, time) } else { self.answer(story, time) }
    }

    fn texts(&self) -> impl Iterator<Item = std::borrow::Cow<'a, str>> {
        self.blocks
            .iter()
            .filter(|block| block.kind == b"text")
            .filter_map(|block| Some(block.text?.decode()))
    }

    fn hear(&self, story: &mut Story, time: Option<Timestamp>) {
        let is_typed = |text: &str| !NOT_TYPED.iter().any(|start| text.trim_start().starts_with(start));
        let text = self.texts().filter(|text| is_typed(text)).collect::<Vec<_>>().join("\n");
        let has = |kind: &[u8]| self.blocks.iter().any(|block| block.kind == kind);
        match text.trim() {
            text if text.starts_with(INTERRUPTED) => story.reach(Ending::Interrupted, time),
            _ if has(b"tool_result") => {
                let is_end = std::mem::take(&mut story.has_end_mark);
                story.reach(if is_end { Ending::Done } else { Ending::Working }, time);
            }
            text if text.starts_with("<command-") => {
                let name = tagged(text, "command-name");
                story.follows_clear |= name == "/clear" && story.turns.is_empty();
                story.command = Some(kept(&format!("{name} {}", tagged(text, "command-args"))));
            }
            "" if has(b"image") => story.prompt("(an image)", time),
            "" => {}
            text => story.prompt(text, time),
        }
    }

    fn answer(&self, story: &mut Story, time: Option<Timestamp>) {
        let text = self.texts().collect::<Vec<_>>().join("\n");
        if self.is_error || word(self.model) == SYNTHETIC {
            if self.is_error || text.starts_with("API Error") || text.contains("limit") {
                let is_limit = matches!(word(self.error), b"rate_limit" | b"billing_error");
                let said = if text.contains(LIMIT_REACHED) { text.split('|').next() } else { None };
                story.fail(said.unwrap_or(&text), is_limit, time);
            }
            return;
        }
        if let Some(command) = story.command.take() {
            story.prompt(&command, time);
        }
        story.say(&text);
        let request = self.blocks.iter().rfind(|block| block.kind == b"tool_use");
        // The result of this one tool ends the turn.
        story.has_end_mark = request.is_some_and(|request| word(request.tool) == b"StructuredOutput");
        let ending = match request.map(|request| (word(request.tool), request)) {
            Some((b"AskUserQuestion", request)) => {
                Ending::Asks(kept(&request.arguments.question().unwrap_or_default()))
            }
            Some((b"ExitPlanMode", _)) => Ending::Asks("Do you approve its plan?".into()),
            None if word(self.stop_reason) == b"end_turn" => Ending::Done,
            None if word(self.stop_reason) != b"tool_use" && !text.is_empty() => Ending::Done,
            Some(_) | None => Ending::Working,
        };
        story.reach(ending, time);
    }
}

impl<'a> Block<'a> {
    fn read(json: &mut Json<'a>) -> Parsed<Self> {
        let mut block = Self::default();
        json.members(|json, key| {
            match key {
                b"type" => block.kind = word(json.text()?),
                b"id" | b"tool_use_id" => block.call = Key::of(json.text()?),
                b"name" => block.tool = json.text()?,
                b"text" => block.text = json.text()?,
                b"input" => block.arguments = Arguments::read(json)?,
                b"is_error" => block.is_error = json.is_true()?,
                _ => {}
            }
            Ok(())
        })?;
        Ok(block)
    }
}

fn tagged<'t>(text: &'t str, tag: &str) -> &'t str {
    let rest = text.split_once(&format!("<{tag}>")).map_or("", |(_, rest)| rest);
    rest.split(&format!("</{tag}>")).next().unwrap_or(rest).trim()
}
