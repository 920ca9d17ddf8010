//! Telling paths from other words where no role says which is which.

use std::path::{Path, PathBuf};

use jarvis_sys::path::expand;

use super::Argument;
use crate::other_tool::file_url;
use crate::{disk, limits};

/// Returns the paths that `argument` seems to name, alone or as in `key=path`, `@path` and `path:more`.
pub fn paths(argument: &Argument, folder: Option<&Path>, home: &Path) -> Vec<PathBuf> {
    let text = argument.text.as_str();
    if text.len() > limits::PATH_BYTES || text.contains('\n') {
        return Vec::new();
    }
    if let Some(scheme) = text.find("://") {
        let start = text[..scheme].rfind('=').map_or(0, |equals| equals + 1);
        return file_url(&text[start..]).map(|path| home.join(path)).into_iter().collect();
    }
    if text.contains(' ') {
        let path = argument.path(folder);
        let names_file =
            |path: &PathBuf| disk::exists(path) || (Path::new(text).has_root() && path.extension().is_some());
        return path.filter(names_file).into_iter().collect();
    }
    let separators = ['=', ',', if cfg!(windows) { ';' } else { ':' }];
    if !text.contains(separators) || argument.path(folder).is_some_and(|path| disk::exists(&path)) {
        return plain(argument, folder, home).into_iter().collect();
    }
    let mut start = 0;
    let pieces = text.split(separators).filter_map(|piece| {
        let known =
            argument.known.map(|known| known.saturating_sub(start)).filter(|known| *known < piece.len());
        start += piece.len() + 1;
        // Words such as `test:unit` are too common for a piece to count merely by existing.
        let is_file_like = piece.contains(['/', '.']);
        is_file_like
            .then(|| plain(&Argument { text: piece.into(), known, origin: argument.origin }, folder, home))
            .flatten()
    });
    pieces.collect()
}

fn plain(argument: &Argument, folder: Option<&Path>, home: &Path) -> Option<PathBuf> {
    let argument = argument.after(usize::from(argument.text.starts_with('@')));
    let text = argument.text.as_str();
    if text.starts_with("~/") {
        return Some(expand(text, home, home));
    }
    let path = argument.path(folder)?;
    let is_path = match text.split_once('/') {
        Some(("" | "." | "..", _)) => true,
        Some((first, _)) => {
            let extension = path.extension().and_then(|extension| extension.to_str());
            extension.is_some_and(|extension| extension.bytes().all(|byte| byte.is_ascii_alphabetic()))
                || disk::exists(&folder.unwrap_or(home).join(first))
                || Path::new(text).is_absolute()
        }
        None => disk::exists(&path),
    };
    is_path.then_some(path)
}

/// Returns the file in a value such as `@file`, `name=@file` or `name=<file;type=text/plain`.
pub fn upload(argument: &Argument) -> Option<Argument> {
    let marker = argument.text.find(['@', '<'])?;
    let name = &argument.text[..marker];
    if name.trim_end_matches('=').contains(['=', ' ', '"']) {
        return None;
    }
    let mut file = argument.after(marker + 1);
    file.text.truncate(file.text.find(';').unwrap_or(file.text.len()));
    Some(file)
}

/// Returns whether `text` is an address such as `host:path`. One letter before the colon is a drive.
pub fn is_remote(text: &str) -> bool {
    text.split_once(':').is_some_and(|(host, _)| !host.contains('/') && (host.len() > 1 || !cfg!(windows)))
}

/// Returns the host in an address such as `https://host/path` or `user@host:path`.
pub fn host(text: &str) -> Option<&str> {
    let rest = text.split_once("://").map_or(text, |(_, rest)| rest);
    let authority = rest.split(['/', '?', '#']).next()?;
    let host = authority.rsplit('@').next()?.split(':').next()?;
    let is_name = host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte));
    (is_name && (1..256).contains(&host.len())).then_some(host)
}

pub fn is_web_address(text: &str) -> bool {
    text.starts_with("https://") || text.starts_with("http://")
}

/// Returns the name under which a download or a clone is saved.
pub fn saved_name(address: &str) -> &str {
    let address = address.split_once("://").map_or(address, |(_, rest)| rest);
    let path = address.split(['?', '#']).next().and_then(|address| address.split_once('/'));
    let name = path.and_then(|(_, path)| path.split('/').rfind(|name| !name.is_empty()));
    name.map_or("index.html", |name| name.trim_end_matches(".git"))
}

/// Returns the strings in `code` that hold a path and nothing else, or that it opens.
pub fn quoted_paths(code: &str) -> impl Iterator<Item = &str> {
    const OPENERS: [&str; 6] =
        ["open(", "Path(", "read(", "readFile(", "readFileSync(", "file_get_contents("];
    let pieces = code.split(['"', '\'', '`']);
    let paths = pieces.clone().zip(pieces.skip(1)).filter(|(before, text)| {
        text.len() > 1
            && (text.contains('/') || OPENERS.iter().any(|opener| before.ends_with(opener)))
            && !text.contains([' ', '\n', '(', ')', ',', ';', '\\'])
    });
    paths.map(|(_, text)| text)
}
