//! What every command and hook call starts from.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::SystemTime;

use jarvis_agents::Machine;
use jarvis_gate::{Gate, Permit};
use jarvis_knowledge::{Base, Change, Location, Presence, Saved, Scope, Scopes, Settings};
use jarvis_model::text::counted;
use jarvis_model::{Actor, Effects, ToolCall};
use jarvis_store::{SetAside, Store, StoreError};
use jarvis_sys::cache::Cache;
use jarvis_sys::path::{abbreviate, expand, real};
use jarvis_sys::stamp::Stamp;
use jiff::Timestamp;

use crate::AppError;

const HOME_VARIABLE: &str = "JARVIS_HOME";

/// The process's surroundings, read once by the binary.
#[derive(Clone, Debug)]
pub struct World {
    pub home: PathBuf,
    pub folder: PathBuf,
    pub variables: BTreeMap<String, String>,
    /// The running `jarvis`.
    pub binary: PathBuf,
    pub clock: fn() -> SystemTime,
    /// Set when the user interrupts a command that ends gracefully.
    pub cancelled: &'static AtomicBool,
}

/// One base, in one world.
pub struct App<'a> {
    pub(crate) world: &'a World,
    pub(crate) base: Base,
    pub(crate) store: Store,
    /// The client that a server acts for.
    pub(crate) client: Option<Client>,
    pub(crate) actor: Actor<'static>,
    pub(crate) forges: crate::delegation::Clients,
    /// Whether the user listens to the answer instead of reading it.
    pub(crate) is_aloud: bool,
    /// What ends this piece of work and leaves the process running.
    recall: Option<Arc<dyn Fn() -> bool + Send + Sync>>,
}

/// A program that keeps a connection to Jarvis.
#[derive(Clone, Debug)]
pub struct Client {
    pub name: String,
    /// The same for all of its calls, and for no other client's.
    pub session: String,
}

impl World {
    /// Returns a path that the user gave as an absolute one.
    pub(crate) fn resolve(&self, path: &Path) -> PathBuf {
        path.to_str().map_or_else(|| self.folder.join(path), |text| expand(text, &self.folder, &self.home))
    }

    pub(crate) fn default_base(&self) -> PathBuf {
        self.home.join(".jarvis")
    }

    pub(crate) fn jarvis_on_path(&self) -> Option<PathBuf> {
        self.program("jarvis")
    }

    pub(crate) fn program(&self, name: &str) -> Option<PathBuf> {
        jarvis_sys::process::find(name, self.variables.get("PATH"))
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.cancelled.load(std::sync::atomic::Ordering::Relaxed)
    }

    /// Returns the base that a plain `jarvis` would use here.
    fn usual_base(&self) -> PathBuf {
        let named = self.variables.get(HOME_VARIABLE).filter(|folder| !folder.is_empty());
        named.map_or_else(|| self.default_base(), |folder| self.resolve(Path::new(folder)))
    }
}

impl<'a> App<'a> {
    /// Uses the base in `folder`, or else the usual one.
    pub fn new(world: &'a World, folder: Option<&Path>) -> Self {
        let base = Base::new(
            &folder.map_or_else(|| world.usual_base(), |folder| world.resolve(folder)),
            &world.home,
        );
        Self {
            world,
            store: Store::new(&base.state()),
            base,
            client: None,
            actor: Actor::CommandLine,
            forges: Default::default(),
            is_aloud: false,
            recall: None,
        }
    }

    #[must_use]
    pub fn serving(self, client: Client) -> Self {
        Self { client: Some(client), ..self }
    }

    #[must_use]
    pub fn in_hud(self) -> Self {
        Self { actor: Actor::Hud, ..self }
    }

