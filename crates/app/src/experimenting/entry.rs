//! Entering a branch as a candidate, or rejecting it for what it changes.

use jarvis_experiments::{Candidate, Experiment, Finding, Standing};
use jarvis_model::redact;
use jarvis_model::text::{clip, one_line};
use jarvis_sys::git::Git;

use crate::AppError;
use crate::queueing::TASK_COMMITS;

const MAX_CANDIDATES: usize = 1_000;
const MAX_HYPOTHESIS_BYTES: usize = 300;

pub(crate) struct Entry {
    pub name: String,
    pub commit: String,
    /// Without one, the subject of its last commit stands in.
    pub hypothesis: Option<String>,
}

/// Adds a candidate. Returns a note instead if the same files are one already, since a second try would fish for luck.
pub(crate) fn enter(
    experiment: &mut Experiment,
    Entry { name, commit, hypothesis }: Entry,
) -> Result<Option<String>, AppError> {
    let (repository, terms) = (super::repository(experiment)?, &experiment.terms);
    let git = Git::looking_at(&experiment.common)?;
    let commits = experiment.candidates.iter().map(|known| &known.commit).chain([&commit]);
    let names: String = commits.map(|commit| format!("{commit}^{{tree}}\n")).collect();
    let trees = git.bytes(&["cat-file", "--batch-check=%(objectname)"], names.as_bytes())?;
    let trees: Vec<_> = trees.trim_ascii_end().split(|byte| *byte == b'\n').collect();
    if let Some((known, _)) =
        experiment.candidates.iter().zip(&trees).find(|(_, tree)| Some(*tree) == trees.last())
    {
        return Ok((known.name != name || known.finding.is_some()).then(|| {
            format!("{name} has the files of the candidate {}, which is not measured again", known.name)
        }));
    }
    if experiment.candidates.len() >= MAX_CANDIDATES {
        return Err(AppError::failed(
            format!("an experiment has at most {MAX_CANDIDATES} candidates"),
            "start another with --like",
        ));
    }
    let changes = repository.changes(&commit)?;
    let listed = |standing| {
        let paths = changes
            .iter()
            .filter(|change| terms.fixing.standing(&change.path, change.old.is_none()) == standing);
        Some(clip(&Vec::from_iter(paths.map(|change| change.path.as_str())).join(", "), 200).into_owned())
            .filter(|list| !list.is_empty())
    };
    let is_current = repository.leads_to(&terms.baseline, &commit)?;
    let remarks = [
        listed(Standing::LeftOut)
            .map(|paths| format!("what it adds among the fixed files is left out: {paths}")),
        (!is_current).then(|| "it does not rest on the baseline, so more than its hypothesis differs".into()),
        changes.is_empty().then(|| "it changes nothing".into()),
    ];
    let own_changes = match repository.fork_point(&terms.baseline, &commit)?.filter(|_| !is_current) {
        Some(fork) => repository.changes_between(&fork, &commit)?,
        None => changes.clone(),
    };
    let is_behind = !own_changes
        .iter()
        .any(|own| terms.fixing.standing(&own.path, own.old.is_none()) == Standing::Forbidden);
    let blame = if is_behind {
        "it must be rebased, since it lacks the baseline's"
    } else {
        "it changes what is fixed:"
    };
    let subject = || git.text(&["log", "-1", "--format=%s", &commit, "--"]);
    let has_task_commit =
        !git.text(&["rev-list", "-1", TASK_COMMITS, &commit, "--not", &terms.baseline, "--"])?.is_empty();
    let candidate = Candidate {
        hypothesis: clip(&one_line(&redact(&hypothesis.map_or_else(subject, Ok)?)), MAX_HYPOTHESIS_BYTES)
            .into(),
        is_agents: has_task_commit
            || ["jarvis/task-", "jarvis-task-"].iter().any(|start| name.contains(start)),
        remarks: remarks.into_iter().flatten().collect(),
        run: None,
        finding: listed(Standing::Forbidden).map(|paths| Finding::Rejected(format!("{blame} {paths}"))),
        name,
        commit,
    };
    // The branch may move or go before the candidate has its turn.
    if candidate.finding.is_none() {
        repository
            .keep(&super::packing::kept_as(experiment, experiment.candidates.len()), &candidate.commit)?;
    }
    experiment.candidates.push(candidate);
    Ok(None)
}
