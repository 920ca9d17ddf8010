//! Hiding secrets in text that is about to be stored or shown.

const MASK: &str = "[redacted]";
/// A name that holds one of these is followed by a secret, as in `API_KEY=…` or `--password …`.
const SECRET_NAMES: [&str; 12] = [
    "secret",
    "token",
    "password",
    "passwd",
    "passphrase",
    "apikey",
    "accesskey",
    "privatekey",
    "credential",
    "authorization",
    "cookie",
    "signature",
];
/// These say the same only as a name's last word: `DB_PASS`, but not `bypass`.
const SECRET_ENDINGS: [&str; 8] = ["key", "pass", "pw", "pwd", "auth", "sig", "pat", "dsn"];
/// With one of these in a line, what `echo` prints is a secret.
const SECRET_READERS: [&str; 4] = ["--password-stdin", "--with-token", "sudo -S", "chpasswd"];
pub(crate) const KEY_MARK: &str = "PRIVATE KEY-----";
const SCHEMES: [&str; 3] = ["bearer", "basic", "token"];
pub(crate) const TOKEN_PREFIXES: [&str; 22] = [
    "sk-",
    "sk_",
    "rk_",
    "ghp_",
    "gho_",
    "ghu_",
    "ghs_",
    "ghr_",
    "github_pat_",
    "glpat-",
    "xoxb-",
    "xoxp-",
    "xapp-",
    "AKIA",
    "ASIA",
    "AIza",
    "ya29.",
    "eyJ",
    "npm_",
    "pypi-",
    "hf_",
    "dop_v1_",
];
/// The programs whose `-p` takes a password.
const PASSWORD_PROGRAMS: [&str; 6] = ["mysql", "mysqldump", "mariadb", "sshpass", "login", "mongosh"];

/// Returns `text` with whatever looks like a secret masked. It goes by names and shapes, so it can miss one.
pub fn redact(text: &str) -> String {
    let mut parts = text.split(KEY_MARK);
    let start = mask_words(parts.next().unwrap_or_default());
    parts.fold(start, |result, part| {
        // What follows a key in the same line of shell must stay in sight of whoever approves it.
        let is_end = result.rsplit("-----").next().is_some_and(|name| name.starts_with("END "));
        let length = part
            .find("-----END")
            .or_else(|| part.find(|next| "\"';&|$`".contains(next)))
            .unwrap_or(part.len());
        let (body, rest) = part.split_at(if is_end {
            0
        } else {
            length.min(part.find(|next| ";&|$`".contains(next)).unwrap_or(length))
        });
        let mask = if body.trim().is_empty() { body.into() } else { format!(" {MASK}") };
        format!("{result}{KEY_MARK}{mask}{}", mask_words(rest))
    })
}

fn mask_words(text: &str) -> String {
    let reads_secret = SECRET_READERS.iter().any(|reader| text.contains(reader));
    let mut result = String::with_capacity(text.len());
    let (mut rest, mut previous, mut takes_password) = (text, "", false);
    while let Some(start) = rest.find(is_word_character) {
        let (gap, from_word) = rest.split_at(start);
        let (word, after) =
            from_word.split_at(from_word.find(|next| !is_word_character(next)).unwrap_or(from_word.len()));
        result.push_str(gap);
        let is_scheme =
            SCHEMES.iter().any(|scheme| scheme.eq_ignore_ascii_case(word)) && after.starts_with(' ');
        let is_piped_secret = reads_secret && matches!(previous, "echo" | "printf") && !word.starts_with('-');
        let is_operand = !word.starts_with('-') && !gap.contains(|next| ";|&<>)\n".contains(next));
        let before = &text[..text.len() - rest.len()];
        let is_set = is_operand && (is_piped_secret || follows_a_setter(before, previous, gap));
        let hidden = if (is_set || is_introduced(previous, gap, takes_password))
            && !is_scheme
            && !gap.ends_with(['$', '{', '('])
        {
            Some(value_length(gap, from_word))
        } else if gap.ends_with("://") {
            let authority =
                from_word.split(|next: char| next.is_whitespace() || "/\"'".contains(next)).next();
            authority.and_then(|authority| authority.rfind('@'))
        } else {
            let is_glued = takes_password && word.len() > 2 && word.starts_with("-p");
            (is_glued.then(|| value_length(gap, from_word))).or(looks_like_token(word).then_some(word.len()))
        };
        result.push_str(if hidden.is_some() { MASK } else { word });
        takes_password |= PASSWORD_PROGRAMS.contains(&word);
        let introduces_value = is_scheme && is_introduced(previous, gap, false);
        let is_login = matches!(previous, "-u" | "--user") && after.starts_with(':');
        previous = match hidden {
            Some(_) => "",
            None if introduces_value => "bearer",
            None if is_login => "password",
            None => word,
        };
        rest = hidden.map_or(after, |length| &from_word[length..]);
    }
    result + rest
}

fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || "_-.+".contains(character)
}

/// Returns whether the word after `name` and `gap` is that name's secret value.
fn is_introduced(name: &str, gap: &str, takes_password: bool) -> bool {
    let sign = gap.trim_matches(|character: char| character == ' ' || "\"'\\".contains(character));
    let assigns =
        sign.starts_with(['=', ':']) && !sign.starts_with("::") && !sign.contains(char::is_whitespace);
    let follows =
        !sign.contains(|character: char| character.is_whitespace() || ";|&<>)=".contains(character));
    match name {
        "" => false,
        "-p" => takes_password && follows,
        _ if name.eq_ignore_ascii_case("bearer") => follows,
        _ => (assigns || (follows && name.starts_with("--"))) && names_a_secret(name),
    }
}

