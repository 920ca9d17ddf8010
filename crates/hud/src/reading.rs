//! A command's result with where it came from and when, and the keeping of those that take too long for a page.

use std::any::Any;
use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use jarvis_app::fronts::HUD_READS;
use jarvis_app::{App, AppError, Command, execute, shell_line};
use jiff::Timestamp;
use serde::Serialize;

use crate::Hud;
use crate::actions::Click;

/// An open page asks again well within this time.
const STALE_SECONDS: u64 = 40;
const UNUSED_TIME: Duration = Duration::from_secs(180);
const MAX_KEPT: usize = 24;
const MAX_UNDER_WAY: usize = 4;
/// A reading rests this many times as long as it took, so that an open page keeps no processor busy.
const REST_FACTOR: u32 = 20;

#[derive(Serialize)]
pub struct Reading<T> {
    /// The command that shows the same in a terminal.
    pub source: String,
    /// Null while the first result is on its way.
    pub observed_at: Option<Timestamp>,
    pub stale_after_seconds: u64,
    pub value: Option<Arc<T>>,
    pub error: Option<String>,
}

#[derive(Default)]
pub struct SlowReadings {
    slots: Mutex<HashMap<String, Slot>>,
    arrival: Condvar,
    generation: AtomicU64,
}

struct Slot {
    reading: Option<Box<dyn Any + Send>>,
    due: Instant,
    used: Instant,
    is_under_way: bool,
    /// Whether something was done after the reading under way began.
    is_overtaken: bool,
}

impl<T> Reading<T> {
    pub fn of<C: Command<View = T>>(command: C, app: &App) -> Self {
        let mut reading =
            Self { observed_at: Some(app.now()), ..Self::awaited(shell_line(&command).unwrap_or_default()) };
        // A cookie is enough for a page, so no page may change anything.
        let outcome = match command.only_shows() && HUD_READS.contains(&C::MANIFEST.name) {
            true => execute(command, app, &Click),
            false => Err(AppError::Declined),
        };
        match outcome {
            Ok(view) => reading.value = Some(view.into()),
            Err(error) => reading.error = Some(error.with_hint()),
        }
        reading
    }

    pub fn get(&self) -> Option<&T> {
        self.value.as_deref()
    }

    fn awaited(source: String) -> Self {
        Self { source, observed_at: None, stale_after_seconds: STALE_SECONDS, value: None, error: None }
    }
}

impl<T> Clone for Reading<T> {
    fn clone(&self) -> Self {
        Self { source: self.source.clone(), value: self.value.clone(), error: self.error.clone(), ..*self }
    }
}

impl Hud {
    /// Returns a reading that is made in the background once the last is older than `life`.
    ///
    /// It waits for that until `deadline`, and then gives the last one, which shows its age.
    pub fn slow_reading<C>(
        self: &Arc<Self>,
        command: C,
        life: Duration,
        deadline: Instant,
    ) -> Reading<C::View>
    where
        C: Command<View: Send + Sync + 'static> + Send + 'static,
    {
        let (source, now, mut slots) =
            (shell_line(&command).unwrap_or_default(), Instant::now(), self.slow.lock());
        let has_room = slots.values().filter(|slot| slot.is_under_way).count() < MAX_UNDER_WAY;
        let oldest = slots
            .iter()
            .filter(|(_, slot)| !slot.is_under_way)
            .min_by_key(|(_, slot)| slot.used)
            .map(|(key, _)| key.clone());
        if slots.len() >= MAX_KEPT && !slots.contains_key(&source) {
            oldest.map(|key| slots.remove(&key));
        }
        let slot = slots.entry(source.clone()).or_insert(Slot {
            reading: None,
            due: now,
            used: now,
            is_under_way: false,
            is_overtaken: false,
        });
        slot.used = now;
        if has_room && !slot.is_under_way && slot.due <= now {
            let (hud, key) = (Arc::clone(self), source.clone());
            let reader = std::thread::Builder::new().spawn(move || {
                let read = std::panic::AssertUnwindSafe(|| Reading::of(command, &hud.app()));
                let crashed = |_| Reading {
                    error: Some("reading this crashed".into()),
                    ..Reading::awaited(key.clone())
                };
                let reading = std::panic::catch_unwind(read).unwrap_or_else(crashed);
                hud.slow.keep(&key, reading, life.max(now.elapsed() * REST_FACTOR));
            });
            (slot.is_under_way, slot.is_overtaken) = (reader.is_ok(), false);
        }
        let is_awaited =
            |slots: &mut HashMap<String, Slot>| slots.get(&source).is_some_and(|slot| slot.is_under_way);
        let waited =
            self.slow.arrival.wait_timeout_while(slots, deadline.saturating_duration_since(now), is_awaited);
        let (slots, _) = waited.unwrap_or_else(PoisonError::into_inner);
        let kept =
            slots.get(&source).and_then(|slot| slot.reading.as_ref()?.downcast_ref::<Reading<C::View>>());
        kept.cloned().unwrap_or_else(|| Reading::awaited(source))
    }
}

impl SlowReadings {
    /// Returns a number that grows with each reading that arrives.
    pub fn generation(&self) -> u64 {
        self.generation.load(Ordering::Relaxed)
    }

    pub fn expire(&self) {
        self.lock().values_mut().for_each(|slot| (slot.due, slot.is_overtaken) = (Instant::now(), true));
    }

    /// Takes a command's kept result out, if it is the one wanted and no page is being drawn from it.
    pub fn take<C: Command<View: 'static>>(
        &self,
        command: &C,
        is_wanted: impl Fn(&C::View) -> bool,
    ) -> Option<C::View> {
        let mut slots = self.lock();
        let slot = slots.get_mut(&shell_line(command).ok()?)?;
        let kept = slot.reading.take_if(|kept| {
            kept.downcast_ref::<Reading<C::View>>().and_then(Reading::get).is_some_and(is_wanted)
        })?;
        (slot.due, slot.is_overtaken) = (Instant::now(), true);
        Arc::into_inner(kept.downcast::<Reading<C::View>>().ok()?.value?)
    }

    pub fn forget_unused(&self) {
        self.lock().retain(|_, slot| slot.is_under_way || slot.used.elapsed() < UNUSED_TIME);
    }

    fn keep<T: Send + Sync + 'static>(&self, key: &str, reading: Reading<T>, rest: Duration) {
        if let Some(slot) = self.lock().get_mut(key) {
            slot.reading = Some(Box::new(Reading {
                stale_after_seconds: rest.as_secs().min(300) + STALE_SECONDS,
                ..reading
            }));
            (slot.due, slot.is_under_way) =
                (Instant::now() + if slot.is_overtaken { Duration::ZERO } else { rest }, false);
        }
        self.generation.fetch_add(1, Ordering::Relaxed);
        self.arrival.notify_all();
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, Slot>> {
        self.slots.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
