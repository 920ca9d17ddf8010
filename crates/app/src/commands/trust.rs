//! `jarvis project trust`.

use jarvis_gate::{Permit, UNTRUSTED_COMMAND};
use jarvis_knowledge::{Document, Library, Origin};
use jarvis_model::{Audience, Digest, Manifest, Risk, Terms};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::table::shows;
use crate::{App, AppError, Command, Dialogue, Proposal, View};

/// Read and approve the commands that a project's repository brings with its rules and skills.
///
/// The approval is for each command's exact text, and lapses when that changes. That of a skill's check lapses when
/// any file of the skill does. Skills from the inbox need it too.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ProjectTrust {
    /// The project, with those above and below it [default: the one that you are in]
    pub id: Option<String>,
    /// Withdraw the approval
    #[arg(long)]
    pub revoke: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Trusted {
    pub project: String,
    /// The repository's commands that may now run.
    pub commands: Vec<String>,
    #[serde(rename = "granted_count")]
    pub granted: usize,
    #[serde(rename = "revoked_count")]
    pub revoked: usize,
}

impl View for Trusted {}

/// Returns the digest that must be granted before a document's command runs, unless the owner wrote it.
pub(super) fn needed_grant(document: &Document, command: &str) -> Option<Digest> {
    (document.origin == Origin::Repository).then(|| Digest::of([&document.scope, command]))
}

impl Command for ProjectTrust {
    const MANIFEST: Manifest =
        Manifest { audience: Audience::PersonOnly, risk: Risk::Approves, ..shows("project trust") };
    type View = Trusted;

    fn run(self, app: &App, dialogue: &dyn Dialogue, permit: Permit) -> Result<Trusted, AppError> {
        let scopes = app.scopes()?;
        let (library, here) = (Library::new(&scopes), scopes.locate(&app.world.folder));
        let project = app.chosen(&here, &scopes, self.id.as_deref())?;
        let mut view = Trusted { project: project.id().into(), commands: Vec::new(), granted: 0, revoked: 0 };
        let (gate, family) = (app.gate(), scopes.family(project));
        if self.revoke {
            let is_familys =
                |terms: &Terms| family.iter().any(|scope| terms.project.as_deref() == Some(scope.id()));
            view.revoked = gate
                .revoke(permit, |grant| grant.terms.rule == UNTRUSTED_COMMAND && is_familys(&grant.terms))?
                .len();
            return Ok(view);
        }
        let mut proposal = Proposal::default();
        let mut untrusted = Vec::new();
        for scope in family {
            for skill in jarvis_skills::Shelves(&library).of(scope, &here) {
                for (step, grant) in skill.grants()? {
                    let Some((command, digest)) = step.check.as_ref().zip(grant) else { continue };
                    view.commands.push(command.clone());
                    if untrusted.iter().all(|(_, known)| *known != digest) && !gate.trusts(&digest)? {
                        let (name, place) = (&skill.name, app.short(&skill.folder));
                        proposal.steps.push(format!(
                            "Let `jarvis verify --skill {name}` run, with the files now in {place}: {command}"
                        ));
                        untrusted.push((scope.id(), digest));
                    }
                }
            }
            for document in library.documents(scope, &here) {
                for (rule, command) in
                    document.rules.iter().filter_map(|rule| Some((rule, rule.check.as_ref()?)))
                {
                    let Some(digest) = needed_grant(&document, command) else { continue };
                    view.commands.push(command.clone());
                    if untrusted.iter().all(|(_, known)| *known != digest) && !gate.trusts(&digest)? {
                        let place = format!("{}:{}", app.short(&document.file), rule.line);
                        proposal
                            .steps
                            .push(format!("Let `jarvis verify` run, for {} ({place}): {command}", rule.id));
                        untrusted.push((scope.id(), digest));
                    }
                }
            }
        }
        if !proposal.is_empty() {
            dialogue.confirm(&proposal)?;
            gate.trust(permit, &untrusted)?;
            view.granted = untrusted.len();
        }
        Ok(view)
    }
}