/// Returns whether the word after `name` is a secret because of the command that it is part of.
fn follows_a_setter(before: &str, name: &str, gap: &str) -> bool {
    let recent = &before[before.ceil_char_boundary(before.len().saturating_sub(200))..];
    let command = recent.rsplit([';', '|', '&', '\n']).next().unwrap_or(recent);
    match name {
        "" => false,
        "login" => command.ends_with("cargo login"),
        "-a" => command.contains("redis-cli"),
        "-b" | "--body" => command.contains("secret set"),
        _ if name.eq_ignore_ascii_case("password") && gap == " '" => true,
        _ => {
            ["config set ", "configure set "].iter().any(|setter| command.contains(setter))
                && names_a_secret(name)
        }
    }
}

pub(crate) fn names_a_secret(name: &str) -> bool {
    let lowercase = name.to_lowercase();
    let joined = lowercase.replace(['_', '-'], "");
    SECRET_NAMES.iter().any(|secret| joined.contains(secret))
        || lowercase.rsplit(['_', '-', '.']).next().is_some_and(|last| SECRET_ENDINGS.contains(&last))
}

/// A quoted value runs to its closing quote, and a bare one to the end of its shell word.
fn value_length(gap: &str, value: &str) -> usize {
    match gap.chars().rfind(|character| "\"'=: ".contains(*character)).filter(|last| "\"'".contains(*last)) {
        Some(quote) => value.find(quote),
        None => value.find(|next: char| next.is_whitespace() || "\"';&|".contains(next)),
    }
    .unwrap_or(value.len())
}

fn looks_like_token(word: &str) -> bool {
    let count = |class: fn(&u8) -> bool| word.bytes().filter(class).count();
    let is_random = || {
        [u8::is_ascii_uppercase, u8::is_ascii_lowercase, u8::is_ascii_digit]
            .iter()
            .all(|class| count(*class) >= 3)
    };
    (word.len() >= 16 && TOKEN_PREFIXES.iter().any(|prefix| word.starts_with(prefix)))
        || (word.len() >= 24 && !word.contains('.') && is_random())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_masked() {
        for (text, masked) in [
            ("API_KEY=hunter2 make", "API_KEY=# make"),
            ("export DB_PASS='two words'; ls", "export DB_PASS='#'; ls"),
            ("tool --password hunter2 --fast", "tool --password # --fast"),
            ("curl -H 'Authorization: Bearer abc/def' x", "curl -H 'Authorization: Bearer #' x"),
            ("curl -H \"X-Api-Key: abc\" x", "curl -H \"X-Api-Key: #\" x"),
            ("curl -u ada:hunter2 x", "curl -u ada:# x"),
            ("git clone https://ada:hunter2@example.com/a", "git clone https://#@example.com/a"),
            (
                "curl 'https://example.com/?access_token=abc&x=1'",
                "curl 'https://example.com/?access_token=#&x=1'",
            ),
            ("{\"apiKey\": \"abc\", \"a\": 1}", "{\"apiKey\": \"#\", \"a\": 1}"),
            ("echo ghp_aaaaaaaaaaaaaaaaaaaa > f", "echo # > f"),
            ("echo q8Zr2Lw9Xk4Tn7Vb1Mc6Pd3Hs", "echo #"),
            ("aws configure set aws_secret_access_key abc", "aws configure set aws_secret_access_key #"),
            ("npm config set //r/:_authToken abc", "npm config set //r/:_authToken #"),
            ("echo abc | docker login --password-stdin", "echo # | docker login --password-stdin"),
            ("gh secret set NAME --body 'a b'", "gh secret set NAME --body '#'"),
            ("cargo login abc && redis-cli -a abc ping", "cargo login # && redis-cli -a # ping"),
            ("psql -c \"ALTER USER a PASSWORD 'abc'\"", "psql -c \"ALTER USER a PASSWORD '#'\""),
            ("k --from-literal=pw=abc", "k --from-literal=pw=#"),
            ("echo '-----BEGIN PRIVATE KEY-----'; rm -r a", "echo '-----BEGIN PRIVATE KEY-----'; rm -r a"),
            (
                "-----BEGIN EC PRIVATE KEY-----\nab\n-----END EC PRIVATE KEY-----\nrm a",
                "-----BEGIN EC PRIVATE KEY----- #-----END EC PRIVATE KEY-----\nrm a",
            ),
            ("mysql -uroot -phunter2 db", "mysql -uroot # db"),
            ("echo '-----BEGIN RSA PRIVATE KEY-----\nabc", "echo '-----BEGIN RSA PRIVATE KEY----- #"),
        ] {
            assert_eq!(redact(text), masked.replace('#', MASK));
        }
    }

    #[test]
    fn everyday_lines_stay_as_they_are() {
        for text in [
            "grep -rn token src/ && mkdir -p a/b",
            "TOKEN=$CI_TOKEN make bypass=1",
            "git show 0123456789abcdef0123456789abcdef01234567",
            "cargo test token::parse && git push -u origin main",
            "curl https://example.com:8080/a@b",
        ] {
            assert_eq!(redact(text), text);
        }
    }
}
