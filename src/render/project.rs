use jarvis_app::Kind;
use jarvis_app::commands::{ProjectChanged, ProjectDetails, ProjectView, Projects, Trusted};
use jarvis_model::text::counted;

use super::{Render, row};
use crate::page::{Page, Tone};

fn kind(project: &ProjectView) -> String {
    let kind = match project.kind {
        Kind::Core => "core",
        Kind::Group => "group",
        Kind::Project => "project",
    };
    let marks = [(project.personal, ", personal"), (project.archived, ", archived")];
    marks.iter().filter(|(marked, _)| *marked).fold(kind.into(), |text, (_, mark)| text + mark)
}

fn source(project: &ProjectView, page: &Page) -> String {
    let folders: Vec<_> = project.folders.iter().map(|folder| page.path(folder)).collect();
    match project.sources.as_slice() {
        [_, ..] if folders.is_empty() => format!("{} (no folder recorded here)", project.sources.join(", ")),
        _ => folders.join(", "),
    }
}

impl Render for Projects {
    fn render(&self, page: &mut Page) {
        if self.projects.is_empty() {
            return page.line("There are no projects. `jarvis project add PATH` registers one.");
        }
        let indented =
            |project: &ProjectView| "  ".repeat(project.chain.len().saturating_sub(2)) + &project.id;
        let rows: Vec<_> = self
            .projects
            .iter()
            .map(|project| vec![indented(project), kind(project), source(project, page)])
            .collect();
        page.table([row(["ID", "KIND", "SOURCE"])].into_iter().chain(rows));
    }
}

impl Render for ProjectDetails {
    fn render(&self, page: &mut Page) {
        let project = &self.project;
        page.labelled(Tone::Strong, &project.id, &format!("({})", kind(project)));
        let files: Vec<_> = self.rule_files.iter().map(|file| page.path(file)).collect();
        let facts = [
            ("title", if project.title == project.id { String::new() } else { project.title.clone() }),
            ("chain", project.chain.join(" > ")),
            ("children", self.children.join(", ")),
            ("source", source(project, page)),
            ("card", page.path(&project.card)),
            ("includes", project.includes.join(", ")),
            ("rules", self.rules.join(", ")),
            ("files", files.join("\n            ")),
        ];
        for (name, value) in facts.iter().filter(|(_, value)| !value.is_empty()) {
            page.line(format!("  {name:<9} {value}"));
        }
    }
}

impl Render for ProjectChanged {
    fn render(&self, page: &mut Page) {
        let unchanged = if self.saved.files.is_empty() { "Nothing to change. " } else { "" };
        let source = Some(source(&self.project, page)).filter(|source| !source.is_empty());
        let place = source.map_or_else(String::new, |source| format!(", in {source}"));
        page.line(format!(
            "{unchanged}{} ({}): {}{place}",
            self.project.id,
            kind(&self.project),
            self.project.chain.join(" > ")
        ));
        page.saved(&self.saved);
        page.notes(&self.notes);
    }
}

impl Render for Trusted {
    fn render(&self, page: &mut Page) {
        page.line(match (self.revoked, self.granted, self.commands.len()) {
            (0, 0, 0) => format!(
                "Nothing to change: no command from {}'s repository is trusted or waits to be.",
                self.project
            ),
            (0, 0, all) => format!("Nothing to change: {} already trusted.", counted(all, "command")),
            (0, granted, _) => format!("Trusted {}.", counted(granted, "command")),
            (revoked, ..) => format!("Withdrew trust from {}.", counted(revoked, "command")),
        });
    }
}
