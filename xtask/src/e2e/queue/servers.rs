//! Real sshd and Slurm servers on loopback. Their packages are unpacked, never installed, and laid over `/usr` in a
//! namespace of their own.

use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, ensure};
use jarvis_sys::fs;
use jarvis_sys::process::{Tree, command, shell};

use crate::e2e::tasks::wait_until;

const PACKAGES: &str = "openssh-server slurmctld slurmd slurm-client munge";
const PATH: &str = "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

const SSHD: &str = r#"
ssh-keygen -q -t ed25519 -N '' -f host && ssh-keygen -q -t ed25519 -N '' -f user
printf 'root:x:0:0::%s/home:/bin/sh\nsshd:x:65533:65534::/run/sshd:/bin/false\n' "$PWD" >passwd
mkdir home && mount --bind passwd /etc/passwd && mount -t tmpfs none /run && mkdir /run/sshd
printf '%s\n' "ListenAddress 127.0.0.1:$1" "HostKey $PWD/host" "AuthorizedKeysFile $PWD/user.pub" 'PidFile none' \
  'StrictModes no' 'UsePAM no' 'PasswordAuthentication no' 'PermitUserRC no' 'DisableForwarding yes' \
  'KexAlgorithms curve25519-sha256' 'MaxStartups 200' "SetEnv PATH=$2" >sshd.conf
exec /usr/sbin/sshd -D -e -f "$PWD/sshd.conf"
"#;

