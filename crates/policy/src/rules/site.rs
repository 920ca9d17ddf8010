//! Comparing paths with the places of the setting, which may be reached through symlinks.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use jarvis_sys::path::{abbreviate, real};

use crate::path_set::is_under;
use crate::policy::Setting;

/// The setting for the length of one judgement, in which each place is resolved once at most.
pub struct Site<'a> {
    setting: &'a Setting,
    resolved: RefCell<BTreeMap<PathBuf, Rc<Path>>>,
}

impl<'a> Site<'a> {
    pub fn new(setting: &'a Setting) -> Self {
        Self { setting, resolved: RefCell::default() }
    }

    /// Returns whether `holds` is true of a place as it is named, or of where it leads.
    pub fn either_spelling(&self, place: &Path, holds: impl Fn(&Path) -> bool) -> bool {
        place.has_root() && (holds(place) || holds(&self.real(place)))
    }

    pub fn is_in(&self, path: &Path, place: &Path) -> bool {
        self.either_spelling(place, |place| is_under(path, place))
    }

    pub fn overlaps(&self, path: &Path, place: &Path) -> bool {
        self.either_spelling(place, |place| is_under(path, place) || is_under(place, path))
    }

    /// Returns whether `path` is in a temporary folder, and not in a home or a project that happens to lie there.
    pub fn is_temporary(&self, path: &Path) -> bool {
        let is_scratch = |temporary: &Path| {
            let mut kept = self.project_roots.iter().chain([&self.home, &self.base]);
            let lies_there = |kept: &Path| self.either_spelling(kept, |kept| is_under(kept, temporary));
            is_under(path, temporary) && !kept.any(|kept| lies_there(kept) && self.overlaps(path, kept))
        };
        self.temporary.iter().any(|temporary| self.either_spelling(temporary, is_scratch))
    }

    pub fn show(&self, path: &Path) -> String {
        abbreviate(path, &self.home)
    }

    fn real(&self, place: &Path) -> Rc<Path> {
        Rc::clone(self.resolved.borrow_mut().entry(place.into()).or_insert_with(|| real(place).into()))
    }
}

impl Deref for Site<'_> {
    type Target = Setting;

    fn deref(&self) -> &Setting {
        self.setting
    }
}
