//! The examples of the README and the manual, run as they are written, and the links between the pages.

use std::path::{Path, PathBuf};

use testkit::Home;

use crate::fixtures::home;

/// What a page takes for granted: its name, and a line that brings it about.
const GIVEN: [(&str, &str); 8] = [
    (
        "README",
        "cat ../page.md > page.md; jarvis experiment new A --scenario 'sh run.sh' --correctness 'cat README.md' --metric cost",
    ),
    ("base", "git init --quiet ~/health; git init --quiet --bare URL"),
    ("experiments", "git branch simd-scan half; git branch arena-nodes half"),
    ("export", "jarvis project add packages/web --id web --parent shop"),
    ("probes", "jarvis probe stop"),
    ("queue", "echo '[machines.local]\ntags = [\"bench\"]' >> ~/.jarvis/config/jarvis.toml"),
    (
        "rules",
        "jarvis project add packages/web --id web --parent shop; jarvis rule add NET-001 --invariant 'use the client.'",
    ),
    (
        "skills",
        "git init --quiet ~/Downloads; cd ..; git init --quiet; git add pdf-tools; git archive -o Downloads/pdf-tools.zip $(git write-tree)",
    ),
];
/// Examples that need what a test's home lacks: how one starts, and what it then says.
const REFUSED: [(&str, &str); 16] = [
    ("jarvis approve A12", "is not waiting"),
    ("jarvis reject A12", "is not waiting"),
    ("jarvis ask", "this needs a model"),
    ("jarvis mission run", "waiting for your approval"),
    ("jarvis experiment run E1 simd-scan", "cargo: "),
    ("jarvis experiment run E1 --wave W3", "there is no wave W3"),
    ("jarvis experiment run E1 --wave W1", "W1"),
    ("jarvis queue run --on bench", "no machine or tag `bench`"),
    ("jarvis queue run -- cargo", "cargo: "),
    ("jarvis queue wait", "make: "),
    ("jarvis queue", "Q2"),
    ("jarvis sandbox -- npm", "cannot start `npm`"),
    ("jarvis serve --", "`jarvis serve`"),
    ("jarvis inbox remove old-chats", "holds no `old-chats`"),
    ("jarvis task new \"TEXT\" --agent codex", "`codex` is not on the PATH"),
    ("jarvis listen --file", "question.wav"),
];
/// What every example of voice says where there is no sound.
const SILENCE: &str = "unavailable: ";
/// These never end or take a minute, and have tests of their own.
const ELSEWHERE: [&str; 2] = ["jarvis serve", "jarvis probe"];

fn pages() -> Vec<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let manual = jarvis_sys::fs::children(&root.join("docs")).into_iter();
    manual
        .filter(|file| file.extension().is_some_and(|it| it == "md"))
        .chain([root.join("README.md")])
        .collect()
}

fn blocks(page: &Path, language: &str) -> Vec<String> {
    let text = std::fs::read_to_string(page).unwrap();
    let fenced = text.split("```").skip(1).step_by(2);
    fenced
        .filter_map(|block| Some(block.strip_prefix(language)?.strip_prefix('\n')?.replace("\\\n", "")))
        .collect()
}

fn shop() -> Home {
    let home = home();
    home.set_up_shop();
    home
}

#[test]
fn each_command_in_the_manual_runs() {
    let faults = jarvis_sys::parallel::map(&pages(), |page| {
        let (name, blocks) = (page.file_stem().unwrap(), blocks(page, "sh"));
        let examples = blocks
            .iter()
            .flat_map(|block| block.lines())
            .map(|line| line.split("  #").next().unwrap().trim());
        let examples = Vec::from_iter(examples.filter(|line| {
            line.contains("jarvis ") && !line.starts_with("test ") && !ELSEWHERE.contains(line)
        }));
        let Some(home) = (!examples.is_empty()).then(shop) else { return Vec::new() };
        GIVEN.iter().filter(|(own, _)| *own == name).for_each(|(_, line)| drop(home.typed(line).succeeded()));
        let fault = |line: &&str| {
            let ran = home.typed(line);
            let said = ran.stdout + &ran.stderr;
            let is_expected = |(start, words): &(&str, &str)| line.starts_with(start) && said.contains(words);
            (ran.code != Some(0) && !said.contains(SILENCE) && !REFUSED.iter().any(is_expected))
                .then(|| format!("{name:?}: {line}\n{said}"))
        };
        examples.iter().filter_map(fault).collect()
    });
    assert!(faults.iter().all(Vec::is_empty), "{}", faults.concat().join("\n"));
}