const SLURM: &str = r#"
ip link set lo up && ip addr add 127.0.0.2/8 dev lo && hostname localhost
mkdir -p state spool && (umask 077 && head -c 128 /dev/urandom >key)
for program in /usr/bin/*-wlm /usr/sbin/*-wlm; do [ ! -e "$program" ] || ln -sf "$program" "${program%-wlm}"; done
node() { echo "NodeName=$1 NodeHostname=localhost NodeAddr=127.0.0.1 Port=$2 CPUs=1"; }
printf '%s\n' ClusterName=t 'SlurmctldHost=localhost(127.0.0.1)' SlurmUser=root \
  CommunicationParameters=NoCtldInAddrAny,NoInAddrAny AuthType=auth/munge "AuthInfo=socket=$PWD/munge.sock" \
  "StateSaveLocation=$PWD/state" "SlurmdSpoolDir=$PWD/spool/%n" "SlurmctldPidFile=$PWD/c.pid" "SlurmdPidFile=$PWD/%n.pid" \
  ProctrackType=proctrack/linuxproc TaskPlugin=task/none SchedulerType=sched/builtin SelectType=select/linear \
  SchedulerParameters=batch_sched_delay=0 MpiDefault=none SlurmdParameters=config_overrides ReturnToService=2 KillWait=2 \
  MailProg=/bin/true "$(node n1 7001)" "$(node n2 7002)" \
  'PartitionName=p Nodes=n1,n2 Default=YES DefaultTime=30 MaxTime=40 State=UP' >slurm.conf
export SLURM_CONF="$PWD/slurm.conf"
munged -F -f --key-file="$PWD/key" --socket="$PWD/munge.sock" --pid-file="$PWD/m.pid" --seed-file="$PWD/seed" &
until [ -e munge.sock ]; do sleep 0.1; done
slurmctld -D -c &
slurmd -D -N n1 &
slurmd -D -N n2 &
until [ "$(sinfo -h -t idle -o %D)" = 2 ]; do sleep 0.2; done
: >ready
wait
"#;

pub struct Sshd {
    pub home: PathBuf,
    /// Its lines in the client's settings.
    pub settings: String,
    pub relay: Relay,
    _process: Tree,
}

/// The way to a server, which can be cut.
#[derive(Clone, Default)]
pub struct Relay(Arc<Mutex<(bool, Vec<TcpStream>)>>);

pub fn is_root() -> bool {
    Path::new("/proc/self").metadata().is_ok_and(|own| own.uid() == 0)
}

impl Sshd {
    /// `programs` are put on the PATH of its account.
    #[expect(clippy::disallowed_methods, reason = "this stays on loopback")]
    pub fn start(name: &str, folder: &Path, programs: &Path) -> Result<Self> {
        let (port, relay) = (TcpListener::bind("127.0.0.1:0")?.local_addr()?.port(), Relay::default());
        let process =
            serve(folder, &[], SSHD, &[&port.to_string(), &format!("{}:{PATH}", programs.display())])?;
        wait_until("sshd", || TcpStream::connect(("127.0.0.1", port)).is_ok())?;
        fs::replace_derived(
            &folder.join("known"),
            format!("{name} {}", fs_err::read_to_string(folder.join("host.pub"))?),
        )?;
        let settings = format!(
            "Host {name}\nHostName 127.0.0.1\nPort {}\nUser root\nHostKeyAlias {name}\nIdentityFile {1}/user\nIdentitiesOnly yes\n\
             IdentityAgent none\nUserKnownHostsFile {1}/known\nGlobalKnownHostsFile none\n",
            relay.open(port)?,
            folder.display(),
        );
        Ok(Self { home: folder.join("home"), settings, relay, _process: process })
    }
}

/// Starts Slurm in a network of its own, and puts programs that reach it into `programs`.
pub fn slurm(folder: &Path, programs: &Path) -> Result<Tree> {
    let process = serve(folder, &["--net", "--uts", "--pid", "--mount-proc"], SLURM, &[])?;
    wait_until("Slurm", || folder.join("ready").exists())?;
    for name in ["sbatch", "squeue", "scancel"] {
        let text = format!(
            "#!/bin/sh\nSLURM_CONF={0}/slurm.conf exec nsenter --target {1} --net --mount \
             /bin/sh -c 'cd \"$0\" && exec /usr/bin/{name} \"$@\"' \"$PWD\" \"$@\"\n",
            folder.display(),
            process.id(),
        );
        fs::replace_derived(&programs.join(name), text)?;
        fs::set_executable(&programs.join(name), true)?;
    }
    Ok(process)
}

fn serve(folder: &Path, namespaces: &[&str], script: &str, arguments: &[&str]) -> Result<Tree> {
    ensure!(is_root(), "the servers of this scenario need root");
    let overlay = format!(
        "mount -t overlay none -o lowerdir={}/usr:/usr,upperdir=upper,workdir=scratch /usr",
        unpacked()?.display()
    );
    let script = format!("set -e\nmkdir upper scratch\n{overlay}\nset +e\n{script}");
    fs_err::create_dir_all(folder)?;
    let mut line = command("unshare");
    line.env_clear().env("PATH", PATH).env("HOME", folder).current_dir(folder);
    line.args(["--mount", "--fork", "--kill-child"])
        .args(namespaces)
        .args(["sh", "-c", &script, "sh"])
        .args(arguments);
    line.stdout(Stdio::null()).stderr(std::fs::File::create(folder.join("log"))?);
    Ok(Tree::spawn(line)?)
}

fn unpacked() -> Result<PathBuf> {
    let folder = crate::tools_folder()?.join("servers");
    let _lock = fs::open_locked(&folder.with_extension("lock"))?;
    if !folder.join("unpacked").exists() {
        fs_err::create_dir_all(folder.join("packages/partial"))?;
        let archives = format!("Dir::Cache::archives={}/packages", folder.display());
        let download = ["--download-only", "--no-install-recommends", "-o", &archives];
        crate::apt::install(&Vec::from_iter(download.into_iter().chain(PACKAGES.split(' '))))?;
        let unpack = "mkdir -p usr && ln -sfn usr/lib lib && for one in packages/*.deb; do [ ! -e $one ] || \
                      dpkg-deb --fsys-tarfile $one | tar x --keep-directory-symlink || exit; done && : >unpacked";
        ensure!(shell(unpack).current_dir(&folder).status()?.success(), "cannot unpack {PACKAGES}");
    }
    Ok(folder)
}

impl Relay {
    /// Drops every connection, and refuses new ones until it is mended.
    pub fn set_cut(&self, is_cut: bool) {
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        state.0 = is_cut;
        state.1.drain(..).filter(|_| is_cut).for_each(|stream| drop(stream.shutdown(Shutdown::Both)));
    }

    fn open(&self, to: u16) -> Result<u16> {
        let (listener, relay) = (TcpListener::bind("127.0.0.1:0")?, self.clone());
        let port = listener.local_addr()?.port();
        std::thread::spawn(move || {
            listener.incoming().flatten().for_each(|client| drop(relay.pass(client, to)))
        });
        Ok(port)
    }

    #[expect(clippy::disallowed_methods, reason = "this stays on loopback")]
    fn pass(&self, client: TcpStream, to: u16) -> std::io::Result<()> {
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if !state.0 {
            let server = TcpStream::connect(("127.0.0.1", to))?;
            for (from, into) in [(&client, &server), (&server, &client)] {
                let (mut from, mut into) = (from.try_clone()?, into.try_clone()?);
                into.set_nodelay(true)?;
                std::thread::spawn(move || {
                    let _ = std::io::copy(&mut from, &mut into);
                    into.shutdown(Shutdown::Both)
                });
            }
            state.1.extend([client, server]);
        }
        Ok(())
    }
}
