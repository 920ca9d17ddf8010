//! The generated pages that lead from `AGENTS.md` to any project's rules by links alone.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use jarvis_model::text::one_line;
use jarvis_sys::fs::children;
use jarvis_sys::path::with_slashes;

use crate::library::rule_files;
use crate::{Base, Change, Kind, Library, Location, Scope, Scopes};

const FOLDER: &str = "catalogue";
/// The one page that holds this machine's paths, and so stays out of git.
const LOCAL_PAGE: &str = "this-machine.md";
const NOTICE: &str = "<!-- Jarvis generates this page, and overwrites any edit. -->";

pub(crate) fn is_committed_page(path: &str) -> bool {
    path == "catalogue/README.md" || path.starts_with("catalogue/scopes/")
}

/// Returns the edits that would bring the catalogue up to date.
pub(crate) fn outdated(base: &Base) -> Change {
    let scopes = Scopes::load(base, None);
    let pages = Pages { library: Library::new(&scopes), nowhere: Location::nowhere(&scopes) };
    let listed: Vec<_> = scopes.all().iter().filter(|scope| pages.lists(scope)).collect();
    let folder = base.root().join(FOLDER);
    let mut change = Change::default();
    change.write(folder.join("README.md"), pages.index(&listed));
    change.write(folder.join(LOCAL_PAGE), pages.local(&listed));
    for scope in &listed {
        change.write(folder.join("scopes").join(format!("{}.md", scope.id())), pages.scope(scope));
    }
    for page in children(&folder.join("scopes")) {
        let id = page.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        if page.is_file() && !scopes.get(&id).is_some_and(|scope| pages.lists(scope)) {
            change.remove(page);
        }
    }
    change
}

struct Pages<'a> {
    library: Library<'a>,
    nowhere: Location<'a>,
}

impl Pages<'_> {
    /// Any agent may read the catalogue, so it says nothing of personal scopes.
    fn lists(&self, scope: &Scope) -> bool {
        !scope.is_archived() && self.library.scopes.personal_area(scope).is_none()
    }

    fn index(&self, listed: &[&Scope]) -> String {
        let mut page = format!(
            "# Catalogue\n\n{NOTICE}\n\nOpen the page of the project whose source is the closest folder above the files \
             that you work on.\n[This machine's folders]({LOCAL_PAGE}) says where each source is. With no match, only \
             [core](scopes/core.md) applies.\n\n"
        );
        for scope in listed.iter().filter(|scope| scope.kind() != Kind::Core) {
            let sources: Vec<_> = scope.sources().iter().map(|source| escape(&source.to_string())).collect();
            let place = if sources.is_empty() { "a group".into() } else { sources.join(", ") };
            let _ = writeln!(
                page,
                "- {}: {place}",
                link(&escape(scope.id()), &format!("scopes/{}.md", scope.id()))
            );
        }
        page
    }

    fn scope(&self, scope: &Scope) -> String {
        let mut page = format!("# {}\n\n{NOTICE}\n\n", escape(scope.title()));
        let lineage = self.library.scopes.lineage(scope);
        let above = lineage[..lineage.len() - 1].iter().filter(|member| self.lists(member));
        let above: Vec<_> =
            above.map(|member| link(&escape(member.id()), &format!("{}.md", member.id()))).collect();
        if !above.is_empty() {
            let _ = writeln!(page, "Read first, in this order: {}.\n", above.join(", "));
        }
        let mut folders = vec![scope.folder.join("rules")];
        if scope.kind() == Kind::Core {
            let modules = children(&self.library.scopes.base().root().join("modules"));
            folders.splice(0..0, modules.iter().map(|module| module.join("rules")));
        }
        let mut files: Vec<_> =
            self.included(scope).into_iter().filter(|file| self.in_base(file).is_some()).collect();
        files.extend(folders.iter().flat_map(|folder| rule_files(folder)));
        page.push_str("Rule files:\n\n");
        for path in files.iter().filter_map(|file| self.in_base(file)) {
            let _ = writeln!(page, "- {}", link(&escape(&path), &format!("../../{path}")));
        }
        let own = self.in_base(&scope.folder).unwrap_or_default();
        let _ = writeln!(
            page,
            "- any newer file under `rules/` in {}",
            link(&escape(&own), &format!("../../{own}/"))
        );
        if !scope.sources().is_empty()
            || scope.card.rules_address.is_some()
            || !scope.card.includes.is_empty()
        {
            let _ = writeln!(
                page,
                "- any file outside the base that [this machine's page](../{LOCAL_PAGE}) lists for it"
            );
        }
        page
    }

    fn local(&self, listed: &[&Scope]) -> String {
        let mut page = format!("# This machine's folders\n\n{NOTICE}\n\n");
        for scope in listed {
            let roots = self.library.roots(scope, &self.nowhere);
            let shelves = self.library.shelves(scope, &roots);
            let mut files: Vec<_> =
                self.included(scope).into_iter().filter(|file| self.in_base(file).is_none()).collect();
            files.extend(shelves.iter().skip(1).flat_map(|shelf| rule_files(&shelf.folder)));
            if roots.is_empty() && files.is_empty() {
                continue;
            }
            let roots: Vec<_> = roots.iter().map(|root| escape(&root.to_string_lossy())).collect();
            let _ = writeln!(page, "- {}: {}", escape(scope.id()), roots.join(", "));
            for file in
                files.iter().map(|file| file.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"))
            {
                let _ = writeln!(page, "  - {}", link("rule file", &file));
            }
        }
        page
    }

    fn included(&self, scope: &Scope) -> Vec<PathBuf> {
        let documents =
            scope.card.includes.iter().map(|include| self.library.included(scope, include, &self.nowhere));
        documents.flatten().map(|document| document.file.clone()).collect()
    }

    fn in_base(&self, path: &Path) -> Option<String> {
        path.strip_prefix(self.library.scopes.base().root()).ok().map(with_slashes)
    }
}

fn link(label: &str, target: &str) -> String {
    let encode = |character: char| match character {
        ' ' | '%' | '(' | ')' | '<' | '>' | '#' | '?' | '"' | '\\' | '\n' | '\r' => {
            format!("%{:02X}", character as u32)
        }
        other => other.into(),
    };
    format!("[{label}]({})", target.chars().map(encode).collect::<String>())
}

fn escape(text: &str) -> String {
    let escaped =
        |character: char| "\\[]<>`*".contains(character).then_some('\\').into_iter().chain([character]);
    one_line(text).chars().flat_map(escaped).collect()
}
