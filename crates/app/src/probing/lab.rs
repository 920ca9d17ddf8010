//! A scratch world with a home, a base and a repository of its own, in which a second Jarvis runs.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use jarvis_gate::Permit;
use jarvis_model::text::{clip, one_line};
use jarvis_model::{Agent, FORMAT, redact};
use jarvis_store::Store;
use jarvis_sys::fs::{create_private_folder, read_text, replace_derived, scratch_folder};
use jarvis_sys::path::real;
use jarvis_sys::process::{Ending, Tree, command, shell_code};

use super::evidence::VERSION;
use super::{Adapter, CURE_MARK, Evidence, ProbeOutcome, Realness};
use crate::{App, AppError};

const USUAL_TIME: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(20);
/// All that a program gets of the user's variables.
const INHERITED: [&str; 8] = ["PATH", "LANG", "TMPDIR", "TEMP", "TMP", "SYSTEMROOT", "COMSPEC", "PATHEXT"];

/// How far a probe may go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Depth {
    /// No agent's program starts.
    Quick,
    Usual,
    /// Real models answer, and downloads are made.
    Spending,
}

pub(super) enum Shortfall {
    Failed(String),
    Unavailable(String),
    Skipped(String),
}

pub(super) type Proof<T = ()> = Result<T, Shortfall>;

pub(super) struct Lab<'a> {
    /// The user's own.
    pub app: &'a App<'a>,
    pub depth: Depth,
    pub permit: &'a Permit,
    /// A word that only this probe knows, so that no answer can be ready-made.
    pub mark: String,
    pub agent: Cell<Agent>,
    pub has_spent: Cell<bool>,
    pub time: Cell<Duration>,
    /// Why a stand-in took the place of something real.
    pub excuse: Cell<Option<String>>,
    pub variables: RefCell<BTreeMap<String, String>>,
    began: Instant,
    top: PathBuf,
    adapters: RefCell<Vec<Adapter>>,
    runs: RefCell<Vec<String>>,
    observations: RefCell<Vec<String>>,
    _folder: tempfile::TempDir,
}

/// A program that has ended.
pub(super) struct Ran {
    pub code: i32,
    pub output: String,
    pub errors: String,
}

impl<'a> Lab<'a> {
    pub fn new(app: &'a App, depth: Depth, permit: &'a Permit) -> io::Result<Self> {
        let folder = scratch_folder()?;
        let inherited = app.world.variables.iter().filter(|(name, _)| INHERITED.contains(&name.as_str()));
        let lab = Self {
            app,
            depth,
            permit,
            mark: ["probe".into(), String::from_iter((0..8).map(|_| fastrand::lowercase()))].concat(),
            agent: Cell::new(Agent::Claude),
            has_spent: Cell::new(false),
            time: Cell::new(USUAL_TIME),
            excuse: Cell::new(None),
            variables: RefCell::new(inherited.map(|(name, value)| (name.clone(), value.clone())).collect()),
            began: Instant::now(),
            top: real(folder.path()),
            adapters: RefCell::default(),
            runs: RefCell::default(),
            observations: RefCell::default(),
            _folder: folder,
        };
        create_private_folder(&lab.path("app"))?;
        replace_derived(&lab.top.join("gitconfig"), "[user]\nname = Probe\nemail = probe@example.com\n")?;
        for (name, value) in
            [("HOME", "~"), ("USERPROFILE", "~"), ("JARVIS_HOME", "~/.jarvis"), ("GIT_CONFIG_NOSYSTEM", "1")]
        {
            lab.set(name, &lab.fill(value));
        }
        lab.set("GIT_CONFIG_GLOBAL", &lab.top.join("gitconfig").to_string_lossy());
        Ok(lab)
    }

    /// Returns a path in the scratch home.
    pub fn path(&self, relative: &str) -> PathBuf {
        self.top.join("home").join(self.fill(relative))
    }

