use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

const CLEAN: &str = "\
---
paths: [\"web/**\", \"*.{ts,tsx}\"]
---
Keep components small.

### WEB-FETCH-001: Fetch through the API client
- Scope: components under web/
- Invariant: components reach the server only through `api/client.ts`.
- Safe path: add the missing call to the client.
- Prohibited: calling `fetch` in a component.
- Evidence: the check below passes.
- Check: `npm run lint:imports`
- Overrides: NET-001
";

fn parse(text: &str) -> Document {
    Document::parse(Path::new("rules.md"), text)
}

/// All that routing and delivery take from a document.
fn meaning(text: &str) -> String {
    let document = parse(text);
    let rules: Vec<_> = document.rules.iter().map(|rule| (rule.text(), &rule.check)).collect();
    format!("{:?}", (document.paths(), document.topics(), &document.guidance, rules, &document.problems))
}

fn codes(text: &str) -> Vec<(String, usize)> {
    parse(text).problems.into_iter().map(|problem| (problem.code, problem.line)).collect()
}

#[test]
fn a_clean_file_reads_back_as_written() {
    let document = parse(CLEAN);
    assert_eq!(document.paths(), ["web/**", "*.{ts,tsx}"]);
    assert_eq!(document.guidance, "Keep components small.");
    assert_eq!(document.problems, []);
    let [rule] = document.rules.as_slice() else { panic!("expected one rule") };
    assert_eq!(rule.text() + "\n", CLEAN[CLEAN.find("###").unwrap()..]);
    assert_eq!((rule.line, rule.check.as_deref()), (6, Some("npm run lint:imports")));
}

#[test]
fn a_file_as_people_save_it_means_the_same() {
    let paths = "paths: [\"web/**\", \"*.{ts,tsx}\"]";
    let replacements = [
        ("\n", "\r\n"),
        ("\n", "\r"),
        ("\n", "  \n"),
        ("\n", "\n\n"),
        ("---\npaths", "\u{feff}---\npaths"),
        ("---\npaths", "\n\n---\n# a comment\npaths"),
        (paths, "Paths: web/**,*.{ts,tsx}"),
        (paths, "paths: \"web/**, *.{ts,tsx}\""),
        (paths, "paths: [web/**, *.{ts,tsx}] # the front end"),
        (paths, "paths:\n- web/**\n- *.{ts,tsx}"),
        (paths, "paths:\n\t- 'web/**'\n\t- \"*.{ts,tsx}\""),
        (paths, "paths: [\n  “web/**”,\n  “*.{ts,tsx}”,\n]"),
        (paths, "description: rules: for the web\nglobs:web/**, *.{ts,tsx}"),
        ("001: ", "001 - "),
        ("001: ", "001 — "),
        ("001: ", "001–"),
        ("001: ", "001-"),
        ("001: ", "001 : "),
        ("001: ", "001："),
        ("### WEB-FETCH-001", "## **WEB-FETCH-001**"),
        ("### WEB-FETCH-001", "###web-fetch-001"),
        ("API client\n", "API client ###\n"),
        ("- Prohibited", "- Forbidden"),
        ("- Safe path:", "- **Safe path:**"),
        ("- Safe path:", "- **Safe Path**:"),
        ("- Safe path:", "- __SAFE-PATH:__"),
        ("\n- ", "\n* "),
        ("\n- ", "\n  - "),
        ("\n- ", "\n"),
        ("Overrides: NET-001", "Overrides: `net-001` (at 0123456789ab), since it is out of date"),
        ("Keep", "<!--\n### OLD-001: Gone\n-->\nKeep"),
        ("small.\n", "small.\n\n## Fetching\n"),
    ];
    for (from, to) in replacements {
        assert!(CLEAN.contains(from));
        assert_eq!(meaning(&CLEAN.replace(from, to)), meaning(CLEAN), "{from:?} as {to:?}");
    }
}

#[test]
fn only_a_heading_with_an_id_starts_a_rule() {
    let ids = |text| parse(text).rules.into_iter().map(|rule| rule.id).collect::<Vec<_>>();
    assert_eq!(
        ids("## SEC-01: A\ntext\n### no-fetch: B\n- Invariant: x\n## R2 - C\n- Scope: x"),
        ["SEC-01", "NO-FETCH", "R2"]
    );
    for prose in [
        "## UTF-8: why\ntext",
        "## Step-1: go\ntext",
        "## Front-end notes\n- Owner: us",
        "```\n### A-001: x\n```",
    ] {
        assert_eq!((ids(prose), parse(prose).guidance.as_str()), (vec![], prose));
    }
}

#[test]
fn a_rule_keeps_its_example_and_ends_at_a_divider() {
    let document = parse(
        "### A-001: T\n- Invariant: one\n  two\n\n#### Example\n```\n- Scope: no\n```\n\n---\nLoose text.\n",
    );
    assert_eq!(
        document.rules[0].text(),
        "### A-001: T\n- Invariant: one\n  two\n\n#### Example\n```\n- Scope: no\n```"
    );
    assert_eq!(document.guidance, "Loose text.");
}

#[test]
fn a_check_is_its_code_or_else_its_text() {
    let check = |field: &str| parse(&format!("### A-001: T\n- Check: {field}\n")).rules.remove(0).check;
    for (field, command) in [
        ("make test", Some("make test")),
        ("run `make test` first", Some("make test")),
        ("`` echo `date` ``", Some("echo `date`")),
        ("`a` and `b`", Some("(a) && (b)")),
        ("`a`\n- Check: `b`", Some("(a) && (b)")),
        ("\n  ```sh\n  a\n\n  b\n  ```", Some("a\n\nb")),
        ("\n\n```sh\na\n```", Some("a")),
        ("none", None),
        ("`make` in `web/`", None),
    ] {
        assert_eq!(check(field).as_deref(), command, "{field}");
    }
}

#[test]
fn a_file_whose_routes_are_unclear_is_reported_and_holds_nothing() {
    for (matter, line) in [
        ("---\npaths: [web/**]\n", 1),
        ("---\npaths: [\"web/**\"\n---\n", 2),
        ("---\ntopics: a\npaths: [\"web]\n---\n", 3),
        ("---\npaths: [\"[a\"]\n---\n", 2),
        ("---\npaths = [\"a\"]\n---\n", 2),
        ("---\npaths: {a,b}{a,b}{a,b}{a,b}{a,b}{a,b}{a,b}{a,b}{a,b}\n---\n", 2),
    ] {
        let text = format!("{matter}### A-001: T\n");
        assert_eq!(codes(&text), [("front-matter".into(), line)], "{matter}");
        assert_eq!(parse(&text).rules, []);
    }
}

#[test]
fn slips_that_would_lose_a_rule_are_reported() {
    assert_eq!(codes("---\npahts: a\n---\n"), [("unknown-key".into(), 2)]);
    assert_eq!(codes("text\n```\n### A-001: T\n"), [("unclosed-block".into(), 2)]);
    assert_eq!(codes("### Use the client\n- Invariant: x\n"), [("missing-id".into(), 1)]);
    assert_eq!(codes("### A-001: T\n- Check: `make` in `web/`\n"), [("unclear-check".into(), 2)]);
}

#[test]
fn paths_match_as_in_gitignore() {
    for (patterns, matched, unmatched) in [
        ("web/**", &["web", "web/a", "web/a/.b"][..], &["", "webs/a", "a/web/b"][..]),
        ("*.sql", &["a.sql", "db/a.sql"], &["a.sqlx"]),
        ("./src/*.rs", &["src/a.rs"], &["src/a/b.rs"]),
        ("src/**/*.{ts,tsx}", &["src/a.ts", "src/a/b.tsx"], &["a.ts"]),
        ("docs/", &["docs/a.md"], &["a/docs/b.md"]),
        ("app/[id]/**", &["app/[id]/page.tsx", "app/i/x"], &["app/id/x"]),
        ("src\\**.rs", &["src/a.rs"], &["a.rs"]),
        ("**", &["", "a/b"], &[]),
        ("web/**, !web/old/**", &["web/a"], &["web/old/a"]),
        ("!*.md", &["a.rs"], &["a.md"]),
    ] {
        let routes = parse(&format!("---\npaths: {patterns}\n---\n")).routes;
        for path in matched.iter().chain(unmatched) {
            assert_eq!(routes.path_match(path).is_some(), matched.contains(path), "{patterns} on {path}");
        }
    }
}

#[test]
fn a_topic_lists_its_triggers_flat_or_nested() {
    let expected = [Trigger {
        name: "release".into(),
        commands: vec!["npm publish".into()],
        words: vec!["ship it".into()],
    }];
    for matter in [
        "topics: [Release]\ncommands: npm publish\nwords:\n  - ship it",
        "topics:\n  - name: release\n    commands: [npm publish]\n    words: [ship it]",
        "topics:\n  release:\n    commands:\n      - npm publish\n    words: ship it",
        "topics: [{name: release, commands: [npm publish], words: [ship it]}]",
    ] {
        assert_eq!(parse(&format!("---\n{matter}\n---\n")).routes.topics, expected, "{matter}");
    }
}

#[test]
fn a_topic_comes_in_by_whole_words_and_by_command() {
    let topic = Trigger {
        name: "x".into(),
        commands: vec!["npm publish".into()],
        words: vec!["Ship".into(), "发布".into()],
    };
    assert_eq!(
        ["ship it", "we ship.", "请发布它", "shipping", "ownership"].map(|prompt| topic.is_in_prompt(prompt)),
        [true, true, true, false, false]
    );
    let is_run = |line: &str| {
        let mut words = line.split(' ').map(String::from);
        topic.is_run(&jarvis_model::Run {
            program: words.next().unwrap(),
            arguments: words.collect(),
            folder: None,
        })
    };
    assert_eq!(
        ["npm publish", "npm -w web publish --tag x", "npm test", "echo npm publish"].map(is_run),
        [true, true, false, false]
    );
}

fn soup() -> impl Strategy<Value = String> {
    let pieces = [
        "\n",
        "\n",
        "\r\n",
        "---",
        "### ",
        "A-001",
        ": ",
        "- ",
        "**",
        "Check",
        "Invariant",
        "Overrides",
        "paths",
        "topics",
        "`",
        "```",
        "<!--",
        "-->",
        "[",
        "]",
        "{",
        "}",
        "\"",
        ",",
        " ",
        "é",
        "—",
        "\u{feff}",
        "\u{a0}",
        "#",
        "!",
        "*",
        "\\",
        "|",
    ];
    prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..60).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_text_parses_into_rules_that_lie_apart_in_it(matter in soup(), body in soup()) {
        for text in [format!("---\npaths: {matter}\n---\n{body}"), format!("### A-001: {matter}\n{body}"), body.clone()] {
            let mut end = 0;
            for rule in parse(&text).rules {
                prop_assert!(end <= rule.bytes.start && text[rule.bytes.clone()].contains('#'));
                end = rule.bytes.end;
            }
        }
    }

    #[test]
    fn no_word_of_a_body_is_lost(lines in prop::collection::vec(("(### A-00[1-9]: |- Scope: |- Reason: |- |  |)", any::<bool>()), 1..20)) {
        let line = |(at, (start, blank)): (usize, &(String, bool))| format!("{start}word{at}.\n{}", if *blank { "\n" } else { "" });
        let document = parse(&lines.iter().enumerate().map(line).collect::<String>());
        let sent: String = document.rules.iter().map(Rule::text).chain([document.guidance.clone()]).collect();
        for at in 0..lines.len() {
            prop_assert_eq!(sent.matches(&format!("word{at}.")).count(), 1);
        }
    }
}
