//! From effects to a verdict: which rules are in force, and what becomes of their findings.

use std::path::{Path, PathBuf};

use jarvis_model::{Effects, HeldRole, MemoryMode, Objection, Verdict};

use crate::built_in::{self, BUILT_INS};
use crate::file::{CommandRule, Mode, PolicyFile};
use crate::rules::{self, Finding, Protected, Role, Site};

/// What all the policy files in force say together.
#[derive(Debug)]
pub struct Policy {
    setting: Setting,
    enforced: Protected,
    /// The paths of files whose mode is `log`.
    watched: Protected,
    /// Each rule, and whether it is a repository's.
    commands: Vec<(CommandRule, bool)>,
    relaxed: Vec<String>,
    mode: Mode,
    roles: Vec<Role>,
}

/// The places that the built-in rules need to know. An empty path stands for none.
#[derive(Clone, Debug, Default)]
pub struct Setting {
    pub home: PathBuf,
    /// The roots of the checkout and the projects that the working folder is in.
    pub project_roots: Vec<PathBuf>,
    pub temporary: Vec<PathBuf>,
    pub base: PathBuf,
    /// The folders outside the base whose files are rules, cards, roles or policy.
    pub rule_folders: Vec<PathBuf>,
    /// The folders of the personal scopes that this agent may not see.
    pub hidden_scopes: Vec<PathBuf>,
    pub memory: MemoryMode,
    /// The folders of the scopes whose memory is this work's own, each with its ID.
    pub own_scopes: Vec<(String, PathBuf)>,
    /// Where the agents keep the user's settings.
    pub agent_folders: Vec<PathBuf>,
    pub binary: PathBuf,
    /// Whether a hook fires for what the agent types into a program that is already running.
    pub sees_later_input: bool,
}

/// Where one policy file stands.
#[derive(Clone, Copy, Debug)]
pub struct Layer<'a> {
    pub origin: &'a Path,
    /// Where its relative paths start. With none, they start at home.
    pub anchors: &'a [PathBuf],
    pub in_chain: bool,
    pub from_repository: bool,
}

/// What the rules make of one call.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Judgement {
    /// One verdict for each rule that objects, denials first.
    pub verdicts: Vec<Verdict>,
    /// The verdicts of rules that only log.
    pub logged: Vec<Verdict>,
}

impl Policy {
    /// Makes no system call: paths are resolved when an access has to be compared with them.
    pub fn new(setting: Setting) -> Self {
        Self {
            setting,
            enforced: Protected::default(),
            watched: Protected::default(),
            commands: Vec::new(),
            relaxed: Vec::new(),
            mode: Mode::Enforce,
            roles: Vec::new(),
        }
    }

    /// Adds a file. Wider scopes must come before narrower ones.
    pub fn add(&mut self, file: &PolicyFile, layer: &Layer) {
        match file.mode.filter(|_| !layer.from_repository).unwrap_or(Mode::Enforce) {
            Mode::Enforce => self.enforced.add(file, layer, &self.setting.home),
            Mode::Log => self.watched.add(file, layer, &self.setting.home),
            Mode::Off => {}
        }
        if !layer.in_chain {
            return;
        }
        self.commands.extend(file.commands.iter().map(|rule| (rule.clone(), layer.from_repository)));
        if !layer.from_repository {
            self.relaxed.extend(file.relax.iter().cloned());
            self.mode = file.mode.unwrap_or(self.mode);
        }
    }

    /// Holds every later call to a role, on top of any earlier one.
    pub fn confine(&mut self, role: HeldRole) {
        self.roles.push(Role::new(role, &self.setting.home));
    }

    pub fn judge(&self, effects: &Effects) -> Judgement {
        let (mut judgement, site) = (Judgement::default(), &Site::new(&self.setting));
        let mut settle = |findings: Vec<Finding>, mode: Mode| {
            for Finding { rule, reason } in findings {
                judgement.add(rule.verdict(reason), self.mode_of_built_in(rule.id, mode));
            }
        };
        settle(self.enforced.findings(effects, site), Mode::Enforce);
        settle(self.watched.findings(effects, site), Mode::Log);
        settle(rules::findings(effects, site), self.mode);
        settle(self.roles.iter().filter_map(|role| role.finding(effects, site)).collect(), Mode::Enforce);
        for (rule, from_repository) in self.commands.iter().filter(|(rule, _)| rule.matches(effects)) {
            let verdict = verdict(rule.denies, &rule.id, rule.reason.clone(), &rule.safe_path);
            judgement.add(verdict, if *from_repository { Mode::Enforce } else { self.mode });
        }
        judgement
    }

