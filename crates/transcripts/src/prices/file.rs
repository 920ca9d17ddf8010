//! Reading a table of prices.

use std::path::Path;

use jarvis_model::Problem;
use jarvis_model::toml_reader::{Reader, Value};
use toml::de::{DeTable, DeValue};

use super::{Price, Rates, Table};

/// No price comes near this, and sums of larger ones could overflow.
const MAX_AMOUNT: f64 = 1e6;

pub(super) fn read(file: &Path, text: &str) -> (Table, Vec<Problem>) {
    let (reader, top) = match Reader::open(file, text) {
        Ok(opened) => opened,
        Err(problem) => return (Table::new(), vec![problem]),
    };
    let [format, models] = reader.fields(&top, ["format", "models"]);
    if let Err(problem) = reader.require_known_format(format) {
        return (Table::new(), vec![problem]);
    }
    let mut table = Table::new();
    for (name, value) in reader.table(models).into_iter().flatten() {
        let name = name.get_ref().trim().to_lowercase();
        let periods = reader.list(Some(value)).into_iter();
        let mut prices: Vec<_> = periods.filter_map(|period| price(&reader, &name, period)).collect();
        prices.sort_by_key(|price| price.from);
        if table.contains_key(&name) || prices.windows(2).any(|pair| pair[0].from == pair[1].from) {
            reader.reject(
                value,
                format!("`{name}` has two prices for one time"),
                "keep one, or give each its `from`",
            );
        }
        table.insert(name, prices);
    }
    let mut problems = reader.finish();
    problems.sort();
    (table, problems)
}

fn price<'a>(reader: &Reader<'a>, name: &str, value: &Value<'a>) -> Option<Price> {
    let table = reader.table(Some(value))?;
    if let Some((rest, part)) = rest_of_name(table) {
        let cure = format!("put the name in quotes, as in [models.\"{name}.{rest}\"]");
        reader.reject(part, "a dot in a model's name splits it in two", cure);
        return None;
    }
    let keys = ["input", "output", "cache_read", "cache_write_5m", "cache_write_1h", "from", "fast", "long"];
    let [given @ .., from, fast, long] = reader.fields(table, keys);
    let long = long.and_then(|long| {
        let keys = [keys[0], keys[1], keys[2], keys[3], keys[4], "above"];
        let [given @ .., above] = reader.fields(reader.table(Some(long))?, keys);
        if above.is_none() {
            reader.reject(
                long,
                "`long` does not say where it starts",
                "add the prompt's size, as in above = 200000",
            );
        }
        Some((reader.number(above)?.unsigned_abs(), rates(reader, long, given)?))
    });
    let (from, fast) = (from.and_then(|from| date(reader, from)), fast.and_then(|fast| amount(reader, fast)));
    Some(Price { from: from.unwrap_or(i64::MIN), rates: rates(reader, value, given)?, long, fast })
}

/// Finds what followed the dot in a heading such as `[models.gpt-5.1]`.
fn rest_of_name<'t, 'a>(table: &'t DeTable<'a>) -> Option<(&'t str, &'t Value<'a>)> {
    let parts = table.iter().map(|(key, value)| (&**key.get_ref(), value));
    { parts }.find(|(key, value)| !key.eq_ignore_ascii_case("long") && value.get_ref().is_table())
}

fn rates(reader: &Reader, table: &Value, given: [Option<&Value>; 5]) -> Option<Rates> {
    for (key, _) in ["input", "output"].into_iter().zip(given).filter(|(_, value)| value.is_none()) {
        let cure = format!("add it in US dollars a million tokens, as in {key} = 2.5");
        reader.reject(table, format!("this price has no `{key}`"), cure);
    }
    let [input, output, cache_read, cache_write_5m, cache_write_1h] =
        given.map(|value| Some(amount(reader, value?)? / 1e6));
    let input = input?;
    Some(Rates {
        input,
        output: output?,
        cache_read: cache_read.unwrap_or(input * 0.1),
        cache_write_5m: cache_write_5m.unwrap_or(input * 1.25),
        cache_write_1h: cache_write_1h.unwrap_or(input * 2.0),
    })
}

fn amount(reader: &Reader, value: &Value) -> Option<f64> {
    let text = match value.get_ref() {
        DeValue::Integer(number) if number.radix() == 10 => number.as_str(),
        DeValue::Float(number) => number.as_str(),
        DeValue::String(text) => text.trim().trim_start_matches('$'),
        _ => "",
    };
    let amount = text.parse().ok().filter(|amount| (0.0..=MAX_AMOUNT).contains(amount));
    if amount.is_none() {
        reader.reject(value, "this is not a number from 0 to 1,000,000", "write it with a point, as in 2.5");
    }
    amount
}

fn date(reader: &Reader, value: &Value) -> Option<i64> {
    let text = match value.get_ref() {
        DeValue::Datetime(date) => date.to_string(),
        other => other.as_str().unwrap_or_default().trim().into(),
    };
    let start = format!("{text}T00:00Z").parse().ok().map(jiff::Timestamp::as_millisecond);
    if start.is_none() {
        reader.reject(value, "this is not a date", "write it as in 2026-01-31");
    }
    start
}
