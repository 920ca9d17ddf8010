use jarvis_app::commands::StatuslineView;

use super::Render;
use crate::page::Page;

impl Render for StatuslineView {
    fn render(&self, _: &mut Page) {}
}
