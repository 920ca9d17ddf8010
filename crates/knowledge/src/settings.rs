//! The user's settings, and the answers that a base is set up from.

mod briefing;

use std::path::Path;
use std::time::Duration;

pub use briefing::BriefSettings;
use jarvis_model::printer::Printer;
use jarvis_model::provider::ProviderSettings;
use jarvis_model::voice::VoiceSettings;
use jarvis_model::{AllowedHosts, Backend, MemoryMode, Problem, QueueRules, TaskRules};

use crate::base::read_optional;
use crate::scope::TeamCard;
use crate::{Base, KnowledgeError, Location, Scopes};
use jarvis_model::toml_reader::{Reader, Value};

/// The key, in the settings and on a card, for the most that an agent should load at start.
pub(crate) const CEILING_KEY: &str = "startup_ceiling_kb";

/// The content of `config/jarvis.toml`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    pub name: Option<String>,
    pub answer_style: Option<String>,
    pub hold_first_write: bool,
    pub send_back_for_checks: bool,
    pub check_timeout: Duration,
    pub memory: MemoryMode,
    pub handoff_cap_bytes: usize,
    /// The size of context at which an agent is told to hand off.
    pub handoff_at_tokens: Option<u64>,
    pub ask_for_progress: bool,
    pub brief: BriefSettings,
    /// The back end, if the user has chosen one.
    pub sandbox: Option<Backend>,
    pub verify_in_sandbox: bool,
    pub tasks: TaskRules,
    pub queue: QueueRules,
    /// The model that the assistant uses.
    pub provider: Option<ProviderSettings>,
    pub printers: Vec<Printer>,
    pub voice: VoiceSettings,
    /// Where Jarvis itself may send anything.
    pub allowed_hosts: AllowedHosts,
    /// In bytes.
    startup_ceiling: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            name: None,
            answer_style: None,
            hold_first_write: true,
            send_back_for_checks: true,
            check_timeout: Duration::from_secs(600),
            memory: MemoryMode::default(),
            handoff_cap_bytes: 6 << 10,
            handoff_at_tokens: Some(150_000),
            ask_for_progress: true,
            brief: BriefSettings::default(),
            sandbox: None,
            verify_in_sandbox: false,
            tasks: TaskRules::default(),
            queue: QueueRules::default(),
            provider: None,
            printers: Vec::new(),
            voice: VoiceSettings::default(),
            allowed_hosts: AllowedHosts::default(),
            startup_ceiling: 60 << 10,
        }
    }
}

impl Settings {
    /// Returns the settings, with the default for whatever is absent or faulty, and the faults.
    pub fn load(base: &Base) -> (Self, Vec<Problem>) {
        let file = base.settings_file();
        read_optional(&file)
            .and_then(|text| Self::parse(&file, &text.unwrap_or_default(), base.home()))
            .unwrap_or_else(|problem| (Self::default(), vec![problem]))
    }

    /// Returns the most bytes that an agent should load when it starts at `here`.
    ///
    /// The narrowest card in the base that sets it decides, then the repository's own, then the settings.
    pub fn startup_ceiling(&self, scopes: &Scopes, here: &Location) -> usize {
        let of_team = |top: &Path| TeamCard::read(&scopes.team_folder(top)?).ok()?.startup_ceiling;
        let of_owner = scopes.lineage(here.scope).iter().rev().find_map(|scope| scope.card.startup_ceiling);
        of_owner.or_else(|| here.tops().find_map(of_team)).unwrap_or(self.startup_ceiling)
    }

