//! The calls that Jarvis makes. Any other gets 501.

use serde_json::{Value, json};

use super::{Repo, Request, State, user};

const MAX_BODY_CHARACTERS: usize = 65_536;

pub fn parameter(request: &Request, name: &str) -> Option<String> {
    let pairs = request.path.split_once('?')?.1.split('&').filter_map(|pair| pair.split_once('='));
    pairs.into_iter().find(|(key, _)| *key == name).map(|(_, value)| decoded(value))
}

pub fn answer(state: &mut State, request: &Request) -> (u16, Value) {
    let refuse = |status, message: &str| (status, json!({"message": message}));
    let parts: Vec<_> = request.path.split('?').next().unwrap_or_default().split('/').skip(2).collect();
    match parts[..] {
        _ if request.login.is_empty() => refuse(401, "Bad credentials"),
        _ if request.body["body"].as_str().is_some_and(|body| body.chars().count() > MAX_BODY_CHARACTERS) => {
            refuse(422, "Body is too long")
        }
        [_, "user"] => (200, user(&request.login)),
        ["graphql"] => {
            let pulls = state.repos.values_mut().flat_map(|repo| &mut repo.issues);
            let is_draft = request.body["query"].as_str().is_some_and(|query| query.contains("ToDraft"));
            pulls
                .filter(|pull| pull["node_id"] == request.body["variables"]["id"])
                .for_each(|pull| pull["draft"] = is_draft.into());
            (200, json!({"data": {}}))
        }
        [version, "repos", "acme", name, ref rest @ ..]
            if state.repos.contains_key(&format!("acme/{name}")) =>
        {
            let is_gitea = version == "v1";
            let found = match request.method.as_str() {
                "GET" if state.hides_checks && rest.last() == Some(&"check-runs") => Err(403),
                "GET" => read(state.repo(name), request, rest, is_gitea),
                _ => write(state, name, request, rest, is_gitea),
            };
            found.map_or_else(
                |status| refuse(status, "It cannot be done"),
                |body| (if request.method == "POST" { 201 } else { 200 }, body),
            )
        }
        _ => refuse(404, "Not Found"),
    }
}

fn read(repo: &Repo, request: &Request, path: &[&str], is_gitea: bool) -> Result<Value, u16> {
    let on = |list: &[Value], subject: &str| {
        Vec::from_iter(
            list.iter()
                .filter(|item| {
                    item["on"] == subject || subject.parse::<u64>().is_ok_and(|number| item["on"] == number)
                })
                .cloned(),
        )
    };
    let issue = |number: &str| {
        number.parse::<usize>().ok().and_then(|number| repo.issues.get(number - 1)).ok_or(404_u16)
    };
    let with_head = |pull: &Value| {
        let mut pull = pull.clone();
        pull["head"]["sha"] = repo.tip(pull["head"]["ref"].as_str().unwrap_or_default()).into();
        pull
    };
    let is_in_state = |issue: &&Value| {
        parameter(request, "state").is_some_and(|state| state == "all" || issue["state"] == state)
    };
    let said = |commit: &str| on(&repo.jobs, commit).into_iter().map(|job| job["said"].clone());
    Ok(match path {
        [] => json!({"default_branch": "main"}),
        ["collaborators", login, "permission"] => {
            json!({"permission": if ["owner", "writer", "helper"].contains(login) { "write" } else { "read" }})
        }
        // Gitea ignores a label that it does not know.
        ["issues"] => {
            let label = parameter(request, "labels").filter(|name| !is_gitea || repo.labels.iter().any(|label| label["name"] == *name));
            let has = |issue: &&Value| label.iter().all(|name| issue["labels"].as_array().into_iter().flatten().any(|own| own["name"] == *name));
            repo.issues.iter().filter(is_in_state).filter(has).cloned().collect()
        }
        ["issues", number] => issue(number)?.clone(),
        ["issues", number, "labels"] => issue(number)?["labels"].clone(),
        ["issues", number, "comments"] => on(&repo.comments, number).into(),
        ["issues", number, "events"] if !is_gitea => {
            on(&repo.events, number).iter().map(|event| json!({"id": event["id"], "event": "labeled", "actor": event["by"], "label": event["label"]})).collect()
        }
        ["issues", number, "timeline"] if is_gitea => {
            on(&repo.events, number).iter().map(|event| json!({"id": event["id"], "type": "label", "body": "1", "user": event["by"], "label": event["label"]})).collect()
        }
        ["labels"] => repo.labels.clone().into(),
        ["pulls"] => repo.issues.iter().filter(|issue| issue["head"].is_object()).filter(is_in_state).map(with_head).collect(),
        ["pulls", number] => with_head(issue(number)?),
        ["pulls", number, "reviews"] => on(&repo.reviews, number).into(),
        ["pulls", number, "comments"] if !is_gitea => on(&repo.lines, number).into(),
        ["pulls", _, "reviews", id, "comments"] => repo.lines.iter().filter(|line| line["pull_request_review_id"].as_u64() == id.parse().ok()).cloned().collect(),
        ["branches", name] => json!({"commit": {"sha": repo.tip(name)}}),
        ["commits", commit, "status"] => {
            json!({"statuses": Vec::from_iter(said(commit).filter(|_| is_gitea).map(|said| json!({"context": "build", "status": "failure", "description": said})))})
        }
        ["commits", commit, "check-runs"] if !is_gitea => {
            let run = |_| json!({"id": 7, "name": "build", "conclusion": "failure", "output": {"annotations_count": 1}});
            json!({"check_runs": Vec::from_iter(said(commit).map(run))})
        }
        ["check-runs", _, "annotations"] => json!([{"path": "README.md", "start_line": 1, "message": repo.jobs.last().ok_or(404_u16)?["said"]}]),
        ["actions", "runs"] => {
            json!({"workflow_runs": Vec::from_iter(said(&parameter(request, "head_sha").unwrap_or_default()).map(|_| json!({"id": 7, "conclusion": "failure"})))})
        }
        ["actions", "runs", _, "jobs"] => {
            json!({"jobs": [{"name": "build", "conclusion": "failure", "steps": [{"name": repo.jobs.last().ok_or(404_u16)?["said"], "conclusion": "failure"}]}]})
        }
        _ => return Err(501),
    })
}

