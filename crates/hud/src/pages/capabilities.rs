//! Capabilities: what is proven, and by what evidence.

use askama::Template;
use jarvis_app::commands::*;
use jarvis_app::probing::{Capability, CapabilityKind, State};
use serde::Serialize;

use crate::frame::{Page, Visit};
use crate::reading::Reading;
use crate::ui;

#[derive(Template, Serialize)]
#[template(path = "capabilities.html")]
pub struct CapabilitiesPage {
    registry: Reading<Capabilities>,
}

impl Page for CapabilitiesPage {
    const PATH: &'static str = "/capabilities";

    fn read(visit: &Visit) -> Self {
        Self { registry: visit.read_slowly(Probe { list: true, ..Probe::default() }, 1) }
    }

    fn title(&self) -> String {
        "Capabilities".into()
    }
}

impl CapabilitiesPage {
    /// Returns the connections and the commands, each with its failures first.
    fn groups(all: &Capabilities) -> [(&'static str, Vec<&Capability>); 2] {
        let mut ordered = Vec::from_iter(&all.capabilities);
        ordered.sort_by_key(|own| own.state != State::Failed);
        let (commands, connections) =
            ordered.into_iter().partition(|own| own.kind == CapabilityKind::Command);
        [("Connections", connections), ("Commands", commands)]
    }
}
