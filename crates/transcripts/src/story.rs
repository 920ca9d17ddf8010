//! What was said and done in one log, in a size that does not grow with the log.

mod claude;
mod codex;
mod gemini;

use std::collections::BTreeMap;
use std::path::Path;

use jarvis_model::text::clip;
use jarvis_model::{Agent, redact};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::json::{Parsed, Quoted};

const MAX_TURNS: usize = 30;
const MAX_FILES: usize = 2_000;
const MAX_FOLDERS: usize = 50;
const MAX_TEXT_BYTES: usize = 2_000;
/// Of a long reply the end is kept too, since that is where a question stands.
const ENDING_BYTES: usize = 600;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Story {
    pub id: Option<String>,
    /// The session that this one was forked from, or works for.
    pub parent: Option<String>,
    pub is_subagent: bool,
    /// Where it worked, in order of first use.
    pub folders: Vec<String>,
    pub branch: Option<String>,
    pub began: Option<Timestamp>,
    /// When a prompt, a reply or a tool last moved it. Bookkeeping does not count.
    pub last_active: Option<Timestamp>,
    /// Whether it took over the process of another session, as Claude Code's `/clear` does.
    pub follows_clear: bool,
    /// The agent's own account of where things stand, until the next prompt.
    pub recap: Option<String>,
    /// The first turn, and the latest ones.
    pub turns: Vec<Turn>,
    pub turn_count: usize,
    /// Each file that was changed, and when it last was.
    pub files: BTreeMap<String, Option<Timestamp>>,
    pub ending: Ending,
    title: Option<(Naming, String)>,
    /// The latest edits, each with what its file's entry was before, in case it turns out to have failed.
    attempts: Vec<(u64, String, Option<Option<Timestamp>>)>,
    /// A slash command, which is a prompt only if the model answers it.
    command: Option<String>,
    /// Summaries at a log's top, each with the line that it ends at. Most are of other sessions.
    summaries: Vec<(u64, String)>,
    /// Whether something other than the model's words will mark the end of this turn.
    has_end_mark: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    pub time: Option<Timestamp>,
    pub prompt: String,
    /// The last thing that the model said in it.
    pub reply: String,
}

/// How the log ends.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    /// In the middle of a turn.
    #[default]
    Working,
    /// At a tool that puts this before the user.
    Asks(String),
    Done,
    Interrupted,
    Limit(String),
    Failed(String),
}

/// Who gave a title. A later variant outranks an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Naming {
    Summary,
    Model,
    User,
}

impl Story {
    pub fn title(&self) -> Option<&str> {
        self.title.as_ref().map(|(_, title)| title.as_str())
    }

    pub fn last_words(&self) -> Option<&str> {
        self.turns.iter().rev().map(|turn| turn.reply.as_str()).find(|reply| !reply.is_empty())
    }

    /// Returns what the user would have to answer for the work to go on.
    pub fn question(&self) -> Option<&str> {
        match &self.ending {
            Ending::Asks(question) => Some(question),
            // Whoever typed a command such as `/exit` afterwards has seen the question.
            Ending::Done if self.command.is_none() => closing_question(&self.turns.last()?.reply),
            Ending::Done | Ending::Working | Ending::Interrupted | Ending::Limit(_) | Ending::Failed(_) => {
                None
            }
        }
    }

    /// Takes in one line, or a whole log that is one document.
    pub(crate) fn read(&mut self, agent: Agent, bytes: &[u8]) -> Parsed {
        match agent {
            _ if bytes.trim_ascii_start().is_empty() => Ok(()),
            Agent::Claude => claude::read(bytes, self),
            Agent::Codex => codex::read(bytes, self),
            Agent::Gemini => gemini::read(bytes, self),
        }
    }

    /// Puts what a log's first lines say before what its last ones do.
    pub(crate) fn preceded_by(mut self, head: Self) -> Self {
        let later = std::mem::replace(&mut self.folders, head.folders);
        later.iter().for_each(|folder| self.work_in(folder));
        let Self { id, parent, is_subagent, began, follows_clear, .. } = head;
        Self { id, parent, is_subagent, began, follows_clear, ..self }
    }

    /// Masks the secrets in all its texts. Doing so only now spares the many that were replaced meanwhile.
    pub(crate) fn redact(&mut self) {
        let turns = self.turns.iter_mut().flat_map(|turn| [&mut turn.prompt, &mut turn.reply]);
        let ending = match &mut self.ending {
            Ending::Asks(text) | Ending::Limit(text) | Ending::Failed(text) => Some(text),
            Ending::Working | Ending::Done | Ending::Interrupted => None,
        };
        let titles = self.title.iter_mut().map(|(_, title)| title);
        let others =
            self.summaries.iter_mut().map(|(_, text)| text).chain(&mut self.recap).chain(&mut self.command);
        turns.chain(ending).chain(titles).chain(others).for_each(|text| *text = redact(text));
    }

    pub(crate) fn work_in(&mut self, folder: &str) {
        if !folder.is_empty()
            && self.folders.len() < MAX_FOLDERS
            && self.folders.iter().all(|known| known != folder)
        {
            self.folders.push(folder.into());
        }
    }

    fn name(&mut self, naming: Naming, title: Option<Quoted>) {
        let title = title.map(|title| kept(&title.decode())).filter(|title| !title.is_empty());
        if let Some(title) = title.filter(|_| self.title.as_ref().is_none_or(|(known, _)| *known <= naming)) {
            self.title = Some((naming, title));
        }
    }

