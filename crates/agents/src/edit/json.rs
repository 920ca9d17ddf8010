//! Editing JSON by splicing text, so that all else keeps its bytes.
//!
//! `remove` takes out exactly the comma, white space and value that `append` puts in.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use jarvis_model::text::line_at;
use jsonc_parser::ast::Value as Node;
use jsonc_parser::common::Ranged;
use jsonc_parser::tokens::Token;
use jsonc_parser::{CollectOptions, ParseOptions, Scanner, ScannerOptions};
use serde::Serialize;
use serde_json::Value;

use super::{line_end, line_start, split_mark};
use crate::ConnectError;

const SPACE: [char; 4] = [' ', '\t', '\r', '\n'];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Strict,
    WithComments,
}

/// One step on the way to a value.
#[derive(Clone, Copy, Debug)]
pub enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

/// The white space inside each object or array that was empty before something was put in it.
pub type Empties = BTreeMap<String, String>;

/// A valid JSON document whose root is an object.
#[derive(Clone)]
pub struct Json {
    path: PathBuf,
    syntax: Syntax,
    text: String,
    value: Value,
}

/// Where a value and its items lie in the text. An object's items include their names.
struct Place {
    whole: Range<usize>,
    items: Vec<Range<usize>>,
}

impl Json {
    /// Reads a file's text. An absent or blank file counts as an empty object.
    pub fn parse(path: &Path, text: Option<&str>, syntax: Syntax) -> Result<Self, ConnectError> {
        let text = text.unwrap_or_default();
        let text = if is_blank(text) { format!("{}{{}}\n", split_mark(text).0) } else { text.into() };
        Self { path: path.into(), syntax, text: String::new(), value: Value::Null }.with_text(text)
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn value(&self) -> &Value {
        &self.value
    }

    /// Returns whether an object or array holds nothing, not even a comment.
    pub fn is_hollow(&self, at: &[Step]) -> bool {
        self.place(at).is_ok_and(|place| self.text[place.inside()].trim_matches(SPACE).is_empty())
    }

    /// Returns whether the document is an empty object with no comment around it.
    pub fn is_bare(&self) -> bool {
        split_mark(&self.text).1.replace(SPACE, "") == "{}"
    }

    /// Returns an error that points at a value.
    pub fn refuse(&self, at: &[Step], problem: &str) -> ConnectError {
        self.invalid(&self.text, self.place(at).map_or(0, |place| place.whole.start), problem)
    }

    /// Adds a last item to an array, or with a `name` to an object, in the style of its surroundings.
    pub fn append(
        &mut self,
        to: &[Step],
        name: Option<&str>,
        value: &Value,
        empties: &mut Empties,
    ) -> Result<(), ConnectError> {
        let place = self.place(to)?;
        let (inside, hollow) = (&self.text[place.inside()], self.is_hollow(to));
        let spread = inside.contains('\n')
            || hollow && (to.is_empty() || self.text.trim_matches(SPACE).contains('\n'));
        let (newline, outer) = (line_end(&self.text), self.indent_at(place.whole.start));
        let indent = match place.items.last() {
            Some(last) if self.text[place.whole.start..last.start].contains('\n') => {
                self.indent_at(last.start).into()
            }
            _ => format!("{outer}{}", self.indent_unit()),
        };
        let mut item = if spread { format!("{newline}{indent}") } else { String::new() };
        if let Some(name) = name {
            item += &format!("{}:{}", Value::from(name), if spread { " " } else { "" });
        }
        item += &self.render(value, spread.then_some(&indent));

        let mut text = self.text.clone();
        if hollow {
            empties.entry(pointer(to)).or_insert_with(|| inside.into());
            text.replace_range(
                place.inside(),
                &if spread { format!("{item}{newline}{outer}") } else { item },
            );
        } else {
            // The comma goes before a trailing comment and the item after it, so the comment keeps its subject.
            text.insert_str(place.inside().start + inside.trim_end_matches(SPACE).len(), &item);
            if let Some(last) = place.items.last() {
                text.insert(last.end, ',');
            }
        }
        *self = self.with_text(text)?;
        Ok(())
    }

    pub fn replace(&mut self, at: &[Step], value: &Value) -> Result<(), ConnectError> {
        let old = self.place(at)?.whole;
        let indent = self.text[old.clone()].contains('\n').then(|| self.indent_at(old.start));
        let mut text = self.text.clone();
        text.replace_range(old, &self.render(value, indent));
        *self = self.with_text(text)?;
        Ok(())
    }

    /// Removes an item. A parent that this leaves empty gets back the white space that it had.
    pub fn remove(&mut self, at: &[Step], empties: &Empties) -> Result<(), ConnectError> {
        let parent = &at[..at.len().saturating_sub(1)];
        let (end, items) = (self.place(at)?.whole.end, self.place(parent)?.items);
        let Some(index) = items.iter().position(|item| item.end == end) else { return Ok(()) };
        let comma = match (items.get(index + 1), index.checked_sub(1)) {
            (Some(next), _) => self.comma_in(end..next.start),
            (None, Some(previous)) => self.comma_in(items[previous].end..items[index].start),
            (None, None) => None,
        };
        let without = |start: usize| {
            let mut cuts = [start..end, comma.map_or(0..0, |comma| comma..comma + 1)];
            cuts.sort_by_key(|cut| std::cmp::Reverse(cut.start));
            let mut text = self.text.clone();
            cuts.into_iter().for_each(|cut| text.replace_range(cut, ""));
            self.with_text(text)
        };
        let safe = without(items[index].start)?;
        // The white space before the item goes too, unless it ends a line comment that would swallow more.
        let tidy = without(self.text[..items[index].start].trim_end_matches(SPACE).len());
        *self = tidy.ok().filter(|tidy| tidy.value == safe.value).unwrap_or(safe);
        if self.is_hollow(parent) {
            let mut text = self.text.clone();
            text.replace_range(
                self.place(parent)?.inside(),
                empties.get(&pointer(parent)).map_or("", String::as_str),
            );
            *self = self.with_text(text)?;
        }
        Ok(())
    }

    fn with_text(&self, text: String) -> Result<Self, ConnectError> {
        let (root, shift) = self.tree(&text)?;
        let value =
            to_value(&root).map_err(|(offset, problem)| self.invalid(&text, offset + shift, &problem))?;
        Ok(Self { path: self.path.clone(), syntax: self.syntax, text, value })
    }

    /// Returns the syntax tree, and how far into `text` its offsets start.
    fn tree<'a>(&self, text: &'a str) -> Result<(Node<'a>, usize), ConnectError> {
        let options = ParseOptions {
            allow_comments: self.syntax == Syntax::WithComments,
            allow_loose_object_property_names: false,
            allow_trailing_commas: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            allow_hexadecimal_numbers: false,
            allow_unary_plus_numbers: false,
            allow_bare_decimal_point_numbers: false,
            allow_non_finite_numbers: false,
            allow_extended_string_escapes: false,
        };
        let (mark, body) = split_mark(text);
        let parsed =
            jsonc_parser::parse_to_ast(body, &CollectOptions::default(), &options).map_err(|error| {
                self.invalid(
                    text,
                    error.range().start + mark.len(),
                    &format!("invalid JSON: {}", error.kind()),
                )
            })?;
        match parsed.value {
            Some(root @ Node::Object(_)) => Ok((root, mark.len())),
            _ => Err(self.invalid(text, 0, "the file must hold a JSON object")),
        }
    }

