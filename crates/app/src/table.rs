//! The command table. Each command is declared once, and every front end is derived from that.

use std::path::Path;

use jarvis_gate::{Gate, Permit};
use jarvis_model::{Action, Audience, Cancellation, Concurrency, Cost, Deed, Manifest, Risk};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, schema_for};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::acting::{Errand, Footing};
use crate::{App, AppError, Dialogue, Reach, Sighting};

/// One command. The implementing type is its input: its fields and their comments give flags, help and schema.
pub trait Command: clap::Args + Serialize + DeserializeOwned + JsonSchema {
    const MANIFEST: Manifest;
    type View: View;

    fn run(self, app: &App, dialogue: &dyn Dialogue, permit: Permit) -> Result<Self::View, AppError>;

    /// Takes in what was piped to it. This comes before the lock, which a slow pipe must not hold.
    fn read_input(&mut self, _dialogue: &dyn Dialogue) -> Result<(), AppError> {
        Ok(())
    }

    /// Returns what it reaches outside Jarvis, and pins its input to that, so that it acts on what was judged.
    fn reach(&mut self, _app: &App) -> Result<Option<Reach>, AppError> {
        Ok(None)
    }

    /// Returns the base that this input itself names.
    fn base(&self) -> Option<&Path> {
        None
    }

    /// Returns whether this input changes nothing, so that it needs neither lock nor record.
    fn only_shows(&self) -> bool {
        Self::MANIFEST.risk == Risk::Shows
    }
}

/// A command's result. As JSON it is one object.
pub trait View: Serialize + JsonSchema {
    /// Returns whether the result is a finding, which a script must be able to tell from success.
    fn is_finding(&self) -> bool {
        false
    }

    fn exit_code(&self) -> u8 {
        self.is_finding().into()
    }

    /// Returns what a command of the body observed.
    fn sighting(&self) -> Sighting {
        Sighting::default()
    }

    /// Does what must wait until the result has reached its reader, and returns a warning if that fails.
    fn arrived(self) -> Option<String>
    where
        Self: Sized,
    {
        None
    }
}

/// Calls a macro with the type of every command, in the order of the help text.
#[macro_export]
macro_rules! with_commands {
    ($then:ident) => {
        $then![
            Status,
            Init,
            ModuleList,
            ModuleAdd,
            ModuleRemove,
            ModuleUpdate,
            Connect,
            Disconnect,
            Doctor,
            SyncBase,
            ProjectAdd,
            ProjectList,
            ProjectShow,
            ProjectMove,
            ProjectArchive,
            ProjectTrust,
            RuleAdd,
            RuleList,
            RuleShow,
            RuleOverride,
            RuleRemove,
            FileShow,
            FileWrite,
            FileHistory,
            Context,
            Lint,
            Verify,
            Budget,
            Import,
            Export,
            CostReport,
            Remember,
            Forget,
            Search,
            HandoffShow,
            HandoffWrite,
            ProgressShow,
            ProgressAdd,
            SkillList,
            SkillShow,
            SkillNew,
            SkillSync,
            RoleList,
            RoleShow,
            RoleSync,
            InboxAdd,
            InboxList,
            InboxShow,
            InboxAccept,
            InboxRemove,
            Explain,
            Approve,
            Reject,
            Stop,
            Resume,
            Log,
            Brief,
            RunInSandbox,
            SandboxSetup,
            TaskNew,
            TaskPlan,
            TaskRevise,
            TaskApprove,
            TaskRun,
            TaskRetry,
            TaskList,
            TaskShow,
            TaskDiff,
            TaskLogs,
            TaskLessons,
            TaskOpen,
            TaskCancel,
            TaskClean,
            WaveNew,
            WaveRevise,
            WaveApprove,
            WaveRun,
            WaveShow,
            WaveList,
            WaveNext,
            WaveCancel,
            Work,
            QueueRun,
            QueueSubmit,
            QueueWait,
            QueueList,
            QueueLogs,
            QueueCancel,
            QueueMachines,
            QueueWatch,
            ExperimentNew,
            ExperimentRun,
            ExperimentShow,
            Serve,
            Probe,
            Ask,
            Listen,
            Say,
            MissionNew,
            MissionList,
            MissionShow,
            MissionRun,
            MissionPause,
            MissionResume,
            MissionCancel,
            DiskFind,
            DiskRead,
            DiskWrite,
            DiskMove,
            DiskTrash,
            AppLaunch,
            AppOpen,
            WindowList,
            WindowFocus,
            WindowMove,
            WindowClose,
            WindowType,
            WindowScreenshot,
            BrowserOpen,
            BrowserRead,
            BrowserClick,
            BrowserFill,
            BrowserScreenshot,
            PrinterStatus,
            PrinterPrint,
            PrinterCancel,
            Statusline
        ]
    };
}

