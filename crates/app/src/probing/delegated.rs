//! The probes of tasks, waves, the queue and experiments, and the agent that works in them.

use std::time::Duration;

use jarvis_knowledge::Settings;
use jarvis_model::{Agent, Backend};
use jarvis_sys::fs::{replace_derived, set_executable};

use super::lab::{Depth, Lab, Proof, Shortfall};
use super::script::Step::{self, *};
use super::scripts::{BASE, REPO};
use super::{Realness, connections};

const REAL_AGENT_TIME: Duration = Duration::from_secs(600);
/// It tells its errand by the schema that it is to answer in, and keeps each prompt.
const STAND_IN: &str = r#"#!/bin/sh
cat >> '~/prompts'
criterion='"text":"It holds the word","check":"grep MARK done.txt"'
case "$*" in
*'"questions"'*) answer='"steps":["Write MARK."],"criteria":[{"id":"C1",'$criterion'}],"questions":[]' ;;
*'"tasks"'*) answer='"tasks":[{"name":"word","job":"Write MARK.","role":null,"after":[],"paths":[],"criteria":[{'$criterion'}]}]' ;;
*) echo MARK > done.txt
   answer='"criteria":[{"id":"C1","status":"met","evidence":"It is there."}],"blocked_on":null,"lessons":["The word is MARK."]' ;;
esac
echo '{"type":"result","subtype":"success","session_id":"probe","structured_output":{"summary":"One word.",'"$answer"'}}'
"#;

const AGENT: Step = Use(&[BASE, Code(any_agent)]);
const SCRIPTED: Step = Use(&[BASE, Code(stand_in)]);
const NEW: Step = Run(
    "task new 'Create done.txt, which holds only the word MARK. Ask no question, and check it with grep.'",
);
const PLANNED: Step = Use(&[NEW, Run("task plan 1")]);
const APPROVED: Step = Use(&[PLANNED, Run("task approve 1")]);
const DONE: Step = Use(&[APPROVED, Run("task run 1")]);
const DELIVERED: Step = GitSays("show jarvis/task-1:done.txt", "MARK");
pub(super) const WHOLE_TASK: &[Step] = &[DONE, DELIVERED, Gone("app/done.txt")];
const WORKTREE_FILE: &str = ".jarvis-worktrees/{agent}/1/done.txt";
const LIST: Step = Write(
    "wave.toml",
    "goal = 'Keep MARK'\n[[task]]\nname = 'word'\njob = 'Create done.txt, which holds only the word MARK.'\nchecks = ['grep MARK done.txt']\n",
);
const WAVE: Step = Use(&[LIST, Run("wave new --file ../wave.toml --no-next")]);
const WAVE_DONE: Step = Use(&[WAVE, Run("wave approve W1"), Run("wave run W1")]);
const QUEUE: Step = Use(&[Code(needs_shell), Write("app/MARK.txt", "MARK"), REPO]);
pub(super) const JOB: &[Step] = &[QUEUE, Run("queue run -- touch ~/MARK"), Appears("MARK")];
const LONG_JOB: Step = Use(&[
    Write("app/long.sh", "touch '~/started'; sleep 50\n"),
    Run("queue submit -- sh long.sh"),
    Appears("started"),
]);
const EXPERIMENT: Step = Use(&[
    Code(needs_shell),
    Write("app/run.sh", "cat cost.txt\n"),
    Write("app/cost.txt", "cost: 100\n"),
    REPO,
    Run(
        "experiment new MARK --scenario 'sh run.sh' --correctness 'grep cost README.md -v' --metric cost --rounds 10",
    ),
]);

