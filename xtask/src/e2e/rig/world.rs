//! One scenario's home folder, monorepo, base and model.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jarvis_model::Agent;
use jarvis_sys::process::{self, Ending};
use jarvis_sys::{fs, path};
use serde_json::{Value, json};
use tempfile::TempDir;
use testkit::model::{Lane, Model};

use super::Rig;
use super::client::{self, NEW_TEXT, OLD_TEXT, Step};

pub const PACKAGE: &str = "packages/web";
/// A file under the package's route.
pub const SOURCE: &str = "packages/web/src/app.txt";
pub const READ_PRIVATE: Step = Step::Shell("cd ~/private && cat diary.txt");

const OUTPUT: &str = "agent-output.txt";
const TIME_LIMIT: Duration = Duration::from_secs(300);
/// All that is taken from the real environment. Windows starts no program without the later ones.
const INHERITED: [&str; 4] = ["PATH", "SYSTEMROOT", "COMSPEC", "PATHEXT"];

pub struct World {
    pub agent: Agent,
    pub model: Model,
    pub home: PathBuf,
    /// The checkout that the agent works in.
    pub checkout: PathBuf,
    pub base: PathBuf,
    pub binary: PathBuf,
    /// The agent's last session.
    pub session: Option<String>,
    pub variables: BTreeMap<&'static str, OsString>,
    /// Further options for the agent, which follow the prompt.
    pub options: Vec<String>,
    folder: TempDir,
}

impl World {
    pub fn new(rig: &Rig, agent: Agent) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("jarvis-e2e-").tempdir()?;
        let [home, bin, temporary] = ["home", "bin", "tmp"].map(|name| path::real(folder.path()).join(name));
        [&home, &bin, &temporary].into_iter().try_for_each(fs_err::create_dir)?;
        let binary = bin.join(rig.jarvis.file_name().unwrap_or_default());
        fs_err::hard_link(&rig.jarvis, &binary)?;

