//! The suite `agents`: the real agents work under Jarvis, and the model's requests show what reached them.

mod connection;
mod delivery;

use super::rig::{ALL, Scenario};

pub const QUICK: &[Scenario] = &[
    ("an edit, started in the package", ALL, delivery::started_in_the_package),
    ("an edit, started at the root", ALL, delivery::started_at_the_root),
];

pub const OTHERS: &[Scenario] = &[
    ("a first write is held once", ALL, delivery::first_write_is_held),
    ("a sub-agent gets the rules", ALL, delivery::subagent),
    ("rules return after compaction", ALL, delivery::compaction),
    ("a resumed chat has each rule once", ALL, delivery::resume),
    ("a turn is sent back once for checks", ALL, delivery::sent_back_for_checks),
    ("topics come by word and by command", ALL, delivery::topics),
    ("a full budget arrives uncut", ALL, delivery::full_budget),
    ("connected twice, judged once", ALL, connection::twice),
    ("one project, out of git's sight", ALL, connection::project_only),
    ("one project, in a linked worktree", ALL, connection::linked_worktree),
    ("a base in an awkward place", ALL, connection::awkward_base),
    ("an edited hook is found, cured and undone", ALL, connection::edited_hook),
    ("a removed binary locks nobody out", ALL, connection::removed_binary),
    #[cfg(unix)]
    ("a crashing binary blocks the call", ALL, connection::crashing_binary),
    #[cfg(unix)]
    ("settings behind symlinks", ALL, connection::symlinked_settings),
];
