//! A forge on loopback that keeps every request and fails on demand. It is GitHub below `/api/v3`, and Gitea below `/api/v1`.
//!
//! `token-of-LOGIN` is that user's token. `owner`, `writer` and `helper` may write, and Jarvis is `helper` unless a test says otherwise.

mod routes;
mod wire;

use std::collections::BTreeMap;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::{Value, json};

use crate::Home;

pub const TOKEN: &str = "token-of-helper";

/// A running forge. Dropping it stops it.
pub struct Forge {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
    is_over: Arc<AtomicBool>,
}

#[derive(Default)]
pub struct State {
    pub repos: BTreeMap<String, Repo>,
    pub requests: Vec<Request>,
    /// Chooses what goes wrong with a request.
    pub fault: Option<FaultChoice>,
    /// Whether the token may see the runs of checks, or only those of Actions.
    pub hides_checks: bool,
    last_id: u64,
}

pub type FaultChoice = Box<dyn FnMut(&Request) -> Option<Fault> + Send>;

/// Each list holds what the API returns, and `on` says which issue, pull request or commit an item is of.
#[derive(Default)]
pub struct Repo {
    /// A bare repository, which git reaches by its path.
    pub git: PathBuf,
    /// The pull requests too, which have a `head`.
    pub issues: Vec<Value>,
    pub comments: Vec<Value>,
    pub events: Vec<Value>,
    pub reviews: Vec<Value>,
    pub lines: Vec<Value>,
    pub jobs: Vec<Value>,
    labels: Vec<Value>,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// With its query.
    pub path: String,
    pub login: String,
    pub body: Value,
    pub time: std::time::Instant,
    /// 0 if it got no answer.
    pub status: u16,
}

pub enum Fault {
    /// Answers with this status, these headers and this message. The last says whether the request is carried out first.
    Answer(u16, Vec<(&'static str, String)>, &'static str, bool),
    /// Closes the connection after this call, having carried the request out or not.
    Drop(Box<dyn FnOnce()>, bool),
}

impl Forge {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let forge =
            Self { address: listener.local_addr().unwrap(), state: Arc::default(), is_over: Arc::default() };
        let (state, is_over) = (Arc::clone(&forge.state), Arc::clone(&forge.is_over));
        std::thread::spawn(move || {
            // A client that is killed leaves half a request, which is no fault of the server's.
            let streams = listener.incoming().flatten().take_while(|_| !is_over.load(Ordering::Relaxed));
            streams.for_each(|stream| drop(wire::serve(stream, &state)));
        });
        forge
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Hosts the checkout in a home's `folder` as `acme/NAME`, and returns the table for its card.
    pub fn host(&self, home: &Home, folder: &str, kind: &str) -> String {
        let name = folder.trim_start_matches('.');
        let git = home.path(&format!("forge/{name}.git"));
        home.git("", &format!("init --quiet --bare forge/{name}.git"));
        home.git(folder, &format!("remote add origin '{}'", git.display()));
        home.git(folder, "push --quiet origin HEAD:main");
        self.state().repos.insert(format!("acme/{name}"), Repo { git, ..Repo::default() });
        let (file, allowed) =
            (".jarvis/config/jarvis.toml", format!("allowed_hosts = ['{}']\n", self.address));
        home.write(file, allowed.clone() + &home.read(file).replace(&allowed, ""));
        format!(
            "\n[forge]\nkind = '{kind}'\nurl = '{}'\nrepo = 'acme/{name}'\ntoken_command = 'echo {TOKEN}'\n",
            self.url()
        )
    }

    /// Opens an issue, and returns its number.
    pub fn open_issue(&self, repo: &str, author: &str, title: &str) -> u64 {
        self.state().repo(repo).add_issue(author, json!({"title": title, "body": null}))["number"]
            .as_u64()
            .unwrap()
    }

    pub fn label(&self, repo: &str, number: u64, by: &str) {
        self.state().add_label(repo, number, by, "jarvis");
    }

    /// Adds a comment, and returns its place among the repository's.
    pub fn say(&self, repo: &str, number: u64, by: &str, body: &str) -> usize {
        let mut state = self.state();
        state.add_comment(repo, number, by, body);
        state.repo(repo).comments.len() - 1
    }

