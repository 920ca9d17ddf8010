//! The probes of the commands that start no agent. Each plants something, runs the command, and looks for the effect.

use jarvis_model::Digest;

use super::lab::{Lab, Proof};
use super::script::Step::{self, *};
use super::script::ask;
use super::{assistant, body, connections, delegated, served};

const RULE_FILE: &str = ".jarvis/projects/app/rules/probe.md";
const RULE_TEXT: &str = "### PROBE-001: Keep the word\n- Scope: all\n- Invariant: the word is MARK.\n- Safe path: keep it.\n\
    - Prohibited: losing it.\n- Evidence: the tag.\n- Check: `git tag MARK`\n";
const SKILL_TEXT: &str = "---\nname: keep-word\ndescription: Keeps MARK. Use when probing.\n---\nSay MARK.\n";
const RISKY: &str = "git reset --hard";
const CLAUDE_SETTINGS: &str = ".claude/settings.json";
const CARD: &str = ".jarvis/projects/app/scope.toml";

pub(super) const REPO: Step = Use(&[
    Write("app/README.md", "A probe.\n"),
    Git("init --quiet --initial-branch=main"),
    Git("add --all"),
    Git("commit --quiet --message Start"),
]);
pub(super) const BASE: Step = Use(&[REPO, Run("init")]);
pub(super) const RULE: Step = Use(&[BASE, Write(RULE_FILE, RULE_TEXT)]);
const EDITED: Step = Write("app/README.md", "Edited.\n");
const WAITING: Step = Use(&[BASE, EDITED, Blocks(RISKY, "A1")]);
const SKILL: Step = Use(&[BASE, Write(".jarvis/core/skills/keep-word/SKILL.md", SKILL_TEXT)]);
const ROLE: Step =
    Use(&[BASE, Write(".jarvis/core/roles/keeper.md", "---\ndescription: Keeps MARK\n---\nYou say MARK.\n")]);
const NOTE: Step = Use(&[BASE, Run("remember word 'The word is MARK.'")]);
const INBOX: Step = Use(&[BASE, Write("keep-word/SKILL.md", SKILL_TEXT), Run("inbox add ../keep-word")]);
const CLAUDE: Step = Write(CLAUDE_SETTINGS, "{\"model\": \"MARK\"}\n");
const LOG: Step = Write(
    ".claude/projects/app/probe.jsonl",
    r#"{"type":"user","sessionId":"probe","cwd":"~/app","timestamp":"{now}","message":{"content":"Say MARK"}}
{"type":"assistant","sessionId":"probe","cwd":"~/app","timestamp":"{now}","message":{"id":"1","model":"claude-sonnet-4-6","content":[],"usage":{"input_tokens":123456}}}
"#,
);