fn write(
    state: &mut State,
    name: &str,
    request: &Request,
    path: &[&str],
    is_gitea: bool,
) -> Result<Value, u16> {
    let (body, login, text) =
        (&request.body, &request.login, |value: &Value| value.as_str().unwrap_or_default().to_owned());
    let number = |text: &str| text.parse::<u64>().map_err(|_| 404_u16);
    Ok(match (request.method.as_str(), path) {
        ("POST", ["issues", issue, "comments"]) => {
            let comment = state.add_comment(name, number(issue)?, login, &text(&body["body"]));
            comment["by_api"] = true.into();
            comment.clone()
        }
        ("PATCH", ["issues", "comments", id]) => {
            let comment = state
                .repo(name)
                .comments
                .iter_mut()
                .find(|comment| comment["id"].as_u64() == id.parse().ok())
                .ok_or(404_u16)?;
            (comment["body"], comment["updated_at"]) = (body["body"].clone(), "2026-01-02T00:00:00Z".into());
            comment.clone()
        }
        ("POST", ["labels"]) => state.label_named(name, &text(&body["name"])),
        ("POST", ["issues", issue, "labels"]) => {
            let wanted = &body["labels"][0];
            let by_number = state
                .repo(name)
                .labels
                .iter()
                .find(|label| label["id"] == *wanted)
                .map(|label| text(&label["name"]));
            let label = if is_gitea { by_number.ok_or(422_u16)? } else { text(wanted) };
            state.add_label(name, number(issue)?, login, &label);
            json!([])
        }
        ("DELETE", ["issues", issue, "labels", label]) => {
            let is_meant = |own: &Value| {
                if is_gitea {
                    own["id"].as_u64() == label.parse().ok()
                } else {
                    own["name"] == decoded(label)
                }
            };
            state.repo(name).issues[number(issue)? as usize - 1]["labels"]
                .as_array_mut()
                .ok_or(404_u16)?
                .retain(|own| !is_meant(own));
            json!([])
        }
        // A second one for the same branch is let through, so that only Jarvis can prevent it.
        ("POST", ["pulls"]) => {
            let (node, repo) = (format!("node-{}", state.next_id()), state.repo(name));
            if repo.tip(&text(&body["head"])).is_empty() {
                return Err(422);
            }
            let pull = json!({
                "title": body["title"], "body": body["body"], "draft": body["draft"], "node_id": node, "pull_request": {},
                "head": {"ref": body["head"]}, "base": {"ref": body["base"]},
            });
            repo.add_issue(login, pull).clone()
        }
        ("PATCH", ["pulls", pull]) => {
            let pull = &mut state.repo(name).issues[number(pull)? as usize - 1];
            body.as_object().into_iter().flatten().for_each(|(key, value)| pull[key] = value.clone());
            pull.clone()
        }
        _ => return Err(501),
    })
}

fn decoded(text: &str) -> String {
    text.replace("%3A", ":").replace("%2F", "/")
}