    fn parse(file: &Path, text: &str, home: &Path) -> Result<(Self, Vec<Problem>), Problem> {
        let (reader, table) = Reader::open(file, text)?;
        let keys = [
            "format",
            "name",
            "answer_style",
            "hold_first_write",
            "send_back_for_checks",
            "check_timeout_seconds",
            CEILING_KEY,
            "memory",
            "handoff_cap_kb",
            "handoff_at_tokens",
            "ask_for_progress",
            "sandbox",
            "verify_in_sandbox",
            "tasks",
            "queue",
            "machines",
            "provider",
            "printers",
            "voice",
            "allowed_hosts",
            "vaults",
            "river",
            "todo_commands",
            "brief_cap_kb",
            "announce",
            "destinations",
        ];
        let [format, name, style, hold, send_back, timeout, ceiling, rest @ ..] = reader.fields(&table, keys);
        let [memory, cap, threshold, progress, sandbox, confines, tasks, rest @ ..] = rest;
        let [queue, machines, provider, printers, voice, hosts, brief @ ..] = rest;
        reader.require_known_format(format)?;
        let default = Self::default();
        let timeout = reader.number(timeout).map(|seconds| Duration::from_secs(seconds.unsigned_abs()));
        let is_off = |value: &Value| {
            value.get_ref().as_bool() == Some(false)
                || value.get_ref().as_integer().is_some_and(|number| number.as_str() == "0")
        };
        let tokens = || reader.number(threshold).map(i64::unsigned_abs).or(default.handoff_at_tokens);
        let settings = Self {
            memory: read_mode(&reader, memory).unwrap_or_default(),
            handoff_cap_bytes: read_ceiling(&reader, cap).unwrap_or(default.handoff_cap_bytes),
            handoff_at_tokens: if threshold.is_some_and(is_off) { None } else { tokens() },
            ask_for_progress: reader.flag(progress).unwrap_or(default.ask_for_progress),
            sandbox: Backend::read(&reader, sandbox),
            tasks: reader.table(tasks).map(|table| TaskRules::read(&reader, table, true)).unwrap_or_default(),
            queue: QueueRules::read(&reader, queue, machines),
            verify_in_sandbox: reader.flag(confines).unwrap_or(default.verify_in_sandbox),
            brief: BriefSettings::read(&reader, brief, home),
            provider: ProviderSettings::read(&reader, provider),
            printers: Printer::read_all(&reader, printers),
            voice: VoiceSettings::read(&reader, voice),
            allowed_hosts: AllowedHosts::read(&reader, hosts),
            name: reader.text(name),
            answer_style: reader.text(style),
            hold_first_write: reader.flag(hold).unwrap_or(default.hold_first_write),
            send_back_for_checks: reader.flag(send_back).unwrap_or(default.send_back_for_checks),
            check_timeout: timeout.unwrap_or(default.check_timeout),
            startup_ceiling: read_ceiling(&reader, ceiling).unwrap_or(default.startup_ceiling),
        };
        Ok((settings, reader.finish()))
    }
}

fn read_mode(reader: &Reader, value: Option<&Value>) -> Option<MemoryMode> {
    let value = value?;
    if value.get_ref().as_bool() == Some(false) {
        return Some(MemoryMode::Off);
    }
    let mode = value.get_ref().as_str().and_then(|name| MemoryMode::from_name(name.trim()));
    if mode.is_none() {
        reader.reject(value, "this is no mode of memory", "write \"off\", \"on-request\" or \"auto\"");
    }
    mode
}

/// Returns a ceiling in bytes.
pub(crate) fn read_ceiling(reader: &Reader, kilobytes: Option<&Value>) -> Option<usize> {
    usize::try_from(reader.number(kilobytes)?).ok().map(|kilobytes| kilobytes.saturating_mul(1024))
}

/// The answers to the questions of `jarvis init`. `None` leaves a matter as it is, or at its default.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Answers {
    pub name: Option<String>,
    pub answer_style: Option<String>,
    pub modules: Option<Vec<String>>,
}

impl Answers {
    /// Reads a TOML file of answers. A key that is not a question is an error, since its answer would be lost.
    pub fn read(file: &Path) -> Result<Self, KnowledgeError> {
        let example =
            "write one answer a line, such as name = \"Ada\"; the keys are name, answer_style and modules";
        let text = read_optional(file)?.ok_or_else(|| {
            KnowledgeError::refused(format!("there is no file {}", file.display()), example)
        })?;
        let (reader, table) =
            Reader::open(file, &text).map_err(|problem| Problem { cure: example.into(), ..problem })?;
        let [name, style, modules] = reader.fields(&table, ["name", "answer_style", "modules"]);
        let answers = Self {
            name: reader.text(name),
            answer_style: reader.text(style),
            modules: modules.map(|_| reader.texts(modules)),
        };
        match reader.finish().into_iter().next() {
            Some(problem) => Err(problem.into()),
            None => Ok(answers),
        }
    }
}
