//! Files whose lock says who has a piece of work. The system frees one when its holder dies.

use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::{Duration, Instant};

const POLL: Duration = Duration::from_millis(10);
/// Whoever only looks at a lock holds it for an instant.
const GLANCE_TIME: Duration = Duration::from_millis(150);

/// Takes a lock, unless another process has it.
pub fn claim(path: &Path) -> io::Result<Option<File>> {
    path.parent().map(crate::fs::create_private_folder).transpose()?;
    lock(path, File::try_lock, GLANCE_TIME)
}

pub fn is_claimed(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// Returns a file with its lock, if that can be had in time.
pub fn lock(
    path: &Path,
    take: fn(&File) -> Result<(), TryLockError>,
    patience: Duration,
) -> io::Result<Option<File>> {
    let file = fs_err::OpenOptions::new()
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .open(path)?
        .into_file();
    let began = Instant::now();
    loop {
        match take(&file) {
            Ok(()) => return Ok(Some(file)),
            Err(TryLockError::Error(error)) if error.kind() != ErrorKind::Interrupted => return Err(error),
            Err(_) if began.elapsed() >= patience => return Ok(None),
            Err(_) => std::thread::sleep(POLL),
        }
    }
}
