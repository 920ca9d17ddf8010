//! `jarvis sandbox` and `jarvis sandbox setup`.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use jarvis_gate::Permit;
use jarvis_knowledge::{Library, Settings};
use jarvis_model::{Audience, Backend, Cancellation, Cost, Manifest, Risk};
use jarvis_sandbox::guest::{Guest, Parts};
use jarvis_sandbox::{Ending, Refusal};
use jarvis_sys::process::Tail;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::doctor::{Finding, Health, examine_by_probe, finding};
use crate::confinement::{self, Confinement, UNCONFINED, into_tails};
use crate::probing::{ProbeOutcome, Subject};
use crate::table::shows;
use crate::{App, AppError, Command, Dialogue, Proposal, View};

/// A guest that takes longer to start under KVM is better emulated.
const KVM_TIME: Duration = Duration::from_secs(20);

const MAX_KEPT_BYTES: usize = 1 << 20;

/// Run a command that can change only this worktree, sees no credentials, and reaches only allowed hosts.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[command(
    subcommand_negates_reqs = true,
    override_usage = "jarvis sandbox [OPTIONS] -- <COMMAND>...\n       jarvis sandbox setup [OPTIONS]"
)]
pub struct RunInSandbox {
    /// The kind of sandbox [default: the settings', or bubblewrap on Linux and srt on macOS]
    #[arg(long, value_parser = backend_parser(), ignore_case = true)]
    pub backend: Option<Backend>,
    /// End it after a time, such as 90s or 10m, if that is less than the policy allows
    #[arg(long, value_name = "TIME")]
    pub timeout: Option<String>,
    /// The program and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    pub command: Vec<String>,
}

