//! The registry, which is computed from the command table and from what is set up.

use std::path::PathBuf;

use jarvis_agents::Level;
use jarvis_knowledge::Settings;
use jarvis_model::printer::Printer;
use jarvis_model::{Agent, Backend, Cancellation, Cost, Manifest, QueueMachine, Risk};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Adapter, State};
use crate::table::shows;
use crate::{App, MANIFESTS, fronts};

pub(crate) struct Entry {
    pub name: String,
    pub subject: Subject,
    manifest: Manifest,
    is_granted: bool,
}

pub(crate) enum Subject {
    Command(&'static str),
    Hooks(Agent),
    /// An agent at work on a task, with its own model.
    Agent(Agent),
    Sandbox(Backend),
    /// That of the project with this ID.
    Forge(String),
    Machine(QueueMachine),
    /// `speech`, `audio` or `listening`, as the user has them set up.
    Voice(&'static str),
    /// The assistant's.
    Model,
    Printer(Printer),
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Capability {
    pub name: String,
    pub state: State,
    /// When it was last probed.
    #[schemars(with = "Option<String>")]
    pub observed_at: Option<Timestamp>,
    /// The file of that probe.
    pub evidence: Option<PathBuf>,
    pub kind: CapabilityKind,
    /// Whether your settings, and the stop flag, let it act now.
    pub granted: bool,
    pub manifest: Manifest,
    /// What offers it: `cli`, `mcp`, `hud` or `assistant`.
    pub fronts: Vec<&'static str>,
    /// What its last probe went through.
    pub adapters: Vec<Adapter>,
    /// What that probe saw.
    pub observations: Vec<String>,
    /// Why it is not live.
    pub reason: Option<String>,
    /// Whether that probe spent money or made a download.
    #[serde(skip)]
    pub(crate) has_spent: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CapabilityKind {
    Command,
    Hooks,
    Agent,
    Sandbox,
    Forge,
    Machine,
    Model,
    Voice,
    Printer,
}

impl Entry {
    pub fn connection(subject: Subject, is_granted: bool) -> Self {
        let running = |kind, cost| Manifest {
            risk: Risk::RunsCommands,
            cost,
            cancellation: Cancellation::Graceful,
            ..shows(kind)
        };
        let (own, manifest) = match &subject {
            Subject::Command(name) => (*name, shows("command")),
            Subject::Hooks(agent) => {
                (agent.name(), Manifest { risk: Risk::Stops, while_stopped: true, ..shows("hooks") })
            }
            Subject::Agent(agent) => {
                (agent.name(), Manifest { risk: Risk::Delegates, ..running("agent", Cost::Network) })
            }
            Subject::Sandbox(backend) => (backend.name(), running("sandbox", Cost::Slow)),
            Subject::Forge(project) => {
                (project.as_str(), Manifest { risk: Risk::Syncs, ..running("forge", Cost::Network) })
            }
            Subject::Voice(part) => (*part, Manifest { while_stopped: true, ..running("voice", Cost::Slow) }),
            Subject::Model => {
                ("provider", Manifest { risk: Risk::Delegates, ..running("model", Cost::Network) })
            }
            Subject::Printer(printer) => {
                (printer.name.as_str(), Manifest { risk: Risk::Acts, ..running("printer", Cost::Network) })
            }
            Subject::Machine(machine) => (machine.name.as_str(), running("machine", Cost::Network)),
        };
        Self { name: format!("{}:{own}", manifest.name), subject, manifest, is_granted }
    }

    /// Returns whether these words are its name, or with `is_family` the start of it. Any separator will do.
    pub fn answers_to(&self, words: &str, is_family: bool) -> bool {
        let parts = |text: &str| {
            Vec::from_iter(
                text.to_lowercase()
                    .split([' ', ':', '-', '_', '.'])
                    .filter(|part| !part.is_empty())
                    .map(String::from),
            )
        };
        let (own, given) = (parts(&self.name), parts(words));
        own == given || (is_family && own.starts_with(&given))
    }

    fn kind(&self) -> CapabilityKind {
        match self.subject {
            Subject::Command(_) => CapabilityKind::Command,
            Subject::Hooks(_) => CapabilityKind::Hooks,
            Subject::Agent(_) => CapabilityKind::Agent,
            Subject::Sandbox(_) => CapabilityKind::Sandbox,
            Subject::Forge(_) => CapabilityKind::Forge,
            Subject::Machine(_) => CapabilityKind::Machine,
            Subject::Voice(_) => CapabilityKind::Voice,
            Subject::Model => CapabilityKind::Model,
            Subject::Printer(_) => CapabilityKind::Printer,
        }
    }
}

impl App<'_> {
    pub(crate) fn registry(&self) -> Vec<Entry> {
        let (settings, machine) = (Settings::load(&self.base).0, self.machine());
        let command = |manifest: &Manifest| Entry {
            name: manifest.name.into(),
            subject: Subject::Command(manifest.name),
            manifest: *manifest,
            is_granted: true,
        };
        let connections = self.connections(&machine);
        let is_hooked = |agent| {
            connections.connected_parts(agent, &Level::User).is_some()
                || connections.connected_projects().iter().any(|(own, _)| *own == agent)
        };
        let chosen = settings.sandbox.unwrap_or_else(Backend::usual);
        let backends = Backend::ALL.into_iter().filter(|backend| *backend != Backend::None);
        let mut entries: Vec<_> = MANIFESTS.iter().map(command).collect();
        entries.extend(Agent::ALL.map(|agent| Entry::connection(Subject::Hooks(agent), is_hooked(agent))));
        entries.extend(
            Agent::ALL
                .map(|agent| Entry::connection(Subject::Agent(agent), machine.program(agent).is_some())),
        );
        entries
            .extend(backends.map(|backend| Entry::connection(Subject::Sandbox(backend), backend == chosen)));
        entries.extend(
            self.declared_forges(&settings)
                .into_iter()
                .map(|(project, is_allowed)| Entry::connection(Subject::Forge(project), is_allowed)),
        );
        entries.extend(
            settings.queue.machines.into_iter().map(|own| Entry::connection(Subject::Machine(own), true)),
        );
        let of_voice =
            |part| Entry::connection(Subject::Voice(part), part != "listening" || !self.is_muted());
        entries.extend(["speech", "audio", "listening"].map(of_voice));
        entries.extend(settings.provider.map(|_| Entry::connection(Subject::Model, true)));
        entries
            .extend(settings.printers.into_iter().map(|own| Entry::connection(Subject::Printer(own), true)));
        entries
    }

    pub(crate) fn capability(&self, entry: &Entry) -> Capability {
        let (file, evidence) = self.dossier().latest(&entry.name).unzip();
        let (state, reason) =
            evidence.as_ref().map_or((State::NotProbed, None), |evidence| evidence.standing(self.now()));
        let is_gone = !entry.is_granted && matches!(entry.subject, Subject::Hooks(_) | Subject::Agent(_));
        let (state, reason) = match state {
            State::Live | State::Implemented if is_gone => {
                (State::Unavailable, Some("it has been taken away since its probe".into()))
            }
            _ => (state, reason),
        };
        let is_held =
            entry.manifest.risk != Risk::Shows && !entry.manifest.while_stopped && self.is_stopped();
        let (observed_at, has_spent) = (
            evidence.as_ref().map(|own| own.observed_at),
            evidence.as_ref().is_some_and(|own| own.has_spent),
        );
        let (adapters, observations) =
            evidence.map(|own| (own.adapters, own.observations)).unwrap_or_default();
        Capability {
            name: entry.name.clone(),
            state,
            observed_at,
            evidence: file,
            kind: entry.kind(),
            granted: entry.is_granted && !is_held,
            manifest: entry.manifest,
            fronts: if entry.kind() == CapabilityKind::Command {
                fronts::offering(&entry.name)
            } else {
                Vec::new()
            },
            adapters,
            observations,
            reason,
            has_spent,
        }
    }
}
