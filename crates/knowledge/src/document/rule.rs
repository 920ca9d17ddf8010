//! One rule: a heading with an ID, and its fields.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::ops::Range;
use std::path::Path;

use jarvis_model::text::one_line;
use jarvis_model::{Digest, Problem};
use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use super::markdown::{self, Line, LineKind};

const DASHES: [char; 8] = ['-', '‐', '‑', '‒', '–', '—', '―', '−'];
const COLONS: [char; 2] = [':', '：'];
const EMPHASIS: [char; 2] = ['*', '_'];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    /// In capitals.
    pub id: String,
    pub title: String,
    pub line: usize,
    /// Each field's text and line.
    fields: BTreeMap<Field, (String, usize)>,
    /// Any other text under the heading, such as an example.
    pub rest: String,
    /// The command that proves the rule is met.
    pub check: Option<String>,
    pub(crate) overrides: Vec<Override>,
    /// Where it is in its file.
    pub(crate) bytes: Range<usize>,
}

/// The rule that another replaces.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Override {
    pub target: String,
    /// The start of the target's digest when the override was written.
    pub pinned: Option<String>,
}

/// A rule's fields, in the order in which they are shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Field {
    Scope,
    Invariant,
    SafePath,
    Prohibited,
    Evidence,
    Check,
    Policy,
    Reason,
    Owner,
    Overrides,
}

impl Field {
    /// The five that every rule should have.
    pub const REQUIRED: [Self; 5] =
        [Self::Scope, Self::Invariant, Self::SafePath, Self::Prohibited, Self::Evidence];

    pub fn label(self) -> &'static str {
        match self {
            Self::Scope => "Scope",
            Self::Invariant => "Invariant",
            Self::SafePath => "Safe path",
            Self::Prohibited => "Prohibited",
            Self::Evidence => "Evidence",
            Self::Check => "Check",
            Self::Policy => "Policy",
            Self::Reason => "Reason",
            Self::Owner => "Owner",
            Self::Overrides => "Overrides",
        }
    }

    /// Returns the field that a line starts, and the text after its name.
    fn starting<'a>(line: &Line<'a>) -> Option<(Self, &'a str)> {
        let text = without_bullet(line.text.trim_start());
        let (label, value) =
            text.split_once(COLONS).filter(|(label, _)| line.kind == LineKind::Text && label.len() < 24)?;
        let name: String = label.chars().filter(|character| !"*_- \t\u{a0}".contains(*character)).collect();
        let field = match name.to_lowercase().as_str() {
            "scope" => Self::Scope,
            "invariant" => Self::Invariant,
            "safepath" => Self::SafePath,
            "prohibited" | "forbidden" => Self::Prohibited,
            "evidence" => Self::Evidence,
            "check" | "checks" => Self::Check,
            "policy" | "enforcedby" => Self::Policy,
            "reason" => Self::Reason,
            "owner" => Self::Owner,
            "overrides" | "override" => Self::Overrides,
            _ => return None,
        };
        // In `**Scope:** text` the bold ends after the colon.
        let opening = &label[..label.len() - label.trim_start_matches(EMPHASIS).len()];
        let still_open = !label.trim_end().ends_with(EMPHASIS);
        Some((field, value.strip_prefix(opening).filter(|_| still_open).unwrap_or(value).trim()))
    }
}

impl Rule {
    pub fn field(&self, field: Field) -> Option<&str> {
        self.fields.get(&field).map(|(text, _)| text.as_str()).filter(|text| !text.is_empty())
    }

    pub fn line_of(&self, field: Field) -> usize {
        self.fields.get(&field).map_or(self.line, |(_, line)| *line)
    }

    /// Returns the IDs of the rules that this one says it replaces.
    pub fn targets(&self) -> impl Iterator<Item = &str> {
        self.overrides.iter().map(|replaced| replaced.target.as_str())
    }

