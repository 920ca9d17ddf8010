//! A room without a sound card: a PulseAudio server whose microphone hears exactly what its speakers play.

use std::collections::BTreeMap;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use jarvis_sys::process::{self, Tree};
use jarvis_voice::{HEARING_RATE, Sound};
use tempfile::{NamedTempFile, TempDir};

const PATIENCE: Duration = Duration::from_secs(30);
const RAW: [&str; 4] = ["--raw", "--format=float32le", "--channels=1", "--rate=16000"];

/// Dropping it ends the server.
pub(crate) struct Room {
    _server: Tree,
    folder: TempDir,
}

/// All that is heard in a room from some moment on.
pub(crate) struct Recording {
    _recorder: Tree,
    file: NamedTempFile,
}

impl Room {
    pub fn new() -> Result<Self> {
        crate::apt::install_programs(&[("pulseaudio", "pulseaudio"), ("pacat", "pulseaudio-utils")])?;
        let folder = tempfile::tempdir()?;
        let socket = folder.path().join("socket");
        let mut server = program("pulseaudio", &folder)?;
        server.args(["-n", "--daemonize=no", "--exit-idle-time=-1", "--disable-shm", "--use-pid-file=no"]);
        server.args(["-L", "module-null-sink sink_name=room rate=16000 channels=1 norewinds=1", "-L"]);
        server.arg(format!("module-native-protocol-unix socket={} auth-anonymous=1", socket.display()));
        server.stderr(Stdio::null());
        let room = Self { _server: Tree::spawn(server)?, folder };
        wait_until("the sound server answers", || room.microphones().is_ok())?;
        Ok(room)
    }

    /// Returns what a program needs in its environment to be in this room.
    pub fn variables(&self) -> BTreeMap<String, String> {
        BTreeMap::from([("PULSE_SERVER".into(), address(&self.folder))])
    }

    /// Plays a sound as someone in the room would make it, and returns when it is over.
    pub fn play(&self, sound: &Sound) -> Result<()> {
        let bytes: Vec<_> =
            sound.resampled(HEARING_RATE).samples.into_iter().flat_map(f32::to_le_bytes).collect();
        let mut player = program("pacat", &self.folder)?;
        let output = process::output_with_input(player.args(RAW).arg("--latency-msec=200"), &bytes)?;
        ensure!(output.status.success(), "pacat failed: {}", String::from_utf8_lossy(&output.stderr));
        Ok(())
    }

    pub fn record(&self) -> Result<Recording> {
        let file = NamedTempFile::new()?;
        let mut recorder = program("pacat", &self.folder)?;
        recorder.args(RAW).args(["--record", "--latency-msec=20"]).stdout(file.reopen()?);
        let recording = Recording { _recorder: Tree::spawn(recorder)?, file };
        wait_until("the recording starts", || {
            recording.so_far().is_ok_and(|sound| !sound.samples.is_empty())
        })?;
        Ok(recording)
    }

    /// Returns how many streams listen, recordings included.
    pub fn microphones(&self) -> Result<usize> {
        let output = program("pactl", &self.folder)?.args(["list", "short", "source-outputs"]).output()?;
        ensure!(output.status.success(), "pactl failed: {}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8_lossy(&output.stdout).lines().count())
    }
}

impl Recording {
    pub fn so_far(&self) -> Result<Sound> {
        let bytes = fs_err::read(self.file.path())?;
        let samples = bytes.as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes)).collect();
        Ok(Sound { samples, rate: HEARING_RATE })
    }
}

fn address(folder: &TempDir) -> String {
    format!("unix:{}", folder.path().join("socket").display())
}

fn program(name: &str, folder: &TempDir) -> Result<Command> {
    let path = which::which(name)
        .with_context(|| format!("{name} is missing: install pulseaudio and pulseaudio-utils"))?;
    let mut command = process::command(path);
    command.env_clear().env("HOME", folder.path()).env("XDG_RUNTIME_DIR", folder.path());
    command.env("PULSE_SERVER", address(folder));
    Ok(command)
}

pub(super) fn wait_until(what: &str, is_so: impl Fn() -> bool) -> Result<()> {
    let started = Instant::now();
    while !is_so() {
        ensure!(started.elapsed() < PATIENCE, "waited in vain until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok(())
}
