//! A real `ippeveprinter` on loopback, which keeps each document that it is sent.

use std::net::TcpStream;
use std::path::{Path, PathBuf};

use anyhow::Result;
use jarvis_sys::fs;

use crate::e2e::providers::local::Local;

const PRINTER: &str = "/usr/sbin/ippeveprinter";
const BUS: &str = "/usr/bin/dbus-daemon";
/// It stands for the printing itself, which lasts as long as the file `hold` exists.
const ENGINE: &str = "#!/bin/sh\nwhile [ -e \"${0%/*}/hold\" ]; do sleep 0.02; done\n";

/// It takes plain text and PDF. Dropping it ends it.
pub(in crate::e2e) struct Paper(Local);

impl Paper {
    #[expect(clippy::disallowed_methods, reason = "this stays on loopback")]
    pub fn start() -> Result<Self> {
        crate::apt::install_programs(&[(PRINTER, "cups-ipp-utils"), (BUS, "dbus")])?;
        let mut local = Local::new()?;
        let [engine, spool, socket] = ["engine", "spool", "bus"].map(|name| local.folder().join(name));
        fs::replace_derived(&engine, ENGINE)?;
        fs::set_executable(&engine, true)?;
        fs_err::create_dir(&spool)?;

        // It exits without a bus, although it is told to announce nothing.
        let address = format!("unix:path={}", socket.display());
        let mut bus = local.command(Path::new(BUS));
        bus.args(["--session", "--nofork", &format!("--address={address}")]);
        local.start(bus, |_| socket.exists())?;

        let mut printer = local.command(Path::new(PRINTER));
        printer.env("DBUS_SYSTEM_BUS_ADDRESS", address);
        printer.args(["-r", "off", "-n", "localhost", "-p", &local.port.to_string(), "-k"]);
        printer
            .args(["-f", "text/plain,application/pdf", "-d"])
            .arg(spool)
            .arg("-c")
            .arg(engine)
            .arg("Paper");
        local.start(printer, |local| TcpStream::connect(local.host()).is_ok())?;
        Ok(Self(local))
    }

    pub fn url(&self) -> String {
        format!("ipp://{}/ipp/print", self.host())
    }

    /// Returns its entry for an allow-list.
    pub fn host(&self) -> String {
        self.0.host()
    }

    pub fn spool(&self) -> PathBuf {
        self.0.folder().join("spool")
    }

    /// Returns the documents that have arrived, in the order of their files' names.
    pub fn documents(&self) -> Result<Vec<Vec<u8>>> {
        let mut paths: Vec<_> = fs_err::read_dir(self.spool())?.flatten().map(|entry| entry.path()).collect();
        // The engine's own output is kept beside them.
        paths.retain(|path| path.extension().is_none_or(|extension| extension != "prn"));
        paths.sort();
        Ok(paths.iter().map(fs_err::read).collect::<Result<_, _>>()?)
    }

    /// Makes each job go on printing until [`Paper::release`]. One that is cancelled shows as cancelling until then.
    pub fn hold(&self) -> Result<()> {
        Ok(fs::replace_derived(&self.0.folder().join("hold"), "")?)
    }

    pub fn release(&self) -> Result<()> {
        Ok(fs_err::remove_file(self.0.folder().join("hold"))?)
    }
}
