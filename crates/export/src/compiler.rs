//! The export as planned so far, and what each target would load with it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use jarvis_agents::instructions::{LossKind, Preview, files_below};
use jarvis_model::{Problem, front_matter};
use jarvis_sys::path::real;

use crate::known::Known;
use crate::part::{Part, joined};
use crate::repository::{COPIES, Output};
use crate::target::AGENTS_FILE;
use crate::{Repository, Target, block};

const POINTERS_LEAD: &str = "## More rules\n\nBefore such work, read the file, unless you have been given all its text. \
                             Paths start at the repository's top.";

pub struct Compiler<'a> {
    pub repository: &'a Repository,
    pub parts: &'a [Part],
    pub targets: &'a BTreeSet<Target>,
    pub preview: Preview,
    pub problems: Vec<Problem>,
    /// By real path.
    pub outputs: BTreeMap<PathBuf, Output>,
    /// The files that each target's rules folder holds without the export.
    rule_files: BTreeMap<Target, Vec<RuleFile>>,
    /// The files that were written for each target.
    written: BTreeMap<Target, BTreeSet<PathBuf>>,
}

struct RuleFile {
    real: PathBuf,
    text: String,
    patterns: Vec<String>,
    /// Whether an editor always loads it.
    is_general: bool,
}

impl<'a> Compiler<'a> {
    pub fn new(repository: &'a Repository, parts: &'a [Part], targets: &'a BTreeSet<Target>) -> Self {
        let preview = repository.without_export();
        let rule_files =
            Target::ALL.into_iter().map(|target| (target, rule_files(&preview, target))).collect();
        let (problems, outputs, written) = Default::default();
        Self { repository, parts, targets, preview, problems, outputs, rule_files, written }
    }

    /// Plans `body` as a file's block, or with a `head` as all of it. An empty one plans nothing there.
    pub fn put(
        &mut self,
        target: Target,
        file: &Path,
        head: Option<String>,
        body: &str,
    ) -> Result<(), Problem> {
        let path = real(file);
        let output = (!body.is_empty()).then(|| Output { block: block::marked(body), head });
        if output.is_none() && !self.outputs.contains_key(&path) {
            return Ok(());
        }
        if !path.starts_with(&self.repository.root) {
            let message = "this leads outside the repository, so nothing is exported into it";
            let cure = format!("replace the link, or leave {} out with --agent", target.title());
            return Err(Problem::error("outside-link", file, 1, message, cure));
        }
        self.preview.edits.insert(path.clone(), self.repository.text_with(&path, output.as_ref())?);
        self.written.entry(target).or_default().insert(path.clone());
        match output {
            Some(output) => self.outputs.insert(path, output),
            None => self.outputs.remove(&path),
        };
        Ok(())
    }

    /// Returns all that some targets, taken together, have loaded when they work in a folder.
    pub fn known(&self, targets: &[Target], folder: &Path) -> Known {
        let mut known = Known::default();
        for (file, text, is_whole) in targets.iter().flat_map(|&target| self.loaded(target, folder)) {
            if !known.files.contains(&file) {
                known.learn(&text);
                known.files.extend(is_whole.then_some(file));
            }
        }
        known
    }

    /// Returns `known` with the rule files that those targets load for a part's paths, if there are any.
    pub fn known_for(&self, targets: &[Target], part: &Part, known: &Known) -> Option<Known> {
        let original = part.original(self.repository);
        let given = part.document.paths();
        let applies = |file: &&RuleFile| {
            let covers = |patterns: &[String]| {
                !patterns.is_empty() && patterns.iter().all(|own| file.patterns.contains(own))
            };
            Some(&file.real) == original.as_ref() || covers(&given) || covers(&part.reach.globs)
        };
        let mut files = targets.iter().flat_map(|target| &self.rule_files[target]).filter(applies).peekable();
        let mut known = files.peek().map(|_| known.clone())?;
        for file in files {
            known.learn(&file.text);
            known.files.insert(file.real.clone());
        }
        Some(known)
    }

