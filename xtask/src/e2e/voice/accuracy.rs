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

const REFLEXES: [(&str, Reflex); 24] = [
    ("Hey Jarvis, emergency stop!", Reflex::EmergencyStop),
    ("No, no, emergency stop!", Reflex::EmergencyStop),
    ("Emergency stop, Jarvis!", Reflex::EmergencyStop),
    ("Jarvis, please stop everything.", Reflex::EmergencyStop),
    ("Jarvis, halt all agents.", Reflex::EmergencyStop),
    ("Jarvis, stop it now.", Reflex::Stop),
    ("Jarvis, hold on.", Reflex::Stop),
    ("Okay Jarvis, shut up.", Reflex::Stop),
    ("I'm home, Jarvis.", Reflex::Home),
    ("Good morning, Jarvis.", Reflex::Home),
    ("Jarvis, I am back.", Reflex::Home),
    ("Jarvis, give me a briefing.", Reflex::Home),
    ("Jarvis, what is happening?", Reflex::Status),
    ("Jarvis, show me the status.", Reflex::Status),
    ("Hey Jarvis, what's your status?", Reflex::Status),
    ("Jarvis, what is pending?", Reflex::Waiting),
    ("Jarvis, what needs my approval?", Reflex::Waiting),
    ("What is blocked, Jarvis?", Reflex::Waiting),
    ("Jarvis, how much did today cost?", Reflex::CostToday),
    ("Jarvis, what did I spend today?", Reflex::CostToday),
    ("Jarvis, what did you just do?", Reflex::Deeds),
    ("Jarvis, did you print the letter?", Reflex::Deeds),
    ("Jarvis, try again.", Reflex::GoOn),
    ("What can you do, Jarvis?", Reflex::Help),
];
const OTHERS: [(&str, Lane); 26] = [
    ("Jarvis, who opened this pull request?", Lane::Question),
    ("Jarvis, how many files changed yesterday?", Lane::Question),
    ("Jarvis, was the release signed?", Lane::Question),
    ("Jarvis, describe the payment module.", Lane::Question),
    ("Jarvis, why does the fan never stop?", Lane::Question),
    ("Jarvis, search my notes for the recipe.", Lane::Question),
    ("Jarvis, what is happening in the garden project?", Lane::Question),
    ("Which branch is newer, Jarvis?", Lane::Question),
    ("Jarvis, count the failing checks.", Lane::Question),
    ("Hey Jarvis, where did I put the contract?", Lane::Question),
    ("Jarvis, do we have any open bugs?", Lane::Question),
    ("Jarvis, open the browser.", Lane::Action),
    ("Jarvis, make a folder for the receipts.", Lane::Action),
    ("Jarvis, stop the download.", Lane::Action),
    ("Jarvis, write a letter to the landlord.", Lane::Action),
    ("Could you print the timetable, Jarvis?", Lane::Action),
    ("Jarvis, remove the empty folders.", Lane::Action),
    ("Jarvis, close that window.", Lane::Action),
    ("Hey Jarvis, launch the calculator.", Lane::Action),
    ("Jarvis, pause the printer.", Lane::Action),
    ("Jarvis, put the slides on the desktop.", Lane::Action),
    ("Jarvis, send the summary to the team.", Lane::Action),
    ("Jarvis, start a mission to archive last year.", Lane::Mission),
    ("Jarvis, make a mission to renew the certificates.", Lane::Mission),
    ("Jarvis, clean up the workshop folder step by step.", Lane::Mission),
    ("Jarvis, organize my music as a mission.", Lane::Mission),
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
