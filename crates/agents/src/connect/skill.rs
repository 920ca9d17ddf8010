//! The `/jarvis` skill, with which an agent gives the briefing.

use std::path::PathBuf;

use jarvis_model::marked::{GENERATED, is_generated};
use jarvis_model::{Agent, Part};

use super::{Origin, Plan, Site, exclude, read};
use crate::{ConnectError, HookCommand};

const TEMPLATE: &str = include_str!("../../assets/briefing-skill.md.in");

/// Returns the skill's place. Each agent has it in a folder of its own, so that none depends on another's connection.
pub fn file(site: &Site) -> PathBuf {
    let folders = site.machine.skill_folders_at(site.agent, site.owner.as_deref());
    folders.last().cloned().unwrap_or_default().join("jarvis").join("SKILL.md")
}

/// Returns the skill's place if `hook` wants it there and nothing of the user's is in the way.
pub fn wanted(site: &Site, hook: &HookCommand) -> Option<PathBuf> {
    Some(file(site)).filter(|_| hook.parts.contains(&Part::Brief) && obstacle(site).is_none())
}

/// Plans to write the skill for `hook`, or else to take it out.
pub fn plan(plan: &mut Plan, site: &Site, hook: Option<&HookCommand>) -> Result<(), ConnectError> {
    let (file, hook) = (file(site), hook.filter(|hook| hook.parts.contains(&Part::Brief)));
    if let Some(obstacle) = obstacle(site) {
        let note = format!("The /jarvis skill was not written for {}: {obstacle}.", site.agent.title());
        plan.notes.extend(hook.map(|_| note));
        return Ok(());
    }
    match (hook, read(&file)?) {
        (Some(hook), None) => plan.write(Origin::observed(&file, None), None, text(site.agent, hook)),
        (Some(hook), old) => plan.edit(&file, old, Some(text(site.agent, hook))),
        (None, Some(old)) => {
            let recorded = site.records.origin(&file).and_then(|origin| origin.created_below);
            let above = site.owner.clone().unwrap_or_else(|| site.machine.folder(site.agent));
            plan.delete(&file, old, &recorded.unwrap_or(above));
            plan.drop_record(&file);
        }
        (None, None) => {}
    }
    Ok(())
}

fn obstacle(site: &Site) -> Option<String> {
    let file = file(site);
    let is_ours = match read(&file) {
        Ok(Some(text)) => is_generated(&text) && !file.is_symlink(),
        Ok(None) => file.parent().is_some_and(|folder| !folder.is_symlink() && !folder.is_file()),
        Err(_) => false,
    };
    match exclude::is_tracked_in_owner(site, &file) {
        Ok(true) => Some(format!("git tracks {}", file.display())),
        _ => (!is_ours).then(|| format!("{} is not Jarvis's; move it away to get the skill", file.display())),
    }
}

fn text(agent: Agent, hook: &HookCommand) -> String {
    let (binary, base) =
        (hook.binary.to_string_lossy(), hook.base.as_ref().map(|base| base.to_string_lossy()));
    let home = base.iter().flat_map(|base| ["--home", base]);
    let words = [&*binary].into_iter().chain(home).chain(["brief", "--for-model"]);
    let command = shlex::try_join(words).unwrap_or_default();
    // Claude Code runs such a line as it loads the skill. The leave lasts for the skill's turn, and for no other flag.
    let (leave, digest) = if agent == Agent::Claude && !command.contains(['`', '\n', ',', '(', ')', '$']) {
        let tool = serde_json::json!([format!("Bash({command}:*)")]);
        (
            format!("allowed-tools: {tool}\n"),
            format!("!`{command}`\n\nIf no digest stands above, run `{command}`."),
        )
    } else {
        (String::new(), format!("Run `{command}`. It prints a digest of all that is new."))
    };
    let parts = [("{leave}", &*leave), ("{mark}", GENERATED), ("{digest}", &digest), ("{command}", &command)];
    parts.iter().fold(TEMPLATE.replace("\r\n", "\n"), |text, (name, value)| text.replace(name, value))
}