    /// Returns the real path and text of each file that a target loads in a folder, and whether that is all of it.
    pub fn loaded(&self, target: Target, folder: &Path) -> Vec<(PathBuf, String, bool)> {
        if let Some(agent) = target.agent() {
            let loaded = self.preview.working_in(agent, folder);
            let is_cut = |file: &Path| {
                loaded.losses.iter().any(|loss| loss.kind == LossKind::Cut && loss.file == file)
            };
            return loaded
                .files
                .iter()
                .map(|file| (file.real.clone(), file.text.clone(), !is_cut(&file.path)))
                .collect();
        }
        let root = &self.repository.root;
        let shared = folder
            .ancestors()
            .take_while(|above| above.starts_with(root))
            .map(|above| above.join(AGENTS_FILE));
        let files = shared.chain(target.top_file().map(|name| root.join(name)));
        let files = files.filter_map(|file| Some((real(&file), self.preview.text(&file)?, true)));
        let general = self.rule_files[&target].iter().filter(|file| file.is_general);
        files.chain(general.map(|file| (file.real.clone(), file.text.clone(), true))).collect()
    }

    pub fn files_read_by(&self, target: Target) -> BTreeSet<PathBuf> {
        let folders: BTreeSet<_> =
            self.parts.iter().flat_map(|part| &part.reach.folders).chain([&self.repository.root]).collect();
        let loaded =
            folders.into_iter().flat_map(|folder| self.loaded(target, folder)).map(|(file, ..)| file);
        let written = self.written.get(&target).into_iter().flatten().cloned();
        loaded.chain(written).filter(|file| self.outputs.contains_key(file)).collect()
    }

    /// Returns the section that sends an agent to some parts, or nothing.
    pub fn pointers<'p>(&self, parts: impl Iterator<Item = &'p Part>) -> String {
        pointer_section(&parts.map(|part| part.pointer(self.repository)).collect::<Vec<_>>())
    }

    /// Adds the copies that pointers lead to, and returns all outputs and problems.
    pub fn finish(mut self) -> Result<(BTreeMap<PathBuf, Output>, Vec<Problem>), Problem> {
        let copies = self.repository.root.join(COPIES);
        for part in self.parts.iter().filter(|part| part.address.starts_with(&copies)) {
            let name = format!("`{}`", self.repository.name_of(&part.address));
            let pointing = |(_, files): &(&Target, &BTreeSet<PathBuf>)| {
                files
                    .iter()
                    .filter_map(|file| self.outputs.get(file))
                    .any(|output| output.block.contains(&name))
            };
            if let Some((&target, _)) = self.written.iter().find(pointing) {
                self.put(target, &part.address, Some(String::new()), &joined(&part.pieces))?;
            }
        }
        Ok((self.outputs, self.problems))
    }
}

pub fn pointer_section(lines: &[String]) -> String {
    if lines.is_empty() { String::new() } else { format!("{POINTERS_LEAD}\n\n{}", lines.join("\n")) }
}

/// Joins texts with dividers, so that one's opening does not read as part of another's last rule.
pub fn sections(texts: impl Iterator<Item = String>) -> String {
    texts.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n---\n\n")
}

fn rule_files(preview: &Preview, target: Target) -> Vec<RuleFile> {
    let Some(folder) = target.rules_folder() else { return Vec::new() };
    let read = |file: PathBuf| {
        let text = preview.text(&file).filter(|_| file.to_string_lossy().ends_with(folder.ending))?;
        let (entries, body) = front_matter::split(&file, &text).unwrap_or_default();
        let texts = |key: &str| {
            let entry = entries.iter().find(|entry| entry.key == key);
            entry.and_then(|entry| front_matter::texts(&entry.value).ok()).unwrap_or_default()
        };
        let patterns = texts(folder.key);
        let is_general = texts("alwaysapply") == ["true"]
            || patterns.iter().any(|pattern| ["**", "**/*"].contains(&pattern.as_str()));
        Some(RuleFile { real: real(&file), text: text[body..].into(), patterns, is_general })
    };
    files_below(&preview.root.join(folder.path)).into_iter().filter_map(read).collect()
}
