use jarvis_app::commands::CostReportView;

use super::Render;
use crate::page::Page;

impl Render for CostReportView {
    fn render(&self, _: &mut Page) {}
}
