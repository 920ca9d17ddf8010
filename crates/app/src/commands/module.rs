//! `jarvis module`.

use jarvis_gate::Permit;
use jarvis_knowledge::{Module, ModuleFile, ModuleState, Saved};
use jarvis_model::Manifest;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::table::{changes_base, shows};
use crate::{App, AppError, Command, Dialogue, Proposal, View};

/// List the modules that ship with Jarvis.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct ModuleList {}

/// Copy a module into the base, where it applies to every project.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct ModuleAdd {
    /// The module's name
    pub name: String,
}

/// Remove a module from the base.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct ModuleRemove {
    /// The module's name
    pub name: String,
}

/// Bring modules up to this version of Jarvis, keeping your edits.
#[derive(Debug, clap::Args, Serialize, Deserialize, JsonSchema)]
pub struct ModuleUpdate {
    /// The module's name [default: all that are installed]
    pub name: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Modules {
    pub modules: Vec<ModuleView>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ModuleView {
    pub name: String,
    pub description: String,
    pub installed: bool,
    pub state: ModuleState,
    /// Whether the user has changed the installed copy.
    pub edited: bool,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct ModulesChanged {
    pub files: Vec<ModuleFile>,
    pub saved: Saved,
}

impl View for Modules {}
impl View for ModulesChanged {}

impl Command for ModuleList {
    const MANIFEST: Manifest = shows("module list");
    type View = Modules;

    fn run(self, app: &App, _: &dyn Dialogue, _: Permit) -> Result<Modules, AppError> {
        let view = |module: &Module| ModuleView {
            name: module.name.into(),
            description: module.description.into(),
            installed: module.state(&app.base) != ModuleState::Available,
            state: module.state(&app.base),
            edited: !module.edited_files(&app.base).is_empty(),
        };
        Ok(Modules { modules: Module::ALL.iter().map(view).collect() })
    }
}

impl Command for ModuleAdd {
    const MANIFEST: Manifest = changes_base("module add");
    type View = ModulesChanged;

    fn run(self, app: &App, _: &dyn Dialogue, permit: Permit) -> Result<ModulesChanged, AppError> {
        app.settings()?;
        let module = Module::named(&self.name)?;
        if module.state(&app.base) != ModuleState::Available {
            return Ok(ModulesChanged::default());
        }
        let (change, files) = module.plan_install(&app.base)?;
        Ok(ModulesChanged { files, saved: app.save(permit, change)? })
    }
}

impl Command for ModuleRemove {
    const MANIFEST: Manifest = changes_base("module remove");
    type View = ModulesChanged;

    fn run(self, app: &App, dialogue: &dyn Dialogue, permit: Permit) -> Result<ModulesChanged, AppError> {
        app.settings()?;
        let module = Module::named(&self.name)?;
        let (change, files) = module.plan_removal(&app.base)?;
        let edited = module.edited_files(&app.base);
        if !edited.is_empty() {
            let step = |file: &std::path::PathBuf| {
                format!("Remove {}, which you have edited. Git's history keeps it.", app.short(file))
            };
            dialogue.confirm(&Proposal { steps: edited.iter().map(step).collect(), diffs: Vec::new() })?;
        }
        Ok(ModulesChanged { files, saved: app.save(permit, change)? })
    }
}

impl Command for ModuleUpdate {
    const MANIFEST: Manifest = changes_base("module update");
    type View = ModulesChanged;

    fn run(self, app: &App, _: &dyn Dialogue, permit: Permit) -> Result<ModulesChanged, AppError> {
        app.settings()?;
        let named = self.name.as_deref().map(Module::named).transpose()?;
        if let Some(module) = named.filter(|module| module.state(&app.base) == ModuleState::Available) {
            let name = module.name;
            return Err(AppError::failed(
                format!("the {name} module is not installed"),
                format!("run `jarvis module add {name}`"),
            ));
        }
        let chosen = Module::ALL.iter().filter(|module| named.is_none_or(|named| named.name == module.name));
        let (change, files) = Module::plan_updates(chosen, &app.base)?;
        Ok(ModulesChanged { files, saved: app.save(permit, change)? })
    }
}
