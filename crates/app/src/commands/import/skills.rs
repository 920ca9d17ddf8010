//! Taking the skills that agents find in a repository, or under the home folder.

use jarvis_knowledge::{Library, Location, Scopes};
use jarvis_skills::import::{Request, Taken};
use jarvis_skills::sync::Placements;

use super::record::Files;
use super::{Destination, ImportView};
use crate::rulebook::policy_at;
use crate::{App, AppError};

/// Returns the files to write, and adds to the view what they are for.
pub(super) fn plan<'a>(
    app: &App,
    scopes: &'a Scopes,
    here: &Location<'a>,
    destination: &Destination,
    view: &mut ImportView,
) -> Result<Files, AppError> {
    let library = Library::new(scopes);
    let policy = policy_at(app, &library, here);
    let request = Request {
        machine: &app.machine(),
        root: destination.root.as_deref(),
        scope: &destination.scope,
        base: app.base.root(),
        placements: &Placements::load(&app.base)?,
        is_private: &|file| policy.is_private(file),
    };
    let Taken { skills, files, problems } = request.plan();
    if !skills.is_empty() && view.plan.steps.is_empty() && !destination.change.is_empty() {
        view.plan.steps.push(format!("Add the project {}.", destination.id));
    }
    view.plan.steps.extend(skills.iter().map(|folder| format!("Import the skill {}.", app.short(folder))));
    view.skills = skills;
    view.problems.extend(problems);
    Ok(files)
}
