//! Text for a terminal. All that is put on a page stays text: it can move no cursor and hide no word.

use std::fmt::Write;
use std::path::Path;

use anstyle::{AnsiColor, Style};
use jarvis_app::{Proposal, Saved};
use jarvis_model::Problem;
pub use jarvis_model::text::printable;
use unicode_width::UnicodeWidthStr;

pub struct Page<'a> {
    home: &'a Path,
    text: String,
    /// Notes and warnings, which go to stderr.
    asides: String,
}

#[derive(Clone, Copy)]
pub enum Tone {
    Plain,
    Strong,
    Faint,
    Good,
    Doubtful,
    Bad,
}

impl Tone {
    fn paint(self, text: &str) -> String {
        let style = match self {
            Self::Plain => Style::new(),
            Self::Strong => Style::new().bold(),
            Self::Faint => Style::new().dimmed(),
            Self::Good => AnsiColor::Green.on_default(),
            Self::Doubtful => AnsiColor::Yellow.on_default(),
            Self::Bad => AnsiColor::Red.on_default(),
        };
        format!("{style}{}{style:#}", printable(text))
    }
}

impl<'a> Page<'a> {
    pub fn new(home: &'a Path) -> Self {
        Self { home, text: String::new(), asides: String::new() }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn asides(&self) -> &str {
        &self.asides
    }

    /// Returns a path with `~` for the home folder.
    pub fn path(&self, path: &Path) -> String {
        match path.strip_prefix(self.home) {
            Ok(rest) if self.home.is_absolute() => {
                Path::new("~").join(rest).components().as_path().display().to_string()
            }
            _ => path.display().to_string(),
        }
    }

    pub fn line(&mut self, text: impl AsRef<str>) {
        self.styled(Tone::Plain, text);
    }

    pub fn styled(&mut self, tone: Tone, text: impl AsRef<str>) {
        let _ = writeln!(self.text, "{}", tone.paint(text.as_ref()));
    }

    pub fn labelled(&mut self, tone: Tone, label: &str, text: &str) {
        let _ = writeln!(self.text, "{} {}", tone.paint(label), printable(text));
    }

    pub fn indented(&mut self, text: &str) {
        text.lines().for_each(|line| self.line(format!("    {line}").trim_end()));
    }

    pub fn blank(&mut self) -> &mut Self {
        self.text.push('\n');
        self
    }

    pub fn notes(&mut self, notes: &[String]) {
        notes.iter().for_each(|note| self.labelled(Tone::Strong, "note:", note));
    }

    /// Warns, on stderr, of errors in files that the result rests on.
    pub fn warn_of(&mut self, problems: &[Problem]) {
        problems.iter().for_each(|problem| self.warn(&format!("{problem}; {}", problem.cure)));
    }

    /// Says something on stderr, where stdout is another program's.
    pub fn aside(&mut self, text: &str) {
        let _ = writeln!(self.asides, "{}", Tone::Faint.paint(text));
    }

    pub fn warn(&mut self, text: &str) {
        let _ = writeln!(self.asides, "{} {}", Tone::Doubtful.paint("warning:"), printable(text));
    }

    /// Lays out rows in columns. The first row is the heading.
    pub fn table(&mut self, rows: impl IntoIterator<Item = Vec<String>>) {
        let cell = |text: String| printable(&text.replace(['\n', '\t'], " "));
        let rows: Vec<Vec<_>> = rows.into_iter().map(|row| row.into_iter().map(cell).collect()).collect();
        let width = |column: usize| {
            rows.iter().filter_map(|row| row.get(column)).map(|text| text.width()).max().unwrap_or(0)
        };
        let widths: Vec<_> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
        for (at, row) in rows.iter().enumerate() {
            let line: String = row
                .iter()
                .zip(&widths)
                .map(|(text, width)| format!("{text}{}", " ".repeat(width + 2 - text.width())))
                .collect();
            self.styled(if at == 0 { Tone::Faint } else { Tone::Plain }, line.trim_end());
        }
    }

    pub fn diff(&mut self, diff: &str) {
        for line in diff.lines() {
            let tone = match line.as_bytes() {
                [b'+', b'+', b'+', ..] | [b'-', b'-', b'-', ..] => Tone::Strong,
                [b'+', ..] => Tone::Good,
                [b'-', ..] => Tone::Bad,
                _ => Tone::Plain,
            };
            self.styled(tone, line);
        }
    }

    pub fn proposal(&mut self, proposal: &Proposal) {
        for diff in &proposal.diffs {
            self.diff(diff);
            self.line("");
        }
        self.styled(Tone::Strong, "Plan:");
        proposal.steps.iter().for_each(|step| self.line(format!("  - {}", step.replace('\n', "\n      "))));
    }

    /// Says what of a change is not in a commit, which is all that a user needs to be told.
    pub fn saved(&mut self, saved: &Saved) {
        for file in &saved.uncommitted {
            let note = format!("{} is changed, and is yours to commit.", self.path(file));
            self.labelled(Tone::Strong, "note:", &note);
        }
        for copy in &saved.copies {
            self.labelled(
                Tone::Strong,
                "note:",
                &format!("Its earlier text is kept in {}.", self.path(copy)),
            );
        }
    }
}
