//! The command line, built from the command table.

use std::ffi::OsString;
use std::fmt::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::Ordering;

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, value_parser};
use jarvis_app::commands::*;
use jarvis_app::{App, AppError, Command, View, execute, with_commands};
use jarvis_model::{Agent, Cancellation, Part};

use crate::page::Page;
use crate::render::Render;
use crate::terminal::Terminal;

const ABOUT: &str =
    "Jarvis gives coding agents the rules for the work at hand, and stops what they must not do.";
const HELP_GROUPS: [(&str, &[&str]); 11] = [
    ("Set up", &["init", "module", "connect", "disconnect", "doctor", "sync"]),
    ("Rules", &["project", "rule", "file", "context", "lint", "verify"]),
    ("What context costs", &["budget", "import", "export", "cost"]),
    (
        "Memory and procedures",
        &["remember", "forget", "search", "handoff", "progress", "skill", "role", "inbox"],
    ),
    ("The gate", &["explain", "approve", "reject", "stop", "resume", "log"]),
    ("What happened since you last looked", &["brief"]),
    ("Delegated work", &["sandbox", "task", "wave", "work"]),
    ("Measuring", &["queue", "experiment"]),
    ("HUD and assistant", &["serve", "probe", "ask", "listen", "say", "mission"]),
    ("What the assistant can do outside Jarvis", &["disk", "app", "window", "browser", "printer"]),
    ("Plumbing", &["hook", "mcp", "completions", "statusline"]),
];
/// The first words that several commands share.
const FAMILIES: [(&str, &str); 19] = [
    ("mission", "Run a goal of several steps, on a plan that you have approved"),
    ("disk", "Find, read, write, move and trash files in granted folders"),
    ("app", "Start an application, or open a file or a link"),
    ("window", "List, focus, move, close, type into and picture windows"),
    ("browser", "Open, read and operate pages in Jarvis's own browser"),
    ("printer", "Print on paper or in 3D, see how it goes, and cancel"),
    ("file", "Show and replace the file of some rules, a note, a skill or a role, and list its commits"),
    ("wave", "Split a goal among several agents, under one approval"),
    ("queue", "Run jobs one at a time, on this machine or others"),
    ("experiment", "Measure candidates against a baseline, on terms fixed beforehand"),
    ("task", "Hand over a task: plan, approve, run in isolation, and prove"),
    ("skill", "List, show and write skills, and put them where agents find them"),
    ("inbox", "Keep someone's skill or a chat archive as data, and accept a skill"),
    ("handoff", "Show and write the page from which a new chat carries on"),
    ("progress", "Show and add to the log of what was done"),
    ("module", "List, add, remove and update the packs of rules, skills and roles that ship with Jarvis"),
    ("project", "Register and arrange projects and groups"),
    ("role", "List and show the narrow agents, and make them sub-agents"),
    ("rule", "Write, list, show, override and remove rules"),
];
const GLOBAL: &str = "Global options";

/// One command's place on the command line.
struct Route {
    name: &'static str,
    arguments: fn(clap::Command) -> clap::Command,
    run: fn(&ArgMatches, &Terminal) -> Result<ExitCode, AppError>,
}

impl Route {
    /// A project is one kind of scope, so an option that names either goes by both words.
    fn command(&self, name: &'static str) -> clap::Command {
        let command = (self.arguments)(clap::Command::new(name));
        let has = |long| command.get_arguments().any(|argument| argument.get_long() == Some(long));
        let (own, other) = match (has("project"), has("scope")) {
            (true, false) => ("project", "scope"),
            (false, true) => ("scope", "project"),
            _ => return command,
        };
        command.mut_args(|argument| {
            match argument.get_long() == Some(own) && argument.get_action().takes_values() {
                true => argument.alias(other),
                false => argument,
            }
        })
    }
}

macro_rules! routes {
    ($($command:ident),*) => {
        &[$(Route {
            name: $command::MANIFEST.name,
            arguments: <$command as clap::Args>::augment_args,
            run: run_command::<$command>,
        }),*]
    };
}

const ROUTES: &[Route] = with_commands!(routes);

