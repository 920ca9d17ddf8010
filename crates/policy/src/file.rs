//! The format of `policy.toml`.

use std::path::Path;

use jarvis_model::Problem;
use jarvis_model::toml_reader::{Reader, Value};
use serde::{Deserialize, Serialize};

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
        let (reader, table) = match Reader::open(file, text) {
            Ok(opened) => opened,
            Err(problem) => return (None, vec![problem]),
        };
        let [private] = reader.fields(&table, ["private"]);
        let policy = Self { private: paths(&reader, private) };
        let mut problems = reader.finish();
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

fn paths<'a>(reader: &Reader<'a>, list: Option<&Value<'a>>) -> Vec<String> {
    let path = |item: &Value| {
        let Some(path) = item.get_ref().as_str().map(str::trim).filter(|path| !path.is_empty()) else {
            reader.reject(item, "this is not a path", "list paths in quotes, as in [\"~/private\"]");
            return None;
        };
        if with_tilde(path).contains('$') {
            let message = format!("`{path}` is taken as written, since only a leading `$HOME` is expanded");
            reader.warn("policy-variable", item.span(), message, "write the path out");
        }
        Some(path.into())
    };
    reader.list(list).into_iter().filter_map(path).collect()
}
