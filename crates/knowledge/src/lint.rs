//! Checking a whole base.

mod agreements;
mod copies;
mod routes;
mod staleness;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::rc::Rc;

use jarvis_model::Problem;
use jarvis_sys::fs::children;
pub use routes::dead_routes;

use crate::library::IN_REPO;
use crate::scope::CARD_FILE;
use crate::{Document, Field, Library, Location, Rule, Settings};

/// Returns every problem in the base, errors first. `here` picks the worktree that a repository's scope is read from.
pub fn lint(library: &Library, here: &Location) -> Vec<Problem> {
    let scopes = library.scopes;
    let mut problems = Settings::load(scopes.base()).1;
    problems.extend_from_slice(scopes.problems());
    problems.extend(folders_without_cards(library));
    problems.extend(library.role_problems(here));
    let mut overrides = Vec::new();
    for scope in scopes.all().iter().filter(|scope| !scope.is_archived()) {
        let chain = library.build_chain(scope, here);
        let own =
            chain.overrides.iter().filter(|(overriding, _)| chain.rule_at(*overriding).0.scope == scope.id());
        overrides.extend(own.map(|&(overriding, target)| staleness::Pair::new(&chain, overriding, target)));
        // Every scope below repeats its parents' faults, and the parents have their own turn.
        let inherited =
            |problem: &Problem| scope.id() != crate::CORE && problem.file.starts_with(&scopes.core().folder);
        problems.extend(chain.problems.into_iter().filter(|problem| !inherited(problem)));
        problems.extend(missing_address(library, scope, here));
    }
    let mut documents = library.all_documents(here);
    let mut seen = std::collections::HashSet::new();
    documents.retain(|document| seen.insert(document.file.clone()));
    problems.extend(duplicate_ids(&documents));
    problems.extend(rules(&documents).filter_map(|(document, rule)| missing_fields(document, rule)));
    problems.extend(agreements::written_twice(&documents));
    problems.extend(dead_routes(library, here, &documents));
    problems.extend(copies::outdated(library, here, &documents));
    problems.extend(staleness::changed_targets(&overrides));
    problems.sort();
    problems.dedup();
    problems
}

fn rules(documents: &[Rc<Document>]) -> impl Iterator<Item = (&Document, &Rule)> {
    documents.iter().flat_map(|document| document.rules.iter().map(move |rule| (&**document, rule)))
}

fn duplicate_ids(documents: &[Rc<Document>]) -> Vec<Problem> {
    let mut first = HashMap::new();
    let duplicate = |(document, rule): (&Document, &Rule)| match first.entry(rule.id.clone()) {
        Entry::Vacant(entry) => {
            entry.insert(format!("{}:{}", document.file.display(), rule.line));
            None
        }
        Entry::Occupied(entry) => Some(Problem::error(
            "duplicate-id",
            &document.file,
            rule.line,
            format!("{} is also the ID of the rule at {}", rule.id, entry.get()),
            format!("give one of them another ID; to replace the other, add `- Overrides: {}` too", rule.id),
        )),
    };
    rules(documents).filter_map(duplicate).collect()
}

fn missing_fields(document: &Document, rule: &Rule) -> Option<Problem> {
    let missing: Vec<_> =
        Field::REQUIRED.into_iter().filter(|field| rule.field(*field).is_none()).map(Field::label).collect();
    let cure = format!("add a line such as `- {}: …` below its heading", missing.first()?);
    Some(Problem::warning(
        "missing-field",
        &document.file,
        rule.line,
        format!("{} lacks {}", rule.id, missing.join(", ")),
        cure,
    ))
}

fn folders_without_cards(library: &Library) -> Vec<Problem> {
    let folders = children(&library.scopes.base().root().join("projects"));
    let cards = folders.iter().filter(|folder| folder.is_dir()).map(|folder| folder.join(CARD_FILE));
    let problem = |card: std::path::PathBuf| {
        let cure = "run `jarvis project add PATH --id ID` with this folder's name as the ID";
        Problem::warning("missing-card", &card, 1, "this folder has no card, so nothing in it is sent", cure)
    };
    cards.filter(|card| !card.exists()).map(problem).collect()
}

fn missing_address(library: &Library, scope: &crate::Scope, here: &Location) -> Option<Problem> {
    let (_, line) = scope.card.rules_address.as_ref().filter(|(address, _)| address != IN_REPO)?;
    let folder = library.addressed_shelf(scope, &library.roots(scope, here))?.folder;
    (!folder.is_dir()).then(|| {
        let message = format!("the rules are said to be in {}, which is not a folder", folder.display());
        Problem::warning(
            "missing-section",
            &scope.card_file(),
            *line,
            message,
            "correct the address, or create the folder",
        )
    })
}
