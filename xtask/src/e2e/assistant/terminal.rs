//! The conversation with a person who sits at a terminal.

use std::io::{Read, Write};
use std::process::{ChildStdin, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jarvis_sys::process::{Ending, Tree};
use serde_json::json;
use testkit::Home;
use testkit::assistant::Assistant;
use testkit::provider::Reply;

use super::assistant;

const PATIENCE: Duration = Duration::from_secs(30);
const QUESTION: &str = "Allow it? [y]es, [a]lways, or [N]o:";
const PROMPT: &str = "\n> ";
const STOPPED: &str = "Stopped. Nothing more";
const CTRL_C: &str = "\u{3}";
const CTRL_D: &str = "\u{4}";

/// A command in a pseudo-terminal.
struct Terminal {
    process: Tree,
    keys: ChildStdin,
    shown: Receiver<Vec<u8>>,
    /// What has been shown since the last text that was waited for.
    unread: String,
}

pub fn questions(home: &Home) -> Result<()> {
    let jarvis = assistant(home, &[], "");
    let write = |name: &str| jarvis.model.push(Reply::call("disk_write", json!({"path": name, "text": "x"})));
    let mut terminal = Terminal::start(&jarvis, "jarvis ask")?;
    for (name, answer, outcome) in [
        ("a", "n\n", "you said no"),
        ("a", "\n", "you said no"),
        ("a", CTRL_C, STOPPED),
        ("a", "stop\n", STOPPED),
        ("a", "y\n", "done: "),
        ("b", "always\n", "done: "),
    ] {
        terminal.wait_for(PROMPT)?;
        write(name);
        terminal.answer("", "write a note\n")?;
        terminal.answer(QUESTION, answer)?;
        terminal.wait_for(outcome)?;
        ensure!(home.path("shop").join(name).exists() == (outcome == "done: "), "{answer:?} was not heeded");
    }
    terminal.wait_for(PROMPT)?;
    write("c");
    terminal.answer("", "write a note\n")?;
    terminal.wait_for("c now holds 1 byte")?;
    terminal.answer(PROMPT, CTRL_D)?;
    terminal.expect_exit(0)?;

    // A single request, and a command of the body, ask in the same way.
    write("~/papers/d");
    for (line, answer, code) in
        [("jarvis ask write a note", "y\n", 0), ("jarvis disk write ~/papers/e x", CTRL_C, 1)]
    {
        let mut terminal = Terminal::start(&jarvis, line)?;
        terminal.answer(QUESTION, answer)?;
        terminal.expect_exit(code)?;
    }
    ensure!(home.path("papers/d").exists() && !home.path("papers/e").exists(), "an answer was not heeded");
    let pending = jarvis.jarvis("approve --json").json()["pending"].take();
    ensure!(pending == json!([]), "these still wait: {pending:#}");
    Ok(())
}

pub fn stopping(home: &Home) -> Result<()> {
    let jarvis = assistant(home, &[], "");
    let mut terminal = Terminal::start(&jarvis, "jarvis ask")?;
    for way in [CTRL_C, "stop\n"] {
        jarvis.model.push(Reply::HangAfter("Light is scattered. And the".into()));
        terminal.answer(PROMPT, "why is the sky blue?\n")?;
        terminal.answer("model: Light is scattered.", way)?;
        jarvis.model.wait_for_hangup();
        terminal.wait_for(STOPPED)?;
    }
    jarvis.model.push(Reply::text("Four."));
    terminal.answer("> ", "what is two and two?\n")?;
    terminal.wait_for("model: Four.")?;
    terminal.answer(PROMPT, CTRL_C)?;
    terminal.expect_exit(0)
}

impl Terminal {
    fn start(jarvis: &Assistant, line: &str) -> Result<Self> {
        let mut script = jarvis.home.command(which::which("script")?, jarvis.folder);
        script.args(["-qefc", &format!("exec {line}"), "/dev/null"]).env("NO_COLOR", "1");
        script.stdin(Stdio::piped()).stdout(Stdio::piped());
        let (mut process, (show, shown)) = (Tree::spawn(script)?, channel());
        let (keys, mut screen) =
            process.take_stdin().zip(process.take_stdout()).context("it has no pipes")?;
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(count @ 1..) = screen.read(&mut bytes) {
                let _ = show.send(bytes[..count].to_vec());
            }
        });
        Ok(Self { process, keys, shown, unread: String::new() })
    }

    fn wait_for(&mut self, text: &str) -> Result<()> {
        loop {
            if let Some((_, rest)) = self.unread.split_once(text) {
                self.unread = rest.into();
                return Ok(());
            }
            let more = self.shown.recv_timeout(PATIENCE);
            self.unread +=
                &String::from_utf8_lossy(&more.with_context(|| format!("no {text:?} in {:?}", self.unread))?);
        }
    }

    fn answer(&mut self, text: &str, keys: &str) -> Result<()> {
        self.wait_for(text)?;
        Ok(self.keys.write_all(keys.as_bytes())?)
    }

    fn expect_exit(self, code: i32) -> Result<()> {
        let ending = self.process.finish(PATIENCE, || false)?;
        ensure!(
            matches!(ending, Ending::Exited(status) if status.code() == Some(code)),
            "it ended with {ending:?}"
        );
        Ok(())
    }
}
