//! How one term is said: whatever stands between two spaces, without the punctuation around it.

use super::numbers;
use crate::is_among;

/// The rest of a longer term is of no use to a listener.
const MAX_TERM_CHARS: usize = 48;
/// As many characters of a commit's ID as tell it from its neighbours.
const HASH_CHARS: usize = 4;
const UNITS: [(&str, &str); 14] = [
    ("ms", "millisecond"),
    ("s", "second"),
    ("sec", "second"),
    ("m", "minute"),
    ("min", "minute"),
    ("h", "hour"),
    ("d", "day"),
    ("kB", "kilobyte"),
    ("KB", "kilobyte"),
    ("KiB", "kilobyte"),
    ("MB", "megabyte"),
    ("MiB", "megabyte"),
    ("GB", "gigabyte"),
    ("GiB", "gigabyte"),
];
/// Short words that stay words when they are written in capitals.
const CAPITAL_WORDS: &str = "NO NOT ON OFF ALL AND THE YES NEW RUN HUD";

pub(super) fn said(term: &str) -> String {
    let short_form = match term.to_lowercase().as_str() {
        "e.g" => "for example",
        "i.e" => "that is",
        "etc" => "et cetera",
        "vs" => "versus",
        "ok" => "okay",
        "and/or" => "and or",
        "c#" => "C sharp",
        "f#" => "F sharp",
        "→" => "to",
        _ => "",
    };
    if !short_form.is_empty() {
        return short_form.into();
    } else if is_dotted(term) {
        return term.to_uppercase().replace('.', " ");
    }
    let term = shortened(term);
    let term = &term[..term.char_indices().nth(MAX_TERM_CHARS).map_or(term.len(), |(at, _)| at)];
    let readings = [
        numbers::amount,
        numbers::money,
        numbers::time,
        numbers::date,
        numbers::moment,
        numbers::rank,
        pair,
        hash,
    ];
    readings.into_iter().find_map(|read| read(term)).unwrap_or_else(|| in_parts(term))
}

/// Reads a sign that stands alone.
pub(super) fn sign(token: &str) -> Option<String> {
    let signs = [
        ("!=", "is not"),
        ("==", "equals"),
        ("<", "is less than"),
        (">", "is more than"),
        ("<=", "is at most"),
        (">=", "is at least"),
        ("->", "to"),
        ("=>", "gives"),
    ];
    signs.into_iter().find(|(sign, _)| *sign == token).map(|(_, words)| words.into())
}

/// Returns whether a term is letters with dots between, such as U.S or e.g.
pub(super) fn is_dotted(term: &str) -> bool {
    term.contains('.') && term.split('.').all(|part| part.len() == 1 && part.starts_with(char::is_alphabetic))
}

pub(super) fn unit(term: &str, is_one: bool) -> Option<String> {
    let (_, name) = UNITS.into_iter().find(|(short, _)| *short == term)?;
    Some(format!("{name}{}", if is_one { "" } else { "s" }))
}

/// Returns a URL's host, or a path's last name.
pub(super) fn shortened(term: &str) -> &str {
    if let Some((_, rest)) = term.split_once("://").filter(|(scheme, _)| *scheme != "file") {
        let host =
            rest.split(['/', '?', '#']).next().and_then(|site| site.rsplit('@').next()?.split(':').next());
        return host.unwrap_or(rest).trim_start_matches("www.");
    }
    let names: Vec<_> = term.split(['/', '\\']).collect();
    let is_path = names.len() > 2
        || matches!(names[..], [first, last] if is_among(first, "~ . ..") || first.is_empty() || last.contains('.'));
    let is_numeric = !term.contains(char::is_alphabetic);
    names.into_iter().rfind(|name| !name.is_empty()).filter(|_| is_path && !is_numeric).unwrap_or(term)
}

/// Reads 3/5 and 3-5.
fn pair(term: &str) -> Option<String> {
    [('/', "of"), ('-', "to"), ('–', "to")].into_iter().find_map(|(sign, word)| {
        let (first, second) = term.split_once(sign)?;
        let is_telephone = (sign, first.len(), second.len()) == ('-', 3, 4) && !second.ends_with("00");
        if is_telephone && term.bytes().filter(u8::is_ascii_digit).count() == 7 {
            return Some(numbers::digit_by_digit(term));
        }
        Some(format!("{} {word} {}", numbers::amount(first)?, numbers::amount(second)?))
    })
}

