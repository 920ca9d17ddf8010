//! Putting together all that one action is judged by.

use std::path::{Path, PathBuf};

use jarvis_gate::{HiddenScope, Rulebook};
use jarvis_knowledge::{Library, Location, Role};
use jarvis_model::{Agent, Effects, HeldRole, Problem};
use jarvis_policy::{Layer, Policy, Setting};

use crate::{App, MANIFESTS, policy_files};

/// Who acts, from where, and on what.
pub(crate) struct Standpoint<'s, 'a> {
    /// The working folder, whose chain picks the command rules.
    pub here: &'s Location<'a>,
    /// Where the work began, which decides the personal scopes that it may see.
    pub origin: &'s Location<'a>,
    pub effects: &'s Effects,
    /// Where each of the effects' accesses lies.
    pub touched: std::borrow::Cow<'s, [Location<'a>]>,
    pub agent: Option<Agent>,
}

/// The errors in policy files.
#[derive(Default)]
pub(crate) struct Faults {
    pub in_chain: Vec<Problem>,
    pub elsewhere: Vec<Problem>,
}

/// Returns the rulebook for Jarvis's own commands, which no policy file bears on.
pub(crate) fn empty() -> Rulebook {
    Rulebook::new(Policy::new(Setting::default()), MANIFESTS)
}

/// Returns what a grant made at a place covers: its project, or else its checkout or folder.
pub(crate) fn realm(place: &Location) -> String {
    let folder = || place.tops().next().unwrap_or(&place.path).to_string_lossy().into_owned();
    place.project().map_or_else(folder, String::from)
}

impl<'s, 'a> Standpoint<'s, 'a> {
    pub fn at(library: &Library<'a>, here: &'s Location<'a>, effects: &'s Effects) -> Self {
        let touched = effects.accesses.iter().map(|access| library.scopes.locate_real(access.real.clone()));
        Self { here, origin: here, effects, touched: touched.collect(), agent: None }
    }

    pub fn rulebook(&self, app: &App, library: &Library<'a>) -> (Rulebook, Faults) {
        let scopes = library.scopes;
        let hidden = scopes.hidden_from(self.origin.scope);
        let changes = self.effects.accesses.iter().any(|access| access.kind.changes())
            || !self.effects.hazards.is_empty();
        let machine = app.machine();
        let setting = Setting {
            home: app.world.home.clone(),
            project_roots: self.project_roots(&app.world.home),
            temporary: temporary_folders(app),
            base: app.base.root().into(),
            rule_folders: if changes {
                library.outside_folders(self.touched.iter().chain([self.here]))
            } else {
                Vec::new()
            },
            hidden_scopes: hidden.iter().map(|scope| scope.folder.clone()).collect(),
            agent_folders: Agent::ALL.map(|agent| machine.folder(agent)).into(),
            binary: app.world.binary.clone(),
            sees_later_input: self.agent != Some(Agent::Codex),
        };
        let mut rulebook = Rulebook::new(Policy::new(setting), MANIFESTS);
        rulebook.hidden_scopes = hidden
            .iter()
            .map(|scope| HiddenScope { id: scope.id().into(), sources: scopes.source_folders(scope) })
            .collect();
        let mut faults = Faults::default();
        for found in policy_files::bearing_on(app, scopes, self.here, &self.touched) {
            let policy_files::Found { file, policy, mut problems, anchors, in_chain, from_repository } =
                found;
            problems.retain(Problem::is_error);
            match policy {
                Some(policy) => rulebook
                    .policy
                    .add(&policy, &Layer { origin: &file, anchors: &anchors, in_chain, from_repository }),
                None if in_chain => rulebook.broken_policies.extend(problems.first().cloned()),
                None => {}
            }
            if in_chain { &mut faults.in_chain } else { &mut faults.elsewhere }.extend(problems);
        }
        (rulebook, faults)
    }

    /// Returns a role by its name. Changing folder does not shed one, so it is first sought where the work began.
    pub fn role(&self, library: &Library<'a>, name: &str) -> Option<Role> {
        library.role(self.origin, name).or_else(|| library.role(self.here, name))
    }

    /// Holds the rulebook's subject to a role, or to nothing at all if the role has an error.
    pub fn confine(&self, rulebook: &mut Rulebook, role: &Role, named: Vec<PathBuf>) {
        if let Some(problem) = role.error() {
            rulebook.broken_role =
                Some(format!("the role {} is broken: {problem}; {}", role.name, problem.cure));
            return;
        }
        let is_same_work = self.here.project().is_some() && self.here.project() == self.origin.project();
        let mut anchors: Vec<_> =
            self.origin.tops().chain(self.here.tops().filter(|_| is_same_work)).map(PathBuf::from).collect();
        anchors.extend(anchors.is_empty().then(|| self.origin.path.clone()));
        rulebook.confine(HeldRole {
            name: role.name.clone(),
            confinement: role.confinement.clone(),
            anchors,
            named,
        });
    }

    /// Outside every project and checkout, the folder where the work began stands for one. Home never does.
    fn project_roots(&self, home: &Path) -> Vec<PathBuf> {
        let is_project = |folder: &&Path| !home.starts_with(folder);
        let bare = self.origin.tops().find(is_project).is_none().then_some(self.origin.path.as_path());
        let roots = self.here.tops().chain(self.origin.tops()).chain(bare);
        let mut roots: Vec<_> = roots.filter(is_project).map(PathBuf::from).collect();
        roots.sort_unstable();
        roots.dedup();
        roots
    }
}

fn temporary_folders(app: &App) -> Vec<PathBuf> {
    let named = ["TMPDIR", "TEMP", "TMP"].into_iter().filter_map(|name| app.world.variables.get(name));
    let usual = ["/tmp", "/var/tmp"].into_iter().filter(|_| cfg!(unix));
    named.map(String::as_str).chain(usual).map(PathBuf::from).filter(|folder| folder.is_absolute()).collect()
}
