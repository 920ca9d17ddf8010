//! The front matter of a Markdown file, valid YAML or not.
//!
//! About one in five in real repositories is not, as in `paths: **/*.cs,**/*.csproj`.

use std::path::Path;

use crate::Problem;
use serde_json::Value;

/// One top-level key.
#[derive(Debug)]
pub struct Entry {
    /// In lowercase.
    pub key: String,
    pub value: Value,
    pub line: usize,
}

/// Returns the offset at which the body starts. Front matter that cannot be read counts as part of it.
pub fn body_start(text: &str) -> usize {
    split(Path::new(""), text).map_or(0, |(_, start)| start)
}

/// Returns the front matter's entries, and the offset at which the body starts.
pub fn split(file: &Path, text: &str) -> Result<(Vec<Entry>, usize), Problem> {
    let mut offset = text.len() - text.trim_start_matches('\u{feff}').len();
    let no_matter = Ok((Vec::new(), offset));
    let mut lines = text[offset..].split_inclusive('\n').zip(1..).filter_map(|(raw, number)| {
        offset += raw.len();
        (!raw.trim().is_empty()).then_some((raw.trim_end(), number, offset))
    });
    let Some((_, opening, _)) = lines.next().filter(|(line, ..)| is_fence(line)) else { return no_matter };
    let mut inside = Vec::new();
    let closing = lines.find(|&(line, number, _)| {
        let closes = is_fence(line) || line == "...";
        if !closes && !line.trim_start().starts_with('#') {
            inside.push((line, number));
        }
        closes
    });
    match (inside.first().map(|(line, _)| key_of(line.trim_start()).is_some()), closing) {
        // A file may also open with a divider.
        (Some(false), _) | (None, None) if !mentions_a_route(&inside) => no_matter,
        (_, Some((_, _, body_start))) => Ok((entries(file, &inside)?, body_start)),
        (_, None) => {
            Err(broken(file, opening, "the front matter is never closed", "end it with a line `---`"))
        }
    }
}

/// Returns the items of a list, however it is written.
pub fn texts(value: &Value) -> Result<Vec<String>, String> {
    let scalar = |item: &Value| match item {
        Value::String(text) => Ok(text.trim().to_owned()),
        Value::Number(_) | Value::Bool(_) => Ok(item.to_string()),
        Value::Null | Value::Array(_) | Value::Object(_) => Err("an item is not text".to_owned()),
    };
    let mut texts = match value {
        Value::Null => Vec::new(),
        Value::Array(items) => items.iter().map(scalar).collect::<Result<_, _>>()?,
        other => {
            // The whole comma string may stand in one pair of quotes.
            let items = split_list(&scalar(other)?).ok_or("a quote is never closed")?;
            items.iter().flat_map(|item| split_list(item).unwrap_or_else(|| vec![item.clone()])).collect()
        }
    };
    texts.retain(|text| !text.is_empty());
    Ok(texts)
}

fn is_fence(line: &str) -> bool {
    line.trim().len() >= 3 && line.trim().bytes().all(|byte| byte == b'-')
}

fn mentions_a_route(lines: &[(&str, usize)]) -> bool {
    lines.iter().any(|(line, _)| ["paths", "topics"].iter().any(|key| line.trim_start().starts_with(key)))
}

fn broken(file: &Path, line: usize, message: &str, cure: &str) -> Problem {
    Problem::error("front-matter", file, line, format!("{message}, so nothing in this file is used"), cure)
}

fn key_of(line: &str) -> Option<(&str, &str)> {
    let (key, rest) = line.split_once(':')?;
    let key = key.trim_end().trim_matches(['"', '\'']);
    let is_word = key.chars().all(|character| character.is_alphanumeric() || "_-".contains(character));
    (is_word && key.starts_with(char::is_alphabetic)).then(|| (key, rest.trim()))
}

/// Reads each top-level key by itself, so that a loose one does not spoil the others.
fn entries(file: &Path, lines: &[(&str, usize)]) -> Result<Vec<Entry>, Problem> {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let margin = lines.first().map_or(0, |(line, _)| indent(line));
    let starts_entry = |line: &str| indent(line) <= margin && !line.trim_start().starts_with(['-', ']', '}']);
    let read = |group: &[(&str, usize)]| {
        let (first, line) = group[0];
        let fault =
            |message: &str| broken(file, line, message, "write it as in `paths: [\"web/**\", \"*.css\"]`");
        let (key, inline) =
            key_of(first.trim_start()).ok_or_else(|| fault("this line is not `key: value`"))?;
        let below: Vec<_> = group[1..].iter().map(|(line, _)| *line).collect();
        let value = read_value(inline, &below)
            .ok_or_else(|| fault(&format!("the value of `{key}` is unfinished")))?;
        Ok(Entry { key: key.to_lowercase(), value, line })
    };
    lines.chunk_by(|_, (next, _)| !starts_entry(next)).map(read).collect()
}

