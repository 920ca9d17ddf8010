//! What a probe leaves behind, and the state that this earns.

use std::io;
use std::path::{Path, PathBuf};

use jarvis_model::Digest;
use jarvis_sys::fs::{create_private_folder, read_text, replace_derived};
use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::App;

pub(super) const VERSION: &str = env!("CARGO_PKG_VERSION");
const LIFE: SignedDuration = SignedDuration::from_hours(24);
/// How many files of each capability stay.
const KEPT: usize = 10;
const LATEST: &str = "latest";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Evidence {
    pub format: i64,
    pub name: String,
    pub observed_at: Timestamp,
    /// The version of Jarvis.
    pub version: String,
    pub outcome: ProbeOutcome,
    pub reason: Option<String>,
    pub has_spent: bool,
    pub adapters: Vec<Adapter>,
    /// Each program that ran, with how it ended.
    pub runs: Vec<String>,
    pub observations: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProbeOutcome {
    Passed,
    Failed,
    Unavailable,
    Skipped,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Adapter {
    pub name: String,
    pub kind: Realness,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Realness {
    Real,
    StandIn,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "CapabilityState")]
pub enum State {
    Live,
    Implemented,
    Failed,
    Unavailable,
    NotProbed,
}

/// The result of the last `probe --gate`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Certification {
    #[schemars(with = "String")]
    pub time: Timestamp,
    /// It holds for a day, and while nothing has failed.
    pub ok: bool,
    pub sampled: Vec<String>,
    /// Those of them that were no longer live.
    pub mismatches: Vec<String>,
    /// Why it is void.
    pub reason: Option<String>,
}

impl State {
    pub const ALL: [Self; 5] =
        [Self::Live, Self::Implemented, Self::Failed, Self::Unavailable, Self::NotProbed];
}

impl Evidence {
    /// Returns the state that this earns, and why that is not `live`.
    pub(super) fn standing(&self, now: Timestamp) -> (State, Option<String>) {
        let stand_ins = self.adapters.iter().filter(|adapter| adapter.kind == Realness::StandIn);
        let stand_ins: Vec<_> = stand_ins.map(|adapter| adapter.name.as_str()).collect();
        match self.outcome {
            // Time mends nothing.
            ProbeOutcome::Failed if self.has_spent => {
                (State::Failed, self.reason.as_ref().map(|why| format!("with --spend, {why}")))
            }
            ProbeOutcome::Failed => (State::Failed, self.reason.clone()),
            ProbeOutcome::Skipped => (State::NotProbed, self.reason.clone()),
            _ if !is_recent(self.observed_at, now) => {
                (State::NotProbed, Some("its last probe is not from the last 24 hours".into()))
            }
            _ if self.version != VERSION => {
                (State::NotProbed, Some(format!("its last probe was of Jarvis {}", self.version)))
            }
            ProbeOutcome::Unavailable => (State::Unavailable, self.reason.clone()),
            ProbeOutcome::Passed if stand_ins.is_empty() => (State::Live, None),
            ProbeOutcome::Passed => {
                let why = self.reason.as_ref().map(|why| format!(", because {why}")).unwrap_or_default();
                (
                    State::Implemented,
                    Some(format!("it passed with a stand-in for the {}{why}", stand_ins.join(" and the "))),
                )
            }
        }
    }
}

impl Certification {
    /// Returns it as it stands now, when these capabilities have failed.
    pub(crate) fn reviewed(self, now: Timestamp, failed: &[&str]) -> Self {
        let lapse = match failed {
            [] => (!is_recent(self.time, now)).then(|| "it is not from the last 24 hours".into()),
            failed => Some(format!("{} failed", jarvis_model::text::clip(&failed.join(", "), 300))),
        };
        let reason = self.reason.clone().or(lapse);
        Self { ok: reason.is_none(), reason, ..self }
    }
}

/// A time that is still to come is no more recent than an old one.
fn is_recent(time: Timestamp, now: Timestamp) -> bool {
    (SignedDuration::from_mins(-1)..=LIFE).contains(&now.duration_since(time))
}

/// The folder of all evidence.
pub(crate) struct Dossier {
    pub folder: PathBuf,
}

impl App<'_> {
    pub(crate) fn dossier(&self) -> Dossier {
        Dossier { folder: self.base.state().join("evidence") }
    }
}

