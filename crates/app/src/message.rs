//! The text that a model is sent, and how it is kept within a budget.

use std::fmt::Write;

use jarvis_knowledge::{Chain, Document, Field, Item, Origin, Settings, Why};
use jarvis_model::prose;
use jarvis_model::text::{clip, one_line};

/// A rule at a line or two.
const MAX_BRIEF_BYTES: usize = 215;
const BEGINNING_BYTES: usize = 3_200;
const MAX_TOPIC_BYTES: usize = 120;
const MAX_INDEX_BYTES: usize = 1_000;
/// What is said at the end of a message of how to see the rest.
const CLOSING_BYTES: usize = 300;
const MAX_OPENING_BYTES: usize = 2_400;

/// Everything that is sent at one event. Its parts share one budget, in this order.
#[derive(Debug, Default)]
pub(crate) struct Message {
    opening: Vec<String>,
    pieces: Vec<Piece>,
    index: String,
    /// The arguments of `jarvis context` that show all of it.
    subject: String,
}

/// One rule or one document's guidance, in the forms that it can be sent in, shortest first.
#[derive(Debug)]
struct Piece {
    heading: String,
    name: String,
    forms: Vec<String>,
    is_rule: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Detail {
    Brief,
    Full,
}

impl Message {
    /// Starts with what a new context is told before any rule: who it works for, where, and on which topics.
    pub fn introduce(
        &mut self,
        chain: &Chain,
        settings: &Settings,
        jarvis: &str,
        is_indexed: impl Fn(&Document) -> bool,
    ) {
        let ids = chain.ids();
        let place = match ids.as_slice() {
            [.., _, project] => format!("You are working in the project {project} ({}).", ids.join(" > ")),
            _ => "This folder is in no project.".into(),
        };
        self.open(format!(
            "Jarvis gives you the rules for this work. {place} Follow them; `{jarvis} rule show ID` prints one in \
             full. Rules for other paths arrive when you first touch those."
        ));
        let name =
            settings.name.iter().map(|name| format!("The user's name is {}.", clip(&one_line(name), 100)));
        let style = settings
            .answer_style
            .iter()
            .map(|style| format!("Answer style: {}", clip(&one_line(style), 600)));
        self.opening.extend(name.chain(style));

        let unindexed: Vec<_> = chain
            .links
            .iter()
            .filter(|link| !is_indexed(&link.document))
            .flat_map(|link| link.document.topics())
            .collect();
        let mut topics = chain.topics();
        topics.retain(|topic| unindexed.iter().any(|name| name == topic.name()));
        for (listed, topic) in topics.iter().enumerate() {
            if listed == 0 {
                self.index = format!("Topics with rules of their own (`{jarvis} context --topic NAME`):\n");
            } else if self.index.len() > MAX_INDEX_BYTES {
                let _ = writeln!(
                    self.index,
                    "- and {} more, which `{jarvis} context` lists",
                    topics.len() - listed
                );
                break;
            }
            let letters =
                |text: &str| text.to_lowercase().replace(|letter: char| !letter.is_alphanumeric(), "");
            let described = topic
                .description
                .iter()
                .filter(|text| letters(text) != letters(topic.name()))
                .fold(topic.name().to_owned(), |name, text| format!("{name}: {text}"));
            let _ = writeln!(self.index, "- {}", clip(&one_line(&described), MAX_TOPIC_BYTES));
        }
    }

    pub fn open(&mut self, line: String) {
        self.opening.push(line);
    }

    pub fn lead_with(&mut self, line: &str) {
        self.opening.insert(0, line.into());
    }

    pub fn set_subject(&mut self, arguments: String) {
        if self.subject.is_empty() {
            self.subject = format!(" {}", clip(&arguments, 300));
        }
    }

