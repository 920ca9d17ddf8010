//! Whether a repository holds an object, read from loose files and version 2 pack indexes.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

const HEADER: [u8; 8] = *b"\xfftOc\0\0\0\x02";
/// The header is followed by 256 running counts, one for each first byte, and then the sorted names.
const NAMES_START: usize = HEADER.len() + 256 * 4;

pub(super) fn present<'a>(objects: &Path, ids: &[&'a str]) -> Vec<&'a str> {
    let packs = std::fs::read_dir(objects.join("pack")).into_iter().flatten().flatten();
    let mut indexes: Vec<Index> = packs
        .map(|entry| entry.path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "idx"))
        .filter_map(|path| Index::open(&path).ok())
        .collect();
    let mut holds = |id: &str| {
        let name = from_hex(id)?;
        let loose = objects.join(&id[..2]).join(&id[2..]).is_file();
        Some(loose || indexes.iter_mut().any(|index| index.holds(&name).unwrap_or(false)))
    };
    ids.iter().copied().filter(|id| holds(id) == Some(true)).collect()
}

fn from_hex(id: &str) -> Option<Vec<u8>> {
    if !matches!(id.len(), 40 | 64) {
        return None;
    }
    (0..id.len()).step_by(2).map(|at| u8::from_str_radix(id.get(at..at + 2)?, 16).ok()).collect()
}

struct Index {
    file: File,
    head: [u8; NAMES_START],
}

impl Index {
    fn open(path: &Path) -> io::Result<Self> {
        let mut index = Self { file: File::open(path)?, head: [0; NAMES_START] };
        index.file.read_exact(&mut index.head)?;
        if index.head.starts_with(&HEADER) { Ok(index) } else { Err(io::ErrorKind::InvalidData.into()) }
    }

    fn count_through(&self, first_byte: u8) -> u64 {
        let at = HEADER.len() + usize::from(first_byte) * 4;
        self.head[at..at + 4].iter().fold(0, |count, &byte| count << 8 | u64::from(byte))
    }

    fn holds(&mut self, name: &[u8]) -> io::Result<bool> {
        let mut low = name[0].checked_sub(1).map_or(0, |before| self.count_through(before));
        let mut high = self.count_through(name[0]);
        let mut found = vec![0; name.len()];
        while low < high {
            let middle = low.midpoint(high);
            self.file.seek(SeekFrom::Start(NAMES_START as u64 + middle * name.len() as u64))?;
            self.file.read_exact(&mut found)?;
            match found.as_slice().cmp(name) {
                std::cmp::Ordering::Less => low = middle + 1,
                std::cmp::Ordering::Equal => return Ok(true),
                std::cmp::Ordering::Greater => high = middle,
            }
        }
        Ok(false)
    }
}
