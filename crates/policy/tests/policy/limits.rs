//! Calls that are very deep, long or wide.

use crate::fixture::Fixture;

/// Half of the main thread's stack on Windows, the smallest that we run on. Unoptimised frames are far larger.
const STACK_BYTES: usize = if cfg!(debug_assertions) { 3 << 20 } else { 512 << 10 };

fn verdict(command: String) -> String {
    let judge = move || {
        let fixture = Fixture::new();
        fixture.verdict(&fixture.shell(&command))
    };
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(judge).unwrap().join().unwrap()
}

#[test]
fn nesting_is_followed_to_the_limit_and_unclear_past_it() {
    let layers = [
        ("( ", " )"),
        ("{ ", "; }"),
        ("echo $(", ")"),
        ("echo \"${a:-$(", ")}\""),
        ("cat <(", ")"),
        ("if a; then ", "; fi"),
        ("if a; then b; elif ", "; then c; fi"),
        ("for a in b; do ", "; done"),
        ("case a in a) ", ";; esac"),
        ("a=($(", "))"),
        ("eval ", ""),
        ("sudo ", ""),
    ];
    for (open, close) in layers {
        let nested = |depth: usize| format!("{}cat ~/private/a{}", open.repeat(depth), close.repeat(depth));
        assert_eq!(verdict(nested(15)), "deny private", "{open}");
        for depth in [19, 39, 59, 119] {
            assert_ne!(verdict(nested(depth)), "allow", "{open}");
        }
        assert_eq!(verdict(nested(20_000)), "ask unclear", "{open}");
    }
}

#[test]
fn what_grows_without_bound_is_unclear() {
    let commands = [
        "ls && ".repeat(100_000) + "ls",
        "a ".repeat(100_000),
        "(".repeat(100_000),
        "f() ".repeat(10_000),
        format!("echo {}", "{a,b}".repeat(40)),
        format!("a=aaaaaaaa; {}", "a=$a$a; ".repeat(60)),
        format!("a=(a a); {}", "a=(\"${a[@]}\" \"${a[@]}\"); ".repeat(60)),
        "a='eval $a'; eval $a".into(),
        "echo 'sh x; sh x' > x; sh x".into(),
        (0..30).map(|level| format!("f{level}() {{ f{0}; f{0}; }}; ", level + 1)).collect::<String>() + "f0",
        (0..30).map(|level| format!("cd a{level}; ")).collect(),
        "a".repeat((64 << 20) + 1),
    ];
    for command in commands {
        let start: String = command.chars().take(40).collect();
        assert_eq!(verdict(command), "ask unclear", "{start}");
    }
}

#[test]
fn long_but_plain_calls_are_followed_to_their_end() {
    let starts = [
        format!("cat > big <<'EOF'\n{}EOF\n", "((((( $( ` \" and more of a long line\n".repeat(300_000)),
        "ls && ".repeat(1_990),
        "! ".repeat(10_000),
        (0..200).map(|number| format!("test a && v{number}=1; ")).collect(),
    ];
    for start in starts {
        assert_eq!(verdict(format!("{start}cat src/main.rs")), "allow");
        assert_eq!(verdict(format!("{start}cat ~/private/a")), "deny private");
    }
}

#[test]
fn a_glob_with_too_many_matches_counts_as_reading_its_folder() {
    let fixture = Fixture::new();
    (0..1_100).for_each(|number| fixture.create(&format!("many/{number}")));
    (0..1_100).for_each(|number| fixture.create(&format!("a{number}")));
    let verdicts = ["wc ~/many/*", "wc ~/*"].map(|command| fixture.verdict(&fixture.shell(command)));
    assert_eq!(verdicts, ["allow", "ask private-parent"]);
}

#[test]
fn the_end_of_a_long_loop_or_patch_is_judged_too() {
    let items: String = (0..2_500).map(|number| format!("dist/{number} ")).collect();
    assert_eq!(verdict(format!("for d in {items} /srv/data; do rm -rf $d; done")), "ask recursive-delete");
    let lines = "+a long line of a large new file\n".repeat(200_000);
    let text =
        format!("*** Begin Patch\n*** Add File: big\n{lines}*** Delete File: ../../private/a\n*** End Patch");
    assert_eq!(Fixture::new().verdict(&jarvis_model::ToolCall::Patch { text }), "deny private");
}
