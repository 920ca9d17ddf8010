//! Chromium with a profile of its own, driven over the DevTools pipe.
//!
//! All of its traffic goes through a proxy in this process, which is what holds it to the allowed hosts.

mod chromium;
mod devtools;
mod frames;
mod input;
mod proxy;
mod reach;
mod tabs;

use std::path::{Path, PathBuf};
use std::time::Duration;

use base64::Engine;
use chromium::Chromium;
pub use chromium::find_chromium;
use devtools::Session;
use frames::{Frame, Purpose};
use jarvis_gate::Permit;
use proxy::Proxy;
pub use reach::{Blocked, Reach};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::variables::Variables;
use crate::wait::{go_on, pause, until};
use crate::{BodyError, Halt, Screenshot};

pub const MAX_TEXT_CHARACTERS: usize = 20_000;
pub const MAX_CONTROLS: usize = 200;
const MAX_FILL_BYTES: usize = 64 << 10;
const LOAD_TIME: Duration = Duration::from_secs(20);
/// A page counts as settled when its network has been silent for this long.
const QUIET_TIME: Duration = Duration::from_millis(200);
const LONGEST_WAIT_FOR_QUIET: Duration = Duration::from_secs(2);
const BLANK: &str = "about:blank";

/// A running browser, which keeps its page between calls. Dropping it ends the browser.
pub struct Browser {
    chromium: Chromium,
    proxy: Proxy,
}

#[derive(Clone, Copy, Debug)]
pub struct Options<'a> {
    /// The browser's own folder, which is created if need be.
    pub profile: &'a Path,
    /// Without one, Chromium is looked for.
    pub program: Option<&'a Path>,
    /// Without a display it is headless in any case.
    pub is_headless: bool,
    pub variables: &'a Variables,
}

