//! Which files of a worktree hold tokens, and what stands in for them so that their other settings still take effect.

use std::path::{Path, PathBuf};

use jarvis_sys::fs::read_text;

use super::Mask;
use super::tokens::{is_secret, without_logins};

pub const MAX_SETTINGS_BYTES: u64 = 4 << 20;
/// A line of these can be left out.
const BY_LINE: &str = ".npmrc .yarnrc .yarnrc.yml pip.conf pip.ini uv.toml poetry.toml auth.toml bunfig.toml \
    gradle.properties .envrc .gitconfig .cargo/config .cargo/config.toml .bundle/config mise.local.toml .mise.local.toml";
/// These lose their meaning with a line, and so are emptied if one is a secret.
const WHOLE: &str = "nuget.config settings.local.json .mcp.json mcp.json credentials.json";
/// These hold little else.
const ALWAYS: &str =
    "config/master.key .streamlit/secrets.toml .envrc.local .envrc.private terraform.tfstate";
/// Source files have these names too, so they are emptied only for a sign of Composer, a container registry or Maven.
const BY_SIGN: [(&str, &[&str]); 2] = [
    (
        "auth.json",
        &["\"http-basic\"", "-oauth\"", "\"gitlab-token\"", "\"bearer\"", "\"auths\"", "\"access_token\""],
    ),
    ("settings.xml", &["<password>", "<passphrase>", "<httpHeaders>"]),
];
/// These are source, in which only a URL's password counts.
const MANIFESTS: &str = "pyproject.toml pipfile gemfile package.json .gitmodules";
/// A file with one of these in its name, and with no ending or that of JSON, is read to see whether it is a private key.
const KEY_NAMES: [&str; 4] = ["key", "account", "adminsdk", "credential"];
const BACKUP_ENDINGS: [&str; 6] = ["~", ".bak", ".backup", ".old", ".orig", ".save"];

/// Returns the file that this one is a backup of, by its name.
pub fn original_of(file: &Path) -> Option<PathBuf> {
    let name = file.file_name()?.to_str()?;
    let original = BACKUP_ENDINGS.iter().find_map(|ending| name.strip_suffix(ending))?;
    Some(file.with_file_name(original))
}

/// Returns what stands in for a file of the worktree, if it holds a secret.
pub fn of_file(file: &Path) -> Option<Mask> {
    let original = original_of(file);
    let path = original.as_deref().unwrap_or(file).to_string_lossy().to_ascii_lowercase();
    let name = path.rsplit('/').next()?;
    let is_among = |names: &str| {
        names.contains(name)
            && names
                .split(' ')
                .any(|name| path.strip_suffix(name).is_some_and(|folder| folder.ends_with('/')))
    };
    let emptied_if = |is_held: &dyn Fn(&str) -> bool| {
        rewritten(file, |text| if is_held(text) { String::new() } else { text.into() })
    };
    let may_be_key = KEY_NAMES.iter().any(|word| name.contains(word))
        && (name.ends_with(".json") || !name.contains('.'))
        && !["/test/", "/tests/", "/testdata/", "/fixtures/"].iter().any(|folder| path.contains(folder));
    if is_among(BY_LINE) || name.ends_with(".tfvars") {
        of_settings(file)
    } else if is_among(ALWAYS) || (name.ends_with(".key") && path.contains("/config/credentials/")) {
        emptied_if(&|_| true)
    } else if is_among(WHOLE) {
        emptied_if(&|text| text.split([',', '\n']).any(is_secret))
    } else if let Some((_, signs)) = BY_SIGN.iter().find(|(known, _)| name == *known) {
        emptied_if(&|text| signs.iter().any(|sign| text.contains(sign)))
    } else if is_among(MANIFESTS) || (name.starts_with("requirements") && name.ends_with(".txt")) {
        rewritten(file, |text| text.split_inclusive('\n').map(without_logins).collect())
    } else if may_be_key && file.is_file() {
        let is_key = read_text(file, MAX_SETTINGS_BYTES).is_ok_and(|text| {
            text.contains("\"private_key\"") && text.contains("PRIVATE KEY-----")
                || text.starts_with("-----BEGIN") && text.contains("PRIVATE KEY-----")
        });
        is_key.then(|| Mask { text: String::new(), is_needed: true })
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

/// A file that cannot be read is masked, since nobody knows what it holds.
pub fn rewritten(file: &Path, rewrite: impl Fn(&str) -> String) -> Option<Mask> {
    let text = match read_text(file, MAX_SETTINGS_BYTES) {
        Ok(text) => Some(rewrite(&text)).filter(|safe| *safe != text)?,
        Err(_) => file.is_file().then(String::new)?,
    };
    Some(Mask { text, is_needed: true })
}

#[cfg(test)]
mod tests {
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
            (".npmrc.bak", "_auth=dummy", Some("")),
            (".npmrc", "@design-tokens:registry=https://r.test/\n@my-token:registry=https://r.test/", None),
            (".cargo/config.toml", "credential-provider = \"cargo:token\"\nsecrets = \"run -p x\"\n", None),
            (
                ".envrc",
                "use nix\nexport STRIPE_KEY=a\nAWS_ACCESS_KEY_ID=a\nTOKEN=\"${TOKEN:-a}\"",
                Some("use nix\n"),
            ),
            (".mcp.json", "{\"Authorization\":\"Bearer dummy\"}", Some("")),
            (
                ".bundle/config",
                "BUNDLE_PATH: \"v\"\nBUNDLE_R__TEST: \"me:dummy\"",
                Some("BUNDLE_PATH: \"v\"\n"),
            ),
            ("gradle.properties", "gpr.key=dummy", Some("")),
            ("prod.auto.tfvars", "db_password = \"dummy\"", Some("")),
            ("terraform.tfstate.backup", "{}", Some("")),
            ("requirements-dev.txt", "-i https://me:dummy@r.test", Some("-i https://r.test")),
            ("package.json", "{\"url\":\"https://r.test\",\"email\":\"a@r.test\"}", None),
            ("nuget.config", "<add key=\"nuget.org\" value=\"https://r.test\" />", None),
            ("locales/en/auth.json", "{\"password\": \"Password\"}", None),
            ("auth.json", "{\"http-basic\": {}}", Some("")),
            ("res/xml/settings.xml", "<a android:password=\"true\"/>", None),
            ("deploy_key", "-----BEGIN OPENSSH PRIVATE KEY-----", Some("")),
            ("service-account.json", "{\"private_key\": \"-----BEGIN PRIVATE KEY-----\"}", Some("")),
            ("keybindings.json", "{}", None),
            ("config.toml", "token = \"not a file of settings\"", None),
        ] {
            assert_eq!(masked(name, text).as_deref(), expected, "{name}");
        }
    }
}