pub fn run(arguments: &[OsString]) -> ExitCode {
    if matches!(arguments, [_, only] if only == crate::manual::ARGUMENT) {
        return crate::manual::print(definition());
    }
    let matches = match parse(arguments) {
        Ok(matches) => matches,
        Err(error) => return usage(&error, arguments.iter().any(|argument| argument == "--json")),
    };
    let (mut words, mut leaf) = (Vec::new(), &matches);
    while let Some((word, inner)) = leaf.subcommand() {
        words.push(word);
        leaf = inner;
    }
    let terminal = Terminal { json: leaf.get_flag("json"), yes: leaf.get_flag("yes") };
    let name = if words.is_empty() { Status::MANIFEST.name.into() } else { words.join(" ") };
    let outcome = match (ROUTES.iter().find(|route| route.name == name), leaf.try_get_one("shell")) {
        _ if name == Ask::MANIFEST.name && !["words", "history"].iter().any(|id| is_given(leaf, id)) => {
            crate::conversation::hold(leaf, &terminal)
        }
        (Some(route), _) => (route.run)(leaf, &terminal),
        (None, _) if name == "mcp" => crate::mcp::serve(
            leaf.get_one::<PathBuf>("home").map(PathBuf::as_path),
            leaf.get_one("task").copied(),
        ),
        (None, Ok(Some(&shell))) => completions(shell, &terminal),
        (None, _) => Err(AppError::misuse(
            "the hook is run by an agent, as `jarvis hook AGENT [OPTIONS]`, with a JSON payload on standard input",
            "`jarvis connect` sets that up",
        )),
    };
    outcome.unwrap_or_else(|error| terminal.fail(&error))
}

/// Defining every command takes longer than many take to run, so only help and errors wait for that.
fn parse(arguments: &[OsString]) -> Result<ArgMatches, clap::Error> {
    let is_named = |route: &&Route| route.name.split(' ').all(|word| arguments.iter().any(|own| own == word));
    definition_of(ROUTES.iter().filter(is_named))
        .try_get_matches_from(arguments)
        .or_else(|_| definition().try_get_matches_from(arguments))
}

fn run_command<C: Command<View: Render>>(
    matches: &ArgMatches,
    terminal: &Terminal,
) -> Result<ExitCode, AppError> {
    let command =
        C::from_arg_matches(matches).map_err(|error| AppError::misuse(error.to_string(), "see --help"))?;
    let world = crate::world(crate::working_folder()?)?;
    if C::MANIFEST.cancellation == Cancellation::Graceful {
        ctrlc::set_handler(|| crate::CANCELLED.store(true, Ordering::Relaxed))
            .map_err(std::io::Error::other)?;
    }
    let app = App::new(&world, command.base().or(matches.get_one::<PathBuf>("home").map(PathBuf::as_path)));
    let view = execute(command, &app, terminal)?;
    terminal.present(&view, &world.home)?;
    let code = ExitCode::from(view.exit_code());
    if let Some(warning) = view.arrived() {
        let mut page = Page::new(&world.home);
        page.warn(&warning);
        terminal.print(&page)?;
    }
    Ok(code)
}

fn is_given(matches: &ArgMatches, id: &str) -> bool {
    matches.value_source(id) == Some(clap::parser::ValueSource::CommandLine)
}

fn completions(shell: clap_complete::Shell, terminal: &Terminal) -> Result<ExitCode, AppError> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut definition(), "jarvis", &mut script);
    terminal.print_bytes(&script).map(|()| ExitCode::SUCCESS)
}

fn usage(error: &clap::Error, json: bool) -> ExitCode {
    if json && !matches!(error.kind(), ErrorKind::DisplayHelp | ErrorKind::DisplayVersion) {
        let text = match error.kind() {
            ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => "a subcommand is missing".into(),
            _ => error.render().to_string(),
        };
        let message = jarvis_model::text::one_line(
            text.trim_start_matches("error: ").split("\n\n").next().unwrap_or(&text),
        );
        let tip = text.lines().find_map(|line| line.trim().strip_prefix("tip: "));
        return Terminal { json, yes: false }.fail(&AppError::misuse(message, tip.unwrap_or("see --help")));
    }
    let _ = error.print();
    ExitCode::from(if error.use_stderr() { 2 } else { 0 })
}

pub(crate) fn definition() -> clap::Command {
    let root = definition_of(ROUTES.iter());
    let template = grouped_help(&root);
    root.help_template(template)
}

