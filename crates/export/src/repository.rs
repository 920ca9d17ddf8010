//! A repository's folders, and the text that an earlier export left in them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use ignore::WalkBuilder;
use jarvis_agents::instructions::{Preview, files_below};
use jarvis_model::Problem;
use jarvis_model::marked::{Block, GENERATED, Unclosed, is_generated};
use jarvis_model::prose::line_end;
use jarvis_sys::fs::optional;
use jarvis_sys::git::Git;
use jarvis_sys::path::{real, with_slashes};

use crate::target::COPILOT_FILE;
use crate::{Edit, Target, block};

/// Holds the text that agents are pointed to, where no rule file of the repository has it as it should be read.
pub(crate) const COPIES: &str = ".jarvis/exported";
const MAX_FILE_BYTES: u64 = 4 << 20;
const MAX_DEPTH: usize = 32;

pub struct Repository {
    /// With its symlinks followed.
    pub root: PathBuf,
    /// The folders that every clone has, outermost first: none that is hidden, ignored or another checkout.
    pub folders: BTreeSet<PathBuf>,
    /// The files that hold exported text, by their real paths.
    pub(crate) standing: BTreeMap<PathBuf, Standing>,
    ignored: Vec<PathBuf>,
}

pub(crate) struct Standing {
    pub block: String,
    /// What is left without the export.
    own: Option<String>,
}

/// Exported text for one file.
#[derive(Clone)]
pub(crate) struct Output {
    pub block: String,
    /// The front matter, if the whole file is the export's.
    pub head: Option<String>,
}

impl Repository {
    pub fn survey(root: &Path) -> Result<Self, Problem> {
        let root = real(root);
        let mut walk = WalkBuilder::new(&root);
        // Only `.gitignore` is the same in every clone.
        walk.standard_filters(false)
            .hidden(true)
            .git_ignore(true)
            .require_git(false)
            .max_depth(Some(MAX_DEPTH));
        walk.filter_entry(|entry| {
            entry.file_type().is_some_and(|kind| kind.is_dir())
                && entry.file_name() != "node_modules"
                && !entry.file_name().to_string_lossy().starts_with('.')
                && !entry.path().join(".git").exists()
        });
        let folders = walk.build().flatten().map(ignore::DirEntry::into_path).collect();
        let mut repository = Self { root, folders, standing: BTreeMap::new(), ignored: Vec::new() };
        repository.ignored = repository.ignored_among(repository.instruction_files().iter());
        for target in Target::ALL {
            let in_folder =
                |folder: &PathBuf| Vec::from_iter(target.folder_files().iter().map(|name| folder.join(name)));
            let mut shared: Vec<_> = repository.folders.iter().flat_map(in_folder).collect();
            shared.extend((target == Target::Copilot).then(|| repository.root.join(COPILOT_FILE)));
            for file in shared {
                repository.note_block(&file)?;
            }
            if let Some(folder) = target.rules_folder() {
                repository.note_whole_files(folder.path);
            }
        }
        repository.note_whole_files(COPIES);
        Ok(repository)
    }

    /// Returns a path from the repository's top.
    pub fn name_of(&self, path: &Path) -> String {
        with_slashes(path.strip_prefix(&self.root).unwrap_or(path))
    }

    /// Returns the repository as it would be had nothing been exported.
    pub(crate) fn without_export(&self) -> Preview {
        let edits = self.standing.iter().map(|(file, standing)| (file.clone(), standing.own.clone()));
        let absent = self.ignored.iter().map(|file| (file.clone(), None));
        Preview { root: self.root.clone(), edits: edits.chain(absent).collect() }
    }

