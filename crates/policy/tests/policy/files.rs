//! Reading `policy.toml`, and what its entries cover.

use std::os::unix::fs::symlink;
use std::path::Path;

use jarvis_policy::{BUILT_INS, Place, PolicyFile};

use crate::fixture::{Fixture, parse, policy};

const DOCS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs");
const EXAMPLES: &str = r#"mode = "log"
[[commands]]
id = "a"
program = "npm"
args = "publish"
verdict = "deny"
match = ["cd a && npm publish",
  "npm pack"]
no_match = ["npm run publish", "npm 'open",
  "npm publish --dry-run"]
"#;

#[test]
fn faults_are_reported_with_their_lines() {
    let cases = [
        ("", true, ""),
        ("Private = '~/a'", true, ""),
        ("private = []\ncolour = ['a']", true, "2 unknown-key"),
        ("private = []\nprivat = ['a']", false, "2 unknown-key, 2 invalid-value"),
        ("[paths]\nprivate = ['a']", false, "1 unknown-key, 1 invalid-value"),
        ("private = ['$DATA/a']", true, "1 policy-variable"),
        ("\nprivate = [~/a]", false, "2 invalid-toml"),
        ("private = [\n'a',\n3,\n'']", false, "3 invalid-value, 4 invalid-value"),
        ("[private]\na = 1", false, "1 invalid-value"),
        ("\u{feff}Read-Only = 'a'\r\nMODE = 'Log'\r\nrelax = 'Inline_Code'\r\n", true, ""),
        ("mode = 'loud'", false, "1 invalid-value"),
        ("mode = false", false, "1 invalid-value"),
        ("relax = [\n'inline-cod',\n'hooks-off']", true, "2 policy-relax, 3 policy-relax"),
        ("commands = ['npm publish']", false, "1 invalid-value"),
        ("[commands]\nid = 'a'\nprogram = 'a'\nverdict = 'DENY'", true, ""),
        ("\n[[commands]]\nid = 'a'", false, "2 invalid-value, 2 invalid-value"),
        (
            "[[commands]]\nid = 'a'\nprogram = []\nverdict = 'allow'",
            false,
            "3 invalid-value, 4 invalid-value",
        ),
        (
            "[[commands]]\nid = 'disk'\nprogram = 'a'\nverdict = 'ask'\narg = 'b'",
            false,
            "1 invalid-value, 5 unknown-key",
        ),
        ("[[commands]]\nid = 'a'\nprogram = 'a'\nverdict = 'ask'\nprivate = 'b'", false, "5 invalid-value"),
    ];
    for (text, is_usable, expected) in cases {
        let (file, problems) = PolicyFile::parse(text, Path::new("policy.toml"));
        let problems: Vec<_> =
            problems.iter().map(|problem| format!("{} {}", problem.line, problem.code)).collect();
        assert_eq!((file.is_some(), problems.join(", ").as_str()), (is_usable, expected), "{text}");
    }
}

#[test]
fn a_policy_survives_the_cache() {
    let file = parse(&format!("private = ['a', 'b']\n{EXAMPLES}"));
    assert_eq!(postcard::from_bytes::<PolicyFile>(&postcard::to_stdvec(&file).unwrap()).unwrap(), file);
}

#[test]
fn entries_cover_what_they_name_and_no_more() {
    let fixture = Fixture::new();
    fixture.create("old [1]/a");
    symlink(fixture.home.join("reference"), fixture.home.join("link")).unwrap();
    let cases = [
        ("$HOME/private/", "private/a/b", "private2"),
        ("${HOME}/work/../private", "work/app/shortcut/a", "work"),
        ("data", "work/app/data/a", "data"),
        ("~/link", "reference/spec.md", "private"),
        ("~/li*", "reference/spec.md", "private"),
        ("~/*/taxes", ".hidden/taxes/a", "a/b/taxes"),
        ("**/*.key", "work/app/a.key", "a.key"),
        ("~/**/a/**/b", "x/a/a/y/b/c", "x/b/a"),
        ("*.{key,pem}", "work/app/a.pem", "work/app/a.txt"),
        ("~/old [1]", "old [1]/a", "old"),
    ];
    for (entry, inside, outside) in cases {
        let policy =
            policy(&fixture.home, &format!("private = '{entry}'"), std::slice::from_ref(&fixture.app));
        assert_eq!(
            [inside, outside].map(|path| policy.is_private(&fixture.home.join(path))),
            [true, false],
            "{entry}"
        );
    }
    assert!(policy(&fixture.home, "private = 'data'", &[]).is_private(&fixture.home.join("data")));
}

