//! Why a connection could not be made or undone.

use std::io;
use std::path::PathBuf;

use jarvis_model::Agent;
use jarvis_sys::git::GitError;

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("{}:{line}: {problem}", path.display())]
    Invalid { path: PathBuf, line: usize, problem: String },
    #[error("cannot use {}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("{} changed after the plan was made", path.display())]
    Changed { path: PathBuf },
    #[error("git tracks {}, and {} has no untracked place for a project's hooks", path.display(), agent.title())]
    Tracked { agent: Agent, path: PathBuf },
    #[error("{} is also the user-level settings file of {}", path.display(), agent.title())]
    SharedWithUser { agent: Agent, path: PathBuf },
    #[error("{} tells {} not to trust {}, so it would load no hooks from there", path.display(), agent.title(), root.display())]
    Distrusted { agent: Agent, path: PathBuf, root: PathBuf },
    #[error("{path:?} cannot be written into an agent's settings")]
    Unquotable { path: PathBuf },
    #[error("`{}` is not on the PATH", .0.name())]
    NotInstalled(Agent),
    #[error("{} has no MCP server called `{name}` in {}", agent.title(), path.display())]
    UnknownServer { agent: Agent, name: String, path: PathBuf },
    #[error(transparent)]
    Git(#[from] GitError),
}

impl ConnectError {
    /// Returns what the user can do about it.
    pub fn hint(&self) -> String {
        match self {
            Self::Invalid { path, line, .. } => {
                format!("correct line {line} of {} and try again; Jarvis changed nothing", path.display())
            }
            Self::Io { path, .. } => format!("check that you can read and write {}", path.display()),
            Self::Changed { .. } => "run the command again to get a fresh plan".into(),
            Self::Tracked { agent, .. } => format!(
                "run `jarvis connect {}` without `--project`, or stop tracking the file with `git rm --cached`",
                agent.name()
            ),
            Self::SharedWithUser { .. } => "run the command without `--project`".into(),
            Self::Distrusted { path, .. } => {
                format!("remove the project's entry from {}, or connect without `--project`", path.display())
            }
            Self::Unquotable { .. } => "use an absolute path in UTF-8 with no control characters".into(),
            Self::NotInstalled(agent) => {
                format!("install {}, or name another agent with --agent", agent.title())
            }
            Self::UnknownServer { .. } => {
                "add the server there, or take it out of `mcp_servers` under [tasks]".into()
            }
            Self::Git(_) => "check that `git status` works in this repository".into(),
        }
    }
}
