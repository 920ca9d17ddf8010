//! The instruction files, rules and notes that a task's agent is given. All come from the user's own checkout.

use std::path::Path;

use jarvis_agents::instructions::{InstructionFile, Instructions};
use jarvis_knowledge::{Library, Location};
use jarvis_memory::note::Notes;
use jarvis_model::text::clip;
use jarvis_model::{Agent, without_secrets};

use super::Charter;
use crate::App;
use crate::rulebook::policy_at;

const MAX_FILE_BYTES: usize = 32 << 10;
const MAX_BYTES: usize = 96 << 10;
const MAX_NOTES_BYTES: usize = 6_000;

/// Returns what holds from the start, as pieces that are each told once.
pub(super) fn at_start(app: &App, charter: &Charter, agent: Agent) -> Vec<String> {
    let (mut pieces, machine) = (Vec::new(), app.machine());
    for field in &charter.fields {
        let (here, library) = (&field.here, &charter.library);
        pieces.extend(rules(library, here, &charter.topics));
        pieces.extend(files(app, library, here, &field.repo.checkout, agent, |agent| {
            machine.at_start(agent, &here.path)
        }));
        let notes = Notes::at(library, here).all;
        let listed: String = notes
            .iter()
            .map(|note| format!("- {}: {}\n", note.key, note.text.replace('\n', "\n  ")))
            .collect();
        pieces.extend(
            (!notes.is_empty())
                .then(|| format!("### Notes from earlier work\n{}", within(&listed, MAX_NOTES_BYTES))),
        );
    }
    pieces
}

/// Returns what holds for one path, given as it is in the user's checkout.
pub(super) fn on_touch(
    app: &App,
    library: &Library,
    checkout: &Path,
    path: &Path,
    agent: Agent,
    topics: &[String],
) -> Vec<String> {
    let (here, machine) = (library.scopes.locate_real(path.into()), app.machine());
    let nested = files(app, library, &here, checkout, agent, |agent| machine.on_touch(agent, checkout, path));
    [rules(library, &here, topics), nested].concat()
}

pub(super) fn joined(pieces: &[String]) -> String {
    within(&pieces.join("\n\n"), MAX_BYTES)
}

fn rules<'s>(library: &Library<'s>, here: &Location<'s>, topics: &[String]) -> Vec<String> {
    library.chain(here).select(here, topics).items.iter().map(|item| item.text().trim().into()).collect()
}

/// Returns the agent's own files or, in a repository that was set up for another agent, that one's.
fn files<'s>(
    app: &App,
    library: &Library<'s>,
    here: &Location<'s>,
    checkout: &Path,
    agent: Agent,
    load: impl Fn(Agent) -> Instructions,
) -> Vec<String> {
    let policy = std::cell::LazyCell::new(|| policy_at(app, library, here));
    let piece = |file: InstructionFile| {
        let name = file.real.strip_prefix(checkout).ok()?;
        let is_closed =
            policy.is_private(&file.real) || jarvis_policy::is_credential(&file.real, false, &app.world.home);
        (!is_closed).then(|| {
            format!(
                "### From {}\n{}",
                name.display(),
                within(without_secrets(&file.text).trim(), MAX_FILE_BYTES)
            )
        })
    };
    let agents = [agent].into_iter().chain(Agent::ALL.into_iter().filter(|other| *other != agent));
    agents
        .map(|agent| Vec::from_iter(load(agent).files.into_iter().filter_map(piece)))
        .find(|own| !own.is_empty())
        .unwrap_or_default()
}

pub(super) fn within(text: &str, limit: usize) -> String {
    format!("{}{}", clip(text, limit), if text.len() > limit { "\n(It is cut here.)" } else { "" })
}
