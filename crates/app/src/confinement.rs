//! Putting together what a sandbox at one place is allowed, and running a command in it.

use std::io;
use std::path::{Path, PathBuf};

use jarvis_gate::Permit;
use jarvis_knowledge::{Library, Location, Settings};
use jarvis_model::{Backend, Effects, Objection, PRESETS, SandboxRules};
use jarvis_policy::Policy;
use jarvis_sandbox::{
    Ending, Limits, Outcome, Refusal, RefusalReason, Sandbox, SandboxError, Streams, worktree_of,
};
use jarvis_sys::git::Checkout;
use jarvis_sys::path::{expand, fold, real};
use jarvis_sys::process::Tail;

use crate::rulebook::{Standpoint, policy_at};
use crate::{App, AppError, policy_files};

/// The rule under which the ledger has the proxy's refusals.
const EGRESS: &str = "sandbox-egress";
pub(crate) const UNCONFINED: &str =
    "this ran UNCONFINED, with no sandbox, because the settings say sandbox = \"none\"";

pub(crate) struct Confinement<'a> {
    app: &'a App<'a>,
    pub backend: Backend,
    pub rules: SandboxRules,
    pub limits: Limits,
    /// A folder that the command may read wherever it lies.
    pub lent: Option<PathBuf>,
    pub state: PathBuf,
    pub is_read_only: bool,
    /// What ends the command, besides an interrupt and a stop.
    pub ends_when: Option<&'a dyn Fn() -> bool>,
    /// Whose package caches it uses.
    pub project: String,
    /// What the policies that widen it say in vain.
    pub warnings: Vec<String>,
    policy: Policy,
    hidden: Vec<PathBuf>,
    folder: PathBuf,
    worktrees: Vec<PathBuf>,
    /// Where a host would be allowed.
    policy_file: PathBuf,
    /// Where that file's relative paths start.
    policy_root: PathBuf,
}

/// Returns the back end that was asked for, or else that of the settings. Only they can do without a sandbox.
pub(crate) fn backend(asked: Option<Backend>, settings: &Settings) -> Result<Backend, AppError> {
    match (asked, settings.sandbox) {
        (Some(Backend::None), chosen) if chosen != Some(Backend::None) => Err(AppError::failed(
            "running without a sandbox takes a setting",
            "if you mean it, put sandbox = \"none\" in the settings",
        )),
        _ => Ok(asked.or(settings.sandbox).unwrap_or_else(Backend::usual)),
    }
}

impl App<'_> {
    pub(crate) fn sandbox_state(&self) -> PathBuf {
        self.base.state().join("cache").join("sandbox")
    }
}

