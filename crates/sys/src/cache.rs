//! A cache of values parsed from files, which an edit by hand cannot outdate.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::stamp::{Sighting, Stamp, Stamper};

/// A folder of caches, and what they are good for.
#[derive(Clone, Debug)]
pub struct Cache {
    pub folder: PathBuf,
    /// Stands for the program that writes them. Another build may parse differently.
    pub build: Stamp,
    pub now: SystemTime,
}

/// A folder, the stamp of its file, and the encoded value. A cache holds these in order of folder.
type Entry<'a> = (&'a [u8], Stamp, &'a [u8]);

/// Gives `take` each of `folders` that has a file called `name`, with `parse` of that file.
///
/// With a cache, only the files that changed are parsed, so `parse` must depend on nothing but the file.
/// A cache that cannot be read or written costs only time.
pub fn parse_each<F: AsRef<Path>, T: Serialize + DeserializeOwned>(
    cache: Option<&Cache>,
    folders: impl IntoIterator<Item = F>,
    name: &str,
    parse: impl Fn(&Path) -> T,
    mut take: impl FnMut(F, T),
) {
    let bytes = cache.and_then(|cache| std::fs::read(cache.file(name)).ok()).unwrap_or_default();
    let known: Vec<Entry> = match postcard::take_from_bytes::<Stamp>(&bytes) {
        Ok((build, rest)) if cache.is_some_and(|cache| cache.build == build) => {
            postcard::from_bytes(rest).unwrap_or_default()
        }
        _ => Vec::new(),
    };
    let (mut stamper, mut kept, mut learned) = (Stamper::default(), vec![false; known.len()], Vec::new());
    for folder in folders {
        let stamp = match stamper.look(folder.as_ref(), name) {
            Sighting::Stamped(stamp) => stamp,
            Sighting::Absent => continue,
            Sighting::Unreadable => {
                let value = parse(&folder.as_ref().join(name));
                take(folder, value);
                continue;
            }
        };
        let key = folder.as_ref().as_os_str().as_encoded_bytes();
        let at = known.binary_search_by_key(&key, |entry| entry.0).ok().filter(|&at| known[at].1 == stamp);
        let value = match at.and_then(|at| Some((at, postcard::from_bytes(known[at].2).ok()?))) {
            Some((at, value)) => {
                kept[at] = true;
                value
            }
            None => {
                let value = parse(&folder.as_ref().join(name));
                if cache.is_some_and(|cache| stamp.is_settled(cache.now)) {
                    learned.extend(postcard::to_stdvec(&value).map(|encoded| (key.to_vec(), stamp, encoded)));
                }
                value
            }
        };
        take(folder, value);
    }
    if let Some(cache) = cache.filter(|_| !learned.is_empty()) {
        let kept = known.into_iter().zip(kept).filter_map(|(entry, is_kept)| is_kept.then_some(entry));
        let learned =
            learned.iter().map(|(key, stamp, encoded)| (key.as_slice(), *stamp, encoded.as_slice()));
        let _ = cache.save(name, kept.chain(learned).collect());
    }
}

impl Cache {
    fn file(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}.cache"))
    }

    fn save(&self, name: &str, mut entries: Vec<Entry>) -> std::io::Result<()> {
        entries.sort_unstable_by_key(|entry| entry.0);
        let bytes = postcard::to_stdvec(&(self.build, entries)).map_err(std::io::Error::other)?;
        crate::fs::create_private_folder(&self.folder)?;
        crate::fs::replace_derived(&self.file(name), bytes)
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::time::Duration;

    use super::*;
    use crate::fs::{read_text, replace};

    #[test]
    fn a_file_is_parsed_again_only_when_it_may_have_changed() {
        let temporary = tempfile::tempdir().unwrap();
        let path = |name: &str| temporary.path().join(name);
        let parses = Cell::new(0);
        let read = |build: &str, now| {
            let cache = Cache { folder: path("cache"), build: Stamp::of(&path(build)).unwrap(), now };
            let parse = |file: &Path| {
                parses.set(parses.get() + 1);
                read_text(file, 99).unwrap()
            };
            let mut texts = String::new();
            parse_each(Some(&cache), ["z", "absent", "deep/a"].map(path), "card", parse, |_, text| {
                texts += &text
            });
            (texts, parses.replace(0))
        };
        let (early, late) = (SystemTime::now(), SystemTime::now() + Duration::from_secs(3600));
        for (file, text) in [("z/card", "1"), ("deep/a/card", "2"), ("old", ""), ("new", "newer")] {
            replace(&path(file), text).unwrap();
        }
        assert_eq!(read("old", early), ("12".into(), 2));
        assert_eq!(read("old", late), ("12".into(), 2), "a young file is not remembered");
        assert_eq!(read("old", late), ("12".into(), 0));
        replace(&path("z/card"), "3").unwrap();
        assert_eq!([read("old", late), read("old", late)], [("32".into(), 1), ("32".into(), 0)]);
        assert_eq!(read("new", late), ("32".into(), 2), "another build starts afresh");
        replace(&path("cache/card.cache"), "\u{1}damaged").unwrap();
        assert_eq!(read("new", late), ("32".into(), 2));
    }
}
