//! The progress log: the newest blocks in one file, and all others in an archive beside it.
//!
//! The archive is replaced first. A crash between the two files thus leaves a block in both, never in neither,
//! and every reader takes the copy in the archive for what it is.

mod merge;

use std::path::{Path, PathBuf};

use jarvis_model::{Digest, Problem};
use jarvis_sys::fs::{optional, read_exactly};
use jiff::Timestamp;

use crate::files::{in_any_case, unreadable};

pub const RECENT_FILE: &str = "PROGRESS.md";
pub const ARCHIVE_FILE: &str = "PROGRESS-archive.md";
const RECENT_BLOCKS: usize = 10;
pub const MAX_BLOCK_BYTES: usize = 64 << 10;
const MAX_FILE_BYTES: u64 = 256 << 20;
const RECENT_HEAD: &str = "# Progress\n\nNewest first. `jarvis search` finds older blocks.\n\n";
const ARCHIVE_HEAD: &str = "# Earlier progress\n\n";
const BEGIN: &str = "<!-- jarvis:block ";
const END: &str = "<!-- jarvis:end block ";

/// One of the two files.
#[derive(Clone, Debug)]
pub struct Page {
    pub file: PathBuf,
    pub text: String,
}

#[derive(Clone, Debug)]
pub struct Log {
    pub recent: Page,
    pub archive: Page,
}

/// A heading and all up to the next, exactly as it stands in its file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block<'t>(pub &'t str);

impl Page {
    pub fn read(folder: &Path, name: &str) -> Result<Self, Problem> {
        let file = in_any_case(folder, name);
        let text =
            optional(read_exactly(&file, MAX_FILE_BYTES)).map_err(|error| unreadable(&file, &error))?;
        Ok(Self { file, text: text.unwrap_or_default() })
    }

    /// Returns the text before the first block, and the blocks, newest first.
    pub fn split(&self) -> (&str, Vec<Block<'_>>) {
        split(&self.text)
    }

    fn with(&self, default_head: &str, blocks: &[Block]) -> Self {
        let head = self.split().0;
        let mut text = String::from(if self.text.trim().is_empty() { default_head } else { head });
        for block in blocks {
            if !text.trim_start_matches('\u{feff}').is_empty() && !text.ends_with('\n') {
                text.push('\n');
            }
            text.push_str(block.0);
        }
        Self { file: self.file.clone(), text }
    }
}

impl Log {
    /// Reads the log in a scope's folder.
    pub fn read(folder: &Path) -> Result<Self, Problem> {
        Ok(Self { recent: Page::read(folder, RECENT_FILE)?, archive: Page::read(folder, ARCHIVE_FILE)? })
    }

    /// Returns every block once, newest first.
    pub fn blocks(&self) -> Vec<Block<'_>> {
        let (recent, archived) = (self.recent.split().1, self.archive.split().1);
        let is_double = |count: &usize| {
            recent[recent.len() - count..]
                .iter()
                .zip(&archived)
                .all(|(one, other)| one.0.trim_end() == other.0.trim_end())
        };
        let doubles = (1..=recent.len().min(archived.len())).rfind(is_double).unwrap_or(0);
        recent.into_iter().chain(archived.into_iter().skip(doubles)).collect()
    }

    /// Returns the log with one more block, after reading it back and finding every block in it to the byte.
    pub fn with(&self, text: &str, now: Timestamp) -> Result<Self, Problem> {
        let old = self.blocks();
        let id = Digest::of([text, &now.to_string(), &old.len().to_string()]);
        let (id, time) = (id.short(), now.strftime("%Y-%m-%d %H:%M UTC"));
        let line_end = if text.ends_with('\n') { "" } else { "\n" };
        let new = format!("## {time} {BEGIN}{id} -->\n{text}{line_end}{END}{id} -->\n\n");
        let all: Vec<_> = std::iter::once(Block(&new)).chain(old).collect();
        // What a person has moved to the archive stays there.
        self.holding(&all, self.recent.split().1.len() + 1)
    }

    fn holding(&self, all: &[Block], recent_count: usize) -> Result<Self, Problem> {
        let (recent, archived) = all.split_at(recent_count.min(RECENT_BLOCKS).min(all.len()));
        let archive = if archived.is_empty() && self.archive.split().1.is_empty() {
            self.archive.clone()
        } else {
            self.archive.with(ARCHIVE_HEAD, archived)
        };
        let log = Self { recent: self.recent.with(RECENT_HEAD, recent), archive };

        let read_back: Vec<_> = log.recent.split().1.into_iter().chain(log.archive.split().1).collect();
        let is_same =
            |(found, meant): (&Block, &Block)| found == meant || found.0.strip_suffix('\n') == Some(meant.0);
        if read_back.len() == all.len() && read_back.iter().zip(all).all(is_same) {
            return Ok(log);
        }
        let message = "moving the oldest blocks would change what they hold, so nothing was written";
        let cure =
            format!("in this file and in {ARCHIVE_FILE}, give each `{BEGIN}ID -->` its `{END}ID -->` line");
        Err(Problem::error("progress-damaged", &self.recent.file, 1, message, cure))
    }
}

