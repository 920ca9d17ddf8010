//! Which way an utterance goes. This needs no model, so a stop never waits for one.

use jarvis_model::Reflex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::words::{self, is_among};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Lane {
    /// Jarvis answers by itself.
    #[default]
    Reflex,
    Question,
    Action,
    Mission,
}

/// What kind of utterance something is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reading {
    pub lane: Lane,
    pub reflex: Option<Reflex>,
    /// False for a plain order, to which the model's own words could add only a claim.
    pub wants_words: bool,
}

const STOP_VERBS: &str = "stop halt abort cancel kill";
/// What may stand beside one of those, and names nothing in particular.
const STOP_FILLERS: &str = "no wait hold on it that this doing what whatever you youre are i said immediately now at once \
    there talking please jarvis right the request";
const EVERYTHING: &str = "everything all agents";
const WH_WORDS: &str = "what whats which who whos whose when where wheres why how hows";
const AUXILIARIES: &str =
    "is are was were am does did has had can could should would will any anything isnt arent didnt";
const TELLING_VERBS: &str =
    "tell explain summarize summarise describe list show read find search look check compare count say";
const CHANGING_VERBS: &str = "open launch start run close move rename delete trash remove write save create make print \
    cancel pause resume click fill type send remember forget focus verify put copy tidy clean fix edit stop erase";

impl Reading {
    pub fn of(utterance: &str) -> Self {
        let text = words::unquoted(utterance);
        let (words, is_polite) = words::of_request(&text);
        if let Some(reflex) = reflex(&words) {
            return Self { lane: Lane::Reflex, reflex: Some(reflex), wants_words: false };
        }
        let [first, second] = [0, 1].map(|at| words.get(at).map_or("", String::as_str));
        let follows_link = |list| {
            words.windows(2).any(|pair| is_among(&pair[0], "and then also") && is_among(&pair[1], list))
        };
        let is_order = is_among(first, CHANGING_VERBS) || (first, second) == ("get", "rid");
        let opens_question = is_among(first, WH_WORDS)
            || is_among(first, AUXILIARIES)
            || (is_among(first, "do have") && is_among(second, "i we you they any"));
        let asks = is_among(first, TELLING_VERBS)
            || (!is_order && !is_polite && (opens_question || utterance.trim_end().ends_with('?')));
        let opens_order =
            |clause| words::of_request(clause).0.first().is_some_and(|verb| is_among(verb, CHANGING_VERBS));
        let orders_later = (follows_link(CHANGING_VERBS) && !is_among(first, WH_WORDS))
            || text.split(['?', ';', ',']).skip(1).any(opens_order);
        let lane = match () {
            () if asks && !orders_later => Lane::Question,
            () if is_mission(&words) => Lane::Mission,
            () => Lane::Action,
        };
        let wants_words = lane == Lane::Question
            || (lane == Lane::Action && !is_order && !orders_later)
            || (is_among(first, "write make") && second == "me")
            || follows_link(TELLING_VERBS)
            || follows_link("what whats whether");
        Self { lane, reflex: None, wants_words }
    }

    /// Returns this as it is meant while a request runs, when "cancel that" can only be about that.
    #[must_use]
    pub fn amid_work(self, utterance: &str) -> Self {
        match self.reflex.is_none() && is_bare_stop(&words::of_request(utterance).0) {
            true => Self { lane: Lane::Reflex, reflex: Some(Reflex::Stop), wants_words: false },
            false => self,
        }
    }

    /// Returns whether this must be heeded while another request runs.
    pub fn interrupts(self) -> bool {
        matches!(self.reflex, Some(Reflex::EmergencyStop | Reflex::Stop))
    }
}

fn reflex(words: &[String]) -> Option<Reflex> {
    let mut words = words.to_vec();
    // Someone in a hurry repeats themselves.
    words.dedup();
    let phrase = words.join(" ");
    let has = |list| words.iter().any(|word| is_among(word, list));
    let [first, second, third] = [0, 1, 2].map(|at| words.get(at).map_or("", String::as_str));
    let is_about_it = is_among(first, WH_WORDS)
        || is_among(first, AUXILIARIES)
        || has("not dont about explain write type remember search find");
    let (wide, rest): (Vec<_>, Vec<_>) =
        words.iter().cloned().partition(|word| is_among(word, EVERYTHING) || word == "work");
    match Reflex::phrases().find(|(_, known)| words::of(known) == words) {
        Some((reflex, _)) => Some(reflex),
        None if words.len() <= 8 && !is_about_it && phrase.contains("emergency stop") => {
            Some(Reflex::EmergencyStop)
        }
        None if is_bare_stop(&rest) && !wide.is_empty() => {
            Some(Reflex::EmergencyStop).filter(|_| has(EVERYTHING) && !has("cancel"))
        }
        // With nothing under way, "cancel that" is about what was shown.
        None if is_bare_stop(&words) => {
            Some(Reflex::Stop).filter(|_| !(has("cancel kill") && has("it that this")))
        }
        None if is_among(first, "did have")
            && second == "you"
            && !is_among(third, "know see seen hear heard get got any a find") =>
        {
            Some(Reflex::Deeds)
        }
        None if words.len() <= 6 && is_among(first, "approve grant") => Some(Reflex::Approval),
        None => None,
    }
}

