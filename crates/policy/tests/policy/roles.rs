//! What an agent in a role may read, write and run.

use jarvis_model::{Confinement, HeldRole};

use crate::fixture::Fixture;

fn list(items: &[&str]) -> Option<Vec<String>> {
    Some(items.iter().map(|item| item.to_string()).collect())
}

fn confined(confinements: &[Confinement]) -> Fixture {
    let mut fixture = Fixture::new();
    for confinement in confinements.iter().cloned() {
        let (anchors, named) = (vec![fixture.app.clone()], vec![fixture.app.join("src/lib.rs")]);
        fixture.policy.confine(HeldRole { name: "narrow".into(), confinement, anchors, named });
    }
    fixture
}

fn expect(fixture: &Fixture, denied: &str, allowed: &str) {
    let lines = |text: &str| text.lines().map(|line| line.trim().to_owned()).collect::<Vec<_>>();
    fixture.expect("deny role", &lines(denied));
    fixture.expect("allow", &lines(allowed));
}

#[test]
fn a_write_list_holds_for_the_shell_too() {
    let fixture = confined(&[Confinement {
        write: list(&["docs/reviews/**", "**/*.test.{js,ts}"]),
        ..Default::default()
    }]);
    expect(
        &fixture,
        r#"echo a > src/main.rs
        echo a > docs/reviews/../a.md
        echo a > "$UNKNOWN"
        ln -s ../../src docs/reviews/l && touch docs/reviews/l/a
        ln -s "$PWD/src" /tmp/new-link && touch /tmp/new-link/a
        sed -i s/a/b/ src/main.rs
        sed -n 'w src/a' src/main.rs
        awk '{ print > "src/a" }' src/main.rs
        git ls-files | xargs sed -i s/a/b/
        mv src/main.rs /tmp/
        rm -rf target
        touch ~/a
        cargo fmt
        cargo clippy --fix
        npm install a
        git commit -am a
        git stash
        git switch other
        git branch topic
        git config user.name a
        git restore --staged .
        git apply /tmp/missing.diff
        python3 -c 'print(1)'
        eval "$UNKNOWN"
        echo 'open"#,
        r#"mkdir -p docs/reviews && echo a > docs/reviews/a.md
        mkdir docs
        touch src/a.test.ts
        cat src/main.rs "$UNKNOWN" | tee /tmp/a 2>/dev/null
        cargo test; cargo fmt --check; npm test
        git status; git diff main...HEAD; git log -p; git show HEAD; git blame src/main.rs; git --version
        git branch -a; git branch --contains HEAD; git tag; git stash list; git remote -v; git config user.name
        git clone . /tmp/copy && git -C /tmp/copy commit -m a"#,
    );
}

#[test]
fn a_cold_reader_sees_only_what_was_named() {
    let fixture = confined(&[Confinement { reads_named: true, read: list(&["docs"]), ..Default::default() }]);
    expect(
        &fixture,
        r#"cat src/main.rs
        cat src/*.rs
        wc -l < src/main.rs
        cat ~/reference/spec.md
        cat "$UNKNOWN"
        rg main
        find . -name '*.rs'
        git ls-files | xargs cat
        git show HEAD:src/main.rs
        git log -p
        git grep main
        node -e 1"#,
        "cd src && sed -n 1,9p lib.rs\nls; grep -r a docs\ncat /etc/hosts /tmp/a\n./target/app --help",
    );
}

#[test]
fn commands_are_allowed_by_their_start_and_denied_anywhere() {
    let fixture = confined(&[
        Confinement {
            allow_commands: list(&["git diff", "git push", "uv run pytest", "find"]),
            ..Default::default()
        },
        Confinement { deny_commands: vec!["git push".into()], ..Default::default() },
    ]);
    expect(
        &fixture,
        "git commit -m diff\ngit -C diff status\ngit diff && ls\npytest\nsudo git diff\nfind src -exec touch {} +\ngit -C src push",
        "git --no-pager -C src diff HEAD\ncd src && timeout 9 bash -c 'git diff; echo done'\nuv run pytest -q",
    );
}
