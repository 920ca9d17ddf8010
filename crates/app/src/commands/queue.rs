//! `jarvis queue`.

mod jobs;
mod looking;
mod view;
mod watch;

use jarvis_model::{Cancellation, Cost, Manifest, Risk};
pub(super) use jobs::follow;
pub use jobs::{JobOptions, QueueCancel, QueueRun, QueueSubmit, QueueWait};
pub use looking::{MachineView, Machines, QueueList, QueueLogs, QueueMachines, Tickets};
pub use view::{Job, JobAction, TicketView};
pub use watch::{QueueWatch, Watched};

use crate::table::shows;

/// An interrupt ends the waiting, and never the job.
pub(super) const fn queues(name: &'static str) -> Manifest {
    Manifest {
        risk: Risk::RunsCommands,
        cost: Cost::Network,
        cancellation: Cancellation::Graceful,
        ..shows(name)
    }
}
