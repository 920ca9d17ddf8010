//! Changing a settings file in a way that can be undone byte for byte.

pub mod json;
pub mod toml;

pub use jarvis_model::prose::line_end;

const BYTE_ORDER_MARK: char = '\u{feff}';

/// Returns a text's byte-order mark, which may be empty, and the rest.
pub fn split_mark(text: &str) -> (&str, &str) {
    text.split_at(if text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len_utf8() } else { 0 })
}

fn line_start(text: &str, offset: usize) -> usize {
    text[..offset].rfind('\n').map_or(0, |newline| newline + 1)
}
