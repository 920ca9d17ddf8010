//! What a transcript asks for, allowing for the ways in which short words are misheard.

use std::collections::BTreeSet;

use jarvis_model::Reflex;
use strsim::levenshtein;

use crate::is_among;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Heard {
    /// Whether the wake word was said.
    pub is_addressed: bool,
    /// What was said without the wake word. A stop or a reflex phrase that was misheard is spelled as it was meant.
    pub request: String,
    pub stop: Option<Stop>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// Ends the speech and the request under way.
    Request,
    Emergency,
}

const GREETINGS: &str = "hey hi ok okay oh";
/// What "stop" is taken for, beyond a slip of one letter.
const MISHEARD_STOPS: &str = "stopped stopping stock stuck stuff stub stomp stoppit dop sup";
/// "Jarvis, open the" and "Jarvis opened the" sound alike. Only verbs that change nothing are taken as orders.
const TELLING_VERBS: &str =
    "explain summarize summarise describe list show search check compare count open plan";
const STOP_FILLERS: &str =
    "no wait it that this please now right just i said talking immediately oh ok okay hey a";
const QUIETING_PHRASES: [&str; 5] = ["nevermind", "bequiet", "shutup", "thatsenough", "enough"];
/// With one of these, a sentence is about the emergency stop and does not call for it.
const ABOUT_WORDS: &str = "what whats why how when where who is was does did not dont never about explain write type \
    remember search find means button if";
const REPORT_OPENERS: &str = "the my our your his her their he she they we";
const LONGEST_EMERGENCY_WORDS: usize = 8;
/// One slip in fewer letters than this makes another phrase.
const SHORTEST_MENDED: usize = 6;
/// Mishearings that are usual, and too far from what was meant to be found by its sound.
const USUAL_SLIPS: [(&str, &str); 2] =
    [("imwhole imhole iamwhole iamhole", "I'm home"), ("breatheme breathme", "brief me")];

/// First words, what the second is misheard as after them, and what it was.
const OPENING_SLIPS: [(&str, &str, &str); 2] = [
    ("start create plan make", "admission emission omission ignition", "a mission"),
    ("can could would will", "do to ye ya", "you"),
];

impl Heard {
    pub fn of(transcript: &str, wake_word: &str) -> Self {
        let transcript = transcript.replace("o-day", "oday").replace("o-night", "onight");
        let mut written: Vec<_> = transcript.split_whitespace().collect();
        let name = find_name(&written, wake_word);
        if let Some(name) = name.clone() {
            let is_greeted = name.start == 1 && is_among(&letters(written[0]), GREETINGS);
            written.drain(if is_greeted { 0 } else { name.start }..name.end);
            if let Some(verb) = written.first_mut().filter(|_| is_greeted || name.start == 0) {
                *verb = as_order(verb).unwrap_or(verb);
            }
        }
        let mut words: Vec<_> = written.iter().flat_map(|word| word.split('-')).map(letters).collect();
        words.retain(|word| !word.is_empty());
        let stop = stop_in(&words, wake_word);
        let said = with_usual_opening(&written.join(" "));
        let request = match stop {
            Some(Stop::Emergency) => "emergency stop",
            Some(Stop::Request) => "stop",
            None if words.is_empty() => "",
            None => mended(&words).unwrap_or(said.trim_matches([',', ' '])),
        };
        Self { is_addressed: name.is_some(), request: request.into(), stop }
    }
}

fn with_usual_opening(said: &str) -> String {
    let Some((first, (second, rest))) =
        said.split_once(' ').and_then(|(first, rest)| Some((first, rest.split_once(' ')?)))
    else {
        return said.into();
    };
    let fits = |(firsts, slips, _): &(&str, &str, &str)| {
        is_among(&letters(first), firsts) && is_among(&letters(second), slips)
    };
    OPENING_SLIPS
        .into_iter()
        .find(fits)
        .map_or(said.into(), |(.., meant)| format!("{} {meant} {rest}", first.trim_end_matches(',')))
}

fn as_order(word: &str) -> Option<&'static str> {
    TELLING_VERBS
        .split(' ')
        .find(|verb| word.strip_prefix(verb).is_some_and(|ending| is_among(ending, "d ed ned")))
}

