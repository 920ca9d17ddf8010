//! `jarvis search`.

use jarvis_gate::Permit;
use jarvis_knowledge::Library;
use jarvis_memory::search::{Corpus, MAX_TERMS, Query};
pub use jarvis_memory::search::{Hit, Kind as HitKind};
use jarvis_model::{Manifest, Problem};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::rulebook::policy_at;
use crate::table::shows;
use crate::{App, AppError, Command, Dialogue, View};

const DEFAULT_HITS: usize = 10;
const MAX_HITS: usize = 1_000;

/// Search the rules, notes, skills, handoffs and archives that apply here.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Search {
    /// Words in any script
    #[arg(required = true, value_name = "QUERY")]
    #[serde(deserialize_with = "one_or_more")]
    #[schemars(with = "String")]
    pub query: Vec<String>,
    /// Also search other projects, and mark their hits
    #[arg(long)]
    pub all: bool,
    /// Search only this scope. A personal one is searched only when it is named
    #[arg(long, value_name = "ID")]
    pub scope: Option<String>,
    /// The most hits to show [default: 10]
    #[arg(long, short = 'n', value_name = "COUNT")]
    pub limit: Option<usize>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Hits {
    /// Best first.
    pub hits: Vec<Hit>,
    /// How many passages matched in all.
    pub matches: usize,
    /// The files that could not be searched.
    pub problems: Vec<Problem>,
}

impl View for Hits {}

impl Command for Search {
    const MANIFEST: Manifest = shows("search");
    type View = Hits;

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<Hits, AppError> {
        let (query, limit) = (Query::new(&self.query.join(" ")), self.limit.unwrap_or(DEFAULT_HITS));
        if query.terms() > MAX_TERMS || limit > MAX_HITS {
            let message = format!(
                "a search takes at most {MAX_TERMS} different words, and gives at most {MAX_HITS} hits"
            );
            return Err(AppError::misuse(message, "ask for less"));
        }
        let scopes = app.scopes()?;
        let (library, here) = (Library::new(&scopes), scopes.locate(&app.world.folder));
        let named = self.scope.as_deref().map(|id| scopes.require(id)).transpose()?;
        let visible =
            scopes.all().iter().filter(|scope| self.all && scopes.is_visible_from(scope, here.scope));
        let mut corpus = Corpus::gather(&library, &here, &visible.chain(named).collect::<Vec<_>>());
        named.filter(|_| !self.all).into_iter().for_each(|scope| corpus.keep(scope));
        let policy = policy_at(app, &library, &here);
        let found = corpus.search(&query, limit, |file| !policy.is_private(file));
        Ok(Hits { hits: found.hits, matches: found.matches, problems: found.problems })
    }
}

pub(super) fn one_or_more<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "the words must be text")]
    enum Words {
        One(String),
        More(Vec<String>),
    }
    Ok(match Words::deserialize(input)? {
        Words::One(text) => vec![text],
        Words::More(words) => words,
    })
}
