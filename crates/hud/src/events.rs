//! Telling an open page that something has changed. With no page open, nothing is watched.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{RawQuery, State};
use axum::response::sse::{Event, Sse};
use futures_util::Stream;

use crate::Hud;
use crate::frame::Query;

const LOOK_TIME: Duration = Duration::from_millis(400);
/// The same revision is repeated, so that a page can tell a quiet server from a frozen one.
const LOOKS_BETWEEN_REPEATS: u32 = 5;

impl Hud {
    pub fn revision(&self, task: Option<i64>) -> String {
        format!("{:x}-{}", self.app().signs_of_change(task), self.slow.generation())
    }
}

pub async fn stream(
    State(hud): State<Arc<Hud>>,
    RawQuery(query): RawQuery,
) -> Sse<impl Stream<Item = Result<Event, Infallible>>> {
    let task = Query::parse(query.as_deref()).number("task");
    Sse::new(futures_util::stream::unfold(
        (hud, None),
        move |(hud, told): (Arc<Hud>, Option<String>)| async move {
            let mut revision = hud.revision(task);
            for look in 0..LOOKS_BETWEEN_REPEATS {
                if told.is_none() || (look > 0 && told.as_ref() != Some(&revision)) {
                    break;
                }
                tokio::time::sleep(LOOK_TIME).await;
                revision = hud.revision(task);
            }
            Some((Ok(Event::default().retry(Duration::from_secs(1)).data(&revision)), (hud, Some(revision))))
        },
    ))
}
