//! Tool call to effects to verdict. Internal: no stable interface.
//!
//! [`effects`] works out what a call would do and knows no rule. [`Policy`] judges those effects and knows
//! no shell. The crate looks at the disk, but changes nothing, runs nothing and knows no agent's dialect.

mod built_in;
mod call;
mod command_pattern;
mod disk;
mod file;
mod forge;
mod limits;
mod other_tool;
mod patch;
mod path_set;
mod policy;
mod programs;
mod recorder;
mod rules;
mod schema;
mod secrets;
mod settings;
mod shell;

pub use built_in::{BUILT_INS, BuiltIn};
pub use call::{Place, effects};
pub use file::PolicyFile;
pub use policy::{Judgement, Layer, Policy, Setting};
pub use secrets::is_credential;
