//! The variables that a command starts with, and the few files that they name.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use jarvis_sys::fs::read_text;
use jarvis_sys::path::{expand, real};

use crate::job::Job;
use crate::view::View;
use crate::{Sandbox, SandboxError};

/// They choose a language or a toolchain, and hold no secret.
const KEPT: [&str; 18] = [
    "LANG",
    "LC_ALL",
    "LC_CTYPE",
    "TZ",
    "TERM",
    "NO_COLOR",
    "CI",
    "USER",
    "LOGNAME",
    "RUSTUP_TOOLCHAIN",
    "PYENV_VERSION",
    "VIRTUAL_ENV",
    "JAVA_HOME",
    "GOROOT",
    "NVM_DIR",
    "MISE_DATA_DIR",
    "FNM_DIR",
    "UV_PYTHON",
];
/// These toolchains are looked for under `HOME`, which is another one inside.
const UNDER_HOME: [(&str, &str); 6] = [
    ("RUSTUP_HOME", ".rustup"),
    ("PYENV_ROOT", ".pyenv"),
    ("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python"),
    ("VOLTA_HOME", ".volta"),
    ("ASDF_DATA_DIR", ".asdf"),
    ("RBENV_ROOT", ".rbenv"),
];
const CACHES: [(&str, &str); 9] = [
    ("XDG_CACHE_HOME", "cache"),
    ("XDG_DATA_HOME", "data"),
    ("CARGO_HOME", "cargo"),
    ("npm_config_cache", "npm"),
    ("YARN_GLOBAL_FOLDER", "yarn"),
    ("PIP_CACHE_DIR", "pip"),
    ("UV_CACHE_DIR", "uv"),
    ("GOPATH", "go"),
    ("GOCACHE", "go-build"),
];
const TRUSTED: [&str; 7] = [
    "SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "PIP_CERT",
    "CURL_CA_BUNDLE",
    "CARGO_HTTP_CAINFO",
    "GIT_SSL_CAINFO",
];
const SYSTEM_BUNDLES: [&str; 3] =
    ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"];
const MAX_FILE_BYTES: u64 = 2 << 20;

/// The folders that are the command's own, as it sees them.
pub struct Folders {
    pub home: PathBuf,
    pub temporary: PathBuf,
    pub caches: PathBuf,
    /// For files that Jarvis provides.
    pub provided: PathBuf,
}

pub fn job(sandbox: &Sandbox, view: &View, folders: &Folders) -> Result<Job, SandboxError> {
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let inherited = |name: &str| Some((name.to_owned(), sandbox.variables.get(name)?.clone()));
    let mut variables: BTreeMap<_, _> = KEPT.into_iter().filter_map(inherited).collect();
    let (mut set, mut files) =
        (|name: &str, value: String| drop(variables.insert(name.into(), value)), Vec::new());
    set("PATH", std::env::join_paths(&view.search_path).unwrap_or_default().to_string_lossy().into());
    set("HOME", text(&folders.home));
    set("TMPDIR", text(&folders.temporary));
    set("PWD", text(sandbox.folder));
    set("JARVIS_SANDBOX", sandbox.backend.name().into());
    set("GIT_OPTIONAL_LOCKS", "0".into());
    set("NODE_USE_ENV_PROXY", "1".into());
    // The caches are on another mount than the worktree, so no file can be linked from one to the other.
    set("UV_LINK_MODE", "copy".into());
    for (name, usual) in UNDER_HOME {
        let folder = sandbox.variables.get(name).map_or_else(|| sandbox.home.join(usual), PathBuf::from);
        folder.is_dir().then(|| set(name, text(&folder)));
    }
    CACHES.iter().for_each(|(name, folder)| set(name, text(&folders.caches.join(folder))));
    if let Some(bundle) = certificates(sandbox, folders, &mut files)? {
        TRUSTED.iter().for_each(|name| set(name, text(&bundle)));
    }
    if let Some(ignored) = ignored_everywhere(sandbox) {
        let [list, settings] = ["gitignore", "gitconfig"].map(|name| folders.provided.join(name));
        set("GIT_CONFIG_SYSTEM", text(&settings));
        files.extend([(settings, format!("[core]\nexcludesfile = {}\n", list.display())), (list, ignored)]);
    }
    // Written every time, so that a mirror that has left the policy is gone.
    let mut cargo = String::new();
    for (registry, url) in &sandbox.rules.mirrors {
        match registry.as_str() {
            "cargo" => {
                let url = url.trim_start_matches("sparse+").trim_end_matches('/');
                cargo = format!(
                    "[source.crates-io]\nreplace-with = \"mirror\"\n[source.mirror]\nregistry = \"sparse+{url}/\"\n"
                );
            }
            "npm" => ["npm_config_registry", "YARN_NPM_REGISTRY_SERVER"]
                .iter()
                .for_each(|name| set(name, url.clone())),
            "pypi" => ["PIP_INDEX_URL", "UV_DEFAULT_INDEX"].iter().for_each(|name| set(name, url.clone())),
            _ => set("GOPROXY", url.clone()),
        }
    }
    files.push((folders.caches.join("cargo").join("config.toml"), cargo));
    variables.extend(sandbox.rules.variables.iter().filter_map(|name| inherited(name)));
    variables.extend(sandbox.rules.set.iter().cloned());
    Ok(Job {
        command: sandbox.command.into(),
        folder: sandbox.folder.into(),
        variables: variables.into_iter().collect(),
        files,
        local_ports: sandbox
            .rules
            .hosts
            .local_ports()
            .into_iter()
            .map(|(host, port)| (host.into(), port))
            .collect(),
        memory_bytes: None,
        guest: None,
    })
}

