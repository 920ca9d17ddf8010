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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clipping_keeps_whole_characters() {
        assert_eq!(clip("ééééé", 8), "éé…");
        assert_eq!(clip("short", 8), "short");
    }
}