pub(super) const SCRIPTS: &[(&str, &[Step])] = &[
    ("task new", &[SCRIPTED, NEW, Run("task list"), Answers("/tasks/0/title", "MARK")]),
    (
        "task plan",
        &[AGENT, PLANNED, Run("approve"), Answers("/pending/0/rules", "task-plan"), Gone("app/done.txt")],
    ),
    (
        "task revise",
        &[SCRIPTED, PLANNED, Run("task revise 1 'Mind MARK twice'"), Holds("prompts", "Mind MARK twice")],
    ),
    (
        "task approve",
        &[AGENT, PLANNED, Fails("task run 1"), Run("task approve 1"), Run("task run 1"), DELIVERED],
    ),
    ("task run", &[AGENT, Use(WHOLE_TASK)]),
    (
        "task retry",
        &[
            AGENT,
            DONE,
            Write(WORKTREE_FILE, "MARK\nagain\n"),
            Run("task retry 1 --verify-only"),
            GitSays("show jarvis/task-1:done.txt", "again"),
        ],
    ),
    ("task list", &[SCRIPTED, NEW, Run("task list"), Answers("/tasks/0/title", "MARK")]),
    ("task show", &[SCRIPTED, NEW, Run("task show 1"), Answers("/request", "MARK")]),
    ("task diff", &[AGENT, DONE, Run("task diff 1"), Answers("/diff", "+MARK")]),
    ("task logs", &[AGENT, DONE, Run("task logs 1"), Answers("/lines", "completed")]),
    (
        "task lessons",
        &[SCRIPTED, DONE, Uncommitted("MARK"), Run("task lessons 1 --accept 1"), Committed("MARK")],
    ),
    (
        "task open",
        &[
            AGENT,
            DONE,
            Run("task clean 1"),
            Gone(WORKTREE_FILE),
            Run("task open 1"),
            Holds(WORKTREE_FILE, "MARK"),
        ],
    ),
    (
        "task cancel",
        &[SCRIPTED, NEW, Run("task cancel 1"), Fails("task plan 1"), Answers("/error/message", "cancelled")],
    ),
    (
        "task clean",
        &[AGENT, DONE, Holds(WORKTREE_FILE, "MARK"), Run("task clean 1"), Gone(WORKTREE_FILE), DELIVERED],
    ),
    ("wave new", &[SCRIPTED, WAVE, Run("approve"), Answers("/pending/0/summary", "MARK")]),
    (
        "wave revise",
        &[
            SCRIPTED,
            Run("wave new Word"),
            Run("wave revise W1 'Mind MARK twice'"),
            Holds("prompts", "Mind MARK twice"),
        ],
    ),
    (
        "wave approve",
        &[AGENT, WAVE, Fails("wave run W1"), Run("wave approve W1"), Run("wave run W1"), DELIVERED],
    ),
    ("wave run", &[AGENT, WAVE_DONE, DELIVERED]),
    ("wave show", &[SCRIPTED, WAVE, Run("wave show W1"), Answers("/goal", "MARK")]),
    ("wave list", &[SCRIPTED, WAVE, Run("wave list"), Answers("/waves/0/goal", "MARK")]),
    (
        "wave next",
        &[
            SCRIPTED,
            WAVE_DONE,
            Run("wave next W1"),
            Run("approve"),
            Answers("/pending/0/summary", "Write MARK"),
        ],
    ),
    (
        "wave cancel",
        &[
            SCRIPTED,
            WAVE,
            Run("wave cancel W1"),
            Fails("wave run W1"),
            Answers("/error/message", "cancelled"),
        ],
    ),
    ("work", &[AGENT, APPROVED, Run("work --once"), DELIVERED]),
    ("queue run", JOB),
    ("queue submit", &[QUEUE, Run("queue submit -- touch ~/MARK"), Appears("MARK")]),
    (
        "queue wait",
        &[QUEUE, Run("queue submit -- cat MARK.txt"), Run("queue wait Q1"), Answers("/stdout", "MARK")],
    ),
    (
        "queue list",
        &[QUEUE, Run("queue run -- cat MARK.txt"), Run("queue list"), Answers("/tickets/0/command", "MARK")],
    ),
    (
        "queue logs",
        &[QUEUE, Run("queue run -- cat MARK.txt"), Run("queue logs Q1"), Answers("/stdout", "MARK")],
    ),
    (
        "queue cancel",
        &[
            QUEUE,
            LONG_JOB,
            Run("queue cancel Q1"),
            Run("queue run -- touch ~/MARK"),
            Run("queue list"),
            Answers("/tickets/0/ending", "cancelled"),
        ],
    ),
    ("queue machines", &[QUEUE, LONG_JOB, Run("queue machines"), Answers("/machines/0/running", "Q1")]),
    (
        "queue watch",
        &[
            QUEUE,
            Code(as_ended_session),
            LONG_JOB,
            Run("queue watch --once"),
            Answers("/reports/0/kind", "abandoned"),
        ],
    ),
    (
        "experiment new",
        &[EXPERIMENT, Run("experiment show"), Answers("/experiments/0/terms/scenarios", "run.sh")],
    ),
    (
        "experiment run",
        &[
            EXPERIMENT,
            Git("checkout --quiet -b half"),
            Write("app/cost.txt", "cost: 50\n"),
            Git("commit --quiet --all --message Halve"),
            Git("checkout --quiet main"),
            Run("experiment run E1 half"),
            Answers("/experiments/0/candidates/0/scenarios/0/change", "-50"),
        ],
    ),
    ("experiment show", &[EXPERIMENT, Run("experiment show E1"), Answers("/experiments/0/title", "MARK")]),
];

