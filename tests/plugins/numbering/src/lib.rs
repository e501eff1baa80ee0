//! A pipeline that numbers items through its store, and fails where an item's title tells it to.

use wasmcrawl_sdk::prelude::*;

#[derive(Default)]
struct Numbering;

#[component]
impl Component for Numbering {
    const NAME: &str = "numbering";

    fn process_item(&mut self, item: &mut Item) -> Result<Verdict> {
        let number = store::get::<u64>("next")?.unwrap_or(0);
        store::set("next", number + 1)?;
        match item.get::<String>("title")?.as_deref() {
            Some("/panic") => panic!("as asked"),
            Some("/error") => bail!("as asked"),
            _ => item.remove("url").and_then(|()| item.set("number", number)).map(|()| Verdict::Keep),
        }
    }
}
