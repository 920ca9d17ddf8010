//! The one browser of a base. A process of its own keeps it, so that a page outlasts the command that opened it.

#[cfg(unix)]
mod keeper;

use jarvis_body::browser::{Control, Reach};
use jarvis_knowledge::Settings;
#[cfg(unix)]
pub use keeper::keep_browser;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{App, AppError};

/// The argument with which the binary becomes the keeper. The base follows.
pub const BROWSER_ARGUMENT: &str = "--keep-browser";

/// What the browser is to do. `on` is the address that was judged, and any other ends it.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Order {
    Open { url: String },
    Locate,
    Read,
    Click { on: String, target: String },
    Fill { on: String, target: String, text: String },
    Picture { on: String },
}

/// The page after an order.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Visit {
    pub url: String,
    pub title: String,
    /// The HTTP status of its document.
    pub status: Option<u16>,
    /// The hosts that it was kept from.
    pub blocked: Vec<String>,
    /// What its dialogs said. Each was dismissed.
    pub dialogs: Vec<String>,
    /// Filled only by `browser read`.
    pub text: String,
    /// What can be clicked or filled, or the one that was.
    pub controls: Vec<Control>,
    /// False if some text was left out, or a field took something other than it was given.
    #[serde(rename = "exact")]
    pub is_exact: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(skip)]
    pub(crate) png: Vec<u8>,
}

impl App<'_> {
    pub(crate) fn browser_reach(&self) -> Reach {
        let hud = self.serve_health().url.and_then(|url| url::Url::parse(&url).ok()?.port());
        Reach { hosts: Settings::load(&self.base).0.allowed_hosts, closed_ports: hud.into_iter().collect() }
    }

    #[cfg(not(unix))]
    pub(crate) fn browse(&self, _: &Order) -> Result<Visit, AppError> {
        Err(unavailable())
    }

    #[cfg(not(unix))]
    pub(crate) fn end_browser(&self) {}
}

#[cfg(not(unix))]
pub fn keep_browser(_: &crate::World, _: &std::path::Path) -> Result<(), AppError> {
    Err(unavailable())
}

#[cfg(not(unix))]
fn unavailable() -> AppError {
    let message = format!("{}Jarvis cannot drive a browser on this system yet", crate::error::UNAVAILABLE);
    AppError::failed(message, "`jarvis app open` opens a link in your own")
}

impl Visit {
    /// Returns the host, which is all of an address that a page cannot choose.
    pub(crate) fn host(&self) -> Result<String, AppError> {
        let url = url::Url::parse(self.url.strip_prefix("blob:").unwrap_or(&self.url)).ok();
        let host = url.and_then(|url| {
            Some(jarvis_model::AllowedHosts::entry_for(url.host_str()?, url.port_or_known_default()?))
        });
        host.ok_or_else(no_page)
    }
}

fn no_page() -> AppError {
    AppError::failed("the browser has no page open", "`jarvis browser open URL` comes first")
}
