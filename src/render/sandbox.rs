use jarvis_app::commands::{GuestBuilt, Sandboxed};

use super::Render;
use crate::page::Page;

impl Render for Sandboxed {
    /// The command's own output has already flowed, and standard output stays its alone.
    fn render(&self, page: &mut Page) {
        self.remarks.iter().for_each(|remark| page.warn(remark));
    }
}

impl Render for GuestBuilt {
    fn render(&self, page: &mut Page) {
        page.line(format!(
            "Built a guest from Linux {} in {}, and ran a command in it.",
            self.kernel,
            page.path(&self.folder)
        ));
        page.line("Use it with `jarvis sandbox --backend microvm -- COMMAND`, or put sandbox = \"microvm\" in the settings.");
    }
}
