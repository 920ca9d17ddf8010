//! What a file that `jarvis import` wrote says of itself, so that a change on either side is noticed.

use crate::Digest;
use crate::front_matter::{self, Entry};
use crate::marked::own_text;
use crate::text::one_line;

const STAMP: &str = "imported: ";

/// The line `imported: COPY-ORIGINAL`, which holds a digest of each as it was.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stamp {
    copy: String,
    original: String,
    /// Whether the copy has been changed since.
    pub is_edited: bool,
}

impl Stamp {
    /// `head` is the copy's front matter without its last fence, and `body` what follows that.
    pub fn new(head: &str, body: &str, original: &str) -> Self {
        Self {
            copy: digest(&format!("{head}---\n{body}")),
            original: digest_original(original),
            is_edited: false,
        }
    }

    pub fn read(text: &str, matter: &[Entry]) -> Option<Self> {
        let value =
            front_matter::unquote(matter.iter().find(|entry| entry.key == "imported")?.value.as_str()?)?;
        let (copy, original) = value.split_once('-')?;
        let unstamped = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replacen(
            &format!("{STAMP}{value}\n"),
            "",
            1,
        );
        Some(Self { is_edited: digest(&unstamped) != copy, copy: copy.into(), original: original.into() })
    }

    /// Returns the whole text of the copy.
    pub fn file(&self, head: &str, body: &str) -> String {
        format!("{head}{STAMP}{}-{}\n---\n{body}", self.copy, self.original)
    }

    /// Returns whether both stand for the same copy.
    pub fn copies_as(&self, other: &Self) -> bool {
        self.copy == other.copy
    }

    pub fn is_of(&self, original: &str) -> bool {
        self.original == digest_original(original)
    }
}

fn digest_original(text: &str) -> String {
    digest(&one_line(own_text(text).trim_start_matches('\u{feff}')))
}

fn digest(text: &str) -> String {
    Digest::of([text]).short().into()
}