    /// Returns the IDs of the policy rules that this one names: those in backticks, or else each item of a list.
    pub fn policy_ids(&self) -> Vec<String> {
        let text = self.field(Field::Policy).filter(|text| !says_nothing(text)).unwrap_or_default();
        let items: Vec<_> = match text.contains('`') {
            true => text.split('`').skip(1).step_by(2).collect(),
            false => text.split([',', ';', '\n']).flat_map(|item| item.split(" and ")).collect(),
        };
        let ids = items.into_iter().map(|item| item.trim_matches(|character| !is_id_character(character)));
        ids.filter(|id| !id.is_empty()).map(String::from).collect()
    }

    /// Returns the rule in the standard form, however its file spells it.
    pub fn text(&self) -> String {
        let mut text = format!("### {}: {}", self.id, self.title).trim_end_matches([':', ' ']).to_owned();
        for (field, (value, _)) in self.fields.iter().filter(|(_, (value, _))| !value.is_empty()) {
            let value = match field {
                Field::Overrides => self.targets().collect::<Vec<_>>().join(", "),
                _ => value.replace('\n', "\n  "),
            };
            let _ = write!(text, "\n- {}: {value}", field.label());
        }
        if !self.rest.is_empty() {
            let _ = write!(text, "\n\n{}", self.rest);
        }
        text
    }

    /// Returns a digest that changes with the rule's words, and not with its layout.
    pub fn digest(&self) -> Digest {
        Digest::of([one_line(&self.text())])
    }

    /// Returns whether `id` is one that Jarvis would write, such as `WEB-FETCH-001`.
    pub fn is_valid_id(id: &str) -> bool {
        let is_part = |part: &str| !part.is_empty() && part.chars().all(is_id_character);
        id.len() <= 64
            && id.starts_with(char::is_alphabetic)
            && id.contains('-')
            && id.split('-').all(is_part)
    }

    pub(super) fn read(file: &Path, lines: &[Line], problems: &mut Vec<Problem>) -> Self {
        let (id, title) = split_heading(&lines[0]).unwrap_or_default();
        let mut fields: BTreeMap<Field, (String, usize)> = BTreeMap::new();
        let mut rest = Vec::new();
        let mut body = &lines[1..];
        while let Some((line, after)) = body.split_first() {
            let Some((field, value)) = Field::starting(line) else {
                rest.push(line);
                body = after;
                continue;
            };
            let (continued, after) = after.split_at(continuation(line, value, after));
            let (text, _) = fields.entry(field).or_insert((String::new(), line.number));
            *text = format!("{text}\n\n{value}\n{}", dedent(continued)).trim().into();
            body = after;
        }
        let mut rule = Self {
            id: id.to_uppercase(),
            title,
            line: lines[0].number,
            fields,
            rest: markdown::join(rest),
            check: None,
            overrides: Vec::new(),
            bytes: lines[0].bytes.start..lines[lines.len() - 1].bytes.end,
        };
        rule.overrides = read_overrides(rule.field(Field::Overrides).unwrap_or_default());
        match rule.field(Field::Check).map(read_check).transpose() {
            Ok(check) => rule.check = check.flatten(),
            Err(Ambiguous) => problems.push(Problem::warning(
                "unclear-check",
                file,
                rule.line_of(Field::Check),
                format!("it is unclear which part of {}'s check is the command, so it is never run", rule.id),
                "put the one command, and nothing else, in backticks",
            )),
        }
        rule
    }
}

/// Returns how many of `lines` belong to the rule that the first one starts, if it starts one.
///
/// A rule runs to the next divider, the next rule, or the next heading that is not below it.
pub(super) fn extent(lines: &[Line]) -> Option<usize> {
    let LineKind::Heading(level) = lines[0].kind else { return None };
    let ends = |at: usize| match lines[at].kind {
        LineKind::Heading(other) => other <= level || starts_rule(&lines[at..]),
        LineKind::Divider => true,
        LineKind::Blank | LineKind::Code | LineKind::Text => false,
    };
    starts_rule(lines).then(|| (1..lines.len()).find(|&at| ends(at)).unwrap_or(lines.len()))
}