impl Dossier {
    pub fn keep(&self, evidence: &Evidence) -> io::Result<()> {
        let (folder, name) = (
            self.folder_of(&evidence.name),
            evidence.observed_at.strftime("%Y-%m-%dT%H%M%S%.3fZ.json").to_string(),
        );
        create_private_folder(&folder)?;
        replace_derived(&folder.join(&name), serde_json::to_vec_pretty(evidence)?)?;
        // The clock may have been set back, so no name tells which came last.
        replace_derived(&folder.join(LATEST), &name)?;
        let mut older: Vec<_> = fs_err::read_dir(&folder)?.flatten().map(|file| file.path()).collect();
        older
            .retain(|file| file.extension().is_some_and(|ending| ending == "json") && !file.ends_with(&name));
        older.sort();
        older.iter().rev().skip(KEPT - 1).for_each(|file| drop(fs_err::remove_file(file)));
        // Whoever watches for news looks at the top folder's time.
        replace_derived(&self.folder.join(LATEST), &evidence.name)
    }

    pub fn latest(&self, name: &str) -> Option<(PathBuf, Evidence)> {
        let folder = self.folder_of(name);
        let file = folder.join(read_text(&folder.join(LATEST), 100).ok()?);
        read::<Evidence>(&file).filter(|evidence| evidence.name == name).map(|evidence| (file, evidence))
    }

    pub fn certify(&self, certification: &Certification) -> io::Result<()> {
        create_private_folder(&self.folder)?;
        replace_derived(&self.folder.join("certification.json"), serde_json::to_vec_pretty(certification)?)
    }

    pub fn certification(&self) -> Option<Certification> {
        read(&self.folder.join("certification.json"))
    }

    fn folder_of(&self, name: &str) -> PathBuf {
        let plain: String = name
            .chars()
            .take(60)
            .map(|letter| if letter.is_ascii_alphanumeric() { letter } else { '-' })
            .collect();
        self.folder.join(format!("{plain}-{}", &Digest::of([name]).short()[..6]))
    }
}

fn read<T: DeserializeOwned>(file: &Path) -> Option<T> {
    serde_json::from_str(&read_text(file, 1 << 20).ok()?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(hours: i64) -> Timestamp {
        Timestamp::from_second(1_800_000_000 + hours * 3_600).unwrap()
    }

    fn evidence(outcome: ProbeOutcome, kind: Realness) -> Evidence {
        Evidence {
            format: 1,
            name: "rule add".into(),
            observed_at: at(0),
            version: VERSION.into(),
            outcome,
            reason: None,
            has_spent: false,
            adapters: vec![Adapter { name: "agent".into(), kind }],
            runs: Vec::new(),
            observations: Vec::new(),
        }
    }

    #[test]
    fn only_a_real_pass_of_the_last_day_is_live() {
        let states =
            |outcome, kind| [-2, 0, 24, 25].map(|hours| evidence(outcome, kind).standing(at(hours)).0);
        let fades = |state| [State::NotProbed, state, state, State::NotProbed];
        assert_eq!(states(ProbeOutcome::Passed, Realness::Real), fades(State::Live));
        assert_eq!(states(ProbeOutcome::Passed, Realness::StandIn), fades(State::Implemented));
        assert_eq!(states(ProbeOutcome::Unavailable, Realness::Real), fades(State::Unavailable));
        assert_eq!(states(ProbeOutcome::Failed, Realness::Real), [State::Failed; 4]);
        let of_another =
            Evidence { version: "0.0.1".into(), ..evidence(ProbeOutcome::Passed, Realness::Real) };
        assert_eq!(of_another.standing(at(0)).0, State::NotProbed);
    }

    #[test]
    fn the_last_probe_counts_whatever_the_clock_said_and_old_files_go() {
        let folder = tempfile::tempdir().unwrap();
        let dossier = Dossier { folder: folder.path().into() };
        for hours in (0..15).chain([-5]) {
            dossier
                .keep(&Evidence { observed_at: at(hours), ..evidence(ProbeOutcome::Passed, Realness::Real) })
                .unwrap();
        }
        assert_eq!(dossier.latest("rule add").unwrap().1.observed_at, at(-5));
        assert_eq!(dossier.folder_of("rule add").read_dir().unwrap().count(), KEPT + 1);
    }
}
