//! `jarvis brief --summarize`.

use testkit::provider::Reply;

use super::logs::{Log, say};
use crate::ask::assistant;
use crate::fixtures::{add_health, each, shop};

#[test]
fn a_session_is_summed_up_once_and_a_personal_one_never() {
    let home = shop();
    add_health(&home);
    let log = Log::claude(&home, "work", "shop").prompt(9, "Fix the cart").reply(8, say("The cart works."));
    Log::claude(&home, "diary", "health").prompt(9, "Log my migraine").reply(8, say("Logged."));
    assert!(home.jarvis("", "brief --summarize").exited(1).stderr.contains("none is set up"));
    let jarvis = assistant(&home);
    [Reply::text("The cart is fixed."), Reply::Status(400), Reply::text("Tests were added.")]
        .into_iter()
        .for_each(|reply| jarvis.model.push(reply));
    let brief = || home.json("", "brief --summarize --since 1h");
    assert_eq!(each(&brief()["summaries"], "text"), ["The cart is fixed."]);
    assert_eq!((&brief()["summaries"][0]["cached"], jarvis.model.requests().len()), (&true.into(), 1));

    log.prompt(5, "Add tests").reply(4, say("Added."));
    assert!(brief()["warnings"].to_string().contains("not every session was summed up"));
    assert!(home.jarvis("", "brief --summarize").stdout.contains("Tests were added."));
    assert!(!format!("{:?}", jarvis.model.requests()).contains("migraine"));
}
