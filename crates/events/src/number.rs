//! Numbers as people write them.

use super::currency::{has_three_decimals, is_currency_or_empty, is_customary};

/// Reads an amount such as `79.9`, `79,90`, `1,299.00` or `€ 1.299,00`.
///
/// `1,299` could mean 1299 or 1.299, so it is refused. So is `1.299`, unless `point_is_decimal` is true or its currency
/// has three decimals.
pub fn amount(text: &str, point_is_decimal: bool) -> Result<f64, String> {
    let unreadable = || format!("got {text:?}, expected an amount such as 79.90");
    // A spreadsheet's scientific format.
    if text.contains("E+") || text.contains("E-") {
        return match text.trim().replace(',', ".").parse::<f64>() {
            Ok(amount) if amount.is_finite() && amount >= 0.0 => Ok(amount),
            _ => Err(unreadable()),
        };
    }
    // A spreadsheet may put an apostrophe first.
    let (figures, units) = split_off_units(text.trim().trim_start_matches('\'')).ok_or_else(unreadable)?;
    if !units.into_iter().all(is_currency_or_empty) {
        return Err(unreadable());
    }
    let (whole, fraction) = split_at_decimal_mark(figures);
    let digits = without_grouping(whole).ok_or_else(unreadable)?;
    if !fraction.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(unreadable());
    }
    let may_be_thousands = fraction.len() == 3 && (1..=3).contains(&whole.len()) && !whole.starts_with('0');
    let is_decimal = figures.contains('.') && (point_is_decimal || units.into_iter().any(has_three_decimals));
    if may_be_thousands && !is_decimal {
        let both = format!("{whole}{fraction} or {whole}.{fraction}");
        return Err(format!("{text:?} could be {both}: write it without a thousands separator, or with two decimals"));
    }
    match format!("{digits}.{fraction}").parse::<f64>() {
        Ok(amount) if amount.is_finite() => Ok(amount),
        _ => Err(unreadable()),
    }
}

/// Whether `text` may be a decimal that a change stream has encoded in base64. A positive one begins with a letter, and
/// some look like a price in a currency: `ALL4` is 458.16.
pub fn may_be_base64(text: &str) -> bool {
    let is_base64 = |c: char| c.is_ascii_alphanumeric() || "+/=".contains(c);
    let is_word = text.bytes().all(|byte| byte.is_ascii_lowercase());
    text.len().is_multiple_of(4) && text.starts_with(char::is_alphabetic) && text.chars().all(is_base64) && !is_word
}

/// Splits `US$ 79.90 net` into the figures, `79.90`, and the text before and after them.
fn split_off_units(text: &str) -> Option<(&str, [&str; 2])> {
    let is_figure = |c: char| c.is_ascii_digit() || ".,".contains(c);
    let start = text.find(is_figure)?;
    let end = text.rfind(is_figure)? + 1;
    let before = &text[..start];
    // In `Rs.79` the point belongs to the abbreviation.
    let ends_a_word = is_customary(before) && text[start..].starts_with('.');
    let figures = text[start + usize::from(ends_a_word)..end].trim_start();
    Some((figures, [before, &text[end..]]))
}

/// The last point or comma is the decimal mark, unless it occurs twice.
fn split_at_decimal_mark(figures: &str) -> (&str, &str) {
    match figures.rfind(['.', ',']) {
        Some(at) if !figures[..at].contains(&figures[at..=at]) => (&figures[..at], &figures[at + 1..]),
        _ => (figures, ""),
    }
}

/// The digits of a whole number that is plain, or is in groups of three with one kind of separator.
fn without_grouping(whole: &str) -> Option<String> {
    let Some(separator) = whole.chars().find(|c| !c.is_ascii_digit()) else { return Some(whole.to_owned()) };
    let groups = Vec::from_iter(whole.split(separator));
    let is_grouped = (1..=3).contains(&groups[0].len()) && groups[1..].iter().all(|group| group.len() == 3);
    let is_separator = separator.is_whitespace() || ".,'’".contains(separator);
    let digits = groups.concat();
    (is_grouped && is_separator && digits.bytes().all(|byte| byte.is_ascii_digit())).then_some(digits)
}

/// Reads text that is plainly a number. Codes such as `00123`, `1e5` or a long barcode are not.
pub fn plain(text: &str) -> Option<serde_json::Number> {
    const EXACT_DIGITS: usize = 15;
    let is_plain = text.len() <= EXACT_DIGITS && text.bytes().all(|b| b.is_ascii_digit() || b".-".contains(&b));
    if is_plain { text.parse().ok() } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_are_read_in_every_common_spelling() {
        for text in
            ["1299.5", "1299,50", "1,299.50", "1.299,50", "€ 1 299,50", "$1,299.50", "1'299.50 CHF", "1,2995E+03"]
        {
            assert_eq!(amount(text, false), Ok(1299.5), "{text}");
        }
        assert_eq!([amount("R499", false), amount("USD.99", false)], [Ok(499.0), Ok(0.99)]);
        assert_eq!(amount("1,299,000", false), Ok(1_299_000.0));
        for text in ["79 EUR", "EUR79", "79,00 zł", "US$ 79", "$79.00 USD", "R 79", "Rs.79", "'79", "79.", "79.0000"] {
            assert_eq!(amount(text, false), Ok(79.0), "{text}");
        }
        assert_eq!([amount("1.299", true), amount("1.299 KWD", false)], [Ok(1.299), Ok(1.299)]);
    }

    #[test]
    fn ambiguous_and_broken_amounts_are_refused() {
        for text in ["1,299", "1.299", "1.299 EUR", "€1.299"] {
            assert!(amount(text, false).unwrap_err().contains("could be 1299 or 1.299"), "{text}");
        }
        for text in ["AIJ4", "ALL4", "HzY=", "AQ=="] {
            assert!(may_be_base64(text), "{text}");
        }
        let with_other_words = ["12K", "AIJ4", "79 GBp", "1.5M", "2 PCS", "FROM 79", "79 OFF", "10 20 EUR"];
        let broken = ["", "free", "-5", "1.2.3", "1,2.5", "NaN", "1e5", ".", "79 90", "79'90", "79.9 0", "1234,567.00"];
        for text in broken.into_iter().chain(with_other_words) {
            assert!(amount(text, false).is_err(), "{text}");
        }
    }

    #[test]
    fn codes_are_not_plain_numbers() {
        assert_eq!(plain("-4.50").and_then(|n| n.as_f64()), Some(-4.5));
        for text in ["00123", "1e5", "12-14", "1234567890123456789", ""] {
            assert_eq!(plain(text), None, "{text}");
        }
    }
}
