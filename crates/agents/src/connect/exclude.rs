//! Keeping a project's hooks and sub-agents out of git's sight, through `info/exclude`.

use std::path::{Path, PathBuf};

use jarvis_sys::git::{Checkout, Git};
use jarvis_sys::path::{real, with_slashes};

use super::{Origin, Plan, Site, read};
use crate::ConnectError;
use crate::edit::{line_end, split_mark};

/// The two lines that hide one file.
struct Exclusion {
    checkout: Checkout,
    /// The file, from the checkout's root.
    relative: String,
    /// Worktrees share one list, so each names itself and removes only its own lines.
    comment: String,
}

/// Adds to a plan the lines that hide the site's file, or refuses if git tracks it, and those for `others`.
pub fn hide(plan: &mut Plan, site: &Site, others: impl Iterator<Item = PathBuf>) -> Result<(), ConnectError> {
    let Some(exclusion) = Exclusion::of(site) else { return Ok(()) };
    if exclusion.is_tracked()? {
        return Err(ConnectError::Tracked { agent: site.agent, path: site.file.clone() });
    }
    let list = exclusion.list();
    let old = read(&list)?;
    let (mark, text) = split_mark(old.as_deref().unwrap_or_default());
    let others = others
        .filter_map(|file| Exclusion::of_file(site, &file))
        .filter(|other| other.is_tracked().is_ok_and(|is| !is));
    let wanted = [exclusion].into_iter().chain(others).map(|exclusion| exclusion.lines(line_end(text)));
    let lines: String = wanted.filter(|lines| !text.contains(lines)).collect();
    if !lines.is_empty() {
        // At the top, the lines need no line end added to a last line that lacks one.
        let new = format!("{mark}{lines}{text}");
        plan.write(site.records.origin_of_text(&list, old.as_deref()), old, new);
    }
    Ok(())
}

/// Adds to a plan the removal of the lines that [`hide`] wrote.
pub fn reveal(plan: &mut Plan, site: &Site) -> Result<(), ConnectError> {
    let Some(exclusion) = Exclusion::of(site) else { return Ok(()) };
    let list = exclusion.list();
    let Some(old) = read(&list)? else { return Ok(()) };
    let others = super::server::codex_project_file(site).into_iter().chain([super::skill::file(site)]);
    let lines = [exclusion]
        .into_iter()
        .chain(others.filter_map(|file| Exclusion::of_file(site, &file)))
        .flat_map(|exclusion| ["\n", "\r\n"].map(|end| exclusion.lines(end)));
    let new = lines.fold(old.clone(), |text, lines| text.replace(&lines, ""));
    if new != old {
        plan.restore_text(recorded_origin(site, &list), old, new);
    }
    Ok(())
}

/// Returns whether git tracks a file of the site's checkout.
pub fn is_tracked(site: &Site, file: &Path) -> Result<bool, ConnectError> {
    Exclusion::of_subagent(site, file).map_or(Ok(false), |exclusion| exclusion.is_tracked())
}

/// Does the same for the checkout that holds the site's own file.
pub fn is_tracked_in_owner(site: &Site, file: &Path) -> Result<bool, ConnectError> {
    Exclusion::of_file(site, file).map_or(Ok(false), |exclusion| exclusion.is_tracked())
}

/// Adds to a plan the lines that hide exactly these sub-agents' files, in place of those for earlier ones.
pub fn hide_subagents(plan: &mut Plan, site: &Site, files: &[PathBuf]) -> Result<(), ConnectError> {
    let Some(folder) = Exclusion::of_subagent(site, &plan.subject) else { return Ok(()) };
    let list = folder.list();
    let old = read(&list)?;
    let (mark, text) = split_mark(old.as_deref().unwrap_or_default());
    let exclusions = files.iter().filter_map(|file| Exclusion::of_subagent(site, file));
    let wanted: String = exclusions.map(|exclusion| exclusion.lines(line_end(text))).collect();
    let (mut present, mut others) = (String::new(), String::new());
    let mut lines = text.split_inclusive('\n').peekable();
    while let Some(line) = lines.next() {
        if line.trim_end() == folder.comment {
            present.extend([line, lines.next_if(|pattern| pattern.starts_with('/')).unwrap_or_default()]);
        } else {
            others += line;
        }
    }
    if present == wanted {
        return Ok(());
    }
    let new = format!("{mark}{wanted}{others}");
    match old {
        Some(old) if wanted.is_empty() => plan.restore_text(recorded_origin(site, &list), old, new),
        old => plan.write(site.records.origin_of_text(&list, old.as_deref()), old, new),
    }
    Ok(())
}

fn recorded_origin(site: &Site, list: &Path) -> Origin {
    site.records.origin(list).unwrap_or_else(|| Origin::guessed(list, None))
}

/// Returns a note if git shows the file anyway, since a `!` line in `.gitignore` outranks the list.
pub fn note_if_visible(site: &Site) -> Option<String> {
    let Exclusion { checkout, relative, .. } = Exclusion::of(site)?;
    let shown = Git::new(&checkout.root)
        .list(&["ls-files", "-z", "--others", "--exclude-standard", "--", &relative])
        .ok()?;
    (!shown.is_empty()).then(|| format!("An ignore rule with `!` keeps {relative} in git's sight. It names paths on this machine, so do not commit it."))
}

impl Exclusion {
    fn of(site: &Site) -> Option<Self> {
        Self::of_file(site, &site.file)
    }

    fn of_file(site: &Site, file: &Path) -> Option<Self> {
        let cause = format!("`jarvis connect {} --project`", site.agent.name());
        Self::new(site.owner.as_deref()?, file, &cause)
    }

    fn of_subagent(site: &Site, file: &Path) -> Option<Self> {
        Self::new(site.root.as_deref()?, file, &format!("`jarvis role sync` for {}", site.agent.title()))
    }

    fn new(root: &Path, file: &Path, cause: &str) -> Option<Self> {
        let checkout = Checkout::at(root)?;
        let inside = |file: &Path| file.strip_prefix(&checkout.root).ok().map(with_slashes);
        // Through a symlink, it is the target that changes.
        let relative = inside(&real(file)).or_else(|| inside(file))?;
        let mut comment = format!("# Added by {cause}");
        if checkout.main() != Some(&checkout.root) {
            comment += &format!(" in {:?}", checkout.root);
        }
        Some(Self { checkout, relative, comment })
    }

    fn is_tracked(&self) -> Result<bool, ConnectError> {
        Ok(self.checkout.tracks(&self.relative)?)
    }

    fn list(&self) -> PathBuf {
        self.checkout.exclude_list()
    }

    fn lines(&self, newline: &str) -> String {
        format!("{}{newline}{}{newline}", self.comment, Checkout::exclude_pattern(&self.relative))
    }
}
