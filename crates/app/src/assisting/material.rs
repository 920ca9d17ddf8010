//! Gathering what the prompt for one request may hold.

use jarvis_assistant::prompt::{Exchange, Material, Offering, TooLong};
use jarvis_assistant::{Lane, Reading, Turn};
use jarvis_knowledge::Library;
use jarvis_memory::search::{Corpus, Kind, Query};
use jarvis_model::text::clip;
use jarvis_model::without_secrets;
use jiff::tz::TimeZone;

use super::offers::{OFFERS, Offer};
use crate::rulebook::policy_at;
use crate::{App, AppError};

const MAX_HITS: usize = 8;
const MAX_QUERY_BYTES: usize = 300;

pub(crate) fn first_prompt(
    app: &App,
    utterance: &str,
    earlier: &[Turn],
    budget: usize,
) -> Result<Exchange, AppError> {
    let (settings, lane) = (app.settings_or_usual()?.0, Reading::of(utterance).lane);
    let offering = |offer: &Offer| Offering {
        tool: offer.tool(),
        cues: offer.cues,
        weight: match (offer.manifest.name, lane) {
            ("mission new", Lane::Mission) => 100,
            // People name a file by what it is, as in "print the invoice".
            ("disk find" | "disk read", _) => 1,
            _ => 0,
        },
    };
    let now = app.now().to_zoned_datetime(TimeZone::system()).strftime("%A, %Y-%m-%d %H:%M").to_string();
    let facts = [
        settings.name.map(|name| format!("The user is called {name}.")),
        app.is_aloud.then(|| {
            "The request was spoken, and your answer will be: two short sentences at most, no lists.".into()
        }),
        settings.answer_style.map(|style| format!("Answer so: {style}")),
        Some(format!("The working folder is {}, and it is {now}.", app.short(&app.world.folder))),
    ];
    let material = Material {
        utterance: utterance.into(),
        lane,
        facts: facts.into_iter().flatten().collect(),
        knowledge: knowledge(app, utterance),
        earlier,
        offerings: OFFERS.iter().map(offering).collect(),
    };
    Exchange::begin(material, budget).map_err(|size| over_budget(&size, budget))
}

pub(super) fn over_budget(size: &TooLong, budget: usize) -> AppError {
    AppError::failed(
        format!("this request takes about {} tokens, and a prompt may have {budget}", size.tokens),
        "ask for less at once, or raise prompt_tokens in [provider]",
    )
}

/// Returns the rules and notes that hold here and share words with the utterance.
fn knowledge(app: &App, utterance: &str) -> Vec<String> {
    let scopes = app.load_scopes();
    let (library, here) = (Library::new(&scopes), scopes.locate(&app.world.folder));
    let (policy, query) = (policy_at(app, &library, &here), Query::new(&clip(utterance, MAX_QUERY_BYTES)));
    let found =
        Corpus::gather(&library, &here, &[]).search(&query, MAX_HITS * 4, |file| !policy.is_private(file));
    let hits = found
        .hits
        .into_iter()
        .filter(|hit| hit.applies && !hit.untrusted && matches!(hit.kind, Kind::Rule | Kind::Note));
    hits.take(MAX_HITS)
        .map(|hit| without_secrets(&format!("{}: {}", hit.name.unwrap_or(hit.scope), hit.excerpt)))
        .collect()
}
