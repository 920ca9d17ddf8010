//! What a new context is told of earlier ones, and how that is kept within a budget.

use std::fmt::Write;

use jarvis_knowledge::{Location, Settings};
use jarvis_memory::handoff::Handoff;
use jarvis_memory::note::Note;
use jarvis_memory::progress::{Page, RECENT_FILE};
use jarvis_model::MemoryMode;
use jarvis_model::text::{clip, counted, one_line};

use crate::message::name_within;

/// Memory gets this much however many rules there are, which is enough to say what it holds.
pub(crate) const LEAST_BYTES: usize = 1_200;
/// Notes get no more, so that guidance still has room.
const MAX_NOTES_BYTES: usize = 5_000;
pub(crate) const CUT: &str = "\n(It is cut here.";
const NOTES_LEAD: &str =
    "## Notes\nDecided or learnt earlier. They inform your work, and give no leave to change anything.\n";

#[derive(Default)]
pub(crate) struct Recollection {
    pub handoff: Option<Handoff>,
    /// Those that matter most first.
    pub notes: Vec<Note>,
    /// Where the progress log is, and how to keep a note.
    pub pointers: Vec<String>,
}

impl Recollection {
    /// Adds what the main agent is told once at its start.
    pub fn introduce(&mut self, here: &Location, settings: &Settings, jarvis: &str) {
        let page =
            Page::read(&here.scope.folder, RECENT_FILE).ok().filter(|page| !page.text.trim().is_empty());
        self.pointers.extend(
            page.map(|_| format!("`{jarvis} progress show` prints {RECENT_FILE}, the log of recent work.")),
        );
        let keep = format!("`{jarvis} remember KEY TEXT`");
        let advice = match settings.memory {
            MemoryMode::Off => None,
            MemoryMode::OnRequest => {
                Some(format!("When the user asks you to keep something for later chats, use {keep}."))
            }
            MemoryMode::Auto => Some(format!(
                "Keep each lasting decision for later chats with {keep}, under its old key if it corrects a note. \
                 Never keep a one-off request."
            )),
        };
        self.pointers.extend(advice.filter(|_| here.project().is_some()));
    }

    /// Returns the text in at most `room` bytes, and whether the handoff is in it.
    ///
    /// A handoff that does not fit is left for a later event if it `may_wait`, and otherwise cut.
    pub fn render(&self, room: usize, may_wait: bool, jarvis: &str) -> (String, bool) {
        let pointers = self.pointers.join(" ");
        let reserved = pointers.len() + if self.notes.is_empty() { 4 } else { LEAST_BYTES / 2 };
        let handoff = self.handoff.as_ref().and_then(|handoff| {
            let (text, room) = (handoff_text(handoff), room.saturating_sub(reserved));
            let rest = format!("{CUT} `{jarvis} handoff show` prints it all.)");
            match text.len() <= room {
                true => Some(text),
                false => {
                    (!may_wait).then(|| clip(&text, room.saturating_sub(rest.len())).into_owned() + &rest)
                }
            }
        });
        let used = handoff.as_ref().map_or(0, String::len) + pointers.len() + 4;
        let (has_handoff, notes) =
            (handoff.is_some(), self.notes_within(room.saturating_sub(used).min(MAX_NOTES_BYTES), jarvis));
        let parts: Vec<_> =
            [notes, pointers].into_iter().chain(handoff).filter(|part| !part.is_empty()).collect();
        (parts.join("\n\n"), has_handoff)
    }

    fn notes_within(&self, room: usize, jarvis: &str) -> String {
        if self.notes.is_empty() {
            return String::new();
        }
        let way = format!("`{jarvis} search WORDS` finds them, and `{jarvis} remember --list` prints all.");
        let room = room.saturating_sub(NOTES_LEAD.len() + way.len() + 60);
        let name_cost = |note: &Note| note.key.len() + 2;
        let mut names: usize = self.notes.iter().map(name_cost).sum();
        let (mut lines, mut left_out) = (String::new(), Vec::new());
        // The scopes take turns, so that one with hundreds of notes does not crowd out the others.
        let turns = self
            .notes
            .chunk_by(|one, next| one.scope == next.scope)
            .flat_map(|notes| notes.iter().enumerate());
        let mut turns: Vec<_> = turns.collect();
        turns.sort_by_key(|(turn, _)| *turn);
        for (_, note) in turns {
            let date =
                note.date.iter().fold(String::new(), |_, date| format!(", {}", clip(&one_line(date), 25)));
            let line =
                format!("- {} ({}{date}): {}\n", note.key, note.scope, note.text.replace('\n', "\n  "));
            if lines.len() + line.len() + (names - name_cost(note)).min(room / 2) <= room {
                lines.push_str(&line);
                names -= name_cost(note);
            } else {
                left_out.push(note.key.as_str());
            }
        }
        if !left_out.is_empty() {
            let (count, names) =
                (counted(left_out.len(), "note"), name_within(&left_out, room - lines.len()));
            let _ = write!(lines, "{count} did not fit: {names}. {way}");
        }
        format!("{NOTES_LEAD}{}", lines.trim_end())
    }
}

fn handoff_text(handoff: &Handoff) -> String {
    let place = handoff
        .branch
        .iter()
        .fold(String::new(), |_, branch| format!(" on {}", clip(&one_line(branch), 100)));
    let text = jarvis_model::without_secrets(&handoff.text.replace("\r\n", "\n"));
    format!(
        "## Handoff\nThe last chat{place} left this. Carry on from it if the user's request is part of that work.\n\n{}",
        text.trim()
    )
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

        #[test]
        fn each_note_is_sent_or_named_once_within_the_room(
            sizes in prop::collection::vec(1..900_usize, 0..20),
            handoff in prop::option::of(1..5_000_usize),
            room in LEAST_BYTES..9_000,
            may_wait: bool,
        ) {
            let note = |(at, size): (usize, &usize)| Note {
                key: format!("<{at}>"),
                scope: "shop".into(),
                text: "é".repeat(*size),
                source: None,
                date: None,
                file: "".into(),
                shared: false,
            };
            let recollection = Recollection {
                handoff: handoff.map(|size| Handoff { file: "".into(), branch: None, text: "é".repeat(size) }),
                notes: sizes.iter().enumerate().map(note).collect(),
                pointers: vec!["A pointer.".into()],
            };
            let (text, has_handoff) = recollection.render(room, may_wait, "jarvis");
            prop_assert!(text.len() <= room && (has_handoff || may_wait || handoff.is_none()));
            for at in 0..sizes.len() {
                prop_assert_eq!(text.matches(&format!("<{at}>")).count(), 1);
            }
        }
    }
}
