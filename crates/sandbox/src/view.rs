//! Which of the host's files a sandbox sees, and how. Whatever is not named here does not exist for it.

mod git_settings;
mod masks;
mod repository;
mod survey;
mod tokens;
mod toolchains;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use jarvis_sys::git::Checkout;
use jarvis_sys::path::real;
pub use toolchains::search_path;

use crate::{Sandbox, SandboxError};

/// Each costs a mount and an open file.
const MAX_SHIELDED: usize = 800;
const SYSTEM: [&str; 8] = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store"];
/// The rest of `/etc` may hold keys and tokens, which root could read.
const SETTINGS: [&str; 21] = [
    "alternatives",
    "ld.so.cache",
    "ld.so.conf",
    "ld.so.conf.d",
    "passwd",
    "group",
    "nsswitch.conf",
    "hosts",
    "localtime",
    "os-release",
    "services",
    "protocols",
    "mime.types",
    "fonts",
    "ssl/certs",
    "ssl/cert.pem",
    "ssl/openssl.cnf",
    "pki/tls/certs",
    "pki/ca-trust",
    "ca-certificates/extracted",
    "crypto-policies",
];
/// Debian links a runtime's own files into `/etc`, under its version.
const SETTINGS_OF_RUNTIMES: [&str; 2] = ["java-", "python3"];

