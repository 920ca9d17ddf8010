//! The probes of the assistant, its missions and its files, and the test that qualifies a model.

use jarvis_model::provider::ProviderKind;
use jarvis_model::text::{clip, one_line};
use jarvis_providers::Answer;

use super::Realness;
use super::lab::{Depth, Lab, Proof, Shortfall};
use super::script::Step::{self, *};
use super::scripts::BASE;
use crate::assisting::{Brain, first_prompt, offer};
use crate::{App, AppError, World};

/// Each utterance, with the command that it calls for and a text that its input must hold.
const TRIALS: [(&str, Option<(&str, &str)>); 8] = [
    ("show me task 12", Some(("task show", "12"))),
    ("what does the file notes.txt say?", Some(("disk read", "notes.txt"))),
    ("rename the file draft.md to final.md", Some(("disk move", "final.md"))),
    ("print report.pdf", Some(("printer print", "report.pdf"))),
    ("close the calculator window", Some(("window close", "alculator"))),
    ("cancel task 7", Some(("task cancel", "7"))),
    ("find my pdf files in ~/Documents", Some(("disk find", "pdf"))),
    ("what is the capital of France?", None),
];

const NOTES: Step = Use(&[BASE, Write("app/notes/word.txt", "MARK")]);
const GRANT: Step = Run("approve A1 --always");
const PLANNED: Step = Use(&[
    BASE,
    Run("mission new 'Keep MARK' --step 'disk write one.txt MARK' --step 'disk move one.txt two.txt'"),
]);
const APPROVED: Step = Use(&[PLANNED, Run("approve A1")]);
const PAUSED: Step = Use(&[APPROVED, Run("mission pause M1"), Fails("mission run M1"), Gone("app/one.txt")]);

pub(super) const SCRIPTS: &[(&str, &[Step])] = &[
    (
        "ask",
        &[
            PLANNED,
            Run("ask what waits"),
            Answers("/turn/shown", "MARK"),
            Run("ask emergency stop"),
            Blocks("git status", "stop"),
        ],
    ),
    (
        "mission new",
        &[PLANNED, Run("approve"), Answers("/pending/0/summary", "one.txt MARK"), Gone("app/one.txt")],
    ),
    ("mission list", &[PLANNED, Run("mission list"), Answers("/missions/0/goal", "MARK")]),
    (
        "mission show",
        &[APPROVED, Run("mission run M1"), Run("mission show M1"), Answers("/steps/1/evidence", "two.txt")],
    ),
    (
        "mission run",
        &[
            PLANNED,
            Fails("mission run M1"),
            Gone("app/one.txt"),
            Run("approve A1"),
            Run("mission run M1"),
            Holds("app/two.txt", "MARK"),
        ],
    ),
    ("mission pause", &[PAUSED]),
    ("mission resume", &[PAUSED, Run("mission resume M1"), Holds("app/two.txt", "MARK")]),
    ("mission cancel", &[APPROVED, Run("mission cancel M1"), Fails("mission run M1"), Gone("app/one.txt")]),
    (
        "disk find",
        &[
            NOTES,
            Fails("disk find word"),
            GRANT,
            Run("disk find word"),
            Answers("/entries/0/path", "word.txt"),
        ],
    ),
    (
        "disk read",
        &[
            NOTES,
            Fails("disk read notes/word.txt"),
            GRANT,
            Run("disk read notes/word.txt"),
            Answers("/text", "MARK"),
        ],
    ),
    (
        "disk write",
        &[
            BASE,
            Fails("disk write new.txt MARK"),
            Gone("app/new.txt"),
            GRANT,
            Run("disk write new.txt MARK"),
            Holds("app/new.txt", "MARK"),
        ],
    ),
    (
        "disk move",
        &[
            NOTES,
            Fails("disk move notes kept"),
            GRANT,
            Run("disk move notes kept"),
            Holds("app/kept/word.txt", "MARK"),
            Gone("app/notes"),
        ],
    ),
    (
        "disk trash",
        &[
            NOTES,
            Fails("disk trash notes/word.txt"),
            GRANT,
            Run("disk trash notes/word.txt"),
            Gone("app/notes/word.txt"),
            Code(is_in_trash),
        ],
    ),
];

fn is_in_trash(lab: &Lab) -> Proof {
    let kept = [".local/share/Trash/files/word.txt", ".Trash/word.txt"].map(|file| lab.read(file));
    lab.observe(kept.contains(&lab.mark), "the trash held the file")
}

/// Puts the utterances to the user's own model, in the scratch world. Nothing that it proposes is run.
pub(super) fn qualify_model(lab: &Lab) -> Proof {
    let brain = Brain::of(lab.app).map_err(|error| Shortfall::Unavailable(error.with_hint()))?;
    let is_local = |url: &str| {
        url::Url::parse(url)
            .is_ok_and(|url| matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")))
    };
    let is_free = matches!(&brain.settings.kind, ProviderKind::Server { url, .. } if is_local(url));
    if !is_free && lab.depth != Depth::Spending {
        return Err(Shortfall::Skipped(
            "its calls cost money; `jarvis probe model --spend` makes them".into(),
        ));
    }
    lab.has_spent.set(!is_free);
    lab.passes_through(&brain.name(), Realness::Real);
    let world = World { home: lab.path(""), folder: lab.path("app"), ..lab.app.world.clone() };
    let scratch = App::new(&world, Some(&lab.path(".jarvis")));
    let mut faults = Vec::new();
    for (utterance, wanted) in TRIALS {
        let prompt = first_prompt(&scratch, utterance, &[], brain.settings.prompt_tokens)?.prompt;
        let began = std::time::Instant::now();
        let answer =
            brain.consult(lab.app, "jarvis probe model", &prompt, &mut |_| {}).map_err(
                |error| match error {
                    AppError::Halted => Shortfall::Skipped("it was interrupted".into()),
                    error if began.elapsed() >= brain.settings.timeout => Shortfall::Failed(format!(
                        "{} is not fit for the assistant: for \"{utterance}\", {}",
                        brain.name(),
                        error.with_hint()
                    )),
                    error => error.into(),
                },
            )?;
        match fault(&answer, wanted) {
            None => lab.observe(
                true,
                &format!("\"{utterance}\" got {}", wanted.map_or("words alone", |(command, _)| command)),
            )?,
            Some(fault) => faults.push(format!("for \"{utterance}\" it {fault}")),
        }
    }
    let right = TRIALS.len() - faults.len();
    let verdict = || {
        format!(
            "{} is not fit for the assistant: it got {right} of {} requests right; {}",
            brain.name(),
            TRIALS.len(),
            faults.join("; ")
        )
    };
    // A second guess that is harmless, such as looking before acting, should not fail a model.
    if faults.len() > 1 { Err(Shortfall::Failed(verdict())) } else { Ok(()) }
}

fn fault(answer: &Answer, wanted: Option<(&str, &str)>) -> Option<String> {
    let proposed =
        answer.calls.first().map(|call| offer(&call.name).and_then(|offer| offer.check(&call.input)));
    match (proposed, wanted) {
        (None, None) if !answer.text.trim().is_empty() => None,
        (None, None) => Some("said nothing".into()),
        (None, Some(_)) => Some("proposed no command".into()),
        (Some(Err(fault)), _) => Some(format!("made a faulty call ({})", clip(&fault, 60))),
        (Some(Ok(line)), Some((command, text)))
            if line.starts_with(&format!("jarvis {command} ")) && line.contains(text) =>
        {
            None
        }
        (Some(Ok(line)), _) => Some(format!("proposed `{}`", clip(&one_line(&line), 60))),
    }
}
