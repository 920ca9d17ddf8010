//! Reading the `steps` of a skill.

use jarvis_model::front_matter::{self, texts};
use serde_json::Value;

use super::Step;

pub const CURE: &str = "give each as `- name: …`, with `check: \"…\"` and `write_once: [\"…\"]` below it";

/// Returns the steps that can be read, and each fault with its line, counted from the key's.
///
/// Each item of a block list is read as front matter of its own. A command or a glob is seldom valid YAML without
/// quotes, and where it is, YAML may change its meaning, as by dropping the `!` of `! grep`.
pub fn read(value: &Value, written: &[&str]) -> (Vec<Step>, Vec<(usize, String)>) {
    let is_blank = |line: &str| line.trim().is_empty() || line.trim_start().starts_with('#');
    let lines: Vec<_> =
        written.iter().copied().enumerate().skip(1).filter(|(_, line)| !is_blank(line)).collect();
    let indent = |line: &str| line.len() - line.trim_start().len();
    let items: Vec<_> = match (lines.first(), value) {
        (Some((_, first)), _) if first.trim_start().starts_with('-') => {
            let starts_item =
                |line: &str| indent(line) <= indent(first) && line.trim_start().starts_with('-');
            lines
                .chunk_by(|_, (_, next)| !starts_item(next))
                .map(|item| (item[0].0, of_lines(item)))
                .collect()
        }
        (_, Value::Array(items)) => items.iter().map(|item| (0, of_value(item))).collect(),
        (_, Value::Null) => Vec::new(),
        _ => vec![(0, Err("this is no list".into()))],
    };
    let (mut steps, mut faults) = (Vec::<Step>::new(), Vec::new());
    for (at, (offset, step)) in items.into_iter().enumerate() {
        match step {
            Ok(step) if step.name.is_empty() => steps.push(Step { name: format!("step {}", at + 1), ..step }),
            Ok(step) => steps.push(step),
            Err(reason) => faults.push((offset, reason)),
        }
    }
    (steps, faults)
}

/// Returns the patterns of every `write_once` in some lines, whatever stands around it.
pub fn outputs(written: &[&str]) -> Vec<String> {
    let bare = |line: &'_ str| line.len() - line.trim_start_matches([' ', '\t', '-']).len();
    let patterns = |(at, line): (usize, &&str)| {
        let (key, _) = line[bare(line)..].split_once(':')?;
        let below = written[at + 1..]
            .iter()
            .take_while(|next| bare(next) > bare(line))
            .map(|next| format!("\n  {}", next.trim()));
        let text = format!("---\n{}{}\n---\n", &line[bare(line)..], below.collect::<String>());
        let is_it = key.trim().replace('-', "_").eq_ignore_ascii_case("write_once");
        texts(&front_matter::split("".as_ref(), &text).ok().filter(|_| is_it)?.0.first()?.value).ok()
    };
    written.iter().enumerate().filter_map(patterns).flatten().collect()
}

fn of_lines(item: &[(usize, &str)]) -> Result<Step, String> {
    let mut lines: Vec<_> = item.iter().map(|(_, line)| (*line).to_owned()).collect();
    lines[0] = lines[0].replacen('-', " ", 1);
    if lines[0].trim_start().starts_with('{') {
        return of_value(&serde_saphyr::from_str(&lines.join("\n")).map_err(|_| "it is not valid YAML")?);
    }
    if lines.len() == 1 && !lines[0].contains(':') {
        return Ok(Step { name: plain(&lines[0]), ..Step::default() });
    }
    let text = format!("---\n{}\n---\n", lines.join("\n"));
    let entries = front_matter::split("".as_ref(), &text).map(|(entries, _)| entries).unwrap_or_default();
    if entries.is_empty() {
        return Err("its lines are not `key: value`".into());
    }
    let fields = entries.into_iter().map(|entry| {
        let inline = lines[entry.line - 2].split_once(':').map_or("", |(_, rest)| rest.trim());
        let value = match entry.value {
            // `[ -f out ]` is a command here, and no list.
            Value::Array(_) if entry.key == "check" && inline.starts_with("[ ") => inline.into(),
            Value::String(text) if entry.key != "write_once" && !inline.starts_with(['|', '>']) => {
                plain(&text).into()
            }
            other => other,
        };
        (entry.key, value)
    });
    of_fields(fields)
}

/// Takes off quotes that hold the whole value, and leaves those of `"$X/run" "a"`.
fn plain(text: &str) -> String {
    let text = text.trim();
    let quoted = text.starts_with(['"', '\'']).then(|| serde_saphyr::from_str::<String>(text).ok()).flatten();
    let curly = || text.strip_prefix('“')?.strip_suffix('”').map(String::from);
    quoted.or_else(curly).unwrap_or_else(|| text.into())
}

fn of_value(item: &Value) -> Result<Step, String> {
    match item {
        Value::Object(fields) => of_fields(fields.clone().into_iter()),
        Value::String(name) if !name.contains(':') => Ok(Step { name: name.clone(), ..Step::default() }),
        _ => Err("it is not a name with fields".into()),
    }
}

fn of_fields(fields: impl Iterator<Item = (String, Value)>) -> Result<Step, String> {
    let (mut step, mut seen) = (Step::default(), Vec::new());
    for (key, value) in fields {
        let key = key.to_lowercase().replace('-', "_");
        let text = || match &value {
            Value::String(text) if !text.trim().is_empty() => Ok(text.trim().to_owned()),
            Value::Bool(_) | Value::Number(_) => Ok(value.to_string()),
            _ => Err(format!("`{key}` is not one text")),
        };
        match key.as_str() {
            _ if seen.contains(&key) => return Err(format!("`{key}` is given twice")),
            "name" => step.name = text()?,
            "check" => step.check = Some(text()?),
            "write_once" => step.write_once = texts(&value)?,
            "description" => {}
            _ => return Err(format!("`{key}` means nothing in a step")),
        }
        seen.push(key);
    }
    Ok(step)
}
