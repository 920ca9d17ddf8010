//! Ranking 10,000 notes. The peer is `rg`, which only finds the lines.

use std::path::Path;

use anyhow::{Context, Result};
use testkit::Home;

use super::{Contender, compare, let_files_settle};

const NOTES: u64 = 10_000;
const WORDS_IN_A_NOTE: u64 = 50;
const VOCABULARY: f64 = 20_000.0;

pub fn run(jarvis: &Path) -> Result<()> {
    let (floor, rg) = (which::which("true")?, which::which("rg").context("this needs ripgrep")?);
    let home = &Home::new(jarvis);
    home.repository("shop", &["README.md"]);
    home.jarvis("shop", "init --yes").succeeded();
    for note in 0..NOTES {
        let words: Vec<_> = (0..WORDS_IN_A_NOTE).map(|at| word(rank(note * WORDS_IN_A_NOTE + at))).collect();
        let text = format!("---\nsource: the user\ndate: 2026-01-31\n---\n{}.\n", words.join(" "));
        home.write(&format!(".jarvis/projects/shop/notes/note-{note}.md"), text);
    }
    let_files_settle();
    for (title, ranks) in
        [("one rare word", vec![5_000]), ("three words, one of them in most notes", vec![1, 60, 900])]
    {
        let words: Vec<_> = ranks.into_iter().map(word).collect();
        let peer = |_| {
            let mut peer = home.command(&rg, ".jarvis");
            // With its output thrown away, rg would stop at the first match unless it has to count.
            peer.args(["--ignore-case", "--stats", &words.join("|"), "projects/shop/notes"]);
            Ok(peer)
        };
        let contenders = [
            Contender::new("true (floor)", |_| Ok(home.command(&floor, ""))),
            Contender::new("rg -i (peer)", peer),
            Contender::new("jarvis search", |_| {
                Ok(home.jarvis_command("shop", &format!("search {}", words.join(" "))))
            }),
        ];
        println!("{NOTES} notes, {title}");
        compare(&contenders, 31)?;
    }
    Ok(())
}

/// Returns the rank of the word at a position. As in real text, a word is about as frequent as its rank is low.
fn rank(position: u64) -> u64 {
    let share = (position as f64 * std::f64::consts::GOLDEN_RATIO).fract();
    VOCABULARY.powf(share) as u64
}

fn word(rank: u64) -> String {
    let syllable = |number: u64| {
        [b"bdfgklmnprstvz"[(number % 14) as usize], b"aiou"[(number / 14 % 4) as usize]].map(char::from)
    };
    [rank, rank / 56 + 3, rank / 3_136 + 7].into_iter().flat_map(syllable).collect()
}
