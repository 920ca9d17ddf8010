//! From a project's card and its checkout to its forge, with the token that belongs to that.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use jarvis_forge::{Address, AddressError, Client, Forge, Person};
use jarvis_knowledge::{Kind, Scope, Scopes, Settings};
use jarvis_model::{ForgeKind, ForgeRules};
use jarvis_net::{Endpoint, NetError};
use jarvis_sys::git::{Checkout, Git};
use jarvis_sys::path::real;
use jarvis_sys::process;
use jarvis_tasks::Remote;
use jarvis_tasks::thread::Outlet;

use crate::delegation::charter::require_sound;
use crate::{App, AppError};

const GITHUB_COM: [&str; 2] = ["GH_TOKEN", "GITHUB_TOKEN"];
const ENTERPRISE: [&str; 2] = ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"];
const GITEA: [&str; 2] = ["GITEA_TOKEN", "FORGEJO_TOKEN"];
const COMMAND_TIME: Duration = Duration::from_secs(60);
const MAX_TOKEN_BYTES: u64 = 64 << 10;
/// A command may give tokens that expire.
const TOKEN_TIME: Duration = Duration::from_secs(600);

/// One client for each API and source of a token, with the token and when that was read.
#[derive(Default)]
pub(crate) struct Clients(Mutex<BTreeMap<String, Known>>);

type Known = (Arc<Client>, String, Instant);

/// What a card and a checkout say of a forge. Finding it takes no request and no token.
#[derive(Clone)]
pub(super) struct Berth {
    pub address: Address,
    pub rules: ForgeRules,
    pub scope: Option<String>,
    /// The project's folder.
    pub folder: PathBuf,
    /// Whether any card has the table.
    pub is_declared: bool,
}

/// A forge that can be spoken to.
pub(super) struct Link {
    pub forge: Forge,
    pub berth: Berth,
}

impl Berth {
    /// Core's card speaks of the base's own repository, and of no project's.
    pub fn of(scopes: &Scopes, scope: Option<&Scope>, folder: &Path) -> Result<Self, AppError> {
        let lineage = scope.map(|scope| scopes.lineage(scope)).unwrap_or_default();
        let holder = lineage
            .iter()
            .rev()
            .find(|own| own.forge().is_some() && (own.kind() != Kind::Core || lineage.len() == 1));
        require_sound(
            scopes
                .problems()
                .iter()
                .filter(|problem| holder.is_some_and(|holder| problem.file == holder.card_file())),
        )?;
        let (rules, checkout) = (
            holder.and_then(|holder| holder.forge()).cloned().unwrap_or_default(),
            Checkout::holding(folder),
        );
        let remote = match &rules.remote {
            Some(name) => Git::new(folder).query(&["config", &format!("remote.{name}.url")])?,
            None => checkout.as_ref().and_then(|checkout| checkout.remote_urls().into_iter().next()),
        };
        let fail = |cause: String, cure: &str| {
            let card = holder
                .copied()
                .or(scope)
                .map_or("its project's card".into(), |scope| scope.card_file().display().to_string());
            AppError::failed(
                format!("{}: {cause}", folder.display()),
                format!("{cure} under [forge] in {card}"),
            )
        };
        let address = Address::of(&rules, remote.as_deref()).map_err(|error| match error {
            AddressError::NoRemote => fail(error.to_string(), "name `url` and `repo`"),
            AddressError::UnknownKind(_) => fail(error.to_string(), "put kind = \"gitea\" or \"github\""),
        })?;
        // A group's token must not follow each of its projects to whatever host that is on.
        let is_own = holder.is_none_or(|holder| {
            let is_here = |source: &PathBuf| {
                checkout.as_ref().is_some_and(|checkout| real(source).starts_with(&checkout.root))
            };
            holder.kind() == Kind::Core || scopes.source_folders(holder).iter().any(is_here)
        });
        if !is_own && rules.url.is_none() && !address.is_github_com() {
            return Err(fail(
                format!(
                    "its remote is on {}, which the table that it inherits does not name",
                    address.host()
                ),
                "name `url`",
            ));
        }
        Ok(Self {
            address,
            rules,
            scope: scope.map(|scope| scope.id().into()),
            folder: folder.into(),
            is_declared: holder.is_some(),
        })
    }