pub(crate) fn letters(word: &str) -> String {
    word.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Returns the words that are most like the name, which may have been heard as one word more than it has.
fn find_name(words: &[&str], name: &str) -> Option<std::ops::Range<usize>> {
    let (longest, name) = (name.split_whitespace().count() + 1, letters(name));
    let spans = (0..words.len()).flat_map(|start| (1..=longest).map(move |count| start..start + count));
    let judged = spans.filter_map(|span| {
        let heard = letters(&words.get(span.clone())?.concat());
        let is_inside = span.start > 0 && span.end < words.len();
        // A greeting may have run into it, as in "Ajarvis".
        let cuts = if span == (0..1) && name.len() >= 6 { 0..4 } else { 0..1 };
        cuts.filter_map(|cut| heard.get(cut..))
            .any(|rest| is_name(rest, &name))
            .then(|| ((is_inside, levenshtein(&heard, &name)), span))
    });
    judged.min_by_key(|(rank, _)| *rank).map(|(_, span)| span)
}

fn is_name(heard: &str, name: &str) -> bool {
    let slips = levenshtein(heard, name);
    let is_long = name.chars().count() >= 6;
    let has_its_ends = heard.get(..3) == name.get(..3) && heard.chars().last() == name.chars().last();
    let is_near = slips == 1
        || slips == 2 && has_its_ends && heard.len() == name.len()
        || slips <= 5 && outline(heard) == outline(name);
    !name.is_empty() && (slips == 0 || is_long && is_near)
}

/// Returns how letters roughly sound: all vowels are alike, as are consonants that differ only in voice.
fn outline(letters: &str) -> Vec<char> {
    let plain = letters
        .replace("ch", "j")
        .replace("ge", "je")
        .replace("gin", "jin")
        .replace("zh", "j")
        .replace("cy", "sy")
        .replace("ce", "s")
        .replace("ph", "f")
        .replace("th", "f")
        .replace("wh", "w");
    let class = |letter| match letter {
        'a' | 'e' | 'i' | 'o' | 'u' | 'y' => 'a',
        'v' => 'f',
        'z' => 's',
        'b' => 'p',
        'd' => 't',
        'c' | 'g' | 'q' => 'k',
        other => other,
    };
    let mut classes: Vec<_> = plain.replace("gh", "").chars().map(class).collect();
    // Many speakers drop an R after a vowel.
    classes.dedup_by(|next, earlier| next == earlier || (*earlier, *next) == ('a', 'r'));
    classes
}

fn stop_in(words: &[String], wake_word: &str) -> Option<Stop> {
    let name = letters(wake_word);
    let mut core: Vec<_> = words.iter().map(String::as_str).collect();
    core.retain(|word| !is_among(word, STOP_FILLERS) && !is_name(word, &name));
    if calls_emergency(words) {
        return Some(Stop::Emergency);
    }
    match core.as_slice() {
        [] => None,
        [first, "everything"] if sounds_like_stop(first) => Some(Stop::Emergency),
        // The first word may be a wake word that was misheard.
        [first, "stop", "everything"]
            if !is_among(first, ABOUT_WORDS) && !is_among(first, REPORT_OPENERS) =>
        {
            Some(Stop::Emergency)
        }
        // Among other words, "top" is likely to be meant.
        [only] if sounds_like_stop(only) && (words.len() == 1 || words[0].starts_with("st")) => {
            Some(Stop::Request)
        }
        all if all.iter().all(|word| is_among(word, "stop stup stap halt")) => Some(Stop::Request),
        all if all.len() > 1 && all.iter().all(|word| sounds_like_stop(word)) && all.contains(&"stop") => {
            Some(Stop::Request)
        }
        all => QUIETING_PHRASES.contains(&all.concat().as_str()).then_some(Stop::Request),
    }
}

fn sounds_like_stop(word: &str) -> bool {
    levenshtein(word, "stop") <= 1 || is_among(word, MISHEARD_STOPS)
}

fn sounds_like_emergency(heard: &str) -> bool {
    let [heard, meant] = [heard, "emergency"].map(|letters| String::from_iter(outline(letters)));
    heard.contains("jan") && levenshtein(&heard, &meant) <= 2
}

fn calls_emergency(words: &[String]) -> bool {
    // Someone in a hurry repeats themselves.
    if BTreeSet::from_iter(words).len() > LONGEST_EMERGENCY_WORDS
        || words.iter().any(|word| is_among(word, ABOUT_WORDS))
    {
        return false;
    }
    // "The agency stopped" and "we made an emergency stop" are reports.
    if words.len() > 3 && is_among(&words[0], REPORT_OPENERS)
        || words.len() == 3 && words[2] == "stopped" && is_among(&words[0], REPORT_OPENERS)
    {
        return false;
    }
    // The words may have been cut anywhere, as in "emergence he's top".
    let mut runs = (1..=4).flat_map(|count| words.windows(count)).map(<[String]>::concat);
    let is_near = |run: String| {
        let [heard, meant] =
            [run.as_str(), "emergencystop"].map(|letters| String::from_iter(outline(letters)));
        let has_its_core =
            heard.contains("jans") && heard.contains("sta") && heard.ends_with(['p', 'f', 'k']);
        levenshtein(&run, "emergencystop") <= 2 || has_its_core && levenshtein(&heard, &meant) <= 3
    };
    runs.any(is_near)
        || (2..=4)
            .flat_map(|count| words.windows(count))
            .filter_map(<[String]>::split_last)
            .any(|(last, before)| sounds_like_stop(last) && sounds_like_emergency(&before.concat()))
        || matches!(words, [first, second] if first == "emergency" && second.starts_with("st"))
}

/// Returns the reflex phrase that these words are a mishearing of.
fn mended(words: &[String]) -> Option<&'static str> {
    let heard = words.concat();
    if heard.len() > 40 || heard.contains(char::is_numeric) {
        return None;
    } else if let Some((_, meant)) = USUAL_SLIPS.into_iter().find(|(slips, _)| is_among(&heard, slips)) {
        return Some(meant);
    }
    // Only what merely tells is guessed from its spelling.
    let telling = Reflex::phrases()
        .filter(|(reflex, _)| !matches!(reflex, Reflex::EmergencyStop | Reflex::Stop | Reflex::GoOn));
    let judged = telling.filter_map(|(_, phrase)| {
        let meant = Some(letters(phrase)).filter(|meant| meant.len() >= SHORTEST_MENDED)?;
        let slips = levenshtein(&heard, &meant);
        let is_close = slips <= 1 || slips <= 1 + meant.len() / 4 && outline(&heard) == outline(&meant);
        is_close.then_some((slips, phrase))
    });
    judged
        .min()
        .map(|(_, phrase)| phrase)
        .filter(|phrase| phrase.split(' ').map(letters).ne(words.iter().cloned()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn the_wake_word_is_found_loosely_and_removed() {
        for (transcript, is_addressed, request) in [
            ("Jarvis, I'm home.", true, "I'm home."),
            ("Hey Jervis, open notes.txt", true, "open notes.txt"),
            ("Which tasks failed, Charvis?", true, "Which tasks failed"),
            ("So, jar vis, print it", true, "So, print it"),
            ("Open the Jarvis folder, Javis.", true, "Open the Jarvis folder"),
            ("Jarvis?", true, ""),
            ("Jardus, print it", true, "print it"),
            ("Jars of jam", false, "Jars of jam"),
            ("Aingearvis, print it", true, "print it"),
            ("Jarvis explained the rule to-day", true, "explain the rule today"),
            ("Jarvis deleted it", true, "deleted it"),
            ("The service is down, Travis.", false, "The service is down, Travis."),
            ("Jars and jobs make me nervous", false, "Jars and jobs make me nervous"),
            ("", false, ""),
        ] {
            assert_eq!(
                Heard::of(transcript, "jarvis"),
                Heard { is_addressed, request: request.into(), stop: None }
            );
        }
        assert_eq!(Heard::of("Hey, Friday! Go on.", "hey friday").request, "Go on.");
        assert!(!Heard::of("Tax is due", "max").is_addressed);
    }

    #[test]
    fn a_stop_is_heard_however_it_is_spelled() {
        let stop = |transcript| Heard::of(transcript, "jarvis").stop;
        for text in [
            "Stop.",
            "Stup,",
            "Top.",
            "Jarvis stopped",
            "No, stop, stop!",
            "Stop it now",
            "Jarvis stock talking",
            "Be quiet",
        ] {
            assert_eq!(stop(text), Some(Stop::Request), "{text}");
        }
        for text in [
            "Emergency stop!",
            "Emergency stopped.",
            "emergence he's top",
            "Urgency stop",
            "The emergency stop!",
            "Emergency stop, emergency stop, emergency stop, emergency stop, emergency stop",
            "Nergen sees stuff.",
            "Merging sea-stop",
            "Stop everything",
            "Jairus, please stop everything",
        ] {
            assert_eq!(stop(text), Some(Stop::Emergency), "{text}");
        }
        for text in [
            "Stop the print",
            "Jarvis, stop task 4",
            "It stopped.",
            "The bus stop is near",
            "Don't stop",
            "Don't stop everything",
            "What is an emergency stop?",
            "Call the emergency services",
            "Right at that top",
            "The images stopped",
            "The agents stopped",
            "The agency stopped calling.",
            "The car made an emergency stop.",
            "Start",
        ] {
            assert_eq!(stop(text), None, "{text}");
        }
    }

    #[test]
    fn a_misheard_reflex_is_mended_and_nothing_else() {
        for (transcript, request) in [
            ("Jarvis, I'm hone.", "I'm home"),
            ("Statis.", "status"),
            ("Chivas, I'm whole.", "I'm home"),
            ("To day's cost", "today's cost"),
            ("What weights on me?", "what waits on me"),
            ("Two days cost", "today's cost"),
            ("What's locked?", "what's blocked"),
            ("What did I make?", "What did I make?"),
            ("Status 3", "Status 3"),
            ("Go in", "Go in"),
            ("Jarvis, start admission to tidy up", "start a mission to tidy up"),
            ("Could do print it", "Could you print it"),
            ("Print the admission form", "Print the admission form"),
        ] {
            assert_eq!(Heard::of(transcript, "jarvis").request, request);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(13), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn the_name_is_found_among_any_words(before in "\\PC{0,20}", after in "\\PC{0,20}") {
            let transcript = format!("{before} Jarvis, {after}");
            prop_assert!(Heard::of(&transcript, "jarvis").is_addressed);
        }

        #[test]
        fn courtesies_never_hide_a_stop(before in "((Jarvis|hey|please|no)[,!] ){0,3}", after in "(,? (now|please)){0,2}[.!]?") {
            let stop = |phrase| Heard::of(&format!("{before}{phrase}{after}"), "jarvis").stop;
            prop_assert_eq!([stop("stop"), stop("emergency stop")], [Some(Stop::Request), Some(Stop::Emergency)]);
        }
    }
}