/// The page as it was after an act.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Page {
    pub url: String,
    pub title: String,
    /// The HTTP status of its document.
    pub status: Option<u16>,
    pub state: PageState,
    /// What was kept from being reached since the last call.
    pub blocked: Vec<Blocked>,
    /// What its dialogs said since the last call. Each was dismissed, so a question was answered with no.
    pub dialogs: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PageState {
    Loaded,
    Loading,
    /// The browser shows its own error page in place of the URL.
    Failed,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Reading {
    pub page: Page,
    /// The visible text of the page, and then that of each frame.
    pub text: String,
    pub controls: Vec<Control>,
    /// Whether any text, control or frame was left out.
    #[serde(rename = "cut")]
    pub is_cut: bool,
}

/// Something that can be clicked or filled.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Control {
    /// Such as `link`, `button`, `checkbox`, `select`, `text` or `password`.
    pub kind: String,
    pub label: String,
    /// A CSS selector, where it has an ID or a name to make one from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<String>,
    /// What a field holds, or `checked` or `unchecked`. A password field never has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// Where a link leads.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Clicked {
    /// What was under the pointer: as it is now, or as it was if the page has gone.
    pub control: Control,
    pub page: Page,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Filled {
    /// As it was read back.
    pub control: Control,
    /// False where the page cut or reformatted the text.
    #[serde(rename = "exact")]
    pub is_exact: bool,
    pub page: Page,
}

impl Browser {
    /// Starts a browser with a blank page, which can reach nothing until a call says what it may.
    pub fn start(_permit: &Permit, options: &Options, halt: Halt) -> Result<Self, BodyError> {
        go_on(halt)?;
        let program: PathBuf = find_chromium(options.program, options.variables)?;
        let proxy = Proxy::start()?;
        Ok(Self { chromium: Chromium::start(&program, options, proxy.port(), halt)?, proxy })
    }

    /// Returns false once the browser has crashed or its last tab was closed, after which it is of no more use.
    pub fn is_running(&self) -> bool {
        self.chromium.devtools.front(&|| false).is_ok()
    }

    /// Keeps the page from reaching anything until the next call. A stop during a call does this by itself.
    pub fn cut_off(&self) {
        self.proxy.allow(&Reach::default());
        self.chromium.devtools.stop_loading();
    }

    pub fn open(
        &mut self,
        _permit: &Permit,
        url: &str,
        reach: &Reach,
        halt: Halt,
    ) -> Result<Page, BodyError> {
        let url = reach.page_url(url)?;
        self.within(reach, halt, |tab| {
            self.chromium.devtools.close_all_but(&tab);
            let answer = tab.call("Page.navigate", json!({ "url": url.as_str() }))?;
            let error = answer["errorText"].as_str().filter(|error| !error.is_empty());
            if answer["isDownload"] == true {
                let message = format!("{url} is a download, and downloads are denied");
                return Err(BodyError::failed(message, "open it in your own browser"));
            }
            let page = self.settled_page(reach, halt)?;
            if error.is_none() && page.state != PageState::Failed {
                return Ok(page);
            }
            Err(page.blocked.iter().find(|blocked| blocked.is_of(&page.url)).map_or_else(
                || {
                    let message = format!("{url} did not load: {}", error.unwrap_or("it led to an error"));
                    BodyError::failed(message, "check the address, and that its server is up")
                },
                Blocked::error,
            ))
        })
    }

    /// Returns where the browser is.
    pub fn page(&mut self, reach: &Reach, halt: Halt) -> Result<Page, BodyError> {
        self.within(reach, halt, |tab| self.describe(&tab))
    }

    pub fn read(&mut self, reach: &Reach, halt: Halt) -> Result<Reading, BodyError> {
        self.on_page(reach, halt, |tab| {
            let (text, controls, is_cut) = frames::read(&tab, reach)?;
            Ok(Reading { page: self.describe(&tab)?, text, controls, is_cut })
        })
    }

    /// Clicks the one thing that has `target` as its text, label or placeholder, or that fits it as a selector.
    pub fn click(
        &mut self,
        _permit: &Permit,
        target: &str,
        reach: &Reach,
        halt: Halt,
    ) -> Result<Clicked, BodyError> {
        self.on_page(reach, halt, |tab| {
            let element = frames::find(&tab, reach, target, Purpose::Click)?;
            if let Some(url) = &element.control.url {
                reach.check_link(url)?;
            }
            input::click(&tab, &element)?;
            let page = self.settled_page(reach, halt)?;
            Ok(Clicked { control: element.describe().unwrap_or(element.control), page })
        })
    }

    /// Replaces what a field holds, or chooses the option of a list that has `text`.
    pub fn fill(
        &mut self,
        _permit: &Permit,
        target: &str,
        text: &str,
        reach: &Reach,
        halt: Halt,
    ) -> Result<Filled, BodyError> {
        if text.len() > MAX_FILL_BYTES {
            let message = format!("the text is longer than the limit of {} KB", MAX_FILL_BYTES >> 10);
            return Err(BodyError::failed(message, "shorten it"));
        }
        self.on_page(reach, halt, |tab| {
            let element = frames::find(&tab, reach, target, Purpose::Fill)?;
            let (control, is_exact) = input::fill(&tab, &element, text)?;
            Ok(Filled { control, is_exact, page: self.settled_page(reach, halt)? })
        })
    }

    /// Pictures the part of the page that is in view.
    pub fn screenshot(&mut self, reach: &Reach, halt: Halt) -> Result<Screenshot, BodyError> {
        self.on_page(reach, halt, |tab| {
            let answer = tab.call("Page.captureScreenshot", json!({ "format": "png" }))?;
            let png = base64::prelude::BASE64_STANDARD.decode(answer["data"].as_str().unwrap_or_default());
            let screenshot = png.ok().and_then(Screenshot::from_png);
            screenshot.ok_or_else(|| BodyError::failed("the browser gave no picture", "try again"))
        })
    }

    fn within<T>(
        &self,
        reach: &Reach,
        halt: Halt,
        act: impl FnOnce(Session) -> Result<T, BodyError>,
    ) -> Result<T, BodyError> {
        let outcome = go_on(halt).and_then(|()| {
            self.proxy.allow(reach);
            act(self.chromium.devtools.front(halt)?)
        });
        if matches!(outcome, Err(BodyError::Stopped)) {
            self.cut_off();
        }
        outcome
    }

    /// The page may have been allowed only earlier, or a person may have taken the window elsewhere.
    fn on_page<T>(
        &self,
        reach: &Reach,
        halt: Halt,
        act: impl FnOnce(Session) -> Result<T, BodyError>,
    ) -> Result<T, BodyError> {
        self.within(reach, halt, |tab| match frames::address(&tab)? {
            (url, _) if url == BLANK => {
                Err(BodyError::failed("the browser has no page open", "open one first"))
            }
            (url, has_failed) => {
                reach.page_url(url.strip_prefix("blob:").unwrap_or(&url))?;
                if has_failed {
                    return Err(BodyError::failed(format!("{url} did not load"), "open a page again"));
                }
                act(tab)
            }
        })
    }

    /// Waits for what an act set off, which may be a new tab.
    fn settled_page(&self, reach: &Reach, halt: Halt) -> Result<Page, BodyError> {
        let devtools = &self.chromium.devtools;
        // The page answers only after it has dealt with the act, and has said so if that starts a load.
        let _ = frames::address(&devtools.front(halt)?);
        pause(QUIET_TIME, halt)?;
        until(LOAD_TIME, halt, || Ok((!devtools.front(halt)?.is_loading()).then_some(())))?;
        until(LONGEST_WAIT_FOR_QUIET, halt, || Ok((self.proxy.silence() >= QUIET_TIME).then_some(())))?;
        let tab = devtools.front(halt)?;
        let (url, has_failed) = frames::address(&tab)?;
        // A pop-up that was blocked must not take the place of its opener.
        if (has_failed || reach.page_url(&url).is_err()) && devtools.close_unless_last(&tab) {
            return self.describe(&devtools.front(halt)?);
        }
        self.describe(&tab)
    }

    fn describe(&self, tab: &Session) -> Result<Page, BodyError> {
        let (url, has_failed) = frames::address(tab)?;
        // A page that is being replaced has no title to give.
        let heading = Frame::main(tab).and_then(|frame| frame.ask("heading", json!([])));
        let (title, status) = frames::unless_gone(heading)?.unwrap_or_default();
        let state = match (has_failed, tab.is_loading()) {
            (true, _) => PageState::Failed,
            (false, true) => PageState::Loading,
            (false, false) => PageState::Loaded,
        };
        let (blocked, dialogs) = (self.proxy.take_blocked(), self.chromium.devtools.take_dialogs());
        Ok(Page { url, title, status, state, blocked, dialogs })
    }
}
