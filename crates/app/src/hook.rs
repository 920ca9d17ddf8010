//! The hook's flow: judge a tool call, then deliver the rules that the agent has not seen.
//!
//! This runs before every tool call, so it starts no process and never opens SQLite.

mod checks;
mod delivery;
mod memory;

use std::path::PathBuf;

pub(crate) use checks::note_verified;
pub(crate) use delivery::startup_text;
use jarvis_agents::hook::{Decision, Event, Payload, Reply, answer_unreadable};
use jarvis_gate::Refusal;
use jarvis_knowledge::{Library, Location, Settings};
use jarvis_model::text::clip;
use jarvis_model::{Action, Actor, Agent, Deed, Digest, Effects, Part, Problem, ToolCall};
use memory::Memory;

use crate::App;
use crate::rulebook::Rulebook;

/// The largest payload that is judged. A larger one is refused without being read.
pub const MAX_PAYLOAD_BYTES: usize = 64 << 20;
const MAX_WARNINGS: usize = 3;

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
        let scopes = app.load_scopes();
        let touched = effects.accesses.iter().map(|access| scopes.locate_real(access.real.clone())).collect();
        let (library, here) = (Library::new(&scopes), scopes.locate(&folder));
        let call = Call { app, connection, payload, library, here, effects, touched };

        let rulebook = Rulebook::load(app, &scopes, &call.here, &call.touched);
        let mut problems = rulebook.problems.clone();
        let mut reply = Reply { decision: call.judge(&rulebook), ..Reply::default() };
        if !app.has_base() {
            return reply;
        }
        let session = Digest::of([connection.agent.name(), &payload.session]);
        let (mut scratch, mut memory) = match app.store.scratch::<Memory>(&session) {
            Ok((scratch, memory)) => (Some(scratch), memory),
            Err(_) => (None, Memory::default()),
        };
        let mut delivery = None;
        if connection.parts.contains(&Part::Rules) && memory.follow(&call, bytes) && reply.decision.is_none()
        {
            let (settings, faults) = Settings::load(&app.base);
            problems.extend(faults.into_iter().chain(scopes.problems().iter().cloned()));
            if settings.send_back_for_checks {
                reply.decision = checks::follow(&call, &mut memory).map(Decision::Block);
            }
            delivery = delivery::prepare(&call, &settings, &rulebook, &mut memory, &mut problems);
        }
        let warning = call.warning(&problems, &mut memory);
        let remembered = scratch.as_mut().is_some_and(|scratch| scratch.save(&memory).is_ok());
        if !remembered && matches!(payload.event, Event::TurnEnd { .. }) {
            reply.decision = None;
        }
        if let Some(delivery) = delivery {
            delivery.send(&call, warning.as_deref(), remembered, &mut reply);
        }
        reply.warning = warning.filter(|_| remembered || call.starts_a_context());
        if payload.event == (Event::SessionStart { fresh: true }) {
            app.store.forget_old_scratch((app.world.clock)());
        }
        reply
    }

    fn starts_a_context(&self) -> bool {
        matches!(self.payload.event, Event::SessionStart { .. } | Event::SubagentStart)
    }

    /// Puts a tool call that is about to run before the gate.
    fn judge(&self, rulebook: &Rulebook) -> Option<Decision> {
        let Event::BeforeTool { tool, call } = &self.payload.event else { return None };
        if !self.connection.parts.contains(&Part::Guard) {
            return None;
        }
        let Payload { session, call: id, .. } = self.payload;
        let action = Action {
            actor: Actor::Hook { agent: self.connection.agent, session: session.clone(), call: id.clone() },
            deed: Deed::ToolCall { tool: tool.clone(), effects: self.effects.clone() },
            folder: self.here.path.clone(),
            project: self.here.project().map(String::from),
            summary: self.summary(call),
        };
        let Refusal { objection, asks } = *self.app.gate(rulebook).decide(action).err()?;
        let explained = format!(
            "({}): {}. Safe path: {}.",
            objection.rule,
            clip(objection.reason.trim_end_matches('.'), 2_000),
            objection.safe_path.trim_end_matches('.')
        );
        Some(match asks {
            true => Decision::Ask(format!("Jarvis needs the user's yes for this {explained}")),
            false => Decision::Block(format!("Jarvis blocked this {explained}")),
        })
    }

    /// Returns a shell call's line, or any other call's paths. What a call would write is never recorded.
    fn summary(&self, call: &ToolCall) -> String {
        if let ToolCall::Shell { command, .. } = call {
            return clip(command, 8_000).into();
        }
        let paths: Vec<&PathBuf> = self.effects.accesses.iter().take(10).map(|access| &access.path).collect();
        paths.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>().join(" ")
    }

    /// Returns a warning about the errors that this session has not been told of.
    fn warning(&self, problems: &[Problem], memory: &mut Memory) -> Option<String> {
        if !self.payload.carries_context() {
            return None;
        }
        let errors = problems.iter().filter(|problem| problem.is_error()).map(Problem::to_string);
        let new: Vec<_> =
            errors.filter(|error| memory.warned.insert(Digest::of([error]).short().into())).collect();
        let listed: Vec<_> = new.iter().take(MAX_WARNINGS).map(|error| clip(error, 250)).collect();
        let more = if new.len() > listed.len() {
            format!("; and {} more", new.len() - listed.len())
        } else {
            String::new()
        };
        (!new.is_empty())
            .then(|| format!("Jarvis warning: {}{more}. `jarvis lint` names the cure.", listed.join("; ")))
    }
}
