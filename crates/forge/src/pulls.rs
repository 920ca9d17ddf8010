//! Pull requests, their reviews, and what CI says of them.

use jarvis_gate::Permit;
use jarvis_model::ForgeKind::{GitHub, Gitea};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::client::unless;
use crate::{Comment, Forge, Outcome, encoded, text};

const DRAFT_MARK: &str = "WIP: ";
/// A token need not have the right to see each kind of CI.
const NOT_SHOWN: [u16; 3] = [403, 404, 422];

#[derive(Clone, Debug)]
pub struct Pull {
    pub number: u64,
    pub state: PullState,
    pub head_commit: String,
    pub base: String,
    title: String,
    node: String,
    is_draft: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PullState {
    Open,
    Merged,
    Closed,
}

#[derive(Clone, Copy)]
pub struct NewPull<'a> {
    pub head: &'a str,
    pub base: &'a str,
    pub title: &'a str,
    pub body: &'a str,
    pub is_draft: bool,
}

/// One job of CI that has failed.
#[derive(Clone, Debug)]
pub struct Failure {
    pub name: String,
    pub text: String,
}

impl Forge {
    pub fn pull(&self, number: u64) -> Outcome<Pull> {
        self.read_pull(&self.client.get(&self.url(format_args!("/pulls/{number}")))?)
    }

    /// Returns the open pull request of a branch, or the ended one whose body holds `marker`.
    pub fn find_pull(&self, head: &str, marker: &str) -> Outcome<Option<Pull>> {
        let listed = match self.address.kind {
            GitHub => {
                let owner = self.address.repo.split('/').next().unwrap_or_default();
                self.client.list(
                    &self.url(format_args!("/pulls?state=all&head={}", encoded(&format!("{owner}:{head}")))),
                    None,
                )?
            }
            // Gitea ignores `head`, and its call for one branch returns the oldest.
            Gitea => {
                let ended = self.client.get(&self.url("/pulls?state=closed&sort=recentupdate&limit=50"))?;
                [
                    self.client.list(&self.url("/pulls?state=open"), None)?,
                    ended.as_array().cloned().unwrap_or_default(),
                ]
                .concat()
            }
        };
        let is_own = |pull: &&Value| {
            let is_of_branch = pull["head"]["label"] == head || pull["head"]["ref"] == head;
            let is_from_here = pull["head"]["repo"]["id"] == pull["base"]["repo"]["id"];
            is_of_branch && is_from_here && (pull["state"] == "open" || text(&pull["body"]).contains(marker))
        };
        listed.iter().find(is_own).map(|pull| self.read_pull(pull)).transpose()
    }

    pub fn open_pull(
        &self,
        permit: &Permit,
        NewPull { head, base, title, body, is_draft }: NewPull,
    ) -> Outcome<Pull> {
        let mut fields = json!({"title": title, "head": head, "base": base, "body": body});
        match self.address.kind {
            GitHub => fields["draft"] = is_draft.into(),
            Gitea => fields["title"] = marked(title, is_draft).into(),
        }
        self.read_pull(&self.client.write(permit, "POST", &self.url("/pulls"), Some(fields))?)
    }

    pub fn describe_pull(&self, permit: &Permit, number: u64, body: &str) -> Outcome<()> {
        self.client
            .write(permit, "PATCH", &self.url(format_args!("/pulls/{number}")), Some(json!({"body": body})))
            .map(drop)
    }

    pub fn set_draft(&self, permit: &Permit, number: u64, is_draft: bool) -> Outcome<()> {
        let pull = self.pull(number)?;
        if pull.is_draft == is_draft || pull.state != PullState::Open {
            return Ok(());
        } else if self.address.kind == Gitea {
            let title = json!({"title": marked(&pull.title, is_draft)});
            return self
                .client
                .write(permit, "PATCH", &self.url(format_args!("/pulls/{number}")), Some(title))
                .map(drop);
        }
        // GitHub's REST API has no call for this.
        let change = if is_draft { "convertPullRequestToDraft" } else { "markPullRequestReadyForReview" };
        let query = format!(
            "mutation($id: ID!) {{ {change}(input: {{pullRequestId: $id}}) {{ clientMutationId }} }}"
        );
        let answer = self.client.write(
            permit,
            "POST",
            &self.address.graphql(),
            Some(json!({"query": query, "variables": {"id": pull.node}})),
        )?;
        answer["errors"].get(0).map_or(Ok(()), |error| Err(self.client.refused(422, text(&error["message"]))))
    }

