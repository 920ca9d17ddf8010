//! Reduces a script to its keywords and operators, with a number in place of each word.
//!
//! `rable` sees only this outline. Given the script itself it would leave substitutions unparsed in
//! heredocs, tests and arithmetic, and would recurse without bound on deep nesting.

use std::fmt::Write;

use super::parse::Parsed;
use super::syntax::{Part, Word, bare};
use super::words::{Cursor, Within};
use crate::limits;

/// Longer operators come before those that they start with.
const REDIRECTIONS: [&str; 12] = ["<<<", "<<-", "<<", "&>>", "&>", ">>", ">|", ">&", "<&", "<>", "<", ">"];
const SEPARATORS: [&str; 9] = [";;&", ";;", ";&", "&&", "||", "|&", ";", "&", "|"];

#[derive(Default)]
pub struct Outline {
    /// Word number 7 appears here as `w7`, and a heredoc as a here-string.
    pub text: String,
    pub words: Vec<Word>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Until {
    End,
    /// The `)` that ends a substitution.
    Parenthesis,
}

struct Outliner<'c, 'a> {
    cursor: &'c mut Cursor<'a>,
    until: Until,
    outline: Outline,
    next: Next,
    open: Vec<Open>,
    heredocs: Vec<Heredoc>,
    operators: usize,
}

/// What the next word would be, which decides whether it can be a keyword.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Next {
    Command,
    Argument,
    FunctionName,
    FunctionBody,
    LoopName,
    LoopKeyword,
    CaseSubject,
    CaseKeyword,
    FirstPattern,
    Pattern,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Open {
    Parenthesis,
    Brace,
    If,
    Elif,
    Loop,
    Case,
}

struct Heredoc {
    word: usize,
    delimiter: String,
    is_quoted: bool,
    strips_tabs: bool,
}

pub fn outline(cursor: &mut Cursor, until: Until) -> Parsed<Outline> {
    let (outline, open, heredocs) = Default::default();
    let mut outliner = Outliner { cursor, until, outline, next: Next::Command, open, heredocs, operators: 0 };
    while outliner.token()? {}
    if !outliner.open.is_empty() {
        return Err("a block or parenthesis is not closed".into());
    }
    Ok(outliner.outline)
}

impl Outliner<'_, '_> {
    /// Reads one token, and returns whether the script goes on.
    fn token(&mut self) -> Parsed<bool> {
        self.cursor.skip_blanks();
        let in_pattern = matches!(self.next, Next::FirstPattern | Next::Pattern);
        if self.cursor.rest.is_empty() {
            return if self.until == Until::End { Ok(false) } else { Err("a `(` is not closed".into()) };
        } else if self.cursor.eat("\n") {
            self.newline()?;
        } else if in_pattern && self.cursor.eat("(") {
            self.next = Next::Pattern;
        } else if in_pattern && self.cursor.eat("|") {
            self.emit("|", Next::Pattern);
        } else if self.cursor.eat(")") {
            if !in_pattern && self.open.is_empty() && self.until == Until::Parenthesis {
                return Ok(false);
            } else if !in_pattern {
                self.close(Open::Parenthesis, ")")?;
            }
            self.emit(")", Next::Command);
        } else if self.cursor.rest.starts_with('(') {
            self.parenthesis()?;
        } else if !self.redirection()? && !self.separator()? {
            let word = self.cursor.word()?;
            if !self.keyword(bare(&word).unwrap_or_default())? {
                self.plain(word)?;
            }
        }
        Ok(true)
    }

    fn plain(&mut self, word: Word) -> Parsed<()> {
        self.word(word);
        self.next = match self.next {
            Next::Command | Next::Argument | Next::LoopKeyword | Next::CaseKeyword => Next::Argument,
            Next::FunctionName => {
                self.cursor.skip_blanks();
                self.empty_parentheses();
                self.outline.text.push_str("() ");
                Next::FunctionBody
            }
            Next::FunctionBody => return Err("a function has no body".into()),
            Next::LoopName => Next::LoopKeyword,
            Next::CaseSubject => Next::CaseKeyword,
            Next::FirstPattern | Next::Pattern => Next::Pattern,
        };
        Ok(())
    }

