//! Telling whether prose holds a secret. Unlike masking, a wrong yes costs the user a refusal, so it asks for more.

use crate::redact::{KEY_MARK, TOKEN_PREFIXES, names_a_secret};

/// How many words may stand between a secret's name and "is", as in "the password of the staging database is".
const MAX_WORDS_BETWEEN: usize = 5;
const PLACEHOLDERS: [&str; 9] =
    ["password", "pass", "secret", "token", "example", "changeme", "xxx", "your", "redacted"];

/// Returns the line, counted from 1, on which a text spells out a key, token or password.
pub fn secret_line(text: &str) -> Option<usize> {
    text.lines().position(holds_secret).map(|index| index + 1)
}

/// Stands in for a line that spells out a secret.
pub const WITHHELD: &str = "[a line with a secret is withheld here]";

/// Returns a text in which each such line is withheld.
pub fn without_secrets(text: &str) -> String {
    let safe = |line: &'_ str| {
        if holds_secret(line) { WITHHELD.to_owned() + &line[line.trim_end().len()..] } else { line.into() }
    };
    text.split_inclusive('\n').map(safe).collect()
}

/// Returns whether a line of source spells out a secret. Code is full of checksums, long names and test passwords.
pub fn is_secret_in_code(line: &str) -> bool {
    let is_issued = |word: &str| {
        let rest = TOKEN_PREFIXES.iter().find_map(|prefix| word.strip_prefix(prefix)).unwrap_or_default();
        let is_random = |run: &str| {
            run.len() >= 16 && run.contains(|letter: char| letter.is_ascii_digit() || letter.is_uppercase())
        };
        rest.split(['-', '_']).any(is_random) && !word.contains("EXAMPLE")
    };
    let is_far = |word: &&str| {
        word.contains("://")
            && word.rsplit_once('@').is_some_and(|(_, host)| {
                host.contains('.')
                    && !["localhost", "127.", "example", ".test"].iter().any(|near| host.contains(near))
            })
    };
    // A line that long is built or packed, and any prefix turns up in it by chance.
    (line.len() < 2_000 && words(line).any(is_issued))
        || (line.contains(KEY_MARK) && line.contains("BEGIN") && !line.contains(['(', '*']))
        || line.split_whitespace().filter(is_far).any(has_password_in_address)
        || (line.len() < 2_000 && words(line).any(is_token) && assigns_a_secret(line))
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|letter: char| !(letter.is_ascii_alphanumeric() || "_-+".contains(letter)))
}

fn holds_secret(line: &str) -> bool {
    line.contains(KEY_MARK)
        || words(line).any(is_token)
        || line.split_whitespace().any(has_password_in_address)
        || assigns_a_secret(line)
}

fn is_token(word: &str) -> bool {
    let has_digit = word.contains(|letter: char| letter.is_ascii_digit());
    let rest = TOKEN_PREFIXES.iter().find_map(|prefix| word.strip_prefix(prefix));
    let longest_run = |rest: &str| rest.split(['-', '_']).map(str::len).max().unwrap_or(0);
    let is_issued = rest.is_some_and(|rest| {
        let run = longest_run(rest);
        run >= 16 || (run >= 10 && (has_digit || rest.contains(char::is_uppercase)))
    });
    // Names change between capitals, small letters and digits once a word, and random text all the time.
    let class = |byte: u8| (byte.is_ascii_uppercase(), byte.is_ascii_digit());
    let changes = word.as_bytes().windows(2).filter(|pair| class(pair[0]) != class(pair[1])).count();
    let is_mixed = has_digit && word.contains(char::is_uppercase) && word.contains(char::is_lowercase);
    is_issued || (word.len() >= 24 && is_mixed && changes * 2 >= word.len())
}

fn has_password_in_address(word: &str) -> bool {
    let authority = word.split_once("://").and_then(|(_, rest)| rest.split('/').next());
    let password = authority.and_then(|authority| authority.rsplit_once('@')?.0.split_once(':'));
    password.is_some_and(|(_, password)| !is_placeholder(password))
}