    /// Returns the same base and caller in another world.
    pub(crate) fn within<'w>(&self, world: &'w World) -> App<'w> {
        let (client, recall) = (self.client.clone(), self.recall.clone());
        App {
            client,
            recall,
            actor: self.actor,
            is_aloud: self.is_aloud,
            ..App::new(world, Some(self.base.root()))
        }
    }

    /// Makes its work end also when `is_recalled` says so.
    #[must_use]
    pub(crate) fn until(self, is_recalled: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        let outer = self.recall.clone();
        let either = move || is_recalled() || outer.as_ref().is_some_and(|outer| outer());
        Self { recall: Some(Arc::new(either)), ..self }
    }

    /// Returns whether the user has interrupted the process, or called this work off.
    pub(crate) fn is_cancelled(&self) -> bool {
        self.world.is_cancelled() || self.recall.as_ref().is_some_and(|is_recalled| is_recalled())
    }

    pub(crate) fn must_halt(&self) -> bool {
        self.is_cancelled() || self.is_stopped()
    }

    /// Returns who runs the command, for a note's source, and their session if it is known.
    pub(crate) fn caller(&self) -> Client {
        let machine = self.machine();
        let (name, session) =
            machine.calling_agent().map_or(("the user", None), |(agent, session)| (agent.title(), session));
        self.client
            .clone()
            .unwrap_or(Client { name: name.into(), session: session.unwrap_or_default().into() })
    }

    pub fn now(&self) -> Timestamp {
        (self.world.clock)().try_into().unwrap_or_default()
    }

    pub(crate) fn has_base(&self) -> bool {
        self.base.presence() == Presence::Base
    }

    /// Returns whether a plain `jarvis` would find this base.
    pub(crate) fn is_usual_base(&self) -> bool {
        real(&self.world.usual_base()) == self.base.root()
    }

    /// Returns what an agent must type to reach this binary and this base.
    pub(crate) fn invocation(&self) -> String {
        let quoted = |path: &Path| shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into_owned();
        let program =
            if self.world.jarvis_on_path().is_some() { "jarvis".into() } else { quoted(&self.world.binary) };
        if self.is_usual_base() { program } else { format!("{program} --home {}", quoted(self.base.root())) }
    }

    pub fn short(&self, path: &Path) -> String {
        abbreviate(path, &self.world.home)
    }

    pub(crate) fn machine(&self) -> Machine {
        Machine { home: self.world.home.clone(), variables: self.world.variables.clone() }
    }

    /// Returns the cache in the base's state. A folder that is no base gets none.
    pub(crate) fn cache(&self) -> Option<Cache> {
        self.state_cache().filter(|_| self.has_base())
    }

    /// Returns the same cache, for a command that needs no base.
    pub(crate) fn state_cache(&self) -> Option<Cache> {
        let build = Stamp::of(&self.world.binary)?;
        Some(Cache { folder: self.base.state().join("cache"), build, now: (self.world.clock)() })
    }

    pub(crate) fn load_scopes(&self) -> Scopes {
        Scopes::load(&self.base, self.cache().as_ref())
    }

    /// Returns the settings, after making sure that there is a base that this build can read.
    pub(crate) fn settings(&self) -> Result<Settings, AppError> {
        if !self.has_base() {
            self.base.require_usable_folder()?;
            return Err(AppError::failed(
                format!("there is no base in {}", self.base.root().display()),
                format!("run `jarvis init`, or set {HOME_VARIABLE} if yours is elsewhere"),
            ));
        }
        let (settings, problems) = Settings::load(&self.base);
        match problems.into_iter().find(|problem| problem.code == "newer-format") {
            Some(problem) => Err(AppError::failed(problem.to_string(), problem.cure)),
            None => Ok(settings),
        }
    }

    /// Returns the scopes of a base that exists and can be read.
    pub(crate) fn scopes(&self) -> Result<Scopes, AppError> {
        self.settings().map(|_| self.load_scopes())
    }

    /// Returns the scope named, or else the project of the working folder.
    pub(crate) fn chosen<'s>(
        &self,
        here: &Location<'s>,
        scopes: &'s Scopes,
        id: Option<&str>,
    ) -> Result<&'s Scope, AppError> {
        match (id, here.project()) {
            (Some(id), _) => Ok(scopes.require(id)?),
            (None, Some(_)) => Ok(here.scope),
            (None, None) => Err(AppError::failed(
                format!("{} is in no project", self.world.folder.display()),
                "name a project (`core` is every project's parent), or add this folder with `jarvis project add`",
            )),
        }
    }

    pub(crate) fn effects(&self, call: &ToolCall, folder: &Path) -> Effects {
        jarvis_policy::effects(call, &self.place(folder))
    }

    pub(crate) fn place<'p>(&'p self, folder: &'p Path) -> jarvis_policy::Place<'p> {
        jarvis_policy::Place { folder, home: &self.world.home, variables: &self.world.variables }
    }

    /// Returns whether Jarvis may keep state here. The guard does so even with no base.
    pub(crate) fn keeps_state(&self) -> bool {
        self.base.presence() != Presence::Foreign
    }

    pub(crate) fn gate(&self) -> Gate<'_> {
        Gate { store: &self.store, records: self.keeps_state(), now: self.now() }
    }

    /// Sets the database aside if an error says that it is damaged, and returns what to tell of it.
    pub(crate) fn mending(&self, error: AppError) -> AppError {
        let is_damaged = matches!(error, AppError::Store(StoreError::Damaged { .. }));
        let Some(Ok(Some(SetAside { file, saved }))) = is_damaged.then(|| self.store.set_aside(self.now()))
        else {
            return error;
        };
        AppError::failed(
            format!("the database was damaged, and has been set aside as {}", self.short(&file)),
            format!("run this again: a new one has the {} that could be read", counted(saved, "record")),
        )
    }

    /// Writes and commits a change, which uses up the permit for it.
    pub(crate) fn save(&self, _permit: Permit, change: Change) -> Result<Saved, AppError> {
        Ok(self.base.apply(change)?)
    }
}
