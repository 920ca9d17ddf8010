//! The suite `queue`: one contract for every back end, and real agents as the owners of tickets.

mod agents;
mod contract;
mod farm;
mod servers;

use std::sync::Arc;

use anyhow::{Result, anyhow};
use farm::{Farm, Kind};

use super::Case;
use super::rig::{ALL, Rig};

type Clause = (&'static str, &'static [Kind], fn(&Farm) -> Result<()>);

const EVERY: &[Kind] = &[Kind::Local, Kind::Ssh, Kind::Slurm];
const OVER_SSH: &[Kind] = &[Kind::Ssh, Kind::SlurmOverSsh];

const CONTRACT: &[Clause] = &[
    ("code goes without credentials, and output and results come back", EVERY, contract::round_trip),
    ("50 jobs from 10 submitters keep their order and never overlap", EVERY, contract::order),
    ("killed clients lose nothing", EVERY, contract::killed_clients),
    ("a killed steward is replaced, and no job runs twice", EVERY, contract::killed_steward),
    ("a limit and a cancellation leave nothing running", EVERY, contract::limits),
    ("a task's code stays in the sandbox", EVERY, contract::sandboxed),
    ("an experiment rejects a fast but wrong candidate untimed", EVERY, contract::experiment),
    ("a cut connection loses nothing", OVER_SSH, contract::cut),
    ("the limit holds with no connection", OVER_SSH, contract::limit_while_cut),
    ("two bases never have one machine at once", &[Kind::Local, Kind::Ssh], contract::two_bases),
    ("a killed holder frees no slot, and loses no result", &[Kind::Ssh], contract::killed_holder),
    ("a revived job gets nobody's secrets", &[Kind::Local], contract::revived_variables),
    ("what cannot start says why", &[Kind::Ssh, Kind::Slurm], contract::refusals),
    ("each machine passes its probe", EVERY, contract::probes),
    ("hung and stray work is reported once", &[Kind::Ssh], contract::reports),
];

pub(super) fn cases(rig: &Arc<Rig>) -> Result<Vec<Case>> {
    crate::apt::install_programs(&[("bwrap", "bubblewrap"), ("ssh", "openssh-client"), ("ip", "iproute2")])?;
    let mut cases = rig.cases("queue", &[], &[("its ticket's report reaches a session", ALL, agents::told)]);
    for (number, &(name, kinds, clause)) in CONTRACT.iter().enumerate() {
        for &kind in kinds {
            let rig = Arc::clone(rig);
            let run = move || {
                let farm = Farm::start(&rig, kind)?;
                clause(&farm)
                    .and_then(|()| farm.expect_clean())
                    .map_err(|error| anyhow!("{error:#}\n{}", farm.account()))
            };
            let quick = kind == Kind::Local || (kind == Kind::Ssh && number < 8 && servers::is_root());
            cases.push(Case { name: format!("queue: {}: {name}", kind.name()), quick, run: Box::new(run) });
        }
    }
    Ok(cases)
}
