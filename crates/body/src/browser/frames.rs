//! Looking into every frame and shadow root of a tab.

use std::collections::HashSet;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::devtools::{Session, changed};
use super::{Control, MAX_CONTROLS, MAX_TEXT_CHARACTERS, Reach};
use crate::BodyError;

const INSPECTOR: &str = include_str!("inspector.js");
const CALL_METHOD: &str = include_str!("method.js");
/// Names our own world in each frame, whose built-ins the page cannot replace, and the handles that we hold.
const OURS: &str = "jarvis";
const MAX_FRAMES: usize = 50;
const MAX_CLOSED_NODES: usize = 2_000;
const MAX_TARGET_BYTES: usize = 1_000;
const MAX_LISTED: usize = 10;

/// A document, and the inspector that runs in it.
#[derive(Clone)]
pub(super) struct Frame<'a> {
    pub session: Session<'a>,
    /// The sessions around this one, from the tab inwards.
    pub outer: Vec<Session<'a>>,
    inspector: Value,
}

/// One of the matches that a frame's inspector remembers.
pub(super) struct Element<'a> {
    pub frame: Frame<'a>,
    pub control: Control,
    index: usize,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Purpose {
    Click,
    Fill,
}

/// Returns the URL that a tab stands for, and whether it shows an error page instead.
pub(super) fn address(tab: &Session) -> Result<(String, bool), BodyError> {
    let tree = tab.call("Page.getFrameTree", json!({}))?;
    let text = |name: &str| tree["frameTree"]["frame"][name].as_str();
    Ok(match text("unreachableUrl") {
        Some(url) => (url.into(), true),
        None => (["url", "urlFragment"].into_iter().filter_map(text).collect(), false),
    })
}

/// Returns the text and the controls of all frames, and whether any were left out.
pub(super) fn read(tab: &Session, reach: &Reach) -> Result<(String, Vec<Control>, bool), BodyError> {
    let (frames, mut is_cut) = all(tab, reach)?;
    let (mut texts, mut controls) = (Vec::new(), Vec::new());
    for frame in frames {
        // One more than the limit shows whether there was more.
        let seen = frame.ask("read", json!([MAX_TEXT_CHARACTERS + 1, MAX_CONTROLS + 1]));
        let seen: Option<(String, Vec<Control>)> = unless_gone(seen)?;
        is_cut |= seen.is_none();
        let (text, more) = seen.unwrap_or_default();
        texts.extend(Some(text).filter(|text| !text.is_empty()));
        controls.extend(more);
    }
    let whole = texts.join("\n\n");
    let text: String = whole.chars().take(MAX_TEXT_CHARACTERS).collect();
    is_cut |= text.len() < whole.len() || controls.len() > MAX_CONTROLS;
    controls.truncate(MAX_CONTROLS);
    Ok((text, controls, is_cut))
}

/// Returns the one element that fits a target best.
pub(super) fn find<'a>(
    tab: &Session<'a>,
    reach: &Reach,
    target: &str,
    purpose: Purpose,
) -> Result<Element<'a>, BodyError> {
    let cure = "read the page, and give a label or a selector from it";
    if target.trim().is_empty() || target.len() > MAX_TARGET_BYTES {
        return Err(BodyError::failed(format!("a target has 1 to {MAX_TARGET_BYTES} bytes"), cure));
    }
    let mut found = Vec::new();
    for frame in all(tab, reach)?.0 {
        let matches = unless_gone(frame.ask("find", json!([target, purpose, MAX_LISTED + 1])))?;
        let (rank, controls): (usize, Vec<Control>) = matches.unwrap_or_default();
        let element = |(index, control)| (rank, Element { frame: frame.clone(), control, index });
        found.extend(controls.into_iter().enumerate().map(element));
    }
    let best = found.iter().map(|(rank, _)| *rank).min();
    found.retain(|(rank, _)| Some(*rank) == best);
    if found.len() > 1 {
        let describe = |(_, Element { control, .. }): &(usize, Element)| {
            let detail = control.selector.as_ref().or(control.url.as_ref()).map(|it| format!(" ({it})"));
            format!("{} {:?}{}", control.kind, control.label, detail.unwrap_or_default())
        };
        let listed: Vec<_> = found.iter().take(MAX_LISTED).map(describe).collect();
        let more = if found.len() > MAX_LISTED { ", and more" } else { "" };
        let message = format!("several things fit {target:?}: {}{more}", listed.join(", "));
        return Err(BodyError::failed(message, "give the whole label of one, or a CSS selector"));
    }
    let nothing = match purpose {
        Purpose::Click => "nothing",
        Purpose::Fill => "no field",
    };
    let element = found.pop().map(|(_, element)| element);
    element.ok_or_else(|| BodyError::failed(format!("{nothing} on the page fits {target:?}"), cure))
}

