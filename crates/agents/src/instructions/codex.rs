//! What Codex loads: one AGENTS.md a folder, from the repository's top down, until its cap is reached.

use std::path::Path;

use jarvis_model::Agent;
use jarvis_model::text::line_at;
use jarvis_sys::path::real;
use toml_edit::DocumentMut;

use super::disk::Disk;
use super::mentions::mentions;
use super::{Instructions, LossKind, Reason, descent};

/// How many bytes of a project's files Codex reads in all, unless its settings say otherwise.
pub const CODEX_CAP: usize = 32 * 1024;
const FILES: [&str; 2] = ["AGENTS.override.md", "AGENTS.md"];

pub fn load(disk: Disk, folder: &Path) -> Instructions {
    let mut loaded = Instructions::default();
    let user = disk.user_folder(Agent::Codex);
    if let Some(user) = &user {
        let own = FILES.iter().find_map(|name| disk.open(&user.join(name), Reason::User, &mut loaded));
        loaded.files.extend(own);
    }
    let folders = descent(&disk.top(folder), folder);
    let (cap, names) = settings(disk, user.as_deref(), &folders);
    let mut room = cap;
    for folder in folders {
        let mut present = names.iter().map(|name| folder.join(name)).filter(|file| disk.size(file).is_some());
        let path = present.next().unwrap_or_else(|| folder.join(FILES[1]));
        if let Some(replaced) = present.find(|file| file.ends_with(FILES[1]) && real(file) != real(&path)) {
            let message = format!("Codex reads {} in its place", FILES[0]);
            loaded.lose(LossKind::Ignored, &replaced, None, disk.size(&replaced).unwrap_or(0), message);
        }
        let Some(mut file) = disk.open(&path, Reason::Folder, &mut loaded) else { continue };
        if file.bytes > room {
            let message = match room {
                0 => format!("Codex reads none of it, since the files above use up its {cap} bytes"),
                _ => format!("Codex stops reading here, at its cap of {cap} bytes"),
            };
            loaded.lose(LossKind::Cut, &path, Some(line_at(&file.text, room)), file.bytes - room, message);
            file.text.truncate(file.text.floor_char_boundary(room));
            file.bytes = room;
        }
        room -= file.bytes;
        if file.bytes > 0 && !loaded.holds(&file.real) {
            loaded.files.push(file);
        }
    }
    note_imports(disk, &mut loaded);
    loaded
}

/// Returns the cap, and the names that Codex tries in each folder.
fn settings(disk: Disk, user: Option<&Path>, folders: &[&Path]) -> (usize, Vec<String>) {
    let read = |folder: &Path| disk.text(&folder.join("config.toml"))?.parse::<DocumentMut>().ok();
    let mut layers = Vec::from_iter(user.and_then(read));
    let trusts = |folder: &&Path| {
        let project = layers.first()?.get("projects")?.get(folder.to_str()?)?;
        Some(project.get("trust_level")?.as_str()? == "trusted")
    };
    if folders.iter().rev().find_map(trusts) == Some(true) {
        layers.extend(folders.iter().filter_map(|folder| read(&folder.join(".codex"))));
    }
    let setting = |key: &str| layers.iter().rev().find_map(|layer| layer.get(key));
    let cap = setting("project_doc_max_bytes").and_then(|cap| usize::try_from(cap.as_integer()?).ok());
    let fallbacks = setting("project_doc_fallback_filenames").and_then(|names| names.as_array());
    let fallbacks = fallbacks.into_iter().flatten().filter_map(|name| name.as_str());
    (cap.unwrap_or(CODEX_CAP), FILES.into_iter().chain(fallbacks).map(String::from).collect())
}

fn note_imports(disk: Disk, loaded: &mut Instructions) {
    let Some(machine) = disk.machine() else { return };
    for file in loaded.files.clone() {
        for mention in mentions(&file.text) {
            let target = mention.target(&file.real, &machine.home);
            if let Some(bytes) = disk.size(&target).filter(|_| !loaded.holds(&real(&target))) {
                let message = format!("`@{}` is dropped: Codex follows no imports", mention.path());
                let line = Some(line_at(&file.text, mention.start));
                loaded.lose(LossKind::DroppedImport, &file.path, line, bytes, message);
            }
        }
    }
}
