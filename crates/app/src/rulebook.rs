//! Putting together all that one action is judged by.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use jarvis_gate::{Chain, HiddenScope, Rulebook};
use jarvis_knowledge::{Kind, Library, Location, Role, Scope, Scopes, Settings};
use jarvis_model::{Agent, Effects, HeldRole, MemoryMode, Problem, Run};
use jarvis_policy::{Layer, Policy, PolicyFile, Setting};
use jarvis_skills::Shelves;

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

pub(crate) struct Gathered {
    pub rulebook: Rulebook,
    pub faults: Faults,
    /// What a grant must cover to hold for the action.
    pub realm: String,
}

/// The errors in policy files.
#[derive(Default)]
pub(crate) struct Faults {
    pub in_chain: Vec<Problem>,
    pub elsewhere: Vec<Problem>,
}

/// Returns the policy of a place, for a command that must know which files are private.
pub(crate) fn policy_at<'a>(app: &App, library: &Library<'a>, here: &Location<'a>) -> Policy {
    chain_at(app, library, here).policy
}

pub(crate) fn chain_at<'a>(app: &App, library: &Library<'a>, here: &Location<'a>) -> Chain {
    Standpoint::at(library, here, &Effects::default()).gather(app, library).rulebook.chain
}

/// Returns what a grant made at a place covers: its project, or else its checkout or folder.
fn realm(place: &Location) -> String {
    let folder = || place.tops().next().unwrap_or(&place.path).to_string_lossy().into_owned();
    place.project().map_or_else(folder, String::from)
}

impl<'s, 'a> Standpoint<'s, 'a> {
    pub fn at(library: &Library<'a>, here: &'s Location<'a>, effects: &'s Effects) -> Self {
        let touched = effects.accesses.iter().map(|access| library.scopes.locate_real(access.real.clone()));
        Self { here, origin: here, effects, touched: touched.collect(), agent: None }
    }

    pub fn gather(&self, app: &App, library: &Library<'a>) -> Gathered {
        let scopes = library.scopes;
        let hidden = scopes.hidden_from(self.origin.scope);
        let setting = self.setting(app, library, &hidden);
        let mut faults = Faults::default();
        let visits = self.visits(scopes);
        let stays = |run: &Run| {
            visits
                .iter()
                .all(|(_, folders)| run.folder.as_ref().is_none_or(|folder| !folders.contains(folder)))
        };
        let at_home = (visits.is_empty() || self.effects.runs.iter().any(stays)).then_some(self.here);
        let realms: BTreeSet<_> = visits.iter().map(|(place, _)| place).chain(at_home).map(realm).collect();
        let mut rulebook =
            Rulebook::new(self.chain(app, scopes, self.here, setting.clone(), &mut faults), MANIFESTS);
        self.keep_outputs(library, &mut rulebook.chain.policy);
        for (place, folders) in visits {
            let mut chain = self.chain(app, scopes, &place, setting.clone(), &mut Faults::default());
            self.keep_outputs(library, &mut chain.policy);
            rulebook.visited.push((chain, folders));
        }
        let hide =
            |scope: &&Scope| HiddenScope { id: scope.id().into(), sources: scopes.source_folders(scope) };
        rulebook.hidden_scopes = hidden.iter().map(hide).collect();
        Gathered { rulebook, faults, realm: Vec::from_iter(realms).join(" + ") }
    }

    /// Adds the `write_once` of the skills that apply where something would change.
    fn keep_outputs(&self, library: &Library<'a>, policy: &mut Policy) {
        let mut seen = BTreeSet::new();
        for (access, place) in self.effects.accesses.iter().zip(self.touched.iter()) {
            if !access.kind.changes() || !seen.insert((place.project(), place.tops().next())) {
                continue;
            }
            for skill in Shelves(library).guarding(place) {
                let anchors = [skill.work_folder(place).unwrap_or(&self.here.path).into()];
                // Like a repository's policy, a skill can only tighten.
                let layer =
                    Layer { origin: &skill.file, anchors: &anchors, in_chain: false, from_repository: true };
                policy.add(&PolicyFile::writing_once(skill.write_once.clone()), &layer);
            }
        }
    }

    fn setting(&self, app: &App, library: &Library<'a>, hidden: &[&Scope]) -> Setting {
        let changes = self.effects.accesses.iter().any(|access| access.kind.changes())
            || !self.effects.hazards.is_empty();
        let is_in_notes =
            |path: &Path| path.iter().any(|name| name.eq_ignore_ascii_case(jarvis_memory::note::FOLDER));
        let bears_on_memory = self.effects.runs.iter().any(|run| run.program == "jarvis")
            || self
                .effects
                .accesses
                .iter()
                .any(|access| is_in_notes(&access.path) || is_in_notes(&access.real));
        let machine = app.machine();
        Setting {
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
            memory: if bears_on_memory { Settings::load(&app.base).0.memory } else { MemoryMode::default() },
            own_scopes: Vec::new(),
            agent_folders: Agent::ALL.map(|agent| machine.folder(agent)).into(),
            binary: app.world.binary.clone(),
            sees_later_input: self.agent != Some(Agent::Codex),
        }
    }

    /// Returns the other projects and checkouts that programs run in, each with those folders.
    ///
    /// A scratch folder is in none, so what runs there is still the working folder's business.
    fn visits(&self, scopes: &'a Scopes) -> Vec<(Location<'a>, Vec<PathBuf>)> {
        let folders = self.effects.runs.iter().filter_map(|run| run.folder.as_ref());
        let mut visits: Vec<(Location, Vec<PathBuf>)> = Vec::new();
        for folder in folders.filter(|folder| **folder != self.here.path).collect::<BTreeSet<_>>() {
            let place = scopes.locate(folder);
            let is_same =
                |other: &Location| other.project() == place.project() && other.tops().eq(place.tops());
            match visits.iter_mut().find(|(other, _)| is_same(other)) {
                Some((_, folders)) => folders.push(folder.clone()),
                None if place.is_work() && !is_same(self.here) => visits.push((place, vec![folder.clone()])),
                None => {}
            }
        }
        visits
    }

    fn chain(
        &self,
        app: &App,
        scopes: &Scopes,
        place: &Location,
        setting: Setting,
        faults: &mut Faults,
    ) -> Chain {
        // Work that began in a monorepo's top is work on its packages too.
        let own = [place.scope, self.origin.scope].into_iter().filter(|scope| scope.kind() != Kind::Core);
        let own = own.filter(|_| scopes.descends_from(place.scope, self.origin.scope));
        let setting = Setting {
            own_scopes: own.map(|scope| (scope.id().into(), scope.folder.clone())).collect(),
            ..setting
        };
        let mut chain = Chain { policy: Policy::new(setting), broken: Vec::new() };
        let walks = self
            .effects
            .accesses
            .iter()
            .filter(|access| access.recursive)
            .map(|access| access.real.as_path());
        for found in policy_files::bearing_on(app, scopes, place, &self.touched, &Vec::from_iter(walks)) {
            let policy_files::Found { file, policy, problems, anchors, in_chain, from_repository } = found;
            let errors: Vec<_> = problems.into_iter().filter(Problem::is_error).collect();
            match policy {
                Some(policy) => chain
                    .policy
                    .add(&policy, &Layer { origin: &file, anchors: &anchors, in_chain, from_repository }),
                None if in_chain => chain.broken.extend(errors.first().cloned()),
                None => {}
            }
            if in_chain { &mut faults.in_chain } else { &mut faults.elsewhere }.extend(errors);
        }
        chain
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
