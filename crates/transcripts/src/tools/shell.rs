//! Recognising a few plain shell lines. Any other line is only a command, so nothing here needs a parser.

/// Longer lines are scripts, and are not worth splitting.
const MAX_PLAIN_BYTES: usize = 500;

pub fn without_leading_cd(command: &str) -> &str {
    let command = command.trim();
    let split = command.strip_prefix("cd ").and_then(|rest| rest.split_once("&&"));
    split.filter(|(folder, _)| !folder.contains([';', '|', '\n'])).map_or(command, |(_, rest)| rest.trim())
}

pub fn only_sleeps(command: &str) -> bool {
    command.starts_with("sleep ") && !command.contains([';', '&', '|', '\n'])
}

/// Returns the one file that a line does nothing but print, which is how Codex reads.
pub fn printed_file(command: &str) -> Option<&str> {
    let is_candidate =
        ["cat ", "sed ", "head ", "tail ", "nl "].iter().any(|start| command.starts_with(start));
    if !is_candidate || command.len() > MAX_PLAIN_BYTES || command.contains([';', '&', '<', '>', '`', '\n']) {
        return None;
    }
    let file = match *command.split_whitespace().collect::<Vec<_>>() {
        ["cat" | "head" | "tail", file]
        | ["sed" | "head" | "tail", "-n", _, file]
        | ["nl", "-ba", file]
        | ["nl", "-ba", file, "|", "sed", "-n", _] => file,
        _ => return None,
    };
    let unquoted = ['\'', '"'].iter().find_map(|quote| file.strip_prefix(*quote)?.strip_suffix(*quote));
    let is_literal =
        |file: &&str| !file.starts_with(['-', '~']) && !file.contains(['*', '?', '$', '{', '|', '\'', '"']);
    Some(unquoted.unwrap_or(file)).filter(is_literal)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_print_of_one_file_names_it() {
        for line in ["cat a.rs", "sed -n '1,200p' 'a.rs'", "head -n 9 a.rs", "nl -ba a.rs | sed -n '5,$p'"] {
            assert_eq!(printed_file(line), Some("a.rs"), "{line}");
        }
        for line in
            ["cat a b", "cat *.rs", "cat a|wc", "cat >a", "cat $A", "sed -i s/a/b/ a", "cat -", "cat "]
        {
            assert_eq!(printed_file(line), None, "{line}");
        }
    }
}
