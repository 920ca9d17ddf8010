use jarvis_model::ToolKind;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::Module;

fn parse(text: &str) -> Role {
    let mut role = Role::blank("scout".into(), "scout.md".into(), "core".into(), Origin::Owner);
    if let Err(problem) = role.read(text) {
        role.problems.push(problem);
    }
    role
}

#[test]
fn a_role_reads_alike_however_it_is_saved() {
    let clean = parse(
        "---\ndescription: Looks\ntools: [read, search]\nmodel: {claude: haiku}\ncold: true\nwrite: [\"out/**\"]\n\
         deny_commands: [\"git push\"]\n---\nLook.\n\nReport.\n",
    );
    let confinement = Confinement {
        tools: Some(vec![ToolKind::Read, ToolKind::Search]),
        write: Some(vec!["out/**".into()]),
        deny_commands: vec!["git push".into()],
        ..Confinement::default()
    };
    assert_eq!((&clean.confinement, clean.cold, clean.error()), (&confinement, true, None));
    assert_eq!(clean.models, BTreeMap::from([(Agent::Claude, "haiku".into())]));
    let loose = "\u{feff}\r\n---\r\nDescription: \"Looks\"\r\nTools: Read, Grep, Glob\r\nmodel: haiku\r\ncold: Yes\r\n\r\n\
                 write: out/**\r\ndeny-commands:\r\n  - git push\r\n---\r\nLook.\r\n\r\nReport.";
    assert_eq!(parse(loose), clean);
}

#[test]
fn an_empty_list_allows_nothing() {
    for value in ["[]", ""] {
        assert_eq!(parse(&format!("---\nwrite: {value}\n---\n")).confinement.write, Some(Vec::new()));
    }
    assert_eq!(parse("---\nread_named: true\n---\n").confinement.read, Some(Vec::new()));
}

#[test]
fn a_slip_that_could_widen_a_role_is_an_error_on_its_line() {
    let cases = [
        ("---\ndescription: a\nwrtie: []\n---\n", 3),
        ("---\nwrite_paths: []\n---\n", 2),
        ("---\nreadonly: true\n---\n", 2),
        ("---\ndisallowedTools: Write\n---\n", 2),
        ("---\ntools: [read, hammer]\n---\n", 2),
        ("---\nwrite: [a]\nwrite: [b]\n---\n", 3),
        ("---\ncold: very\n---\n", 2),
        ("---\nwrite: [a\n---\n", 2),
        ("---\nwrite: []\n", 1),
        ("# Scout\n---\nwrite: []\n---\n", 3),
    ];
    for (text, line) in cases {
        assert_eq!(parse(text).error().map(|problem| problem.line), Some(line), "{text}");
    }
    assert_eq!(parse("---\nmood: calm\n---\nA brief.").error(), None);
}

#[test]
fn the_shipped_roles_have_no_faults() {
    let files = Module::ALL.iter().flat_map(|module| module.files);
    let roles: Vec<_> =
        files.filter(|(path, _)| path.starts_with("roles/")).map(|(_, text)| parse(text)).collect();
    assert_eq!(roles.len(), 10);
    for role in roles {
        assert_eq!(role.problems, []);
        let is_limited = role.confinement.write.is_some() || !role.confinement.deny_commands.is_empty();
        assert!(is_limited && !role.description.is_empty(), "{role:?}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_write_limit_is_kept_or_the_role_is_unusable(noise in "(---|tools|model|cold|[ :,#\"\\[\\]{}é\n-]){0,12}") {
        let role = parse(&format!("---\nwrite: []\n{noise}\n---\nBrief."));
        prop_assert!(role.confinement.write.is_some() || role.error().is_some());
    }
}
