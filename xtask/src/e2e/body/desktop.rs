//! A desktop of its own: Xvfb with openbox.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use jarvis_body::Variables;
use jarvis_body::windows::{self, Window};
use jarvis_sys::process::{Tree, command};

use super::{GO, eventually};

const PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// Dropping it ends the server, and with it every program that has a window there.
pub(in crate::e2e) struct Desktop {
    programs: Vec<Tree>,
    server: Option<Tree>,
    display: String,
    home: tempfile::TempDir,
}

/// A window that is no terminal, and notes each key that it gets.
pub(in crate::e2e) struct Pad {
    pub window: Window,
    events: PathBuf,
}

impl Desktop {
    pub fn start() -> Result<Self> {
        let mut server = command("Xvfb");
        server.args(["-displayfd", "1", "-nolisten", "tcp", "-noreset", "-screen", "0", "1280x900x24"]);
        server.env_clear().env("PATH", PATH).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut server = Tree::spawn(server)?;
        let printed = BufReader::new(server.take_stdout().context("Xvfb has no output")?).lines().next();
        let display = format!(":{}", printed.context("Xvfb did not start")??);
        let mut desktop =
            Self { programs: Vec::new(), server: Some(server), display, home: tempfile::tempdir()? };
        // It announces itself before it is ready to manage a window.
        let mut manager = desktop.command("openbox");
        manager.args(["--sm-disable", "--startup", "touch managed"]);
        desktop.programs.push(Tree::spawn(manager)?);
        eventually("openbox", || desktop.home().join("managed").exists().then_some(()))?;
        Ok(desktop)
    }

    /// Returns the value for `DISPLAY`.
    pub fn display(&self) -> &str {
        &self.display
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    /// Returns all the variables that a program on this desktop gets.
    pub fn variables(&self) -> Variables {
        let home = self.home().to_string_lossy();
        let all = [("DISPLAY", self.display()), ("HOME", &home), ("PATH", PATH), ("LANG", "C.UTF-8")];
        all.map(|(name, value)| (name.into(), value.into())).into()
    }

    pub fn windows(&self) -> Result<Vec<Window>> {
        Ok(windows::Desktop::connect(self.home(), &self.variables(), GO)?.list()?)
    }

    pub fn wait_for(&self, title: &str) -> Result<Window> {
        let shown = || self.windows().ok()?.into_iter().find(|it| it.title.contains(title) && it.is_visible);
        eventually(&format!("a window called {title:?}"), shown)
    }

    /// Starts a program, and waits for its window.
    pub fn show(&mut self, title: &str, program: &str, arguments: &[&str]) -> Result<Window> {
        let mut line = self.command(program);
        line.args(arguments);
        self.programs.push(Tree::spawn(line)?);
        self.wait_for(title)
    }

    pub fn pad(&mut self, title: &str) -> Result<Pad> {
        let events = self.home().join(format!("events-{}", self.programs.len()));
        let mut line = self.command("stdbuf");
        line.args(["-oL", "xev", "-event", "keyboard", "-name", title])
            .stdout(std::fs::File::create(&events)?);
        self.programs.push(Tree::spawn(line)?);
        Ok(Pad { window: self.wait_for(title)?, events })
    }

    fn command(&self, program: &str) -> Command {
        let mut line = command(program);
        line.env_clear()
            .envs(self.variables())
            .current_dir(self.home())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        line
    }
}

impl Drop for Desktop {
    fn drop(&mut self) {
        self.programs.clear();
        // Only a server that is asked to end removes its socket.
        if let Some(server) = self.server.take() {
            let _ = jarvis_sys::process::shell(&format!("kill {}", server.id())).status();
            let _ = server.finish(Duration::from_secs(5), || false);
        }
    }
}

impl Pad {
    /// Returns what has been typed so far, with Enter as a line break.
    pub fn text(&self) -> String {
        let (events, mut bytes) = (self.events(), Vec::new());
        for line in events.lines().filter(|line| line.contains("XmbLookupString gives")) {
            let listed = line.split(['(', ')']).nth(1).unwrap_or_default();
            bytes.extend(listed.split(' ').filter_map(|byte| u8::from_str_radix(byte, 16).ok()));
        }
        String::from_utf8_lossy(&bytes).replace('\r', "\n")
    }

    pub fn wait_for(&self, text: &str) -> Result<()> {
        eventually(&format!("{text:?}"), || (self.text() == text).then_some(()))
            .with_context(|| format!("the window holds {:?}", self.text()))
    }

    pub(super) fn is_key_held(&self) -> bool {
        let events = self.events();
        events.matches("KeyPress event").count() != events.matches("KeyRelease event").count()
    }

    fn events(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.events).unwrap_or_default()).into()
    }
}
