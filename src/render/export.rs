use jarvis_app::commands::{ExportView, Target};
use jarvis_model::Problem;
use jarvis_model::text::counted;

use super::{Render, row};
use crate::page::{Page, Tone};

impl Render for ExportView {
    fn render(&self, page: &mut Page) {
        let files = counted(self.changed.len(), "file");
        let has_error = self.problems.iter().any(Problem::is_error);
        if self.by_digest {
            by_digest(self, page);
        } else if self.applied && self.agents.is_empty() {
            page.line(format!("Took the export out of {files}."));
        } else if self.applied {
            page.line(format!("Exported {}, and changed {files}.", counted(self.documents, "rule file")));
            let cells = self.agents.iter().map(|(agent, files)| match files.as_slice() {
                [] if *agent == Target::Codex && has_error => {
                    row([agent.title(), "nothing, for lack of room"])
                }
                [] => row([agent.title(), "its own files have it all"]),
                files => row([agent.title(), &files.join(", ")]),
            });
            page.blank().table([row(["AGENT", "READS"])].into_iter().chain(cells));
            page.blank()
                .notes(&["Commit them. In CI, `jarvis export --check` says when they are behind.".into()]);
        } else if !self.current {
            page.proposal(&self.plan);
            match self.checked {
                true => page
                    .blank()
                    .styled(Tone::Bad, format!("The export is behind in {files}: run `jarvis export`.")),
                false => page.blank().line("Nothing was changed."),
            }
        } else if self.agents.is_empty() {
            page.line("Nothing is exported here.");
        } else if has_error {
            page.styled(Tone::Bad, "The export is incomplete.");
        } else if self.documents == 0 {
            page.line("There is nothing to export: the repository has no rules of its own in .jarvis/rules.");
        } else {
            page.styled(
                Tone::Good,
                format!("The export of {} is up to date.", counted(self.documents, "rule file")),
            );
        }
        if !self.checked && !self.agents.is_empty() && !self.other_scopes.is_empty() {
            let scopes = self.other_scopes.join(",");
            page.notes(&[format!(
                "Your base has more rules for this repository. `--scope {scopes}` exports them too."
            )]);
        }
        page.warn_of(&self.problems);
    }
}

fn by_digest(view: &ExportView, page: &mut Page) {
    let scopes = view.scopes.join(", ");
    if view.current {
        page.styled(
            Tone::Good,
            "Neither the repository's rules nor the exported text have changed since the export.",
        );
        page.notes(&[format!("The scopes {scopes} are not on this machine, and were not compared.")]);
    } else {
        page.styled(Tone::Bad, "The repository's rules or the exported text have changed since the export.");
        page.line(format!("Run `jarvis export` where the scopes {scopes} are."));
    }
}