    /// Handles `text` if it is a keyword here.
    fn keyword(&mut self, text: &str) -> Parsed<bool> {
        let starts = matches!(self.next, Next::Command | Next::FunctionBody);
        let next = match (text, self.next) {
            ("in", Next::LoopKeyword) => Next::Argument,
            ("in", Next::CaseKeyword) => Next::FirstPattern,
            ("do", Next::LoopKeyword) | ("then" | "else" | "do", Next::Command) => Next::Command,
            ("{", _) if starts => self.open(Open::Brace, Next::Command)?,
            ("if", _) if starts => self.open(Open::If, Next::Command)?,
            ("elif", Next::Command) => self.open(Open::Elif, Next::Command)?,
            ("while" | "until", _) if starts => self.open(Open::Loop, Next::Command)?,
            ("for" | "select", _) if starts => self.open(Open::Loop, Next::LoopName)?,
            ("case", _) if starts => self.open(Open::Case, Next::CaseSubject)?,
            ("}", Next::Command) => self.close(Open::Brace, text)?,
            ("fi", Next::Command) => self.close(Open::If, text)?,
            ("done", Next::Command) => self.close(Open::Loop, text)?,
            ("esac", Next::Command | Next::FirstPattern) => self.close(Open::Case, text)?,
            ("[[", _) if starts => {
                let words = self.cursor.words_until("]]")?;
                self.group("test", words);
                return Ok(true);
            }
            ("function" | "time" | "coproc" | "!", Next::Command) => {
                self.prefix(text);
                return Ok(true);
            }
            _ => return Ok(false),
        };
        self.emit(text, next);
        Ok(true)
    }

    fn prefix(&mut self, keyword: &str) {
        match keyword {
            "function" => self.next = Next::FunctionName,
            // Two negations cancel out, which keeps a long row of them flat.
            "!" if self.outline.text.ends_with("! ") => {
                self.outline.text.truncate(self.outline.text.len() - 2)
            }
            "!" => self.emit("!", Next::Command),
            _ => {
                self.cursor.skip_blanks();
                self.cursor.eat("-p ");
            }
        }
    }

    fn parenthesis(&mut self) -> Parsed<()> {
        if self.next == Next::Argument && self.empty_parentheses() {
            self.emit("()", Next::FunctionBody);
        } else if let Some(expression) = self.cursor.arithmetic()? {
            let expression = vec![Part::DoubleQuoted(expression)];
            if self.next != Next::LoopName {
                self.group(":", vec![expression]);
                return Ok(());
            }
            self.word(vec![Part::Bare("_".into())]);
            self.emit("in", Next::Argument);
            self.word(expression);
            self.cursor.skip_blanks();
            self.cursor.eat(";");
            self.emit(";", Next::Command);
        } else {
            self.cursor.take(1);
            let next = self.open(Open::Parenthesis, Next::Command)?;
            self.emit("(", next);
        }
        Ok(())
    }

    fn empty_parentheses(&mut self) -> bool {
        let rest = self.cursor.rest.strip_prefix('(').and_then(|rest| rest.trim_start().strip_prefix(')'));
        rest.map(|rest| self.cursor.rest = rest).is_some()
    }

    /// Writes a test or a sum as a plain command in braces, which may stand wherever they may.
    fn group(&mut self, program: &str, words: Vec<Word>) {
        self.emit("{", Next::Command);
        self.word(vec![Part::Bare(program.into())]);
        words.into_iter().for_each(|word| self.word(word));
        self.emit("; }", Next::Command);
    }

    fn separator(&mut self) -> Parsed<bool> {
        let Some(operator) = SEPARATORS.into_iter().find(|operator| self.cursor.eat(operator)) else {
            return Ok(false);
        };
        self.count_operator()?;
        let ends_arm = operator.starts_with(';') && operator != ";";
        self.emit(
            if operator == "|&" { "|" } else { operator },
            if ends_arm { Next::FirstPattern } else { Next::Command },
        );
        Ok(true)
    }