/// A frame may be replaced at any moment, which must cost only itself.
pub(super) fn unless_gone<T>(outcome: Result<T, BodyError>) -> Result<Option<T>, BodyError> {
    match outcome {
        Err(BodyError::Failed { .. }) => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// Returns the frames of a tab, and whether any could not be entered.
fn all<'a>(tab: &Session<'a>, reach: &Reach) -> Result<(Vec<Frame<'a>>, bool), BodyError> {
    let (mut frames, mut is_cut) = (Vec::new(), false);
    let mut pending = vec![(tab.clone(), Vec::new())];
    while let Some((session, outer)) = pending.pop() {
        if frames.len() >= MAX_FRAMES {
            return Ok((frames, true));
        }
        drop(session.begin("Runtime.releaseObjectGroup", json!({ "objectGroup": OURS })));
        let snapshot = session.call("DOMSnapshot.captureSnapshot", json!({ "computedStyles": [] }));
        let snapshot = if outer.is_empty() { Some(snapshot?) } else { unless_gone(snapshot)? };
        is_cut |= snapshot.is_none();
        let snapshot = snapshot.unwrap_or_default();
        let string = |index: &Value| snapshot["strings"].get(index.as_u64()? as usize)?.as_str();
        for document in items(&snapshot["documents"]) {
            let url = string(&document["documentURL"]).unwrap_or_default();
            if url.starts_with("chrome") || url.starts_with("http") && reach.page_url(origin(url)).is_err() {
                continue;
            }
            let nodes = in_closed_roots(&document["nodes"], |kind| string(kind) == Some("closed"));
            let id = string(&document["frameId"]).unwrap_or_default();
            let entered = match frames.len() < MAX_FRAMES {
                true => unless_gone(Frame::enter(
                    &session,
                    &outer,
                    id,
                    &nodes[..nodes.len().min(MAX_CLOSED_NODES)],
                ))?,
                false => None,
            };
            is_cut |= entered.is_none() || nodes.len() > MAX_CLOSED_NODES;
            frames.extend(entered);
        }
        let around: Vec<_> = outer.into_iter().chain([session.clone()]).collect();
        pending.extend(session.children().into_iter().rev().map(|child| (child, around.clone())));
    }
    Ok((frames, is_cut))
}

fn origin(url: &str) -> &str {
    url.match_indices('/').nth(2).map_or(url, |(at, _)| &url[..at])
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// No script can reach a closed shadow root from outside, but it can from any node within.
fn in_closed_roots(nodes: &Value, is_closed: impl Fn(&Value) -> bool) -> Vec<&Value> {
    let (kinds, mut parents) = (&nodes["shadowRootType"], HashSet::new());
    let closed =
        items(&kinds["index"]).iter().zip(items(&kinds["value"])).filter(|(_, kind)| is_closed(kind));
    let indices = closed.filter_map(|(index, _)| Some(index.as_u64()? as usize));
    // Siblings share a root, and a pseudo-element is no node to a script.
    let pseudo: HashSet<_> = items(&nodes["pseudoType"]["index"]).iter().filter_map(Value::as_u64).collect();
    let firsts = indices
        .filter(|at| !pseudo.contains(&(*at as u64)) && parents.insert(nodes["parentIndex"][at].as_i64()));
    firsts.map(|at| &nodes["backendNodeId"][at]).collect()
}

impl<'a> Frame<'a> {
    pub fn main(tab: &Session<'a>) -> Result<Self, BodyError> {
        Self::enter(tab, &[], &tab.target, &[])
    }

    fn enter(
        session: &Session<'a>,
        outer: &[Session<'a>],
        id: &str,
        nodes: &[&Value],
    ) -> Result<Self, BodyError> {
        let world = session.call("Page.createIsolatedWorld", json!({ "frameId": id, "worldName": OURS }))?;
        let world = &world["executionContextId"];
        let resolve = |node| {
            let wanted = json!({ "backendNodeId": node, "executionContextId": world, "objectGroup": OURS });
            session.begin("DOM.resolveNode", wanted)
        };
        let mut arguments = Vec::new();
        for asked in nodes.iter().map(resolve).collect::<Vec<_>>() {
            let node = unless_gone(session.answer(&asked))?;
            arguments.extend(node.map(|node| json!({ "objectId": node["object"]["objectId"] })));
        }
        let call = json!({
            "functionDeclaration": INSPECTOR,
            "executionContextId": world,
            "arguments": arguments,
            "objectGroup": OURS,
        });
        let inspector = run(session, call)?["objectId"].take();
        Ok(Self { session: session.clone(), outer: outer.into(), inspector })
    }

    /// Calls a method of the inspector.
    pub fn ask<T: DeserializeOwned>(&self, method: &str, arguments: Value) -> Result<T, BodyError> {
        let mut call = self.call_of(method, &arguments);
        call["returnByValue"] = true.into();
        serde_json::from_value(run(&self.session, call)?["value"].take())
            .map_err(|it| changed(&it.to_string()))
    }

    fn call_of(&self, method: &str, arguments: &Value) -> Value {
        let method = method.into();
        let arguments = [&method].into_iter().chain(items(arguments)).map(|value| json!({ "value": value }));
        json!({
            "functionDeclaration": CALL_METHOD,
            "objectId": self.inspector,
            "arguments": arguments.collect::<Vec<_>>(),
            "objectGroup": OURS,
        })
    }
}

impl Element<'_> {
    pub fn ask<T: DeserializeOwned>(&self, method: &str, text: &str) -> Result<T, BodyError> {
        self.frame.ask(method, json!([self.index, text]))
    }

    pub fn describe(&self) -> Result<Control, BodyError> {
        self.ask("describe", "")
    }

    /// Returns a handle on what the pointer should go to.
    pub fn surface(&self) -> Result<Value, BodyError> {
        Ok(run(&self.frame.session, self.frame.call_of("surface", &json!([self.index])))?["objectId"].take())
    }
}

fn run(session: &Session, call: Value) -> Result<Value, BodyError> {
    let mut answer = session.call("Runtime.callFunctionOn", call)?;
    match answer["exceptionDetails"]["exception"]["description"].as_str() {
        Some(cause) => Err(changed(cause.lines().next().unwrap_or_default())),
        None => Ok(answer["result"].take()),
    }
}
