//! What a run does that its paths do not show.

use std::path::{Path, PathBuf};

use jarvis_model::HazardKind;

use super::run::Running;
use super::{HAS_SOURCED, Shell};
use crate::programs::{Argument, Role, Trait, mentions};
use crate::{forge, settings};

/// The traits that are a hazard by themselves.
const HAZARDS: [(Trait, HazardKind); 5] = [
    (Trait::Wipes, HazardKind::Disk),
    (Trait::Unhooks, HazardKind::HooksOff),
    (Trait::Evaluates, HazardKind::InlineCode),
    (Trait::Scribbles, HazardKind::WritesUnknown),
    (Trait::Prompts, HazardKind::Interactive),
];

/// An agent that is started with one of these set does not load the user's settings, or their policy.
const SETTINGS_VARIABLES: [&str; 6] =
    ["HOME", "JARVIS_HOME", "CLAUDE_CONFIG_DIR", "CLAUDE_CODE_SIMPLE", "CODEX_HOME", "GEMINI_CLI_HOME"];

/// How many of the files that the call has read are searched for the text of a comment.
const POSTED_FILES: usize = 16;

impl Shell<'_> {
    pub fn hazards(&mut self, program: &str, running: &Running) {
        let reading = running.reading;
        for (cause, kind) in HAZARDS {
            if reading.does(cause) {
                self.hazard(kind, None);
            }
        }
        self.repository_hazards(running);
        if reading.does(Trait::IsAgent) {
            self.hazard(HazardKind::WritesUnknown, None);
        }
        if reading.does(Trait::IsAgent) && self.starts_without_hooks(running) {
            self.hazard(HazardKind::HooksOff, None);
        }
        if reading.does(Trait::Posts) && self.posts_a_command(running) {
            self.hazard(HazardKind::ForgeCommand, None);
        }
        if reading.has(Trait::Sends) || reading.has(Trait::Remote) {
            let is_address = |(index, word): &(usize, &Argument)| {
                mentions::is_remote(&word.text) || (*index == 0 && !reading.has(Trait::Remote))
            };
            let addresses = reading.operands().enumerate().filter(is_address);
            addresses
                .filter_map(|(_, word)| mentions::host(&word.text))
                .for_each(|host| self.recorder.send(host));
        }
        let prints_unknown =
            matches!(program, "echo" | "printf") && !running.arguments.iter().all(Argument::is_known);
        if prints_unknown || (reading.has(Trait::Dumps) && !reading.wraps()) {
            self.show_variables();
        } else if !matches!(program, "echo" | "printf") && running.state.variables.contains_key(HAS_SOURCED) {
            self.sourced.1 = true;
        }
    }

    fn repository_hazards(&mut self, Running { reading, state, sources, .. }: &Running) {
        let folder = state.folder.as_deref();
        if reading.has(Trait::Commits) && reading.shows() && sources.is_empty() {
            self.hazard(HazardKind::ReadsRepository, folder);
        }
        let is_wet = reading.has(Trait::Wet) || (reading.has(Trait::Sets) && reading.operands().count() > 1);
        let only_looks = reading.has(Trait::Inert) || (reading.has(Trait::Looks) && !is_wet);
        if (reading.does(Trait::Commits) || reading.has(Trait::Stages)) && !only_looks {
            let named: Vec<_> = reading.all(Role::Repository).map(|named| named.path(folder)).collect();
            named.iter().for_each(|named| self.hazard(HazardKind::ChangesRepository, named.as_deref()));
            if named.is_empty() {
                self.hazard(HazardKind::ChangesRepository, folder);
            }
        }
        let overwrites =
            reading.does(Trait::Overwrites) && (!sources.is_empty() || reading.operands().count() > 1);
        if reading.does(Trait::Loses) || overwrites {
            self.hazard(HazardKind::LosesWork, folder);
        }
    }

    fn starts_without_hooks(&mut self, Running { reading, state, .. }: &Running) -> bool {
        let is_moved = |name: &&str| {
            let value = state.variables.get(*name).and_then(|values| values.first());
            value.is_some_and(|value| {
                self.place.variables.get(*name) != Some(&value.text)
                    && Path::new(&value.text) != self.place.home
            })
        };
        SETTINGS_VARIABLES.iter().any(is_moved)
            || reading.all(Role::Settings).any(|given| {
                let file = given.path(state.folder.as_deref());
                settings::mentions_switch(&given.text)
                    || file.is_some_and(|file| settings::mentions_switch(&self.file_text(&file)))
            })
    }

    fn posts_a_command(&mut self, Running { arguments, reading, read, .. }: &Running) -> bool {
        // A general client posts to a forge only at some addresses.
        let may_be_forge = |address: &Argument| address.known == Some(0) || forge::is_api(&address.text);
        if reading.has(Trait::Sends) && !reading.operands().any(may_be_forge) {
            return false;
        }
        let mut files = read.clone();
        if self.is_piped() || !arguments.iter().all(Argument::is_known) {
            // The text may come from any file that was read on the way here.
            files.extend(self.recorder.files_read().take(POSTED_FILES).map(PathBuf::from));
        }
        let values = reading.uses.iter().flat_map(|used| &used.words);
        arguments.iter().chain(values).any(|argument| forge::holds_command(&argument.text))
            || forge::holds_command(&self.input.text)
            || files.iter().any(|file| forge::holds_command(&self.file_text(file)))
    }
}
