//! Files of settings without the tokens in them, so that the rest still takes effect.

use std::path::Path;

use jarvis_model::secret_line;
use jarvis_sys::fs::read_text;

use super::Mask;

const MAX_SETTINGS_BYTES: u64 = 4 << 20;
/// A line of these can be left out.
const BY_LINE: [&str; 16] = [
    ".npmrc",
    ".yarnrc",
    ".yarnrc.yml",
    "pip.conf",
    "pip.ini",
    "uv.toml",
    "poetry.toml",
    "auth.toml",
    "bunfig.toml",
    "gradle.properties",
    ".envrc",
    ".gitconfig",
    ".cargo/config",
    ".cargo/config.toml",
    ".bundle/config",
    "terraform.tfvars",
];
/// These lose their meaning with a line, and so are emptied.
const WHOLE: [&str; 8] = [
    "auth.json",
    "nuget.config",
    "settings.xml",
    "settings.local.json",
    ".mcp.json",
    "mcp.json",
    "terraform.tfstate",
    "credentials.json",
];
/// These are source, in which only a URL's password counts.
const MANIFESTS: [&str; 5] = ["pyproject.toml", "requirements.txt", "pipfile", "gemfile", ".gitmodules"];
const SECRET_WORDS: [&str; 7] = ["token", "password", "passwd", "secret", "_auth", "authident", "apikey"];
/// All that git needs to show a repository, by section. A remote's URL comes without its user.
const GIT_KEYS: [(&str, &str); 8] = [
    (
        "core",
        "repositoryformatversion filemode bare logallrefupdates ignorecase symlinks precomposeunicode worktree autocrlf eol sparsecheckout sparsecheckoutcone",
    ),
    ("extensions", "objectformat refstorage worktreeconfig partialclone relativeworktrees"),
    ("index", "sparse"),
    ("remote", "url fetch promisor partialclonefilter"),
    ("branch", "remote merge"),
    ("submodule", "url active"),
    ("user", "name email"),
    ("lfs", "repositoryformatversion"),
];

/// Returns what stands in for a file of the worktree, if it is one of settings and holds a secret.
pub fn of_file(file: &Path) -> Option<Mask> {
    let path = file.as_os_str().as_encoded_bytes();
    let is_among = |names: &[&str]| {
        names.iter().any(|name| {
            let start = path.len().checked_sub(name.len() + 1);
            start.is_some_and(|start| {
                path[start] == b'/' && path[start + 1..].eq_ignore_ascii_case(name.as_bytes())
            })
        })
    };
    if is_among(&BY_LINE) {
        of_settings(file)
    } else if is_among(&WHOLE) {
        rewritten(
            file,
            |text| if text.split([',', '\n']).any(is_secret) { String::new() } else { text.into() },
        )
    } else if is_among(&MANIFESTS) {
        rewritten(file, |text| text.split_inclusive('\n').map(without_logins).collect())
    } else {
        None
    }
}

pub fn of_settings(file: &Path) -> Option<Mask> {
    rewritten(file, |text| {
        text.split_inclusive('\n').map(without_logins).filter(|line| !is_secret(line)).collect()
    })
}

/// Whether a file is a key is told by its content, and a command could give itself the right to read it.
pub fn is_unreadable_key(file: &Path) -> bool {
    file.extension().is_some_and(|ending| ending == "pem" || ending == "key")
        && std::fs::File::open(file).is_err()
}

/// Git's settings can hold a token under almost any key, so only known ones are kept.
pub fn of_git_config(file: &Path) -> Option<Mask> {
    let mask = rewritten(file, safe_git_config)?;
    let text = read_text(file, MAX_SETTINGS_BYTES).map(|text| text.to_lowercase());
    let is_suspect = |line: &str| {
        without_logins(line) != line
            || is_secret(line)
            || ["extraheader", "[credential", "cookie"].iter().any(|sign| line.contains(sign))
    };
    Some(Mask { is_needed: text.map_or(true, |text| text.lines().any(is_suspect)), ..mask })
}

/// A file that cannot be read is masked, since nobody knows what it holds.
fn rewritten(file: &Path, rewrite: impl Fn(&str) -> String) -> Option<Mask> {
    let text = match read_text(file, MAX_SETTINGS_BYTES) {
        Ok(text) => Some(rewrite(&text)).filter(|safe| *safe != text)?,
        Err(_) => file.is_file().then(String::new)?,
    };
    Some(Mask { text, is_needed: true })
}

