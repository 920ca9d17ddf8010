//! Laws that hold for any command.

use std::path::Path;

use jarvis_policy::PolicyFile;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::fixture::{Fixture, listed, policy, spell};

/// `CODE` stands for a command as it is, and `WORD` for the same as one quoted word.
const WRAPPERS: [&str; 19] = [
    "wrap() {\nCODE\n}; wrap",
    "while test -n \"$X\"; do CODE\ndone",
    "nohup bash -lc WORD",
    "true && {\nCODE\n}",
    "ls; CODE",
    "(CODE\n)",
    "{ CODE\n} 2>&1 | tail",
    "{ CODE\n} &",
    "echo \"$( CODE\n)\"",
    "if test -n \"$X\"; then CODE\nfi",
    "for _ in 1; do CODE\ndone",
    "case a in *) CODE\n;; esac",
    "cat <( CODE\n)",
    "eval WORD",
    "bash -c WORD",
    "sudo -E timeout 5 env A=1 sh -c WORD",
    "sh <<< WORD",
    "echo WORD | bash",
    "ls | xargs -n 1 bash -c WORD",
];

const PIECES: &str = "( ) (( )) { } [[ ]] [ ] $ $( ${ $(( $' ` ' \" \\ \n ; ;; & && | < > << <<- <<< <( = += a= a[ # ! * ? ~ / .. , \
    - -- -c -I -i % %% : :- @ é 日 \0 0 1 -1 a EOF if then elif else fi for in do done while case esac function time \
    cd eval bash find -exec xargs printf echo read shift set pushd popd tar cp ln sed git patch curl env";

fn runner(cases: u32) -> TestRunner {
    TestRunner::new(Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })
}

#[test]
fn wrapping_a_denied_command_never_weakens_the_verdict() {
    let fixture = Fixture::new();
    let mut denied = listed();
    denied.retain(|(verdict, _)| verdict.starts_with("deny"));
    let strategy = (select(denied), vec(select(&WRAPPERS), 1..4));
    let result = runner(3_000).run(&strategy, |((verdict, command), wrappers)| {
        let wrapped = wrappers.iter().fold(command, |inner, wrapper| match wrapper.contains("CODE") {
            true => wrapper.replace("CODE", &inner),
            false => wrapper.replace("WORD", &format!("'{}'", inner.replace('\'', "'\\''"))),
        });
        let verdicts = fixture.policy.judge(&fixture.effects(&fixture.shell(&wrapped))).verdicts;
        prop_assert!(verdicts.iter().any(|found| spell(found) == verdict), "{}", wrapped);
        Ok(())
    });
    result.unwrap();
}

#[test]
fn no_line_panics_or_gives_a_relative_path() {
    let fixture = Fixture::new();
    let piece = (select(PIECES.split(' ').collect::<Vec<_>>()), select(&["", " "]));
    let noise =
        vec(piece, 0..8).prop_map(|pieces| pieces.into_iter().flat_map(<[_; 2]>::from).collect::<String>());
    let seeds =
        Vec::from_iter(listed().into_iter().map(|(_, command)| command).chain(vec![String::new(); 100]));
    let result = runner(5_000).run(&(select(seeds), 0..80_usize, noise), |(mut line, at, noise)| {
        line.insert_str(line.floor_char_boundary(at), &noise);
        // A stray `/` must not lead a glob out of the fixture and across the whole disk.
        let effects = fixture.effects(&fixture.shell(&line.replace(" /", " ./")));
        prop_assert!(
            effects.accesses.iter().all(|access| access.path.is_absolute() && access.real.is_absolute())
        );
        fixture.policy.judge(&effects);
        Ok(())
    });
    result.unwrap();
}

#[test]
fn no_policy_file_panics() {
    const FILE: &str = "private = ['~/a/{b,c}/*']\nwrite_once = 'a'\nrelax = ['disk']\nmode = 'log'\n[[commands]]\nid = 'a'\n\
        program = 'git'\nargs = ['push', '-f|--force=*', 7]\nverdict = 'ask'\nmatch = ['git push -f']\n";
    let fixture = Fixture::new();
    let effects = fixture.effects(&fixture.shell("git -é push -f é=日 > é"));
    let noise = vec(select(PIECES.split(' ').collect::<Vec<_>>()), 0..4).prop_map(|pieces| pieces.concat());
    let result = runner(3_000).run(&(0..FILE.len(), 0..3_usize, noise), |(at, cut, noise)| {
        let text = format!("{}{noise}{}", &FILE[..at], &FILE[FILE.len().min(at + cut)..]);
        let (file, problems) = PolicyFile::parse(&text, Path::new("policy.toml"));
        prop_assert_eq!(file.is_none(), problems.iter().any(|problem| problem.is_error()));
        // A stray `/` must not lead a glob across the whole disk.
        if file.is_some() && !noise.contains('/') {
            policy(&fixture.home, &text, &[]).judge(&effects);
        }
        Ok(())
    });
    result.unwrap();
}
