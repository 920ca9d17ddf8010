use super::*;

fn parsed(matter: &str) -> Skill {
    let mut skill = Skill::at("/skills/cut".as_ref(), "core", Origin::Owner);
    skill.parse(&format!("---\n{matter}\n---\nBody\n"));
    skill
}

fn faults(matter: &str) -> Vec<String> {
    let word = |problem: &Problem| {
        format!("{} {}", if problem.is_error() { "error" } else { &problem.code }, problem.line)
    };
    parsed(matter).problems.iter().map(word).collect()
}

#[test]
fn the_specification_is_held_and_what_agents_accept_is_only_warned_of() {
    let long = format!("name: cut\ndescription: {}", "x".repeat(1025));
    let cases: [(&str, &[&str]); 9] = [
        ("name: cut\ndescription: Cuts\nlicense: MIT\nmetadata:\n  a: b", &[]),
        ("Name: \"cut\"\r\ndescription: >\r\n  Cuts\r\n  video", &[]),
        ("name: cut\ndescription: Use when: cutting", &["loose-front-matter 3"]),
        ("name: cut\ndescription: Cuts\nargument-hint: x", &["unknown-key 4"]),
        ("name: Cut\ndescription: Cuts", &["error 2"]),
        ("name: other\ndescription: Cuts", &["error 2"]),
        ("name: cut", &["error 1"]),
        (&long, &["error 3"]),
        ("name: cut\ndescription: Cuts\nsteps:\n  - name: a\n  - name: b\n    chek: x", &["error 6"]),
    ];
    for (matter, expected) in cases {
        assert_eq!(faults(matter), expected, "{matter}");
    }
}

#[test]
fn a_check_keeps_its_meaning_however_it_is_written() {
    let cases = [
        ("test -f out", "test -f out"),
        ("\"grep -q \\\"a: b\\\" out\"", "grep -q \"a: b\" out"),
        ("'echo ''a'''", "echo 'a'"),
        ("! grep -q TODO out", "! grep -q TODO out"),
        ("[ -f out ]", "[ -f out ]"),
        ("[ -f out ] && true", "[ -f out ] && true"),
        ("\"$X/run\" \"a\"", "\"$X/run\" \"a\""),
        ("|\n      one\n      two", "one\ntwo"),
    ];
    for (written, meant) in cases {
        let skill =
            parsed(&format!("steps:\n  - name: a\n    check: {written}\n    write_once: **/*.mp4, b"));
        let write_once = vec!["**/*.mp4".into(), "b".into()];
        assert_eq!(
            skill.steps,
            [Step { name: "a".into(), check: Some(meant.into()), write_once }],
            "{written}"
        );
    }
    let flow = parsed("steps: [{name: a, check: b, write_once: [c]}]");
    assert_eq!(flow.steps, parsed("steps:\n- name: a\n  check: b\n  write-once:\n  - c").steps);
    assert_eq!(flow.write_once, ["c"]);
}
