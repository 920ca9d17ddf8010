//! The record of what an export was made for and with, so that the next needs no options and a check no base.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use jarvis_model::Digest;
use jarvis_sys::path::real;

use crate::repository::{COPIES, Output};
use crate::{Repository, Request, Source, Target, block};

const TARGETS: &str = "For: ";
const SCOPES: &str = "With the scopes: ";
const DIGEST: &str = "Digest: ";

#[derive(Debug, Default)]
pub struct Seal {
    pub targets: BTreeSet<Target>,
    /// The scopes of a base that the export holds.
    pub scopes: Vec<String>,
    /// Of the exported text and the repository's own rules.
    digest: String,
}

impl Seal {
    /// Returns the seal of the export that stands in a repository, or an empty one if none does.
    pub fn of(repository: &Repository) -> Self {
        let block = repository.standing.get(&file(repository)).map_or("", |standing| &standing.block);
        let value = |key: &str| block.lines().find_map(|line| line.strip_prefix(key)).unwrap_or_default();
        let list = |key: &str| value(key).split(',').map(str::trim).filter(|name| !name.is_empty());
        let mut targets: BTreeSet<_> = list(TARGETS).filter_map(Target::from_name).collect();
        if targets.is_empty() && !repository.standing.is_empty() {
            targets = Target::ALL.into();
        }
        Self { targets, scopes: list(SCOPES).map(String::from).collect(), digest: value(DIGEST).into() }
    }

    /// Returns whether neither the exported text nor the repository's own rules have changed since.
    pub fn holds(&self, repository: &Repository, own: &[Source]) -> bool {
        let blocks = repository.standing.iter().map(|(file, standing)| (file, &standing.block));
        let seal = file(repository);
        self.digest == digest(repository, own, blocks.filter(|(file, _)| **file != seal))
    }
}

/// Adds the seal in a file of its own, which no agent loads. An export without options needs none.
pub fn affix(request: &Request, outputs: &mut BTreeMap<PathBuf, Output>) {
    let (repository, file) = (request.repository, file(request.repository));
    let is_plain = request.scopes.is_empty() && request.targets.len() == Target::ALL.len();
    if is_plain || outputs.is_empty() || !file.starts_with(&repository.root) {
        return;
    }
    let targets: Vec<_> = request.targets.iter().map(|target| target.name()).collect();
    let mut lines = vec![format!("{TARGETS}{}", targets.join(", "))];
    if !request.scopes.is_empty() {
        let blocks = outputs.iter().map(|(file, output)| (file, &output.block));
        lines.push(format!("{SCOPES}{}", request.scopes.join(", ")));
        lines.push(format!("{DIGEST}{}", digest(repository, request.own, blocks)));
    }
    outputs.insert(file, Output { block: block::marked(&lines.join("\n")), head: Some(String::new()) });
}

fn file(repository: &Repository) -> PathBuf {
    real(&repository.root.join(COPIES).join("_options.md"))
}

fn digest<'b>(
    repository: &Repository,
    own: &[Source],
    blocks: impl Iterator<Item = (&'b PathBuf, &'b String)>,
) -> String {
    let mut texts = Vec::new();
    for Source { document, .. } in own {
        texts.extend([repository.name_of(&document.file), document.guidance.clone()]);
        texts.extend(document.paths().into_iter().chain(document.topics()));
        texts.extend(document.description().map(String::from));
        texts.extend(document.rules.iter().map(jarvis_knowledge::Rule::text));
    }
    for (file, block) in blocks {
        texts.push(repository.name_of(file));
        texts.extend(block.lines().map(String::from));
    }
    Digest::of(texts).short().into()
}
