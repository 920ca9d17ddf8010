//! `jarvis disk`, and the grants of the body.

use crate::ask::assistant;
use crate::fixtures::{home, shop};

#[test]
fn a_grant_covers_one_folder_and_one_kind_of_use() {
    let home = shop();
    let jarvis = assistant(&home);
    home.write("papers/old/a.txt", "a");
    home.write("papers-2/b.txt", "b");
    insta::assert_snapshot!(home.transcript("shop", "disk find a ~/papers"), @r"
    exit 1
    --- stderr
    error: this needs your yes, as A1: Jarvis has no grant to read files in ~/papers and below

    hint: `jarvis approve A1` allows it once, and with --always from now on
    ");
    jarvis.granted("disk find a ~/papers").succeeded();
    assert_eq!(jarvis.jarvis("disk read ../papers/old/a.txt").succeeded().stdout, "a\n");
    home.link("papers-2/b.txt", "papers/link.txt");
    for beyond in [
        "read ~/papers-2/b.txt",
        "read ~/papers/link.txt",
        "read ~/papers/../papers-2/b.txt",
        "trash ~/papers/old/a.txt",
    ] {
        assert!(
            jarvis.jarvis(&format!("disk {beyond}")).exited(1).stderr.contains("needs your yes"),
            "{beyond}"
        );
    }

    jarvis.granted("disk write ~/papers/c.txt c").succeeded();
    for allowed in [
        "write ~/papers/c.txt new --replace",
        "move ~/papers/c.txt ~/papers/old",
        "trash ~/papers/old",
        "trash ~/papers/link.txt",
    ] {
        jarvis.jarvis(&format!("disk {allowed}")).succeeded();
    }
    assert_eq!([home.read(".local/share/Trash/files/old/c.txt"), home.read("papers-2/b.txt")], ["new", "b"]);
    for beyond in
        ["trash ~/papers", "move ~/papers-2/b.txt ~/papers", "write ~/papers/.git/hooks/x y", "trash ~"]
    {
        jarvis.jarvis(&format!("disk {beyond}")).exited(1);
    }
    jarvis.jarvis("stop").succeeded();
    assert!(jarvis.jarvis("disk write ~/papers/d.txt d").exited(1).stderr.contains("stopped"));
}

#[test]
fn an_approval_binds_the_text_and_passes_once() {
    let home = home();
    home.jarvis("", "disk write notes/a.txt one").exited(1);
    home.jarvis("", "approve A1").succeeded();
    home.jarvis("", "disk write notes/a.txt two").exited(1);
    home.jarvis("", "disk write notes/a.txt one").succeeded();
    std::fs::remove_file(home.path("notes/a.txt")).unwrap();
    home.jarvis("", "disk write notes/a.txt one").exited(1);
}

#[test]
fn the_policy_holds_inside_a_granted_folder() {
    let home = shop();
    home.write(".jarvis/projects/shop/policy.toml", "read_only = [\"api\"]\n");
    let jarvis = assistant(&home);
    jarvis.granted("disk write a.txt a").succeeded();
    for line in ["write api/new.rs x", "trash api/main.rs", "move api/main.rs main.rs", "trash api"] {
        assert!(jarvis.jarvis(&format!("disk {line}")).exited(1).stderr.contains("read-only"), "{line}");
    }
}

#[test]
fn what_this_machine_lacks_is_unavailable() {
    let home = home();
    for line in ["window list", "window screenshot", "app open https://example.com", "printer status"] {
        assert!(home.jarvis("", line).exited(1).stderr.starts_with("error: unavailable: "), "{line}");
    }
}
