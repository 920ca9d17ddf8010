//! Clicking and filling with the events that a mouse and a keyboard would cause.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::Control;
use super::devtools::Session;
use super::frames::{Element, unless_gone};
use crate::BodyError;
use crate::wait::{go_on, until};

/// How long an element gets to stop moving, to be uncovered, or to take the focus.
const READY_TIME: Duration = Duration::from_secs(3);

/// How a field takes its value.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Entry {
    Typed,
    /// A list or a picker, whose pop-up lies outside the page and takes no events from here.
    Picked,
    Locked,
}

pub(super) fn click(tab: &Session, element: &Element) -> Result<(), BodyError> {
    if element.ask("isDisabled", "")? {
        return Err(refusal(element, "is disabled", "fill in what the page still asks for"));
    }
    let mouse = |kind: &str, (x, y): (f64, f64), button: &str| {
        let event = json!({ "type": kind, "x": x, "y": y, "button": button, "clickCount": 1 });
        tab.begin("Input.dispatchMouseEvent", event)
    };
    let (surface, mut last) = (element.surface()?, None);
    // The browser's own idea of what is hovered shows that the click will land, through any number of frames.
    let point = until(READY_TIME, tab.halt, || {
        let point = middle(element, &surface)?;
        let is_still = std::mem::replace(&mut last, point) == point;
        let Some(point) = point else { return Ok(None) };
        tab.answer(&mouse("mouseMoved", point, "none"))?;
        Ok((is_still && element.ask("isHovered", "")?).then_some(point))
    })?;
    let point =
        point.ok_or_else(|| refusal(element, "is covered or out of reach", "close what lies over it"))?;
    go_on(tab.halt)?;
    // Both leave together, so that a stop cannot leave the button down.
    let (pressed, released) = (mouse("mousePressed", point, "left"), mouse("mouseReleased", point, "left"));
    tab.answer(&pressed)?;
    // The click may have closed its own tab.
    unless_gone(tab.answer(&released)).map(drop)
}

/// Returns the field as it is afterwards, and whether it holds exactly the text.
pub(super) fn fill(tab: &Session, element: &Element, text: &str) -> Result<(Control, bool), BodyError> {
    match element.ask("entry", "")? {
        Entry::Locked => return Err(refusal(element, "cannot be changed", "choose another field")),
        Entry::Picked => {
            if let Some(offered) = element.ask::<Option<String>>("pick", text)? {
                return Err(refusal(element, &format!("does not take {text:?}"), &format!("give {offered}")));
            }
        }
        Entry::Typed => {
            click(tab, element)?;
            let is_ready =
                until(READY_TIME, tab.halt, || Ok(element.ask::<bool>("selectAll", "")?.then_some(())))?;
            is_ready.ok_or_else(|| refusal(element, "did not take the focus", "read the page again"))?;
            if text.is_empty() {
                let key = |kind| json!({ "type": kind, "key": "Delete", "windowsVirtualKeyCode": 46 });
                let sent = ["rawKeyDown", "keyUp"].map(|kind| tab.begin("Input.dispatchKeyEvent", key(kind)));
                sent.iter().try_for_each(|sent| tab.answer(sent).map(drop))?;
            } else {
                tab.call("Input.insertText", json!({ "text": text }))?;
            }
        }
    }
    let (is_exact, has_changed): (bool, bool) = element.ask("compare", text)?;
    if !is_exact && !has_changed {
        return Err(refusal(element, "did not take the text", "check what kind of value it wants"));
    }
    Ok((element.describe()?, is_exact))
}

/// Scrolls to an element, and returns its middle in the tab's own coordinates.
fn middle(element: &Element, surface: &Value) -> Result<Option<(f64, f64)>, BodyError> {
    let session = &element.frame.session;
    element.ask::<()>("reveal", "")?;
    let pieces = session.call("DOM.getContentQuads", json!({ "objectId": surface }))?;
    let corners = |quad: &Value| serde_json::from_value::<[f64; 8]>(quad.clone()).ok();
    let mut pieces = pieces["quads"].as_array().into_iter().flatten().filter_map(corners);
    let Some([left, top, _, _, right, bottom, ..]) = pieces.find(|it| it[0] != it[4] && it[1] != it[5])
    else {
        return Ok(None);
    };
    let (mut point, mut inner) = (((left + right) / 2.0, (top + bottom) / 2.0), session);
    // A frame with its own process measures from its own corner.
    for outer in element.frame.outer.iter().rev() {
        let owner = outer.call("DOM.getFrameOwner", json!({ "frameId": inner.target }))?;
        let model = outer.call("DOM.getBoxModel", json!({ "backendNodeId": owner["backendNodeId"] }))?;
        let Some([x, y, ..]) = corners(&model["model"]["content"]) else { return Ok(None) };
        (point, inner) = ((point.0 + x, point.1 + y), outer);
    }
    Ok(Some(point))
}

fn refusal(element: &Element, why: &str, cure: &str) -> BodyError {
    BodyError::failed(format!("the {} {:?} {why}", element.control.kind, element.control.label), cure)
}
