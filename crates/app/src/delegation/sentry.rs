//! The two doors of a task's agent: the hook before its file tools, and the tool that runs its commands.

use std::path::Path;
use std::time::Duration;

use jarvis_agents::hook::{CONTEXT_BUDGET, Decision, Event, Payload, Reply, answer_unreadable};
use jarvis_gate::{Bounds, Permit, Refusal, RefusalKind};
use jarvis_knowledge::Library;
use jarvis_model::text::{clip, dollars, grouped, one_line};
use jarvis_model::{Actor, Agent, Caller, Deed, Effects, ToolCall, ToolKind, redact};
use jarvis_tasks::prompt::spoken;
use jarvis_tasks::{Desk, End, Ending, Post, Purpose};
use jarvis_transcripts::{Prices, Spending};

use super::knowledge;
use super::precinct::{Errand, Precinct};
use crate::App;
use crate::hook::MAX_PAYLOAD_BYTES;

const RUN_TOOLS: [&str; 2] = ["mcp__jarvis__run", "mcp_jarvis_run"];
/// No agent moves a result of this size to a file of its own, which would lie outside the worktree.
const MAX_OUTPUT_BYTES: usize = 16_000;
const ENDING_TIME: Duration = Duration::from_secs(2);
const MAX_TOUCHED: usize = 20;
/// The share of a limit at which the agent is warned.
const WARNING_SHARE: f64 = 0.8;
/// With less time than this, an agent could not answer anyway.
const ANSWER_TIME: Duration = Duration::from_secs(30);

pub(super) struct Sentry<'a> {
    pub app: &'a App<'a>,
    pub desk: Desk,
    pub post: Post,
}

/// Returns the output of a task's hook. Whatever cannot be judged is blocked.
pub fn answer_hook(app: &App, agent: Agent, task: i64, bytes: &[u8]) -> String {
    let payload = match Payload::parse(agent, bytes) {
        Ok(payload) if bytes.len() <= MAX_PAYLOAD_BYTES => payload,
        _ => return answer_unreadable(agent, bytes, "Jarvis could not read this call."),
    };
    let reply = Sentry::on_duty(app, task).and_then(|sentry| sentry.follow(&payload));
    payload.render(&reply.unwrap_or_else(|decision| Reply { decision: Some(decision), ..Reply::default() }))
}

/// Runs a command of a task's agent, and returns what it is told. That is an error if the command did not run.
pub fn run_command(app: &App, task: i64, command: &str) -> Result<String, String> {
    let ran = Sentry::on_duty(app, task).and_then(|sentry| {
        // The worker is about to end the agent, which would answer this with one more paid call.
        sentry.run(command).inspect_err(|decision| {
            if matches!(decision, Decision::Halt(_)) {
                std::thread::sleep(ENDING_TIME);
            }
        })
    });
    ran.map_err(|(Decision::Block(reason) | Decision::Ask(reason) | Decision::Halt(reason))| reason)
}

impl<'a> Sentry<'a> {
    fn on_duty(app: &'a App, task: i64) -> Result<Self, Decision> {
        let desk = app.desk(task);
        match desk.post() {
            Ok(post) if desk.is_claimed() && desk.called_off().is_none() => Ok(Self { app, desk, post }),
            _ => Err(Decision::Halt("This attempt at the task is over. Do nothing more.".into())),
        }
    }

    pub fn spending(&self) -> Spending {
        let prices = Prices::load(&crate::commands::prices_file(self.app)).0;
        Spending::since(
            self.post.started_at,
            self.post.agent,
            &self.desk.transcript().unwrap_or_default(),
            &prices,
        )
    }

    /// Returns the limit that leaves no room for `more` further turns, if any.
    pub fn overrun(&self, more: u64) -> Option<Ending> {
        let (limits, Spending { calls, usd }) = (self.post.rules.limits, self.spending());
        let limit = if calls + more > limits.turns() {
            format!("it reached its limit of {} turns", limits.turns())
        } else if let Some((_, most)) = self.context().filter(|(used, most)| more > 0 && used >= most) {
            format!("it reached its limit of {} tokens of context", grouped(most))
        } else if self.post.usd_before + usd? >= limits.usd() {
            format!("it reached its cost limit of {}", dollars(limits.usd()))
        } else {
            return None;
        };
        Some(Ending::new(End::Limit, limit))
    }

