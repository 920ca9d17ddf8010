//! What "that task" and "the second one" point at.

use crate::words::{self, is_among};
use crate::{Item, ItemKind, Lane, Turn};

const ORDINALS: [&str; 10] = [
    "first 1st",
    "second 2nd",
    "third 3rd",
    "fourth 4th",
    "fifth 5th",
    "sixth 6th",
    "seventh 7th",
    "eighth 8th",
    "ninth 9th",
    "tenth 10th",
];
const NOUNS: [(ItemKind, &str); 8] = [
    (ItemKind::Task, "task"),
    (ItemKind::Request, "request approval"),
    (ItemKind::Mission, "mission"),
    (ItemKind::Job, "job ticket"),
    (ItemKind::File, "file document folder"),
    (ItemKind::Window, "window"),
    (ItemKind::Link, "link pr url"),
    (ItemKind::Printer, "printer"),
];
/// The verbs whose "it" is a thing that was shown.
const HANDLING: &str =
    "open print show read delete trash remove move rename close focus cancel pause resume run retry plan";
const AFTER_OBJECT: &str = "to into on in with from for and then again too as";

#[derive(Debug, PartialEq, Eq)]
pub enum Resolution {
    /// The utterance points at nothing that was shown, or the model can tell from the rest of the conversation.
    None,
    One {
        phrase: String,
        item: Item,
    },
    /// The user must be asked. Without candidates, there is nothing that it could mean.
    Unclear {
        phrase: String,
        among: Vec<Item>,
    },
}

struct Pointer {
    phrase: String,
    kind: Option<ItemKind>,
    place: Option<Place>,
}

#[derive(Clone, Copy)]
enum Place {
    At(usize),
    Last,
}

pub fn resolve(utterance: &str, turns: &[Turn]) -> Resolution {
    let words = words::of_request(&words::unquoted(utterance)).0;
    // After "and", a pronoun means what the utterance itself has named.
    let own = words.split(|word| is_among(word, "and then")).next().unwrap_or_default();
    let Some(Pointer { phrase, kind, place }) = (0..own.len()).find_map(|at| pointer(own, at)) else {
        return Resolution::None;
    };
    let of_kind = |turn: &Turn| {
        Vec::from_iter(turn.shown.iter().filter(|item| kind.is_none_or(|kind| item.kind == kind)).cloned())
    };
    // "It" is of the last turn alone, and "the second one" of no list that other work has followed.
    let in_mind = turns.iter().rev().enumerate().take_while(|(age, turn)| match (kind, place) {
        (Some(_), _) => true,
        (None, Some(_)) => !turn.shown.is_empty() || turn.steps.is_empty(),
        (None, None) => *age == 0,
    });
    let lists: Vec<_> = in_mind.map(|(_, turn)| of_kind(turn)).filter(|items| !items.is_empty()).collect();
    // Looking at one of a list leaves the list in mind.
    let counted = lists.iter().find(|items| place.is_some() && items.len() > 1);
    let Some(among) = counted.or(lists.first()) else {
        let model_may_know =
            kind.is_some() || (place.is_none() && turns.iter().any(|turn| turn.lane != Lane::Reflex));
        return if model_may_know {
            Resolution::None
        } else {
            Resolution::Unclear { phrase, among: Vec::new() }
        };
    };
    match place.map_or(among.first().filter(|_| among.len() == 1), |place| place.within(among)) {
        Some(item) => Resolution::One { phrase, item: item.clone() },
        None => Resolution::Unclear { phrase, among: among.clone() },
    }
}

/// Returns the candidate that an answer to "which one?" picks, if the answer is nothing but a choice.
pub fn choice(answer: &str, among: &[Item]) -> Option<Item> {
    let mut words = words::of_request(answer).0;
    let names_kind = words.iter().any(|word| noun(word).is_some());
    words.retain(|word| !is_among(word, "the one number no i mean meant that") && noun(word).is_none());
    let only = |fits: &dyn Fn(&Item) -> bool| {
        let fitting: Vec<_> = among.iter().filter(|item| fits(item)).collect();
        (fitting.len() == 1).then(|| fitting[0].clone())
    };
    let [word] = words.as_slice() else {
        let is_named = |item: &Item| {
            let label = words::of(&item.label);
            words.iter().all(|word| label.contains(word))
        };
        return only(&is_named).filter(|_| !words.is_empty() && !is_among(&words[0], HANDLING));
    };
    let counted =
        word.parse::<usize>().ok().filter(|_| !names_kind).map(|number| Place::At(number.wrapping_sub(1)));
    match counted.or(place(word)) {
        Some(place) => place.within(among).cloned(),
        None => only(&|item| item.id.eq_ignore_ascii_case(word))
            .or_else(|| only(&|item| words::of(&item.label).contains(word))),
    }
}