fn hash(term: &str) -> Option<String> {
    let is_hash = term.len() >= 7
        && term.bytes().all(|byte| byte.is_ascii_hexdigit())
        && term.contains(char::is_numeric);
    let name = |sign: char| match sign.is_ascii_digit() {
        true => numbers::digit_by_digit(&sign.to_string()),
        false => sign.to_ascii_uppercase().to_string(),
    };
    is_hash.then(|| term.chars().take(HASH_CHARS).map(name).collect::<Vec<_>>().join(" "))
}

/// Reads a name that is made of words, numbers and signs.
fn in_parts(term: &str) -> String {
    let parts = parts(term);
    let is_number =
        |at: Option<usize>| at.and_then(|at| parts.get(at)).is_some_and(|part| starts_as_number(part));
    let say = |(at, part): (usize, &&str)| {
        let before = at.checked_sub(1).map_or("", |at| parts[at]);
        let (follows_number, leads_number) = (starts_as_number(before), is_number(Some(at + 1)));
        let word = match *part {
            "." if follows_number && leads_number => "point",
            "." if at + 1 < parts.len() && parts[at + 1] != "." && before != "." => "dot",
            "#" if leads_number => "number",
            "%" => "percent",
            "&" => "and",
            "+" => "plus",
            "=" => "equals",
            "@" => "at",
            "°" => "degrees",
            "~" if leads_number => "about",
            "k" if follows_number => "thousand",
            _ if starts_as_number(part) => return numbers::whole(part),
            _ if part.starts_with(char::is_alphabetic) => {
                let measured =
                    unit(part, before == "1" && at == 1).filter(|_| follows_number && is_number(Some(0)));
                return measured.unwrap_or_else(|| word(part, before == ".", follows_number || leads_number));
            }
            _ => "",
        };
        word.into()
    };
    let words: Vec<String> = parts.iter().enumerate().map(say).filter(|word| !word.is_empty()).collect();
    words.join(" ")
}

fn starts_as_number(part: &str) -> bool {
    part.starts_with(|sign: char| sign.is_ascii_digit())
}

/// Returns a word as it is, or letter by letter.
fn word(word: &str, follows_dot: bool, is_beside_number: bool) -> String {
    let is_capital = word.bytes().all(|byte| byte.is_ascii_uppercase());
    let has_vowel = word.to_lowercase().contains(['a', 'e', 'i', 'o', 'u', 'y']);
    let is_initials = match word.len() {
        _ if !word.bytes().all(|byte| byte.is_ascii_alphabetic()) => false,
        1 => is_capital || is_beside_number,
        2 | 3 if is_capital => !is_among(word, CAPITAL_WORDS),
        _ => !has_vowel && (is_capital || follows_dot),
    };
    match (is_initials, is_capital) {
        (true, _) => word.to_uppercase().chars().map(String::from).collect::<Vec<_>>().join(" "),
        (false, true) => word.to_lowercase(),
        (false, false) => word.into(),
    }
}

/// Splits a term into runs of digits, single signs, and words, of which a capital starts a new one.
fn parts(term: &str) -> Vec<&str> {
    let signs: Vec<_> = term.char_indices().collect();
    let is_letter =
        |sign: char| sign.is_alphabetic() || !sign.is_ascii() && ('\u{300}'..'\u{2000}').contains(&sign);
    let (mut parts, mut start) = (Vec::new(), 0);
    for (index, pair) in signs.windows(2).enumerate() {
        let ((_, last), (at, sign)) = (pair[0], pair[1]);
        let next = signs.get(index + 2).map_or(' ', |(_, next)| *next);
        let is_plural = next == 's' && signs.len() == index + 3;
        let starts_word = sign.is_uppercase() && (last.is_lowercase() || next.is_lowercase() && !is_plural);
        let goes_on = (last.is_ascii_digit() && sign.is_ascii_digit())
            || (is_letter(last) && (is_letter(sign) && !starts_word || sign == '\'' && is_letter(next)))
            || (last == '\'' && is_letter(sign) && at - start > 1);
        if !goes_on {
            parts.push(&term[start..at]);
            start = at;
        }
    }
    parts.push(&term[start..]);
    parts
}
