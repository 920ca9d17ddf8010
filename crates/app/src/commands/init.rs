//! `jarvis init`.

use std::path::{Path, PathBuf};

use jarvis_agents::Level;
use jarvis_gate::Permit;
use jarvis_knowledge::{Answers, Module, SETUP_SKILL, Saved, Setup};
use jarvis_model::{Agent, Cost, Manifest, Risk};
use jarvis_sys::git::Git;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::connect::Plans;
use super::{Finding, Health, doctor};
use crate::table::changes_base;
use crate::{App, AppError, Command, Dialogue, Proposal, View};

/// Create a base, and register the repository that you are in.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Init {
    /// Where the base goes [default: JARVIS_HOME, or ~/.jarvis]
    #[arg(value_name = "DIR")]
    pub folder: Option<PathBuf>,
    /// Take `name`, `answer_style` and `modules` from a TOML file instead of asking
    #[arg(long, value_name = "FILE")]
    pub answers: Option<PathBuf>,
    /// Only show what would be done
    #[arg(long, alias = "dry-run")]
    pub plan: bool,
    /// Also connect the agents that are installed
    #[arg(long)]
    pub connect: bool,
    /// Print the skill with which an agent can walk you through these steps
    #[arg(long, conflicts_with_all = ["folder", "answers", "plan", "connect"])]
    pub skill: bool,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Initialised {
    pub base: PathBuf,
    pub project: Option<String>,
    pub plan: Proposal,
    /// False if the plan was only shown, or there was nothing to do.
    pub applied: bool,
    pub saved: Saved,
    pub connected: Vec<Agent>,
    /// What the check of the result found amiss.
    pub findings: Vec<Finding>,
    #[serde(rename = "remarks")]
    pub notes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skill: Option<String>,
}

impl View for Initialised {
    fn is_finding(&self) -> bool {
        self.findings.iter().any(|finding| finding.health == Health::Error)
    }
}

impl Command for Init {
    const MANIFEST: Manifest = Manifest {
        risk: Risk::ChangesAgentSettings,
        person_only_options: &["--connect"],
        cost: Cost::Slow,
        ..changes_base("init")
    };
    type View = Initialised;

    fn base(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    fn only_shows(&self) -> bool {
        self.plan || self.skill
    }

    fn run(self, app: &App, dialogue: &dyn Dialogue, permit: Permit) -> Result<Initialised, AppError> {
        let mut view = Initialised { base: app.base.root().into(), ..Initialised::default() };
        if self.skill {
            return Ok(Initialised { skill: Some(SETUP_SKILL.into()), ..view });
        }
        app.base.require_usable_folder()?;
        if app.has_base() {
            app.settings()?;
        }
        let setup = app.base.plan_setup(&self.gather_answers(app, dialogue)?, &app.world.folder)?;
        let machine = app.machine();
        let agents = if self.connect { machine.installed() } else { Vec::new() };
        let plans = Plans::to_connect(app, &machine, &agents, &Level::User, None)?;
        view.project = setup.project.clone();
        view.plan = plans.proposal(app);
        view.plan.steps.splice(0..0, steps(app, &setup));
        view.notes.extend(self.notes(app, &setup, &agents));
        if self.plan {
            return Ok(view);
        }
        if !view.plan.is_empty() {
            // A file of answers is consent to the base that it describes, and not to anyone else's files.
            match self.answers.is_some() && plans.is_empty() {
                true => dialogue.show(&view.plan),
                false => dialogue.confirm(&view.plan)?,
            }
            view.applied = true;
        }
        fs_err::create_dir_all(app.base.root())?;
        view.notes.extend(plans.apply(app, &machine, &permit)?);
        view.saved = app.save(permit, setup.change)?;
        view.findings = doctor::examine_base(app);
        view.findings.extend(doctor::examine_agents(app, &agents));
        view.findings.retain(|finding| finding.health != Health::Ok);
        view.connected = agents;
        Ok(view)
    }
}

impl Init {
    fn gather_answers(&self, app: &App, dialogue: &dyn Dialogue) -> Result<Answers, AppError> {
        if let Some(file) = &self.answers {
            return Ok(Answers::read(&app.world.resolve(file))?);
        } else if app.has_base() {
            return Ok(Answers::default());
        }
        let ask = |question: &str, default: &str| {
            if self.plan { Ok(default.into()) } else { dialogue.ask(question, default) }
        };
        let git_name = Git::new(&app.world.folder).query(&["config", "user.name"])?.unwrap_or_default();
        let name = ask("What should agents call you?", &git_name)?;
        let style = ask("How do you like answers? (\"concise\", \"explain each step\", or nothing)", "")?;
        let mut modules = Vec::new();
        for module in Module::ALL {
            let question = format!("Add the {} module? {}.", module.name, module.description);
            let wanted = loop {
                match ask(&question, if module.is_default { "yes" } else { "no" })?.to_lowercase().as_str() {
                    "y" | "yes" => break true,
                    "n" | "no" => break false,
                    _ => dialogue.progress("Please answer yes or no."),
                }
            };
            modules.extend(wanted.then(|| module.name.into()));
        }
        Ok(Answers { name: Some(name), answer_style: Some(style), modules: Some(modules) })
    }

    fn notes(&self, app: &App, setup: &Setup, agents: &[Agent]) -> Vec<String> {
        let base = shlex::try_quote(&app.base.root().to_string_lossy()).unwrap_or_default().into_owned();
        let is_default = jarvis_sys::path::real(&app.world.default_base()) == app.base.root();
        let notes = [
            (!is_default || !app.is_usual_base()).then(|| match cfg!(windows) {
                true => format!(
                    "To keep using this base, run once: setx JARVIS_HOME \"{}\"",
                    app.base.root().display()
                ),
                false => {
                    format!("To keep using this base, add to your shell's profile: export JARVIS_HOME={base}")
                }
            }),
            setup.project.is_none().then(|| {
                "No repository was registered. `jarvis project add PATH` registers any folder.".into()
            }),
            (self.connect && agents.is_empty()).then(|| {
                "No agent is installed. Run `jarvis connect` once Claude Code, Codex or Gemini CLI is.".into()
            }),
            (!self.connect && setup.creates_base)
                .then(|| "Next, `jarvis connect` puts Jarvis to work in your agents.".into()),
        ];
        notes.into_iter().flatten().collect()
    }
}

fn steps(app: &App, setup: &Setup) -> Vec<String> {
    let mut steps = Vec::new();
    if setup.creates_base {
        steps.push(format!("Create a base in {}, as a git repository.", app.short(app.base.root())));
    }
    steps.extend(setup.added_modules.iter().map(|name| format!("Add the {name} module.")));
    if let Some(id) = setup.project.as_ref().filter(|_| setup.registers) {
        steps.push(format!("Register this repository as the project {id}."));
    }
    let files: Vec<_> =
        setup.change.files().map(|file| file.strip_prefix(app.base.root()).unwrap_or(file)).collect();
    if !files.is_empty() {
        let names: Vec<_> = files.iter().map(|file| jarvis_sys::path::with_slashes(file)).collect();
        steps.push(format!("Write there: {}.", names.join(", ")));
    }
    steps
}
