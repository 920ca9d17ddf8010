//! Running one check, on the host, in the sandbox or through the queue, and saying what it showed.

use std::io::Write;
use std::path::Path;

use jarvis_gate::Permit;
use jarvis_model::{Backend, CheckStatus, redact};
use jarvis_queue::Stream;
use jarvis_sys::process::{Ending, Tail, run_bounded, shell};

use super::{INSIDE_CHECK, Outcome, Runner, SKILL_FOLDER};
use crate::AppError;
use crate::confinement::{Confinement, UNCONFINED, into_tails};
use crate::queueing::{self, Booking, Counter};

const MAX_EVIDENCE_BYTES: usize = 4_000;

enum End {
    Code(i32),
    /// It failed without a code, in these words.
    Killed(String),
    /// It was not left to finish, for this reason.
    CutShort(String),
}

impl Runner<'_, '_> {
    pub(super) fn execute(&self, permit: &Permit, command: &str, folder: &Path) -> Outcome {
        let ran = match (&self.booking, self.sandbox) {
            (Some(booking), _) => self.in_queue(booking, command, folder),
            (None, Some(backend)) => self.in_sandbox(permit, backend, command, folder),
            (None, None) => self.on_host(command, folder),
        };
        let (end, output) = match ran {
            Ok(ran) => ran,
            Err(error) => {
                let cure = error.hint().map(|cure| format!("; {cure}")).unwrap_or_default();
                return Outcome::not_run(format!(
                    "it could not start in {}: {error}{cure}",
                    folder.display()
                ));
            }
        };
        let exit_code = if let End::Code(code) = end { Some(code) } else { None };
        let (status, mut how) = match end {
            End::Code(0) => (CheckStatus::Met, "exit 0".into()),
            // These are the shell's own codes for a program that is missing or cannot be started.
            End::Code(code @ (126 | 127)) => {
                (CheckStatus::NotRun, format!("its program could not start (exit {code})"))
            }
            End::Code(code) => (CheckStatus::NotMet, format!("exit {code}")),
            End::Killed(how) => (CheckStatus::NotMet, how),
            End::CutShort(why) => (CheckStatus::NotRun, why),
        };
        if self.sandbox == Some(Backend::None) {
            how = format!("{how}; {UNCONFINED}");
        }
        let cut =
            if output.len() >= MAX_EVIDENCE_BYTES { "(only the end of the output is kept)\n" } else { "" };
        Outcome { status, exit_code, evidence: format!("{how}\n{cut}{}", redact(&output)).trim_end().into() }
    }

    fn variables(&self) -> impl Iterator<Item = (String, String)> {
        let skill = self.skill_folder.iter().map(|own| (SKILL_FOLDER.into(), own.to_string_lossy().into()));
        skill.chain([(INSIDE_CHECK.into(), "1".into())])
    }

    fn too_slow(&self) -> End {
        End::CutShort(format!("it did not finish in {} s (`check_timeout_seconds`)", self.timeout.as_secs()))
    }

    fn on_host(&self, command: &str, folder: &Path) -> Result<(End, String), AppError> {
        let mut process = shell(command);
        process.current_dir(folder).envs(self.variables());
        let is_cancelled = || self.app.is_cancelled() || self.app.store.is_stopped(None);
        let (ending, output) = run_bounded(process, self.timeout, MAX_EVIDENCE_BYTES, is_cancelled)?;
        let end = match ending {
            Ending::Exited(status) => {
                status.code().map_or_else(|| End::Killed(status.to_string()), End::Code)
            }
            Ending::TimedOut => self.too_slow(),
            Ending::Cancelled if self.app.store.is_stopped(None) => {
                End::CutShort("it was ended by `jarvis stop`".into())
            }
            Ending::Cancelled => End::CutShort("it was interrupted".into()),
        };
        Ok((end, output))
    }

    fn in_queue(&self, booking: &Booking, command: &str, folder: &Path) -> Result<(End, String), AppError> {
        let (app, counter) =
            (self.app, Counter::at(self.app, self.library, &self.library.scopes.locate(folder))?);
        let time = Some(self.timeout.min(counter.settings.queue.slot));
        let booking = Booking { time, is_sandboxed: self.sandbox.is_some(), ..booking.clone() };
        let words = ["env", &format!("{INSIDE_CHECK}=1"), "sh", "-c", command].map(String::from);
        let id = counter.submit_command(&words, &booking)?.0.id;
        let ticket = app.await_ticket(id, |_, _| true)?;
        if ticket.is_open() {
            app.queue().cancel(id)?;
        }
        let (mut tail, files) = (Tail::new(MAX_EVIDENCE_BYTES), app.queue().folder_of(id));
        for stream in Stream::BOTH {
            let start = files.length(stream).saturating_sub(MAX_EVIDENCE_BYTES as u64);
            std::io::copy(&mut files.read(stream, start), &mut tail)?;
        }
        let name = format!("{} on {}", ticket.name(), ticket.machine.as_ref().unwrap_or(&ticket.wanted));
        let end = match (ticket.ending, ticket.code) {
            (_, Some(queueing::NO_START)) if ticket.is_sandboxed => {
                End::CutShort(format!("the sandbox of {name} did not start"))
            }
            (_, Some(code)) => End::Code(code),
            (Some(queueing::Ending::TimeLimit), _) => {
                End::CutShort(format!("{name} did not finish in {} s", ticket.seconds))
            }
            _ => End::CutShort(
                [format!("{name} did not run to its end")]
                    .iter()
                    .chain(&ticket.remarks)
                    .cloned()
                    .collect::<Vec<_>>()
                    .join("; "),
            ),
        };
        Ok((end, tail.text()))
    }

    fn in_sandbox(
        &self,
        permit: &Permit,
        backend: Backend,
        command: &str,
        folder: &Path,
    ) -> Result<(End, String), AppError> {
        let mut confinement =
            Confinement::at(self.app, self.library, &self.library.scopes.locate(folder), backend)?;
        confinement.limits.time = confinement.limits.time.min(self.timeout);
        confinement.lent.clone_from(&self.skill_folder);
        confinement.rules.set.extend(self.variables());
        let (tail, remarks) = (Tail::new(MAX_EVIDENCE_BYTES), Tail::new(MAX_EVIDENCE_BYTES / 2));
        let remark = |text: &str| {
            self.dialogue.progress(text);
            let _ = writeln!(remarks.clone(), "{text}");
        };
        let outcome = confinement.run(
            permit,
            &["/bin/sh", "-c", command].map(String::from),
            into_tails(&tail, &tail),
            &remark,
        )?;
        let end = match (outcome.code, outcome.ending) {
            (Some(code), _) => End::Code(code),
            (None, jarvis_sandbox::Ending::TimeLimit) if confinement.limits.time == self.timeout => {
                self.too_slow()
            }
            (None, ending) => End::CutShort(confinement.cut_short(ending).unwrap_or_default()),
        };
        let masking = confinement.masking(&outcome.masked).filter(|_| outcome.code != Some(0));
        let parts = [tail.text(), remarks.text(), masking.unwrap_or_default()];
        Ok((
            end,
            parts
                .iter()
                .map(|part| part.trim_end())
                .filter(|part| !part.is_empty())
                .collect::<Vec<_>>()
                .join("\n"),
        ))
    }
}
