use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};

use jarvis_sys::fs::replace_derived;
use proptest::prelude::*;

use super::*;
use crate::fixtures::{permit, seeded};

const GO: Halt = &|| false;

fn home_with(files: &[(&str, &str)]) -> tempfile::TempDir {
    let home = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| replace_derived(&home.path().join(name), text).unwrap());
    home
}

fn trash_of(home: &Path) -> Trash {
    Trash::of_user(home, &Default::default(), jiff::civil::date(2026, 1, 2).at(3, 4, 5, 6))
}

/// Returns each file below a folder as `name=text`, and each empty folder as its name.
fn contents(folder: &Path) -> Vec<String> {
    let describe = |entry: walkdir::DirEntry| {
        let name = jarvis_sys::path::with_slashes(entry.path().strip_prefix(folder).unwrap());
        match std::fs::read_dir(entry.path()) {
            Ok(mut inside) => inside.next().is_none().then_some(name),
            Err(_) => Some(format!("{name}={}", std::fs::read_to_string(entry.path()).unwrap_or_default())),
        }
    };
    walkdir::WalkDir::new(folder)
        .min_depth(1)
        .sort_by_file_name()
        .into_iter()
        .flatten()
        .filter_map(describe)
        .collect()
}

#[test]
fn a_search_shows_the_newest_of_what_may_be_shown() {
    let names = ["a/Tax Return.pdf", "b [1].PDF", "tax.txt", "private/tax.pdf", ".hidden/tax.pdf"];
    let home = home_with(&names.map(|name| (name, "")));
    for (age, name) in (0..).zip(names) {
        let file = File::options().write(true).open(home.path().join(name)).unwrap();
        file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(1_000_000 + age * 10)).unwrap();
    }
    let search = |name, limit| {
        let found = find(home.path(), name, limit, Some(&|path| !path.ends_with("private")), GO).unwrap();
        let names = found.entries.iter().map(|entry| entry.path.file_name().unwrap().to_str().unwrap());
        (names.collect::<Vec<_>>().join(", "), found.matches)
    };
    assert_eq!(search("*.pdf", 9), ("b [1].PDF, Tax Return.pdf".into(), 2));
    assert_eq!(search("return TAX", 9), ("Tax Return.pdf".into(), 1));
    assert_eq!(search("tax", 1), ("tax.txt".into(), 2));
    assert_eq!(search("b [1]", 9), ("b [1].PDF".into(), 1));
    assert_eq!(search(".hid", 9), (".hidden".into(), 1));
    assert!(matches!(find(home.path(), "", 9, None, &|| true), Err(BodyError::Stopped)));
}

#[test]
fn only_text_in_a_regular_file_is_read() {
    let home = home_with(&[("binary", "a\0b"), ("folder/a", "")]);
    replace_derived(&home.path().join("latin"), b"h\xe9llo there").unwrap();
    let refusal = |path: &Path| read(path, 9).unwrap_err().to_string();
    assert!(refusal(&home.path().join("binary")).ends_with("is not text"));
    assert!(refusal(&home.path().join("latin")).ends_with("is not text"));
    assert!(refusal(&home.path().join("folder")).ends_with("is not a regular file"));
    #[cfg(target_os = "linux")]
    {
        rustix::fs::mkfifoat(rustix::fs::CWD, home.path().join("pipe"), rustix::fs::Mode::RWXU).unwrap();
        assert!(refusal(&home.path().join("pipe")).ends_with("is not a regular file"));
        assert!(refusal("/dev/zero".as_ref()).ends_with("is not a regular file"));
    }
}

#[test]
fn a_write_reports_what_it_read_back_and_replaces_nothing_unasked() {
    let home = home_with(&[]);
    let path = home.path().join("new/a");
    let sha256 = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad".into();
    let expected = Written { path: path.clone(), content: Fingerprint { bytes: 3, sha256 }, replaced: None };
    assert_eq!(write(&permit(), &path, b"abc", Existing::Refuse, GO).unwrap(), expected);
    assert!(write(&permit(), &path, b"other", Existing::Refuse, GO).is_err());
    assert_eq!(contents(home.path()), ["new/a=abc"]);
}

