//! The machines that take jobs, and the rules of their queue.

use std::time::Duration;

use jiff::civil::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::toml_reader::{Reader, Value};

const MAX_MINUTES: u64 = 7 * 24 * 60;
const MAX_NIGHT_HOURS: u64 = 23;

/// The tables `[queue]` and `[machines]` of the settings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueueRules {
    /// `local` comes first.
    pub machines: Vec<QueueMachine>,
    pub slot: Duration,
    pub night_starts: Time,
    pub night: Duration,
    pub open_per_session: usize,
    pub jumps_need_approval: bool,
    /// How long a job may print nothing before it is reported.
    pub silence: Duration,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct QueueMachine {
    pub name: String,
    pub kind: MachineKind,
    pub tags: Vec<String>,
    /// What `ssh` is given. Slurm without one is run on this machine.
    pub host: Option<String>,
    pub ssh_config: Option<String>,
    /// Where jobs lie on it, from the account's home.
    pub folder: Option<String>,
    /// The file whose lock is the slot, for several accounts that share the machine.
    pub lock: Option<String>,
    /// Jarvis there, which sandboxes and experiments need.
    pub jarvis: Option<String>,
    /// Further arguments of `sbatch`.
    pub sbatch: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MachineKind {
    #[default]
    Local,
    Ssh,
    Slurm,
}

impl Default for QueueRules {
    fn default() -> Self {
        Self {
            machines: vec![QueueMachine { name: Self::LOCAL.into(), ..QueueMachine::default() }],
            slot: Duration::from_mins(30),
            night_starts: Time::constant(1, 0, 0, 0),
            night: Duration::from_hours(5),
            open_per_session: 1,
            jumps_need_approval: true,
            silence: Duration::from_mins(10),
        }
    }
}

impl QueueRules {
    pub const LOCAL: &str = "local";

    pub fn read<'a>(reader: &Reader<'a>, queue: Option<&Value<'a>>, machines: Option<&Value<'a>>) -> Self {
        let keys = [
            "slot_minutes",
            "night_starts",
            "night_hours",
            "open_per_session",
            "jumps_need_approval",
            "silent_minutes",
        ];
        let [slot, starts, night, open, jumps, silence] =
            reader.table(queue).map(|table| reader.fields(table, keys)).unwrap_or_default();
        let at_most = |value: Option<&Value>, most: u64| {
            let number = reader.number(value)?.unsigned_abs();
            if number > most {
                reader.reject(value?, format!("this is more than {most}"), format!("write {most} or less"));
            }
            Some(number.min(most))
        };
        let usual = Self::default();
        let mut rules = Self {
            slot: at_most(slot, MAX_MINUTES).map_or(usual.slot, Duration::from_mins),
            night_starts: starts.and_then(|value| read_time(reader, value)).unwrap_or(usual.night_starts),
            night: at_most(night, MAX_NIGHT_HOURS).map_or(usual.night, Duration::from_hours),
            open_per_session: at_most(open, 1_000).map_or(usual.open_per_session, |count| count as usize),
            jumps_need_approval: reader.flag(jumps).unwrap_or(usual.jumps_need_approval),
            silence: at_most(silence, MAX_MINUTES).map_or(usual.silence, Duration::from_mins),
            ..usual
        };
        for (name, value) in reader.table(machines).into_iter().flatten() {
            match QueueMachine::read(reader, name.get_ref(), value) {
                Some(machine) if machine.kind == MachineKind::Local => rules.machines[0] = machine,
                Some(machine) if rules.machines.iter().any(|earlier| earlier.name == machine.name) => {
                    reader.reject(value, format!("`{}` is set twice", machine.name), "keep one of them");
                }
                machine => rules.machines.extend(machine),
            }
        }
        rules
    }

    /// Returns the machine of a name, or else those with it as a tag.
    pub fn matching(&self, wanted: &str) -> Vec<QueueMachine> {
        let wanted = wanted.trim().to_lowercase();
        match self.machines.iter().find(|machine| machine.name == wanted) {
            Some(named) => vec![named.clone()],
            None => self.machines.iter().filter(|machine| machine.tags.contains(&wanted)).cloned().collect(),
        }
    }
}

impl QueueMachine {
    fn read<'a>(reader: &Reader<'a>, name: &str, value: &Value<'a>) -> Option<Self> {
        let keys = ["kind", "tags", "host", "ssh_config", "folder", "lock", "jarvis", "sbatch"];
        let [kind, tags, host, config, folder, lock, jarvis, sbatch] =
            reader.fields(reader.table(Some(value))?, keys);
        let refuse = |at: Option<&Value>, message: &str, cure: &str| {
            reader.reject(at.unwrap_or(value), message, cure);
            None
        };
        let name = name.to_lowercase();
        if !name.starts_with(char::is_alphanumeric)
            || !name.chars().all(|next| next.is_alphanumeric() || "-_.".contains(next))
        {
            return refuse(None, "this is no name for a machine", "use letters, digits, `-`, `_` and `.`");
        }
        let is_local = name == QueueRules::LOCAL;
        let read_kind = match (reader.text(kind).map(|kind| kind.to_lowercase()).as_deref(), is_local) {
            (None | Some("local"), true) => MachineKind::Local,
            (_, true) => return refuse(kind, "`local` is this machine", "give the other one another name"),
            (None | Some("ssh"), _) => MachineKind::Ssh,
            (Some("slurm"), _) => MachineKind::Slurm,
            (Some("local"), _) => {
                return refuse(kind, "this machine is named `local`", "write [machines.local]");
            }
            (Some(_), _) => return refuse(kind, "this is no kind of machine", "write \"ssh\" or \"slurm\""),
        };
        if let Some(remote) =
            [host, config, folder, lock, jarvis, sbatch].into_iter().flatten().find(|_| is_local)
        {
            return refuse(Some(remote), "`local` takes only `tags`", "give another machine another name");
        }
        let address = reader.text(host).or_else(|| (read_kind == MachineKind::Ssh).then(|| name.clone()));
        if address.as_ref().is_some_and(|host| host.starts_with('-') || host.contains(char::is_whitespace)) {
            return refuse(
                host,
                "this is no host",
                "write a name that `ssh` knows, and put options in its config",
            );
        }
        Some(Self {
            name,
            kind: read_kind,
            tags: reader.texts(tags).iter().map(|tag| tag.to_lowercase()).collect(),
            host: address,
            ssh_config: reader.text(config),
            folder: reader.text(folder),
            lock: reader.text(lock),
            jarvis: reader.text(jarvis),
            sbatch: reader.texts(sbatch),
        })
    }
}

impl MachineKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Local => "local",
            Self::Ssh => "ssh",
            Self::Slurm => "slurm",
        }
    }
}

fn read_time(reader: &Reader, value: &Value) -> Option<Time> {
    let bare = value.get_ref().as_datetime().map(ToString::to_string);
    let text = bare.or_else(|| Some(value.get_ref().as_str()?.trim().into())).unwrap_or_default();
    let time = text.parse().or_else(|_| format!("0{text}").parse()).ok();
    if time.is_none() {
        reader.reject(value, "this is no time of day", "write it as in \"23:30\"");
    }
    time
}
