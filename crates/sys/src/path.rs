//! Turning paths as people write them into paths that can be compared.

use std::path::{Component, Path, PathBuf};

/// The kernel gives up on a chain of symlinks at about this length too.
const MAX_SYMLINKS: usize = 40;

/// Returns `text` as an absolute path: `~` is `home`, and a relative path starts at `folder`.
pub fn expand(text: &str, folder: &Path, home: &Path) -> PathBuf {
    match text.strip_prefix('~') {
        Some("") => home.into(),
        Some(rest) if rest.starts_with(std::path::is_separator) => {
            home.join(rest.trim_start_matches(std::path::is_separator))
        }
        _ => folder.join(text),
    }
}

/// Returns `path` with `.` and `..` folded, without looking at the disk.
pub fn fold(path: &Path) -> PathBuf {
    let mut folded = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(folded.pop()),
            other => folded.push(other),
        }
    }
    folded
}

/// Returns where an absolute path leads, following symlinks as far as the path exists.
///
/// A dangling symlink is followed too, because a write through it creates its target.
pub fn real(path: &Path) -> PathBuf {
    dunce::canonicalize(path).unwrap_or_else(|_| {
        let mut links_left = MAX_SYMLINKS;
        let walked = walk(PathBuf::new(), path, &mut links_left);
        // Only the system knows the true letter case and short names of the part that exists.
        let spelled = walked.ancestors().find_map(|existing| {
            let (existing, rest) = (dunce::canonicalize(existing).ok()?, walked.strip_prefix(existing).ok()?);
            Some(existing.components().chain(rest.components()).collect())
        });
        spelled.unwrap_or(walked)
    })
}

fn walk(mut reached: PathBuf, rest: &Path, links_left: &mut usize) -> PathBuf {
    for component in rest.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(reached.pop()),
            Component::Prefix(_) | Component::RootDir => reached.push(component),
            Component::Normal(name) => {
                reached.push(name);
                if *links_left > 0
                    && let Ok(target) = std::fs::read_link(&reached)
                {
                    *links_left -= 1;
                    reached.pop();
                    reached = walk(reached, &target, links_left);
                }
            }
        }
    }
    reached
}

/// Returns a relative path with `/` between its parts on every system.
pub fn with_slashes(path: &Path) -> String {
    let names = path.components().filter_map(|component| match component {
        Component::Normal(name) => Some(name.to_string_lossy()),
        _ => None,
    });
    names.collect::<Vec<_>>().join("/")
}

/// Returns the path that another program printed.
pub fn of_bytes(bytes: &[u8]) -> PathBuf {
    #[cfg(unix)]
    return <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes).into();
    #[cfg(not(unix))]
    String::from_utf8_lossy(bytes).into_owned().into()
}

/// Returns `path` for people to read, with `~` for the home folder.
pub fn abbreviate(path: &Path, home: &Path) -> String {
    match path.strip_prefix(home) {
        Ok(rest) if rest.as_os_str().is_empty() => "~".into(),
        Ok(rest) => format!("~/{}", with_slashes(rest)),
        Err(_) => path.display().to_string(),
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn real_follows_links_into_paths_that_do_not_exist() {
        let folder = tempfile::tempdir().unwrap();
        let root = real(folder.path());
        std::fs::create_dir_all(root.join("a/b")).unwrap();
        symlink("a/b", root.join("link")).unwrap();
        symlink("a/missing", root.join("dangling")).unwrap();
        symlink("loop", root.join("loop")).unwrap();
        assert_eq!(real(&root.join("link/new/file")), root.join("a/b/new/file"));
        assert_eq!(real(&root.join("link/../new")), root.join("a/new"));
        assert_eq!(real(&root.join("new/../link/file")), root.join("a/b/file"));
        assert_eq!(real(&root.join("dangling")), root.join("a/missing"));
        assert_eq!(real(&root.join("loop/x")), root.join("loop/x"));
    }

    #[test]
    fn only_a_leading_tilde_is_home() {
        let expanded = |text| expand(text, Path::new("/work"), Path::new("/home/a"));
        assert_eq!(
            ["~", "~/x", "~x", "x/~", "/x"].map(expanded),
            ["/home/a", "/home/a/x", "/work/~x", "/work/x/~", "/x"].map(PathBuf::from)
        );
    }
}
