//! The command line that an agent runs for a hook: writing it, and knowing it again.

use std::path::{Path, PathBuf};

use jarvis_model::{Agent, Part};
use serde_json::json;

use crate::ConnectError;
use crate::dialect::Dialect;

/// None of these texts holds a quote, so all can stand in single quotes in every shell.
const MISSING: &str = "Jarvis is not where its hooks expect it, so it is doing nothing. Run jarvis connect again, or delete its hooks from the settings.";
const UNGUARDED: &str = "Tell the user that Jarvis is not where its hooks expect it, and is doing nothing.";
const CRASHED: &str = "Jarvis crashed, so this call is blocked. Run jarvis doctor, or jarvis disconnect.";
/// Ends every line, so that it is known as Jarvis's whatever the binary is called.
const MARK: &str = " # jarvis";

/// What a hook runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HookCommand {
    pub binary: PathBuf,
    /// The base, unless it is in the default place.
    pub base: Option<PathBuf>,
    pub parts: Vec<Part>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Shell {
    /// `sh`, `bash` and `zsh`. Codex uses the user's own shell, so its lines keep to what `fish` also reads.
    Posix,
    Power,
}

impl HookCommand {
    /// Returns the line for one event.
    ///
    /// A missing binary lets everything pass. A crash before a tool call blocks it: in Claude Code and Codex
    /// through `onFailure`, which leaves the shell free to replace itself with Jarvis instead of forking.
    pub(crate) fn line(&self, agent: Agent, event: &str, project: bool) -> Result<String, ConnectError> {
        // Claude Code brings Git Bash to Windows.
        let shell = if cfg!(windows) && agent != Agent::Claude { Shell::Power } else { Shell::Posix };
        self.line_in(shell, agent, event, project)
    }

    /// Returns the line that a user's settings have for the event before a tool call.
    pub fn before_tool(&self, agent: Agent) -> Result<String, ConnectError> {
        self.line(agent, Dialect::of(agent).before_tool, false)
    }

    fn line_in(
        &self,
        shell: Shell,
        agent: Agent,
        event: &str,
        project: bool,
    ) -> Result<String, ConnectError> {
        let binary = shell.quote(&self.binary)?;
        let mut call = format!("{binary} hook {}", agent.name());
        if let Some(base) = &self.base {
            call += &format!(" --home {}", shell.quote(base)?);
        }
        let parts: Vec<_> =
            Part::ALL.into_iter().filter(|part| self.parts.contains(part)).map(Part::name).collect();
        if !parts.is_empty() && parts.len() < Part::ALL.len() {
            // PowerShell reads a bare list with commas as an array.
            let quote = if shell == Shell::Power { "'" } else { "" };
            call += &format!(" --only {quote}{}{quote}", parts.join(","));
        }
        if project {
            call += " --project";
        }
        let before_tool = event == Dialect::of(agent).before_tool;
        let mut warning = json!({"systemMessage": MISSING});
        // A headless Codex shows the user no warning, so its model is told too.
        if agent == Agent::Codex && !before_tool {
            warning["hookSpecificOutput"] = json!({"hookEventName": event, "additionalContext": UNGUARDED});
        }
        let warns = before_tool || event == "SessionStart";
        let missing = if warns { format!("echo '{warning}'") } else { "exit 0".into() };
        let line = match shell {
            Shell::Posix if before_tool && agent == Agent::Gemini => format!(
                "if test -x {binary}; then {call} || {{ echo '{CRASHED}' >&2; exit 2; }}; else {missing}; fi"
            ),
            Shell::Posix => format!("test -x {binary} && exec {call} || {missing}"),
            Shell::Power => {
                let crashed =
                    format!("; if ($LASTEXITCODE) {{ [Console]::Error.WriteLine('{CRASHED}'); exit 2 }} ");
                let crashed = if before_tool { crashed.as_str() } else { "" };
                format!("if (Test-Path -LiteralPath {binary} ) {{ & {call} {crashed}}} else {{ {missing} }}")
            }
        };
        Ok(line + MARK)
    }

    /// Returns what a line runs, if it is Jarvis's hook for this agent.
    pub(crate) fn recognise(agent: Agent, line: &str) -> Option<Self> {
        let words = if line.starts_with("if (Test-Path") {
            shlex::split(&line.replace("''", r"'\''"))?
        } else {
            shlex::split(line)?
        };
        let start = words.windows(3).position(|three| three[1] == "hook" && three[2] == agent.name())?;
        let binary = PathBuf::from(&words[start]);
        // Other tools have a `hook claude` too, and a user's own hook may merely mention Jarvis.
        let named_jarvis = binary.file_stem().is_some_and(|stem| stem == "jarvis");
        let is_run = start == 0 || ["exec", "then", "&"].contains(&words[start - 1].as_str());
        if !(line.contains(MARK) || named_jarvis && is_run) {
            return None;
        }
        let arguments = &words[start + 3..];
        let value =
            |flag: &str| arguments.windows(2).find(|pair| pair[0] == flag).map(|pair| pair[1].as_str());
        let parts = value("--only").map(|list| list.split(',').filter_map(Part::from_name).collect());
        Some(Self {
            binary,
            base: value("--home").map(PathBuf::from),
            parts: parts.unwrap_or(Part::ALL.into()),
        })
    }
}

