//! Telling that Gemini CLI has compressed a chat by itself, which no event reports.

use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use jiff::{SignedDuration, Timestamp};

use crate::hook::Fields;

/// The reply that Gemini CLI puts in the model's mouth after a summary.
const ACKNOWLEDGEMENT: &str = "\"Got it. Thanks for the additional context!\"";
/// The part of the chat that a compression keeps is written again after the acknowledgement.
const TAIL_BYTES: u64 = 8 << 20;
/// An older acknowledgement comes from `/compress`, which has its own event.
const RECENT: SignedDuration = SignedDuration::from_secs(5);

/// Returns whether the model call in a `BeforeModel` payload is the first after an automatic compression.
pub fn just_happened(payload: &Fields) -> bool {
    // A chat that was never compressed is told from the payload alone.
    payload.raw("llm_request").is_some_and(|request| request.contains(ACKNOWLEDGEMENT))
        && age_of_acknowledgement(payload).is_some_and(|age| age < RECENT)
}

fn age_of_acknowledgement(payload: &Fields) -> Option<SignedDuration> {
    let time = |fields: &Fields| fields.text("timestamp")?.parse::<Timestamp>().ok();
    let tail = tail(Path::new(&payload.text("transcript_path")?))?;
    let records = tail.rsplit(|&byte| byte == b'\n').filter_map(|line| Fields::parse(line).ok());
    // Only a real reply of the model counts tokens, and after one the compression is old news.
    let acknowledgement = records.take_while(|record| record.raw("tokens").is_none()).find(|record| {
        record.text("type").as_deref() == Some("gemini")
            && record.raw("content").is_some_and(|content| content.contains(ACKNOWLEDGEMENT))
    })?;
    Some(time(payload)?.duration_since(time(&acknowledgement)?))
}

fn tail(path: &Path) -> Option<Vec<u8>> {
    let length = path.metadata().ok().filter(std::fs::Metadata::is_file)?.len();
    let mut file = std::fs::File::open(path).ok()?;
    file.seek(SeekFrom::Start(length.saturating_sub(TAIL_BYTES))).ok()?;
    let mut bytes = Vec::with_capacity(length.min(TAIL_BYTES) as usize);
    file.take(TAIL_BYTES).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}
