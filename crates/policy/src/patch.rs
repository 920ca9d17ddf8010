//! The files that a patch changes.

use jarvis_model::{AccessKind, Rewrite};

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
    let accesses = targets.iter().enumerate().flat_map(|(index, &(header, path))| {
        let is_moved = targets.get(index + 1).is_some_and(|(next, _)| *next == "Move to");
        let kinds: &[_] = match header {
            "Delete File" => &[AccessKind::Delete],
            // The tool copies the text, so a link gives away what it leads to.
            "Update File" if is_moved => &[AccessKind::Read, AccessKind::Delete],
            "Add File" | "Update File" | "Move to" => &[AccessKind::Write],
            _ => &[],
        };
        kinds.iter().map(move |&kind| (kind, path))
    });
    accesses.filter(|(_, path)| !path.is_empty()).collect()
}

/// Returns what a patch in that format makes of one file, unless it names the file more than once.
pub fn envelope_rewrite(text: &str, path: &str) -> Option<Rewrite> {
    let is_header = |line: &str| {
        line.starts_with("*** ") && line.split_once(':').is_some_and(|(_, named)| named.trim() == path)
    };
    let mut lines = text.lines().skip_while(|line| !is_header(line));
    let header = lines.next().filter(|_| !lines.clone().any(is_header))?;
    let mut hunks = vec![(String::new(), String::new())];
    for line in lines.take_while(|line| !line.starts_with("*** ")) {
        let (mark, rest) = line.split_at_checked(1).unwrap_or((" ", ""));
        if mark == "@" {
            hunks.push(Default::default());
            continue;
        }
        let (old, new) = hunks.last_mut()?;
        old.extend([rest, "\n"].into_iter().filter(|_| mark != "+"));
        new.extend([rest, "\n"].into_iter().filter(|_| mark != "-"));
    }
    hunks.retain(|(old, new)| old != new);
    if header.starts_with("*** Add File") {
        return Some(Rewrite::Whole(hunks.into_iter().map(|(_, new)| new).collect()));
    }
    header.starts_with("*** Update File").then_some(Rewrite::Replace(hunks))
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
