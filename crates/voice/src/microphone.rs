//! Listens, on a thread of its own.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use crate::device::Input;
use crate::echo::{Canceller, FRAME, Played};
use crate::segmenter::Segmenter;
use crate::{Event, Result, Speakers, VoiceError, locked};

/// Beyond this many events that nobody has taken, new ones are dropped.
const MAX_WAITING_EVENTS: usize = 32;

/// The system's usual input. Dropping it closes the device's stream, and forgets what was heard.
pub struct Microphone {
    events: Receiver<Event>,
    is_closed: Arc<AtomicBool>,
    thread: Option<JoinHandle<Result<()>>>,
    fault: VoiceError,
}

impl Microphone {
    /// What `echo_of` plays is taken out of what is heard.
    pub fn open(variables: &BTreeMap<String, String>, echo_of: Option<&Speakers>) -> Result<Self> {
        let (sender, events) = mpsc::sync_channel(MAX_WAITING_EVENTS);
        let is_closed = Arc::new(AtomicBool::new(false));
        let input = Input::open(variables)?;
        let (played, is_over) = (echo_of.map(Speakers::played).unwrap_or_default(), Arc::clone(&is_closed));
        let thread = std::thread::spawn(move || listen(input, &played, &sender, &is_over));
        let fault = VoiceError::failed("listening broke off", "start listening again");
        Ok(Self { events, is_closed, thread: Some(thread), fault })
    }

    /// Returns the next event, or nothing if none comes in time.
    pub fn next(&mut self, patience: Duration) -> Result<Option<Event>> {
        match self.events.recv_timeout(patience) {
            Ok(event) => Ok(Some(event)),
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => {
                if let Some(Ok(Err(fault))) = self.thread.take().map(JoinHandle::join) {
                    self.fault = fault;
                }
                Err(self.fault.clone())
            }
        }
    }
}

impl Drop for Microphone {
    fn drop(&mut self) {
        self.is_closed.store(true, Ordering::Relaxed);
        // However it ended, its stream is closed.
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

fn listen(
    mut input: Input,
    played: &Mutex<Played>,
    events: &SyncSender<Event>,
    is_closed: &AtomicBool,
) -> Result<()> {
    let (mut canceller, mut segmenter, mut pending) = (Canceller::default(), Segmenter::new(), Vec::new());
    while !is_closed.load(Ordering::Relaxed) {
        pending.extend(input.read()?);
        for heard in pending.as_chunks::<FRAME>().0 {
            let played = locked(played).next_frame();
            for event in segmenter.push(&canceller.clean(played, heard)) {
                // Waiting for room would put the microphone out of step with the speakers.
                let _ = events.try_send(event);
            }
        }
        pending.drain(..pending.len() / FRAME * FRAME);
    }
    Ok(())
}