/// Puts the user's own agent to work, with its login, and so in the user's home and in a real sandbox.
pub(super) fn real_agent(lab: &Lab, agent: Agent) -> Proof {
    let backend = Settings::load(&lab.app.base)
        .0
        .sandbox
        .filter(|chosen| *chosen != Backend::None)
        .unwrap_or_else(Backend::usual);
    connections::lend_sandbox(lab, backend)?;
    let mut variables = lab.variables.borrow_mut();
    let own = lab
        .app
        .world
        .variables
        .iter()
        .filter(|(name, _)| !name.starts_with("GIT_") && !name.starts_with("JARVIS_"));
    variables.extend(own.map(|(name, value)| (name.clone(), value.clone())));
    lab.passes_through(agent.title(), Realness::Real);
    lab.has_spent.set(true);
    lab.time.set(REAL_AGENT_TIME);
    choose(lab, agent, backend)
}

fn any_agent(lab: &Lab) -> Proof {
    let (machine, chosen) = (lab.app.machine(), Settings::load(&lab.app.base).0.tasks.agent);
    let installed = chosen.into_iter().chain(Agent::ALL).find(|agent| machine.program(*agent).is_some());
    installed
        .filter(|_| lab.depth == Depth::Spending)
        .map_or_else(|| stand_in(lab), |agent| real_agent(lab, agent))
}

fn stand_in(lab: &Lab) -> Proof {
    needs_shell(lab)?;
    let program = lab.own_programs()?.join(Agent::Claude.name());
    replace_derived(&program, lab.fill(STAND_IN))?;
    set_executable(&program, true)?;
    choose(lab, Agent::Claude, Backend::None)
}

/// The stand-in counts only if it ran. Some commands need no more than to find an agent.
pub(super) fn declare_stand_ins(lab: &Lab) {
    if lab.path("prompts").exists() {
        ["agent", "sandbox"].into_iter().for_each(|name| lab.passes_through(name, Realness::StandIn));
    }
}

fn choose(lab: &Lab, agent: Agent, backend: Backend) -> Proof {
    lab.agent.set(agent);
    let settings = format!(
        "format = 1\nsandbox = '{}'\n[tasks]\nagent = '{}'\nmax_cost_usd = 1\n",
        backend.name(),
        agent.name()
    );
    Ok(lab.write(".jarvis/config/jarvis.toml", &settings)?)
}

fn needs_shell(_: &Lab) -> Proof {
    if cfg!(unix) { Ok(()) } else { Err(Shortfall::Skipped("its probe needs a Unix shell".into())) }
}

fn as_ended_session(lab: &Lab) -> Proof {
    lab.set("CODEX_THREAD_ID", &lab.mark);
    Ok(())
}
