//! Numbers as people read them, and tables of them.

pub use jarvis_model::text::{dollars, grouped, many, short};

use crate::page::Page;

pub fn percent(part: f64, whole: f64) -> String {
    format!("{:.0}%", part * 100.0 / whole)
}

/// Returns the end of a name, which is what tells paths apart.
pub fn tail(name: &str, characters: usize) -> String {
    match name.chars().count().checked_sub(characters) {
        None | Some(0) => name.into(),
        Some(over) => ['…'].into_iter().chain(name.chars().skip(over + 1)).collect(),
    }
}

/// Lays out a table in which some columns are numbers, and so go to the right.
pub fn table(
    page: &mut Page,
    heading: &[&str],
    numbers: std::ops::Range<usize>,
    rows: impl IntoIterator<Item = Vec<String>>,
) {
    let mut rows: Vec<Vec<_>> =
        [heading.iter().map(|title| title.to_string()).collect()].into_iter().chain(rows).collect();
    for column in numbers {
        let width = rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
        rows.iter_mut().for_each(|row| row[column] = format!("{:>width$}", row[column]));
    }
    page.table(rows);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_round_without_misleading() {
        assert_eq!(
            [999, 1_000, 9_960, 999_700, 7_136_701_028].map(short),
            ["999", "1.0k", "10k", "1.0M", "7.1B"]
        );
        assert_eq!([0.0, 0.001, 0.996, 4_516.204].map(dollars), ["$0.00", "<$0.01", "$1.00", "$4,516.20"]);
    }
}
