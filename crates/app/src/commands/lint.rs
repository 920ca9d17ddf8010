//! `jarvis lint`.

use std::rc::Rc;

use jarvis_gate::Permit;
use jarvis_knowledge::{Document, Field, Library, Scopes};
use jarvis_memory::note::Notes;
use jarvis_model::{Manifest, Problem, Severity};
use jarvis_policy::BUILT_INS;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::policy_files;
use crate::table::shows;
use crate::{App, AppError, Command, Dialogue, View};

/// Check every card, rule, note, skill, role and policy file, and run the policy's examples as text.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Lint {
    /// Count warnings as errors
    #[arg(long)]
    pub strict: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Linted {
    pub ok: bool,
    #[serde(rename = "error_count")]
    pub errors: usize,
    #[serde(rename = "warning_count")]
    pub warnings: usize,
    pub problems: Vec<Problem>,
}

impl View for Linted {
    fn is_finding(&self) -> bool {
        !self.ok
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
        Ok(Linted { ok: errors == 0, errors, warnings: problems.len() - errors, problems })
    }
}

/// Returns the problems of the base and of its policy files, errors first.
pub(super) fn problems(app: &App, scopes: &Scopes) -> Vec<Problem> {
    problems_in(app, Library::new(scopes))
}

pub(super) fn problems_in(app: &App, library: Library) -> Vec<Problem> {
    let (scopes, here) = (library.scopes, library.scopes.locate(&app.world.folder));
    let mut problems = jarvis_knowledge::lint(&library, &here);
    let files = policy_files::all(app, &library, &here);
    let mut known: Vec<_> = BUILT_INS.iter().map(|rule| rule.id).collect();
    for found in &files {
        problems.extend_from_slice(&found.problems);
        let Some(policy) = &found.policy else { continue };
        known.extend(policy.rule_ids());
        // Of a broken file, these would be the examples of its last good version.
        if !found.problems.iter().any(Problem::is_error) {
            let folder = found.anchors.first().unwrap_or(&app.world.home);
            problems.extend(policy.check(&found.file, found.from_repository, &app.place(folder)));
        }
    }
    problems.extend(unknown_policy_ids(&library.all_documents(&here), &known));
    for scope in scopes.all().iter().filter(|scope| scopes.is_visible_from(scope, here.scope)) {
        let notes = Notes::of(&library, scope, &here);
        problems.extend(notes.all.iter().filter_map(crate::hook::secret_problem).chain(notes.problems));
    }
    problems.extend(jarvis_skills::Shelves(&library).problems(&here));
    problems.sort();
    problems.dedup();
    problems
}

/// A rule that names a policy rule that does not exist looks enforced, and is not.
fn unknown_policy_ids(documents: &[Rc<Document>], known: &[&str]) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (document, rule) in
        documents.iter().flat_map(|document| document.rules.iter().map(move |rule| (document, rule)))
    {
        for id in rule
            .policy_ids()
            .into_iter()
            .filter(|id| !known.iter().any(|known| known.eq_ignore_ascii_case(id)))
        {
            let message = format!("{} names the policy rule `{id}`, which does not exist", rule.id);
            let cure = "name a built-in rule, or the `id` of a command rule in a policy.toml";
            problems.push(Problem::error(
                "unknown-policy",
                &document.file,
                rule.line_of(Field::Policy),
                message,
                cure,
            ));
        }
    }
    problems
}
