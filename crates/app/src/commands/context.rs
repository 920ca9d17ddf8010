//! `jarvis context`.

use std::path::PathBuf;

use jarvis_gate::Permit;
use jarvis_knowledge::{Item, Library, Location, Scopes};
use jarvis_model::text::tokens;
use jarvis_model::{Manifest, Problem};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::RuleView;
use crate::table::shows;
use crate::{App, AppError, Command, Dialogue, View};

/// Print what an agent gets for a path, and why.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Context {
    /// A file or folder, which need not exist [default: the working folder]
    pub path: Option<PathBuf>,
    /// Add the rules for a kind of work
    #[arg(long = "topic", value_name = "NAME", value_delimiter = ',')]
    pub topics: Vec<String>,
    /// Use this project's chain. From outside the project, PATH is counted from its source
    #[arg(long, value_name = "ID")]
    pub project: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ContextView {
    pub path: PathBuf,
    pub project: Option<String>,
    /// From core down to the project.
    pub chain: Vec<String>,
    pub rules: Vec<RoutedRule>,
    pub guidance: Vec<GuidanceView>,
    /// The rules that are not sent here, because another replaces them.
    pub overridden: Vec<Overridden>,
    /// Every topic that has rules in this chain.
    pub topics: Vec<String>,
    /// An estimate for all the rules and guidance, in full.
    pub tokens: usize,
    /// The size of what an agent that starts here is sent.
    pub startup_bytes: usize,
    /// The errors in this chain's files.
    pub problems: Vec<Problem>,
    #[serde(rename = "remarks")]
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct RoutedRule {
    #[serde(flatten)]
    pub rule: RuleView,
    pub why: String,
}

/// A document's text outside any rule.
#[derive(Debug, Serialize, JsonSchema)]
pub struct GuidanceView {
    pub name: String,
    pub file: PathBuf,
    pub line: usize,
    pub why: String,
    pub text: String,
    pub tokens: usize,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Overridden {
    pub target: String,
    pub by: String,
}

impl View for ContextView {}

impl Command for Context {
    const MANIFEST: Manifest = shows("context");
    type View = ContextView;

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<ContextView, AppError> {
        let (settings, scopes) = (app.settings()?, app.load_scopes());
        let (library, here) = (Library::new(&scopes), self.locate(app, &scopes)?);
        let chain = library.chain(&here);
        let wanted: Vec<_> = self.topics.iter().map(|topic| topic.trim().to_lowercase()).collect();
        let selection = chain.select(&here, &wanted);
        let topics: Vec<String> = chain.topics().iter().map(|topic| topic.name().into()).collect();
        let unknown = wanted.iter().filter(|topic| !topics.contains(topic));
        let (rules, guidance): (Vec<_>, Vec<_>) =
            selection.items.iter().partition(|item| item.rule().is_some());
        let overridden =
            selection.overridden.iter().map(|(item, by)| Overridden { target: item.name(), by: by.clone() });
        let routed_rule = |item: &Item| {
            let rule = RuleView::of(&item.document, item.rule()).weighed(app, &library, &here);
            RoutedRule { rule: RuleView { overrides: item.overrides.clone(), ..rule }, why: why(item) }
        };
        Ok(ContextView {
            project: here.project().map(String::from),
            chain: chain.ids(),
            rules: rules.into_iter().map(routed_rule).collect(),
            guidance: guidance.into_iter().map(guidance_view).collect(),
            overridden: overridden.collect(),
            tokens: selection.items.iter().map(|item| tokens(item.text().len())).sum(),
            startup_bytes: crate::hook::startup_text(app, &library, &here, &settings, None).len(),
            problems: chain
                .problems
                .iter()
                .chain(scopes.problems())
                .filter(|problem| problem.is_error())
                .cloned()
                .collect(),
            notes: unknown.map(|topic| format!("No rule in this chain has the topic {topic}.")).collect(),
            topics,
            path: here.path,
        })
    }
}

impl Context {
    fn locate<'a>(&self, app: &App, scopes: &'a Scopes) -> Result<Location<'a>, AppError> {
        let given = self.path.as_deref().unwrap_or(".".as_ref());
        let here = scopes.locate(&app.world.resolve(given));
        let Some(project) = self.project.as_deref().map(|id| scopes.require(id)).transpose()? else {
            return Ok(here);
        };
        if project.is_archived() {
            let hint = format!("`jarvis project archive {} --undo` brings it back", project.id());
            return Err(AppError::failed(
                format!("`{}` is archived, so no agent gets its rules", project.id()),
                hint,
            ));
        }
        if here.root_of(project).is_some() || given.is_absolute() {
            return Ok(here.seen_from(project));
        }
        Ok(scopes.locate_in(project, given))
    }
}

fn why(item: &Item) -> String {
    item.included_by
        .iter()
        .fold(item.why.to_string(), |why, includer| format!("{why}, included by {includer}"))
}

fn guidance_view(item: &Item) -> GuidanceView {
    let RuleView { id, file, line, text, tokens, .. } = RuleView::of(&item.document, None);
    GuidanceView { name: id, file, line, why: why(item), text, tokens }
}
