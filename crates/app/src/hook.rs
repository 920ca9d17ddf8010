//! The hook's flow: judge a tool call, then deliver the rules that the agent has not seen.
//!
//! This runs before every tool call, so it starts no process and opens SQLite only for an approval.

mod budget;
mod checks;
mod delivery;
mod guard;
mod known;
mod memory;
mod recall;
mod roles;

use std::cell::LazyCell;
use std::path::{Path, PathBuf};

pub(crate) use checks::note_verified;
pub(crate) use delivery::startup_text;
use guard::Ruling;
use jarvis_agents::hook::{CONTEXT_BUDGET, Decision, Event, Payload, Reply, answer_unreadable};
use jarvis_knowledge::{Library, Location, Settings};
use jarvis_model::text::clip;
use jarvis_model::{Agent, Digest, Effects, Part, Problem};
use memory::Memory;
pub(crate) use recall::secret_problem;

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

/// Returns the folder that a call runs from. Afterwards, Claude Code reports the one that it ended in.
fn working_folder(app: &App, connection: &Connection, payload: &Payload) -> PathBuf {
    let moved =
        memory::may_move(connection, payload).filter(|_| matches!(payload.event, Event::AfterTool { .. }));
    let start = moved.and_then(|id| Memory::open(app, connection, payload).1.start_of(id).map(PathBuf::from));
    let reported = || payload.folder.as_deref().map(|folder| app.world.resolve(folder));
    start.or_else(reported).unwrap_or_else(|| app.world.folder.clone())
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
        let folder = working_folder(app, connection, payload);
        let effects = match &payload.event {
            Event::BeforeTool { call, .. } | Event::AfterTool { call, .. } => app.effects(call, &folder),
            _ => Effects::default(),
        };
        // The process is about to end, which frees these faster than dropping them would.
        let scopes = std::mem::ManuallyDrop::new(app.load_scopes());
        let touched = effects.accesses.iter().map(|access| scopes.locate_real(access.real.clone())).collect();
        let (library, here) = (Library::new(&scopes), scopes.locate(&folder));
        let call = Call { app, connection, payload, library, here, effects, touched };

        let reply = call.respond(bytes);
        call.tidy_up();
        reply
    }

    fn respond(&self, bytes: &[u8]) -> Reply {
        let (mut scratch, mut memory) = Memory::open(self.app, self.connection, self.payload);
        memory.note_origin(self);
        memory.note_start(self);
        let standpoint = Standpoint {
            here: &self.here,
            origin: &memory.known_origin(self),
            effects: &self.effects,
            touched: self.touched.as_slice().into(),
            agent: Some(self.connection.agent),
        };
        memory.named.follow(self, &standpoint);
        let roles = roles::Held::by(self, &standpoint, &memory.named);
        // After a call there is nothing to judge, and mostly nothing to send, so the policy is seldom read.
        let policy = LazyCell::new(|| {
            let mut gathered = standpoint.gather(self.app, &self.library);
            roles.confine(&standpoint, &mut gathered.rulebook);
            gathered
        });
        let mut ruling = Ruling::default();
        if let Event::BeforeTool { tool, call } = &self.payload.event {
            // Calls must not queue behind one that waits for a busy database, or their agent would give up on them.
            let unlocked = scratch.as_mut().is_some_and(|scratch| scratch.unlock(&memory).is_ok());
            ruling = self.judge(&policy, tool, call);
            scratch = scratch
                .filter(|_| unlocked)
                .and_then(|mut scratch| scratch.relock(&mut memory).ok().map(|()| scratch));
        }
        self.follow_call(&ruling, &mut memory);

        let mut reply = Reply { decision: ruling.decision, ..Reply::default() };
        let (mut problems, mut delivery) = (Vec::new(), None);
        let has = |part| self.connection.parts.contains(&part);
        let delivers = (has(Part::Rules) || has(Part::Memory)) && !roles.is_cold() && self.app.has_base();
        if delivers && memory.follow(self, bytes) && reply.decision.is_none() {
            let (settings, faults) = Settings::load(&self.app.base);
            problems.extend(faults.into_iter().chain(self.library.scopes.problems().iter().cloned()));
            reply.decision = self.send_back(&settings, &mut memory).map(Decision::Block);
            let is_private = |file: &Path| policy.rulebook.chain.policy.is_private(file);
            if has(Part::Rules) {
                // A write that is held back would have spent its approval for nothing.
                let may_hold = !ruling.spent_an_approval;
                delivery =
                    delivery::prepare(self, &settings, may_hold, &is_private, &mut memory, &mut problems);
            }
            if has(Part::Memory) {
                let room = recall::room_beside(delivery.as_ref().map_or(2, delivery::Delivery::least_bytes));
                let text = recall::prepare(self, &settings, room, &is_private, &mut memory, &mut problems);
                reply.context = Some(text).filter(|text| !text.is_empty());
            }
        }
        let warns_of_policy =
            self.starts_a_context() || matches!(self.payload.event, Event::BeforeTool { .. });
        let faults = if warns_of_policy { &policy.faults } else { &Faults::default() };
        problems.extend_from_slice(&faults.elsewhere);
        let warning = self.warning(&faults.in_chain, &problems, &mut memory);
        let remembered = scratch.as_mut().is_some_and(|scratch| scratch.save(&memory).is_ok());
        if !remembered && matches!(self.payload.event, Event::TurnEnd { .. }) {
            reply.decision = None;
        }
        reply.context.take_if(|_| !remembered && !self.starts_a_context());
        if let Some(delivery) = delivery {
            delivery.send(self, warning.as_deref(), remembered, &mut reply);
        }
        self.pass_messages(&mut reply);
        reply.warning =
            warning.filter(|_| remembered || self.starts_a_context() || !faults.in_chain.is_empty());
        if matches!(self.payload.event, Event::SessionStart { .. }) && self.app.keeps_state() {
            let warnings: Vec<_> = reply.warning.take().into_iter().chain(budget::warning(self)).collect();
            reply.warning = (!warnings.is_empty()).then(|| warnings.join("\n"));
        }
        reply
    }

    /// Tells the queue who calls it, and the agent what the queue has for it.
    fn pass_messages(&self, reply: &mut Reply) {
        let session = &self.payload.session;
        if let Event::BeforeTool { tool, call } = &self.payload.event
            && self.app.keeps_state()
        {
            crate::queueing::caller::note(
                self.app,
                self.connection.agent,
                session,
                tool,
                call,
                &self.effects,
            );
        }
        if self.payload.carries_context() && reply.decision.is_none() {
            let room = CONTEXT_BUDGET.saturating_sub(reply.context.as_ref().map_or(0, |text| text.len() + 2));
            if let Some(mail) = self.app.store.take_mail(session, room).ok().filter(|mail| !mail.is_empty()) {
                reply.context = Some(delivery::joined(mail, &reply.context.take().unwrap_or_default()));
            }
        }
    }

    /// Follows the turn, and returns what the agent must still do if the turn would end now.
    fn send_back(&self, settings: &Settings, memory: &mut Memory) -> Option<String> {
        let has = |part| self.connection.parts.contains(&part);
        let checks =
            (has(Part::Rules) && settings.send_back_for_checks).then(|| checks::follow(self, memory));
        let progress = has(Part::Memory).then(|| recall::ask_for_progress(self, settings, memory));
        let reason =
            delivery::joined(checks.flatten().unwrap_or_default(), &progress.flatten().unwrap_or_default());
        (!reason.is_empty() && !self.app.store.is_stopped(Some(&self.payload.session))).then_some(reason)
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
        let errors = others
            .iter()
            .filter(|problem| problem.is_error() && self.payload.carries_context())
            .map(Problem::to_string);
        let unheard = errors.filter(|error| memory.warned.insert(Digest::of([error]).short().into()));
        let new: Vec<_> = of_policy.iter().map(Problem::to_string).chain(unheard).collect();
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
