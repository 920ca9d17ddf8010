//! From a tool call to its effects.

use std::collections::BTreeMap;
use std::path::Path;

use jarvis_model::{AccessKind, Effects, ToolCall};
use jarvis_sys::path::{expand, fold};

use crate::recorder::{Reach, Recorder};
use crate::{disk, limits, other_tool, patch, secrets, shell};

/// Where a call is made.
#[derive(Clone, Copy, Debug)]
pub struct Place<'a> {
    /// The working folder.
    pub folder: &'a Path,
    pub home: &'a Path,
    /// The hook's environment. A variable that is not here has an unknown value.
    pub variables: &'a BTreeMap<String, String>,
}

/// Returns what `call` would read, write, delete, run and send.
pub fn effects(call: &ToolCall, place: &Place) -> Effects {
    let mut recorder = Recorder::default();
    let locate = |text: &str| expand(text, place.folder, place.home);
    match call {
        ToolCall::Shell { command, folder } => {
            let folder = folder.as_deref().map_or_else(|| place.folder.into(), locate);
            shell::follow(command, fold(&folder), place, &mut recorder);
        }
        ToolCall::Read { paths } => paths.iter().for_each(|path| read(&locate(path), &mut recorder)),
        ToolCall::Search { root, globs, names_only } => {
            let root = root.as_deref().map_or_else(|| place.folder.into(), locate);
            search(&root, globs, *names_only, place.home, &mut recorder);
        }
        ToolCall::Delegate { .. } => {}
        ToolCall::Write { path, rewrite } => {
            recorder.by_file_tool();
            recorder.access(AccessKind::Write, &locate(path), Reach::Itself);
            recorder.rewrite(&locate(path), || Some(rewrite.clone()));
        }
        ToolCall::Patch { text } => {
            recorder.by_file_tool();
            for (kind, path) in patch::envelope_targets(text) {
                recorder.access(kind, &locate(path), Reach::Itself);
                recorder.rewrite(&locate(path), || patch::envelope_rewrite(text, path));
            }
        }
        ToolCall::Other { name, input } => other_tool::follow(name, input, place, &mut recorder),
    }
    recorder.finish()
}

/// Some tools that read many files take globs in place of paths.
fn read(path: &Path, recorder: &mut Recorder) {
    recorder.access(AccessKind::Read, path, Reach::Itself);
    if path.to_str().is_some_and(|text| text.len() <= limits::PATH_BYTES && disk::has_wildcard(text))
        && !disk::exists(path)
    {
        let (base, pattern) = disk::split_at_wildcard(path);
        for found in recorder.glob(&base, &pattern.join("/")) {
            recorder.access(AccessKind::Read, &base.join(found), Reach::Itself);
        }
    }
}

fn search(root: &Path, globs: &[String], names_only: bool, home: &Path, recorder: &mut Recorder) {
    let mut including = globs.iter().filter(|glob| !glob.starts_with('!')).peekable();
    if including.peek().is_none() {
        walk(root, names_only, recorder);
    }
    for glob in including {
        // A glob without a slash matches at any depth. Any other stays below its first, fixed names.
        let fixed = match glob.find(['*', '?', '[', '{']) {
            Some(wildcard) => glob[..wildcard].rfind('/').map_or("", |slash| &glob[..=slash]),
            None if glob.contains('/') => glob,
            None => "",
        };
        let folder = expand(fixed, root, home);
        let name = glob.rsplit('/').next().unwrap_or(glob);
        if secrets::is_named_by(name) && !names_only {
            let pattern = if fixed == glob { folder.clone() } else { folder.join(name) };
            read(&pattern, recorder);
        }
        walk(&folder, names_only || name.ends_with(".pub"), recorder);
    }
}

fn walk(folder: &Path, is_blind: bool, recorder: &mut Recorder) {
    if is_blind {
        recorder.look(folder, Reach::Tree)
    } else {
        recorder.access(AccessKind::Read, folder, Reach::Tree)
    }
}
