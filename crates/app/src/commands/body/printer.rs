//! `jarvis printer`.

use std::path::PathBuf;

use jarvis_assistant::{Item, ItemKind};
use jarvis_body::files::{Entry, EntryKind};
use jarvis_body::printers::{Job, JobState, MAX_PRINT_BYTES, Status};
use jarvis_gate::{PRINT_JOB, Permit};
use jarvis_model::printer::{Printer, PrinterKind};
use jarvis_model::text::{counted, many, variant_name};
use jarvis_model::{Cost, Manifest, Risk};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Observed, disk, grant, line_of, of_body};
use crate::acting::{Need, Use};
use crate::assisting::Offered;
use crate::{App, AppError, Command, Dialogue, Reach, Sighting};

/// Show how the printers and their jobs stand.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct PrinterStatus {
    /// A printer's name [default: all]
    pub printer: Option<String>,
}

/// Print a file, on paper or in 3D. Each job needs your yes.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct PrinterPrint {
    /// The file
    pub path: PathBuf,
    /// A printer's name [default: the one for this kind of file]
    #[arg(long, value_name = "NAME")]
    pub printer: Option<String>,
    /// The very bytes that were approved.
    #[arg(skip)]
    #[serde(skip)]
    content: Vec<u8>,
}

/// Cancel a print job.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct PrinterCancel {
    /// A printer's name [default: that of the last job that Jarvis sent]
    pub printer: Option<String>,
    /// The job's ID [default: the last that Jarvis sent]
    #[arg(long, value_name = "ID")]
    pub job: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Printers {
    pub printers: Vec<Status>,
    /// Why each of the others did not answer.
    pub errors: Vec<String>,
}

const fn of_printers(name: &'static str, risk: Risk) -> Manifest {
    // Whoever has stopped everything still wants to see a print, and to end it.
    Manifest { cost: Cost::Network, while_stopped: !matches!(risk, Risk::Acts), ..of_body(name, risk) }
}

/// Returns the printer with a name, or else the only one that fits.
fn choose(app: &App, name: Option<&str>, fits: impl Fn(&Printer) -> bool) -> Result<Printer, AppError> {
    let all = app.printers()?;
    let is_meant = |printer: &&Printer| {
        name.map_or_else(|| fits(printer), |name| printer.name.eq_ignore_ascii_case(name.trim()))
    };
    let hint = format!(
        "name one of: {}",
        Vec::from_iter(all.iter().map(|printer| printer.name.as_str())).join(", ")
    );
    match (Vec::from_iter(all.iter().filter(is_meant)).as_slice(), name) {
        ([only], _) => Ok((*only).clone()),
        (_, Some(name)) => Err(AppError::failed(format!("there is no printer `{name}`"), hint)),
        (_, None) => Err(AppError::failed("it is not clear which printer is meant", hint)),
    }
}

fn of_job(job: &Job, is_wanted: bool) -> Sighting {
    let sighting =
        Sighting::of(format!("the job {} on {} is {}", job.id, job.printer, variant_name(&job.state)));
    Sighting {
        has_failed: !is_wanted,
        ..sighting.listing([Item::new(ItemKind::Printer, &job.printer, &job.printer)])
    }
}

impl Command for PrinterStatus {
    const MANIFEST: Manifest = of_printers("printer status", Risk::Shows);
    type View = Observed<Printers>;

    fn reach(&mut self, _: &App) -> Result<Option<Reach>, AppError> {
        Ok(Some(Reach { line: line_of(Self::MANIFEST, self.printer.as_deref()), ..Reach::default() }))
    }

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<Self::View, AppError> {
        let named = self.printer.as_deref().map(|name| choose(app, Some(name), |_| true)).transpose()?;
        let (mut printers, mut errors, was_stopped) = (Vec::new(), Vec::new(), app.is_stopped());
        let halt = || app.is_cancelled() || (!was_stopped && app.is_stopped());
        for printer in named.map_or_else(|| app.printers(), |printer| Ok(vec![printer]))? {
            match app.device(&printer).and_then(|device| Ok(device.status(&halt)?)) {
                Ok(status) => printers.push(status),
                Err(AppError::Halted) => return Err(AppError::Halted),
                Err(error) => errors.push(format!("{}: {}", printer.name, error.with_hint())),
            }
        }
        let standing = |own: &Status| {
            format!(
                "{} is {}, with {}",
                own.printer,
                variant_name(&own.state),
                counted(own.jobs.len(), "job")
            )
        };
        let observed = Vec::from_iter(printers.iter().map(standing).chain(errors.iter().cloned())).join("; ");
        let jobs: Vec<_> = printers
            .iter()
            .flat_map(|own| &own.jobs)
            .map(|job| {
                let done = job.percent.map(|percent| format!(", {percent}% done")).unwrap_or_default();
                format!("{}: the job {} is {}{done}", job.printer, job.id, variant_name(&job.state))
            })
            .collect();
        let items = printers.iter().map(|own| Item::new(ItemKind::Printer, &own.printer, &own.printer));
        // Anyone who can print chooses a job's name.
        let sighting = Sighting {
            is_untrusted: !jobs.is_empty(),
            has_failed: !errors.is_empty(),
            ..Sighting::of(observed)
        };
        sighting.reading(jobs.join("\n")).listing(items).with(Printers { printers, errors })
    }
}

