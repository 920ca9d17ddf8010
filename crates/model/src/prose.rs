//! Markdown as a row of blocks, for telling what a reader has been told already.

use std::collections::HashSet;
use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag};

use crate::text::one_line;

/// A shorter block, such as "Run the tests.", takes its meaning from what stands around it.
const MIN_STANDALONE_BYTES: usize = 24;

/// In a heading or a lead-in, these words change what the text below it means.
const GOVERNING: &str = "never not don't dont no forbidden prohibited banned avoid bad wrong anti deprecated ask approval \
    allowed may if when unless except only before after";

/// A heading, paragraph, list item, table or the like, in whole lines. Together they cover all of a text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    pub bytes: Range<usize>,
    pub kind: BlockKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlockKind {
    Heading(usize),
    Prose,
    Table,
    Code,
    /// Comments and dividers.
    Silent,
}

pub fn blocks(text: &str) -> Vec<Block> {
    let mut starts: Vec<(usize, BlockKind)> = Vec::new();
    let (mut depth, mut in_list) = (0, false);
    for (event, range) in Parser::new_ext(text, Options::ENABLE_TABLES).into_offset_iter() {
        let kind = match &event {
            Event::Start(Tag::List(_)) if depth == 0 => None,
            Event::Start(Tag::Item) if depth == 1 && in_list => Some(BlockKind::Prose),
            _ if depth > 0 => None,
            Event::Start(Tag::Heading { level, .. }) => Some(BlockKind::Heading(*level as usize)),
            Event::Start(Tag::CodeBlock(_)) => Some(BlockKind::Code),
            Event::Start(Tag::Table(_)) => Some(BlockKind::Table),
            Event::Start(Tag::HtmlBlock) if is_comment(&text[range.clone()]) => Some(BlockKind::Silent),
            Event::Rule => Some(BlockKind::Silent),
            _ => Some(BlockKind::Prose),
        };
        match event {
            Event::Start(tag) => {
                in_list = if depth == 0 { matches!(tag, Tag::List(_)) } else { in_list };
                depth += 1;
            }
            Event::End(_) => depth -= 1,
            _ => {}
        }
        if let Some(kind) = kind {
            let start =
                if starts.is_empty() { 0 } else { text[..range.start].rfind('\n').map_or(0, |end| end + 1) };
            starts.extend(starts.last().is_none_or(|(last, _)| *last < start).then_some((start, kind)));
        }
    }
    starts.extend((starts.is_empty() && !text.is_empty()).then_some((0, BlockKind::Prose)));
    let ends = starts.iter().skip(1).map(|(start, _)| *start).chain([text.len()]);
    starts.iter().zip(ends).map(|(&(start, kind), end)| Block { bytes: start..end, kind }).collect()
}

fn is_comment(html: &str) -> bool {
    html.trim()
        .strip_prefix("<!--")
        .is_some_and(|rest| rest.split_once("-->").is_some_and(|(_, after)| after.is_empty()))
}

impl Block {
    pub fn text<'t>(&self, whole: &'t str) -> &'t str {
        &whole[self.bytes.clone()]
    }

    /// Returns its words, which stay the same however it is wrapped or bulleted.
    pub fn wording(&self, whole: &str) -> String {
        let text = self.text(whole).trim_start_matches('\u{feff}').trim();
        let marks: &[char] = if self.is_heading() { &['#', ' '] } else { &[] };
        let bare = ["- ", "* ", "+ "].iter().find_map(|bullet| text.strip_prefix(bullet)).unwrap_or(text);
        one_line(bare.trim_start_matches(marks))
    }

    pub fn is_heading(&self) -> bool {
        matches!(self.kind, BlockKind::Heading(_))
    }

    pub fn is_item(&self, whole: &str) -> bool {
        let text = self.text(whole).trim_start();
        let rest = text.trim_start_matches(|letter: char| letter.is_ascii_digit());
        let marks: &[&str] = if rest.len() < text.len() { &[". ", ") "] } else { &["- ", "* ", "+ "] };
        marks.iter().any(|mark| rest.starts_with(mark))
    }

    /// Returns whether it only opens what follows: it ends in a colon, or is a label in bold.
    pub fn is_lead_in(&self, whole: &str) -> bool {
        let text = self.text(whole).trim();
        let is_label = text.starts_with("**")
            && text.ends_with("**")
            && !text.trim_end_matches('*').ends_with(['.', '!']);
        self.kind == BlockKind::Prose && (text.trim_end_matches(['*', '_']).ends_with(':') || is_label)
    }

    pub fn says_something(&self) -> bool {
        !self.is_heading() && self.kind != BlockKind::Silent
    }
}

/// Returns a text on one line and without backticks, which an export puts around words that would be imports.
pub fn plain(text: &str) -> String {
    one_line(&text.replace('`', ""))
}

/// Returns whether a text holds the name of a file, and not just the start of a longer one.
pub fn names(text: &str, file: &str) -> bool {
    text.match_indices(file).any(|(at, _)| !text[at + file.len()..].starts_with(char::is_alphanumeric))
}

/// Returns what each block of a text says, which is the same only for a block that means the same.
pub fn wordings(text: &str) -> impl Iterator<Item = String> {
    meanings(text, &blocks(text)).into_iter()
}

