//! Editing a TOML file that a person also edits.

use std::path::Path;

use jarvis_model::Problem;
use jarvis_model::text::line_at;

/// Returns a TOML file's text after `edit`, with its comments, line ends and byte-order mark kept.
pub(crate) fn edited(
    file: &Path,
    text: &str,
    edit: impl FnOnce(&mut toml_edit::Table),
) -> Result<String, Problem> {
    let body = text.trim_start_matches('\u{feff}');
    let mut document: toml_edit::DocumentMut = body.parse().map_err(|error: toml_edit::TomlError| {
        let line = line_at(body, error.span().map_or(0, |span| span.start));
        let message = format!("this is not valid TOML: {}", error.message());
        Problem::error("invalid-toml", file, line, message, "correct the line")
    })?;
    edit(document.as_table_mut());
    let mut printed = document.to_string();
    if body.contains("\r\n") {
        printed = printed.replace("\r\n", "\n").replace('\n', "\r\n");
    }
    Ok(format!("{}{printed}", &text[..text.len() - body.len()]))
}

/// Returns how `key` is spelled in `table`, or `key` itself if it is not there.
pub(crate) fn spelling(table: &toml_edit::Table, key: &str) -> String {
    let mut keys = table.iter().map(|(spelled, _)| spelled);
    keys.find(|spelled| spelled.to_lowercase().replace('-', "_") == key).unwrap_or(key).into()
}

/// Sets or removes `key`, keeping its spelling and any comment beside it.
pub(crate) fn set(table: &mut toml_edit::Table, key: &str, value: Option<toml_edit::Value>) {
    let key = spelling(table, key);
    let Some(mut value) = value else { return drop(table.remove(&key)) };
    if let Some(old) = table.get(&key).and_then(toml_edit::Item::as_value) {
        *value.decor_mut() = old.decor().clone();
    }
    table[&key] = value.into();
}
