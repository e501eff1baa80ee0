//! The settings whose values are shares of a whole, written as `0.9` or `90%`.

use std::fmt;

use serde_json::Value;

use super::value::{FromValue, table, text};

fn share(value: &Value) -> Option<f64> {
    let text = text(value);
    let share = match text.trim().strip_suffix('%') {
        Some(percent) => format!("{}e-2", percent.trim()).parse(),
        None => text.trim().parse(),
    };
    share.ok().filter(|share| (0.0..=1.0).contains(share))
}

/// A limit, where a whole number is a count and any other is a share.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CountOrShare {
    Count(u64),
    Share(f64),
}

impl FromValue for CountOrShare {
    fn from_value(value: &Value) -> Result<Self, String> {
        let count = text(value).trim().parse().ok().map(Self::Count);
        if count.is_none() && text(value).trim().parse() == Ok(1.0) {
            return Err("write 1 for one request, or 100% for all".into());
        }
        count
            .or_else(|| share(value).map(Self::Share))
            .ok_or_else(|| format!("expected a count such as 10, or a share such as 0.05 or 5%, not {:?}", text(value)))
    }
}

impl fmt::Display for CountOrShare {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => write!(out, "{count}"),
            Self::Share(1.0) => out.write_str("100%"),
            Self::Share(share) => write!(out, "{share:?}"),
        }
    }
}

/// A share for each of some fields.
#[derive(Clone, Debug)]
pub struct FieldShares(pub Vec<(String, f64)>);

impl FromValue for FieldShares {
    fn from_value(value: &Value) -> Result<Self, String> {
        let fields = table(value).ok_or(r#"expected a table of shares, such as {"title": 0.9}"#)?;
        let read = |(field, value): (String, Value)| match share(&value) {
            Some(share) => Ok((field, share)),
            None => Err(format!("expected a share for {field:?}, such as 0.9 or \"90%\", not {:?}", text(&value))),
        };
        fields.into_iter().map(read).collect::<Result<_, _>>().map(Self)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_whole_number_is_a_count_and_any_other_a_share() {
        let read = |value: Value| CountOrShare::from_value(&value).ok();
        assert_eq!([json!(0), json!("1")].map(read), [0, 1].map(|count| Some(CountOrShare::Count(count))));
        assert_eq!(
            [json!(0.07), json!("7 %"), json!("100%")].map(read),
            [0.07, 0.07, 1.0].map(|share| Some(CountOrShare::Share(share)))
        );
        assert_eq!([json!(-1), json!(1.5), json!("101%"), json!("NaN"), json!("few"), json!(1.0)].map(read), [None; 6]);
    }
}
