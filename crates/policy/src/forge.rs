//! Recognising a command to Jarvis on its way to a forge.

/// Returns whether `text` holds `/jarvis` as a word, and not as part of a path or an address.
pub fn holds_command(text: &str) -> bool {
    let text = text.to_ascii_lowercase().replace("%2f", "/").replace("\\/", "/").replace("\\u002f", "/");
    let is_in_path = |character: char| character.is_alphanumeric() || "/_-~".contains(character);
    text.match_indices("/jarvis").any(|(at, command)| {
        let (before, after) = (&text[..at], &text[at + command.len()..]);
        let follows_escape =
            ["\\n", "\\r", "\\t", "%0a", "%20"].iter().any(|escape| before.ends_with(escape));
        let starts = follows_escape || !before.ends_with(|last| is_in_path(last) || last == '.');
        starts && !after.starts_with(is_in_path)
    })
}

/// Returns whether an address is one at which a forge takes comments.
pub fn is_api(address: &str) -> bool {
    const NAMES: [&str; 8] = [
        "issues",
        "pulls",
        "pullrequests",
        "merge_requests",
        "comments",
        "reviews",
        "discussions",
        "graphql",
    ];
    address.split(['/', '?']).any(|name| NAMES.contains(&name))
}
