//! The agents' sessions: which to tell of, and where each stands.

mod presence;
mod view;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use jarvis_agents::live::Presence;
use jarvis_model::text::counted;
use jarvis_transcripts::logs::Log;
use jarvis_transcripts::sessions::{Faults, Session as Logged, Sessions};
use jiff::Timestamp;
pub use view::{Session, State};

use crate::cursor::{BLOCKED_FOR, Cursors, Marks, Window, before};
use crate::gather::Tally;
use crate::{Briefing, Places, Request, Source};

const LIMIT: usize = 10;
const FIRST_LIMIT: usize = 5;
/// Gemini CLI names a log after this much of its session's ID.
const NAMED_ID_BYTES: usize = 8;

/// The sessions that will be told of.
#[derive(Default)]
pub(crate) struct Chosen {
    all: Option<Sessions>,
    /// The listed ones, and then the others that are blocked.
    logged: Vec<Logged>,
    /// For each, its process, and whether it moved since the cursor.
    facts: Vec<(Option<Presence>, bool)>,
    listed: usize,
    more: usize,
    window: Window,
    marks: Option<Marks>,
    /// Where all that moved worked, listed or not.
    pub folders: BTreeSet<PathBuf>,
}

/// The outcome of looking for one session.
pub enum Lookup {
    Found(Box<Briefing>),
    /// The IDs that fit, of which there are none or several.
    Unclear(Vec<String>),
}

pub(crate) fn choose(request: &Request, places: &dyn Places, old: &Cursors) -> Chosen {
    if !request.reads(Source::Sessions) && !request.reads(Source::Repos) {
        return Chosen::default();
    }
    let window = Window::open(old.sessions.as_ref(), request.start(), request.now);
    // Repositories have a cursor of their own, and are found through the sessions since then.
    let repos_since = old.repos_time.unwrap_or(request.start());
    let earliest =
        if request.reads(Source::Repos) { window.earliest.min(repos_since) } else { window.earliest };
    let (mut all, presences) = (Sessions::find(request.roots), presences(request));
    let was_stuck = |log: &Log| old.stuck.contains(&*log.path.to_string_lossy());
    let glanced = all.glance(|log| match was_stuck(log) {
        true => earliest.min(before(request.now, BLOCKED_FOR)).min(presence::reach(&presences, log)),
        false => earliest.min(presence::reach(&presences, log)),
    });
    let active = |session: &Logged| session.story.last_active.unwrap_or_default();
    let events = glanced.iter().map(|session| (session.id.clone(), active(session)));
    let marks = window.close(events, request.now, all.faults.unread.is_empty());

    let processes = presence::assign(&glanced, &presences);
    let mut found: Vec<_> = glanced.into_iter().zip(processes).collect();
    found.retain(|(session, _)| {
        !is_withheld(session, places) && places.is_asked(None, session.story.folders.first().map(Path::new))
    });
    let is_new = |session: &Logged| window.is_new(&session.id, active(session));
    let moved = found
        .iter()
        .filter(|(session, live)| is_new(session) || live.is_some() || active(session) >= repos_since);
    let folders = moved.flat_map(|(session, _)| &session.story.folders).map(PathBuf::from).collect();
    if !request.reads(Source::Sessions) {
        return Chosen { folders, ..Chosen::default() };
    }

    let (mut told, mut stuck): (Vec<_>, Vec<_>) =
        found.into_iter().partition(|(session, live)| is_new(session) || live.is_some());
    stuck.retain(|(session, _)| was_stuck(&session.log));
    let urgency = |(session, live): &(Logged, Option<Presence>)| {
        let (state, reason) = view::standing(&session.story, live.as_ref());
        match (live.is_some() && state.is_under_way(reason.is_some()), is_new(session)) {
            (true, _) => 0,
            (false, true) if state.is_blocked(reason.is_some()) => 1,
            (false, true) => 2,
            (false, false) => 3,
        }
    };
    told.sort_by_key(urgency);
    let usual = if old.sessions.is_none() && request.since.is_none() { FIRST_LIMIT } else { LIMIT };
    let always = told.iter().take_while(|session| urgency(session) == 0).count();
    let listed = request.session_limit.unwrap_or(usual).max(always).min(told.len());
    let unlisted = told.split_off(listed);
    let more = unlisted.iter().filter(|(session, _)| is_new(session)).count();
    stuck.extend(unlisted.into_iter().filter(|session| urgency(session) == 1));
    let facts = told.iter().chain(&stuck).map(|(session, live)| (live.clone(), is_new(session))).collect();
    let logged = told.into_iter().chain(stuck).map(|(session, _)| session).collect();
    Chosen { all: Some(all), logged, facts, listed, more, window, marks: Some(marks), folders }
}

