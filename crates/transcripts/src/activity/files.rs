//! Giving a file one name, whether a tool was told its whole path or not.

use std::path::Path;

use foldhash::HashMap;

use super::Transcript;
use crate::facts::{Event, Name, Purpose, Use};

/// Joins each relative file to the folder that its request was made in.
pub(super) fn make_absolute(transcripts: &mut [Transcript], names: &mut Vec<Box<str>>) {
    let is_rooted = |name: Name| Path::new(name.among(names)).has_root();
    let mut relative = Vec::new();
    for transcript in transcripts {
        let mut folder = transcript.place.folder;
        for event in &mut transcript.events {
            match event {
                Event::Place(place) => folder = place.folder.or(folder),
                Event::Use(Use { subject, purpose, .. }) => {
                    let is_file =
                        matches!(purpose, Purpose::Read | Purpose::Edit) && *subject != Name::default();
                    relative.extend(
                        (is_file && !is_rooted(*subject) && is_rooted(folder)).then_some((folder, subject)),
                    );
                }
                _ => {}
            }
        }
    }
    if relative.is_empty() {
        return;
    }
    let mut known: HashMap<_, _> = names.iter().cloned().zip((1..).map(Name)).collect();
    let mut joined = HashMap::default();
    for (folder, file) in relative {
        *file = *joined.entry((folder, *file)).or_insert_with(|| {
            let path = jarvis_sys::path::fold(&Path::new(folder.among(names)).join(file.among(names)));
            *known.entry(path.to_string_lossy().into()).or_insert_with_key(|path| {
                names.push(path.clone());
                Name(names.len() as u32)
            })
        });
    }
}
