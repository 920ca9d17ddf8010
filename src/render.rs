//! How each command's view reads in a terminal.

mod approve;
mod ask;
mod brief;
mod budget;
mod connect;
mod context;
mod cost;
mod doctor;
mod experiment;
mod explain;
mod export;
mod file;
mod handoff;
mod import;
mod inbox;
mod init;
mod lint;
mod log;
mod mission;
mod module;
mod note;
mod probe;
mod progress;
mod project;
mod queue;
mod role;
mod rule;
mod sandbox;
mod search;
mod serve;
mod skill;
mod status;
mod statusline;
mod stop;
mod sync;
mod task;
mod verify;
mod voice;
mod wave;

use crate::page::Page;

pub trait Render {
    fn render(&self, page: &mut Page);
}

/// Returns a table's row from its cells.
fn row<const N: usize>(cells: [&str; N]) -> Vec<String> {
    cells.map(String::from).into()
}

fn local_time(time: jiff::Timestamp) -> String {
    time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

/// Returns as much of a session's ID as `jarvis stop --session` needs.
fn session(id: Option<&str>) -> String {
    id.map_or("-".into(), |id| id.chars().take(13).collect())
}

fn titles(agents: &[jarvis_model::Agent]) -> String {
    agents.iter().map(|agent| agent.title()).collect::<Vec<_>>().join(", ")
}
