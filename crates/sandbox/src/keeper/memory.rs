//! Holding all of a sandbox's processes to one limit on memory.
//!
//! A control group would need rights that few users have, and a limit on address space breaks Node.js and Java.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

const PERIOD: Duration = Duration::from_millis(50);

pub struct Watch(Arc<AtomicBool>);

impl Watch {
    pub fn has_struck(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

pub fn watch(limit: u64, strike: impl FnOnce() + Send + 'static) -> io::Result<Watch> {
    let has_struck = Arc::new(AtomicBool::new(false));
    let watch = Watch(Arc::clone(&has_struck));
    std::thread::Builder::new().spawn(move || {
        std::thread::sleep(PERIOD);
        while !exceeds(limit) {
            std::thread::sleep(PERIOD);
        }
        has_struck.store(true, Ordering::Relaxed);
        strike();
    })?;
    Ok(watch)
}

/// The quick sum counts shared pages once for each process, so the exact one has the last word.
fn exceeds(limit: u64) -> bool {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let is_process =
        |entry: &std::fs::DirEntry| entry.file_name().as_encoded_bytes().iter().all(u8::is_ascii_digit);
    let processes: Vec<PathBuf> = entries.filter(is_process).map(|entry| entry.path()).collect();
    let resident = |process: &PathBuf| bytes(&process.join("status"), &["RssAnon:", "RssShmem:", "VmSwap:"]);
    let share =
        |process: &PathBuf| bytes(&process.join("smaps_rollup"), &["Pss_Anon:", "Pss_Shmem:", "SwapPss:"]);
    processes.iter().filter_map(resident).sum::<u64>() > limit
        && processes.iter().filter_map(|process| share(process).or_else(|| resident(process))).sum::<u64>()
            > limit
}

fn bytes(file: &Path, fields: &[&str]) -> Option<u64> {
    let text = String::from_utf8_lossy(&std::fs::read(file).ok()?).into_owned();
    let values = text.lines().filter_map(|line| fields.iter().find_map(|field| line.strip_prefix(field)));
    values
        .filter_map(|value| value.split_whitespace().next()?.parse::<u64>().ok())
        .map(|kilobytes| kilobytes << 10)
        .reduce(|sum, bytes| sum + bytes)
}
