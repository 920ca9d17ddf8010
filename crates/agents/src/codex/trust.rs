//! Codex's trust in hooks and projects, which it keeps in `config.toml`.
//!
//! Codex skips a hook without a word unless `hooks.state` holds its hash under its file and position.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jarvis_model::Agent;
use jarvis_model::text::counted;

use super::CONFIG;
use super::app_server::list_hooks;
use crate::ConnectError;
use crate::connect::server::{Server, set_in_toml};
use crate::connect::{Entry, Fault, Origin, Plan, Settings, Site, read};
use crate::edit::toml::Toml;

/// Marks a line as Jarvis's to take back, even when the records are lost.
pub const MARK: &str = "# added by `jarvis connect`";

/// Adds to a plan the trust that the hooks in `after` need, and the user's MCP server, which is in the same file.
pub fn grant(
    plan: &mut Plan,
    site: &Site,
    before: &Settings,
    after: &Settings,
    server: Option<&Server>,
) -> Result<(), ConnectError> {
    let (path, old, mut config) = load(site)?;
    let origin = site.records.origin_of_text(&path, old.as_deref());
    let hashes = current_hashes(site, after);
    if let Err(obstacle) = &hashes {
        plan.notes.push(format!(
            "Codex will skip Jarvis's hooks until they are trusted: {}. To finish, {}.",
            obstacle.message, obstacle.cure
        ));
    }
    let hashes = hashes.unwrap_or_default();
    if site.owner.is_none() {
        set_in_toml(plan, &mut config, server)?;
    }
    let untouched = config.text().to_owned();
    if before.text() != after.text() || !hashes.is_empty() {
        forget(&mut config, site, before, &hashes)?;
        follow_moved_hooks(&mut config, site, before, after)?;
    }
    for (key, hash) in &hashes {
        if !is_trusted(&config, key, hash) {
            config.remove(&state(key))?;
            config.add(&state(key), "trusted_hash", hash.as_str(), None)?;
        }
    }
    if !hashes.is_empty() {
        plan.remember_trust(hashes.values().cloned().collect());
        if config.text() != untouched {
            let hooks = counted(hashes.len(), "hook");
            plan.steps
                .push(format!("Tell Codex to trust Jarvis's {hooks}, and no others, in {}.", path.display()));
        }
    }
    if let Some(root) = &site.owner {
        match project_trust(&config, root) {
            Some("trusted") => {}
            Some(_) => {
                return Err(ConnectError::Distrusted { agent: Agent::Codex, path, root: root.clone() });
            }
            None => {
                config.add(&["projects", &root.to_string_lossy()], "trust_level", "trusted", Some(MARK))?;
                plan.steps.push(format!(
                    "Tell Codex to trust the project {}, which also lets it load that project's own .codex settings.",
                    root.display()
                ));
            }
        }
    }
    if config.text() != old.as_deref().unwrap_or_default() {
        plan.write(origin, old, config.text().into());
    }
    Ok(())
}

/// Adds to a plan the removal of all trust that [`grant`] stored.
pub fn revoke(plan: &mut Plan, site: &Site, before: &Settings, after: &Settings) -> Result<(), ConnectError> {
    let (path, Some(old), mut config) = load(site)? else { return Ok(()) };
    if site.owner.is_none() {
        set_in_toml(plan, &mut config, None)?;
    }
    forget(&mut config, site, before, &BTreeMap::new())?;
    follow_moved_hooks(&mut config, site, before, after)?;
    if let Some(root) = &site.owner {
        let setting = ["projects", &root.to_string_lossy(), "trust_level"];
        if project_trust(&config, root) == Some("trusted")
            && config.line_of(&setting).is_some_and(|line| line.contains(MARK))
        {
            let alone = config.keys(&setting[..2]).len() == 1;
            config.remove(if alone { &setting[..2] } else { &setting })?;
        }
    }
    if config.text() != old {
        let origin = site.records.origin(&path).unwrap_or_else(|| Origin::guessed(&path, None));
        plan.restore_text(origin, old, config.text().into());
    }
    Ok(())
}

/// Returns what keeps Codex from running the hooks that are in its settings.
pub fn faults(site: &Site, settings: &Settings) -> Vec<Fault> {
    let (path, _, config) = match load(site) {
        Ok(loaded) => loaded,
        Err(error) => return vec![Fault::unreadable(&error)],
    };
    let mut faults = Vec::new();
    let hashes = current_hashes(site, settings).map_err(|fault| faults.push(fault)).ok();
    let mut events: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for entry in settings.ours() {
        let key = key(site, entry);
        let fault = match (stored_hash(&config, &key), hashes.as_ref().and_then(|hashes| hashes.get(&key))) {
            _ if is_disabled(&config, &key) => ("disabled-hooks", "they are switched off"),
            (None, _) => ("untrusted-hooks", "they are not trusted"),
            (Some(stored), Some(current)) if stored != current => {
                ("untrusted-hooks", "they changed after they were trusted")
            }
            (Some(_), _) => continue,
        };
        events.entry(fault).or_default().push(&entry.event);
    }
    faults.extend(events.into_iter().map(|((code, reason), events)| {
        let message =
            format!("Codex skips Jarvis's hooks for {}: {reason} in {}", events.join(", "), path.display());
        Fault { code, message, cure: site.reconnect() }
    }));
    if let Some(root) = site.owner.as_ref().filter(|root| project_trust(&config, root) != Some("trusted")) {
        let message = format!("Codex does not trust {}, so it loads no hooks from there", root.display());
        faults.push(Fault { code: "untrusted-project", message, cure: site.reconnect() });
    }
    faults
}

