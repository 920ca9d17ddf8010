//! A 3D printer, through OctoPrint.
//!
//! OctoPrint has one job at a time and gives it no number, so a job's ID is the path of its file there.

use jarvis_model::AllowedHosts;
use jarvis_model::printer::{Printer, PrinterKind};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::link::Link;
use super::{Job, JobState, NEVER, PrinterState, Sent, Status, Tag, format, shown, with_grace};
use crate::{BodyError, Halt};

const MAX_STEM_LETTERS: usize = 60;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'/');
const NOT_FOUND: u16 = 404;
/// The printer is not in a state for this.
const CONFLICT: u16 = 409;

pub struct OctoPrint {
    link: Link,
    api: String,
}

impl OctoPrint {
    pub fn new(printer: &Printer, allowed: &AllowedHosts, key: Option<String>) -> Result<Self, BodyError> {
        let api = format!("{}/api", printer.url.trim_end_matches('/').trim_end_matches("/api"));
        Ok(Self { link: Link::new(&printer.name, &api, allowed, key.map(|key| ("X-Api-Key", key)))?, api })
    }

    pub fn status(&self, halt: Halt) -> Result<Status, BodyError> {
        let now = self.current(halt)?;
        let words = now["state"].as_str().unwrap_or_default();
        Ok(Status {
            printer: self.link.printer.clone(),
            kind: PrinterKind::OctoPrint,
            state: match words {
                "Operational" => PrinterState::Ready,
                _ if job_state(words).is_some() => PrinterState::Busy,
                _ => PrinterState::Unavailable,
            },
            detail: detail(&now),
            formats: vec![format::GCODE.into()],
            jobs: self.open_job(&now).into_iter().collect(),
        })
    }

    pub fn print(&self, name: &str, tag: &Tag, bytes: &[u8], halt: Halt) -> Result<Sent, BodyError> {
        if !format::is_gcode(bytes) {
            let message = format!("{name} is not G-code, which is all that {} takes", self.link.printer);
            return Err(BodyError::failed(message, "slice the model, and print the .gcode file"));
        }
        self.require_ready(halt)?;
        Ok(self.submit(stored_name(name, tag), bytes, halt))
    }

    pub fn job(&self, id: &str, halt: Halt) -> Result<Job, BodyError> {
        let now = self.current(halt)?;
        if let Some(job) = self.open_job(&now).filter(|job| job.id == id) {
            return Ok(job);
        }
        let file = self.ask("GET", &file_path(id)?, None, &[NOT_FOUND], halt)?;
        let is_selected = now["job"]["file"]["path"] == id;
        // The file's own record is written a moment after the job has ended.
        let state = match file["prints"]["last"]["success"].as_bool() {
            Some(true) => JobState::Completed,
            Some(false) => JobState::Unfinished,
            None if is_selected && now["progress"]["completion"].as_f64() == Some(100.0) => {
                JobState::Completed
            }
            None if is_selected => JobState::Unfinished,
            None => JobState::Unknown,
        };
        let detail = if is_selected { detail(&now) } else { String::new() };
        Ok(Job { printer: self.link.printer.clone(), id: id.into(), state, detail, percent: None })
    }

    /// Cancels the job that is there now. If it has ended meanwhile, the next look shows that.
    pub fn cancel(&self) -> Result<(), BodyError> {
        self.order("job", &json!({"command": "cancel"}), &[CONFLICT], NEVER)
    }

    pub fn pause(&self) -> Result<(), BodyError> {
        // Without the action it would toggle, and so resume a job that someone has just paused.
        self.order("job", &json!({"command": "pause", "action": "pause"}), &[CONFLICT], NEVER)
    }

    /// Removes an upload that is not to be printed. One that stays does no harm, so a failure is passed over.
    pub fn discard(&self, id: &str) {
        let _ = file_path(id).and_then(|path| self.ask("DELETE", &path, None, &[], NEVER));
    }

    /// The upload itself starts nothing, so it can be broken off at any byte.
    fn submit(&self, id: String, bytes: &[u8], halt: Halt) -> Sent {
        let boundary = format!("{:032x}", fastrand::u128(..));
        let head = format!(
            "--{boundary}\r\nContent-Disposition: form-data; name=\"file\"; filename=\"{id}\"\r\n\
             Content-Type: application/octet-stream\r\n\r\n"
        );
        let form = [head.as_bytes(), bytes, format!("\r\n--{boundary}--\r\n").as_bytes()].concat();
        let kind = format!("multipart/form-data; boundary={boundary}");
        self.ask("POST", "files/local", Some((&kind, form)), &[], halt)?;
        // An upload takes time, in which someone else may have started a job.
        self.require_ready(halt)?;
        self.order(&file_path(&id)?, &json!({"command": "select", "print": true}), &[], &with_grace(halt))?;
        Ok(id)
    }