impl Chosen {
    pub fn complete(&mut self, request: &Request) {
        if let Some(all) = &mut self.all {
            all.complete(&mut self.logged, request.prices, request.cache.as_ref(), request.now);
        }
    }

    /// Returns those that are not listed and may be blocked.
    pub fn add_to(self, tally: &mut Tally) -> Vec<Session> {
        let Some(all) = self.all else { return Vec::new() };
        tally.reaches_back_to(self.window.since);
        warn_of(all.faults, tally);
        let (mut stuck, mut blocked) = (Vec::new(), BTreeSet::new());
        for (at, (logged, (live, is_new))) in self.logged.iter().zip(&self.facts).enumerate() {
            // Only all of a log shows every place that it touched.
            if is_withheld(logged, tally.places) {
                continue;
            }
            let session = Session {
                is_new: *is_new,
                ..Session::of(logged, live.as_ref(), self.window.untold_from(&logged.id), tally)
            };
            blocked.extend(session.is_blocked().then(|| session.transcript.clone()));
            if at < self.listed { &mut tally.briefing.sessions } else { &mut stuck }.push(session);
        }
        (tally.cursors.sessions, tally.cursors.stuck) = (self.marks, blocked);
        tally.briefing.more_sessions = self.more;
        stuck
    }
}

/// Returns a briefing on the one session whose ID starts so, with its turns.
pub fn one_session(request: &Request, places: &dyn Places, start: &str) -> Lookup {
    let (mut all, presences) = (Sessions::find(request.roots), presences(request));
    let in_name = &start[..start.floor_char_boundary(NAMED_ID_BYTES)];
    let glanced = all.glance(|log| match log.stem().contains(in_name) {
        true => Timestamp::MIN,
        false => presence::reach(&presences, log),
    });
    let processes = presence::assign(&glanced, &presences);
    let mut found: Vec<_> = glanced.into_iter().zip(processes).collect();
    found.retain(|(session, _)| session.id.starts_with(start) && !is_withheld(session, places));
    if found.iter().any(|(session, _)| session.id == start) {
        found.retain(|(session, _)| session.id == start);
    }
    let (mut logged, processes): (Vec<_>, Vec<_>) = found.into_iter().unzip();
    if logged.len() == 1 {
        all.complete(&mut logged, request.prices, request.cache.as_ref(), request.now);
        logged.retain(|session| !is_withheld(session, places));
    }
    let [logged] = logged.as_slice() else {
        return Lookup::Unclear(logged.into_iter().map(|session| session.id).collect());
    };
    let since = logged.story.began.unwrap_or_default();
    let (mut briefing, cursors) =
        (Briefing { time: request.now, since, ..Briefing::default() }, &mut Cursors::default());
    let mut tally = Tally { request, places, briefing: &mut briefing, cursors, warnings: Vec::new() };
    warn_of(all.faults, &mut tally);
    let session =
        Session::of(logged, processes[0].as_ref(), Timestamp::MIN, &tally).with_turns(logged, &tally);
    briefing.warnings = tally.finish();
    briefing.sessions.push(session);
    Lookup::Found(briefing.into())
}

fn presences(request: &Request) -> Vec<Presence> {
    let folders: Vec<_> = request.roots.iter().map(|root| (root.agent, root.folder.as_path())).collect();
    request.machine.presences(&folders)
}

/// What a session says may be about any place that it worked in or changed.
fn is_withheld(session: &Logged, places: &dyn Places) -> bool {
    let mut paths = session.story.folders.iter().chain(session.story.files.keys());
    places.is_outward() && paths.any(|path| places.is_withheld(Path::new(path)))
}

fn warn_of(faults: Faults, tally: &mut Tally) {
    let mut all = faults.unread.into_iter().chain(faults.damaged);
    let Some(first) = all.next() else { return };
    tally.warnings.push(match (all.count(), tally.places.is_outward()) {
        // A log's path spells out the folder that its session ran in.
        (more, true) => format!("{} of agents could not be read in full", counted(more + 1, "log")),
        (0, false) => first,
        (more, false) => format!("{first}; and the same for {}", counted(more, "more log")),
    });
}
