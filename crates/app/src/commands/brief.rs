//! `jarvis brief`.

mod reader;
mod sending;
mod summaries;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use jarvis_brief::layout::{Commands, Line, Room};
use jarvis_brief::{Archive, Briefing, Gathered, Lookup, Request, Source, one_session};
use jarvis_gate::Permit;
use jarvis_knowledge::Settings;
use jarvis_model::{Cost, Manifest, Problem};
use jarvis_store::Choice;
use jarvis_transcripts::Prices;
use reader::Reader;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use summaries::Summary;

use super::cost::{log_roots, no_one_session, prices_file};
use crate::assisting::Brain;
use crate::table::shows;
use crate::{App, AppError, Command, Dialogue, View};

/// Show what happened since you last looked, what is stuck, and what to do first.
///
/// This reads your agents' logs, repositories, vaults and to-dos, and needs no set-up.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Brief {
    /// Show everything, not only one screen
    #[arg(long)]
    pub full: bool,
    /// Look without marking anything as told
    #[arg(long)]
    pub peek: bool,
    /// Peek at one project, given by its ID, its folder or its folder's name
    #[arg(long, value_name = "NAME")]
    pub project: Option<String>,
    /// Read only these sources
    #[arg(long, value_name = "SOURCE", value_delimiter = ',', value_parser = source_parser(), ignore_case = true)]
    pub only: Vec<Source>,
    /// Peek at all since a time, such as 2h, 7d or 2026-01-31
    #[arg(long, value_name = "TIME")]
    pub since: Option<String>,
    /// List this many sessions [default: 10, and 5 the first time]
    #[arg(long, short = 'n', value_name = "COUNT")]
    pub limit: Option<usize>,
    /// Show a digest of the session whose ID starts so
    #[arg(long, value_name = "ID", conflicts_with_all = ["project", "only", "since", "limit", "to"])]
    pub session: Option<String>,
    /// Show the previous briefing again
    #[arg(long, conflicts_with_all = ["project", "only", "since", "limit", "session"])]
    pub last: bool,
    /// Print a capped digest that is marked as data, without private folders and personal scopes
    #[arg(long, conflicts_with_all = ["to", "announce"])]
    pub for_model: bool,
    /// Send it to a destination of the settings, a file, a webhook's URL or `desktop`
    #[arg(long, value_name = "DESTINATION")]
    pub to: Option<String>,
    /// Have your model sum up each session. Private folders and personal scopes are left out
    #[arg(long, conflicts_with_all = ["for_model", "to", "announce"])]
    pub summarize: bool,
    /// Send only a notice of each approval that has begun to wait
    #[arg(long, conflicts_with_all = ["full", "peek", "project", "only", "since", "limit", "session", "last"])]
    pub announce: bool,
    /// Go on announcing until interrupted
    #[arg(long, requires = "announce")]
    pub watch: bool,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct BriefView {
    #[serde(flatten)]
    pub briefing: Briefing,
    /// Filled only for `--summarize`.
    pub summaries: Vec<Summary>,
    /// Where something was sent.
    pub sent_to: Vec<String>,
    /// Whether it is for a destination, and so not for the screen.
    #[serde(skip)]
    pub is_sent: bool,
    /// Set unless it should fit a screen.
    #[serde(skip)]
    room: Option<Room>,
    #[serde(skip)]
    commands: Commands,
    #[serde(skip)]
    unkept: Option<(Archive, Gathered)>,
}

impl BriefView {
    pub fn lines(&self, screen: Room) -> Vec<Line> {
        self.briefing.lay_out(self.room.unwrap_or(screen), self.room.is_some(), &self.commands)
    }

    /// Returns the warnings that are not among its lines.
    pub fn warnings_apart(&self) -> &[String] {
        if matches!(self.room, Some(Room::Model { .. })) { &[] } else { &self.briefing.warnings }
    }
}

impl View for BriefView {
    fn arrived(self) -> Option<String> {
        let (archive, gathered) = self.unkept?;
        archive.keep(gathered).err().map(|error| format!("the next briefing will repeat this one: {error}"))
    }
}

impl Command for Brief {
    const MANIFEST: Manifest = Manifest {
        person_only_options: &["--to", "--announce", "--summarize"],
        // Whoever has stopped everything still wants to hear what waits.
        while_stopped: true,
        cost: Cost::Network,
        ..shows("brief")
    };
    type View = BriefView;

    /// An announcement may be tried every minute, which is not worth an entry in the ledger.
    fn only_shows(&self) -> bool {
        self.to.is_none() || self.announce
    }

