//! Backslash escapes.

/// Returns `text` with the escapes of `$'...'` and `printf` decoded.
pub fn decode(text: &str) -> String {
    let mut decoded = String::new();
    let mut rest = text;
    while let Some((plain, escape)) = rest.split_once('\\') {
        decoded.push_str(plain);
        let (character, length) = match escape.bytes().next() {
            Some(b'n') => ('\n', 1),
            Some(b't') => ('\t', 1),
            Some(b'r') => ('\r', 1),
            Some(byte @ (b'\\' | b'\'' | b'"')) => (char::from(byte), 1),
            Some(b'x') => numbered(escape, 1, 2, 16),
            Some(b'u') => numbered(escape, 1, 4, 16),
            Some(b'U') => numbered(escape, 1, 8, 16),
            _ => numbered(escape, 0, 3, 8),
        };
        decoded.push(character);
        rest = &escape[length..];
    }
    decoded + rest
}

fn numbered(escape: &str, skip: usize, most: usize, radix: u32) -> (char, usize) {
    let end = skip + escape[skip..].chars().take(most).take_while(|digit| digit.is_digit(radix)).count();
    let character = u32::from_str_radix(&escape[skip..end], radix).ok().and_then(char::from_u32);
    character.map_or(('\\', 0), |character| (character, end))
}

/// Returns `text` without the backslashes that stand before any of `escaped`.
pub fn strip(text: &str, escaped: &str) -> String {
    let mut characters = text.chars().peekable();
    std::iter::from_fn(|| match characters.next()? {
        '\\' => characters.next_if(|next| escaped.contains(*next)).or(Some('\\')),
        other => Some(other),
    })
    .collect()
}
