//! What an agent loads at start besides instruction files: its list of skills, and Claude Code's own memory.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jarvis_model::{Agent, front_matter};
use jarvis_sys::git::Checkout;
use jarvis_sys::path::real;

use super::disk::{Disk, children};
use super::{Loss, LossKind, descent};
use crate::Machine;

const MEMORY_LINES: usize = 200;
const MEMORY_BYTES: usize = 25_000;

/// Some files, and the bytes that an agent takes from them.
#[derive(Clone, Debug, Default)]
pub struct Apart {
    pub files: Vec<PathBuf>,
    pub bytes: usize,
    pub losses: Vec<Loss>,
}

impl Machine {
    /// Returns the skills that an agent lists when it is started in `folder`, without those built into it.
    pub fn skill_listing(&self, agent: Agent, folder: &Path) -> Apart {
        let (disk, mut listing, mut by_name) = (Disk::Machine(self), Apart::default(), BTreeMap::new());
        for skill in self.skill_folders(agent, &real(folder)).iter().flat_map(|folder| children(folder)) {
            let file = skill.join("SKILL.md");
            let Some(text) = disk.text(&file) else { continue };
            if agent == Agent::Codex && file.is_symlink() {
                let message = "Codex misses a SKILL.md that is a link; link its folder instead".into();
                listing.losses.push(Loss {
                    kind: LossKind::Ignored,
                    file,
                    line: None,
                    bytes: text.len(),
                    message,
                });
                continue;
            }
            let entries = front_matter::split(&file, &text).map(|(entries, _)| entries).unwrap_or_default();
            let field = |key: &str| entries.iter().find(|entry| entry.key == key)?.value.as_str();
            let folder_name = skill.file_name().unwrap_or_default().to_string_lossy();
            let name = field("name").unwrap_or(&folder_name);
            let description = field("description").map_or(0, str::len);
            let details = match agent {
                Agent::Claude if field("disable-model-invocation") == Some("true") => continue,
                Agent::Claude => description,
                Agent::Codex => file.as_os_str().len(),
                Agent::Gemini => description + file.as_os_str().len(),
            };
            by_name.insert(name.to_owned(), (file, name.len() + details));
        }
        for (file, bytes) in by_name.into_values() {
            listing.files.push(file);
            listing.bytes += bytes;
        }
        listing
    }

    /// Returns the folder in which Claude Code keeps its own notes on the project in `folder`.
    pub fn auto_memory_folder(&self, folder: &Path) -> PathBuf {
        let folder = real(folder);
        let checkout = Checkout::holding(&folder);
        let project =
            checkout.as_ref().map_or(&*folder, |checkout| checkout.main().unwrap_or(&checkout.root));
        let name = project.to_string_lossy().replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
        // A repository's shared settings could name any of the user's folders.
        let [local, _, user] = self.claude_settings(&folder);
        let named = [&local, &user].into_iter().find_map(|settings| settings["autoMemoryDirectory"].as_str());
        let usual = || self.folder(Agent::Claude).join("projects").join(name).join("memory");
        named.map_or_else(usual, |named| jarvis_sys::path::expand(named, project, &self.home))
    }

    pub fn has_auto_memory_on(&self, folder: &Path) -> bool {
        let by_variable =
            self.variable("CLAUDE_CODE_DISABLE_AUTO_MEMORY").map(|value| ["0", "false"].contains(&value));
        let by_settings = || {
            self.claude_settings(folder).iter().find_map(|settings| settings["autoMemoryEnabled"].as_bool())
        };
        by_variable.or_else(by_settings).unwrap_or(true)
    }

    /// Returns Claude Code's local, project and user settings, the strongest first.
    fn claude_settings(&self, folder: &Path) -> [serde_json::Value; 3] {
        let (disk, dialect) = (Disk::Machine(self), &crate::claude::DIALECT);
        let project = disk.top(folder).join(dialect.folder);
        [
            project.join(dialect.project_file),
            project.join(dialect.user_file),
            self.folder(Agent::Claude).join(dialect.user_file),
        ]
        .map(|file| disk.json(&file, dialect.syntax))
    }

    /// Returns the part of those notes that it loads at start.
    pub fn auto_memory(&self, folder: &Path) -> Apart {
        let file = self.auto_memory_folder(folder).join("MEMORY.md");
        let Some(text) = Disk::Machine(self).text(&file).filter(|_| self.has_auto_memory_on(folder)) else {
            return Apart::default();
        };
        let bytes =
            text.split_inclusive('\n').take(MEMORY_LINES).map(str::len).sum::<usize>().min(MEMORY_BYTES);
        let loss = (bytes < text.len()).then(|| Loss {
            kind: LossKind::Ignored,
            file: file.clone(),
            line: Some(jarvis_model::text::line_at(&text, bytes)),
            bytes: text.len() - bytes,
            message: format!(
                "Claude Code loads only {MEMORY_LINES} lines or {MEMORY_BYTES} bytes of its memory"
            ),
        });
        Apart { files: vec![file], bytes, losses: Vec::from_iter(loss) }
    }

    /// Returns every folder in which an agent that is started in `folder` looks for skills.
    pub fn skill_folders(&self, agent: Agent, folder: &Path) -> Vec<PathBuf> {
        let top = Disk::Machine(self).top(folder);
        let projects = if agent == Agent::Gemini { vec![folder] } else { descent(&top, folder) };
        let mut folders = self.skill_folders_at(agent, None);
        folders.reverse();
        folders.extend(projects.into_iter().flat_map(|project| self.skill_folders_at(agent, Some(project))));
        folders
    }

    /// Returns an agent's folders for the skills of one project, or else the user's. One that agents share is first.
    pub fn skill_folders_at(&self, agent: Agent, project: Option<&Path>) -> Vec<PathBuf> {
        let shared = (agent != Agent::Claude).then(|| project.unwrap_or(&self.home).join(".agents"));
        let name = crate::dialect::Dialect::of(agent).folder;
        let own = project.map_or_else(|| self.folder(agent), |project| project.join(name));
        shared.into_iter().chain([own]).map(|folder| folder.join("skills")).collect()
    }
}
