//! Joining the progress logs of two machines. Both write at the top, so git always finds them in conflict.

use std::collections::HashSet;

use jarvis_knowledge::Versions;

use super::{Block, Log, Page};

impl Log {
    /// Returns this log with what either side added, and without what either removed.
    ///
    /// A block that both edited stays in both forms. If both edited the text above the blocks, there is no result.
    pub fn merged(&self, recent: &Versions, archive: &Versions) -> Option<Self> {
        let page = |own: &Page, text: &str| Page { file: own.file.clone(), text: text.into() };
        let sides = [0, 1, 2].map(|at| Self {
            recent: page(&self.recent, &recent[at]),
            archive: page(&self.archive, &archive[at]),
        });
        let [parted, ours, theirs] = sides.each_ref().map(Self::blocks);
        let [in_parted, in_ours, in_theirs] =
            [&parted, &ours, &theirs].map(|blocks| HashSet::<_>::from_iter(blocks.iter().map(identity)));
        let stays = |block: &Block| {
            let own = identity(block);
            !in_parted.contains(own) || (in_ours.contains(own) && in_theirs.contains(own))
        };
        let (mut all, mut passed) = (Vec::new(), HashSet::new());
        let mut others = theirs.into_iter().filter(stays).peekable();
        for block in ours.into_iter().filter(stays) {
            let comes_first = |other: &Block| match in_ours.contains(identity(other)) {
                true => passed.contains(identity(other)),
                // A title starts with its time.
                false => in_theirs.contains(identity(&block)) || other.title() > block.title(),
            };
            let earlier = std::iter::from_fn(|| others.next_if(comes_first));
            all.extend(earlier.filter(|other| !in_ours.contains(identity(other))));
            passed.insert(identity(&block));
            all.push(block);
        }
        all.extend(others.filter(|other| !in_ours.contains(identity(other))));
        let heads =
            Self { recent: page(&self.recent, head(recent)?), archive: page(&self.archive, head(archive)?) };
        heads.holding(&all, all.len()).ok()
    }
}

fn identity<'t>(block: &Block<'t>) -> &'t str {
    block.0.trim_end()
}

fn head(versions: &Versions) -> Option<&str> {
    let [parted, ours, theirs] = versions.each_ref().map(|text| super::split(text).0);
    if ours == parted { Some(theirs) } else { (theirs == parted || theirs == ours).then_some(ours) }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn log(recent: &str) -> Log {
        let page = |text: &str| Page { file: Default::default(), text: text.into() };
        Log { recent: page(recent), archive: page("") }
    }

    fn merged(sides: [&Log; 3]) -> Option<Log> {
        sides[1].merged(&sides.map(|log| log.recent.text.clone()), &sides.map(|log| log.archive.text.clone()))
    }

    #[test]
    fn edits_and_removals_by_hand_are_kept() {
        let parted = log("# Log\n## C\nc\n## B\nb\n## A\na\n");
        let ours = log("# Log\n## D\nd\n## C\nc\n## A\nmine\n");
        let theirs = log("# Ours\n## C\nedited\n## B\nb\n## A\nyours\n");
        assert_eq!(
            merged([&parted, &ours, &theirs]).unwrap().recent.text,
            "# Ours\n## D\nd\n## C\nedited\n## A\nmine\n## A\nyours\n"
        );
        assert!(merged([&parted, &log("# Mine\n"), &theirs]).is_none());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn each_block_stands_once_and_newest_first(shared in 0..25_usize, is_ours in prop::collection::vec(any::<bool>(), 0..30)) {
            let (mut sides, count) = ([log(""), log(""), log("")], shared + is_ours.len());
            for minute in 0..count {
                let time = Timestamp::from_second(60 * minute as i64).unwrap();
                for (at, side) in sides.iter_mut().enumerate() {
                    if minute < shared || at == 2 - usize::from(is_ours[minute - shared]) {
                        *side = side.with(&minute.to_string(), time).unwrap();
                    }
                }
            }
            let log = merged(sides.each_ref()).unwrap();
            let texts = Vec::from_iter(log.blocks().iter().map(Block::text));
            prop_assert_eq!(texts, Vec::from_iter((0..count).rev().map(|minute| minute.to_string())));
            prop_assert_eq!(log.recent.split().1.len(), count.min(10));
        }
    }
}
