//! Measuring and shortening text.

use std::borrow::Cow;

/// Returns an estimate of the tokens in `bytes` of instructions, which run at about 4.2 bytes a token.
pub fn tokens(bytes: usize) -> usize {
    (bytes * 10).div_ceil(42)
}

/// Returns `text` in at most `limit` bytes, ending in an ellipsis if it was cut.
pub fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    let end = text.floor_char_boundary(limit.saturating_sub('…'.len_utf8()));
    format!("{}…", text[..end].trim_end()).into()
}

/// Returns `text` with each run of white space, line ends included, as one space.
pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Returns the line, counted from 1, that holds the byte at `offset`.
pub fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
}

/// Returns a count with its noun, such as `1 rule` or `2 rules`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Returns a number with commas between its thousands.
pub fn grouped(number: u64) -> String {
    match number {
        ..1_000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1_000), number % 1_000),
    }
}

/// Returns a count that may be large with its noun, such as `1,200 words`.
pub fn many(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

pub fn dollars(usd: f64) -> String {
    match (usd * 100.0).round() as u64 {
        0 if usd > 0.0 => "<$0.01".into(),
        cents => format!("${}.{:02}", grouped(cents / 100), cents % 100),
    }
}

/// Returns a count in about three digits, such as `1.2k` or `152M`.
pub fn short(count: u64) -> String {
    let units = [(1e9, "B"), (1e6, "M"), (1e3, "k")];
    match units
        .into_iter()
        .map(|(size, unit)| (count as f64 / size, unit))
        .find(|(value, _)| *value >= 0.9995)
    {
        Some((value, unit)) if value < 9.95 => format!("{value:.1}{unit}"),
        Some((value, unit)) => format!("{value:.0}{unit}"),
        None => count.to_string(),
    }
}

/// Returns the name that JSON has for a plain variant of an enum.
pub fn variant_name(variant: &impl serde::Serialize) -> String {
    serde_json::to_string(variant).unwrap_or_default().trim_matches('"').into()
}

/// Returns text with control characters, and those that reorder or hide text, written out.
pub fn printable(text: &str) -> String {
    let is_hidden = |character: char| {
        (character.is_control() && !matches!(character, '\n' | '\t'))
            || matches!(character, '\u{200b}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{e0000}'..='\u{e007f}')
    };
    let mut shown = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        if is_hidden(character) { shown.extend(character.escape_default()) } else { shown.push(character) }
    }
    shown
}

/// Returns whether a word is in a list that spaces separate.
pub fn is_among(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|known| known == word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clipping_keeps_whole_characters() {
        assert_eq!(clip("ééééé", 8), "éé…");
        assert_eq!(clip("short", 8), "short");
    }
}