fn safe_git_config(text: &str) -> String {
    let (mut kept, mut keys, mut goes_on) = (String::new(), "", false);
    for line in text.split_inclusive('\n') {
        let (bare, continues) =
            (line.trim(), std::mem::replace(&mut goes_on, line.trim_end().ends_with('\\')));
        let (header, setting) = match bare.strip_prefix('[').and_then(|_| bare.find(']')) {
            Some(end) if !continues => bare.split_at(end + 1),
            _ => ("", bare),
        };
        if let Some(name) = header.get(1..).and_then(|rest| rest.split([' ', '.', ']']).next()) {
            let known = GIT_KEYS
                .iter()
                .find(|(section, _)| section.eq_ignore_ascii_case(name) && !header.contains("://"));
            keys = known.map_or("", |(_, keys)| keys);
            kept += &if keys.is_empty() { String::new() } else { format!("{header}\n") };
        }
        let key = setting.split('=').next().unwrap_or_default().trim();
        if !(continues || goes_on || key.is_empty())
            && keys.split(' ').any(|known| known.eq_ignore_ascii_case(key))
        {
            let value = without_logins(setting);
            let value = value.split(['#', ';', '?']).next().unwrap_or_default().trim();
            // What was cut may have been in quotes.
            kept += &format!("\t{value}{}\n", if value.matches('"').count() % 2 == 1 { "\"" } else { "" });
        }
    }
    kept
}

/// Returns a line whose URLs have no user and password. One that only names a variable gives nothing away.
fn without_logins(line: &str) -> String {
    let mut parts = line.split("://");
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |kept, part| {
        let authority = part.split(|next: char| next == '/' || next.is_whitespace()).next().unwrap_or(part);
        let login = authority
            .rfind('@')
            .filter(|end| &authority[..*end] != "git" && !authority[..*end].contains("${"));
        format!("{kept}://{}", &part[login.map_or(0, |end| end + 1)..])
    })
}

fn is_secret(line: &str) -> bool {
    let lower = line.to_lowercase();
    let names_one = SECRET_WORDS
        .iter()
        .filter_map(|word| lower.rfind(word).map(|at| &lower[at + word.len()..]))
        .any(|rest| {
            let value =
                rest.trim_start_matches(|next: char| next.is_alphanumeric() || "_-\"' ".contains(next));
            value.starts_with(['=', ':', '>'])
                || (rest.starts_with([' ', '"']) && rest.trim_end().ends_with('"'))
        });
    (names_one && !line.contains("${")) || secret_line(line).is_some()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn masked(name: &str, text: &str) -> Option<String> {
        let folder = tempfile::tempdir().unwrap();
        jarvis_sys::fs::replace_derived(&folder.path().join(name), text).unwrap();
        of_file(&folder.path().join(name)).map(|mask| mask.text)
    }

    #[test]
    fn settings_lose_their_tokens_and_keep_the_rest() {
        for (name, text, expected) in [
            (
                ".npmrc",
                "\u{feff}save-exact=true\r\n//r.test/:_authToken=dummy\r\n_auth = dummy",
                Some("save-exact=true\r\n"),
            ),
            (".npmrc", "//r.test/:_authToken=${NPM_TOKEN}\n", None),
            (".yarnrc", "\"//r.test/:_authToken\" \"dummy\"\n", Some("")),
            (".yarnrc.yml", "nodeLinker: pnp\nnpmAuthToken: dummy\n", Some("nodeLinker: pnp\n")),
            (
                "pip.conf",
                "index-url = https://me:dummy@r.test/simple\n",
                Some("index-url = https://r.test/simple\n"),
            ),
            (".cargo/config.toml", "[registry]\ntoken = \"dummy\"\n", Some("[registry]\n")),
            ("NuGet.Config", "<add key=\"ClearTextPassword\" value=\"dummy\" />", Some("")),
            ("settings.xml", "<password>dummy</password>", Some("")),
            ("requirements.txt", "tokenizers==1.0\ngit+ssh://git@r.test/a\n", None),
            ("config.toml", "token = \"not a file of settings\"", None),
        ] {
            assert_eq!(masked(name, text).as_deref(), expected, "{name}");
        }
    }

    #[test]
    fn a_plain_git_config_needs_no_mask() {
        let plain = "[core]\n\tbare = false\n[remote \"origin\"]\n\turl = git@r.test:a.git\n\tfetch = +refs/heads/*:refs/remotes/origin/*\n";
        assert_eq!(safe_git_config(plain), plain);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(7),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn no_arrangement_of_git_settings_keeps_a_token(lines in prop::collection::vec(prop::sample::select(&[
            "[core]",
            "[Remote \"a\"]",
            "[http] extraHeader = DUMMY",
            "[url \"https://DUMMY@r.test\"]",
            "[remote \"https://DUMMY@r.test\"]",
            "[remote \"b\"] URL = https://me:DUMMY@r.test/a",
            "url = https://DUMMY@r.test/a?key=DUMMY",
            "url = https://me:\\\nDUMMY@r.test/a",
            "url = https://me:DUMMY#x@r.test/a",
            "pushurl = https://DUMMY@r.test",
            "askpass = echo DUMMY",
            "bare = false # DUMMY",
            "; DUMMY",
        ][..]), 0..12)) {
            prop_assert!(!safe_git_config(&lines.join("\r\n")).contains("DUMMY"));
        }
    }
}
