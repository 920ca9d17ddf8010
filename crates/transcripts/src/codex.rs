//! A line of Codex's log.

pub(crate) mod calls;

use crate::Tokens;
use crate::facts::{Call, Count, Event, Gatherer, Key, Limit, milliseconds};
use crate::json::{Json, Parsed, Quoted, word};
use crate::tools::{Arguments, result_tokens};

#[derive(Default)]
struct Payload<'a> {
    kind: Option<Quoted<'a>>,
    id: Option<Quoted<'a>>,
    forked_from: Option<Quoted<'a>>,
    spawned_by: Option<Quoted<'a>>,
    is_subagent: bool,
    folder: Option<Quoted<'a>>,
    model: Option<Quoted<'a>>,
    response: Option<Quoted<'a>>,
    usage: Option<Tokens>,
    sum: Option<Tokens>,
    last: Option<Tokens>,
    /// Read once the line's time is known.
    limits: &'a [u8],
    call: Option<Quoted<'a>>,
    tool: Option<Quoted<'a>>,
    arguments: Option<Quoted<'a>>,
    action: Option<Arguments<'a>>,
    result_tokens: u32,
}

pub(crate) fn read_line(bytes: &[u8], gatherer: &mut Gatherer) -> Parsed {
    let (mut kind, mut time, mut payload) = (None, None, Payload::default());
    Json::object(bytes, |json, key| {
        match key {
            b"type" => kind = json.text()?,
            b"timestamp" => time = json.text()?,
            b"payload" => payload.read(json)?,
            _ => {}
        }
        Ok(())
    })?;
    let event = match (word(kind), word(payload.kind)) {
        (b"session_meta", _) => Event::Session {
            id: gatherer.name(payload.id),
            parent: gatherer.name(payload.forked_from.or(payload.spawned_by)),
            folder: gatherer.name(payload.folder),
            is_subagent: payload.is_subagent,
        },
        (b"turn_context", _) => {
            Event::Turn { model: gatherer.name(payload.model), folder: gatherer.name(payload.folder) }
        }
        (b"token_usage_record", _) | (b"event_msg", b"token_usage_record") => {
            let Some(tokens) = payload.usage else { return Ok(()) };
            let key = payload.response.map_or_else(|| Key::of_bytes(bytes), |id| Key(id.hash()));
            let model = gatherer.name(payload.model);
            Event::Call(Call { key, time: milliseconds(time), model, tokens, ..Call::default() }.into())
        }
        (b"event_msg", b"token_count") => {
            let time = milliseconds(time);
            time.into_iter().flat_map(|seen| limits(payload.limits, seen)).for_each(|limit| {
                gatherer.facts.note_limit(limit);
            });
            if payload.sum.or(payload.last).is_none() {
                return Ok(());
            }
            Event::Count(Count { time, sum: payload.sum, last: payload.last }.into())
        }
        (b"event_msg", b"user_message") => {
            Event::Prompt { line: Key::default(), parent: Key::default(), is_warm_up: false }
        }
        (b"compacted", _) | (b"event_msg", b"context_compacted") => Event::Compaction,
        (b"response_item", b"function_call" | b"custom_tool_call" | b"local_shell_call") => {
            let text = payload.arguments.map(Quoted::decode).unwrap_or_default();
            let arguments = payload.action.unwrap_or_else(|| Arguments::within(&text));
            Event::Use(arguments.to_use(Key::of(payload.call), payload.tool, gatherer))
        }
        (b"response_item", b"function_call_output" | b"custom_tool_call_output") => {
            Event::Result { key: Key::of(payload.call), tokens: payload.result_tokens }
        }
        _ => return Ok(()),
    };
    gatherer.push(event);
    Ok(())
}

impl<'a> Payload<'a> {
    fn read(&mut self, json: &mut Json<'a>) -> Parsed {
        json.members(|json, key| {
            match key {
                b"type" => self.kind = json.text()?,
                b"id" => self.id = json.text()?,
                b"forked_from_id" => self.forked_from = json.text()?,
                b"source" => self.read_source(json)?,
                b"cwd" => self.folder = json.text()?,
                b"model" => self.model = json.text()?,
                b"response_id" => self.response = json.text()?,
                b"usage" => self.usage = usage(json)?,
                b"info" => drop(json.members(|json, key| {
                    match key {
                        b"total_token_usage" => self.sum = usage(json)?,
                        b"last_token_usage" => self.last = usage(json)?,
                        _ => {}
                    }
                    Ok(())
                })?),
                b"rate_limits" => self.limits = json.raw()?,
                b"call_id" => self.call = json.text()?,
                b"name" => self.tool = json.text()?,
                b"arguments" | b"input" => self.arguments = json.text()?,
                b"action" => self.action = Some(Arguments::read(json)?),
                b"output" => self.result_tokens = result_tokens(json)?,
                _ => {}
            }
            Ok(())
        })
        .map(drop)
    }

    /// Reads `{"subagent": {"thread_spawn": {"parent_thread_id": …}}}`, or as much of it as there is.
    fn read_source(&mut self, json: &mut Json<'a>) -> Parsed {
        json.members(|json, key| {
            self.is_subagent |= key == b"subagent";
            match key {
                b"parent_thread_id" => json.text().map(|id| self.spawned_by = id),
                _ => self.read_source(json),
            }
        })
        .map(drop)
    }
}

/// Codex's input includes what the cache read and wrote, and its output includes reasoning.
fn usage(json: &mut Json) -> Parsed<Option<Tokens>> {
    let mut tokens = Tokens::default();
    let is_object = json.members(|json, key| {
        let field = match key {
            b"input_tokens" => &mut tokens.input,
            b"cached_input_tokens" => &mut tokens.cache_read,
            b"cache_write_input_tokens" => &mut tokens.cache_write_5m,
            b"output_tokens" => &mut tokens.output,
            _ => return Ok(()),
        };
        json.count().map(|count| *field = count.unwrap_or(0))
    })?;
    tokens.input = tokens.input.saturating_sub(tokens.cache_read).saturating_sub(tokens.cache_write_5m);
    Ok(is_object.then_some(tokens))
}

fn limits(bytes: &[u8], seen: i64) -> impl Iterator<Item = Limit> {
    let (mut pool, mut windows) = (None, Vec::new());
    let _ = Json::object(bytes, |json, key| {
        if key == b"limit_id" {
            return json.text().map(|id| pool = id);
        }
        let (mut percent, mut minutes, mut resets) = (None, None, None);
        let in_milliseconds = |seconds: f64| (seconds * 1e3) as i64;
        json.members(|json, key| {
            match key {
                b"used_percent" => percent = json.number()?,
                b"window_minutes" => minutes = json.count()?,
                b"resets_at" => resets = json.number()?.map(in_milliseconds),
                b"resets_in_seconds" => {
                    resets = json.number()?.map(|seconds| seen.saturating_add(in_milliseconds(seconds)));
                }
                _ => {}
            }
            Ok(())
        })?;
        windows.extend(percent.map(|percent| (percent, minutes, resets)));
        Ok(())
    });
    // Versions that had only one pool did not name it.
    let pool = Key::of(pool.filter(|id| id.bytes() != b"codex"));
    windows.into_iter().map(move |(percent, minutes, resets)| Limit { pool, minutes, percent, seen, resets })
}
