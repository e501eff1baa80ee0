//! Reads a number or a price from text, in the spellings of most locales.

use serde::Serialize;

use crate::document::visible::RAISED_DIGITS;

/// A longer run of digits and marks is no number. The bound keeps a search linear.
const MAX_GROUPS: usize = 12;
/// Looking for the currency of one number costs about this many steps.
pub const STEPS: usize = 64;
/// A sign comes before any that it contains.
const SIGNS: &str = "US$ CA$ AU$ NZ$ HK$ MX$ NT$ R$ C$ A$ S$ $ € £ ¥ ￥ ₹ ₽ ₩ ₺ ₴ ₪ ₫ ฿ ₱ ₦ ₡ ₸ ৳ ₾ ֏ ₵ ¢ \
    zł Kč kr Kr Ft Fr lei TL Ksh S/ руб грн лв Rs Rp RM đ บาท 円 元 원 ر.س د.إ ج.م ریال \
    USD EUR GBP JPY CNY CHF CAD AUD NZD SEK NOK DKK PLN CZK HUF RON RSD BGN RUB UAH INR BRL MXN ARS CLP COP \
    ZAR TRY ILS KRW SGD HKD TWD THB MYR IDR VND AED SAR";
/// These are the zeros of the Arabic, Persian, Devanagari, Bengali, Thai and full-width digits.
const ZEROS: [char; 6] = ['٠', '۰', '०', '০', '๐', '０'];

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

/// Returns a text with Western digits and marks of grouping, and without the marks that set its direction.
fn with_western_digits(text: &str) -> String {
    let western = |character: char| match character {
        '\0'..='\u{5FF}' => Some(character),
        '\u{200E}' | '\u{200F}' | '\u{61C}' => None,
        '٬' | '，' => Some('\''),
        '．' => Some('.'),
        _ => {
            let value = |zero: &char| char::from_digit(u32::from(character).checked_sub(u32::from(*zero))?, 10);
            ZEROS.iter().find_map(value).or(Some(character))
        }
    };
    text.chars().filter_map(western).collect()
}

/// Returns the value and the length of a number that may count tens of thousands, as `3.5万` and `1万2800` do.
fn leading_amount(text: &str, decimal: DecimalMark) -> Option<(f64, usize)> {
    let (value, length) = leading_number(text, decimal)?;
    let Some(rest) = text[length..].strip_prefix(['万', '만']) else { return Some((value, length)) };
    let units = rest.starts_with(|c: char| c.is_ascii_digit()).then(|| leading_number(rest, decimal)).flatten();
    let (units, further) = units.filter(|(units, _)| *units < 1e4).unwrap_or_default();
    Some(((value * 1e4).round() + units, text.len() - rest.len() + further)).filter(|(sum, _)| sum.is_finite())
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
        if !(groups || matches!(mark, '.' | ',' | '٫') && count > 0) {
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
        [earlier @ .., (last @ ('.' | ',' | '٫'), count)] => {
            earlier.iter().all(|(mark, _)| mark != last).then_some(*count)?
        }
        [] | [.., _] => 0,
    };
    let all: String = text[..end].chars().filter(char::is_ascii_digit).collect();
    format!("{all}e-{decimals}").parse().ok().filter(|value: &f64| value.is_finite()).map(|value| (value, end))
}

/// Returns the cents that follow a whole number with no decimal mark, as in `19⁹⁹` and `19€99`. With them come their
/// length in bytes, and the currency that stands in the mark's place.
fn cents(behind: &str) -> Option<(f64, usize, Option<&'static str>)> {
    let (rest, digits, currency) = match behind.strip_prefix('€') {
        Some(rest) => (rest, std::array::from_fn(|digit| char::from(b'0' + digit as u8)), Some("€")),
        None => (behind, RAISED_DIGITS, None),
    };
    let mut characters = rest.chars();
    let mut digit = || characters.next().and_then(|next| digits.iter().position(|&digit| digit == next));
    let cents = 10 * digit()? + digit()?;
    let rest = characters.as_str();
    let goes_on = rest.strip_prefix(['.', ',']).unwrap_or(rest).starts_with(char::is_numeric);
    let is_next_price = currency.is_some() && rest.trim_start().starts_with('€');
    (!goes_on && !is_next_price).then(|| (cents as f64, behind.len() - rest.len(), currency))
}

/// Returns whether a sign is no part of a word, given the character on its far side.
fn is_apart(sign: &str, next: Option<char>) -> bool {
    !sign.is_ascii() || sign == "$" || next.is_none_or(|c| !c.is_alphabetic())
}

