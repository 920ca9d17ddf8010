//! Which roles a call is made under, and which files their prompts named.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use jarvis_agents::hook::Event;
use jarvis_gate::Rulebook;
use jarvis_knowledge::Role;
use jarvis_model::{Agent, Digest, ToolCall};
use serde::{Deserialize, Serialize};

use super::Call;
use crate::rulebook::Standpoint;

/// Names the role of a whole session.
const ROLE_VARIABLE: &str = "JARVIS_ROLE";
const MAX_PROMPT_WORDS: usize = 10_000;
const MAX_NAMED: usize = 500;

/// The files that prompts have named, for the roles that may read only those.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Named {
    in_session: BTreeSet<String>,
    by_subagent: BTreeMap<String, BTreeSet<String>>,
    offers: Vec<Offer>,
    /// Those of the user's last prompt, which stand in where a delegation's prompt is hidden.
    in_last_prompt: BTreeSet<String>,
}

/// A delegation, until its sub-agent has started.
#[derive(Debug, Serialize, Deserialize)]
struct Offer {
    call: String,
    role: String,
    paths: BTreeSet<String>,
    taken: bool,
}

impl Named {
    pub fn follow<'a>(&mut self, call: &Call<'a>, standpoint: &Standpoint<'_, 'a>) {
        let reads_named = |name: &str| {
            let role = standpoint.role(&call.library, name);
            role.is_some_and(|role| role.confinement.reads_named)
        };
        match &call.payload.event {
            Event::Prompt { text } if call.payload.subagent.is_none() && !text.is_empty() => {
                self.offers.clear();
                if call.connection.agent == Agent::Codex {
                    self.in_last_prompt = paths_in(text, call);
                }
                let mut of_session =
                    session_role(call).into_iter().chain(call.payload.subagent_type.as_deref());
                if of_session.any(reads_named) && self.in_session.len() < MAX_NAMED {
                    self.in_session.extend(paths_in(text, call));
                }
            }
            Event::BeforeTool { call: ToolCall::Delegate { role: Some(role), prompt }, .. } => {
                let key =
                    call.payload.tool_use.clone().unwrap_or_else(|| Digest::of([prompt]).short().into());
                if self.offers.iter().all(|offer| offer.call != key)
                    && reads_named(role)
                    && false_start(call, standpoint, self).is_none()
                {
                    let paths =
                        if prompt.is_empty() { self.in_last_prompt.clone() } else { paths_in(prompt, call) };
                    self.offers.push(Offer { call: key, role: role.to_lowercase(), paths, taken: false });
                }
            }
            _ => {}
        }
        if let (Some(id), Some(role)) = (&call.payload.subagent, &call.payload.subagent_type)
            && !self.by_subagent.contains_key(id)
        {
            self.bind(id, &role.to_lowercase());
        }
    }

    /// No event says which delegation a sub-agent came from, so those that start together share their files.
    fn bind(&mut self, subagent: &str, role: &str) {
        let Some(next) = self.offers.iter_mut().find(|offer| offer.role == role && !offer.taken) else {
            return;
        };
        next.taken = true;
        let offers = || self.offers.iter().filter(|offer| offer.role == role);
        self.by_subagent.insert(subagent.into(), offers().flat_map(|offer| offer.paths.clone()).collect());
        if offers().all(|offer| offer.taken) {
            self.offers.retain(|offer| offer.role != role);
        }
    }
}

fn session_role<'c>(call: &'c Call) -> Option<&'c str> {
    call.app.world.variables.get(ROLE_VARIABLE).map(|name| name.trim()).filter(|name| !name.is_empty())
}

/// The role of a call's session and that of its sub-agent, each with the files that it was given.
pub(super) struct Held {
    roles: Vec<(Role, Vec<PathBuf>)>,
    fault: Option<String>,
}

impl Held {
    pub fn by<'a>(call: &Call<'a>, standpoint: &Standpoint<'_, 'a>, named: &Named) -> Self {
        let mut held = Self { roles: Vec::new(), fault: false_start(call, standpoint, named) };
        let paths = |paths: &BTreeSet<String>| paths.iter().map(PathBuf::from).collect();
        if let Some(name) = session_role(call) {
            match standpoint.role(&call.library, name) {
                Some(role) => held.roles.push((role, paths(&named.in_session))),
                // A sub-agent's type need not be a role, but a slip in the variable must not lift every limit.
                None => {
                    held.fault = Some(format!(
                        "{ROLE_VARIABLE} names `{name}`, which `jarvis role list` does not show here"
                    ))
                }
            }
        }
        if let Some(role) =
            call.payload.subagent_type.as_deref().and_then(|name| standpoint.role(&call.library, name))
        {
            let given = call
                .payload
                .subagent
                .as_ref()
                .map_or(Some(&named.in_session), |id| named.by_subagent.get(id));
            held.roles.push((role, given.map(paths).unwrap_or_default()));
        }
        held
    }

    pub fn is_cold(&self) -> bool {
        self.roles.iter().any(|(role, _)| role.cold)
    }

    pub fn confine(&self, standpoint: &Standpoint, rulebook: &mut Rulebook) {
        rulebook.broken_role.clone_from(&self.fault);
        self.roles.iter().for_each(|(role, named)| standpoint.confine(rulebook, role, named.clone()));
    }
}

/// Returns why a delegation would not give the role that it asks for, if so.
fn false_start<'a>(call: &Call<'a>, standpoint: &Standpoint<'_, 'a>, named: &Named) -> Option<String> {
    let Event::BeforeTool { call: ToolCall::Delegate { role: Some(name), prompt }, .. } = &call.payload.event
    else {
        return None;
    };
    let role = standpoint.role(&call.library, name)?;
    let needs_names =
        role.confinement.reads_named && role.confinement.read.as_ref().is_some_and(Vec::is_empty);
    if role.cold && call.payload.forks_history {
        Some(format!("the role {name} must not be given this chat, so start it with `fork_turns: \"none\"`"))
    } else if needs_names && prompt.is_empty() && named.in_last_prompt.is_empty() {
        Some(format!(
            "the role {name} reads only named files, and this prompt is hidden from Jarvis, so ask the user to name them"
        ))
    } else {
        None
    }
}

/// Returns the files that a prompt names, and the folders that it names with a slash.
fn paths_in(prompt: &str, call: &Call) -> BTreeSet<String> {
    let words =
        prompt.split(|character: char| character.is_whitespace() || "`\"'()[]<>,;*".contains(character));
    let quoted = ['`', '"', '\''].into_iter().flat_map(|quote| prompt.split(quote).skip(1).step_by(2));
    let existing = |word: &str| {
        let word = word.trim_start_matches('@').trim_end_matches(['.', ':', '!', '?']);
        let without_lines =
            word.trim_end_matches(|character: char| character.is_ascii_digit() || "-:#L".contains(character));
        [word, without_lines].into_iter().filter(|word| word.contains(char::is_alphanumeric)).find_map(
            |word| {
                let path = jarvis_sys::path::expand(word, &call.here.path, &call.app.world.home);
                let metadata = path.metadata().ok()?;
                let path = jarvis_sys::path::real(&path);
                // "In /work/app, read…" says where to work, and offers nothing.
                let is_folder = word.contains(std::path::is_separator) && !call.here.path.starts_with(&path);
                (metadata.is_file() || is_folder).then(|| path.to_string_lossy().into_owned())
            },
        )
    };
    quoted
        .chain(words)
        .filter(|word| !word.is_empty())
        .take(MAX_PROMPT_WORDS)
        .filter_map(existing)
        .take(MAX_NAMED)
        .collect()
}
