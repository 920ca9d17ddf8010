//! The files that the scenarios and the correctness command rest on, which no candidate may change.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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
const STARTS: [&str; 3] = ["test_", "bench_", "conftest."];
const PARTS: [&str; 5] = ["_test.", ".test.", ".spec.", "_bench.", ".bench."];
/// A program, and the files that say what it runs.
const RECIPES: [(&[&str], &[&str]); 3] = [
    (&["npm", "pnpm", "yarn", "bun"], &["package.json"]),
    (&["make"], &["Makefile", "makefile", "GNUmakefile"]),
    (&["just"], &["justfile", "Justfile"]),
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
    /// Returns the paths that some commands name. `files` are the baseline's, and the commands start in `folder`.
    pub fn named_by(commands: &[&str], folder: &str, files: &[String]) -> Vec<String> {
        let words = commands.iter().flat_map(|line| {
            let words = shlex::split(line).unwrap_or_else(|| vec![(*line).into()]);
            let pieces = words.iter().flat_map(|word| {
                word.split(|next: char| next.is_whitespace() || ";|&<>()=`'\"".contains(next))
            });
            pieces.map(String::from).chain(words.clone()).collect::<Vec<_>>()
        });
        let mut named = BTreeSet::new();
        for word in words {
            let recipes = RECIPES.iter().filter(|(programs, _)| programs.contains(&word.as_str()));
            let recipes = recipes.flat_map(|(_, files)| files.iter().copied());
            for path in recipes.chain([word.as_str()]).filter_map(|path| Self::from_top(folder, path)) {
                // A folder that a command names mostly holds the code itself, as in `make -C src`.
                named.extend(files.contains(&path).then_some(path));
            }
        }
        named.into_iter().collect()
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_that_commands_name_are_found() {
        let files = [
            "app/run.sh",
            "app/Makefile",
            "app/src/a.c",
            "data/big file.csv",
            "app/in.txt",
            "app/package.json",
        ];
        let commands = [
            "sh -c './run.sh<in.txt' && make -C src",
            "wc --files0-from='../data/big file.csv' '../data/big file.csv'",
        ];
        assert_eq!(
            Fixing::named_by(&commands, "app", &files.map(String::from)),
            ["app/Makefile", "app/in.txt", "app/run.sh", "data/big file.csv"]
        );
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