    /// Returns the bodies of the reviews that have been sent, and their comments on lines.
    pub fn reviews(&self, number: u64) -> Outcome<Vec<Comment>> {
        let url = self.url(format_args!("/pulls/{number}"));
        let (unsent, sent): (Vec<_>, Vec<_>) = self
            .client
            .list(&format!("{url}/reviews"), None)?
            .into_iter()
            .partition(|review| review["state"] == "PENDING");
        let mut on_lines = Vec::new();
        match self.address.kind {
            GitHub => on_lines = self.client.list(&format!("{url}/comments"), None)?,
            Gitea => {
                for review in sent.iter().filter(|review| review["comments_count"].as_u64() > Some(0)) {
                    on_lines
                        .extend(self.client.list(&format!("{url}/reviews/{}/comments", review["id"]), None)?);
                }
            }
        }
        // Whoever has the token sees the comments of their own review before they have sent it.
        on_lines
            .retain(|comment| unsent.iter().all(|review| review["id"] != comment["pull_request_review_id"]));
        let standing =
            sent.iter().filter(|review| review["state"] != "DISMISSED" && review["dismissed"] != true);
        let bodies = standing.filter_map(|review| Comment::of("review", review));
        Ok(bodies.chain(on_lines.iter().filter_map(|comment| Comment::of("line", comment))).collect())
    }

    pub fn branch_tip(&self, branch: &str) -> Outcome<Option<String>> {
        let found = unless(
            &NOT_SHOWN,
            self.client.get(&self.url(format_args!("/branches/{}", encoded(branch).replace("%2F", "/")))),
        )?;
        Ok(found.map(|branch| text(branch["commit"].get("sha").unwrap_or(&branch["commit"]["id"]))))
    }

    /// Returns the latest failure of each job of CI on a commit.
    pub fn failures(&self, commit: &str) -> Outcome<Vec<Failure>> {
        let commit = encoded(commit);
        let shown = |path: String, field| unless(&NOT_SHOWN, self.client.list(&self.url(path), field));
        let has_failed = |job: &&Value| {
            ["state", "status", "conclusion"]
                .iter()
                .any(|key| ["failure", "error", "timed_out"].contains(&text(&job[key]).as_str()))
        };
        let failure = |name: &Value, parts: &[&Value]| Failure {
            name: text(name),
            text: Vec::from_iter(
                parts.iter().filter_map(|part| part.as_str()).filter(|part| !part.is_empty()),
            )
            .join("\n"),
        };
        let statuses = shown(format!("/commits/{commit}/status"), Some("statuses"))?.unwrap_or_default();
        let mut all: Vec<_> = statuses
            .iter()
            .filter(has_failed)
            .map(|job| failure(&job["context"], &[&job["description"]]))
            .collect();
        if self.address.kind == Gitea {
            return Ok(all);
        }
        let Some(runs) = shown(format!("/commits/{commit}/check-runs"), Some("check_runs"))? else {
            // A fine-grained token may see the runs of Actions, and not those of checks.
            let runs =
                shown(format!("/actions/runs?head_sha={commit}"), Some("workflow_runs"))?.unwrap_or_default();
            for run in runs.iter().filter(has_failed) {
                for job in shown(format!("/actions/runs/{}/jobs", run["id"]), Some("jobs"))?
                    .iter()
                    .flatten()
                    .filter(has_failed)
                {
                    let steps = job["steps"].as_array().into_iter().flatten().filter(has_failed);
                    all.push(failure(&job["name"], &Vec::from_iter(steps.map(|step| &step["name"]))));
                }
            }
            return Ok(all);
        };
        for run in runs.iter().filter(has_failed) {
            let output = &run["output"];
            let mut found = failure(&run["name"], &[&output["title"], &output["summary"], &output["text"]]);
            if output["annotations_count"].as_u64() > Some(0) {
                for note in shown(format!("/check-runs/{}/annotations", run["id"]), None)?.iter().flatten() {
                    found.text += &format!(
                        "\n{}:{}: {}",
                        text(&note["path"]),
                        note["start_line"],
                        text(&note["message"])
                    );
                }
            }
            all.push(found);
        }
        Ok(all)
    }

    fn read_pull(&self, pull: &Value) -> Outcome<Pull> {
        let (Some(number), Some(state)) = (pull["number"].as_u64(), pull["state"].as_str()) else {
            return Err(self.client.unclear("answered with no pull request"));
        };
        let title = text(&pull["title"]);
        Ok(Pull {
            number,
            state: match state {
                "open" => PullState::Open,
                _ if pull["merged"] == true || !pull["merged_at"].is_null() => PullState::Merged,
                _ => PullState::Closed,
            },
            head_commit: text(&pull["head"]["sha"]),
            base: text(&pull["base"]["ref"]),
            node: text(&pull["node_id"]),
            is_draft: if self.address.kind == GitHub {
                pull["draft"] == true
            } else {
                marked(&title, false) != title
            },
            title,
        })
    }
}

/// Returns a title with or without the start by which Gitea knows a draft.
fn marked(title: &str, is_draft: bool) -> String {
    let mark = ["WIP:", "[WIP]"]
        .into_iter()
        .find(|mark| title.get(..mark.len()).is_some_and(|start| start.eq_ignore_ascii_case(mark)));
    format!(
        "{}{}",
        if is_draft { DRAFT_MARK } else { "" },
        mark.map_or(title, |mark| title[mark.len()..].trim_start())
    )
}
