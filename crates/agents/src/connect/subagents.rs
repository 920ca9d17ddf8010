//! Keeping the sub-agents that Jarvis defined for an agent equal to a list.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jarvis_model::{Agent, ToolKind};
use jarvis_sys::fs;
use jarvis_sys::path::real;

use super::{Connections, Level, Plan, Purpose, Site, exclude, failure_at, read};
use crate::{ConnectError, codex};

/// The comment that makes a file Jarvis's to replace and remove.
const MARK: &str =
    "# Written by `jarvis role sync`. Edit the role, or delete this line to keep your own changes.";
const FOLDER: &str = "agents";

/// A role, in the terms in which an agent offers it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subagent {
    pub name: String,
    pub description: String,
    pub brief: String,
    /// A model's name as this agent knows it.
    pub model: Option<String>,
    /// `None` is every tool. Only Claude Code can be told to offer fewer.
    pub tools: Option<Vec<ToolKind>>,
    /// Whether it starts without the instructions and the chat that it would otherwise be given.
    pub cold: bool,
}

impl Connections<'_> {
    /// Returns the changes that make the agent's files marked as Jarvis's equal to `subagents`. Writes nothing.
    pub fn plan_subagents(
        &self,
        agent: Agent,
        level: &Level,
        subagents: &[Subagent],
    ) -> Result<Plan, ConnectError> {
        let site = Site::new(self, agent, level);
        let users_folder = self.machine.folder(agent).join(FOLDER);
        let in_project = site.root.as_ref().map(|root| root.join(site.dialect().folder).join(FOLDER));
        let folder = in_project.as_ref().unwrap_or(&users_folder);
        let mut plan = Plan::new(agent, level, Purpose::Define(subagents.into()), folder);
        let Some(format) = &site.dialect().subagent_format else { return Ok(plan) };
        if in_project.is_some() && real(folder) == real(&users_folder) {
            return match subagents {
                [] => Ok(plan),
                _ => Err(ConnectError::SharedWithUser { agent, path: users_folder }),
            };
        }

        let mut wanted = BTreeMap::new();
        let mut ours = marked_files(&site, folder, format.extension)?;
        for subagent in subagents {
            let file = folder.join(format!("{}.{}", subagent.name, format.extension));
            let obstacle = if !is_plain(&subagent.name) {
                "its name may hold only letters, digits, `-` and `_`".into()
            } else if exclude::is_tracked(&site, &file)? {
                format!("git tracks {}", file.display())
            } else if !ours.contains_key(&file) && file.symlink_metadata().is_ok() {
                format!("{} is not Jarvis's; move it away to get the role", file.display())
            } else {
                wanted.insert(file, (format.text)(&filled_in(subagent), MARK));
                continue;
            };
            plan.notes.push(format!(
                "The role {:?} was not written for {}: {obstacle}.",
                subagent.name,
                agent.title()
            ));
        }
        if agent == Agent::Codex && !wanted.is_empty() {
            plan.notes.extend(codex::trust::note_if_untrusted(&site));
        }
        // Git is told first, so that it never sees the files.
        exclude::hide_subagents(&mut plan, &site, &Vec::from_iter(wanted.keys().cloned()))?;
        for (file, text) in wanted {
            plan.edit(&file, ours.remove(&file), Some(text));
        }
        for (file, text) in ours {
            plan.delete(&file, text, &lasting_folder(&site));
        }
        Ok(plan)
    }
}

/// Returns the text of each file that is Jarvis's. A link, or a file that git tracks, is the user's doing.
fn marked_files(
    site: &Site,
    folder: &Path,
    extension: &str,
) -> Result<BTreeMap<PathBuf, String>, ConnectError> {
    let mut files = BTreeMap::new();
    for entry in fs::optional(std::fs::read_dir(folder)).map_err(failure_at(folder))?.into_iter().flatten() {
        let file = entry.map_err(failure_at(folder))?.path();
        if file.extension().is_some_and(|found| found == extension)
            && !file.is_symlink()
            && let Ok(Some(text)) = read(&file)
            && text.lines().take(2).any(|line| line == MARK)
            && !exclude::is_tracked(site, &file)?
        {
            files.insert(file, text);
        }
    }
    Ok(files)
}

/// Returns the nearest folder above the sub-agents that stays even when it is empty.
fn lasting_folder(site: &Site) -> PathBuf {
    let (home, users) = (&site.machine.home, site.machine.folder(site.agent));
    // Codex does not start if the folder that `CODEX_HOME` names is missing.
    let for_user = || if users == home.join(site.dialect().folder) { home.clone() } else { users.clone() };
    let needed_by_hooks = site.marker_folder().filter(|_| site.file.exists());
    needed_by_hooks.or(site.root.clone()).unwrap_or_else(for_user)
}

/// The name becomes a file's name, so it must not lead out of the folder.
fn is_plain(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_".contains(letter))
}

/// The agents skip a definition whose description or instructions are blank.
fn filled_in(subagent: &Subagent) -> Subagent {
    let or_name = |text: &str| match text.trim() {
        "" => format!("The role {}.", subagent.name),
        text => text.into(),
    };
    Subagent {
        description: or_name(&subagent.description),
        brief: or_name(&subagent.brief),
        ..subagent.clone()
    }
}
