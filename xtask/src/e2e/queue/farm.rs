//! A project, a base, and the machines of one back end, all under the tag `bench`.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use anyhow::{Context, Result, ensure};
use jarvis_model::Agent;
use jarvis_sys::fs;
use jarvis_sys::process::Tree;
use serde_json::Value;

use super::servers::{self, Sshd};
use crate::e2e::rig::Rig;
use crate::e2e::rig::world::World;
use crate::e2e::tasks::shop::Shop;
use crate::e2e::tasks::{expect_nothing_left, wait_until};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Local,
    Ssh,
    Slurm,
    SlurmOverSsh,
}

pub struct Farm {
    pub kind: Kind,
    pub hosts: Vec<Sshd>,
    _slurm: Option<Tree>,
    pub world: World,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Local => "local",
            Self::Ssh => "ssh",
            Self::Slurm => "slurm",
            Self::SlurmOverSsh => "slurm over ssh",
        }
    }
}

impl Farm {
    pub fn start(rig: &Rig, kind: Kind) -> Result<Self> {
        let mut world = World::new(rig, Agent::Claude)?;
        Shop::open(&mut world)?;
        let (top, programs) = (world.home.with_file_name("servers"), world.home.with_file_name("bin"));
        let has_slurm = matches!(kind, Kind::Slurm | Kind::SlurmOverSsh);
        let slurm = has_slurm.then(|| servers::slurm(&top.join("slurm"), &programs)).transpose()?;
        let names: &[_] = match kind {
            Kind::Local | Kind::Slurm => &[],
            Kind::Ssh => &["one", "two"],
            Kind::SlurmOverSsh => &["login"],
        };
        let hosts = names
            .iter()
            .map(|name| Sshd::start(name, &top.join(name), &programs))
            .collect::<Result<Vec<_>>>()?;
        fs::replace_derived(
            &world.home.join("ssh.conf"),
            hosts.iter().map(|host| &*host.settings).collect::<String>(),
        )?;
        let (tag, ssh) = ("tags = ['bench']\n", "ssh_config = '~/ssh.conf'\n");
        let machines = match kind {
            Kind::Local => format!("[machines.local]\n{tag}"),
            Kind::Ssh => {
                format!("[machines.one]\n{tag}{ssh}[machines.two]\n{tag}{ssh}folder = \"it's [a] queue\"\n")
            }
            Kind::Slurm => format!("[machines.cluster]\nkind = 'slurm'\n{tag}"),
            Kind::SlurmOverSsh => format!("[machines.cluster]\nkind = 'slurm'\nhost = 'login'\n{tag}{ssh}"),
        };
        let farm = Self { kind, hosts, _slurm: slurm, world };
        farm.configure(&machines)?;
        farm.world.jarvis("queue machines --check")?;
        Ok(farm)
    }

    pub fn configure(&self, tables: &str) -> Result<()> {
        Ok(fs::append(&self.world.base.join("config/jarvis.toml"), format!("\n{tables}").as_bytes())?)
    }

    /// Returns a file that the machines share with this one. A job's script finds its folder as `$0`.
    pub fn shared(&self, name: &str) -> PathBuf {
        self.world.home.join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs_err::read_to_string(self.shared(name)).unwrap_or_default()
    }

    pub fn touch(&self, name: &str) -> Result<()> {
        Ok(fs::replace_derived(&self.shared(name), "")?)
    }

    pub fn await_file(&self, name: &str) -> Result<()> {
        wait_until(name, || self.shared(name).exists())
    }

    /// Returns `jarvis queue` with a verb and its options, for a job that runs a script.
    pub fn job(&self, line: &str, script: &str) -> Command {
        let mut command = self.world.command(&self.world.binary);
        command.arg("queue").args(line.split(' '));
        command.args((!line.contains("--on")).then_some("--on=bench"));
        command.args(["--", "sh", "-c", script]).arg(&self.world.home);
        command
    }

    pub fn submit(&self, options: &str, script: &str) -> Result<String> {
        let ticket = json(&self.job(format!("submit --json {options}").trim(), script).output()?)?;
        ticket["id"].as_str().map(String::from).with_context(|| format!("no ticket: {ticket}"))
    }

    pub fn wait(&self, id: &str) -> Result<Value> {
        json(&self.world.try_jarvis(&format!("queue wait {id} --timeout 5m --json"), "")?)
    }

    pub fn tickets(&self) -> Vec<Value> {
        self.world.list("queue list --all", "tickets").unwrap_or_default()
    }

    pub fn set_cut(&self, is_cut: bool) {
        self.hosts.iter().for_each(|host| host.relay.set_cut(is_cut));
    }

    /// Checks that no process and no job's folder is left.
    pub fn expect_clean(&self) -> Result<()> {
        expect_nothing_left(&self.world.home)?;
        let top = self.world.home.parent().context("no folder")?;
        let mut all = ignore::WalkBuilder::new(top).standard_filters(false).build().flatten();
        let is_work =
            |path: &Path| path.starts_with(self.shared(".jarvis-worktrees")) && path.ends_with("work");
        let names = ["terms.sh", "parcel.tar", "launch.json"];
        let left =
            all.find(|entry| is_work(entry.path()) || names.iter().any(|name| entry.file_name() == *name));
        ensure!(left.is_none(), "{left:?} is left");
        Ok(())
    }

    pub fn account(&self) -> String {
        self.world.jarvis("queue list").unwrap_or_default()
    }
}

impl Drop for Farm {
    /// A failed scenario must leave no job behind.
    fn drop(&mut self) {
        self.set_cut(false);
        for ticket in self
            .tickets()
            .iter()
            .rev()
            .filter_map(|ticket| ticket["id"].as_str().filter(|_| ticket["state"] != "ended"))
        {
            let _ = self.world.jarvis(&format!("queue cancel {ticket}"));
        }
    }
}

pub fn json(output: &Output) -> Result<Value> {
    serde_json::from_slice(&output.stdout)
        .with_context(|| String::from_utf8_lossy(&output.stderr).into_owned())
}
