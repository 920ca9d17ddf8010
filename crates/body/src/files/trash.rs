//! The user's trash, from which a file manager can restore.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use jarvis_gate::Permit;
use jarvis_sys::fs::{Replacement, create_private_folder};
use jiff::civil::DateTime;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Entry, cannot, transfer};
use crate::variables::{Variables, data_home};
use crate::wait::go_on;
use crate::{BodyError, Halt};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.').remove(b'~');
/// This leaves room for a number and `.trashinfo` within a name's 255 bytes.
const MAX_NAME_BYTES: usize = 230;
const MAX_NAMESAKES: usize = 10_000;

#[derive(Clone, Debug)]
pub struct Trash {
    layout: Layout,
    local_time: DateTime,
}

#[derive(Clone, Debug)]
enum Layout {
    Freedesktop(PathBuf),
    /// One folder, with no record of where a thing came from.
    Mac(PathBuf),
    RecycleBin,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Trashed {
    pub from: PathBuf,
    /// Where it lies now.
    pub to: Entry,
}

/// Moves a file or a folder to the trash. Nothing is ever deleted for good.
pub fn trash(_permit: &Permit, path: &Path, trash: &Trash, halt: Halt) -> Result<Trashed, BodyError> {
    go_on(halt)?;
    trash.receive(path, |place| transfer::relocate(path, place, halt))
}

impl Trash {
    /// Returns the trash of the user's home. `local_time` is noted as the time of deletion.
    pub fn of_user(home: &Path, variables: &Variables, local_time: DateTime) -> Self {
        let layout = if cfg!(windows) {
            Layout::RecycleBin
        } else if cfg!(target_os = "macos") {
            Layout::Mac(home.join(".Trash"))
        } else {
            Layout::Freedesktop(data_home(home, variables).join("Trash"))
        };
        Self { layout, local_time }
    }

    /// Finds a free place for `path`, which `put` then fills.
    pub(super) fn receive(
        &self,
        path: &Path,
        put: impl FnOnce(&Path) -> Result<(), BodyError>,
    ) -> Result<Trashed, BodyError> {
        Entry::at(path)?;
        let (root, files, records) = match &self.layout {
            Layout::Freedesktop(root) => (root, root.join("files"), Some(root.join("info"))),
            Layout::Mac(root) => (root, root.clone(), None),
            Layout::RecycleBin => {
                let cure = "delete the file in Explorer";
                return Err(BodyError::unavailable("Jarvis cannot use the Recycle Bin yet", cure));
            }
        };
        let real_root = jarvis_sys::path::real(root);
        if path.starts_with(&real_root) || real_root.starts_with(path) {
            let message = format!("{} is in the trash, or holds it", path.display());
            return Err(BodyError::failed(message, "use a file manager for this one"));
        }
        for folder in records.iter().chain([&files]) {
            create_private_folder(folder).map_err(cannot("use the trash at", root))?;
        }
        let (place, record) = self.reserve(path, &files, records.as_deref())?;
        let outcome = put(&place);
        if let Some(record) = record.filter(|_| place.symlink_metadata().is_err()) {
            let _ = std::fs::remove_file(record);
        }
        outcome?;
        Ok(Trashed { from: path.into(), to: Entry::at(&place)? })
    }

    /// Programs that share a trash claim a name by creating its record.
    fn reserve(
        &self,
        path: &Path,
        files: &Path,
        records: Option<&Path>,
    ) -> Result<(PathBuf, Option<PathBuf>), BodyError> {
        let whole = path.file_name().unwrap_or_default().to_string_lossy();
        let short = &whole[..whole.floor_char_boundary(MAX_NAME_BYTES)];
        let (stem, ending) = short.split_at(short.rfind('.').filter(|at| *at > 0).unwrap_or(short.len()));
        let text = format!(
            "[Trash Info]\nPath={}\nDeletionDate={}\n",
            percent_encode(path.as_os_str().as_encoded_bytes(), ESCAPED),
            self.local_time.strftime("%Y-%m-%dT%H:%M:%S")
        );
        for number in 1..=MAX_NAMESAKES {
            let name = if number == 1 { short.into() } else { format!("{stem}.{number}{ending}") };
            let place = files.join(&name);
            let record = records.map(|records| records.join(format!("{name}.trashinfo")));
            if record.iter().chain([&place]).any(|path| path.symlink_metadata().is_ok()) {
                continue;
            }
            let Some(record) = record else { return Ok((place, None)) };
            match Replacement::prepare(&record, text.as_bytes()).and_then(Replacement::finish_new) {
                Ok(()) => return Ok((place, Some(record))),
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                Err(error) => return Err(cannot("use the trash for", path)(error)),
            }
        }
        Err(BodyError::failed(format!("the trash holds too many files named {short}"), "empty the trash"))
    }
}
