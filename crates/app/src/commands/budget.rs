//! `jarvis budget`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jarvis_agents::instructions::{Apart, InstructionFile, Instructions, Loss, LossKind, Reason};
use jarvis_gate::Permit;
use jarvis_knowledge::{Item, Library, Scopes, Settings};
use jarvis_model::text::tokens;
use jarvis_model::{Agent, Manifest, Problem};
use jarvis_sys::git::Checkout;
use jarvis_sys::path::{real, with_slashes};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::table::shows;
use crate::{App, AppError, Command, Dialogue, View};

/// Show what each agent loads at start, and what it silently leaves out.
///
/// This needs no set-up and changes nothing.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Budget {
    /// A folder to start the agents in, or a file to see what touching it adds [default: here]
    pub path: Option<PathBuf>,
    /// Exit with 1 if an agent loads more than the ceiling, or its instructions are cut
    #[arg(long)]
    pub check: bool,
    /// Use this ceiling [default: `startup_ceiling_kb` of the project or the settings, or 60]
    #[arg(long, value_name = "KB")]
    pub ceiling: Option<u32>,
}

/// Paths start at `root`, unless they lie outside it.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct BudgetView {
    /// The top of the repository, or else the folder.
    pub root: PathBuf,
    /// Where the agents are started.
    pub folder: PathBuf,
    /// The file that they then touch.
    pub file: Option<String>,
    pub ceiling_bytes: usize,
    /// Whether no agent is over the ceiling or cut.
    #[serde(rename = "ok")]
    pub passes: bool,
    pub agents: BTreeMap<Agent, AgentBudget>,
    /// The faults in the settings, from which the ceiling may come.
    pub problems: Vec<Problem>,
    #[serde(skip)]
    pub checked: bool,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct AgentBudget {
    /// The size on disk of the instruction files in the agent's first request, each once and up to any cut.
    pub startup_bytes: usize,
    pub startup_tokens: usize,
    pub files: Vec<LoadedFile>,
    pub over_ceiling: bool,
    pub cut: bool,
    /// What touching the file adds to that.
    pub added_bytes: usize,
    pub added_tokens: usize,
    pub added_files: Vec<LoadedFile>,
    /// What Jarvis's hook sends at start, once connected. This and the next three are not in the sums above.
    pub jarvis: Share,
    /// The rules that Jarvis's hook has for the file.
    pub jarvis_added: Share,
    pub skills: Share,
    pub auto_memory: Share,
    pub losses: Vec<LossView>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct LoadedFile {
    pub path: String,
    pub bytes: usize,
    pub tokens: usize,
    pub reason: LoadReason,
    /// The file that imports it, or the pattern that matches.
    pub through: Option<String>,
    /// The file that it is a link to.
    pub link_target: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LoadReason {
    User,
    Folder,
    UnroutedRule,
    RoutedRule,
    Import,
}

/// Something that is loaded besides the instruction files.
#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
pub struct Share {
    /// How many skills, files or pieces of text it is.
    pub count: usize,
    pub bytes: usize,
    pub tokens: usize,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct LossView {
    pub kind: LossKind,
    pub path: String,
    pub line: Option<usize>,
    /// How much text is lost, if it exists.
    pub bytes: usize,
    pub message: String,
}

impl View for BudgetView {
    fn is_finding(&self) -> bool {
        self.checked && !self.passes
    }
}

impl Command for Budget {
    const MANIFEST: Manifest = shows("budget");
    type View = BudgetView;

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<BudgetView, AppError> {
        let place =
            self.path.map_or_else(|| Ok(Place::folder(&app.world.folder)), |path| Place::of(app, &path))?;
        let ceiling = self.ceiling.map(|kilobytes| (kilobytes as usize).saturating_mul(1024));
        Ok(BudgetView { checked: self.check, ..BudgetView::measure(app, place, ceiling)? })
    }
}

/// Where an agent is started, and what it then touches.
pub(super) struct Place {
    folder: PathBuf,
    file: Option<PathBuf>,
}

impl Place {
    pub fn folder(folder: &Path) -> Self {
        Self { folder: real(folder), file: None }
    }

    /// A file is touched from the working folder if that is above it in its repository, and else from its top.
    fn of(app: &App, path: &Path) -> Result<Self, AppError> {
        let (target, working) = (real(&app.world.resolve(path)), real(&app.world.folder));
        if target.is_dir() {
            return Ok(Self::folder(&target));
        }
        if path.to_string_lossy().ends_with(std::path::is_separator) {
            let hint = "name a folder that exists, or a file, which need not";
            return Err(AppError::misuse(format!("there is no folder {}", target.display()), hint));
        }
        let top = Checkout::holding(&target).map(|checkout| checkout.root);
        let folder = match top {
            Some(top) if !working.starts_with(&top) || !target.starts_with(&working) => top,
            _ if target.starts_with(&working) => working,
            _ => target.ancestors().find(|folder| folder.is_dir()).unwrap_or(&working).into(),
        };
        Ok(Self { folder, file: Some(target) })
    }
}

impl BudgetView {
    pub(super) fn measure(app: &App, place: Place, ceiling: Option<usize>) -> Result<Self, AppError> {
        let Place { folder, file } = place;
        let settings = if app.has_base() { app.settings()? } else { Settings::default() };
        // Without the cache, which would be written.
        let scopes = Scopes::load(&app.base, None);
        let (library, here, machine) = (Library::new(&scopes), scopes.locate(&folder), app.machine());
        let ceiling_bytes = ceiling.unwrap_or_else(|| settings.startup_ceiling(&scopes, &here));
        let names =
            Names(Checkout::holding(&folder).map_or_else(|| folder.clone(), |checkout| checkout.root));
        let (mut at_start, mut for_file) = (Vec::new(), Vec::new());
        if app.has_base() {
            at_start = library.chain(&here).select(&here, &[]).items;
            if let Some(there) = file.as_ref().map(|file| scopes.locate(file)) {
                for_file = library.chain(&there).select(&there, &[]).items;
                for_file.retain(|item| at_start.iter().all(|sent| sent.identity() != item.identity()));
            }
        }
        let measure = |agent: Agent| {
            let start = machine.at_start(agent, &folder);
            let added = file.as_ref().map(|file| machine.on_touch(agent, &folder, file)).unwrap_or_default();
            let skills = machine.skill_listing(agent, &folder);
            let memory = if agent == Agent::Claude { machine.auto_memory(&folder) } else { Apart::default() };
            let sent = app
                .has_base()
                .then(|| crate::hook::startup_text(app, &library, &here, &settings, Some(agent)));
            let losses = [&start.losses, &added.losses, &skills.losses, &memory.losses].into_iter().flatten();
            AgentBudget {
                startup_bytes: start.bytes(),
                startup_tokens: tokens(start.bytes()),
                files: start.files.iter().map(|file| names.file(file)).collect(),
                over_ceiling: start.bytes() > ceiling_bytes,
                cut: start.losses.iter().any(|loss| loss.kind == LossKind::Cut),
                added_bytes: added.bytes(),
                added_tokens: tokens(added.bytes()),
                added_files: added.files.iter().map(|file| names.file(file)).collect(),
                jarvis: Share::new(not_loaded(&at_start, &[&start]).len(), sent.map_or(0, |text| text.len())),
                jarvis_added: Share::of_texts(&not_loaded(&for_file, &[&start, &added])),
                skills: Share::new(skills.files.len(), skills.bytes),
                auto_memory: Share::new(memory.files.len(), memory.bytes),
                losses: losses.map(|loss| names.loss(loss)).collect(),
            }
        };
        let agents: BTreeMap<_, _> = Agent::ALL.into_iter().map(|agent| (agent, measure(agent))).collect();
        Ok(Self {
            file: file.map(|file| names.of(&file)),
            root: names.0,
            folder,
            ceiling_bytes,
            passes: agents.values().all(|agent| !agent.over_ceiling && !agent.cut),
            agents,
            problems: Settings::load(&app.base).1,
            checked: false,
        })
    }
}

/// Returns the texts of the items that are not in the agent's own files.
fn not_loaded(items: &[Item], loaded: &[&Instructions]) -> Vec<String> {
    let files = || loaded.iter().flat_map(|loaded| &loaded.files);
    items.iter().map(Item::text).filter(|text| !files().any(|file| file.text.contains(text))).collect()
}

impl Share {
    fn new(count: usize, bytes: usize) -> Self {
        Self { count, bytes, tokens: tokens(bytes) }
    }

    fn of_texts(texts: &[String]) -> Self {
        Self::new(texts.len(), texts.iter().map(String::len).sum())
    }
}

/// Names files from the top of a repository.
struct Names(PathBuf);

impl Names {
    fn of(&self, path: &Path) -> String {
        path.strip_prefix(&self.0).map_or_else(|_| path.display().to_string(), with_slashes)
    }

    fn file(&self, file: &InstructionFile) -> LoadedFile {
        let (reason, through) = match &file.reason {
            Reason::User => (LoadReason::User, None),
            Reason::Folder => (LoadReason::Folder, None),
            Reason::UnroutedRule(_) => (LoadReason::UnroutedRule, None),
            Reason::RoutedRule(pattern) => (LoadReason::RoutedRule, Some(pattern.clone())),
            Reason::Import(importer) => (LoadReason::Import, Some(self.of(importer))),
        };
        LoadedFile {
            path: self.of(&file.path),
            bytes: file.bytes,
            tokens: tokens(file.bytes),
            reason,
            through,
            link_target: file.path.is_symlink().then(|| self.of(&file.real)),
        }
    }

    fn loss(&self, loss: &Loss) -> LossView {
        let Loss { kind, file, line, bytes, message } = loss.clone();
        LossView { kind, path: self.of(&file), line, bytes, message }
    }
}
