use jarvis_app::commands::{Modules, ModulesChanged};
use jarvis_app::{ModuleFileOutcome, ModuleState};

use super::{Render, row};
use crate::page::Page;

impl Render for Modules {
    fn render(&self, page: &mut Page) {
        let rows = self.modules.iter().map(|module| {
            let state = match module.state {
                ModuleState::Available => "available",
                ModuleState::Installed => "installed",
                ModuleState::Outdated => "has an update",
            };
            row([
                &module.name,
                &format!("{state}{}", if module.edited { ", edited" } else { "" }),
                &module.description,
            ])
        });
        page.table([row(["MODULE", "STATE", "WHAT IT HOLDS"])].into_iter().chain(rows));
    }
}

impl Render for ModulesChanged {
    fn render(&self, page: &mut Page) {
        for changed in &self.files {
            let file = page.path(&changed.file);
            page.line(match changed.outcome {
                ModuleFileOutcome::Added => format!("Added {file}."),
                ModuleFileOutcome::Updated => format!("Updated {file}."),
                ModuleFileOutcome::Merged => format!("Updated {file}, with your edits kept."),
                ModuleFileOutcome::Conflict => {
                    format!("Kept your {file}, whose lines the update changes too. See {file}.new.")
                }
                ModuleFileOutcome::Kept => format!("Left {file} as you had it."),
                ModuleFileOutcome::Removed => format!("Removed {file}."),
            });
        }
        if self.files.is_empty() {
            page.line("Nothing to change.");
        }
        page.saved(&self.saved);
    }
}
