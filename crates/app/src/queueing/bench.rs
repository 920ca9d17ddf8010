//! Running a trial's commands on the machine that has its slot.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use jarvis_experiments::trial::{Bench, Ran, Results, Trial, Variant};
use jarvis_model::Digest;
use jarvis_queue::CODE;
use jarvis_sys::path::with_slashes;
use jarvis_sys::process::{Ending, Tail, run_timed, shell, shell_code};
use jarvis_tasks::Desk;
use serde::{Deserialize, Serialize};

use super::orders::{Site, cut_short};
use crate::AppError;
use crate::confinement::into_tails;

/// The file, beside the variants' folders, in which a trial leaves its [`Findings`].
pub(crate) const FINDINGS: &str = "findings.json";
const KEPT_BYTES: usize = 64 << 10;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Findings {
    pub results: Results,
    pub shared_with: BTreeSet<i64>,
}

struct Machine<'a> {
    site: &'a Site<'a>,
    trial: &'a Trial,
    output: Box<dyn Write + Send>,
    began: Instant,
    began_at: SystemTime,
    /// The digests of each variant's fixed files, from before any command ran.
    fixed: BTreeMap<Variant, Vec<(PathBuf, Option<Digest>)>>,
    shared_with: BTreeSet<i64>,
    stored: io::Result<()>,
}

pub(super) fn conduct(site: &Site, trial: &Trial, output: Box<dyn Write + Send>) -> Result<(), AppError> {
    let (began, began_at) = (Instant::now(), SystemTime::now());
    let variants = trial
        .candidates
        .iter()
        .map(|(at, _)| Variant::Candidate(*at))
        .chain([Variant::Baseline, Variant::Twin]);
    let fixed =
        variants.map(|variant| (variant, fixed_files(&site.work.join(top_of(variant)), trial))).collect();
    let mut machine =
        Machine { site, trial, output, began, began_at, fixed, shared_with: BTreeSet::new(), stored: Ok(()) };
    trial.conduct(&mut machine);
    Ok(machine.stored?)
}

fn top_of(variant: Variant) -> PathBuf {
    Path::new(CODE).join(variant.folder())
}

fn fixed_files(top: &Path, trial: &Trial) -> Vec<(PathBuf, Option<Digest>)> {
    let entries = ignore::WalkBuilder::new(top).standard_filters(false).build().flatten();
    let files = entries.filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()));
    let names = files.filter_map(|entry| Some(entry.path().strip_prefix(top).ok()?.to_owned()));
    let fixed = names.filter(|name| trial.terms.fixing.is_fixed(&with_slashes(name)));
    fixed.map(|name| (name.clone(), digest(&top.join(name)))).collect()
}

/// A command may have put a pipe in a file's place.
fn digest(file: &Path) -> Option<Digest> {
    let content = || file.is_file().then(|| std::fs::read(file).ok()).flatten();
    let target = file.read_link().ok().map(|target| target.into_os_string().into_encoded_bytes());
    target.or_else(content).map(|bytes| Digest::of([bytes]))
}

impl Machine<'_> {
    fn look_for_workers(&mut self) {
        let desks = Desk::all(&self.site.app.base.state());
        self.shared_with
            .extend(desks.filter(|desk| desk.was_active_since(self.began_at)).map(|desk| desk.task));
    }
}

impl Bench for Machine<'_> {
    fn run(&mut self, variant: Variant, command: &str, limit: Duration) -> Ran {
        let (top, folder, tail) = (top_of(variant), &self.trial.terms.folder, Tail::new(KEPT_BYTES));
        let words = ["/bin/sh", "-c", command].map(String::from);
        let failed = |error: AppError| Ran {
            end: Err(format!("could not start: {}", error.with_hint())),
            elapsed: Duration::ZERO,
            output: String::new(),
        };
        match self.site.confine(&top, folder, &words, limit, into_tails(&tail, &tail), &mut self.output) {
            Some(Ok(outcome)) => {
                let end = outcome.code.ok_or_else(|| cut_short(outcome.ending).unwrap_or_default().into());
                Ran { end, elapsed: outcome.elapsed, output: tail.text() }
            }
            Some(Err(error)) => failed(error.into()),
            None => {
                let (mut line, start) = (shell(command), self.site.work.join(top).join(folder));
                line.env("PWD", &start).current_dir(start);
                match run_timed(line, limit, KEPT_BYTES) {
                    Ok((Ending::Exited(status), elapsed, output)) => {
                        Ran { end: Ok(shell_code(status)), elapsed, output }
                    }
                    Ok((_, elapsed, output)) => Ran { end: Err("took too long".into()), elapsed, output },
                    Err(error) => failed(error.into()),
                }
            }
        }
    }

    fn tampered(&mut self, variant: Variant) -> Option<String> {
        let top = self.site.work.join(top_of(variant));
        let (name, _) =
            self.fixed.get(&variant)?.iter().find(|(name, before)| digest(&top.join(name)) != *before)?;
        Some(with_slashes(name))
    }

    fn elapsed(&self) -> Duration {
        self.began.elapsed()
    }

    fn say(&mut self, line: &str) {
        self.look_for_workers();
        let _ = writeln!(self.output, "{line}").and_then(|()| self.output.flush());
    }

    fn keep(&mut self, results: &Results) {
        self.look_for_workers();
        let findings = Findings { results: results.clone(), shared_with: self.shared_with.clone() };
        let json = serde_json::to_vec(&findings).map_err(io::Error::from);
        self.stored = json.and_then(|json| {
            jarvis_sys::fs::replace_derived(&self.site.work.join(CODE).join(FINDINGS), json)
        });
    }
}
