//! What a tool was asked for, and how large its result is to the model.

mod shell;

use std::borrow::Cow;
use std::path::Path;

use base64::Engine;

use crate::facts::{Gatherer, Key, Name, Purpose, Use, narrow};
use crate::json::{Json, Parsed, Quoted, word};

/// For code and tools' output, which are denser than prose.
const BYTES_PER_TOKEN: usize = 4;
const PIXELS_PER_TOKEN: usize = 750;
/// A larger image is scaled down to about this. It also stands for one whose size cannot be read.
const MAX_IMAGE_TOKENS: usize = 1_600;
/// This much base64 holds an image's header.
const IMAGE_HEADER_BYTES: usize = 16 << 10;

/// The arguments that say what a tool works on, under any agent's names for them.
#[derive(Default)]
pub(crate) struct Arguments<'a> {
    whole: &'a [u8],
    file: Option<Quoted<'a>>,
    command: Option<Quoted<'a>>,
    folder: Option<Quoted<'a>>,
    patch: Option<Quoted<'a>>,
}

impl<'a> Arguments<'a> {
    pub fn read(json: &mut Json<'a>) -> Parsed<Self> {
        let mut arguments = Self::default();
        arguments.whole =
            json.measured(|json| json.members(|json, key| arguments.take(json, key)).map(drop))?;
        Ok(arguments)
    }

    /// Reads arguments that were logged as a string, which need not be JSON.
    pub fn within(text: &'a str) -> Self {
        let mut arguments = Self { whole: text.as_bytes(), ..Self::default() };
        if Json::object(text.as_bytes(), |json, key| arguments.take(json, key)).is_err() {
            // Codex's newer models call their tools from JavaScript. The first command stands for the script.
            let script = |tool: &str| text.split_once(tool).map(|(_, rest)| rest);
            let command = script("tools.exec_command(");
            arguments.command = command.and_then(|rest| property(rest, "cmd"));
            arguments.folder = command.and_then(|rest| property(rest, "workdir"));
            arguments.patch =
                script("tools.apply_patch(").and_then(|rest| Json::leading_text(rest.as_bytes()));
        }
        arguments
    }

    fn take(&mut self, json: &mut Json<'a>, key: &[u8]) -> Parsed {
        match key {
            b"file_path" | b"absolute_path" | b"notebook_path" => self.file = json.text()?,
            b"workdir" | b"working_directory" | b"dir_path" => self.folder = json.text()?,
            b"command" | b"cmd" if json.is_text() => self.command = json.text()?,
            // As in `["bash", "-lc", "the line"]`.
            b"command" => drop(json.items(|json| json.text().map(|text| self.command = text))?),
            _ => {}
        }
        Ok(())
    }

    /// Returns their length as a model writes them, with a space after each colon and comma.
    pub fn written_characters(&self) -> usize {
        let (mut in_text, mut is_escaped) = (false, false);
        let width = |character| {
            in_text ^= character == '"' && !is_escaped;
            is_escaped = character == '\\' && !is_escaped;
            match character {
                ':' | ',' if !in_text => 2,
                ' ' if !in_text => 0,
                _ => 1,
            }
        };
        String::from_utf8_lossy(self.whole).chars().map(width).sum()
    }

