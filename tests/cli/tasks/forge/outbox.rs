//! A forge that fails. `cargo xtask e2e forge` has many more runs.

use serde_json::json;
use testkit::forge::{Fault, Request};

use super::{FIX, Shop, append};

fn posts_plan(request: &Request) -> bool {
    request.method == "POST" && request.body["body"].as_str().is_some_and(|body| body.contains("### Plan"))
}

#[test]
fn a_comment_in_doubt_is_looked_for_and_a_strangers_copy_is_not_taken_for_it() {
    for is_stored in [true, false] {
        let (shop, mut is_first) = (Shop::new(FIX), true);
        shop.forge.state().fault = Some(Box::new(move |request| {
            (posts_plan(request) && std::mem::take(&mut is_first))
                .then(|| Fault::Drop(Box::new(|| {}), is_stored))
        }));
        let mut running = crate::tasks::start(&shop.home, "work --once");
        let lost = || {
            shop.forge
                .state()
                .requests
                .iter()
                .find(|request| request.status == 0)
                .map(|request| request.body["body"].clone())
        };
        crate::tasks::wait_until("the fault", || lost().is_some());
        shop.forge.say("shop", 1, "stranger", lost().unwrap().as_str().unwrap());
        running.wait().unwrap();
        assert_eq!(shop.forge.said("shop", 1).len(), 2);
    }
}

#[test]
fn where_it_cannot_tell_it_stops_for_the_user() {
    let (shop, mut is_blind) = (Shop::new(FIX), false);
    shop.forge.state().fault = Some(Box::new(move |request| match posts_plan(request) {
        true => {
            is_blind = true;
            Some(Fault::Answer(502, Vec::new(), "", true))
        }
        false => (is_blind && request.path.contains("/comments"))
            .then(|| Fault::Answer(403, Vec::new(), "Forbidden", false)),
    }));
    let task = shop.work()["tasks"][0].clone();
    assert!(
        task["needs_user"] == true
            && task["standing"].as_str().unwrap().starts_with("cannot write to its forge"),
        "{task}"
    );
    shop.forge.state().fault = None;
    shop.work();
    assert_ne!(shop.task()["unsent"], 0);
    assert_eq!(
        (
            shop.home.json("", task["next"].as_str().unwrap())["unsent"].clone(),
            shop.forge.said("shop", 1).len()
        ),
        (json!(0), 2)
    );
}

#[test]
fn a_deleted_status_is_written_anew() {
    let shop = Shop::new(FIX);
    shop.work();
    shop.forge.state().repo("shop").comments.remove(0);
    let shop = shop.approved();
    assert!(shop.forge.said("shop", 1).len() == 2 && shop.last_said(1).contains("is **completed**"));
}

#[test]
fn a_rate_limit_holds_every_process_back() {
    let limits = [
        (429, vec![("Retry-After", "600".into())], ""),
        (403, vec![("X-RateLimit-Remaining", "0".into()), ("X-RateLimit-Reset", "9999999999".into())], ""),
        (403, Vec::new(), "You have exceeded a secondary rate limit"),
    ];
    for (status, headers, message) in limits {
        let shop = Shop::on("github", FIX);
        shop.forge.state().fault =
            Some(Box::new(move |_| Some(Fault::Answer(status, headers.clone(), message, false))));
        (0..2).for_each(|_| {
            assert!(
                shop.home.jarvis("", "work --once").exited(1).stderr.contains("has set a rate limit until")
            )
        });
        assert_eq!(shop.forge.state().requests.len(), 1);
    }
}

