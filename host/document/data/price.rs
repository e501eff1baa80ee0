//! Reads a number or a price from text, in the spellings of most locales.

use serde::Serialize;

/// A longer run of digits and marks is no number. The bound keeps a search linear.
const MAX_GROUPS: usize = 12;
/// Looking for the currency of one number costs about this many steps.
pub const STEPS: usize = 64;
/// A sign comes before any that it contains.
const SIGNS: &str = "US$ CA$ AU$ NZ$ HK$ R$ C$ A$ $ € £ ¥ ￥ ₹ ₽ ₩ ₺ ₴ ₪ ₫ ฿ ₱ zł Kč kr Ft lei руб Rs Rp 円 元 원 \
    USD EUR GBP JPY CNY CHF CAD AUD NZD SEK NOK DKK PLN CZK HUF RON RUB INR BRL MXN ZAR TRY KRW SGD HKD AED";

/// A price is an amount, with the currency that stands beside it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Price {
    pub amount: f64,
    /// The currency is a sign or a code, as the text writes it.
    pub currency: Option<&'static str>,
}

/// A decimal mark says how to read `1.299` and `1,299`. Every other spelling shows its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMark {
    /// Both are 1299.
    Unknown,
    Point,
    Comma,
}

/// Returns the value of the number at the start of the text, and its length in bytes.
fn leading_number(text: &str, decimal: DecimalMark) -> Option<(f64, usize)> {
    let digits = |from: usize| text[from..].bytes().take_while(u8::is_ascii_digit).count();
    let (mut end, mut marks) = (digits(0), Vec::new());
    let first = end;
    while let Some(mark) = text[end..].chars().next() {
        let count = digits(end + mark.len_utf8());
        let groups = matches!(mark, ' ' | '\u{A0}' | '\u{202F}' | '\u{2009}' | '\'' | '’')
            && count == 3
            && first <= 3
            && marks.last().is_none_or(|&(last, _)| last == mark);
        if !(groups || matches!(mark, '.' | ',') && count > 0) {
            break;
        }
        if marks.len() == MAX_GROUPS {
            return None;
        }
        marks.push((mark, count));
        end += mark.len_utf8() + count;
    }
    // A lone mark ahead of three digits groups thousands, unless what is before it could not be a first group.
    let decimals = match marks.as_slice() {
        [('.', 3)] if decimal == DecimalMark::Point => 3,
        [(',', 3)] if decimal == DecimalMark::Comma => 3,
        [('.' | ',', 3)] if (1..=3).contains(&first) && !text.starts_with('0') => 0,
        [.., (before, _), (last, 3)] if before == last => 0,
        [earlier @ .., (last @ ('.' | ','), count)] => {
            earlier.iter().all(|(mark, _)| mark != last).then_some(*count)?
        }
        [] | [.., _] => 0,
    };
    let all: String = text[..end].chars().filter(char::is_ascii_digit).collect();
    format!("{all}e-{decimals}").parse().ok().filter(|value: &f64| value.is_finite()).map(|value| (value, end))
}

/// Returns the price of a number, given the text on either side of it.
fn between(ahead: &str, amount: f64, behind: &str) -> Price {
    let before = ahead.trim_end_matches(['-', '−']).trim_end().trim_end_matches('.');
    let after = behind.trim_start_matches([',', '.', '-', '–']).trim_start();
    let is_apart =
        |sign: &str, next: Option<char>| !sign.is_ascii() || sign == "$" || next.is_none_or(|c| !c.is_alphabetic());
    let leading = SIGNS
        .split(' ')
        .find(|sign| before.strip_suffix(sign).is_some_and(|rest| is_apart(sign, rest.chars().next_back())));
    let starts_another = |rest: &str| rest.starts_with(|c: char| c.is_ascii_digit());
    let trailing = SIGNS.split(' ').find(|sign| {
        after.strip_prefix(sign).is_some_and(|rest| is_apart(sign, rest.chars().next()) && !starts_another(rest))
    });
    let is_minus =
        |text: &str| text.strip_suffix(['-', '−']).is_some_and(|rest| !rest.ends_with(char::is_alphanumeric));
    let is_negative = is_minus(ahead) || leading.is_some_and(|sign| is_minus(&before[..before.len() - sign.len()]));
    Price { amount: if is_negative { -amount } else { amount }, currency: leading.or(trailing) }
}

/// Returns each number in a text, with its currency if it has one.
pub fn all(text: &str, decimal: DecimalMark) -> impl Iterator<Item = Price> {
    let mut at = 0;
    std::iter::from_fn(move || {
        loop {
            let digit = at + text[at..].find(|character: char| character.is_ascii_digit())?;
            let is_fraction = text[..digit].strip_suffix('.').is_some_and(|before| {
                before.chars().next_back().is_none_or(|last| last.is_whitespace() || "$£€(+-−".contains(last))
            });
            let start = digit - usize::from(is_fraction);
            if let Some((amount, length)) = leading_number(&text[start..], decimal) {
                at = start + length;
                return Some(between(&text[..start], amount, &text[at..]));
            }
            let rest = text[start..].trim_start_matches(|c: char| c.is_ascii_digit() || c == '.' || c == ',');
            at = text.len() - rest.len();
        }
    })
}

/// Returns the first of the numbers that has a currency, or else the first of them.
pub fn likeliest(mut numbers: impl Iterator<Item = Price>) -> Option<Price> {
    let first = numbers.next()?;
    if first.currency.is_some() { Some(first) } else { numbers.find(|price| price.currency.is_some()).or(Some(first)) }
}

impl Price {
    /// Returns the first number that has a currency beside it, or else the first number.
    pub fn find(text: &str) -> Option<Self> {
        likeliest(all(text, DecimalMark::Unknown))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn an_amount_is_read_back_in_each_locale(cents in 0..10_u64.pow(12), locale in 0..5_usize, words in "[a-z]{0,9}") {
            let (group, decimal) = [(",", '.'), (".", ','), ("\u{202F}", ','), ("'", '.'), ("", ',')][locale];
            let units = (cents / 100).to_string();
            let groups: Vec<_> = units.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
            let text = format!("3 {words}: {}{decimal}{:02} € {words}", groups.join(group), cents % 100);
            prop_assert_eq!(Price::find(&text), Some(Price { amount: cents as f64 / 100.0, currency: Some("€") }));
        }
    }

    #[test]
    fn prices_are_read_in_many_spellings() {
        let cases = [
            ("1.299,00 €", 1299.0, "€"),
            ("$1,299.50", 1299.5, "$"),
            ("1 299,9 zł", 1299.9, "zł"),
            ("CHF 1'299.–", 1299.0, "CHF"),
            ("₹1,29,999", 129_999.0, "₹"),
            ("Rs. 499", 499.0, "Rs"),
            ("R$ 12,50", 12.5, "R$"),
            ("299,- kr", 299.0, "kr"),
            ("2 for $5", 5.0, "$"),
            ("-£3.20", -3.2, "£"),
            ("$.99", 0.99, "$"),
            ("£.50", 0.5, "£"),
            ("1,280円", 1280.0, "円"),
            ("0.125", 0.125, ""),
            ("1.234.567 sold", 1_234_567.0, ""),
            ("10-20", 10.0, ""),
            ("5 kroner", 5.0, ""),
        ];
        for (text, amount, sign) in cases {
            assert_eq!(
                Price::find(text),
                Some(Price { amount, currency: Some(sign).filter(|sign| !sign.is_empty()) }),
                "{text}"
            );
        }
        assert_eq!((Price::find("free"), Price::find("1.2.3")), (None, None));
    }
}