    /// Returns the one file that a tool changes with these arguments.
    pub fn edited_by(&self, tool: Option<Quoted>) -> Option<Quoted<'a>> {
        let edits = matches!(
            word(tool),
            b"Edit" | b"MultiEdit" | b"Write" | b"NotebookEdit" | b"replace" | b"write_file"
        );
        self.file.filter(|_| edits)
    }

    /// Returns the first question of a tool that asks the user.
    pub fn question(&self) -> Option<Cow<'a, str>> {
        let mut question = None;
        let mut take = |json: &mut Json<'a>, key: &[u8]| match key {
            b"question" if question.is_none() => json.text().map(|text| question = text),
            _ => Ok(()),
        };
        let _ = Json::object(self.whole, |json, _| {
            json.items(|json| json.members(&mut take).map(drop)).map(drop)
        });
        question.map(Quoted::decode)
    }

    pub fn to_use(&self, key: Key, tool: Option<Quoted>, gatherer: &mut Gatherer) -> Use {
        let command = self.command.map(Quoted::decode);
        let (purpose, subject) = match (word(tool), command.as_deref()) {
            (b"Read" | b"read_file", _) => (Purpose::Read, gatherer.name(self.file)),
            _ if let Some(file) = self.edited_by(tool) => (Purpose::Edit, gatherer.name(Some(file))),
            (b"apply_patch", _) => (Purpose::Edit, gatherer.decoded_name(&patched_file(self.whole))),
            _ if let Some(patch) = self.patch => {
                (Purpose::Edit, gatherer.decoded_name(&patched_file(patch.decode().as_bytes())))
            }
            (_, Some(command)) if let Some(file) = shell::printed_file(command) => {
                let folder = self.folder.map(Quoted::decode).unwrap_or_default();
                (Purpose::Read, gatherer.decoded_name(&Path::new(&*folder).join(file).to_string_lossy()))
            }
            (_, Some(command)) => {
                let command = shell::without_leading_cd(command);
                let purpose = if shell::only_sleeps(command) { Purpose::Sleep } else { Purpose::Run };
                (purpose, gatherer.command(command))
            }
            (_, None) => (Purpose::Other, Name::default()),
        };
        // A command's description and time limit vary while it stays the same.
        let asked = self.command.map_or(self.whole, Quoted::bytes);
        let signature = Key::of_bytes(asked).with(Key::of(tool).0).0 as u32;
        Use { key, tool: gatherer.name(tool), subject, signature, purpose }
    }
}

fn patched_file(patch: &[u8]) -> Cow<'_, str> {
    let named = patch.split(|byte| *byte == b'\n').find_map(|line| line.strip_prefix(b"*** Update File: "));
    String::from_utf8_lossy(named.unwrap_or_default())
}

/// Returns the string that follows `name:` in JavaScript.
fn property<'a>(script: &'a str, name: &str) -> Option<Quoted<'a>> {
    script.match_indices(name).find_map(|(at, _)| {
        let value = script[at + name.len()..].trim_start_matches(['"', ' ']).strip_prefix(':')?;
        Json::leading_text(value.as_bytes())
    })
}

/// Estimates the tokens of a result: a string, or parts that are text and images.
pub(crate) fn result_tokens(json: &mut Json) -> Parsed<u32> {
    content_bytes(json).map(|bytes| narrow(bytes.div_ceil(BYTES_PER_TOKEN)))
}

/// An image counts as the text that would cost as much.
fn content_bytes(json: &mut Json) -> Parsed<usize> {
    if json.is_text() {
        return Ok(word(json.text()?).len());
    }
    let mut bytes = 0;
    let mut part = |json: &mut Json, key: &[u8]| {
        bytes += match key {
            b"type" | b"id" | b"name" => 0,
            b"source" | b"inlineData" | b"image_url" => attachment_bytes(json)?,
            _ => content_bytes(json)?,
        };
        Ok(())
    };
    if json.is_object() {
        json.members(&mut part)?;
    } else {
        json.items(|json| part(json, b""))?;
    }
    Ok(bytes)
}

fn attachment_bytes(json: &mut Json) -> Parsed<usize> {
    let (mut data, mut kind) = (None, None);
    if json.is_text() {
        data = json.text()?;
    } else {
        json.members(|json, key| {
            match key {
                b"data" | b"url" => data = json.text()?,
                b"type" => kind = json.text()?,
                _ => {}
            }
            Ok(())
        })?;
    }
    Ok(if word(kind) == b"text" { word(data).len() } else { image_tokens(word(data)) * BYTES_PER_TOKEN })
}

/// Takes base64, alone or in a `data:` URL.
fn image_tokens(data: &[u8]) -> usize {
    let head = &data[..data.len().min(IMAGE_HEADER_BYTES)];
    let head = head.rsplit(|byte| *byte == b',').next().unwrap_or(head);
    let decoded = base64::engine::general_purpose::STANDARD.decode(&head[..head.len() / 4 * 4]).ok();
    let size = decoded.and_then(|bytes| imagesize::blob_size(&bytes).ok());
    let tokens = size.map(|size| size.width.saturating_mul(size.height).div_ceil(PIXELS_PER_TOKEN));
    tokens.map_or(MAX_IMAGE_TOKENS, |tokens| tokens.min(MAX_IMAGE_TOKENS))
}
