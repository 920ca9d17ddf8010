use std::sync::atomic::{AtomicU32, Ordering};

use jarvis_sys::fs::{replace_derived, set_executable};
use jarvis_sys::process::Running;
use proptest::prelude::*;

use super::*;
use crate::fixtures::{permit, seeded};

struct Machine {
    home: tempfile::TempDir,
    variables: Variables,
}

impl Machine {
    fn new() -> Self {
        let home = tempfile::tempdir().unwrap();
        let at = |name: &str| home.path().join(name);
        for name in ["bin/edit", "bin/xdg-open", "script.txt"] {
            replace_derived(&at(name), "#!/bin/sh\n").unwrap();
            set_executable(&at(name), true).unwrap();
        }
        for (name, keys) in [
            (
                "shared/applications/org.one.Pad",
                "Name=Text Pad\nName[de]=Block\nExec=edit --new %U \"a\\\\$ b\" 5%% %i",
            ),
            ("shared/applications/pad-links", "Name=Text Pad\nNoDisplay=true\nExec=edit --link %u"),
            ("shared/applications/a", "Name=Twin\nExec=edit"),
            ("shared/applications/kde/b", "Name=Twin\nExec=edit b\n[Desktop Action x]\nExec=edit wrong"),
            ("shared/applications/gone", "Name=Gone\nExec=edit"),
            (".local/share/applications/gone", "Hidden=true"),
            ("shared/applications/top", "Name=Top\nTerminal=true\nExec=edit"),
            ("shared/applications/wrapped", "Name=Wrapped\nExec=edit -c \"show %f\""),
        ] {
            let text = format!("[Desktop Entry]\nType=Application\n{keys}\n");
            replace_derived(&at(&format!("{name}.desktop")), text).unwrap();
        }
        let variables = [("PATH", at("bin")), ("XDG_DATA_DIRS", at("shared")), ("DISPLAY", ":99999".into())];
        Self {
            variables: variables.map(|(name, value)| (name.into(), value.display().to_string())).into(),
            home,
        }
    }

    fn resolve(&self, name: &str, argument: &str) -> Result<Launch, BodyError> {
        resolve(name, &[argument.into()], self.home.path(), &self.variables)
    }

    fn launch(&self, line: &str, halt: Halt) -> Result<Launched, BodyError> {
        let arguments = vec!["-c".into(), line.into()];
        let shell =
            Launch { name: "It".into(), program: "/bin/sh".into(), arguments, source: Source::Opener };
        launch(&permit(), &shell, self.home.path(), &self.variables, halt)
    }
}

fn shown(launch: Result<Launch, BodyError>) -> String {
    let words = |launch: Launch| {
        format!("{}|{}", launch.program.file_name().unwrap().display(), launch.arguments.join("|"))
    };
    launch.map_or_else(|error| error.to_string(), words)
}

#[test]
fn a_name_resolves_to_one_exact_command() {
    let (machine, pad) = (Machine::new(), "edit|--new|x y|a$ b|5%");
    for (name, expected) in [
        ("text pad", pad),
        ("Block", pad),
        ("org.one.Pad.desktop", pad),
        ("pad", pad),
        ("kde-b", "edit|b|x y"),
        ("edit", "edit|x y"),
        ("twin", "several applications are called \"twin\": a, kde-b"),
        ("gone", "no application is called \"gone\""),
        ("top", "Top runs only in a terminal"),
        ("wrapped", "Wrapped takes its arguments inside another word, which is not safe"),
        ("bin/edit", "\"bin/edit\" is not the name of an application"),
    ] {
        assert_eq!(shown(machine.resolve(name, "x y")), expected, "{name}");
    }
}

#[test]
fn only_documents_and_web_or_mail_links_are_opened() {
    let machine = Machine::new();
    let opened = |what: Openable| shown(resolve_opening(what, &machine.variables));
    for (link, expected) in [
        ("https://a.test/b c", "xdg-open|https://a.test/b%20c"),
        ("mailto:a@b.test?subject=c d", "xdg-open|mailto:a@b.test?subject=c%20d"),
        ("mailto:a@b.test?%41ttach=notes", "a mailto link may not attach a file"),
        ("file:///notes", "file: links are not opened"),
        ("--help", "that is no link: relative URL without a base"),
    ] {
        assert_eq!(opened(Openable::Url(link)), expected);
    }
    for (name, is_opened) in
        [("shared", true), ("script.txt", false), ("shared/applications/a.desktop", false)]
    {
        assert_eq!(
            opened(Openable::File(&machine.home.path().join(name))).starts_with("xdg-open|/"),
            is_opened
        );
    }
}

#[test]
fn a_launch_reports_how_the_program_began() {
    let machine = Machine::new();
    assert_eq!(
        machine.launch("exit 3", &|| false).unwrap_err().to_string(),
        "It ended at once with exit code 3"
    );
    let handed_over =
        machine.launch("[ -d shared ] && [ $DISPLAY = :99999 ] && [ -z \"$CARGO\" ]", &|| false);
    assert_eq!(handed_over.unwrap().state, LaunchState::Finished);
}

#[test]
fn a_stop_takes_back_a_start() {
    let (machine, pid) = (Machine::new(), AtomicU32::new(0));
    let has_begun = || {
        let noted = std::fs::read_to_string(machine.home.path().join("pid")).unwrap_or_default();
        noted.trim().parse().map(|noted| pid.store(noted, Ordering::Relaxed)).is_ok()
    };
    assert!(matches!(
        machine.launch("echo $$ > pid; exec /bin/sleep 900", &has_begun),
        Err(BodyError::Stopped)
    ));
    let is_gone = || Ok(Running::with_id(pid.load(Ordering::Relaxed)).is_none().then_some(()));
    assert!(until(Duration::from_secs(60), &|| false, is_gone).unwrap().is_some());
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn an_argument_stays_one_word(argument in "[a %fU'\"$;\\\\\n]{0,12}") {
        let arguments = Machine::new().resolve("pad", &argument).unwrap().arguments;
        prop_assert_eq!(arguments, ["--new", &argument, "a$ b", "5%"]);
    }
}
