//! Issues, their comments, and who may do what.

use jarvis_gate::Permit;
use jarvis_model::ForgeKind::{GitHub, Gitea};
use serde_json::{Value, json};

use crate::client::unless;
use crate::markdown::visible;
use crate::{Forge, Outcome, encoded, text};

#[derive(Clone, Debug)]
pub struct Issue {
    pub number: u64,
    pub title: String,
    pub body: String,
    pub author: Person,
    pub is_open: bool,
    pub is_pull: bool,
    pub labels: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Person {
    pub login: String,
    pub is_bot: bool,
}

/// A plain comment, a review's body, or a comment on a line.
#[derive(Clone, Debug)]
pub struct Comment {
    pub id: u64,
    /// No two comments of a repository have the same, whatever their kinds.
    pub key: String,
    pub author: Person,
    pub body: String,
    pub is_plain: bool,
    pub is_edited: bool,
    /// The file and line that it is on.
    pub place: Option<String>,
    /// Whether it is the body of a review that approves.
    pub approves: bool,
}

/// The last time that a label was put on an issue.
#[derive(Clone, Debug)]
pub struct Labelling {
    pub id: u64,
    pub by: Person,
}

impl Forge {
    /// Returns the login that the token acts as. That of an app's installation cannot be asked for.
    pub fn login(&self) -> Outcome<Option<String>> {
        Ok(unless(&[403], self.client.get(&format!("{}/user", self.address.api)))?
            .map(|user| text(&user["login"])))
    }

    pub fn default_branch(&self) -> Outcome<String> {
        let name = text(&self.client.get(&self.url(""))?["default_branch"]);
        if name.is_empty() { Err(self.client.unclear("named no default branch")) } else { Ok(name) }
    }

    /// Returns whether someone may write to the repository. Gitea refuses to say, unless the token is an admin's.
    pub fn may_write(&self, login: &str) -> Outcome<bool> {
        if self.address.repo.split('/').next().is_some_and(|owner| owner.eq_ignore_ascii_case(login)) {
            return Ok(true);
        }
        let answer = unless(
            &[404],
            self.client.get(&self.url(format_args!("/collaborators/{}/permission", encoded(login)))),
        )?;
        Ok(answer.is_some_and(|answer| {
            ["owner", "admin", "maintain", "write", "push"].contains(&text(&answer["permission"]).as_str())
        }))
    }

    /// Returns the open issues that have a label, oldest first.
    pub fn labelled(&self, label: &str) -> Outcome<Vec<Issue>> {
        let only_issues = if self.address.kind == Gitea { "&type=issues" } else { "" };
        let listed = self.client.list(
            &self.url(format_args!("/issues?state=open&labels={}{only_issues}", encoded(label))),
            None,
        )?;
        // Gitea ignores a label that it does not know, and GitHub lists pull requests too.
        let mut issues: Vec<_> = listed
            .iter()
            .filter_map(Issue::of)
            .filter(|issue| issue.is_open && !issue.is_pull && issue.has(label))
            .collect();
        issues.sort_by_key(|issue| issue.number);
        issues.dedup_by_key(|issue| issue.number);
        Ok(issues)
    }

    pub fn issue(&self, number: u64) -> Outcome<Issue> {
        let issue = Issue::of(&self.client.get(&self.url(format_args!("/issues/{number}")))?);
        issue.ok_or_else(|| self.client.unclear("answered with no issue"))
    }

    pub fn labelling(&self, number: u64, label: &str) -> Outcome<Option<Labelling>> {
        let history = if self.address.kind == GitHub { "events" } else { "timeline" };
        let events = self.client.list(&self.url(format_args!("/issues/{number}/{history}")), None)?;
        let adds = |event: &&Value| {
            (event["event"] == "labeled" || (event["type"] == "label" && event["body"] == "1"))
                && text(&event["label"]["name"]).eq_ignore_ascii_case(label)
        };
        let labelling = |event: &Value| {
            Some(Labelling {
                id: event["id"].as_u64()?,
                by: Person::of(event.get("actor").unwrap_or(&event["user"]), event),
            })
        };
        Ok(events.iter().filter(adds).filter_map(labelling).max_by_key(|labelling| labelling.id))
    }

    /// Returns the plain comments of an issue or a pull request, oldest first.
    pub fn comments(&self, number: u64) -> Outcome<Vec<Comment>> {
        let listed = self.client.list(&self.url(format_args!("/issues/{number}/comments")), None)?;
        Ok(listed.iter().filter_map(|comment| Comment::of("comment", comment)).collect())
    }

    /// Adds a comment, and returns its ID.
    pub fn comment(&self, permit: &Permit, number: u64, body: &str) -> Outcome<u64> {
        let made = self.client.write(
            permit,
            "POST",
            &self.url(format_args!("/issues/{number}/comments")),
            Some(json!({"body": body})),
        )?;
        made["id"].as_u64().ok_or_else(|| self.client.unclear("did not name the new comment"))
    }

    /// Replaces a comment's text, and returns false if it has been deleted.
    pub fn edit_comment(&self, permit: &Permit, id: u64, body: &str) -> Outcome<bool> {
        let edited = self.client.write(
            permit,
            "PATCH",
            &self.url(format_args!("/issues/comments/{id}")),
            Some(json!({"body": body})),
        );
        Ok(unless(&[404], edited)?.is_some())
    }
}

impl Issue {
    fn of(issue: &Value) -> Option<Self> {
        let labels = issue["labels"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|label| text(label.get("name").unwrap_or(label)));
        Some(Self {
            number: issue["number"].as_u64()?,
            title: text(&issue["title"]),
            body: text(&issue["body"]),
            author: Person::of(&issue["user"], issue),
            is_open: issue["state"].as_str()? == "open",
            is_pull: !issue["pull_request"].is_null(),
            labels: labels.collect(),
        })
    }

    pub fn has(&self, label: &str) -> bool {
        self.labels.iter().any(|own| own.eq_ignore_ascii_case(label))
    }

    /// Returns its title and body as its readers see them.
    pub fn text(&self) -> String {
        format!("{}\n\n{}", self.title.trim(), visible(&self.body.replace("\r\n", "\n")).trim()).trim().into()
    }
}

impl Person {
    /// An app that acts in someone's name counts as a bot, and so do Gitea's own users and one that is deleted.
    fn of(user: &Value, deed: &Value) -> Self {
        let login = text(&user["login"]);
        let is_bot = user["type"] == "Bot"
            || login.is_empty()
            || login.ends_with("[bot]")
            || user["id"].as_i64().is_some_and(|id| id < 0)
            || !deed["performed_via_github_app"].is_null();
        Self { login, is_bot }
    }
}

impl Comment {
    pub(crate) fn of(kind: &str, comment: &Value) -> Option<Self> {
        let id = comment["id"].as_u64()?;
        let line = ["line", "original_line", "position", "original_position"]
            .iter()
            .find_map(|key| comment[key].as_u64().filter(|line| *line > 0));
        let place = comment["path"]
            .as_str()
            .map(|path| line.iter().fold(path.to_owned(), |path, line| format!("{path}, line {line}")));
        Some(Self {
            id,
            key: format!("{kind} {id}"),
            author: Person::of(&comment["user"], comment),
            body: text(&comment["body"]).replace("\r\n", "\n"),
            is_plain: kind == "comment",
            is_edited: comment["created_at"].is_null() || comment["created_at"] != comment["updated_at"],
            place,
            approves: comment["state"] == "APPROVED",
        })
    }
}