fn assigns_a_secret(line: &str) -> bool {
    let spaced = line.replace("://", "/").replace('=', " = ").replace(':', " : ");
    let words: Vec<_> = spaced.split_whitespace().collect();
    let bare = |at: usize| words[at].trim_matches(|letter| "\"'`*(),.;".contains(letter));
    (1..words.len()).any(|at| {
        let sign = words[at - 1];
        let reach = match sign {
            "=" => 1,
            ":" | "is" => MAX_WORDS_BETWEEN + 1,
            _ => return sign.eq_ignore_ascii_case("bearer") && looks_chosen(bare(at), 16),
        };
        let mut names = (at.saturating_sub(reach + 1)..at - 1).map(bare).filter(|name| names_a_secret(name));
        names.any(|name| {
            let is_password = name.to_lowercase().contains("pass") || name.to_lowercase().contains("pwd");
            // Most keys and tokens in prose are a table's or a parser's, and those have short names.
            let is_set = sign == "=" && is_password && bare(at).len() >= 6 && !is_placeholder(bare(at));
            is_set || looks_chosen(bare(at), if is_password { 6 } else { 12 })
        })
    })
}

/// Returns whether a word is neither a plain word, nor a number, a path or the name of a variable.
fn looks_chosen(word: &str, least: usize) -> bool {
    let is_odd = |letter: char| letter.is_ascii_digit() || "!#%&@^".contains(letter);
    let is_path = word.starts_with(['/', '~']) || (word.contains('/') && !word.contains(char::is_uppercase));
    let is_standard = ["argon2", "bcrypt", "scrypt", "pbkdf2", "sha", "ed25519", "base64", "oauth", "utf"]
        .iter()
        .any(|name| word.to_lowercase().starts_with(name));
    word.len() >= least
        && word.contains(is_odd)
        && word.contains(char::is_alphabetic)
        && !(is_path || is_standard || is_placeholder(word))
}

fn is_placeholder(word: &str) -> bool {
    let is_variable = word.contains('_') && !word.contains(char::is_lowercase);
    let lowercase = word.to_lowercase();
    let mut parts = lowercase.split(['_', '-', '.']);
    word.is_empty()
        || is_variable
        || word.starts_with(['$', '<', '{', '[', '%', '*', '…'])
        || word.contains('(')
        || parts.any(|part| PLACEHOLDERS.contains(&part) || part == "env")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_that_is_spelt_out_is_found() {
        for text in [
            "The staging password is hunter2",
            "the password of the staging database is Tr0ub4dor&3.",
            "DB_PASSWORD=correcthorse",
            "api key: 9f8e7d6c5b4a39281706f5e4",
            "Use ghp_aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa to push",
            "the key sk-ant-api03-abcdefghij0123456789",
            "AKIAIOSFODNN7EXAMPLE",
            "postgres://app:s3cret@db.internal/app",
            "Authorization: Bearer abcdef0123456789abcdef",
            "-----BEGIN OPENSSH PRIVATE KEY-----",
            "q8Zr2Lw9Xk4Tn7Vb1Mc6Pd3Hs",
            "{\"client_secret\": \"a1b2c3d4e5f6a7b8\"}",
        ] {
            assert_eq!(secret_line(&format!("first\n{text}")), Some(2), "{text}");
        }
    }

    #[test]
    fn prose_about_secrets_is_no_secret() {
        for text in [
            "Auth: use OAuth2 for the admin area",
            "The primary key is uuid_v7",
            "The token is in GITHUB_TOKEN, and the password is rotated monthly",
            "The password hash is argon2id",
            "API_KEY=$CI_KEY, password=<yours>, DB_PASSWORD=${DB_PASSWORD}",
            "The signing key is ~/.ssh/id_ed25519",
            "Tokens: 150000 at most",
            "postgres://user:password@localhost/app and https://example.com:8080/a@b",
            "Base64UrlEncodedSha256DigestOfTheBody is in commit 0123456789abcdef0123456789abcdef01234567",
            "Use sk-learn-style-estimators and npm_package_version",
            "password = os.getenv(\"DB_PASSWORD\")",
        ] {
            assert_eq!(secret_line(text), None, "{text}");
        }
    }
}