    /// Returns that of each project with a checkout on this machine, the widest first.
    pub fn all(scopes: &Scopes) -> Vec<(&Scope, Result<Self, AppError>)> {
        let projects =
            scopes.all().iter().filter(|scope| scope.kind() == Kind::Project && !scope.is_archived());
        let with_folder = |scope| {
            Some((
                scope,
                scopes
                    .source_folders(scope)
                    .into_iter()
                    .map(|folder| real(&folder))
                    .find(|folder| Checkout::holding(folder).is_some())?,
            ))
        };
        let mut found: Vec<_> = projects.filter_map(with_folder).collect();
        found.sort_by_key(|(_, folder)| folder.components().count());
        found.into_iter().map(|(scope, folder)| (scope, Self::of(scopes, Some(scope), &folder))).collect()
    }

    pub fn label(&self) -> &str {
        self.rules.label.as_deref().unwrap_or("jarvis")
    }

    pub fn link(self, app: &App, scopes: &Scopes) -> Result<Link, AppError> {
        let allowed = Settings::load(&app.base).0.allowed_hosts;
        let refuse = |error: NetError| match &error {
            NetError::Refused { entry } => AppError::failed(
                error.to_string(),
                format!("add \"{entry}\" to allowed_hosts in {}", app.short(&app.base.settings_file())),
            ),
            _ => {
                AppError::failed(error.to_string(), "give the forge an https address, as `url` under [forge]")
            }
        };
        Endpoint::new(&self.address.api, &allowed).map_err(refuse)?;
        let key = format!("{:?}", (&self.address.api, &self.rules.token_variable, &self.rules.token_command));
        let mut clients = app.forges.0.lock().unwrap_or_else(PoisonError::into_inner);
        let client = match clients.get(&key).cloned() {
            Some((client, _, read)) if read.elapsed() < TOKEN_TIME => client,
            known => {
                let token = self.token(app, scopes)?;
                let client = match known.filter(|(_, old, _)| *old == token) {
                    Some((client, ..)) => client,
                    None => Client::new(
                        &self.address,
                        &allowed,
                        token.clone(),
                        app.base.state().join("cache/forge"),
                        app.world.clock,
                    )
                    .map_err(refuse)?
                    .into(),
                };
                clients.insert(key, (Arc::clone(&client), token, Instant::now()));
                client
            }
        };
        Ok(Link { forge: Forge { address: self.address.clone(), client }, berth: self })
    }

    fn token(&self, app: &App, scopes: &Scopes) -> Result<String, AppError> {
        let (host, rules) = (self.address.host(), &self.rules);
        let first_line = |text: &str| {
            Some(text.trim().lines().next()?.to_owned())
                .filter(|token| token.chars().all(|letter| letter.is_ascii_graphic()))
        };
        let variable = |name: &str| first_line(app.world.variables.get(name)?);
        let lacking = |cure: String| AppError::failed(format!("there is no token for {host}"), cure);
        if let Some(name) = &rules.token_variable {
            return variable(name)
                .ok_or_else(|| lacking("set the variable that `token_variable` names".into()));
        } else if let Some(line) = &rules.token_command {
            let printed = process::read_bounded(process::shell(line), COMMAND_TIME, MAX_TOKEN_BYTES);
            return printed
                .ok()
                .and_then(|text| first_line(&text))
                .ok_or_else(|| lacking("its `token_command` failed, or printed none".into()));
        }
        // These variables do not say which host they are for.
        let shares = |other: &Self| {
            let has_own = other.rules.token_variable.is_some() || other.rules.token_command.is_some();
            other.is_declared
                && !has_own
                && !other.address.is_github_com()
                && other.address.kind == self.address.kind
                && other.address.api != self.address.api
        };
        let usual: &[&str] = match self.address.kind {
            _ if self.address.is_github_com() => &GITHUB_COM,
            _ if !self.is_declared
                || Self::all(scopes).iter().any(|(_, other)| other.as_ref().is_ok_and(shares)) =>
            {
                &[]
            }
            ForgeKind::GitHub => &ENTERPRISE,
            ForgeKind::Gitea => &GITEA,
        };
        let from_gh = || {
            let mut gh = process::command("gh");
            for name in GITHUB_COM.iter().chain(&ENTERPRISE) {
                gh.env_remove(name);
            }
            gh.args(["auth", "token", "--hostname", host]);
            first_line(&process::read_bounded(gh, COMMAND_TIME, MAX_TOKEN_BYTES).ok()?)
        };
        let is_github = self.address.kind == ForgeKind::GitHub;
        usual.iter().find_map(|name| variable(name)).or_else(|| is_github.then(from_gh).flatten()).ok_or_else(
            || {
                let ways = usual
                    .first()
                    .map(|name| format!("set {name}"))
                    .into_iter()
                    .chain(is_github.then(|| "run `gh auth login`".into()));
                lacking(
                    Vec::from_iter(ways.chain(["name token_variable or token_command under [forge]".into()]))
                        .join(", or "),
                )
            },
        )
    }
}

