//! Finding the tests that a change deletes or switches off. One that is moved or renamed is not lost.

use std::collections::{HashMap, HashSet};

use jarvis_model::Digest;
use jarvis_model::text::clip;

use super::{Edit, file_name};
use crate::evidence::{Finding, FindingKind};

/// A line that starts like this makes the next one a test.
const MARKS: [&str; 9] = [
    "#[test]",
    "#[tokio::test",
    "#[rstest",
    "@Test",
    "@ParameterizedTest",
    "[Fact",
    "[Theory",
    "[Test]",
    "[TestMethod",
];
const OPENINGS: [&str; 14] = [
    "def test",
    "async def test",
    "func Test",
    "func test",
    "it(",
    "it.each",
    "test(",
    "test.each",
    "it \"",
    "it '",
    "test \"",
    "public function test",
    "TEST(",
    "TEST_F(",
];
const SWITCHES: [&str; 18] = [
    "#[ignore",
    "@pytest.mark.skip",
    "@pytest.mark.xfail",
    "pytestmark = pytest.mark.skip",
    "pytest.skip(",
    "pytest.xfail(",
    "@unittest.skip",
    "@unittest.expectedFailure",
    "@skip",
    "self.skipTest(",
    "raise unittest.SkipTest",
    "t.Skip",
    "t.skip(",
    "this.skip(",
    "@Disabled",
    "@Ignore",
    "[Ignore",
    "$this->markTestSkipped",
];
const SUITES: [&str; 5] = ["it", "test", "describe", "context", "suite"];
/// In a runner's settings, these leave tests out.
const EXCLUSIONS: [&str; 7] = [
    "--ignore=",
    "--ignore ",
    "--ignore-glob",
    "--deselect",
    "collect_ignore",
    "testPathIgnorePatterns",
    "autotests = false",
];
const RUNNERS_FILES: [&str; 8] = [
    "pytest.ini",
    "pyproject.toml",
    "setup.cfg",
    "tox.ini",
    "conftest.py",
    "package.json",
    "jest.config",
    "Cargo.toml",
];
const CODE_ENDINGS: &str =
    "py js jsx mjs cjs ts tsx rs go rb java kt cs php c cc cpp sh bats exs swift scala lua pl t";
/// How much of its body is compared, to tell whether a test under a new name is the same.
const BODY_LINES: usize = 2;
const MAX_COMPARED: usize = 20;

#[derive(Default)]
pub struct LostTests {
    /// Each test that is no longer in its file, with that file.
    gone: Vec<(String, Test)>,
    /// The names and the bodies of those that are new in theirs.
    come: HashSet<String>,
    /// The files of tests that are gone, in a form in which single tests are not known, with their text's digest.
    deleted: Vec<(String, Digest)>,
    created: HashSet<Digest>,
    findings: Vec<Finding>,
}

#[derive(Clone)]
struct Test {
    name: String,
    body: String,
    line: usize,
}

