//! The small pieces that templates are made of. Whatever text goes in stays text.

use std::fmt::{self, Display, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use askama::filters::{Escaper, Html, Safe};
use jarvis_model::text::{self, printable, variant_name};
pub use jarvis_model::text::{clip, dollars};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::reading::Reading;

const MAX_DIFF_LINES: usize = 3_000;
static HOME: OnceLock<PathBuf> = OnceLock::new();

pub type Markup = Safe<String>;

/// Escapes markup, and writes out the characters that would hide or reorder what a person approves.
#[derive(Clone, Copy)]
pub struct Inert;

impl Escaper for Inert {
    fn write_escaped_str<W: Write>(&self, to: W, text: &str) -> fmt::Result {
        Html.write_escaped_str(to, &printable(text))
    }
}

pub fn escape(text: &str) -> String {
    exact(&printable(text)).0
}

/// Escapes only markup, for text that comes back as input.
pub fn exact(text: &str) -> Markup {
    let mut escaped = String::new();
    let _ = Html.write_escaped_str(&mut escaped, text);
    Safe(escaped)
}

/// Returns a message in which what stands between backticks is set as code.
pub fn prose(text: &str) -> Markup {
    let is_paired = text.matches('`').count().is_multiple_of(2);
    let piece = |(at, piece): (usize, &str)| {
        if at % 2 == 1 { format!("<code>{}</code>", escape(piece)) } else { escape(piece) }
    };
    Safe(if is_paired { text.split('`').enumerate().map(piece).collect() } else { escape(text) })
}

pub fn set_home(home: &Path) {
    HOME.get_or_init(|| home.into());
}

pub fn path(path: &Path) -> String {
    HOME.get()
        .and_then(|home| path.strip_prefix(home).ok())
        .map_or_else(|| path.into(), |rest| Path::new("~").join(rest))
        .display()
        .to_string()
}

/// Returns the address of a file's page.
pub fn editor(file: &Path) -> String {
    href("/knowledge/file", "path", file.display())
}

pub fn href(page: &str, name: &str, value: impl Display) -> String {
    format!(
        "{page}?{name}={}",
        String::from_iter(form_urlencoded::byte_serialize(value.to_string().as_bytes()))
    )
}

/// Links to an address that came from outside, if it is one of the web.
pub fn outward(url: &str) -> Markup {
    let (is_web, url) = (url.starts_with("https://") || url.starts_with("http://"), escape(url));
    Safe(if is_web {
        format!("<a href=\"{url}\" rel=\"noreferrer\" target=\"_blank\">{url}</a>")
    } else {
        url
    })
}

/// Returns a time, which the script turns into an age.
pub fn when(time: &Timestamp) -> Markup {
    let local = clock(time);
    Safe(format!(
        "<time datetime=\"{}\" title=\"{local}\">{local}</time>",
        time.strftime("%Y-%m-%dT%H:%M:%SZ")
    ))
}

pub fn clock(time: &Timestamp) -> String {
    TimeZone::system().to_datetime(*time).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

pub fn usd(amount: &Option<f64>) -> String {
    amount.map_or("–".into(), dollars)
}

pub fn money(amount: &f64) -> String {
    dollars(*amount)
}

pub fn short(count: &u64) -> String {
    text::short(*count)
}

pub fn grouped(count: &usize) -> String {
    text::grouped(*count as u64)
}

pub fn counted(count: &usize, noun: &str) -> String {
    text::many(*count as u64, noun)
}

pub fn name(variant: &impl Serialize) -> String {
    variant_name(variant).replace('_', " ")
}

pub fn badge(variant: &impl Serialize) -> Markup {
    tag(&name(variant))
}

/// Returns a word or phrase in the colour of its meaning.
pub fn tag(words: &str) -> Markup {
    let starts = |all: &str| all.split(',').any(|start| words.to_lowercase().starts_with(start));
    let tone = match () {
        () if starts("ok,done,live,met,completed,faster,approved,enforced,certified") => "good",
        () if starts(
            "failed,refused,invalid,down,degraded,not met,deny,rejected,slower,error,void,stopped",
        ) =>
        {
            "bad"
        }
        () if starts(
            "restarting,partial,unverified,blocked,ask,wait,paused,unrecorded,limit,interrupted,warning,flagged,untrusted,stand",
        ) =>
        {
            "warn"
        }
        () if starts(
            "listening,thinking,speaking,running,working,planning,preparing,verifying,reviewing,delivering,leading,starting,implemented,checked",
        ) =>
        {
            "busy"
        }
        () => "plain",
    };
    Safe(format!("<span class=\"tag {tone}\">{}</span>", escape(words)))
}

pub fn diff(text: &str) -> Markup {
    let line = |line: &str| {
        let class = match line.as_bytes() {
            [b'+', b'+', b'+', b' ', ..] | [b'-', b'-', b'-', b' ', ..] | [b'@', b'@', ..] | [b'i', ..] => {
                "place"
            }
            [b'd', ..] => "file",
            [b'+', ..] => "added",
            [b'-', ..] => "removed",
            _ => "same",
        };
        format!("<span class=\"{class}\">{}\n</span>", escape(&clip(line, 2_000)))
    };
    let (shown, more) = (
        String::from_iter(text.lines().take(MAX_DIFF_LINES).map(line)),
        text.lines().count().saturating_sub(MAX_DIFF_LINES),
    );
    let cut = if more > 0 {
        format!("<p class=\"empty\">{} more are left out.</p>", counted(&more, "line"))
    } else {
        String::new()
    };
    Safe(format!("<pre class=\"diff\" tabindex=\"0\">{shown}</pre>{cut}"))
}

impl<T> Reading<T> {
    /// Returns a panel's heading, with its source and age, and its error if it has one.
    pub fn head(&self, title: &str) -> Markup {
        let (title, source, seconds) = (escape(title), escape(&self.source), self.stale_after_seconds);
        let age = self.observed_at.as_ref().map(|time| when(time).0).unwrap_or_default();
        let state = match (&self.error, &self.value) {
            (Some(error), _) => format!("<p class=\"problem\">{}</p>", prose(error).0),
            (None, None) => "<p class=\"empty awaited\">Reading…</p>".into(),
            (None, Some(_)) => String::new(),
        };
        Safe(format!(
            "<header><h2>{title}</h2><p class=\"source\" data-stale-after=\"{seconds}\"><code title=\"{source}\">{source}</code>{age}</p></header>{state}"
        ))
    }
}

/// A command with some of its input, for a button or a form.
pub struct Deed {
    command: &'static str,
    input: Map<String, Value>,
    question: Option<String>,
}

pub fn deed(command: &'static str) -> Deed {
    Deed { command, input: Map::new(), question: None }
}

impl Deed {
    pub fn with(mut self, name: &str, value: impl Serialize) -> Self {
        self.input.insert(name.into(), serde_json::to_value(value).unwrap_or_default());
        self
    }

    pub fn asking(self, question: &str) -> Self {
        Self { question: Some(question.into()), ..self }
    }

    pub fn attributes(&self) -> Markup {
        let question = self
            .question
            .as_ref()
            .map(|text| format!(" data-question=\"{}\"", escape(text)))
            .unwrap_or_default();
        let input = exact(&Value::Object(self.input.clone()).to_string()).0;
        Safe(format!("data-command=\"{}\" data-input=\"{input}\"{question}", self.command.replace(' ', "-")))
    }

    pub fn button(&self, label: &str, class: &str) -> Markup {
        Safe(format!(
            "<button type=\"button\" class=\"{class}\" {}>{}</button>",
            self.attributes().0,
            escape(label)
        ))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn what_hides_text_is_written_out_and_only_the_web_is_linked() {
        assert_eq!(escape("rm \u{202e}<b>\u{1b}"), "rm \\u{202e}&#60;b&#62;\\u{1b}");
        assert_eq!(outward("javascript:alert(1)").0, "javascript:alert(1)");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(11), ..ProptestConfig::default() })]

        #[test]
        fn no_text_adds_markup(text in "[<>\"'&a-c=/ +é\u{202e}]{1,30}") {
            let pieces = |text: &str| {
                let button = deed("stop").with("id", text).asking(text).button(text, "plain");
                [tag(text), prose(&format!("`{text}` {text}")), diff(text), outward(&format!("https://{text}")), button, Safe(href("/", "q", text))]
                    .map(|piece| piece.0.matches(['<', '>', '\'']).count())
            };
            prop_assert_eq!(pieces(&text), pieces("x"));
            prop_assert_eq!(deed("stop").with("id", &text).attributes().0.matches('"').count(), 4);
        }
    }
}
