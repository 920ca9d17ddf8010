//! Whatever the files hold, no text is lost and a second run has nothing to do.
#![allow(clippy::unwrap_used, reason = "a fixture that cannot be set up fails its test")]

use std::collections::BTreeMap;
use std::path::Path;

use jarvis_agents::Machine;
use jarvis_import::{Plan, Request};
use jarvis_sys::fs::replace_derived;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const FILES: [&str; 7] = [
    "CLAUDE.md",
    "AGENTS.md",
    "GEMINI.md",
    "web/AGENTS.md",
    ".claude/rules/a.md",
    ".github/copilot-instructions.md",
    "docs/guide.md",
];

/// Returns a piece of Markdown. Those with one number are the same, and each says `[number]`.
fn piece(number: usize) -> String {
    match number % 12 {
        0 => format!("\n# Title [{number}]\n\n"),
        1 | 2 => format!("\n## Section [{number}]\n\n"),
        3 => format!("\n### Rules for `web/` [{number}]\n\n"),
        4 => format!("- Never do the thing that is called [{number}].\n"),
        5 => format!("- Short [{number}]\n"),
        6 | 7 => format!("\n{}[{number}]\n\n", "Some material that one looks up. ".repeat(number)),
        8 => format!("\n```\n# not a heading [{number}]\n```\n\n"),
        9 => format!("\n| a | b |\n|---|---|\n| [{number}] | é |\n\n"),
        10 => format!("\nSee @docs/guide.md, about [{number}].\n\n"),
        _ => format!("\n@AGENTS.md\n\nAlso [{number}].\n\n"),
    }
}

fn run(home: &Path, slim: bool) -> Plan {
    let machine = Machine { home: home.into(), variables: BTreeMap::new() };
    let request = Request {
        machine: &machine,
        root: Some(&home.join("shop")),
        scope: &home.join("scope"),
        slim: slim.then_some(&[]),
        is_private: &|_| false,
    };
    let plan = request.plan().unwrap();
    for (file, text) in &plan.edits {
        text.as_ref().map_or_else(|| std::fs::remove_file(file), |text| replace_derived(file, text)).unwrap();
    }
    plan
}

fn all_text(folder: &Path) -> String {
    let entries = ignore::WalkBuilder::new(folder).standard_filters(false).build().flatten();
    entries.filter_map(|entry| std::fs::read_to_string(entry.path()).ok()).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 150, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_text_is_lost_and_a_second_run_changes_nothing(
        contents in prop::collection::vec(prop::option::of(prop::collection::vec(0..72_usize, 0..40)), FILES.len()),
        slim: bool,
        crlf: bool,
    ) {
        let folder = tempfile::tempdir().unwrap();
        let home = jarvis_sys::path::real(folder.path());
        std::fs::create_dir_all(home.join("shop/web")).unwrap();
        let files: Vec<_> = FILES.iter().zip(&contents).filter_map(|(name, numbers)| Some((home.join("shop").join(name), numbers.as_ref()?))).collect();
        for (file, numbers) in &files {
            let text: String = numbers.iter().copied().map(piece).collect();
            replace_derived(file, if crlf { text.replace('\n', "\r\n") } else { text }).unwrap();
        }

        let plan = run(&home, slim);
        prop_assert_eq!(&plan.problems, &[]);
        let (in_repository, in_jarvis) = (all_text(&home.join("shop")), all_text(&home.join("scope")) + &all_text(&home.join("shop/.jarvis")));
        for (file, numbers) in &files {
            let account = plan.files.iter().find(|account| account.file == *file);
            prop_assert!(account.is_some() || file.ends_with("guide.md"));
            let Some(account) = account else { continue };
            prop_assert_eq!(account.lines, account.imported + account.moved + account.duplicate + account.front_matter + account.generated + account.blank);
            for mark in numbers.iter().map(|number| format!("[{number}]")) {
                prop_assert!(in_jarvis.contains(&mark) && in_repository.contains(&mark), "{} of {}", mark, file.display());
            }
        }
        prop_assert_eq!(run(&home, slim).edits, BTreeMap::new());
        prop_assert_eq!(run(&home, false).edits, BTreeMap::new());
    }
}
