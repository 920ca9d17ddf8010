//! Starting through the shell of Windows, which knows installed applications and what opens what.

use std::process::Command;

use jarvis_sys::process::command;

use super::Launch;
use crate::variables::Variables;

/// The words come in variables, so that neither PowerShell nor `cmd` ever reads them as code.
const SCRIPT: &str = "$ErrorActionPreference = 'Stop'; $start = New-Object Diagnostics.ProcessStartInfo; \
    $start.FileName = $env:JARVIS_START; $start.Arguments = $env:JARVIS_ARGUMENTS; \
    $start.UseShellExecute = $true; [void][Diagnostics.Process]::Start($start)";

pub(super) fn start(launch: &Launch, variables: &Variables) -> Command {
    let arguments: Vec<_> = launch.arguments.iter().map(|word| quoted(word)).collect();
    let mut shell = command("powershell");
    shell.args(["-NoProfile", "-NonInteractive", "-Command", SCRIPT]).env_clear().envs(variables);
    shell.env("JARVIS_START", &launch.program).env("JARVIS_ARGUMENTS", arguments.join(" "));
    shell
}

/// Backslashes are special only in front of a quote.
fn quoted(word: &str) -> String {
    let doubled = |part: &str| format!("{part}{}", &part[part.trim_end_matches('\\').len()..]);
    format!("\"{}\"", word.split('"').map(doubled).collect::<Vec<_>>().join("\\\""))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_word_stays_one_word() {
        let words = ["", "a & b", r"C:\a b\", r#"say \"hi""#].map(super::quoted);
        assert_eq!(words, [r#""""#, r#""a & b""#, r#""C:\a b\\""#, r#""say \\\"hi\"""#]);
    }
}
