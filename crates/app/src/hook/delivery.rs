//! Choosing what one context has not yet been sent, and how it reaches the model.

use std::collections::HashSet;
use std::path::Path;
use std::rc::Rc;

use jarvis_agents::hook::{CONTEXT_BUDGET, Decision, Event, Reply};
use jarvis_knowledge::{Chain, Document, Item, Library, Location, Origin, Scope, Settings, Topic, Why};
use jarvis_model::{Agent, Digest, Problem};

use super::known::Known;
use super::memory::{Context, Memory};
use super::{Call, recall};
use crate::App;
use crate::message::{Detail, Message};

/// A call that only reads across more projects than this is a survey, not work on any of them.
pub(super) const MAX_PROJECTS_READ: usize = 3;
/// Of a call that touches more places, only these are checked for text that the agent has by itself.
const MAX_PLACES_LOOKED_AT: usize = 16;
const MAX_SIGNATURES: usize = 64;
const GAP: &str = "\n\n";
const HELD: &str = "Jarvis held this write back once, because you had not seen the rules for this place. Nothing was \
                    changed. Read them, then make the write again, altered if they call for it.";

/// Text that is ready to be sent.
pub(super) struct Delivery {
    message: Message,
    jarvis: String,
    /// Whether the call writes where the agent has not seen the rules.
    unprepared_write: bool,
    holds_writes: bool,
    introduces: bool,
}

/// Returns what a context that starts at `here` is sent, less what `agent` loads by itself.
pub(crate) fn startup_text<'a>(
    app: &App,
    library: &Library<'a>,
    here: &Location<'a>,
    settings: &Settings,
    agent: Option<Agent>,
) -> String {
    let (chain, jarvis) = (library.chain(here), app.invocation());
    let mut message = Message::default();
    let mut known = Known::new(&app.world.home);
    agent.into_iter().for_each(|agent| known.load(app.machine().at_start(agent, &here.path)));
    message.introduce(&chain, settings, &jarvis, |document| known.indexes(document));
    for item in &chain.select(here, &[]).items {
        if let Some(text) = known.news(item, here) {
            known.learn(&text);
            message.add(item, &text, Detail::Brief);
        }
    }
    let recalled =
        recall::startup_text(app, library, here, settings, agent, recall::room_beside(message.least_bytes()));
    joined(message.render(CONTEXT_BUDGET - recalled.len() - GAP.len(), &jarvis), &recalled)
}

pub(super) fn joined(first: String, second: &str) -> String {
    if first.is_empty() || second.is_empty() { first + second } else { first + GAP + second }
}

