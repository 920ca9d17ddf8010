//! Runs a model on a thread of its own, since one step of a model cannot be interrupted and a halt must not wait.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;

use crate::{Halt, Result, VoiceError};

const POLL: Duration = Duration::from_millis(10);

type Job<Model> = Box<dyn FnOnce(&Model) + Send>;

/// It does one job at a time, which also bounds the memory.
pub(super) struct Worker<Model>(Sender<Job<Model>>);

impl<Model: Send + 'static> Worker<Model> {
    pub fn new(model: Model) -> Self {
        let (sender, jobs) = mpsc::channel::<Job<Model>>();
        std::thread::spawn(move || jobs.into_iter().for_each(|job| job(&model)));
        Self(sender)
    }

    /// The job's own halt says that nobody waits for it any more.
    pub fn run<T: Send + 'static>(
        &self,
        halt: Halt,
        job: impl FnOnce(&Model, Halt) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (sender, outcome) = mpsc::channel();
        let waiting = Arc::new(());
        let waiter = Arc::downgrade(&waiting);
        // If the thread has died, the job is dropped, and that shows below.
        let _ =
            self.0.send(Box::new(move |model| drop(sender.send(job(model, &|| waiter.strong_count() == 0)))));
        while !halt() {
            match outcome.recv_timeout(POLL) {
                Ok(outcome) => return outcome,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Err(broken("it crashed")),
            }
        }
        Err(VoiceError::Stopped)
    }
}

pub(super) fn broken(cause: impl std::fmt::Display) -> VoiceError {
    let cure = "run `jarvis listen --download`, which checks its files";
    VoiceError::failed(format!("the speech model does not work: {cause}"), cure)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_halt_does_not_wait_for_the_job_which_then_learns_of_it() {
        let worker = Worker::new(7);
        let endless = |_: &i32, halt: Halt| {
            while !halt() {
                std::thread::yield_now();
            }
            Ok(0)
        };
        assert_eq!(worker.run(&|| true, endless), Err(VoiceError::Stopped));
        assert_eq!(worker.run(&|| false, |model, _| Ok(*model)), Ok(7));
    }
}
