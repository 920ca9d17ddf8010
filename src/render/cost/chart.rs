//! Drawing with block characters.

use super::numbers::short;

const BAR_WIDTH: f64 = 20.0;
const WIDTH: usize = 70;
const HEIGHT: usize = 8;
const EIGHTHS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

pub fn bar(share: f64) -> String {
    "█".repeat((share * BAR_WIDTH).round() as usize)
}

/// Draws a context's size from call to call. A column that covers several calls shows the largest.
pub fn growth(tokens: &[u64]) -> Vec<String> {
    let width =
        if tokens.len() > WIDTH { WIDTH } else { tokens.len() * (WIDTH / tokens.len().max(1)).min(4) };
    let column = |at: usize| {
        let start = at * tokens.len() / width;
        tokens[start..((at + 1) * tokens.len() / width).max(start + 1)].iter().copied().max().unwrap_or(0)
    };
    let peak = tokens.iter().copied().max().unwrap_or(0);
    let eighths = |size: u64| (size as f64 / peak.max(1) as f64 * (HEIGHT * 8) as f64).ceil() as usize;
    let heights: Vec<_> = (0..width).map(|at| eighths(column(at))).collect();
    let line = |level: usize| {
        let is_marked = (level + 1).is_multiple_of(HEIGHT / 2);
        let label = if is_marked { short(peak / (HEIGHT / (level + 1)) as u64) } else { String::new() };
        let blocks: String =
            heights.iter().map(|height| EIGHTHS[height.saturating_sub(level * 8).min(8)]).collect();
        format!("{label:>5} {}{}", if is_marked { '┤' } else { '│' }, blocks.trim_end())
    };
    let axis = format!("    0 └{}", "─".repeat(width));
    let calls =
        format!("       call 1{:>rest$}", format!(" to {}", tokens.len()), rest = width.saturating_sub(6));
    (0..HEIGHT).rev().map(line).chain([axis, calls]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_session_fits_the_terminal_and_keeps_its_peak() {
        let mut tokens = vec![10_000; 5_000];
        tokens[2_500] = 160_000;
        let lines = growth(&tokens);
        assert_eq!(lines[0], format!(" 160k ┤{}█", " ".repeat(35)));
        assert!(lines.iter().all(|line| line.chars().count() <= 80));
    }
}
