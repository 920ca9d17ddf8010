//! Reading `policy.toml`, and what its entries cover.

use std::os::unix::fs::symlink;
use std::path::Path;

use jarvis_policy::PolicyFile;

use crate::fixture::{Fixture, policy};

#[test]
fn faults_are_reported_with_their_lines() {
    let cases = [
        ("", true, ""),
        ("Private = '~/a'", true, ""),
        ("private = []\nprivat = ['a']", true, "2 unknown-key"),
        ("private = ['$DATA/a']", true, "1 policy-variable"),
        ("\nprivate = [~/a]", false, "2 invalid-toml"),
        ("private = [\n'a',\n3,\n'']", false, "3 invalid-value, 4 invalid-value"),
        ("[private]\na = 1", false, "1 invalid-value"),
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
    let file = PolicyFile::parse("private = ['a', 'b']", Path::new("policy.toml")).0.unwrap();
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
