//! How each command's view reads in a terminal.

mod connect;
mod context;
mod doctor;
mod init;
mod lint;
mod log;
mod module;
mod project;
mod rule;
mod status;
mod sync;
mod verify;

use crate::page::Page;

pub trait Render {
    fn render(&self, page: &mut Page);
}

/// Returns a table's row from its cells.
fn row<const N: usize>(cells: [&str; N]) -> Vec<String> {
    cells.map(String::from).into()
}

fn titles(agents: &[jarvis_model::Agent]) -> String {
    agents.iter().map(|agent| agent.title()).collect::<Vec<_>>().join(", ")
}
