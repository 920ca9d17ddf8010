//! A task's record. This is its stored form, so a field that is added needs a default.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jarvis_model::text::{clip, one_line};
use jarvis_model::{Agent, Digest, Outcome, TaskRules, redact};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Terms;
use crate::answer::{Plan, Report};
use crate::evidence::{Evidence, outcome};
use crate::thread::Thread;
use crate::wave::{Berth, Lead};

const MAX_TITLE_BYTES: usize = 72;
const KEY_WORDS: usize = 5;
const MAX_KEY_BYTES: usize = 48;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    #[serde(skip)]
    pub id: i64,
    pub request: String,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub agent: Agent,
    /// What the command line chose, over the settings and the cards.
    pub chosen: TaskRules,
    pub repos: Vec<Repo>,
    /// The one worktree, or the folder that holds several.
    pub folder: Option<PathBuf>,
    pub branch: Option<String>,
    pub stage: Stage,
    pub hold: Option<Hold>,
    /// What the user said of earlier plans.
    pub feedback: Vec<String>,
    /// What the user told the agent since the approval.
    pub notes: Vec<String>,
    /// While a fresh plan is being made, this is the old one.
    pub plan: Option<Plan>,
    pub plans_made: u32,
    pub terms: Terms,
    /// The plan's request in the registry.
    pub approval: Option<String>,
    pub cue: Cue,
    pub attempts: Vec<Attempt>,
    /// The attempts before this one were made before the user last set it going, and count towards no limit.
    pub counted_from: usize,
    pub send_backs: u64,
    pub report: Option<Report>,
    /// Whether an attempt has run since the report, and given none.
    pub report_is_old: bool,
    /// The trees that the report speaks of.
    pub reported_trees: Vec<String>,
    pub evidence: Option<Evidence>,
    /// Whether each check of a criterion passes at the base commits, if it could be run there.
    pub baseline: BTreeMap<String, Option<bool>>,
    pub lessons: Vec<Lesson>,
    /// Its issue and pull requests, if it came from a forge.
    #[serde(default)]
    pub thread: Option<Box<Thread>>,
    /// Its place in a wave.
    #[serde(default)]
    pub berth: Option<Box<Berth>>,
}

/// One repository of a task.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Repo {
    /// Its worktree's folder, in a task over several. Empty otherwise.
    pub name: String,
    /// The top of the user's own checkout.
    pub checkout: PathBuf,
    /// The git folder that all worktrees share.
    pub common: PathBuf,
    /// The project's folder, from the top.
    pub start: PathBuf,
    pub project: Option<String>,
    /// The revision that `base` was read from.
    pub from: String,
    pub base: String,
    pub site: Site,
    pub is_set_up: bool,
    pub litter: Litter,
    /// Where the task's branch stood when Jarvis last saw it.
    pub tip: Option<String>,
    /// The blob of each file as people's own commits on the branch left it. The agent does not answer for those.
    #[serde(default)]
    pub theirs: BTreeMap<String, Option<String>>,
}

/// What the set-up command left that git does not ignore. It is no part of the work, unless it is changed later.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Litter {
    /// Files, and whole folders.
    pub paths: Vec<String>,
    /// When the worktree was ready.
    pub until: Timestamp,
}

/// How far a worktree has been made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Site {
    /// Whatever is in its place is a leftover.
    #[default]
    Absent,
    /// It holds the base commit, and no work.
    CheckedOut,
    /// It may hold work that is nowhere else.
    InUse,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Planning,
    Planned,
    Preparing,
    Working,
    Verifying,
    Reviewing,
    Delivering,
    Done,
    Cancelled,
}

/// Why a task does not move.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Hold {
    pub kind: HoldKind,
    pub reason: String,
    /// The request that it waits for.
    pub approval: Option<String>,
    /// When it is tried again.
    #[schemars(with = "Option<String>")]
    pub until: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum HoldKind {
    Questions,
    /// Something that its approval covers has changed.
    Voided,
    Asked,
    Limit,
    RateLimit,
    /// Its forge cannot be reached.
    Offline,
    Stopped,
    Interrupted,
    Failed,
    ByHand,
}

/// Why the next attempt is made.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cue {
    Start,
    /// The last answer had this fault.
    Repair(String),
    SendBack,
    /// Its pull request has some.
    Feedback,
    /// The last attempt was cut short, like this.
    Continue(String),
}

/// One run of an agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Attempt {
    pub purpose: Purpose,
    pub agent: Agent,
    #[schemars(with = "String")]
    pub started_at: Timestamp,
    #[schemars(with = "Option<String>")]
    pub ended_at: Option<Timestamp>,
    /// Null while it runs.
    #[serde(rename = "ending")]
    pub end: Option<End>,
    pub detail: String,
    pub session: Option<String>,
    pub turns: u64,
    /// At the API's list prices. Null if its model has none.
    pub usd: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    Plan,
    Work,
    Review,
    /// Proposing the tasks of a wave.
    Lead,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum End {
    Answered,
    Malformed,
    Limit,
    RateLimit,
    Asked,
    Stopped,
    Interrupted,
    /// Jarvis died while it ran.
    Lost,
    Failed,
}