/// Returns what this call brings that its context lacks, and marks it as sent.
pub(super) fn prepare(
    call: &Call,
    settings: &Settings,
    may_hold: bool,
    is_private: &dyn Fn(&Path) -> bool,
    memory: &mut Memory,
    problems: &mut Vec<Problem>,
) -> Option<Delivery> {
    let may_hold =
        may_hold && settings.hold_first_write && matches!(call.payload.event, Event::BeforeTool { .. });
    if !call.payload.carries_context() && !may_hold {
        return None;
    }
    let scopes = call.library.scopes;
    let origin = memory.origin(call);
    let home = if scopes.is_visible_from(call.here.scope, origin.scope) { &call.here } else { &origin };
    let context = memory.context(call);
    let places = places(call, origin.scope);
    let visits = || places.iter().copied().chain([(home, false)]);
    let routes = Library::of_routes(scopes);
    let lacks_nothing = |(place, writes)| {
        new_topics(call, &routes.chain(place), context).is_empty()
            && context.complete.contains(&signature(call, &routes, place, writes, context))
    };
    if context.introduced && visits().all(lacks_nothing) {
        return None;
    }
    let (machine, agent, mut known) =
        (call.app.machine(), call.connection.agent, Known::new(&call.app.world.home));
    known.load(machine.at_start(agent, &origin.path));
    for (place, _) in places.iter().take(MAX_PLACES_LOOKED_AT) {
        known.load(machine.on_touch(agent, &origin.path, &place.path));
    }
    for chain in visits().map(|(place, _)| call.library.chain(place)).take(MAX_PLACES_LOOKED_AT) {
        let documents = chain.links.iter().map(|link| &link.document);
        let sent = documents
            .filter(|document| context.sent.contains(&mark(&document.address(), &document.guidance)));
        sent.for_each(|document| known.learn(&document.guidance));
    }
    let mut parcel = Parcel {
        known,
        call,
        is_private,
        context,
        problems,
        message: Message::default(),
        marks: HashSet::new(),
        seen: HashSet::new(),
        chains: HashSet::new(),
    };
    // A write comes first, so that it is known whether it is prepared before anything counts as sent.
    // The modules' general advice is about no place, so it holds nothing back.
    let is_about_place =
        |(item, _): &(Item, String)| item.document.origin != Origin::Module || item.why != Why::WholeScope;
    let unprepared_write =
        places.iter().any(|(place, writes)| *writes && parcel.unsent(place, true).iter().any(is_about_place));
    if !call.payload.carries_context() && !unprepared_write {
        return None;
    }
    let jarvis = call.app.invocation();
    let introduces = !parcel.context.introduced;
    if introduces {
        parcel.message.introduce(&call.library.chain(home), settings, &jarvis, |document| {
            parcel.known.indexes(document)
        });
        parcel.pack(home, true, Detail::Brief);
    }
    for (place, _) in visits() {
        let topics = new_topics(call, &call.library.chain(place), parcel.context);
        parcel.context.topics.extend(topics);
    }
    for (place, writes) in visits() {
        parcel.pack(place, writes, Detail::Full);
        let signature = signature(call, &call.library, place, writes, parcel.context);
        if !parcel.context.complete.contains(&signature) {
            parcel.context.complete.push(signature);
        }
    }
    let Parcel { context, message, marks, .. } = parcel;
    context.introduced = true;
    context.sent.extend(marks);
    context.complete.drain(..context.complete.len().saturating_sub(MAX_SIGNATURES));
    let greets = introduces
        && (home.project().is_some() || settings.name.is_some() || settings.answer_style.is_some());
    (message.has_items() || greets).then_some(Delivery {
        message,
        jarvis,
        unprepared_write,
        holds_writes: may_hold,
        introduces,
    })
}

/// Returns the places whose rules a call needs, each with whether the call changes it. Those come first.
fn places<'c, 'a>(call: &'c Call<'a>, viewer: &Scope) -> Vec<(&'c Location<'a>, bool)> {
    let scopes = call.library.scopes;
    let mut places: Vec<_> = call
        .touched
        .iter()
        .zip(&call.effects.accesses)
        .map(|(place, access)| (place, access.kind.changes()))
        .collect();
    places.retain(|(place, _)| scopes.is_visible_from(place.scope, viewer));
    let read: HashSet<_> =
        places.iter().filter(|(_, writes)| !writes).map(|(place, _)| place.scope.id()).collect();
    if read.len() > MAX_PROJECTS_READ {
        places.retain(|(place, writes)| *writes || place.scope.id() == call.here.scope.id());
    }
    places.sort_by_key(|(_, writes)| !writes);
    places
}

/// Returns the topics that a call's prompt or commands bring into a context.
fn new_topics(call: &Call, chain: &Chain, context: &Context) -> Vec<String> {
    let prompt = match &call.payload.event {
        Event::Prompt { text } => text.to_lowercase(),
        _ if call.effects.runs.is_empty() => return Vec::new(),
        _ => String::new(),
    };
    let comes_in =
        |topic: &Topic| topic.is_in_prompt(&prompt) || call.effects.runs.iter().any(|run| topic.is_run(run));
    let names = chain.topics().into_iter().filter(comes_in).map(|topic| topic.name().to_owned());
    names.filter(|name| !context.topics.contains(name)).collect()
}

fn mark(name: &str, text: &str) -> String {
    Digest::of([name, text]).short().into()
}

/// A scratch file or a system file is no reason to bring core's general rules back in.
fn is_stray(call: &Call, place: &Location) -> bool {
    place.project().is_none() && call.here.project().is_some()
}

