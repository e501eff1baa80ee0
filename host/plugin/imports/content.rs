//! This module implements the `content` interface: Markdown, a page's main content, tables and prices.

use url::Url;
use wasmtime::Result;

use super::answer;
use super::wit::content::{DecimalMark as WitDecimalMark, Host, Price};
use super::wit::document::Node;
use crate::document::{ContentScope, DecimalMark, PageArticle, Selector, steps_for};
use crate::plugin::call::CallState;
use crate::plugin::messages::to_json;

fn decimal_mark(mark: WitDecimalMark) -> DecimalMark {
    match mark {
        WitDecimalMark::Unknown => DecimalMark::Unknown,
        WitDecimalMark::Point => DecimalMark::Point,
        WitDecimalMark::Comma => DecimalMark::Comma,
    }
}

impl Host for CallState {
    fn markdown(&mut self, nodes: Vec<Node>, url: Option<String>) -> Result<String> {
        self.extractor.budget.fits(nodes.len() * size_of::<Selector<'_>>())?;
        self.extractor.budget.work(url.as_ref().map_or(0, |url| steps_for(url.len())))?;
        let selection = nodes.into_iter().map(|node| self.locate(node)).collect::<Result<Vec<_>>>()?;
        let url = url.and_then(|url| Url::parse(&url).ok()).filter(|url| !url.cannot_be_a_base());
        Ok(self.extractor.markdown(&selection, self.page.as_ref(), url.as_ref())?)
    }

    fn article(&mut self) -> Result<Result<String, String>> {
        let page = self.page()?;
        let article = self.extractor.article(page, &ContentScope::Main);
        answer(article.map(|article| to_json(&PageArticle { url: page.response.url().as_str(), article: &article })))
    }

    fn rows(&mut self, tables: Vec<Node>) -> Result<Result<Vec<String>, String>> {
        let mut rows = Vec::new();
        for table in tables {
            match self.extractor.table_rows(self.locate(table)?) {
                Ok(found) => rows.extend(found.iter().map(ToString::to_string)),
                Err(error) => return answer(Err(error)),
            }
        }
        Ok(Ok(rows))
    }

    fn find_number(&mut self, text: String, mark: WitDecimalMark) -> Result<Option<f64>> {
        Ok(self.extractor.number(&text, decimal_mark(mark))?)
    }

    fn find_price(&mut self, text: String, mark: WitDecimalMark) -> Result<Option<Price>> {
        let found = self.extractor.price(&text, decimal_mark(mark))?;
        Ok(found.map(|price| Price { amount: price.amount, currency: price.currency.map(Into::into) }))
    }
}