#[cfg(target_os = "linux")]
#[test]
fn what_is_trashed_or_replaced_can_be_restored() {
    let home = home_with(&[("é 1%.txt", "first")]);
    let (path, bin) = (home.path().join("é 1%.txt"), trash_of(home.path()));
    write(&permit(), &path, b"second", Existing::ReplaceInto(&bin), GO).unwrap();
    let trashed = trash(&permit(), &path, &bin, GO).unwrap();
    let record = format!(
        "trashinfo=[Trash Info]\nPath={}/%C3%A9%201%25.txt\nDeletionDate=2026-01-02T03:04:05\n",
        home.path().display()
    );
    let expected = [
        "files/é 1%.2.txt=second".into(),
        "files/é 1%.txt=first".into(),
        format!("info/é 1%.2.txt.{record}"),
        format!("info/é 1%.txt.{record}"),
    ];
    assert_eq!(contents(home.path()), expected.map(|it| format!(".local/share/Trash/{it}")));
    for inside_or_around in [&trashed.to.path, &home.path().join(".local")] {
        assert!(trash(&permit(), inside_or_around, &bin, GO).is_err() && inside_or_around.exists());
    }
}

#[test]
fn a_trash_that_cannot_be_used_costs_no_file() {
    let home = home_with(&[("a", "kept"), (".local", ""), (".Trash", "")]);
    let (path, bin) = (home.path().join("a"), trash_of(home.path()));
    assert!(trash(&permit(), &path, &bin, GO).is_err());
    assert!(write(&permit(), &path, b"new", Existing::ReplaceInto(&bin), GO).is_err());
    assert_eq!(contents(home.path()), [".Trash=", ".local=", "a=kept"]);
}

#[test]
fn a_move_overwrites_nothing() {
    let home = home_with(&[("a", "1"), ("b", "2"), ("c/d", "3")]);
    let moved = |from, to| move_to(&permit(), &home.path().join(from), &home.path().join(to), GO);
    assert!(
        [("a", "b"), ("a", "c"), ("c", "c/e"), ("missing", "e/f")]
            .into_iter()
            .all(|(a, b)| moved(a, b).is_err())
    );
    assert!(transfer::relocate(&home.path().join("a"), &home.path().join("b"), GO).is_err());
    assert_eq!(moved("c", "new/c").unwrap().to.kind, EntryKind::Folder);
    assert_eq!(contents(home.path()), ["a=1", "b=2", "new/c/d=3"]);
}

#[test]
fn a_move_between_file_systems_is_whole_or_nothing_wherever_it_is_stopped() {
    let (from, to) = (home_with(&[("a/b/c", "1"), ("a/d", "2")]), home_with(&[]));
    #[cfg(unix)]
    std::os::unix::fs::symlink("d", from.path().join("a/link")).unwrap();
    let (before, file) = (contents(from.path()), Entry::at(&from.path().join("a/d")).unwrap());
    for allowed in 0.. {
        let looks = AtomicUsize::new(0);
        let halt = || looks.fetch_add(1, Ordering::Relaxed) >= allowed;
        match transfer::carry(&from.path().join("a"), &to.path().join("a"), &halt) {
            Err(BodyError::Stopped) => {
                assert_eq!((contents(from.path()), contents(to.path())), (before.clone(), vec![]))
            }
            Err(error) => panic!("{error}"),
            Ok(()) => break,
        }
    }
    assert_eq!((contents(from.path()), contents(to.path())), (vec![], before));
    assert_eq!(Entry::at(&to.path().join("a/d")).unwrap().modified, file.modified);
    assert_eq!(to.path().join("a/link").is_symlink(), cfg!(unix));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_cut_text_is_the_longest_start_that_fits(text in "[aé€𝄞\n]{0,12}", limit in 0..40_usize) {
        let home = home_with(&[("a", &text)]);
        let seen = read(&home.path().join("a"), limit).unwrap();
        prop_assert_eq!((seen.text.as_str(), seen.is_cut), (&text[..text.floor_char_boundary(limit)], text.len() > limit));
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn the_trash_records_any_name_exactly(name in "[a.%\n =é]{0,126}b") {
        let home = home_with(&[(&name, "x")]);
        let trashed = trash(&permit(), &home.path().join(&name), &trash_of(home.path()), GO).unwrap();
        let kept = trashed.to.path.file_name().unwrap().to_str().unwrap();
        let record = std::fs::read_to_string(home.path().join(format!(".local/share/Trash/info/{kept}.trashinfo"))).unwrap();
        let noted = record.lines().nth(1).unwrap().strip_prefix("Path=").unwrap();
        prop_assert_eq!(percent_encoding::percent_decode_str(noted).decode_utf8().unwrap(), trashed.from.to_str().unwrap());
    }
}
