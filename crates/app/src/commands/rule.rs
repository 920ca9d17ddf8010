//! `jarvis rule`.

mod new;

use std::path::PathBuf;
use std::rc::Rc;

use jarvis_gate::Permit;
use jarvis_knowledge::{Document, Field, Library, Location, Origin, Rule, Saved, Scope};
use jarvis_model::text::tokens;
use jarvis_model::{Effects, Manifest};
pub use new::{RuleAdd, RuleOverride};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::rulebook::Standpoint;
use crate::table::{changes_base, shows};
use crate::{App, AppError, Command, Dialogue, View};

/// List the rules of the project that you are in, with those above and below it.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RuleList {
    /// List them for this project instead
    #[arg(long, value_name = "ID")]
    pub project: Option<String>,
    /// List those of every project that is not personal
    #[arg(long, conflicts_with = "project")]
    pub all: bool,
    /// Leave out those of the projects below
    #[arg(long, conflicts_with = "all")]
    pub chain: bool,
}

/// Print a rule in full, or a document's guidance.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct RuleShow {
    /// A rule's ID, or a document as SCOPE:FILE
    pub id: String,
    /// Look from this project, which is needed for a personal one
    #[arg(long, value_name = "ID")]
    pub project: Option<String>,
}

/// Remove a rule from its file.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct RuleRemove {
    /// The rule's ID
    pub id: String,
    /// The project that holds it, if that is personal or the ID is used twice
    #[arg(long, value_name = "ID")]
    pub project: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct RuleView {
    pub id: String,
    pub title: String,
    /// The scope that holds it, or `module:NAME`.
    pub scope: String,
    pub origin: Origin,
    pub file: PathBuf,
    pub line: usize,
    pub paths: Vec<String>,
    pub topics: Vec<String>,
    pub overrides: Vec<String>,
    pub invariant: Option<String>,
    pub check: Option<String>,
    /// The policy rules that it names as standing behind it.
    pub policy: Vec<String>,
    pub enforcement: Enforcement,
    /// The whole rule, as an agent gets it.
    pub text: String,
    /// An estimate for `text`.
    pub tokens: usize,
}

/// The strongest thing that holds an agent to a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Enforcement {
    Prose,
    /// `jarvis verify` runs its check.
    Checked,
    /// The policy rules that it names are in force.
    Enforced,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Rules {
    pub rules: Vec<RuleView>,
}

/// A rule, or a document's guidance with its address as the ID.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Shown {
    #[serde(flatten)]
    pub rule: RuleView,
    /// The rules that replace it somewhere.
    pub overridden_by: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct RuleChanged {
    #[serde(flatten)]
    pub rule: RuleView,
    pub removed: bool,
    pub saved: Saved,
    #[serde(rename = "remarks")]
    pub notes: Vec<String>,
}

impl View for Rules {}
impl View for Shown {}
impl View for RuleChanged {}

impl RuleView {
    /// Describes one of a document's rules, or else its guidance.
    pub(super) fn of(document: &Document, rule: Option<&Rule>) -> Self {
        let text = rule.map_or_else(|| document.guidance.clone(), Rule::text);
        Self {
            id: rule.map_or_else(|| document.address(), |rule| rule.id.clone()),
            title: rule.map_or(&document.name, |rule| &rule.title).clone(),
            scope: document.scope.clone(),
            origin: document.origin,
            file: document.file.clone(),
            line: rule.map_or(document.guidance_line, |rule| rule.line),
            paths: document.paths(),
            topics: document.topics(),
            overrides: rule.into_iter().flat_map(Rule::targets).map(String::from).collect(),
            invariant: rule.and_then(|rule| rule.field(Field::Invariant)).map(String::from),
            check: rule.and_then(|rule| rule.check.clone()),
            policy: rule.map(Rule::policy_ids).unwrap_or_default(),
            enforcement: if rule.is_some_and(|rule| rule.check.is_some()) {
                Enforcement::Checked
            } else {
                Enforcement::Prose
            },
            tokens: tokens(text.len()),
            text,
        }
    }

    /// Marks the rule as enforced if its policy rules are in force for work at `here`, or in its own scope below.
    pub(super) fn weighed<'a>(mut self, app: &App, library: &Library<'a>, here: &Location<'a>) -> Self {
        if !self.policy.is_empty() {
            let scopes = library.scopes;
            let elsewhere = scopes.get(&self.scope).filter(|owner| !scopes.descends_from(here.scope, owner));
            let place = elsewhere.map_or_else(|| here.clone(), |owner| scopes.locate_in(owner, "".as_ref()));
            let gathered = Standpoint::at(library, &place, &Effects::default()).gather(app, library);
            if self.policy.iter().all(|id| gathered.rulebook.chain.policy.enforces(id)) {
                self.enforcement = Enforcement::Enforced;
            }
        }
        self
    }
}

