//! The names under which an item's files are stored.
//!
//! Agents load AGENTS.md, SKILL.md, `.claude/` and whatever else their settings name as soon as they touch a folder.
//! So no stored file keeps its ending, and no stored name starts with a dot, which also lets search see them all.

const ENDING: &str = ".untrusted";
/// Windows takes these for devices, whatever ending follows.
const DEVICES: [&str; 6] = ["con", "prn", "aux", "nul", "com", "lpt"];

pub fn stored(path: &str) -> String {
    path.split('/').map(escaped).collect::<Vec<_>>().join("/") + ENDING
}

pub fn original(stored: &str) -> String {
    match stored.strip_suffix(ENDING) {
        Some(path) => percent_encoding::percent_decode_str(path).decode_utf8_lossy().into(),
        None => stored.into(),
    }
}

pub fn slug(text: &str) -> String {
    let text: String = text.to_lowercase().chars().take(64).collect();
    text.split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("-")
}

fn escaped(name: &str) -> String {
    let lowercase = name.to_ascii_lowercase();
    let stem = lowercase.split('.').next().unwrap_or_default();
    let is_device = DEVICES.contains(&stem.trim_end_matches(|last: char| last.is_ascii_digit()));
    let spell = |(at, letter): (usize, char)| {
        let is_special = "%<>:\"|?*".contains(letter)
            || (at == 0 && (letter == '.' || is_device))
            || (at + 1 == name.len() && ". ".contains(letter))
            // A folder must not take the stored name of a file.
            || lowercase[at..] == *ENDING;
        if is_special { format!("%{:02X}", letter as u32) } else { letter.into() }
    };
    name.char_indices().map(spell).collect()
}
