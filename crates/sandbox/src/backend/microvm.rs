//! A disposable virtual machine with no network device. QEMU itself runs in bubblewrap, and shares only the view.

use std::path::{Path, PathBuf};

use jarvis_sys::path::real;

use super::bubblewrap::{self, Bubblewrap, CACHES, SCRATCH, below};
use super::{Launch, program};
use crate::guest::{Guest, KVM, QEMU, READ_ONLY, WRITABLE};
use crate::job::{GuestJob, Job};
use crate::view::{Access, View};
use crate::{Sandbox, SandboxError};

/// Where QEMU finds the guest's root, and its own files.
const VIEW: &str = "/view";
const FILES: &str = "/guest";
const MAX_PROCESSORS: usize = 8;

pub fn launch(sandbox: &Sandbox, view: &View) -> Result<Launch, SandboxError> {
    let guest = Guest::in_state(sandbox.state);
    let installed = program(QEMU, view).map(|program| real(&program));
    if !guest.is_built() || (installed.is_none() && !guest.has_qemu()) {
        return Err(SandboxError::absent("the microVM has not been set up", "run `jarvis sandbox setup`"));
    }
    let mut bwrap = Bubblewrap::new(view)?;
    // Outside the guest's root, QEMU needs the system's libraries.
    let is_system = |path: &&PathBuf| {
        path.parent() == Some(Path::new("/")) || path.starts_with("/nix") || path.starts_with("/etc")
    };
    for (path, access) in view.places.iter().filter(|(path, _)| is_system(path)) {
        match access {
            Access::Link(target) => bwrap.add("--symlink", target, path),
            Access::ReadOnly => bwrap.add("--ro-bind", path, path),
            Access::Writable | Access::Hidden | Access::Masked(_) => {}
        }
    }
    bwrap.add("--ro-bind", &guest.folder, Path::new(FILES));
    let root = Path::new(VIEW);
    bwrap.command.args(["--tmpfs", VIEW]);
    for folder in SCRATCH.iter().chain(&["/proc", "/sys", "/dev", READ_ONLY, WRITABLE]) {
        bwrap.command.arg("--dir").arg(below(root, Path::new(folder)));
    }
    bwrap.mount(sandbox, view, root)?;
    bwrap.command.args(["--remount-ro", VIEW]);
    let has_kvm = guest.uses_kvm();
    if has_kvm {
        bwrap.add("--dev-bind", KVM, Path::new(KVM));
    }
    match installed {
        Some(qemu) => {
            let prefix = qemu
                .ancestors()
                .nth(2)
                .filter(|prefix| !prefix.starts_with("/usr") && !sandbox.home.starts_with(prefix));
            prefix.into_iter().for_each(|prefix| bwrap.add("--ro-bind", prefix, prefix));
            bwrap.command.arg("--").arg(qemu);
        }
        None => {
            let libraries = format!("{FILES}/qemu/usr/lib/x86_64-linux-gnu");
            bwrap.command.args([
                "--setenv",
                "LD_LIBRARY_PATH",
                &format!("{libraries}:{FILES}/qemu/lib/x86_64-linux-gnu"),
            ]);
            bwrap.command.args([
                "--setenv",
                "QEMU_MODULE_DIR",
                &format!("{libraries}/qemu"),
                "--",
                &format!("{FILES}/qemu/usr/bin/{QEMU}"),
            ]);
            bwrap.command.args(
                ["qemu", "seabios"]
                    .into_iter()
                    .flat_map(|name| ["-L".into(), format!("{FILES}/qemu/usr/share/{name}")]),
            );
        }
    }
    bwrap.command.args(machine(sandbox.limits.memory_mb, has_kvm));
    let job = Job { guest: Some(guest_job(view)), ..bubblewrap::job(sandbox, view)? };
    Ok(Launch { command: bwrap.command, job, masked: view.masked(), held: Box::new(bwrap.files) })
}

fn machine(memory_mb: u64, has_kvm: bool) -> Vec<String> {
    let mut kernel_options = String::from("console=ttyS0 quiet loglevel=3 panic=-1 reboot=t");
    let processors = if has_kvm {
        format!(
            "-accel kvm -cpu host -smp {}",
            std::thread::available_parallelism().map_or(1, usize::from).min(MAX_PROCESSORS)
        )
    } else {
        // Without these an emulated kernel can hang as it measures its clock.
        kernel_options += &format!(
            " mitigations=off tsc_early_khz={} tsc=reliable no_timer_check cryptomgr.notests",
            kilohertz()
        );
        "-accel tcg -cpu max -smp 1".into()
    };
    // The view is shared twice, since only what never changes may be cached.
    let share = format!("local,path={VIEW},security_model=none,multidevs=remap");
    let options = format!(
        "-M microvm,acpi=on,rtc=on {processors} -m {memory_mb} -nodefaults -no-user-config -display none -nic none -no-reboot \
         -kernel {FILES}/vmlinux -initrd {FILES}/initrd.cpio \
         -chardev file,id=console,path=/dev/stderr,append=on -serial chardev:console \
         -fsdev {share},id=still,readonly=on -device virtio-9p-device,fsdev=still,mount_tag=still \
         -fsdev {share},id=live -device virtio-9p-device,fsdev=live,mount_tag=live \
         -device virtio-serial-device -chardev stdio,id=channel,signal=off -device virtserialport,chardev=channel,name=channel \
         -append"
    );
    options.split_whitespace().map(String::from).chain([kernel_options]).collect()
}

fn kilohertz() -> u64 {
    let processors = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let speed = processors
        .lines()
        .find(|line| line.starts_with("cpu MHz"))
        .and_then(|line| line.split(':').nth(1)?.trim().parse().ok());
    (speed.unwrap_or(2_000.0_f64) * 1e3) as u64
}

/// The guest's scratch folders cover whatever of the view lies in them, which is therefore bound again.
fn guest_job(view: &View) -> GuestJob {
    let from = |share: &str, path: &Path| (path.to_path_buf(), Some(below(Path::new(share), path)));
    let is_covered = |path: &Path| SCRATCH.iter().any(|folder| path.starts_with(folder));
    let is_outermost = |path: &Path| path.parent().is_some_and(|parent| view.access(parent).is_none());
    let covered =
        view.places.keys().filter(|path| is_covered(path) && is_outermost(path) && **path != view.worktree);
    let scratch = SCRATCH.iter().chain(&["/dev/shm"]).map(|folder| (PathBuf::from(folder), None));
    let live = [view.worktree.as_path(), Path::new(CACHES)].map(|path| from(WRITABLE, path));
    GuestJob {
        mounts: scratch.chain(covered.map(|path| from(READ_ONLY, path))).chain(live).collect(),
        user: rustix::process::geteuid().as_raw(),
        group: rustix::process::getegid().as_raw(),
    }
}
