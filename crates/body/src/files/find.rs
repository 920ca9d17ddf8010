//! Searching a folder by name.

use std::cmp::Reverse;
use std::path::Path;
use std::time::{Duration, Instant};

use glob::{MatchOptions, Pattern};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Entry, cannot};
use crate::wait::go_on;
use crate::{BodyError, Halt};

const MAX_SHOWN: usize = 500;
const MAX_VISITED: usize = 200_000;
const MAX_NAME_BYTES: usize = 256;
const SEARCH_TIME: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Found {
    /// The newest first.
    pub entries: Vec<Entry>,
    /// How many matched, shown or not.
    pub matches: usize,
    /// False if the search reached its limit of entries or time, or a folder could not be read.
    #[serde(rename = "complete")]
    pub is_complete: bool,
}

/// Returns the newest `limit` entries below `folder` whose name fits a glob, or holds all of some words.
///
/// Case is ignored, and no link is followed. Hidden entries count only for a `name` that starts with a dot.
/// What `may_show` refuses is neither counted nor entered.
pub fn find(
    folder: &Path,
    name: &str,
    limit: usize,
    may_show: Option<&dyn Fn(&Path) -> bool>,
    halt: Halt,
) -> Result<Found, BodyError> {
    if name.len() > MAX_NAME_BYTES {
        let message = format!("the name is longer than the limit of {MAX_NAME_BYTES} bytes");
        return Err(BodyError::failed(message, "give a few of its words"));
    }
    std::fs::read_dir(folder).map_err(cannot("search", folder))?;
    let (wanted, began) = (Wanted::new(name), Instant::now());
    let (mut entries, mut is_complete) = (Vec::new(), true);
    let mut walk = walkdir::WalkDir::new(folder).min_depth(1).into_iter();
    for visited in 0.. {
        go_on(halt)?;
        let Some(next) = walk.next() else { break };
        if visited >= MAX_VISITED || began.elapsed() >= SEARCH_TIME {
            is_complete = false;
            break;
        }
        let Ok(next) = next else {
            is_complete = false;
            continue;
        };
        let own_name = next.file_name().to_string_lossy();
        let (fits, is_folder) = (wanted.fits(&own_name), next.file_type().is_dir());
        let is_hidden = own_name.starts_with('.') && !name.starts_with('.');
        // A path that is not Unicode could be neither shown nor named again.
        let is_shown = (fits || is_folder)
            && !is_hidden
            && next.path().to_str().is_some()
            && may_show.is_none_or(|may_show| may_show(next.path()));
        if is_shown && fits {
            entries.extend(Entry::at(next.path()).ok());
        } else if !is_shown && is_folder {
            walk.skip_current_dir();
        }
    }
    let matches = entries.len();
    entries.sort_unstable_by(|a, b| (Reverse(a.modified), &a.path).cmp(&(Reverse(b.modified), &b.path)));
    entries.truncate(limit.min(MAX_SHOWN));
    Ok(Found { entries, matches, is_complete })
}

struct Wanted {
    glob: Option<Pattern>,
    words: Vec<String>,
}

impl Wanted {
    fn new(name: &str) -> Self {
        let name = name.to_lowercase();
        let glob = Pattern::new(&name).ok().filter(|_| name.contains(['*', '?', '[']));
        Self { glob, words: name.split_whitespace().map(String::from).collect() }
    }

    /// Brackets are also common in names, so a glob is tried as words too.
    fn fits(&self, name: &str) -> bool {
        let name = name.to_lowercase();
        self.glob.as_ref().is_some_and(|glob| glob.matches_with(&name, MatchOptions::new()))
            || self.words.iter().all(|word| name.contains(word))
    }
}
