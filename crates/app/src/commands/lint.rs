//! `jarvis lint`.

use jarvis_gate::Permit;
use jarvis_knowledge::{Library, Scopes};
use jarvis_model::{Manifest, Problem, Severity};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::rulebook::Rulebook;
use crate::table::shows;
use crate::{App, AppError, Command, Dialogue, View};

/// Check every card, rule and policy file.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Lint {
    /// Count warnings as errors
    #[arg(long)]
    pub strict: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Linted {
    pub errors: usize,
    pub warnings: usize,
    pub problems: Vec<Problem>,
}

impl View for Linted {
    fn is_finding(&self) -> bool {
        self.errors > 0
    }
}

impl Command for Lint {
    const MANIFEST: Manifest = shows("lint");
    type View = Linted;

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<Linted, AppError> {
        let mut problems = problems(app, &app.scopes()?);
        for problem in problems.iter_mut().filter(|_| self.strict) {
            problem.severity = Severity::Error;
        }
        let errors = problems.iter().filter(|problem| problem.is_error()).count();
        Ok(Linted { errors, warnings: problems.len() - errors, problems })
    }
}

/// Returns the problems of the base and of its policy files, errors first.
pub(super) fn problems(app: &App, scopes: &Scopes) -> Vec<Problem> {
    let (library, here) = (Library::new(scopes), scopes.locate(&app.world.folder));
    let mut rulebook = Rulebook::load(app, scopes, &here, &[]);
    for root in scopes.all().iter().flat_map(|scope| library.roots(scope, &here)) {
        rulebook.add_team_policy(scopes, &root, false);
    }
    let mut problems = jarvis_knowledge::lint(&library, &here);
    problems.extend(rulebook.problems);
    problems.sort();
    problems.dedup();
    problems
}
