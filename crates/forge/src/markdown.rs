//! Putting an agent's words on a forge so that they stay words, and marking Jarvis's own.

use jarvis_model::redact;
use jarvis_model::text::{one_line, printable};
use pulldown_cmark::{Event, Parser};

/// GitHub refuses a body of more than 65,536 characters.
pub const MAX_CHARACTERS: usize = 60_000;
/// It has no width, and ends whatever a forge would read as a mention, a reference or a command.
const JOINER: char = '\u{2060}';
const MARK: &str = "<!-- jarvis:";
/// Each of these gets a joiner after its first character.
const SIGNS: [&str; 5] = ["/jarvis", "<!--", "/issues/", "/pull", "gh-"];

/// Returns a text that mentions nobody, refers to no issue and holds no command or marker, also in a commit's message.
pub fn defused(text: &str) -> String {
    let (text, mut safe) = (printable(&redact(text)), String::new());
    for (at, letter) in text.char_indices() {
        let rest = &text.as_bytes()[at..];
        let next = text[at + letter.len_utf8()..].chars().next().unwrap_or(' ');
        let is_sign = (letter == '@' && !next.is_whitespace())
            || (matches!(letter, '#' | '!') && next.is_ascii_digit())
            || SIGNS.iter().any(|sign| {
                rest.get(..sign.len()).is_some_and(|start| start.eq_ignore_ascii_case(sign.as_bytes()))
            });
        safe.extend([letter].into_iter().chain(is_sign.then_some(JOINER)));
    }
    safe
}

/// Returns a text as one line of Markdown that shows just that text, also in a table.
pub fn plain(text: &str) -> String {
    let mut line = String::new();
    for (at, letter) in defused(&one_line(text)).chars().enumerate() {
        let is_special = "\\`*_[]<>&|~$".contains(letter) || (at == 0 && "#+-=".contains(letter));
        line.extend(is_special.then_some('\\').into_iter().chain([letter]));
    }
    line
}

/// Returns a text as a block of code.
pub fn block(text: &str) -> String {
    let text = defused(text.trim_end());
    let longest = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}text\n{text}\n{fence}")
}

/// Returns a text without its HTML comments, which whoever vouches for it has not seen.
pub fn visible(text: &str) -> String {
    let (mut kept, mut done) = (String::new(), 0);
    let html = Parser::new(text)
        .into_offset_iter()
        .filter(|(event, _)| matches!(event, Event::Html(_) | Event::InlineHtml(_)));
    for (_, range) in html {
        while let Some(start) = text
            .get(done.max(range.start)..range.end)
            .and_then(|rest| Some(range.end - rest.len() + rest.find("<!--")?))
        {
            kept += &text[done..start];
            done = text[start..].find("-->").map_or(text.len(), |end| start + end + 3);
        }
    }
    kept + &text[done..]
}

/// Returns the hidden first line by which one text of Jarvis's is found again.
pub fn marker(key: &str) -> String {
    format!("{MARK}{key} -->")
}

/// Returns whether a text starts as those of any Jarvis do.
pub fn is_marked(body: &str) -> bool {
    body.trim_start().starts_with(MARK)
}

/// Joins paragraphs, and leaves out whole ones that do not fit, so that no block is cut open.
pub fn joined(paragraphs: impl IntoIterator<Item = String>) -> String {
    let (mut room, mut kept, mut is_cut) = (MAX_CHARACTERS, Vec::new(), false);
    for paragraph in paragraphs
        .into_iter()
        .map(|paragraph| paragraph.trim_end().to_owned())
        .filter(|paragraph| !paragraph.is_empty())
    {
        match room.checked_sub(paragraph.encode_utf16().count() + 2) {
            Some(left) => {
                room = left;
                kept.push(paragraph);
            }
            None => is_cut = true,
        }
    }
    kept.extend(is_cut.then(|| "Some of this did not fit. `jarvis task show` has it all.".into()));
    kept.join("\n\n")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use pulldown_cmark::{Options, Tag, TagEnd};

    use super::*;
    use crate::Order;

    const PIECES: &str = "(@ann|#12|!3|GH-4|Fixes |/jarvis approve|<!-- jarvis:|-->|&#64;|```|~~~|`|\\\\|\\||\\[|\\]\\(|<img|https://x/a/b/issues/5|# |> |- |\n| |é){1,12}";

    #[test]
    fn what_a_reader_cannot_see_is_left_out() {
        assert_eq!(
            visible("a <!-- b --> c\n\n<!-- d\n\ne -->f<!--g-->\n\n`<!-- h -->`\n\n<!-- i"),
            "a  c\n\nf\n\n`<!-- h -->`\n\n"
        );
    }

    #[test]
    fn what_does_not_fit_is_left_out_whole() {
        let text = joined(["a".into(), block(&"é".repeat(MAX_CHARACTERS)), String::new(), "z".into()]);
        assert_eq!(text, "a\n\nz\n\nSome of this did not fit. `jarvis task show` has it all.");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(9), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn an_agents_words_stay_words(words in PIECES) {
            for (page, meant) in [(plain(&words), one_line(&words)), (block(&words), words.clone())] {
                let mut shown = String::new();
                for event in Parser::new_ext(&page, Options::all() - Options::ENABLE_SMART_PUNCTUATION) {
                    match event {
                        Event::Text(text) => shown += &text,
                        Event::Start(Tag::Paragraph | Tag::CodeBlock(_)) | Event::End(TagEnd::Paragraph | TagEnd::CodeBlock) => {}
                        other => prop_assert!(false, "{other:?} in {page}"),
                    }
                }
                let seen = shown.replace(JOINER, "");
                prop_assert_eq!(seen.trim_end(), meant.trim_end());
                let is_active = ["@ann", "#12", "!3", "GH-4", "/jarvis", "<!--", "/issues/5"].iter().any(|sign| page.contains(sign));
                prop_assert!(!is_active && !is_marked(&page) && Order::in_comment(&page).is_none(), "{page}");
            }
        }
    }
}