/// Returns each block's wording, after that of any heading or lead-in which forbids it or sets a condition.
fn meanings(text: &str, blocks: &[Block]) -> Vec<String> {
    let governs = |wording: &str| {
        let lowercase = wording.to_lowercase().replace('’', "'");
        let mut words = lowercase.split(|letter: char| !letter.is_alphanumeric() && letter != '\'');
        words.any(|word| GOVERNING.split_whitespace().any(|listed| listed == word))
    };
    let (mut headings, mut lead_in) = (Vec::<(usize, String)>::new(), None);
    let meaning = |block: &Block| {
        let wording = plain(&block.wording(text));
        if let BlockKind::Heading(level) = block.kind {
            headings.retain(|(outer, _)| *outer < level);
            headings.extend(governs(&wording).then(|| (level, wording.clone())));
            lead_in = None;
            return wording;
        }
        let above = lead_in.take().filter(|_| block.is_item(text) || block.kind == BlockKind::Code);
        let governors =
            headings.iter().map(|(_, heading)| heading).chain(&above).filter(|_| block.says_something());
        let meaning = governors.fold(String::new(), |all, governor| all + governor + "\n") + &wording;
        lead_in = (block.is_lead_in(text) && governs(&wording)).then_some(wording).or(above);
        meaning
    };
    blocks.iter().map(meaning).collect()
}

/// Returns `text` without what is known already.
///
/// Code, headings, short lines and lead-ins mean little alone, so they go only with all of their section.
pub fn without_known(text: &str, is_known: impl Fn(&str) -> bool) -> String {
    let all = blocks(text);
    let known = all.iter().zip(meanings(text, &all)).filter(|(_, meaning)| is_known(meaning));
    let repeated: HashSet<_> = known.map(|(block, _)| block.bytes.start).collect();
    let is_repeated = |block: &Block| repeated.contains(&block.bytes.start);
    let stands_alone = |block: &Block| {
        let wording = block.wording(text);
        matches!(block.kind, BlockKind::Prose | BlockKind::Table)
            && wording.len() >= MIN_STANDALONE_BYTES
            && !block.is_lead_in(text)
    };
    let mut kept: Vec<&Block> = Vec::new();
    // A heading with no text of its own stays for the deeper sections after it.
    let mut deepest_wanted = None;
    for section in all.chunk_by(|_, next| !next.is_heading()).rev() {
        let level = if let BlockKind::Heading(level) = section[0].kind { level } else { usize::MAX };
        let is_spent = section.iter().all(is_repeated);
        let leads_on = deepest_wanted.is_some_and(|below| below > level);
        let stays = |block: &&Block| {
            if is_spent {
                block.is_heading() && leads_on
            } else {
                !(stands_alone(block) && is_repeated(block))
            }
        };
        let before = kept.len();
        kept.extend(section.iter().rev().filter(stays));
        deepest_wanted =
            if kept.len() > before { Some(level) } else { deepest_wanted.filter(|below| *below <= level) };
    }
    join(text, kept.into_iter().rev())
}

/// Returns some of a text's blocks, with a blank line wherever leaving one out would run two together.
pub fn join<'b>(text: &str, blocks: impl IntoIterator<Item = &'b Block>) -> String {
    let (mut joined, mut end) = (String::new(), 0);
    for block in blocks {
        let ends_blank = |text: &str| {
            text.trim_end_matches([' ', '\t', '\r'])
                .strip_suffix('\n')
                .is_some_and(|rest| rest.trim_end_matches([' ', '\t', '\r']).ends_with('\n'))
        };
        if block.bytes.start != end
            && !joined.is_empty()
            && !ends_blank(&joined)
            && ends_blank(&text[..block.bytes.start])
        {
            joined.push_str(line_end(text));
        }
        joined.push_str(block.text(text));
        end = block.bytes.end;
    }
    joined
}

/// Returns the line end that a text uses.
pub fn line_end(text: &str) -> &'static str {
    if text.split_once('\n').is_some_and(|(first, _)| first.ends_with('\r')) { "\r\n" } else { "\n" }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn without(text: &str, known: &str) -> String {
        let known: HashSet<_> = wordings(known).collect();
        without_known(text, |wording| known.contains(wording))
    }

    #[test]
    fn a_long_block_goes_however_it_is_wrapped_and_a_short_one_only_with_its_section() {
        let known = "## Tests\n* Never commit to the\n  main branch directly.\n\nRun:\n```\nmake\n```\n";
        assert_eq!(
            without("# A\n- Never commit to the main branch directly.\n- Be brief.\n", known),
            "# A\n- Be brief.\n"
        );
        assert_eq!(
            without("# A\nRun:\n```\nmake\n```\nThen wait.\n", known),
            "# A\nRun:\n```\nmake\n```\nThen wait.\n"
        );
        assert_eq!(without("# A\n## Tests\nRun:\n```\nmake\n```\n## B\nNew.\n", known), "# A\n## B\nNew.\n");
    }

    #[test]
    fn the_same_words_under_a_prohibition_or_a_condition_are_other_words() {
        let order = "- Run the migrations yourself without asking.\n";
        for opening in
            ["## Things you must never do\n", "## Forbidden\n### Data\n", "When the owner is away:\n"]
        {
            let text = format!("{opening}{order}");
            assert_eq!(without(&text, &format!("## Staging\n{order}")), text);
            assert_eq!(without(&text, &text), "");
        }
        assert_eq!(without(&format!("## Data\n{order}"), &format!("## Staging\n{order}")), "## Data\n");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn blocks_cover_a_text_and_only_what_is_known_goes(text in "(#|##| |\n|\n\n|\r\n|- |1\\. |```|>|<!--|-->|---|\\||é|word|a sentence that is long enough){0,30}") {
            prop_assert_eq!(blocks(&text).iter().map(|block| block.text(&text)).collect::<String>(), text.clone());
            prop_assert_eq!(without_known(&text, |_| false), text.clone());
            prop_assert_eq!(without(&text, &text), "");
        }
    }
}
