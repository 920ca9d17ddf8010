//! The man pages, for `cargo xtask dist`. They are no part of the offered interface.

use std::io;
use std::process::ExitCode;

use serde_json::{Map, Value};

use crate::terminal::Terminal;

/// It is not in the definition, which keeps it out of the help and the completions.
pub const ARGUMENT: &str = "--man-pages";

/// Prints one JSON object, with each page's text under its file's name.
pub fn print(definition: clap::Command) -> ExitCode {
    let terminal = Terminal { json: false, yes: false };
    let mut root = definition.disable_help_subcommand(true);
    root.build();
    let mut pages = Map::new();
    let added = add_pages(&root, &mut pages).map_err(Into::into);
    added
        .and_then(|()| terminal.print_bytes(Value::Object(pages).to_string().as_bytes()))
        .map_or_else(|error| terminal.fail(&error), |()| ExitCode::SUCCESS)
}

fn add_pages(command: &clap::Command, pages: &mut Map<String, Value>) -> io::Result<()> {
    let page = clap_mangen::Man::new(command.clone()).source(concat!("Jarvis ", env!("CARGO_PKG_VERSION")));
    let mut text = Vec::new();
    page.render(&mut text)?;
    pages.insert(page.get_filename(), String::from_utf8_lossy(&text).into());
    command
        .get_subcommands()
        .filter(|inner| !inner.is_hide_set())
        .try_for_each(|inner| add_pages(inner, pages))
}
