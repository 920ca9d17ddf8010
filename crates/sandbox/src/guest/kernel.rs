//! A distribution's kernel, and the modules that a guest needs of it.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use jarvis_sys::process::command;
use memchr::memmem;

use super::run;
use crate::SandboxError;

/// Those that are not files are built in.
const NEEDED: [&str; 4] = ["virtio_mmio", "virtio_console", "9pnet_virtio", "9p"];
/// A format's first bytes, and the program that unpacks it.
const PACKINGS: [(&[u8], &str); 3] =
    [(b"\xfd7zXZ\0", "xz"), (b"\x28\xb5\x2f\xfd", "zstd"), (b"\x1f\x8b", "gzip")];

pub struct Kernel {
    pub version: String,
    file: PathBuf,
    /// By name, with `_` for `-`.
    modules: HashMap<String, PathBuf>,
}

impl Kernel {
    /// Returns the latest kernel in a system that can be read and can mount a host's folders.
    pub fn find(root: &Path) -> Option<Self> {
        let folders = ["lib/modules", "usr/lib/modules"]
            .into_iter()
            .flat_map(|name| std::fs::read_dir(root.join(name)).into_iter().flatten().flatten());
        let mut folders: Vec<_> = folders.map(|entry| entry.path()).collect();
        let numbers = |folder: &PathBuf| -> Vec<u32> {
            let name = folder.file_name().unwrap_or_default().to_string_lossy();
            name.split(|next: char| !next.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
        };
        folders.sort_by_key(numbers);
        folders.into_iter().rev().find_map(|folder| {
            let version = folder.file_name()?.to_string_lossy().into_owned();
            let files = [root.join(format!("boot/vmlinuz-{version}")), folder.join("vmlinuz")];
            let file = files.into_iter().find(|file| std::fs::File::open(file).is_ok())?;
            let mut modules = HashMap::new();
            list(&folder.join("kernel"), &mut modules);
            let is_built_in = std::fs::read_to_string(folder.join("modules.builtin"))
                .is_ok_and(|names| names.contains("/9p.ko"));
            (modules.contains_key("9p") || is_built_in).then_some(Self { version, file, modules })
        })
    }

    /// Returns the kernel unpacked, since unpacking itself would take an emulated guest most of its boot.
    pub fn image(&self) -> Result<Vec<u8>, SandboxError> {
        let bytes = fs_err::read(&self.file)?;
        // The places are those of the x86 boot protocol.
        let payload = || {
            let number = |at: usize| Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize);
            let start = (usize::from(*bytes.get(0x1f1)?) + 1) * 512 + number(0x248)?;
            let payload = bytes.get(start..start + number(0x24c)?)?;
            // Every format but gzip is followed by the unpacked size.
            payload.get(..payload.len().checked_sub(if payload.starts_with(b"\x1f\x8b") { 0 } else { 4 })?)
        };
        let image = payload().map(unpacked).transpose()?.filter(|image| image.starts_with(b"\x7fELF"));
        // QEMU starts an unpacked kernel only through the entry that it has for Xen, and any packed one.
        Ok(image.filter(|image| memmem::find(image, b"\x12\0\0\0Xen\0").is_some()).unwrap_or(bytes))
    }

    /// Returns the needed modules, each after those that it depends on.
    pub fn modules(&self) -> Result<Vec<Vec<u8>>, SandboxError> {
        let (mut seen, mut ordered) = (BTreeSet::new(), Vec::new());
        NEEDED.iter().try_for_each(|name| self.add(name, &mut seen, &mut ordered))?;
        Ok(ordered)
    }

    fn add(
        &self,
        name: &str,
        seen: &mut BTreeSet<String>,
        ordered: &mut Vec<Vec<u8>>,
    ) -> Result<(), SandboxError> {
        let name = name.replace('-', "_");
        let Some(file) = self.modules.get(&name).filter(|_| seen.insert(name)) else { return Ok(()) };
        let module = unpacked(&fs_err::read(file)?)?;
        let list = memmem::find(&module, b"\0depends=")
            .and_then(|at| module[at + 9..].split(|byte| *byte == 0).next());
        for needed in String::from_utf8_lossy(list.unwrap_or_default()).split(',') {
            self.add(needed, seen, ordered)?;
        }
        ordered.push(module);
        Ok(())
    }
}

fn unpacked(bytes: &[u8]) -> Result<Vec<u8>, SandboxError> {
    match PACKINGS.iter().find(|(start, _)| bytes.starts_with(start)) {
        Some((_, program)) => run(command(program).arg("-dc"), bytes),
        None => Ok(bytes.into()),
    }
}

fn list(folder: &Path, modules: &mut HashMap<String, PathBuf>) {
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        match entry.file_name().to_string_lossy().split_once(".ko") {
            _ if entry.file_type().is_ok_and(|kind| kind.is_dir()) => list(&entry.path(), modules),
            Some((name, _)) => modules.extend([(name.replace('-', "_"), entry.path())]),
            None => {}
        }
    }
}