/// Returns the sign that follows a number, and the text after that.
fn sign_behind(behind: &str) -> Option<(&'static str, &str)> {
    let after = behind.trim_start_matches([',', '.', '-', '–']).trim_start();
    let mut found = SIGNS.split(' ').filter_map(|sign| Some((sign, after.strip_prefix(sign)?)));
    found.find(|(sign, rest)| is_apart(sign, rest.chars().next()))
}

/// Returns whether a sign between two numbers is the second's, as in `3 $5` and `6 € 12,50` but not `5 €6 €`.
fn leads_another(amount: f64, sign: &str, rest: &str) -> bool {
    let next = rest.trim_start();
    next.starts_with(|c: char| c.is_ascii_digit())
        && leading_number(next, DecimalMark::Unknown).is_some_and(|(_, length)| {
            let has_cents = next[..length].chars().rev().nth(2).is_some_and(|mark| matches!(mark, '.' | ','));
            let has_own = sign_behind(&next[length..])
                .is_some_and(|(own, rest)| own == sign && !rest.starts_with(|c: char| c.is_ascii_digit()));
            !has_own && (next.len() == rest.len() || has_cents && amount.fract() == 0.0)
        })
}

/// Returns the price of a number, given the text on either side of it.
fn between(ahead: &str, amount: f64, behind: &str) -> Price {
    let before = ahead.trim_end_matches(['-', '−']).trim_end();
    // Only a word is shortened with a full stop, as in `Rs. 499`.
    let before = before.strip_suffix('.').filter(|word| word.ends_with(char::is_alphabetic)).unwrap_or(before);
    let leading = SIGNS
        .split(' ')
        .find(|sign| before.strip_suffix(sign).is_some_and(|rest| is_apart(sign, rest.chars().next_back())));
    let trailing = sign_behind(behind).filter(|(sign, rest)| !leads_another(amount, sign, rest)).map(|(sign, _)| sign);
    let is_minus =
        |text: &str| text.strip_suffix(['-', '−']).is_some_and(|rest| !rest.ends_with(char::is_alphanumeric));
    let is_negative = is_minus(ahead)
        || leading.is_some_and(|sign| {
            let rest = &before[..before.len() - sign.len()];
            // In `10 EUR-20 EUR` the dash joins a range.
            is_minus(rest) || ahead.ends_with(['-', '−']) && !rest.trim_end().ends_with(char::is_numeric)
        });
    Price { amount: if is_negative { -amount } else { amount }, currency: leading.or(trailing) }
}

/// Returns each number in a text, with its currency if it has one.
pub fn all(text: &str, decimal: DecimalMark) -> impl Iterator<Item = Price> {
    let (text, mut at) = (with_western_digits(text), 0);
    std::iter::from_fn(move || {
        loop {
            let digit = at + text[at..].find(|character: char| character.is_ascii_digit())?;
            let is_fraction = text[..digit].strip_suffix('.').is_some_and(|before| {
                before.chars().next_back().is_none_or(|last| last.is_whitespace() || "$£€(+-−".contains(last))
            });
            let start = digit - usize::from(is_fraction);
            if let Some((amount, length)) = leading_amount(&text[start..], decimal) {
                at = start + length;
                let plain = between(&text[..start], amount, &text[at..]);
                let Some((cents, length, sign)) = cents(&text[at..]).filter(|_| amount.fract() == 0.0) else {
                    return Some(plain);
                };
                let price = between(&text[..start], (100.0 * amount + cents) / 100.0, &text[at + length..]);
                // With no currency, a superscript is an exponent or a footnote.
                let Some(currency) = sign.or(price.currency) else { return Some(plain) };
                at += length;
                return Some(Price { currency: Some(currency), ..price });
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
            ("19€99", 19.99, "€"),
            ("$1,299⁹⁹", 1299.99, "$"),
            ("19⁹⁹ €", 19.99, "€"),
            ("10¹²", 10.0, ""),
            ("19,99 €24,99 €", 19.99, "€"),
            ("19€24€", 19.0, "€"),
            ("19,99 € 24,99 €", 19.99, "€"),
            ("20 € 3 left", 20.0, "€"),
            ("Pack of 6 € 12,50", 12.5, "€"),
            ("3 $5 $6", 5.0, "$"),
            ("3 $5.00 $6.00", 5.0, "$"),
            ("Paid in €. 2 for £3", 3.0, "£"),
            ("CHF-45.00", -45.0, "CHF"),
            ("١٬٢٩٩٫٥٠٠ ر.س.", 1299.5, "ر.س"),
            ("１，９８０円", 1980.0, "円"),
            ("9.50\u{A0}\u{200F}₪", 9.5, "₪"),
            ("1万2800円", 12_800.0, "円"),
            ("3.5万元", 35_000.0, "元"),
            ("MX$1,200", 1200.0, "MX$"),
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
