//! Telling whether a line of settings gives a secret away.

use jarvis_model::secret_line;

/// A key that ends in one of these, or goes on after it with `_`, names a secret.
const SECRET_WORDS: &str =
    "token password passwd passphrase secret _auth authident authorization apikey _key -key .key";
/// Bundler keeps a login under the name of its host, in which `__` stands for a dot.
const BUNDLER_GROUPS: [&str; 4] = ["build__", "mirror__", "local__", "gem__"];

/// Returns a line whose URLs have no user and password. One that only names a variable gives nothing away.
pub fn without_logins(line: &str) -> String {
    let mut parts = line.split("://");
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |kept, part| {
        let authority =
            part.split(|next: char| "/\"".contains(next) || next.is_whitespace()).next().unwrap_or(part);
        let login = authority
            .rfind('@')
            .filter(|end| &authority[..*end] != "git" && !is_from_variable(&authority[..*end]));
        format!("{kept}://{}", &part[login.map_or(0, |end| end + 1)..])
    })
}

pub fn is_secret(line: &str) -> bool {
    let lower = line.to_lowercase();
    let sets_one = SECRET_WORDS.split(' ').any(|word| {
        lower.match_indices(word).filter_map(|(at, _)| value(&lower[at + word.len()..])).any(|value| {
            !value.trim_matches(|next: char| next.is_whitespace() || "\"'".contains(next)).is_empty()
                && !value.starts_with("registry")
                && !is_from_variable(value)
        })
    });
    let is_bundlers =
        lower.strip_prefix("bundle_").and_then(|rest| rest.split_once(':')).is_some_and(|(key, _)| {
            key.contains("__") && !BUNDLER_GROUPS.iter().any(|group| key.starts_with(group))
        });
    sets_one || is_bundlers || secret_line(line).is_some()
}

/// Returns what is assigned, if the text after a word ends a key: in INI, TOML, YAML, JSON, XML or Yarn's way.
fn value(rest: &str) -> Option<&str> {
    let goes_on = |next: char| rest.starts_with('_') && (next.is_alphanumeric() || next == '_');
    let after_key = rest.trim_start_matches(goes_on).trim_start_matches(['"', '\'']);
    let spaced = after_key.trim_start();
    let sign = spaced.strip_prefix("value").unwrap_or(spaced);
    sign.strip_prefix(['=', ':', '>']).or_else(|| spaced.strip_prefix('"'))
}

/// A variable's default is a value like any other.
fn is_from_variable(text: &str) -> bool {
    text.contains("${") && !(text.contains(":-") || text.contains(":="))
}
