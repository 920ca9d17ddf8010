//! Telling which session each live process is working on.

use std::path::Path;

use jarvis_agents::live::{Presence, START_UP_SECONDS};
use jarvis_sys::path::real;
use jarvis_transcripts::logs::Log;
use jarvis_transcripts::sessions::Session;
use jarvis_transcripts::story::Ending;
use jiff::Timestamp;

/// Returns how far back a log may have fallen silent, and still be that of a live process.
pub fn reach(presences: &[Presence], log: &Log) -> Timestamp {
    let of_agent = presences.iter().filter(|presence| presence.agent == log.agent);
    let reach = |presence: &Presence| match &presence.session {
        Some(id) if log.stem().ends_with(id.as_str()) => Timestamp::MIN,
        _ if presence.folder.is_none() => Timestamp::MAX,
        _ => presence.started,
    };
    of_agent.map(reach).min().unwrap_or(Timestamp::MAX)
}

/// Returns each session's process. The sessions come with the latest first.
pub fn assign(sessions: &[Session], presences: &[Presence]) -> Vec<Option<Presence>> {
    let mut assigned: Vec<Option<Presence>> = vec![None; sessions.len()];
    let mut presences: Vec<_> = presences.iter().collect();
    presences.sort_by_key(|presence| (presence.session.is_none(), presence.started));
    let is_named =
        |session: &Session| presences.iter().any(|presence| presence.session.as_ref() == Some(&session.id));
    for presence in &presences {
        let free = || {
            let all = sessions.iter().enumerate();
            all.filter(|(at, session)| session.log.agent == presence.agent && assigned[*at].is_none())
        };
        let nearby = || {
            free().filter(|(_, session)| {
                let folder = session.story.folders.first().map(|folder| real(Path::new(folder)));
                session.story.last_active >= Some(presence.started)
                    && !is_named(session)
                    && folder.is_some()
                    && folder == presence.folder.as_deref().map(real)
            })
        };
        let found = match &presence.session {
            Some(id) => {
                let named = free().find(|(_, session)| session.id == *id);
                let left =
                    named.and_then(|(_, session)| session.story.last_active).max(Some(presence.started));
                // After `/clear`, Claude Code's record may still name the session that the process has left.
                let successor =
                    nearby().find(|(_, session)| session.story.follows_clear && session.story.began >= left);
                let is_only_one_here =
                    presences.iter().filter(|other| other.folder == presence.folder).count() == 1;
                successor.filter(|_| is_only_one_here && named.is_some()).or(named)
            }
            None => {
                let delay =
                    |session: &Session| Some(session.story.began?.as_second() - presence.started.as_second());
                let is_fresh = |(_, session): &(usize, &Session)| {
                    delay(session).is_some_and(|delay| (0..=START_UP_SECONDS).contains(&delay))
                };
                let resumed = free().find(|(_, session)| presence.arguments.contains(&session.id));
                // A start is known only to a second or two, within which a short session may have come and gone.
                let rank = |(_, session): &(usize, &Session)| {
                    (session.story.ending != Ending::Working, delay(session))
                };
                let fresh = || nearby().filter(is_fresh).min_by_key(rank);
                resumed.or_else(fresh).or_else(|| nearby().next())
            }
        };
        if let Some((at, _)) = found {
            assigned[at] = Some((*presence).clone());
        }
    }
    assigned
}
