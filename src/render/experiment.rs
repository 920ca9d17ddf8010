use jarvis_app::commands::{CandidateView, ExperimentView, Experiments};
use jarvis_app::experiments::verdict::{Comparison, Verdict};
use jarvis_model::text::{clip, counted};

use super::{Render, row};
use crate::page::{Page, Tone};

impl Render for Experiments {
    fn render(&self, page: &mut Page) {
        match self.experiments.as_slice() {
            [] => page.line("There is no experiment. `jarvis experiment new --scenario COMMAND --correctness COMMAND` starts one."),
            [only] if !self.is_list => {
                terms(only, page);
                table(only, page);
                runs(only, page);
            }
            all => {
                let line = |own: &ExperimentView| {
                    let count = |verdict| own.candidates.iter().filter(|candidate| candidate.verdict == verdict).count().to_string();
                    let counts = [own.candidates.len().to_string(), count(Verdict::Faster), count(Verdict::Rejected)];
                    row([&own.id, &counts[0], &counts[1], &counts[2], &own.title])
                };
                page.table([row(["ID", "CANDIDATES", "FASTER", "REJECTED", "TITLE"])].into_iter().chain(all.iter().map(line)));
            }
        }
        page.notes(&self.notes);
    }
}

fn terms(experiment: &ExperimentView, page: &mut Page) {
    let terms = &experiment.terms;
    page.labelled(Tone::Strong, &format!("{}:", experiment.id), &experiment.title);
    let mut term = |label: &str, text: &str| page.labelled(Tone::Faint, &format!("  {label:<12}"), text);
    let metric = terms.metric.printed.as_ref().map_or("time".into(), |name| {
        format!("`{name}`, where {} is better", if terms.metric.higher_is_better { "more" } else { "less" })
    });
    term("Baseline", &format!("{}, on {}", &terms.baseline[..12], terms.on));
    terms.setup.iter().for_each(|setup| term("Set-up", setup));
    term("Correctness", &terms.correctness);
    (1..).zip(&terms.scenarios).for_each(|(number, own)| term(&format!("Scenario {number}"), &own.command));
    term("Metric", &format!("{metric}; {} rounds; a gain of {}% counts", terms.rounds, terms.gain));
    let fixed = terms.fixing.fixed.iter().map(String::as_str).chain(["tests and benchmarks"]);
    term("Fixed", &Vec::from_iter(fixed).join(", "));
    if !terms.fixing.may_change.is_empty() {
        term("May change", &terms.fixing.may_change.join(", "));
    }
}

fn table(experiment: &ExperimentView, page: &mut Page) {
    if experiment.candidates.is_empty() {
        return page
            .blank()
            .line(format!("It has no candidates yet: `jarvis experiment run {} BRANCH…`", experiment.id));
    }
    let figures = |label: &str, verdict: &str, own: &Comparison, hypothesis: &str| {
        let interval =
            own.interval.map_or("too few rounds".into(), |(low, high)| format!("{low:+.1}% to {high:+.1}%"));
        let values = format!(
            "{} → {}",
            experiment.terms.metric.show(own.baseline),
            experiment.terms.metric.show(own.value)
        );
        row([label, verdict, &format!("{:+.1}%", own.change), &interval, &values, hypothesis])
    };
    let mut rows = vec![row(["CANDIDATE", "VERDICT", "CHANGE", "INTERVAL", "MEDIAN", "HYPOTHESIS"])];
    for CandidateView { name, hypothesis, verdict, scenarios, flagged, .. } in &experiment.candidates {
        let (verdict, hypothesis) =
            (format!("{}{}", verdict.name(), if *flagged { " (flagged)" } else { "" }), clip(hypothesis, 60));
        if let [only] = scenarios.as_slice() {
            rows.push(figures(name, &verdict, only, &hypothesis));
        } else {
            rows.push(row([name, &verdict, "", "", "", &hypothesis]));
            rows.extend(
                (1..).zip(scenarios).map(|(number, own)| {
                    figures(&format!("  scenario {number}"), own.verdict.name(), own, "")
                }),
            );
        }
    }
    page.blank().table(rows);
    page.blank();
    for candidate in &experiment.candidates {
        let is_small = candidate.verdict == Verdict::WithinNoise
            && candidate.scenarios.iter().any(|own| own.is_below_gain);
        let small = is_small
            .then(|| format!("it does differ, by less than the {}% that counts", experiment.terms.gain));
        let remarks = candidate.reason.iter().chain(&small).chain(&candidate.remarks);
        remarks.for_each(|text| page.labelled(Tone::Strong, &format!("{}:", candidate.name), text));
    }
    if experiment.candidates.iter().flat_map(|own| &own.reason).any(|why| why.contains("is fixed")) {
        page.line(format!(
            "If that is the code under test: `jarvis experiment new --like {} --may-change PATH`",
            experiment.id
        ));
    }
    let timed = experiment.candidates.iter().filter(|own| !own.scenarios.is_empty()).count();
    if timed > 0 {
        page.styled(
            Tone::Faint,
            format!(
                "The intervals hold together with 95% confidence, for {}.",
                counted(timed, "timed candidate")
            ),
        );
    }
}

fn runs(experiment: &ExperimentView, page: &mut Page) {
    for (at, run) in experiment.runs.iter().enumerate() {
        let place = format!(
            "{} on {}{}",
            run.ticket,
            run.machine.as_ref().unwrap_or(&experiment.terms.on),
            if run.sandboxed { ", in the sandbox" } else { "" }
        );
        if !run.is_over {
            page.line(format!(
                "{place} is under way. `jarvis experiment run {}` waits for it.",
                experiment.id
            ));
        } else if let Some(failure) = run.failure.as_ref().filter(|_| at + 1 == experiment.runs.len()) {
            page.labelled(Tone::Bad, "Nothing was timed:", failure);
        } else if !run.noise.is_empty() {
            let noise = Vec::from_iter(run.noise.iter().map(|noise| format!("±{noise:.1}%"))).join(", ");
            page.styled(Tone::Faint, format!("{place}: the baseline against itself gave {noise}."));
        }
        if !run.shared_with.is_empty() && !run.noise.is_empty() {
            let tasks = Vec::from_iter(run.shared_with.iter().map(i64::to_string)).join(", ");
            page.styled(
                Tone::Doubtful,
                format!("Flagged: workers shared the machine during {} (task {tasks}).", run.ticket),
            );
        }
    }
    let waits = experiment.candidates.iter().any(|own| own.verdict == Verdict::Waiting);
    if waits && experiment.runs.iter().all(|run| run.is_over) {
        page.line(format!("`jarvis experiment run {}` measures those that wait.", experiment.id));
    }
}
