use jarvis_tasks::thread::{Content, Outbox, Setback};
use jiff::Timestamp;
use proptest::prelude::*;

use crate::seeded;

const NOW: Timestamp = Timestamp::UNIX_EPOCH;

fn comment(number: usize) -> Content {
    Content::Comment { is_on_pull: false, is_result: false, body: number.to_string() }
}

#[test]
fn the_wait_doubles_and_has_an_end() {
    let mut outbox = Outbox::default();
    outbox.add(0, comment(0));
    let waits = (0..12).map(|_| {
        outbox.fail(Setback::Passing, "down".into(), NOW);
        (0..=900).find(|&second| outbox.next(Timestamp::from_second(second).unwrap()).is_some())
    });
    let wanted = [3, 6, 12, 24, 48, 96, 192, 384, 768, 900, 900].map(Some);
    assert_eq!(Vec::from_iter(waits), [&wanted[..], &[None]].concat());
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn comments_leave_in_order_the_last_status_wins_and_a_doubt_stays(events in prop::collection::vec(0..7_usize, 0..60)) {
        let (mut outbox, mut added, mut sent, mut doubted) = (Outbox::default(), Vec::new(), Vec::new(), None);
        for (number, event) in events.into_iter().chain([6, 2].repeat(60)).enumerate() {
            let next = outbox.next(Timestamp::MAX).cloned();
            match (event, next) {
                (0 | 1, _) => {
                    added.push(if event == 0 { comment(number) } else { Content::Status(number.to_string()) });
                    outbox.add(0, added.last().unwrap().clone());
                }
                (2, Some(letter)) => {
                    prop_assert_eq!(letter.is_in_doubt, doubted == Some(letter.id));
                    outbox.settle(letter.id);
                    sent.push(letter.content);
                }
                (3, Some(letter)) => {
                    outbox.doubt(NOW);
                    doubted = Some(letter.id);
                }
                (4 | 5, Some(_)) => outbox.fail([Setback::Passing, Setback::Lasting][event - 4], String::new(), NOW),
                _ => outbox.resume(),
            }
            outbox = serde_json::from_str(&serde_json::to_string(&outbox).unwrap()).unwrap();
        }
        let [(statuses, comments), (sent_statuses, sent_comments)]: [(Vec<_>, Vec<_>); 2] =
            [added, sent].map(|all| all.into_iter().partition(|content| matches!(content, Content::Status(_))));
        prop_assert_eq!((statuses.last(), comments), (sent_statuses.last(), sent_comments));
    }
}
