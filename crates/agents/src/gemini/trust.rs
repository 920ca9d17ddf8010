//! Gemini CLI's trust in folders. In a folder that it does not trust it runs no hooks at all.

use std::path::{Path, PathBuf};

use jarvis_model::Agent;
use jarvis_sys::path::real;

use super::DIALECT;
use crate::ConnectError;
use crate::connect::{Fault, Origin, Plan, Site, read, read_json};
use crate::edit::json::Json;

const TRUSTED: &str = "TRUST_FOLDER";

/// Adds to a plan the trust that a project's hooks need.
pub fn grant(plan: &mut Plan, site: &Site) -> Result<(), ConnectError> {
    let Some(root) = &site.root else { return Ok(()) };
    let (path, old, mut folders) = load(site)?;
    match trust(site, &folders, root) {
        Some(true) => return Ok(()),
        Some(false) => {
            return Err(ConnectError::Distrusted { agent: Agent::Gemini, path, root: root.clone() });
        }
        None => {}
    }
    let shared = site.records.origin(&path).filter(|origin| old.is_some() && !origin.trusted.is_empty());
    let mut origin = shared.unwrap_or_else(|| Origin::observed(&path, old.as_deref()));
    let key = root.to_string_lossy();
    origin.trusted.push(key.to_string());
    folders.append(&[], Some(&key), &TRUSTED.into(), &mut origin.empty)?;
    plan.steps.push(format!(
        "Tell Gemini CLI to trust the folder {key}, which also lets it load that folder's own settings."
    ));
    plan.write(origin, old, folders.text().into());
    Ok(())
}

/// Adds to a plan the removal of the trust that [`grant`] stored. Trust that may be the user's stays.
pub fn revoke(plan: &mut Plan, site: &Site) -> Result<(), ConnectError> {
    let Some(key) = site.root.as_ref().map(|root| root.to_string_lossy()) else { return Ok(()) };
    let Some(mut origin) =
        site.records.origin(&file(site)).filter(|origin| origin.trusted.iter().any(|own| *own == key))
    else {
        return Ok(());
    };
    let (_, Some(old), mut folders) = load(site)? else { return Ok(()) };
    origin.trusted.retain(|own| *own != key);
    if folders.value()[key.as_ref()] == TRUSTED {
        folders.remove(&[key.as_ref().into()], &origin.empty)?;
    }
    plan.restore_json(origin, old, &folders);
    Ok(())
}

/// Returns what keeps Gemini CLI from running a project's hooks.
pub fn faults(site: &Site) -> Vec<Fault> {
    let Some(root) = &site.root else { return Vec::new() };
    match load(site) {
        Err(error) => vec![Fault::unreadable(&error)],
        Ok((_, _, folders)) if trust(site, &folders, root) == Some(true) => Vec::new(),
        Ok(_) => vec![Fault {
            code: "untrusted-project",
            message: format!("Gemini CLI does not trust {}, so it runs no hooks there", root.display()),
            cure: site.reconnect(),
        }],
    }
}

fn file(site: &Site) -> PathBuf {
    let chosen = site.machine.path_in("GEMINI_CLI_TRUSTED_FOLDERS_PATH");
    chosen.unwrap_or_else(|| site.machine.folder(Agent::Gemini).join("trustedFolders.json"))
}

fn load(site: &Site) -> Result<(PathBuf, Option<String>, Json), ConnectError> {
    let path = file(site);
    let text = read(&path)?;
    let folders = Json::parse(&path, text.as_deref(), DIALECT.syntax)?;
    Ok((path, text, folders))
}

/// Returns the word of the longest rule that covers `root`, as Gemini CLI decides it.
fn trust(site: &Site, folders: &Json, root: &Path) -> Option<bool> {
    let settings = read_json(&site.machine.folder(Agent::Gemini).join(DIALECT.user_file), DIALECT.syntax);
    if settings.is_some_and(|settings| settings["security"]["folderTrust"]["enabled"] == false) {
        return Some(true);
    }
    let covering = folders.value().as_object()?.iter().filter(|(rule, level)| {
        let folder = if *level == "TRUST_PARENT" { Path::new(rule).parent() } else { Some(Path::new(rule)) };
        folder.is_some_and(|folder| folder.is_absolute() && root.starts_with(real(folder)))
    });
    covering.max_by_key(|(rule, _)| rule.len()).map(|(_, level)| level == TRUSTED || level == "TRUST_PARENT")
}
