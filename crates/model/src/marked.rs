//! The marks around the text that Jarvis writes into a user's Markdown files.

use std::ops::Range;

/// A line that makes a whole file Jarvis's to replace and remove.
pub const GENERATED: &str = "<!-- jarvis:generated -->";

/// What a marked block is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Block {
    /// The rules that `jarvis export` compiled.
    Export,
    /// Where `jarvis import --slim` moved each section to.
    Index,
    /// The outcomes of the last waves, in a handoff.
    Wave,
}

/// A block that is opened on this line, counted from 1, and never closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unclosed(pub usize);

impl Block {
    /// Those that an instruction file may hold.
    pub const ALL: [Self; 2] = [Self::Export, Self::Index];

    pub fn begin(self) -> &'static str {
        match self {
            Self::Export => "<!-- jarvis:begin export -->",
            Self::Index => "<!-- jarvis:begin index -->",
            Self::Wave => "<!-- jarvis:begin wave -->",
        }
    }

    pub fn end(self) -> &'static str {
        match self {
            Self::Export => "<!-- jarvis:end export -->",
            Self::Index => "<!-- jarvis:end index -->",
            Self::Wave => "<!-- jarvis:end wave -->",
        }
    }

    /// Returns the bytes of the block in `text`, from its first mark to the end of the line of its last.
    pub fn find(self, text: &str) -> Result<Option<Range<usize>>, Unclosed> {
        let (mut offset, mut opened) = (0, None);
        let examples = std::cell::LazyCell::new(|| examples(text));
        for (line, number) in text.split_inclusive('\n').zip(1..) {
            let bare = line.trim_start_matches('\u{feff}');
            match opened {
                None if bare.trim() == self.begin()
                    && !examples.iter().any(|code| code.contains(&offset)) =>
                {
                    opened = Some((offset + line.len() - bare.len(), number))
                }
                Some((start, _)) if bare.trim() == self.end() => return Ok(Some(start..offset + line.len())),
                _ => {}
            }
            offset += line.len();
        }
        opened.map_or(Ok(None), |(_, number)| Err(Unclosed(number)))
    }
}

/// Returns the code blocks in which marks are only shown. One that its author never closed shows nothing.
fn examples(text: &str) -> Vec<Range<usize>> {
    let is_closed = |code: &Range<usize>| {
        ["```", "~~~"].iter().any(|fence| text[code.clone()].trim_end().ends_with(fence))
    };
    let blocks = crate::prose::blocks(text).into_iter();
    blocks
        .filter(|block| block.kind == crate::prose::BlockKind::Code)
        .map(|block| block.bytes)
        .filter(is_closed)
        .collect()
}

pub fn is_generated(text: &str) -> bool {
    text.lines().any(|line| line.trim_start_matches('\u{feff}').trim() == GENERATED)
}

/// Returns a text without Jarvis's blocks.
pub fn own_text(text: &str) -> String {
    let mut own = text.to_owned();
    for block in Block::ALL {
        while let Ok(Some(range)) = block.find(&own) {
            own.replace_range(range, "");
        }
    }
    own
}
