//! The hook's flow: judge a tool call, then deliver the rules that the agent has not seen.
//!
//! This runs before every tool call, so it starts no process and opens SQLite only for an approval.

mod checks;
mod delivery;
mod guard;
mod memory;
mod roles;

pub(crate) use checks::note_verified;
pub(crate) use delivery::startup_text;
use guard::Ruling;
use jarvis_agents::hook::{Decision, Event, Payload, Reply, answer_unreadable};
use jarvis_gate::Rulebook;
use jarvis_knowledge::{Library, Location, Settings};
use jarvis_model::text::clip;
use jarvis_model::{Agent, Digest, Effects, Part, Problem};
use jarvis_store::Scratch;
use memory::Memory;

use crate::App;
use crate::rulebook::{Faults, Standpoint};

/// The largest payload that is judged. A larger one is refused without being read.
pub const MAX_PAYLOAD_BYTES: usize = 64 << 20;
const MAX_WARNINGS: usize = 3;
/// The spool goes into the ledger past this size when a turn begins or ends, and past the next after any call.
const SPOOL_BYTES_AT_REST: u64 = 512 << 10;
const MAX_SPOOL_BYTES: u64 = 8 << 20;

/// How a hook was connected.
#[derive(Clone, Debug)]
pub struct Connection {
    pub agent: Agent,
    pub parts: Vec<Part>,
    /// Whether it is in a project's settings. One in the user's settings may then get the same event.
    pub in_project: bool,
}

/// Returns the hook's output for one payload.
pub fn answer(app: &App, connection: &Connection, bytes: &[u8]) -> String {
    if bytes.len() > MAX_PAYLOAD_BYTES {
        return connection.give_up(bytes, &format!("the call is larger than {} MB", MAX_PAYLOAD_BYTES >> 20));
    }
    match Payload::parse(connection.agent, bytes) {
        Ok(payload) if payload.event == Event::Other => String::new(),
        Ok(payload) => payload.render(&Call::reply(app, connection, &payload, bytes)),
        Err(error) => connection.give_up(bytes, &error.to_string()),
    }
}

impl Connection {
    /// Returns the output for a payload that could not be judged. Only the guard has a reason to block it.
    pub fn give_up(&self, bytes: &[u8], cause: &str) -> String {
        if !self.parts.contains(&Part::Guard) {
            return String::new();
        }
        let reason = format!(
            "Jarvis could not judge this: {}. If it happens again, ask the user to run `jarvis doctor`, or \
             `jarvis disconnect` to work without Jarvis.",
            clip(cause, 500)
        );
        answer_unreadable(self.agent, bytes, &reason)
    }
}

/// One hook call.
struct Call<'a> {
    app: &'a App<'a>,
    connection: &'a Connection,
    payload: &'a Payload,
    library: Library<'a>,
    /// The agent's working folder.
    here: Location<'a>,
    effects: Effects,
    /// Where each of the effects' accesses lies.
    touched: Vec<Location<'a>>,
}

