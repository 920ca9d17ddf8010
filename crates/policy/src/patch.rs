//! The files that a patch changes.

use jarvis_model::AccessKind;

/// Returns the files named in the format of `apply_patch`.
pub fn envelope_targets(text: &str) -> Vec<(AccessKind, &str)> {
    let mut targets = Vec::new();
    for line in text.lines() {
        // The tool trims a header, but inside an update a line that starts with a space is context.
        let is_context =
            line.starts_with(' ') && targets.last().is_some_and(|(header, _)| *header == "Update File");
        if let Some((header, path)) = line.trim().strip_prefix("*** ").and_then(|rest| rest.split_once(':'))
            && !is_context
        {
            targets.push((header, path.trim()));
        }
    }
    let accesses = targets.iter().enumerate().filter_map(|(index, &(header, path))| {
        let is_moved = targets.get(index + 1).is_some_and(|(next, _)| *next == "Move to");
        match header {
            "Delete File" => Some((AccessKind::Delete, path)),
            "Update File" if is_moved => Some((AccessKind::Delete, path)),
            "Add File" | "Update File" | "Move to" => Some((AccessKind::Write, path)),
            _ => None,
        }
    });
    accesses.filter(|(_, path)| !path.is_empty()).collect()
}

/// Returns the files named in a unified diff, without git's `a/` and `b/`.
pub fn diff_targets(text: &str) -> Vec<(AccessKind, &str)> {
    fn name<'a>(line: &'a str, marker: &str, side: &str) -> Option<&'a str> {
        let path = line.strip_prefix(marker)?.split('\t').next()?.trim_matches('"');
        Some(path.strip_prefix(side).unwrap_or(path))
    }
    let targets = text.lines().zip(text.lines().skip(1)).filter_map(|(first, second)| {
        match (name(first, "--- ", "a/")?, name(second, "+++ ", "b/")?) {
            (old, "/dev/null") => Some((AccessKind::Delete, old)),
            (_, new) => Some((AccessKind::Write, new)),
        }
    });
    targets.collect()
}