    /// Fills in `MARK`, `{agent}`, `{now}` and `~`.
    pub fn fill(&self, text: &str) -> String {
        let text = text.replace("MARK", &self.mark).replace("{agent}", self.agent.get().name());
        text.replace("{now}", &self.app.now().to_string())
            .replace('~', &self.top.join("home").to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/"))
    }

    pub fn set(&self, name: &str, value: &str) {
        self.variables.borrow_mut().insert(name.into(), value.into());
    }

    pub fn write(&self, relative: &str, text: &str) -> io::Result<()> {
        replace_derived(&self.path(relative), self.fill(text))
    }

    pub fn read(&self, relative: &str) -> String {
        read_text(&self.path(relative), 16 << 20).unwrap_or_default()
    }

    pub fn passes_through(&self, name: &str, kind: Realness) {
        let (adapter, mut all) = (Adapter { name: name.into(), kind }, self.adapters.borrow_mut());
        if !all.contains(&adapter) {
            all.push(adapter);
        }
    }

    /// Notes an effect that was looked for, and fails if it is not there.
    pub fn observe(&self, is_so: bool, effect: &str) -> Proof {
        if !is_so {
            return Err(Shortfall::Failed(format!("it was not so that {}", self.shown(effect))));
        }
        self.observations.borrow_mut().push(self.shown(effect));
        Ok(())
    }

    /// Gives a command this world's folder and variables, and none besides.
    pub fn place(&self, command: &mut Command) {
        command.env_clear().envs(self.variables.borrow().iter()).current_dir(self.path("app"));
    }

    /// Runs the second Jarvis, with the arguments of a line.
    pub fn jarvis(&self, line: &str, input: &str) -> Proof<Ran> {
        self.passes_through("jarvis", Realness::Real);
        self.run_words(&self.app.world.binary, "jarvis", line, input)
    }

    pub fn git(&self, line: &str) -> Proof<Ran> {
        self.passes_through("git", Realness::Real);
        self.run_words("git", "git", line, "")
    }

    pub fn run(&self, mut command: Command, label: &str, input: &str) -> Proof<Ran> {
        let ([stdin, stdout, stderr], began) =
            (["input", "output", "errors"].map(|name| self.top.join(name)), Instant::now());
        replace_derived(&stdin, input)?;
        self.place(&mut command);
        command.stdin(File::open(stdin)?).stdout(File::create(&stdout)?).stderr(File::create(&stderr)?);
        let tree = Tree::spawn(command)
            .map_err(|error| Shortfall::Failed(format!("`{label}` did not start: {error}")))?;
        let Ending::Exited(status) = tree.finish(Duration::MAX, || self.must_end())? else {
            return Err(self.cut_short(&format!("`{label}`")));
        };
        let [output, errors] = [stdout, stderr].map(|file| read_text(&file, 16 << 20).unwrap_or_default());
        let code = shell_code(status);
        self.runs.borrow_mut().push(format!(
            "{}: exit {code} after {} ms",
            self.shown(label),
            began.elapsed().as_millis()
        ));
        Ok(Ran { code, output, errors })
    }

    pub fn wait_until<T>(&self, what: &str, mut look: impl FnMut() -> Option<T>) -> Proof<T> {
        loop {
            match look() {
                Some(found) => return Ok(found),
                None if self.must_end() => return Err(self.cut_short(&format!("the wait for {what}"))),
                None => std::thread::sleep(POLL),
            }
        }
    }

    pub fn conclude(self, name: &str, proof: Proof) -> Evidence {
        let (outcome, reason) = match proof {
            Ok(()) if self.observations.borrow().is_empty() => {
                (ProbeOutcome::Failed, Some("no effect was observed".into()))
            }
            Ok(()) => (ProbeOutcome::Passed, self.excuse.take()),
            Err(Shortfall::Failed(reason)) => (ProbeOutcome::Failed, Some(reason)),
            Err(Shortfall::Unavailable(reason)) => (ProbeOutcome::Unavailable, Some(reason)),
            Err(Shortfall::Skipped(reason)) => (ProbeOutcome::Skipped, Some(reason)),
        };
        self.end_jobs();
        Evidence {
            format: FORMAT,
            name: name.into(),
            observed_at: self.app.now(),
            version: VERSION.into(),
            outcome,
            reason: reason.map(|reason| self.shown(&reason)),
            has_spent: self.has_spent.get(),
            adapters: self.adapters.take(),
            runs: self.runs.take(),
            observations: self.observations.take(),
        }
    }

    /// A ticket's process belongs to nobody, and only the stop flag reaches it.
    fn end_jobs(&self) {
        let second = App::new(self.app.world, Some(&self.path(".jarvis")));
        let has_jobs =
            || second.queue().tickets(jarvis_store::Choice::Open).is_ok_and(|open| !open.is_empty());
        if has_jobs() && Store::new(&second.base.state()).stop(None).is_ok() {
            (0..250).take_while(|_| has_jobs()).for_each(|_| std::thread::sleep(POLL));
        }
    }

    fn run_words(&self, program: impl AsRef<OsStr>, name: &str, line: &str, input: &str) -> Proof<Ran> {
        let mut command = command(program);
        command.args(shlex::split(line).unwrap_or_default().iter().map(|word| self.fill(word)));
        self.run(command, &format!("{name} {}", self.fill(line)), &self.fill(input))
    }

    fn must_end(&self) -> bool {
        self.began.elapsed() >= self.time.get() || self.app.world.is_cancelled() || self.app.is_stopped()
    }

    fn cut_short(&self, what: &str) -> Shortfall {
        match self.began.elapsed() >= self.time.get() {
            true => Shortfall::Failed(format!("{what} had not ended after {} s", self.time.get().as_secs())),
            false => Shortfall::Skipped("it was interrupted".into()),
        }
    }

    fn shown(&self, text: &str) -> String {
        clip(&one_line(&redact(&text.replace(&*self.top.join("home").to_string_lossy(), "SCRATCH"))), 1_200)
            .into()
    }

    /// Returns the folder that comes first on this world's PATH.
    pub fn own_programs(&self) -> Proof<PathBuf> {
        let (folder, rest) =
            (self.top.join("bin"), self.variables.borrow().get("PATH").cloned().unwrap_or_default());
        let joined = std::env::join_paths([folder.clone()].into_iter().chain(std::env::split_paths(&rest)))
            .map_err(io::Error::other)?;
        self.set("PATH", &Path::new(&joined).to_string_lossy());
        Ok(folder)
    }
}

impl Ran {
    /// Fails unless it exited with this code.
    pub fn exited(self, code: i32, label: &str) -> Proof<Self> {
        if self.code == code {
            return Ok(self);
        }
        let answer: serde_json::Value = serde_json::from_str(&self.output).unwrap_or_default();
        let said =
            [&answer["error"]["message"], &answer["standing"]].into_iter().find_map(|text| text.as_str());
        let said = said.unwrap_or(if self.errors.is_empty() { &self.output } else { &self.errors });
        let cure =
            answer["error"]["hint"].as_str().map(|cure| format!("{CURE_MARK}{cure}")).unwrap_or_default();
        Err(Shortfall::Failed(format!(
            "`{}` exited with {}: {}{cure}",
            clip(label, 60),
            self.code,
            clip(said, 600)
        )))
    }
}

impl From<io::Error> for Shortfall {
    fn from(error: io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<AppError> for Shortfall {
    fn from(error: AppError) -> Self {
        Self::Failed(error.with_hint())
    }
}