impl Block<'_> {
    pub fn title(&self) -> &str {
        let line = self.0.lines().next().unwrap_or_default();
        line.split(BEGIN).next().unwrap_or(line).trim_start_matches('#').trim()
    }

    /// Returns what stands between its marks, and whatever was added by hand after them.
    pub fn text(&self) -> String {
        let (heading, rest) = self.0.split_once('\n').unwrap_or_default();
        let mark = end_mark(heading);
        let lines = rest.split_inclusive('\n').filter(|line| Some(line.trim()) != mark.as_deref());
        lines.collect::<String>().trim_end().trim_start_matches(['\r', '\n']).into()
    }
}

/// A heading between a block's marks is part of its text. A block that was written by hand has no marks.
pub(crate) fn split(text: &str) -> (&str, Vec<Block<'_>>) {
    let mut offset = text.len() - text.trim_start_matches('\u{feff}').len();
    let placed = |line| {
        offset += str::len(line);
        (offset - str::len(line), line)
    };
    let lines: Vec<(usize, &str)> =
        text.trim_start_matches('\u{feff}').split_inclusive('\n').map(placed).collect();
    let mut ends = std::collections::HashMap::<&str, Vec<usize>>::new();
    for (at, (_, line)) in lines.iter().enumerate().filter(|(_, (_, line))| line.starts_with(END)) {
        ends.entry(line.trim()).or_default().push(at);
    }
    let (mut starts, mut at, mut in_code) = (Vec::new(), 0, false);
    while let Some(&(offset, line)) = lines.get(at) {
        in_code ^= line.starts_with("```") || line.starts_with("~~~");
        if line.starts_with("## ") && (!in_code || line.contains(BEGIN)) {
            in_code = false;
            starts.push(offset);
            let places = end_mark(line).and_then(|mark| ends.get(mark.as_str()));
            at = places
                .and_then(|places| places.get(places.partition_point(|end| *end < at)).copied())
                .unwrap_or(at);
        }
        at += 1;
    }
    starts.push(text.len());
    (&text[..starts[0]], starts.windows(2).map(|pair| Block(&text[pair[0]..pair[1]])).collect())
}

fn end_mark(heading: &str) -> Option<String> {
    heading.split_once(BEGIN).map(|(_, id)| format!("{END}{}", id.trim()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn log(recent: &str) -> Log {
        let page = |text: &str| Page { file: PathBuf::new(), text: text.into() };
        Log { recent: page(recent), archive: page("") }
    }

    #[test]
    fn blocks_written_by_hand_move_on_like_any_other() {
        let mut log =
            log("\u{feff}# Mine\r\n\r\n## Tuesday\r\nTwo.\r\n```\r\n## code\r\n```\r\n## Monday\r\nOne.");
        for number in 0..9 {
            log = log.with(&number.to_string(), Timestamp::UNIX_EPOCH).unwrap();
        }
        assert!(log.recent.text.starts_with("\u{feff}# Mine\r\n\r\n## 1970-01-01 00:00 UTC <!--"));
        assert!(log.recent.text.ends_with("## Tuesday\r\nTwo.\r\n```\r\n## code\r\n```\r\n"));
        assert_eq!(log.archive.text, "# Earlier progress\n\n## Monday\r\nOne.");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_crash_between_the_two_files_loses_and_doubles_nothing(
            steps in prop::collection::vec(("(a|é|\n|\r\n|## |```|<!-- jarvis:block 1 -->|<!-- jarvis:end block 1 -->){0,6}z", any::<bool>()), 0..40),
        ) {
            let (mut log, mut added) = (log(""), Vec::new());
            for (text, crashes) in steps {
                let next = log.with(&text, Timestamp::UNIX_EPOCH).unwrap();
                log.archive = next.archive;
                if !crashes {
                    log.recent = next.recent;
                    added.insert(0, text.trim_start_matches(['\r', '\n']).to_owned());
                    prop_assert_eq!(log.recent.split().1.len() + log.archive.split().1.len(), added.len());
                }
                prop_assert_eq!(log.blocks().iter().map(Block::text).collect::<Vec<_>>(), added.clone());
                prop_assert_eq!(log.recent.split().1.len(), added.len().min(RECENT_BLOCKS));
            }
        }
    }
}
