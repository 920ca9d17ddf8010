use jarvis_app::commands::ExportView;

use super::Render;
use crate::page::Page;

impl Render for ExportView {
    fn render(&self, _: &mut Page) {}
}
