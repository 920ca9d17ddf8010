//! The microVM's own files: a kernel, and a first file system that starts the keeper.

mod kernel;
mod packages;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use jarvis_model::text::{clip, one_line};
use jarvis_sys::fs;
use jarvis_sys::process::{command, output_with_input};
use kernel::Kernel;

use crate::SandboxError;

pub(crate) const QEMU: &str = "qemu-system-x86_64";
/// Where `init.sh` mounts the view: once cached and read-only, and once as it is.
pub(crate) const READ_ONLY: &str = "/run/jarvis/still";
pub(crate) const WRITABLE: &str = "/run/jarvis/live";
pub(crate) const KVM: &str = "/dev/kvm";
const INIT: &str = include_str!("../assets/init.sh");

pub struct Guest {
    pub folder: PathBuf,
}

/// What a guest is made from, as far as this machine has it.
pub struct Parts {
    kernel: Option<Kernel>,
    busybox: Option<PathBuf>,
    has_qemu: bool,
}

impl Parts {
    /// Looks in `root`, which has the layout of a Linux system.
    pub fn find(root: &Path, variables: &BTreeMap<String, String>) -> Result<Self, SandboxError> {
        if !cfg!(all(target_os = "linux", target_arch = "x86_64")) {
            return Err(SandboxError::absent(
                "the microVM runs only on Linux for x86-64",
                "use another back end",
            ));
        }
        let has_qemu = jarvis_sys::process::find(QEMU, variables.get("PATH")).is_some();
        Ok(Self { kernel: Kernel::find(root), busybox: static_busybox(root), has_qemu })
    }

    /// Returns the Debian packages that hold what is lacking.
    pub fn lacking(&self) -> Vec<&'static str> {
        let all = [
            (self.kernel.is_none(), packages::KERNEL),
            (self.busybox.is_none(), "busybox-static"),
            (!self.has_qemu, packages::QEMU),
        ];
        all.into_iter().filter(|(lacks, _)| *lacks).map(|(_, package)| package).collect()
    }
}

impl Guest {
    pub fn in_state(state: &Path) -> Self {
        Self { folder: state.join("guest") }
    }

    pub fn is_built(&self) -> bool {
        ["vmlinux", "initrd.cpio"].iter().all(|name| self.folder.join(name).is_file())
    }

    /// Notes whether it runs under KVM, and returns that. A nested one may open, and still fail to run a kernel.
    pub fn choose_kvm(&self, is_wanted: bool) -> std::io::Result<bool> {
        fs::replace(&self.folder.join("processor"), if is_wanted { "kvm" } else { "emulated" })?;
        Ok(self.uses_kvm())
    }

    pub(crate) fn uses_kvm(&self) -> bool {
        fs::read_text(&self.folder.join("processor"), 64).is_ok_and(|kind| kind == "kvm")
            && std::fs::OpenOptions::new().read(true).write(true).open(KVM).is_ok()
    }

    pub(crate) fn has_qemu(&self) -> bool {
        self.folder.join("qemu/usr/bin").join(QEMU).is_file()
    }

    /// Builds the files, and returns the kernel's version. What is lacking is downloaded and unpacked, never installed.
    pub fn build(&self, parts: Parts, progress: &dyn Fn(&str)) -> Result<String, SandboxError> {
        let state = self.folder.parent().unwrap_or(&self.folder);
        fs::create_private_folder(state)?;
        let work = tempfile::tempdir_in(state)?;
        let [unpacked, first, built] = ["unpacked", "first", "built"].map(|name| work.path().join(name));
        fs_err::create_dir_all(&built)?;
        for package in parts.lacking() {
            progress(&format!("Downloading {package}"));
            packages::unpack(
                package,
                work.path(),
                &if package == packages::QEMU { built.join("qemu") } else { unpacked.clone() },
            )?;
        }
        let lacks = |what: &str| {
            SandboxError::failed(
                format!("the packages hold no {what}"),
                "name a folder that has one, with --from",
            )
        };
        let kernel =
            parts.kernel.or_else(|| Kernel::find(&unpacked)).ok_or_else(|| lacks("kernel with 9p"))?;
        let busybox =
            parts.busybox.or_else(|| static_busybox(&unpacked)).ok_or_else(|| lacks("static busybox"))?;
        progress(&format!("Building the guest from Linux {}", kernel.version));
        fs::replace(&built.join("vmlinux"), kernel.image()?)?;

        let mut names = String::from("init\nbusybox\nmodules\n");
        fs::replace_derived(&first.join("init"), INIT.replace("\r\n", "\n"))?;
        fs::set_executable(&first.join("init"), true)?;
        fs_err::copy(&busybox, first.join("busybox"))?;
        fs_err::create_dir(first.join("modules"))?;
        for (number, module) in kernel.modules()?.into_iter().enumerate() {
            names += &format!("modules/{number:02}.ko\n");
            fs::replace_derived(&first.join(format!("modules/{number:02}.ko")), module)?;
        }
        let mut pack = command(first.join("busybox"));
        fs::replace(
            &built.join("initrd.cpio"),
            run(pack.current_dir(&first).args(["cpio", "-o", "-H", "newc"]), names.as_bytes())?,
        )?;
        fs::optional(fs_err::rename(&self.folder, work.path().join("old")))?;
        fs_err::rename(built, &self.folder)?;
        Ok(kernel.version)
    }
}

/// The guest's first file system has no libraries.
fn static_busybox(root: &Path) -> Option<PathBuf> {
    let is_static = |file: &PathBuf| {
        std::fs::read(file)
            .is_ok_and(|bytes| memchr::memmem::find(&bytes[..bytes.len().min(4_096)], b"/ld-").is_none())
    };
    ["bin/busybox", "usr/bin/busybox", "usr/sbin/busybox"].iter().map(|name| root.join(name)).find(is_static)
}

/// Returns the output of a program that must succeed.
fn run(command: &mut Command, input: &[u8]) -> Result<Vec<u8>, SandboxError> {
    let program = command.get_program().to_string_lossy().into_owned();
    let cure = "on Debian or Ubuntu, run `apt-get update` first; elsewhere install QEMU, a static busybox, xz and zstd";
    match output_with_input(command.env("LC_ALL", "C"), input) {
        Ok(output) if output.status.success() => Ok(output.stdout),
        Ok(output) => {
            let said = one_line(&String::from_utf8_lossy(&output.stderr));
            Err(SandboxError::failed(format!("{program} failed: {}", clip(&said, 600)), cure))
        }
        Err(error) => Err(SandboxError::failed(format!("cannot start {program}: {error}"), cure)),
    }
}

/// Makes the mounts that the command needs, from inside the guest.
#[cfg(target_os = "linux")]
pub(crate) fn furnish(job: &crate::job::GuestJob) -> std::io::Result<()> {
    use rustix::mount::{MountFlags, mount, mount_bind};
    for (place, source) in &job.mounts {
        let Some(source) = source else {
            mount("tmpfs", place, "tmpfs", MountFlags::NOSUID, Some(c"mode=1777"))?;
            continue;
        };
        fs_err::create_dir_all(place.parent().unwrap_or(place))?;
        match source.read_link() {
            Ok(target) => std::os::unix::fs::symlink(target, place)?,
            Err(_) => {
                if source.is_dir() { fs_err::create_dir_all(place) } else { fs::append(place, b"") }?;
                mount_bind(source, place)?;
            }
        }
    }
    Ok(())
}