fn is_bare_stop(words: &[String]) -> bool {
    words.iter().any(|word| is_among(word, STOP_VERBS))
        && words.iter().all(|word| is_among(word, STOP_VERBS) || is_among(word, STOP_FILLERS))
}

fn is_mission(words: &[String]) -> bool {
    let starts = words.iter().take(4).position(|word| word == "mission").is_some_and(|at| {
        at == 0
            || is_among(&words[0], "new start plan make create as") && !words[..at].contains(&"the".into())
    });
    starts
        || words.iter().filter(|word| *word == "then").count() >= 2
        || words.windows(3).any(|three| three == ["step", "by", "step"] || three == ["as", "a", "mission"])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_reflex_is_known_however_it_is_put() {
        let cases = [
            ("Emergency stop!", Some(Reflex::EmergencyStop)),
            ("Jarvis, EMERGENCY STOP, now", Some(Reflex::EmergencyStop)),
            ("emergency stop emergency stop", Some(Reflex::EmergencyStop)),
            ("please stop everything", Some(Reflex::EmergencyStop)),
            ("no, emergency stop", Some(Reflex::EmergencyStop)),
            ("do an emergency stop", Some(Reflex::EmergencyStop)),
            ("emergency stop the agents", Some(Reflex::EmergencyStop)),
            ("stop everything immediately", Some(Reflex::EmergencyStop)),
            ("stop all the agents", Some(Reflex::EmergencyStop)),
            ("no, wait, stop", Some(Reflex::Stop)),
            ("stop what you're doing", Some(Reflex::Stop)),
            ("cancel that", None),
            ("have you seen my tax pdf?", None),
            ("stop", Some(Reflex::Stop)),
            ("Stop, stop, stop!", Some(Reflex::Stop)),
            ("could you please stop", Some(Reflex::Stop)),
            ("Hey Jarvis, I’m home.", Some(Reflex::Home)),
            ("what's blocked?", Some(Reflex::Waiting)),
            ("Today's cost", Some(Reflex::CostToday)),
            ("status?", Some(Reflex::Status)),
            ("ok, go on", Some(Reflex::GoOn)),
            ("did you delete the file?", Some(Reflex::Deeds)),
            ("approve A3", Some(Reflex::Approval)),
            ("stop the print", None),
            ("stop task 4", None),
            ("what is an emergency stop?", None),
            ("don't emergency stop", None),
            ("type \"emergency stop\"", None),
            ("status of task 3", None),
        ];
        for (utterance, reflex) in cases {
            assert_eq!(Reading::of(utterance).reflex, reflex, "{utterance}");
        }
    }

    #[test]
    fn each_other_utterance_has_its_lane() {
        let cases = [
            ("which tasks failed?", Lane::Question, true),
            ("is the file still there?", Lane::Question, true),
            ("can you tell me what is in notes.txt", Lane::Question, true),
            ("summarize report.md", Lane::Question, true),
            ("show the mission M1", Lane::Question, true),
            ("do I have any open tasks", Lane::Question, true),
            ("what's the difference between copy and move?", Lane::Question, true),
            ("calculate 15% of 80", Lane::Action, true),
            ("write me a haiku", Lane::Action, true),
            ("have Claude fix the login", Lane::Action, true),
            ("find the report, then move it, then print it", Lane::Mission, false),
            ("open the failing PR", Lane::Action, false),
            ("could you get rid of notes.txt?", Lane::Action, false),
            ("print that?", Lane::Action, false),
            ("is the printer free? print the report", Lane::Action, false),
            ("find the report and print it", Lane::Action, false),
            ("open example.com and tell me what it says", Lane::Action, true),
            ("pause mission M1", Lane::Action, false),
            ("write \"a, then b, then c\" to x.txt", Lane::Action, false),
            ("mission: tidy my downloads", Lane::Mission, false),
            ("start a mission to tidy up", Lane::Mission, false),
            ("write a.txt, then move it, then print it", Lane::Mission, false),
        ];
        for (utterance, lane, wants_words) in cases {
            assert_eq!(Reading::of(utterance), Reading { lane, reflex: None, wants_words }, "{utterance}");
        }
    }

    #[test]
    fn cancelling_that_is_a_stop_only_while_a_request_runs() {
        let interrupts = |utterance| Reading::of(utterance).amid_work(utterance).interrupts();
        assert_eq!(["no, cancel that", "cancel task 4", "status"].map(interrupts), [true, false, false]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(12), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn only_a_reflex_needs_no_model(utterance in "(\\PC{0,6}|stop|then|please|can you|mission| |\"){0,8}") {
            let reading = Reading::of(&utterance);
            prop_assert_eq!(reading.lane == Lane::Reflex, reading.reflex.is_some());
        }

        #[test]
        fn courtesies_never_hide_a_stop(before in "((Jarvis|hey|please|OK)[,!] ){0,3}", after in "(,? (now|please)){0,2}[.!]{0,3}") {
            prop_assert_eq!(Reading::of(&format!("{before}emergency stop{after}")).reflex, Some(Reflex::EmergencyStop));
            prop_assert_eq!(Reading::of(&format!("{before}Stop{after}")).reflex, Some(Reflex::Stop));
        }
    }
}