    fn require_ready(&self, halt: Halt) -> Result<(), BodyError> {
        let Status { printer, state, detail, .. } = self.status(halt)?;
        match state {
            PrinterState::Ready => Ok(()),
            PrinterState::Busy => Err(BodyError::failed(
                format!("{printer} is busy: {detail}"),
                "wait until its job is done, clear the bed, and print again",
            )),
            PrinterState::Unavailable => Err(BodyError::failed(
                format!("{printer} is not connected: {detail}"),
                "connect the printer in OctoPrint, and print again",
            )),
        }
    }

    fn open_job(&self, now: &Value) -> Option<Job> {
        Some(Job {
            printer: self.link.printer.clone(),
            id: now["job"]["file"]["path"].as_str()?.into(),
            state: job_state(now["state"].as_str()?)?,
            detail: detail(now),
            percent: now["progress"]["completion"].as_f64().map(|percent| percent.clamp(0.0, 100.0) as u8),
        })
    }

    fn current(&self, halt: Halt) -> Result<Value, BodyError> {
        let reply = self.link.send("GET", &format!("{}/job", self.api), None, halt)?;
        let now = serde_json::from_slice::<Value>(&reply.body).ok().filter(|now| now["state"].is_string());
        now.ok_or_else(|| self.link.strange(&reply))
    }

    fn order(&self, path: &str, order: &Value, expected: &[u16], halt: Halt) -> Result<(), BodyError> {
        self.ask("POST", path, Some(("application/json", order.to_string().into())), expected, halt).map(drop)
    }

    /// Sends one request. Any status but success and the `expected` ones is an error.
    fn ask(
        &self,
        method: &str,
        path: &str,
        content: Option<(&str, Vec<u8>)>,
        expected: &[u16],
        halt: Halt,
    ) -> Result<Value, BodyError> {
        let reply = self.link.send(method, &format!("{}/{path}", self.api), content, halt)?;
        let body: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        if (200..300).contains(&reply.status) || expected.contains(&reply.status) {
            return Ok(body);
        }
        let words = shown(body["error"].as_str().ok_or_else(|| self.link.strange(&reply))?);
        Err(BodyError::failed(
            format!("{} refused: {words}", self.link.printer),
            "look at OctoPrint's own page",
        ))
    }
}

/// Returns the name of an upload: one that replaces no other file, and that OctoPrint keeps as it is.
pub fn stored_name(name: &str, tag: &Tag) -> String {
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem).chars().take(MAX_STEM_LETTERS);
    let stem: String = stem.map(|letter| if letter.is_ascii_alphanumeric() { letter } else { '-' }).collect();
    format!("{}-{stem}.gcode", tag.0)
}

fn file_path(id: &str) -> Result<String, BodyError> {
    if id.split('/').any(|part| matches!(part, "" | "." | "..")) {
        let message = format!("`{}` is not the ID of a job", shown(id));
        return Err(BodyError::failed(message, "take the ID from the printer's status"));
    }
    Ok(format!("files/local/{}", utf8_percent_encode(id, ESCAPED)))
}

/// Returns the state of the job, from the printer's, if it has a job at all.
fn job_state(words: &str) -> Option<JobState> {
    match words.split(' ').next()? {
        "Starting" | "Printing" | "Resuming" | "Finishing" | "Sending" | "Transferring" => {
            Some(JobState::Printing)
        }
        "Pausing" => Some(JobState::Pausing),
        "Paused" => Some(JobState::Paused),
        "Cancelling" => Some(JobState::Cancelling),
        _ => None,
    }
}

fn detail(now: &Value) -> String {
    shown(
        &[&now["state"], &now["error"]].into_iter().filter_map(Value::as_str).collect::<Vec<_>>().join(": "),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_or_id_can_leave_its_place_in_a_request() {
        let tag = Tag("jarvis-0a1b2c3d".into());
        let stored = stored_name("a\"\r\né.v2.gco", &tag);
        assert_eq!(stored, "jarvis-0a1b2c3d-a-----v2.gcode");
        assert_eq!(Tag::find(&stored), Some(tag));
        assert_eq!(file_path("parts/a b?.gcode").unwrap(), "files/local/parts/a%20b%3F.gcode");
        assert!(file_path("../../settings").is_err());
    }
}