/// Build the microVM's files from the distribution's kernel.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SandboxSetup {
    /// Take the kernel and busybox from the system that is unpacked here [default: this one]
    #[arg(long, value_name = "DIR")]
    pub from: Option<PathBuf>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Sandboxed {
    pub backend: Backend,
    /// False only with the back end `none`.
    #[serde(rename = "sandboxed")]
    pub confined: bool,
    pub ending: Ending,
    /// The command's own, and null if it was ended. A signal counts as 128 and its number.
    pub exit_code: Option<i32>,
    /// The last megabyte of each.
    pub stdout: String,
    pub stderr: String,
    pub refused: Vec<Refusal>,
    /// What it could not read as it is, from the worktree's top.
    pub masked: Vec<PathBuf>,
    /// What Jarvis has to say of the run.
    pub remarks: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct GuestBuilt {
    pub folder: PathBuf,
    pub kernel: String,
    /// The packages that were downloaded and unpacked for it.
    pub downloaded: Vec<String>,
}

impl View for GuestBuilt {}

impl View for Sandboxed {
    /// These are the codes of `timeout`, and of a shell whose command is interrupted or killed.
    fn exit_code(&self) -> u8 {
        match self.ending {
            Ending::Exited => self.exit_code.and_then(|code| code.try_into().ok()).unwrap_or(1),
            Ending::TimeLimit => 124,
            Ending::Cancelled => 130,
            Ending::OutputLimit | Ending::MemoryLimit => 137,
        }
    }
}

impl Command for RunInSandbox {
    const MANIFEST: Manifest = Manifest {
        risk: Risk::RunsCommands,
        cost: Cost::Network,
        cancellation: Cancellation::Graceful,
        ..shows("sandbox")
    };
    type View = Sandboxed;

    fn run(self, app: &App, dialogue: &dyn Dialogue, permit: Permit) -> Result<Sandboxed, AppError> {
        app.base.require_usable_folder()?;
        let settings = if app.has_base() { app.settings()? } else { Settings::default() };
        let (backend, scopes) = (confinement::backend(self.backend, &settings)?, app.load_scopes());
        let mut confinement =
            Confinement::at(app, &Library::new(&scopes), &scopes.locate(&app.world.folder), backend)?;
        let asked =
            self.timeout.as_deref().map(crate::time::duration).transpose()?.map(|time| time.unsigned_abs());
        let shorter = asked.filter(|time| *time <= confinement.limits.time);
        confinement.limits.time = shorter.unwrap_or(confinement.limits.time);

        let (stdout, stderr) = (Tail::new(MAX_KEPT_BYTES), Tail::new(MAX_KEPT_BYTES));
        let streams = dialogue.streams().unwrap_or_else(|| into_tails(&stdout, &stderr));
        let outcome = confinement.run(&permit, &self.command, streams, &|text| dialogue.progress(text))?;
        let remarks = [
            match outcome.ending {
                Ending::TimeLimit if shorter.is_some() => Some("it was ended by --timeout".into()),
                ending => confinement.cut_short(ending),
            },
            confinement.masking(&outcome.masked).filter(|_| outcome.code.is_some_and(|code| code != 0)),
            (backend == Backend::None).then(|| UNCONFINED.into()),
        ];
        Ok(Sandboxed {
            backend,
            confined: backend != Backend::None,
            ending: outcome.ending,
            exit_code: outcome.code,
            stdout: stdout.text(),
            stderr: stderr.text(),
            refused: outcome.refused,
            masked: outcome.masked,
            remarks: remarks.into_iter().flatten().chain(confinement.warnings).collect(),
        })
    }
}

impl Command for SandboxSetup {
    const MANIFEST: Manifest = Manifest {
        audience: Audience::PersonOnly,
        risk: Risk::RunsCommands,
        cost: Cost::Network,
        ..shows("sandbox setup")
    };
    type View = GuestBuilt;

    fn run(self, app: &App, dialogue: &dyn Dialogue, permit: Permit) -> Result<GuestBuilt, AppError> {
        app.base.require_usable_folder()?;
        let parts = Parts::find(
            &app.world.resolve(self.from.as_deref().unwrap_or(Path::new("/"))),
            &app.world.variables,
        )?;
        let (guest, lacking) = (Guest::in_state(&app.sandbox_state()), parts.lacking());
        if !lacking.is_empty() {
            let step = format!(
                "Download {} with apt-get, and unpack what is needed into {}. Nothing is installed.",
                lacking.join(", "),
                app.short(&guest.folder)
            );
            dialogue.confirm(&Proposal { steps: vec![step], diffs: Vec::new() })?;
        }
        let kernel = guest.build(parts, &|text| dialogue.progress(text))?;
        dialogue.progress("Starting the guest");
        let (started, has_kvm) = (Instant::now(), guest.choose_kvm(true)?);
        let is_late = || started.elapsed() >= KVM_TIME;
        if !has_kvm || Confinement::try_out(app, Backend::Microvm, &permit, Some(&is_late)).is_err() {
            dialogue.progress("KVM cannot be used here, so the processor is emulated, which is slow");
            guest.choose_kvm(false)?;
            Confinement::try_out(app, Backend::Microvm, &permit, None)?;
        }
        Ok(GuestBuilt {
            folder: guest.folder,
            kernel,
            downloaded: lacking.into_iter().map(String::from).collect(),
        })
    }
}

/// Starts the sandbox of the settings. Not having one is an error only for someone who has asked for it.
pub(super) fn examine(app: &App, permit: &Permit) -> Finding {
    let settings = Settings::load(&app.base).0;
    let backend = settings.sandbox.unwrap_or_else(Backend::usual);
    let health = if settings.sandbox.is_some() || settings.verify_in_sandbox {
        Health::Error
    } else {
        Health::Warning
    };
    let report = |health, code, message: String, cure: &str| finding("sandbox", health, code, message, cure);
    if backend == Backend::None {
        return report(
            Health::Warning,
            "unconfined",
            "commands run UNCONFINED".into(),
            "remove sandbox = \"none\" from the settings",
        );
    }
    match examine_by_probe(app, Subject::Sandbox(backend), permit) {
        Ok(()) => {
            report(Health::Ok, "sandbox", format!("{} ran a command, and kept it in", backend.name()), "")
        }
        Err((ProbeOutcome::Unavailable, message, cure)) => report(health, "no-sandbox", message, &cure),
        Err((_, message, cure)) => report(health, "broken-sandbox", message, &cure),
    }
}

fn backend_parser() -> impl TypedValueParser<Value = Backend> {
    PossibleValuesParser::new(Backend::ALL.map(Backend::name))
        .try_map(|name| Backend::from_name(&name).ok_or("no such back end"))
}
