//! Command rules, and how the files along a chain add up.

use std::path::Path;

use jarvis_model::{Objection, Verdict};
use jarvis_policy::{Judgement, Layer};

use crate::fixture::{Fixture, parse, policy, spell};

const NO_PUBLISH: &str =
    "[[commands]]\nid = 'no-publish'\nprogram = 'npm'\nargs = 'publish'\nverdict = 'deny'";

#[derive(Clone, Copy, PartialEq)]
enum Owner {
    Chain,
    Elsewhere,
    Repository,
}

type Files<'a> = &'a [(Owner, &'a str)];

fn layered(files: Files) -> Fixture {
    let mut fixture = Fixture::new();
    fixture.policy = policy(&fixture.home, "", &[]);
    for &(owner, text) in files {
        let (in_chain, from_repository) = (owner != Owner::Elsewhere, owner == Owner::Repository);
        let layer = Layer { origin: Path::new("/policy.toml"), anchors: &[], in_chain, from_repository };
        fixture.policy.add(&parse(text), &layer);
    }
    fixture
}

/// Returns all verdicts, with those that are only logged in brackets.
fn spell_all(Judgement { verdicts, logged }: &Judgement) -> String {
    let logged = logged.iter().map(|verdict| format!("({})", spell(verdict)));
    verdicts.iter().map(spell).chain(logged).collect::<Vec<_>>().join(", ")
}

#[test]
fn arguments_match_as_people_expect() {
    let cases: [(&str, &str, &[&str], &[&str]); 10] = [
        (
            "'git'",
            "'push --force'",
            &[
                "git -C x push origin main --force",
                "sudo bash -c 'git push -uf'",
                "/usr/bin/git --no-pager push -f",
            ],
            &[
                "git push",
                "git stash push --force",
                "git push --force-with-lease",
                "echo git push --force",
                "git push -- --force",
            ],
        ),
        (
            "['npm', 'pnpm']",
            "'publish'",
            &["pnpm -r publish", "npm --registry a publish"],
            &["npm run publish", "yarn publish"],
        ),
        ("'cargo publish'", "[]", &["cargo +nightly publish"], &["cargo test publish"]),
        (
            "'rm'",
            "['-rf', '/data*']",
            &["rm -fr a /data/b", "rm --recursive --force /data"],
            &["rm -f /data", "rm -rf a"],
        ),
        (
            "'kubectl'",
            "'delete|apply --context prod*'",
            &["kubectl --context=prod-1 delete a", "kubectl apply --context prod"],
            &["kubectl delete a", "kubectl --context prod get a"],
        ),
        (
            "'kubectl'",
            "'--context=prod'",
            &["kubectl --context prod get"],
            &["kubectl --context dev get prod"],
        ),
        ("'psql'", "'*DROP TABLE*'", &["psql db -c 'DROP TABLE a'"], &["psql -c 'SELECT 1'"]),
        (
            "'./deploy.sh'",
            "'prod'",
            &["scripts/deploy.sh web prod", "bash deploy.sh prod"],
            &["cat deploy.sh prod", "./deploy.sh dev"],
        ),
        ("'vercel'", "[]", &["npx -y vercel@latest"], &["which vercel"]),
        ("'chmod'", "777", &["chmod -R 777 src"], &["chmod 755 777"]),
    ];
    for (program, args, matching, others) in cases {
        let rule = format!("[[commands]]\nid = 'a'\nprogram = {program}\nargs = {args}\nverdict = 'deny'");
        let fixture = layered(&[
            (Owner::Chain, "relax = ['git-destructive', 'recursive-delete']"),
            (Owner::Chain, &rule),
        ]);
        fixture.expect("deny a", matching);
        fixture.expect("allow", others);
    }
}

#[test]
fn only_the_owner_s_chain_can_loosen() {
    use Owner::{Chain, Elsewhere, Repository};
    let asking = NO_PUBLISH.replace("deny", "ask");
    let (code, publish, private) = ("node -e 1", "npm publish", "ls ~/private");
    let cases: [(Files, &str, &str); 17] = [
        (&[], "node -e 1; cat .env .env.local", "deny credentials, ask inline-code"),
        (&[(Chain, "relax = 'inline-code'"), (Chain, "")], code, ""),
        (&[(Elsewhere, "relax = 'inline-code'\nmode = 'off'")], code, "ask inline-code"),
        (&[(Repository, "relax = 'inline-code'\nmode = 'off'")], code, "ask inline-code"),
        (&[(Chain, "mode = 'log'"), (Chain, "")], code, "(ask inline-code)"),
        (&[(Chain, "mode = 'off'"), (Chain, "mode = 'enforce'")], code, "ask inline-code"),
        (&[(Chain, "mode = 'off'\nrelax = 'jarvis-state'")], "ls ~/.jarvis/state", "deny jarvis-state"),
        (&[(Elsewhere, NO_PUBLISH)], publish, ""),
        (&[(Chain, NO_PUBLISH), (Chain, "mode = 'log'")], publish, "(deny no-publish)"),
        (&[(Chain, "mode = 'off'"), (Repository, NO_PUBLISH)], publish, "deny no-publish"),
        (&[(Chain, NO_PUBLISH), (Repository, &asking)], publish, "deny no-publish"),
        (&[(Chain, &asking), (Repository, NO_PUBLISH)], publish, "deny no-publish"),
        (&[(Elsewhere, "private = 'private'"), (Chain, "mode = 'off'")], private, "deny private"),
        (&[(Chain, "private = 'private'\nmode = 'log'")], private, "(deny private)"),
        (&[(Chain, "private = 'private'\nmode = 'off'")], private, ""),
        (&[(Repository, "private = 'private'\nmode = 'off'")], private, "deny private"),
        (&[(Chain, "private = 'private'\nrelax = 'private-parent'")], "du ~", ""),
    ];
    for (index, (files, command, expected)) in cases.into_iter().enumerate() {
        let fixture = layered(files);
        let judgement = fixture.policy.judge(&fixture.effects(&fixture.shell(command)));
        assert_eq!(spell_all(&judgement), expected, "case {index}");
    }
}

#[test]
fn the_gate_s_verdicts_are_settled_like_any_other() {
    let objection =
        |rule: &str| Objection { rule: rule.into(), reason: String::new(), safe_path: String::new() };
    let fixture = layered(&[(Owner::Chain, &format!("mode = 'log'\n{NO_PUBLISH}"))]);
    let mut judgement = Judgement::default();
    for verdict in [
        Verdict::Ask(objection("jarvis-change")),
        Verdict::Deny(objection("role")),
        Verdict::Deny(objection("role")),
    ] {
        fixture.policy.add_verdict(&mut judgement, verdict);
    }
    assert_eq!(spell_all(&judgement), "deny role, (ask jarvis-change)");
    let ids = ["role", "disk", "no-publish", "unknown"];
    assert_eq!(ids.map(|id| fixture.policy.enforces(id)), [true, false, false, false]);
    let fixture = layered(&[(Owner::Chain, NO_PUBLISH)]);
    assert_eq!(ids.map(|id| fixture.policy.enforces(id)), [true, true, true, false]);
}
