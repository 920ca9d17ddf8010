//! Reading a folder, a file or an archive into memory. Nothing is unpacked by the names that an archive gives.

use std::io::{self, BufReader, Cursor, Read};
use std::path::Path;

use flate2::read::MultiGzDecoder;
use jarvis_knowledge::KnowledgeError;
use jarvis_sys::path::real;

use crate::bundle::{MAX_BYTES, MAX_ENTRIES, checked, too_large, too_many};
use crate::{Bundle, name_of, refused};

/// Room for the headers of a tar archive, which are otherwise read without limit.
const MAX_STREAM_BYTES: u64 = MAX_BYTES + (32 << 20);
const TAR_BLOCK: u64 = 512;

pub fn read(source: &Path) -> Result<Bundle, KnowledgeError> {
    let metadata = fs_err::metadata(source)?;
    if metadata.is_dir() {
        let top = real(source);
        return Bundle::of_folder(&top, |target| target.starts_with(&top))?.unwrapped();
    }
    if !metadata.is_file() {
        return Err(refused("it is not a regular file", "save it to a file first"));
    }
    if metadata.len() > MAX_STREAM_BYTES {
        return Err(too_large());
    }
    let (name, open) = (name_of(source), || fs_err::File::open(source).map(BufReader::new));
    match start(&mut open()?)?.as_slice() {
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => zip(open()?),
        [0x1f, 0x8b, ..] => stream(name.strip_suffix(".gz").unwrap_or(&name), MultiGzDecoder::new(open()?)),
        _ => stream(&name, open()?),
    }?
    .unwrapped()
}

fn start(content: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    content.take(TAR_BLOCK).read_to_end(&mut start).map(|_| start)
}

/// Reads a tar archive, or else one file.
fn stream(name: &str, mut content: impl Read) -> Result<Bundle, KnowledgeError> {
    let start = start(&mut content)?;
    let is_tar = start.get(257..262) == Some(b"ustar") || name.to_lowercase().ends_with(".tar");
    let (mut content, mut bundle) =
        (Cursor::new(start).chain(content).take(MAX_STREAM_BYTES), Bundle::default());
    if !is_tar {
        return bundle.add(name, content, false).map(|()| bundle);
    }
    let outcome = tar(&mut content, &mut bundle);
    if content.limit() == 0 { Err(too_large()) } else { outcome.map(|()| bundle) }
}

fn tar(content: impl Read, bundle: &mut Bundle) -> Result<(), KnowledgeError> {
    for (count, entry) in tar::Archive::new(content).entries()?.enumerate() {
        let entry = entry?;
        if count >= MAX_ENTRIES {
            return Err(too_many());
        }
        let (path, kind) =
            (String::from_utf8_lossy(&entry.path_bytes()).into_owned(), entry.header().entry_type());
        if kind.is_dir() || kind.is_pax_global_extensions() {
            continue;
        }
        if kind.is_file() || kind.is_gnu_sparse() {
            let (executable, size) =
                (entry.header().mode().is_ok_and(|mode| mode & 0o100 != 0), entry.size());
            let mut content = entry.take(size);
            bundle.add(&path, &mut content, executable)?;
            io::copy(&mut content, &mut io::sink())?;
            if content.limit() > 0 {
                return Err(refused(format!("it ends in the middle of {path:?}"), "get the whole archive"));
            }
        } else {
            let link = entry
                .link_name_bytes()
                .map(|target| format!("a link to {}", String::from_utf8_lossy(&target)));
            bundle.leave_out(&checked(&path)?, link.as_deref().unwrap_or("not a regular file"))?;
        }
    }
    Ok(())
}

fn zip(file: BufReader<fs_err::File>) -> Result<Bundle, KnowledgeError> {
    let (mut archive, mut bundle) = (zip::ZipArchive::new(file).map_err(io::Error::from)?, Bundle::default());
    if archive.len() > MAX_ENTRIES {
        return Err(too_many());
    }
    for at in 0..archive.len() {
        let mut entry = archive.by_index(at).map_err(io::Error::from)?;
        let path = String::from_utf8_lossy(entry.name_raw()).into_owned();
        if entry.is_symlink() {
            let target = start(&mut entry)?;
            bundle.leave_out(&checked(&path)?, &format!("a link to {}", String::from_utf8_lossy(&target)))?;
        } else if !entry.is_dir() {
            let executable = entry.unix_mode().is_some_and(|mode| mode & 0o100 != 0);
            bundle.add(&path, entry, executable)?;
        }
    }
    Ok(bundle)
}
