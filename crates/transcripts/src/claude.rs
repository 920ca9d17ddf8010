//! A line of Claude Code's log.

use crate::Tokens;
use crate::facts::{Call, Event, Gatherer, Key, Limit, Place, milliseconds, narrow};
use crate::json::{Json, Parsed, Quoted, word};
use crate::tools::{Arguments, result_tokens};

/// The model named on a message that the client made up.
pub(crate) const SYNTHETIC: &[u8] = b"<synthetic>";
/// In such a message, this is followed by the second at which the limit resets.
pub(crate) const LIMIT_REACHED: &str = "usage limit reached|";

/// Only the top level is read: `toolUseResult` and `progress` lines echo usage that is counted elsewhere.
#[derive(Default)]
struct Line<'a> {
    kind: Option<Quoted<'a>>,
    subtype: Option<Quoted<'a>>,
    uuid: Option<Quoted<'a>>,
    parent: Option<Quoted<'a>>,
    request: Option<Quoted<'a>>,
    time: Option<Quoted<'a>>,
    session: Option<Quoted<'a>>,
    folder: Option<Quoted<'a>>,
    subagent: Option<Quoted<'a>>,
    is_sidechain: bool,
    is_summary: bool,
    is_meta: bool,
    message: Message<'a>,
}

#[derive(Default)]
struct Message<'a> {
    id: Option<Quoted<'a>>,
    model: Option<Quoted<'a>>,
    has_stop_reason: bool,
    usage: Option<Usage<'a>>,
    texts: Vec<Quoted<'a>>,
    uses: Vec<(Key, Option<Quoted<'a>>, Arguments<'a>)>,
    results: Vec<Event>,
}

#[derive(Default)]
struct Usage<'a> {
    call: Call,
    kind: Option<Quoted<'a>>,
    model: Option<Quoted<'a>>,
    advisors: Vec<Usage<'a>>,
}

pub(crate) fn read_line(bytes: &[u8], gatherer: &mut Gatherer) -> Parsed {
    let mut line = Line::default();
    Json::object(bytes, |json, key| {
        match key {
            b"type" => line.kind = json.text()?,
            b"subtype" => line.subtype = json.text()?,
            b"uuid" => line.uuid = json.text()?,
            b"parentUuid" => line.parent = json.text()?,
            b"requestId" => line.request = json.text()?,
            b"timestamp" => line.time = json.text()?,
            b"sessionId" => line.session = json.text()?,
            b"cwd" => line.folder = json.text()?,
            b"agentId" => line.subagent = json.text()?,
            b"isSidechain" => line.is_sidechain = json.is_true()?,
            b"isCompactSummary" => line.is_summary = json.is_true()?,
            b"isMeta" => line.is_meta = json.is_true()?,
            b"message" => line.message.read(json)?,
            _ => {}
        }
        Ok(())
    })?;
    line.gather(bytes, gatherer);
    Ok(())
}

impl Line<'_> {
    fn gather(mut self, bytes: &[u8], gatherer: &mut Gatherer) {
        let kind = word(self.kind);
        let compacts = self.is_summary || (kind, word(self.subtype)) == (b"system", b"compact_boundary");
        let needs_link = self.is_sidechain && self.subagent.is_none();
        if !(compacts || needs_link || matches!(kind, b"assistant" | b"user")) {
            return;
        }
        let place = Place {
            session: gatherer.name(self.session),
            folder: gatherer.name(self.folder),
            subagent: gatherer.name(self.subagent.filter(|_| self.is_sidechain)),
            is_subagent: self.is_sidechain,
        };
        gatherer.enter(place);
        let (line, parent) = (Key::of(self.uuid), Key::of(self.parent));
        if needs_link {
            gatherer.push(Event::Link { line, parent });
        }
        match kind {
            _ if compacts => gatherer.push(Event::Compaction),
            b"assistant" if word(self.message.model) == SYNTHETIC => self.note_limit(gatherer),
            b"assistant" => self.gather_reply(bytes, gatherer),
            b"user" if !self.message.results.is_empty() => {
                gatherer.facts.events.append(&mut self.message.results)
            }
            b"user" if !self.is_meta || parent.is_absent() => {
                gatherer.push(Event::Prompt {
                    line,
                    parent,
                    is_warm_up: word(self.message.texts.last().copied()) == b"Warmup",
                });
            }
            _ => {}
        }
    }

    fn gather_reply(self, bytes: &[u8], gatherer: &mut Gatherer) {
        let Self { message, .. } = self;
        let written = if message.has_stop_reason { 0 } else { narrow(message.written_characters()) };
        if let Some(usage) = message.usage {
            let id = [message.id, self.request, self.uuid].into_iter().find(|id| !word(*id).is_empty());
            let (key, time) = (id.map_or_else(|| Key::of_bytes(bytes), Key::of), milliseconds(self.time));
            let call = Call {
                key,
                time,
                model: gatherer.name(message.model),
                written_characters: written,
                has_stop_reason: message.has_stop_reason,
                ..usage.call
            };
            let latest = gatherer.facts.events.iter_mut().rev().find(|event| !matches!(event, Event::Use(_)));
            match latest {
                // The replay would join them too. Doing it here halves the history.
                Some(Event::Call(earlier)) if earlier.key == key => {
                    earlier.merge(&call);
                    earlier.written_characters =
                        earlier.written_characters.saturating_add(call.written_characters);
                }
                _ => gatherer.push(Event::Call(call.into())),
            }
            for (number, advisor) in (0..).zip(usage.advisors) {
                let (key, model) = (key.with(number), gatherer.name(advisor.model));
                gatherer
                    .push(Event::Call(Call { key, time, model, is_advisor: true, ..advisor.call }.into()));
            }
        }
        for (key, tool, arguments) in message.uses {
            let request = arguments.to_use(key, tool, gatherer);
            gatherer.push(Event::Use(request));
        }
    }

    fn note_limit(&self, gatherer: &mut Gatherer) {
        let text = self.message.texts.first().map(|text| text.decode()).unwrap_or_default();
        let second = text.split_once(LIMIT_REACHED).and_then(|(_, second)| second.trim().parse::<i64>().ok());
        if let (Some(second), Some(seen)) = (second, milliseconds(self.time)) {
            let resets = second.checked_mul(1_000);
            gatherer.facts.note_limit(Limit {
                pool: Key::default(),
                minutes: None,
                percent: 100.0,
                seen,
                resets,
            });
        }
    }
}

