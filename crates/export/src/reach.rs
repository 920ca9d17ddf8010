//! Where in a repository a document applies, in terms that other programs understand.

use std::collections::BTreeSet;
use std::path::PathBuf;

use jarvis_knowledge::Glob;

use crate::{Repository, Source};

#[derive(Debug)]
pub struct Reach {
    /// Plain globs from the repository's top. One that starts with `!` takes paths out again.
    pub globs: Vec<String>,
    /// The outermost folders that the globs cover, if they cover whole folders and nothing else.
    pub folders: Vec<PathBuf>,
    pub topics: Vec<String>,
    /// The folder that the document's scope covers.
    pub scope_folder: PathBuf,
}

impl Reach {
    pub fn of(repository: &Repository, source: &Source) -> Self {
        let (topics, mut given) = (source.document.topics(), source.document.globs());
        if given.iter().all(|glob| glob.excludes) && (topics.is_empty() || !given.is_empty()) {
            given.insert(0, Glob { pattern: "*".into(), excludes: false, is_folder: true });
        }
        let start = repository.name_of(&source.folder);
        let mut globs = Vec::new();
        for glob in &given {
            let is_folder = repository.folders.contains(&source.folder.join(&glob.pattern));
            for form in forms(glob, is_folder) {
                let mark = if glob.excludes { "!" } else { "" };
                let glob = format!("{mark}{start}{}{form}", if start.is_empty() { "" } else { "/" });
                globs.extend((!globs.contains(&glob)).then_some(glob));
            }
        }
        let folder_of = |glob: &String| {
            let folder = repository.root.join(glob.strip_suffix("**")?);
            repository.folders.get(&folder).cloned()
        };
        // Of a pattern with brackets one spelling is enough to name a folder.
        let named = globs.iter().filter(|glob| !glob.contains("[[]"));
        let all: BTreeSet<_> = named.map(folder_of).collect::<Option<_>>().unwrap_or_default();
        let is_outermost = |folder: &&PathBuf| folder.ancestors().skip(1).all(|above| !all.contains(above));
        let folders = all.iter().filter(is_outermost).cloned().collect();
        Self { globs, folders, topics, scope_folder: source.folder.clone() }
    }

    pub fn is_everywhere(&self, repository: &Repository) -> bool {
        self.folders.first() == Some(&repository.root)
    }

    /// Returns whether this surely applies wherever `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        let holds = |path: &PathBuf| self.folders.iter().any(|folder| path.starts_with(folder));
        let covers_paths = other.globs.is_empty()
            || other.globs == self.globs
            || (!other.folders.is_empty() && other.folders.iter().all(holds))
            || (self.excluded().next().is_none()
                && other.included().all(|glob| self.included().any(|own| own == glob)));
        let covers_topics = other.topics.is_empty()
            || (other.scope_folder.starts_with(&self.scope_folder)
                && other.topics.iter().all(|topic| self.topics.contains(topic)));
        holds(&other.scope_folder) || (covers_paths && covers_topics)
    }

    pub fn included(&self) -> impl Iterator<Item = &str> {
        self.globs.iter().map(String::as_str).filter(|glob| !glob.starts_with('!'))
    }

    pub fn excluded(&self) -> impl Iterator<Item = &str> {
        self.globs.iter().filter_map(|glob| glob.strip_prefix('!'))
    }

    /// Returns this in words, such as ``in `web/**`, or on release``.
    pub fn describe(&self, repository: &Repository) -> String {
        if self.is_everywhere(repository) {
            return "everywhere".into();
        }
        let mut ways = Vec::new();
        if !self.globs.is_empty() {
            let (included, excluded) = (listed(self.included()), listed(self.excluded()));
            let but = if excluded.is_empty() { "" } else { " but not " };
            ways.push(format!("in {included}{but}{excluded}"));
        }
        if !self.topics.is_empty() {
            let folder = repository.name_of(&self.scope_folder);
            let place = if folder.is_empty() { folder } else { format!(" in `{folder}/`") };
            ways.push(format!("on {}{place}", self.topics.join(" or ")));
        }
        ways.join(", or ")
    }
}

fn listed<'g>(globs: impl Iterator<Item = &'g str>) -> String {
    globs.map(|glob| format!("`{glob}`")).collect::<Vec<_>>().join(", ")
}

/// A pattern of Jarvis covers all in a folder that it matches, and a plain glob has to say so.
fn forms(glob: &Glob, is_folder: bool) -> Vec<String> {
    let (pattern, inside) = (glob.pattern.clone(), format!("{}/**", glob.pattern));
    let name = pattern.rsplit('/').next().unwrap_or_default();
    if name == "*" {
        vec![format!("{}**", pattern.trim_end_matches('*').trim_end_matches("**/"))]
    } else if glob.is_folder || is_folder {
        vec![inside]
    } else if name.trim_start_matches('.').contains('.') {
        vec![pattern]
    } else {
        vec![pattern, inside]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_that_may_be_a_folder_covers_what_is_in_it() {
        for (pattern, is_folder, expected) in [
            ("*", false, "**"),
            ("**/*", false, "**"),
            ("web/**/*", false, "web/**"),
            ("web", true, "web/**"),
            ("**/*.sql", false, "**/*.sql"),
            ("**/Makefile", false, "**/Makefile **/Makefile/**"),
            ("**/.github", false, "**/.github **/.github/**"),
        ] {
            let glob = Glob { pattern: pattern.into(), excludes: false, is_folder };
            assert_eq!(forms(&glob, false).join(" "), expected);
        }
    }
}
