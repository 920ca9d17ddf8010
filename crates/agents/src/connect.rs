//! Putting Jarvis's hooks into an agent's settings, and taking exactly those out again.

mod exclude;
mod inspect;
mod plan;
mod records;
pub(crate) mod server;
mod settings;
mod site;
mod skill;
mod subagents;

use std::io;
use std::path::{Path, PathBuf};

use jarvis_model::Agent;
use jarvis_sys::fs;
use serde_json::Value;

use crate::edit::json::{Json, Syntax};
use crate::{ConnectError, HookCommand, Machine, codex, gemini};
pub use inspect::{Fault, Inspection};
use plan::Purpose;
pub use plan::{FileEdit, Plan};
pub(crate) use records::Origin;
use records::Records;
use server::Server;
pub(crate) use settings::{Entry, Settings};
pub(crate) use site::Site;
pub use subagents::Subagent;

/// The connections between Jarvis and the agents of one machine.
pub struct Connections<'a> {
    pub machine: &'a Machine,
    /// A folder for what an exact undo needs to know. Disconnecting works without it, less tidily.
    pub records: PathBuf,
}

/// Whose settings a connection lives in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Level {
    User,
    /// One checkout, given by its root.
    Project(PathBuf),
}

impl Connections<'_> {
    /// Returns what connecting would change, which is nothing when it has been done. Writes nothing.
    pub fn plan_connect(
        &self,
        agent: Agent,
        level: &Level,
        hook: &HookCommand,
    ) -> Result<Plan, ConnectError> {
        let site = Site::new(self, agent, level);
        if site.is_users_file_too() {
            return Err(ConnectError::SharedWithUser { agent, path: site.file });
        }
        let mut plan = Plan::new(agent, level, Purpose::Connect(hook.clone()), &site.file);
        let old = read(&site.file)?;
        let before = Settings::parse(&site, old.as_deref())?;
        // Git is told first, so that it never sees the file.
        let server = Server::of(hook);
        let server_file = server::codex_project_file(&site).filter(|_| server.is_some());
        exclude::hide(&mut plan, &site, server_file.into_iter().chain(skill::wanted(&site, hook)))?;

        let mut origin = match before.ours().next() {
            Some(_) => site.origin(),
            None => Origin { trusted: site.origin().trusted, ..Origin::observed(&site.file, old.as_deref()) },
        };
        origin.project = site.owner.clone().map(|root| (agent, root));
        let after = before.connected(&site, hook, &mut origin.empty)?;
        let mut json = after.json().clone();
        if agent == Agent::Gemini {
            server::set_in_json(&mut plan, &mut json, &[], server.as_ref(), &mut origin.empty)?;
        }
        plan.write(origin, old, json.text().into());
        server::plan_apart(&mut plan, &site, server.as_ref())?;
        skill::plan(&mut plan, &site, Some(hook))?;
        match agent {
            Agent::Claude => {}
            Agent::Codex => codex::trust::grant(&mut plan, &site, &before, &after, server.as_ref())?,
            Agent::Gemini => gemini::trust::grant(&mut plan, &site)?,
        }
        if let Some(folder) = site.marker_folder().filter(|folder| !folder.exists()) {
            plan.steps.push(format!(
                "Create the empty folder {}, without which Codex loads no hooks in this worktree.",
                folder.display()
            ));
        }
        Ok(plan)
    }

    /// Returns what disconnecting would change. Writes nothing.
    pub fn plan_disconnect(&self, agent: Agent, level: &Level) -> Result<Plan, ConnectError> {
        let site = Site::new(self, agent, level);
        let mut plan = Plan::new(agent, level, Purpose::Disconnect, &site.file);
        if site.is_users_file_too() {
            return Ok(plan);
        }
        let old = read(&site.file)?;
        let before = Settings::parse(&site, old.as_deref())?;
        let mut origin = Origin { project: None, trusted: Vec::new(), ..site.origin() };
        let mut json = before.json().clone();
        if agent == Agent::Gemini {
            server::set_in_json(&mut plan, &mut json, &[], None, &mut origin.empty)?;
        }
        let after = Settings::parse(&site, Some(json.text()))?.disconnected(&origin.empty)?;
        match old.filter(|_| after.text() != before.text()) {
            Some(old) => plan.restore_json(origin, old, after.json()),
            None => plan.drop_record(&site.file),
        }
        // Disconnecting is the way out of any trouble, and a server that stays does no harm.
        if let Err(error) = server::plan_apart(&mut plan, &site, None) {
            plan.notes.push(format!("The MCP server may still be registered: {error}."));
        }
        skill::plan(&mut plan, &site, None)?;
        match agent {
            Agent::Claude => {}
            Agent::Codex => codex::trust::revoke(&mut plan, &site, &before, &after)?,
            Agent::Gemini => gemini::trust::revoke(&mut plan, &site)?,
        }
        exclude::reveal(&mut plan, &site)?;
        Ok(plan)
    }

    /// Carries out a plan and returns notes for the user. Refuses if the settings changed since it was made.
    ///
    /// The files that connections share (trust, git's exclude list) may have moved on, for instance through the
    /// plan of another agent. The same change is then worked out again on top of their new content.
    pub fn apply(&self, mut plan: Plan) -> Result<Vec<String>, ConnectError> {
        let records = Records::new(&self.records);
        // Disconnecting is the way out of any trouble, so it works even where the records cannot be written.
        let _lock = match plan.purpose.is_undoing() {
            false => Some(records.lock()?),
            true => self.records.is_dir().then(|| records.lock().ok()).flatten(),
        };
        if plan.stale_file()?.is_some_and(|path| !path.starts_with(&plan.subject)) {
            plan = match &plan.purpose {
                Purpose::Connect(hook) => self.plan_connect(plan.agent, &plan.level, hook)?,
                Purpose::Disconnect => self.plan_disconnect(plan.agent, &plan.level)?,
                Purpose::Define(subagents) => self.plan_subagents(plan.agent, &plan.level, subagents)?,
            };
        }
        if let Some(path) = plan.stale_file()? {
            return Err(ConnectError::Changed { path });
        }
        plan.carry_out(&records)?;
        let site = Site::new(self, plan.agent, &plan.level);
        match plan.purpose {
            Purpose::Connect(_) => {
                if let Some(folder) = site.marker_folder() {
                    std::fs::create_dir_all(&folder).map_err(failure_at(&folder))?;
                }
                plan.notes.extend(exclude::note_if_visible(&site));
            }
            // This fails, as it should, when the folder holds anything.
            Purpose::Disconnect => drop(site.marker_folder().map(std::fs::remove_dir)),
            Purpose::Define(_) => {}
        }
        Ok(plan.notes)
    }

    /// Returns the checkouts that were connected with [`Level::Project`], as far as the records know.
    pub fn connected_projects(&self) -> Vec<(Agent, PathBuf)> {
        let mut projects: Vec<_> =
            Records::new(&self.records).all().filter_map(|origin| origin.project).collect();
        projects.sort();
        projects
    }
}

/// Returns a file's exact text, or `None` if there is no such file.
pub(crate) fn read(path: &Path) -> Result<Option<String>, ConnectError> {
    // Reading a pipe would never end.
    if fs::optional(path.metadata()).map_err(failure_at(path))?.is_some_and(|metadata| !metadata.is_file()) {
        return Err(failure_at(path)(io::Error::other("it is not a regular file")));
    }
    let bytes = fs::optional(std::fs::read(path)).map_err(failure_at(path))?;
    bytes.map(String::from_utf8).transpose().map_err(|error| {
        let line = jarvis_model::text::line_at(
            &String::from_utf8_lossy(error.as_bytes()),
            error.utf8_error().valid_up_to(),
        );
        ConnectError::Invalid { path: path.into(), line, problem: "this is not UTF-8 text".into() }
    })
}

/// Returns the value in a JSON file that exists and is valid.
pub(crate) fn read_json(path: &Path, syntax: Syntax) -> Option<Value> {
    Some(Json::parse(path, Some(&read(path).ok()??), syntax).ok()?.value().clone())
}

fn failure_at(path: &Path) -> impl Fn(io::Error) -> ConnectError {
    move |cause| ConnectError::Io { path: path.into(), cause }
}
