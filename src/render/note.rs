use jarvis_app::commands::{NoteOutcome, NotesView};
use jarvis_model::text::{clip, one_line};

use super::Render;
use crate::page::{Page, Tone};

impl Render for NotesView {
    fn render(&self, page: &mut Page) {
        let (key, scope) = (self.notes.first().map_or("", |note| &note.key), &self.scope);
        let gist = |text: &str| clip(&one_line(text), 200).into_owned();
        match (self.outcome, &self.superseded) {
            (NoteOutcome::Listed, _) => list(self, page),
            (NoteOutcome::History, _) => history(self, page),
            (NoteOutcome::Written, None) => page.line(format!("Remembered {key} in {scope}.")),
            (NoteOutcome::Written, Some(old)) => {
                page.line(format!("Replaced {key} in {scope}, which said: {}", gist(old)))
            }
            (NoteOutcome::Unchanged, _) => page.line(format!("{key} in {scope} says that already.")),
            (NoteOutcome::Forgotten, _) => page.line(format!("Forgot {key} in {scope}.")),
        }
        if let Some(wider) = &self.wider {
            let owner = if wider.shared { "the repository" } else { &wider.scope };
            let effect = if self.outcome == NoteOutcome::Forgotten {
                "holds here again"
            } else {
                "no longer holds here"
            };
            page.notes(&[format!("The note of {owner} with that key {effect}: {}", gist(&wider.text))]);
        }
        if !self.related.is_empty() {
            page.notes(&["If it outdates one of these, use `jarvis forget KEY`:".into()]);
            self.related.iter().for_each(|note| {
                page.indented(&format!("{} ({}): {}", note.key, note.scope, gist(&note.text)))
            });
        }
        page.saved(&self.saved);
        page.warn_of(&self.problems);
    }
}

fn list(view: &NotesView, page: &mut Page) {
    if view.notes.is_empty() {
        page.line(format!("No note holds in {}. `jarvis remember KEY TEXT` keeps one.", view.scope));
    }
    for note in &view.notes {
        let facts: Vec<_> = [Some(&note.scope), note.date.as_ref(), note.source.as_ref()]
            .into_iter()
            .flatten()
            .cloned()
            .collect();
        page.labelled(Tone::Strong, &note.key, &format!("({})", facts.join(", ")));
        page.indented(&note.text);
    }
}

fn history(view: &NotesView, page: &mut Page) {
    let committed = view.history.first().and_then(|version| version.text.as_ref());
    if let Some(note) = view.notes.first().filter(|note| Some(&note.text) != committed) {
        page.labelled(Tone::Strong, "now", "(in no commit of the base)");
        page.indented(&note.text);
    }
    for version in &view.history {
        let time = version.time.parse().map_or(version.time.clone(), super::local_time);
        let source = version.source.iter().fold(String::new(), |_, source| format!(", {source}"));
        page.labelled(Tone::Strong, &time, &format!("({}{source})", &version.commit[..8]));
        page.indented(version.text.as_deref().unwrap_or("(forgotten)"));
    }
}
