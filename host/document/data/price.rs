//! Reads a number or a price from text, in the spellings of most locales.

use serde::Serialize;

/// A longer run of digits and marks is no number. The bound keeps a search linear.
const MAX_GROUPS: usize = 12;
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

/// Returns the value of the number at the start of the text, and its length in bytes.
fn leading_number(text: &str) -> Option<(f64, usize)> {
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

impl Price {
    /// Returns the first number that has a currency beside it, or else the first number.
    pub fn find(text: &str) -> Option<Self> {
        let (mut first, mut at) = (None, 0);
        while let Some(offset) = text[at..].find(|character: char| character.is_ascii_digit()) {
            let is_fraction = text[..at + offset]
                .strip_suffix('.')
                .is_some_and(|before| before.is_empty() || before.ends_with([' ', '$']));
            let start = at + offset - usize::from(is_fraction);
            let Some((amount, length)) = leading_number(&text[start..]) else {
                at = text.len()
                    - text[start..].trim_start_matches(|c: char| c.is_ascii_digit() || c == '.' || c == ',').len();
                continue;
            };
            at = start + length;
            let before = text[..start].trim_end_matches(['-', '−']).trim_end().trim_end_matches('.');
            let after = text[at..].trim_start_matches([',', '.', '-', '–']).trim_start();
            let is_apart = |sign: &str, next: Option<char>| {
                !sign.is_ascii() || sign == "$" || next.is_none_or(|c| !c.is_alphabetic())
            };
            let leading = SIGNS
                .split(' ')
                .find(|sign| before.strip_suffix(sign).is_some_and(|rest| is_apart(sign, rest.chars().next_back())));
            let starts_another = |rest: &str| rest.starts_with(|c: char| c.is_ascii_digit());
            let trailing = SIGNS.split(' ').find(|sign| {
                after
                    .strip_prefix(sign)
                    .is_some_and(|rest| is_apart(sign, rest.chars().next()) && !starts_another(rest))
            });
            let is_minus =
                |text: &str| text.strip_suffix(['-', '−']).is_some_and(|rest| !rest.ends_with(char::is_alphanumeric));
            let is_negative =
                is_minus(&text[..start]) || leading.is_some_and(|sign| is_minus(&before[..before.len() - sign.len()]));
            let price = Self { amount: if is_negative { -amount } else { amount }, currency: leading.or(trailing) };
            if price.currency.is_some() {
                return Some(price);
            }
            first = first.or(Some(price));
        }
        first
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
