//! A child's side: a line of JSON out for each heartbeat, and its input as the lifeline.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use jarvis_sys::process::tether;
use serde::{Deserialize, Serialize};

pub const BEAT_TIME: Duration = Duration::from_millis(500);
pub(crate) const FINISH: &str = "finish";

#[derive(Serialize, Deserialize)]
pub(crate) struct Beat {
    pub pid: u32,
    pub faults: Vec<String>,
}

/// Says that this process is at work, and what it cannot do at present.
pub fn beat(faults: Vec<String>) {
    let line = serde_json::to_string(&Beat { pid: std::process::id(), faults }).unwrap_or_default();
    let _ = io::stdout().write_all(format!("\n{line}\n").as_bytes());
}

/// Sets a flag when this process is asked to end, and ends it at once when it is left alone.
pub fn listen(must_finish: &'static AtomicBool) -> io::Result<()> {
    let listener = std::thread::Builder::new().spawn(|| {
        for _ in io::stdin().lines().map_while(Result::ok).filter(|line| line == FINISH) {
            must_finish.store(true, Ordering::Relaxed);
        }
        tether::end_descendants();
        std::process::exit(1)
    });
    listener.map(drop)
}
