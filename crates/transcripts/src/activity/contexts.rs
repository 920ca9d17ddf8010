//! Following each context from call to call, to learn which tool results each call carried.

use std::ops::Range;

use foldhash::{HashMap, HashMapExt, HashSet};
use jarvis_model::Agent;

use super::{Call, Transcript};
use crate::facts::{Event, Key, Name, Place, Purpose, Use};

/// One main chain, or one sub-agent.
#[derive(Default)]
pub(crate) struct Context {
    /// Only its own calls, and none that it copied.
    pub steps: Vec<Step>,
    pub stays: Vec<Stay>,
    /// The files that it changed, each with how many steps there were by then.
    pub edits: Vec<(Name, u32)>,
    /// It began with the history of another.
    pub is_resumed: bool,
    pub is_warm_up: bool,
    pub has_prompt: bool,
    pub compactions: usize,
}

pub(crate) struct Step {
    pub call: u32,
    /// The call before it, which may be a copied one. There is none after a compaction.
    pub previous: Option<u32>,
    pub follows_prompt: bool,
    /// Stands for all that the call asked its tools, sleeps aside.
    pub signature: Option<u32>,
    pub sleeps: bool,
    pub edits: bool,
}

/// The steps of one context that carried one result.
pub(crate) struct Stay {
    pub result: u32,
    pub steps: Range<u32>,
}

pub(crate) struct ToolResult {
    pub tool: Name,
    pub subject: Name,
    pub purpose: Purpose,
    pub tokens: u32,
    /// The call that asked for it.
    pub call: Option<u32>,
    /// The last context that took it in, so that a repeated line adds nothing.
    context: u32,
}

/// A context that is being followed.
#[derive(Default)]
struct Thread {
    context: Context,
    /// The stays that have not ended, by their place in the context's.
    open: Vec<usize>,
    /// For each line that a prompt followed: that prompt, and how many stays there were.
    branches: HashMap<Key, (Key, usize)>,
    latest: Option<u32>,
    was_compacted: bool,
    was_prompted: bool,
}

/// The state of the replay within one transcript.
#[derive(Default)]
struct Weave {
    threads: Vec<Thread>,
    by_owner: HashMap<(Name, Option<Name>), usize>,
    by_line: HashMap<Key, usize>,
    first_prompts: HashSet<Key>,
    latest_main: Option<usize>,
    requests: HashMap<Key, Use>,
}

pub(super) fn follow(
    transcripts: Vec<Transcript>,
    calls: &[Call],
    told: &[u32],
) -> (Vec<Context>, Vec<ToolResult>) {
    let events = transcripts.iter().flat_map(|transcript| &transcript.events);
    let most = events.filter(|event| matches!(event, Event::Result { .. })).count();
    let (mut contexts, mut results, mut known) =
        (Vec::new(), Vec::with_capacity(most), HashMap::with_capacity(most));
    let mut told = told.iter().copied();
    for (number, transcript) in (0..).zip(transcripts) {
        let (mut weave, mut place, mut current) = (Weave::default(), transcript.place, None);
        for (at, event) in (0..).zip(&transcript.events) {
            if let Event::Place(next) = event {
                (place, current) = (transcript.locate(*next, place), None);
                continue;
            }
            let index = weave.choose(&transcript, place, event, current);
            let (thread, id) = (&mut weave.threads[index], (contexts.len() + index) as u32);
            current = Some(index);
            match *event {
                Event::Prompt { line, parent, is_warm_up } => thread.prompt(line, parent, is_warm_up),
                Event::Call(_) => {
                    if let Some(call) = told.next().filter(|call| !calls[*call as usize].facts.is_advisor) {
                        thread.call(call, calls[call as usize].owner == (number, at));
                    }
                }
                Event::Inherited => thread.context.is_resumed |= thread.context.steps.is_empty(),
                Event::Use(request) => {
                    if weave.requests.insert(request.key, request).is_none() {
                        thread.ask(request);
                    }
                }
                Event::Result { key, tokens } => {
                    let key = if key.is_absent() { transcript.key.with(at.into()) } else { key };
                    let result = *known.entry(key).or_insert_with(|| {
                        let Use { tool, subject, purpose, .. } =
                            weave.requests.remove(&key).unwrap_or_default();
                        let call = thread.latest;
                        results.push(ToolResult { tool, subject, purpose, tokens, call, context: u32::MAX });
                        results.len() as u32 - 1
                    });
                    if std::mem::replace(&mut results[result as usize].context, id) != id {
                        thread.take_in(result);
                    }
                }
                Event::Compaction => thread.compact(),
                Event::Place(_)
                | Event::Link { .. }
                | Event::Session { .. }
                | Event::Turn { .. }
                | Event::Count(_) => {}
            }
        }
        contexts.extend(weave.threads.into_iter().map(|mut thread| {
            thread.end_stays_from(0);
            thread.context
        }));
    }
    contexts.retain(|context| !context.steps.is_empty());
    (contexts, results)
}

