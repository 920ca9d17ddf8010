//! Keeping agents from the commands that only a person may run.

use jarvis_model::{Audience, Manifest, Objection, Run, Verdict};

pub(crate) fn judge(commands: &[Manifest], runs: &[Run]) -> Verdict {
    let reserved = |run: &Run| {
        let command = commands.iter().find(|command| is_run_of(command, run))?;
        let is_given =
            |option: &&&str| run.arguments.iter().any(|word| word.split('=').next() == Some(option));
        match command.audience {
            Audience::PersonOnly => Some(command.name.to_owned()),
            Audience::Agents => command
                .person_only_options
                .iter()
                .find(is_given)
                .map(|option| format!("{} {option}", command.name)),
        }
    };
    runs.iter().find_map(reserved).map_or(Verdict::NoOpinion, |name| {
        Verdict::Deny(Objection {
            rule: "person-only".into(),
            reason: format!("only a person may run `jarvis {name}`"),
            safe_path: "ask the user to run it in their own terminal".into(),
        })
    })
}

fn is_run_of(command: &Manifest, run: &Run) -> bool {
    let mut words = run.jarvis_words();
    let asks_for_help = run.arguments.last().is_some_and(|last| last == "--help" || last == "-h");
    !asks_for_help && command.name.split(' ').all(|expected| words.next() == Some(expected))
}