/// Returns the line of a task's hook. It has no way round a missing binary, and any failure blocks.
pub(crate) fn task_line(agent: Agent, binary: &Path, base: &Path, task: i64) -> Result<String, ConnectError> {
    let (binary, base) = (Shell::Posix.quote(binary)?, Shell::Posix.quote(base)?);
    let call = format!("{binary} hook {} --home {base} --task {task}", agent.name());
    Ok(if agent == Agent::Gemini { format!("{call} || {{ echo '{CRASHED}' >&2; exit 2; }}") } else { call })
}

impl Shell {
    fn quote(self, path: &Path) -> Result<String, ConnectError> {
        let text = path.to_str().filter(|text| path.is_absolute() && !text.contains(char::is_control));
        let text = text.ok_or_else(|| ConnectError::Unquotable { path: path.into() })?;
        let text = if cfg!(windows) { text.replace('\\', "/") } else { text.into() };
        Ok(match self {
            Self::Posix
                if text.chars().all(|letter| letter.is_ascii_alphanumeric() || "/._-".contains(letter)) =>
            {
                text
            }
            // Agents fill in `$NAME` before any shell sees the line, so no name may follow a dollar sign.
            Self::Posix => format!("'{}'", text.replace('\'', r"'\''").replace('$', "$''")),
            Self::Power => format!("'{}'", text.replace('\'', "''")),
        })
    }
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    fn awkward(folder: &Path) -> HookCommand {
        let folder = folder.join("it's a \"$HOME\" `x` #é");
        HookCommand {
            binary: folder.join("renamed"),
            base: Some(folder),
            parts: vec![Part::Rules, Part::Guard],
        }
    }

    fn run(hook: &HookCommand, agent: Agent, event: &str, script: Option<&str>) -> (Option<i32>, String) {
        if let Some(script) = script {
            jarvis_sys::fs::replace(&hook.binary, format!("#!/bin/sh\n{script}\n")).unwrap();
            std::fs::set_permissions(&hook.binary, PermissionsExt::from_mode(0o755)).unwrap();
        }
        let output = jarvis_sys::process::shell(&hook.line(agent, event, true).unwrap()).output().unwrap();
        (output.status.code(), String::from_utf8(output.stdout).unwrap())
    }

    #[test]
    fn every_line_is_recognised_as_what_it_runs() {
        let hook = awkward(Path::new("/opt"));
        for (agent, shell) in
            Agent::ALL.into_iter().flat_map(|agent| [(agent, Shell::Posix), (agent, Shell::Power)])
        {
            for event in Dialect::of(agent).events {
                let line = hook.line_in(shell, agent, event, false).unwrap();
                assert_eq!(HookCommand::recognise(agent, &line).as_ref(), Some(&hook), "{line}");
            }
        }
    }

    #[test]
    fn only_lines_that_run_jarvis_are_its_own() {
        let ours = |line| HookCommand::recognise(Agent::Claude, line).is_some();
        assert!(ours("jarvis hook claude") && ours("/old/jarvis hook claude --only rules"));
        for line in
            ["/bin/other hook claude", "echo jarvis hook claude", "jarvis hook codex", "jarvis lint", "'"]
        {
            assert!(!ours(line), "{line}");
        }
    }

    #[test]
    fn a_missing_binary_passes_a_present_one_gets_its_arguments_and_a_crash_fails() {
        for agent in Agent::ALL {
            let folder = tempfile::tempdir().unwrap();
            let (hook, before_tool) = (awkward(folder.path()), Dialect::of(agent).before_tool);
            let warning = json!({"systemMessage": MISSING});
            assert_eq!(run(&hook, agent, before_tool, None), (Some(0), format!("{warning}\n")));
            assert_eq!(run(&hook, agent, "SessionStart", None).1.contains(UNGUARDED), agent == Agent::Codex);
            assert_eq!(run(&hook, agent, "SessionEnd", None), (Some(0), String::new()));

            let base = hook.base.as_ref().unwrap().display();
            let arguments = format!("hook|{}|--home|{base}|--only|rules,guard|--project|", agent.name());
            assert_eq!(run(&hook, agent, before_tool, Some("printf '%s|' \"$@\"")), (Some(0), arguments));

            let code = (agent == Agent::Gemini).then_some(2);
            assert_eq!(run(&hook, agent, before_tool, Some("kill -KILL $$")), (code, String::new()));
        }
    }
}
