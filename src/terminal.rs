//! Printing to, and asking, whoever runs the command. Data goes to stdout, and the rest to stderr.

use std::io::{self, IsTerminal, Read, Write};
use std::path::Path;
use std::process::ExitCode;

use anstream::stream::{AsLockedWrite, RawStream};
use jarvis_app::sandbox::Streams;
use jarvis_app::{AppError, Dialogue, Proposal};
use jarvis_model::text::counted;
use serde::Serialize;
use serde_json::json;

use crate::page::{Page, Tone};
use crate::render::Render;

#[derive(Clone, Copy)]
pub struct Terminal {
    pub json: bool,
    pub yes: bool,
}

impl Terminal {
    pub fn print(&self, page: &Page) -> Result<(), AppError> {
        let printed = self.print_bytes(page.text().as_bytes());
        eprint(page.asides());
        printed
    }

    pub fn present(&self, view: &(impl Render + Serialize), home: &Path) -> Result<(), AppError> {
        if self.json {
            return self.print_json(view);
        }
        let mut page = Page::new(home);
        view.render(&mut page);
        self.print(&page)
    }

    pub fn print_json(&self, view: &impl Serialize) -> Result<(), AppError> {
        let mut json = serde_json::to_vec_pretty(view).map_err(io::Error::from)?;
        json.push(b'\n');
        quiet_on_closed_pipe(io::stdout().write_all(&json))
    }

    pub fn print_bytes(&self, bytes: &[u8]) -> Result<(), AppError> {
        quiet_on_closed_pipe(anstream::stdout().lock().write_all(bytes))
    }

    /// Says what failed, and then what to do next.
    pub fn fail(&self, error: &AppError) -> ExitCode {
        let (message, hint) = (error.to_string(), error.hint());
        if self.json {
            let _ = self.print_json(&json!({"error": {"message": message, "hint": hint}}));
        } else {
            let mut page = blank_page();
            page.labelled(Tone::Bad, "error:", &message);
            hint.iter().for_each(|hint| page.blank().labelled(Tone::Strong, "hint:", hint));
            eprint(page.text());
        }
        ExitCode::from(if matches!(error, AppError::Misuse { .. }) { 2 } else { 1 })
    }

    pub fn standard_streams() -> Streams {
        // An escape sequence could make a terminal type or copy something, while a pipe must get every byte.
        fn guarded<S: RawStream + AsLockedWrite + Send + 'static>(stream: S) -> Box<dyn Write + Send> {
            if stream.is_terminal() { Box::new(anstream::StripStream::new(stream)) } else { Box::new(stream) }
        }
        Streams {
            input: if io::stdin().is_terminal() { Box::new(io::empty()) } else { Box::new(io::stdin()) },
            output: guarded(io::stdout()),
            errors: guarded(io::stderr()),
        }
    }

    fn read_answer(&self, prompt: &str) -> Result<String, AppError> {
        self.read_answer_unless(prompt, &|| crate::CANCELLED.load(std::sync::atomic::Ordering::Relaxed))
    }

    fn read_answer_unless(&self, prompt: &str, is_called_off: &dyn Fn() -> bool) -> Result<String, AppError> {
        if !io::stdin().is_terminal() {
            return Err(AppError::misuse(
                "this needs an answer, and there is no terminal to ask on",
                "pass --yes to agree and take defaults",
            ));
        }
        eprint(&crate::page::printable(prompt));
        // In a command that ends gracefully, an interrupt does not end the reading.
        let reading = std::thread::Builder::new().spawn(|| io::stdin().lines().next())?;
        while !reading.is_finished() && !is_called_off() {
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        match reading.is_finished().then(|| reading.join()) {
            Some(Ok(Some(answer))) => Ok(answer?.trim().into()),
            _ => Err(AppError::Declined),
        }
    }
}

impl Dialogue for Terminal {
    fn ask(&self, question: &str, default: &str) -> Result<String, AppError> {
        let offer = if default.is_empty() { String::new() } else { format!(" [{default}]") };
        let answer = if self.yes { String::new() } else { self.read_answer(&format!("{question}{offer} "))? };
        Ok(if answer.is_empty() { default.into() } else { answer })
    }

    fn ask_unless(&self, question: &str, is_called_off: &dyn Fn() -> bool) -> Result<String, AppError> {
        self.read_answer_unless(&format!("{question} "), is_called_off)
    }

    fn show(&self, proposal: &Proposal) {
        let mut page = blank_page();
        page.proposal(proposal);
        page.blank();
        // Whoever is asked must see the plan even if stdout is redirected, and JSON must stay one object.
        if self.json || !self.yes && !io::stdout().is_terminal() && io::stdin().is_terminal() {
            eprint(page.text());
        } else {
            let _ = self.print(&page);
        }
    }

    fn confirm(&self, proposal: &Proposal) -> Result<(), AppError> {
        // Whoever has agreed already wants to see what is touched, and not hundreds of lines.
        let diffs = proposal.diffs.iter().map(|diff| if self.yes { beginning(diff) } else { diff.clone() });
        self.show(&Proposal { steps: proposal.steps.clone(), diffs: diffs.collect() });
        if self.yes || matches!(self.read_answer("Go ahead? [y/N] ")?.to_lowercase().as_str(), "y" | "yes") {
            return Ok(());
        }
        Err(AppError::Declined)
    }

    fn progress(&self, message: &str) {
        let mut page = blank_page();
        page.styled(Tone::Faint, message);
        eprint(page.text());
    }

    fn tell(&self, text: &str) {
        let mut page = blank_page();
        page.line(text);
        eprint(page.text());
    }

    fn is_attended(&self) -> bool {
        !self.json && !self.yes && io::stdin().is_terminal() && io::stdout().is_terminal()
    }

    fn is_private(&self) -> bool {
        io::stdout().is_terminal() && (!self.json || io::stderr().is_terminal())
    }

    fn announce(&self, line: &str) {
        let mut page = blank_page();
        page.line(line);
        if self.json { eprint(page.text()) } else { drop(self.print(&page)) }
    }

    fn streams(&self) -> Option<Streams> {
        (!self.json).then(Self::standard_streams)
    }

    fn piped_input(&self, limit: u64) -> Vec<u8> {
        let mut input = Vec::new();
        if !io::stdin().is_terminal() {
            let _ = io::stdin().take(limit).read_to_end(&mut input);
        }
        input
    }
}

fn beginning(diff: &str) -> String {
    const LINES: usize = 24;
    let rest = diff.lines().count().saturating_sub(LINES);
    let end =
        (rest > 0).then(|| format!("… {} more; `--plan` shows a change in full\n", counted(rest, "line")));
    diff.split_inclusive('\n').take(LINES).chain(end.as_deref()).collect()
}

fn blank_page() -> Page<'static> {
    Page::new(Path::new(""))
}

pub fn eprint(text: &str) {
    let _ = anstream::stderr().write_all(text.as_bytes());
}

fn quiet_on_closed_pipe(result: io::Result<()>) -> Result<(), AppError> {
    match result {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