#[test]
fn each_file_in_the_manual_is_read_without_complaint() {
    // A mark by which an example is known, where it is put, and what then reads it.
    let kinds = [
        ("answer_style", "answers.toml", "jarvis init --answers ../answers.toml"),
        ("[[task]]", "wave.toml", "jarvis wave new --file ../wave.toml"),
        ("[models.", ".jarvis/config/prices.toml", "jarvis cost"),
        ("[[commands]]", ".jarvis/core/policy.toml", "jarvis lint"),
        ("[sandbox]", ".jarvis/core/policy.toml", "jarvis lint"),
        ("parent_id", ".jarvis/projects/web/scope.toml", "jarvis project show web"),
        ("[tasks]", ".jarvis/projects/shop/scope.toml", "jarvis lint"),
        ("[forge]", ".jarvis/projects/shop/scope.toml", "jarvis lint"),
        ("deny_commands", ".jarvis/core/roles/checker.md", "jarvis lint"),
        ("steps:", ".jarvis/core/skills/render-film/SKILL.md", "jarvis skill show render-film"),
        ("Invariant", ".jarvis/projects/shop/rules/web.md", "jarvis lint"),
        ("", ".jarvis/config/jarvis.toml", "jarvis lint"),
    ];
    let home = shop();
    for id in ["frontend", "design"] {
        home.typed(&format!("jarvis project add --group --id {id}")).succeeded();
    }
    home.write(".jarvis/projects/design/rules/tokens.md", "Use the tokens.\n");
    home.write("shop/web/page.tsx", "");
    home.commit_all("shop");
    std::fs::copy(home.tools().join("claude"), home.tools().join("codex")).unwrap();
    let mut faults = Vec::new();
    for example in pages().iter().flat_map(|page| [blocks(page, "toml"), blocks(page, "markdown")].concat()) {
        let (_, file, line) = kinds.iter().find(|(mark, ..)| example.contains(mark)).unwrap();
        let old = std::fs::read_to_string(home.path(file)).ok().filter(|_| file.starts_with(".jarvis"));
        let start = if file.ends_with("shop/scope.toml") {
            old.as_deref().unwrap()
        } else if file.ends_with("jarvis.toml") {
            "format = 1\n"
        } else {
            ""
        };
        home.write(file, format!("{start}{example}"));
        let ran = home.typed(line);
        let said = ran.stdout + &ran.stderr;
        faults.extend((ran.code != Some(0) || said.contains("warning:")).then(|| format!("{example}{said}")));
        old.map_or_else(
            || {
                std::fs::remove_file(home.path(file)).unwrap();
                jarvis_sys::fs::remove_empty_folders(home.path(file).parent().unwrap(), &home.path(""));
            },
            |old| home.write(file, old),
        );
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn each_link_in_the_manual_leads_somewhere() {
    let anchor = |heading: &str| {
        heading
            .trim_start_matches('#')
            .trim()
            .to_lowercase()
            .replace(|sign: char| !sign.is_alphanumeric() && !" -_".contains(sign), "")
            .replace(' ', "-")
    };
    let mut dead = Vec::new();
    for page in pages() {
        let text = std::fs::read_to_string(&page).unwrap();
        for link in text
            .split("](")
            .skip(1)
            .filter_map(|rest| Some(rest.split_once(')')?.0))
            .filter(|link| !link.contains("://"))
        {
            let (file, part) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_part = || {
                std::fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == part)
            };
            dead.extend(
                (!target.exists() || !part.is_empty() && !has_part())
                    .then(|| format!("{}: {link}", page.display())),
            );
        }
    }
    assert_eq!(dead, [""; 0]);
}
