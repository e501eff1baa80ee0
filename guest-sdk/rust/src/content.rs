//! This module reads what a page says: its Markdown, its main content, its tables and its prices.

use serde::{Deserialize, Serialize};

use crate::data::typed;
use crate::imports::content;
use crate::{Article, Error, Node, Response, Result, Row, Selection};

/// A price is an amount, with the currency that stands beside it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Price {
    pub amount: f64,
    /// The currency is a sign or a code, as the text writes it.
    pub currency: Option<String>,
}

/// A decimal mark says how to read `1.299` and `1,299`. With none, both are 1299.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMark {
    Point,
    Comma,
}

impl DecimalMark {
    /// Returns what [`parse_number`] does, for a text that has this mark.
    pub fn parse_number(self, text: &str) -> Option<f64> {
        content::find_number(text, self.for_host())
    }

    /// Returns what [`parse_price`] does, for a text that has this mark.
    pub fn parse_price(self, text: &str) -> Option<Price> {
        find_price(text, self.for_host())
    }

    fn for_host(self) -> content::DecimalMark {
        match self {
            Self::Point => content::DecimalMark::Point,
            Self::Comma => content::DecimalMark::Comma,
        }
    }
}

fn find_price(text: &str, mark: content::DecimalMark) -> Option<Price> {
    content::find_price(text, mark).map(|content::Price { amount, currency }| Price { amount, currency })
}

/// Returns the first number in a text, in the spelling of most locales.
pub fn parse_number(text: &str) -> Option<f64> {
    content::find_number(text, content::DecimalMark::Unknown)
}

/// Returns the first number that has a currency beside it, such as `1.299,00 €`, or else the first number.
pub fn parse_price(text: &str) -> Option<Price> {
    find_price(text, content::DecimalMark::Unknown)
}

#[track_caller]
fn rows(tables: &[u64]) -> Result<Vec<Row>> {
    Error::from_host(content::rows(tables))?.iter().map(|row| typed(row, "a row")).collect()
}

impl Response {
    /// Returns the page's main content as Markdown and as text, with its title, author and other facts.
    #[track_caller]
    pub fn article(&self) -> Result<Article> {
        typed(&Error::from_host(content::article())?, "the article")
    }
}

impl Selection<'_> {
    /// Returns all of these as one text of Markdown, with absolute links.
    pub fn markdown(&self) -> String {
        content::markdown(&self.ids, None)
    }

    /// Returns the rows of these tables, by their headings. Cells stay text.
    #[track_caller]
    pub fn rows(&self) -> Result<Vec<Row>> {
        rows(&self.ids)
    }

    /// Returns the first number in the visible text of the first.
    pub fn number(&self) -> Option<f64> {
        self.first()?.number()
    }

    /// Returns the price in the visible text of the first.
    pub fn price(&self) -> Option<Price> {
        self.first()?.price()
    }
}

impl Node<'_> {
    /// Returns this as Markdown, with absolute links.
    pub fn markdown(self) -> String {
        content::markdown(&[self.id], None)
    }

    /// Returns the rows of this table, by its headings. Cells stay text.
    #[track_caller]
    pub fn rows(self) -> Result<Vec<Row>> {
        rows(&[self.id])
    }

    /// Returns the first number in the visible text.
    pub fn number(self) -> Option<f64> {
        parse_number(&self.text())
    }

    /// Returns the price in the visible text.
    pub fn price(self) -> Option<Price> {
        parse_price(&self.text())
    }
}