    fn place(&self, at: &[Step]) -> Result<Place, ConnectError> {
        let (root, shift) = self.tree(&self.text)?;
        let node = at.iter().try_fold(&root, |node, step| match step {
            Step::Key(name) => node.as_object()?.get(name).map(|property| &property.value),
            Step::Index(index) => node.as_array()?.elements.get(*index),
        });
        let node =
            node.ok_or_else(|| self.invalid(&self.text, 0, &format!("there is no `{}`", pointer(at))))?;
        let span = |item: &dyn Ranged| item.start() + shift..item.end() + shift;
        let items = match node {
            Node::Object(object) => object.properties.iter().map(|property| span(property)).collect(),
            Node::Array(array) => array.elements.iter().map(|element| span(element)).collect(),
            _ => Vec::new(),
        };
        Ok(Place { whole: span(node), items })
    }

    fn comma_in(&self, gap: Range<usize>) -> Option<usize> {
        let mut scanner = Scanner::new(&self.text[gap.clone()], &ScannerOptions::default());
        while scanner.scan().ok()?? != Token::Comma {}
        Some(gap.start + scanner.token_start())
    }

    fn indent_at(&self, offset: usize) -> &str {
        indent_of(&self.text[line_start(&self.text, offset)..])
    }

    fn indent_unit(&self) -> &str {
        let properties = self.text.lines().filter(|line| line.trim_start().starts_with('"'));
        properties.map(indent_of).find(|indent| !indent.is_empty()).unwrap_or("  ")
    }

    /// Returns a value on one line, or spread over lines that start with `indent`.
    fn render(&self, value: &Value, indent: Option<&str>) -> String {
        let Some(indent) = indent else { return value.to_string() };
        let formatter = serde_json::ser::PrettyFormatter::with_indent(self.indent_unit().as_bytes());
        let mut serializer = serde_json::Serializer::with_formatter(Vec::new(), formatter);
        match value.serialize(&mut serializer) {
            Ok(()) => String::from_utf8_lossy(&serializer.into_inner())
                .replace('\n', &format!("{}{indent}", line_end(&self.text))),
            Err(_) => value.to_string(),
        }
    }

    fn invalid(&self, text: &str, offset: usize, problem: &str) -> ConnectError {
        ConnectError::Invalid {
            path: self.path.clone(),
            line: line_at(text, offset),
            problem: problem.into(),
        }
    }
}

impl Place {
    fn inside(&self) -> Range<usize> {
        self.whole.start + 1..self.whole.end - 1
    }
}

impl<'a> From<&'a str> for Step<'a> {
    fn from(name: &'a str) -> Self {
        Self::Key(name)
    }
}

pub fn is_blank(text: &str) -> bool {
    split_mark(text).1.trim_matches(SPACE).is_empty()
}

/// Returns the name of a place in [`Empties`].
pub fn pointer(at: &[Step]) -> String {
    let name = |step: &Step| match step {
        Step::Key(name) => format!("/{name}"),
        Step::Index(index) => format!("/{index}"),
    };
    at.iter().map(name).collect()
}

fn indent_of(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// Converts a tree, refusing a repeated key because readers disagree on which one counts.
fn to_value(node: &Node) -> Result<Value, (usize, String)> {
    Ok(match node {
        Node::StringLit(text) => text.value.as_ref().into(),
        Node::NumberLit(number) => number.value.parse().map_or(Value::Null, Value::Number),
        Node::BooleanLit(boolean) => boolean.value.into(),
        Node::NullKeyword(_) => Value::Null,
        Node::Array(array) => array.elements.iter().map(to_value).collect::<Result<_, _>>()?,
        Node::Object(object) => {
            let mut seen = BTreeSet::new();
            let properties = object.properties.iter().map(|property| match property.name.as_str() {
                name if seen.insert(name) => Ok((name.to_owned(), to_value(&property.value)?)),
                name => Err((property.start(), format!("the key `{name}` appears twice"))),
            });
            Value::Object(properties.collect::<Result<_, _>>()?)
        }
    })
}
