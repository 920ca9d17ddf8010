//! Which notes count as on one subject.

use jarvis_memory::{Subject, is_about_answers};

#[test]
fn notes_on_one_subject_are_told_from_notes_on_two() {
    let pairs = include_str!("pairs.txt")
        .lines()
        .filter_map(|line| Some((line.split_at_checked(2)?, line.split_once(" | ")?.1)));
    let (mut counts, mut wrong) = ([0, 0], [Vec::new(), Vec::new()]);
    for ((label, both), second) in pairs {
        let (one, other) =
            (Subject::of("a", &both[..both.len() - second.len() - 3]), Subject::of("b", second));
        assert_eq!(one.likeness(&other).is_some(), other.likeness(&one).is_some(), "{both}");
        let is_one = label == "= ";
        counts[usize::from(is_one)] += 1;
        wrong[usize::from(is_one)].extend((one.likeness(&other).is_some() != is_one).then_some(both));
    }
    assert_eq!(counts, [105, 105]);
    // Words alone cannot tell that "wrap lines at 120 columns" is about the limit on their length.
    assert!(wrong[0].len() <= 5 && wrong[1].len() <= 9, "{wrong:#?}");
}

#[test]
fn how_to_answer_the_user_is_no_note() {
    for (key, text, expected) in [
        ("answer-style", "Like a pirate.", true),
        ("a", "Keep answers short, with no preamble.", true),
        ("a", "Always reply in German", true),
        ("a", "Call me Ada.", true),
        ("code-style", "Functions stay short.", false),
        ("a", "API responses are short and in English.", false),
        ("a", "The answer to the audit is due in March.", false),
    ] {
        assert_eq!(is_about_answers(key, text), expected, "{text}");
    }
}