/// Returns the documents that may be shown to work in `viewer`: its own first, then its chain's, then the rest.
fn documents_for<'a>(library: &Library<'a>, here: &Location<'a>, viewer: &'a Scope) -> Vec<Rc<Document>> {
    let (scopes, lineage) = (library.scopes, library.scopes.lineage(viewer));
    let mut documents = library.all_documents(here);
    documents.retain(|document| {
        scopes.get(&document.scope).is_none_or(|owner| scopes.is_visible_from(owner, viewer))
    });
    documents.sort_by_key(|document| {
        std::cmp::Reverse(lineage.iter().position(|member| member.id() == document.scope))
    });
    documents
}

fn holders<'d>(documents: &'d [Rc<Document>], id: &str) -> Vec<(&'d Rc<Document>, &'d Rule)> {
    let id = id.to_uppercase();
    let rules = documents.iter().flat_map(|document| document.rules.iter().map(move |rule| (document, rule)));
    rules.filter(|(_, rule)| rule.id == id).collect()
}

fn overriders(documents: &[Rc<Document>], id: &str) -> Vec<String> {
    let rules = documents.iter().flat_map(|document| &document.rules);
    rules.filter(|rule| rule.targets().any(|target| target == id)).map(|rule| rule.id.clone()).collect()
}

fn no_such_rule(id: &str) -> AppError {
    AppError::failed(
        format!("there is no rule {id}"),
        "`jarvis rule list --all` shows them; a personal one needs --project",
    )
}

impl Command for RuleList {
    const MANIFEST: Manifest = shows("rule list");
    type View = Rules;

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<Rules, AppError> {
        let scopes = app.scopes()?;
        let (library, here) = (Library::new(&scopes), scopes.locate(&app.world.folder));
        let viewer = self.project.as_deref().map_or(Ok(here.scope), |id| scopes.require(id))?;
        let seen = here.clone().seen_from(viewer);
        let chain = library.chain(&seen);
        let mut documents: Vec<_> = chain.links.iter().map(|link| Rc::clone(&link.document)).collect();
        let others = scopes.family(if self.all { scopes.core() } else { viewer }).into_iter();
        let others = others.filter(|scope| !self.chain && scopes.is_visible_from(scope, viewer));
        documents.extend(others.flat_map(|scope| library.documents(scope, &here)));
        let mut listed = std::collections::HashSet::new();
        documents.retain(|document| listed.insert(document.file.clone()));
        let views = documents
            .iter()
            .flat_map(|document| document.rules.iter().map(|rule| RuleView::of(document, Some(rule))));
        Ok(Rules { rules: views.map(|view| view.weighed(app, &library, &seen)).collect() })
    }
}

impl Command for RuleShow {
    const MANIFEST: Manifest = shows("rule show");
    type View = Shown;

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<Shown, AppError> {
        let scopes = app.scopes()?;
        let (library, here) = (Library::new(&scopes), scopes.locate(&app.world.folder));
        let viewer = self.project.as_deref().map_or(Ok(here.scope), |id| scopes.require(id))?;
        let documents = documents_for(&library, &here, viewer);
        let by_address = || {
            let (scope, name) = self.id.rsplit_once(':')?;
            documents
                .iter()
                .find(|document| document.scope.eq_ignore_ascii_case(scope) && document.is_named(name))
        };
        let rule = match holders(&documents, &self.id).first() {
            Some((document, rule)) => RuleView::of(document, Some(rule)),
            None => RuleView::of(by_address().ok_or_else(|| no_such_rule(&self.id))?, None),
        };
        let rule = rule.weighed(app, &library, &here.seen_from(viewer));
        Ok(Shown { overridden_by: overriders(&documents, &rule.id), rule })
    }
}

impl Command for RuleRemove {
    const MANIFEST: Manifest = changes_base("rule remove");
    type View = RuleChanged;

    fn run(self, app: &App, _: &dyn Dialogue, permit: Permit) -> Result<RuleChanged, AppError> {
        let scopes = app.scopes()?;
        let (library, here) = (Library::new(&scopes), scopes.locate(&app.world.folder));
        let named = self.project.as_deref().map(|id| scopes.require(id)).transpose()?;
        let documents = documents_for(&library, &here, named.unwrap_or(here.scope));
        let mut found = holders(&documents, &self.id);
        let is_unique = found.len() == 1;
        found.retain(|(document, _)| named.is_none_or(|scope| scope.id() == document.scope));
        let (document, rule) = match found.as_slice() {
            [] => return Err(no_such_rule(&self.id)),
            [only] => *only,
            several => {
                let places: Vec<_> = several
                    .iter()
                    .map(|(document, rule)| format!("{}:{}", document.file.display(), rule.line))
                    .collect();
                let message = format!("{} is used more than once: {}", self.id, places.join(", "));
                return Err(AppError::failed(message, "say which with --project, or edit the file"));
            }
        };
        let overriders = overriders(&library.all_documents(&here), &rule.id);
        if is_unique && !overriders.is_empty() {
            return Err(AppError::failed(
                format!(
                    "{} is overridden by {}, which would lose its target",
                    rule.id,
                    overriders.join(", ")
                ),
                "remove those rules, or their `Overrides` fields, first",
            ));
        }
        let saved = app.save(permit, document.plan_removal(&rule.id)?)?;
        Ok(RuleChanged { rule: RuleView::of(document, Some(rule)), removed: true, saved, notes: Vec::new() })
    }
}