/// Warns of a heading with a rule's fields and no ID, which would silently pass as guidance.
pub(super) fn lacks_only_an_id(file: &Path, lines: &[Line]) -> Option<Problem> {
    let is_heading = matches!(lines[0].kind, LineKind::Heading(_));
    (is_heading && fields_below(lines).any(|field| field == Field::Invariant)).then(|| {
        let message = "this has a rule's fields and no ID, so it travels as plain guidance";
        Problem::warning(
            "missing-id",
            file,
            lines[0].number,
            message,
            "start the heading as in `### AREA-001: Title`",
        )
    })
}

/// `SEC-001: …` is a rule by its looks alone. `Step-1: …` or `UTF-8: …` is one only if fields follow.
fn starts_rule(lines: &[Line]) -> bool {
    let Some((id, _)) = split_heading(&lines[0]) else { return false };
    let is_capitals = id == id.to_uppercase();
    let number = id
        .rsplit_once('-')
        .map(|(_, last)| last)
        .filter(|last| last.bytes().all(|byte| byte.is_ascii_digit()));
    let has_digit = id.contains(|character: char| character.is_ascii_digit());
    let mut fields = fields_below(lines);
    (is_capitals && number.is_some_and(|number| number.len() >= 2))
        || ((has_digit || (is_capitals && id.contains('-'))) && fields.next().is_some())
        || (id.contains('-')
            && lines[0].text.contains(COLONS)
            && fields.any(|field| field == Field::Invariant))
}

fn fields_below(lines: &[Line]) -> impl Iterator<Item = Field> {
    let section = lines[1..].iter().take_while(|line| !matches!(line.kind, LineKind::Heading(_)));
    section.filter_map(Field::starting).map(|(field, _)| field)
}

fn is_id_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Returns a heading's first word, and the title after the dash or colon.
fn split_heading(line: &Line) -> Option<(String, String)> {
    let is_markup = |character: char| character.is_whitespace() || "*`[]".contains(character);
    let text = line.text.trim().trim_start_matches('#').trim_start_matches(is_markup);
    let text = text.trim_end_matches('#').strip_suffix(' ').unwrap_or(text);
    let word = text.split(|character| !is_id_character(character) && character != '-').next()?;
    let word = word.split("--").next()?.trim_end_matches('-');
    // In `WEB-001-Fetch through the client` the last hyphen is the dash.
    let id = match word.rsplit_once('-') {
        Some((id, last))
            if id == id.to_uppercase()
                && id.ends_with(|character: char| character.is_ascii_digit())
                && last.starts_with(char::is_alphabetic)
                && last != last.to_uppercase() =>
        {
            id
        }
        _ => word,
    };
    let after = text[id.len()..].trim_start_matches(is_markup);
    let title = after.trim_start_matches(COLONS).trim_start_matches(DASHES).trim_start_matches(". ");
    let title = title.trim_matches(|character: char| character.is_whitespace() || character == '*');
    id.starts_with(char::is_alphabetic).then(|| (id.into(), title.into()))
}

fn without_bullet(text: &str) -> &str {
    let after_number = text.trim_start_matches(|character: char| character.is_ascii_digit());
    let after = match after_number.strip_prefix(['.', ')']).filter(|_| after_number.len() < text.len()) {
        Some(after) => Some(after),
        None => text.strip_prefix(['-', '*', '+', '•', '–']),
    };
    after.filter(|after| after.starts_with(char::is_whitespace)).map_or(text, str::trim_start)
}

fn indent(line: &Line) -> usize {
    line.text.chars().take_while(|character| character.is_whitespace()).count()
}

