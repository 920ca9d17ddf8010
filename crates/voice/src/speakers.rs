//! Plays sounds one after another.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Condvar, Mutex, PoisonError, Weak};
use std::thread::JoinHandle;
use std::time::Duration;

use crate::device::Output;
use crate::echo::Played;
use crate::sound::tamed;
use crate::{HEARING_RATE, Result, Sound, VoiceError, locked};

/// How long the device stays open after the last sound, so that the next sentence is part of the same playback.
const LINGER: Duration = Duration::from_millis(700);
/// A microphone that has fallen this far behind has stalled.
const MAX_UNHEARD_SAMPLES: usize = 5 * HEARING_RATE as usize;

/// The system's usual output. It is held only while something plays.
pub struct Speakers {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

struct Shared {
    rate: u32,
    state: Mutex<State>,
    woken: Condvar,
}

#[derive(Default)]
struct State {
    queue: VecDeque<f32>,
    /// The same sound at the hearing rate.
    echo_queue: VecDeque<f32>,
    listeners: Vec<Weak<Mutex<Played>>>,
    /// Counts the playbacks. One whose number has passed is to end at once.
    playback: u64,
    /// The silence that the device has been given since the last sound, while a playback is under way.
    padding: Option<Duration>,
    fault: Option<VoiceError>,
    is_closed: bool,
}

/// Where a device gets the samples of one playback.
pub(crate) struct Feed {
    shared: Arc<Shared>,
    playback: u64,
    given: u64,
}

impl Speakers {
    pub fn open(variables: &BTreeMap<String, String>) -> Result<Self> {
        let output = Output::open(variables)?;
        let shared = Arc::new(Shared { rate: output.rate(), state: Mutex::default(), woken: Condvar::new() });
        let theirs = Arc::clone(&shared);
        let thread = std::thread::spawn(move || {
            while let Some(feed) = Feed::wait(&theirs) {
                let playback = feed.playback;
                let outcome = output.play(feed);
                let mut state = locked(&theirs.state);
                if outcome.is_err() && state.playback == playback {
                    state.end_playback();
                }
                state.fault = outcome.err();
            }
        });
        Ok(Self { shared, thread: Some(thread) })
    }

    /// Queues a sound, and returns at once.
    pub fn play(&self, mut sound: Sound) {
        sound.samples.iter_mut().for_each(|sample| *sample = tamed(*sample));
        let (samples, echo) =
            (sound.resampled(self.shared.rate).samples, sound.resampled(HEARING_RATE).samples);
        let mut state = locked(&self.shared.state);
        state.queue.extend(samples);
        state.echo_queue.extend(echo);
        self.shared.woken.notify_all();
    }

    /// Ends what is playing, and forgets what is queued.
    pub fn hush(&self) {
        locked(&self.shared.state).end_playback();
    }

    pub fn is_playing(&self) -> bool {
        let state = locked(&self.shared.state);
        !state.queue.is_empty() || state.padding.is_some_and(|padding| padding < Output::BUFFER)
    }

    /// Returns why the last playback failed. The next sound tries the device again.
    pub fn fault(&self) -> Option<VoiceError> {
        locked(&self.shared.state).fault.clone()
    }

    /// Returns a place where everything that is played from now on also arrives.
    pub(crate) fn played(&self) -> Arc<Mutex<Played>> {
        let played = Arc::default();
        let mut state = locked(&self.shared.state);
        state.listeners.retain(|listener| listener.strong_count() > 0);
        state.listeners.push(Arc::downgrade(&played));
        played
    }
}

impl Drop for Speakers {
    fn drop(&mut self) {
        locked(&self.shared.state).is_closed = true;
        self.hush();
        self.shared.woken.notify_all();
        // A thread that died has nothing left to close.
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

impl State {
    fn end_playback(&mut self) {
        (self.queue, self.echo_queue, self.padding) = Default::default();
        self.playback += 1;
        for listener in self.listeners.iter().filter_map(Weak::upgrade) {
            locked(&listener).samples.clear();
        }
    }
}

impl Feed {
    /// Waits for something to play. Returns nothing once the speakers are closed.
    fn wait(shared: &Arc<Shared>) -> Option<Self> {
        let is_idle = |state: &mut State| state.queue.is_empty() && !state.is_closed;
        let state = shared.woken.wait_while(locked(&shared.state), is_idle);
        let state = state.unwrap_or_else(PoisonError::into_inner);
        (!state.is_closed).then(|| Self { shared: Arc::clone(shared), playback: state.playback, given: 0 })
    }

    pub fn is_over(&self) -> bool {
        locked(&self.shared.state).playback != self.playback
    }

    /// Returns the next samples, with silence for those that are not there.
    pub fn take(&mut self, count: usize) -> Vec<f32> {
        let (rate, mut state) = (self.shared.rate, locked(&self.shared.state));
        if state.playback != self.playback {
            return vec![0.0; count];
        }
        let earlier = state.padding.filter(|_| state.queue.is_empty()).unwrap_or_default();
        let padding = earlier + Duration::from_secs(count.saturating_sub(state.queue.len()) as u64) / rate;
        state.padding = Some(padding);

        let echo_count = |given: u64| (given * u64::from(HEARING_RATE) / u64::from(rate)) as usize;
        let echo_due = echo_count(self.given + count as u64) - echo_count(self.given);
        self.given += count as u64;
        let (samples, echo) = (padded(&mut state.queue, count), padded(&mut state.echo_queue, echo_due));
        for listener in state.listeners.iter().filter_map(Weak::upgrade) {
            let mut played = locked(&listener);
            if played.samples.len() > MAX_UNHEARD_SAMPLES {
                played.samples.clear();
            }
            played.playback = self.playback;
            played.samples.extend(&echo);
        }
        if padding >= LINGER {
            state.end_playback();
        }
        samples
    }
}

fn padded(queue: &mut VecDeque<f32>, count: usize) -> Vec<f32> {
    (0..count).map(|_| queue.pop_front().unwrap_or_default()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn playing_a_second() -> (Speakers, Feed) {
        let shared = Arc::new(Shared { rate: 48_000, state: Mutex::default(), woken: Condvar::new() });
        let speakers = Speakers { shared, thread: None };
        speakers.play(Sound { samples: vec![0.5; 48_000], rate: 48_000 });
        let feed = Feed::wait(&speakers.shared).unwrap();
        (speakers, feed)
    }

    #[test]
    fn a_sound_plays_until_the_device_has_used_it_up_and_a_listener_gets_it_too() {
        let (speakers, mut feed) = playing_a_second();
        let played = speakers.played();
        assert_eq!(feed.take(48_001).split_off(47_999), [0.5, 0.0]);
        assert_eq!((speakers.is_playing(), locked(&played).samples.len()), (true, 16_000));
        feed.take(24_000);
        assert_eq!((speakers.is_playing(), feed.is_over()), (false, false));
        feed.take(24_000);
        assert!(feed.is_over());
    }

    #[test]
    fn a_hush_ends_the_playback_and_spares_the_next_sound() {
        let (speakers, mut feed) = playing_a_second();
        speakers.hush();
        assert_eq!((speakers.is_playing(), feed.is_over()), (false, true));
        speakers.play(Sound { samples: vec![0.25], rate: 48_000 });
        assert_eq!(feed.take(1), [0.0]);
        assert_eq!(Feed::wait(&speakers.shared).unwrap().take(1), [0.25]);
    }
}
