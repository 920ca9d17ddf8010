//! The index that slimming leaves in a file: one line for each text that has moved.

use jarvis_model::Digest;
use jarvis_model::marked::Block;
use jarvis_model::text::{clip, one_line};

use crate::slug;
use crate::source::Route;

pub const LEAD: &str = "Read each of these when your work touches its subject:";

/// Returns the lines of the whole block, for a file whose own text is `staying`.
pub fn block(entries: &[String], staying: &str) -> Vec<String> {
    let lead = entries.first().map(|_| LEAD.into());
    let inner = lead.into_iter().chain(entries.iter().cloned()).chain([seal(staying)]);
    [Block::Index.begin().into()].into_iter().chain(inner).chain([Block::Index.end().into()]).collect()
}

/// Returns the line by which a later run knows that this text has been decided on, and leaves it alone.
pub fn seal(staying: &str) -> String {
    format!("<!-- {} -->", Digest::of([one_line(staying)]).short())
}

/// Returns the line for the file `name`, with its title unless the name says as much.
pub fn line(title: &str, route: &Route, name: &str) -> String {
    let paths = if route.paths.is_empty() {
        String::new()
    } else {
        format!(" [for `{}`]", clip(&route.paths.join("`, `"), 120))
    };
    if paths.is_empty() && slug(title, 200) == slug(stem(name), 200) {
        return format!("- `{name}`");
    }
    // An `@` in a title would be an import.
    format!("- {}{paths}: `{name}`", title.replace('@', "\\@"))
}

/// Returns the title and the file of each line of an index.
pub fn entries(index: &str) -> impl Iterator<Item = (&str, &str)> {
    index.lines().filter_map(|line| {
        let entry = line.trim_end().strip_prefix("- ")?.strip_suffix('`')?;
        match entry.rsplit_once(": `") {
            Some((label, name)) => Some((label.split(" [for `").next().unwrap_or(label), name)),
            None => entry.strip_prefix('`').map(|name| (stem(name), name)),
        }
    })
}

/// A document in a folder of code is about that folder. Any other is a topic.
pub fn route_of_document(name: &str) -> Route {
    let (folder, stem) = (name.rsplit_once('/').map_or("", |(folder, _)| folder), stem(name));
    let is_code = !folder.is_empty()
        && !folder.starts_with(['.', '~', '/'])
        && !folder.split('/').any(|part| part.starts_with("doc"));
    let title =
        if is_code { format!("{} {stem}", folder.rsplit('/').next().unwrap_or(folder)) } else { stem.into() };
    Route {
        paths: if is_code { Route::folder(folder).paths } else { Vec::new() },
        ..Route::topic(&title.to_lowercase().replace(['_', '-'], " "))
    }
}

fn stem(name: &str) -> &str {
    let file = name.rsplit('/').next().unwrap_or(name);
    file.split('.').next().filter(|stem| !stem.is_empty()).unwrap_or(file)
}
