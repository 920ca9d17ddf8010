//! Proof of capabilities: the registry, the probes that try each in a scratch world, and the evidence that they leave.

mod assistant;
mod body;
mod connections;
mod delegated;
mod evidence;
mod lab;
mod registry;
mod script;
mod scripts;
mod served;
mod voice;

pub use evidence::{Adapter, Certification, Evidence, ProbeOutcome, Realness, State};
use jarvis_gate::Permit;
pub(crate) use lab::Depth;
use lab::{Lab, Shortfall};
pub use registry::{Capability, CapabilityKind};
pub(crate) use registry::{Entry, Subject};

use crate::{App, AppError};

/// What stands between the cause and the cure in a probe's reason.
pub(crate) const CURE_MARK: &str = "; the cure: ";

impl App<'_> {
    /// Probes one capability from scratch. Nothing is stored. Only a world that cannot be made is an error.
    pub(crate) fn prove(&self, entry: &Entry, depth: Depth, permit: &Permit) -> Result<Evidence, AppError> {
        let lab = Lab::new(self, depth, permit)?;
        let proof = match &entry.subject {
            Subject::Command(name) => match scripts::of(name) {
                Some(steps) => script::play(&lab, steps),
                None => Err(Shortfall::Skipped("it has no probe".into())),
            },
            Subject::Hooks(agent) => connections::hooks(&lab, *agent),
            Subject::Agent(agent) => connections::agent(&lab, *agent),
            Subject::Sandbox(backend) => connections::sandbox(&lab, *backend),
            Subject::Forge(project) => connections::forge(&lab, project),
            Subject::Voice(part) => voice::own(&lab, part),
            Subject::Model => assistant::qualify_model(&lab),
            Subject::Printer(printer) => body::printer(&lab, printer),
            Subject::Machine(machine) => connections::machine(&lab, machine),
        };
        delegated::declare_stand_ins(&lab);
        Ok(lab.conclude(&entry.name, proof))
    }
}
