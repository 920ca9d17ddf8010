//! Finding path routes that match no file.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use jarvis_model::Problem;
use jarvis_sys::path::with_slashes;

use crate::document::PathRoute;
use crate::{Document, Library, Location};

/// Returns a warning for each pattern of `documents` that matches nothing on this machine.
pub fn dead_routes(library: &Library, here: &Location, documents: &[Rc<Document>]) -> Vec<Problem> {
    let anchors = anchors(library, here);
    let mut listings = Listings::default();
    let mut problems = Vec::new();
    for document in documents {
        // With no source on this machine there is nothing to judge a route by.
        let Some(roots) = anchors.get(document.scope.as_str()) else { continue };
        for route in document.routes.paths.iter().filter(|route| !route.excludes) {
            if !roots.iter().any(|root| listings.has_match(root, route)) {
                let start = match roots.as_slice() {
                    [root] => root.display().to_string(),
                    _ => "each project's source".into(),
                };
                problems.push(Problem::warning(
                    "dead-route",
                    &document.file,
                    document.routes.paths_line,
                    format!("the route `{}` matches nothing", route.text),
                    format!("correct or remove it; patterns start at {start}"),
                ));
            }
        }
    }
    problems
}

/// Returns the folders that each scope's patterns start from, where they exist.
fn anchors<'a>(library: &Library<'a>, here: &Location) -> HashMap<&'a str, Vec<PathBuf>> {
    let mut anchors: HashMap<_, Vec<_>> = HashMap::new();
    for scope in library.scopes.all().iter().filter(|scope| !scope.is_archived()) {
        for root in library.roots(scope, here).into_iter().filter(|root| root.is_dir()) {
            let holds_root =
                |member: &crate::Scope| library.roots(member, here).iter().any(|own| root.starts_with(own));
            let lineage = library.scopes.lineage(scope).into_iter();
            let mut users: Vec<_> =
                lineage.filter(|member| member.id() != scope.id() && !holds_root(member)).collect();
            users.push(scope);
            for user in users {
                anchors.entry(user.id()).or_default().push(root.clone());
            }
        }
    }
    anchors
}

/// The paths below folders, each folder walked once and only as far as a match needs.
#[derive(Default)]
struct Listings(HashMap<PathBuf, (Vec<PathBuf>, ignore::Walk)>);

impl Listings {
    fn has_match(&mut self, root: &Path, route: &PathRoute) -> bool {
        route.fixed_starts().any(|(start, is_whole)| {
            let start = root.join(start);
            let matches = |path: &Path| route.matches(&with_slashes(path.strip_prefix(root).unwrap_or(path)));
            start.exists() && (is_whole || self.any_below(start, matches))
        })
    }

    fn any_below(&mut self, folder: PathBuf, matches: impl Fn(&Path) -> bool) -> bool {
        let (seen, walk) = self.0.entry(folder).or_insert_with_key(|folder| {
            let mut walk = ignore::WalkBuilder::new(folder);
            walk.hidden(false).git_global(false).filter_entry(|entry| entry.file_name() != ".git");
            (Vec::new(), walk.build())
        });
        seen.iter().any(|path| matches(path))
            || walk.flatten().filter(|entry| entry.depth() > 0).any(|entry| {
                let found = matches(entry.path());
                seen.push(entry.into_path());
                found
            })
    }
}
