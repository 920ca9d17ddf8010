//! Which files hold credentials.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use crate::disk::{self, IGNORES_CASE, Lister};
use crate::programs::{Reading, Role, Trait};

/// Files that hold credentials wherever they lie, by the end of their path.
const FILES: &str = ".netrc _netrc .git-credentials .pgpass .pypirc .my.cnf .vault-token .s3cfg .dev.vars \
    id_rsa id_dsa id_ecdsa id_ed25519 id_ecdsa_sk id_ed25519_sk .aws/credentials .docker/config.json .kube/config \
    .cargo/credentials .cargo/credentials.toml .gem/credentials gh/hosts.yml glab-cli/config.yml tea/config.yml \
    git/credentials rclone/rclone.conf .terraform.d/credentials.tfrc.json huggingface/token \
    .claude/.credentials.json .codex/auth.json .gemini/oauth_creds.json gcloud/credentials.db \
    gcloud/access_tokens.db gcloud/application_default_credentials.json .azure/msal_token_cache.json \
    .azure/accesstokens.json .gnupg/secring.gpg etc/shadow etc/gshadow";
/// Folders in which everything is a credential.
const STORES: &str = ".aws/sso/cache .aws/cli/cache .gnupg/private-keys-v1.d .password-store \
    gcloud/legacy_credentials share/keyrings library/keychains";
/// Folders that exist mainly to hold some of the above.
const HOLDERS: &str = ".ssh .aws .gnupg .kube .azure .config/gh .config/gcloud";
/// What `.ssh` holds besides private keys, by the start of the name.
const SSH_OTHERS: &str = "config conf.d known_hosts authorized_keys allowed_signers readme";
/// The words that make a name such as `.env.example` a template or some source code.
const TEMPLATES: &str =
    "example examples sample template tmpl tpl dist default defaults schema j2 md ts js py rs";

/// Returns whether reading `path`, with all below it if `recursive`, shows a credential.
pub fn is_credential(path: &Path, recursive: bool, home: &Path) -> bool {
    // A pattern that matched nothing, or that `find` was given, counts as what it is after.
    let lowercase = disk::name(path).to_ascii_lowercase();
    let name = if lowercase == "*" { &lowercase } else { lowercase.trim_end_matches('*') };
    let is_public = name.ends_with(".pub") || SSH_OTHERS.split(' ').any(|other| name.starts_with(other));
    let folder = path.parent().unwrap_or(path);
    // A sandbox asks this of every file of a worktree, and a look at the text rules out nearly all.
    let text = path.to_string_lossy().to_ascii_lowercase();
    let within = |list: &str| {
        list.split(' ').any(|listed| text.contains(listed.rsplit_once('/').map_or(listed, |(_, last)| last)))
            && path.ancestors().any(|folder| ends_with_any(folder, list))
    };
    let is_secret_file = (FILES.contains(name) && ends_with_any(&folder.join(name), FILES))
        || (is_environment(name)
            && (name.starts_with('.') || disk::exists(path) || disk::searched(path).is_some()))
        || (!is_public && name != ".ssh" && within(".ssh") && !within(".ssh/config.d"))
        || (name == "environ" && path.starts_with("/proc"))
        || (matches!(name, ".npmrc" | ".yarnrc.yml") && folder == home);
    let is_all_of_holder =
        matches!(name, "*" | disk::FOUND) && ends_with_any(disk::searched(path).unwrap_or(folder), HOLDERS);
    let is_tree = recursive && (ends_with_any(path, HOLDERS) || within(STORES));
    // A virtual environment may be called `.env` too.
    is_tree
        || is_all_of_holder
        || ((is_secret_file || within(STORES)) && !path.is_dir())
        || is_private_key(path, name)
}

/// Returns whether a pattern for names is after files of secrets in particular.
pub fn is_named_by(pattern: &str) -> bool {
    is_environment(pattern.trim_end_matches(['*', '.']))
}

