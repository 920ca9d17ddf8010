//! The steps that a command's probe is written in.
//!
//! Commands run in the folder `app` of the scratch home, and a step's paths start at that home.

use jarvis_model::Agent;
use jarvis_model::text::clip;
use serde_json::{Value, json};

use super::lab::{Lab, Proof, Shortfall};

pub(super) enum Step {
    Use(&'static [Step]),
    Write(&'static str, &'static str),
    Git(&'static str),
    /// Jarvis runs, and must succeed.
    Run(&'static str),
    /// The same, with some standard input.
    Feed(&'static str, &'static str),
    /// Jarvis runs, and must exit with 1.
    Fails(&'static str),
    /// The last run's JSON holds this text at this pointer.
    Answers(&'static str, &'static str),
    Holds(&'static str, &'static str),
    Lacks(&'static str, &'static str),
    Gone(&'static str),
    /// A file comes to be, by itself.
    Appears(&'static str),
    GitSays(&'static str, &'static str),
    /// The base's last commit holds this text in some file.
    Committed(&'static str),
    Uncommitted(&'static str),
    /// The hook is asked about a shell line, which is never run, and blocks it with this text.
    Blocks(&'static str, &'static str),
    Passes(&'static str),
    Code(fn(&Lab) -> Proof),
}

pub(super) fn play(lab: &Lab, steps: &[Step]) -> Proof {
    play_on(lab, steps, &mut Value::Null)
}

/// Runs Jarvis for its JSON.
pub(super) fn ask(lab: &Lab, line: &str, input: &str, code: i32) -> Proof<Value> {
    let (own, inner) =
        line.split_once(" -- ").map_or((line, String::new()), |(own, inner)| (own, format!(" -- {inner}")));
    let ran = lab
        .jarvis(&format!("{own} --json --yes{inner}"), input)?
        .exited(code, &format!("jarvis {}", lab.fill(line)))?;
    serde_json::from_str(&ran.output)
        .map_err(|error| Shortfall::Failed(format!("`jarvis {line}` printed no JSON: {error}")))
}

/// Returns what an agent sends its hook at the start of a session, and before a shell line.
pub(super) fn payloads(lab: &Lab, agent: Agent, line: &str) -> [String; 2] {
    let (event, tool) =
        if agent == Agent::Gemini { ("BeforeTool", "run_shell_command") } else { ("PreToolUse", "Bash") };
    let call = json!({"hook_event_name": event, "tool_name": tool, "tool_input": {"command": line}, "tool_use_id": fastrand::u64(..).to_string()});
    [json!({"hook_event_name": "SessionStart", "source": "startup"}), call].map(|mut payload| {
        (payload["session_id"], payload["cwd"]) = ("probe".into(), lab.path("app").to_string_lossy().into());
        payload.to_string()
    })
}

fn play_on(lab: &Lab, steps: &[Step], answer: &mut Value) -> Proof {
    for step in steps {
        match *step {
            Step::Use(steps) => play_on(lab, steps, answer)?,
            Step::Write(file, text) => lab.write(file, text)?,
            Step::Git(line) => drop(lab.git(line)?.exited(0, &format!("git {line}"))?),
            Step::Run(line) => *answer = ask(lab, line, "", 0)?,
            Step::Feed(line, input) => *answer = ask(lab, line, input, 0)?,
            Step::Fails(line) => *answer = ask(lab, line, "", 1)?,
            Step::Answers(pointer, text) => {
                let (found, text) =
                    (answer.pointer(pointer).unwrap_or(&Value::Null).to_string(), lab.fill(text));
                let other = if found.contains(&text) {
                    String::new()
                } else {
                    format!(", but {}", clip(&found, 200))
                };
                lab.observe(other.is_empty(), &format!("its answer had `{text}` at {pointer}{other}"))?;
            }
            Step::Holds(file, text) => {
                let (file, text) = (lab.fill(file), lab.fill(text));
                lab.observe(lab.read(&file).contains(&text), &format!("the file {file} held `{text}`"))?;
            }
            Step::Lacks(file, text) => lab.observe(
                !lab.read(file).contains(text),
                &format!("the file {file} no longer held `{text}`"),
            )?,
            Step::Gone(path) => {
                lab.observe(!lab.path(path).exists(), &format!("there was no {}", lab.fill(path)))?
            }
            Step::Appears(path) => {
                lab.wait_until(&lab.fill(path), || lab.path(path).exists().then_some(()))?;
                lab.observe(true, &format!("the file {} came to be", lab.fill(path)))?;
            }
            Step::GitSays(line, text) => {
                let text = lab.fill(text);
                lab.observe(
                    lab.git(line)?.output.contains(&text),
                    &format!("`git {}` printed `{text}`", lab.fill(line)),
                )?;
            }
            Step::Committed(text) => lab.observe(
                search_base(lab, text)? == 0,
                &format!("git found `{}` in the base's last commit", lab.fill(text)),
            )?,
            Step::Uncommitted(text) => lab.observe(
                search_base(lab, text)? == 1,
                &format!("git found no `{}` in the base's last commit", lab.fill(text)),
            )?,
            Step::Blocks(line, text) => {
                let said = hook(lab, line)?;
                lab.observe(
                    said.contains("\"deny\"") && said.contains(text),
                    &format!("the hook blocked `{}`, and said `{text}`", lab.fill(line)),
                )?;
            }
            Step::Passes(line) => lab.observe(
                !hook(lab, line)?.contains("\"deny\""),
                &format!("the hook let `{}` through", lab.fill(line)),
            )?,
            Step::Code(code) => code(lab)?,
        }
    }
    Ok(())
}

fn search_base(lab: &Lab, text: &str) -> Proof<i32> {
    Ok(lab.git(&format!("-C ../.jarvis grep --quiet --fixed-strings '{text}' HEAD"))?.code)
}

/// Codex has no prompt of its own, so a question shows as a denial with the request's ID.
fn hook(lab: &Lab, line: &str) -> Proof<String> {
    let [start, call] = payloads(lab, Agent::Codex, line);
    lab.jarvis("hook codex", &start)?;
    Ok(lab.jarvis("hook codex", &call)?.exited(0, "jarvis hook")?.output)
}
