//! Files for Claude Code, Cursor and Copilot, which load a rule file when one of its patterns matches.
//!
//! Claude Code gets no CLAUDE.md: a new one would turn its AGENTS.md files off, and the editors read it too.

use std::collections::HashMap;
use std::path::Path;

use jarvis_model::Problem;
use serde_json::json;

use crate::Target;
use crate::compiler::{Compiler, sections};
use crate::known::Known;
use crate::part::{Part, joined};
use crate::target::COPILOT_FILE;

pub fn compile(compiler: &mut Compiler, target: Target) -> Result<(), Problem> {
    let Some(rules) = target.rules_folder() else { return Ok(()) };
    let (repository, root) = (compiler.repository, &compiler.repository.root);
    let file = |name: &str| root.join(rules.path).join(format!("{name}{}", rules.ending));
    let (general, routed): (Vec<_>, Vec<_>) =
        compiler.parts.iter().partition(|part| part.reach.is_everywhere(repository));

    let (mut at_top, mut texts) = (compiler.known(&[target], root), Vec::new());
    for part in general {
        let text = news(compiler, target, part, &at_top);
        at_top.learn(&text);
        texts.push(text);
    }
    let needs_pointer = |part: &&Part| {
        !part.reach.topics.is_empty()
            && !at_top.points_to(repository, &part.address)
            && !news(compiler, target, part, &at_top).is_empty()
    };
    let body =
        sections(texts.into_iter().chain([compiler.pointers(routed.iter().copied().filter(needs_pointer))]));
    match target {
        Target::Copilot => compiler.put(target, &root.join(COPILOT_FILE), None, &body)?,
        _ => compiler.put(target, &file("jarvis"), Some(head(target, &[])), &body)?,
    }

    let mut in_folder = HashMap::new();
    for part in routed.into_iter().filter(|part| !part.reach.globs.is_empty()) {
        let mut news_in = |folder: &Path| {
            let known = in_folder.entry(folder.to_path_buf()).or_insert_with(|| {
                let mut known = compiler.known(&[target], folder);
                known.learn(&body);
                known
            });
            news(compiler, target, part, known)
        };
        let (globs, texts): (Vec<_>, Vec<_>) = if part.reach.folders.is_empty() {
            (part.reach.globs.clone(), vec![news_in(&part.reach.scope_folder)])
        } else {
            let lacking = part
                .reach
                .folders
                .iter()
                .map(|folder| (format!("{}/**", repository.name_of(folder)), news_in(folder)));
            lacking.filter(|(_, text)| !text.is_empty()).unzip()
        };
        let mut text = texts.into_iter().max_by_key(String::len).unwrap_or_default();
        if !text.is_empty() && part.reach.excluded().next().is_some() {
            text.insert_str(0, &format!("This is for work {}.\n\n", part.reach.describe(repository)));
        }
        compiler.put(target, &file(&format!("jarvis-{}", part.name)), Some(head(target, &globs)), &text)?;
    }
    Ok(())
}

fn news(compiler: &Compiler, target: Target, part: &Part, known: &Known) -> String {
    let routed = compiler.known_for(&[target], part, known);
    joined(&routed.as_ref().unwrap_or(known).news(compiler.repository, part))
}

/// Returns the front matter of a file for these globs, or with none for everywhere.
fn head(target: Target, globs: &[String]) -> String {
    // The editors part patterns at commas, and cannot take a path out again.
    let included =
        globs.iter().filter(|glob| !glob.starts_with('!')).map(|glob| glob.replace([',', '\n'], "?"));
    let list = included.collect::<Vec<_>>().join(",");
    let keys = match target {
        Target::Cursor if globs.is_empty() => "alwaysApply: true\n".into(),
        Target::Cursor => format!("globs: {list}\nalwaysApply: false\n"),
        Target::Copilot => format!("applyTo: {}\n", json!(list)),
        Target::Claude if !globs.is_empty() => {
            // Claude Code drops a final `/**`, after which `web/**` would match every folder named `web`.
            let exact = |glob: &String| if glob.ends_with("**") { format!("{glob}/*") } else { glob.clone() };
            format!(
                "paths:\n{}",
                globs.iter().map(|glob| format!("  - {}\n", json!(exact(glob)))).collect::<String>()
            )
        }
        Target::Claude | Target::Codex | Target::Gemini => return String::new(),
    };
    format!("---\n{keys}---\n")
}
