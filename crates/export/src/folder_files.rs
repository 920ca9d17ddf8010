//! Blocks for Codex and Gemini CLI, which load one file a folder and know no patterns.
//!
//! Text for whole folders goes into those folders. The block at the top points to all that is not for everywhere.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use jarvis_agents::instructions::{CODEX_CAP, Loss, LossKind, Preview};
use jarvis_model::{Agent, Problem};
use jarvis_sys::path::real;

use crate::compiler::{Compiler, pointer_section, sections};
use crate::known::Known;
use crate::part::{Part, Piece, joined};
use crate::repository::COPIES;
use crate::target::AGENTS_FILE;
use crate::{Target, block};

/// A part's name has no underscore, so this is no part's copy.
const POINTER_LIST: &str = "_index.md";

/// The block of one folder.
struct Sheet<'a> {
    folder: &'a Path,
    file: PathBuf,
    texts: Vec<(&'a Part, Vec<Piece>)>,
    pointers: Vec<&'a Part>,
}

pub fn compile(compiler: &mut Compiler, target: Target) -> Result<(), Problem> {
    let (root, parts) = (&compiler.repository.root, compiler.parts);
    let folders: BTreeSet<_> = parts.iter().flat_map(|part| &part.reach.folders).chain([root]).collect();
    let (mut sheets, mut files) = (Vec::new(), HashSet::new());
    for folder in folders {
        let names = target.folder_files();
        let present =
            names.iter().map(|name| folder.join(name)).find(|file| compiler.preview.text(file).is_some());
        let file = present.unwrap_or_else(|| folder.join(names[names.len() - 1]));
        // Through a link to another folder, text would reach more than it is for. The top points to it anyway.
        let is_in_place = folder == root || real(&file).starts_with(folder);
        if is_in_place && files.insert(real(&file)) && !compiler.outputs.contains_key(&real(&file)) {
            let sheet = Sheet::fill(compiler, target, folder, file);
            sheet.put(compiler, target)?;
            sheets.push(sheet);
        }
    }
    if target == Target::Codex { keep_under_cap(compiler, &mut sheets) } else { Ok(()) }
}

impl<'a> Sheet<'a> {
    fn fill(compiler: &mut Compiler<'a>, target: Target, folder: &'a Path, file: PathBuf) -> Self {
        let (repository, readers) = (compiler.repository, readers(compiler, target, folder, &file));
        let (mut own, mut shared) = (compiler.known(&[target], folder), compiler.known(&readers, folder));
        let mut sheet = Self { folder, file, texts: Vec::new(), pointers: Vec::new() };
        let (here, elsewhere): (Vec<_>, Vec<_>) =
            compiler.parts.iter().partition(|part| part.reach.folders.iter().any(|own| own == folder));
        let mut unplaced = Vec::new();
        for part in here {
            let news = own.news(repository, part);
            let routed = compiler.known_for(&readers, part, &shared);
            if news == routed.as_ref().unwrap_or(&shared).news(repository, part) {
                [&mut own, &mut shared].into_iter().for_each(|known| known.learn(&joined(&news)));
                sheet.texts.push((part, news));
            } else {
                // Another reader of this file has some of it from its own.
                unplaced.push(part);
            }
        }
        if folder == repository.root {
            let is_needed = |part: &&Part| {
                !own.points_to(repository, &part.address) && is_news(compiler, target, part, &own)
            };
            sheet.pointers = unplaced.into_iter().chain(elsewhere).filter(is_needed).collect();
        }
        sheet
    }

    fn put(&self, compiler: &mut Compiler, target: Target) -> Result<(), Problem> {
        let texts = self.texts.iter().map(|(_, pieces)| joined(pieces));
        let mut body = sections(texts.chain([compiler.pointers(self.pointers.iter().copied())]));
        // Some editors read both files, and would get a copy twice.
        let shared = compiler.preview.text(&self.folder.join(AGENTS_FILE)).unwrap_or_default();
        if target == Target::Gemini && shared.replace("\r\n", "\n").trim() == block::marked(&body) {
            body = format!("@./{AGENTS_FILE}");
        }
        compiler.put(target, &self.file, None, &body)
    }

    fn bytes(&self) -> usize {
        self.texts.iter().flat_map(|(_, pieces)| pieces).map(|piece| piece.text.len()).sum()
    }

    /// Leaves out the end of the longest text, and returns how many bytes that was.
    fn shorten(&mut self, is_top: bool) -> usize {
        let size = |pieces: &[Piece]| pieces.iter().map(|piece| piece.text.len()).sum::<usize>();
        let Some((part, pieces)) = self.texts.iter_mut().max_by_key(|(_, pieces)| size(pieces)) else {
            return 0;
        };
        if is_top && self.pointers.iter().all(|known| known.name != part.name) {
            self.pointers.insert(0, part);
        }
        pieces.pop().map_or(0, |piece| piece.text.len())
    }
}

