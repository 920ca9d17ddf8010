//! How often noisy synthetic speech reaches the right reflex or lane.
//!
//! These utterances only measure. Tune on others, or the figure means nothing.

use anyhow::{Result, ensure};
use jarvis_assistant::{Lane, Reading, Reflex};
use jarvis_voice::{Heard, utterances};

use super::{Voice, in_noise, spoken, transcript};

const NEEDED_PERCENT: usize = 95;
/// How much quieter than the speech the noise is, by turns.
const DECIBELS: [f32; 3] = [15.0, 20.0, 25.0];

const REFLEXES: [(&str, Reflex); 16] = [
    ("Jarvis, emergency stop, please.", Reflex::EmergencyStop),
    ("Emergency stop the agents!", Reflex::EmergencyStop),
    ("Jarvis, stop everything now.", Reflex::EmergencyStop),
    ("Jarvis, stop that.", Reflex::Stop),
    ("Jarvis, that's enough.", Reflex::Stop),
    ("Jarvis, I'm back.", Reflex::Home),
    ("Jarvis, good morning.", Reflex::Home),
    ("Jarvis, what happened?", Reflex::Home),
    ("Jarvis, what is the status?", Reflex::Status),
    ("How are things, Jarvis?", Reflex::Status),
    ("Jarvis, what needs approval?", Reflex::Waiting),
    ("Jarvis, what is waiting on me?", Reflex::Waiting),
    ("Jarvis, what did today cost?", Reflex::CostToday),
    ("Jarvis, did that work?", Reflex::Deeds),
    ("Jarvis, continue.", Reflex::GoOn),
    ("Hey Jarvis, what can you do?", Reflex::Help),
];
const OTHERS: [(&str, Lane); 14] = [
    ("Jarvis, who reviewed the last change?", Lane::Question),
    ("Jarvis, how long does the backup take?", Lane::Question),
    ("Jarvis, is the website still running?", Lane::Question),
    ("Jarvis, compare the two proposals.", Lane::Question),
    ("Jarvis, when does the music stop?", Lane::Question),
    ("Jarvis, show me the latest logs.", Lane::Question),
    ("Jarvis, open the calendar.", Lane::Action),
    ("Jarvis, save this page as a document.", Lane::Action),
    ("Jarvis, stop the video.", Lane::Action),
    ("Jarvis, write a note about the dentist.", Lane::Action),
    ("Can you close the terminal, Jarvis?", Lane::Action),
    ("Jarvis, rename the holiday pictures.", Lane::Action),
    ("Jarvis, create a mission to update the manual.", Lane::Mission),
    ("Jarvis, prepare the release step by step.", Lane::Mission),
];

pub(super) fn most_utterances_go_the_right_way() -> Result<()> {
    let reflexes = REFLEXES.map(|(text, reflex)| (text, Lane::Reflex, Some(reflex)));
    let script = reflexes.into_iter().chain(OTHERS.map(|(text, lane)| (text, lane, None)));
    let takes: Vec<_> = script.flat_map(|line| [(line, Voice::Linda), (line, Voice::John)]).collect();
    let mut misses = Vec::new();
    for (at, ((text, lane, reflex), voice)) in takes.iter().enumerate() {
        let recording = in_noise(&spoken(text, *voice), DECIBELS[at % DECIBELS.len()], at as u64);
        let said = utterances(&recording).iter().map(transcript).collect::<Vec<_>>().join(" ");
        let heard = Heard::of(&said, "jarvis");
        let reading = Reading::of(&heard.request);
        // A request whose wake word was missed reaches nothing.
        let is_noticed = heard.is_addressed || heard.stop.is_some();
        if !is_noticed || (reading.lane, reading.reflex) != (*lane, *reflex) {
            misses.push(format!("{voice:?} said {text:?}, and it heard {said:?}"));
        }
    }
    let (right, all) = (takes.len() - misses.len(), takes.len());
    let report =
        [format!("{right} of {all} synthetic utterances went the right way")].into_iter().chain(misses);
    let report = report.collect::<Vec<_>>().join("\n");
    ensure!(right * 100 >= all * NEEDED_PERCENT, report);
    println!("{report}");
    Ok(())
}
