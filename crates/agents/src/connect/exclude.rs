//! Keeping a project's hooks out of git's sight, through `info/exclude`.

use std::path::{Path, PathBuf};

use jarvis_sys::git::{Checkout, Git};
use jarvis_sys::path::{real, with_slashes};

use super::{Origin, Plan, Site, read};
use crate::ConnectError;
use crate::edit::{line_end, split_mark};

/// The two lines that hide one connection's file.
struct Exclusion {
    checkout: Checkout,
    /// The settings file, from the checkout's root.
    relative: String,
    /// Worktrees share one list, so each names itself and removes only its own lines.
    comment: String,
}

/// Adds to a plan the lines that hide the site's file, or refuses if git tracks it.
pub fn hide(plan: &mut Plan, site: &Site) -> Result<(), ConnectError> {
    let Some(exclusion) = Exclusion::of(site) else { return Ok(()) };
    if !Git::new(&exclusion.checkout.root).list(&["ls-files", "-z", "--", &exclusion.relative])?.is_empty() {
        return Err(ConnectError::Tracked { agent: site.agent, path: site.file.clone() });
    }
    let list = exclusion.list();
    let old = read(&list)?;
    let (mark, text) = split_mark(old.as_deref().unwrap_or_default());
    let lines = exclusion.lines(line_end(text));
    if !text.contains(&lines) {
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
    let new = old.replace(&exclusion.lines("\n"), "").replace(&exclusion.lines("\r\n"), "");
    if new != old {
        plan.restore_text(
            site.records.origin(&list).unwrap_or_else(|| Origin::guessed(&list, None)),
            old,
            new,
        );
    }
    Ok(())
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
        let checkout = Checkout::at(site.owner.as_deref()?)?;
        let inside = |file: &Path| file.strip_prefix(&checkout.root).ok().map(with_slashes);
        // Through a symlink, it is the target that changes.
        let relative = inside(&real(&site.file)).or_else(|| inside(&site.file))?;
        let mut comment = format!("# Added by `jarvis connect {} --project`", site.agent.name());
        if checkout.main() != Some(&checkout.root) {
            comment += &format!(" in {:?}", checkout.root);
        }
        Some(Self { checkout, relative, comment })
    }

    fn list(&self) -> PathBuf {
        self.checkout.common.join("info").join("exclude")
    }

    fn lines(&self, newline: &str) -> String {
        let pattern = ["\\", "*", "?", "["]
            .iter()
            .fold(self.relative.clone(), |text, special| text.replace(special, &format!("\\{special}")));
        format!("{}{newline}/{pattern}{newline}", self.comment)
    }
}
