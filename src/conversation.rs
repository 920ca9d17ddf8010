//! `jarvis ask` with no text: one request for each line, while a stop is heeded at any time.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use clap::{ArgMatches, FromArgMatches};
use jarvis_app::assistant::Reading;
use jarvis_app::commands::Ask;
use jarvis_app::{App, AppError, Dialogue, Proposal, View, World, execute};

use crate::CANCELLED;
use crate::terminal::{Terminal, eprint};

const POLL: Duration = Duration::from_millis(10);

/// What each request of one conversation is made with.
#[derive(Clone)]
struct Setting {
    world: World,
    base: Option<PathBuf>,
    project: Option<String>,
    terminal: Terminal,
}

/// A terminal whose lines are read by another thread.
struct Listener {
    terminal: Terminal,
    /// Each with the number of stops before it.
    lines: Receiver<(usize, String)>,
    stops: Arc<AtomicUsize>,
}

/// Exits with 1 if lines were piped in and any request fell short.
pub fn hold(matches: &ArgMatches, terminal: &Terminal) -> Result<ExitCode, AppError> {
    let Ask { project, new, .. } =
        Ask::from_arg_matches(matches).map_err(|error| AppError::misuse(error.to_string(), "see --help"))?;
    let world = crate::world(crate::working_folder()?)?;
    let setting = Setting { world, base: matches.get_one("home").cloned(), project, terminal: *terminal };
    if new {
        execute(Ask { new, ..setting.ask("") }, &setting.app(), terminal)?;
    }
    if terminal.json {
        return Err(AppError::misuse(
            "--json prints one object, and so needs one request",
            "give the text as an argument",
        ));
    }
    ctrlc::set_handler(|| CANCELLED.store(true, Ordering::Relaxed)).map_err(io::Error::other)?;
    let (is_busy, is_typed) = (Arc::new(AtomicBool::new(false)), io::stdin().is_terminal());
    let listener = listen(setting.clone(), Arc::clone(&is_busy))?;
    if is_typed {
        terminal.progress(
            "Say what you want, or \"help\". \"Stop\" or Ctrl-C ends a request, and Ctrl-D the conversation.",
        );
    }
    let mut fell_short = false;
    while let Some(line) = listener.next_line(if is_typed { "> " } else { "" }, &|| false) {
        match line.trim().to_lowercase().as_str() {
            "" => continue,
            "exit" | "quit" | "bye" => break,
            _ => is_busy.store(true, Ordering::Relaxed),
        }
        fell_short |= !setting.answer(&line, &listener);
        is_busy.store(false, Ordering::Relaxed);
        listener.stops.fetch_add(CANCELLED.fetch_and(!is_typed, Ordering::Relaxed).into(), Ordering::Relaxed);
    }
    Ok(ExitCode::from(u8::from(fell_short && !is_typed)))
}

fn listen(setting: Setting, is_busy: Arc<AtomicBool>) -> io::Result<Listener> {
    let (pass_on, lines) = channel();
    let listener = Listener { terminal: setting.terminal, lines, stops: Arc::default() };
    let stops = Arc::clone(&listener.stops);
    std::thread::Builder::new().spawn(move || {
        for bytes in io::BufRead::split(io::stdin().lock(), b'\n').map_while(Result::ok) {
            let line = String::from_utf8_lossy(&bytes).into_owned();
            if is_busy.load(Ordering::Relaxed) && Reading::of(&line).amid_work(&line).interrupts() {
                stops.fetch_add(1, Ordering::Relaxed);
                setting.answer(&line, &setting.terminal);
            } else if pass_on.send((stops.load(Ordering::Relaxed), line)).is_err() {
                break;
            }
        }
    })?;
    Ok(listener)
}

impl Setting {
    fn app(&self) -> App<'_> {
        App::new(&self.world, self.base.as_deref())
    }

    fn ask(&self, line: &str) -> Ask {
        Ask { words: vec![line.into()], project: self.project.clone(), ..Ask::default() }
    }

    /// Returns whether the request went well.
    fn answer(&self, line: &str, dialogue: &dyn Dialogue) -> bool {
        let shown = execute(self.ask(line), &self.app(), dialogue)
            .and_then(|view| self.terminal.present(&view, &self.world.home).map(|()| !view.is_finding()));
        shown.inspect_err(|error| _ = self.terminal.fail(error)).unwrap_or(false)
    }
}

impl Listener {
    /// Returns nothing at the end of the input, or after an interrupt. A stop also drops the lines that waited.
    fn next_line(&self, prompt: &str, is_called_off: &dyn Fn() -> bool) -> Option<String> {
        eprint(&crate::page::printable(prompt));
        while !CANCELLED.load(Ordering::Relaxed) && !is_called_off() {
            match self.lines.recv_timeout(POLL) {
                Ok((stops, line)) if stops == self.stops.load(Ordering::Relaxed) => return Some(line),
                Ok(_) | Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        eprint(if prompt.is_empty() { "" } else { "\n" });
        None
    }
}

impl Dialogue for Listener {
    fn ask(&self, question: &str, default: &str) -> Result<String, AppError> {
        self.ask_unless(question, &|| false)
            .map(|answer| if answer.is_empty() { default.into() } else { answer })
    }

    /// What was typed before a question is no answer to it.
    fn ask_unless(&self, question: &str, is_called_off: &dyn Fn() -> bool) -> Result<String, AppError> {
        for (_, line) in self.lines.try_iter() {
            self.progress(&format!("Dropped, since it was typed before this question: {line}"));
        }
        Ok(self.next_line(&format!("{question} "), is_called_off).ok_or(AppError::Declined)?.trim().into())
    }

    fn show(&self, proposal: &Proposal) {
        self.terminal.show(proposal);
    }

    fn progress(&self, message: &str) {
        self.terminal.progress(message);
    }

    fn tell(&self, text: &str) {
        self.terminal.tell(text);
    }

    fn is_attended(&self) -> bool {
        self.terminal.is_attended()
    }

    fn announce(&self, line: &str) {
        self.terminal.announce(line);
    }
}