impl Weave {
    /// Returns the thread that an event belongs to. `current` is the previous event's, if its place was the same.
    fn choose(
        &mut self,
        transcript: &Transcript,
        place: Place,
        event: &Event,
        current: Option<usize>,
    ) -> usize {
        let owner = (place.session, place.is_subagent.then_some(place.subagent));
        let usual = current.or_else(|| self.by_owner.get(&owner).copied());
        let found = match *event {
            Event::Link { parent, line } if !transcript.place.is_subagent && !line.is_absent() => {
                self.by_line.get(&parent).copied().or(usual.filter(|_| !parent.is_absent()))
            }
            _ if place.is_subagent || transcript.agent != Agent::Claude => usual,
            // A first prompt that comes again starts a copy of the session.
            Event::Prompt { line, parent, .. } if parent.is_absent() => {
                usual.filter(|_| line.is_absent() || !self.first_prompts.contains(&line))
            }
            // A resumed session goes on under a new ID.
            _ => usual.or(self.latest_main),
        };
        let index = found.unwrap_or_else(|| {
            self.threads.push(Thread::default());
            self.threads.len() - 1
        });
        if current != Some(index) {
            self.by_owner.insert(owner, index);
            self.latest_main = if place.is_subagent { self.latest_main } else { Some(index) };
        }
        match *event {
            Event::Link { line, .. } => drop(self.by_line.insert(line, index)),
            Event::Prompt { line, parent, .. } if parent.is_absent() => drop(self.first_prompts.insert(line)),
            _ => {}
        }
        index
    }
}

impl Thread {
    fn prompt(&mut self, line: Key, parent: Key, is_warm_up: bool) {
        self.context.is_warm_up |= is_warm_up && !self.context.has_prompt;
        (self.context.has_prompt, self.was_prompted) = (true, true);
        // A rewind makes a second prompt after the same line, and drops all that followed the first.
        if !parent.is_absent() {
            let (first, stays) = *self.branches.entry(parent).or_insert((line, self.context.stays.len()));
            if first != line {
                self.end_stays_from(stays);
                self.branches.insert(parent, (line, stays));
            }
        }
    }

    fn call(&mut self, call: u32, is_own: bool) {
        if is_own {
            self.context.steps.push(Step {
                call,
                previous: self.latest.filter(|_| !self.was_compacted),
                follows_prompt: self.was_prompted,
                signature: None,
                sleeps: false,
                edits: false,
            });
            self.latest = Some(call);
        } else if self.context.steps.is_empty() {
            (self.context.is_resumed, self.latest) = (true, Some(call));
        } else {
            return;
        }
        (self.was_prompted, self.was_compacted) = (false, false);
    }

    fn ask(&mut self, request: Use) {
        let steps = self.context.steps.len() as u32;
        let Some(step) = self.context.steps.last_mut() else { return };
        match request.purpose {
            Purpose::Sleep => step.sleeps = true,
            Purpose::Edit => {
                step.edits = true;
                self.context.edits.push((request.subject, steps));
            }
            Purpose::Read | Purpose::Run | Purpose::Other => {
                step.signature = Some(step.signature.unwrap_or(0).wrapping_add(request.signature));
            }
        }
    }

    fn take_in(&mut self, result: u32) {
        let next = self.context.steps.len() as u32;
        self.open.push(self.context.stays.len());
        self.context.stays.push(Stay { result, steps: next..next });
    }

    fn compact(&mut self) {
        self.end_stays_from(0);
        self.branches.clear();
        match self.context.steps.is_empty() {
            true => self.context.is_resumed = true,
            // The boundary and the summary after it are one compaction.
            false => self.context.compactions += usize::from(!self.was_compacted),
        }
        self.was_compacted = true;
    }

    fn end_stays_from(&mut self, first: usize) {
        for stay in self.open.drain(self.open.partition_point(|stay| *stay < first)..) {
            self.context.stays[stay].steps.end = self.context.steps.len() as u32;
        }
    }
}