/// Returns how many of the lines `after` a field's first carry on its text.
fn continuation(first: &Line, value: &str, after: &[Line]) -> usize {
    let mut length = 0;
    for (at, line) in after.iter().enumerate() {
        let adjoins = at == length;
        let is_deeper = indent(line) > indent(first);
        let continues = match line.kind {
            LineKind::Blank => continue,
            LineKind::Heading(_) | LineKind::Divider => false,
            LineKind::Code if length > 0 && adjoins && after[at - 1].kind == LineKind::Code => true,
            LineKind::Code => is_deeper || (value.is_empty() && length == 0),
            LineKind::Text if Field::starting(line).is_some() => false,
            LineKind::Text => {
                is_deeper || (adjoins && without_bullet(line.text.trim_start()) == line.text.trim_start())
            }
        };
        if !continues {
            break;
        }
        length = at + 1;
    }
    length
}

fn dedent(lines: &[Line]) -> String {
    let margin = lines.iter().filter(|line| !line.text.is_empty()).map(indent).min().unwrap_or(0);
    lines.iter().map(|line| line.text.chars().skip(margin).collect::<String>()).collect::<Vec<_>>().join("\n")
}

/// Reads `A-001 (at 1a2b3c4d5e6f), B-002`. Words that are no IDs explain, and are passed over.
fn read_overrides(text: &str) -> Vec<Override> {
    let mut overrides: Vec<Override> = Vec::new();
    let words = text.split(|character| !is_id_character(character) && character != '-');
    let mut previous = "";
    for word in words.filter(|word| !word.is_empty() && *word != "-") {
        let has_digit = word.contains(|character: char| character.is_ascii_digit());
        let is_id = Rule::is_valid_id(word) && (has_digit || word == word.to_uppercase());
        match overrides.last_mut() {
            Some(last)
                if previous == "at"
                    && word.len() >= 6
                    && word.bytes().all(|byte| byte.is_ascii_hexdigit()) =>
            {
                last.pinned = Some(word.to_lowercase());
            }
            _ if is_id => overrides.push(Override { target: word.to_uppercase(), pinned: None }),
            _ => {}
        }
        previous = word;
    }
    if overrides.is_empty() && !says_nothing(text) {
        let target = one_line(text).trim_matches(['`', '.', '*']).to_uppercase();
        overrides.push(Override { target, pinned: None });
    }
    overrides
}

fn says_nothing(text: &str) -> bool {
    let text = text.trim_matches(|character: char| !character.is_alphanumeric()).to_lowercase();
    matches!(text.as_str(), "" | "none" | "n/a" | "nothing" | "manual")
}

struct Ambiguous;

/// Returns the command in a `Check` field: its code, or all of its text if it has none.
fn read_check(text: &str) -> Result<Option<String>, Ambiguous> {
    if !text.contains('`') && !text.contains("~~~") {
        return Ok((!says_nothing(text)).then(|| one_line(text)));
    }
    let (mut commands, mut prose, mut in_block) = (Vec::<String>::new(), String::new(), false);
    for event in Parser::new(text) {
        match event {
            Event::Code(code) => commands.push(code.into_string()),
            Event::Start(Tag::CodeBlock(_)) => {
                in_block = true;
                commands.push(String::new());
            }
            Event::End(TagEnd::CodeBlock) => in_block = false,
            Event::Text(text) => match commands.last_mut().filter(|_| in_block) {
                Some(script) => script.push_str(&text),
                None => prose = format!("{prose} {text}"),
            },
            _ => {}
        }
    }
    let mut words = prose.split(|character: char| !character.is_alphanumeric());
    match commands.as_slice() {
        [command] => Ok(Some(command.trim().into())),
        [_, _, ..] if words.all(|word| matches!(word, "" | "and" | "then")) => Ok(Some(
            commands.iter().map(|command| format!("({})", command.trim())).collect::<Vec<_>>().join(" && "),
        )),
        _ => Err(Ambiguous),
    }
}
