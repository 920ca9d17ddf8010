//! What each built-in rule looks for in a call's effects.

mod deletes;
pub mod memory;
mod own;
mod protected;
mod role;
mod site;

use std::path::Path;

use jarvis_model::{Access, Effects, HazardKind};
use jarvis_sys::path::real;

pub use self::protected::Protected;
pub use self::role::Role;
pub use self::site::Site;
use crate::built_in::{self, BuiltIn};
use crate::{disk, secrets};

/// One rule's objection, before `relax` and `mode` are applied.
pub struct Finding {
    pub rule: &'static BuiltIn,
    pub reason: String,
}

type Rule = fn(&Access, &Site) -> Option<String>;

/// The rules that one access is enough for.
const BY_ACCESS: [(&BuiltIn, Rule); 9] = [
    (&built_in::CREDENTIALS, credentials),
    (&built_in::DISK, device),
    (&built_in::JARVIS_STATE, own::state),
    (&built_in::PERSONAL_SCOPE, own::personal_scope),
    (&built_in::PRIVATE_PARENT, own::walks_into_base),
    (&built_in::INBOX, own::inbox),
    (&built_in::JARVIS_CHANGE, own::change),
    (&built_in::RECURSIVE_DELETE, deletes::tree),
    (&built_in::GIT_DESTRUCTIVE, deletes::repository),
];

/// Returns the findings of the rules that need no policy file.
pub fn findings(effects: &Effects, site: &Site) -> Vec<Finding> {
    let by_access = BY_ACCESS.iter().filter_map(|&(rule, find)| {
        Some(Finding { rule, reason: effects.accesses.iter().find_map(|access| find(access, site))? })
    });
    let by_hazard = effects.hazards.iter().filter_map(|hazard| {
        let (rule, deed) = match hazard.kind {
            HazardKind::RunsDownload => (&built_in::DOWNLOAD_EXEC, "runs a download that nobody has read"),
            HazardKind::InlineCode => (&built_in::INLINE_CODE, "runs code whose effects Jarvis cannot see"),
            HazardKind::LosesWork => (&built_in::GIT_DESTRUCTIVE, "can discard uncommitted work or history"),
            HazardKind::DeletesUnknown => {
                (&built_in::RECURSIVE_DELETE, "deletes a tree whose place is not known beforehand")
            }
            HazardKind::Disk => (&built_in::DISK, "can destroy all that is on a disk"),
            HazardKind::PrintsSecret => (&built_in::CREDENTIALS, "prints a stored secret"),
            HazardKind::ForgeCommand => {
                (&built_in::FORGE_COMMAND, "posts `/jarvis`, which would count as a person's command")
            }
            HazardKind::HooksOff => {
                (&built_in::HOOKS_OFF, "would switch off, bypass or imitate Jarvis's hooks")
            }
            HazardKind::Interactive if !site.sees_later_input => {
                (&built_in::INTERACTIVE_SHELL, "waits for input that Jarvis will not be shown")
            }
            HazardKind::ChangesRepository
                if hazard.folder.as_deref().is_some_and(|folder| own::holds_rules(folder, site)) =>
            {
                (&built_in::JARVIS_CHANGE, "changes the repository that holds Jarvis's rules")
            }
            HazardKind::ReadsRepository
                if !site.hidden_scopes.is_empty()
                    && hazard
                        .folder
                        .as_deref()
                        .is_some_and(|folder| site.is_in(&real(folder), &site.base)) =>
            {
                (&built_in::PERSONAL_SCOPE, "prints the base's files, and personal scopes are among them")
            }
            HazardKind::Interactive
            | HazardKind::ChangesRepository
            | HazardKind::ReadsRepository
            | HazardKind::RunsUnknown
            | HazardKind::ReadsUnknown
            | HazardKind::WritesUnknown => return None,
        };
        Some(Finding { rule, reason: format!("`{}` {deed}", hazard.source) })
    });
    let unclear = effects.unclear.as_ref().map(|why| Finding {
        rule: &built_in::UNCLEAR,
        reason: format!("Jarvis cannot tell what this call does: {why}"),
    });
    by_access
        .chain(by_hazard)
        .chain(own::findings(effects, site))
        .chain(memory::findings(effects, site))
        .chain(unclear)
        .collect()
}

fn credentials(access: &Access, site: &Site) -> Option<String> {
    let is_secret = |path| secrets::is_credential(path, access.recursive, &site.home);
    (!access.kind.changes() && !access.is_blind && names(access).any(is_secret))
        .then(|| format!("{} holds credentials", site.show(&access.path)))
}

fn device(access: &Access, _: &Site) -> Option<String> {
    const HARMLESS: [&str; 8] = ["shm", "pts", "tty", "cu.", "mqueue", "console", "kmsg", "serial"];
    let name =
        access.real.strip_prefix("/dev").ok().filter(|_| access.kind.changes())?.iter().next()?.to_str()?;
    let is_disk = !HARMLESS.iter().any(|harmless| name.starts_with(harmless))
        && !crate::recorder::is_stream(&access.real);
    is_disk.then(|| format!("this overwrites the device {}", access.real.display()))
}

/// Returns the path as named and, if that differs, where it leads.
fn names(access: &Access) -> impl Iterator<Item = &Path> + Clone {
    std::iter::once(access.path.as_path())
        .chain((access.real != access.path).then_some(access.real.as_path()))
}

/// Returns the folder that an access covers as a whole, if it does.
fn tree_of(path: &Path, recursive: bool) -> Option<&Path> {
    match disk::searched(path) {
        Some(folder) => (path.parent() == Some(folder)).then_some(folder),
        None => recursive.then_some(path),
    }
}
