//! A Markdown body as classified lines.

use std::ops::Range;
use std::path::Path;

use jarvis_model::Problem;
use jarvis_model::text::line_at;
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

#[derive(Debug)]
pub(super) struct Line<'a> {
    /// The line without its end, or any space before that.
    pub text: &'a str,
    pub kind: LineKind,
    pub number: usize,
    /// Where it is in the file, line end included.
    pub bytes: Range<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum LineKind {
    Blank,
    Heading(usize),
    Divider,
    /// Inside a code fence, where nothing is a heading or a field.
    Code,
    Text,
}

/// Returns the lines of `text` from `start` on, without those in HTML comments.
pub(super) fn lines<'a>(
    file: &Path,
    text: &'a str,
    start: usize,
    problems: &mut Vec<Problem>,
) -> Vec<Line<'a>> {
    let body = &text[start..];
    let mut blocks = literal_blocks(body).into_iter().peekable();
    let mut lines = Vec::new();
    let mut offset = 0;
    for (raw, number) in body.split_inclusive('\n').zip(line_at(text, start)..) {
        let bytes = offset..offset + raw.len();
        offset = bytes.end;
        while blocks.next_if(|block| block.bytes.end <= bytes.start).is_some() {}
        let block = blocks.peek().filter(|block| block.bytes.start < bytes.end);
        if let Some(block) = block.filter(|block| !block.closed && bytes.contains(&block.bytes.start)) {
            let what = if block.is_comment { "comment" } else { "code fence" };
            let message = format!("this {what} is never closed, so no rule after it is read");
            problems.push(Problem::error(
                "unclosed-block",
                file,
                number,
                message,
                format!("close the {what}"),
            ));
        }
        let kind = match block {
            Some(block) if block.is_comment => continue,
            Some(_) => LineKind::Code,
            None => classify(raw.trim()),
        };
        lines.push(Line {
            text: raw.trim_end(),
            kind,
            number,
            bytes: start + bytes.start..start + bytes.end,
        });
    }
    lines
}

/// Returns lines as one text, with no more than one blank line in a row outside code.
pub(super) fn join<'a>(lines: impl IntoIterator<Item = &'a Line<'a>>) -> String {
    let mut text = String::new();
    for line in lines {
        if line.kind != LineKind::Blank || !(text.is_empty() || text.ends_with("\n\n")) {
            text.push_str(line.text);
            text.push('\n');
        }
    }
    text.truncate(text.trim_end().len());
    text
}

fn classify(line: &str) -> LineKind {
    let after_hashes = line.trim_start_matches('#');
    let level = line.len() - after_hashes.len();
    // People leave out the space in `###RULE-001`, while `#tag` and `#12` are text.
    let is_heading = after_hashes.starts_with(char::is_whitespace) || (level > 1 && !after_hashes.is_empty());
    if line.is_empty() {
        LineKind::Blank
    } else if (1..=6).contains(&level) && is_heading {
        LineKind::Heading(level)
    } else if line.len() >= 3 && ['-', '*', '_'].iter().any(|mark| line.trim_matches(*mark).is_empty()) {
        LineKind::Divider
    } else {
        LineKind::Text
    }
}

struct LiteralBlock {
    bytes: Range<usize>,
    is_comment: bool,
    closed: bool,
}

/// Returns the code fences, and the comments that have their lines to themselves.
fn literal_blocks(body: &str) -> Vec<LiteralBlock> {
    if !["```", "~~~", "<!--"].iter().any(|opening| body.contains(opening)) {
        return Vec::new();
    }
    let block = |(event, bytes): (Event, Range<usize>)| {
        let source = body[bytes.clone()].trim();
        let ends_file = body[bytes.end..].trim_start().is_empty();
        match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => {
                let fenced = source.contains('\n') && (source.ends_with("```") || source.ends_with("~~~"));
                Some(LiteralBlock { bytes, is_comment: false, closed: fenced || !ends_file })
            }
            Event::Start(Tag::HtmlBlock) if source.starts_with("<!--") => {
                let closed = source.contains("-->");
                (!closed || source.ends_with("-->")).then_some(LiteralBlock {
                    bytes,
                    is_comment: true,
                    closed,
                })
            }
            _ => None,
        }
    };
    Parser::new(body).into_offset_iter().filter_map(block).collect()
}
