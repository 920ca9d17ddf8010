//! Tool call to effects to verdict. Internal: no stable interface.
//!
//! [`effects`] works out what a call would do and knows no rule. [`Policy`] judges those effects and knows
//! no shell. The crate looks at the disk, but changes nothing, runs nothing and knows no agent's dialect.

mod call;
mod disk;
mod file;
mod limits;
mod other_tool;
mod patch;
mod path_set;
mod policy;
mod programs;
mod recorder;
mod shell;

pub use call::{Place, effects};
pub use file::PolicyFile;
pub use policy::Policy;
