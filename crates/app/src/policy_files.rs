//! Finding and reading the policy files that bear on an action.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use jarvis_knowledge::{Library, Location, MAX_FILE_BYTES, Scope, Scopes};
use jarvis_model::Problem;
use jarvis_policy::PolicyFile;
use jarvis_sys::cache::parse_each;
use jarvis_sys::last_good::LastGood;

use crate::App;

const POLICY_FILE: &str = "policy.toml";
pub(crate) const LAST_GOOD_HOLDS: &str = " (the last good version of this policy holds meanwhile)";

pub(crate) struct Found {
    pub file: PathBuf,
    /// What the file says or, if it has errors, what it last said without any.
    pub policy: Option<PolicyFile>,
    pub problems: Vec<Problem>,
    /// Where its relative paths start.
    pub anchors: Vec<PathBuf>,
    pub in_chain: bool,
    pub from_repository: bool,
}

/// Returns the policy of every scope in the base, since a protected path holds from any folder, and that of each
/// repository that is worked in, touched or walked over. The chain's own come widest first.
pub(crate) fn bearing_on(
    app: &App,
    scopes: &Scopes,
    here: &Location,
    touched: &[Location],
    walked: &[&Path],
) -> Vec<Found> {
    among(app, scopes, None, here, touched, walked)
}

/// Returns only the policies of a place's own chain, at a cost that does not grow with the base.
pub(crate) fn of_chain(app: &App, scopes: &Scopes, here: &Location) -> Vec<Found> {
    let mut files = among(app, scopes, Some(scopes.lineage(here.scope)), here, &[], &[]);
    files.retain(|found| found.in_chain);
    files
}

/// The cache holds all scopes or none, so it is passed by when `only` names some.
fn among(
    app: &App,
    scopes: &Scopes,
    only: Option<Vec<&Scope>>,
    here: &Location,
    touched: &[Location],
    walked: &[&Path],
) -> Vec<Found> {
    let last_good = app.base.last_good();
    let (lineage, places) = (scopes.lineage(here.scope), || touched.iter().chain([here]));
    let mut ranked = Vec::new();
    parse_each(
        app.cache().as_ref().filter(|_| only.is_none()),
        only.unwrap_or_else(|| scopes.all().iter().collect()),
        POLICY_FILE,
        |file| read(file, &last_good),
        |scope, (policy, problems)| {
            let file = scope.folder.join(POLICY_FILE);
            let mut anchors = scopes.source_folders(scope);
            anchors.extend(places().filter_map(|place| place.root_of(scope)).map(PathBuf::from));
            anchors.sort_unstable();
            anchors.dedup();
            let depth = lineage.iter().position(|member| member.id() == scope.id());
            ranked.push((
                depth,
                Found { file, policy, problems, anchors, in_chain: depth.is_some(), from_repository: false },
            ));
        },
    );
    ranked.sort_by_key(|(depth, _)| *depth);
    let is_walked = |source: &PathBuf| walked.iter().any(|tree| source.starts_with(tree));
    let sources =
        scopes.all().iter().filter(|_| !walked.is_empty()).flat_map(|scope| scopes.source_folders(scope));
    let below: Vec<_> = sources.filter(is_walked).collect();
    let tops: BTreeSet<_> =
        places().flat_map(Location::tops).chain(below.iter().map(PathBuf::as_path)).collect();
    let teams =
        tops.into_iter().filter_map(|top| of_team(app, scopes, top, here.tops().any(|own| own == top)));
    ranked.into_iter().map(|(_, found)| found).chain(teams).collect()
}

/// Returns every policy file of the base and of its projects' repositories.
pub(crate) fn all(app: &App, library: &Library, here: &Location) -> Vec<Found> {
    let scopes = library.scopes;
    let mut roots: BTreeSet<_> = scopes.all().iter().flat_map(|scope| library.roots(scope, here)).collect();
    roots.retain(|root| here.tops().all(|top| top != root));
    let mut files = bearing_on(app, scopes, here, &[], &[]);
    files.extend(roots.iter().filter_map(|root| of_team(app, scopes, root, false)));
    files
}

fn of_team(app: &App, scopes: &Scopes, root: &Path, in_chain: bool) -> Option<Found> {
    let file =
        Some(scopes.team_folder(root)?.join(POLICY_FILE)).filter(|file| file.symlink_metadata().is_ok())?;
    let (policy, problems) = read(&file, &app.base.last_good());
    Some(Found { file, policy, problems, anchors: vec![root.into()], in_chain, from_repository: true })
}

fn read(file: &Path, last_good: &LastGood) -> (Option<PolicyFile>, Vec<Problem>) {
    let mut problems = match jarvis_sys::fs::read_text(file, MAX_FILE_BYTES) {
        Ok(text) => match PolicyFile::parse(&text, file) {
            (Some(policy), problems) => {
                last_good.keep(file, &text);
                return (Some(policy), problems);
            }
            (None, problems) => problems,
        },
        Err(error) => {
            let (message, cure) =
                (format!("cannot read this file: {error}"), "make it a UTF-8 file that you can read");
            vec![Problem::error("unreadable", file, 1, message, cure)]
        }
    };
    let earlier = last_good.recall(file).and_then(|text| PolicyFile::parse(&text, file).0);
    if let Some(first) = problems.iter_mut().find(|problem| problem.is_error()).filter(|_| earlier.is_some())
    {
        first.message += LAST_GOOD_HOLDS;
    }
    (earlier, problems)
}