    /// Returns those of some files that git ignores, and that no clone therefore has.
    pub(crate) fn ignored_among<'f>(&self, files: impl Iterator<Item = &'f PathBuf>) -> Vec<PathBuf> {
        let inside = files.filter(|file| file.starts_with(&self.root));
        let names: Vec<_> = inside.map(|file| self.name_of(file)).collect();
        Git::new(&self.root).ignored(&names).iter().map(|name| self.root.join(name)).collect()
    }

    /// Returns the files that some target may load by itself, by their real paths.
    fn instruction_files(&self) -> Vec<PathBuf> {
        let per_folder =
            Target::ALL.into_iter().flat_map(Target::folder_files).chain(&["CLAUDE.md", ".claude/CLAUDE.md"]);
        let mut files: Vec<_> =
            per_folder.flat_map(|name| self.folders.iter().map(move |folder| folder.join(name))).collect();
        files.extend(Target::ALL.into_iter().filter_map(Target::top_file).map(|name| self.root.join(name)));
        let rules = Target::ALL.into_iter().filter_map(Target::rules_folder);
        files.extend(rules.flat_map(|folder| files_below(&self.root.join(folder.path))));
        files.iter().filter(|file| file.is_file()).map(|file| real(file)).collect()
    }

    /// Returns the text that a file, given by its real path, has with `output` in it.
    pub(crate) fn text_with(&self, file: &Path, output: Option<&Output>) -> Result<Option<String>, Problem> {
        let old = read(file)?;
        let Some(Output { block, head }) = output else {
            return Ok(self.standing.get(file).map_or(old, |standing| standing.own.clone()));
        };
        let Some(head) = head else {
            let text = block::put(old.as_deref(), block).map_err(|open| unclosed(file, open))?;
            if block::held_by(&text).is_ok_and(|held| held.is_some()) {
                return Ok(Some(text));
            }
            let (line, message) =
                (old.unwrap_or_default().lines().count(), "this file ends inside a code block");
            return Err(Problem::error("unclosed-code", file, line, message, "close it with a line of ```"));
        };
        if old.is_some() && !self.standing.contains_key(file) {
            let message = "the export needs this name, and the file is not one that it wrote";
            return Err(Problem::error("export-taken", file, 1, message, "rename or delete the file"));
        }
        // Git may have checked the file out with other line ends.
        Ok(Some(format!("{head}{GENERATED}\n{block}\n").replace('\n', old.as_deref().map_or("\n", line_end))))
    }

    pub(crate) fn edits_for(&self, outputs: &BTreeMap<PathBuf, Output>) -> Result<Vec<Edit>, Problem> {
        let mut edits = Vec::new();
        for file in outputs.keys().chain(self.standing.keys()).collect::<BTreeSet<_>>() {
            let (before, after) = (read(file)?, self.text_with(file, outputs.get(file))?);
            edits.extend((before != after).then(|| Edit { file: file.clone(), before, after }));
        }
        Ok(edits)
    }

    fn note_block(&mut self, file: &Path) -> Result<(), Problem> {
        // A file that cannot be read is a fault only once something has to go into it.
        let Ok(Some(text)) = read(file) else { return Ok(()) };
        let (file, fault) = (real(file), |open| unclosed(file, open));
        if file.starts_with(&self.root)
            && let Some(block) = block::held_by(&text).map_err(fault)?
        {
            let own = block::take(&text).map_err(fault)?;
            self.standing.entry(file).or_insert(Standing { block, own });
        }
        Ok(())
    }

    /// `jarvis import --slim` marks files as generated too, and those hold no block.
    fn note_whole_files(&mut self, folder: &str) {
        for file in files_below(&self.root.join(folder)).iter().map(|file| real(file)) {
            if file.starts_with(&self.root)
                && let Ok(Some(text)) = read(&file)
                && is_generated(&text)
                && let Ok(Some(block)) = block::held_by(&text)
            {
                self.standing.entry(file).or_insert(Standing { block, own: None });
            }
        }
    }
}

/// Returns a file's exact text, byte-order mark included.
fn read(file: &Path) -> Result<Option<String>, Problem> {
    let fault = |reason: &dyn std::fmt::Display| {
        let message = format!("nothing can be exported into this file: {reason}");
        Problem::error("unreadable", file, 1, message, "make it a UTF-8 text file of at most 4 MB")
    };
    let Some(metadata) = optional(file.metadata()).map_err(|error| fault(&error))? else { return Ok(None) };
    if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
        return Err(fault(&if metadata.is_file() { "it is too large" } else { "it is not a regular file" }));
    }
    std::fs::read_to_string(file).map(Some).map_err(|error| fault(&error))
}

fn unclosed(file: &Path, Unclosed(line): Unclosed) -> Problem {
    let cure = format!("put the line `{}` after the exported text", Block::Export.end());
    Problem::error("unclosed-block", file, line, "the exported block that starts here is never closed", cure)
}
