//! The files that the scenarios and the correctness command rest on, which no candidate may change.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Terms;

const FOLDERS: [&str; 10] = [
    "bench",
    "benches",
    "benchmark",
    "benchmarks",
    "test",
    "tests",
    "spec",
    "__tests__",
    "testdata",
    "fixtures",
];
/// Tests and benchmarks that lie beside their code.
const STARTS: [&str; 7] = ["test_", "test.", "bench_", "bench.", "benchmark_", "benchmark.", "conftest."];
/// The words before a folder in which a command goes on.
const ENTERING: [&str; 5] = ["cd", "-C", "--directory", "--prefix", "--cwd"];
const PARTS: [&str; 5] = ["_test.", ".test.", ".spec.", "_bench.", ".bench."];
/// A program, and the files that say what it runs.
const RECIPES: [(&[&str], &[&str]); 3] = [
    (&["npm", "pnpm", "yarn", "bun"], &["package.json"]),
    (&["make"], &["Makefile", "makefile", "GNUmakefile"]),
    (&["just"], &["justfile", "Justfile", ".justfile"]),
];

/// Paths are from the repository's top, and a folder stands for all in it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Fixing {
    /// What is fixed besides the usual places of tests and benchmarks.
    pub fixed: Vec<String>,
    pub may_change: Vec<String>,
}

/// What a candidate's change to one path amounts to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Free,
    /// A new file there could change what the commands do, but a candidate may well bring its own test.
    LeftOut,
    Forbidden,
}

impl Fixing {
    /// Returns the paths that the scenarios and the correctness command name, of the baseline's `files`.
    ///
    /// The set-up names the code that it builds, as the correctness command may with a folder.
    pub fn named_by(terms: &Terms, files: &[String]) -> Vec<String> {
        let scenarios = terms.scenarios.iter().map(|own| (&own.command, true));
        let lines = scenarios.chain([(&terms.correctness, false)]);
        let named =
            lines.flat_map(|(line, takes_folders)| named_in(line, &terms.folder, files, takes_folders));
        BTreeSet::from_iter(named).into_iter().collect()
    }

    /// Returns a path from `folder` as one from the top, unless it leads out of the repository or to its top.
    pub fn from_top(folder: &str, path: &str) -> Option<String> {
        let mut parts = Vec::new();
        for part in folder.split('/').chain(path.split('/')) {
            match part {
                "" | "." => {}
                ".." => parts.pop().map(drop)?,
                name => parts.push(name),
            }
        }
        (!parts.is_empty() && !path.starts_with('/')).then(|| parts.join("/"))
    }