fn definition_of<'r>(routes: impl Iterator<Item = &'r Route>) -> clap::Command {
    let flag = |name: &'static str, help: &'static str| {
        Arg::new(name).long(name).help(help).action(ArgAction::SetTrue)
    };
    let globals = [
        flag("json", "Print one JSON object, for errors too"),
        flag("yes", "Take defaults and agree, instead of being asked").short('y'),
        Arg::new("home")
            .long("home")
            .value_name("DIR")
            .value_parser(value_parser!(PathBuf))
            .help("Use this base [default: JARVIS_HOME, or ~/.jarvis]"),
    ];
    let mut root =
        clap::Command::new("jarvis").bin_name("jarvis").version(env!("CARGO_PKG_VERSION")).about(ABOUT);
    root = root.args(globals.map(|argument| argument.global(true).help_heading(GLOBAL)));
    for (name, about) in FAMILIES {
        root = root.subcommand(
            clap::Command::new(name).about(about).subcommand_required(true).arg_required_else_help(true),
        );
    }
    for route in routes {
        root = match route.name.split_once(' ') {
            Some((family, name)) => {
                root.mut_subcommand(family, |family| family.subcommand(route.command(name)))
            }
            None => root.subcommand(route.command(route.name)),
        };
    }
    let hook = clap::Command::new("hook").about("Answer one of an agent's hook events").args([
        Arg::new("agent").value_name("AGENT").required(true).value_parser(Agent::ALL.map(Agent::name)),
        Arg::new("only")
            .long("only")
            .value_name("PART")
            .value_delimiter(',')
            .value_parser(Part::ALL.map(Part::name))
            .help("Do only these parts"),
        flag("project", "Mark this as a hook in a project's settings"),
    ]);
    let shell = Arg::new("shell")
        .value_name("SHELL")
        .required(true)
        .value_parser(value_parser!(clap_complete::Shell));
    root.subcommand(hook)
        .subcommand(
            clap::Command::new("mcp")
                .about("Serve an agent Jarvis's tools over standard input and output")
                .arg(Arg::new("task").long("task").value_parser(value_parser!(i64)).hide(true)),
        )
        .subcommand(clap::Command::new("completions").about("Print a shell's completion script").arg(shell))
}

fn grouped_help(root: &clap::Command) -> String {
    let heading = root.get_styles().get_header();
    let mut help = String::from(
        "{about}\nAlone, `jarvis` shows what waits on you, and what loads in the working folder.\n\n{usage-heading} {usage}\n",
    );
    for (title, names) in HELP_GROUPS {
        let _ = writeln!(help, "\n{heading}{title}:{heading:#}");
        for command in names.iter().filter_map(|name| root.find_subcommand(name)) {
            let _ = writeln!(
                help,
                "  {:<12} {}",
                command.get_name(),
                command.get_about().cloned().unwrap_or_default()
            );
        }
    }
    help + &format!("\n{heading}Options:{heading:#}\n{{options}}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_definition_is_sound_and_every_command_has_a_group() {
        definition().debug_assert();
        let grouped: Vec<_> = HELP_GROUPS.iter().flat_map(|(_, names)| *names).collect();
        let root = definition();
        let ungrouped =
            root.get_subcommands().map(clap::Command::get_name).filter(|name| !grouped.contains(&name));
        assert_eq!(ungrouped.collect::<Vec<_>>(), ["status"]);
    }

    #[test]
    fn a_line_is_read_as_the_whole_definition_reads_it() {
        let odd =
            ["", "--home task log", "search task list", "help rule", "rule", "serch a", "task lst", "-V"];
        let each = ROUTES
            .iter()
            .flat_map(|route| ["", " 1 --json", " -h"].map(|rest| format!("{}{rest}", route.name)));
        let leaf = |mut matches: ArgMatches| {
            let mut names = Vec::new();
            while let Some((name, inner)) = matches.remove_subcommand() {
                names.push(name);
                matches = inner;
            }
            let values =
                |id: &clap::Id| format!("{id} {:?}", matches.get_raw(id.as_str()).map(Vec::from_iter));
            (names, Vec::from_iter(matches.ids().map(values)))
        };
        let mut whole = definition();
        for line in each.chain(odd.map(String::from)) {
            let words =
                Vec::from_iter(["jarvis"].into_iter().chain(line.split_whitespace()).map(OsString::from));
            assert_eq!(
                parse(&words).map(leaf).map_err(|error| error.to_string()),
                whole.try_get_matches_from_mut(&words).map(leaf).map_err(|error| error.to_string()),
                "{line}"
            );
        }
    }
}