pub struct View {
    pub worktree: PathBuf,
    /// The git folder that all worktrees share.
    pub repository: Option<PathBuf>,
    /// In this order a folder comes before what is in it, and so can be covered by that.
    pub places: BTreeMap<PathBuf, Access>,
    /// Read-only folders whose entries are all among the places, so that a back end can put them together anew.
    pub itemised: BTreeSet<PathBuf>,
    /// Where its programs are.
    pub search_path: Vec<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Access {
    /// A link to this.
    Link(PathBuf),
    ReadOnly,
    Writable,
    /// An empty folder stands in its place.
    Hidden,
    /// This text stands in its place.
    Masked(Mask),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Mask {
    pub text: String,
    /// Whether the original is known to hold a secret, and is not masked only to be safe.
    pub is_needed: bool,
}

/// Returns what a command in `folder` may write: its checkout, or outside any, the folder itself.
pub fn worktree_of(folder: &Path, home: &Path) -> PathBuf {
    let checkout = Checkout::holding(folder).filter(|checkout| !real(home).starts_with(&checkout.root));
    checkout.map_or_else(|| folder.into(), |checkout| checkout.root)
}

/// Returns what of a file or folder may leave this machine, if not all of it: its text without secrets, or nothing.
pub fn stand_in(path: &Path, is_folder: bool, home: &Path) -> Option<String> {
    if survey::is_wholly_secret(path, is_folder, home) {
        return Some(String::new());
    }
    (!is_folder).then(|| masks::of_file(path)).flatten().map(|mask| mask.text)
}

impl View {
    pub fn of(sandbox: &Sandbox) -> Result<Self, SandboxError> {
        let worktree = match sandbox.worktrees {
            [] => worktree_of(sandbox.folder, sandbox.home),
            [only] => only.clone(),
            [first, ..] => first.parent().unwrap_or(first).into(),
        };
        let is_system = |top: &&str| Path::new(top).starts_with(&worktree);
        if real(sandbox.home).starts_with(&worktree)
            || SYSTEM.iter().chain(&["/etc", "/tmp", "/var", "/run"]).any(is_system)
        {
            let message =
                format!("a sandbox here would leave all of {} open to its command", worktree.display());
            return Err(SandboxError::failed(message, "change to a project's folder"));
        }
        if sandbox.is_withheld(sandbox.folder) {
            let message = format!("{} is private, or Jarvis's own", sandbox.folder.display());
            return Err(SandboxError::failed(message, "change to a project's folder"));
        }
        let search_path = search_path(sandbox.variables, &worktree);
        let mut view = Self {
            worktree,
            repository: None,
            places: BTreeMap::new(),
            itemised: BTreeSet::new(),
            search_path,
        };
        view.add_system();
        for folder in toolchains::find(sandbox, &view) {
            view.show(&folder, sandbox);
        }
        for file in &sandbox.rules.files {
            view.show(Path::new(file), sandbox);
        }
        let outside: Vec<_> = view
            .places
            .iter()
            .filter(|(_, access)| **access == Access::ReadOnly)
            .map(|(top, _)| top.clone())
            .collect();
        let access = if sandbox.is_read_only { Access::ReadOnly } else { Access::Writable };
        view.places.insert(view.worktree.clone(), access);
        let own = [view.worktree.clone()];
        for top in if sandbox.worktrees.is_empty() { &own } else { sandbox.worktrees } {
            repository::add(&mut view, top, sandbox)?;
        }
        survey::worktree(&mut view, sandbox);
        survey::outside(&mut view, &outside, sandbox);
        if let Some(lent) = sandbox.lent.filter(|lent| !lent.starts_with(&view.worktree)) {
            view.places.insert(lent.into(), Access::ReadOnly);
        }
        view.pin();
        if view.places.len() > MAX_SHIELDED {
            let message =
                format!("more than {MAX_SHIELDED} places would have to be masked or made read-only");
            return Err(SandboxError::failed(
                message,
                "make the folder that holds them private or read-only as a whole",
            ));
        }
        Ok(view)
    }

    /// Returns the files and folders of the worktree that cannot be read as they are.
    pub fn masked(&self) -> Vec<PathBuf> {
        let is_masked =
            |access: &Access| matches!(access, Access::Hidden | Access::Masked(Mask { is_needed: true, .. }));
        let masked = self.places.iter().filter(|(_, access)| is_masked(access));
        masked.filter_map(|(path, _)| Some(path.strip_prefix(&self.worktree).ok()?.into())).collect()
    }

    /// Returns what the nearest place at or above a path allows.
    pub fn access(&self, path: &Path) -> Option<&Access> {
        path.ancestors().find_map(|above| self.places.get(above))
    }

    fn add_system(&mut self) {
        let versioned = std::fs::read_dir("/etc").into_iter().flatten().flatten().filter(|entry| {
            SETTINGS_OF_RUNTIMES
                .iter()
                .any(|start| entry.file_name().as_encoded_bytes().starts_with(start.as_bytes()))
        });
        for top in SYSTEM.map(PathBuf::from).into_iter().filter(|top| top.exists()) {
            let access = top.read_link().map_or(Access::ReadOnly, Access::Link);
            self.places.insert(top, access);
        }
        let settings = SETTINGS.iter().map(|name| Path::new("/etc").join(name)).filter(|path| path.exists());
        self.places
            .extend(settings.chain(versioned.map(|entry| entry.path())).map(|path| (path, Access::ReadOnly)));
    }

    /// Makes a place outside the worktree readable, under its own name and the one that it leads to.
    ///
    /// A link in the worktree is never followed, since a command may have made it.
    fn show(&mut self, path: &Path, sandbox: &Sandbox) {
        let target = real(path);
        let is_near = |path: &Path| path.starts_with(&self.worktree);
        if is_near(path) || is_near(&target) || !target.exists() || sandbox.is_withheld(&target) {
            return;
        }
        if self.access(&target).is_none() {
            self.places.retain(|inner, _| !inner.starts_with(&target));
            self.places.insert(target.clone(), Access::ReadOnly);
        }
        if self.access(path).is_none() {
            self.places.retain(|inner, _| !inner.starts_with(path));
            self.places.insert(path.into(), Access::Link(target));
        }
    }

    /// Keeps the folders above each shielded place from being renamed, which would lay it bare for the next command.
    fn pin(&mut self) {
        let above = self
            .places
            .keys()
            .filter(|path| path.starts_with(&self.worktree))
            .flat_map(|path| path.ancestors().skip(1));
        let loose: Vec<_> = above
            .filter(|folder| self.access(folder) == Some(&Access::Writable))
            .map(PathBuf::from)
            .collect();
        self.places.extend(loose.into_iter().map(|folder| (folder, Access::Writable)));
    }
}

impl Sandbox<'_> {
    fn is_withheld(&self, path: &Path) -> bool {
        self.hidden.iter().any(|hidden| path.starts_with(hidden)) || self.policy.is_private(path)
    }

    /// Returns whether the policy names a file as one that the command needs.
    fn is_named(&self, path: &Path) -> bool {
        self.rules.files.iter().any(|named| path.starts_with(named))
    }
}