    /// Adds a verdict that the caller has reached itself, under `relax` and `mode` like any other.
    pub fn add_verdict(&self, judgement: &mut Judgement, verdict: Verdict) {
        let mode = self.mode_of_built_in(rule_of(&verdict), self.mode);
        judgement.add(verdict, mode);
    }

    /// Returns the objections to a command that writes to the memory of a scope, or else of the working folder's.
    pub fn memory_verdicts(&self, command: &str, scope: Option<&str>, is_note: bool) -> Vec<Verdict> {
        let is_own = self
            .setting
            .own_scopes
            .iter()
            .any(|(id, _)| scope.is_none_or(|scope| scope.eq_ignore_ascii_case(id)));
        let findings =
            rules::memory::objections(&format!("`jarvis {command}`"), is_note, is_own, self.setting.memory);
        findings.into_iter().map(|Finding { rule, reason }| rule.verdict(reason)).collect()
    }

    /// Returns whether a built-in rule, or a command rule of the chain, can stop a call here.
    pub fn enforces(&self, id: &str) -> bool {
        let Some(rule) = built_in::find(id) else {
            let mut named = self.commands.iter().filter(|(rule, _)| rule.id.eq_ignore_ascii_case(id));
            return named.any(|(_, from_repository)| *from_repository || self.mode == Mode::Enforce);
        };
        let mode = match (self.enforced.has_paths_for(rule), self.watched.has_paths_for(rule)) {
            (true, _) => Mode::Enforce,
            (false, true) => Mode::Log,
            (false, false) if Protected::RULES.contains(&rule) => Mode::Off,
            (false, false) => self.mode,
        };
        self.mode_of_built_in(rule.id, mode) == Mode::Enforce
    }

    /// Returns whether an absolute path is, or leads to, a place at or under a private path.
    pub fn is_private(&self, path: &Path) -> bool {
        self.enforced.private_holding(path).or_else(|| self.watched.private_holding(path)).is_some()
    }

    /// Returns whether a walk from an absolute path would start in, or come to, a private path.
    pub fn reaches_private(&self, path: &Path) -> bool {
        self.is_private(path) || self.enforced.has_private_below(path) || self.watched.has_private_below(path)
    }

    /// Returns whether an absolute path is at or under a read-only one.
    pub fn is_read_only(&self, path: &Path) -> bool {
        self.enforced.is_read_only(path)
    }

    /// Returns whether a walk from a folder could come to a private or read-only path.
    pub fn protects_below(&self, folder: &Path) -> bool {
        self.enforced.has_private_below(folder)
            || self.watched.has_private_below(folder)
            || self.enforced.has_read_only_below(folder)
    }

    fn mode_of_built_in(&self, id: &str, usual: Mode) -> Mode {
        match built_in::find(id) {
            Some(rule) if rule.is_fixed => Mode::Enforce,
            Some(rule) if self.relaxed.iter().any(|relaxed| relaxed == rule.id) => Mode::Off,
            _ => usual,
        }
    }
}

impl Judgement {
    fn add(&mut self, verdict: Verdict, mode: Mode) {
        let list = match mode {
            Mode::Enforce => &mut self.verdicts,
            Mode::Log => &mut self.logged,
            Mode::Off => return,
        };
        match list.iter_mut().find(|earlier| rule_of(earlier) == rule_of(&verdict)) {
            Some(earlier) => *earlier = earlier.clone().or_stricter(verdict),
            None => list.extend(verdict.objection().is_some().then_some(verdict)),
        }
        // The user's own rules come first, since their reasons fit the case best.
        let rank = |verdict: &Verdict| BUILT_INS.iter().position(|rule| rule.id == rule_of(verdict));
        list.sort_by_key(|verdict| (!matches!(verdict, Verdict::Deny(_)), rank(verdict)));
    }
}

fn rule_of(verdict: &Verdict) -> &str {
    verdict.objection().map_or("", |objection| &objection.rule)
}

fn verdict(denies: bool, rule: &str, reason: String, safe_path: &str) -> Verdict {
    let objection = Objection { rule: rule.into(), reason, safe_path: safe_path.into() };
    if denies { Verdict::Deny(objection) } else { Verdict::Ask(objection) }
}