/// Returns a note for the user if Codex would leave a project's sub-agents unread.
pub fn note_if_untrusted(site: &Site) -> Option<String> {
    let (root, (_, _, config)) = (site.owner.as_ref()?, load(site).ok()?);
    (project_trust(&config, root) != Some("trusted")).then(|| {
        format!("Codex offers a project's roles only once it trusts the project: {}.", site.reconnect())
    })
}

fn load(site: &Site) -> Result<(PathBuf, Option<String>, Toml), ConnectError> {
    let path = site.machine.folder(Agent::Codex).join(CONFIG);
    let text = read(&path)?;
    let config = Toml::parse(&path, text.clone().unwrap_or_default())?;
    Ok((path, text, config))
}

/// Returns the hash of each of Jarvis's hooks by its key.
fn current_hashes(site: &Site, settings: &Settings) -> Result<BTreeMap<String, String>, Fault> {
    let listing = list_hooks(site.machine, settings.text()).map_err(|error| Fault {
        code: "trust-unknown",
        message: format!("Codex cannot be asked about hook trust, as {error}"),
        cure: format!(
            "make `codex` runnable and {}, or trust the hooks on Codex's /hooks screen",
            site.reconnect()
        ),
    })?;
    let hashes =
        settings.ours().map(|entry| Some((key(site, entry), listing.hashes.get(&position(entry))?.clone())));
    hashes.collect::<Option<_>>().ok_or_else(|| Fault {
        code: "invalid-settings",
        message: format!(
            "Codex does not load every hook in {} ({})",
            site.file.display(),
            listing.complaints.join("; ")
        ),
        cure: format!("correct the file or update Codex, then {}", site.reconnect()),
    })
}

/// Removes the trust of Jarvis's hooks in `settings`, except where it is already as `wanted`.
fn forget(
    config: &mut Toml,
    site: &Site,
    settings: &Settings,
    wanted: &BTreeMap<String, String>,
) -> Result<(), ConnectError> {
    let positions: Vec<String> = settings.ours().map(|entry| key(site, entry)).collect();
    // Hooks that were moved or deleted by hand left their trust behind, which only its hash gives away.
    let recorded = site.records.origin(&site.file).map(|origin| origin.trusted).unwrap_or_default();
    let prefix = format!("{}:", site.file.display());
    for key in config.keys(&["hooks", "state"]).iter().filter(|key| key.starts_with(&prefix)) {
        let ours = positions.contains(key)
            || stored_hash(config, key).is_some_and(|hash| recorded.iter().any(|own| own == hash));
        if ours && !wanted.get(key).is_some_and(|hash| is_trusted(config, key, hash)) {
            config.remove(&state(key))?;
        }
    }
    Ok(())
}

/// Moves the trust of the user's hooks along when a removal before them changes their position.
fn follow_moved_hooks(
    config: &mut Toml,
    site: &Site,
    before: &Settings,
    after: &Settings,
) -> Result<(), ConnectError> {
    // Hooks only ever move forwards, so in this order each new key is free of a live entry.
    for (old, new) in before.others().zip(after.others()) {
        let (old, new) = (key(site, old), key(site, new));
        if old != new && config.get(&state(&old)).is_some() {
            config.remove(&state(&new))?;
            config.rename(&state(&old), &new)?;
        }
    }
    Ok(())
}

fn position(entry: &Entry) -> String {
    let mut event = String::new();
    for letter in entry.event.chars() {
        if letter.is_ascii_uppercase() && !event.is_empty() {
            event.push('_');
        }
        event.push(letter.to_ascii_lowercase());
    }
    format!("{event}:{}:{}", entry.group, entry.index)
}

fn key(site: &Site, entry: &Entry) -> String {
    format!("{}:{}", site.file.display(), position(entry))
}

fn state(key: &str) -> [&str; 3] {
    ["hooks", "state", key]
}

fn stored_hash<'a>(config: &'a Toml, key: &str) -> Option<&'a str> {
    config.get(&["hooks", "state", key, "trusted_hash"])?.as_str()
}

fn is_disabled(config: &Toml, key: &str) -> bool {
    config.get(&["hooks", "state", key, "enabled"]).and_then(|item| item.as_bool()) == Some(false)
}

fn is_trusted(config: &Toml, key: &str, hash: &str) -> bool {
    stored_hash(config, key) == Some(hash) && !is_disabled(config, key)
}

fn project_trust<'a>(config: &'a Toml, root: &Path) -> Option<&'a str> {
    config.get(&["projects", &root.to_string_lossy(), "trust_level"])?.as_str()
}