fn pointer(words: &[String], at: usize) -> Option<Pointer> {
    let (word, next) = (words[at].as_str(), words.get(at + 1).map(String::as_str));
    let ends = next.is_none_or(|next| is_among(next, AFTER_OBJECT));
    let (kind, is_one) = (next.and_then(noun), next == Some("one"));
    let follows_the = at > 0 && words[at - 1] == "the";
    let phrase = |from: usize| words[from..at + 1 + usize::from(kind.is_some() || is_one)].join(" ");
    if let Some(place) = place(word).filter(|_| follows_the && (kind.is_some() || is_one || ends)) {
        // "The first file in ~/notes" is counted there, and not in what was shown.
        let is_placed =
            kind.is_some() && words.get(at + 2).is_some_and(|after| is_among(after, "in of from"));
        return (!is_placed).then(|| Pointer { phrase: phrase(at - 1), kind, place: Some(place) });
    }
    let is_object = is_among(&words[0], HANDLING) && (at == 1 || at == 2 && words[1] == "me") && ends;
    let points = match word {
        "that" | "this" => (kind.is_some() && next != Some("folder")) || is_one || is_object,
        "it" => is_object,
        _ => false,
    };
    points.then(|| Pointer { phrase: phrase(at), kind, place: None })
}

fn noun(word: &str) -> Option<ItemKind> {
    NOUNS.iter().find(|(_, nouns)| is_among(word, nouns)).map(|(kind, _)| *kind)
}

fn place(word: &str) -> Option<Place> {
    let ordinal = ORDINALS.iter().position(|names| is_among(word, names)).map(Place::At);
    ordinal.or((word == "last").then_some(Place::Last))
}

impl Place {
    fn within(self, items: &[Item]) -> Option<&Item> {
        match self {
            Self::At(index) => items.get(index),
            Self::Last => items.last(),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn items() -> Vec<Item> {
        vec![
            Item::new(ItemKind::Task, 7, "Task 7: Fix the login"),
            Item::new(ItemKind::Task, 2, "Task 2: Add dark mode"),
            Item::new(ItemKind::Request, "A3", "A3: git push"),
        ]
    }

    fn showing(shown: &[Item]) -> Turn {
        Turn { shown: shown.into(), ..Turn::default() }
    }

    fn outcome(utterance: &str, turns: &[Turn]) -> String {
        match resolve(utterance, turns) {
            Resolution::None => "none".into(),
            Resolution::One { item, .. } => item.id,
            Resolution::Unclear { among, .. } => format!("which of {}", among.len()),
        }
    }

    #[test]
    fn a_reference_means_what_was_just_shown() {
        let (list, one) = ([showing(&items())], [showing(&items()), showing(&items()[..1]), showing(&[])]);
        let cases: [(&str, &[Turn], &str); 18] = [
            ("cancel the second one", &list, "2"),
            ("show the last task", &list, "2"),
            ("what is that request about?", &list, "A3"),
            ("cancel that task", &list, "which of 2"),
            ("Print that, please", &list, "which of 3"),
            ("open the fifth one", &list, "which of 3"),
            ("cancel it", &one[..2], "7"),
            ("cancel it", &one, "which of 0"),
            ("cancel that task", &one, "7"),
            ("and the second one?", &one, "2"),
            ("print that", &[], "which of 0"),
            ("show the last task", &[], "none"),
            ("what time is it", &list, "none"),
            ("remember that I like tea", &list, "none"),
            ("find the report and print it", &list, "none"),
            ("read the first line of a.txt", &list, "none"),
            ("list this folder", &list, "none"),
            ("write \"the second one\" to a.txt", &list, "none"),
        ];
        for (utterance, turns, expected) in cases {
            assert_eq!(outcome(utterance, turns), expected, "{utterance}");
        }
    }

    #[test]
    fn an_answer_picks_one_candidate_or_is_a_new_request() {
        let cases = [
            ("2", Some("2")),
            ("1", Some("7")),
            ("task 7", Some("7")),
            ("the last one", Some("A3")),
            ("a3", Some("A3")),
            ("the dark mode one", Some("2")),
            ("0", None),
            ("9", None),
            ("the one", None),
            ("what is the weather", None),
        ];
        for (answer, id) in cases {
            assert_eq!(choice(answer, &items()).map(|item| item.id).as_deref(), id, "{answer}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(12), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn nothing_is_picked_that_was_not_shown(utterance in "((the|first|last|one|that|it|task|open|and|me|3|\\PC) ?){0,7}") {
            if let Resolution::One { item, .. } = resolve(&utterance, &[showing(&items())]) {
                prop_assert!(items().contains(&item));
            }
            prop_assert!(choice(&utterance, &items()).is_none_or(|item| items().contains(&item)));
        }
    }
}