impl<'a> Message<'a> {
    fn written_characters(&self) -> usize {
        let texts = self.texts.iter().map(|text| text.decode().chars().count());
        texts.chain(self.uses.iter().map(|(_, _, arguments)| arguments.written_characters())).sum()
    }

    fn read(&mut self, json: &mut Json<'a>) -> Parsed {
        json.members(|json, key| {
            match key {
                b"id" => self.id = json.text()?,
                b"model" => self.model = json.text()?,
                b"stop_reason" => self.has_stop_reason = json.text()?.is_some(),
                b"usage" => self.usage = Usage::read(json)?,
                b"content" if json.is_text() => self.texts.extend(json.text()?),
                b"content" => drop(json.items(|json| self.read_block(json))?),
                _ => {}
            }
            Ok(())
        })
        .map(drop)
    }

    fn read_block(&mut self, json: &mut Json<'a>) -> Parsed {
        let (mut kind, mut id, mut tool, mut arguments, mut tokens) =
            (None, None, None, Arguments::default(), 0);
        json.members(|json, key| {
            match key {
                b"type" => kind = json.text()?,
                b"id" | b"tool_use_id" => id = json.text()?,
                b"name" => tool = json.text()?,
                b"input" => arguments = Arguments::read(json)?,
                b"content" => tokens = result_tokens(json)?,
                b"text" | b"thinking" => self.texts.extend(json.text()?),
                _ => {}
            }
            Ok(())
        })?;
        match word(kind) {
            b"tool_use" => self.uses.push((Key::of(id), tool, arguments)),
            b"tool_result" => self.results.push(Event::Result { key: Key::of(id), tokens }),
            _ => {}
        }
        Ok(())
    }
}

impl<'a> Usage<'a> {
    fn read(json: &mut Json<'a>) -> Parsed<Option<Self>> {
        let (mut usage, mut tokens, mut writes) = (Self::default(), Tokens::default(), 0);
        let is_object = json.members(|json, key| {
            match key {
                b"input_tokens" => tokens.input = json.count()?.unwrap_or(0),
                b"output_tokens" => tokens.output = json.count()?.unwrap_or(0),
                b"cache_read_input_tokens" => tokens.cache_read = json.count()?.unwrap_or(0),
                b"cache_creation_input_tokens" => writes = json.count()?.unwrap_or(0),
                b"cache_creation" | b"server_tool_use" => drop(json.members(|json, key| {
                    match key {
                        b"ephemeral_5m_input_tokens" => tokens.cache_write_5m = json.count()?.unwrap_or(0),
                        b"ephemeral_1h_input_tokens" => tokens.cache_write_1h = json.count()?.unwrap_or(0),
                        b"web_search_requests" => usage.call.searches = narrow(json.count()?.unwrap_or(0)),
                        _ => {}
                    }
                    Ok(())
                })?),
                b"speed" => usage.call.is_fast = word(json.text()?) == b"fast",
                b"inference_geo" => usage.call.is_us_only = word(json.text()?) == b"us",
                b"type" => usage.kind = json.text()?,
                b"model" => usage.model = json.text()?,
                b"iterations" => drop(json.items(|json| {
                    // The other iterations repeat the call's own numbers.
                    let is_advisor = |part: &Self| word(part.kind) == b"advisor_message";
                    Self::read(json).map(|part| usage.advisors.extend(part.filter(is_advisor)))
                })?),
                _ => {}
            }
            Ok(())
        })?;
        tokens.cache_write_5m = tokens.cache_write_5m.max(writes.saturating_sub(tokens.cache_write_1h));
        usage.call.tokens = tokens;
        Ok(is_object.then_some(usage))
    }
}
