//! Turning issues into tasks.

use std::path::PathBuf;

use jarvis_forge::{Issue, IssueLink, Order, markdown};
use jarvis_knowledge::Scopes;
use jarvis_model::Digest;
use jarvis_model::text::clip;
use jarvis_store::Choice;
use jarvis_sys::path::real;
use jarvis_tasks::Task;
use jarvis_tasks::thread::Thread;

use super::links::{Berth, Link};
use crate::delegation::Draft;
use crate::{App, AppError};

/// More than GitHub takes.
const MAX_REQUEST_BYTES: usize = 256 << 10;
const MAX_EARLIER_COMMENTS: usize = 20;
pub(super) const MAX_COMMENT_BYTES: usize = 16 << 10;

/// Stores the task of an issue that the user has named.
pub(crate) fn take_issue(
    app: &App,
    scopes: &Scopes,
    wanted: &IssueLink,
    draft: &Draft,
) -> Result<(Task, Vec<String>), AppError> {
    let here = draft
        .repos
        .iter()
        .map(|given| app.world.resolve(given))
        .chain([app.world.folder.clone()])
        .filter(|folder| folder.is_dir());
    let near = here
        .map(|folder| scopes.locate(&folder))
        .map(|here| Berth::of(scopes, here.project().map(|_| here.scope), &here.path));
    let (mut found, mut fault) = (None, None);
    for berth in near.chain(Berth::all(scopes).into_iter().map(|(_, berth)| berth)) {
        match berth {
            Ok(berth) if berth.address.repo_url().eq_ignore_ascii_case(&wanted.repo_url) => {
                found = found.or(Some(berth))
            }
            Ok(_) => {}
            Err(error) => fault = fault.or(Some(error)),
        }
    }
    let hint = fault.map_or("run this in a clone of it".into(), |fault| {
        format!("run this in a clone of it, or mend this: {}", fault.with_hint())
    });
    let link = found
        .ok_or_else(|| AppError::failed(format!("no checkout of {} is known", wanted.repo_url), hint))?
        .link(app, scopes)?;
    let (issue, url) = (
        link.forge.issue(wanted.number)?,
        format!("{}/issues/{}", link.forge.address.repo_url(), wanted.number),
    );
    if !issue.is_open || issue.is_pull {
        return Err(AppError::failed(format!("{url} is no open issue"), "reopen it, or name another"));
    }
    let (earlier, labelling) =
        (tasks_of(app, &url)?, link.forge.labelling(issue.number, link.berth.label())?);
    let taken =
        |task: String| AppError::failed(format!("{url} already has {task}"), "`jarvis task list` shows it");
    if let Some(task) = earlier.iter().find(|task| is_live(task)) {
        return Err(taken(format!("task {}", task.id)));
    }
    let made = make(
        app,
        scopes,
        &link,
        &issue,
        draft,
        labelling.map_or(0, |labelling| labelling.id),
        earlier.len(),
    )?;
    made.ok_or_else(|| taken("a task".into()))
}

/// Stores the task of a labelled issue, unless it has had one for that labelling.
pub(super) fn take_labelled(
    app: &App,
    scopes: &Scopes,
    link: &Link,
    issue: &Issue,
    warn: &dyn Fn(String),
) -> Result<Option<Task>, AppError> {
    let url = format!("{}/issues/{}", link.forge.address.repo_url(), issue.number);
    let earlier = tasks_of(app, &url)?;
    if earlier.iter().any(is_live) {
        return Ok(None);
    }
    let is_new = |id: u64| earlier.iter().flat_map(|task| &task.thread).all(|thread| thread.labelling < id);
    let Some(labelling) =
        link.forge.labelling(issue.number, link.berth.label())?.filter(|labelling| is_new(labelling.id))
    else {
        return Ok(None);
    };
    if let Some(why) = link.bars(&labelling.by)? {
        warn(format!("the label on {url} does not count, since {why}"));
        return Ok(None);
    }
    let (task, warnings) =
        make(app, scopes, link, issue, &Draft::default(), labelling.id, earlier.len())?.unzip();
    warnings.into_iter().flatten().for_each(warn);
    Ok(task)
}

pub(super) fn request_of(issue: &Issue) -> String {
    clip(&issue.text(), MAX_REQUEST_BYTES).into()
}

fn tasks_of(app: &App, url: &str) -> Result<Vec<Task>, AppError> {
    Ok(app
        .store
        .records(jarvis_store::Table::Tasks, Choice::OfIssue(url))?
        .into_iter()
        .map(|(id, task)| Task { id, ..task })
        .collect())
}

fn is_live(task: &Task) -> bool {
    task.thread.as_ref().is_some_and(|thread| thread.is_live())
}

/// Returns nothing if another worker has been quicker.
fn make(
    app: &App,
    scopes: &Scopes,
    link: &Link,
    issue: &Issue,
    given: &Draft,
    labelling: u64,
    earlier: usize,
) -> Result<Option<(Task, Vec<String>)>, AppError> {
    let draft = Draft { chosen: given.chosen.clone(), repos: folders(app, scopes, link, given)?, from: None };
    let (mut task, warnings) =
        draft.task(app, scopes, &request_of(issue), draft.repositories(app, scopes)?)?;
    let mut thread =
        Thread { number: issue.number, label: link.berth.label().into(), labelling, ..Thread::default() };
    thread.outlets.push(link.outlet(given.from.as_deref())?);
    for repo in &task.repos[1..] {
        let berth = Berth::of(scopes, repo.project.as_deref().and_then(|id| scopes.get(id)), &repo.checkout)?;
        thread.outlets.push(berth.link(app, scopes)?.outlet(given.from.as_deref())?);
    }
    let url = thread.issue_url();
    thread.key = Digest::of([&url, &task.created_at.to_string()]).short().to_string();

    // What was said before is part of the request, and no command.
    for comment in link.forge.comments(issue.number)?.into_iter().rev() {
        let is_words = !markdown::is_marked(&comment.body) && Order::in_comment(&comment.body).is_none();
        if is_words
            && (!comment.is_edited || link.trusts_writers())
            && task.feedback.len() < MAX_EARLIER_COMMENTS
            && link.bars(&comment.author)?.is_none()
        {
            task.feedback.insert(
                0,
                format!("{} commented: {}", comment.author.login, clip(&comment.body, MAX_COMMENT_BYTES)),
            );
        }
        thread.heard.insert(format!("0 {}", comment.key));
    }
    task.thread = Some(thread.into());
    Ok(app.store.add_task_of(&url, earlier, &task, app.now())?.map(|id| (Task { id, ..task }, warnings)))
}

/// Returns a folder of each repository of an issue's task, with the issue's own first.
fn folders(app: &App, scopes: &Scopes, link: &Link, given: &Draft) -> Result<Vec<PathBuf>, AppError> {
    let own = link.berth.folder.clone();
    let of_project = |id: &String| {
        scopes.source_folders(scopes.require(id)?).into_iter().next().ok_or_else(|| {
            AppError::failed(
                format!("`{id}` has no checkout on this machine"),
                "take it out of `with` under [forge]",
            )
        })
    };
    let others = match given.repos.as_slice() {
        [] => link.berth.rules.with.iter().map(of_project).collect::<Result<_, AppError>>()?,
        named => named.to_vec(),
    };
    let is_own = |other: &PathBuf| {
        real(&app.world.resolve(other)) == own || link.berth.scope.as_deref() == other.to_str()
    };
    Ok([own.clone()].into_iter().chain(others.into_iter().filter(|other| !is_own(other))).collect())
}
