//! Creating a base, or completing one that exists.

use std::path::Path;

use jarvis_sys::fs::children;
use jarvis_sys::git::Checkout;

use super::{NewProject, quoted};
use crate::base::read_for_edit;
use crate::toml_edits::{edited, set};
use crate::{Answers, Base, Change, KnowledgeError, Module, ModuleState, Presence, Scopes};

/// The skill with which an agent walks its user through `jarvis init`.
pub const SETUP_SKILL: &str = include_str!("../../assets/setup-skill.md");

const STARTING_FILES: [(&str, &str); 5] = [
    ("AGENTS.md", include_str!("../../assets/entry.md")),
    (".gitignore", "/state/\n/config/local.toml\n/catalogue/this-machine.md\n.DS_Store\n"),
    // The catalogue is generated again after a merge, so its lines need never conflict.
    (".gitattributes", "* -text\n/catalogue/** merge=union\n"),
    ("core/scope.toml", "id = \"core\"\ntitle = \"Core\"\nkind = \"core\"\n"),
    ("core/skills/jarvis-setup/SKILL.md", SETUP_SKILL),
];

/// What `jarvis init` would do.
#[derive(Debug)]
pub struct Setup {
    pub change: Change,
    pub creates_base: bool,
    pub added_modules: Vec<&'static str>,
    /// The project of the repository that it was run in.
    pub project: Option<String>,
    /// Whether that project, or its place on this machine, is new.
    pub registers: bool,
}

impl Base {
    /// Refuses a folder that holds someone else's files.
    pub fn require_usable_folder(&self) -> Result<(), KnowledgeError> {
        match self.presence() {
            Presence::Base | Presence::Empty => Ok(()),
            Presence::Foreign if self.root().join(".git").is_dir() && children(self.root()).is_empty() => {
                Err(KnowledgeError::refused(
                    format!("{} is a git repository with nothing checked out", self.root().display()),
                    "if it is a clone of your base, run `git switch main` there; otherwise name a new or empty folder",
                ))
            }
            Presence::Foreign => Err(KnowledgeError::refused(
                format!("{} is not empty, and is not a Jarvis base", self.root().display()),
                "name a new or empty folder, as in `jarvis init ~/jarvis-base`",
            )),
        }
    }

    /// Plans a base with these answers, and a project for the repository that holds `folder`.
    pub fn plan_setup(&self, answers: &Answers, folder: &Path) -> Result<Setup, KnowledgeError> {
        self.require_usable_folder()?;
        let creates_base = self.presence() == Presence::Empty;
        let mut change = Change::new(if creates_base { "Create the base" } else { "Update the set-up" });
        for (path, text) in STARTING_FILES {
            let file = self.root().join(path);
            if !file.exists() && (creates_base || !path.contains("skills")) {
                change.write(file, text);
            }
        }
        change.write(self.settings_file(), self.settings_text(answers)?);

        let defaults = Module::ALL.iter().filter(|module| creates_base && module.is_default);
        let modules = match &answers.modules {
            Some(names) => names.iter().map(|name| Module::named(name)).collect::<Result<_, _>>()?,
            None => Vec::from_iter(defaults),
        };
        let mut added_modules = Vec::new();
        for module in modules.into_iter().filter(|module| module.state(self) == ModuleState::Available) {
            change.absorb(module.plan_install(self)?.0);
            added_modules.push(module.name);
        }

        let (mut project, mut registers) = (None, false);
        let checkout = Checkout::holding(&jarvis_sys::path::real(folder));
        // A repository of dotfiles would make a project of everything the user has.
        let is_work = |top: &Path| {
            !top.starts_with(self.root()) && !jarvis_sys::path::real(self.home()).starts_with(top)
        };
        if let Some(checkout) = checkout.filter(|checkout| is_work(&checkout.root)) {
            let scopes = Scopes::load(self, None);
            let id = scopes.owner_of(&checkout.root)?.map(|scope| scope.id().into());
            let new = NewProject { id, folder: Some(checkout.root), ..NewProject::default() };
            let (registration, id) = scopes.plan_add(&new)?;
            registers = !registration.is_empty();
            change.absorb(registration);
            project = Some(id);
        }
        Ok(Setup { change, creates_base, added_modules, project, registers })
    }

    fn settings_text(&self, answers: &Answers) -> Result<String, KnowledgeError> {
        let file = self.settings_file();
        let Some(existing) = read_for_edit(&file)? else {
            let answer = |answer: &Option<String>| quoted(answer.as_deref().unwrap_or_default());
            let (name, answer_style) = (answer(&answers.name), answer(&answers.answer_style));
            return Ok(format!(
                include_str!("../../assets/settings.toml.in"),
                name = name,
                answer_style = answer_style
            ));
        };
        let given = [("name", &answers.name), ("answer_style", &answers.answer_style)];
        if given.iter().all(|(_, answer)| answer.is_none()) {
            return Ok(existing);
        }
        Ok(edited(&file, &existing, |table| {
            for (key, answer) in given {
                if let Some(answer) = answer {
                    set(table, key, Some(answer.into()));
                }
            }
        })?)
    }
}
