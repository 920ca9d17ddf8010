//! Sending briefings at their times, and a notice when an approval begins to wait.

use std::collections::BTreeMap;
use std::time::SystemTime;

use jarvis_knowledge::{BriefSettings, Settings};
use jarvis_model::{ApprovalId, Digest, Slot};
use jarvis_supervisor::BEAT_TIME;
use jarvis_sys::fs::{read_text, replace_derived};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use crate::commands::Brief;
use crate::{App, AppError, Dialogue, View, execute};

const BEATS_BETWEEN_ROUNDS: u32 = 6;
/// A briefing that was missed, as by a machine asleep, is sent up to this much later.
const LATENESS: SignedDuration = SignedDuration::from_hours(6);
const REST_AFTER_FAILURE: SignedDuration = SignedDuration::from_mins(2);
const NOTICES: &str = "a notice of what waits";

pub struct Schedule<'a> {
    app: &'a App<'a>,
    /// When the database had last changed, and what waited, as of the last notices.
    announced: (Option<SystemTime>, Vec<ApprovalId>),
    /// What could not be sent, why, and when.
    failures: BTreeMap<String, (String, Timestamp)>,
}

impl<'a> Schedule<'a> {
    pub fn new(app: &'a App<'a>) -> Self {
        Self { app, announced: Default::default(), failures: BTreeMap::new() }
    }

    /// Runs until the process is to end.
    pub fn keep(mut self, dialogue: &dyn Dialogue) {
        for beat in (0..BEATS_BETWEEN_ROUNDS).cycle() {
            if self.app.world.is_cancelled() {
                return;
            } else if beat == 0 {
                self.round(&Settings::load(&self.app.base).0.brief, dialogue);
                dialogue.pulse(
                    self.failures
                        .iter()
                        .map(|(what, (why, _))| format!("cannot send {what}: {why}"))
                        .collect(),
                );
            }
            std::thread::sleep(BEAT_TIME);
        }
    }

    fn round(&mut self, settings: &BriefSettings, dialogue: &dyn Dialogue) {
        let (now, mut earlier) = (self.app.now(), std::mem::take(&mut self.failures));
        let briefings =
            settings.schedule.iter().map(|plan| (format!("the briefing to {}", plan.0), Some(plan)));
        for (what, plan) in briefings.chain((!settings.announce.is_empty()).then(|| (NOTICES.into(), None))) {
            let resting = earlier
                .remove(&what)
                .filter(|(_, time)| now.duration_since(*time).abs() < REST_AFTER_FAILURE);
            let failure = resting.or_else(|| {
                let sent = match plan {
                    Some((name, slots)) => self.send_if_due(name, slots, dialogue),
                    None => self.announce(dialogue),
                };
                sent.err().map(|error| (error.with_hint(), now))
            });
            self.failures.extend(failure.map(|failure| (what, failure)));
        }
    }

    fn send_if_due(&self, name: &str, slots: &[Slot], dialogue: &dyn Dialogue) -> Result<(), AppError> {
        let (now, zone) = (self.app.now(), TimeZone::system());
        let record = self.app.serve_folder().join("sent").join(Digest::of([name]).short());
        let last = read_text(&record, 100).ok().and_then(|text| text.parse().ok());
        let Some(due) = due(slots, last, now, &zone) else { return Ok(()) };
        let view = execute(Brief { to: Some(name.into()), ..Brief::default() }, self.app, dialogue)?;
        replace_derived(&record, due.to_string())?;
        dialogue.progress(&view.arrived().unwrap_or_else(|| format!("The briefing went to {name}.")));
        Ok(())
    }

    /// Opening a destination may run a command for its token, so that waits for something new.
    fn announce(&mut self, dialogue: &dyn Dialogue) -> Result<(), AppError> {
        let (app, stored) = (self.app, self.app.store.changed_at());
        if stored != self.announced.0 {
            let pending = app.store.read_registry(app.now(), |registry| registry.pending())?;
            if pending.iter().any(|approval| !self.announced.1.contains(&approval.id)) {
                execute(Brief { announce: true, ..Brief::default() }, app, dialogue)?;
            }
            self.announced = (stored, pending.iter().map(|approval| approval.id).collect());
        }
        Ok(())
    }
}

/// Returns the time of a briefing that is owed.
fn due(slots: &[Slot], last: Option<Timestamp>, now: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
    let latest = slots.iter().filter_map(|slot| slot.latest(now, zone)).max();
    latest.filter(|&time| last != Some(time) && now.duration_since(time) <= LATENESS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_briefing_is_owed_once_and_not_all_day() {
        let slots = ["07:30", "18:00"].map(|text| Slot::parse(text).unwrap());
        let at = |time: &str| format!("2026-02-02T{time}:00Z").parse::<Timestamp>().unwrap();
        let owed = |last: Option<&str>, now| due(&slots, last.map(at), at(now), &TimeZone::UTC);
        assert_eq!([owed(None, "07:29"), owed(Some("07:30"), "07:31"), owed(None, "13:31")], [None; 3]);
        assert_eq!(
            [owed(None, "13:30"), owed(Some("07:30"), "18:00")],
            [Some(at("07:30")), Some(at("18:00"))]
        );
    }
}
