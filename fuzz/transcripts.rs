//! A log, read as each agent's, for its cost and for its story. Any agent's log is a seed.
#![no_main]

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use jarvis_model::Agent;
use jarvis_transcripts::logs::Root;
use jarvis_transcripts::report::{Query, Surroundings};
use jarvis_transcripts::sessions::Sessions;
use jarvis_transcripts::{Activity, History, Prices};
use jiff::Timestamp;

const LOGS: [&str; 3] = [
    "claude/projects/-shop/one.jsonl",
    "codex/sessions/2026/06/01/rollout-a.jsonl",
    "gemini/tmp/shop/chats/session-a.jsonl",
];
static HOME: LazyLock<PathBuf> = LazyLock::new(|| jarvis_sys::fs::scratch_folder().unwrap().keep());
static PRICES: LazyLock<Prices> = LazyLock::new(|| Prices::load(&HOME.join("none.toml")).0);

struct Anywhere;

impl Surroundings for Anywhere {
    fn project(&self, folder: &str) -> String {
        folder.into()
    }

    fn is_withheld(&self, _: &str) -> bool {
        false
    }

    fn instructions(&self, _: Agent, _: &Path) -> Vec<(PathBuf, u64)> {
        Vec::new()
    }
}

libfuzzer_sys::fuzz_target!(|log: &[u8]| {
    LOGS.iter().for_each(|name| jarvis_sys::fs::replace_derived(&HOME.join(name), log).unwrap());
    let roots = Agent::ALL.map(|agent| Root { agent, folder: HOME.join(agent.name()), name: "~".into() });
    let now = Timestamp::constant(1_900_000_000, 0);
    let query =
        Query { since: None, session: None, now, zone: jiff::tz::TimeZone::UTC, surroundings: &Anywhere };
    Activity::replay(History::update(None, &roots, now, |_| ())).report(&PRICES, &query);
    let mut found = Sessions::find(&roots);
    let mut sessions = found.glance(|_| Timestamp::UNIX_EPOCH);
    found.complete(&mut sessions, &PRICES, None, now);
});
