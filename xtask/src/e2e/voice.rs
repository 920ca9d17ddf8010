//! Hearing and speaking, with the real models and a PulseAudio null sink. All speech here is synthetic.

mod accuracy;
pub(crate) mod journeys;
mod parts;
mod room;
mod speech;

pub(crate) use room::Room;
pub(crate) use speech::{Voice, in_noise, models, noise, silence, spoken, transcript};

use super::Case;

type Scenario = (&'static str, fn() -> anyhow::Result<()>);

pub(super) fn cases() -> Vec<Case> {
    let accuracy: Scenario =
        ("noisy speech reaches the right reflex or lane", accuracy::most_utterances_go_the_right_way);
    let case =
        |(name, run): &Scenario| Case { name: format!("voice: {name}"), quick: false, run: Box::new(*run) };
    parts::SCENARIOS.iter().chain([&accuracy]).map(case).collect()
}
