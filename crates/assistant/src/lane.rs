//! Which way an utterance goes. This needs no model, so a stop never waits for one.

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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reflex {
    EmergencyStop,
    /// Ends only the request under way.
    Stop,
    Status,
    Home,
    Waiting,
    CostToday,
    /// What Jarvis itself has done, from the ledger.
    Deeds,
    /// Takes up the request that waited for a yes.
    GoOn,
    /// A wish to approve something, which no conversation can grant.
    Approval,
    Help,
}

/// What kind of utterance something is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reading {
    pub lane: Lane,
    pub reflex: Option<Reflex>,
    /// Whether the user asks to be told something, so that the model's own words are wanted.
    pub wants_words: bool,
}

const PHRASES: [(Reflex, &str); 9] = [
    (
        Reflex::EmergencyStop,
        "emergency stop|emergency|e stop|estop|stop everything|stop all|stop it all|stop all agents|stop all work|\
         stop all the agents|halt everything|abort everything|kill everything|full stop",
    ),
    (
        Reflex::Stop,
        "stop|stop it|stop that|stop this|stop talking|halt|cancel|abort|never mind|nevermind|enough|quiet|be quiet|wait",
    ),
    (
        Reflex::Status,
        "status|status report|whats the status|what is the status|whats your status|show status|show me the status|\
         how are things|whats going on|what is going on|whats running|what is running|whats happening|sitrep",
    ),
    (
        Reflex::Home,
        "im home|i am home|im back|i am back|good morning|brief me|briefing|give me a briefing|what did i miss|\
         what happened|catch me up",
    ),
    (
        Reflex::Waiting,
        "what waits|what waits on me|what waits for me|whats waiting|what is waiting|whats waiting on me|\
         whats waiting for me|what is waiting on me|what is waiting for me|anything waiting|is anything waiting|\
         whats blocked|what is blocked|whats stuck|what is stuck|what needs me|what needs my approval|\
         what needs approval|whats pending|what is pending|approvals",
    ),
    (
        Reflex::CostToday,
        "todays cost|todays costs|cost|cost today|whats todays cost|what is todays cost|what did today cost|\
         what has today cost|whats the cost today|how much did today cost|how much have i spent today|\
         how much did i spend today|how much have we spent today|what did i spend today|what have i spent today",
    ),
    (Reflex::Deeds, "what did you do|what have you done|what did you just do|did it work|did that work"),
    (Reflex::GoOn, "go on|go ahead|continue|carry on|proceed|try again|done|approved|i approved it"),
    (Reflex::Help, "help|what can you do|hello|jarvis|hi|hey"),
];
const ASKING_OPENINGS: &str = "what whats which who whos whose when where wheres why how hows is are was were am do does did \
    has have had can could should would will any anything isnt arent didnt";
const TELLING_VERBS: &str =
    "tell explain summarize summarise describe list show read find search look check compare count say";
const CHANGING_VERBS: &str = "open launch start run close move rename delete trash remove write save create make print \
    cancel pause resume click fill type send remember forget focus verify put copy";

impl Reading {
    pub fn of(utterance: &str) -> Self {
        let (words, is_polite) = words::of_request(&words::unquoted(utterance));
        if let Some(reflex) = reflex(&words) {
            return Self { lane: Lane::Reflex, reflex: Some(reflex), wants_words: false };
        }
        let first = words.first().map_or("", String::as_str);
        let follows_link = |list| {
            let links = words.windows(2).filter(|pair| is_among(&pair[0], "and then also"));
            links.into_iter().any(|pair| is_among(&pair[1], list))
        };
        let is_order =
            is_polite || is_among(first, CHANGING_VERBS) || (first == "do" && !utterance.contains('?'));
        let asks = is_among(first, TELLING_VERBS)
            || (!is_order && (is_among(first, ASKING_OPENINGS) || utterance.trim_end().ends_with('?')));
        let orders_later = follows_link(CHANGING_VERBS)
            || words::unquoted(utterance).split(['?', ';', ',']).skip(1).any(|clause| {
                words::of_request(clause).0.first().is_some_and(|verb| is_among(verb, CHANGING_VERBS))
            });
        let lane = if is_mission(&words) && !asks {
            Lane::Mission
        } else if asks && !orders_later {
            Lane::Question
        } else {
            Lane::Action
        };
        let wants_words =
            lane == Lane::Question || follows_link(TELLING_VERBS) || follows_link("what whats whether");
        Self { lane, reflex: None, wants_words }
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
    let exact = PHRASES.iter().find(|(_, phrases)| phrases.split('|').any(|known| known == phrase));
    let is_short = words.len() <= 6 && words.first().is_some_and(|first| !is_among(first, ASKING_OPENINGS));
    let is_about_it =
        words.iter().any(|word| is_among(word, "not dont no about explain the write remember search"));
    match exact {
        Some((reflex, _)) => Some(*reflex),
        None if is_short && !is_about_it && phrase.contains("emergency stop") => Some(Reflex::EmergencyStop),
        None if phrase.starts_with("did you ") && !phrase.starts_with("did you know")
            || phrase.starts_with("have you ") =>
        {
            Some(Reflex::Deeds)
        }
        None if is_short && is_among(&words[0], "approve grant") => Some(Reflex::Approval),
        None => None,
    }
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
