//! The effects of a tool that Jarvis does not know.

use jarvis_model::{AccessKind, HazardKind, Rewrite};
use jarvis_sys::path::{expand, fold};
use serde_json::Value;

use crate::call::Place;
use crate::programs::mentions;
use crate::recorder::{Reach, Recorder};
use crate::{forge, limits, shell};

const PATH_KEYS: &str = "path paths filepath filepaths file files filename filenames dir dirs directory \
    directories folder folders root cwd workdir source sources src destination dest dst";
const TEXT_KEYS: &str = "content contents text body message description title prompt query pattern patterns \
    regex string str code comment note summary question answer label subject thought plan exclude";
const SOURCE_KEYS: &str = "source sources src from input";
const FOLDER_KEYS: &str = "cwd workdir root repo";
const WRITING_VERBS: &str =
    "write edit create update append save put patch replace insert mkdir touch modify move rename copy";
const DELETING_VERBS: &str = "delete remove rm unlink trash";
const READING_VERBS: &str = "read get list view show";
const WALKING_VERBS: &str = "search grep find glob tree walk recursive archive zip move rename copy";
const LISTING_VERBS: &str = "list tree glob stat info exists";
const RUNNING_VERBS: &str = "shell bash terminal process command commands";
const FORGE_NOUNS: &str = "comment comments issue issues review discussion pull merge pr mr";

pub fn follow(name: &str, input: &Value, place: &Place, recorder: &mut Recorder) {
    // The part before the last `__` names the server, which says nothing of this tool.
    let verbs = words(name.rsplit("__").next().unwrap_or(name));
    let walks = any_in(&verbs, WALKING_VERBS) || input.get("recursive") == Some(&Value::Bool(true));
    let reach = if walks { Reach::Tree } else { Reach::Itself };
    let posts = any_in(&verbs, FORGE_NOUNS) && !any_in(&verbs, READING_VERBS) && !any_in(&verbs, "search");
    if name.starts_with("mcp_") {
        recorder.send(name);
    }
    if any_in(&verbs, "file files directory") {
        recorder.by_file_tool();
    }
    let mut waiting = vec![("", input)];
    while let Some((key, value)) = waiting.pop() {
        match value {
            Value::Object(fields) => waiting.extend(fields.iter().rev().map(|(key, value)| (&**key, value))),
            Value::Array(items) => waiting.extend(items.iter().rev().map(|item| (key, item))),
            Value::String(text) => {
                let key = words(key);
                if posts && forge::holds_command(text) {
                    recorder.hazard(HazardKind::ForgeCommand, name, None);
                }
                if any_in(&verbs, RUNNING_VERBS)
                    && matches!(key.as_slice(), [only] if ["command", "cmd"].contains(&only.as_str()))
                {
                    let named =
                        FOLDER_KEYS.split(' ').find_map(|key| input.get(key)?.as_str()).unwrap_or_default();
                    shell::follow(text, fold(&expand(named, place.folder, place.home)), place, recorder);
                    continue;
                }
                if any_in(&key, "url uri") && mentions::is_web_address(text) {
                    mentions::host(text).into_iter().for_each(|host| recorder.send(host));
                }
                let Some(path) = path_in(&key, text) else { continue };
                let path = expand(&path, place.folder, place.home);
                match kind(&verbs, &key) {
                    AccessKind::Read if any_in(&verbs, LISTING_VERBS) => recorder.look(&path, reach),
                    AccessKind::Read => recorder.access(AccessKind::Read, &path, reach),
                    AccessKind::Delete if any_in(&verbs, "move rename") => recorder.move_away(&path, reach),
                    kind @ (AccessKind::Write | AccessKind::Delete) => {
                        recorder.access(kind, &path, reach);
                        recorder.rewrite(&path, || Some(rewrite(&verbs, input)));
                    }
                }
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }
}

fn rewrite(verbs: &[String], input: &Value) -> Rewrite {
    let replacement =
        |edit: &Value| Some((edit["oldText"].as_str()?.into(), edit["newText"].as_str()?.into()));
    let edits = input["edits"].as_array().and_then(|edits| edits.iter().map(replacement).collect());
    let whole = input["content"].as_str().filter(|_| any_in(verbs, "write create save"));
    let known = whole.map(|text| Rewrite::Whole(text.into())).or(edits.map(Rewrite::Replace));
    known.unwrap_or_else(|| Rewrite::Other(input.to_string()))
}

fn kind(verbs: &[String], key: &[String]) -> AccessKind {
    let is_source = any_in(key, SOURCE_KEYS);
    if any_in(verbs, READING_VERBS) || any_in(key, FOLDER_KEYS) {
        AccessKind::Read
    } else if any_in(verbs, DELETING_VERBS) || (is_source && any_in(verbs, "move rename")) {
        AccessKind::Delete
    } else if any_in(verbs, WRITING_VERBS) && !is_source {
        AccessKind::Write
    } else {
        AccessKind::Read
    }
}

fn path_in(key: &[String], text: &str) -> Option<String> {
    let noun = &key[key.len().saturating_sub(1)..];
    if text.is_empty() || text.len() > limits::PATH_BYTES || text.contains('\n') || any_in(noun, TEXT_KEYS) {
        return None;
    }
    if text.contains("://") {
        return file_url(text);
    }
    let is_rooted = text.starts_with("~/") || std::path::Path::new(text).has_root();
    (any_in(noun, PATH_KEYS) || (is_rooted && !text.contains(' '))).then(|| text.into())
}

/// Returns the path in a `file://` address.
pub fn file_url(text: &str) -> Option<String> {
    let address = text.strip_prefix("file://")?;
    let path = &address[address.find('/')?..];
    let has_drive = cfg!(windows) && path.get(2..3) == Some(":");
    let path = if has_drive { path.trim_start_matches('/') } else { path };
    Some(percent_encoding::percent_decode_str(path).decode_utf8_lossy().into_owned())
}

/// Returns the words of a name in snake, kebab or camel case, in lower case.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lowercase = false;
    for character in name.chars().take(200) {
        if follows_lowercase && character.is_uppercase() {
            spaced.push(' ');
        }
        follows_lowercase = character.is_lowercase();
        spaced.push(if character.is_alphanumeric() { character.to_ascii_lowercase() } else { ' ' });
    }
    spaced.split_whitespace().map(String::from).collect()
}

fn any_in(words: &[String], list: &str) -> bool {
    words.iter().any(|word| list.split(' ').any(|listed| listed == word))
}
