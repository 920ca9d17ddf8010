//! Every command: its input, its work and its view.

mod approve;
mod brief;
mod budget;
mod connect;
mod context;
mod cost;
mod doctor;
mod experiment;
mod explain;
mod export;
mod file;
mod handoff;
mod import;
mod inbox;
mod init;
mod lint;
mod log;
mod memory;
mod module;
mod note;
mod probe;
mod progress;
mod project;
mod queue;
mod role;
mod rule;
mod sandbox;
mod search;
mod serve;
mod skill;
mod status;
mod statusline;
mod stop;
mod sync;
mod task;
mod trust;
mod verify;
mod wave;
mod work;

pub use approve::{Approvals, Approve, Reject};
pub use brief::{Brief, BriefView};
pub use budget::*;
pub use connect::{Connect, Connected, Disconnect};
pub use context::{Context, ContextView, GuidanceView, RoutedRule};
pub(crate) use cost::prices_file;
pub use cost::*;
pub(crate) use doctor::examine_agents;
pub use doctor::{Diagnosis, Doctor, Finding, Health};
pub use experiment::*;
pub use explain::{EffectView, Explain, Explained, Segment};
pub use export::*;
pub use file::*;
pub use handoff::*;
pub use import::*;
pub use inbox::*;
pub use init::{Init, Initialised};
pub use lint::{Lint, Linted};
pub use log::{Entries, Log, Logged, Recurrences, Recurring, Stats};
pub(crate) use memory::replacing;
pub use module::{ModuleAdd, ModuleList, ModuleRemove, ModuleUpdate, Modules, ModulesChanged};
pub use note::*;
pub use probe::*;
pub use progress::*;
pub use project::{
    ProjectAdd, ProjectArchive, ProjectChanged, ProjectDetails, ProjectList, ProjectMove, ProjectShow,
    ProjectView, Projects,
};
pub use queue::*;
pub use role::{RoleList, RoleShow, RoleSync, RoleView, Roles, RolesSynced};
pub use rule::{
    Enforcement, RuleAdd, RuleChanged, RuleList, RuleOverride, RuleRemove, RuleShow, RuleView, Rules, Shown,
};
pub use sandbox::{GuestBuilt, RunInSandbox, SandboxSetup, Sandboxed};
pub use search::*;
pub use serve::{Serve, Served};
pub use skill::*;
pub use status::{Status, StatusView};
pub use statusline::*;
pub use stop::{Resume, Stop, Stopped};
pub use sync::{SyncBase, SyncView};
pub use task::*;
pub use trust::{ProjectTrust, Trusted};
pub use verify::{Verified, VerifiedRule, Verify};
pub use wave::*;
pub use work::{Work, Worked};