#[test]
fn a_glob_makes_a_parent_only_of_folders_that_hold_a_match() {
    let mut fixture = Fixture::new();
    fixture.create("work/app/dist/deep/a.key");
    fixture.policy = policy(&fixture.home, "private = '~/**/*.key'", &[]);
    let verdicts = ["rg a src", "rg a"].map(|command| fixture.verdict(&fixture.shell(command)));
    assert_eq!(verdicts, ["allow", "ask private-parent"]);
}

fn check(text: &str, from_repository: bool) -> Vec<String> {
    let fixture = Fixture::new();
    let place = Place { folder: &fixture.app, home: &fixture.home, variables: &Default::default() };
    let problems = parse(text).check(Path::new("policy.toml"), from_repository, &place);
    problems.iter().map(|problem| format!("{} {}", problem.line, problem.code)).collect()
}

#[test]
fn examples_that_fail_and_a_repository_that_loosens_are_reported() {
    assert_eq!(check(EXAMPLES, false), ["8 policy-example", "9 policy-example", "10 policy-example"]);
    assert_eq!(check("relax = 'disk'\nmode = 'off'", true), ["1 policy-loosens", "2 policy-loosens"]);
    assert_eq!(check("relax = []\nmode = 'enforce'", true), [""; 0]);
}

#[test]
fn the_published_schema_is_current() {
    let file = Path::new(DOCS).join("policy.schema.json");
    let schema = serde_json::to_string_pretty(&PolicyFile::schema()).unwrap() + "\n";
    if std::env::vars().any(|(name, _)| name == "UPDATE_DOCS") {
        jarvis_sys::fs::replace(&file, &schema).unwrap();
    }
    assert!(std::fs::read_to_string(file).unwrap() == schema, "run `UPDATE_DOCS=1 cargo test`");
}

#[test]
fn the_manual_names_every_rule_and_its_examples_hold() {
    let page = |name| std::fs::read_to_string(Path::new(DOCS).join(name)).unwrap();
    let guard = page("guard.md");
    BUILT_INS.iter().for_each(|rule| assert!(guard.contains(&format!("| `{}` |", rule.id)), "{}", rule.id));
    for block in page("policy.md").split("```toml\n").skip(1) {
        let text = block.split("```").next().unwrap();
        assert_eq!(PolicyFile::parse(text, Path::new("policy.toml")).1, []);
        assert_eq!(check(text, false), [""; 0]);
    }
}

#[test]
fn a_write_once_folder_takes_only_new_files() {
    let mut fixture = Fixture::new();
    fixture.policy = policy(&fixture.home, "write_once = 'migrations'", std::slice::from_ref(&fixture.app));
    fixture.expect(
        "deny write-once",
        &[
            "echo x >> migrations/001.sql",
            "sed -i s/a/b/ migrations/*.sql",
            "rm migrations/001.sql",
            "rm -rf migrations",
            "mv migrations/001.sql migrations/000.sql",
            "cp src/main.rs migrations/001.sql",
            "find migrations -name '*.sql' -delete",
            "git rm migrations/001.sql",
            "rm -rf .",
        ],
    );
    fixture.expect("ask read-only-shell", &["npx prettier --write ."]);
    fixture.expect(
        "allow",
        &[
            "echo a > migrations/002.sql",
            "mkdir -p migrations && cp src/main.rs migrations/",
            "cat migrations/001.sql",
        ],
    );
}
