//! Following the browser's tabs, frames and dialogs as it reports them.

use serde_json::{Value, json};

use super::devtools::{Devtools, Session, ended};
use crate::{BodyError, Halt};

const MAX_DIALOGS: usize = 10;
const MAX_DIALOG_CHARACTERS: usize = 300;

#[derive(Default)]
pub(super) struct Tabs {
    /// The oldest first.
    attached: Vec<Attached>,
    dialogs: Vec<String>,
}

struct Attached {
    session: String,
    target: String,
    /// The session that holds this frame. A tab has none.
    parent: Option<String>,
    is_loading: bool,
    has_crashed: bool,
}

/// Each new target that passes the filter waits until it has been set up, so that not even its first dialog is missed.
pub(super) fn attaching(filter: Value) -> Value {
    json!({ "autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true, "filter": filter })
}

impl Devtools {
    /// Returns the newest tab, which is the one that a person would be looking at.
    pub fn front<'a>(&'a self, halt: Halt<'a>) -> Result<Session<'a>, BodyError> {
        let state = self.state();
        let tab = state.tabs.attached.iter().rfind(|it| it.parent.is_none()).ok_or_else(ended)?;
        Ok(Session { devtools: self, id: Some(tab.session.clone()), target: tab.target.clone(), halt })
    }

    pub fn close_all_but(&self, kept: &Session) {
        self.close(|tab| tab.target != kept.target);
    }

    /// Returns whether it was closed.
    pub fn close_unless_last(&self, closed: &Session) -> bool {
        let has_others = self.tab_sessions().len() > 1;
        self.close(|tab| has_others && tab.target == closed.target);
        has_others
    }

    pub fn stop_loading(&self) {
        self.tab_sessions().iter().for_each(|tab| self.tell(Some(tab), "Page.stopLoading", json!({})));
    }

    pub fn take_dialogs(&self) -> Vec<String> {
        std::mem::take(&mut self.state().tabs.dialogs)
    }

    /// Deals with an event. This runs between calls too.
    pub fn note(&self, event: &Value) {
        let (from, details) = (event["sessionId"].as_str(), &event["params"]);
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        match event["method"].as_str().unwrap_or_default() {
            // A worker waits whether it was asked for or not, so each is attached, only to be let go.
            "Target.attachedToTarget"
                if !matches!(details["targetInfo"]["type"].as_str(), Some("page" | "iframe")) =>
            {
                self.tell(details["sessionId"].as_str(), "Runtime.runIfWaitingForDebugger", json!({}));
            }
            "Target.attachedToTarget" => {
                let (session, target) =
                    (text(&details["sessionId"]), text(&details["targetInfo"]["targetId"]));
                for (method, parameters) in [
                    ("Page.enable", json!({})),
                    ("Page.setInterceptFileChooserDialog", json!({ "enabled": true })),
                    ("Emulation.setFocusEmulationEnabled", json!({ "enabled": true })),
                    ("Target.setAutoAttach", attaching(json!([{}]))),
                    ("Runtime.runIfWaitingForDebugger", json!({})),
                ] {
                    self.tell(Some(&session), method, parameters);
                }
                let attached = Attached {
                    session,
                    target,
                    parent: from.map(String::from),
                    is_loading: false,
                    has_crashed: false,
                };
                self.state().tabs.attached.push(attached);
            }
            "Target.detachedFromTarget" => {
                let (gone, mut state) = (text(&details["sessionId"]), self.state());
                state.tabs.attached.retain(|it| it.session != gone && it.parent.as_ref() != Some(&gone));
                state.abandon(&gone);
            }
            method @ ("Inspector.targetCrashed" | "Inspector.targetReloadedAfterCrash") => {
                let (has_crashed, mut state) = (method == "Inspector.targetCrashed", self.state());
                for attached in state.tabs.attached.iter_mut().filter(|it| Some(&*it.session) == from) {
                    attached.has_crashed = has_crashed;
                }
                if has_crashed {
                    state.abandon(from.unwrap_or_default());
                }
            }
            method @ ("Page.frameStartedLoading" | "Page.frameStoppedLoading") => {
                for attached in
                    self.state().tabs.attached.iter_mut().filter(|it| details["frameId"] == *it.target)
                {
                    attached.is_loading = method == "Page.frameStartedLoading";
                }
            }
            "Page.javascriptDialogOpening" => {
                let is_leaving = details["type"] == "beforeunload";
                let said = text(&details["message"]).chars().take(MAX_DIALOG_CHARACTERS).collect();
                let mut state = self.state();
                if !is_leaving && state.tabs.dialogs.len() < MAX_DIALOGS {
                    state.tabs.dialogs.push(said);
                }
                drop(state);
                // Saying yes to a question is a person's to do, but a page may not keep the browser on it.
                self.tell(from, "Page.handleJavaScriptDialog", json!({ "accept": is_leaving }));
            }
            _ => {}
        }
    }

    fn tab_sessions(&self) -> Vec<String> {
        let state = self.state();
        state.tabs.attached.iter().filter(|it| it.parent.is_none()).map(|it| it.session.clone()).collect()
    }

    fn close(&self, is_doomed: impl Fn(&Attached) -> bool) {
        let doomed: Vec<_> =
            self.state().tabs.attached.extract_if(.., |it| it.parent.is_none() && is_doomed(it)).collect();
        for tab in doomed {
            self.tell(None, "Target.closeTarget", json!({ "targetId": tab.target }));
        }
    }
}

impl Session<'_> {
    pub fn is_loading(&self) -> bool {
        self.devtools.state().tabs.attached.iter().any(|it| it.target == self.target && it.is_loading)
    }

    pub fn has_crashed(&self) -> bool {
        self.devtools.state().tabs.attached.iter().any(|it| it.target == self.target && it.has_crashed)
    }

    /// Returns the frames directly inside that have a process of their own.
    pub fn children(&self) -> Vec<Self> {
        let state = self.devtools.state();
        let inside = state.tabs.attached.iter().filter(|it| it.parent == self.id);
        inside
            .map(|it| Self { id: Some(it.session.clone()), target: it.target.clone(), ..self.clone() })
            .collect()
    }
}
