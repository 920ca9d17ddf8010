//! Sending text to a file, a webhook or the desktop.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use jarvis_model::text::printable;
use jarvis_model::{AllowedHosts, Destination, Secret, WebhookForm};
use jarvis_net::{Endpoint, NetError};
use jarvis_sys::process;

use crate::layout::Room;

pub const BRIEFING_TITLE: &str = "Jarvis briefing";
pub const NOTICE_TITLE: &str = "Jarvis needs your yes";
/// Past 4,096 bytes ntfy makes an attachment of a message, and Slack advises 4,000 characters.
const WEBHOOK_BYTES: usize = 3_800;
const DESKTOP_BYTES: usize = 500;
const COMMAND_TIME: Duration = Duration::from_secs(20);
const MAX_SECRET_BYTES: u64 = 16 << 10;

/// A destination that is ready to be sent to.
pub enum Channel<'d> {
    File(&'d Path),
    Webhook { form: WebhookForm, endpoint: Endpoint, token: Option<String> },
    Desktop,
}

#[derive(Debug, thiserror::Error)]
pub enum DeliveryError {
    #[error("the variable {0} is not set")]
    Unset(String),
    #[error("the command that gives a secret failed: {0}")]
    Secret(io::Error),
    #[error("cannot show a notice with {program}: {cause}")]
    Desktop { program: String, cause: io::Error },
    #[error(transparent)]
    Net(#[from] NetError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl<'d> Channel<'d> {
    pub fn open(
        destination: &'d Destination,
        allowed: &AllowedHosts,
        variables: &BTreeMap<String, String>,
    ) -> Result<Self, DeliveryError> {
        Ok(match destination {
            Destination::File(file) => Self::File(file),
            Destination::Desktop => Self::Desktop,
            Destination::Webhook(webhook) => Self::Webhook {
                form: webhook.form,
                endpoint: Endpoint::new(&reveal(&webhook.url, variables)?, allowed)?,
                token: webhook.token.as_ref().map(|token| reveal(token, variables)).transpose()?,
            },
        })
    }

    pub fn room(&self) -> Room {
        let bytes = match self {
            Self::File(_) => usize::MAX,
            Self::Webhook { .. } => WEBHOOK_BYTES,
            Self::Desktop => DESKTOP_BYTES,
        };
        Room::Message { bytes }
    }

    /// Returns what it may be called in output, which leaves out a URL's path.
    pub fn name(&self) -> String {
        match self {
            Self::File(file) => file.display().to_string(),
            Self::Webhook { endpoint, .. } => endpoint.host().into(),
            Self::Desktop => "the desktop".into(),
        }
    }

    /// `title` must be Jarvis's own words, since it becomes a header.
    pub fn send(&self, title: &str, text: &str) -> Result<(), DeliveryError> {
        let text = printable(text.trim_end());
        match self {
            Self::File(file) => {
                // Indented, it is a block of code to Markdown: no link in it loads, and no checkbox counts.
                let block: String =
                    text.lines().map(|line| format!("    {line}").trim_end().to_owned() + "\n").collect();
                Ok(jarvis_sys::fs::append(file, format!("\n## {title}\n\n{block}").as_bytes())?)
            }
            Self::Webhook { form: WebhookForm::Ntfy, endpoint, token } => {
                let headers = [("Content-Type", "text/plain; charset=utf-8"), ("Title", title)];
                let text = jarvis_model::text::clip(&text, WEBHOOK_BYTES);
                Ok(endpoint.post(&headers, token.as_deref(), text.as_bytes())?)
            }
            Self::Webhook { form: WebhookForm::Slack, endpoint, token } => {
                let block = format!(
                    "*{title}*\n```\n{}\n```",
                    escaped(&text).replace("``", "` `").replace("``", "` `")
                );
                let body = serde_json::json!({"text": block, "unfurl_links": false, "unfurl_media": false});
                Ok(endpoint.post(
                    &[("Content-Type", "application/json")],
                    token.as_deref(),
                    body.to_string().as_bytes(),
                )?)
            }
            Self::Desktop => {
                let command = notifier(title, &text);
                let program = command.get_program().to_string_lossy().into_owned();
                let shown = process::read_bounded(command, COMMAND_TIME, MAX_SECRET_BYTES);
                shown.map(drop).map_err(|cause| DeliveryError::Desktop { program, cause })
            }
        }
    }
}

/// Returns the value that a secret's variable or command gives.
pub fn reveal(secret: &Secret, variables: &BTreeMap<String, String>) -> Result<String, DeliveryError> {
    let value = match secret {
        Secret::Given(value) => value.clone(),
        Secret::Variable(name) => variables
            .get(name)
            .filter(|value| !value.is_empty())
            .ok_or_else(|| DeliveryError::Unset(name.clone()))?
            .clone(),
        Secret::Command(line) => process::read_bounded(process::shell(line), COMMAND_TIME, MAX_SECRET_BYTES)
            .map_err(DeliveryError::Secret)?,
    };
    Ok(value.trim().lines().next().unwrap_or_default().into())
}

/// Slack reads `<!channel>` as a mention, and Linux desktops read a notice as markup.
fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// The text is always an argument or a variable, and never part of a script.
fn notifier(title: &str, text: &str) -> Command {
    let mut command;
    if cfg!(target_os = "macos") {
        command = process::command("osascript");
        let script =
            "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run";
        command.args(["-e", script, title, text]);
    } else if cfg!(windows) {
        command = process::command("powershell");
        let script = "Add-Type -AssemblyName System.Windows.Forms; $icon = New-Object System.Windows.Forms.NotifyIcon; \
                      $icon.Icon = [System.Drawing.SystemIcons]::Information; $icon.Visible = $true; \
                      $icon.ShowBalloonTip(5000, $env:NOTICE_TITLE, $env:NOTICE_TEXT, 'None'); Start-Sleep 5; $icon.Dispose()";
        command.args(["-NoProfile", "-Command", script]).env("NOTICE_TITLE", title).env("NOTICE_TEXT", text);
    } else {
        command = process::command("notify-send");
        command.args(["--app-name=Jarvis", "--", title, &escaped(text).replace('\\', "\\\\")]);
    }
    command
}
