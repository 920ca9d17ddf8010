//! Every command: its input, its work and its view.

mod connect;
mod context;
mod doctor;
mod init;
mod lint;
mod log;
mod module;
mod project;
mod rule;
mod status;
mod sync;
mod trust;
mod verify;

pub use connect::{Connect, Connected, Disconnect};
pub use context::{Context, ContextView, GuidanceView, RoutedRule};
pub use doctor::{Diagnosis, Doctor, Finding, Health};
pub use init::{Init, Initialised};
pub use lint::{Lint, Linted};
pub use log::{Entries, Log};
pub use module::{ModuleAdd, ModuleList, ModuleRemove, ModuleUpdate, Modules, ModulesChanged};
pub use project::{
    ProjectAdd, ProjectArchive, ProjectChanged, ProjectDetails, ProjectList, ProjectMove, ProjectShow,
    ProjectView, Projects,
};
pub use rule::{RuleAdd, RuleChanged, RuleList, RuleOverride, RuleRemove, RuleShow, RuleView, Rules, Shown};
pub use status::{Status, StatusView};
pub use sync::{SyncBase, SyncView};
pub use trust::{ProjectTrust, Trusted};
pub use verify::{Verified, VerifiedRule, Verify};
