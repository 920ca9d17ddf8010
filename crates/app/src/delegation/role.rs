//! The role of a task in a wave.

use std::path::Path;

use jarvis_knowledge::{Library, Location, Role};
use jarvis_model::{HeldRole, Rewrite, ToolCall, Verdict};
use jarvis_policy::{Policy, Setting};
use jarvis_skills::Shelves;

use crate::{App, AppError};

pub(crate) fn find<'s>(library: &Library<'s>, here: &Location<'s>, name: &str) -> Result<Role, AppError> {
    let role = library.role(here, name);
    let role = role.ok_or_else(|| {
        AppError::failed(format!("there is no role `{name}`"), "`jarvis role list` shows them")
    })?;
    super::charter::require_sound(&role.problems).map(|()| role)
}

/// Returns what its agent is told. No command in the sandbox can print a skill, so those that the brief names follow it.
pub(super) fn text<'s>(library: &Library<'s>, here: &Location<'s>, role: &Role) -> String {
    let skills = Shelves(library)
        .at(here)
        .into_iter()
        .filter(|skill| role.brief.contains(&format!("`{}`", skill.name)));
    let skills = skills.map(|skill| {
        format!(
            "### The skill {}\nWhere it differs from the rest of this task, the task holds.\n{}",
            skill.name, skill.body
        )
    });
    Vec::from_iter([role.brief.clone(), role.confinement.in_words().join("\n")].into_iter().chain(skills))
        .join("\n\n")
}

/// Returns what says why a role may not have changed a file. A command can write what no file tool would be let to.
pub(super) fn write_judge<'a>(
    app: &'a App,
    role: &Role,
    start: &'a Path,
) -> impl Fn(&Path) -> Option<String> + 'a {
    let mut policy = Policy::new(Setting { home: app.world.home.clone(), ..Setting::default() });
    let (name, confinement) = (role.name.clone(), role.confinement.clone());
    policy.confine(HeldRole { name, confinement, anchors: vec![start.into()], named: Vec::new() });
    move |file| {
        let call =
            ToolCall::Write { path: file.to_string_lossy().into(), rewrite: Rewrite::Whole(String::new()) };
        let verdicts = policy.judge(&app.effects(&call, start)).verdicts;
        verdicts
            .iter()
            .filter_map(Verdict::objection)
            .find(|own| own.rule == "role")
            .map(|own| own.reason.clone())
    }
}
