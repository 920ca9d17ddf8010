//! The base as a git repository, and as pages that can be read without Jarvis.

use std::path::PathBuf;

use testkit::Home;

use crate::fixtures::{add_health, context_ids, home, rule, shop};

#[test]
fn a_change_commits_nothing_of_the_users_own() {
    let home = shop();
    home.write(".jarvis/core/rules/staged.md", "staged");
    home.git(".jarvis", "add core/rules/staged.md");
    home.write(".jarvis/core/rules/new.md", "new");
    let file = ".jarvis/projects/shop/rules/shop.md";
    home.write(file, home.read(file) + "- Owner: me\n");

    home.jarvis("shop", "rule remove SHOP-001").succeeded();
    assert_eq!(home.git(".jarvis", "show HEAD:projects/shop/rules/shop.md"), rule("SHOP-002", "").trim_end());
    assert_eq!(home.read(file), rule("SHOP-002", "") + "- Owner: me\n");
    let status = "A  core/rules/staged.md\n M projects/shop/rules/shop.md\n?? core/rules/new.md";
    assert_eq!(home.git(".jarvis", "status --porcelain"), status);
}

#[test]
fn an_edit_that_cannot_be_told_from_the_users_is_left_to_them() {
    let home = shop();
    home.write(".jarvis/core/rules/new.md", rule("NEW-001", "") + &rule("NEW-002", ""));
    let saved = &home.json("shop", "rule remove NEW-001")["saved"];
    assert_eq!(saved["uncommitted"][0], home.path(".jarvis/core/rules/new.md").to_str().unwrap());
    assert_eq!(home.git(".jarvis", "status --porcelain"), "?? core/rules/new.md");
    assert!(home.read(saved["copies"][0].as_str().unwrap()).contains("NEW-001"));
}

#[test]
fn changes_made_at_once_are_one_commit_each() {
    let home = &shop();
    std::thread::scope(|threads| {
        for number in 0..6 {
            threads.spawn(move || {
                home.jarvis("shop", &format!("rule add NEW-00{number} --invariant x")).succeeded()
            });
        }
    });
    assert_eq!(home.git(".jarvis", "log -6 --format=%s").matches("Add the rule").count(), 6);
    assert_eq!(home.git(".jarvis", "status --porcelain"), "");
}

#[test]
fn a_stop_in_a_mistyped_base_fails() {
    let home = shop();
    assert!(home.jarvis("", "--home .jarvs stop").exited(1).stderr.contains("nothing was stopped"));
    assert!(!home.path(".jarvs").exists());
}

/// Returns two machines that share the shop's base through a bare repository.
fn two_machines() -> (Home, Home) {
    let (first, second) = (shop(), home());
    first.git("", "init --quiet --bare remote.git");
    first.jarvis("", "sync --remote remote.git --yes").succeeded();
    first.jarvis("", "sync --remote typo.git --yes").exited(1);
    second.git("", &format!("clone --quiet {} .jarvis", first.path("remote.git").display()));
    (first, second)
}

#[test]
fn two_machines_merge_their_changes() {
    let (first, second) = two_machines();
    first.jarvis("", "project add --group --id aaa").succeeded();
    second.jarvis("", "project add --group --id aab").succeeded();
    second.jarvis("", "rule add NEW-001 --project core --invariant x").succeeded();
    for machine in [&first, &second, &first] {
        machine.jarvis("", "sync").succeeded();
    }
    assert_eq!(first.git(".jarvis", "rev-parse HEAD"), second.git(".jarvis", "rev-parse HEAD"));
    assert_eq!(context_ids(&first, "", ""), "CORE-001 NEW-001");
    assert!(first.read(".jarvis/catalogue/README.md").contains("- [aaa](scopes/aaa.md): a group\n- [aab]"));
}

