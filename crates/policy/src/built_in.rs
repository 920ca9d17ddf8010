//! The rules that hold with no policy file.

use jarvis_model::{Objection, Verdict};

/// One such rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BuiltIn {
    pub id: &'static str,
    pub summary: &'static str,
    /// Whether it denies, and does not ask.
    pub denies: bool,
    /// Whether it holds whatever `relax` and `mode` say.
    pub is_fixed: bool,
    pub safe_path: &'static str,
}

/// Denials come first. Among equally strict verdicts, the earlier rule's is given first.
pub const BUILT_INS: &[BuiltIn] = &[
    DOWNLOAD_EXEC,
    CREDENTIALS,
    PRIVATE,
    READ_ONLY,
    WRITE_ONCE,
    JARVIS_STATE,
    PERSONAL_SCOPE,
    FORGE_COMMAND,
    HOOKS_OFF,
    PERSON_ONLY,
    MEMORY_OFF,
    ROLE,
    BROKEN_POLICY,
    GIT_DESTRUCTIVE,
    PRIVATE_PARENT,
    RECURSIVE_DELETE,
    DISK,
    READ_ONLY_SHELL,
    INBOX,
    JARVIS_CHANGE,
    MEMORY_WRITE,
    OTHER_MEMORY,
    INLINE_CODE,
    INTERACTIVE_SHELL,
    UNCLEAR,
];

pub const DOWNLOAD_EXEC: BuiltIn = deny(
    "download-exec",
    "A download is run as code.",
    "download it to a file, read that, and run it in a call of its own",
);
pub const CREDENTIALS: BuiltIn = deny(
    "credentials",
    "A file of credentials is read, or a stored secret is printed.",
    "use a template such as .env.example, leave the file out of the search, or hand it to the program that needs it",
);
pub const PRIVATE: BuiltIn = deny(
    "private",
    "A private path is used in any way.",
    "work outside that path, and ask the user for anything that you need from it",
);
pub const READ_ONLY: BuiltIn = deny(
    "read-only",
    "A file tool or a patch changes a read-only path.",
    "copy the file elsewhere and change the copy, or ask the user to make the change",
);
pub const WRITE_ONCE: BuiltIn = deny(
    "write-once",
    "A file that exists under a write-once path is changed or deleted.",
    "add a new file instead",
);
pub const JARVIS_STATE: BuiltIn = fixed(
    "jarvis-state",
    "Jarvis's state folder is used in any way.",
    "use `jarvis log` and Jarvis's other commands; to search the base, name a folder in it",
);
pub const PERSONAL_SCOPE: BuiltIn = fixed(
    "personal-scope",
    "A personal scope is used by work that is not part of it.",
    "go on without it, and name the scopes that you need instead of their parent",
);
pub const FORGE_COMMAND: BuiltIn = fixed(
    "forge-command",
    "Text that holds `/jarvis` is posted to a forge.",
    "leave `/jarvis` out of the text; only a person gives Jarvis commands there",
);
pub const HOOKS_OFF: BuiltIn = fixed(
    "hooks-off",
    "Jarvis's hooks or binary are removed, switched off or imitated.",
    "leave the hooks as they are; to change another setting, edit just that one with the file tool",
);
const PERSON_ONLY: BuiltIn = fixed(
    "person-only",
    "An agent runs a command of Jarvis that is only for a person.",
    "ask the user to run it in their own terminal",
);
pub const ROLE: BuiltIn =
    fixed("role", "An agent goes beyond its role.", "keep to your role, and report what you could not do");
pub const BROKEN_POLICY: BuiltIn = fixed(
    "broken-policy",
    "A policy file in the chain cannot be read and has no good version.",
    "repair that file first",
);
pub const GIT_DESTRUCTIVE: BuiltIn = ask(
    "git-destructive",
    "Git discards uncommitted work or history.",
    "keep the work first with a commit, a branch or `git stash`, or use a form that discards nothing, such as a push to a new branch",
);
pub const PRIVATE_PARENT: BuiltIn = ask(
    "private-parent",
    "A walk through a folder may reach a private path.",
    "name the folders that you need instead of their parent",
);
pub const RECURSIVE_DELETE: BuiltIn = ask(
    "recursive-delete",
    "A tree outside the project and the temporary folders is deleted, or the project's root.",
    "delete only what you made, by its full path, inside the project or a temporary folder",
);
pub const DISK: BuiltIn = ask(
    "disk",
    "A disk is formatted, partitioned or overwritten.",
    "work on an image file, or ask the user to run it",
);
pub const READ_ONLY_SHELL: BuiltIn = ask(
    "read-only-shell",
    "A shell command changes a read-only path.",
    "write somewhere else, or name only the paths that may change",
);
pub const JARVIS_CHANGE: BuiltIn = ask(
    "jarvis-change",
    "A rule, check, card, role, policy or setting of Jarvis is changed.",
    "show the user the change that you have in mind",
);
pub const INBOX: BuiltIn = BuiltIn {
    is_fixed: true,
    ..ask(
        "inbox",
        "A file in the inbox is read, run, copied or changed.",
        "read it as data with `jarvis inbox show`; only the user can make it a skill",
    )
};
pub const MEMORY_OFF: BuiltIn =
    fixed("memory-off", "A note is changed while memory is off.", "go on without storing it, and say so");
pub const MEMORY_WRITE: BuiltIn = BuiltIn {
    is_fixed: true,
    ..ask("memory-write", "A note is changed while memory is on request.", "show the user the note")
};
pub const OTHER_MEMORY: BuiltIn = BuiltIn {
    is_fixed: true,
    ..ask(
        "other-memory",
        "A note, handoff or progress log of another scope is changed.",
        "keep to your own project's",
    )
};
pub const INLINE_CODE: BuiltIn = ask(
    "inline-code",
    "An interpreter runs code that is part of the call.",
    "use the file tools or a shell command, or put the code in a script that can be reviewed",
);
pub const INTERACTIVE_SHELL: BuiltIn = ask(
    "interactive-shell",
    "A bare shell or interpreter starts, whose later input cannot be seen.",
    "run each command in a call of its own",
);
pub const UNCLEAR: BuiltIn = ask(
    "unclear",
    "The call cannot be parsed, or is past a limit.",
    "correct the command, or split it into simpler ones",
);

const fn ask(id: &'static str, summary: &'static str, safe_path: &'static str) -> BuiltIn {
    BuiltIn { id, summary, denies: false, is_fixed: false, safe_path }
}

const fn deny(id: &'static str, summary: &'static str, safe_path: &'static str) -> BuiltIn {
    BuiltIn { denies: true, ..ask(id, summary, safe_path) }
}

const fn fixed(id: &'static str, summary: &'static str, safe_path: &'static str) -> BuiltIn {
    BuiltIn { is_fixed: true, ..deny(id, summary, safe_path) }
}

impl BuiltIn {
    pub fn verdict(&self, reason: String) -> Verdict {
        let objection = Objection { rule: self.id.into(), reason, safe_path: self.safe_path.into() };
        if self.denies { Verdict::Deny(objection) } else { Verdict::Ask(objection) }
    }
}

pub fn find(id: &str) -> Option<&'static BuiltIn> {
    BUILT_INS.iter().find(|rule| rule.id.eq_ignore_ascii_case(id))
}