    /// The narrowest path that was given decides.
    pub fn is_fixed(&self, path: &str) -> bool {
        let holds = |top: &&String| {
            path.strip_prefix(top.as_str()).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        let narrowest = |tops: &[String]| tops.iter().filter(holds).map(String::len).max();
        let lower = path.to_lowercase();
        let (folders, name) = lower.rsplit_once('/').unwrap_or(("", &lower));
        let is_usual = folders.split('/').any(|folder| FOLDERS.contains(&folder))
            || STARTS.iter().any(|start| name.starts_with(start))
            || PARTS.iter().any(|part| name.contains(part));
        match (narrowest(&self.fixed), narrowest(&self.may_change)) {
            (None, None) => is_usual,
            (fixed, free) => fixed > free,
        }
    }

    pub fn standing(&self, path: &str, is_new: bool) -> Standing {
        match (self.is_fixed(path), is_new) {
            (false, _) => Standing::Free,
            (true, true) => Standing::LeftOut,
            (true, false) => Standing::Forbidden,
        }
    }
}

fn named_in(line: &str, folder: &str, files: &[String], takes_folders: bool) -> Vec<String> {
    let whole = shlex::split(line).unwrap_or_else(|| vec![line.into()]);
    let pieces = whole
        .iter()
        .flat_map(|word| word.split(|next: char| next.is_whitespace() || ";|&<>()=`'\"".contains(next)));
    let words: Vec<_> =
        pieces.filter(|piece| !piece.is_empty()).chain(whole.iter().map(String::as_str)).collect();
    let after = |marks: &'static [&str]| {
        words.windows(2).filter(move |pair| marks.contains(&pair[0])).map(|pair| pair[1])
    };
    let entered: Vec<_> = after(&ENTERING).filter_map(|path| Fixing::from_top(folder, path)).collect();
    let modules =
        after(&["-m"]).flat_map(|name| [".py", "/__main__.py"].map(|end| name.replace('.', "/") + end));
    let paths: Vec<_> = words.iter().map(|word| (*word).to_owned()).chain(modules).collect();
    let recipes =
        RECIPES.iter().filter(|(programs, _)| programs.iter().any(|program| words.contains(program)));
    let mut named = Vec::new();
    for start in entered.iter().map(String::as_str).chain([folder]) {
        // A recipe that the baseline lacks counts too, since a program may prefer it to the one that is there.
        named.extend(
            recipes
                .clone()
                .flat_map(|(_, names)| names.iter())
                .filter_map(|name| Fixing::from_top(start, name)),
        );
        for path in paths
            .iter()
            .filter_map(|path| Fixing::from_top(start, path))
            .filter(|path| !entered.contains(path))
        {
            let is_below = |file: &String| file.strip_prefix(&path).is_some_and(|rest| rest.starts_with('/'));
            let pattern =
                glob::Pattern::new(&path).ok().filter(|_| takes_folders && path.contains(['*', '?', '[']));
            let as_shell =
                glob::MatchOptions { require_literal_separator: true, ..glob::MatchOptions::new() };
            named.extend(
                pattern
                    .iter()
                    .flat_map(|own| files.iter().filter(|file| own.matches_with(file, as_shell)))
                    .cloned(),
            );
            if files.contains(&path) || (takes_folders && path != folder && files.iter().any(is_below)) {
                named.push(path);
            }
        }
    }
    named
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_that_commands_name_are_found() {
        let files =
            "app/run.sh app/src/a.c app/src/go.sh app/in.txt app/speed.py data/a.csv data/b.csv data/c.txt"
                .split(' ');
        let files = Vec::from_iter(files.chain(["data/big file"]).map(String::from));
        let cases = [
            ("sh -c './run.sh<in.txt'", "app/run.sh app/in.txt"),
            ("wc --files0-from='../data/big file' '../data/big file'", "data/big file"),
            ("for f in ../data/*.csv; do :; done", "data/a.csv data/b.csv"),
            ("python3 -m speed ../data", "data app/speed.py"),
            ("cd src && ./go.sh", "app/src/go.sh"),
            ("npm --prefix src run bench", "app/src/package.json app/package.json"),
            ("make", "app/Makefile app/makefile app/GNUmakefile"),
        ];
        for (line, wanted) in cases {
            let named = BTreeSet::from_iter(named_in(line, "app", &files, true));
            assert_eq!(
                BTreeSet::from_iter(named.iter().flat_map(|path| path.split(' '))),
                wanted.split(' ').collect(),
                "{line}"
            );
        }
        assert_eq!(named_in("pytest src src/*.c", "app", &files, false), [""; 0]);
    }

    #[test]
    fn the_narrowest_word_on_a_path_holds() {
        let fixing = Fixing {
            fixed: vec!["data".into(), "run.sh".into()],
            may_change: vec!["run.sh".into(), "data/cache".into(), "bench/lib".into()],
        };
        let fixed = ["data/a", "pkg/Tests/a.py", "bench/run.py", "a/sort_test.go", "test_sort.py"];
        let free = ["run.sh", "data/cache/a", "database.c", "bench/lib/a.py", "src/contest.c", "tests"];
        assert!(fixed.iter().all(|path| fixing.is_fixed(path)));
        assert_eq!(free.iter().find(|path| fixing.is_fixed(path)), None);
    }
}