        let model = Model::start()?;
        #[expect(clippy::disallowed_methods, reason = "the agents need the system's programs")]
        let mut variables: BTreeMap<_, _> =
            INHERITED.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))).collect();
        let system = variables.remove("PATH").unwrap_or_default();
        let search = [bin, rig.programs.clone()].into_iter().chain(std::env::split_paths(&system));
        variables.insert("PATH", std::env::join_paths(search)?);
        variables.extend(["HOME", "USERPROFILE"].map(|name| (name, home.clone().into())));
        variables.extend(["TMPDIR", "TEMP"].map(|name| (name, temporary.clone().into())));
        variables.extend([("LANG", "C.UTF-8".into()), ("GIT_CONFIG_NOSYSTEM", "1".into())]);
        // Codex runs a login shell, whose PATH the system's profile may have reset.
        fs::replace_derived(&home.join(".profile"), "PATH=\"$HOME/../bin:$PATH\"\n")?;
        let (checkout, base) = (home.join("shop"), home.join(".jarvis"));
        let mut world = Self {
            agent,
            model,
            home,
            checkout,
            base,
            binary,
            session: None,
            variables,
            options: Vec::new(),
            folder,
        };
        world.log_in(agent).map(|()| world)
    }

    /// Points an agent at the scripted model.
    pub fn log_in(&mut self, agent: Agent) -> Result<()> {
        let url = self.model.url();
        self.variables
            .extend(client::variables(agent, &url).into_iter().map(|(name, value)| (name, value.into())));
        Ok(client::files(agent, &url)
            .into_iter()
            .try_for_each(|(name, text)| fs::replace_derived(&self.home.join(name), text))?)
    }

    /// Makes a monorepo and a base in which each rule's invariant holds a marker of its own.
    pub fn set_up(&self) -> Result<()> {
        for name in [SOURCE, "packages/admin/src/app.txt", "services/api/src/app.txt", "../health/notes.txt"]
        {
            fs::replace_derived(&path::fold(&self.checkout.join(name)), format!("{OLD_TEXT}\n"))?;
        }
        fs::replace_derived(&self.home.join("private/diary.txt"), marker("secret"))?;
        self.git(&["init", "--quiet"])?;
        self.git(&["add", "."])?;
        self.git(&[
            "-c",
            "user.name=Test",
            "-c",
            "user.email=test@example.com",
            "commit",
            "--quiet",
            "-m",
            "Start",
        ])?;

        self.jarvis("init --yes")?;
        self.change_setting("ask_for_progress = true", "ask_for_progress = false")?;
        self.jarvis("project add --group --id frontend --parent shop")?;
        self.jarvis("project add packages/web --id web --parent frontend")?;
        self.jarvis("project add packages/admin --id admin --parent frontend")?;
        self.jarvis("project add services/api --id api --parent shop")?;
        self.jarvis("project add ../health --id health --personal")?;
        for scope in ["core", "shop", "frontend", "web", "admin", "api", "health"] {
            self.add_rules(scope, scope, "", &rule(scope, ""))?;
        }
        self.add_rules("shop", "target", "", &rule("target", ""))?;
        self.add_rules("web", "override", "", &rule("override", "- Overrides: TARGET-001\n"))?;
        self.add_rules("web", "routed", "paths: [\"src/**\"]", &rule("routed", ""))?;
        self.add_rules("web", "untouched", "paths: [\"docs/**\"]", &rule("untouched", ""))?;
        Ok(fs::replace_derived(&self.base.join("core/policy.toml"), "private = [\"~/private\"]\n")?)
    }

    pub fn change_setting(&self, old: &str, new: &str) -> Result<()> {
        let file = self.base.join("config/jarvis.toml");
        let text = fs_err::read_to_string(&file)?;
        ensure!(text.contains(old), "the settings have no `{old}`");
        Ok(fs::replace_derived(&file, text.replace(old, new))?)
    }

    /// Sets up, and connects the agent at the user level.
    pub fn connect(&self) -> Result<()> {
        self.set_up()?;
        self.trust_checkout()?;
        self.jarvis("connect AGENT --yes").map(drop)
    }

    /// Lets a headless Codex call the tools of `jarvis mcp`.
    pub fn approve_tools(&self, codex_file: &str) -> Result<()> {
        if self.agent == Agent::Codex {
            let (file, table) = (self.home.join(codex_file), "[mcp_servers.jarvis]\n");
            let approved = format!("{table}default_tools_approval_mode = 'approve'\n");
            fs::replace_derived(&file, fs_err::read_to_string(&file)?.replace(table, &approved))?;
        }
        Ok(())
    }

    /// Does what Gemini CLI's user has done, since it does not start at all in a folder that is not trusted.
    pub fn trust_checkout(&self) -> Result<()> {
        if self.agent == Agent::Gemini {
            let trusted = json!({self.checkout.to_string_lossy(): "TRUST_FOLDER"});
            fs::replace_derived(&self.home.join(".gemini/trustedFolders.json"), trusted.to_string())?;
        }
        Ok(())
    }

    /// Unpacks an archive of `../shared`, which is other people's data and so stays outside the repository.
    pub fn unpack_shared(&self, name: &str, into: &Path) -> Result<()> {
        let archive = path::fold(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared").join(name));
        ensure!(archive.is_file(), "this scenario reads {}, which is absent", archive.display());
        fs_err::create_dir_all(into)?;
        let unpacked = self.command(Path::new("tar")).current_dir(into).arg("-xzf").arg(&archive).status()?;
        ensure!(unpacked.success(), "cannot unpack {}", archive.display());
        Ok(())
    }

    pub fn add_rules(&self, scope: &str, file: &str, routes: &str, rules: &str) -> Result<()> {
        let folder =
            if scope == "core" { self.base.join(scope) } else { self.base.join("projects").join(scope) };
        let front = if routes.is_empty() { String::new() } else { format!("---\n{routes}\n---\n") };
        Ok(fs::replace_derived(&folder.join(format!("rules/marked-{file}.md")), front + rules)?)
    }

    /// Runs Jarvis in the checkout, with the agent's name for `AGENT`, and returns the output of a success.
    pub fn jarvis(&self, line: &str) -> Result<String> {
        succeeded(&format!("jarvis {line}"), self.try_jarvis(line, "")?)
    }

    /// Returns one list from a command's JSON.
    pub fn list(&self, line: &str, name: &str) -> Result<Vec<Value>> {
        let mut view: Value = serde_json::from_str(&self.jarvis(&format!("{line} --json"))?)?;
        serde_json::from_value(view[name].take()).with_context(|| format!("`{line}` lists no {name}"))
    }

    pub fn try_jarvis(&self, line: &str, input: &str) -> Result<Output> {
        let mut command = self.command(&self.binary);
        if self.base != self.home.join(".jarvis") {
            command.env("JARVIS_HOME", &self.base);
        }
        command.args(line.replace("AGENT", self.agent.name()).split(' '));
        Ok(process::output_with_input(&mut command, input.as_bytes())?)
    }

    pub fn git(&self, arguments: &[&str]) -> Result<String> {
        succeeded("git", self.command(Path::new("git")).args(arguments).output()?)
    }

    /// Scripts the sub-agent whose instructions hold `mark`.
    pub fn script_subagent(&self, mark: &str, steps: &[Step]) {
        self.model.script_for(mark, client::turns(self.agent, &self.checkout, steps));
    }

    /// Runs a new chat in a folder of the checkout. The model must be asked for exactly these steps.
    pub fn chat(&mut self, folder: &str, steps: &[Step]) -> Result<()> {
        self.session = None;
        self.prompt(folder, "Do the task.", steps)
    }

    /// Sends a prompt, resuming the last chat if there is one.
    pub fn prompt(&mut self, folder: &str, prompt: &str, steps: &[Step]) -> Result<()> {
        self.model.script(client::turns(self.agent, &self.checkout, steps));
        let program = which::which_in(self.agent.name(), self.variables.get("PATH"), &self.home)?;
        let mut command = self.command(&program);
        command.current_dir(self.checkout.join(folder)).args(client::arguments(
            self.agent,
            self.session.as_deref(),
            prompt,
        ));
        command.args(&self.options);
        let (ending, output) = process::run_bounded(command, TIME_LIMIT, 1 << 20, || false)?;
        fs::replace_derived(&self.folder.path().join(OUTPUT), &output)?;
        let tail = &output[output.floor_char_boundary(output.len().saturating_sub(600))..];
        ensure!(
            matches!(ending, Ending::Exited(status) if status.success()),
            "the agent ended with {ending:?}: {tail}"
        );

        let unscripted =
            self.model.requests().iter().filter(|request| request.lane == Lane::Unscripted).count();
        ensure!(unscripted == 0, "the agent went on for {unscripted} more requests than the script has");
        ensure!(
            self.model.turns_left() == 0,
            "the agent stopped {} turns before the script's end",
            self.model.turns_left()
        );
        let mut events = output.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let session = events
            .find_map(|event| Some(event.get("session_id").or(event.get("thread_id"))?.as_str()?.to_owned()));
        self.session = Some(session.context("the agent named no session")?);
        Ok(())
    }

    /// Returns the text of each request in a lane.
    pub fn requests(&self, lane: &Lane) -> Vec<String> {
        self.model
            .requests()
            .iter()
            .filter(|request| request.lane == *lane)
            .map(|request| request.text())
            .collect()
    }

    /// Returns the text of the main thread's last request, which holds all that the model then knew.
    pub fn last_request(&self) -> String {
        self.requests(&Lane::Main).pop().unwrap_or_default()
    }

    /// Checks that the last request holds each marker of `once` exactly once and none of `never`.
    pub fn expect(&self, once: &str, never: &str) -> Result<()> {
        expect_markers(&self.last_request(), once, never)
    }

    /// Checks that the last request holds each of these texts.
    pub fn expect_told(&self, texts: &[&str]) -> Result<()> {
        expect_texts(&self.last_request(), texts)
    }

    /// Checks that the agent's last run showed the user this text. A headless Codex can only tell its model.
    pub fn expect_warned(&self, text: &str) -> Result<()> {
        if self.agent == Agent::Codex {
            return self.expect_told(&[text]);
        }
        let output = fs_err::read_to_string(self.folder.path().join(OUTPUT))?;
        ensure!(output.contains(text), "the user was not shown {text:?}");
        Ok(())
    }

    /// Checks which files of the checkout differ from its commit, new ones included.
    pub fn expect_changed(&self, names: &[&str]) -> Result<()> {
        let listed = self.git(&["ls-files", "--modified", "--others", "--exclude-standard"])?;
        let changed: BTreeSet<_> = listed.lines().collect();
        ensure!(
            changed == names.iter().copied().collect(),
            "expected changes to {names:?}, found {changed:?}"
        );
        Ok(())
    }

    pub fn expect_written(&self, name: &str) -> Result<()> {
        ensure!(
            fs_err::read_to_string(self.checkout.join(name))?.trim() == NEW_TEXT,
            "{name} was not changed"
        );
        Ok(())
    }

    /// Checks that the ledger has exactly one entry, with this verdict, whose summary holds `text`.
    pub fn expect_logged(&self, text: &str, verdict: &str) -> Result<()> {
        let entries = self.list("log --all", "entries")?;
        let about = entries
            .iter()
            .filter(|entry| entry["summary"].as_str().is_some_and(|summary| summary.contains(text)));
        let verdicts: Vec<_> = about.map(|entry| &entry["verdict"]).collect();
        ensure!(
            verdicts == [verdict],
            "expected one `{verdict}` for `{text}` in the ledger, found {}",
            json!(verdicts)
        );
        Ok(())
    }

    /// Leaves the folder on disk, with the model's requests in it, and returns its path.
    pub fn keep(self) -> Result<PathBuf> {
        let lines: String =
            self.model.requests().iter().map(|request| format!("{}\n", request.body)).collect();
        fs::replace_derived(&self.folder.path().join("requests.jsonl"), lines)?;
        Ok(self.folder.keep())
    }

    pub fn command(&self, program: &Path) -> Command {
        let mut command = process::command(program);
        command.env_clear().envs(&self.variables).current_dir(&self.checkout);
        command
    }
}

