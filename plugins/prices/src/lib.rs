//! Yields the rows of a CSV file.

use wasmcrawl_sdk::prelude::*;

#[derive(Default)]
struct Prices;

#[spider]
impl Spider for Prices {
    const NAME: &str = "prices";
    const ALLOWED_DOMAINS: &[&str] = &["localhost"];

    fn parse(&mut self, page: &Response, out: &mut Output) -> Result<()> {
        page.csv()?.try_for_each(|row| out.item(row?))
    }
}
