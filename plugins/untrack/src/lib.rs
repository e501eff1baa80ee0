//! A spider middleware that takes tracking parameters out of links, so that each page is fetched once.

use wasmcrawl_sdk::prelude::*;

#[derive(Default)]
struct Untrack;

#[component]
impl Component for Untrack {
    const NAME: &str = "untrack";
    const SETTINGS: &[Argument] = &[Argument::with_default("prefixes", "utm_,fbclid=,gclid=")];

    fn process_output(&mut self, _: Option<&Response>, output: &mut Produced) -> Result<()> {
        let prefixes: Vec<String> = setting("prefixes")?;
        for request in &mut output.requests {
            let Some((page, query)) = request.url.split_once('?') else { continue };
            let kept: Vec<_> =
                query.split('&').filter(|pair| !prefixes.iter().any(|prefix| pair.starts_with(prefix))).collect();
            request.url = if kept.is_empty() { page.into() } else { format!("{page}?{}", kept.join("&")) };
        }
        Ok(())
    }
}
