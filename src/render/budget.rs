use std::path::Path;

use jarvis_app::commands::{AgentBudget, BudgetView, LoadReason, LoadedFile, Share};
use jarvis_model::Agent;
use jarvis_model::text::counted;
use jarvis_model::text::grouped;

use super::{Render, row};
use crate::page::{Page, Tone};

impl Render for BudgetView {
    fn render(&self, page: &mut Page) {
        let (folder, ceiling) = (page.path(&self.folder), grouped(self.ceiling_bytes as u64));
        page.styled(Tone::Faint, format!("Started in {folder}, with a ceiling of {ceiling} bytes."));
        page.warn_of(&self.problems);
        for (agent, budget) in &self.agents {
            let size = size(budget.startup_bytes, budget.startup_tokens);
            page.blank().labelled(Tone::Strong, &format!("{}:", agent.title()), &format!("{size} at start"));
            files(&budget.files, page);
            if let Some(file) = &self.file {
                added(*agent, file, budget, page);
            }
            apart(budget, page);
            for loss in &budget.losses {
                let line = loss.line.map(|line| format!(":{line}")).unwrap_or_default();
                let bytes = if loss.bytes > 0 {
                    format!(" ({} bytes)", grouped(loss.bytes as u64))
                } else {
                    String::new()
                };
                let text = format!("{}{line}{bytes}: {}", page.path(Path::new(&loss.path)), loss.message);
                page.labelled(Tone::Doubtful, "  lost:", &text);
            }
        }
        page.blank();
        if self.passes {
            return page.styled(Tone::Good, "Every agent is within the ceiling, and none is cut.");
        }
        findings(self, page);
        page.line("`jarvis import --slim` moves text to where it loads only when it is needed.");
    }
}

/// Says in a line or two what loads, for bare `jarvis`.
pub(super) fn headline(view: &BudgetView, page: &mut Page) {
    let loading = view.agents.iter().filter(|(_, budget)| budget.startup_bytes > 0);
    let sizes: Vec<_> = loading
        .map(|(agent, budget)| format!("{} {}", agent.title(), grouped(budget.startup_tokens as u64)))
        .collect();
    if !sizes.is_empty() {
        page.line(format!(
            "Tokens of instruction files at start: {}. See `jarvis budget`.",
            sizes.join(", ")
        ));
        findings(view, page);
    }
}

fn findings(view: &BudgetView, page: &mut Page) {
    for (agent, budget) in &view.agents {
        if budget.over_ceiling {
            let excess = grouped((budget.startup_bytes - view.ceiling_bytes) as u64);
            page.styled(Tone::Bad, format!("{} loads {excess} bytes more than the ceiling.", agent.title()));
        }
        if budget.cut {
            page.styled(Tone::Bad, format!("{} cuts its instructions short.", agent.title()));
        }
    }
}

fn added(agent: Agent, file: &str, budget: &AgentBudget, page: &mut Page) {
    let what = match budget.added_bytes {
        0 if agent == Agent::Codex => "nothing, since Codex loads files only at start".into(),
        0 => "nothing".into(),
        bytes => size(bytes, budget.added_tokens),
    };
    page.line(format!("  {file} adds {what}"));
    files(&budget.added_files, page);
}

fn files(files: &[LoadedFile], page: &mut Page) {
    let cells = |file: &LoadedFile| {
        let through = page.path(Path::new(file.through.as_deref().unwrap_or_default()));
        let why = match (file.reason, &file.link_target) {
            (LoadReason::User, _) => "yours, in every project".into(),
            (LoadReason::Folder, Some(target)) => format!("link to {}", page.path(Path::new(target))),
            (LoadReason::Folder, None) => String::new(),
            (LoadReason::UnroutedRule, _) => "rule without `paths`".into(),
            (LoadReason::RoutedRule, _) => format!("rule for {through}"),
            (LoadReason::Import, _) => format!("imported by {through}"),
        };
        let [bytes, tokens] = [file.bytes, file.tokens].map(|number| grouped(number as u64));
        row([&format!("{bytes:>10}"), &format!("{tokens:>6}"), &page.path(Path::new(&file.path)), &why])
    };
    let rows: Vec<_> = files.iter().map(cells).collect();
    if !rows.is_empty() {
        page.table([row(["     BYTES", "TOKENS", "FILE", ""])].into_iter().chain(rows));
    }
}

fn apart(budget: &AgentBudget, page: &mut Page) {
    let skills = format!("the listing of {}", counted(budget.skills.count, "skill"));
    let shares = [
        ("Jarvis's hook at start", budget.jarvis),
        ("Jarvis's hook for that file", budget.jarvis_added),
        (&skills, budget.skills),
        ("auto-memory", budget.auto_memory),
    ];
    for (name, Share { bytes, tokens, .. }) in shares.into_iter().filter(|(_, share)| share.bytes > 0) {
        page.labelled(Tone::Faint, "  apart:", &format!("{name}, {}", size(bytes, tokens)));
    }
}

fn size(bytes: usize, tokens: usize) -> String {
    match bytes {
        0 => "nothing".into(),
        _ => format!("{} bytes (about {} tokens)", grouped(bytes as u64), grouped(tokens as u64)),
    }
}