impl Link {
    pub fn of(app: &App, scopes: &Scopes, outlet: &Outlet) -> Result<Self, AppError> {
        let berth =
            Berth::of(scopes, outlet.scope.as_deref().and_then(|id| scopes.get(id)), &outlet.checkout)?;
        if !berth.address.repo_url().eq_ignore_ascii_case(&outlet.url) {
            let message =
                format!("the task is on {}, and its project now on {}", outlet.url, berth.address.repo_url());
            return Err(AppError::failed(
                message,
                "change the remote or the card back until the task has ended",
            ));
        }
        berth.link(app, scopes)
    }

    /// Returns the outlet of a checkout, whose pull request is for `base` or else for the default branch.
    pub fn outlet(&self, base: Option<&str>) -> Result<Outlet, AppError> {
        let Berth { folder, rules, scope, address, .. } = &self.berth;
        let names = Git::new(folder).text(&["remote"])?;
        let usual = names.lines().find(|name| *name == "origin").or(names.lines().next());
        let (checkout, remote) =
            Checkout::holding(folder).zip(rules.remote.as_deref().or(usual)).ok_or_else(|| {
                AppError::failed(
                    format!("{} has no remote to push to", folder.display()),
                    "add one with `git remote add origin URL`",
                )
            })?;
        Ok(Outlet {
            url: address.repo_url(),
            scope: scope.clone(),
            common: real(&checkout.common),
            checkout: checkout.root,
            remote: remote.into(),
            base: base.map_or_else(|| self.forge.default_branch(), |base| Ok(base.into()))?,
            ..Outlet::default()
        })
    }

    pub fn remote(&self, outlet: &Outlet) -> Remote {
        Remote { name: outlet.remote.clone(), settings: self.forge.client.git_settings(&self.forge.address) }
    }

    /// Returns whether all who can edit another's words count themselves.
    pub fn trusts_writers(&self) -> bool {
        self.berth.rules.approvers.is_empty()
    }

    /// Returns why someone's word does not count, unless it does.
    pub fn bars(&self, person: &Person) -> Result<Option<String>, AppError> {
        let (approvers, login) = (&self.berth.rules.approvers, &person.login);
        Ok(if person.is_bot {
            Some(format!("{login} is a bot, or acted through one"))
        } else if !approvers.is_empty() {
            (!approvers.contains(&login.to_lowercase()))
                .then(|| format!("{login} is not among the approvers"))
        } else {
            match self.forge.may_write(login) {
                Err(error) if error.has_status(&[403]) => Some(format!(
                    "the token may not ask about the rights of {login}; list `approvers` under [forge]"
                )),
                answer => (!answer?).then(|| format!("{login} has no write access")),
            }
        })
    }
}

/// Returns the names of the variables that may hold a forge's token, and so are kept from agents and sandboxes.
pub(in crate::delegation) fn token_variables(scopes: &Scopes) -> BTreeSet<String> {
    let named = scopes.all().iter().filter_map(|scope| scope.forge()?.token_variable.clone());
    [GITHUB_COM, ENTERPRISE, GITEA].concat().into_iter().map(String::from).chain(named).collect()
}