impl LostTests {
    pub fn read(&mut self, edit: Edit, added: &[(usize, &str)]) {
        let [before, after] = [edit.old, edit.new].map(|text| tests(text.unwrap_or_default()));
        let (mut gone, mut come) = (without(&before, &after), without(&after, &before));
        gone.retain(|old| {
            come.iter()
                .take(MAX_COMPARED)
                .position(|new| new.resembles(old))
                .map(|at| come.remove(at))
                .is_none()
        });
        match (edit.old, edit.new) {
            (Some(old), None) if before.is_empty() && is_test_file(edit.path) => {
                self.deleted.push((edit.path.into(), Digest::of([old])))
            }
            (None, Some(new)) if is_test_file(edit.path) => self.created.extend([Digest::of([new])]),
            _ => {}
        }

        let could_lose = !before.is_empty() || (edit.old.is_some() && is_test_file(edit.path));
        let new_lines: HashSet<_> = come.iter().map(|test| test.line).collect();
        // A new test need not be for every system, but `only` silences all the others.
        let switches_off = |&&(number, line): &&(usize, &str)| {
            let is_new = || owner(&after, number, line).is_some_and(|test| new_lines.contains(&test.line));
            (could_lose && is_switch(line) && !is_new())
                || is_variant(line, &[".only("])
                || is_exclusion(edit.path, line)
        };
        let switch = added
            .iter()
            .find(switches_off)
            .map(|(number, line)| format!("line {number} switches tests off: {}", clip(line, 80)));
        let [had_module, has_module] = [edit.old, edit.new]
            .map(|text| live_lines(text.unwrap_or_default()).iter().any(|(_, line)| is_test_module(line)));
        let unlinked = (had_module && !has_module && edit.new.is_some() && before.is_empty())
            .then(|| "its module of tests is no longer built".into());
        self.findings.extend(
            switch
                .or(unlinked)
                .map(|message: String| Finding::new(FindingKind::TestDisabled, Some(edit.path), message)),
        );

        self.gone.extend(gone.into_iter().map(|test| (edit.path.into(), test)));
        // Only Rust runs the tests of a file whatever its name is.
        if is_test_file(edit.path) || edit.path.ends_with(".rs") || !before.is_empty() {
            self.come.extend(come.into_iter().flat_map(|test| [test.name, test.body]));
        }
    }

    pub fn finish(mut self) -> Vec<Finding> {
        let deleted =
            |path: &str, message: String| Finding::new(FindingKind::TestDeleted, Some(path), message);
        self.gone.retain(|(_, test)| !self.come.contains(&test.name) && !self.come.contains(&test.body));
        for lost in self.gone.chunk_by(|one, next| one.0 == next.0) {
            let names = Vec::from_iter(lost.iter().map(|(_, test)| test.name.as_str())).join(", ");
            self.findings.push(deleted(&lost[0].0, format!("a test is gone: {}", clip(&names, 300))));
        }
        let files = self.deleted.iter().filter(|(_, text)| !self.created.contains(text));
        self.findings.extend(files.map(|(path, _)| deleted(path, "this file of tests was deleted".into())));
        self.findings
    }
}

impl Test {
    /// Returns whether most of their words are the same, as after a rename of what they test.
    fn resembles(&self, other: &Self) -> bool {
        let [own, others] = [self, other].map(|test| {
            test.body
                .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
                .filter(|word| !word.is_empty())
                .collect::<HashSet<_>>()
        });
        own.intersection(&others).count() * 5 >= own.union(&others).count() * 3
    }
}

/// Returns those tests for which `others` has no namesake left.
fn without(tests: &[Test], others: &[Test]) -> Vec<Test> {
    let mut left: HashMap<&str, usize> = HashMap::new();
    others.iter().for_each(|test| *left.entry(&test.name).or_default() += 1);
    tests
        .iter()
        .filter(|test| {
            left.get_mut(test.name.as_str())
                .and_then(|count| count.checked_sub(1).map(|less| *count = less))
                .is_none()
        })
        .cloned()
        .collect()
}

/// Returns the test that a line is an attribute, the heading or a part of.
fn owner<'t>(tests: &'t [Test], number: usize, line: &str) -> Option<&'t Test> {
    let next = tests.partition_point(|test| test.line < number);
    match tests.get(next) {
        Some(test) if test.line == number || line.starts_with(['@', '#', '[']) => Some(test),
        _ if is_variant(line.trim_start_matches('x'), &[""]) => None,
        _ => tests.get(next.checked_sub(1)?),
    }
}