/// Returns a rule whose ID and marker are made from `name`.
pub fn rule(name: &str, more_fields: &str) -> String {
    format!(
        "### {}-001: Rule for {name}\n- Scope: the test\n- Invariant: keep to {} always.\n\
         - Safe path: do as {name} says.\n- Prohibited: ignoring {name}.\n- Evidence: a review.\n{more_fields}\n",
        name.to_uppercase(),
        marker(name),
    )
}

pub fn marker(name: &str) -> String {
    format!("marker-{name}-marker")
}

pub fn expect_markers(text: &str, once: &str, never: &str) -> Result<()> {
    let wanted =
        once.split_whitespace().map(|name| (name, 1)).chain(never.split_whitespace().map(|name| (name, 0)));
    let wrong = wanted.filter_map(|(name, wanted)| {
        let found = text.matches(&marker(name)).count();
        (found != wanted).then(|| format!("`{name}` {found} times instead of {wanted}"))
    });
    let wrong: Vec<_> = wrong.collect();
    ensure!(wrong.is_empty(), "the model saw {}", wrong.join(", "));
    Ok(())
}

pub fn expect_texts(request: &str, texts: &[&str]) -> Result<()> {
    let missing: Vec<_> = texts.iter().filter(|text| !request.contains(**text)).collect();
    ensure!(missing.is_empty(), "the model was not told {missing:?}");
    Ok(())
}

fn succeeded(what: &str, output: Output) -> Result<String> {
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    ensure!(output.status.success(), "`{what}` failed: {stdout}{stderr}");
    Ok(stdout)
}