/// Returns the user's own list of what git ignores, without which `git clean` would take those files.
fn ignored_everywhere(sandbox: &Sandbox) -> Option<String> {
    let moved = sandbox.variables.get("XDG_CONFIG_HOME").filter(|folder| !folder.is_empty());
    let folder = moved.map_or_else(|| sandbox.home.join(".config"), PathBuf::from).join("git");
    let named = [sandbox.home.join(".gitconfig"), folder.join("config")].iter().find_map(|file| {
        read_text(file, MAX_FILE_BYTES).ok()?.lines().rev().find_map(|line| {
            let (_, path) =
                line.split_once('=').filter(|(key, _)| key.trim().eq_ignore_ascii_case("excludesfile"))?;
            Some(expand(path.trim().trim_matches('"'), sandbox.home, sandbox.home))
        })
    });
    read_text(&named.unwrap_or_else(|| folder.join("ignore")), MAX_FILE_BYTES).ok()
}

/// Returns the file with all that the system, the user's variables and the policy trust.
fn certificates(
    sandbox: &Sandbox,
    folders: &Folders,
    files: &mut Vec<(PathBuf, String)>,
) -> Result<Option<PathBuf>, SandboxError> {
    let system = SYSTEM_BUNDLES.iter().map(PathBuf::from).find(|file| file.is_file());
    let users = TRUSTED
        .iter()
        .filter_map(|name| sandbox.variables.get(*name))
        .filter(|file| Path::new(file).is_file());
    let mut further: BTreeSet<_> =
        users.chain(&sandbox.rules.certificates).map(|file| real(Path::new(file))).collect();
    further.retain(|file| system.as_deref().map(real).as_ref() != Some(file));
    if further.is_empty() {
        return Ok(system);
    }
    let mut bundle = String::new();
    for file in system.iter().chain(&further) {
        let unusable = |cause: String| {
            SandboxError::failed(
                format!("cannot trust {}: {cause}", file.display()),
                "`ca` names files of certificates in PEM form",
            )
        };
        let text = read_text(file, MAX_FILE_BYTES).map_err(|error| unusable(error.to_string()))?;
        // The same file may hold the authority's private key.
        let (begin, end, before) = ("-----BEGIN CERTIFICATE-----", "-----END CERTIFICATE-----", bundle.len());
        let bodies = text.split(begin).skip(1).filter_map(|rest| rest.split_once(end));
        bundle.extend(bodies.map(|(body, _)| format!("{begin}{body}{end}\n")));
        if bundle.len() == before
            && sandbox.rules.certificates.iter().any(|named| real(Path::new(named)) == *file)
        {
            return Err(unusable("it holds no certificate".into()));
        }
    }
    files.push((folders.provided.join("certificates.pem"), bundle));
    Ok(files.last().map(|(file, _)| file.clone()))
}