/// Returns a number for all that decides which items a visit to a place needs.
fn signature<'a>(
    call: &Call,
    library: &Library<'a>,
    place: &Location<'a>,
    writes: bool,
    context: &Context,
) -> u64 {
    library.chain(place).signature(place, &context.topics)
        ^ u64::from(writes)
        ^ (u64::from(is_stray(call, place)) << 1)
}

/// A message being filled.
struct Parcel<'p, 'a> {
    call: &'p Call<'a>,
    is_private: &'p dyn Fn(&Path) -> bool,
    context: &'p mut Context,
    problems: &'p mut Vec<Problem>,
    known: Known,
    message: Message,
    marks: HashSet<String>,
    /// The items that have been packed or found sent, so that each is digested once.
    seen: HashSet<(*const Document, Option<usize>)>,
    /// The chains whose problems have been noted.
    chains: HashSet<*const Chain<'a>>,
}

impl<'a> Parcel<'_, 'a> {
    /// Returns the items for a place that the context lacks, each with its mark.
    fn unsent(&mut self, place: &Location<'a>, works_there: bool) -> Vec<(Item, String)> {
        let chain = self.call.library.chain(place);
        let selection = chain.select(place, &self.context.topics);
        let is_stray = is_stray(self.call, place);
        let mut unsent = Vec::new();
        for item in selection.items {
            // An agent that has an override is not confused with its target for merely looking elsewhere.
            let is_replaced =
                !works_there && item.rule().is_some_and(|rule| self.context.replaced.contains(&rule.id));
            if is_replaced
                || (is_stray && item.why == Why::WholeScope)
                || self.seen.contains(&item.identity())
            {
                continue;
            }
            let mark = mark(&item.name(), &item.text());
            if self.context.sent.contains(&mark)
                || (self.is_private)(&item.document.file)
                || self.known.news(&item, place).is_none()
            {
                self.seen.insert(item.identity());
            } else {
                unsent.push((item, mark));
            }
        }
        unsent
    }

    fn pack(&mut self, place: &Location<'a>, works_there: bool, detail: Detail) {
        let chain = self.call.library.chain(place);
        if self.chains.insert(Rc::as_ptr(&chain)) {
            self.problems.extend_from_slice(&chain.problems);
        }
        for (item, mark) in self.unsent(place, works_there) {
            self.seen.insert(item.identity());
            // Two worktrees of one repository hold the same rule in two files.
            let Some(text) = self.known.news(&item, place).filter(|_| self.marks.insert(mark)) else {
                continue;
            };
            self.known.learn(&text);
            let path = place.path.strip_prefix(&self.call.here.path).unwrap_or(&place.path).to_string_lossy();
            let mut arguments = vec![if path.is_empty() { "." } else { &path }];
            arguments.extend(self.context.topics.iter().flat_map(|topic| ["--topic", topic]));
            self.message.set_subject(shlex::try_join(arguments).unwrap_or_default());
            self.message.add(&item, &text, detail);
            self.context.replaced.extend(item.overrides);
        }
    }
}

impl Delivery {
    pub fn least_bytes(&self) -> usize {
        self.message.least_bytes()
    }

    /// Puts the text where this event can carry it, before any that is there. `remembered` says whether its marks
    /// could be stored.
    pub fn send(mut self, call: &Call, warning: Option<&str>, remembered: bool, reply: &mut Reply) {
        // With nothing remembered every call would repeat itself, and a held write would never pass.
        if !remembered && !call.starts_a_context() && !self.unprepared_write {
            return;
        }
        let holds = remembered && self.holds_writes && self.unprepared_write;
        if holds {
            self.message.lead_with(HELD);
        } else if !self.introduces {
            self.message.lead_with("Jarvis: these rules apply to what you are now working on.");
        }
        if let Some(warning) = warning {
            self.message.open(warning.into());
        }
        let recalled = reply.context.take().unwrap_or_default();
        let text =
            joined(self.message.render(CONTEXT_BUDGET - recalled.len() - GAP.len(), &self.jarvis), &recalled);
        if holds {
            reply.decision = Some(Decision::Block(text));
        } else {
            reply.context = Some(text);
        }
    }
}
