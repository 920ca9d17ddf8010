//! From text to our syntax tree. Only this file knows `rable`.

use std::rc::Rc;

use rable::{ListOperator, Node, NodeKind};

use super::outline::{Until, outline};
use super::syntax::{After, Assignment, Command, Direction, Redirect, Word, bare};
use super::words::Cursor;

/// The error says why the text could not be parsed.
pub type Parsed<T> = Result<T, String>;

/// Parses a script that is already `depth` levels deep in other commands.
pub fn parse(text: &str, depth: usize) -> Parsed<Command> {
    script(&mut Cursor { rest: text, depth, count: 0 }, Until::End)
}

pub fn script(cursor: &mut Cursor, until: Until) -> Parsed<Command> {
    let outline = outline(cursor, until)?;
    // The parser's own message would quote the outline, which nobody wrote.
    let nodes = rable::parse(&outline.text, false).map_err(|_| "it is not valid shell syntax")?;
    let mut builder = Builder { words: outline.words };
    builder.commands(&nodes).map(Command::Sequence)
}

/// Puts the words back into the parsed outline.
struct Builder {
    words: Vec<Word>,
}

impl Builder {
    fn commands(&mut self, nodes: &[Node]) -> Parsed<Vec<Command>> {
        nodes.iter().map(|node| self.command(node)).collect()
    }

    fn boxed(&mut self, node: &Node) -> Parsed<Box<Command>> {
        self.command(node).map(Box::new)
    }

    fn optional(&mut self, node: Option<&Node>) -> Parsed<Command> {
        node.map_or(Ok(Command::Sequence(Vec::new())), |node| self.command(node))
    }

    fn command(&mut self, node: &Node) -> Parsed<Command> {
        let (command, redirects): (_, &[Node]) = match &node.kind {
            NodeKind::Command { words, redirects, .. } => (simple(self.words(words)?), redirects),
            NodeKind::List { .. } => (self.list(node)?, &[]),
            NodeKind::Pipeline { commands, .. } => (Command::Pipeline(self.commands(commands)?), &[]),
            NodeKind::Negation { pipeline } => (Command::Not(self.boxed(pipeline)?), &[]),
            NodeKind::Subshell { body, redirects } => (Command::Subshell(self.boxed(body)?), redirects),
            NodeKind::BraceGroup { body, redirects } => (self.command(body)?, redirects),
            NodeKind::If { condition, then_body, else_body, redirects } => {
                let (condition, then) = (self.boxed(condition)?, self.boxed(then_body)?);
                let otherwise = Box::new(self.optional(else_body.as_deref())?);
                (Command::If { condition, then, otherwise }, redirects)
            }
            NodeKind::While { condition, body, redirects }
            | NodeKind::Until { condition, body, redirects } => {
                (Command::While { condition: self.boxed(condition)?, body: self.boxed(body)? }, redirects)
            }
            NodeKind::For { var, words, body, redirects }
            | NodeKind::Select { var, words, body, redirects } => {
                // The parser makes up a `"$@"` for a loop without words, which is none of ours.
                let words = words.as_ref().and_then(|words| self.words(words).ok());
                (Command::For { name: self.name(var)?, words, body: self.boxed(body)? }, redirects)
            }
            NodeKind::Case { word, patterns, redirects } => {
                let (mut words, mut arms) = (vec![self.word(word)?], Vec::new());
                for arm in patterns {
                    words.extend(self.words(&arm.patterns)?);
                    arms.push(self.optional(arm.body.as_ref())?);
                }
                (Command::Case { words, arms }, redirects)
            }
            NodeKind::Function { name, body } => {
                (Command::Function { name: self.name(name)?, body: Rc::new(self.command(body)?) }, &[])
            }
            NodeKind::Empty => (Command::Sequence(Vec::new()), &[]),
            _ => return Err(unsupported()),
        };
        if redirects.is_empty() {
            return Ok(command);
        }
        let redirects = redirects.iter().map(|node| self.redirect(node)).collect::<Parsed<_>>()?;
        Ok(Command::Redirected { body: Box::new(command), redirects })
    }

    /// Flattens a list, which arrives as a tree of pairs as deep as the list is long.
    fn list(&mut self, node: &Node) -> Parsed<Command> {
        let mut waiting = vec![(node, None)];
        let (mut sequence, mut chain, mut after) = (Vec::new(), Vec::new(), After::Success);
        while let Some((node, operator)) = waiting.pop() {
            if let NodeKind::List { items } = &node.kind {
                waiting.extend(items.iter().rev().map(|item| (&item.command, item.operator.or(operator))));
                continue;
            }
            chain.push((after, self.command(node)?));
            match operator {
                Some(ListOperator::And) => after = After::Success,
                Some(ListOperator::Or) => after = After::Failure,
                Some(ListOperator::Semi) | None => sequence.push(chained(&mut chain)),
                Some(ListOperator::Background) => {
                    sequence.push(Command::Subshell(Box::new(chained(&mut chain))))
                }
            }
        }
        Ok(Command::Sequence(sequence))
    }

    fn redirect(&mut self, node: &Node) -> Parsed<Redirect> {
        let NodeKind::Redirect { op, target, fd, .. } = &node.kind else { return Err(unsupported()) };
        let direction = match op.as_str() {
            "<" => Direction::Read,
            ">>" | "&>>" => Direction::Append,
            "<<<" => Direction::Text,
            "<&" | ">&" => Direction::Duplicate,
            _ => Direction::Write,
        };
        let standard = i32::from(!op.starts_with('<'));
        Ok(Redirect { direction, is_standard: *fd < 0 || *fd == standard, target: self.word(target)? })
    }

    fn words(&mut self, nodes: &[Node]) -> Parsed<Vec<Word>> {
        nodes.iter().map(|node| self.word(node)).collect()
    }

    fn word(&mut self, node: &Node) -> Parsed<Word> {
        let NodeKind::Word { value, .. } = &node.kind else { return Err(unsupported()) };
        self.numbered(value)
    }

    fn name(&mut self, placeholder: &str) -> Parsed<String> {
        bare(&self.numbered(placeholder)?).map(String::from).ok_or_else(unsupported)
    }

    fn numbered(&mut self, placeholder: &str) -> Parsed<Word> {
        let number = placeholder.strip_prefix('w').and_then(|number| number.parse::<usize>().ok());
        number.and_then(|number| self.words.get_mut(number)).map(std::mem::take).ok_or_else(unsupported)
    }
}

fn simple(mut words: Vec<Word>) -> Command {
    let assignments: Vec<_> = words.iter().map_while(|word| Assignment::of(word)).collect();
    words.drain(..assignments.len());
    Command::Simple { assignments, words }
}

/// Empties `chain`, which holds at least one command.
fn chained(chain: &mut Vec<(After, Command)>) -> Command {
    let (_, first) = chain.remove(0);
    if chain.is_empty() {
        first
    } else {
        Command::Chain { first: Box::new(first), rest: std::mem::take(chain) }
    }
}

fn unsupported() -> String {
    "it uses shell syntax that is not supported".into()
}
