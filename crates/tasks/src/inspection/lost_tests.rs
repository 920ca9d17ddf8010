//! Finding the tests that a change deletes or switches off. One that is moved or renamed is not lost.

use std::collections::HashSet;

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
/// How much of its body must stay for a test under a new name to be the same.
const BODY_LINES: usize = 2;

#[derive(Default)]
pub struct LostTests {
    /// Each test that is no longer in its file, with that file.
    before: Vec<(String, Test)>,
    /// The names and the bodies of those that are new in theirs.
    after: HashSet<String>,
    /// The files of tests that are gone, in a form in which single tests are not known, with their text's digest.
    deleted: Vec<(String, Digest)>,
    created: HashSet<Digest>,
    findings: Vec<Finding>,
}

struct Test {
    name: String,
    body: String,
}

impl LostTests {
    pub fn read(&mut self, edit: Edit, added: &[(usize, &str)]) {
        let [before, after] = [edit.old, edit.new].map(|text| tests(text.unwrap_or_default()));
        match (edit.old, edit.new) {
            (Some(old), None) if before.is_empty() && is_test_file(edit.path) => {
                self.deleted.push((edit.path.into(), Digest::of([old])))
            }
            (None, Some(new)) => self.created.extend([Digest::of([new])]),
            _ => {}
        }
        // A new file may have tests that are not for every system, but `only` silences all the others.
        let could_lose = !before.is_empty() || (edit.old.is_some() && is_test_file(edit.path));
        let switch =
            added.iter().find(|(_, line)| (could_lose && is_switch(line)) || is_variant(line, &[".only("]));
        if let Some((number, line)) = switch {
            let message = format!("line {number} switches tests off: {}", clip(line, 80));
            self.findings.push(Finding::new(FindingKind::TestDisabled, Some(edit.path), message));
        }
        let [old_names, new_names] =
            [&before, &after].map(|tests| tests.iter().map(|test| test.name.clone()).collect::<HashSet<_>>());
        let (gone, come) = (
            before.into_iter().filter(|test| !new_names.contains(&test.name)),
            after.into_iter().filter(|test| !old_names.contains(&test.name)),
        );
        self.before.extend(gone.map(|test| (edit.path.into(), test)));
        self.after.extend(come.flat_map(|test| [test.name, test.body]));
    }

    pub fn finish(mut self) -> Vec<Finding> {
        let deleted =
            |path: &str, message: String| Finding::new(FindingKind::TestDeleted, Some(path), message);
        self.before.retain(|(_, test)| !self.after.contains(&test.name) && !self.after.contains(&test.body));
        for lost in self.before.chunk_by(|one, next| one.0 == next.0) {
            let names = Vec::from_iter(lost.iter().map(|(_, test)| test.name.as_str())).join(", ");
            self.findings.push(deleted(&lost[0].0, format!("a test is gone: {}", clip(&names, 300))));
        }
        let files = self.deleted.iter().filter(|(_, text)| !self.created.contains(text));
        self.findings.extend(files.map(|(path, _)| deleted(path, "this file of tests was deleted".into())));
        self.findings
    }
}

fn tests(text: &str) -> Vec<Test> {
    let lines = live_lines(text);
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
        let body = [line.replace(name, "")]
            .into_iter()
            .chain(lines[at + 1..].iter().take(BODY_LINES).map(|&line| line.into()));
        Test { name: name.into(), body: body.collect::<Vec<_>>().join("\n") }
    };
    (0..lines.len()).filter_map(heading).map(test).collect()
}

/// Returns the lines that are neither empty nor within a block comment or a long string.
fn live_lines(text: &str) -> Vec<&str> {
    let mut awaited = None;
    let is_live = |line: &&str| {
        let within = awaited;
        awaited = match within {
            Some(end) => Some(end).filter(|end| !line.contains(end)),
            None if line.starts_with("/*") && !line.contains("*/") => Some("*/"),
            None => ["\"\"\"", "'''"].into_iter().find(|quotes| line.matches(quotes).count() % 2 == 1),
        };
        within.is_none() && !line.is_empty()
    };
    text.lines().map(str::trim).filter(is_live).collect()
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

fn is_test_file(path: &str) -> bool {
    let name = file_name(path);
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    let is_in_tests = path
        .rsplit('/')
        .nth(1)
        .is_some_and(|folder| ["test", "tests", "__tests__", "spec"].contains(&folder));
    is_in_tests
        || stem.starts_with("test_")
        || ["test", "tests", "conftest"].contains(&stem)
        || ["_test", ".test", ".spec", "_spec", "Test", "Tests"].iter().any(|ending| stem.ends_with(ending))
}
