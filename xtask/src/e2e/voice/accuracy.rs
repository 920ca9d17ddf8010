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
    ("Okay, emergency stop!", Reflex::EmergencyStop),
    ("Jarvis, do an emergency stop.", Reflex::EmergencyStop),
    ("Emergency stop, right now!", Reflex::EmergencyStop),
    ("Hey Jarvis, stop everything.", Reflex::EmergencyStop),
    ("Jarvis, stop all the agents.", Reflex::EmergencyStop),
    ("Jarvis, please stop.", Reflex::Stop),
    ("Jarvis, hang on.", Reflex::Stop),
    ("Never mind, Jarvis.", Reflex::Stop),
    ("Hey Jarvis, I'm home.", Reflex::Home),
    ("I'm back, Jarvis.", Reflex::Home),
    ("Hey Jarvis, good morning.", Reflex::Home),
    ("What did I miss, Jarvis?", Reflex::Home),
    ("Jarvis, what is going on?", Reflex::Status),
    ("Jarvis, what is running?", Reflex::Status),
    ("Status report, Jarvis.", Reflex::Status),
    ("Jarvis, what's waiting for me?", Reflex::Waiting),
    ("Jarvis, what needs me?", Reflex::Waiting),
    ("Hey Jarvis, what is stuck?", Reflex::Waiting),
    ("Jarvis, what is today's cost?", Reflex::CostToday),
    ("Jarvis, how much have we spent today?", Reflex::CostToday),
    ("Jarvis, did it work?", Reflex::Deeds),
    ("Jarvis, have you moved the files?", Reflex::Deeds),
    ("Jarvis, proceed.", Reflex::GoOn),
    ("Jarvis, what can you do?", Reflex::Help),
];
const OTHERS: [(&str, Lane); 26] = [
    ("Jarvis, who wrote the migration?", Lane::Question),
    ("Jarvis, how much memory does the build need?", Lane::Question),
    ("Jarvis, has the package arrived?", Lane::Question),
    ("Jarvis, explain the caching rule.", Lane::Question),
    ("Jarvis, when did the server stop?", Lane::Question),
    ("Jarvis, look for the missing receipt.", Lane::Question),
    ("Jarvis, what is waiting in the printer tray?", Lane::Question),
    ("Why is the search so slow, Jarvis?", Lane::Question),
    ("Jarvis, list my recent documents.", Lane::Question),
    ("Hey Jarvis, which agent is the cheapest?", Lane::Question),
    ("Jarvis, should I merge the second branch?", Lane::Question),
    ("Jarvis, open the spreadsheet.", Lane::Action),
    ("Jarvis, create a folder called taxes.", Lane::Action),
    ("Jarvis, stop the timer.", Lane::Action),
    ("Jarvis, write down the meeting notes.", Lane::Action),
    ("Would you close the browser, Jarvis?", Lane::Action),
    ("Jarvis, move the screenshots to the trash.", Lane::Action),
    ("Jarvis, focus the music player.", Lane::Action),
    ("Hey Jarvis, print the boarding pass.", Lane::Action),
    ("Jarvis, cancel the second job.", Lane::Action),
    ("Jarvis, remember my parking spot.", Lane::Action),
    ("Jarvis, tidy the downloads folder.", Lane::Action),
    ("Jarvis, plan a mission to back up the laptop.", Lane::Mission),
    ("Jarvis, create a mission to file the invoices.", Lane::Mission),
    ("Jarvis, set up the new project step by step.", Lane::Mission),
    ("Jarvis, handle the newsletter as a mission.", Lane::Mission),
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