    /// Adds an item, with `text` as what is to be sent of it.
    pub fn add(&mut self, item: &Item, text: &str, detail: Detail) {
        let owner = match (&item.included_by, item.document.origin) {
            (_, Origin::Module) => jarvis_knowledge::CORE,
            (Some(includer), _) => includer,
            (None, _) => &item.document.scope,
        };
        let heading = match &item.why {
            Why::WholeScope => format!("\n## In {owner}\n"),
            Why::Path(_) => {
                format!("\n## In {owner}, for {}\n", clip(&item.document.paths().join(", "), 200))
            }
            Why::Topic(topic) => format!("\n## In {owner}, for the topic {}\n", clip(topic, 100)),
        };
        let mut forms = Vec::from_iter(brief(item).or_else(|| beginning(text, &item.name())));
        if detail == Detail::Full || item.rule().is_none() {
            let replaces = match item.overrides.as_slice() {
                [] => String::new(),
                targets => format!("\nHere, follow this rule and not {}.", targets.join(" or ")),
            };
            forms.push(format!("{text}{replaces}\n\n"));
        }
        self.pieces.push(Piece { heading, name: item.name(), forms, is_rule: item.rule().is_some() });
    }

    pub fn has_items(&self) -> bool {
        !self.pieces.is_empty() || !self.index.is_empty()
    }

    /// Returns about how many bytes it needs to give each rule its line, and to name all else.
    pub fn least_bytes(&self) -> usize {
        let headings: usize = self
            .pieces
            .chunk_by(|one, next| one.heading == next.heading)
            .map(|run| run[0].heading.len())
            .sum();
        let least = |piece: &Piece| {
            piece.forms.first().filter(|_| piece.is_rule).map_or(piece.name.len() + 2, String::len)
        };
        let opening: usize = self.opening.iter().map(String::len).sum();
        opening + self.index.len() + headings + self.pieces.iter().map(least).sum::<usize>() + CLOSING_BYTES
    }

    /// Returns the message in at most `budget` bytes. What does not fit is named, with the way to see it.
    pub fn render(&self, budget: usize, jarvis: &str) -> String {
        let mut text = clip(&self.opening.join("\n"), MAX_OPENING_BYTES).into_owned() + "\n";
        let way = format!(
            "`{jarvis} rule show NAME` prints one in full, and `{jarvis} context{}` prints all",
            self.subject
        );
        // The fixed words around the way, and the count of further names, take less than this.
        let room = budget.saturating_sub(text.len() + self.index.len() + way.len() + 120);
        let (choices, names_room) = self.choose(room);
        let mut heading = "";
        let (mut left_out, mut shortened) = (Vec::new(), false);
        for (piece, choice) in self.pieces.iter().zip(choices) {
            let Some(form) = choice else {
                left_out.push(piece.name.as_str());
                continue;
            };
            if piece.heading != heading {
                heading = &piece.heading;
                text.truncate(text.trim_end().len() + 1);
                text.push_str(heading);
            }
            text.push_str(&piece.forms[form]);
            shortened |= form + 1 < piece.forms.len();
        }
        text.truncate(text.trim_end().len());
        if !left_out.is_empty() {
            let _ = write!(
                text,
                "\n\nThese apply too, and did not fit: {}. {way}.",
                name_within(&left_out, names_room)
            );
        } else if shortened {
            let _ = write!(text, "\n\nSome of these are shortened to fit. {way}.");
        }
        if !self.index.is_empty() {
            let _ = write!(text, "\n\n{}", self.index.trim_end());
        }
        clip(&text, budget).into()
    }

