use jarvis_gate::Permit;
use jarvis_model::Manifest;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::table::shows;
use crate::{App, AppError, Command, Dialogue, View};

/// To be written.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct Statusline {}

#[derive(Debug, Serialize, JsonSchema)]
pub struct StatuslineView {}

impl View for StatuslineView {}

impl Command for Statusline {
    const MANIFEST: Manifest = shows("statusline");
    type View = StatuslineView;

    fn run(self, _: &App, _: &dyn Dialogue, _: Permit) -> Result<Self::View, AppError> {
        Ok(StatuslineView {})
    }
}