    /// Sends a review, with a comment on the README's first line if there is one.
    pub fn review(
        &self,
        repo: &str,
        number: u64,
        by: &str,
        (verdict, body): (&str, &str),
        on_line: Option<&str>,
    ) {
        let mut state = self.state();
        let (id, line_id) = (state.next_id(), state.next_id());
        let repo = state.repo(repo);
        repo.reviews.push(json!({"on": number, "id": id, "user": user(by), "state": verdict, "body": body, "comments_count": on_line.iter().count()}));
        repo.lines.extend(on_line.map(|body| {
            json!({"on": number, "id": line_id, "pull_request_review_id": id, "user": user(by), "body": body, "path": "README.md", "line": 1})
        }));
    }

    /// Has a job of CI fail on the head of a pull request.
    pub fn fail_ci(&self, repo: &str, number: u64, said: &str) {
        let mut state = self.state();
        let repo = state.repo(repo);
        let commit = repo.tip(repo.issues[number as usize - 1]["head"]["ref"].as_str().unwrap());
        repo.jobs.push(json!({"on": commit, "said": said}));
    }

    pub fn change(&self, repo: &str, number: u64, fields: Value) {
        let mut state = self.state();
        let issue = state.repo(repo).issues[number as usize - 1].as_object_mut().unwrap();
        issue.extend(fields.as_object().unwrap().clone());
    }

    pub fn issue(&self, repo: &str, number: u64) -> Value {
        self.state().repo(repo).issues.get(number as usize - 1).cloned().unwrap_or_default()
    }

    pub fn labels(&self, repo: &str, number: u64) -> Vec<String> {
        self.issue(repo, number)["labels"]
            .as_array()
            .unwrap()
            .iter()
            .map(|label| label["name"].as_str().unwrap().into())
            .collect()
    }

    /// Returns Jarvis's comments on an issue or a pull request, without their markers.
    pub fn said(&self, repo: &str, number: u64) -> Vec<String> {
        let mut state = self.state();
        let own = state
            .repo(repo)
            .comments
            .iter()
            .filter(|comment| comment["on"] == number && comment["by_api"] == true);
        own.filter_map(|comment| Some(comment["body"].as_str()?.split_once("-->\n\n")?.1.into())).collect()
    }

    /// Returns the command that approves the latest plan there.
    pub fn approval(&self, repo: &str, number: u64) -> Option<String> {
        self.said(repo, number).iter().rev().find_map(|body| approval_in(body))
    }
}

impl Drop for Forge {
    fn drop(&mut self) {
        self.is_over.store(true, Ordering::Relaxed);
        let _ = TcpStream::connect(self.address);
    }
}

/// Returns the command that a plan's comment asks for.
pub fn approval_in(body: &str) -> Option<String> {
    Some(body.split_once("To run it, comment `")?.1.split('`').next()?.into())
}

impl State {
    pub fn repo(&mut self, name: &str) -> &mut Repo {
        self.repos.get_mut(&format!("acme/{name}")).unwrap()
    }

    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    fn add_comment(&mut self, repo: &str, number: u64, by: &str, body: &str) -> &mut Value {
        let (id, time) = (self.next_id(), "2026-01-01T00:00:00Z");
        let comments = &mut self.repo(repo).comments;
        comments.push(json!({"on": number, "id": id, "user": user(by), "body": body, "created_at": time, "updated_at": time}));
        comments.last_mut().unwrap()
    }

    fn label_named(&mut self, repo: &str, name: &str) -> Value {
        let (id, labels) = (self.next_id(), &mut self.repo(repo).labels);
        if labels.iter().all(|label| label["name"] != name) {
            labels.push(json!({"id": id, "name": name}));
        }
        labels.iter().find(|label| label["name"] == name).unwrap().clone()
    }

    fn add_label(&mut self, repo: &str, number: u64, by: &str, name: &str) {
        let (id, label) = (self.next_id(), self.label_named(repo, name));
        let repo = self.repo(repo);
        let labels = repo.issues[number as usize - 1]["labels"].as_array_mut().unwrap();
        labels.retain(|own| *own != label);
        labels.push(label.clone());
        repo.events.push(json!({"on": number, "id": id, "by": user(by), "label": label}));
    }
}

impl Repo {
    fn add_issue(&mut self, author: &str, mut fields: Value) -> &mut Value {
        let usual =
            json!({"number": self.issues.len() + 1, "state": "open", "user": user(author), "labels": []});
        fields.as_object_mut().unwrap().extend(usual.as_object().unwrap().clone());
        self.issues.push(fields);
        self.issues.last_mut().unwrap()
    }

    pub fn tip(&self, branch: &str) -> String {
        fs_err::read_to_string(self.git.join("refs/heads").join(branch)).unwrap_or_default().trim().into()
    }
}

fn user(login: &str) -> Value {
    json!({"id": 1, "login": login, "type": if login.ends_with("[bot]") { "Bot" } else { "User" }})
}
