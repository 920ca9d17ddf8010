//! `jarvis export`.

mod sources;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
pub use jarvis_export::Target;
use jarvis_export::{Edit, Repository, Request, Seal};
use jarvis_gate::Permit;
use jarvis_knowledge::{KnowledgeError, Library, Scopes};
use jarvis_model::{Cost, Manifest, Problem};
use jarvis_sys::fs::{remove_empty_folders, replace};
use jarvis_sys::git::Checkout;
use jarvis_sys::path::real;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::connect::text_diff;
use crate::table::changes_base;
use crate::{App, AppError, Command, Dialogue, Proposal, View};

/// Compile a repository's rules into the files that agents and editors load without Jarvis.
///
/// Later runs keep the agents and scopes of earlier ones.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Export {
    /// A folder of the repository [default: the working folder]
    pub path: Option<PathBuf>,
    /// Export for these [default: all]
    #[arg(long = "agent", value_name = "AGENT", value_delimiter = ',', value_parser = target_parser(), ignore_case = true)]
    pub agents: Vec<Target>,
    /// Also export these scopes of your base, besides the repository's own `.jarvis`
    #[arg(long = "scope", value_name = "ID", value_delimiter = ',')]
    pub scopes: Vec<String>,
    /// Take out the agents and scopes named, or else the whole export
    #[arg(long, conflicts_with = "check")]
    pub remove: bool,
    /// Change nothing, and exit with 1 if the export is out of date. This needs no base
    #[arg(long)]
    pub check: bool,
    /// Only show the change
    #[arg(long, alias = "dry-run")]
    pub plan: bool,
}

/// Paths start at `root`.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct ExportView {
    pub root: PathBuf,
    /// The scopes of the base that are exported.
    pub scopes: Vec<String>,
    /// The scopes that have rules for this repository and could be named too.
    pub other_scopes: Vec<String>,
    /// How many rule files are compiled.
    pub documents: usize,
    /// The files through which each agent gets them.
    pub agents: BTreeMap<Target, Vec<String>>,
    /// The files that need writing or removing.
    pub changed: Vec<String>,
    /// Whether the export was as it should be before this run.
    #[serde(rename = "ok")]
    pub current: bool,
    /// Whether that was told from the export's digest, since its scopes are not on this machine.
    pub by_digest: bool,
    pub plan: Proposal,
    pub applied: bool,
    pub problems: Vec<Problem>,
    #[serde(skip)]
    pub checked: bool,
}

impl View for ExportView {
    fn is_finding(&self) -> bool {
        (self.checked && !self.current) || self.problems.iter().any(Problem::is_error)
    }
}

impl Command for Export {
    const MANIFEST: Manifest = Manifest {
        cost: Cost::Slow,
        showing_options: &["--check", "--plan", "--dry-run"],
        ..changes_base("export")
    };
    type View = ExportView;

    fn only_shows(&self) -> bool {
        self.check || self.plan
    }

    fn run(self, app: &App, dialogue: &dyn Dialogue, permit: Permit) -> Result<ExportView, AppError> {
        let scopes = if app.has_base() { app.scopes()? } else { Scopes::load(&app.base, None) };
        let (library, repository) = (Library::new(&scopes), self.repository(app, &scopes)?);
        let seal = Seal::of(&repository);
        let (targets, names) = self.choose(&seal, &scopes);
        let own = if targets.is_empty() { Vec::new() } else { sources::own(&library, &repository)? };
        let mut view =
            ExportView { root: repository.root.clone(), checked: self.check, ..Default::default() };

        let places = sources::places(app, &scopes, &repository);
        let offered = sources::offered(&library, &places, &repository);
        view.other_scopes = offered.iter().filter(|id| !names.contains(id)).cloned().collect();
        if self.check
            && names == seal.scopes
            && names.iter().any(|id| !sources::reaches(&library, &places, id))
        {
            let current = targets == seal.targets && seal.holds(&repository, &own);
            return Ok(ExportView { scopes: names, current, by_digest: true, ..view });
        }
        let named = sources::named(app, &library, &places, &repository, &names)?;
        let request =
            Request { repository: &repository, scopes: &names, named: &named, own: &own, targets: &targets };
        let plan = request.plan().map_err(KnowledgeError::from)?;

        let name = |file: &PathBuf| repository.name_of(file);
        view.agents =
            plan.readers.iter().map(|(target, files)| (*target, files.iter().map(name).collect())).collect();
        view.changed = plan.edits.iter().map(|edit| name(&edit.file)).collect();
        view.plan = proposal(&repository, &plan.edits);
        view = ExportView {
            scopes: names,
            documents: plan.documents,
            current: plan.edits.is_empty(),
            problems: plan.problems,
            ..view
        };
        if !self.only_shows() && !view.current {
            dialogue.confirm(&view.plan)?;
            apply(permit, &repository, &plan.edits)?;
            view.applied = true;
        }
        Ok(view)
    }
}

