//! Git's settings without whatever could be a token.

use std::path::Path;

use jarvis_sys::fs::read_text;

use super::Mask;
use super::masks::{MAX_SETTINGS_BYTES, rewritten};
use super::tokens::{is_secret, without_logins};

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

/// Git's settings can hold a token under almost any key, so only known ones are kept.
pub fn mask(file: &Path) -> Option<Mask> {
    let mask = rewritten(file, safe_git_config)?;
    let text = read_text(file, MAX_SETTINGS_BYTES).map(|text| text.to_lowercase());
    let is_suspect = |line: &str| {
        without_logins(line) != line
            || is_secret(line)
            || ["extraheader", "[credential", "cookie"].iter().any(|sign| line.contains(sign))
    };
    Some(Mask { is_needed: text.map_or(true, |text| text.lines().any(is_suspect)), ..mask })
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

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
