//! The rules, policy and settings under which a plan was made.

use std::collections::BTreeMap;

use jarvis_model::Digest;
use serde::{Deserialize, Serialize};

const MAX_NAMED: usize = 5;

/// The digest of each part, under a name that a person knows it by.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Terms(BTreeMap<String, String>);

impl Terms {
    /// Adds a part. How its file was saved makes no difference.
    pub fn add(&mut self, name: String, text: &str) {
        let lines = text.lines().map(str::trim_end).filter(|line| !line.is_empty());
        let entry = self.0.entry(name).or_default();
        *entry = Digest::of([entry.as_str()].into_iter().chain(lines)).to_string();
    }

    /// Returns, in words, how `now` differs from these.
    pub fn change(&self, now: &Self) -> Option<String> {
        let of_old = self.0.iter().filter_map(|(name, digest)| match now.0.get(name) {
            None => Some(format!("{name} was removed")),
            Some(other) => (other != digest).then(|| format!("{name} changed")),
        });
        let added =
            now.0.keys().filter(|name| !self.0.contains_key(*name)).map(|name| format!("{name} was added"));
        let mut changes: Vec<_> = of_old.chain(added).collect();
        if changes.len() > MAX_NAMED {
            let more = changes.split_off(MAX_NAMED).len();
            changes.push(format!("and {more} more"));
        }
        (!changes.is_empty()).then(|| changes.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn terms(parts: &[(&str, &str)]) -> Terms {
        let mut terms = Terms::default();
        parts.iter().for_each(|(name, text)| terms.add((*name).into(), text));
        terms
    }

    #[test]
    fn each_kind_of_change_is_named_and_line_ends_are_none() {
        let old = terms(&[("rule A", "one\ntwo\n"), ("rule B", "b"), ("rule C", "c")]);
        assert_eq!(
            old.change(&terms(&[("rule A", "one \r\n\r\ntwo"), ("rule B", "b"), ("rule C", "c")])),
            None
        );
        assert_eq!(
            old.change(&terms(&[("rule A", "one two"), ("rule C", "c"), ("rule D", "d")])).unwrap(),
            "rule A changed, rule B was removed, rule D was added"
        );
    }
}
