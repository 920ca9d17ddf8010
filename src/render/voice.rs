use jarvis_app::commands::{Listened, Said};
use jarvis_app::voicing::Activity;
use jarvis_model::text::variant_name;

use super::Render;
use crate::page::{Page, Tone};

impl Render for Listened {
    fn render(&self, page: &mut Page) {
        self.warnings.iter().for_each(|warning| page.warn(warning));
        if let Some(folder) = &self.models {
            return page.line(format!("The speech models are ready in {}.", page.path(folder)));
        }
        for utterance in &self.utterances {
            page.styled(Tone::Strong, format!("> {}", utterance.heard));
            utterance.turn.iter().for_each(|turn| super::ask::show(turn, false, page));
            if !utterance.is_addressed {
                page.styled(Tone::Faint, "That was not for Jarvis: it lacks the wake word.");
            }
        }
        match self.state.activity {
            _ if self.is_of_recording && self.utterances.is_empty() => {
                page.line("The recording holds no speech.")
            }
            _ if self.is_of_recording => {}
            _ if self.state.muted => page.line("The microphone is muted, until `jarvis listen --unmute`."),
            Activity::Off if self.state.stages.is_empty() => {
                page.line("Jarvis is not listening. `jarvis listen` starts it.")
            }
            Activity::Off if self.state.stages.iter().any(|stage| stage.state.is_fault()) => {
                page.line("Jarvis cannot listen.")
            }
            Activity::Off => page.line("Jarvis is about to listen."),
            activity => page.line(format!("Jarvis is {}.", variant_name(&activity))),
        }
        for stage in self.state.stages.iter().filter(|stage| stage.state.is_fault()) {
            page.labelled(Tone::Bad, &format!("{}:", stage.name), &stage.detail);
        }
        self.state
            .heard
            .iter()
            .filter(|_| !self.is_of_recording)
            .for_each(|heard| page.line(format!("It last heard: {heard}")));
    }
}

impl Render for Said {
    fn render(&self, page: &mut Page) {
        self.file.iter().for_each(|file| page.line(format!("Wrote {}.", page.path(file))));
    }
}
