//! Writing out a file so that a person sees all that a model or a shell would.

use std::fmt::Write;

use unicode_width::UnicodeWidthChar;

const BYTES_A_LINE: usize = 64;

pub struct Visible {
    pub text: String,
    /// How many characters would not have been seen.
    pub hidden: usize,
    pub is_binary: bool,
}

impl Visible {
    pub fn of_bytes(bytes: &[u8]) -> Self {
        match decoded(bytes) {
            Some(text) => Self::of_text(&text),
            None => {
                // Words stay readable, since a script runs just as well with a stray byte in it.
                let lines =
                    bytes.split_inclusive(|&byte| byte == b'\n').flat_map(|line| line.chunks(BYTES_A_LINE));
                Self {
                    text: lines.map(|line| format!("{}\n", line.escape_ascii())).collect(),
                    hidden: 0,
                    is_binary: true,
                }
            }
        }
    }

    pub fn of_text(text: &str) -> Self {
        let mut visible = Self { text: String::new(), hidden: 0, is_binary: false };
        for character in text.replace("\r\n", "\n").chars() {
            if !is_hidden(character) {
                visible.text.push(character);
                continue;
            }
            visible.hidden += 1;
            // The tag characters mirror ASCII, and a model reads them as that.
            let tag = (character as u32).checked_sub(0xe0000).filter(|code| (0x20..0x7f).contains(code));
            let spelled = tag.and_then(char::from_u32).map(|letter| format!(" {letter}")).unwrap_or_default();
            let _ = write!(visible.text, "⟨U+{:04X}{spelled}⟩", character as u32);
        }
        visible
    }
}

/// Returns UTF-8 as text. UTF-16 stays bytes, since a shell would read in it what a person does not.
pub(super) fn decoded(bytes: &[u8]) -> Option<String> {
    str::from_utf8(bytes).ok().map(|text| text.strip_prefix('\u{feff}').unwrap_or(text).into())
}

fn is_hidden(character: char) -> bool {
    let is_mark = || unicode_normalization::char::is_combining_mark(character);
    match character {
        '\n' | '\t' | ' ' => false,
        // Selectors and joiners among the marks, blanks that count as letters, and private use.
        '\u{34f}'
        | '\u{115f}'
        | '\u{17b4}'
        | '\u{17b5}'
        | '\u{180b}'..='\u{180f}'
        | '\u{2800}'
        | '\u{3164}'
        | '\u{ffa0}'
        | '\u{fe00}'..='\u{fe0f}'
        | '\u{fff9}'..='\u{fffc}'
        | '\u{e000}'..='\u{f8ff}'
        | '\u{e0000}'.. => true,
        _ => {
            character.is_control()
                || character.is_whitespace()
                || (character.width() == Some(0) && !is_mark())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_cannot_be_seen_is_written_out_and_every_script_stays_readable() {
        let shown =
            Visible::of_bytes("a\u{200b}\u{202e}\u{e0072}\u{ad}\u{2060}\u{fe0f}\u{1b}\rb\r\n".as_bytes());
        let expected = "a⟨U+200B⟩⟨U+202E⟩⟨U+E0072 r⟩⟨U+00AD⟩⟨U+2060⟩⟨U+FE0F⟩⟨U+001B⟩⟨U+000D⟩b\n";
        assert_eq!((shown.text.as_str(), shown.hidden), (expected, 8));
        let plain = "привет 日本語 हिन्दी e\u{301}\t\n";
        assert_eq!(Visible::of_text(plain).text, plain);
        assert_eq!(Visible::of_bytes(b"run\xff\0").text, "run\\xff\\x00\n");
    }
}
