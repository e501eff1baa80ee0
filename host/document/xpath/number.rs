//! Reads and writes XPath's numbers.

use crate::model::HtmlTree;

/// A number that is written in a query. Each tree reads it as it reads a page's, so that the two compare as equal.
#[derive(Clone, Copy, Debug)]
pub struct NumberLiteral {
    nearest: f64,
    in_libxml2: f64,
}

impl NumberLiteral {
    pub fn parse(digits: &str) -> Option<Self> {
        Some(Self { nearest: digits.parse().ok()?, in_libxml2: parse_as_libxml2(digits)? })
    }

    pub fn value(self, html_tree: HtmlTree) -> f64 {
        match html_tree {
            HtmlTree::Browser => self.nearest,
            HtmlTree::Lxml => self.in_libxml2,
        }
    }
}

/// Reads a string as `number()` does.
pub fn parse(text: &str, html_tree: HtmlTree) -> f64 {
    let text = text.trim_ascii();
    let is_plain = !text.starts_with('+') && text.bytes().all(|byte| byte.is_ascii_digit() || b".-+eE".contains(&byte));
    let number = match html_tree {
        _ if !is_plain => None,
        HtmlTree::Browser => text.parse().ok(),
        HtmlTree::Lxml => parse_as_libxml2(text),
    };
    number.unwrap_or(f64::NAN)
}

/// Reads a number by adding its fraction to its whole part, which makes 5.8100000000000005 of 5.81.
fn parse_as_libxml2(text: &str) -> Option<f64> {
    const MAX_FRACTION_DIGITS: usize = 20;
    let (sign, text) = text.strip_prefix('-').map_or((1.0, text), |rest| (-1.0, rest));
    let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, ""));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let (exponent_sign, exponent) = match exponent.strip_prefix('-') {
        Some(rest) => (-1.0, rest),
        None => (1.0, exponent.strip_prefix('+').unwrap_or(exponent)),
    };
    let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    if whole.is_empty() && fraction.is_empty() || ![whole, fraction, exponent].into_iter().all(is_digits) {
        return None;
    }
    let value = |part: &str| part.bytes().fold(0.0, |sum, digit| sum * 10.0 + f64::from(digit - b'0'));
    let zeros = fraction.len() - fraction.trim_start_matches('0').len();
    let fraction = &fraction[..fraction.len().min(zeros + MAX_FRACTION_DIGITS)];
    let number = value(whole) + value(fraction) / 10_f64.powf(fraction.len() as f64);
    Some(sign * number * 10_f64.powf(exponent_sign * value(exponent)))
}

/// Writes a number as `string()` does. A fraction has 15 significant digits, as in libxml2, so that a sum of prices
/// reads as one.
pub fn as_string(number: f64, html_tree: HtmlTree) -> String {
    match (number, html_tree) {
        (f64::INFINITY, _) => "Infinity".into(),
        (f64::NEG_INFINITY, _) => "-Infinity".into(),
        (_, HtmlTree::Lxml) if !number.is_nan() => as_in_libxml2(number),
        _ if number.fract() == 0.0 => (number + 0.0).to_string(),
        _ => format!("{number:.14e}").parse().unwrap_or(number).to_string(),
    }
}

/// Writes a finite number, with an exponent if it is very large or very small.
fn as_in_libxml2(number: f64) -> String {
    let without_zeros = |digits: &str| digits.trim_end_matches('0').trim_end_matches('.').to_owned();
    if number.fract() == 0.0 && number > i32::MIN.into() && number < i32::MAX.into() {
        (number as i32).to_string()
    } else if (1e-5..=1e9).contains(&number.abs()) {
        let magnitude = number.abs().log10() as i32;
        let decimals = (15 - magnitude - i32::from(magnitude > 0)) as usize;
        without_zeros(&format!("{number:.decimals$}"))
    } else {
        let written = format!("{number:.14e}");
        let (digits, exponent) = written.split_once('e').unwrap_or((&written, "0"));
        with_exponent(&without_zeros(digits), exponent)
    }
}

/// Writes the result of a query as Python writes a float.
pub fn as_result(number: f64) -> String {
    let written = format!("{number:?}").to_ascii_lowercase();
    written.split_once('e').map_or_else(|| written.clone(), |(digits, exponent)| with_exponent(digits, exponent))
}

/// Writes an exponent as C does, with a sign and at least two digits.
fn with_exponent(digits: &str, exponent: &str) -> String {
    format!("{digits}e{:+03}", exponent.parse::<i32>().unwrap_or_default())
}