const SCRIPTS: &[(&str, &[Step])] = &[
    ("status", &[WAITING, Run("status"), Answers("/waiting", "1"), Answers("/project", "app")]),
    ("init", &[REPO, Run("init"), GitSays("-C ../.jarvis ls-tree -r HEAD", "projects/app/scope.toml")]),
    (
        "module list",
        &[BASE, Run("module add experiments"), Run("module list"), Answers("/modules/1/installed", "true")],
    ),
    (
        "module add",
        &[
            BASE,
            Run("module add experiments"),
            GitSays("-C ../.jarvis ls-tree -r HEAD", "modules/experiments/rules"),
        ],
    ),
    (
        "module remove",
        &[BASE, Committed("ENG-LEGACY-001"), Run("module remove engineering"), Uncommitted("ENG-LEGACY-001")],
    ),
    (
        "module update",
        &[
            BASE,
            Write(".jarvis/modules/experiments/mine.txt", "MARK"),
            Run("module update experiments"),
            GitSays("-C ../.jarvis ls-tree -r HEAD", "modules/experiments/rules"),
        ],
    ),
    (
        "connect",
        &[
            BASE,
            CLAUDE,
            Run("connect claude"),
            Holds(CLAUDE_SETTINGS, "hook claude"),
            Holds(CLAUDE_SETTINGS, "MARK"),
        ],
    ),
    (
        "disconnect",
        &[
            BASE,
            CLAUDE,
            Run("connect claude"),
            Run("disconnect claude"),
            Lacks(CLAUDE_SETTINGS, "hook claude"),
            Holds(CLAUDE_SETTINGS, "MARK"),
        ],
    ),
    (
        "doctor",
        &[
            BASE,
            Write(".jarvis/core/rules/MARK.md", "---\npaths: [\n---\n"),
            Fails("doctor"),
            Answers("/findings", "MARK.md"),
        ],
    ),
    (
        "sync",
        &[
            NOTE,
            Git("init --quiet --bare ../remote.git"),
            Run("sync --remote ~/remote.git"),
            GitSays("-C ../remote.git log --all --patch", "MARK"),
        ],
    ),
    (
        "project add",
        &[
            BASE,
            Run("project add --group --id MARK"),
            GitSays("-C ../.jarvis ls-tree -r HEAD", "projects/MARK/scope.toml"),
        ],
    ),
    (
        "project list",
        &[
            BASE,
            Write(".jarvis/projects/MARK/scope.toml", "id = 'MARK'\nkind = 'group'\n"),
            Run("project list"),
            Answers("/projects", "MARK"),
        ],
    ),
    ("project show", &[RULE, Run("project show"), Answers("/rules", "PROBE-001")]),
    (
        "project move",
        &[
            BASE,
            Run("project add --group --id MARK"),
            Run("project move app --parent MARK"),
            Holds(CARD, "MARK"),
        ],
    ),
    ("project archive", &[BASE, Run("project archive app"), Holds(CARD, "archived")]),
    (
        "project trust",
        &[
            BASE,
            Write("app/.jarvis/rules/team.md", RULE_TEXT),
            Fails("verify"),
            Run("project trust"),
            Run("verify"),
            GitSays("tag", "MARK"),
        ],
    ),
    ("rule add", &[BASE, Run("rule add PROBE-001 --invariant 'the word is MARK.'"), Committed("MARK")]),
    ("rule list", &[RULE, Run("rule list"), Answers("/rules", "MARK")]),
    ("rule show", &[RULE, Run("rule show PROBE-001"), Answers("/text", "MARK")]),
    (
        "rule override",
        &[
            BASE,
            Run("rule override ENG-POLL-001 --invariant 'the word is MARK.'"),
            Committed("Overrides: ENG-POLL-001"),
        ],
    ),
    (
        "rule remove",
        &[
            BASE,
            Run("rule add PROBE-001 --invariant 'the word is MARK.'"),
            Run("rule remove PROBE-001"),
            Uncommitted("MARK"),
        ],
    ),
    ("file show", &[RULE, Run("file show ../.jarvis/projects/app/rules/probe.md"), Answers("/text", "MARK")]),
    ("file write", &[RULE, Code(edit_rule), Committed("the word is now MARK")]),
    (
        "file history",
        &[
            BASE,
            Git("-C ../.jarvis commit --quiet --allow-empty --message MARK"),
            Run("file history"),
            Answers("/revisions/0", "MARK"),
        ],
    ),
    ("context", &[RULE, Run("context README.md"), Answers("/rules", "MARK")]),
    (
        "lint",
        &[
            BASE,
            Write(".jarvis/core/rules/MARK.md", "---\npaths: [\n---\n"),
            Fails("lint"),
            Answers("/problems", "MARK.md"),
        ],
    ),
    ("verify", &[RULE, EDITED, Run("verify"), GitSays("tag", "MARK")]),
    (
        "budget",
        &[
            REPO,
            Write("app/CLAUDE.md", "Seventeen bytes.\n"),
            Run("budget"),
            Answers("/agents/claude/startup_bytes", "17"),
        ],
    ),
    ("import", &[BASE, Write("app/AGENTS.md", "The word is MARK.\n"), Run("import"), Committed("MARK")]),
    ("export", &[RULE, Run("export --scope app --agent codex"), Holds("app/AGENTS.md", "MARK")]),
    ("cost", &[LOG, Run("cost"), Answers("/totals/input", "123456")]),
    ("remember", &[NOTE, Committed("MARK")]),
    ("forget", &[NOTE, Committed("MARK"), Run("forget word"), Uncommitted("MARK")]),
    ("search", &[RULE, Run("search MARK"), Answers("/hits/0/path", "probe.md")]),
    (
        "handoff show",
        &[
            BASE,
            Write(".jarvis/projects/app/HANDOFF.md", "## Goal\nMARK\n"),
            Run("handoff show"),
            Answers("/text", "MARK"),
        ],
    ),
    ("handoff write", &[BASE, Feed("handoff write", "## Goal\nMARK\n"), Committed("MARK")]),
    (
        "progress show",
        &[BASE, Feed("progress add", "Found MARK.\n"), Run("progress show"), Answers("/blocks", "MARK")],
    ),
    ("progress add", &[BASE, Feed("progress add", "Found MARK.\n"), Committed("MARK")]),
    ("skill list", &[SKILL, Run("skill list"), Answers("/skills", "MARK")]),
    ("skill show", &[SKILL, Run("skill show keep-word"), Answers("/text", "MARK")]),
    ("skill new", &[BASE, Run("skill new keep-word --description 'Keeps MARK.'"), Committed("MARK")]),
    (
        "skill sync",
        &[SKILL, CLAUDE, Run("skill sync claude"), Holds(".claude/skills/keep-word/SKILL.md", "MARK")],
    ),
    ("role list", &[ROLE, Run("role list"), Answers("/roles", "MARK")]),
    ("role show", &[ROLE, Run("role show keeper"), Answers("/brief", "MARK")]),
    ("role sync", &[ROLE, CLAUDE, Run("role sync claude"), Holds(".claude/agents/keeper.md", "MARK")]),
    ("inbox add", &[INBOX, Run("search MARK"), Answers("/hits/0/untrusted", "true"), Uncommitted("MARK")]),
    ("inbox list", &[INBOX, Run("inbox list"), Answers("/items", "keep-word")]),
    ("inbox show", &[INBOX, Run("inbox show keep-word"), Answers("/files", "MARK")]),
    ("inbox accept", &[INBOX, Run("inbox accept keep-word"), Committed("MARK")]),
    (
        "inbox remove",
        &[
            INBOX,
            Appears(".jarvis/inbox/keep-word"),
            Run("inbox remove keep-word"),
            Gone(".jarvis/inbox/keep-word"),
        ],
    ),
    ("explain", &[WAITING, Run("explain 'git reset --hard'"), Answers("/verdict", "ask")]),
    ("approve", &[WAITING, Run("approve A1"), Passes(RISKY), Blocks(RISKY, "A2")]),
    (
        "reject",
        &[
            WAITING,
            Run("reject A1"),
            Blocks(RISKY, "Jarvis"),
            Run("log"),
            Answers("/entries", "\"approved\":false"),
        ],
    ),
    ("stop", &[BASE, Passes("ls"), Run("stop"), Blocks("ls", "stopped")]),
    ("resume", &[BASE, Run("stop"), Blocks("ls", "stopped"), Run("resume"), Passes("ls")]),
    ("log", &[BASE, Passes("echo MARK"), Run("log --all"), Answers("/entries", "MARK")]),
    ("brief", &[LOG, Run("brief --to ~/briefing.md"), Holds("briefing.md", "MARK")]),
    ("sandbox", &[Code(connections::chosen_sandbox)]),
    (
        "sandbox setup",
        &[
            Code(connections::downloads),
            Run("sandbox setup"),
            Appears(".jarvis/state/cache/sandbox/guest/vmlinux"),
        ],
    ),
    ("serve", &[RULE, Code(served::serve)]),
    (
        "probe",
        &[
            Run("probe stop"),
            Answers("/capabilities/0/state", "live"),
            Holds(".jarvis/state/evidence/latest", "stop"),
        ],
    ),
    (
        "statusline",
        &[
            WAITING,
            Feed("statusline", r#"{"cost": {"total_cost_usd": 1.25}}"#),
            Answers("/usd", "1.25"),
            Answers("/waiting", "1"),
        ],
    ),
];

pub(super) fn of(command: &str) -> Option<&'static [Step]> {
    all().find(|(name, _)| *name == command).map(|(_, steps)| *steps)
}

fn all() -> impl Iterator<Item = &'static (&'static str, &'static [Step])> {
    [SCRIPTS, delegated::SCRIPTS, assistant::SCRIPTS, super::voice::SCRIPTS, body::SCRIPTS]
        .into_iter()
        .flatten()
}

fn edit_rule(lab: &Lab) -> Proof {
    let line = format!("file write ../{RULE_FILE} --over {}", Digest::of([lab.read(RULE_FILE)]).short());
    let text = RULE_TEXT.replace("word is", "word is now");
    ask(lab, &line, &text, 0)?;
    let second = ask(lab, &line, RULE_TEXT, 1)?;
    lab.observe(second["error"].is_object(), "a write over the old version was refused")
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_command_has_one_probe() {
        let mut probed: Vec<_> = super::all().map(|(name, _)| *name).collect();
        let mut commands: Vec<_> = crate::MANIFESTS.iter().map(|manifest| manifest.name).collect();
        probed.sort_unstable();
        commands.sort_unstable();
        assert_eq!(probed, commands);
    }
}