impl<'a> Confinement<'a> {
    pub fn at<'l>(
        app: &'a App,
        library: &Library<'l>,
        here: &Location<'l>,
        backend: Backend,
    ) -> Result<Self, AppError> {
        let (scopes, home) = (library.scopes, &app.world.home);
        let worktree = worktree_of(&here.path, home);
        let (mut rules, mut tightening, mut warnings) = (SandboxRules::default(), Vec::new(), Vec::new());
        for found in policy_files::bearing_on(app, scopes, here, &[], &[&worktree]) {
            // A last good version would let in what has since been revoked, and show what has since been made private.
            if let Some(problem) = found.problems.iter().find(|problem| problem.is_error()) {
                let message = problem.to_string().replace(policy_files::LAST_GOOD_HOLDS, "");
                return Err(AppError::failed(
                    format!("what a sandbox must hide cannot be told: {message}"),
                    problem.cure.clone(),
                ));
            }
            let Some(policy) = found.policy else { continue };
            if found.in_chain && !found.from_repository {
                warnings.extend(found.problems.iter().map(|problem| format!("{problem}; {}", problem.cure)));
            }
            // Only this worktree counts for a relative path: another's may hold a link that a command made.
            let start =
                found.anchors.iter().find(|anchor| anchor.starts_with(&worktree)).unwrap_or(&worktree);
            let absolute = |paths: Vec<String>| {
                Vec::from_iter(
                    paths.iter().map(|path| fold(&expand(path, start, home)).to_string_lossy().into_owned()),
                )
            };
            let own = policy.sandbox;
            match (found.in_chain, found.from_repository) {
                (true, false) => rules.widen(SandboxRules {
                    files: absolute(own.files),
                    certificates: absolute(own.certificates),
                    ..own
                }),
                (true, true) => tightening.push(own),
                (false, _) => {}
            }
        }
        let mut limits = Limits::of(&rules, backend);
        tightening.iter().for_each(|rules| limits.tighten(rules));
        let personal =
            scopes.hidden_from(here.scope).into_iter().flat_map(|scope| scopes.source_folders(scope));
        let repository = || {
            Checkout::at(&worktree)
                .map_or(worktree.clone(), |checkout| checkout.common)
                .to_string_lossy()
                .into_owned()
        };
        Ok(Self {
            app,
            backend,
            rules,
            limits,
            lent: None,
            is_read_only: false,
            ends_when: None,
            worktrees: Vec::new(),
            state: app.sandbox_state(),
            policy: policy_at(app, library, here),
            hidden: personal.map(|folder| real(&folder)).chain([app.base.root().into()]).collect(),
            folder: here.path.clone(),
            project: here.project().map_or_else(repository, String::from),
            policy_file: here.scope.folder.join("policy.toml"),
            policy_root: here.root_of(here.scope).map_or(worktree.clone(), PathBuf::from),
            warnings,
        })
    }

    /// Returns the sandbox of a task, which starts in `folder` and holds each worktree to its own project's policy.
    pub fn over<'l>(
        app: &'a App,
        library: &Library<'l>,
        (first, others): (&Location<'l>, &[Location<'l>]),
        worktrees: &[PathBuf],
        folder: &Path,
        backend: Backend,
    ) -> Result<Self, AppError> {
        let mut whole = Self::at(app, library, first, backend)?;
        for other in others {
            whole.rules.widen(Self::at(app, library, other, backend)?.rules);
        }
        if !others.is_empty() {
            let effects = Effects::default();
            let standpoint =
                Standpoint { touched: others.into(), ..Standpoint::at(library, first, &effects) };
            whole.policy = standpoint.gather(app, library).rulebook.chain.policy;
        }
        Ok(Self { folder: folder.into(), worktrees: worktrees.into(), ..whole })
    }

    /// Returns whether a file must not leave this machine, apart from what it holds.
    pub fn withholds(&self, path: &Path) -> bool {
        self.policy.is_private(path) || self.hidden.iter().any(|hidden| path.starts_with(hidden))
    }

    /// Returns the rules for a copy of the worktree, in a sandbox that knows no policy.
    pub fn portable_rules(&self) -> SandboxRules {
        let worktree = worktree_of(&self.folder, &self.app.world.home);
        let is_harmless = |file: &&String| {
            let file = Path::new(file);
            let holds_hidden = self.hidden.iter().any(|hidden| hidden.starts_with(file));
            !(file.starts_with(&worktree)
                || holds_hidden
                || self.withholds(file)
                || self.policy.reaches_private(file))
        };
        SandboxRules {
            files: self.rules.files.iter().filter(is_harmless).cloned().collect(),
            ..self.rules.clone()
        }
    }

    /// Runs a command. `say` is told at once of each host that is refused, and how to allow it.
    pub fn run(
        &self,
        permit: &Permit,
        command: &[String],
        streams: Streams,
        say: &dyn Fn(&str),
    ) -> Result<Outcome, SandboxError> {
        let (app, world) = (self.app, self.app.world);
        let sandbox = Sandbox {
            backend: self.backend,
            command,
            folder: &self.folder,
            worktrees: &self.worktrees,
            is_read_only: self.is_read_only,
            home: &world.home,
            variables: &world.variables,
            binary: &world.binary,
            rules: &self.rules,
            limits: self.limits,
            policy: &self.policy,
            hidden: &self.hidden,
            lent: self.lent.as_deref(),
            state: &self.state,
            project: &self.project,
            caches: None,
        };
        let is_cancelled =
            || app.is_cancelled() || self.is_stopped() || self.ends_when.is_some_and(|ends| ends());
        sandbox.run(streams, &is_cancelled, &|refusal| {
            let objection = self.objection(refusal);
            say(&format!("jarvis: {}; {}", objection.reason, objection.safe_path));
            app.gate().note_egress(permit, &format!("{}:{}", refusal.host, refusal.port), objection);
        })
    }

    /// Runs `true` in an empty folder, which shows whether the back end works on this machine.
    pub fn try_out(
        app: &'a App,
        backend: Backend,
        permit: &Permit,
        gives_up: Option<&'a dyn Fn() -> bool>,
    ) -> Result<(), SandboxError> {
        let scratch = jarvis_sys::fs::scratch_folder()?;
        let (scopes, folder) = (app.load_scopes(), real(scratch.path()).join("empty"));
        jarvis_sys::fs::create_private_folder(&folder)?;
        let rules = SandboxRules::default();
        let confinement = Self {
            app,
            backend,
            limits: Limits::of(&rules, backend),
            rules,
            lent: None,
            is_read_only: false,
            ends_when: gives_up,
            worktrees: Vec::new(),
            // Only a guest needs anything of the base, which may be read-only.
            state: if backend == Backend::Microvm {
                app.sandbox_state()
            } else {
                real(scratch.path()).join("state")
            },
            policy: Policy::new(jarvis_policy::Setting::default()),
            hidden: Vec::new(),
            folder,
            project: String::new(),
            policy_file: scopes.core().folder.join("policy.toml"),
            policy_root: PathBuf::new(),
            warnings: Vec::new(),
        };
        let said = Tail::new(500);
        match confinement.run(
            permit,
            &["/bin/sh".into(), "-c".into(), ":".into()],
            into_tails(&said, &said),
            &|_| {},
        )? {
            Outcome { code: Some(0), .. } => Ok(()),
            Outcome { ending: Ending::Cancelled, .. } if !gives_up.is_some_and(|gives_up| gives_up()) => {
                Ok(())
            }
            _ => Err(io::Error::other(format!("a shell did not run in the sandbox: {}", said.text())).into()),
        }
    }

    /// Returns why a command did not run to its end.
    pub fn cut_short(&self, ending: Ending) -> Option<String> {
        let Limits { time, output_mb, memory_mb } = self.limits;
        let limit = |what: String, key: &str| {
            Some(format!(
                "it was ended for {what}; `{key}` under [sandbox] in {} sets that limit",
                self.app.short(&self.policy_file)
            ))
        };
        match ending {
            Ending::Exited => None,
            Ending::TimeLimit => {
                limit(format!("running longer than {} s", time.as_secs()), "timeout_seconds")
            }
            Ending::OutputLimit => limit(format!("printing more than {output_mb} MB"), "output_mb"),
            Ending::MemoryLimit => limit(format!("holding more than {memory_mb} MB of memory"), "memory_mb"),
            Ending::Cancelled if self.is_stopped() => Some("it was ended by `jarvis stop`".into()),
            Ending::Cancelled => Some("it was interrupted".into()),
        }
    }

    /// Returns what a failure may be due to, if anything was masked.
    pub fn masking(&self, masked: &[PathBuf]) -> Option<String> {
        let worktree = worktree_of(&self.folder, &self.app.world.home);
        let names: Vec<_> = masked
            .iter()
            .filter(|path| !path.iter().any(|part| part == ".git"))
            .map(|path| worktree.join(path))
            .filter(|path| !self.withholds(path))
            .map(|path| {
                path.strip_prefix(&self.policy_root)
                    .map_or_else(|_| self.app.short(&path), |inner| inner.display().to_string())
            })
            .collect();
        let listed = jarvis_model::text::clip(&names.join(", "), 200).into_owned();
        (!names.is_empty()).then(|| format!("the sandbox masked {listed}; if a test needs such a file, list it in `files` under [sandbox] in {}", self.app.short(&self.policy_file)))
    }

    fn is_stopped(&self) -> bool {
        let machine = self.app.machine();
        self.app.store.is_stopped(machine.calling_agent().and_then(|(_, session)| session))
    }

    fn objection(&self, Refusal { host, port, reason, entry }: &Refusal) -> Objection {
        let preset = PRESETS.iter().find(|(_, hosts)| hosts.contains(&entry.as_str()));
        let addition = preset.map_or_else(
            || format!("\"{entry}\" to `hosts`"),
            |(name, _)| format!("\"{name}\" to `presets`"),
        );
        let first = if self.app.has_base() { "" } else { "run `jarvis init` and " };
        let why = match reason {
            RefusalReason::NotListed => "",
            RefusalReason::LocalAddress => ", which leads to an address on this machine or its network",
        };
        Objection {
            rule: EGRESS.into(),
            reason: format!("the sandbox refused {host}:{port}{why}"),
            safe_path: format!(
                "to allow it, {first}add {addition} under [sandbox] in {}",
                self.app.short(&self.policy_file)
            ),
        }
    }
}

/// Returns streams with no input, of whose output the end is kept.
pub(crate) fn into_tails(output: &Tail, errors: &Tail) -> Streams {
    Streams {
        input: Box::new(io::empty()),
        output: Box::new(output.clone()),
        errors: Box::new(errors.clone()),
    }
}
