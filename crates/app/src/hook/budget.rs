//! Warning the user of what an agent loads at start.

use std::collections::BTreeMap;

use jarvis_agents::instructions::{Instructions, Reason};
use jarvis_knowledge::Settings;
use jarvis_model::text::{counted, tokens};
use jarvis_model::{Digest, Part, marked};

use super::Call;

/// Returns a warning about a ceiling that is passed or a rules folder that always loads, unless it was given.
pub(super) fn warning(call: &Call) -> Option<String> {
    if !call.connection.parts.contains(&Part::Rules) {
        return None;
    }
    let (agent, here) = (call.connection.agent, &call.here);
    let loaded = call.app.machine().at_start(agent, &here.path);
    let ceiling = Settings::load(&call.app.base).0.startup_ceiling(call.library.scopes, here);
    let mut findings = unrouted_rules(call, &loaded);
    if loaded.bytes() > ceiling {
        let (bytes, ceiling) = (loaded.bytes(), ceiling >> 10);
        findings
            .insert(0, format!("{bytes} bytes of instructions at start, over the ceiling of {ceiling} KB"));
    }
    let warning = (!findings.is_empty()).then(|| {
        format!(
            "Jarvis warning: {} loads {}. `jarvis budget` lists the files, and `jarvis import --slim` routes them.",
            agent.title(),
            findings.join("; and ")
        )
    });
    is_news(call, warning.as_deref()).then_some(warning).flatten()
}

fn unrouted_rules(call: &Call, loaded: &Instructions) -> Vec<String> {
    let mut folders: BTreeMap<_, (usize, usize)> = BTreeMap::new();
    for file in loaded.files.iter().filter(|file| !marked::is_generated(&file.text)) {
        // A rule that a CLAUDE.md imports would load without that too.
        let folder = match &file.reason {
            Reason::UnroutedRule(folder) => Some(folder.as_path()),
            Reason::Import(_) => file.path.ancestors().find(|folder| folder.ends_with(".claude/rules")),
            Reason::User | Reason::Folder | Reason::RoutedRule(_) => None,
        };
        if let Some((count, bytes)) = folder.map(|folder| folders.entry(folder).or_default()) {
            *count += 1;
            *bytes += file.bytes;
        }
    }
    let finding = |(folder, (count, bytes))| {
        let (files, folder) = (counted(count, "file"), call.app.short(folder));
        format!("{files} of {folder} in every session (about {} tokens), not by `paths`", tokens(bytes))
    };
    folders.into_iter().map(finding).collect()
}

/// Notes the warning that now holds in this folder, and returns whether the repository has not had it.
fn is_news(call: &Call, warning: Option<&str>) -> bool {
    let top = call.here.tops().last().unwrap_or(&call.here.path).to_string_lossy();
    let key = Digest::of(["budget", call.connection.agent.name(), &top]);
    if warning.is_none() && call.app.store.peek::<BTreeMap<String, String>>(&key).is_none() {
        return false;
    }
    // A warning that cannot be remembered would come in every session.
    let Ok((mut scratch, mut given)) = call.app.store.scratch::<BTreeMap<String, String>>(&key) else {
        return false;
    };
    let folder = call.here.path.to_string_lossy().into_owned();
    let mark = warning.map(|warning| Digest::of([warning]).short().to_owned());
    let is_new = mark.as_ref().is_some_and(|mark| !given.values().any(|known| known == mark));
    match mark {
        Some(mark) => given.insert(folder, mark),
        None => given.remove(&folder),
    };
    scratch.save(&given).is_ok() && is_new
}