    fn run(self, app: &App, dialogue: &dyn Dialogue, permit: Permit) -> Result<BriefView, AppError> {
        if app.has_base() {
            app.settings()?;
        }
        let (settings, problems) = Settings::load(&app.base);
        if self.announce {
            return sending::announce(&self, app, &settings, dialogue, permit);
        }
        let destination =
            self.to.as_deref().map(|name| sending::destination(name, app, &settings)).transpose()?;
        let channel =
            destination.as_ref().map(|destination| sending::open(destination, app, &settings)).transpose()?;
        let is_for_model = destination.is_none()
            && (self.for_model || app.client.is_some() || app.machine().calling_agent().is_some());
        let (scopes, brain) = (app.load_scopes(), self.summarize.then(|| Brain::of(app)).transpose()?);
        let reader = Reader::new(app, &scopes, destination.as_ref(), is_for_model, self.project.as_deref())?;
        let archive = Archive::new(&app.base.state(), &reader.name);
        let mut view = BriefView {
            room: match is_for_model {
                true => Some(Room::Model { bytes: settings.brief.cap_bytes }),
                false => (self.full || self.session.is_some()).then_some(Room::Unlimited),
            },
            ..BriefView::default()
        };
        if self.last {
            view.briefing = self.previous(&archive, &reader)?;
        } else {
            let gathered;
            (view.briefing, gathered) = self.gather(app, &settings, &reader, &archive, &problems)?;
            view.unkept = gathered
                .filter(|_| self.moves_cursors() && app.keeps_state())
                .map(|gathered| (archive, gathered));
        }
        if let Some(brain) = brain {
            view.summaries = summaries::of(app, &brain, &scopes, &mut view.briefing, dialogue)?;
        }
        view.commands = Commands { jarvis: app.invocation(), rest: self.rest(app, &view, is_for_model) };
        if let Some(channel) = channel {
            sending::send(&channel, &view, self.full, permit)?;
            (view.sent_to, view.is_sent) = (vec![channel.name()], true);
        }
        Ok(view)
    }
}

impl Brief {
    fn moves_cursors(&self) -> bool {
        !self.peek && self.project.is_none() && self.since.is_none()
    }

    fn previous(&self, archive: &Archive, reader: &Reader) -> Result<Briefing, AppError> {
        match archive.last() {
            Some(briefing) if briefing.tells_of_withheld(reader) => Err(AppError::failed(
                "the last briefing tells of what has since become private",
                "use --since instead",
            )),
            Some(briefing) => Ok(briefing),
            None if self.to.is_some() => {
                Err(AppError::failed("this destination has had no briefing yet", "leave out --last"))
            }
            None => Err(AppError::failed("there has been no briefing yet", "leave out --last")),
        }
    }

    fn gather(
        &self,
        app: &App,
        settings: &Settings,
        reader: &Reader,
        archive: &Archive,
        problems: &[Problem],
    ) -> Result<(Briefing, Option<Gathered>), AppError> {
        let now = app.now();
        let (prices, price_problems) = Prices::load(&prices_file(app));
        let request = Request {
            now,
            since: self.since.as_deref().map(|text| crate::time::moment(text, now)).transpose()?,
            sources: if self.only.is_empty() { &Source::ALL } else { &self.only },
            session_limit: self.limit,
            machine: &app.machine(),
            roots: &log_roots(app, None),
            prices: &prices,
            cache: app.state_cache().filter(|_| app.keeps_state()),
            store: &app.store,
            tasks: &|since| app.task_notices(Choice::Recent(since)).map_err(|error| error.to_string()),
            task_folders: &[app.worktrees_root(settings), app.base.state()],
            archive,
            projects: &reader.projects(),
            vaults: &settings.brief.vaults,
            river: settings.brief.river.as_deref(),
            todo_commands: &settings.brief.todo_commands,
            jarvis: &app.invocation(),
        };
        if let Some(start) = &self.session {
            return match one_session(&request, reader, start.trim()) {
                Lookup::Found(briefing) => Ok((*briefing, None)),
                Lookup::Unclear(fitting) => Err(no_one_session(start, &fitting)),
            };
        }
        let mut gathered = request.gather(reader);
        reader.require_known_project()?;
        let faults =
            problems.iter().chain(&price_problems).map(|problem| format!("{problem}; {}", problem.cure));
        gathered.briefing.warnings.splice(..0, faults);
        Ok((gathered.briefing.clone(), Some(gathered)))
    }

    /// Once the cursors have moved, only the kept briefing has what was left out.
    fn rest(&self, app: &App, view: &BriefView, is_for_model: bool) -> String {
        let since = view.briefing.since.strftime("%Y-%m-%dT%H:%M:%SZ");
        let options = match (&self.to, is_for_model) {
            _ if self.session.is_some() => return "the transcript has the rest".into(),
            (_, true) => format!("--for-model --since {since} --project NAME"),
            (Some(_), _) => format!("--full --since {since}"),
            _ if self.last || view.unkept.is_some() => "--last --full".into(),
            _ => return "add --full".into(),
        };
        format!("{} brief {options}", app.invocation())
    }
}

fn source_parser() -> impl TypedValueParser<Value = Source> {
    let named =
        |name: &String| Source::ALL.into_iter().find(|source| source.name().eq_ignore_ascii_case(name));
    PossibleValuesParser::new(Source::ALL.map(Source::name))
        .try_map(move |name| named(&name).ok_or("no such source"))
}
