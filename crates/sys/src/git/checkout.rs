//! Finding a checkout from its files alone, since a hook may not start git.

use std::path::{Path, PathBuf};

use crate::fs::read_text;
use crate::path::real;

const MAX_CONFIG_BYTES: u64 = 16 << 20;

/// One working tree of a git repository.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkout {
    /// The top of this working tree.
    pub root: PathBuf,
    /// The git folder that all of the repository's worktrees share.
    pub common: PathBuf,
}

impl Checkout {
    /// Returns the innermost checkout that holds `path`.
    pub fn holding(path: &Path) -> Option<Self> {
        path.ancestors().find_map(Self::at)
    }

    /// Returns the checkout whose top is exactly `root`.
    pub fn at(root: &Path) -> Option<Self> {
        let dot_git = root.join(".git");
        if dot_git.metadata().ok()?.is_dir() {
            return Some(Self { root: root.into(), common: dot_git });
        }
        let pointer = read_text(&dot_git, MAX_CONFIG_BYTES).ok()?;
        let own = root.join(pointer.strip_prefix("gitdir:")?.trim());
        let common = match read_text(&own.join("commondir"), MAX_CONFIG_BYTES) {
            Ok(relative) => own.join(relative.trim()),
            Err(_) => own,
        };
        Some(Self { root: root.into(), common: real(&common) })
    }

    /// Returns the repository's main working tree. A bare repository and a submodule name none.
    pub fn main(&self) -> Option<&Path> {
        self.common.parent().filter(|_| self.common.ends_with(".git"))
    }

    /// Returns the tops of the repository's working trees that still exist, the main one first.
    pub fn worktrees(&self) -> Vec<PathBuf> {
        let records = std::fs::read_dir(self.common.join("worktrees")).into_iter().flatten().flatten();
        let top = |record: std::fs::DirEntry| {
            let pointer = read_text(&record.path().join("gitdir"), MAX_CONFIG_BYTES).ok()?;
            Some(real(record.path().join(pointer.trim()).parent()?))
        };
        let mut linked: Vec<_> = records.filter_map(top).collect();
        linked.sort();
        let mut tops: Vec<_> = self.main().map(PathBuf::from).into_iter().chain(linked).collect();
        tops.retain(|top| Self::at(top).is_some_and(|found| found.common == self.common));
        if !tops.contains(&self.root) {
            tops.push(self.root.clone());
        }
        tops
    }

    /// Returns the git folder that holds this working tree's own `HEAD`.
    pub fn own_folder(&self) -> PathBuf {
        let pointer = read_text(&self.root.join(".git"), MAX_CONFIG_BYTES).unwrap_or_default();
        pointer
            .strip_prefix("gitdir:")
            .map_or_else(|| self.common.clone(), |own| real(&self.root.join(own.trim())))
    }

    /// Returns the branch of a linked worktree, or the worktree's own name while it is on none.
    pub fn linked_branch(&self) -> Option<String> {
        let own = Some(self.own_folder()).filter(|own| *own != self.common)?;
        let read = |name: &str| read_text(&own.join(name), MAX_CONFIG_BYTES).ok();
        // A rebase leaves the branch for as long as it takes.
        let heads = ["HEAD", "rebase-merge/head-name", "rebase-apply/head-name"].into_iter().filter_map(read);
        let mut branches = heads.filter_map(|head| Some(head.split_once("refs/heads/")?.1.trim().to_owned()));
        // A repository that keeps its references in a table has only a dummy there.
        let branch = branches.find(|branch| branch != ".invalid");
        let name = || Some(format!("worktree {}", own.file_name()?.to_string_lossy()));
        branch.or_else(name)
    }

    /// Returns the remotes' URLs, with `origin` first. They may hold tokens: never show or store one.
    pub fn remote_urls(&self) -> Vec<String> {
        let config = read_text(&self.common.join("config"), MAX_CONFIG_BYTES).unwrap_or_default();
        let mut remotes = Vec::new();
        let mut section = "";
        for line in config.lines().map(str::trim) {
            if line.starts_with('[') {
                section = line;
            } else if let Some((key, url)) = line.split_once('=')
                && section.starts_with("[remote ")
                && key.trim().eq_ignore_ascii_case("url")
            {
                remotes.push((!section.starts_with("[remote \"origin\"]"), url.trim().trim_matches('"')));
            }
        }
        remotes.sort_by_key(|(not_origin, _)| *not_origin);
        remotes.into_iter().map(|(_, url)| url.into()).collect()
    }

    /// Returns a URL without what differs between two clones: scheme, user, token, port and `.git`.
    ///
    /// A path on this machine identifies nothing on another, and gives `None`.
    pub fn remote_identity(url: &str) -> Option<String> {
        let (authority, path) = match url.split_once("://") {
            Some((_, rest)) => rest.split_once('/')?,
            None => url.split_once(':').filter(|(host, _)| host.len() > 1 && !host.contains('/'))?,
        };
        let host = authority.rsplit('@').next()?.split(':').next().filter(|host| !host.is_empty())?;
        let path = path.split(['?', '#']).next()?.trim_matches('/');
        Some(format!("{host}/{}", path.strip_suffix(".git").unwrap_or(path)).to_lowercase())
    }

    /// Returns those of `ids` that are objects of this repository.
    pub fn objects_among<'a>(&self, ids: &[&'a str]) -> Vec<&'a str> {
        super::objects::present(&self.common.join("objects"), ids)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_remote_has_one_identity() {
        for url in [
            "https://example.com/Acme/shop.git",
            "https://user:token@example.com/acme/shop/",
            "git@example.com:acme/shop.git",
            "ssh://git@example.com:2222/acme/shop",
        ] {
            assert_eq!(Checkout::remote_identity(url).as_deref(), Some("example.com/acme/shop"), "{url}");
        }
        for path in ["/srv/shop.git", "../shop", "file:///srv/shop", r"C:\work\shop", "./a:b"] {
            assert_eq!(Checkout::remote_identity(path), None, "{path}");
        }
    }
}