#[test]
fn two_machines_progress_logs_are_joined_and_no_unsaved_edit_is_replaced() {
    let (first, second) = two_machines();
    let add = |machine: &Home, text: &str| {
        machine.jarvis("", &format!("progress add --scope shop --text {text}")).succeeded()
    };
    for round in 0..2 {
        for number in 0..6 {
            add(&first, &format!("first-{round}{number}"));
            add(&second, &format!("second-{round}{number}"));
        }
        for machine in [&first, &second, &first] {
            machine.jarvis("", "sync").succeeded();
        }
    }
    assert_eq!(first.git(".jarvis", "rev-parse HEAD"), second.git(".jarvis", "rev-parse HEAD"));
    let [recent, archive] = ["", "-archive"].map(|end| format!(".jarvis/projects/shop/PROGRESS{end}.md"));
    let all = first.read(&recent) + &first.read(&archive);
    assert_eq!(["\nfirst-", "\nsecond-", "<<<"].map(|text| all.matches(text).count()), [12, 12, 0]);
    assert_eq!(second.git(".jarvis", "status --porcelain"), "");

    for (machine, heading) in [(&first, "One"), (&second, "Two")] {
        machine.write(&recent, machine.read(&recent).replacen("## ", &format!("## {heading}\n## "), 1));
        machine.commit_all(".jarvis");
    }
    first.jarvis("", "sync").succeeded();
    second.write(&archive, "unsaved");
    assert!(second.jarvis("", "sync").exited(1).stderr.contains("both changed projects/shop/PROGRESS.md"));
    assert_eq!(second.read(&archive), "unsaved");
}

#[test]
fn a_conflict_leaves_the_base_as_it_was() {
    let (first, second) = two_machines();
    for (machine, text) in [(&first, "one"), (&second, "two")] {
        machine.write(".jarvis/core/rules/core.md", text);
        machine.commit_all(".jarvis");
    }
    first.jarvis("", "sync").succeeded();
    second.write(".jarvis/projects/api/rules/api.md", "unsaved");
    let head = second.git(".jarvis", "rev-parse HEAD");
    assert!(second.jarvis("", "sync").exited(1).stderr.contains("both changed core/rules/core.md"));
    assert_eq!(second.git(".jarvis", "rev-parse HEAD"), head);
    assert_eq!(second.git(".jarvis", "status --porcelain"), " M projects/api/rules/api.md");
    assert_eq!(second.read(".jarvis/core/rules/core.md"), "two");
}

/// Returns the Markdown files that a page links to.
fn links(page: &PathBuf) -> Vec<PathBuf> {
    let text = std::fs::read_to_string(page).unwrap();
    let targets = text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap().replace("%20", " "));
    let paths = targets.map(|target| page.parent().unwrap().join(target).canonicalize().unwrap());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "md")).collect()
}

#[test]
fn links_alone_lead_from_the_entry_point_to_a_packages_whole_chain() {
    let home = shop();
    add_health(&home);
    home.write("shop/web/.jarvis/rules/team rules.md", rule("TEAM-001", ""));
    home.write(".jarvis/projects/api/rules/errors.md", rule("ERR-001", ""));
    let card = ".jarvis/projects/web/scope.toml";
    home.write(card, home.read(card) + "includes = [\"api:errors.md\"]\n");
    home.jarvis("", "module add engineering").succeeded();

    let catalogue = links(&home.path(".jarvis/AGENTS.md")).remove(0);
    assert!(!std::fs::read_to_string(&catalogue).unwrap().contains("health"));
    let mut reached = vec![links(&catalogue).into_iter().find(|page| page.ends_with("web.md")).unwrap()];
    let mut next = 0;
    while let Some(page) = reached.get(next) {
        let new: Vec<_> = links(page).into_iter().filter(|link| !reached.contains(link)).collect();
        reached.extend(new);
        next += 1;
    }
    let text: String = reached.iter().map(|page| std::fs::read_to_string(page).unwrap()).collect();
    let mut ids: Vec<_> =
        text.lines().filter_map(|line| line.strip_prefix("### ")?.split(':').next()).collect();
    ids.sort_unstable();
    let chain = "CORE-001 ENG-CHECKS-001 ENG-FINDINGS-001 ENG-LEGACY-001 ENG-PAUSE-001 ENG-POLL-001 ENG-READ-001 ERR-001 REL-001 SHOP-001 SHOP-002 TEAM-001 UI-001 WEB-001 WEB-002";
    assert_eq!(ids.join(" "), chain);
}
