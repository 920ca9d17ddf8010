//! Finding the `@path` words of a Markdown file.

use std::ops::Range;
use std::path::{Path, PathBuf};

use jarvis_model::front_matter;
use jarvis_sys::path::{expand, fold};
use pulldown_cmark::{Event, Parser, Tag};

use super::Import;

/// What may follow a path in a sentence.
const PUNCTUATION: [char; 10] = [',', '.', ';', ':', '!', '?', ')', ']', '"', '\''];

/// A word that starts with `@`, outside code and comments.
#[derive(Debug, PartialEq, Eq)]
pub struct Mention {
    /// Where the `@` stands.
    pub start: usize,
    /// All up to the next space.
    pub word: String,
}

/// Returns the imports in the text of `file` that name an existing file.
pub fn imports(file: &Path, text: &str, home: &Path) -> Vec<Import> {
    let import = |mention: Mention| {
        let bytes = mention.start..mention.start + 1 + mention.path().len();
        Some(Import { bytes, target: mention.target(file, home) }).filter(|import| import.target.is_file())
    };
    mentions(text).into_iter().filter_map(import).collect()
}

/// Returns a text in which each word that an agent would take for an import is code.
pub fn without_imports(text: &str) -> String {
    // Where the text is put, its first lines are no front matter.
    let whole = format!("\n.\n\n{text}");
    let (mut safe, mut done) = (String::new(), whole.len() - text.len());
    for mention in mentions(&whole) {
        let end = mention.start + 1 + mention.word.trim_end_matches(PUNCTUATION).len();
        if mention.start >= done {
            safe.extend([&whole[done..mention.start], "`", &whole[mention.start..end], "`"]);
            done = end;
        }
    }
    safe + &whole[done..]
}

impl Mention {
    /// Returns the word without a `#fragment` or the punctuation after it.
    pub fn path(&self) -> &str {
        self.word.split('#').next().unwrap_or_default().trim_end_matches(PUNCTUATION)
    }

    pub fn target(&self, file: &Path, home: &Path) -> PathBuf {
        fold(&expand(&self.path().replace("\\ ", " "), file.parent().unwrap_or(file), home))
    }

    /// Returns whether it was surely meant as a file, unlike `@pytest.mark` or `@scope/package`.
    pub fn names_a_document(&self) -> bool {
        let path = self.path().to_lowercase();
        [".md", ".mdc", ".markdown", ".txt"].iter().any(|ending| path.ends_with(ending))
            || ["./", "../", "~/"].iter().any(|start| path.starts_with(start))
    }
}

pub fn mentions(text: &str) -> Vec<Mention> {
    if !text.contains('@') {
        return Vec::new();
    }
    let body = front_matter::split(Path::new(""), text).map_or(0, |(_, body)| body);
    let mut found = Vec::new();
    for run in prose(&text[body..]) {
        let (offset, run) = (body + run.start, &text[body..][run]);
        for (at, _) in run.match_indices('@') {
            let rest = &run[at + 1..];
            let opens = |first: char| first.is_ascii_alphanumeric() || "._-~/".contains(first);
            if (at == 0 || run[..at].ends_with(char::is_whitespace)) && rest.starts_with(opens) {
                let mut spaces = rest.match_indices(char::is_whitespace);
                let end = spaces.find(|(end, space)| *space != " " || !rest[..*end].ends_with('\\'));
                let word = rest[..end.map_or(rest.len(), |(end, _)| end)].into();
                found.push(Mention { start: offset + at, word });
            }
        }
    }
    found
}

/// Returns the unbroken runs of plain text.
fn prose(text: &str) -> Vec<Range<usize>> {
    let (mut runs, mut code_end) = (Vec::<Range<usize>>::new(), 0);
    for (event, range) in Parser::new(text).into_offset_iter() {
        match event {
            Event::Start(Tag::CodeBlock(_)) => code_end = range.end,
            Event::Text(_) if range.start >= code_end => match runs.last_mut() {
                Some(last) if matches!(text.get(last.end..range.start), Some("" | "\\")) => {
                    last.end = range.end;
                }
                _ => runs.push(range),
            },
            _ => {}
        }
    }
    runs
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn only_words_in_prose_are_mentions() {
        let text = "---\nby: @matter.md\n---\n@a.md, see @b/c_d_e.md#top and **@bold.md**.\n\
                    me@mail.org `@span.md` @my\\ file.md\n\n```\n@fence.md\n```\n<!-- @comment.md -->\n";
        let found = mentions(text);
        let paths: Vec<_> = found.iter().map(Mention::path).collect();
        assert_eq!(paths, ["a.md", "b/c_d_e.md", "bold.md", "my\\ file.md"]);
    }

    #[test]
    fn words_that_would_be_imports_become_code() {
        let safe = without_imports("@~/.ssh/config, @types/node. Mail me@mail.org or `@me`.");
        assert_eq!(safe, "`@~/.ssh/config`, `@types/node`. Mail me@mail.org or `@me`.");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), ..ProptestConfig::default() })]

        #[test]
        fn every_mention_stands_where_it_says(text in "(@|a|é|\\.md| |\n|\r|`|\\\\|\\*|<!--|-->|---|#|\u{feff}){0,40}") {
            for mention in mentions(&text) {
                let written = format!("@{}", mention.word);
                prop_assert!(text[mention.start..].starts_with(&written));
                prop_assert!(mention.word.starts_with(mention.path()));
            }
        }
    }
}