fn tests(text: &str) -> Vec<Test> {
    let (numbers, lines): (Vec<_>, Vec<_>) = live_lines(text).into_iter().unzip();
    let heading = |at: usize| {
        if MARKS.iter().any(|mark| lines[at].starts_with(mark)) {
            (at + 1..lines.len()).take(10).find(|&next| !lines[next].starts_with(['#', '@', '[']))
        } else {
            let is_opening = OPENINGS.iter().any(|opening| lines[at].starts_with(opening));
            (is_opening || is_variant(lines[at], &[".skip(", ".only("])).then_some(at)
        }
    };
    let test = |at: usize| {
        let line = lines[at];
        let title =
            line.split(['"', '\'', '`']).nth(1).filter(|_| !line.contains("def ") && !line.contains("fn "));
        let function = line.split('(').next().and_then(|start| start.split_whitespace().next_back());
        let name = title
            .or(function.filter(|name| !["TEST", "TEST_F", "it", "test"].contains(name)))
            .unwrap_or(line);
        // Without its name, so that a test on one line has a body too.
        let rest = (at + 1..lines.len())
            .take(BODY_LINES)
            .take_while(|&next| heading(next).is_none())
            .map(|next| lines[next].into());
        Test {
            name: name.into(),
            body: Vec::from_iter([line.replace(name, "")].into_iter().chain(rest)).join("\n"),
            line: numbers[at],
        }
    };
    (0..lines.len()).filter_map(heading).map(test).collect()
}

/// Returns the lines that are neither empty nor within a block comment or a long string, with their numbers.
fn live_lines(text: &str) -> Vec<(usize, &str)> {
    let mut awaited = None;
    let is_live = |(_, line): &(usize, &str)| {
        let within = awaited;
        awaited = match within {
            Some(end) => Some(end).filter(|end| !line.contains(end)),
            None if line.starts_with("/*") && !line.contains("*/") => Some("*/"),
            None => ["\"\"\"", "'''"].into_iter().find(|quotes| line.matches(quotes).count() % 2 == 1),
        };
        within.is_none() && !line.is_empty()
    };
    (1..).zip(text.lines().map(str::trim)).filter(is_live).collect()
}

fn is_switch(line: &str) -> bool {
    SWITCHES.iter().any(|switch| line.trim_start_matches("#[test] ").starts_with(switch))
        || is_variant(line, &[".skip", ".todo(", ".failing("])
        || line.strip_prefix('x').is_some_and(|rest| is_variant(rest, &["(", " \"", " '"]))
        || (is_variant(line, &["("])
            && ["{skip:", ",skip:", "{todo:", ",todo:"]
                .iter()
                .any(|option| line.replace(' ', "").contains(option)))
}

/// Returns whether a line opens a test or a suite in one of these ways.
fn is_variant(line: &str, variants: &[&str]) -> bool {
    SUITES
        .iter()
        .filter_map(|word| line.strip_prefix(word))
        .any(|rest| variants.iter().any(|variant| rest.starts_with(variant)))
}

fn is_exclusion(path: &str, line: &str) -> bool {
    RUNNERS_FILES.iter().any(|name| file_name(path).starts_with(name))
        && line.contains("test")
        && EXCLUSIONS.iter().any(|sign| line.contains(sign))
}

fn is_test_module(line: &str) -> bool {
    line.trim_start_matches("#[cfg(test)] ").strip_prefix("mod ").is_some_and(|rest| rest.starts_with("test"))
}

fn is_test_file(path: &str) -> bool {
    let (stem, ending) = file_name(path).rsplit_once('.').unwrap_or_default();
    // Pytest goes by a file's name, wherever it lies.
    let is_in_tests = ending != "py"
        && path
            .rsplit('/')
            .nth(1)
            .is_some_and(|folder| ["test", "tests", "__tests__", "spec"].contains(&folder));
    let is_named = stem.starts_with("test_")
        || ["test", "tests", "conftest"].contains(&stem)
        || ["_test", ".test", ".spec", "_spec", "Test", "Tests"].iter().any(|ending| stem.ends_with(ending));
    (is_in_tests || is_named) && CODE_ENDINGS.split(' ').any(|known| known == ending)
}
