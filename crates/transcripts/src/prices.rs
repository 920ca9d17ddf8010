//! What a call costs at list prices.

mod file;

use std::collections::BTreeMap;
use std::path::Path;

use jarvis_model::Problem;

use crate::Tokens;
use crate::facts::Call;

const BUILT_IN: &str = include_str!("prices/built_in.toml");
const MAX_FILE_BYTES: u64 = 1 << 20;
/// What keeping inference within the US multiplies a price by.
const US_ONLY: f64 = 1.1;
const USD_PER_SEARCH: f64 = 0.01;

pub struct Prices {
    built_in: Table,
    overrides: Table,
}

/// Each model's prices, oldest first.
type Table = BTreeMap<String, Vec<Price>>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Price {
    /// In Unix milliseconds.
    from: i64,
    rates: Rates,
    /// The rates for all tokens of a call whose prompt is above a size.
    long: Option<(u64, Rates)>,
    /// What fast mode multiplies the rates by.
    fast: Option<f64>,
}

/// US dollars a token.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Rates {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write_5m: f64,
    pub cache_write_1h: f64,
}

impl Prices {
    /// Returns the built-in prices with those of `file` over them, if it exists, and that file's problems.
    pub fn load(file: &Path) -> (Self, Vec<Problem>) {
        let (overrides, problems) =
            match jarvis_sys::fs::optional(jarvis_sys::fs::read_text(file, MAX_FILE_BYTES)) {
                Ok(text) => file::read(file, &text.unwrap_or_default()),
                Err(error) => {
                    let (message, cure) =
                        (format!("cannot read this file: {error}"), "save it as UTF-8 text, or remove it");
                    (Table::new(), vec![Problem::error("unreadable", file, 1, message, cure)])
                }
            };
        (Self { built_in: file::read(Path::new(""), BUILT_IN).0, overrides }, problems)
    }

    /// Returns a model's prices, such that the last one that has begun applies.
    pub(crate) fn of(&self, model: &str) -> Vec<&Price> {
        let (exact, plain) = (model.to_lowercase(), plain_name(model));
        let tables = [self.built_in.get(&plain), self.overrides.get(&plain), self.overrides.get(&exact)];
        tables.into_iter().flatten().flatten().collect()
    }

    /// Returns the list price of one plain call, if its model has one.
    pub fn usd_of(&self, model: &str, tokens: Tokens, time: jiff::Timestamp) -> Option<f64> {
        let call = Call { tokens, ..Call::default() };
        Some(rates(&self.of(model), &call, time.as_millisecond())?.usd(&call))
    }

    pub fn knows(&self, model: &str) -> bool {
        !self.of(model).is_empty()
    }
}

/// Returns a call's rates, if they are known.
pub(crate) fn rates(prices: &[&Price], call: &Call, time: i64) -> Option<Rates> {
    let price = prices.iter().rfind(|price| price.from <= time)?;
    let long = price.long.filter(|(above, _)| call.tokens.context() > *above);
    let factor = if call.is_fast { price.fast? } else { 1.0 } * if call.is_us_only { US_ONLY } else { 1.0 };
    let rates = long.map_or(price.rates, |(_, rates)| rates);
    Some(Rates {
        input: rates.input * factor,
        output: rates.output * factor,
        cache_read: rates.cache_read * factor,
        cache_write_5m: rates.cache_write_5m * factor,
        cache_write_1h: rates.cache_write_1h * factor,
    })
}

impl Rates {
    /// Returns the price of the tokens that the cache did not hold.
    pub fn fresh_usd(&self, tokens: Tokens) -> f64 {
        tokens.input as f64 * self.input
            + tokens.cache_write_5m as f64 * self.cache_write_5m
            + tokens.cache_write_1h as f64 * self.cache_write_1h
    }

    pub fn usd(&self, call: &Call) -> f64 {
        let other = call.tokens.cache_read as f64 * self.cache_read + call.tokens.output as f64 * self.output;
        self.fresh_usd(call.tokens) + other + searches_usd(call)
    }
}

pub(crate) fn searches_usd(call: &Call) -> f64 {
    f64::from(call.searches) * USD_PER_SEARCH
}

/// Returns a model's name without what providers put around it, as in `us.anthropic.NAME-20250514-v1:0`.
fn plain_name(model: &str) -> String {
    let model = model.trim().to_lowercase();
    let name = model.rsplit('/').next().unwrap_or(&model);
    let name = name.rsplit_once("anthropic.").map_or(name, |(_, name)| name);
    let name = name.split(['@', '[']).next().unwrap_or(name);
    let endings = ["-v0:0", "-v0", "-00000000", "-0000-00-00"];
    let without = |name: &str, ending: &str| {
        let (start, end) = name.split_at_checked(name.len().checked_sub(ending.len())?)?;
        let fits =
            |(found, meant): (u8, u8)| if meant == b'0' { found.is_ascii_digit() } else { found == meant };
        end.bytes().zip(ending.bytes()).all(fits).then_some(start.len())
    };
    // Only Bedrock's names end in a version that is no part of the model's.
    let endings = &endings[if model.contains("anthropic.") { 0 } else { 2 }..];
    endings.iter().fold(name, |name, ending| &name[..without(name, ending).unwrap_or(name.len())]).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_built_in_table_is_sound_and_all_its_names_can_be_reached() {
        let (table, problems) = file::read(Path::new(""), BUILT_IN);
        assert_eq!(problems, []);
        assert!(table.len() > 50 && table.keys().all(|name| plain_name(name) == *name));
    }
}