fn read_value(inline: &str, below: &[&str]) -> Option<Value> {
    // YAML would take the `!` of an excluded path for a tag and drop it, so flat values are read here.
    let nests = |line: &&str| {
        key_of(line.trim_start().trim_start_matches(['-', ' ']))
            .is_some_and(|(_, rest)| rest.is_empty() || line.contains(": "))
    };
    if inline.starts_with(['|', '>'])
        || (inline.starts_with(['{', '[']) && inline.contains(": "))
        || below.iter().any(nests)
    {
        let yaml = format!("value: {inline}\n{}", below.join("\n").replace('\t', "  "));
        if let Ok(mut mapping) = serde_saphyr::from_str::<Value>(&yaml) {
            return mapping.get_mut("value").map(Value::take);
        }
    }
    let mut lines = std::iter::once(inline)
        .chain(below.iter().copied())
        .map(without_comment)
        .filter(|line| !line.is_empty());
    if inline.is_empty() && below.first().is_some_and(|line| line.trim_start().starts_with('-')) {
        return lines.map(|line| unquote(line.trim_start_matches('-')).map(Value::from)).collect();
    }
    let joined = lines.by_ref().collect::<Vec<_>>().join(" ");
    match joined.strip_prefix('[') {
        Some(rest) if rest.ends_with(']') => Some(split_list(&rest[..rest.len() - 1])?.into()),
        Some(rest) if !rest.contains(']') => None,
        _ if matches!(joined.as_str(), "" | "null" | "~") => Some(Value::Null),
        _ => Some(joined.into()),
    }
}

fn without_comment(line: &str) -> &str {
    if serde_json::from_str::<String>(line).is_ok() {
        return line.trim();
    }
    let unquoted =
        |at: usize| ['"', '\''].iter().all(|quote| line[..at].matches(*quote).count().is_multiple_of(2));
    line.find(" #").filter(|&at| unquoted(at)).map_or(line, |at| &line[..at]).trim()
}

const QUOTES: [(char, char); 4] = [('"', '"'), ('\'', '\''), ('“', '”'), ('‘', '’')];

/// Returns text without the quotes around it, or `None` if a quote is never closed.
pub fn unquote(text: &str) -> Option<String> {
    let text = text.trim();
    match QUOTES.iter().find(|(open, _)| text.starts_with(*open)) {
        Some(&(open, close)) => {
            let inner = text.strip_prefix(open)?.strip_suffix(close)?;
            Some(serde_json::from_str(text).unwrap_or_else(|_| inner.into()))
        }
        None => Some(text.into()),
    }
}

/// Splits text at the commas outside quotes and braces. Returns `None` if a quote is never closed.
fn split_list(text: &str) -> Option<Vec<String>> {
    let mut items = Vec::new();
    let (mut start, mut depth, mut closing_quote) = (0, 0_usize, None);
    let mut characters = text.char_indices();
    while let Some((at, character)) = characters.next() {
        match (closing_quote, character) {
            (Some('"'), '\\') => drop(characters.next()),
            (Some(quote), _) => closing_quote = closing_quote.filter(|_| quote != character),
            (None, '{') => depth += 1,
            (None, '}') => depth = depth.saturating_sub(1),
            (None, ',') if depth == 0 => {
                items.push(&text[start..at]);
                start = at + 1;
            }
            (None, _) => {
                let opening = QUOTES
                    .iter()
                    .find(|(open, _)| *open == character && text[start..at].trim_end().is_empty());
                closing_quote = opening.map(|(_, close)| *close);
            }
        }
    }
    items.push(&text[start..]);
    items.into_iter().filter(|item| !item.trim().is_empty()).map(unquote).collect()
}

/// Returns any value as one text.
pub fn scalar(value: &Value) -> String {
    match value {
        Value::String(text) => unquote(text).unwrap_or_else(|| text.clone()),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}