    fn redirection(&mut self) -> Parsed<bool> {
        let digits = self.cursor.rest.bytes().take(4).take_while(u8::is_ascii_digit).count();
        let (descriptor, rest) = self.cursor.rest.split_at(digits);
        let operator = REDIRECTIONS.into_iter().find(|operator| rest.starts_with(operator));
        let Some(operator) = operator.filter(|operator| operator.len() > 1 || !rest[1..].starts_with('('))
        else {
            return Ok(false);
        };
        self.cursor.take(digits + operator.len());
        self.cursor.skip_blanks();
        let target = self.cursor.word()?;
        let is_heredoc = matches!(operator, "<<" | "<<-");
        self.outline.text.push_str(descriptor);
        self.emit(if is_heredoc { "<<<" } else { operator }, Next::Argument);
        if is_heredoc {
            let (word, strips_tabs) = (self.outline.words.len(), operator == "<<-");
            let is_quoted = target.iter().any(|part| matches!(part, Part::Quoted(_) | Part::DoubleQuoted(_)));
            self.heredocs.push(Heredoc { word, delimiter: unquoted(&target), is_quoted, strips_tabs });
        }
        self.word(if is_heredoc { Word::new() } else { target });
        Ok(true)
    }

    fn newline(&mut self) -> Parsed<()> {
        self.cursor.tally()?;
        if !self.outline.text.ends_with("\n ") {
            self.count_operator()?;
            self.emit("\n", if self.next == Next::Argument { Next::Command } else { self.next });
        }
        for heredoc in std::mem::take(&mut self.heredocs) {
            let mut body = self.heredoc_body(&heredoc).to_string();
            if heredoc.strips_tabs {
                body = body.split_inclusive('\n').map(|line| line.trim_start_matches('\t')).collect();
            }
            let parts = match heredoc.is_quoted {
                true => vec![Part::Quoted(body)],
                false => self.cursor.aside(&body, |body| body.parts(Within::Text))?,
            };
            self.outline.words[heredoc.word] = vec![Part::DoubleQuoted(parts)];
        }
        Ok(())
    }

    fn heredoc_body(&mut self, heredoc: &Heredoc) -> &str {
        let text = self.cursor.rest;
        let mut length = 0;
        for line in text.split_inclusive('\n') {
            let start = if heredoc.strips_tabs { line.trim_start_matches('\t') } else { line };
            // In a substitution, bash also accepts the closing parenthesis on the delimiter's line.
            let ends = |after: &&str| {
                matches!(*after, "" | "\n") || (self.until == Until::Parenthesis && after.starts_with(')'))
            };
            if let Some(after) = start.strip_prefix(&heredoc.delimiter).filter(ends) {
                self.cursor.take(length + line.len() - after.trim_start_matches('\n').len());
                return &text[..length];
            }
            length += line.len();
        }
        self.cursor.take(length)
    }

    fn open(&mut self, open: Open, next: Next) -> Parsed<Next> {
        self.cursor.descend()?;
        self.open.push(open);
        Ok(next)
    }

    fn close(&mut self, expected: Open, text: &str) -> Parsed<Next> {
        while let Some(open) = self.open.pop() {
            self.cursor.depth -= 1;
            match open {
                Open::Elif => {}
                _ if open == expected => return Ok(Next::Command),
                _ => break,
            }
        }
        Err(format!("`{text}` is unexpected"))
    }

    fn count_operator(&mut self) -> Parsed<()> {
        self.operators += 1;
        if self.operators > limits::OPERATORS {
            return Err(limits::exceeded(limits::OPERATORS, "lines and operators"));
        }
        Ok(())
    }

    fn word(&mut self, word: Word) {
        // Writing to a string cannot fail.
        let _ = write!(self.outline.text, "w{} ", self.outline.words.len());
        self.outline.words.push(word);
    }

    fn emit(&mut self, text: &str, next: Next) {
        self.outline.text.extend([text, " "]);
        self.next = next;
    }
}

fn unquoted(word: &[Part]) -> String {
    let texts = word.iter().map(|part| match part {
        Part::Bare(text) | Part::Quoted(text) | Part::Expansion { source: text, .. } => text.clone(),
        Part::DoubleQuoted(parts) => unquoted(parts),
        Part::Array(_) => String::new(),
    });
    texts.collect()
}