    fn follow(&self, payload: &Payload) -> Result<Reply, Decision> {
        self.desk.check_in(payload.transcript.as_deref());
        let (Event::BeforeTool { tool, call } | Event::AfterTool { tool, call, .. }) = &payload.event else {
            return Ok(Reply::default());
        };
        let Some(kind) = payload.tool_kind().filter(|_| !RUN_TOOLS.contains(&tool.as_str())) else {
            return Ok(Reply::default());
        };
        let folder = payload.folder.as_deref().unwrap_or(&self.post.folder);
        // Gemini CLI has no ID for a call.
        let (scopes, mark) =
            (self.app.load_scopes(), payload.tool_use.clone().unwrap_or_else(|| format!("{call:?}")));
        let library = Library::new(&scopes);
        if matches!(payload.event, Event::AfterTool { .. }) {
            let _ = self.desk.mark_file_tool(&mark, false);
            return Ok(Reply {
                context: Some(self.news(&library, &self.app.effects(call, folder))),
                ..Reply::default()
            });
        }
        let busy = || {
            Decision::Block(
                "A command is still running. Wait for its result, and then try this again.".into(),
            )
        };
        let _held = self.desk.hold_files().ok().flatten().ok_or_else(busy)?;
        let effects = self.app.effects(call, folder);
        let _permit = self.admit(
            &library,
            Deed::ToolCall { tool, kind: Some(kind), call, effects: &effects },
            &effects,
        )?;
        self.desk
            .mark_file_tool(&mark, true)
            .map_err(|error| Decision::Block(format!("Jarvis could not judge this: {error}")))?;
        let paths = effects.accesses.iter().map(|access| {
            access.real.strip_prefix(&self.post.folder).unwrap_or(&access.real).to_string_lossy()
        });
        self.log(&format!("{tool} {}", Vec::from_iter(paths.take(MAX_TOUCHED)).join(" ")));
        Ok(Reply::default())
    }

    fn run(&self, command: &str) -> Result<String, Decision> {
        let fail = |cause: String| self.call_off(Ending::new(End::Failed, cause));
        let _held = self.desk.hold_for_command().map_err(|error| fail(error.to_string()))?;
        let scopes = self.app.load_scopes();
        let (library, call) =
            (Library::new(&scopes), ToolCall::Shell { command: command.into(), folder: None });
        let effects = self.app.effects(&call, &self.post.folder);
        self.log(&format!("$ {command}"));
        let deed = Deed::ToolCall {
            tool: Bounds::RUN_TOOL,
            kind: Some(ToolKind::Shell),
            call: &call,
            effects: &effects,
        };
        let permit = self.admit(&library, deed, &effects)?;

        let reserve = Some(self.post.rules.limits.time() / 10).filter(|reserve| *reserve >= ANSWER_TIME);
        let errand = Errand {
            command,
            folder: &self.post.folder,
            time: reserve.map(|reserve| self.time_left().saturating_sub(reserve).max(self.time_left() / 4)),
            keep: MAX_OUTPUT_BYTES,
            is_proof: false,
            ends_when: &|| !self.desk.is_claimed(),
        };
        let ran = self.precinct(&library).run(&permit, &errand).map_err(|error| fail(error.with_hint()))?;
        let last_line = ran.output.lines().next_back().filter(|_| ran.code != Some(0));
        self.log(
            &last_line
                .iter()
                .fold(format!("  {}", ran.end), |end, line| format!("{end}: {}", clip(&redact(line), 200))),
        );
        let parts = [ran.output, format!("[{}]", ran.end), self.news(&library, &effects)];
        Ok(parts.join("\n").trim_matches('\n').into())
    }

    fn admit(&self, library: &Library, deed: Deed, effects: &Effects) -> Result<Permit, Decision> {
        if let Some(ending) = self.overrun(1) {
            return Err(self.call_off(ending));
        }
        let session = self.post.session();
        let caller = Caller {
            agent: self.post.agent,
            session: &session,
            payload: None,
            tool_use: None,
            parent_tool_use: None,
            in_project: false,
        };
        let Refusal { objection, kind } =
            match self.precinct(library).decide(Actor::Hook(caller), deed, effects, &self.post.folder) {
                Ok(permit) => return Ok(permit),
                Err(refusal) => *refusal,
            };
        let why = format!("({}): {}", objection.rule, clip(&one_line(&redact(&objection.reason)), 500));
        Err(match kind {
            RefusalKind::Deny => {
                self.log(&format!("  denied {why}"));
                Decision::Block(format!("Jarvis blocked this {why}. Safe path: {}.", objection.safe_path))
            }
            RefusalKind::Stopped => self.call_off(Ending::new(End::Stopped, objection.reason)),
            RefusalKind::Ask(id) => {
                let text = format!("a call needs the user's yes {why}; with that, the same call passes once");
                self.call_off(Ending { end: End::Asked, text, approval: id.map(|id| id.to_string()) })
            }
        })
    }