impl Command for PrinterPrint {
    const MANIFEST: Manifest = of_printers("printer print", Risk::Acts);
    type View = Observed<Job>;

    fn reach(&mut self, app: &App) -> Result<Option<Reach>, AppError> {
        self.path = app.target_of(&self.path);
        let is_3d = self
            .path
            .extension()
            .is_some_and(|ending| ["gcode", "gco", "g"].iter().any(|own| ending.eq_ignore_ascii_case(own)));
        let printer = choose(app, self.printer.as_deref(), |printer| {
            (printer.kind == PrinterKind::OctoPrint) == is_3d
        })?;
        app.device(&printer)?;
        let line = line_of(Self::MANIFEST, [&app.short(&self.path), "--printer", &printer.name]);
        let reach = app.reach_of_files(line, &[&self.path], Use::Read, &disk::reading(&self.path))?;
        let entry = Entry::at(&self.path)?;
        if entry.kind != EntryKind::File || entry.bytes > MAX_PRINT_BYTES as u64 {
            let message =
                format!("{} is no plain file of at most {} MB", app.short(&self.path), MAX_PRINT_BYTES >> 20);
            return Err(AppError::failed(message, "choose another"));
        }
        (self.content, self.printer) = (fs_err::read(&self.path)?, Some(printer.name));
        let digest =
            String::from_iter(Sha256::digest(&self.content).iter().map(|byte| format!("{byte:02x}")));
        Ok(Some(Reach {
            detail: format!("{}, with the SHA-256 {digest}", many(self.content.len() as u64, "byte")),
            need: Need::Approval {
                rule: PRINT_JOB,
                reason: "each print job is approved by its file's content".into(),
            },
            ..reach
        }))
    }

    fn run(self, app: &App, _: &dyn Dialogue, permit: Permit) -> Result<Self::View, AppError> {
        let device = app.device(&choose(app, self.printer.as_deref(), |_| true)?)?;
        let mut job =
            device.print(&permit, &self.path.to_string_lossy(), &self.content, &|| app.must_halt())?;
        // A stop that came before the job was noted could not have found it.
        if app.follow_job(&job).is_err() || app.must_halt() {
            job = device.halt_job(&permit, &job.id)?;
        }
        of_job(&job, job.state.is_under_way() || job.state == JobState::Completed).with(job)
    }
}

impl Command for PrinterCancel {
    const MANIFEST: Manifest = of_printers("printer cancel", Risk::Stops);
    type View = Observed<Job>;

    fn reach(&mut self, app: &App) -> Result<Option<Reach>, AppError> {
        let sent = app.sent_jobs();
        let name = self.printer.as_deref().or(sent.last().map(|job| job.printer.as_str()));
        let printer = choose(app, name, |_| true)?.name;
        let last = sent.into_iter().rfind(|job| job.printer == printer).map(|job| job.id);
        let job = self.job.take().or(last).ok_or_else(|| {
            AppError::failed(
                format!("Jarvis has no job on {printer}"),
                "name a job that `jarvis printer status` lists",
            )
        })?;
        let (line, need) = (
            line_of(Self::MANIFEST, [&printer, "--job", &job]),
            grant("cancel-prints", &printer, "cancel jobs on"),
        );
        (self.printer, self.job) = (Some(printer), Some(job));
        Ok(Some(Reach { line, need, ..Reach::default() }))
    }

    fn run(self, app: &App, _: &dyn Dialogue, permit: Permit) -> Result<Self::View, AppError> {
        let device = app.device(&choose(app, self.printer.as_deref(), |_| true)?)?;
        let job = device.cancel(&permit, self.job.as_deref().unwrap_or_default())?;
        app.follow_job(&job)?;
        of_job(&job, matches!(job.state, JobState::Cancelled | JobState::Cancelling)).with(job)
    }
}

impl Offered for PrinterStatus {
    const CUES: &'static str = "print paper 3d";
}

impl Offered for PrinterPrint {
    const CUES: &'static str = "paper 3d gcode";
}

impl Offered for PrinterCancel {
    const CUES: &'static str = "print paper 3d stop abort";
}
