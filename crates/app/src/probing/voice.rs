//! The probes of voice. None makes a sound.

use super::lab::{Lab, Proof, Shortfall};
use super::script::Step::{self, *};
use super::scripts::BASE;

const SPOKEN: Step = Use(&[BASE, Code(lend_models), Run("say 'Jarvis, emergency stop.' --out ../stop.wav")]);
const HEARD: Step = Run("listen --file ../stop.wav --out ../answer.wav");

pub(super) const SCRIPTS: &[(&str, &[Step])] = &[
    ("say", &[SPOKEN, HEARD, Answers("/utterances/0/turn/utterance", "emergency stop")]),
    ("listen", &[SPOKEN, HEARD, Blocks("git status", "stop"), Appears("answer.wav")]),
];

#[cfg(feature = "voice")]
use present::lend_models;
#[cfg(feature = "voice")]
pub(super) use present::own;

#[cfg(not(feature = "voice"))]
fn lend_models(lab: &Lab) -> Proof {
    own(lab, "")
}

#[cfg(not(feature = "voice"))]
pub(super) fn own(_: &Lab, _: &str) -> Proof {
    Err(Shortfall::Unavailable("this Jarvis was built without voice".into()))
}

#[cfg(feature = "voice")]
mod present {
    use std::time::Duration;

    use jarvis_model::voice::Engine;
    use jarvis_voice::models::{Part, require};
    use jarvis_voice::{Microphone, Sound, Speakers};

    use super::{Lab, Proof, Shortfall};
    use crate::AppError;
    use crate::probing::{Depth, Realness};
    use crate::voicing::Engines;

    const SETTINGS: &str = ".jarvis/config/jarvis.toml";
    const WORDS: [&str; 6] = ["garden", "window", "yellow", "morning", "river", "music"];

    pub(super) fn lend_models(lab: &Lab) -> Proof {
        let folder = Engines::of(lab.app)?.folder;
        if [Part::Hearing, Part::Speaking].into_iter().any(|part| require(part, &folder).is_err()) {
            return Err(Shortfall::Unavailable(
                "the speech models are not here; `jarvis listen --download` fetches them".into(),
            ));
        }
        lab.passes_through("speech models", Realness::Real);
        let table = format!("\n[voice]\nmodels = {}\n", toml::Value::from(folder.to_string_lossy().as_ref()));
        Ok(jarvis_sys::fs::append(&lab.path(SETTINGS), table.as_bytes())?)
    }

    pub(in crate::probing) fn own(lab: &Lab, part: &str) -> Proof {
        let (app, variables) = (lab.app, &lab.app.world.variables);
        lab.passes_through(part, Realness::Real);
        match part {
            "speech" => round_trip(lab),
            "audio" => {
                let speakers = Speakers::open(variables).map_err(unavailable)?;
                speakers.play(Sound { samples: vec![0.0; 1_600], rate: 16_000 });
                lab.wait_until("the speakers", || (!speakers.is_playing()).then_some(()))?;
                lab.observe(speakers.fault().is_none(), "the speakers took a tenth of a second of silence")
            }
            // A microphone is opened only for someone who has asked Jarvis to listen.
            _ if app.is_muted() || Engines::of(app)?.require(&[Part::Hearing]).is_err() => {
                Err(Shortfall::Unavailable("it is muted, or voice is not set up".into()))
            }
            _ => {
                let mut microphone = Microphone::open(variables, None).map_err(unavailable)?;
                lab.observe(
                    microphone.next(Duration::from_millis(300)).is_ok(),
                    "the microphone's stream opened and stayed up",
                )
            }
        }
    }

    fn round_trip(lab: &Lab) -> Proof {
        let engines = Engines::of(lab.app)?;
        let voice = &engines.settings.voice;
        let may_cost =
            [&voice.hearing, &voice.speaking].iter().any(|engine| matches!(engine, Engine::Endpoint { .. }));
        if may_cost && lab.depth != Depth::Spending {
            return Err(Shortfall::Skipped("an endpoint may cost money; --spend calls it".into()));
        }
        lab.has_spent.set(may_cost);
        let (word, halt) = (WORDS[fastrand::usize(..WORDS.len())], || lab.app.must_halt());
        let sound = engines.synthesizer().map_err(unavailable)?.speak(
            lab.permit,
            &format!("The word for today is {word}."),
            &halt,
        );
        let heard = engines.transcriber().map_err(unavailable)?.transcribe(
            lab.permit,
            &sound.map_err(AppError::from)?,
            &halt,
        );
        let heard = heard.map_err(AppError::from)?;
        lab.observe(
            heard.to_lowercase().contains(word),
            &format!("\"{word}\" was spoken and heard again, in \"{heard}\""),
        )
    }

    fn unavailable(error: impl Into<AppError>) -> Shortfall {
        Shortfall::Unavailable(error.into().with_hint().replace(crate::error::UNAVAILABLE, ""))
    }
}
