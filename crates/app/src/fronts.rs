//! Which commands each front end offers. The command line has them all.

/// Each MCP tool's commands. A call runs the first that takes all of its arguments.
pub const TOOLS: [(&str, &[&str]); 9] = [
    ("context", &["context"]),
    ("search", &["search"]),
    ("rule", &["rule show"]),
    ("remember", &["remember"]),
    ("handoff", &["handoff show", "handoff write"]),
    ("progress", &["progress show", "progress add"]),
    ("verify", &["verify"]),
    (
        "queue",
        &[
            "queue run",
            "queue submit",
            "queue wait",
            "queue list",
            "queue logs",
            "queue cancel",
            "queue machines",
        ],
    ),
    ("experiment", &["experiment new", "experiment run", "experiment show"]),
];

/// The commands that the HUD's pages are drawn from.
pub const HUD_READS: [&str; 31] = [
    "approve",
    "ask",
    "brief",
    "budget",
    "context",
    "cost",
    "experiment show",
    "file history",
    "file show",
    "inbox list",
    "inbox show",
    "listen",
    "log",
    "mission list",
    "probe",
    "project list",
    "queue list",
    "queue logs",
    "queue machines",
    "remember",
    "role list",
    "rule list",
    "search",
    "serve",
    "skill list",
    "task diff",
    "task list",
    "task logs",
    "task show",
    "wave list",
    "wave show",
];

/// Calls a macro with the type of each command that the HUD lets a person run.
#[macro_export]
macro_rules! with_hud_commands {
    ($then:ident) => {
        $then![
            Approve,
            Reject,
            Stop,
            Resume,
            FileWrite,
            RuleAdd,
            RuleOverride,
            Remember,
            Forget,
            InboxAccept,
            InboxRemove,
            TaskPlan,
            TaskApprove,
            TaskRevise,
            TaskRetry,
            TaskCancel,
            WaveApprove,
            WaveCancel,
            QueueCancel,
            Probe,
            Ask,
            MissionPause,
            MissionResume,
            MissionCancel
        ]
    };
}

macro_rules! names {
    ($($command:ident),*) => { [$(<crate::commands::$command as crate::Command>::MANIFEST.name),*] };
}

/// Returns the front ends that offer a command.
pub(crate) fn offering(name: &str) -> Vec<&'static str> {
    let is_tool = TOOLS.iter().any(|(_, commands)| commands.contains(&name));
    let is_in_hud = HUD_READS.contains(&name) || name == "say" || with_hud_commands!(names).contains(&name);
    [
        ("cli", true),
        ("mcp", is_tool),
        ("hud", is_in_hud),
        ("assistant", crate::assisting::offer(name).is_ok()),
    ]
    .into_iter()
    .filter_map(|(front, offers)| offers.then_some(front))
    .collect()
}
