//! The values of variables, and the operators of `${...}`.

use super::Shell;
use super::state::State;
use crate::programs::Argument;
use crate::{disk, limits};

impl Shell<'_> {
    /// Returns a variable's elements. The agent's shell may hold variables that we never saw.
    pub fn variable(&mut self, name: &str, state: &State) -> Option<Vec<Argument>> {
        if let Some(value) = state.variables.get(if name == "*" { "@" } else { name }) {
            let bytes = size_of_val(&value[..]) + value.iter().map(|item| item.text.len()).sum::<usize>();
            return self.spend(bytes).then(|| value.to_vec());
        }
        let value = match (name, name.parse::<usize>()) {
            (_, Ok(position)) => {
                state.variables.get("@")?.get(position.checked_sub(1)?).cloned().unwrap_or_default()
            }
            ("HOME", _) => Argument::path_of(self.place.home),
            ("PWD", _) => Argument::path_of(state.folder.as_ref()?),
            // These describe the hook's own process and not the agent's shell.
            ("OLDPWD" | "_", _) => return None,
            // What these two mean is plain, even where the hook was not given them.
            ("TMPDIR", _) if !self.place.variables.contains_key(name) => Argument::known("/tmp"),
            ("SHELL", _) if !self.place.variables.contains_key(name) => Argument::known("/bin/sh"),
            _ => Argument::known(self.place.variables.get(name)?),
        };
        Some(vec![value])
    }

    pub fn parameter(
        &mut self,
        name: &str,
        subscript: &str,
        operator: &str,
        operand: Argument,
        state: &mut State,
    ) -> Option<Vec<Argument>> {
        let is_whole = matches!(name, "@" | "*") || matches!(subscript, "@" | "*");
        let index = if subscript.is_empty() { Some(0) } else { subscript.parse().ok() };
        // An index that we cannot work out may pick any element.
        let values = self.variable(name, state).map(|values| match index.filter(|_| !is_whole) {
            Some(index) => vec![values.into_iter().nth(index).unwrap_or_default()],
            None => values,
        });
        let is_set = values.iter().flatten().any(|value| !value.text.is_empty() && value.known != Some(0));
        match operator {
            ":=" | "=" if !is_set => {
                state.set(name, vec![operand.clone()]);
                Some(vec![operand])
            }
            ":-" | "-" if !is_set => Some(vec![operand]),
            ":+" | "+" if is_set || values.is_none() => Some(vec![operand]),
            "#" | "##" | "%" | "%%" | "/" | "//" => {
                values?.iter().map(|value| self.edited(value, operator, &operand)).collect()
            }
            _ => values,
        }
    }

    fn edited(&mut self, value: &Argument, operator: &str, operand: &Argument) -> Option<Argument> {
        let (text, length) = (value.text.as_str(), value.text.len() + operand.text.len());
        if !value.is_known() || !operand.is_known() || length > limits::PATH_BYTES {
            return None;
        }
        if operator.starts_with('/') {
            let (old, new) = operand.text.split_once('/').unwrap_or((&operand.text, ""));
            let count = if operator == "/" { 1 } else { usize::MAX };
            let is_plain = !old.is_empty() && !disk::has_wildcard(old);
            return is_plain.then(|| Argument::known(text.replacen(old, new, count)));
        }
        // Each cut is matched afresh, so the work grows with the square of the length.
        if !self.spend(length * length / 16) {
            return None;
        }
        let pattern = disk::wildcard(&operand.text);
        let cuts = (0..=text.len()).filter_map(|at| text.split_at_checked(at));
        let cuts =
            cuts.map(|(head, tail)| if operator.starts_with('#') { (head, tail) } else { (tail, head) });
        let mut kept = cuts.filter(|(removed, _)| pattern.matches(removed)).map(|(_, kept)| kept);
        let kept = if matches!(operator, "#" | "%%") { kept.next() } else { kept.next_back() };
        Some(Argument::known(kept.unwrap_or(text)))
    }
}
