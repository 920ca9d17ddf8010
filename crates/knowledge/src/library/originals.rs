//! Reading an imported copy from its original, where that has changed since.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use jarvis_model::{front_matter, marked};
use jarvis_sys::fs::read_text;
use jarvis_sys::path::{expand, real};

use crate::{Document, MAX_FILE_BYTES};

/// Returns a document with the routes of a copy and today's text of its original, unless the two still agree.
pub(super) fn refreshed(copy: &Document, roots: &[PathBuf], home: &Path) -> Option<Rc<Document>> {
    let (from, stamp) = (copy.copied_from.as_ref()?, copy.stamp.as_ref().filter(|stamp| !stamp.is_edited)?);
    let files = roots.iter().map(PathBuf::as_path).chain(from.starts_with('~').then_some(home));
    // A file that has become a link could lead to any of the user's.
    let originals =
        files.map(|root| expand(from, &real(root), &real(home))).filter(|file| real(file) == *file);
    let texts: Vec<_> = originals.filter_map(|file| read_text(&file, MAX_FILE_BYTES).ok()).collect();
    let original = texts.first().filter(|_| texts.iter().all(|text| !stamp.is_of(text)))?;
    let old = read_text(&copy.file, MAX_FILE_BYTES).ok()?;
    let body = marked::own_text(&original[front_matter::body_start(original)..]);
    let document = Document::parse(&copy.file, &[&old[..front_matter::body_start(&old)], &body].concat());
    let (scope, name) = (copy.scope.clone(), copy.name.clone());
    Some(Rc::new(Document {
        scope,
        name,
        origin: copy.origin,
        stamp: copy.stamp.clone(),
        fingerprint: copy.fingerprint,
        ..document
    }))
}