/// All that is declared about one command.
#[derive(Debug, Serialize)]
pub struct Declaration {
    #[serde(flatten)]
    pub manifest: Manifest,
    pub input: Schema,
    pub output: Schema,
}

macro_rules! manifests {
    ($($command:ident),*) => { &[$(<crate::commands::$command as Command>::MANIFEST),*] };
}

macro_rules! declare {
    ($($command:ident),*) => { vec![$(declaration::<crate::commands::$command>()),*] };
}

pub const MANIFESTS: &[Manifest] = with_commands!(manifests);

pub fn declarations() -> Vec<Declaration> {
    with_commands!(declare)
}

fn declaration<C: Command>() -> Declaration {
    let output = SchemaSettings::default().for_serialize().into_generator().into_root_schema_for::<C::View>();
    Declaration { manifest: C::MANIFEST, input: schema_for!(C), output }
}

/// Runs a command for a person: under its lock, and through the gate.
pub fn execute<C: Command>(command: C, app: &App, dialogue: &dyn Dialogue) -> Result<C::View, AppError> {
    admit_and_run(command, app, dialogue).map_err(|error| app.mending(error))
}

#[expect(clippy::disallowed_methods, reason = "this has the gate's permit")]
fn admit_and_run<C: Command>(
    mut command: C,
    app: &App,
    dialogue: &dyn Dialogue,
) -> Result<C::View, AppError> {
    command.read_input(dialogue)?;
    if let Some(reach) = command.reach(app)? {
        let errand = Errand::new(Footing::Asked);
        return errand
            .perform(command, &reach, app, [dialogue; 2], |view| view.sighting())
            .map(|(view, _)| view);
    }
    let changes_something = !command.only_shows() && app.has_base();
    let _lock = lock_for(&command, app)?;
    let project =
        changes_something.then(|| app.load_scopes().locate(&app.world.folder).project().map(String::from));
    let (project, line) = (project.flatten(), summary(&command));
    let action = Action {
        actor: app.actor,
        deed: Deed::Command { manifest: C::MANIFEST, only_shows: command.only_shows(), line: &line },
        folder: &app.world.folder,
        project: project.as_deref(),
        realm: project.as_deref().unwrap_or_default(),
    };
    let records =
        changes_something || (!command.only_shows() && app.base.state().exists() && app.keeps_state());
    let permit = Gate { records, ..app.gate() }.decide_own(&action)?;
    command.run(app, dialogue, permit)
}

pub(crate) fn lock_for<C: Command>(command: &C, app: &App) -> Result<Option<impl Drop + use<C>>, AppError> {
    let is_exclusive =
        C::MANIFEST.concurrency == Concurrency::Exclusive && !command.only_shows() && app.has_base();
    Ok(is_exclusive.then(|| app.base.lock()).transpose()?)
}

/// Returns a command's name with what it acts on. The rest of its input may be a personal scope's text.
pub(crate) fn summary<C: Command>(command: &C) -> String {
    let input = serde_json::to_value(command).unwrap_or_default();
    let subjects = ["target", "id", "key", "name", "session"].into_iter().filter_map(|key| {
        input[key].as_str().map(String::from).or(input[key].as_i64().map(|id| id.to_string()))
    });
    subjects.fold(format!("jarvis {}", C::MANIFEST.name), |line, subject| format!("{line} {subject}"))
}

/// Returns the manifest of a quick command that only shows.
pub(crate) const fn shows(name: &'static str) -> Manifest {
    Manifest {
        name,
        audience: Audience::Agents,
        person_only_options: &[],
        risk: Risk::Shows,
        showing_options: &[],
        while_stopped: false,
        cost: Cost::Instant,
        concurrency: Concurrency::Shared,
        cancellation: Cancellation::Immediate,
    }
}

/// Returns the manifest of a quick command that commits to the base.
pub(crate) const fn changes_base(name: &'static str) -> Manifest {
    Manifest { risk: Risk::ChangesBase, concurrency: Concurrency::Exclusive, ..shows(name) }
}