    /// Returns the warnings that are due, and the rules for these paths that the agent has not been told.
    fn news(&self, library: &Library, effects: &Effects) -> String {
        let mut pieces = Vec::from_iter(self.warning());
        for access in effects.accesses.iter().take(MAX_TOUCHED) {
            let twin =
                self.post.places.iter().find_map(|place| {
                    Some((&place.checkout, access.real.strip_prefix(&place.worktree).ok()?))
                });
            let Some((checkout, inner)) = twin.filter(|(_, inner)| *inner != Path::new("")) else { continue };
            let path = checkout.join(inner);
            let topics = library.chain(&library.scopes.locate_real(path.clone())).topics();
            let topics = topics
                .iter()
                .filter(|topic| effects.runs.iter().any(|run| topic.is_run(run)))
                .map(|topic| topic.name().into());
            for piece in knowledge::on_touch(
                self.app,
                library,
                checkout,
                &path,
                self.post.agent,
                &Vec::from_iter(topics),
            ) {
                // What does not fit is told with a later call.
                let used: usize = pieces.iter().map(String::len).sum();
                if (used == 0 || used + piece.len() < CONTEXT_BUDGET - 500) && self.desk.is_news(&piece) {
                    pieces.push(format!("Jarvis: this holds for {}.\n{piece}", inner.display()));
                }
            }
        }
        knowledge::within(&pieces.join("\n\n"), CONTEXT_BUDGET - 100)
    }

    fn warning(&self) -> Option<String> {
        let (limits, Spending { calls, usd }) = (self.post.rules.limits, self.spending());
        let (time, usd) = (self.time_left(), self.post.usd_before + usd.unwrap_or_default());
        let left = if time.as_secs_f64() <= limits.time().as_secs_f64() * (1.0 - WARNING_SHARE) {
            spoken(time.as_secs())
        } else if (calls + 1) as f64 >= limits.turns() as f64 * WARNING_SHARE {
            format!("{} turns", limits.turns().saturating_sub(calls))
        } else if let Some((used, most)) =
            self.context().filter(|(used, most)| *used as f64 >= *most as f64 * WARNING_SHARE)
        {
            format!("{} tokens of context", grouped(most.saturating_sub(used)))
        } else if usd >= limits.usd() * WARNING_SHARE {
            dollars((limits.usd() - usd).max(0.0))
        } else {
            return None;
        };
        Some(format!("Jarvis: only {left} left. Finish now, and give your answer for what is done."))
    }

    /// Returns the size of the agent's context and its limit, if it has one.
    fn context(&self) -> Option<(u64, u64)> {
        let most = self.post.rules.limits.max_context_tokens?;
        Some((jarvis_transcripts::latest_context(self.post.agent, &self.desk.transcript()?)?, most))
    }

    fn time_left(&self) -> Duration {
        let used = self.app.now().duration_since(self.post.started_at).try_into().unwrap_or_default();
        self.post.rules.limits.time().saturating_sub(used)
    }

    fn precinct<'p, 's>(&'p self, library: &'p Library<'s>) -> Precinct<'p, 's> {
        let Post { folder, rules, purpose, .. } = &self.post;
        let is_review = *purpose == Purpose::Review;
        let bounds = Bounds {
            folder: folder.clone(),
            may_write: *purpose == Purpose::Work,
            web: rules.web == Some(true) && !is_review,
            servers: if *purpose == Purpose::Work { rules.mcp_servers.clone() } else { Vec::new() },
            ..Bounds::default()
        };
        Precinct {
            app: self.app,
            library,
            places: &self.post.places,
            backend: self.post.backend,
            bounds,
            role: self.post.role.as_ref(),
        }
    }

    fn call_off(&self, ending: Ending) -> Decision {
        self.desk.call_off(&ending);
        Decision::Halt(format!("This attempt at the task is over: {}.", ending.text))
    }

    fn log(&self, text: &str) {
        self.desk.log(self.app.now(), text);
    }
}
