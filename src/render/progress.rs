use jarvis_app::commands::ProgressView;

use super::Render;
use crate::page::{Page, Tone};

impl Render for ProgressView {
    fn render(&self, page: &mut Page) {
        if let Some(saved) = &self.saved {
            page.line(format!("Added the block to {}.", page.path(&self.file)));
            return page.saved(saved);
        }
        if self.blocks.is_empty() {
            page.line(format!("{} has no progress log. Pipe a block to `jarvis progress add`.", self.scope));
        }
        for (at, block) in self.blocks.iter().enumerate() {
            let page = if at > 0 { page.blank() } else { &mut *page };
            page.styled(Tone::Strong, &block.title);
            page.indented(&block.text);
        }
    }
}
