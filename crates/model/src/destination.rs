//! Where a briefing or a notice can be sent.

use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Destination {
    /// Text is added at its end.
    File(PathBuf),
    Webhook(Webhook),
    Desktop,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Webhook {
    pub form: WebhookForm,
    pub url: Secret,
    pub token: Option<Secret>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WebhookForm {
    Slack,
    Ntfy,
}

/// Where a value that may be a secret comes from.
#[derive(Clone, PartialEq, Eq)]
pub enum Secret {
    Given(String),
    Variable(String),
    Command(String),
}

impl WebhookForm {
    pub fn from_name(name: &str) -> Option<Self> {
        let forms = [("slack", Self::Slack), ("ntfy", Self::Ntfy)];
        forms.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, form)| form)
    }
}

impl std::fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("Secret(..)")
    }
}
