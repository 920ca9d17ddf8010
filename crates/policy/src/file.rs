//! The format of `policy.toml`.

use std::path::Path;

use jarvis_model::Problem;
use jarvis_model::text::line_at;
use serde::{Deserialize, Serialize};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

const KEYS: [&str; 1] = ["private"];

/// What one `policy.toml` says.
///
/// This is cached in a format without field names, so no field may be skipped or flattened.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PolicyFile {
    pub(crate) private: Vec<String>,
}

impl PolicyFile {
    /// Returns the policy in `text`, unless it has errors, and every problem found.
    pub fn parse(text: &str, file: &Path) -> (Option<PolicyFile>, Vec<Problem>) {
        let mut reader = Reader { text, file, problems: Vec::new() };
        let mut policy = Self::default();
        match DeTable::parse(text) {
            Ok(table) => {
                for (key, value) in table.get_ref() {
                    match key.get_ref().to_lowercase().as_str() {
                        "private" => policy.private.extend(reader.paths("private", value)),
                        _ => reader.unknown_key(key.get_ref(), key.span().start),
                    }
                }
            }
            Err(error) => {
                let offset = error.span().map_or(0, |span| span.start);
                let cure = "write valid TOML, such as `private = [\"~/private\"]`";
                reader.error("invalid-toml", offset, error.message().trim(), cure);
            }
        }
        let mut problems = reader.problems;
        problems.sort_by_key(|problem| problem.line);
        ((!problems.iter().any(Problem::is_error)).then_some(policy), problems)
    }
}

/// Returns an entry with `$HOME` spelled as `~`.
pub(crate) fn with_tilde(entry: &str) -> String {
    let rest = entry.strip_prefix("$HOME").or_else(|| entry.strip_prefix("${HOME}"));
    match rest.filter(|rest| rest.is_empty() || rest.starts_with(std::path::is_separator)) {
        Some(rest) => format!("~{rest}"),
        None => entry.into(),
    }
}

struct Reader<'a> {
    text: &'a str,
    file: &'a Path,
    problems: Vec<Problem>,
}

impl Reader<'_> {
    fn paths(&mut self, key: &str, value: &Spanned<DeValue>) -> Vec<String> {
        let items = match value.get_ref() {
            DeValue::Array(items) => items,
            _ => std::slice::from_ref(value),
        };
        items.iter().filter_map(|item| self.path(key, item)).collect()
    }

    fn path(&mut self, key: &str, item: &Spanned<DeValue>) -> Option<String> {
        let offset = item.span().start;
        let Some(path) = item.get_ref().as_str().filter(|path| !path.trim().is_empty()) else {
            let cure = format!("list paths in quotes, such as `{key} = [\"~/private\"]`");
            self.error(
                "invalid-value",
                offset,
                &format!("`{key}` holds something that is not a path"),
                &cure,
            );
            return None;
        };
        if with_tilde(path).contains('$') {
            let message = format!("`{path}` is taken as written, since only a leading `$HOME` is expanded");
            self.warning("policy-variable", offset, message, "write the path out".into());
        }
        Some(path.into())
    }

    fn unknown_key(&mut self, key: &str, offset: usize) {
        let nearest =
            KEYS.into_iter().min_by_key(|known| strsim::levenshtein(known, key)).unwrap_or_default();
        let cure = format!("remove it, or use the nearest known key, `{nearest}`");
        self.warning("unknown-key", offset, format!("the key `{key}` is unknown and has no effect"), cure);
    }

    fn error(&mut self, code: &str, offset: usize, message: &str, cure: &str) {
        self.problems.push(Problem::error(code, self.file, line_at(self.text, offset), message, cure));
    }

    fn warning(&mut self, code: &str, offset: usize, message: String, cure: String) {
        self.problems.push(Problem::warning(code, self.file, line_at(self.text, offset), message, cure));
    }
}