/// Returns the files of secrets right in `folder` from which a recursive search would print lines.
///
/// Searching a whole project is everyday work, so what counts is whether this pattern is in this file.
pub fn found_by_search(folder: &Path, search: &Reading) -> Vec<PathBuf> {
    let mut files = Vec::new();
    Lister::default().walk::<()>(folder, |path, kind| {
        files.extend((kind.is_file() && is_environment(disk::name(path))).then(|| path.to_path_buf()));
        ControlFlow::Continue(false)
    });
    let globs = || search.all(Role::Include).map(|glob| glob.text.as_str());
    let included: Vec<_> = globs().filter(|glob| !glob.starts_with('!')).collect();
    let excluded = globs().filter_map(|glob| glob.strip_prefix('!'));
    let excluded: Vec<_> = excluded.chain(search.all(Role::Exclude).map(|glob| glob.text.as_str())).collect();
    files.retain(|file| {
        let fits = |glob: &&str| disk::wildcard(glob.trim_start_matches("**/")).matches(disk::name(file));
        let is_searched = !excluded.iter().any(fits) && (included.is_empty() || included.iter().any(fits));
        let text = if is_searched { disk::text(file) } else { String::new() };
        let caseless = search.has(Trait::Caseless);
        is_searched
            && (included.iter().any(|glob| is_named_by(glob))
                || search
                    .all(Role::Pattern)
                    .take(64)
                    .any(|pattern| may_match(&pattern.text, &text, caseless)))
    });
    files.sort();
    files
}

/// Returns whether some line of `text` holds all the plain words of one branch of a regular expression.
fn may_match(pattern: &str, text: &str, caseless: bool) -> bool {
    let fold = |text: &str| if caseless { text.to_lowercase() } else { text.into() };
    let (pattern, text) = (fold(&pattern.replace("\\|", "|")), fold(text));
    pattern.split('|').take(64).any(|branch| {
        let (mut plain, mut characters) = (String::new(), branch.chars());
        while let Some(character) = characters.next() {
            plain.push(match character {
                '\\' => characters.next().filter(|next| !next.is_alphanumeric()).unwrap_or('\n'),
                '[' => characters.find(|next| *next == ']').map_or('[', |_| '\n'),
                '^' | '$' | '.' | '*' | '+' | '?' | '(' | ')' => '\n',
                other => other,
            });
        }
        // Classes and marks alone say too little to match by, unless they stand for any line or any setting.
        let has_word = plain.split(|letter: char| !letter.is_alphanumeric()).any(|word| word.len() > 1);
        let is_anything = ["", ".", "^", "$", ".*", ".+", "^.*$"].contains(&pattern.as_str());
        let is_real = has_word || plain.contains('=') || is_anything;
        let lines = text.lines().filter(|line| line.contains('=') && !line.starts_with('#'));
        is_real && lines.into_iter().any(|line| plain.split('\n').all(|word| line.contains(word)))
    })
}

fn is_environment(name: &str) -> bool {
    let is_named = name == ".env"
        || name.ends_with(".env")
        || [".env.", ".env-", ".env_"].iter().any(|start| name.starts_with(start));
    is_named && !name.split(['.', '-', '_']).any(|word| TEMPLATES.split(' ').any(|template| template == word))
}

/// Certificates and slide decks have these endings too, and the keys of tests are no secret.
fn is_private_key(path: &Path, name: &str) -> bool {
    let is_for_tests =
        || path.ancestors().any(|folder| ends_with_any(folder, "test tests testdata fixtures"));
    (name.ends_with(".pem") || name.ends_with(".key"))
        && !is_for_tests()
        && disk::text(path).contains("PRIVATE KEY-----")
}

fn ends_with_any(path: &Path, list: &str) -> bool {
    let same =
        |name: &str, listed: &str| name == listed || (IGNORES_CASE && name.eq_ignore_ascii_case(listed));
    let last = disk::name(path);
    let fits = |listed: &str| {
        let mut folders = path.ancestors();
        listed.rsplit('/').all(|listed| folders.next().is_some_and(|folder| same(disk::name(folder), listed)))
    };
    list.split(' ').any(|listed| {
        listed.len() >= last.len() && same(&listed[listed.len() - last.len()..], last) && fits(listed)
    })
}