/// Returns the targets that would load a file, once it holds something.
fn readers(compiler: &mut Compiler, owner: Target, folder: &Path, file: &Path) -> Vec<Target> {
    let (path, text) = (real(file), compiler.preview.text(file).unwrap_or_default());
    let earlier = compiler.preview.edits.insert(path.clone(), Some(text + "\n\ntext"));
    let reads = |target: &Target| {
        (target.agent().is_some() || compiler.targets.contains(target))
            && compiler.loaded(*target, folder).iter().any(|(loaded, ..)| *loaded == path)
    };
    let readers = Target::ALL.into_iter().filter(|target| *target == owner || reads(target)).collect();
    match earlier {
        Some(edit) => compiler.preview.edits.insert(path, edit),
        None => compiler.preview.edits.remove(&path),
    };
    readers
}

/// Returns whether a target lacks some of a part, both at the top and in a folder that the part is for.
fn is_news(compiler: &Compiler, target: Target, part: &Part, at_top: &Known) -> bool {
    let lacks = |known: &Known| !known.news(compiler.repository, part).is_empty();
    let folders = &part.reach.folders;
    lacks(at_top)
        && (folders.is_empty() || folders.iter().any(|folder| lacks(&compiler.known(&[target], folder))))
}

/// Takes text out until no chain that holds a block is cut. The top block's pointers still lead to it.
fn keep_under_cap(compiler: &mut Compiler, sheets: &mut [Sheet]) -> Result<(), Problem> {
    let (repository, target) = (compiler.repository, Target::Codex);
    let has_file = |folder: &&PathBuf| {
        target.folder_files().iter().any(|name| compiler.preview.text(&folder.join(name)).is_some())
    };
    let ends: Vec<_> = repository.folders.iter().filter(has_file).collect();
    let mut shortened = BTreeSet::new();
    for end in &ends {
        let mut chain: Vec<_> = sheets.iter_mut().filter(|sheet| end.starts_with(sheet.folder)).collect();
        while let Some((_, mut excess)) =
            cut(&compiler.preview, end).filter(|_| chain.iter().any(|sheet| sheet.bytes() > 0))
        {
            while let Some(sheet) = chain
                .iter_mut()
                .filter(|sheet| excess > 0 && sheet.bytes() > 0)
                .max_by_key(|sheet| sheet.bytes())
            {
                excess = excess.saturating_sub(sheet.shorten(sheet.folder == repository.root));
                shortened.insert(sheet.file.clone());
            }
            chain.iter().try_for_each(|sheet| sheet.put(compiler, target))?;
        }
    }
    let first_cut =
        |compiler: &Compiler| ends.iter().find_map(|end| cut(&compiler.preview, end)).map(|(loss, _)| loss);
    if let Some(top) = sheets.first().filter(|top| !top.pointers.is_empty() && first_cut(compiler).is_some())
    {
        let list = repository.root.join(COPIES).join(POINTER_LIST);
        compiler.put(target, &list, Some(String::new()), &compiler.pointers(top.pointers.iter().copied()))?;
        let line = format!("- For any work: `{}`", repository.name_of(&list));
        compiler.put(target, &top.file, None, &pointer_section(&[line]))?;
        shortened.insert(top.file.clone());
        // A chain that the user's own files have cut already is no reason to leave every other without the rules.
        let before = repository.without_export();
        let was_whole = |end: &Path| end == repository.root || cut(&before, end).is_none();
        let mut newly_cut =
            ends.iter().filter(|end| was_whole(end)).filter_map(|end| cut(&compiler.preview, end));
        if let Some((loss, _)) = newly_cut.next() {
            [&list, &top.file].into_iter().try_for_each(|file| compiler.put(target, file, None, ""))?;
            let message = format!(
                "with the files above it, this leaves no room in Codex's {CODEX_CAP} bytes, so Codex gets no block at the top"
            );
            let cure = "shorten these files, as `jarvis import --slim` does, or leave Codex out with --agent";
            compiler.problems.push(Problem::error("codex-cap", &loss.file, 1, message, cure));
            return Ok(());
        }
    }
    for file in shortened {
        let message = format!("not all fits Codex's {CODEX_CAP} bytes, so Codex is pointed to the rest");
        let cure = "give rules `paths` or `topics`, so that less applies in one place";
        compiler.problems.push(Problem::warning("codex-cap", &file, 1, message, cure));
    }
    Ok(())
}

/// Returns where Codex cuts when it is started in a folder, and how many bytes it loses.
fn cut(preview: &Preview, folder: &Path) -> Option<(Loss, usize)> {
    let mut losses = preview.working_in(Agent::Codex, folder).losses;
    losses.retain(|loss| loss.kind == LossKind::Cut);
    let bytes = losses.iter().map(|loss| loss.bytes).sum();
    losses.into_iter().next().map(|first| (first, bytes))
}