    /// Returns the form chosen for each piece, if any, and the bytes left for naming the others.
    ///
    /// Every rule gets its line before any guidance is sent, and guidance comes before any rule's details.
    /// Within each round the narrowest scope goes first, as the one that an agent can least guess.
    fn choose(&self, room: usize) -> (Vec<Option<usize>>, usize) {
        let name_cost = |piece: &Piece| piece.name.len() + 2;
        let mut unsent_names: usize = self.pieces.iter().map(name_cost).sum();
        let mut choices = vec![None; self.pieces.len()];
        let mut spent = 0;
        // A heading is paid for once for each run of pieces that share it.
        let mut runs = Vec::with_capacity(self.pieces.len());
        for (at, piece) in self.pieces.iter().enumerate() {
            let continues = at > 0 && self.pieces[at - 1].heading == piece.heading;
            runs.push(if continues { runs[at - 1] } else { at });
        }
        let mut headed = vec![false; self.pieces.len()];
        for (rules, form) in [(true, 0_usize), (false, 0), (true, 1), (false, 1)] {
            for (at, piece) in
                self.pieces.iter().enumerate().rev().filter(|(_, piece)| piece.is_rule == rules)
            {
                let Some(text) = piece.forms.get(form).filter(|_| choices[at] == form.checked_sub(1)) else {
                    continue;
                };
                let heading = if headed[runs[at]] { 0 } else { piece.heading.len() };
                let total =
                    spent + heading + text.len() - choices[at].map_or(0, |old: usize| piece.forms[old].len());
                let names = unsent_names - if form == 0 { name_cost(piece) } else { 0 };
                if total + names.min(room / 2) <= room {
                    (spent, unsent_names, choices[at], headed[runs[at]]) = (total, names, Some(form), true);
                }
            }
        }
        (choices, room - spent)
    }
}

fn brief(item: &Item) -> Option<String> {
    let rule = item.rule()?;
    let gist = match (rule.field(Field::Invariant), rule.field(Field::Prohibited)) {
        (Some(invariant), _) => invariant.into(),
        (None, Some(prohibited)) => format!("Prohibited: {prohibited}"),
        (None, None) => rule.rest.clone(),
    };
    let title = &rule.title;
    let stop = if title.is_empty() || gist.is_empty() { "" } else { " —" };
    let replaces = if item.overrides.is_empty() {
        String::new()
    } else {
        format!(" (replaces {})", item.overrides.join(", "))
    };
    Some(format!(
        "{}\n",
        clip(&one_line(&format!("- {}{replaces}: {title}{stop} {gist}", rule.id)), MAX_BRIEF_BYTES)
    ))
}

/// Returns the first blocks of long guidance, so that it is not lost whole where it does not fit.
fn beginning(text: &str, name: &str) -> Option<String> {
    let blocks = if text.len() > 2 * BEGINNING_BYTES { prose::blocks(text) } else { return None };
    let last = blocks.iter().rfind(|block| block.bytes.end <= BEGINNING_BYTES && block.says_something())?;
    Some(format!("{}\n(This goes on in {name}.)\n\n", text[..last.bytes.end].trim_end()))
}

pub(crate) fn name_within(names: &[&str], room: usize) -> String {
    let mut used = 0;
    let fitting = names.iter().take_while(|name| {
        used += name.len() + 2;
        used <= room
    });
    let mut listed: Vec<_> = fitting.map(|name| (*name).to_owned()).collect();
    if listed.len() < names.len() {
        listed.push(format!("{} more", names.len() - listed.len()));
    }
    listed.join(", ")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn message(sizes: &[(u8, usize, Option<usize>)]) -> Message {
        let piece = |(at, (group, size, detail)): (usize, &(u8, usize, Option<usize>))| {
            let form = |size: usize| format!("<{at}>{}\n", "é".repeat(size));
            let forms = std::iter::once(*size).chain(detail.map(|more| size + more)).map(form).collect();
            Piece {
                heading: format!("\n## In {group}\n"),
                name: format!("<{at}>"),
                forms,
                is_rule: detail.is_some(),
            }
        };
        Message {
            opening: vec!["Rules.".into()],
            pieces: sizes.iter().enumerate().map(piece).collect(),
            ..Message::default()
        }
    }

    #[test]
    fn every_rule_gets_its_line_before_guidance_or_details() {
        let text = message(&[(0, 400, None), (0, 10, Some(400)), (1, 10, Some(200))]).render(1_000, "jarvis");
        let sizes: Vec<_> =
            text.lines().filter(|line| line.starts_with('<')).map(|line| line.matches('é').count()).collect();
        assert_eq!(sizes, [10, 210]);
        assert!(text.contains("did not fit: <0>. `jarvis rule show NAME`"), "{text}");
    }

    proptest! {
        #![proptest_config(Config { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn each_piece_is_sent_or_named_once_within_the_budget(
            sizes in prop::collection::vec((0..3_u8, 0..600_usize, prop::option::of(0..900_usize)), 0..120),
        ) {
            let text = message(&sizes).render(4_000, "jarvis");
            prop_assert!(text.len() <= 4_000 && !text.ends_with('…'));
            for at in 0..sizes.len() {
                prop_assert_eq!(text.matches(&format!("<{at}>")).count(), 1);
            }
        }
    }
}