impl Export {
    fn repository(&self, app: &App, scopes: &Scopes) -> Result<Repository, AppError> {
        let folder = real(&app.world.resolve(self.path.as_deref().unwrap_or(".".as_ref())));
        let hint = "run this in a repository, or name one of its folders";
        if !folder.is_dir() {
            return Err(AppError::failed(format!("{} is not a folder", folder.display()), hint));
        }
        let home = real(&app.world.home);
        let shares =
            |above: &&std::path::Path| scopes.team_folder(above).is_some() && !home.starts_with(above);
        let root = Checkout::holding(&folder)
            .map(|checkout| checkout.root)
            .filter(|root| !home.starts_with(root))
            .or_else(|| scopes.locate(&folder).roots().last().map(PathBuf::from))
            .or_else(|| folder.ancestors().find(shares).map(PathBuf::from))
            .filter(|root| !home.starts_with(root) && !root.starts_with(app.base.root()))
            .ok_or_else(|| AppError::failed(format!("{} is in no repository", folder.display()), hint))?;
        Ok(Repository::survey(&root).map_err(KnowledgeError::from)?)
    }

    /// Returns the targets and the scopes that the export has after this run.
    fn choose(&self, seal: &Seal, scopes: &Scopes) -> (BTreeSet<Target>, Vec<String>) {
        let id = |name: &String| scopes.get(name).map_or(name.as_str(), |scope| scope.id()).to_owned();
        let given: BTreeSet<_> = self.scopes.iter().map(id).collect();
        let (mut targets, mut names) = (seal.targets.clone(), BTreeSet::from_iter(seal.scopes.clone()));
        if self.remove {
            let all = self.agents.is_empty() && given.is_empty();
            targets.retain(|target| !all && !self.agents.contains(target));
            names.retain(|name| !targets.is_empty() && !given.contains(name));
        } else {
            targets.extend(&self.agents);
            names.extend(given);
            if targets.is_empty() {
                targets = Target::ALL.into();
            }
        }
        (targets, names.into_iter().collect())
    }
}

fn proposal(repository: &Repository, edits: &[Edit]) -> Proposal {
    let mut proposal = Proposal::default();
    for Edit { file, before, after } in edits {
        let name = repository.name_of(file);
        proposal.diffs.push(text_diff(&name, before.as_deref(), after.as_deref()));
        proposal.steps.push(match (before, after) {
            (None, _) => format!("Create {name}."),
            (_, None) => format!("Remove {name}, which holds only exported text."),
            _ => format!("Change the exported text in {name}."),
        });
    }
    proposal
}

fn apply(_permit: Permit, repository: &Repository, edits: &[Edit]) -> Result<(), AppError> {
    // The user may have taken a while to say yes.
    if let Some(edit) = edits.iter().find(|edit| std::fs::read_to_string(&edit.file).ok() != edit.before) {
        let message = format!("{} has changed since the plan was made", edit.file.display());
        return Err(AppError::failed(message, "run `jarvis export` again; nothing was changed"));
    }
    for Edit { file, after, .. } in edits {
        match after {
            Some(text) => replace(file, text)?,
            None => {
                fs_err::remove_file(file)?;
                remove_empty_folders(file.parent().unwrap_or(file), &repository.root);
            }
        }
    }
    Ok(())
}

fn target_parser() -> impl TypedValueParser<Value = Target> {
    PossibleValuesParser::new(Target::ALL.map(Target::name))
        .try_map(|name| Target::from_name(&name).ok_or("no such agent"))
}
