//! The suite `guard`: what the real agents do with a denial, an ask, a stop and a role.

mod asking;
mod denying;
#[cfg(unix)]
mod events;
mod roles;
mod transcripts;

use jarvis_model::Agent::{self, Claude, Codex, Gemini};

use super::rig::{ALL, Scenario};

/// The agents that tell a hook which sub-agent makes a call.
const WITH_ROLES: &[Agent] = &[Claude, Codex];

pub const QUICK: &[Scenario] = &[
    ("a deny blocks", ALL, denying::deny),
    ("an ask waits, and passes once", ALL, asking::connected_once),
    ("a stop halts until it is lifted", ALL, denying::stop),
    ("a reviewer writes only its findings", WITH_ROLES, roles::reviewer),
];

pub const OTHERS: &[Scenario] = &[
    ("connected twice, approved once", ALL, asking::connected_twice),
    #[cfg(unix)]
    ("a patch through the shell is approved once", &[Codex], events::patch_through_the_shell),
    #[cfg(unix)]
    ("a yes at its own prompt settles the request", &[Claude], events::yes_at_the_prompt),
    #[cfg(unix)]
    ("a refusal at its own prompt settles nothing", &[Claude], events::refusal_at_the_prompt),
    ("a stop of one session spares the others", ALL, denying::stop_one_session),
    // In Codex the parent's own calls would race with the stop.
    ("a stop reaches a sub-agent", &[Claude, Gemini], denying::stop_in_a_subagent),
    ("a broken policy warns and still denies", ALL, denying::broken_policy),
    ("a cold reader reads only what it was given", WITH_ROLES, roles::cold_reader),
    ("a project's own role is offered and held", WITH_ROLES, roles::of_a_project),
    ("a role holds a whole session", ALL, roles::whole_session),
    ("a cold role holds a whole session", ALL, roles::cold_session),
    ("transcripts of real work, replayed as text", &[Claude], transcripts::replay),
];
