//! A cache of values parsed from files, which an edit by hand cannot outdate.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// A file this young could change again within one tick of the file system's clock, unnoticed.
const SETTLING_TIME: Duration = Duration::from_secs(2);

/// Where a cache is kept, and what it is good for.
#[derive(Clone, Debug)]
pub struct Cache {
    pub file: PathBuf,
    /// Names the program that wrote the cache. Another build may parse differently.
    pub build: String,
    pub now: SystemTime,
}

/// What tells one version of a file from another without reading it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    changed: Duration,
    size: u64,
    inode: u64,
}

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        Some(Self::from_metadata(&path.metadata().ok()?))
    }

    /// The status-change time is used, since tools can set the modification time back.
    #[cfg(unix)]
    fn from_metadata(metadata: &Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;
        let changed = Duration::new(metadata.ctime().unsigned_abs(), metadata.ctime_nsec() as u32);
        Self { changed, size: metadata.len(), inode: metadata.ino() }
    }

    #[cfg(not(unix))]
    fn from_metadata(metadata: &Metadata) -> Self {
        let changed =
            metadata.modified().ok().and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
        Self { changed: changed.unwrap_or_default(), size: metadata.len(), inode: 0 }
    }

    fn is_settled(&self, now: SystemTime) -> bool {
        now.duration_since(SystemTime::UNIX_EPOCH).is_ok_and(|now| now > self.changed + SETTLING_TIME)
    }
}

impl Cache {
    /// Returns `parse` of each of `files` that exists, calling it only for those that changed.
    ///
    /// `parse` must depend on nothing but the file. A cache that cannot be read or written costs only time.
    pub fn parse_all<T: Serialize + DeserializeOwned>(
        &self,
        files: impl IntoIterator<Item = PathBuf>,
        parse: impl Fn(&Path) -> T,
    ) -> Vec<(PathBuf, T)> {
        let bytes = std::fs::read(&self.file).unwrap_or_default();
        let mut known: HashMap<&[u8], (Stamp, T)> = match postcard::take_from_bytes::<&str>(&bytes) {
            Ok((build, rest)) if build == self.build => postcard::from_bytes(rest).unwrap_or_default(),
            _ => HashMap::new(),
        };
        let mut learned = false;
        let mut entries: Vec<(OsString, Stamp, T)> = Vec::with_capacity(known.len());
        for file in files {
            let Some(stamp) = Stamp::of(&file) else { continue };
            let value = match known.remove(file.as_os_str().as_encoded_bytes()) {
                Some((seen, value)) if seen == stamp => value,
                _ => {
                    learned |= stamp.is_settled(self.now);
                    parse(&file)
                }
            };
            entries.push((file.into(), stamp, value));
        }
        if learned {
            let _ = self.save(&entries);
        }
        entries.into_iter().map(|(file, _, value)| (file.into(), value)).collect()
    }

    fn save<T: Serialize>(&self, entries: &[(OsString, Stamp, T)]) -> std::io::Result<()> {
        let settled = entries.iter().filter(|(_, stamp, _)| stamp.is_settled(self.now));
        let map: HashMap<_, _> =
            settled.map(|(file, stamp, value)| (file.as_encoded_bytes(), (stamp, value))).collect();
        let bytes = postcard::to_stdvec(&(&self.build, map)).map_err(std::io::Error::other)?;
        crate::fs::create_private_folder(self.file.parent().unwrap_or(&self.file))?;
        crate::fs::replace_derived(&self.file, bytes)
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;
    use crate::fs::{read_text, replace};

    #[test]
    fn a_file_is_parsed_again_only_when_it_may_have_changed() {
        let folder = tempfile::tempdir().unwrap();
        let source = folder.path().join("card");
        let parses = Cell::new(0);
        let read = |build: &str, now| {
            let cache = Cache { file: folder.path().join("cache"), build: build.into(), now };
            let parse = |file: &Path| {
                parses.set(parses.get() + 1);
                read_text(file, 99).unwrap()
            };
            let mut found = cache.parse_all([source.clone(), folder.path().join("absent")], parse);
            assert_eq!(found.len(), 1);
            (found.remove(0).1, parses.get())
        };
        let (early, late) = (SystemTime::now(), SystemTime::now() + Duration::from_secs(3600));
        replace(&source, "one").unwrap();
        assert_eq!(read("a", early), ("one".into(), 1));
        assert_eq!(read("a", late), ("one".into(), 2), "a young file is not remembered");
        assert_eq!(read("a", late), ("one".into(), 2));
        replace(&source, "two").unwrap();
        assert_eq!(read("a", late), ("two".into(), 3));
        assert_eq!(read("b", late), ("two".into(), 4), "another build starts afresh");
        replace(&folder.path().join("cache"), "\u{1}bdamaged").unwrap();
        assert_eq!(read("b", late), ("two".into(), 5));
    }
}
