//! A generated base of any size, for benchmarks and for tests of size.

use std::fmt::Write;

use crate::Home;

/// The project with exactly [`GENERAL_RULES`] general rules, and its folder.
pub const BUSY_PROJECT: (&str, &str) = ("p1", "work/p0/packages/p1");
pub const GENERAL_RULES: usize = 20;
const RULES_PER_PROJECT: usize = 10;
const PROJECTS_PER_REPOSITORY: usize = 20;
const WORDS: [&str; 23] = [
    "handlers",
    "migrations",
    "fixtures",
    "requests",
    "caches",
    "queues",
    "schemas",
    "loggers",
    "timeouts",
    "retries",
    "sessions",
    "tokens",
    "indexes",
    "workers",
    "reports",
    "exports",
    "imports",
    "prices",
    "locales",
    "widgets",
    "routes",
    "models",
    "events",
];

/// Fills a home with a base of `projects` projects and ten times as many rules, in monorepos of 20 packages.
///
/// Half of the rules are routed by path, and each package overrides one rule of its repository.
pub fn generate(home: &Home, projects: usize) {
    home.jarvis("", "init --yes").succeeded();
    let mut checkouts = String::from("[checkouts]\n");
    let mut serial = 0;
    for number in 0..projects {
        let top = number - number % PROJECTS_PER_REPOSITORY;
        let mut card = format!("id = \"p{number}\"\ntitle = \"Project {number}\"\nkind = \"project\"\n");
        let path = if number == top { String::new() } else { format!("packages/p{number}") };
        home.write(&format!("work/p{top}/{path}/src/main.rs"), "fn main() {}\n");
        if number == top {
            home.git(&format!("work/p{top}"), "init --quiet");
            writeln!(checkouts, "p{top} = [{:?}]", home.path(&format!("work/p{top}"))).unwrap();
        } else {
            writeln!(card, "parent_id = \"p{top}\"").unwrap();
        }
        writeln!(
            card,
            "sources = [{{ repo = \"p{top}\", path = \"{path}\", remote = \"example.com/acme/p{top}\" }}]"
        )
        .unwrap();
        home.write(&format!(".jarvis/projects/p{number}/scope.toml"), card);

        let mut rules = |count: usize, first: usize| -> String {
            serial += count;
            (0..count).map(|at| rule(&format!("P{number}-{:03}", first + at), serial - at)).collect()
        };
        // The busy project's chain has 20 general rules: its own 16, and 4 of its parent's 5.
        let (general, routed) = match number {
            1 => (16, 4),
            2 => (0, 0),
            _ => (RULES_PER_PROJECT / 2, RULES_PER_PROJECT / 2),
        };
        let overrides =
            if number == top || general == 0 { String::new() } else { format!("- Overrides: P{top}-001\n") };
        home.write(&format!(".jarvis/projects/p{number}/rules/general.md"), rules(general, 1) + &overrides);
        let matter = "---\npaths: [\"src/**/*.rs\"]\n---\n";
        home.write(
            &format!(".jarvis/projects/p{number}/rules/source.md"),
            format!("{matter}{}", rules(routed, 100)),
        );
    }
    home.write(".jarvis/config/local.toml", checkouts);
    home.write(".jarvis/core/policy.toml", "private = [\"~/private\"]\n");
    home.commit_all(".jarvis");
}

fn rule(id: &str, serial: usize) -> String {
    let word = |place: u32| WORDS[serial / WORDS.len().pow(place) % WORDS.len()];
    let (subject, layer, store, owner) = (word(0), word(1), word(2), word(3));
    format!(
        "\n### {id}: Keep {subject} behind the {layer} layer\n\
         - Scope: all code that works with {subject}.\n\
         - Invariant: {subject} reach the stored {store} only through the {layer} layer, which the {owner} team owns, so \
         that a change of format is made in one place and reviewed once.\n\
         - Safe path: add the missing operation to the {layer} layer, and call that.\n\
         - Prohibited: reading or writing {store} directly from {subject}, even in a test.\n\
         - Evidence: no import of the {store} module appears outside the {layer} layer.\n"
    )
}