#[test]
fn a_redirect_is_followed_within_the_forge_and_never_out_of_it() {
    let (shop, other) = (Shop::new(FIX), testkit::forge::Forge::start());
    shop.home.write(super::CARD, shop.home.read(super::CARD).replace("acme/shop", "acme/old"));
    for (start, code) in [(other.url(), 1), (shop.forge.url(), 0)] {
        shop.forge.state().fault = Some(Box::new(move |request| {
            let moved = vec![("Location", format!("{start}{}", request.path.replace("/old", "/shop")))];
            request
                .path
                .contains("/old")
                .then(|| Fault::Answer(if request.method == "GET" { 301 } else { 307 }, moved, "", false))
        }));
        shop.home.jarvis("", "work --once").exited(code);
    }
    assert_eq!((other.state().requests.len(), shop.forge.said("shop", 1).len()), (0, 2));
}

#[test]
fn a_command_after_a_full_page_that_has_not_changed_is_found() {
    let shop = Shop::on("github", FIX);
    shop.work();
    for _ in 0..98 {
        shop.forge.say("shop", 1, "stranger", "Me too.");
    }
    shop.work();
    assert_eq!(shop.tell(1, "owner", "/jarvis cancel")["state"], "cancelled");
}

#[test]
fn one_failing_repository_holds_up_no_other() {
    let shop = Shop::new(FIX);
    shop.home.repository("annex", &["index.md"]);
    shop.home.jarvis("annex", "init --yes").succeeded();
    append(&shop.home, ".jarvis/projects/annex/scope.toml", &shop.forge.host(&shop.home, "annex", "gitea"));
    shop.forge.state().fault = Some(Box::new(|request| {
        request.path.contains("annex").then(|| Fault::Answer(500, Vec::new(), "", false))
    }));
    let worked = shop.home.jarvis("", "work --once --json").exited(1).json();
    assert_eq!(
        (worked["errors"].as_array().unwrap().len(), &worked["tasks"][0]["next"]),
        (1, &json!("task approve 1"))
    );
}

#[test]
fn nothing_is_sent_to_a_host_that_is_not_allowed_or_during_a_stop() {
    let shop = Shop::new(FIX);
    shop.work();
    let before = shop.forge.state().requests.len();
    shop.home.jarvis("", "stop --session task-1").succeeded();
    shop.home.json("", "task cancel 1");
    crate::fixtures::set(&shop.home, "allowed_hosts", "[]");
    assert!(shop.home.jarvis("", "work --once").exited(1).stderr.contains("to allowed_hosts in"));
    assert_eq!(shop.forge.state().requests.len(), before);
}

#[test]
fn a_refused_push_is_told_on_the_issue_and_retried_from_there() {
    let (shop, hook) = (Shop::new(FIX), "forge/shop.git/hooks/pre-receive");
    shop.home.write(hook, "#!/bin/sh\necho It is protected. >&2; exit 1\n");
    jarvis_sys::fs::set_executable(&shop.home.path(hook), true).unwrap();
    let shop = shop.approved();
    assert!(
        shop.last_said(1).contains("It is protected.")
            && shop.forge.labels("shop", 1) == ["jarvis", "jarvis:blocked"]
    );
    std::fs::remove_file(shop.home.path(hook)).unwrap();
    assert_eq!(shop.tell(1, "owner", "/jarvis retry")["pull_requests"][0]["number"], 2);
    assert!(!shop.home.path("agent/work-2.prompt").exists());
}

#[test]
fn a_token_that_lost_its_rights_shows_in_the_task_and_a_deleted_issue_ends_it() {
    let shop = Shop::new(FIX);
    shop.work();
    let refuse = |part: &'static str| {
        shop.forge.state().fault = Some(Box::new(move |request| {
            request.path.contains(part).then(|| Fault::Answer(404, Vec::new(), "", false))
        }));
        shop.home.jarvis("", "work --once");
        shop.task()
    };
    assert!(refuse("/shop")["standing"].as_str().unwrap().starts_with("cannot read its forge"));
    assert_eq!(refuse("nothing")["standing"], "its plan waits for your approval");
    assert_eq!(refuse("/issues/1")["standing"], "ended. The issue was deleted");
    assert_eq!(shop.home.json("", "")["tasks"], json!([]));
}
