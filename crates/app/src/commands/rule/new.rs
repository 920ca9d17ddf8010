//! `jarvis rule add` and `jarvis rule override`.

use jarvis_gate::Permit;
use jarvis_knowledge::{Field, Library, NewRule, Scope, dead_routes};
use jarvis_model::Manifest;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{RuleChanged, RuleView, no_such_rule};
use crate::table::changes_base;
use crate::{App, AppError, Command, Dialogue};

/// Write a new rule.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct RuleAdd {
    /// Its ID, such as WEB-FETCH-001
    pub id: String,
    #[command(flatten)]
    #[serde(flatten)]
    pub wording: Wording,
}

/// Write a rule that replaces a wider one in one project, or for some paths or a topic.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct RuleOverride {
    /// The ID of the rule to replace
    pub target: String,
    /// The new rule's ID [default: PROJECT-TARGET]
    #[arg(long)]
    pub id: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    pub wording: Wording,
}

#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[command(about = None, long_about = None)]
pub struct Wording {
    /// What must stay true, in one sentence
    #[arg(long, value_name = "TEXT")]
    pub invariant: String,
    /// A few words that name the rule
    #[arg(long, value_name = "TEXT")]
    pub title: Option<String>,
    /// What to do when the rule is in the way
    #[arg(long, value_name = "TEXT")]
    pub safe_path: Option<String>,
    /// The shortcut that is not allowed
    #[arg(long, alias = "forbidden", value_name = "TEXT")]
    pub prohibited: Option<String>,
    /// How a reviewer can tell that it is met
    #[arg(long, value_name = "TEXT")]
    pub evidence: Option<String>,
    /// A command that succeeds when it is met
    #[arg(long, value_name = "COMMAND")]
    pub check: Option<String>,
    /// The ID of the policy rule that enforces it
    #[arg(long, value_name = "ID")]
    pub policy: Option<String>,
    /// Where it holds, in words, for its Scope field [default: its project and routes]
    #[arg(long, value_name = "TEXT")]
    pub applies_to: Option<String>,
    /// Why it exists
    #[arg(long, value_name = "TEXT")]
    pub reason: Option<String>,
    /// Who to ask about it
    #[arg(long, value_name = "TEXT")]
    pub owner: Option<String>,
    /// The project or group that holds it, or `core` [default: the project that you are in]
    #[arg(long, value_name = "ID")]
    pub project: Option<String>,
    /// Send it only for paths that match, counted from the project's source
    #[arg(long, alias = "path", value_name = "GLOB")]
    pub paths: Vec<String>,
    /// Send it only for this kind of work
    #[arg(long = "topic", alias = "topics", value_name = "NAME")]
    pub topics: Vec<String>,
    /// A command that brings the topic in
    #[arg(long = "command", value_name = "COMMAND", requires = "topics")]
    pub commands: Vec<String>,
    /// A word in a prompt that brings the topic in
    #[arg(long = "word", value_name = "WORD", requires = "topics")]
    pub words: Vec<String>,
}

impl Command for RuleAdd {
    const MANIFEST: Manifest = changes_base("rule add");
    type View = RuleChanged;

    fn run(self, app: &App, _: &dyn Dialogue, permit: Permit) -> Result<RuleChanged, AppError> {
        self.wording.write(app, permit, None, |_| self.id)
    }
}

impl Command for RuleOverride {
    const MANIFEST: Manifest = changes_base("rule override");
    type View = RuleChanged;

    fn run(self, app: &App, _: &dyn Dialogue, permit: Permit) -> Result<RuleChanged, AppError> {
        let id = |scope: &Scope| {
            self.id.unwrap_or_else(|| format!("{}-{}", scope.id().replace('.', "-"), self.target))
        };
        self.wording.write(app, permit, Some(self.target.clone()), id)
    }
}

impl Wording {
    fn write(
        self,
        app: &App,
        permit: Permit,
        overrides: Option<String>,
        id: impl FnOnce(&Scope) -> String,
    ) -> Result<RuleChanged, AppError> {
        if self.invariant.trim().is_empty() {
            return Err(AppError::misuse(
                "the invariant is empty",
                "say in one sentence what must stay true",
            ));
        }
        let scopes = app.scopes()?;
        let here = scopes.locate(&app.world.folder);
        let scope = app.chosen(&here, &scopes, self.project.as_deref())?;
        if scope.is_archived() {
            let hint = format!("run `jarvis project archive {} --undo` first", scope.id());
            return Err(AppError::failed(format!("`{}` is archived", scope.id()), hint));
        }
        let routes: Vec<_> = self
            .paths
            .iter()
            .cloned()
            .chain(self.topics.iter().map(|topic| format!("{topic} work")))
            .collect();
        let extent = if routes.is_empty() { "all work".into() } else { routes.join(", ") };
        let fields = [
            (Field::Scope, self.applies_to.or_else(|| Some(format!("{extent} in {}", scope.id())))),
            (Field::Invariant, Some(self.invariant)),
            (Field::SafePath, self.safe_path),
            (Field::Prohibited, self.prohibited),
            (Field::Evidence, self.evidence.or(self.check.as_ref().map(|_| "the check passes.".into()))),
            (Field::Check, self.check),
            (Field::Policy, self.policy),
            (Field::Reason, self.reason),
            (Field::Owner, self.owner),
        ];
        let new = NewRule {
            id: id(scope),
            title: self.title.unwrap_or_default(),
            fields: fields.into_iter().filter_map(|(field, text)| Some((field, text?))).collect(),
            overrides,
            paths: self.paths,
            topics: self.topics,
            commands: self.commands,
            words: self.words,
        };
        let (change, file) = Library::new(&scopes).plan_rule(scope, &here, &new)?;
        let saved = app.save(permit, change)?;

        let library = Library::new(&scopes);
        let documents = library.documents(scope, &here);
        let written = documents.iter().find(|document| document.file == file);
        let (document, rule) = written
            .and_then(|document| Some((document, document.rules.first()?)))
            .ok_or_else(|| no_such_rule(&new.id))?;
        let missing: Vec<_> = Field::REQUIRED
            .into_iter()
            .filter(|field| rule.field(*field).is_none())
            .map(Field::label)
            .collect();
        let notes = (!missing.is_empty())
            .then(|| format!("It lacks {}, which `jarvis lint` warns of.", missing.join(", ")));
        let dead = dead_routes(&library, &here, std::slice::from_ref(document));
        let notes =
            dead.iter().map(|problem| format!("So far {}: {}.", problem.message, problem.cure)).chain(notes);
        Ok(RuleChanged {
            rule: RuleView::of(document, Some(rule)),
            removed: false,
            saved,
            notes: Vec::from_iter(notes),
        })
    }
}
