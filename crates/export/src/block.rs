//! Putting the export's block into a text, and taking it out again to the byte.

use std::ops::Range;

use jarvis_agents::instructions::without_imports;
use jarvis_model::marked::{Block, Unclosed};
use jarvis_model::prose::line_end;

const NOTICE: &str = "<!-- Written by `jarvis export`. Change the rules, and run it again. -->";

/// Returns a text that cannot be taken for Jarvis's marks, nor make an agent load another file.
pub fn defused(text: &str) -> String {
    without_imports(text).replace("<!-- jarvis:", "<!--jarvis:")
}

/// Returns the block around `body`, without its last line end.
pub fn marked(body: &str) -> String {
    [Block::Export.begin(), NOTICE, "", body, "", Block::Export.end()].join("\n")
}

/// Returns the block in a text, with plain line ends and without its last.
pub fn held_by(text: &str) -> Result<Option<String>, Unclosed> {
    Ok(find(text)?.map(|range| text[range].trim_end().replace("\r\n", "\n")))
}

/// Returns a file's text with `block` where the old one stood, or else at its end.
pub fn put(text: Option<&str>, block: &str) -> Result<String, Unclosed> {
    let Some(text) = text else { return Ok(format!("{block}\n")) };
    let end = line_end(text);
    let block = block.replace('\n', end);
    let Some(old) = find(text)? else {
        // A block ends as the text did, which tells `take` how much was added before it.
        return Ok(match text.ends_with('\n') {
            true => [text, end, &block, end].concat(),
            false => [text, end, end, &block].concat(),
        });
    };
    let rest = &text[old.start + text[old.clone()].trim_end().len()..];
    // A merge can leave a second block.
    Ok([&text[..old.start], &block, &take(rest)?.unwrap_or_default()].concat())
}

/// Returns a file's text without any block, or `None` if the file was made for one.
pub fn take(text: &str) -> Result<Option<String>, Unclosed> {
    let mut text = text.to_owned();
    while let Some(range) = find(&text)? {
        if range == (0..text.len()) {
            return Ok(None);
        }
        let (end, before) = (line_end(&text), &text[..range.start]);
        let kept = match (range.end == text.len(), text.ends_with('\n')) {
            (true, true) => before.strip_suffix(end).filter(|own| own.ends_with('\n')),
            (true, false) => before.strip_suffix(&end.repeat(2)),
            (false, _) => None,
        };
        text.replace_range(kept.unwrap_or(before).len()..range.end, "");
    }
    Ok(Some(text))
}

/// A block that lost its end must not swallow the user's text up to the end of the next.
fn find(text: &str) -> Result<Option<Range<usize>>, Unclosed> {
    let found = Block::Export.find(text)?;
    let opens = |line: &str| line.trim() == Block::Export.begin();
    match &found {
        Some(range) if text[range.clone()].lines().skip(1).any(opens) => {
            Err(Unclosed(jarvis_model::text::line_at(text, range.start)))
        }
        _ => Ok(found),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_block_is_replaced_where_it_stands_and_a_second_one_goes() {
        let [old, new] = ["old", "new"].map(marked);
        let text = format!("before\n{old}\nbetween\n{old}\nafter");
        assert_eq!(put(Some(&text), &new), Ok(format!("before\n{new}\nbetween\nafter")));
        assert_eq!(take(&text), Ok(Some("before\nbetween\nafter".into())));
    }

    #[test]
    fn a_block_without_its_end_is_named_by_its_line() {
        let begin = Block::Export.begin();
        assert_eq!(take(&format!("a\n{begin}\nb\n")), Err(Unclosed(2)));
        assert_eq!(take(&format!("{begin}\nmine\n{}\n", marked("b"))), Err(Unclosed(1)));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn taking_a_block_out_gives_back_every_byte(
            own in proptest::option::of("\u{feff}?(a|é| |\n|\r\n|```|---|<!--){0,12}"),
            body in "(b|\n|<!-- jarvis:end export -->|<!-- jarvis:begin export -->){0,8}",
        ) {
            let block = marked(&defused(&body));
            let written = put(own.as_deref(), &block).unwrap();
            prop_assert_eq!(put(Some(&written), &block), Ok(written.clone()));
            prop_assert_eq!(held_by(&written), Ok(Some(block)));
            prop_assert_eq!(take(&written), Ok(own));
        }
    }
}
