//! Numbers in English words.

const SMALL: &str = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen \
    sixteen seventeen eighteen nineteen";
const TENS: &str = "twenty thirty forty fifty sixty seventy eighty ninety";
const SCALES: [(u64, &str); 4] =
    [(1_000_000_000, "billion"), (1_000_000, "million"), (1_000, "thousand"), (100, "hundred")];
const MONTHS: &str = "January February March April May June July August September October November December";
/// Anything longer is a code, and is read digit by digit.
const MAX_DIGITS: usize = 12;

fn nth(list: &'static str, at: u64) -> &'static str {
    list.split_whitespace().nth(at as usize).unwrap_or_default()
}

fn value(digits: &str) -> Option<u64> {
    is_digits(digits).then(|| digits.parse().ok())?
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn cardinal(number: u64) -> String {
    let (head, rest) = match SCALES.into_iter().find(|(scale, _)| number >= *scale) {
        Some((scale, name)) => (format!("{} {name}", cardinal(number / scale)), number % scale),
        None if number >= 20 => (nth(TENS, number / 10 - 2).into(), number % 10),
        None => (nth(SMALL, number).into(), 0),
    };
    if rest == 0 { head } else { format!("{head} {}", cardinal(rest)) }
}

pub(super) fn digit_by_digit(digits: &str) -> String {
    let names: Vec<_> =
        digits.chars().filter_map(|digit| digit.to_digit(10)).map(|at| nth(SMALL, at.into())).collect();
    names.join(" ")
}

pub(super) fn whole(digits: &str) -> String {
    let is_count = digits.len() <= MAX_DIGITS && !digits.starts_with('0');
    value(digits).filter(|_| is_count).map_or_else(|| digit_by_digit(digits), cardinal)
}

/// Reads a number that may have a minus, commas between its thousands, and decimals.
pub(super) fn amount(term: &str) -> Option<String> {
    let (sign, term) = term.strip_prefix(['-', '−']).map_or(("", term), |rest| ("minus ", rest));
    let (integer, decimals) = split(term)?;
    let point = if decimals.is_empty() { "" } else { " point " };
    Some(format!("{sign}{}{point}{}", whole(&integer), digit_by_digit(decimals)))
}

fn split(term: &str) -> Option<(String, &str)> {
    let (integer, decimals) = term.split_once('.').unwrap_or((term, ""));
    let is_number =
        integer.split(',').enumerate().all(|(at, group)| is_digits(group) && (at == 0 || group.len() == 3));
    (is_number && (decimals.is_empty() || is_digits(decimals))).then(|| (integer.replace(',', ""), decimals))
}

pub(super) fn money(term: &str) -> Option<String> {
    if let Some(owed) = term.strip_prefix(['-', '−']) {
        return Some(format!("minus {}", money(owed)?));
    }
    let currencies =
        [('$', "dollar", "cent", "cents"), ('€', "euro", "cent", "cents"), ('£', "pound", "penny", "pence")];
    let (sign, large, small, smalls) =
        currencies.into_iter().find(|currency| term.starts_with(currency.0))?;
    let term = term.strip_prefix(sign)?;
    let scales = [('k', "thousand"), ('K', "thousand"), ('M', "million"), ('B', "billion")];
    if let Some((count, scale)) =
        scales.into_iter().find_map(|(letter, scale)| Some((term.strip_suffix(letter)?, scale)))
    {
        return Some(format!("{} {scale} {large}s", amount(count)?));
    }
    let (integer, decimals) = split(term)?;
    if decimals.len() > 2 || integer.len() > MAX_DIGITS {
        return Some(format!("{} {large}s", amount(term)?));
    }
    let (units, cents) = (value(&integer)?, value(&format!("{decimals:0<2}"))?);
    let large = format!("{} {large}{}", cardinal(units), if units == 1 { "" } else { "s" });
    let small = format!("{} {}", cardinal(cents), if cents == 1 { small } else { smalls });
    Some(match (units, cents) {
        (_, 0) => large,
        (0, _) => small,
        _ => format!("{large} and {small}"),
    })
}

/// Reads a time of day, without its seconds.
pub(super) fn time(term: &str) -> Option<String> {
    let (hours, rest) = term.split_once(':')?;
    let (minutes, seconds) = rest.split_once(':').unwrap_or((rest, "0"));
    let hours = cardinal(value(hours).filter(|hours| *hours < 24 && is_digits(seconds))?);
    Some(match value(minutes).filter(|_| minutes.len() == 2)? {
        0 => format!("{hours} o'clock"),
        minutes @ 1..10 => format!("{hours} oh {}", cardinal(minutes)),
        minutes => format!("{hours} {}", cardinal(minutes)),
    })
}

/// Reads the month and day of a date such as 2026-12-21.
pub(super) fn date(term: &str) -> Option<String> {
    match term.split('-').map(value).collect::<Option<Vec<_>>>()?[..] {
        [1900..2200, month @ 1..=12, day @ 1..=31] => {
            Some(format!("{} {}", nth(MONTHS, month - 1), ordinal(day)))
        }
        _ => None,
    }
}

/// Reads a date with its time, such as 2026-12-21T14:05:00Z.
pub(super) fn moment(term: &str) -> Option<String> {
    let (day, clock) = term.split_once('T')?;
    Some(format!("{} at {}", date(day)?, time(clock.get(..5)?)?))
}

pub(super) fn is_word(word: &str) -> bool {
    word == "point"
        || SCALES.iter().any(|(_, name)| *name == word)
        || [SMALL, TENS].iter().any(|list| crate::is_among(word, list))
}

/// Reads a place in an order, such as 2nd.
pub(super) fn rank(term: &str) -> Option<String> {
    let digits = ["st", "nd", "rd", "th"].into_iter().find_map(|ending| term.strip_suffix(ending))?;
    value(digits).filter(|_| digits.len() <= MAX_DIGITS).map(ordinal)
}

fn ordinal(number: u64) -> String {
    let words = cardinal(number);
    let endings = [
        ("one", "first"),
        ("two", "second"),
        ("three", "third"),
        ("ve", "fth"),
        ("eight", "eighth"),
        ("nine", "ninth"),
        ("y", "ieth"),
    ];
    let changed =
        endings.into_iter().find_map(|(old, new)| Some(format!("{}{new}", words.strip_suffix(old)?)));
    changed.unwrap_or(words + "th")
}