/// Something that the agent learnt, proposed as a note.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Lesson {
    pub text: String,
    pub state: LessonState,
    /// The note that it became.
    pub key: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LessonState {
    Proposed,
    /// It is in a pull request.
    Offered,
    Accepted,
    Rejected,
}

impl Task {
    pub fn new(request: &str, agent: Agent, chosen: TaskRules, repos: Vec<Repo>, now: Timestamp) -> Self {
        Self {
            id: 0,
            request: request.into(),
            created_at: now,
            updated_at: now,
            agent,
            chosen,
            repos,
            folder: None,
            branch: None,
            stage: Stage::Planning,
            hold: None,
            feedback: Vec::new(),
            notes: Vec::new(),
            plan: None,
            plans_made: 0,
            terms: Terms::default(),
            approval: None,
            cue: Cue::Start,
            attempts: Vec::new(),
            counted_from: 0,
            send_backs: 0,
            report: None,
            report_is_old: false,
            reported_trees: Vec::new(),
            evidence: None,
            baseline: BTreeMap::new(),
            lessons: Vec::new(),
            thread: None,
            berth: None,
        }
    }

    pub fn title(&self) -> String {
        let first = self.request.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
        clip(&one_line(&redact(first)), MAX_TITLE_BYTES).into()
    }

    /// Returns the name under which the ledger has its calls, and by which `jarvis stop` can single it out.
    pub fn session(&self) -> String {
        session_of(self.id)
    }

    /// Returns its orders, if it only proposes the tasks of a wave.
    pub fn lead(&self) -> Option<&Lead> {
        self.berth.as_ref()?.lead.as_ref()
    }

    /// Returns the wave whose approval covers it. One that the user has had planned anew has an approval of its own.
    pub fn approving_wave(&self) -> Option<i64> {
        self.berth
            .as_ref()
            .filter(|_| self.plans_made == 1 && self.stage > Stage::Planned)
            .map(|berth| berth.wave)
    }

    pub fn project(&self) -> Option<&str> {
        self.repos.iter().find_map(|repo| repo.project.as_deref())
    }

    /// Returns the plan, unless it is being replaced.
    pub fn current_plan(&self) -> Option<&Plan> {
        self.plan.as_ref().filter(|_| self.stage != Stage::Planning)
    }

    /// Returns the digest of all that an approval of the plan covers.
    pub fn digest(&self) -> Digest {
        let bases: Vec<_> = self.repos.iter().map(|repo| (&repo.common, &repo.base)).collect();
        let identity = (self.id, self.created_at, self.plans_made, self.agent, bases);
        let covered = (identity, &self.request, &self.feedback, &self.plan, &self.terms);
        Digest::of([serde_json::to_vec(&covered).unwrap_or_default()])
    }

    pub fn worktree(&self, repo: &Repo) -> Option<PathBuf> {
        self.folder.as_ref().map(|folder| repo.below(folder))
    }

    pub fn usd(&self) -> Option<f64> {
        self.attempts.iter().filter_map(|attempt| attempt.usd).reduce(|sum, usd| sum + usd)
    }

    /// Returns the attempts that count towards its limits.
    pub fn counted(&self) -> &[Attempt] {
        self.attempts.get(self.counted_from..).unwrap_or_default()
    }

    pub fn is_over(&self) -> bool {
        matches!(self.stage, Stage::Done | Stage::Cancelled)
    }

    /// Returns what it amounts to, or nothing while it can still move without the user, or waits for its approval.
    pub fn outcome(&self) -> Option<Outcome> {
        match (&self.hold, self.stage, &self.plan, &self.evidence) {
            (Some(hold), ..) => hold.kind.needs_user().then_some(Outcome::Blocked),
            (None, Stage::Done, Some(plan), Some(evidence)) => {
                Some(outcome(plan, self.report.as_ref(), evidence))
            }
            _ => None,
        }
    }
}

pub(crate) fn session_of(task: i64) -> String {
    format!("task-{task}")
}

impl Repo {
    /// Returns where its worktree is in a task's folder.
    pub fn below(&self, folder: &std::path::Path) -> PathBuf {
        folder.join(&self.name).components().collect()
    }

    /// Returns one of its paths as the task's folder has it.
    pub fn qualify(&self, path: &str) -> String {
        match (self.name.as_str(), path) {
            ("", only) | (only, "") => only.into(),
            (name, _) => format!("{name}/{path}"),
        }
    }
}

impl Lesson {
    /// Returns a key for its note. The numbers keep it from replacing a note that starts with the same words.
    pub fn key_for(text: &str, task: i64, number: usize) -> String {
        let words = text
            .split(|letter: char| !letter.is_alphanumeric())
            .filter(|word| word.len() > 2)
            .take(KEY_WORDS);
        let start = Vec::from_iter(words).join("-").to_lowercase();
        format!("{}-{task}-{number}", &start[..start.floor_char_boundary(MAX_KEY_BYTES)])
            .trim_start_matches('-')
            .into()
    }
}

impl Hold {
    pub fn new(kind: HoldKind, reason: impl Into<String>) -> Self {
        Self { kind, reason: reason.into(), approval: None, until: None }
    }
}

impl HoldKind {
    pub fn needs_user(self) -> bool {
        !matches!(self, Self::RateLimit | Self::Offline | Self::Interrupted)
    }
}