    fn reach(&mut self, ending: Ending, time: Option<Timestamp>) {
        self.ending = ending;
        self.last_active = time.or(self.last_active);
        self.began = self.began.or(time);
    }

    fn prompt(&mut self, text: &str, time: Option<Timestamp>) {
        let turn = Turn { time, prompt: kept(text), reply: String::new() };
        // Codex tells of a prompt in two ways.
        let is_echo = |last: &Turn| last.prompt == turn.prompt && last.reply.is_empty();
        if !self.turns.last().is_some_and(is_echo) {
            if self.turns.len() == MAX_TURNS {
                self.turns.remove(1);
            }
            self.turns.push(turn);
            self.turn_count += 1;
        }
        (self.recap, self.command) = (None, None);
        self.reach(Ending::Working, time);
    }

    fn say(&mut self, text: &str) {
        if text.trim().is_empty() {
            return;
        }
        if self.turns.is_empty() {
            self.turns.push(Turn::default());
        }
        self.turns.iter_mut().rev().take(1).for_each(|turn| turn.reply = kept(text));
    }

    /// Ends the turn with an error, which may be that of a limit.
    fn fail(&mut self, text: &str, is_limit: bool, time: Option<Timestamp>) {
        let lower = text.to_lowercase();
        let signs = [
            "limit",
            "quota",
            "(429)",
            " 429 ",
            "too long",
            "balance is too low",
            "out of extra usage",
            "resource_exhausted",
        ];
        let is_limit = is_limit || signs.iter().any(|sign| lower.contains(sign));
        self.reach(if is_limit { Ending::Limit(kept(text)) } else { Ending::Failed(kept(text)) }, time);
    }

    fn edit(&mut self, call: u64, file: &str, time: Option<Timestamp>) {
        let folder =
            self.folders.last().map(Path::new).filter(|folder| folder.has_root()).unwrap_or(Path::new(""));
        let file = jarvis_sys::path::fold(&folder.join(file)).to_string_lossy().into_owned();
        let is_known = self.attempts.iter().any(|(known, same, _)| (*known, same) == (call, &file));
        if (!is_known || call == 0) && (self.files.len() < MAX_FILES || self.files.contains_key(&file)) {
            let before = self.files.insert(file.clone(), time);
            self.attempts.drain(..self.attempts.len().saturating_sub(MAX_TURNS));
            self.attempts.push((call, file, before));
        }
    }

    /// Takes back the edits of a call that failed or was refused.
    fn undo(&mut self, call: u64) {
        for (_, file, before) in self.attempts.extract_if(.., |(known, ..)| *known == call) {
            match before {
                Some(time) => self.files.insert(file, time),
                None => self.files.remove(&file),
            };
        }
    }
}

/// Cuts only between words, so that no part of a secret outlasts what marks it as one.
fn kept(text: &str) -> String {
    let text = text.trim();
    if text.len() <= MAX_TEXT_BYTES {
        return text.into();
    }
    let head = clip(text, MAX_TEXT_BYTES - ENDING_BYTES);
    let head = head.rsplit_once(char::is_whitespace).map_or(&*head, |(words, _)| words);
    let tail = &text[text.ceil_char_boundary(text.len() - ENDING_BYTES)..];
    let last_lines = tail.split_once('\n').or_else(|| tail.split_once(". "));
    // Without its first line, the end of a private key would pass for text.
    let tail = last_lines.map(|(_, rest)| rest).filter(|_| !text.contains("PRIVATE KEY"));
    format!("{head} …\n{}", tail.unwrap_or_default()).trim_end().into()
}

/// Returns the question that a reply ends with, or that introduces the choices that it ends with.
fn closing_question(reply: &str) -> Option<&str> {
    let is_choice = |line: &&str| {
        let rest = line.trim_start().trim_start_matches(|next: char| next.is_ascii_digit());
        ["- ", "* ", ". ", ") "].iter().any(|mark| rest.starts_with(mark))
    };
    let ends_asking = |line: &str| {
        !line.starts_with('>') && line.trim_end_matches(['*', '_', ' ', '\r', ')']).ends_with(['?', '？'])
    };
    let mut lines = reply.lines().rev().filter(|line| !line.trim().is_empty());
    let line = lines.find(|line| ends_asking(line) || !is_choice(line)).filter(|line| ends_asking(line))?;
    let sentence = [". ", "! ", "。"].iter().filter_map(|end| Some(line.rfind(end)? + end.len())).max();
    Some(line[sentence.unwrap_or(0)..].trim_matches(['*', '_', '-', ' ', '\r']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_reply_that_ends_by_asking_holds_a_question() {
        for (reply, question) in [
            ("It builds. **Shall I push?**\n", Some("Shall I push?")),
            ("Which one?\n\n1. Red\n2. Blue", Some("Which one?")),
            ("できました。続けますか？", Some("続けますか？")),
            ("Why did it fail? The path was wrong.", None),
            ("Is it done?\n\nYes:\n- built\n- pushed", None),
            ("Mara turned. \"Did you ever love me?\"", None),
            ("Here it is:\n> Who was there?", None),
            ("", None),
        ] {
            assert_eq!(closing_question(reply), question, "{reply}");
        }
    }

    #[test]
    fn a_long_reply_keeps_its_question() {
        let reply = kept(&format!("{}\nShall I go on?", "Many words. ".repeat(900)));
        assert!(reply.len() <= MAX_TEXT_BYTES + 10);
        assert_eq!(closing_question(&reply), Some("Shall I go on?"));
    }
}
