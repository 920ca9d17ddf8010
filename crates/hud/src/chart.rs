//! Charts as SVG. Positions are percentages, so that a chart fits any width and its text keeps its size.

use askama::filters::Safe;
use jarvis_app::commands::cost_report::Row;
use jarvis_app::experiments::verdict::Comparison;
use jarvis_model::text::{dollars, short, variant_name};
use jiff::ToSpan;
use jiff::civil::Date;

use crate::ui::{Markup, escape};

const MAX_POINTS: usize = 600;

/// Returns a bar as long as `part` is of `whole`.
pub fn bar(part: f64, whole: f64) -> Markup {
    let width = share(part, whole);
    Safe(format!(
        "<svg class=\"bar\" aria-hidden=\"true\"><rect class=\"track\" width=\"100%\" height=\"100%\" rx=\"2\"/><rect width=\"{width:.1}%\" height=\"100%\" rx=\"2\"/></svg>"
    ))
}

/// Returns a column for each day or month. A day without a row gets an empty one.
pub fn columns(rows: &[Row]) -> Markup {
    let day = |row: Option<&Row>| row?.name.parse::<Date>().ok();
    let names: Vec<String> = match day(rows.first()).zip(day(rows.last())) {
        Some((first, last)) => {
            first.series(1.day()).take_while(|day| *day <= last).map(|day| day.to_string()).collect()
        }
        None => rows.iter().map(|row| row.name.clone()).collect(),
    };
    let top = ceiling(rows.iter().filter_map(|row| row.usd).fold(0.0, f64::max));
    let step = 100.0 / names.len().max(7) as f64;
    let start = 100.0 - step * names.len() as f64;
    let column = |row: &Row| {
        let (at, height) = (names.iter().position(|name| *name == row.name)?, share(row.usd?, top).max(0.5));
        let (left, width, label) = (
            start + (at as f64 + 0.14) * step,
            step * 0.72,
            escape(&format!("{}: {}", row.name, dollars(row.usd?))),
        );
        Some(format!(
            "<rect x=\"{left:.2}%\" y=\"{:.2}%\" width=\"{width:.2}%\" height=\"{height:.2}%\" rx=\"2\"><title>{label}</title></rect>",
            100.0 - height
        ))
    };
    let ends = [names.first().filter(|_| names.len() >= 7), names.last()]
        .map(|name| name.cloned().unwrap_or_default());
    framed(
        "Cost over time",
        "",
        &String::from_iter(rows.iter().filter_map(column)),
        [top, top / 2.0].map(dollars),
        ends,
    )
}

/// Returns the size of a context at each call. Of calls that share a point, the largest counts.
pub fn growth(tokens: &[u64]) -> Markup {
    let points: Vec<_> = tokens
        .chunks(tokens.len().div_ceil(MAX_POINTS).max(1))
        .filter_map(|calls| calls.iter().max())
        .collect();
    let (top, step) =
        (ceiling(tokens.iter().max().map_or(0.0, |peak| *peak as f64)), 100.0 / points.len().max(1) as f64);
    let stair = |(at, tokens): (usize, &&u64)| {
        format!("V{:.2}H{:.2}", 100.0 - share(**tokens as f64, top), (at + 1) as f64 * step)
    };
    let line = String::from_iter(points.iter().enumerate().map(stair));
    let shapes =
        format!("<path class=\"area\" d=\"M0 100{line}V100Z\"/><path class=\"line\" d=\"M0 100{line}\"/>");
    let (scale, ends) = (
        [top, top / 2.0].map(|tokens| short(tokens as u64)),
        ["call 1".into(), format!("call {}", tokens.len())],
    );
    framed(
        "Tokens of context at each call",
        " viewBox=\"0 0 100 100\" preserveAspectRatio=\"none\"",
        &shapes,
        scale,
        ends,
    )
}

/// Returns a change with its interval, over the band of changes that are too small to count. `reach` is each end's.
pub fn interval(comparison: &Comparison, gain: f64, reach: f64) -> Markup {
    let at = |change: f64| 2.0 + share(change + reach, 2.0 * reach) * 0.96;
    let (low, high) = comparison.interval.unwrap_or((-reach, reach));
    Safe(format!(
        "<svg class=\"interval {}\" aria-hidden=\"true\"><rect class=\"track\" x=\"{:.1}%\" width=\"{:.1}%\" height=\"100%\"/>\
         <line class=\"zero\" x1=\"50%\" x2=\"50%\" y2=\"100%\"/><line x1=\"{:.1}%\" x2=\"{:.1}%\" y1=\"50%\" y2=\"50%\"/>\
         <circle cx=\"{:.1}%\" cy=\"50%\" r=\"4\"/></svg>",
        variant_name(&comparison.verdict),
        at(-gain),
        at(gain) - at(-gain),
        at(low),
        at(high),
        at(comparison.change)
    ))
}

fn framed(
    label: &str,
    attributes: &str,
    shapes: &str,
    [top, middle]: [String; 2],
    [first, last]: [String; 2],
) -> Markup {
    let [top, middle, first, last] = [top, middle, first, last].map(|text| escape(&text));
    Safe(format!(
        "<div class=\"chart\"><div class=\"scale\"><span>{top}</span><span>{middle}</span><span>0</span></div>\
         <svg role=\"img\" aria-label=\"{label}\"{attributes}>{shapes}</svg><div class=\"ends\"><span>{first}</span><span>{last}</span></div></div>"
    ))
}

fn share(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { (100.0 * part / whole).clamp(0.0, 100.0) } else { 0.0 }
}

/// Returns a round number that is no less than `peak`.
fn ceiling(peak: f64) -> f64 {
    let unit = 10_f64.powf(peak.max(0.02).log10().floor());
    [1.0, 2.0, 3.0, 4.0, 6.0, 8.0]
        .into_iter()
        .map(|step| step * unit)
        .find(|top| *top >= peak)
        .unwrap_or(10.0 * unit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scale_ends_on_a_round_number_and_a_peak_survives_thinning() {
        assert_eq!([1.0, 4.2, 81.0, 199_000.0].map(ceiling), [1.0, 6.0, 100.0, 200_000.0]);
        let mut tokens = vec![1_000; 50_000];
        tokens[31_337] = 4_000;
        let drawn = growth(&tokens).0;
        assert!(drawn.contains("V0.00H") && drawn.contains("call 50000") && drawn.len() < 20_000);
    }
}
