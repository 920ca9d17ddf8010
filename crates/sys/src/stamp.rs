//! Telling one version of a file from another without reading it.

use std::path::Path;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

/// A file this young could change again within one tick of the file system's clock, unnoticed.
const SETTLING_TIME: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    changed: Duration,
    size: u64,
    inode: u64,
}

/// What is at a file's place.
pub(crate) enum Sighting {
    Absent,
    /// A link that leads nowhere, or a place that cannot be looked at. Neither may pass for no file.
    Unreadable,
    Stamped(Stamp),
}

/// Stamps one file in each of many folders that lie side by side.
#[derive(Default)]
pub(crate) struct Stamper {
    /// The folders' parent, kept open so that the system does not walk down to it for each of them.
    #[cfg(unix)]
    parent: Option<(Vec<u8>, std::os::fd::OwnedFd)>,
    #[cfg(unix)]
    relative: Vec<u8>,
}

impl Stamp {
    #[cfg(unix)]
    pub fn of(path: &Path) -> Option<Self> {
        rustix::fs::stat(path).ok().map(Self::from_stat)
    }

    #[cfg(not(unix))]
    pub fn of(path: &Path) -> Option<Self> {
        let metadata = path.metadata().ok()?;
        let changed = metadata.modified().ok()?.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        Some(Self { changed, size: metadata.len(), inode: 0 })
    }

    /// The status-change time is used, since tools can set the modification time back.
    #[cfg(unix)]
    #[allow(clippy::unnecessary_cast, reason = "the fields' types differ between systems")]
    fn from_stat(stat: rustix::fs::Stat) -> Self {
        let changed = Duration::new((stat.st_ctime as i64).unsigned_abs(), stat.st_ctime_nsec as u32);
        Self { changed, size: stat.st_size as u64, inode: stat.st_ino as u64 }
    }

    pub(crate) fn is_settled(&self, now: SystemTime) -> bool {
        now.duration_since(SystemTime::UNIX_EPOCH).is_ok_and(|now| now > self.changed + SETTLING_TIME)
    }
}

impl Stamper {
    #[cfg(unix)]
    pub fn look(&mut self, folder: &Path, name: &str) -> Sighting {
        use rustix::fs::{AtFlags, FileType, Mode, OFlags};
        let bytes = folder.as_os_str().as_encoded_bytes();
        let (parent, own) =
            bytes.split_at(bytes.iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1));
        if self.parent.as_ref().is_none_or(|(open, _)| open != parent) {
            let opened = rustix::fs::open(parent, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty());
            self.parent = opened.ok().map(|descriptor| (parent.into(), descriptor));
        }
        let Some((_, parent)) = self.parent.as_ref().filter(|_| !own.is_empty()) else {
            return Sighting::of(&folder.join(name));
        };
        self.relative.clear();
        [own, b"/", name.as_bytes()].iter().for_each(|part| self.relative.extend_from_slice(part));
        match rustix::fs::statat(parent, self.relative.as_slice(), AtFlags::SYMLINK_NOFOLLOW) {
            Ok(stat) if FileType::from_raw_mode(stat.st_mode) != FileType::Symlink => {
                Sighting::Stamped(Stamp::from_stat(stat))
            }
            Err(rustix::io::Errno::NOENT) => Sighting::Absent,
            Ok(_) | Err(_) => Sighting::of(&folder.join(name)),
        }
    }

    #[cfg(not(unix))]
    pub fn look(&mut self, folder: &Path, name: &str) -> Sighting {
        Sighting::of(&folder.join(name))
    }
}

impl Sighting {
    fn of(path: &Path) -> Self {
        match crate::fs::optional(path.symlink_metadata()) {
            Ok(None) => Self::Absent,
            Ok(Some(_)) | Err(_) => Stamp::of(path).map_or(Self::Unreadable, Self::Stamped),
        }
    }
}
