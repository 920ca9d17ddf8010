//! Picking values out of JSON without building the rest.
//!
//! Nearly all of a log is text that nobody needs, so a string is passed over by searching for its closing quote,
//! and is decoded only on request. A value of an unexpected type reads as absent.

use std::borrow::Cow;

use jiff::Timestamp;
use serde::Deserializer;
use xxhash_rust::xxh3::xxh3_64;

const MAX_DEPTH: usize = 500;

/// A place in a JSON text, just before a value.
pub struct Json<'a> {
    bytes: &'a [u8],
    at: usize,
    depth: usize,
}

/// The text is not JSON.
#[derive(Debug, PartialEq, Eq)]
pub struct Malformed;

pub type Parsed<T = ()> = Result<T, Malformed>;

/// A string as it stands in the text, quotes included.
#[derive(Clone, Copy, Debug)]
pub struct Quoted<'a>(&'a [u8]);

impl<'a> Json<'a> {
    /// Calls `member` at each value of the one object that `bytes` must be. What it does not read is passed over.
    pub fn object(bytes: &'a [u8], member: impl FnMut(&mut Self, &'a [u8]) -> Parsed) -> Parsed {
        let mut json = Self { bytes: bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes), at: 0, depth: 0 };
        let is_object = json.members(member)?;
        if is_object && json.peek().is_err() { Ok(()) } else { Err(Malformed) }
    }

    /// Returns the string that `bytes` start with, whatever follows it.
    pub(crate) fn leading_text(bytes: &'a [u8]) -> Option<Quoted<'a>> {
        let mut json = Self { bytes, at: 0, depth: 0 };
        json.is_text().then(|| json.quoted().ok())?
    }

    /// Calls `member` with each key, and returns whether this was an object.
    #[inline]
    pub fn members(&mut self, mut member: impl FnMut(&mut Self, &'a [u8]) -> Parsed) -> Parsed<bool> {
        self.sequence(b'{', b'}', |json| {
            if json.peek()? != b'"' {
                return Err(Malformed);
            }
            let key = json.quoted()?.bytes();
            if json.peek()? != b':' {
                return Err(Malformed);
            }
            json.at += 1;
            json.read_or_skip(|json| member(json, key))
        })
    }

    /// Calls `item` at each item, and returns whether this was an array.
    #[inline]
    pub fn items(&mut self, mut item: impl FnMut(&mut Self) -> Parsed) -> Parsed<bool> {
        self.sequence(b'[', b']', |json| json.read_or_skip(&mut item))
    }

    #[inline]
    pub fn text(&mut self) -> Parsed<Option<Quoted<'a>>> {
        if self.is_text() { self.quoted().map(Some) } else { self.skip().map(|()| None) }
    }

    #[inline]
    pub fn is_text(&mut self) -> bool {
        self.peek() == Ok(b'"')
    }

    pub fn is_object(&mut self) -> bool {
        self.peek() == Ok(b'{')
    }

    /// Returns a number that is not negative, without its fraction.
    pub fn count(&mut self) -> Parsed<Option<u64>> {
        let raw = self.raw()?;
        let digit = |count: u64, byte: &u8| {
            count.checked_mul(10)?.checked_add(char::from(*byte).to_digit(10)?.into())
        };
        let inexact = || decimal(raw).filter(|number| *number >= 0.0).map(|number| number as u64);
        Ok(raw.iter().try_fold(0, digit).or_else(inexact))
    }

    pub fn number(&mut self) -> Parsed<Option<f64>> {
        self.raw().map(decimal)
    }

    pub fn is_true(&mut self) -> Parsed<bool> {
        Ok(self.raw()? == b"true")
    }

    /// Returns the value as it stands in the text.
    pub fn raw(&mut self) -> Parsed<&'a [u8]> {
        self.measured(Self::skip)
    }

    /// Lets `read` take the value, and returns it as it stands in the text.
    pub fn measured(&mut self, read: impl FnOnce(&mut Self) -> Parsed) -> Parsed<&'a [u8]> {
        self.peek()?;
        let start = self.at;
        self.read_or_skip(read)?;
        Ok(&self.bytes[start..self.at])
    }

    fn skip(&mut self) -> Parsed {
        match self.peek()? {
            b'"' => self.quoted().map(drop),
            b'{' => self.members(|_, _| Ok(())).map(drop),
            b'[' => self.items(|_| Ok(())).map(drop),
            first => {
                let rest = &self.bytes[self.at..];
                let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'+' | b'.');
                let word = &rest[..rest.iter().take_while(is_part).count()];
                self.at += word.len();
                let is_number = matches!(first, b'-' | b'0'..=b'9')
                    && (word.iter().all(u8::is_ascii_digit) || decimal(word).is_some());
                if is_number || matches!(word, b"null" | b"true" | b"false") {
                    Ok(())
                } else {
                    Err(Malformed)
                }
            }
        }
    }

    #[inline]
    fn read_or_skip(&mut self, read: impl FnOnce(&mut Self) -> Parsed) -> Parsed {
        let (first, start) = (self.peek()?, self.at);
        read(self)?;
        match first {
            _ if self.at != start => Ok(()),
            b'"' => self.quoted().map(drop),
            _ => self.skip(),
        }
    }

    #[inline]
    fn sequence(&mut self, open: u8, close: u8, mut part: impl FnMut(&mut Self) -> Parsed) -> Parsed<bool> {
        if self.peek()? != open {
            return self.skip().map(|()| false);
        }
        if self.depth == MAX_DEPTH {
            return Err(Malformed);
        }
        self.at += 1;
        self.depth += 1;
        if self.peek()? != close {
            loop {
                part(self)?;
                match self.peek()? {
                    b',' => self.at += 1,
                    next if next == close => break,
                    _ => return Err(Malformed),
                }
            }
        }
        self.at += 1;
        self.depth -= 1;
        Ok(true)
    }

    /// Moves past white space, and returns the next byte.
    #[inline]
    fn peek(&mut self) -> Parsed<u8> {
        loop {
            match *self.bytes.get(self.at).ok_or(Malformed)? {
                b' ' | b'\t' | b'\r' | b'\n' => self.at += 1,
                byte => return Ok(byte),
            }
        }
    }

    #[inline]
    fn quoted(&mut self) -> Parsed<Quoted<'a>> {
        let start = self.at;
        let mut end = start;
        loop {
            end += 1 + next_quote(&self.bytes[end + 1..]).ok_or(Malformed)?;
            if self.bytes[..end].iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 0 {
                self.at = end + 1;
                return Ok(Quoted(&self.bytes[start..=end]));
            }
        }
    }
}

