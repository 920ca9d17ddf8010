//! The few lines that a worker returns to its wave.

use jarvis_model::redact;
use jarvis_model::text::{clip, one_line, printable};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MAX_LINES: usize = 20;
const MAX_LINE_BYTES: usize = 240;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Account {
    pub tried: Vec<String>,
    /// Each with its reason.
    pub rejected: Vec<String>,
    pub not_run: Vec<String>,
    pub next: String,
}

impl Account {
    /// Returns it within its limit. The longest list gives way first, so that none is lost to another.
    pub(crate) fn cut(self) -> Self {
        let mut lists = [self.tried, self.rejected, self.not_run]
            .map(|list| Vec::from_iter(list.iter().map(|text| line(text)).filter(|text| !text.is_empty())));
        while lists.iter().map(Vec::len).sum::<usize>() >= MAX_LINES {
            lists.iter_mut().max_by_key(|list| list.len()).and_then(Vec::pop);
        }
        let [tried, rejected, not_run] = lists;
        Self { tried, rejected, not_run, next: line(&self.next) }
    }

    pub fn lines(&self) -> Vec<String> {
        let next = std::slice::from_ref(&self.next);
        let parts = [
            ("Tried", &self.tried[..]),
            ("Rejected", &self.rejected),
            ("Not run", &self.not_run),
            ("Next", next),
        ];
        let labelled =
            parts.into_iter().flat_map(|(label, texts)| texts.iter().map(move |text| (label, text)));
        labelled
            .filter(|(_, text)| !text.is_empty())
            .map(|(label, text)| format!("{label}: {text}"))
            .collect()
    }
}

/// Returns an agent's text as one short line, which can open no comment or mark in a handoff.
pub(super) fn line(text: &str) -> String {
    clip(&printable(&one_line(&redact(text))).replace("<!", "< !"), MAX_LINE_BYTES).into()
}
