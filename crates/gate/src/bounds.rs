//! What a task's agent may touch. No policy, grant or approval widens it.

use std::path::{Component, Path, PathBuf};

use jarvis_model::{Deed, Effects, Objection, Run, ToolCall, ToolKind};

use crate::rulebook::objection;

const RULE: &str = "task-bounds";
const GIT_DESTRUCTIVE: &str = "git-destructive";

#[derive(Clone, Debug, Default)]
pub struct Bounds {
    /// The folder that holds the task's worktrees, with no link in its path.
    pub folder: PathBuf,
    pub may_write: bool,
    pub web: bool,
    /// The MCP servers whose tools it may call.
    pub servers: Vec<String>,
    /// Whether a command goes into a sandbox.
    pub is_confined: bool,
}

impl Bounds {
    /// The one tool that runs commands.
    pub const RUN_TOOL: &str = "run";

    /// Returns whether the sandbox takes the place of a person's yes.
    ///
    /// It holds all that the built-in rules ask about, but a push. Who wrote a rule of their own wants to be asked.
    pub(crate) fn contains(&self, deed: &Deed, ask: &Objection) -> bool {
        let (Deed::Check { effects, .. } | Deed::ToolCall { call: ToolCall::Shell { .. }, effects, .. }) =
            deed
        else {
            return false;
        };
        let pushes = |run: &Run| {
            run.program == "git"
                && run.arguments.iter().any(|word| word == "push")
                && run.arguments.iter().all(|word| word != "stash")
        };
        self.is_confined
            && jarvis_policy::BUILT_INS.iter().any(|rule| rule.id == ask.rule)
            && !(ask.rule == GIT_DESTRUCTIVE && effects.runs.iter().any(pushes))
    }

    pub(crate) fn objection(&self, deed: &Deed) -> Option<Objection> {
        let Deed::ToolCall { tool, kind, call, effects } = *deed else { return None };
        let is_named = |server: &String| {
            [server.clone(), server.replace('-', "_")].iter().any(|name| {
                tool.starts_with(&format!("mcp__{name}__")) || tool.starts_with(&format!("mcp_{name}_"))
            })
        };
        let is_offered = match (kind?, call) {
            (ToolKind::Shell, _) => tool == Self::RUN_TOOL,
            (ToolKind::Web, _) => self.web,
            (ToolKind::Mcp, _) => self.servers.iter().any(is_named),
            // Where a tool's paths are not known, they cannot be kept in.
            (ToolKind::Agent, _) | (_, ToolCall::Other { .. }) => false,
            (ToolKind::Read | ToolKind::Search | ToolKind::Write, _) => {
                let way = format!("keep to the files in {}", self.folder.display());
                return self.overstep(call, effects).map(|reason| objection(RULE, reason, &way));
            }
        };
        let way = "use the file tools, and the tool `run` of the server `jarvis` for commands";
        (!is_offered).then(|| objection(RULE, format!("{tool} is not available in a task"), way))
    }

    fn overstep(&self, call: &ToolCall, effects: &Effects) -> Option<String> {
        // Past its first wildcard, a pattern's path is not followed.
        let may_leave = |glob: &String| ["..", "{/", ",/", "{~", ",~"].iter().any(|sign| glob.contains(sign));
        if effects.unclear.is_some()
            || effects.accesses.is_empty()
            || matches!(call, ToolCall::Search { globs, .. } if globs.iter().any(may_leave))
        {
            return Some("which files this uses cannot be told".into());
        }
        effects.accesses.iter().find_map(|access| {
            let path = access.path.display();
            match access.real.strip_prefix(&self.folder) {
                Err(_) => Some(format!("{path} is, or leads, outside the task's worktree")),
                Ok(_) if !access.kind.changes() => None,
                Ok(_) if !self.may_write => Some("nothing may be changed in this step of the task".into()),
                Ok(inner) => is_gits_own(inner).then(|| format!("{path} is git's own")),
            }
        })
    }
}

fn is_gits_own(path: &Path) -> bool {
    path.components().any(|part| matches!(part, Component::Normal(name) if name.eq_ignore_ascii_case(".git")))
}