/// Most strings are short keys, for which a search by words beats a call to the vectorised one.
#[inline]
fn next_quote(bytes: &[u8]) -> Option<usize> {
    const ONES: u128 = u128::MAX / 255;
    let Some((head, rest)) = bytes.split_first_chunk() else { return memchr::memchr(b'"', bytes) };
    let word = u128::from_le_bytes(*head) ^ (ONES * u128::from(b'"'));
    match word.wrapping_sub(ONES) & !word & (ONES << 7) {
        0 => Some(head.len() + memchr::memchr(b'"', rest)?),
        zero_bytes => Some(zero_bytes.trailing_zeros() as usize / 8),
    }
}

fn decimal(raw: &[u8]) -> Option<f64> {
    raw.first().filter(|first| matches!(first, b'-' | b'0'..=b'9'))?;
    str::from_utf8(raw).ok()?.parse().ok().filter(|number: &f64| number.is_finite())
}

impl<'a> Quoted<'a> {
    /// Returns what is between the quotes, with its escapes.
    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        &self.0[1..self.0.len() - 1]
    }

    /// Returns the text. What is not Unicode, such as half a surrogate pair, is replaced.
    pub fn decode(self) -> Cow<'a, str> {
        let as_written = || String::from_utf8_lossy(self.bytes());
        if !self.0.contains(&b'\\') {
            return as_written();
        }
        let decoded = serde_json::Deserializer::from_slice(self.0).deserialize_bytes(Lossy);
        decoded.map_or_else(|_| as_written(), Cow::Owned)
    }

    pub fn time(self) -> Option<Timestamp> {
        let text = str::from_utf8(self.bytes()).ok()?;
        text.parse().ok().or_else(|| format!("{text}Z").parse().ok())
    }

    pub(crate) fn hash(self) -> u64 {
        xxh3_64(self.bytes())
    }
}

/// Returns the bytes of a string that may be absent, for matching.
pub fn word(text: Option<Quoted<'_>>) -> &[u8] {
    text.map_or(b"", Quoted::bytes)
}

struct Lossy;

impl serde::de::Visitor<'_> for Lossy {
    type Value = String;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
        Ok(String::from_utf8_lossy(bytes).into_owned())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn is_accepted(text: &str) -> bool {
        Json::object(text.as_bytes(), |_, _| Ok(())).is_ok()
    }

    #[test]
    fn only_one_whole_object_is_accepted() {
        for good in ["{}", "\u{feff} { \"a\" : [ 1 , -2.5e3 , null , { } ] }\r", r#"{"a":"\\","b":"\"}"}"#] {
            assert!(is_accepted(good), "{good}");
        }
        let deep = format!("{{\"a\":{}{}}}", "[".repeat(9_999), "]".repeat(9_999));
        for bad in ["[]", "7", "{}{}", r#"{"a":1,}"#, r#"{"a":nul}"#, r#"{"a":[1}"#, r#"{"a":1x}"#, &deep] {
            assert!(!is_accepted(bad), "{bad}");
        }
    }

    #[test]
    fn a_count_of_another_type_is_absent() {
        let mut counts = Vec::new();
        let line = br#"{"a":5000000000,"b":7.0,"c":-1,"d":"8","e":null,"f":{"g":1},"h":1e30}"#;
        Json::object(line, |json, _| json.count().map(|count| counts.push(count))).unwrap();
        assert_eq!(counts, [Some(5_000_000_000), Some(7), None, None, None, None, Some(u64::MAX)]);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn strings_come_back_whole_and_no_torn_line_is_accepted(text in r#"["\\a#é🙂\n{}]{0,50}"#) {
            let line = serde_json::json!({"skipped": [text], "kept": text}).to_string();
            let mut kept = None;
            Json::object(line.as_bytes(), |json, key| {
                if key == b"kept" {
                    kept = json.text()?;
                }
                Ok(())
            })
            .unwrap();
            prop_assert_eq!(kept.unwrap().decode(), text);
            for end in 0..line.len() {
                prop_assert!(Json::object(&line.as_bytes()[..end], |_, _| Ok(())).is_err());
            }
        }
    }
}
