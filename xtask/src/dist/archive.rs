//! The tarball, and the zip file for Windows. Each holds one folder that is laid out as a prefix.

use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use flate2::write::GzEncoder;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::{Entry, NAME, Release, System, write};

impl Release {
    pub fn archive(&self, folder: &Path) -> Result<PathBuf> {
        let top = format!("{NAME}-{}-{}", self.version, self.target.triple);
        let placed = self.entries().map(|entry| (format!("{top}/{}", entry.path), entry));
        match self.target.system {
            System::Linux | System::Mac => {
                write(folder.join(format!("{top}.tar.gz")), &self.tarball(placed)?)
            }
            System::Windows => write(folder.join(format!("{top}.zip")), &self.zip(placed)?),
        }
    }

    fn tarball<'e>(&self, placed: impl Iterator<Item = (String, &'e Entry)>) -> Result<Vec<u8>> {
        let mut tarball = tar::Builder::new(GzEncoder::new(Vec::new(), self.compression));
        let now = jiff::Timestamp::now().as_second().try_into()?;
        for (path, entry) in placed {
            let mut header = tar::Header::new_gnu();
            header.set_size(entry.content.len().try_into()?);
            header.set_mode(entry.mode());
            header.set_uid(0);
            header.set_gid(0);
            header.set_mtime(now);
            tarball.append_data(&mut header, path, entry.content.as_slice())?;
        }
        Ok(tarball.into_inner()?.finish()?)
    }

    pub(super) fn zip<'e>(&self, placed: impl Iterator<Item = (String, &'e Entry)>) -> Result<Vec<u8>> {
        let method = if self.compression.level() == 0 {
            CompressionMethod::Stored
        } else {
            CompressionMethod::Deflated
        };
        let options = SimpleFileOptions::default().compression_method(method);
        let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
        for (path, entry) in placed {
            zip.start_file(path, options.unix_permissions(entry.mode()))?;
            zip.write_all(&entry.content)?;
        }
        Ok(zip.finish()?.into_inner())
    }
}
