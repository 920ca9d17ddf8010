//! Taking the paths of withheld places out of a text.

use std::path::Path;

use jarvis_sys::path::expand;

use crate::Places;

const WITHHELD: &str = "(private)";
const QUOTES: [char; 3] = ['\'', '"', '`'];

/// A relative path counts only if there is a `folder` for it to start at.
pub fn veiled(text: &str, places: &dyn Places, home: &Path, folder: Option<&Path>) -> String {
    if !places.is_outward() {
        return text.into();
    }
    let is_withheld = |path: &str| {
        let path = path.replacen("${HOME}", "~", 1).replacen("$HOME", "~", 1).replace("\\ ", " ");
        let is_whole = path.starts_with("~/") || Path::new(&path).is_absolute();
        let start =
            if is_whole { Some(home) } else { folder.filter(|_| path.contains(std::path::is_separator)) };
        path.len() < 1_000 && start.is_some_and(|start| places.is_withheld(&expand(&path, start, home)))
    };
    let without_quoted = QUOTES.iter().fold(text.to_owned(), |text, quote| {
        let pieces = text.split(*quote).enumerate();
        let is_path = |at: usize, piece: &str| {
            at > 0 && piece.starts_with(['/', '~', '.', '$']) && !piece.contains('\n')
        };
        let veiled =
            pieces.map(|(at, piece)| if is_path(at, piece) && is_withheld(piece) { WITHHELD } else { piece });
        veiled.collect::<Vec<_>>().join(&quote.to_string())
    });
    let is_gap = |next: char| next.is_whitespace() || QUOTES.contains(&next) || "()<>[],;=|".contains(next);
    let mut is_escaped = false;
    let ends_word = |next: char| !std::mem::replace(&mut is_escaped, next == '\\') && is_gap(next);
    let veil = |piece: &str| {
        let word = piece.trim_end_matches(is_gap).trim_end_matches(['.', ':', '?', '!']);
        format!("{}{}", if is_withheld(word) { WITHHELD } else { word }, &piece[word.len()..])
    };
    without_quoted.split_inclusive(ends_word).map(veil).collect()
}
