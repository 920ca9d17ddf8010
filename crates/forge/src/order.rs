//! Finding a person's command to Jarvis in a comment.

use pulldown_cmark::{Event, Parser, Tag};

use crate::markdown::is_marked;

const NAME: &str = "/jarvis";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Order {
    Approve(String),
    Revise(String),
    Retry(Option<String>),
    Cancel,
    /// It is addressed to Jarvis, and is none of these.
    Unknown,
}

impl Order {
    /// Returns the first command that starts a line of the writer's own: not one in a quote, a list, code or HTML.
    pub fn in_comment(body: &str) -> Option<Self> {
        let (mut depth, mut starts_line) = (0, false);
        for (event, range) in Parser::new(body).into_offset_iter().filter(|_| !is_marked(body)) {
            let was_at_start = std::mem::replace(&mut starts_line, false);
            match event {
                // What follows may be inside it, as in a quoted mail.
                Event::Html(_) | Event::InlineHtml(_) => return None,
                Event::Start(tag) => (starts_line, depth) = (depth == 0 && tag == Tag::Paragraph, depth + 1),
                Event::End(_) => depth -= 1,
                Event::SoftBreak | Event::HardBreak => starts_line = depth == 1,
                Event::Text(_) if was_at_start => {
                    if let Some(order) = Self::read(&body[range.start..]) {
                        return Some(order);
                    }
                }
                _ => {}
            }
        }
        None
    }

    fn read(text: &str) -> Option<Self> {
        let (name, rest) = word(text);
        let (verb, rest) = word(rest);
        let is_alone = rest.lines().next().is_none_or(|line| line.trim().is_empty());
        // A phone's keyboard adds capitals and full stops.
        name.eq_ignore_ascii_case(NAME).then(|| {
            match verb.trim_end_matches(['.', ':', '!']).to_lowercase().as_str() {
                "approve" => Self::Approve(word(rest).0.trim_matches(['`', '.', '!', ',']).to_lowercase()),
                "revise" if !rest.trim().is_empty() => Self::Revise(rest.trim().into()),
                "retry" => Self::Retry(Some(rest.trim().into()).filter(|note: &String| !note.is_empty())),
                "cancel" if is_alone => Self::Cancel,
                _ => Self::Unknown,
            }
        })
    }
}

fn word(text: &str) -> (&str, &str) {
    let text = text.trim_start_matches(|letter: char| letter.is_whitespace() && letter != '\n');
    text.split_at(text.find(char::is_whitespace).unwrap_or(text.len()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Order::{Approve, Cancel, Retry, Revise, Unknown};
    use super::*;

    #[test]
    fn a_command_counts_only_in_the_writers_own_voice() {
        for (body, wanted) in [
            ("/jarvis approve 0a1b2c3d", Some(Approve("0a1b2c3d".into()))),
            (
                "Fine by me.\r\n  /Jarvis\u{a0}Approve `0A1B2C3D`.\r\n\r\nOn Monday, Jarvis wrote:\r\n> /jarvis cancel",
                Some(Approve("0a1b2c3d".into())),
            ),
            (
                "> The plan.\n\n/jarvis revise\nUse *cents*.\n\n- not floats",
                Some(Revise("Use *cents*.\n\n- not floats".into())),
            ),
            ("/jarvis retry", Some(Retry(None))),
            ("/jarvis cancel.", Some(Cancel)),
            ("/jarvis cancel the second step", Some(Unknown)),
            ("/jarvis revise", Some(Unknown)),
            ("/jarvis", Some(Unknown)),
            ("> /jarvis cancel", None),
            ("> They said\n/jarvis cancel", None),
            ("`/jarvis cancel`", None),
            ("`one\n/jarvis cancel\n`", None),
            ("```\n/jarvis cancel\n```", None),
            ("    /jarvis cancel", None),
            ("- /jarvis cancel", None),
            ("\"/jarvis cancel\"", None),
            ("Do not write /jarvis cancel", None),
            ("<blockquote>\n\n/jarvis cancel\n\n</blockquote>", None),
            ("<!-- jarvis:a -->\n\n/jarvis cancel", None),
            ("/jarvis/bin cancel", None),
        ] {
            assert_eq!(Order::in_comment(body), wanted, "{body}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(9), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_quote_of_anything_holds_no_command(body in "(/jarvis cancel|```|`|> |    |- |<b>|\\*|é|\n|\n\n){1,12}") {
            Order::in_comment(&body);
            prop_assert_eq!(Order::in_comment(&format!("> {}", body.replace('\n', "\n> "))), None);
        }
    }
}
