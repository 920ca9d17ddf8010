//! Times and names, as a person would say them.

use std::path::Path;

use jarvis_model::text::{clip, one_line};
use jiff::Timestamp;
use jiff::tz::TimeZone;

/// Returns `14:02`, `yesterday 18:30`, `Tuesday 09:15` or a date, whichever is enough.
pub fn when(time: Timestamp, now: Timestamp) -> String {
    let [then, today] = [time, now].map(|time| TimeZone::system().to_datetime(time));
    let form = match today.date().duration_since(then.date()).as_hours() / 24 {
        0 => "%H:%M",
        1 => "yesterday %H:%M",
        -6..=-1 | 2..=6 => "%A %H:%M",
        _ => "%Y-%m-%d",
    };
    then.strftime(form).to_string()
}

/// Returns a project's ID as it is, and the last part of a path.
pub fn name(project: &str) -> &str {
    Path::new(project).file_name().and_then(|name| name.to_str()).unwrap_or(project)
}

/// Returns the start of some Markdown as one plain line.
pub fn gist(text: &str, limit: usize) -> String {
    let lines =
        text.lines().filter(|line| !line.starts_with("```")).map(|line| line.trim_start_matches(['#', '>']));
    clip(&one_line(&lines.collect::<Vec<_>>().join(" ").replace("**", "")), limit).into()
}

pub fn quoted(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into()
}

/// Returns the first few of some names, and how many more there are.
pub fn some_of<T: AsRef<str>>(names: impl IntoIterator<Item = T>, shown: usize, total: usize) -> String {
    let first: Vec<_> = names.into_iter().take(shown).map(|name| name.as_ref().to_owned()).collect();
    match total.saturating_sub(first.len()) {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}
