//! Laws that hold for any command.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::fixture::{Fixture, commands};

/// `CODE` stands for a command as it is, and `WORD` for the same as one quoted word.
const WRAPPERS: [&str; 16] = [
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
    let strategy = (select(commands("deny private")), vec(select(&WRAPPERS), 1..4));
    let result = runner(1_000).run(&strategy, |(command, wrappers)| {
        let wrapped = wrappers.iter().fold(command, |inner, wrapper| match wrapper.contains("CODE") {
            true => wrapper.replace("CODE", &inner),
            false => wrapper.replace("WORD", &format!("'{}'", inner.replace('\'', "'\\''"))),
        });
        prop_assert_eq!(fixture.verdict(&fixture.shell(&wrapped)), "deny private", "{}", wrapped);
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
    let seeds = [commands("deny private"), commands("allow"), vec![String::new(); 100]].concat();
    let result = runner(5_000).run(&(select(seeds), 0..80_usize, noise), |(mut line, at, noise)| {
        line.insert_str(line.floor_char_boundary(at), &noise);
        // A stray `/` must not lead a glob out of the fixture and across the whole disk.
        let effects = fixture.effects(&fixture.shell(&line.replace(" /", " ./")));
        prop_assert!(
            effects.accesses.iter().all(|access| access.path.is_absolute() && access.real.is_absolute())
        );
        Ok(())
    });
    result.unwrap();
}
