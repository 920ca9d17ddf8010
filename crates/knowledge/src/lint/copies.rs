//! Finding imported copies whose originals have changed.

use std::rc::Rc;

use jarvis_model::Problem;
use jarvis_sys::fs::read_text;
use jarvis_sys::path::expand;

use crate::{Document, Library, Location};

/// No larger file is imported.
const MAX_ORIGINAL_BYTES: u64 = 1 << 20;

pub(super) fn outdated(library: &Library, here: &Location, documents: &[Rc<Document>]) -> Vec<Problem> {
    let home = library.scopes.base().home();
    let problem = |document: &Rc<Document>| {
        let (from, stamp) = (document.copied_from.as_ref()?, document.stamp.as_ref()?);
        let scope = library.scopes.get(&document.scope)?;
        let is_users = scope.id() == crate::CORE;
        let tops = if is_users { vec![home.into()] } else { library.roots(scope, here) };
        let texts: Vec<_> = tops
            .iter()
            .filter(|top| top.is_dir())
            .map(|top| read_text(&expand(from, top, home), MAX_ORIGINAL_BYTES).ok())
            .collect();
        let is_current = texts.is_empty()
            || texts.iter().any(|text| text.as_ref().map_or(stamp.is_edited, |text| stamp.is_of(text)));
        let cure = format!("run `jarvis import{}`", if is_users { " --user" } else { "" });
        (!is_current).then(|| {
            Problem::warning(
                "outdated-import",
                &document.file,
                1,
                format!("{from} has changed since this was copied from it"),
                cure,
            )
        })
    };
    documents.iter().filter_map(problem).collect()
}