impl Call<'_> {
    fn reply(app: &App, connection: &Connection, payload: &Payload, bytes: &[u8]) -> Reply {
        let folder = payload
            .folder
            .as_deref()
            .map_or_else(|| app.world.folder.clone(), |folder| app.world.resolve(folder));
        let effects = match &payload.event {
            Event::BeforeTool { call, .. } | Event::AfterTool { call, .. } => app.effects(call, &folder),
            _ => Effects::default(),
        };
        // The process is about to end, which frees these faster than dropping them would.
        let scopes = std::mem::ManuallyDrop::new(app.load_scopes());
        let touched = effects.accesses.iter().map(|access| scopes.locate_real(access.real.clone())).collect();
        let (library, here) = (Library::new(&scopes), scopes.locate(&folder));
        let call = Call { app, connection, payload, library, here, effects, touched };

        let (rulebook, faults, is_cold) = call.gather();
        let ruling = call.judge(&rulebook);
        let reply = call.respond(bytes, &rulebook, faults, ruling, is_cold);
        call.tidy_up();
        reply
    }

    /// Locks the session's record. Where none can be kept, the session starts afresh on every call.
    fn memory(&self) -> (Option<Scratch>, Memory) {
        let session = Digest::of([self.connection.agent.name(), &self.payload.session]);
        match self.app.keeps_state().then(|| self.app.store.scratch(&session)) {
            Some(Ok((scratch, memory))) => (Some(scratch), memory),
            Some(Err(_)) | None => (None, Memory::default()),
        }
    }

    /// Returns what the call is judged by, the policy's faults, and whether its role is cold.
    ///
    /// The session's lock ends here, or calls would queue for a busy database until their agent gave up on them.
    fn gather(&self) -> (Rulebook, Faults, bool) {
        let (scratch, mut memory) = self.memory();
        memory.note_origin(self);
        let standpoint = Standpoint {
            here: &self.here,
            origin: &memory.known_origin(self),
            effects: &self.effects,
            touched: self.touched.as_slice().into(),
            agent: Some(self.connection.agent),
        };
        memory.named.follow(self, &standpoint);
        let _ = scratch.map(|mut scratch| scratch.save(&memory));
        let (mut rulebook, faults) = standpoint.rulebook(self.app, &self.library);
        let is_cold = roles::confine(self, &standpoint, &memory.named, &mut rulebook);
        (rulebook, faults, is_cold)
    }

    fn respond(
        &self,
        bytes: &[u8],
        rulebook: &Rulebook,
        faults: Faults,
        ruling: Ruling,
        is_cold: bool,
    ) -> Reply {
        let (mut scratch, mut memory) = self.memory();
        memory.note_origin(self);
        self.follow_call(&ruling, &mut memory);
        let mut reply = Reply { decision: ruling.decision, ..Reply::default() };
        let mut problems = faults.elsewhere;
        let mut delivery = None;
        let delivers = self.connection.parts.contains(&Part::Rules) && !is_cold && self.app.has_base();
        if delivers && memory.follow(self, bytes) && reply.decision.is_none() {
            let (settings, faults) = Settings::load(&self.app.base);
            problems.extend(faults.into_iter().chain(self.library.scopes.problems().iter().cloned()));
            if settings.send_back_for_checks {
                let is_running = |_: &String| !self.app.store.is_stopped(Some(&self.payload.session));
                reply.decision = checks::follow(self, &mut memory).filter(is_running).map(Decision::Block);
            }
            // A write that is held back would have spent its approval for nothing.
            delivery = delivery::prepare(
                self,
                &settings,
                !ruling.spent_an_approval,
                rulebook,
                &mut memory,
                &mut problems,
            );
        }
        let warning = self.warning(&faults.in_chain, &problems, &mut memory);
        let remembered = scratch.as_mut().is_some_and(|scratch| scratch.save(&memory).is_ok());
        if !remembered && matches!(self.payload.event, Event::TurnEnd { .. }) {
            reply.decision = None;
        }
        if let Some(delivery) = delivery {
            delivery.send(self, warning.as_deref(), remembered, &mut reply);
        }
        reply.warning =
            warning.filter(|_| remembered || self.starts_a_context() || !faults.in_chain.is_empty());
        reply
    }

    /// Keeps the state bounded, if it can at a moment when no tool call waits.
    fn tidy_up(&self) {
        let limit = match self.payload.event {
            Event::BeforeTool { .. } => return,
            Event::AfterTool { .. } => MAX_SPOOL_BYTES,
            _ => SPOOL_BYTES_AT_REST,
        };
        if self.payload.event == (Event::SessionStart { fresh: true }) {
            self.app.store.forget_old_scratch((self.app.world.clock)());
        }
        if self.app.store.spool_bytes() > limit {
            let _ = self.app.store.drain_spool(self.app.now(), false);
        }
    }

    fn starts_a_context(&self) -> bool {
        matches!(self.payload.event, Event::SessionStart { .. } | Event::SubagentStart)
    }

    /// Returns a warning about the errors that this session has not been told of.
    ///
    /// Those of its own policy are repeated before every call, since an edit that the user relies on is not in force.
    fn warning(&self, of_policy: &[Problem], others: &[Problem], memory: &mut Memory) -> Option<String> {
        let repeats = self.starts_a_context() || matches!(self.payload.event, Event::BeforeTool { .. });
        let errors = others
            .iter()
            .filter(|problem| problem.is_error() && self.payload.carries_context())
            .map(Problem::to_string);
        let unheard = errors.filter(|error| memory.warned.insert(Digest::of([error]).short().into()));
        let new: Vec<_> =
            of_policy.iter().filter(|_| repeats).map(Problem::to_string).chain(unheard).collect();
        let listed: Vec<_> = new.iter().take(MAX_WARNINGS).map(|error| clip(error, 400)).collect();
        let more = if new.len() > listed.len() {
            format!("; and {} more", new.len() - listed.len())
        } else {
            String::new()
        };
        (!new.is_empty())
            .then(|| format!("Jarvis warning: {}{more}. `jarvis lint` names the cure.", listed.join("; ")))
    }
}
