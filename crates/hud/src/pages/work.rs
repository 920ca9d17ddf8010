//! Work: tasks, waves, experiments and the queue, together and each by itself.

use askama::Template;
use jarvis_app::commands::*;
use jarvis_app::experiments::verdict::Comparison;
use jarvis_app::tasks::Stage;
use jarvis_app::tasks::wave::WaveStage;
use jarvis_model::Outcome;
use serde::Serialize;

use super::now::{is_approval, needs_plan};
use crate::frame::{Page, Visit};
use crate::reading::Reading;
use crate::{chart, ui};

const MAX_LOG_LINES: usize = 500;
const MAX_OUTPUT_BYTES: usize = 64 << 10;

#[derive(Template, Serialize)]
#[template(path = "work/all.html")]
pub struct WorkPage {
    is_all: bool,
    tasks: Reading<Tasks>,
    waves: Reading<Waves>,
    tickets: Reading<Tickets>,
    machines: Reading<Machines>,
    experiments: Reading<Experiments>,
}

#[derive(Template, Serialize)]
#[template(path = "work/task.html")]
pub struct TaskPage {
    task: Reading<TaskView>,
    log: Reading<TaskLog>,
    diff: Reading<Difference>,
}

#[derive(Template, Serialize)]
#[template(path = "work/wave.html")]
pub struct WavePage {
    wave: Reading<WaveView>,
}

#[derive(Template, Serialize)]
#[template(path = "work/experiment.html")]
pub struct ExperimentPage {
    experiment: Reading<Experiments>,
}

#[derive(Template, Serialize)]
#[template(path = "work/ticket.html")]
pub struct TicketPage {
    job: Reading<Job>,
}

impl Page for WorkPage {
    const PATH: &'static str = "/work";

    fn read(visit: &Visit) -> Self {
        let is_all = visit.query.get("all").is_some();
        Self {
            is_all,
            tasks: visit.read(TaskList { all: is_all }),
            waves: visit.read(WaveList {}),
            tickets: visit.read(QueueList::default()),
            machines: visit.read(QueueMachines::default()),
            experiments: visit.read_slowly(ExperimentShow { id: None }, 2),
        }
    }

    fn title(&self) -> String {
        "Work".into()
    }
}

impl Page for TaskPage {
    const PATH: &'static str = super::TASK_PATH;
    const NEEDS: Option<&'static str> = Some("id");
    const REFRESH_SECONDS: u32 = 4;

    fn read(visit: &Visit) -> Self {
        let id = visit.query.number("id").unwrap_or(0);
        let task = visit.read(TaskShow { id });
        let rests = task.get().is_some_and(|task| task.outcome.is_some() && task.worktree.is_none());
        let log = visit.read(TaskLogs { id, follow: false });
        Self { task, log, diff: visit.read_slowly(TaskDiff { id, stat: false }, if rests { 60 } else { 3 }) }
    }

    fn title(&self) -> String {
        self.task.get().map_or("No such task".into(), |task| format!("Task {}: {}", task.id, task.title))
    }

    fn is_found(&self) -> bool {
        self.task.value.is_some()
    }
}

impl TaskPage {
    fn is_open(task: &TaskView) -> bool {
        !matches!(task.state, Stage::Done | Stage::Cancelled)
    }

    fn can_retry(task: &TaskView) -> bool {
        task.state > Stage::Planned
            && task.state != Stage::Cancelled
            && task.outcome.is_some_and(|outcome| outcome != Outcome::Completed)
    }

    fn can_revise(task: &TaskView) -> bool {
        task.state == Stage::Planned || (task.state != Stage::Cancelled && task.outcome.is_some())
    }

    fn tail(log: &TaskLog) -> String {
        let older = log.lines.len().saturating_sub(MAX_LOG_LINES);
        let cut = (older > 0).then(|| format!("({} earlier are left out.)", ui::counted(&older, "line")));
        Vec::from_iter(cut.iter().chain(&log.lines[older..]).map(String::as_str)).join("\n")
    }
}

impl Page for WavePage {
    const PATH: &'static str = "/work/wave";
    const NEEDS: Option<&'static str> = Some("id");

    fn read(visit: &Visit) -> Self {
        Self { wave: visit.read(WaveShow { id: visit.query.text("id").into() }) }
    }

    fn title(&self) -> String {
        self.wave
            .get()
            .map_or("No such wave".into(), |wave| format!("{}: {}", wave.id, ui::clip(&wave.goal, 120)))
    }

    fn is_found(&self) -> bool {
        self.wave.value.is_some()
    }
}

impl WavePage {
    fn is_open(wave: &WaveView) -> bool {
        !matches!(wave.state, WaveStage::Ended | WaveStage::Cancelled)
    }
}

impl Page for ExperimentPage {
    const PATH: &'static str = "/work/experiment";
    const NEEDS: Option<&'static str> = Some("id");

    fn read(visit: &Visit) -> Self {
        Self { experiment: visit.read(ExperimentShow { id: Some(visit.query.text("id").into()) }) }
    }

    fn title(&self) -> String {
        self.own().map_or("No such experiment".into(), |own| format!("{}: {}", own.id, own.title))
    }

    fn is_found(&self) -> bool {
        self.own().is_some()
    }
}

impl ExperimentPage {
    fn own(&self) -> Option<&ExperimentView> {
        self.experiment.get()?.experiments.first()
    }

    /// All intervals of an experiment share one scale.
    fn drawn(comparison: &Comparison, experiment: &ExperimentView) -> ui::Markup {
        let all = experiment.candidates.iter().flat_map(|candidate| &candidate.scenarios);
        let ends = all.flat_map(|own| own.interval.map_or([own.change; 2], <[f64; 2]>::from));
        let reach = ends.map(f64::abs).fold(experiment.terms.gain * 2.0, f64::max).clamp(1.0, 100.0);
        chart::interval(comparison, experiment.terms.gain, reach)
    }

    fn range(comparison: &Comparison) -> String {
        comparison
            .interval
            .map_or("too few rounds".into(), |(low, high)| format!("{low:+.1}% to {high:+.1}%"))
    }

    fn medians(comparison: &Comparison, experiment: &ExperimentView) -> String {
        [comparison.baseline, comparison.value].map(|value| experiment.terms.metric.show(value)).join(" → ")
    }
}

impl Page for TicketPage {
    const PATH: &'static str = "/work/ticket";
    const NEEDS: Option<&'static str> = Some("id");
    const REFRESH_SECONDS: u32 = 2;

    fn read(visit: &Visit) -> Self {
        Self { job: visit.read(QueueLogs { id: visit.query.text("id").into(), follow: false }) }
    }

    fn title(&self) -> String {
        self.job.get().map_or("No such ticket".into(), |job| format!("Ticket {}", job.ticket.id))
    }

    fn is_found(&self) -> bool {
        self.job.value.is_some()
    }
}

impl TicketPage {
    fn tail(text: &str) -> String {
        let start = text.ceil_char_boundary(text.len().saturating_sub(MAX_OUTPUT_BYTES));
        format!(
            "{}{}",
            if start > 0 { "(The start is left out.)\n" } else { "" },
            jarvis_model::redact(&text[start..])
        )
    }
}

/// Returns where a task stands, with the outcome that this starts with as a badge.
fn standing(outcome: &Option<Outcome>, words: &str) -> ui::Markup {
    let Some(outcome) = outcome else { return ui::prose(words) };
    let rest = words.trim_start_matches(outcome.name()).trim_start_matches([':', ',', ';', ' ']);
    askama::filters::Safe(format!("{} {}", ui::badge(outcome).0, ui::prose(rest).0))
}
