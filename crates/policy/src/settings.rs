//! The agents' files of settings, and whether a change to one leaves Jarvis's hooks at work.

use std::path::Path;

use jarvis_model::Rewrite;
use serde_json::Value;

use crate::disk;

/// The folders in which a project keeps such files.
pub const FOLDERS: [&str; 3] = [".claude", ".codex", ".gemini"];
pub const NAMES: [&str; 4] = ["settings.json", "settings.local.json", "hooks.json", "config.toml"];

pub fn has_name(path: &Path) -> bool {
    NAMES.iter().any(|name| name.eq_ignore_ascii_case(disk::name(path)))
}

/// Returns whether `text`, in whatever language, seems to set a switch that silences hooks.
pub fn mentions_switch(text: &str) -> bool {
    let bare: String =
        text.chars().filter(char::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase()).collect();
    let switches = [
        "disableallhookstrue",
        "featureshooksfalse",
        "codexhooksfalse",
        "hooksconfigenabledfalse",
        "hooksconfigdisabledjarvis",
    ];
    switches.iter().any(|switch| bare.contains(switch))
}

/// Returns whether a file holds Jarvis's hooks, or Codex's trust in hooks.
pub fn holds_hooks(file: &Path) -> bool {
    let text = disk::text(file);
    parse(file, &text).map_or_else(|| text.contains("jarvis"), |settings| !hooks(&settings).is_empty())
}

/// Returns whether `rewrite` takes Jarvis's hooks out of `file` or switches them off, if that can be told.
pub fn silences(file: &Path, rewrite: &Rewrite) -> Option<bool> {
    let old = disk::text(file).replace("\r\n", "\n");
    let replacements = match rewrite {
        Rewrite::Whole(new) => return Some(differs(file, &old, new)),
        Rewrite::Other(request) => return mentions_switch(request).then_some(true),
        Rewrite::Replace(replacements) => replacements,
    };
    // A tool replaces the first match or all of them, and the call does not say which.
    let results = [1, usize::MAX].map(|count| {
        replacements.iter().try_fold(old.clone() + "\n", |text, (from, to)| match from.is_empty() {
            true => Some(text + to),
            false => text.contains(from).then(|| text.replacen(from, to, count.min(64))),
        })
    });
    Some(match results {
        [Some(first), Some(all)] => differs(file, &old, &first) || differs(file, &old, &all),
        // Some tools match loosely, so text that we cannot find may still be replaced.
        _ => replacements.iter().any(|(from, to)| {
            mentions_switch(to)
                || from.contains("jarvis")
                || from.to_lowercase().contains("hook")
                || from.contains("trusted_hash")
        }),
    })
}

fn differs(file: &Path, old: &str, new: &str) -> bool {
    let before = parse(file, old).unwrap_or_default();
    // An agent loads nothing from a file that it cannot read.
    let Some(after) = parse(file, new) else { return !hooks(&before).is_empty() || mentions_switch(new) };
    let kept = hooks(&after);
    hooks(&before).iter().any(|hook| !kept.contains(hook)) || (is_off(&after) && !is_off(&before))
}

fn parse(file: &Path, text: &str) -> Option<Value> {
    let text = text.trim_start_matches('\u{feff}');
    if file.extension().is_some_and(|extension| extension == "toml") {
        return toml::from_str(text).ok();
    }
    serde_json::from_str(&without_comments(text)).ok()
}

/// Gemini CLI allows comments in its JSON.
fn without_comments(mut rest: &str) -> String {
    let mut plain = String::new();
    let mut is_in_string = false;
    while let Some(character) = rest.chars().next() {
        let end = [("//", "\n"), ("/*", "*/")]
            .into_iter()
            .find(|(start, _)| !is_in_string && rest.starts_with(start));
        if let Some((_, end)) = end {
            rest = rest[2..].split_once(end).map_or("", |(_, after)| after);
            continue;
        }
        let length = rest.chars().take(if character == '\\' { 2 } else { 1 }).map(char::len_utf8).sum();
        is_in_string ^= character == '"';
        plain.push_str(&rest[..length]);
        rest = &rest[length..];
    }
    plain
}

/// Returns each of Jarvis's hooks with its event and matcher, and each entry of Codex's trust.
fn hooks(settings: &Value) -> Vec<(&str, &Value, &Value)> {
    let mut found = Vec::new();
    for (event, groups) in settings["hooks"].as_object().into_iter().flatten() {
        let trusted = groups.as_object().filter(|_| event == "state").into_iter().flatten();
        found.extend(trusted.map(|(key, trust)| (key.as_str(), &Value::Null, trust)));
        for group in groups.as_array().into_iter().flatten() {
            let is_ours = |handler: &&Value| {
                handler["command"]
                    .as_str()
                    .is_some_and(|line| line.contains("jarvis") && line.contains(" hook"))
            };
            let handlers = group["hooks"].as_array().into_iter().flatten().filter(is_ours);
            found.extend(handlers.map(|handler| (event.as_str(), &group["matcher"], handler)));
        }
    }
    found
}

fn is_off(settings: &Value) -> bool {
    let gemini = &settings["hooksConfig"];
    settings["disableAllHooks"] == true
        || ["hooks", "codex_hooks"].iter().any(|feature| settings["features"][feature] == false)
        || gemini["enabled"] == false
        || gemini["disabled"].as_array().is_some_and(|names| names.iter().any(|name| name == "jarvis"))
}
