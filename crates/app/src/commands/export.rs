use jarvis_gate::Permit;
use jarvis_model::Manifest;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::table::shows;
use crate::{App, AppError, Command, Dialogue, View};

/// To be written.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct Export {}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ExportView {}

impl View for ExportView {}

impl Command for Export {
    const MANIFEST: Manifest = shows("export");
    type View = ExportView;

    fn run(self, _: &App, _: &dyn Dialogue, _: Permit) -> Result<Self::View, AppError> {
        Ok(ExportView {})
    }
}
