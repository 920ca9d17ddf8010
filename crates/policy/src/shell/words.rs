//! Reading one word: its quotes, expansions and substitutions.

use std::rc::Rc;

use super::parse::{self, Parsed};
use super::syntax::{Expansion, Part, Word, name_length};
use super::{escapes, outline::Until};
use crate::limits;

const SOURCE_BYTES: usize = 200;
/// Longer operators come before those that they start with.
const OPERATORS: [&str; 14] = [":-", ":=", ":+", ":?", "-", "=", "+", "?", "##", "#", "%%", "%", "//", "/"];

/// A position in a script.
pub struct Cursor<'a> {
    pub rest: &'a str,
    pub depth: usize,
    /// How many words and parts of words have been read.
    pub count: usize,
}

/// What surrounds the text being read, which decides where it ends and what is special in it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Within {
    Word,
    DoubleQuotes,
    /// A heredoc or arithmetic, where quotes are plain text.
    Text,
    Braces,
    QuotedBraces,
}

impl<'a> Cursor<'a> {
    pub fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    pub fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.ceil_char_boundary(length));
        self.rest = rest;
        taken
    }

    /// Skips spaces, line continuations and a comment.
    pub fn skip_blanks(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.eat("\\\n") {}
        if self.rest.starts_with('#') {
            self.take(self.rest.find('\n').unwrap_or(self.rest.len()));
        }
    }

    pub fn descend(&mut self) -> Parsed<()> {
        self.depth += 1;
        if self.depth > limits::NESTING {
            return Err(limits::exceeded(limits::NESTING, "levels of nesting"));
        }
        Ok(())
    }

    /// Reads `text`, which was cut out of the script, under the same limits.
    pub fn aside<T>(&mut self, text: &str, read: impl FnOnce(&mut Cursor) -> Parsed<T>) -> Parsed<T> {
        let mut inner = Cursor { rest: text, depth: self.depth, count: self.count };
        let result = read(&mut inner);
        self.count = inner.count;
        result
    }

    pub fn word(&mut self) -> Parsed<Word> {
        let word = self.parts(Within::Word)?;
        if word.is_empty() {
            let next = self.rest.chars().next().filter(|next| *next != '\n');
            return Err(next.map_or("a word is missing at the end of a line".into(), |next| {
                format!("a word is missing before `{next}`")
            }));
        }
        Ok(word)
    }

    /// Reads words up to `end`, passing over the operators between them.
    pub fn words_until(&mut self, end: &str) -> Parsed<Vec<Word>> {
        let mut words = Vec::new();
        loop {
            self.tally()?;
            self.skip_blanks();
            if self.eat(end) {
                return Ok(words);
            } else if self.rest.is_empty() {
                return Err(format!("`{end}` is missing"));
            } else if self.at_process() || !self.rest.starts_with(['\n', ';', '&', '|', '(', ')', '<', '>']) {
                words.push(self.word()?);
            } else {
                self.take(1);
            }
        }
    }

    /// Reads `((...))` if it stands here and is not a subshell in a subshell.
    pub fn arithmetic(&mut self) -> Parsed<Option<Word>> {
        let Some(inner) = self.rest.strip_prefix("((") else { return Ok(None) };
        let mut open = 1;
        let end = inner.bytes().take(limits::PATH_BYTES).position(|byte| {
            open += i32::from(byte == b'(') - i32::from(byte == b')');
            open == 0
        });
        let Some(end) = end.filter(|&end| inner[end..].starts_with("))")) else { return Ok(None) };
        self.take(end + "(())".len());
        self.aside(&inner[..end], |text| text.parts(Within::Text)).map(Some)
    }

    pub fn at_process(&self) -> bool {
        self.rest.starts_with("<(") || self.rest.starts_with(">(")
    }

    pub fn parts(&mut self, within: Within) -> Parsed<Word> {
        let is_quoted = !matches!(within, Within::Word | Within::Braces);
        let mut word = Word::new();
        loop {
            let plain = self.rest.bytes().position(|byte| within.is_special(byte));
            let plain = self.take(plain.unwrap_or(self.rest.len()));
            push_text(&mut word, plain, is_quoted);
            self.tally()?;
            match self.rest.bytes().next() {
                Some(b'\\') => self.backslash(&mut word, within),
                Some(b'\'') => {
                    let (text, rest) = self.rest[1..].split_once('\'').ok_or("a `'` is not closed")?;
                    self.rest = rest;
                    word.push(Part::Quoted(text.into()));
                }
                Some(b'"') if within != Within::DoubleQuotes => word.push(self.double_quoted()?),
                Some(b'$') if !is_quoted && self.eat("$'") => word.push(self.escaped_string()?),
                Some(b'$') if !is_quoted && self.rest.starts_with("$\"") => drop(self.take(1)),
                Some(b'$' | b'`') => self.expansion(&mut word, is_quoted)?,
                Some(b'<' | b'>') if self.at_process() => self.expansion(&mut word, is_quoted)?,
                Some(b'(') if self.group(&mut word)? => {}
                _ => return Ok(word),
            }
        }
    }

    pub fn tally(&mut self) -> Parsed<()> {
        self.count += 1;
        if self.count > limits::WORDS { Err(limits::exceeded(limits::WORDS, "words")) } else { Ok(()) }
    }

    fn backslash(&mut self, word: &mut Word, within: Within) {
        self.take(1);
        let escapes = match within {
            Within::Word | Within::Braces => !self.rest.is_empty(),
            Within::Text => self.rest.starts_with(['$', '`', '\\']),
            Within::DoubleQuotes => self.rest.starts_with(['$', '`', '\\', '"']),
            Within::QuotedBraces => self.rest.starts_with(['$', '`', '\\', '"', '}', '/']),
        };
        if !self.eat("\n") {
            push_text(word, if escapes { self.take(1) } else { "\\" }, true);
        }
    }

    fn double_quoted(&mut self) -> Parsed<Part> {
        self.take(1);
        let parts = self.parts(Within::DoubleQuotes)?;
        if self.eat("\"") { Ok(Part::DoubleQuoted(parts)) } else { Err("a `\"` is not closed".into()) }
    }

    fn escaped_string(&mut self) -> Parsed<Part> {
        Ok(Part::Quoted(escapes::decode(self.until_unescaped(b'\'')?)))
    }

    fn until_unescaped(&mut self, end: u8) -> Parsed<&'a str> {
        let mut is_escaped = false;
        let length = self.rest.bytes().position(|byte| {
            let ends = byte == end && !is_escaped;
            is_escaped = byte == b'\\' && !is_escaped;
            ends
        });
        let text = self.take(length.ok_or_else(|| format!("a {} is not closed", char::from(end)))?);
        self.take(1);
        Ok(text)
    }

    /// Reads the parentheses of an array or an extended glob, if that is what these are.
    fn group(&mut self, word: &mut Word) -> Parsed<bool> {
        let Some(Part::Bare(text)) = word.last_mut() else { return Ok(false) };
        let is_array = text.ends_with('=');
        let is_negation = text == "!" && self.rest.split(')').next().is_some_and(|inner| inner.contains(' '));
        if !is_array && (is_negation || !text.ends_with(['@', '!', '*', '+', '?'])) {
            return Ok(false);
        }
        self.descend()?;
        let words = self.words_until(")")?;
        self.depth -= 1;
        if is_array {
            word.push(Part::Array(words));
            return Ok(true);
        }
        // A list of names is as good as braces, and `*` covers whatever the other forms match.
        if text.pop() == Some('@') {
            text.push('{');
            let choices =
                words.into_iter().flat_map(|choice| choice.into_iter().chain([Part::Bare(",".into())]));
            word.extend(choices);
            word.pop();
            word.push(Part::Bare(",}".into()));
        } else {
            text.push('*');
        }
        Ok(true)
    }

    fn expansion(&mut self, word: &mut Word, is_quoted: bool) -> Parsed<()> {
        let start = self.rest;
        self.descend()?;
        let expansion = self.expansion_body(is_quoted)?;
        self.depth -= 1;
        let source = &start[..start.len() - self.rest.len()];
        // The source may be parsed again by `eval`, so a long one gives way to something that is still valid.
        let source = if source.len() > SOURCE_BYTES { "${…}" } else { source };
        match expansion {
            Some(expansion) => {
                word.push(Part::Expansion { expansion: Rc::new(expansion), source: source.into() })
            }
            None => push_text(word, source, is_quoted),
        }
        Ok(())
    }

    fn expansion_body(&mut self, is_quoted: bool) -> Parsed<Option<Expansion>> {
        if self.eat("<(") || self.eat(">(") {
            return Ok(Some(Expansion::Process(parse::script(self, Until::Parenthesis)?)));
        }
        if self.eat("`") {
            let text = escapes::strip(self.until_unescaped(b'`')?, if is_quoted { "$`\\\"" } else { "$`\\" });
            return Ok(Some(Expansion::Output(self.aside(&text, |text| parse::script(text, Until::End))?)));
        }
        self.take(1);
        if let Some(inner) = self.arithmetic()? {
            return Ok(Some(Expansion::Opaque(inner)));
        }
        if self.eat("(") {
            return Ok(Some(Expansion::Output(parse::script(self, Until::Parenthesis)?)));
        }
        if self.eat("{") {
            return self.braced(is_quoted).map(Some);
        }
        let name = self.parameter_name(1);
        let plain =
            Expansion::Parameter { name: name.into(), subscript: vec![], operator: "", operand: vec![] };
        Ok((!name.is_empty()).then_some(plain))
    }

    fn parameter_name(&mut self, most_digits: usize) -> &'a str {
        let digits = self.rest.bytes().take(most_digits).take_while(u8::is_ascii_digit).count();
        let special = usize::from(self.rest.starts_with(['@', '*', '#', '?', '-', '$', '!']));
        self.take(name_length(self.rest).max(digits).max(special))
    }

    fn braced(&mut self, is_quoted: bool) -> Parsed<Expansion> {
        if self.rest.starts_with([' ', '\t', '\n', '|']) {
            return Err("`${ command; }` is not supported".into());
        }
        let name = self.parameter_name(usize::MAX).to_string();
        let mut subscript = Word::new();
        let closing = self.rest.bytes().take(limits::PATH_BYTES).position(|byte| byte == b']');
        if let Some(closing) = closing.filter(|_| self.rest.starts_with('[')) {
            let text = &self.take(closing + 1)[1..closing];
            subscript = self.aside(text, |text| text.parts(Within::Text))?;
        }
        let operator = OPERATORS.into_iter().find(|operator| self.eat(operator)).unwrap_or_default();
        let operand = self.parts(if is_quoted { Within::QuotedBraces } else { Within::Braces })?;
        if !self.eat("}") {
            return Err("a `${` is not closed".into());
        }
        if operator.is_empty() && !operand.is_empty() {
            return Ok(Expansion::Opaque([subscript, operand].concat()));
        }
        Ok(Expansion::Parameter { name, subscript, operator, operand })
    }
}

impl Within {
    fn is_special(self, byte: u8) -> bool {
        match byte {
            b'\\' | b'$' | b'`' => true,
            b'"' => self != Self::Text,
            b'\'' => matches!(self, Self::Word | Self::Braces),
            b'}' => matches!(self, Self::Braces | Self::QuotedBraces),
            b' ' | b'\t' | b'\n' | b';' | b'&' | b'|' | b'(' | b')' | b'<' | b'>' => self == Self::Word,
            _ => false,
        }
    }
}

fn push_text(word: &mut Word, text: &str, is_quoted: bool) {
    match (word.last_mut(), is_quoted) {
        _ if text.is_empty() => {}
        (Some(Part::Quoted(last)), true) | (Some(Part::Bare(last)), false) => last.push_str(text),
        (_, true) => word.push(Part::Quoted(text.into())),
        (_, false) => word.push(Part::Bare(text.into())),
    }
}
