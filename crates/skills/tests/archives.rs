//! Whatever an archive names, nothing of it lands outside its item, or under a name that an agent loads.
#![allow(clippy::unwrap_used, reason = "a fixture that cannot be set up fails its test")]

use std::io::{Cursor, Read, Write};

use jarvis_knowledge::Base;
use jarvis_skills::Bundle;
use jarvis_skills::inbox::{Inbox, Item};
use jarvis_sys::fs::replace_derived;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const PLAIN: &[&str] = &[
    "a",
    "A",
    "b",
    ".",
    "",
    ".claude",
    ".git",
    "CLAUDE.md",
    "%2E%2E",
    "%2F",
    "a.untrusted",
    ".item.json",
    "nul",
    "é",
    "a.",
    "ab:c",
];
const LEADING_OUT: &[&str] = &["..", ".. ", "C:", "..\\..", "..."];

/// A path, and the target if it is a link.
type Entry = (String, Option<String>);

fn path() -> impl Strategy<Value = String> {
    let part = prop_oneof![12 => prop::sample::select(PLAIN), 1 => prop::sample::select(LEADING_OUT)];
    prop::collection::vec(part, 1..4).prop_map(|parts| parts.join("/"))
}

fn tar(entries: &[Entry]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (path, target) in entries {
        // The setters refuse the very names that matter here.
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        let content = if target.is_some() { "" } else { path };
        if let Some(target) = target {
            header.set_entry_type(if path.len() % 2 == 0 {
                tar::EntryType::Symlink
            } else {
                tar::EntryType::Link
            });
            header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
        }
        header.set_mode(0o755);
        header.set_size(content.len() as u64);
        header.set_cksum();
        archive.append(&header, content.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn zip(entries: &[Entry]) -> Vec<u8> {
    let (mut archive, options) =
        (zip::ZipWriter::new(Cursor::new(Vec::new())), zip::write::SimpleFileOptions::default());
    for (path, target) in entries {
        match target {
            Some(target) => drop(archive.add_symlink(path, target, options)),
            None if archive.start_file(path, options).is_ok() => archive.write_all(path.as_bytes()).unwrap(),
            None => {}
        }
    }
    archive.finish().unwrap().into_inner()
}

fn fetch(bytes: &[u8]) -> Result<Item, String> {
    let folder = tempfile::tempdir().unwrap();
    replace_derived(&folder.path().join("archive"), bytes).unwrap();
    Item::fetch(&folder.path().join("archive"), Some("item"), String::new())
        .map_err(|error| error.to_string())
}

proptest! {
    #![proptest_config(Config { cases: 400, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_archive_leaves_its_item(
        entries in prop::collection::vec((path(), prop::option::weighted(0.2, path())), 1..5),
        format in 0..3_usize,
    ) {
        let Ok(item) = fetch(&[tar(&entries), gzip(&tar(&entries)), zip(&entries)][format]) else { return Ok(()) };
        let top = tempfile::tempdir().unwrap();
        let base = Base::new(&top.path().join("deep/down/in/base"), top.path());
        let (inbox, folder) = (Inbox::of(&base), base.root().join("inbox"));
        prop_assert!(inbox.add(&item).unwrap());
        for entry in walkdir::WalkDir::new(jarvis_sys::path::real(top.path())).into_iter().map(Result::unwrap) {
            let path = entry.path();
            if folder.starts_with(path) || [folder.join(".gitignore"), folder.join("item/.item.json")].contains(&path.into()) {
                continue;
            }
            let name = entry.file_name().to_string_lossy();
            prop_assert!(path.starts_with(folder.join("item")) && !entry.path_is_symlink(), "{path:?}");
            prop_assert!(!name.starts_with('.') && name.ends_with(".untrusted") == path.is_file(), "{path:?}");
        }
        let stored = inbox.item("item").unwrap();
        prop_assert_eq!(stored.files.files(), item.files.files());
        prop_assert!(item.files.files().keys().flat_map(|path| path.split('/')).all(|part| !LEADING_OUT.contains(&part)));
    }
}

#[test]
fn each_format_gives_the_same_files_and_names_its_links() {
    let entries =
        [("top/a".into(), None), ("top/b/c".into(), None), ("top/key".into(), Some("../../key".into()))];
    for archive in [tar(&entries), gzip(&tar(&entries)), zip(&entries)] {
        let item = fetch(&archive).unwrap();
        assert_eq!(Vec::from_iter(item.files.files().keys()), ["a", "b/c"]);
        assert_eq!(item.label.left_out[0].what, "a link to ../../key");
    }
    for path in ["../a", "/a", "a/../../b", "C:\\a", "a\\..\\..\\b"] {
        for archive in [tar(&[(path.into(), None)]), zip(&[(path.into(), None)])] {
            assert!(fetch(&archive).err().unwrap().contains("leads out of its folder"), "{path}");
        }
    }
    assert!(fetch(&tar(&entries)[..514]).err().unwrap().contains("ends in the middle"));
}

#[test]
fn the_limits_hold_whatever_size_is_claimed() {
    let endless = Bundle::default().add("a", std::io::repeat(0).take(u64::MAX), false);
    assert_eq!(endless.unwrap_err().to_string(), "it holds more than the limit of 256 MB");
    let (longest, top) = (fetch(&zip(&[("n".repeat(200), None)])).unwrap(), tempfile::tempdir().unwrap());
    let inbox = Inbox::of(&Base::new(top.path(), top.path()));
    inbox.add(&longest).unwrap();
    assert_eq!(inbox.item("item").unwrap().files.files(), longest.files.files());
    let many: Vec<_> = (0..=10_000).map(|number| (number.to_string(), None)).collect();
    assert!(fetch(&tar(&many)).err().unwrap().contains("limit of 10000 entries"));
}
