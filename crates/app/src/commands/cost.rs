use jarvis_gate::Permit;
use jarvis_model::Manifest;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::table::shows;
use crate::{App, AppError, Command, Dialogue, View};

/// To be written.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct CostReport {}

#[derive(Debug, Serialize, JsonSchema)]
pub struct CostReportView {}

impl View for CostReportView {}

impl Command for CostReport {
    const MANIFEST: Manifest = shows("cost");
    type View = CostReportView;

    fn run(self, _: &App, _: &dyn Dialogue, _: Permit) -> Result<Self::View, AppError> {
        Ok(CostReportView {})
    }
}
