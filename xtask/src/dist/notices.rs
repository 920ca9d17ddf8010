//! The notices that others' licences ask for, gathered from the crates that the binary is built from.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jarvis_sys::fs;
use serde_json::Value;

use super::{NAME, Target};

const OPENING: &str = include_str!("notices.txt");
/// A file or folder at a crate's top holds terms if its name has one of these.
const TERMS: [&str; 5] = ["LICENSE", "LICENCE", "COPYING", "COPYRIGHT", "NOTICE"];

pub fn of(target: &Target) -> Result<String> {
    let triple = target.triple;
    // The metadata alone would also list what only tests and `xtask` use.
    let tree = format!(
        "tree --locked --package {NAME} --target {triple} --edges normal,no-proc-macro --prefix none"
    );
    let tree = crate::cargo_text(&Vec::from_iter(tree.split(' ')))?;
    let linked: BTreeSet<_> = tree.lines().map(|line| line.trim_end_matches(" (*)")).collect();
    let metadata =
        crate::cargo(&["metadata", "--locked", "--format-version=1", "--filter-platform", triple])?;
    let packages =
        metadata.first().and_then(|all| all["packages"].as_array()).context("cargo listed no crates")?;

    let (mut notices, mut crates_by_text) = (OPENING.to_owned(), BTreeMap::<_, BTreeSet<_>>::new());
    for package in packages.iter().filter(|package| !package["source"].is_null()) {
        let field = |key: &str| package[key].as_str();
        let name = format!("{} v{}", field("name").unwrap_or_default(), field("version").unwrap_or_default());
        if !linked.contains(name.as_str()) {
            continue;
        }
        notices +=
            &format!("{name}: {}\n", field("license").with_context(|| format!("{name} names no licence"))?);
        let authors = package["authors"].as_array().into_iter().flatten().filter_map(Value::as_str);
        notices.extend(authors.chain(field("repository")).map(|line| format!("    {line}\n")));
        let folder = field("manifest_path").and_then(|path| Path::new(path).parent());
        for file in files_of_terms(folder.with_context(|| format!("{name} has no folder"))?) {
            let text = String::from_utf8_lossy(&fs_err::read(file)?).replace("\r\n", "\n");
            crates_by_text.entry(text.trim_matches('\n').to_owned()).or_default().insert(name.clone());
        }
    }
    let rule = "=".repeat(80);
    for (text, crates) in crates_by_text {
        notices += &format!("\n{rule}\n{}\n{rule}\n\n{text}\n", Vec::from_iter(crates).join("\n"));
    }
    Ok(notices)
}

fn files_of_terms(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let holds_terms = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_uppercase();
        TERMS.iter().any(|word| name.contains(word))
    };
    let found = fs::children(folder).into_iter().filter(holds_terms);
    found.flat_map(|path| if path.is_dir() { fs::children(&path) } else { vec![path] })
}
